//! The words in which `rules/` gives encodings: an instruction's assembly, and its 32 bits from the highest down.
//!
//! In the assembly, a capital and a small letter stand for an operand. The small letter, from `a`, is its position in
//! the machine instruction, and marks its field among the bits. `R` is a register or the low half of a pair, `H` the
//! high half (with a capital among the bits), `D` a pair, `V` a vector and `W` a pair of them. `Pq` and `Qq` are a
//! fresh predicate, and `Pp` and `Qp` the latest. `I` and `J` are the immediates, as in `Is11:2x`: signed, of 11 bits,
//! in units of four, and extendable. `%` stands for `#`, and `--` for the bits that end a packet.

use dagling_core::mir::Reg;
use dagling_core::support::scatter;

use super::packet::{Instruction, Slot};
use super::registers::{PREDICATE, Touched, VECTOR_PREDICATE, high};
use super::sequences::Sequence;
use super::units::Unit;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// Left out if both registers are the same.
    Elidable,
    /// Under condition 1, the next encoding takes its place.
    Twinned,
    Sequence(Sequence),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    None,
    Single(u8),
    High(u8),
    Pair(u8),
    /// In a bank.
    Latest(u8),
    Fresh(u8),
}

#[derive(Clone, Copy)]
struct Field {
    source: Source,
    /// The shift, with [`WRITTEN`] for a result.
    place: u8,
}

const WRITTEN: u8 = 32;

/// Where the bits of a number go. Packed, as the table takes flash.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Immediate {
    mask: u32,
    scale: u8,
    is_signed: bool,
    is_extendable: bool,
}

impl Immediate {
    pub fn holds(self, number: i32) -> bool {
        let (units, bits) = (number >> self.scale, self.mask.count_ones());
        let least = if self.is_signed { -1 << (bits - 1) } else { 0 };
        units << self.scale == number && (least..least + (1 << bits)).contains(&units)
    }

    pub fn field(self, number: i32) -> u32 {
        scatter((number >> self.scale) as u32, self.mask)
    }
}

/// The number of the latest predicate, and of the latest vector predicate. Taking turns lets comparisons overlap.
#[derive(Default)]
pub struct Predicates([u8; 2]);

impl Predicates {
    pub fn take(&mut self, bank: u8, is_fresh: bool) -> u8 {
        let number = &mut self.0[usize::from(bank) - PREDICATE];
        *number = (*number + u8::from(is_fresh)) % 4;
        *number
    }
}

#[derive(Clone, Copy)]
pub struct Encoding {
    pub form: Form,
    unit: Unit,
    word: u32,
    fields: [Field; 4],
    pub immediates: [Immediate; 2],
}

const fn mask_of(bits: &str, letter: u8) -> u32 {
    let (mut mask, mut index) = (0, 0);
    while index < 32 {
        mask = mask << 1 | (bits.as_bytes()[index] == letter) as u32;
        index += 1;
    }
    mask
}

pub const fn op(unit: Unit, assembly: &str, bits: &str) -> Encoding {
    let mut encoding = Encoding { form: Form::Plain, unit, word: mask_of(bits, b'1'), ..Encoding::NOTHING };
    let (mut rest, mut count, mut depth, mut is_assigned) = (assembly.as_bytes(), 0, 0, false);
    while let [first, after @ ..] = rest {
        match (*first, after) {
            (b'(', _) => depth += 1,
            (b')', _) => depth -= 1,
            (b'=', _) => is_assigned = true,
            (b'I' | b'J', [sign, details @ ..]) => {
                encoding.immediates[(*first - b'I') as usize] =
                    immediate(mask_of(bits, first.to_ascii_lowercase()), *sign == b's', details);
            }
            (b'A'..=b'Z', &[letter, ..]) => {
                let (source, mask) = (source(*first, letter), if *first == b'H' { letter - 32 } else { letter });
                let is_written = matches!(source, Source::Fresh(_)) || depth == 0 && !is_assigned && letter == b'a';
                let is_jump = matches!(unit, Unit::JumpRegister);
                let shift = mask_of(bits, mask).trailing_zeros() as u8;
                encoding.fields[count] = Field { source, place: shift % 32 + WRITTEN * (is_written && !is_jump) as u8 };
                count += 1;
            }
            _ => {}
        }
        rest = after;
    }
    encoding
}

const fn source(kind: u8, letter: u8) -> Source {
    let bank = if kind == b'P' { PREDICATE } else { VECTOR_PREDICATE } as u8;
    match (kind, letter) {
        (_, b'p') => Source::Latest(bank),
        (_, b'q') => Source::Fresh(bank),
        (b'H', _) => Source::High(letter - b'a'),
        (b'D' | b'W', _) => Source::Pair(letter - b'a'),
        _ => Source::Single(letter - b'a'),
    }
}

const fn immediate(mask: u32, is_signed: bool, mut details: &[u8]) -> Immediate {
    let mut scale = 0;
    loop {
        details = match details {
            [b'0'..=b'9', rest @ ..] => rest,
            [b':', digit @ b'0'..=b'9', rest @ ..] => {
                scale = *digit - b'0';
                rest
            }
            _ => return Immediate { mask, scale, is_signed, is_extendable: matches!(details, [b'x', ..]) },
        };
    }
}

pub const fn sequence(sequence: Sequence) -> Encoding {
    Encoding { form: Form::Sequence(sequence), ..Encoding::NOTHING }
}

impl Encoding {
    pub const NOTHING: Self = Self {
        form: Form::Sequence(Sequence::Nothing),
        unit: Unit::Alu,
        word: 0,
        fields: [Field { source: Source::None, place: 0 }; 4],
        immediates: [Immediate { mask: 0, scale: 0, is_signed: false, is_extendable: false }; 2],
    };

    pub const fn twinned(self) -> Self {
        Self { form: Form::Twinned, ..self }
    }

    pub const fn elidable(self) -> Self {
        Self { form: Form::Elidable, ..self }
    }

    /// An access to a byte, as one with these bits of type, whose operand `a` may be a pair.
    pub fn of_type(mut self, type_bits: u32, is_pair: bool) -> Self {
        self.word |= type_bits << 21;
        for field in self.fields.iter_mut().filter(|field| is_pair && field.source == Source::Single(0)) {
            field.source = Source::Pair(0);
        }
        self
    }

    /// With a first immediate that counts in units of `bytes`.
    pub fn scaled(mut self, bytes: u32) -> Self {
        self.immediates[0].scale = bytes.ilog2() as u8;
        self
    }

    /// Where the field of operand `a` starts.
    pub fn first_shift(&self) -> u8 {
        self.fields.iter().find(|field| field.source == Source::Single(0)).map_or(0, |field| field.place % 32)
    }

    /// A number that its field does not hold gets an extender. Without `predicates`, each predicate is the first.
    #[inline]
    pub fn encode(&self, registers: &[Reg], numbers: &[i32], mut predicates: Option<&mut Predicates>) -> Instruction {
        let mut slot = Slot { word: self.word, unit: self.unit, ..Slot::EMPTY };
        let (mut reads, mut writes) = (Touched::EMPTY, Touched::EMPTY);
        for field in &self.fields {
            let (shift, is_written) = (field.place % 32, field.place & WRITTEN != 0);
            let reg = match field.source {
                Source::None => break,
                Source::Single(index) | Source::Pair(index) => registers[usize::from(index)],
                Source::High(index) => high(registers[usize::from(index)]),
                Source::Latest(bank) | Source::Fresh(bank) => {
                    Reg::new(bank, predicates.as_mut().map_or(0, |all| all.take(bank, is_written)))
                }
            };
            slot.word |= u32::from(reg.number()) << shift;
            let is_pair = matches!(field.source, Source::Pair(_));
            let touched = Touched::in_bank(reg.bank(), if is_pair { 3 } else { 1 } << reg.number());
            *if is_written { &mut writes } else { &mut reads } |= touched;
            if is_written && !is_pair && !matches!(self.unit, Unit::Predicated | Unit::Control) {
                slot.result = Some(reg);
            }
        }
        for (immediate, &number) in self.immediates.iter().zip(numbers) {
            if immediate.is_extendable && !immediate.holds(number) {
                slot.extension = Some(number as u32);
                slot.word |= scatter(number as u32 % 64, immediate.mask);
            } else {
                slot.word |= immediate.field(number);
            }
        }
        Instruction { slot, reads, writes }
    }
}
