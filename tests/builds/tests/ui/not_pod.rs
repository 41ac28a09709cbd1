#[derive(Clone, Copy, sikl::Pod)]
#[repr(C)]
struct Padded(u8, u32);

#[derive(Clone, Copy, sikl::Pod)]
#[repr(C)]
struct Flagged {
    count: u8,
    is_set: bool,
}

#[derive(Clone, Copy, sikl::Pod)]
struct Unordered(u32, u32);

#[derive(Clone, Copy, sikl::Pod)]
#[repr(C)]
struct Mixed<T>(u8, T);

#[derive(Clone, Copy, sikl::Pod)]
#[repr(u8)]
enum Choice {
    Only,
}

fn pairs(pairs: &mut sikl::Buffer<(f32, u32)>) {
    pairs.cells();
}

fn main() {}
