//! Where the driver's library may be.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, iter};

/// Never `libcuda.so`: that name is for the linker, and a toolkit gives it to its stub.
const FILE: &str = "libcuda.so.1";

const SYSTEM_FOLDERS: [&str; 8] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/lib/wsl/lib",
    // Where Kubernetes, Apptainer and NixOS put the driver.
    "/usr/local/nvidia/lib64",
    "/usr/local/nvidia/lib",
    "/.singularity.d/libs",
    "/run/opengl-driver/lib",
];

/// What to load, in order.
///
/// The bare name gives the library that the program has already, if it has one, so its handles and
/// ours are of one driver. The paths are those that the loader would have come to next. A path
/// loads its own file even where the program has linked a stub of the same name.
pub(super) fn candidates() -> impl Iterator<Item = PathBuf> {
    let others = iter::once_with(|| {
        let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
        paths(&library_path, &cache)
    });
    iter::once(FILE.into()).chain(others.flatten().filter(|path| path.is_file()))
}

fn paths(library_path: &OsStr, cache: &[u8]) -> Vec<PathBuf> {
    let path = |bytes| Path::new(OsStr::from_bytes(bytes));
    let folders = library_path.as_bytes().split(|byte| b":;".contains(byte));
    let listed = folders.filter(|folder| !folder.is_empty()).map(|folder| path(folder).join(FILE));
    // Every format of the cache holds its paths as C strings.
    let strings = cache.split(|&byte| byte == 0).map(path);
    let cached = strings.filter(|file| file.is_absolute() && file.ends_with(FILE));
    let usual = SYSTEM_FOLDERS.map(|folder| Path::new(folder).join(FILE));
    listed.chain(cached.map(PathBuf::from)).chain(usual).collect()
}

#[test]
fn the_library_path_comes_before_the_cache_and_the_usual_folders() {
    let cache = b"\x03\x03\0libcuda.so.1\0/c/libcuda.so\0/c/libcuda.so.1\0/c/libicuda.so.1\0";
    let found = paths(OsStr::new("/stubs::a;/b/"), cache);
    let expected = ["/stubs", "a", "/b", "/c"].into_iter().chain(SYSTEM_FOLDERS);
    assert_eq!(found, expected.map(|folder| Path::new(folder).join(FILE)).collect::<Vec<_>>());
}
