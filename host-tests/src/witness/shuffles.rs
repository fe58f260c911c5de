//! Masks of the shapes that machines have instructions for, and a few of none.

use fastrand::Rng;

/// A mask for two operands of `lanes` lanes. It moves groups of lanes, and may repeat itself in
/// each half.
pub fn mask(rng: &mut Rng, lanes: u32) -> Vec<u32> {
    let span = if lanes >= 4 && rng.u8(..3) == 0 {
        lanes / 2
    } else {
        lanes
    };
    let size = if rng.bool() {
        1
    } else {
        1 << rng.u32(..span.ilog2())
    };
    let groups = span / size;
    let shape = rng.u8(..11);
    let odd = rng.u32(..2);
    let is_unary = rng.u8(..3) == 0;
    let chosen = rng.u32(..groups);
    let other = rng.u32(..2 * groups);
    let flipped = (2 << rng.u32(..groups.ilog2())) - 1;
    let mut source = |group: u32| match shape {
        0 => group / 2 + group % 2 * groups + odd * groups / 2,
        1 => 2 * group + odd,
        2 => (group & !1) + odd + group % 2 * groups,
        3 => group + chosen,
        4 => chosen * odd,
        5 => group ^ flipped,
        6 if group == chosen => other,
        6 => group,
        7 => group + rng.u32(..2) * groups,
        8 => rng.u32(..groups) + 2 * group / groups * groups,
        9 => rng.u32(..groups.div_ceil(2)) + 2 * group / groups * groups / 2,
        _ => rng.u32(..2 * groups),
    };
    let sources: Vec<_> = (0..groups).map(&mut source).collect();
    let lane = |lane: u32| {
        let group = sources[(lane % span / size) as usize];
        let operand = if is_unary { 0 } else { group / groups };
        operand * lanes + lane / span * span + group % groups * size + lane % size
    };
    (0..lanes).map(lane).collect()
}
