//! The tables of a [`Code`], as they lie in the output buffer: the length of each, then their
//! records of 32-bit words. The call sites have no length, and fill the rest.

use super::Code;
use crate::ir::Block;

/// The instructions that come from one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceRange {
    /// The offset in the text of the first byte.
    pub start: u32,
    /// The offset past the last.
    pub end: u32,
    /// The number that the builder was given.
    pub source: u32,
}

/// Where to find a value. Registers go by their numbers in DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ValueLocation {
    /// In the low bits of this register.
    Register(u16),
    /// In the frame.
    Memory {
        /// The register that points into the frame.
        base: u16,
        /// The bytes from there to the value.
        offset: i32,
    },
    /// It is itself an address in the frame.
    Address {
        /// The register that points into the frame.
        base: u16,
        /// What to add to it.
        offset: i32,
    },
    /// It has these bits.
    Constant(u64),
}

/// Where some bits of a variable are, whenever the next instruction to run is within a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariableRange {
    /// The number that the builder was given.
    pub variable: u32,
    /// The offset in the text where this starts to hold.
    pub start: u32,
    /// The offset where it no longer holds. It may lie within an instruction, such as a call that
    /// clobbers a register.
    pub end: u32,
    /// The first of the variable's bits that this is about. A value in several registers has a
    /// range for each.
    pub first_bit: u32,
    /// How many bits, which are the low ones of the location.
    pub bits: u32,
    /// Where they are.
    pub location: ValueLocation,
    /// That of the note. Unstable.
    #[doc(hidden)]
    pub tag: u32,
}

/// A change in how to find the caller's frame. Registers go by their numbers in DWARF.
///
/// The *frame address* is what the stack pointer was before the call. A function starts as its
/// ABI's call leaves things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnwindRule {
    /// The frame address is a register plus an offset.
    Frame {
        /// The register.
        base: u16,
        /// What to add to it.
        offset: i32,
    },
    /// The caller's value of a register lies in the frame.
    Saved {
        /// The register.
        register: u16,
        /// Where, from the frame address.
        offset: i32,
    },
    /// The frame address and every register are again as at the function's start.
    Released,
    /// The return address gains or loses its signature.
    Signing,
    /// Notes all that holds here, for a `Recall`. They do not nest.
    Remember,
    /// What held at the last `Remember` holds again.
    Recall,
}

/// A rule, and where it starts to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnwindRow {
    /// From the start of the text.
    pub offset: u32,
    /// What changes there.
    pub rule: UnwindRule,
}

/// A call that [unwinds to a landing pad](crate::Builder::invoke).
///
/// An unwinder resumes the function with the stack pointer and the registers that C preserves as they
/// were at the call. It passes the [exception](crate::Exception) in the first two registers for
/// results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallSite {
    /// The offset in the text of some instructions among which is the call, and no other.
    pub start: u32,
    /// The offset past those.
    pub end: u32,
    /// The offset at which to resume. Calls with the same pad may differ in this.
    pub landing: u32,
    /// The block that the builder was given.
    pub pad: Block,
}

/// A value that a stack map keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveValue {
    /// Its size.
    pub bytes: u32,
    /// Where it is.
    pub location: ValueLocation,
}

/// The place of a stack map or a patchpoint, and its live values.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StackMap<'o> {
    /// The number that the builder was given.
    pub id: u64,
    /// Where, from the start of the text.
    pub offset: u32,
    /// How many bytes from there may be patched.
    pub bytes: u32,
    /// The function always takes exactly its frame size. Unstable.
    #[doc(hidden)]
    pub has_fixed_frame: bool,
    live: &'o [u8],
}

impl<'o> StackMap<'o> {
    /// In the order that the builder was given them.
    pub fn live_values(&self) -> impl ExactSizeIterator<Item = LiveValue> + use<'o> {
        records(self.live)
    }
}

/// A [`StackMap`] whose live values are a range of their table.
#[derive(Clone, Copy)]
pub(crate) struct SiteRecord {
    pub id: u64,
    pub offset: u32,
    pub bytes: u32,
    pub has_fixed_frame: bool,
    pub first_live: u32,
    pub live_count: u32,
}

/// In the order in which they lie.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    Unwind,
    Sources,
    Variables,
    Sites,
    Live,
}

impl Table {
    pub const COUNT: usize = Self::Live as usize + 1;
}

pub(crate) trait Record<const WORDS: usize>: Copy {
    fn words(self) -> [u32; WORDS];
    fn read(words: [u32; WORDS]) -> Self;
}

fn records<const WORDS: usize, R: Record<WORDS>>(bytes: &[u8]) -> impl ExactSizeIterator<Item = R> {
    bytes
        .as_chunks::<4>()
        .0
        .as_chunks::<WORDS>()
        .0
        .iter()
        .map(|words| R::read(words.map(u32::from_le_bytes)))
}

fn joined(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

impl Record<3> for ValueLocation {
    fn words(self) -> [u32; 3] {
        match self {
            Self::Register(register) => [0, register.into(), 0],
            Self::Memory { base, offset } => [1, base.into(), offset as u32],
            Self::Address { base, offset } => [2, base.into(), offset as u32],
            Self::Constant(bits) => [3, bits as u32, (bits >> 32) as u32],
        }
    }

    fn read([kind, first, second]: [u32; 3]) -> Self {
        let base = first as u16;
        let offset = second as i32;
        match kind {
            0 => Self::Register(base),
            1 => Self::Memory { base, offset },
            2 => Self::Address { base, offset },
            _ => Self::Constant(joined(first, second)),
        }
    }
}

impl Record<3> for UnwindRow {
    #[inline]
    fn words(self) -> [u32; 3] {
        let (kind, register, offset) = match self.rule {
            UnwindRule::Frame { base, offset } => (0, base, offset),
            UnwindRule::Saved { register, offset } => (1, register, offset),
            UnwindRule::Released => (2, 0, 0),
            UnwindRule::Signing => (3, 0, 0),
            UnwindRule::Remember => (4, 0, 0),
            UnwindRule::Recall => (5, 0, 0),
        };
        [self.offset, kind << 16 | u32::from(register), offset as u32]
    }

    #[inline]
    fn read([at, head, offset]: [u32; 3]) -> Self {
        let register = head as u16;
        let offset = offset as i32;
        let rule = match head >> 16 {
            0 => UnwindRule::Frame {
                base: register,
                offset,
            },
            1 => UnwindRule::Saved { register, offset },
            2 => UnwindRule::Released,
            3 => UnwindRule::Signing,
            4 => UnwindRule::Remember,
            _ => UnwindRule::Recall,
        };
        Self { offset: at, rule }
    }
}

impl Record<3> for SourceRange {
    fn words(self) -> [u32; 3] {
        [self.start, self.end, self.source]
    }

    fn read([start, end, source]: [u32; 3]) -> Self {
        Self { start, end, source }
    }
}

impl Record<4> for CallSite {
    fn words(self) -> [u32; 4] {
        [self.start, self.end, self.landing, self.pad.0]
    }

    fn read([start, end, landing, pad]: [u32; 4]) -> Self {
        Self {
            start,
            end,
            landing,
            pad: Block(pad),
        }
    }
}

impl Record<9> for VariableRange {
    fn words(self) -> [u32; 9] {
        let [kind, first, second] = self.location.words();
        [
            self.variable,
            self.start,
            self.end,
            self.first_bit,
            self.bits,
            self.tag,
            kind,
            first,
            second,
        ]
    }

    fn read([variable, start, end, first_bit, bits, tag, location @ ..]: [u32; 9]) -> Self {
        Self {
            variable,
            start,
            end,
            first_bit,
            bits,
            location: ValueLocation::read(location),
            tag,
        }
    }
}

impl Record<7> for SiteRecord {
    fn words(self) -> [u32; 7] {
        let Self {
            id,
            offset,
            bytes,
            has_fixed_frame,
            first_live,
            live_count,
        } = self;
        [
            id as u32,
            (id >> 32) as u32,
            offset,
            bytes,
            has_fixed_frame.into(),
            first_live,
            live_count,
        ]
    }

    fn read([low, high, offset, bytes, is_fixed, first_live, live_count]: [u32; 7]) -> Self {
        Self {
            id: joined(low, high),
            offset,
            bytes,
            has_fixed_frame: is_fixed != 0,
            first_live,
            live_count,
        }
    }
}

const LIVE_WORDS: usize = 4;

impl Record<LIVE_WORDS> for LiveValue {
    fn words(self) -> [u32; LIVE_WORDS] {
        let [kind, first, second] = self.location.words();
        [self.bytes, kind, first, second]
    }

    fn read([bytes, location @ ..]: [u32; LIVE_WORDS]) -> Self {
        Self {
            bytes,
            location: ValueLocation::read(location),
        }
    }
}

impl<'o> Code<'o> {
    #[cfg_attr(not(feature = "debug"), allow(dead_code))]
    fn table(&self, table: Table) -> &'o [u8] {
        self.table_at(table as usize)
    }

    /// Past the last table is the rest of the bytes.
    fn table_at(&self, position: usize) -> &'o [u8] {
        let all = self.tables.get().copied().unwrap_or_default();
        let Some((lengths, rest)) = all.split_at_checked(4 * Table::COUNT) else {
            return &[];
        };
        let mut lengths = lengths
            .as_chunks()
            .0
            .iter()
            .map(|&length| (u32::from_le_bytes(length) as usize).saturating_mul(4));
        // Stored code may claim any lengths.
        let start = lengths
            .by_ref()
            .take(position)
            .fold(0, usize::saturating_add);
        let end = lengths.next().map(|length| start.saturating_add(length));
        rest.get(start..end.unwrap_or(rest.len()))
            .unwrap_or_default()
    }
}

/// The tables of the `debug` feature. WebAssembly has none.
#[cfg(feature = "debug")]
impl<'o> Code<'o> {
    /// The ranges of the text that have a [source](crate::Builder::set_source), in order.
    pub fn source_ranges(&self) -> impl ExactSizeIterator<Item = SourceRange> + use<'o> {
        records(self.table(Table::Sources))
    }

    /// Where the [described](crate::Builder::describe_value) variables are, in no order. Outside
    /// its ranges, a variable is optimized out.
    pub fn variable_ranges(&self) -> impl ExactSizeIterator<Item = VariableRange> + use<'o> {
        records(self.table(Table::Variables))
    }

    /// How to unwind from each instruction, in order, if the function
    /// [asks](crate::Attributes::unwind_rules).
    pub fn unwind_rows(&self) -> impl ExactSizeIterator<Item = UnwindRow> + use<'o> {
        records(self.table(Table::Unwind))
    }

    /// The calls that unwind to landing pads, in the order of the text. One that cannot be reached is
    /// absent.
    #[cfg(feature = "exceptions")]
    pub fn call_sites(&self) -> impl ExactSizeIterator<Item = CallSite> + use<'o> {
        records(self.table_at(Table::COUNT))
    }

    /// The [stack maps](crate::Builder::stack_map) and patchpoints, in the order of the text. One
    /// that cannot be reached is absent, and one in a block that was copied is there for each copy.
    pub fn stack_maps(&self) -> impl ExactSizeIterator<Item = StackMap<'o>> + use<'o> {
        let all_live = self.table(Table::Live).as_chunks::<{ 4 * LIVE_WORDS }>().0;
        records(self.table(Table::Sites)).map(move |site| {
            let SiteRecord {
                id,
                offset,
                bytes,
                has_fixed_frame,
                first_live,
                live_count,
            } = site;
            let live = all_live
                .get(first_live as usize..first_live.saturating_add(live_count) as usize)
                .unwrap_or_default();
            StackMap {
                id,
                offset,
                bytes,
                has_fixed_frame,
                live: live.as_flattened(),
            }
        })
    }
}
