//! A scan that first finds the total of each part but the last.

use sikl::Result;
use sikl::op::Operator;
use sikl::prelude::*;

use super::{part, part_len};

/// Each block starts from the identity. A float that is added to a large total would be lost.
const BLOCK: usize = 1024;

#[kernel(name = "scan_on_cpu")]
pub(crate) fn scan<T: Element, Op: Operator<T>, const INCLUSIVE: bool>(
    q: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    identity: T,
    operator: Op,
) -> Result<Event> {
    let width = part_len(q, input.len());
    let mut output = output.chunks(width)?;
    let mut totals = Buffer::filled(output.len().saturating_sub(1), None)?;
    q.parallel_for(totals.len(), |i| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            // If the operator panics, a graph's replay must not leave the total of the last.
            totals[i] = None;
            let add = |total, next| operator.apply(total, next);
            let blocks = part(input.as_slice(), width, i[0]).chunks(BLOCK);
            let of_blocks = blocks.map(|block| block.iter().copied().fold(identity, add));
            totals[i] = Some(of_blocks.fold(identity, add));
        }
    })?;
    q.parallel_for(output.len(), |i| {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            // That panic has failed the scan, and is not to be reported a second time.
            if totals.iter().any(Option::is_none) {
                return;
            }
            let earlier = totals.iter().take(i[0]).flatten();
            let mut running = earlier.fold(identity, |total, &next| operator.apply(total, next));
            let (input, output) = (part(input.as_slice(), width, i[0]), &mut output[i]);
            for (output, input) in output.chunks_mut(BLOCK).zip(input.chunks(BLOCK)) {
                let mut within = identity;
                for (out, &value) in output.iter_mut().zip(input) {
                    let next = operator.apply(within, value);
                    *out = operator.apply(running, if INCLUSIVE { next } else { within });
                    within = next;
                }
                running = operator.apply(running, within);
            }
        }
    })
}
