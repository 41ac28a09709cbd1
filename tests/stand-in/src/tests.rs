//! What the stand-in must refuse. That it computes rightly shows in each comparison with the CPU.

use anyhow::Result;

use crate::memory::Memory;
use crate::parse;
use crate::run::Launch;

/// Runs `code` in each of `threads`, with `%rd0` at a buffer of 24 zero bytes, and returns those.
fn run(threads: u32, code: &str) -> Result<Vec<u8>> {
    let text = format!(
        ".visible .entry k(.param .u64 buffer) {{
            .reg .b32 %r<4>; .reg .b64 %rd<2>; .reg .pred %p;
            ld.param.b64 %rd0, [buffer]; {code} ret;
        }}"
    );
    let mut memory = Memory::default();
    let (module, buffer) = (&parse::module(&text, &mut memory)?, memory.allocate(24)?);
    memory.bytes(buffer, 24)?.fill(0);
    let (kernel, address) = (&module.functions[0], buffer.to_le_bytes());
    let (grid, block, arguments) = ([1; 3], [threads, 1, 1], vec![address.to_vec()]);
    Launch { module, kernel, grid, block, shared_bytes: 0, arguments }.run(&mut memory)?;
    Ok(memory.bytes(buffer, 24)?.into())
}

#[test]
fn every_thread_reaches_the_last_byte() {
    let bytes = run(40, "barrier.sync 0; atom.global.add.u32 %r0, [%rd0+20], 0x01000000;").unwrap();
    assert_eq!(bytes[20..], [0, 0, 0, 40]);
}

#[test]
fn whatever_is_wrong_or_unknown_is_an_error() {
    for (code, cause) in [
        ("st.global.b8 [%rd0+24], 1;", "out of bounds"),
        ("ld.global.b8 %r0, [%rd0+-1];", "out of bounds"),
        ("ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%rd0+16];", "out of bounds"),
        ("ld.global.v2.b32 {%r0, %r1}, [%rd0+4];", "misaligned"),
        ("ld.shared.b32 %r0, [%rd0];", "is Global"),
        ("ld.param.b64 %rd1, [buffer+8];", "beyond the stack"),
        ("trap;", "a trap"),
        ("lop3.b32 %r0, %r1, %r2, %r3, 1;", "unknown instruction"),
        ("add.oddly.s32 %r0, %r1, 1;", "unknown instruction"),
        ("add.s32 %r0, %r4, 1;", "expected a register or a number"),
        (
            "mov.u32 %r0, %tid.x; setp.eq.b32 %p, %r0, 0; @%p bar.warp.sync -1; barrier.sync 0;",
            "wait for different things",
        ),
    ] {
        let error = format!("{:#}", run(2, code).expect_err(code));
        assert!(error.contains(cause), "{code} gives {error}");
    }
}
