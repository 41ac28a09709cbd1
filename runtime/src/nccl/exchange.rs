//! Messages from one GPU to another.

use std::ffi::c_int;
use std::fmt;

use bytemuck::Pod;

use super::Communicator;
use super::library::{Code, Nccl, Pointer, datatype};
use crate::buffer::{Kind, Writable};
use crate::collective::{Number, bytes_of, checked_rank};
use crate::error::require;
use crate::memory::Region;
use crate::schedule::Access;
use crate::{Buffer, Element, Event, Result};

/// Messages that travel at the same time, as one command. [`Communicator::exchange`] starts it.
///
/// The sends from one rank to another meet that rank's receives in order, and must have their
/// sizes, which NCCL does not check. Buffers are not borrowed beyond the call that adds them, so
/// parts of one buffer can be both sent and received, as long as they are disjoint.
#[must_use = "nothing travels until `submit`"]
pub struct Exchange<'ranks> {
    ranks: &'ranks Communicator,
    parts: Vec<(Region, Access)>,
    messages: Vec<Message>,
}

#[derive(Clone, Copy, Debug)]
struct Message {
    is_received: bool,
    peer: c_int,
    bytes: usize,
}

impl Communicator {
    /// Starts a set of sends and receives, such as a halo exchange.
    pub fn exchange(&self) -> Exchange<'_> {
        Exchange { ranks: self, parts: Vec::new(), messages: Vec::new() }
    }

    /// An exchange of one send. The queue's later commands may wait until it is received, so two
    /// ranks that send to each other need [`exchange`](Communicator::exchange).
    #[track_caller]
    pub fn send<T: Element + Pod, const D: usize>(
        &self,
        buffer: &Buffer<T, D, impl Kind>,
        to: usize,
    ) -> Result<Event> {
        self.exchange().send(buffer, to)?.submit()
    }

    /// An exchange of one receive.
    #[track_caller]
    pub fn receive<T: Element + Pod, const D: usize>(
        &self,
        buffer: &mut Buffer<T, D, impl Writable>,
        from: usize,
    ) -> Result<Event> {
        self.exchange().receive(buffer, from)?.submit()
    }
}

impl Exchange<'_> {
    /// Adds a message to rank `to`, with what `buffer` holds when the exchange is submitted.
    pub fn send<T: Element + Pod, const D: usize>(
        &mut self,
        buffer: &Buffer<T, D, impl Kind>,
        to: usize,
    ) -> Result<&mut Self> {
        self.add(buffer, Access::Read, to)
    }

    /// Adds a message from rank `from`, which overwrites `buffer`.
    pub fn receive<T: Element + Pod, const D: usize>(
        &mut self,
        buffer: &mut Buffer<T, D, impl Writable>,
        from: usize,
    ) -> Result<&mut Self> {
        self.add(buffer, Access::Overwrite, from)
    }

    /// Submits the messages, and returns at once. Submitting again repeats them.
    #[track_caller]
    pub fn submit(&self) -> Result<Event> {
        let (sent, received) = (self.own_sizes(false), self.own_sizes(true));
        require!(
            sent == received,
            "a rank's messages to itself must be received in the same exchange, but it sends \
             {sent:?} bytes and receives {received:?}"
        );
        let parts: Vec<_> = self.parts.iter().map(|(region, access)| (region, *access)).collect();
        let messages = self.messages.clone();
        // SAFETY: each message has its part's size and access, and its elements are `Pod`.
        unsafe {
            self.ranks.submit("NCCL exchange", &parts, move |nccl, at, ranks, stream| {
                enqueue(nccl, &messages, at, ranks, stream)
            })
        }
    }

    fn add<T: Element, const D: usize>(
        &mut self,
        buffer: &Buffer<T, D, impl Kind>,
        access: Access,
        peer: usize,
    ) -> Result<&mut Self> {
        let peer = checked_rank(peer, self.ranks.size)?;
        self.messages.push(Message { is_received: access.writes(), peer, bytes: bytes_of(buffer) });
        self.parts.push((buffer.region.clone(), access));
        Ok(self)
    }

    /// The sizes of the messages that stay on this rank, at one of their ends.
    fn own_sizes(&self, is_received: bool) -> Vec<usize> {
        let own = self.messages.iter().filter(|it| it.peer as usize == self.ranks.rank);
        own.filter(|it| it.is_received == is_received).map(|it| it.bytes).collect()
    }
}

/// Puts the messages on the stream as one group, which is closed even after an error.
///
/// # Safety
/// Each pointer is valid for its message, and the communicator and the stream are live.
unsafe fn enqueue(
    nccl: &Nccl,
    messages: &[Message],
    pointers: &[Pointer],
    ranks: Pointer,
    stream: Pointer,
) -> Code {
    // An empty buffer has no address that NCCL would accept, and its peer leaves it out too.
    let wanted = messages.iter().zip(pointers).filter(|(message, _)| message.bytes > 0);
    // SAFETY: passed on from the caller.
    unsafe {
        let started = (nccl.group_start)();
        if started != 0 {
            return started;
        }
        let mut codes = wanted.map(|(&Message { is_received, peer, bytes }, &at)| {
            let function = if is_received { nccl.receive } else { nccl.send };
            function(at, bytes, datatype(Number::U8), peer, ranks, stream)
        });
        let failure = codes.find(|&code| code != 0);
        let ended = (nccl.group_end)();
        failure.unwrap_or(ended)
    }
}

impl fmt::Debug for Exchange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.messages).finish()
    }
}
