//! Controls for the two butterfly networks. Each has a stage for every power of two below the
//! vector's length, in which a byte takes its partner's place if its control has that bit. `vdelta`
//! starts with the widest stage, and `vrdelta` with the narrowest.

pub const MOST_BYTES: usize = 128;

/// For each byte of a result, the byte of the operand that it takes, if that matters.
pub type Sources = [Option<u8>; MOST_BYTES];
pub type Control = [u8; MOST_BYTES];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Delta,
    ReverseDelta,
}

/// The control with which one network does it all. Each byte has just one way, and this follows
/// that backward.
#[inline(never)]
pub fn route(sources: &Sources, length: usize, network: Network) -> Option<Control> {
    let mut wanted = *sources;
    let mut control = [0; MOST_BYTES];
    for stage in 0..length.ilog2() {
        let bit = if network == Network::Delta {
            1 << stage
        } else {
            length >> (stage + 1)
        };
        let mut before = [None; MOST_BYTES];
        for (position, source) in
            (0..length).filter_map(|position| Some((position, wanted[position]?)))
        {
            let step = (position ^ usize::from(source)) & bit;
            control[position] |= step as u8;
            if before[position ^ step]
                .replace(source)
                .is_some_and(|other| other != source)
            {
                return None;
            }
        }
        wanted = before;
    }
    Some(control)
}

/// Controls for `vrdelta` and then `vdelta`, which together are a Beneš network. No source may come
/// twice.
#[inline(never)]
pub fn permutation(sources: &Sources, length: usize) -> [Control; 2] {
    let used = sources
        .iter()
        .flatten()
        .fold(0u128, |set, &source| set | 1 << source);
    let mut unused = (0..length as u8).filter(|source| used >> source & 1 == 0);
    let mut from = sources.map(|source| source.or_else(|| unused.next()).unwrap_or(0));
    let [mut first, mut second] = [[0; MOST_BYTES]; 2];
    for bit in (0..length.ilog2()).map(|stage| 1 << stage) {
        let mut to = [0; MOST_BYTES];
        let mut inner = [0; MOST_BYTES];
        let mut done = 0u128;
        (0..length).for_each(|position| to[usize::from(from[position])] = position as u8);
        // Partners on either side must go through different halves, which settles whole cycles at a
        // time.
        for mut position in 0..length {
            while done >> position & 1 == 0 {
                for (output, half) in [(position, 0), (position ^ bit, bit)] {
                    let input = usize::from(from[output]);
                    first[input & !bit | half] |= (input & bit ^ half) as u8;
                    second[output] |= (output & bit ^ half) as u8;
                    inner[output & !bit | half] = (input & !bit | half) as u8;
                    done |= 1 << output;
                }
                position = to[usize::from(from[position ^ bit]) ^ bit].into();
            }
        }
        from = inner;
    }
    [first, second]
}

/// Splits a mapping that repeats sources in three: `vrdelta` can bring the used bytes to the front,
/// `vdelta` can copy each as often as it is wanted, and what remains is a [`permutation`].
#[inline(never)]
/// The first two go to `steps`, which must be empty, and the third replaces `sources`, to spare the
/// stack. False if nothing repeats.
pub fn without_repeats(sources: &mut Sources, steps: &mut [Sources; 2], length: usize) -> bool {
    let mut counts = [0u8; MOST_BYTES];
    sources
        .iter()
        .flatten()
        .for_each(|&source| counts[usize::from(source)] += 1);
    if counts.iter().all(|&count| count <= 1) {
        return false;
    }
    let [gathered, copied] = steps;
    let mut next = 0;
    let mut rank = 0;
    let starts = &mut counts;
    for (source, start) in starts.iter_mut().enumerate().take(length) {
        let count = core::mem::replace(start, next);
        if count > 0 {
            gathered[usize::from(rank)] = Some(source as u8);
            copied[next.into()..(next + count).into()].fill(Some(rank));
            rank += 1;
            next += count;
        }
    }
    for source in sources.iter_mut().flatten() {
        let start = &mut starts[usize::from(*source)];
        *source = core::mem::replace(start, *start + 1);
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(bytes: Control, control: &Control, length: usize, network: Network) -> Control {
        (0..length.ilog2()).fold(bytes, |bytes, stage| {
            let bit = if network == Network::Delta {
                length >> (stage + 1)
            } else {
                1 << stage
            };
            core::array::from_fn(|position| {
                bytes[position ^ (usize::from(control[position]) & bit)]
            })
        })
    }

    #[test]
    fn every_mapping_is_routed() {
        let mut state = 1;
        let mut below = |limit: usize| {
            state = dagling_core::support::mix(state, 0x9E37) >> 1;
            (state >> 8) as usize % limit
        };
        for round in 0..2000 {
            let length = 64 << (round % 2);
            let variety = 1 + below(128);
            let pool: Control = core::array::from_fn(|_| below(length) as u8);
            let sources: Sources = core::array::from_fn(|position| {
                (position < length && below(9) > 0).then(|| pool[below(variety)])
            });
            let (mut bytes, mut rest): (Control, _) =
                (core::array::from_fn(|position| position as u8), sources);
            let mut ordered = sources;
            let mut steps = [[None; MOST_BYTES]; 2];
            if without_repeats(&mut ordered, &mut steps, length) {
                let [gathered, copied] = steps;
                for (step, network) in [(gathered, Network::ReverseDelta), (copied, Network::Delta)]
                {
                    let control = route(&step, length, network);
                    assert!(control.is_some(), "{sources:?}");
                    bytes = run(bytes, &control.unwrap_or(bytes), length, network);
                }
                rest = ordered;
            }
            let [first, second] = permutation(&rest, length);
            bytes = run(
                run(bytes, &first, length, Network::ReverseDelta),
                &second,
                length,
                Network::Delta,
            );
            assert!(
                sources
                    .iter()
                    .zip(bytes)
                    .all(|(source, byte)| source.is_none_or(|source| source == byte))
            );
        }
    }
}
