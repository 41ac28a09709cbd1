//! Has one thread run several work-items in step: each instruction for all of them, and then the next.
//!
//! Their loads are then in flight together, and what they have in common is done once: a stencil's
//! shared neighbours, or the operand that a product's rows share. Work-items have no order, so any
//! interleaving of them is one that separate threads could have had.
//!
//! Where the items would part at a branch, or one would fail, the thread starts again and runs the
//! original code for each in turn. That is sound because a kernel is batched only if nothing with
//! an effect comes before such a branch.

mod copy;
mod survey;

use std::collections::HashMap;

use anyhow::Result;
use sikl_proof::Batch;

use super::address::{Addresses, Precision};
use super::neighbours::Neighbours;
use super::reach::{has_loop, origins, with_users};
use super::unroll;
use crate::llvm::{Builder, Flow, Module, Value, opcode};
use crate::nvptx::intrinsics::READABLE;
use crate::nvptx::wrapper;
use survey::Survey;

/// The device crate calls this for the number of items that a thread runs after its first.
const OTHERS: &str = "sikl_note_batch_others";
/// It calls this with the first item's coordinate and the distance between items.
const COORDINATE: &str = "sikl_note_batch_coordinate";
const INDEX: &str = "sikl_note_batch_index";

/// An item that stores this much has enough in flight by itself.
const BYTES_OF_A_HEAVY_ITEM: u64 = 64;

/// Tells LLVM enough of those calls to optimise around them.
pub(crate) const DECLARATIONS: &str = "
declare range(i64 0, 16) i64 @sikl_note_batch_others() nounwind willreturn nosync speculatable memory(none)
declare range(i64 0, 2147483648) i64 @sikl_note_batch_coordinate(i64, i64) nounwind willreturn nosync speculatable memory(none)
define i64 @sikl_batch_others() { %count = call i64 @sikl_note_batch_others() ret i64 %count }
define i64 @sikl_batch_coordinate(i64 %first, i64 %stride) {
  %coordinate = call i64 @sikl_note_batch_coordinate(i64 %first, i64 %stride)
  ret i64 %coordinate
}";

/// The sizes of batch that are worth building. A kernel with work-groups or reductions has none.
pub(crate) fn sizes(module: &Module<'_>) -> Result<Vec<usize>> {
    /// A thread keeps about this much in flight to hide the time that memory takes.
    const BYTES_OF_A_LOAD: u64 = 16;
    /// Beyond this, a larger batch takes more registers than it is worth.
    const MOST_BYTES: u64 = 512;
    const STENCIL_LOADS: usize = 5;
    const STENCIL_LOADS_OF_ONE_BUFFER: usize = 3;

    let (kernel, own) =
        (wrapper::kernel(module)?, with_users(module.calls_of(COORDINATE).into_iter()));
    let sizes = |operation| {
        let accesses = own.iter().filter(move |access| access.is(operation));
        accesses.map(|access| module.size_of(access.moved_type()))
    };
    let Some(widest) = sizes(opcode::LOAD).chain(sizes(opcode::STORE)).max() else {
        return Ok(Vec::new());
    };
    let size = (BYTES_OF_A_LOAD / widest.max(1)).clamp(2, 8).next_power_of_two() as usize;
    let buffers = Vec::from_iter(
        own.iter().filter(|it| it.is(opcode::LOAD)).flat_map(|it| origins(it.address())),
    );
    let loads_of = |buffer: &Value| buffers.iter().filter(|other| *other == buffer).count();
    let is_stencil = sizes(opcode::LOAD).count() >= STENCIL_LOADS
        || buffers.iter().any(|buffer| loads_of(buffer) >= STENCIL_LOADS_OF_ONE_BUFFER);
    Ok(match has_loop(kernel) {
        // How much the items of a loop share, and so gain, only a measurement shows.
        true => vec![4, 8],
        false if size as u64 * sizes(opcode::LOAD).sum::<u64>() > MOST_BYTES => vec![2],
        // The more items, the more of a stencil's loads they share.
        false if is_stencil && size < 8 => vec![size, 2 * size],
        false => vec![size],
    })
}

/// Makes the kernel that of any one item in a batch of `size`, which is a power of two.
pub(crate) fn set_size(module: &Module<'_>, size: usize) -> Result<()> {
    let kernel = wrapper::kernel(module)?;
    for call in module.calls_of(OTHERS) {
        call.replace_by(call.ty().integer(size as i64 - 1));
        call.erase();
    }
    for call in module.calls_of(COORDINATE) {
        let (builder, operands, word) = (Builder::before(call), call.operands(), call.ty());
        let narrow = word.of_width(32);
        let index = builder.call(module.declare(INDEX, narrow.function(&[])), &[]);
        // The mask gives a proof the range of the index.
        let masked = builder.binary(opcode::AND, index, narrow.integer(size as i64 - 1));
        let wide = builder.cast(opcode::ZERO_EXTEND, masked, word);
        let offset = builder.without_signed_wrap(opcode::MULTIPLY, wide, operands[1]);
        call.replace_by(builder.without_signed_wrap(opcode::ADD, operands[0], offset));
        call.erase();
        if size == 1 {
            index.replace_by(narrow.zero());
            index.erase();
        }
    }
    kernel.run("instsimplify")
}

/// Follows [`set_size`]. `None` if the kernel cannot be batched. `constant` are the buffers that
/// nothing writes.
pub(crate) fn run_in_step(
    module: &Module<'_>,
    size: usize,
    constant: &[Value],
) -> Result<Option<Batch>> {
    let kernel = wrapper::kernel(module)?;
    module.calls_of(READABLE).into_iter().for_each(Value::erase);
    kernel.run("instcombine<no-verify-fixpoint>,simplifycfg,adce")?;
    let (flow, indices) = (Flow::of(kernel), module.calls_of(INDEX));
    let Some(survey) = Survey::of(kernel, &flow, &indices, size) else { return Ok(None) };
    let stores = survey.own.iter().filter(|value| value.is(opcode::STORE));
    let stored: u64 = stores.map(|store| module.size_of(store.moved_type())).sum();
    let is_promising = survey.is_promising && stored < BYTES_OF_A_HEAVY_ITEM;
    let in_step = copy::put_before(kernel, &flow, &survey, &indices, size);
    unroll::unroll_only(kernel, &in_step);
    kernel.run("instsimplify,early-cse")?;
    share_loads(kernel, constant);
    Neighbours::find(&Flow::of(kernel)).link();
    Ok(Some(Batch { size, is_promising }))
}

/// Removes each load of a value that an earlier one has. LLVM does not see that `y * w + w` is `(y + 1) * w`.
fn share_loads(kernel: Value, constant: &[Value]) {
    let (flow, mut addresses) = (Flow::of(kernel), Addresses::new(Precision::Exact));
    let (mut earlier, mut repeated) = (HashMap::<_, Vec<Value>>::new(), Vec::new());
    let instructions = flow.live_blocks().flat_map(|block| block.instructions());
    for load in instructions.filter(|load| load.is(opcode::LOAD) && load.is_plain_access()) {
        let address = addresses.of_access(load);
        let is_constant =
            |&atom: &usize| addresses.unknowns[atom].is_some_and(|it| constant.contains(&it));
        if !address.terms().any(|(product, _)| product.iter().any(is_constant)) {
            continue;
        }
        // The unknowns dominate the first load, so none changes between it and one that it dominates.
        let same = earlier.entry(address).or_default();
        let serves = |first: &&Value| {
            first.ty() == load.ty()
                && (first.block() == load.block()
                    || flow.strictly_dominates(first.block(), load.block()))
        };
        match same.iter().find(serves) {
            Some(&first) => repeated.push((load, first)),
            None => same.push(load),
        }
    }
    for (load, first) in repeated {
        load.replace_by(first);
        load.erase();
    }
}
