//! The notation in which `rules/` defines encodings: an instruction's assembly, and its 32 bits
//! from the highest down.
//!
//! In the assembly, a capital and a small letter stand for an operand. The small letter, from `a`,
//! is its position in the machine instruction, and marks its field among the bits. `R` is a
//! register or the low half of a pair, `H` the high half (with a capital among the bits), `D` a
//! pair, `V` a vector and `W` a pair of them. `Pq` and `Qq` are a fresh predicate, and `Pp` and
//! `Qp` the latest. `I` and `J` are the immediates, as in `Is11:2x`: signed, of 11 bits, in units
//! of four, and extendable. `%` stands for `#`, and `--` for the bits that end a packet.

use dagling_core::mir::Reg;
use dagling_core::support::scatter;

use super::packet::{Instruction, Slot};
use super::registers::{PREDICATE, Touched, VECTOR_PREDICATE, high};
use super::sequences::Sequence;
use super::units::Unit;

/// The field that gives the size and sign of an access.
pub const ACCESS_TYPE_SHIFT: u32 = 21;
pub const ACCESS_TYPE: u32 = 7 << ACCESS_TYPE_SHIFT;
/// The type of a store whose value is made in its own packet.
pub const NEW_VALUE: u32 = 5;

/// The conditions of machine instructions.
pub mod condition {
    /// The latest predicate is true.
    pub const SET: u8 = 0;
    /// The latest predicate is false.
    pub const CLEAR: u8 = 1;
    /// A vector access reads no predicate, so its condition says whether its address is aligned.
    #[cfg(feature = "simd")]
    pub const ALIGNED: u8 = 1;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// Left out if both registers are the same.
    Elidable,
    /// Under [`condition::CLEAR`], the next encoding takes its place.
    Twinned,
    Sequence(Sequence),
}

/// Which register a field names. The two kinds of predicate are the latest, or a fresh one if they
/// are written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    None,
    Single,
    High,
    Pair,
    Predicate,
    VectorPredicate,
}

/// A register's place in the word. From the lowest bit: five for the shift, one if it is written,
/// three for the source, and the operand's position.
#[derive(Clone, Copy)]
struct Field(u16);

impl Field {
    const fn new(source: Source, shift: u8, is_written: bool, operand: u8) -> Self {
        Self(
            (operand as u16) << 9
                | (source as u16) << 6
                | (is_written as u16) << 5
                | (shift as u16 % 32),
        )
    }

    fn shift(self) -> u8 {
        self.0 as u8 % 32
    }

    fn is_written(self) -> bool {
        self.0 & 32 != 0
    }

    fn source(self) -> Source {
        use Source::*;
        [
            None,
            Single,
            High,
            Pair,
            Predicate,
            VectorPredicate,
            None,
            None,
        ][usize::from(self.0 >> 6 & 7)]
    }

    fn operand(self) -> usize {
        usize::from(self.0 >> 9)
    }

    fn is_first_single(self) -> bool {
        self.source() == Source::Single && self.operand() == 0
    }
}

/// Where the bits of a number go.
#[derive(Clone, Copy)]
pub struct Immediate {
    pub mask: u32,
    /// The logarithm of its unit, with [`SIGNED`] and [`EXTENDABLE`].
    details: u8,
}

const SCALE: u8 = 15;
const SIGNED: u8 = 1 << 4;
const EXTENDABLE: u8 = 1 << 5;

impl Immediate {
    pub fn holds(self, number: i32) -> bool {
        let units = number >> (self.details & SCALE);
        let bits = self.mask.count_ones();
        let least = if self.details & SIGNED != 0 {
            -1 << (bits - 1)
        } else {
            0
        };
        units << (self.details & SCALE) == number && (least..least + (1 << bits)).contains(&units)
    }

    pub fn field(self, number: i32) -> u32 {
        scatter((number >> (self.details & SCALE)) as u32, self.mask)
    }
}

/// The number of the latest predicate, and of the latest vector predicate. Taking turns lets
/// comparisons overlap.
#[derive(Default)]
pub struct Predicates([u8; 2]);

impl Predicates {
    pub fn take(&mut self, bank: u8, is_fresh: bool) -> u8 {
        let number = &mut self.0[usize::from(bank) - PREDICATE];
        *number = (*number + u8::from(is_fresh)) % 4;
        *number
    }
}

/// Says of each bit of a word whether it is zero, one, or part of the first or the second
/// immediate. Those four states take two bits, which lie at the same place in two words.
#[derive(Clone, Copy)]
struct Template {
    is_immediate: u32,
    choice: u32,
}

impl Template {
    const fn new(ones: u32, first: u32, second: u32) -> Self {
        Self {
            is_immediate: first | second,
            choice: ones | second,
        }
    }

    const fn ones(self) -> u32 {
        self.choice & !self.is_immediate
    }

    const fn immediate(self, position: usize) -> u32 {
        self.is_immediate
            & if position == 0 {
                !self.choice
            } else {
                self.choice
            }
    }
}

const _: () = assert!(size_of::<Encoding>() <= 20);

/// One instruction. There are several hundred, so it is packed to save flash.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub form: Form,
    unit: Unit,
    template: Template,
    fields: [Field; 4],
    details: [u8; 2],
}

pub const fn mask_of(bits: &str, letter: u8) -> u32 {
    let mut mask = 0;
    let mut index = 0;
    while index < bits.len() {
        mask = mask << 1 | (bits.as_bytes()[index] == letter) as u32;
        index += 1;
    }
    mask
}

pub const fn op(unit: Unit, assembly: &str, bits: &str) -> Encoding {
    let template = Template::new(
        mask_of(bits, b'1'),
        mask_of(bits, b'i'),
        mask_of(bits, b'j'),
    );
    let mut encoding = Encoding {
        form: Form::Plain,
        unit,
        template,
        ..Encoding::NOTHING
    };
    let mut rest = assembly.as_bytes();
    let mut count = 0;
    let mut depth = 0;
    let mut is_assigned = false;
    while let [first, after @ ..] = rest {
        match (*first, after) {
            (b'(', _) => depth += 1,
            (b')', _) => depth -= 1,
            (b'=', _) => is_assigned = true,
            (b'I' | b'J', [sign, details @ ..]) => {
                encoding.details[(*first - b'I') as usize] =
                    parse_details(details) | (SIGNED * (*sign == b's') as u8);
            }
            (b'A'..=b'Z', &[letter, ..]) => {
                let mask = mask_of(bits, if *first == b'H' { letter - 32 } else { letter });
                let is_assigned = depth == 0
                    && !is_assigned
                    && letter == b'a'
                    && !matches!(unit, Unit::JumpRegister);
                let shift = mask.trailing_zeros() as u8;
                let operand = if letter < b'p' { letter - b'a' } else { 0 };
                encoding.fields[count] = Field::new(
                    source(*first),
                    shift,
                    is_assigned || letter == b'q',
                    operand,
                );
                count += 1;
            }
            _ => {}
        }
        rest = after;
    }
    encoding
}

const fn source(kind: u8) -> Source {
    match kind {
        b'P' => Source::Predicate,
        b'Q' => Source::VectorPredicate,
        b'H' => Source::High,
        b'D' | b'W' => Source::Pair,
        _ => Source::Single,
    }
}

const fn parse_details(mut details: &[u8]) -> u8 {
    let mut scale = 0;
    loop {
        details = match details {
            [b'0'..=b'9', rest @ ..] => rest,
            [b':', digit @ b'0'..=b'9', rest @ ..] => {
                scale = *digit - b'0';
                rest
            }
            _ => return scale | (EXTENDABLE * matches!(details, [b'x', ..]) as u8),
        };
    }
}

pub const fn sequence(sequence: Sequence) -> Encoding {
    Encoding {
        form: Form::Sequence(sequence),
        ..Encoding::NOTHING
    }
}

impl Encoding {
    pub const NOTHING: Self = Self {
        form: Form::Sequence(Sequence::Nothing),
        unit: Unit::Alu,
        template: Template::new(0, 0, 0),
        fields: [Field::new(Source::None, 0, false, 0); 4],
        details: [0; 2],
    };

    /// The word with zero in every field.
    #[inline]
    pub const fn fixed_bits(&self) -> u32 {
        self.template.ones()
    }

    pub const fn twinned(self) -> Self {
        Self {
            form: Form::Twinned,
            ..self
        }
    }

    pub const fn elidable(self) -> Self {
        Self {
            form: Form::Elidable,
            ..self
        }
    }

    /// Turns the access to a byte into one with `type_bits` in its [`ACCESS_TYPE`]. With `is_pair`,
    /// its data is a pair.
    pub fn of_type(mut self, type_bits: u32, is_pair: bool) -> Self {
        self.template.choice |= type_bits << ACCESS_TYPE_SHIFT;
        for field in self
            .fields
            .iter_mut()
            .filter(|field| is_pair && field.is_first_single())
        {
            *field = Field::new(Source::Pair, field.shift(), field.is_written(), 0);
        }
        self
    }

    /// With a first immediate that counts in units of `bytes`.
    pub fn scaled(mut self, bytes: u32) -> Self {
        self.details[0] = self.details[0] & !SCALE | bytes.ilog2() as u8;
        self
    }

    #[inline]
    pub const fn immediate(&self, position: usize) -> Immediate {
        Immediate {
            mask: self.template.immediate(position),
            details: self.details[position],
        }
    }

    /// Where the field of operand `a` starts.
    pub fn first_shift(&self) -> u8 {
        self.fields
            .iter()
            .find(|field| field.is_first_single())
            .map_or(0, |field| field.shift())
    }

    /// A number that its field does not hold gets an extender. Without `predicates`, each predicate
    /// is the first.
    #[inline]
    pub fn encode(
        &self,
        registers: &[Reg],
        numbers: &[i32],
        mut predicates: Option<&mut Predicates>,
    ) -> Instruction {
        let mut slot = Slot {
            word: self.fixed_bits(),
            unit: self.unit,
            ..Slot::EMPTY
        };
        let mut reads = Touched::EMPTY;
        let mut writes = Touched::EMPTY;
        for field in self.fields {
            let is_written = field.is_written();
            let reg = match field.source() {
                Source::None => break,
                Source::Single | Source::Pair => registers[field.operand()],
                Source::High => high(registers[field.operand()]),
                Source::Predicate | Source::VectorPredicate => {
                    let bank = if field.source() == Source::Predicate {
                        PREDICATE
                    } else {
                        VECTOR_PREDICATE
                    } as u8;
                    Reg::new(
                        bank,
                        predicates
                            .as_mut()
                            .map_or(0, |all| all.take(bank, is_written)),
                    )
                }
            };
            slot.word |= u32::from(reg.number()) << field.shift();
            let is_pair = field.source() == Source::Pair;
            let touched = Touched::in_bank(reg.bank(), if is_pair { 3 } else { 1 } << reg.number());
            let set = if is_written { &mut writes } else { &mut reads };
            *set |= touched;
            if is_written && !is_pair && !matches!(self.unit, Unit::Predicated | Unit::Control) {
                slot.result = Some(reg);
            }
        }
        for (immediate, &number) in (0..2).map(|position| self.immediate(position)).zip(numbers) {
            if immediate.details & EXTENDABLE != 0 && !immediate.holds(number) {
                slot.extension = Some(number as u32);
                slot.word |= scatter(number as u32 % 64, immediate.mask);
            } else {
                slot.word |= immediate.field(number);
            }
        }
        Instruction {
            slot,
            reads,
            writes,
        }
    }
}
