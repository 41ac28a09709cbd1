//! MPI and NCCL. Each test starts this program again on several ranks, and runs itself there.

mod collectives;
mod large;
mod messages;
mod nccl;
mod session;
mod support;
mod threads;
