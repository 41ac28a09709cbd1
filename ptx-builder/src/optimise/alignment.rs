//! Lets neighbouring accesses become one wide access, in launches that show them to be aligned.
//!
//! An address is a constant and some products. If each product is a multiple of the width, the
//! constant alone decides the alignment. A product is one by its coefficient, by a buffer's start, or
//! by numbers of the launch such as a row's length, which the launch then has to prove.

use std::collections::{BTreeSet, HashMap};

use sikl_proof::Operation::{And, Multiply};
use sikl_proof::Relation::NotEqual;
use sikl_proof::{Proof, Step};

use super::address::{Addresses, LOW_BITS, Precision};
use super::meaning::known_parameter;
use super::polynomial::Polynomial;
use super::reach::{has_loop, is_in_loop};
use crate::llvm::{Flow, Module, Value, opcode};

const WIDEST: i64 = LOW_BITS + 1;
/// A wide store needs its values in neighbouring registers. For more results than this, that costs the
/// loop which makes them more registers than the store is worth.
const MOST_RESULTS: usize = 16;

/// These parameters, by width and offset, have a product that is a multiple of `divisor`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Multiple {
    parameters: Vec<(u8, u16)>,
    divisor: i64,
}

#[derive(Clone, Copy)]
struct Access {
    instruction: Value,
    offset: i64,
    size: i64,
}

/// Raises the alignments in `kernel`, whose `buffers` are taken to start at multiples of 16 bytes.
/// Gives what else that takes, or `None` if no access would gain.
pub(crate) fn align(module: &Module<'_>, kernel: Value, buffers: &[Value]) -> Option<Proof> {
    let mut addresses = Addresses::new(Precision::LowBits);
    let (mut needed, mut gains) = (BTreeSet::new(), false);
    let loops = has_loop(kernel);
    for block in kernel.blocks() {
        let mut accesses = block.instructions();
        accesses.retain(|it| it.is_plain_access());
        let stores = accesses.iter().filter(|it| it.is(opcode::STORE)).count();
        if loops && stores > MOST_RESULTS && !is_in_loop(block) {
            accesses.retain(|it| it.is(opcode::LOAD));
        }
        let mut neighbours = HashMap::<(u32, Polynomial), Vec<Access>>::new();
        for instruction in accesses {
            let (base, offset) = addresses.of_access(instruction).split();
            let access = Access {
                instruction,
                offset,
                size: module.size_of(instruction.moved_type()) as i64,
            };
            neighbours.entry((instruction.opcode(), base)).or_default().push(access);
        }
        for ((_, base), accesses) in &neighbours {
            for width in [WIDEST, WIDEST / 2, WIDEST / 4] {
                let Some(multiples) = multiples(base, width, &addresses, kernel, buffers) else {
                    continue;
                };
                if raise(accesses, width) {
                    needed.extend(multiples);
                    gains = true;
                }
            }
        }
    }
    // A large element is copied whole, and LLVM works out that alignment by itself.
    let is_copy =
        |call: &Value| call.callee().is_some_and(|it| it.name().starts_with("llvm.memcpy."));
    gains |=
        Flow::of(kernel).returning().iter().any(|block| block.instructions().iter().any(is_copy));
    buffers.iter().for_each(|buffer| buffer.align_parameter(WIDEST as u32));
    gains.then(|| proof_of(&needed))
}

/// What makes `base` a multiple of `width`, if it is in a buffer and a launch can show that.
fn multiples(
    base: &Polynomial,
    width: i64,
    addresses: &Addresses,
    kernel: Value,
    buffers: &[Value],
) -> Option<Vec<Multiple>> {
    let parameter = |load| known_parameter(load, kernel);
    let (mut multiples, mut is_in_buffer) = (Vec::new(), false);
    for (product, coefficient) in base.terms() {
        let factors = || product.iter().filter_map(|&unknown| addresses.unknowns[unknown]);
        if factors().any(|factor| buffers.contains(&factor)) {
            is_in_buffer = true;
        } else if coefficient % width != 0 {
            let parameters: Vec<_> = factors().filter_map(parameter).collect();
            if parameters.is_empty() {
                return None;
            }
            multiples.push(Multiple { parameters, divisor: width >> coefficient.trailing_zeros() });
        }
    }
    is_in_buffer.then_some(multiples)
}

/// Aligns the accesses that together fill `width` aligned bytes. Returns whether any was less so.
fn raise(accesses: &[Access], width: i64) -> bool {
    let mut has_raised = false;
    for first in accesses.iter().filter(|first| first.offset % width == 0) {
        let next = |last: &&Access| {
            let end = last.offset.wrapping_add(last.size);
            accesses.iter().find(|next| next.offset == end && end % width != 0)
        };
        let run: Vec<_> = std::iter::successors(Some(first), next).take(width as usize).collect();
        let fills = run.iter().map(|access| access.size).sum::<i64>() >= width;
        // A wider run may have aligned its later accesses to no more than their offsets allow.
        if fills && i64::from(first.instruction.alignment()) < width {
            for access in run {
                let alignment = 1 << (access.offset | width).trailing_zeros();
                access.instruction.aligned_to(access.instruction.alignment().max(alignment));
            }
            has_raised = true;
        }
    }
    has_raised
}

fn proof_of(multiples: &BTreeSet<Multiple>) -> Proof {
    let mut proof = Proof::default();
    for Multiple { parameters, divisor } in multiples {
        let mut add = |step| {
            proof.steps.push(step);
            proof.steps.len() as u16 - 1
        };
        let mut product = add(Step::Constant(1));
        for &(bits, offset) in parameters {
            let factor = add(Step::Parameter(bits, offset));
            product = add(Step::Binary(Multiply, 64, product, factor));
        }
        let (mask, zero) = (add(Step::Constant(divisor - 1)), add(Step::Constant(0)));
        let remainder = add(Step::Binary(And, 64, product, mask));
        let failure = add(Step::Where(NotEqual, 64, remainder, zero));
        proof.failures.push(failure);
    }
    proof
}
