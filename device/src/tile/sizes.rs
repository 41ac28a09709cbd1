//! The sizes that tiles may have. Each check runs when the kernel is built, in a function that the
//! user calls, so that rustc names the user's line.

/// The most steps of a stream that are in local memory at once.
pub const MOST_TILE_STAGES: usize = 8;
/// Each takes room among a kernel's parameters.
pub const MOST_TILED_CAPTURES: usize = 8;
/// The copy engine's pattern repeats after this many bytes, so each staged tile starts at a multiple.
pub(super) const STAGED_ALIGN: usize = 1024;
/// The local memory that a group takes for its streams' state, and to align its tiles.
pub const TILE_RESERVED_BYTES: usize = 2 * STAGED_ALIGN;

/// The threads of a group, in a launch whose tiles have this many rows.
pub const fn tile_threads(rows: usize) -> usize {
    assert!(matches!(rows, 64 | 128 | 256), "a launch is over tiles of 64, 128 or 256 rows");
    if rows == 64 { 128 } else { 256 }
}

/// A staged tile whose rows have `row_bytes` is cut into panels of this width.
pub const fn panel_bytes(row_bytes: usize) -> usize {
    if row_bytes < 128 { row_bytes } else { 128 }
}

/// For the tiles that a buffer is cut into.
pub const fn check_tile_size(rows: usize, columns: usize) {
    assert!(
        matches!(rows, 1 | 16 | 32 | 64 | 128 | 256)
            && matches!(columns, 1 | 16 | 32 | 64 | 128 | 256),
        "each side of a tile is 1, 16, 32, 64, 128 or 256"
    );
}

/// For a [`Tile`](super::Tile) in a launch whose tiles have `launch_rows`.
pub(super) const fn check_held<T>(launch_rows: usize, rows: usize, columns: usize) {
    assert!(
        rows == launch_rows || rows == 1,
        "a `Tile` has one row, or as many as the tiles of its launch: 64, 128 or 256; for a right \
         factor, use `tiles.stage(t, coords, |y| ..)` or a stream"
    );
    check_registers::<T>(rows, columns);
}

/// Half of a thread's registers is the most that one tile may take.
pub(super) const fn check_registers<T>(rows: usize, columns: usize) {
    check_tile_size(rows, columns);
    assert!(
        rows == 1 || rows * columns * size_of::<T>() <= 512 * tile_threads(rows),
        "a `Tile` holds at most 128 KiB, and 64 KiB if it has 64 rows: the largest of `f32`s are \
         64 x 256, 128 x 256 and 256 x 128, and of `f64`s 64 x 128, 128 x 128 and 256 x 64"
    );
}

/// Whether a [`Staged`](super::Staged) tile can have these extents, which a buffer's tiles can.
pub const fn can_stage<T>(rows: usize, columns: usize) -> bool {
    let (shorter, bytes) = (if rows < columns { rows } else { columns }, size_of::<T>());
    matches!(bytes, 1 | 2 | 4 | 8)
        && shorter >= 16
        && shorter * bytes >= 32
        && rows * columns * bytes <= 64 << 10
}

/// The local memory that such a tile takes.
pub(super) const fn staged_bytes<T>(rows: usize, columns: usize) -> usize {
    assert!(
        can_stage::<T>(rows, columns),
        "a factor has 16, 32, 64, 128 or 256 rows and columns, at least 32 of each if it is of `i8`s, \
         and at most 64 KiB"
    );
    (rows * columns * size_of::<T>()).next_multiple_of(STAGED_ALIGN)
}
