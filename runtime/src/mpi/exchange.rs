//! Messages from one rank to another.

use std::ffi::{c_int, c_void};
use std::fmt;

use bytemuck::Pod;
use mpi::ffi::{self, MPI_Comm, MPI_Request};

use super::amounts::{Amount, Piece};
use super::library::call;
use super::{Communicator, Part};
use crate::buffer::{Kind, Writable};
use crate::collective::checked_rank;
use crate::error::{error, require};
use crate::schedule::Access;
use crate::{Buffer, Element, Event, Result};

/// The largest tag that every MPI library allows.
const MOST_TAG: u32 = 32_767;

/// Messages that travel at the same time, as one command. [`Communicator::exchange`] starts it.
///
/// The sends from one rank to another meet that rank's receives of the same tag in order, and a
/// receive fails unless its message has exactly its size. Buffers are not borrowed beyond the call
/// that adds them, so parts of one buffer can be both sent and received, as long as they are disjoint.
#[must_use = "nothing travels until `submit`"]
pub struct Exchange<'ranks> {
    ranks: &'ranks Communicator,
    parts: Vec<Part>,
    messages: Vec<Message>,
}

#[derive(Clone, Copy)]
struct Message {
    is_received: bool,
    peer: c_int,
    tag: c_int,
    bytes: usize,
}

impl Communicator {
    /// Starts a set of sends and receives, such as a halo exchange.
    pub fn exchange(&self) -> Exchange<'_> {
        Exchange { ranks: self, parts: Vec::new(), messages: Vec::new() }
    }

    /// An exchange of one send. This communicator's later commands may wait until it is received,
    /// so two ranks that send to each other need [`exchange`](Communicator::exchange).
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
        self.send_tagged(buffer, to, 0)
    }

    /// Adds a message from rank `from`, which overwrites `buffer`.
    pub fn receive<T: Element + Pod, const D: usize>(
        &mut self,
        buffer: &mut Buffer<T, D, impl Writable>,
        from: usize,
    ) -> Result<&mut Self> {
        self.receive_tagged(buffer, from, 0)
    }

    /// As [`send`](Self::send), for a receive with the same `tag`, which is at most 32,767. Messages
    /// that are given no tag have 0.
    pub fn send_tagged<T: Element + Pod, const D: usize>(
        &mut self,
        buffer: &Buffer<T, D, impl Kind>,
        to: usize,
        tag: u32,
    ) -> Result<&mut Self> {
        self.add(Part::of(buffer, Access::Read), to, tag)
    }

    /// As [`receive`](Self::receive), for a send with the same `tag`.
    pub fn receive_tagged<T: Element + Pod, const D: usize>(
        &mut self,
        buffer: &mut Buffer<T, D, impl Writable>,
        from: usize,
        tag: u32,
    ) -> Result<&mut Self> {
        self.add(Part::of(buffer, Access::Overwrite), from, tag)
    }

    /// Submits the messages. Submitting again repeats them.
    ///
    /// On an in-order queue, the exchange can wait for all the kernels that were submitted before
    /// it. So submit it before those that it should overlap.
    #[track_caller]
    pub fn submit(&self) -> Result<Event> {
        let (messages, piece) = (self.messages.clone(), self.ranks.piece);
        // SAFETY: each message has its part's size and access, its elements are `Pod`, and
        // `deliver` waits for all that it starts.
        unsafe {
            self.ranks.submit("MPI exchange", &self.parts, move |ranks, at| {
                deliver(ranks, piece, &messages, at)
            })
        }
    }

    fn add(&mut self, part: Part, peer: usize, tag: u32) -> Result<&mut Self> {
        let peer = checked_rank(peer, self.ranks.size)?;
        require!(tag <= MOST_TAG, "the tag {tag} is more than the most, {MOST_TAG}");
        let (is_received, bytes) = (part.access.writes(), part.bytes);
        self.messages.push(Message { is_received, peer, tag: tag as c_int, bytes });
        self.parts.push(part);
        Ok(self)
    }
}

/// Starts every message, and waits for every one that started, even after an error.
///
/// # Safety
/// Each pointer is valid for its message, and this thread may call MPI.
unsafe fn deliver(
    ranks: MPI_Comm,
    piece: Piece,
    messages: &[Message],
    pointers: &[*mut c_void],
) -> Result<()> {
    // SAFETY: passed on from the caller, and each request is finished below.
    let start = |(message, &at): (&Message, _)| unsafe { message.start(ranks, piece, at) };
    let requests: Vec<_> = messages.iter().zip(pointers).map(start).collect();
    let outcomes = messages.iter().zip(requests).map(|(message, request)| {
        // SAFETY: the request is this message's, and is finished once.
        let outcome = request.and_then(|request| unsafe { message.finish(request) });
        outcome.map_err(|error| error.context(message))
    });
    let errors = outcomes.filter_map(Result::err);
    crate::Error::all(errors)
}

impl Message {
    unsafe fn start(
        self,
        ranks: MPI_Comm,
        piece: Piece,
        at: *mut c_void,
    ) -> Result<(MPI_Request, Amount)> {
        let Message { is_received, peer, tag, bytes } = self;
        // SAFETY: passed on from the caller.
        unsafe {
            let (mut request, amount) = (ffi::RSMPI_REQUEST_NULL, piece.join(bytes)?);
            let (count, unit) = (amount.count, amount.datatype);
            match is_received {
                true => call!(MPI_Irecv(at, count, unit, peer, tag, ranks, &raw mut request)),
                false => call!(MPI_Isend(at, count, unit, peer, tag, ranks, &raw mut request)),
            }
            .map(|()| (request, amount))
        }
    }

    unsafe fn finish(self, (mut request, amount): (MPI_Request, Amount)) -> Result<()> {
        let mut arrived = self.bytes as ffi::MPI_Count;
        // SAFETY: the request is live, and a status is plain integers.
        unsafe {
            let mut status = std::mem::zeroed();
            call!(MPI_Wait(&raw mut request, &raw mut status))?;
            if self.is_received {
                call!(MPI_Get_elements_x(&raw const status, amount.datatype, &raw mut arrived))?;
            }
        }
        match arrived as usize == self.bytes {
            true => Ok(()),
            false => Err(error!(Backend, "the message has {arrived} bytes")),
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, way) = if self.is_received { ("receiving", "from") } else { ("sending", "to") };
        write!(f, "{verb} {} bytes {way} rank {}", self.bytes, self.peer)?;
        if self.tag == 0 { Ok(()) } else { write!(f, " with tag {}", self.tag) }
    }
}

impl fmt::Debug for Exchange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.messages.iter().map(Message::to_string)).finish()
    }
}
