//! What AArch64 and Thumb have in common: the conditions of the flags, and small floats.

use dagling_core::Opcode;
use dagling_core::ir::FloatCondition;
use dagling_core::support::low_mask;
use dagling_core::target::patterns::Subject;
use dagling_core::target::predicates::{Answer, when};

use condition::*;

/// The conditions of the flags.
pub mod condition {
    pub const EQ: u8 = 0;
    pub const NE: u8 = 1;
    pub const HS: u8 = 2;
    pub const LO: u8 = 3;
    pub const MI: u8 = 4;
    pub const PL: u8 = 5;
    pub const VS: u8 = 6;
    pub const VC: u8 = 7;
    pub const HI: u8 = 8;
    pub const LS: u8 = 9;
    pub const GE: u8 = 10;
    pub const LT: u8 = 11;
    pub const GT: u8 = 12;
    pub const LE: u8 = 13;

    pub const fn inverse(condition: u8) -> u8 {
        condition ^ 1
    }
}

/// The conditions of floats, but for the two that no single condition of the flags shows.
pub const FLAGGED: &[FloatCondition] = {
    use FloatCondition::*;
    &[Oeq, Ogt, Oge, Olt, Ole, Ord, Uno, Ugt, Uge, Ult, Ule, Une]
};

/// A node that has a flags rule of its own.
pub fn flagged(node: &Subject<'_>) -> Answer {
    use Opcode::*;
    when(matches!(
        node.opcode,
        ICmp | FCmp | SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow
    ))
}

pub fn condition_of(node: &Subject<'_>) -> Answer {
    Some([EQ, NE, LO, HS, HI, LS, LT, GE, GT, LE][node.int_condition() as usize].into())
}

pub fn float_condition(node: &Subject<'_>) -> Answer {
    let position = FLAGGED
        .iter()
        .position(|&condition| condition == node.float_condition())?;
    Some([EQ, GT, GE, MI, LS, VC, VS, HI, PL, LT, LE, NE][position].into())
}

/// A float as an immediate: a sign, three bits of exponent and four of fraction, as a byte.
pub fn float_byte(number: u64, bits: u32) -> Option<u32> {
    let exponent_bits = if bits == 64 { 11 } else { 8 };
    let dropped = bits - 1 - exponent_bits - 4;
    let kept = number >> dropped;
    let upper_exponent = number >> (dropped + 6) & low_mask(exponent_bits - 2);
    let is_near_one =
        [1 << (exponent_bits - 3), low_mask(exponent_bits - 3)].contains(&upper_exponent);
    (is_near_one && number & low_mask(dropped) == 0)
        .then_some((number >> (bits - 1) << 7 | kept & 0x7F) as u32)
}

#[cfg(test)]
mod tests {
    use super::float_byte;

    #[test]
    fn float_immediates_are_sixteenths_times_small_powers() {
        for byte in 0..256u32 {
            let exponent = (byte >> 4 & 7 ^ 4) as i32 - 3;
            let magnitude = f64::from(16 + (byte & 15)) / 128.0 * f64::from(1 << (exponent + 3));
            let number = if byte < 128 { magnitude } else { -magnitude };
            assert_eq!(float_byte(number.to_bits(), 64), Some(byte));
            assert_eq!(float_byte((number as f32).to_bits().into(), 32), Some(byte));
        }
        assert_eq!(
            [0.0, 0.1, 32.0f64].map(|number| float_byte(number.to_bits(), 64)),
            [None; 3]
        );
    }
}
