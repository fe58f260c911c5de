//! Reads a [`Code`] from bytes that may be damaged, cut or foreign.

use super::{
    BLOCK_OFFSETS, CHECKSUM, CONSTANTS, DATA_RANGES, DEBUG_TABLES, MAGIC, RELOCATIONS,
    TARGET_WORDS, TEXT, TRAP_TABLE, Tag, VERSION, WORD_BYTES,
};
use crate::backend::Target;
use crate::code::{Code, Relocation, TargetId};
use crate::error::{Fault, Result};
use crate::ir::{Error, Phase};
use crate::support::{DebugOnly, Optional, TRAPS};
use crate::{ensure, fault};

const CUT: Fault = fault!(Invalid, "the stored code is cut short");
const MALFORMED: Fault = fault!(Invalid, "the stored code is malformed");

/// What is still to be read.
struct Reader<'o>(&'o [u8]);

impl<'o> Reader<'o> {
    fn bytes(&mut self, count: usize) -> Result<&'o [u8]> {
        self.0.split_off(..count).ok_or(CUT)
    }

    fn tag(&mut self) -> Result<Tag> {
        self.bytes(WORD_BYTES)?.try_into().map_err(|_| CUT)
    }

    fn word(&mut self) -> Result<u32> {
        self.tag().map(u32::from_le_bytes)
    }
}

impl<'o> Code<'o> {
    /// The code that [`to_bytes`](Self::to_bytes) wrote at the front of `bytes`, and the bytes that
    /// follow it. Nothing is copied, and `bytes` need no alignment.
    ///
    /// | Bytes that are | Give the kind |
    /// |---|---|
    /// | Damaged, cut short, or no stored code at all | [`Invalid`](crate::ErrorKind::Invalid) |
    /// | Of a later format, or for other features or another profile than `target` has | [`Unsupported`](crate::ErrorKind::Unsupported) |
    ///
    /// The checksum finds accidents, and is no signature: whoever can write the bytes chooses the
    /// instructions.
    // Inlined, so that the table of the target's methods, which reaches the whole compiler, is not
    // linked.
    #[inline(always)]
    pub fn from_bytes(bytes: &'o [u8], target: &dyn Target) -> Result<(Self, &'o [u8]), Error> {
        let target = TargetId {
            elf_machine: target.elf_machine(),
            features: target.legality().features,
            profile: target.legality().profile,
        };
        Self::load(bytes, &target).map_err(|fault| fault.during(Phase::Install))
    }

    fn load(bytes: &'o [u8], target: &TargetId) -> Result<(Self, &'o [u8])> {
        let (mut input, rest) = checked_contents(bytes)?;
        check_target(&mut input, target)?;
        let mut code = Self {
            target: *target,
            text_alignment: input.word()?,
            constants_alignment: input.word()?,
            frame_size: input.word()?,
            ..Self::packed(&[], 0, 0, 0, 0)
        };
        while !input.0.is_empty() {
            let tag = input.tag()?;
            let length = input.word()?;
            code.take_section(tag, input.bytes(length as usize)?)?;
        }
        let is_sound = !code.text.is_empty()
            && code.text_alignment.is_power_of_two()
            && code.constants_alignment.is_power_of_two()
            && code.has_sound_trap_table()
            && code.relocations.iter().all(Relocation::is_stored)
            && code
                .relocations()
                .all(|each| (each.offset as usize) < code.text.len());
        is_sound.then_some((code, rest)).ok_or(MALFORMED)
    }

    fn take_section(&mut self, tag: Tag, bytes: &'o [u8]) -> Result {
        match tag {
            TEXT => self.text = bytes,
            CONSTANTS => self.constants = bytes,
            RELOCATIONS => self.relocations = records(bytes)?,
            BLOCK_OFFSETS => self.block_offsets = records(bytes)?,
            DATA_RANGES => self.data_ranges = records(bytes)?,
            TRAP_TABLE if TRAPS => self.traps = Optional::new(Some(records(bytes)?)),
            DEBUG_TABLES => self.tables = DebugOnly::new(Some(bytes)),
            [first, ..] => ensure!(
                !first.is_ascii_uppercase(),
                Unsupported,
                "the stored code needs a later version of dagling"
            ),
        }
        Ok(())
    }
}

/// What lies between the length and the checksum, if that is right, and what follows the checksum.
fn checked_contents(bytes: &[u8]) -> Result<(Reader<'_>, &[u8])> {
    let mut input = Reader(bytes);
    ensure!(
        input.bytes(MAGIC.len())? == MAGIC,
        Invalid,
        "the bytes are not stored code"
    );
    let version = input.word()?;
    let length = input.word()? as usize;
    let (whole, rest) = bytes.split_at_checked(length).ok_or(CUT)?;
    let (checked, checksum) = whole.split_last_chunk().ok_or(CUT)?;
    ensure!(
        CHECKSUM.checksum(checked) == u32::from_le_bytes(*checksum),
        Invalid,
        "the stored code is damaged"
    );
    ensure!(
        version == VERSION,
        Unsupported,
        "the stored code is in a later format"
    );
    let contents = checked.get(bytes.len() - input.0.len()..).ok_or(CUT)?;
    Ok((Reader(contents), rest))
}

fn check_target(input: &mut Reader<'_>, target: &TargetId) -> Result {
    const PROFILE: Fault = fault!(Unsupported, "the stored code is for another profile");
    const MISMATCHES: [Fault; TARGET_WORDS] = [
        fault!(Unsupported, "the stored code is for another target"),
        fault!(Unsupported, "the stored code is for other features"),
        PROFILE,
        PROFILE,
        PROFILE,
    ];
    for (&wanted, &mismatch) in target.words().iter().zip(&MISMATCHES) {
        if input.word()? != wanted {
            return Err(mismatch);
        }
    }
    Ok(())
}

fn records<const BYTES: usize>(bytes: &[u8]) -> Result<&[[u8; BYTES]]> {
    match bytes.as_chunks() {
        (records, []) => Ok(records),
        _ => Err(MALFORMED),
    }
}
