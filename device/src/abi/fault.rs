//! How a failing work-item tells the host. It fills a record and exits, because `trap` would end
//! CUDA for the whole process.

use core::fmt;

/// A bad index. It is reported as numbers, so that kernels need no formatting code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexFault {
    /// An index past the end.
    Bounds {
        /// Which dimension, if there are several.
        dimension: Option<usize>,
        /// The index that was asked for.
        index: usize,
        /// The extent that it had to be below.
        len: usize,
    },
    /// The id of a launch in several dimensions, used on a 1-D buffer that does not match the range.
    Flatten {
        /// The number of work-items.
        items: usize,
        /// The buffer's length.
        len: usize,
    },
}

/// The values of [`FaultRecord::kind`]. A bounds fault in dimension `d` is `DIMENSION + d`.
pub(super) mod kind {
    pub(crate) const TEXT: u32 = 0;
    pub(crate) const FLATTEN: u32 = 1;
    pub(crate) const BOUNDS: u32 = 2;
    pub(crate) const RANGE_START: u32 = 3;
    pub(crate) const RANGE_END: u32 = 4;
    pub(crate) const RANGE_ORDER: u32 = 5;
    pub(crate) const DIMENSION: u32 = 6;
}

impl fmt::Display for IndexFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            IndexFault::Bounds { dimension: None, index, len } => {
                write!(f, "index out of bounds: the len is {len} but the index is {index}")
            }
            IndexFault::Bounds { dimension: Some(d), index, len } => write!(
                f,
                "index out of bounds: the len of dimension {d} is {len} but the index is {index}"
            ),
            IndexFault::Flatten { items, len } => write!(
                f,
                "the id of a 2-D or 3-D range indexes a 1-D buffer only if the range starts at 0 \
                 and has the buffer's length: the range has {items} items and the len is {len}"
            ),
        }
    }
}

/// A launch's gate to its record. It lives in device memory, where millions of failing threads
/// can contend for it cheaply.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FaultSlot {
    /// Zero until a thread claims the record. The host resets it before the slot serves again.
    pub claimed: u64,
    /// The device address of the [`FaultRecord`].
    pub record: u64,
    /// The device address of a `u32` in host memory, which is set once the record is written. The
    /// host reads one for every launch, so these lie close together and apart from the records.
    pub is_written: u64,
    /// The host zeroes this before a launch that has a barrier over its grid.
    pub grid: GridState,
}

/// What the threads that wait at a grid's barrier watch.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct GridState {
    /// The counts of blocks and of barriers.
    pub counts: u64,
    /// Set by a thread that exits without being counted. The slot's claim would not do, since the
    /// host may reset that while a later replay of a graph runs.
    pub is_abandoned: u64,
}

/// One failure, in host memory that the GPU can write.
#[derive(Debug)]
#[repr(C)]
pub struct FaultRecord {
    pub(super) kind: u32,
    pub(super) values: [usize; 2],
    /// The failing thread's block, as `[x, y, z]`.
    pub block: [u32; 3],
    /// The failing thread within its block.
    pub thread: [u32; 3],
    /// Which of the thread's work-items failed.
    pub lane: u32,
    /// The line in [`FaultRecord::file`].
    pub line: u32,
    pub(super) file: Text<256>,
    pub(super) message: Text<696>,
}

/// UTF-8 in a fixed space, cut short where it does not fit.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Text<const N: usize> {
    pub(super) len: u32,
    pub(super) bytes: [u8; N],
}

impl<const N: usize> Text<N> {
    fn as_str(&self) -> &str {
        let bytes = &self.bytes[..N.min(self.len as usize)];
        // The cut may have split a character.
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

impl FaultRecord {
    /// The source file of the failure.
    pub fn file(&self) -> &str {
        self.file.as_str()
    }

    /// The panic's message.
    pub fn message(&self) -> impl fmt::Display {
        let [first, len] = self.values;
        fmt::from_fn(move |f| {
            let bounds = |dimension| IndexFault::Bounds { dimension, index: first, len };
            let fault = match self.kind {
                kind::TEXT => return f.write_str(self.message.as_str()),
                kind::RANGE_START | kind::RANGE_END => {
                    let side = if self.kind == kind::RANGE_START { "start" } else { "end" };
                    return write!(
                        f,
                        "range {side} index {first} out of range for slice of length {len}"
                    );
                }
                kind::RANGE_ORDER => {
                    return write!(f, "slice index starts at {first} but ends at {len}");
                }
                kind::FLATTEN => IndexFault::Flatten { items: first, len },
                kind::BOUNDS => bounds(None),
                kind => bounds(Some((kind - kind::DIMENSION) as usize)),
            };
            fmt::Display::fmt(&fault, f)
        })
    }
}
