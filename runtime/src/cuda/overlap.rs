//! Lets the GPU get a kernel ready while the one before it ends, which sm_90 and later cards allow.
//!
//! Such a kernel may start before its predecessor's writes are visible, so its first instruction
//! waits for them. Nothing else about the order of a stream changes.

use std::ffi::{CStr, CString};

use super::driver::functions;
use super::fence::Fence;

const OLDEST_CARD: u32 = 90;
const OLDEST_PTX: (u32, u32) = (7, 8);

/// The PTX with that wait at the start of its entry, if a card of `architecture` can overlap it.
pub(super) fn with_wait(ptx: &CStr, architecture: u32) -> Option<CString> {
    (architecture >= OLDEST_CARD && functions::exists("cuLaunchKernelEx")).then(|| add_wait(ptx))?
}

fn add_wait(ptx: &CStr) -> Option<CString> {
    let (before, rest) = ptx.to_str().ok()?.split_once("\n.target sm_")?;
    let (target, rest) = rest.split_once('\n')?;
    let (major, minor) = before.rsplit_once(".version ")?.1.trim().split_once('.')?;
    let is_new_enough = (major.parse().ok()?, minor.parse().ok()?) >= OLDEST_PTX;
    let (number, suffix) = target.split_at(target.trim_end_matches('a').len());
    let number = number.parse::<u32>().ok().filter(|_| is_new_enough)?.max(OLDEST_CARD);

    let (functions, entry) = rest.split_once(".entry ")?;
    let (name, (head, body)) = (entry.split_once('(')?.0, entry.split_once("\n{\n")?);
    // The wait alone does not hold back a load of read-only memory.
    let reads_memory = rest.split("ld.").skip(1).any(|kind| !kind.starts_with("param"));
    let fence = if reads_memory { Fence::AfterWait.text(name) } else { String::new() };
    let wait = format!("griddepcontrol.wait;\n{fence}");
    CString::new(format!(
        "{before}\n.target sm_{number}{suffix}\n{functions}.entry {head}\n{{\n{wait}{body}"
    ))
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(version: &str, target: &str) -> CString {
        let text = format!(
            ".version {version}\n.target sm_{target}\n.func f()\n{{\n}}\n.entry k(\n)\n{{\nld.global.nc.b32 %r1, [%rd1];\nret;\n}}"
        );
        CString::new(text).unwrap()
    }

    #[test]
    fn the_entry_waits_before_all_else() {
        for (built, needed) in [("80", "sm_90\n"), ("90a", "sm_90a\n"), ("120", "sm_120\n")] {
            let text = add_wait(&module("8.7", built)).unwrap().into_string().unwrap();
            let (before, after) = text.split_once("griddepcontrol.wait;").unwrap();
            assert!(before.contains(needed) && before.contains(".entry k("), "{text}");
            assert!(after.contains("[k_param_0]") && after.contains("ret;"), "{text}");
        }
    }

    #[test]
    fn older_ptx_has_no_such_instruction() {
        assert_eq!(add_wait(&module("7.0", "75")), None);
    }

    #[test]
    fn only_a_kernel_that_reads_memory_is_fenced() {
        let reader = module("7.8", "80").into_string().unwrap();
        let is_fenced = |load| {
            let ptx = CString::new(reader.replace("ld.global.nc", load)).unwrap();
            add_wait(&ptx).unwrap().to_str().unwrap().contains(&Fence::AfterWait.text("k"))
        };
        assert!(is_fenced("ld.global.nc") && is_fenced("ld"));
        assert!(!is_fenced("ld.param"));
    }
}
