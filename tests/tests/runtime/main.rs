//! The runtime's behaviour: launches, memory, ordering, errors and traces.
//!
//! `SIKL_LONG_TESTS=1` runs the random and the endurance tests at full size.

mod arrays;
mod bad_input;
mod buffers;
mod devices;
mod endurance;
mod events;
mod failures;
mod graphs;
mod launches;
mod loans;
mod native;
mod queues;
mod random_graphs;
mod support;
mod targets;
mod tracing;
mod tuning;
mod usm;
