//! A target's selection rules, flattened by `rulegen` for the baseline tier.
//!
//! The DAG's matcher interprets a rule step by step, which is compact but slow. The baseline tier
//! only ever asks about one scalar operation, so its trees all have the same few [`Place`]s. That
//! lets a [`Template`] test the types and the kinds of all operands with one `and`, and hold its
//! instructions nearly ready to encode.
//!
//! A rule becomes a template if it is about [`Scalar`]s alone, and if its pattern looks no deeper
//! than a comparison under a branch or a select, or a shift under an addition.

use super::patterns::Predicate;
use crate::ir::{Opcode, Type};
use crate::mir::{Header, Operand, Role, VReg};

/// The types that templates are about. The first four are those of registers, and the narrow
/// integers occur only in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scalar {
    I32,
    I64,
    F32,
    F64,
    I8,
    I16,
    Void,
    /// Sixty-four bits in two registers of 32. No template takes these.
    Split,
}

impl Scalar {
    /// The scalar whose number is in the low three bits of `raw`.
    #[inline]
    pub const fn from_raw(raw: u32) -> Self {
        use Scalar::*;
        // A table, since a `match` becomes a jump that is hard to predict.
        const ALL: &[Scalar; 8] = &[I32, I64, F32, F64, I8, I16, Void, Split];
        ALL[raw as usize % 8]
    }

    #[inline]
    pub const fn ty(self) -> Type {
        use Type as T;
        const TYPES: &[Type; 8] = &[
            T::I32,
            T::I64,
            T::F32,
            T::F64,
            T::I8,
            T::I16,
            T::VOID,
            T::I64,
        ];
        TYPES[self as usize]
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        // Its bytes, in four bits for each scalar. A table would become a jump that is hard to predict.
        const BYTES: u32 = 0x8021_8484;
        8 * (BYTES >> (4 * self as u32) & 15)
    }

    /// The bits of a [`Header`] that give an instruction this size.
    #[inline]
    pub const fn size_in_header(self) -> u32 {
        // The logarithm of its bytes, in two bits for each scalar.
        const LOGARITHMS: u32 = 0b11_00_01_00_11_10_11_10;
        Header::ENTRY
            .with_bytes(1 << (LOGARITHMS >> (2 * self as u32) & 3))
            .0
    }
}

/// A node of a tree, or something else that a template's instructions can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The operation, and then its operands.
    Root,
    First,
    Second,
    Third,
    /// The operands of the one operand that is itself an operation.
    InnerFirst,
    InnerSecond,
    /// What the operation loads or stores. It has only a type.
    Memory,
}

impl Place {
    /// The places that are nodes.
    pub const NODES: usize = Self::Memory as usize;
}

/// What is quick to tell about a tree, as a set of facts: the types of its places, which operands
/// are not constants, and whether no operand is an operation. A template lists those that rule it
/// out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts(u32);

impl Facts {
    pub const NONE: Self = Self(0);
    pub const NOTHING_IS_NESTED: Self = Self(1 << 31);

    /// The node at `place` has the type `scalar`. The verifier ties the types of a third operand
    /// and of an inner second one to the others, so there are no facts about those.
    #[inline]
    pub const fn of_type(place: Place, scalar: Scalar) -> Self {
        let (first_bit, count) = match place {
            Place::Root => (0, 8),
            Place::First => (8, 4),
            Place::Second => (12, 4),
            Place::InnerFirst => (16, 4),
            Place::Memory => (20, 6),
            Place::Third | Place::InnerSecond => return Self::NONE,
        };
        Self((1 << scalar as u32 & ((1 << count) - 1)) << first_bit)
    }

    /// The node at `place` has one of `scalars`.
    pub const fn of_types(place: Place, mut scalars: &[Scalar]) -> Self {
        let mut facts = Self::NONE;
        while let [scalar, rest @ ..] = scalars {
            facts = facts.and(Self::of_type(place, *scalar));
            scalars = rest;
        }
        facts
    }

    /// All that is told of an operand, which has the type `scalar` and may be a number.
    #[inline]
    pub const fn of_operand(place: Place, scalar: Scalar, is_number: bool) -> Self {
        Self(Self::of_type(place, scalar).0 | (Self::not_constant(place).0 * !is_number as u32))
    }

    /// The operand at `place` is not a constant.
    #[inline]
    pub const fn not_constant(place: Place) -> Self {
        Self(1 << 25 << place as u32)
    }

    #[inline]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// What a template asks of a tree beyond its [`Facts`].
#[derive(Clone, Copy, Debug)]
pub enum Test {
    /// Ends the list.
    End,
    /// The features are as the table's requirement at this position says.
    Features(u8),
    Opcode(Place, Opcode),
    /// The constant is this number.
    Number(Place, i8),
    /// The operation has this detail, such as a condition.
    Detail(Place, u8),
    Predicate(Place, u8),
}

/// Where an immediate or a condition comes from.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// The condition of the instruction before, or zero.
    Unchanged,
    Literal([u8; 2]),
    /// What a predicate gives for a place.
    Answer(Place, u8),
    /// What the template's last predicate gave when it was tested.
    Tested,
    /// The upper 32 bits of the immediate before.
    UpperHalf,
    /// The condition that holds once the flags are set from a place.
    Flags(Place),
}

/// The address that an instruction ends with.
#[derive(Clone, Copy, Debug)]
pub enum Addressing {
    None,
    /// The address that the root or the first operand computes.
    Of(Place),
    /// The table entry that holds the address of the root's symbol.
    Cell,
    /// The root's bits, in the constant pool.
    Pooled,
    /// What a predicate gives for the root, in the constant pool.
    PooledAnswer(u8),
}

/// A register operand of a template's instruction. It is a finished [`Operand`], but for its
/// virtual register. In that field it has a *name*, and for a result the place or the scalar whose
/// type it has.
#[derive(Clone, Copy, Debug)]
pub struct Named(pub Operand);

impl Named {
    /// The names below this one are the places.
    pub const FIRST_RESULT: usize = Place::NODES;
    pub const SECOND_RESULT: usize = Self::FIRST_RESULT + 1;
    /// The rest are temporaries.
    pub const COUNT: usize = 16;
    const TYPE_SHIFT: u32 = 4;
    const IS_SCALAR: u32 = 8;

    /// An operand that has the type of the node at `place`.
    pub const fn like(role: Role, name: u32, place: Place) -> Operand {
        Operand::new(role, VReg((place as u32) << Self::TYPE_SHIFT | name))
    }

    pub const fn typed(role: Role, name: u32, scalar: Scalar) -> Operand {
        let ty = Self::IS_SCALAR | scalar as u32;
        Operand::new(role, VReg(ty << Self::TYPE_SHIFT | name))
    }

    #[inline]
    pub const fn name(self) -> usize {
        self.0.vreg().index() % Self::COUNT
    }

    /// The operand's type, or else the position of the node that has it.
    #[inline]
    pub const fn scalar(self) -> Result<Scalar, usize> {
        let ty = self.0.vreg().0 >> Self::TYPE_SHIFT;
        match ty.checked_sub(Self::IS_SCALAR) {
            Some(0) => Ok(Scalar::I32),
            Some(1) => Ok(Scalar::I64),
            Some(2) => Ok(Scalar::F32),
            Some(_) => Ok(Scalar::F64),
            None => Err(ty as usize),
        }
    }
}

/// One machine instruction of a template.
#[derive(Clone, Copy, Debug)]
// Padding would be a fifth of the table.
#[repr(Rust, packed)]
pub struct Instruction {
    /// With the counts of the operands and the immediates, apart from those of an address.
    pub header: Header,
    /// Where the operands and the immediates start in the table.
    pub operands: u8,
    pub immediates: u8,
    /// The place whose type gives the size, unless the header has it.
    pub size: Option<Place>,
    /// Its tied result is only hinted with one of the [untying](Templates::untying) features.
    pub is_loose: bool,
    pub condition: Number,
    pub address: Addressing,
}

/// The commonest shapes of a template, which the tier writes without interpreting it. Each is one
/// instruction with no fixed register. `k` is the immediate that the last test gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    General,
    /// `result = first`
    Unary,
    /// `result = first, second`
    Binary,
    /// `result = first, k`
    WithNumber,
    /// `result = [first]`
    Load,
    /// `second, [first]`
    Store,
    /// `k, [first]`
    StoreNumber,
    /// `first, second`
    Compare,
    /// `first, first`
    CompareSelf,
    /// `first, k`
    CompareNumber,
    /// No operand but the flags of `first`.
    OnFlags,
}

/// One rule, flattened.
#[derive(Clone, Copy, Debug)]
pub struct Template {
    pub ruled_out_by: Facts,
    /// Where its instructions start in the table, and how many there are. Without any, the result
    /// is the one place that is in a register.
    pub first: u16,
    pub count: u8,
    /// How many of them the first result needs.
    pub count_for_first: u8,
    /// Where its tests start in the table.
    pub tests: u8,
    /// A bit for each place that the instructions read from a register.
    pub in_registers: u8,
    /// Only the last instruction makes a result, so that can go straight to its home.
    pub ends_with_result: bool,
    pub form: Form,

    /// No later template is for the same operation.
    pub is_last: bool,
    /// For a template that sets the flags, the condition that then holds.
    pub holds: Number,
}

/// The features that a template needs on, and those that it needs off.
#[derive(Clone, Copy, Debug)]
pub struct Requirement {
    pub needs: u32,
    pub lacks: u32,
}

pub struct Templates {
    /// Grouped by operation, best first.
    pub templates: &'static [Template],
    /// The first template that computes each operation, or one past the end of all.
    pub starts: [u8; Opcode::COUNT],
    /// The first that sets the flags from a register, from an `ICmp` and from an `FCmp`.
    pub flags_starts: [u8; 3],
    pub tests: &'static [Test],
    pub requirements: &'static [Requirement],
    pub instructions: &'static [Instruction],
    pub operands: &'static [Named],
    pub immediates: &'static [Number],
    pub predicates: &'static [Predicate],
    /// The features with which a two-address instruction gets a separate destination, as with AVX.
    pub untying: u32,
    /// The instructions' names by opcode, with spaces between. Empty without the `inspect` feature.
    pub names: &'static str,
    /// Likewise the place and the text of each template's rule, on a line.
    pub sources: &'static str,
}

impl Templates {
    /// For [`starts`](Self::starts), from the operations that have templates.
    pub const fn index(mut groups: &[(Opcode, u8)]) -> [u8; Opcode::COUNT] {
        let mut starts = [u8::MAX; Opcode::COUNT];
        while let [(opcode, start), rest @ ..] = groups {
            starts[*opcode as usize] = *start;
            groups = rest;
        }
        starts
    }

    /// Whether `opcode` has a template at any type.
    #[inline]
    pub fn has(&self, opcode: Opcode) -> bool {
        self.starts[opcode as usize] != u8::MAX
    }

    pub fn instruction_name(&self, opcode: usize) -> &'static str {
        self.names.split(' ').nth(opcode).unwrap_or("?")
    }

    pub fn source(&self, position: usize) -> &'static str {
        self.sources.lines().nth(position).unwrap_or("?")
    }
}
