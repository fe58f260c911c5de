//! Integer and float literals, as bits.

use crate::cursor::{Cursor, is_word_byte};
use dagling_core::error::{Fault, Result};
use dagling_core::ir::{FloatFormat, Type};
use dagling_core::support::low_mask;
use dagling_core::{ensure, fault};

const NOT_A_FLOAT: Fault = fault!(Invalid, "expected a float constant");

/// A decimal integer of up to 18 digits, if one comes next: nearly every literal.
#[inline(always)]
pub fn short_integer(text: &mut Cursor<'_>) -> Option<i64> {
    match text.eat_short_number(0) {
        Some(number) => Some(number.into()),
        None => decimal(text, 18),
    }
}

/// The low 64 bits of a decimal integer, if one comes next that is no longer than an `i64` can be.
pub fn word_integer(text: &mut Cursor<'_>) -> Option<i64> {
    decimal(text, 19)
}

#[inline(never)]
fn decimal(text: &mut Cursor<'_>, most_digits: usize) -> Option<i64> {
    let sign = usize::from(text.peek() == b'-');
    let (magnitude, digits) = text.peek_digits(sign);
    if !(1..=most_digits).contains(&digits) || is_word_byte(text.ahead(sign + digits)) {
        return None;
    }
    text.advance(sign + digits);
    Some(if sign == 1 {
        magnitude.wrapping_neg() as i64
    } else {
        magnitude as i64
    })
}

/// Reads a literal of the scalar `ty` into `words`, which are zeros and as long as the type.
pub fn literal(text: &mut Cursor<'_>, ty: Type, words: &mut [u64]) -> Result {
    let rest = text.rest();
    let token = &rest[..rest
        .iter()
        .take_while(|&&byte| is_word_byte(byte) || byte == b'+')
        .count()];
    ensure!(
        !ty.is_vector() && !ty.is_pointer(),
        Invalid,
        "expected a constant of another type"
    );
    match ty.float_format() {
        Some(format) => {
            let bits = float(token, format)?;
            words
                .iter_mut()
                .zip([bits as u64, (bits >> 64) as u64])
                .for_each(|(word, half)| *word = half);
        }
        None => integer(token, ty.bits(), words)?,
    }
    text.advance(token.len());
    Ok(())
}

fn integer(token: &[u8], bits: u32, words: &mut [u64]) -> Result {
    let (digits, radix, is_negative) = match token {
        [b'u' | b's', b'0', b'x', digits @ ..] => (digits, 16, false),
        [b'-', digits @ ..] => (digits, 10, true),
        digits => (digits, 10, false),
    };
    ensure!(!digits.is_empty(), Invalid, "expected an integer");
    for &digit in digits {
        let digit = char::from(digit)
            .to_digit(radix)
            .ok_or(fault!(Invalid, "expected an integer"))?;
        multiply_add(words, radix.into(), digit.into());
    }
    if is_negative {
        words.iter_mut().for_each(|word| *word = !*word);
        multiply_add(words, 1, 1);
    } else if let (b's', Some(top)) = (token[0], words.iter().rposition(|&word| word != 0)) {
        // `s0x` takes the highest one bit as the sign.
        words[top] |= !low_mask(64 - words[top].leading_zeros());
        words[top + 1..].fill(u64::MAX);
    }
    if let Some(last) = words.last_mut() {
        *last &= low_mask((bits - 1) % 64 + 1);
    }
    Ok(())
}

fn multiply_add(words: &mut [u64], factor: u64, mut carry: u64) {
    for word in words {
        (*word, carry) = word.carrying_mul(factor, carry);
    }
}

fn float(token: &[u8], format: FloatFormat) -> Result<u128> {
    let token = str::from_utf8(token).map_err(|_| NOT_A_FLOAT)?;
    let hex = |digits: &str, bits: u32| {
        u128::from_str_radix(digits, 16)
            .ok()
            .filter(|_| digits.len() <= bits as usize / 4)
            .ok_or(NOT_A_FLOAT)
    };
    let double = match (token.split_at_checked(3), format) {
        (Some(("0xH", digits)), FloatFormat::Half)
        | (Some(("0xR", digits)), FloatFormat::Brain)
        | (Some(("0xK", digits)), FloatFormat::X87) => return hex(digits, format.bits()),
        // The low half is written first.
        (Some(("0xL", digits)), FloatFormat::Quad) if digits.len() == 32 => {
            return Ok(hex(digits, 128)?.rotate_left(64));
        }
        (_, FloatFormat::X87 | FloatFormat::Quad) => return Err(NOT_A_FLOAT),
        _ if let Some(digits) = token.strip_prefix("0x") => hex(digits, 64)? as u64,
        _ if token.contains('.') => token.parse::<f64>().map_err(|_| NOT_A_FLOAT)?.to_bits(),
        _ => return Err(NOT_A_FLOAT),
    };
    narrow(double, format)
        .map(u128::from)
        .ok_or(fault!(Invalid, "a float constant is not exact in its type"))
}

/// The bits in `format` of the double with these bits, if nothing is lost. A NaN keeps its payload.
fn narrow(double: u64, format: FloatFormat) -> Option<u64> {
    if format == FloatFormat::Double {
        return Some(double);
    }
    let fraction_bits = format.precision() - 1;
    let top_exponent = low_mask(format.exponent_bits()) as i64;
    let exponent = (double >> 52 & 0x7FF) as i64;
    let fraction = double & low_mask(52);
    let (exponent, significand, extra_shift) = match exponent - 1023 + top_exponent / 2 {
        _ if exponent == 0x7FF => (top_exponent, fraction, 0),
        _ if exponent == 0 && fraction == 0 => (0, 0, 0),
        rebiased if rebiased >= top_exponent => return None,
        rebiased if rebiased >= 1 => (rebiased, fraction, 0),
        rebiased => (0, fraction | 1 << 52, (1 - rebiased) as u32),
    };
    let shift = 52 - fraction_bits + extra_shift;
    let sign = double >> 63 << (format.bits() - 1);
    (significand.trailing_zeros() >= shift)
        .then(|| sign | (exponent as u64) << fraction_bits | significand >> shift)
}
