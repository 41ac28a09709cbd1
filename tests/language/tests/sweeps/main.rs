//! Every operation on numbers, in a kernel against the host.
//!
//! A *table* lists operations on one type. A *shape* says what the optimiser knows of their operands,
//! and what is done to their results. Each pair of the two is one kernel. Compiling them all takes
//! minutes, so most need the feature `all-sweeps`.

mod casts;
mod floats;
mod harness;
mod inputs;
mod integer_tables;
mod integers;
mod outcome;
