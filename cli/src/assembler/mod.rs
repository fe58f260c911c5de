//! Has an assembler on the machine turn the module's inline assembly into bytes.
//!
//! The compiler leaves a hole for each statement. The assembler gets a *skeleton* of the module: all
//! its assembly, with each statement at the offset of its hole, and with empty space for the compiled
//! code. If a statement does not fill its hole exactly, its function is compiled again with the right
//! size, and the skeleton is assembled again. So branches and tables are laid out around the true
//! sizes, and the bytes are right for their places. The last object is then merged into the image.

mod merge;
mod object;
mod program;
mod skeleton;

use anyhow::{Result, bail};
use dagling_llvm::GlobalId;

use crate::compiled::Compiled;
use crate::image::{Image, InlineText};
use crate::settings::Settings;
pub use merge::Assembled;
use object::Object;
use skeleton::{Skeleton, Spacing};

/// A statement's size can depend on its offset, and so on the sizes of others. After so many rounds,
/// each gets room to spare, and is padded.
const EXACT_ROUNDS: usize = 4;

/// Assembles the module's own assembly, and the statements in `functions`. `recompile` compiles a
/// function again, with the given size for each of its statements.
pub fn assemble<'s, 'c>(
    image: &mut Image<'s>,
    functions: &mut [Compiled<'c>],
    (settings, path): (&Settings, &str),
    mut recompile: impl FnMut(&mut Image<'s>, GlobalId, &[u32]) -> Result<Compiled<'c>>,
) -> Result<Assembled> {
    functions
        .iter()
        .for_each(|function| image.needs.include(function.needs));
    image.assembler_features = program::features(image, settings);
    let mut sizes: Vec<_> = functions
        .iter()
        .map(|function| vec![0; function.statements.len()])
        .collect();
    for round in 0..=EXACT_ROUNDS {
        let spacing = if round < EXACT_ROUNDS {
            Spacing::Measured
        } else {
            Spacing::Fixed
        };
        let skeleton = Skeleton::new(image, functions, &sizes, spacing, path)?;
        let (bytes, warnings) = program::run(&skeleton, image, settings, path)?;
        let object = Object::parse(&bytes, image)?;
        let lengths = skeleton.measure(&object, image, path)?;
        let is_exact =
            (skeleton.holes.iter().zip(&lengths)).all(|(hole, &length)| length == hole.size);
        if is_exact || spacing == Spacing::Fixed {
            for (hole, length) in skeleton.holes.into_iter().zip(lengths) {
                let start = u64::from(hole.offset);
                let text = InlineText {
                    bytes: start..start + u64::from(hole.size),
                    length: length.into(),
                    text: hole.text,
                };
                image
                    .inline_texts
                    .entry(hole.function)
                    .or_default()
                    .push(text);
            }
            return Assembled::new(object, warnings, image);
        }

        let is_last_exact = round + 1 == EXACT_ROUNDS;
        let mut wanted: Vec<_> = sizes.iter().map(|own| vec![0; own.len()]).collect();
        for (hole, length) in skeleton.holes.iter().zip(lengths) {
            let needed = if is_last_exact {
                length.max(hole.size) + object.spare_bytes(hole.function)
            } else {
                length
            };
            // The copies of a statement share its size.
            let size = &mut wanted[hole.position][hole.statement];
            *size = needed.max(*size);
        }
        for ((function, old), new) in functions.iter_mut().zip(&sizes).zip(&wanted) {
            if old != new {
                *function = recompile(image, function.id, new)?;
            }
        }
        sizes = wanted;
    }
    bail!("internal error: the sizes of inline assembly do not settle")
}
