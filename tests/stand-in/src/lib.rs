//! A `libcuda.so.1` with one small GPU, or `SIKL_STAND_IN_GPUS` of them, which interprets PTX.
//!
//! A program that loads it goes through the whole runtime, and runs the very text that NVIDIA's
//! driver would compile. Unlike a GPU, it refuses an access that is one byte outside its allocation.
//! Whatever it does not know is an error too: an instruction when its module is loaded, and a
//! function of the driver when it is called.
//!
//! Every command is over when its call returns, and threads run one after another. So it shows
//! nothing about races, the order of streams, or NVIDIA's assembler.

mod cards;
mod driver;
mod graph;
mod memory;
mod operation;
mod parse;
mod program;
mod run;
mod scalar;
mod short_float;
#[cfg(test)]
mod tests;
