//! The numbers that instructions can hold. Each function gives the bits in their places.

use dagling_core::support::low_mask;

/// For `add` and `sub`: twelve bits, perhaps shifted up by twelve.
pub fn arithmetic(number: u64) -> Option<u32> {
    match number {
        0..0x1000 => Some((number as u32) << 10),
        _ => (number & !0xFF_F000 == 0).then_some(1 << 22 | (number as u32) >> 2),
    }
}

/// For `and`, `orr` and `eor`: a rotated run of ones, repeated across the register.
pub fn logical(number: u64, bits: u32) -> Option<u32> {
    let pattern = if bits == 64 {
        number
    } else {
        number << 32 | number & low_mask(32)
    };
    let period = [2, 4, 8, 16, 32, 64]
        .into_iter()
        .find(|&period| pattern.rotate_right(period) == pattern)?;
    let start = core::num::NonZero::new(pattern & !pattern.rotate_left(1))?.trailing_zeros();
    let ones = pattern.rotate_right(start).trailing_ones();
    let rotation = (period - start) % period;
    let length = !(2 * period - 1) & 63 | (ones - 1);
    (pattern.count_ones() == ones * (64 / period))
        .then_some((period / 64) << 22 | rotation << 16 | length << 10)
}

/// For `movi`, `mvni` and the vector `fmov`, to fill each 64 bits with `pattern`.
#[cfg(feature = "simd")]
pub fn vector(pattern: u64) -> Option<u32> {
    let place = |inverts: bool, mode: u32, byte: u32| {
        u32::from(inverts) << 29 | byte >> 5 << 16 | mode << 12 | (byte & 31) << 5
    };
    let repeats = |bits| pattern.rotate_right(bits) == pattern;
    let bytes = pattern.to_le_bytes();
    if bytes.iter().all(|&byte| byte == 0 || byte == 0xFF) {
        return Some(place(
            true,
            14,
            bytes
                .iter()
                .rev()
                .fold(0, |bits, byte| bits << 1 | u32::from(byte & 1)),
        ));
    }
    if repeats(8) {
        return Some(place(false, 14, bytes[0].into()));
    }
    // The lane's width, the byte's shift, and the bits below the byte.
    const MODES: [(u32, u32, u64); 8] = [
        (32, 0, 0),
        (32, 8, 0),
        (32, 16, 0),
        (32, 24, 0),
        (16, 0, 0),
        (16, 8, 0),
        (32, 8, 0xFF),
        (32, 16, 0xFFFF),
    ];
    let shifted = [0, 2, 4, 6, 8, 10, 12, 13].into_iter().zip(MODES).find_map(
        |(mode, (bits, shift, below))| {
            [false, true].into_iter().find_map(|inverts| {
                let lane = if inverts { !pattern } else { pattern } & low_mask(bits);
                (repeats(bits) && lane & !(0xFF << shift) == below)
                    .then(|| place(inverts, mode, (lane >> shift) as u32))
            })
        },
    );
    let bits = if repeats(32) { 32 } else { 64 };
    shifted.or_else(|| {
        crate::shared::arm::float_byte(pattern & low_mask(bits), bits)
            .map(|byte| place(bits == 64, 15, byte))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logical_immediates_are_exactly_the_repeated_runs() {
        for period in [2u32, 4, 8, 16, 32, 64] {
            for (ones, rotation) in
                (1..period).flat_map(|ones| (0..period).map(move |rotation| (ones, rotation)))
            {
                let pattern = (u64::MAX / low_mask(period) * low_mask(ones)).rotate_right(rotation);
                let bits = logical(pattern, 64).unwrap_or(0);
                assert_eq!(
                    (bits >> 16 & 63, bits >> 10 & (period - 1)),
                    (rotation, ones - 1),
                    "{pattern:#x}"
                );
            }
        }
        assert_eq!(
            [0, u64::MAX, 5, 0x1_0000_0003].map(|number| logical(number, 64)),
            [None; 4]
        );
        assert_eq!(logical(u32::MAX.into(), 32), None);
    }
}
