//! Other libraries' streams and memory as queues and buffers. A crate's types are behind the
//! feature of its name.

#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "cust")]
mod cust;
#[cfg(feature = "ndarray")]
mod ndarray;
mod pointers;
