//! Where an assembler would choose a shorter encoding, and so move all that follows.

use super::decode::{Instruction, decode};
use dagling_core::target::assembly::Text;

const SHORT_JUMP_BYTES: usize = 2;
/// No jump this far can be short, even if all that it passes are long jumps that become short.
const SURELY_FAR: u64 = 3 * 128 + 8;

fn is_long_jump(inst: &Instruction) -> bool {
    inst.spelling.syntax.ends_with("Lj") && inst.immediate.bytes == 4
}

/// An assembler starts with every jump short, and makes long only those that then do not reach.
fn could_be_short(text: &dyn Text, start: usize, jump: &Instruction) -> bool {
    let distance = jump.immediate.value;
    if let Some(reference) = text.reference(jump.immediate.offset) {
        return reference.is_settled;
    } else if distance.unsigned_abs() > SURELY_FAR {
        return false;
    }
    let target = jump.end.saturating_add_signed(distance as isize);
    let (mut offset, end, mut least) = if distance < 0 {
        (target, start, SHORT_JUMP_BYTES)
    } else {
        (jump.end, target, 1)
    };
    while offset < end {
        let Some(passed) = decode(text.bytes(), offset) else {
            return true;
        };
        least += if is_long_jump(&passed) {
            SHORT_JUMP_BYTES
        } else {
            passed.end - offset
        };
        offset = passed.end;
    }
    least <= 128
}

/// What goes before the instruction at `start` to keep its encoding.
pub fn pseudo_prefix(text: &dyn Text, start: usize, inst: &Instruction) -> &'static str {
    if let Some(memory) = inst.memory {
        // Between memory and a vector register, `movq` has another form, which needs no W.
        if inst.spelling.syntax.starts_with("movSd") && inst.head.is_wide() {
            return if inst.head.vex.is_some() {
                "{vex3} "
            } else {
                "{rex} "
            };
        }
        let Some(base) = memory.base else { return "" };
        return match (memory.displacement.bytes, memory.displacement.value) {
            (1, 0) if base & 7 != 5 => "{disp8} ",
            (4, -128..128) if text.reference(memory.displacement.offset).is_none() => "{disp32} ",
            _ => "",
        };
    }
    // With its operands swapped, such an instruction may do with two bytes of VEX.
    let swapped = |vvvv| {
        if inst.spelling.syntax.contains('V') {
            vvvv
        } else {
            inst.reg
        }
    };
    match inst.head.vex {
        Some(vex)
            if vex.has_three_bytes
                && inst.head.map == 1
                && !inst.head.is_wide()
                && swapped(vex.vvvv) < 8 =>
        {
            "{vex3} "
        }
        _ if is_long_jump(inst) && could_be_short(text, start, inst) => "{disp32} ",
        _ => "",
    }
}

/// Whether an assembler saves a byte, with no way to ask it not to.
pub fn loses_a_byte(inst: &Instruction) -> bool {
    let is_accumulator = inst.memory.is_none() && inst.rm == 0;
    match (inst.head.map, inst.head.opcode) {
        (0, 0x69 | 0x81) if inst.size == 2 && i8::try_from(inst.immediate.value).is_ok() => true,
        (0, 0x80 | 0x81 | 0xF6 | 0xF7) => is_accumulator && inst.immediate.bytes > 0,
        (0, 0xC1) => inst.immediate.value == 1,
        _ => false,
    }
}
