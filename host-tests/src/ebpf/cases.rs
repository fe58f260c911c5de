//! Programs in LLVM's assembly, each with the result that RFC 9669 or a check calls for.

use std::fmt::Write;

use anyhow::Result;
use dagling_ebpf::{Fault, FaultKind, Object};

use super::object_of;

const fn fault(kind: FaultKind, instruction: u32) -> Result<u64, Fault> {
    Err(Fault { kind, instruction })
}

const MINUS_ONE: u64 = u64::MAX;
const LEAST: u64 = 1 << 63;

/// Each runs in [`World::USUAL`](super::World::USUAL), whose input starts `D0 F5 1A 3F 64 89 AE D3`,
/// and has an `exit` added.
#[rustfmt::skip]
const CASES: &[(&str, Result<u64, Fault>)] = {
    use FaultKind::*;
    &[
        // Nothing of the host's shows.
        ("r0 |= r3; r0 |= r4; r0 |= r5; r0 |= r6; r0 |= r7; r0 |= r8; r0 |= r9; r0 += r2", Ok(64)),
        ("r1 = r10; r2 = 64; 1: r1 += -8; r3 = *(u64 *)(r1 + 0); r0 |= r3; r2 += -1; if r2 != 0 goto 1b", Ok(0)),
        ("r0 = r1", Ok(0x100_0000)),
        // Widths and immediates.
        ("r0 = -1; w0 += 0", Ok(0xFFFF_FFFF)),
        ("w0 = -1; r0 += 1", Ok(1 << 32)),
        ("w0 = -1; r0 &= -2; r0 ^= -1", Ok(0xFFFF_FFFF_0000_0001)),
        ("r0 = 0x100000002 ll; w0 = -w0", Ok(0xFFFF_FFFE)),
        ("w0 = -1; r0 *= r0", Ok(0xFFFF_FFFE_0000_0001)),
        ("r1 = 0x180; w0 = (s8)w1", Ok(0xFFFF_FF80)),
        ("w1 = -2; r0 = (s32)r1", Ok(MINUS_ONE - 1)),
        // Division.
        ("r0 = 7; r0 /= r3", Ok(0)),
        ("r0 = -7; r0 %= r3", Ok(-7i64 as u64)),
        ("r0 = -7; w0 %= w3", Ok(0xFFFF_FFF9)),
        ("r0 = 7; r0 s/= 0", Ok(0)),
        ("r0 = 7; r3 = 0x100000000 ll; w0 /= w3", Ok(0)),
        ("r0 = -1; r0 /= -10", Ok(1)),
        ("r0 = -13; r0 s%= 3", Ok(MINUS_ONE)),
        ("w0 = -13; w0 s/= 4", Ok(0xFFFF_FFFD)),
        ("r0 = 1; r0 <<= 63; r0 s/= -1", Ok(LEAST)),
        ("r0 = 1; r0 <<= 63; r2 += -65; r0 s%= r2", Ok(0)),
        ("w0 = 1; w0 <<= 31; w2 += -65; w0 s/= w2", Ok(1 << 31)),
        // Shifts.
        ("r0 = 1; r2 += 3; r0 <<= r2", Ok(8)),
        ("w0 = -16; w0 s>>= 34", Ok(0xFFFF_FFFC)),
        ("w0 = -16; r0 s>>= 4", Ok(0x0FFF_FFFF)),
        ("w0 = -16; r0 >>= 32", Ok(0)),
        ("r0 = -1; w0 >>= w2", Ok(0xFFFF_FFFF)),
        // Byte order.
        ("r0 = *(u64 *)(r1 + 0); r0 = be16 r0", Ok(0xD0F5)),
        ("r0 = *(u64 *)(r1 + 0); r0 = le32 r0", Ok(0x3F1A_F5D0)),
        ("r0 = *(u64 *)(r1 + 0); r0 = bswap64 r0", Ok(0xD0F5_1A3F_6489_AED3)),
        // Jumps.
        ("w1 = -1; if r1 s< 0 goto 1f; r0 += 1; 1: if w1 s< 0 goto 1f; r0 += 2; 1:", Ok(1)),
        ("w1 = -1; if r1 == -1 goto 1f; r0 += 1; 1: if r1 & -2 goto 1f; r0 += 2; 1:", Ok(1)),
        ("gotol 2f; 1: r0 = 5; exit; 2: goto 1b", Ok(5)),
        // Accesses.
        ("r0 = *(u32 *)(r1 + 1)", Ok(0x643F_1AF5)),
        ("r0 = *(s16 *)(r1 + 0)", Ok(0xFFFF_FFFF_FFFF_F5D0)),
        ("*(u64 *)(r10 - 11) = -2; r0 = *(u32 *)(r10 - 6)", Ok(0x00FF_FFFF)),
        ("*(u64 *)(r1 + 56) = r2; r1 += r2; r0 = *(u64 *)(r1 - 8)", Ok(64)),
        ("r0 = *(u64 *)(r1 + 57)", fault(BadRead, 0)),
        ("r0 = *(u8 *)(r1 - 1)", fault(BadRead, 0)),
        ("r1 += r2; *(u16 *)(r1 - 1) = 0", fault(BadWrite, 1)),
        ("r0 = *(u8 *)(r3 + 0)", fault(BadRead, 0)),
        ("r3 = -1; r0 = *(u64 *)(r3 + 0)", fault(BadRead, 1)),
        ("r3 = 1; r3 <<= 32; r1 += r3; r0 = *(u8 *)(r1 + 0)", fault(BadRead, 3)),
        ("r3 = 0x100000000 ll; r1 += r3; r0 = *(u8 *)(r1 + 0)", fault(BadRead, 3)),
        ("r1 = r10; *(u8 *)(r1 + 0) = 1", fault(BadWrite, 1)),
        ("r1 = r10; r0 = *(u8 *)(r1 - 513)", fault(BadRead, 1)),
        // The first region is read-only, and the one past the last does not exist.
        ("r1 = 0x02013C6E01000000 ll; r0 = *(u8 *)(r1 + 0)", Ok(0x60)),
        ("r1 = 0x02013C6E01000000 ll; *(u8 *)(r1 + 0) = 1", fault(BadWrite, 2)),
        ("r1 = 0x040278DC01000000 ll; r0 = *(u8 *)(r1 + 0)", fault(BadRead, 2)),
        // Atomics.
        ("*(u64 *)(r1 + 8) = 5; lock *(u64 *)(r1 + 8) += r2; r0 = *(u64 *)(r1 + 8)", Ok(69)),
        ("*(u64 *)(r10 - 8) = -1; w2 = atomic_fetch_and((u32 *)(r10 - 8), w2); r0 = *(u64 *)(r10 - 8); r0 ^= r2", Ok(!64)),
        ("r2 = xchg_64(r1 + 0, r2); r0 = *(u64 *)(r1 + 0); r0 ^= r2", Ok(0xD3AE_8964_3F1A_F590)),
        ("r0 = *(u64 *)(r1 + 0); w0 = cmpxchg32_32(r1 + 0, w0, w2); r3 = *(u32 *)(r1 + 0); r0 += r3", Ok(0x3F1A_F610)),
        ("r0 = cmpxchg_64(r1 + 0, r0, r2); r3 = *(u64 *)(r1 + 0); r0 -= r3", Ok(0)),
        ("lock *(u64 *)(r1 + 4) += r2", fault(Misaligned, 0)),
        // Helpers.
        ("r1 = 1; r2 = 2; r3 = 3; r4 = 4; r5 = 5; call 5", Ok(0o12345)),
        ("r1 = 0; r2 = 0; r5 = 5; callx r5", Ok(5)),
        ("r5 = 0x100000005 ll; callx r5", fault(UnknownHelper, 2)),
        ("call 6; *(u8 *)(r0 + 31) = 9; r0 = *(u8 *)(r0 + 31)", Ok(9)),
        ("call 6; r0 = *(u8 *)(r0 + 32)", fault(BadRead, 1)),
        // Local calls, and the budget of 100.
        ("r6 = -6; *(u8 *)(r10 - 1) = 1; call 1f; r0 += r6; r1 = *(u8 *)(r10 - 1); r0 += r1; exit; 1: r6 = 0; *(u8 *)(r10 - 1) = 9; r0 = r2", Ok(59)),
        ("r1 = r10; call 1f; r0 = *(u8 *)(r10 - 1); exit; 1: *(u8 *)(r1 - 1) = 9", Ok(9)),
        ("r1 = 7; 1: r6 = r1; if r1 == 0 goto 2f; r1 += -1; call 1b; r0 += r6; 2:", Ok(28)),
        ("r1 = 8; 1: r6 = r1; if r1 == 0 goto 2f; r1 += -1; call 1b; r0 += r6; 2:", fault(TooDeep, 4)),
        ("1: r0 += 1; if r0 < 100 goto 1b", Ok(100)),
        ("1: r0 += 1; if r0 < 101 goto 1b", fault(OutOfBudget, 1)),
        ("1: goto 1b", fault(OutOfBudget, 0)),
    ]
};

pub struct Case {
    pub source: &'static str,
    pub code: Vec<u8>,
    pub expected: Result<u64, Fault>,
}

/// Assembles each with clang.
pub fn written_cases() -> Result<Vec<Case>> {
    let mut text = String::new();
    for (number, (source, _)) in CASES.iter().enumerate() {
        let lines = source.replace("; ", "\n");
        writeln!(text, ".section s{number},\"ax\"\n.globl f{number}")?;
        writeln!(text, ".type f{number},@function\nf{number}:\n{lines}\nexit")?;
    }
    let bytes = object_of(&text, "s", "-mcpu=v4")?;
    let object = Object::parse(&bytes)?;
    let assemble = |(number, &(source, expected))| {
        let mut code = bytes.clone();
        let program = object.link(&format!("f{number}"), &mut code, |_| None)?;
        let count = program.instruction_count();
        code.truncate(8 * count);
        Ok(Case {
            source,
            code,
            expected,
        })
    };
    CASES.iter().enumerate().map(assemble).collect()
}
