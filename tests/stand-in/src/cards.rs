//! How many GPUs there are, and whose memory each may reach.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

const MOST_CARDS: usize = 8;

pub(crate) static COUNT: LazyLock<usize> = LazyLock::new(|| {
    let asked = std::env::var("SIKL_STAND_IN_GPUS").ok().and_then(|count| count.parse().ok());
    asked.unwrap_or(1).clamp(1, MOST_CARDS)
});

/// For each card, a bit for each other that it has been given access to.
static ENABLED: [AtomicU32; MOST_CARDS] = [const { AtomicU32::new(0) }; MOST_CARDS];

thread_local! {
    /// The card whose context is current.
    pub(crate) static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// Cards are linked in pairs, so three have both a peer and a stranger.
pub(crate) fn are_peers(first: usize, second: usize) -> bool {
    first ^ 1 == second
}

/// Gives the current card access to `peer`, and says whether that is new.
pub(crate) fn enable(peer: usize) -> bool {
    ENABLED[CURRENT.get()].fetch_or(1 << peer, SeqCst) & 1 << peer == 0
}

/// A bit for each card whose memory the current one's kernels cannot reach.
pub(crate) fn out_of_reach() -> u32 {
    !(ENABLED[CURRENT.get()].load(SeqCst) | 1 << CURRENT.get())
}
