//! How a target says what it can do: plain `const` data.
//!
//! A target lists only what it has. Whatever no rule mentions is expanded into simpler operations,
//! so a short description already gives correct code.

use super::{Layout, Legality, Types};
use crate::ir::{AtomicOp, FloatCondition, IntCondition, Opcode, Type};

/// What becomes of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The target selects it.
    Legal,
    /// It is done on lanes twice as wide.
    Promote,
    /// It becomes simpler operations, or a call where nothing simpler does.
    Expand,
    /// It becomes a call where the runtime has a routine for it, and is expanded otherwise.
    Libcall,
    /// The target's custom lowering decides.
    Custom,
}

/// An action for some operations. The first rule that matches decides, and where none does, the
/// action is `Expand`.
///
/// An operation goes by the type of its result, except that comparisons, `Reduce`, `SignMask` and
/// `ExtractLane` go by their first operand and stores by the stored value. A `Legal` rule matches
/// only legal types. Other rules also match the illegal scalars that they name, before those are
/// split.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub(super) opcodes: &'static [Opcode],
    pub(super) types: Types,
    pub(super) second: Types,
    pub(super) variants: u32,
    pub(super) features: u32,
    pub(super) action: Action,
}

macro_rules! variant_filter {
    ($(#[$meta:meta])* $name:ident: $ty:ty, $position:expr) => {
        $(#[$meta])*
        pub const fn $name(mut self, mut variants: &[$ty]) -> Self {
            self.variants = 0;
            while let [first, rest @ ..] = variants {
                self.variants |= 1 << ((*first as u32).wrapping_sub($position) % 32);
                variants = rest;
            }
            self
        }
    };
}

impl Rule {
    pub const fn new(action: Action, opcodes: &'static [Opcode], types: Types) -> Self {
        Self {
            opcodes,
            types,
            second: Types::ANY,
            variants: u32::MAX,
            features: 0,
            action,
        }
    }

    pub const fn legal(opcodes: &'static [Opcode], types: Types) -> Self {
        Self::new(Action::Legal, opcodes, types)
    }

    pub const fn custom(opcodes: &'static [Opcode], types: Types) -> Self {
        Self::new(Action::Custom, opcodes, types)
    }

    /// One list after another.
    pub const fn joined<const COUNT: usize>(first: &[Self], second: &[Self]) -> [Self; COUNT] {
        let mut rules = [Self::legal(&[], Types::NONE); COUNT];
        let (front, back) = rules.split_at_mut(first.len());
        front.copy_from_slice(first);
        back.copy_from_slice(second);
        rules
    }

    /// Only for these second types: the operand of a cast, `Subvector` or three-way comparison, the
    /// type in memory of an extending load, truncating store or atomic operation, or the narrow
    /// integer of `SExtInReg`.
    pub const fn with(self, second: Types) -> Self {
        Self { second, ..self }
    }

    /// Only on a target that has all of these feature bits.
    pub const fn needs(self, features: u32) -> Self {
        Self { features, ..self }
    }

    variant_filter! {
        /// Only for these conditions of an `ICmp`.
        int_conditions: IntCondition, 0
    }
    variant_filter! {
        /// Only for these conditions of an `FCmp`.
        float_conditions: FloatCondition, 0
    }
    variant_filter! {
        /// Only for these operations of an `AtomicRmw`.
        atomic_operations: AtomicOp, 0
    }
    variant_filter! {
        /// Only for these integer operations of a `Reduce`.
        reductions: Opcode, Opcode::Add as u32
    }
}

/// All that the legalizer knows of a target. Start from [`Description::BASE`].
///
/// At each legal integer type a target must select `Add`, `Sub`, `And`, `Or`, `Xor`, the three
/// shifts, `Load`, `Store`, and `ICmp` for equality and for one ordering; between them `Trunc` and
/// `ZExt`; at `i32`, `LoadZExt` and `StoreTrunc` of `i8` and `i16`. At any other legal type it must
/// select `Load` and `Store`. The rest can be expanded.
///
/// Some nodes of a legal DAG differ from the IR's. A `Bitcast` goes between a 16-bit float and the
/// low half of an `i32`. A lane narrower than `i32` is taken from the low bits of one, and
/// extracted into one with zeros. A cast of vectors with different lane counts converts the lanes
/// that both have. An atomic operation narrower than its type leaves the upper bits of its result
/// unknown, and gets its operands zero-extended, or sign-extended for `SMin` and `SMax`.
#[derive(Clone, Copy)]
pub struct Description {
    /// The integer that holds an address.
    pub word: Type,
    /// The types that fit in one register, each set with the feature bits that it needs. `i32` is
    /// one; narrower integers are not. The lane of a vector is a legal scalar or narrower than
    /// `i32`.
    pub types: &'static [(Types, u32)],
    /// The size of the vectors in [`Types::WIDE`].
    pub wide_vector_bits: u32,
    /// A vector with fewer lanes lies in scalars.
    pub least_lanes: u32,
    /// The scalars into which a vector's bits are cut for a call or a return, if it does not travel
    /// in its layout.
    pub passed_layout: fn(&Legality, Type) -> Option<Layout>,
    /// Whether the caller passes the address of a copy, in place of a `byval` argument or a scalar
    /// that is wider than two words. It needs the `carriers` feature.
    pub passes_by_reference: bool,
    /// Whether the first words of a `byval` argument may travel in registers: see
    /// [`SplitCopy`](crate::lower::calls::SplitCopy). It needs the `carriers` feature.
    pub splits_copies: bool,
    /// Whether a vector that fills only part of a register goes to and from memory as a masked
    /// access.
    pub masks_short_vectors: bool,
    /// Whether rules for `ExtractLane` and `InsertLane` also hold for an index that is not
    /// constant.
    pub indexes_lanes: bool,
    /// At most 255.
    pub rules: &'static [Rule],

    /// The types in memory that may lie at any address.
    pub unaligned: Types,
    /// Whether an access adds its offset modulo the size of memory. If not, it takes only sums that
    /// cannot wrap.
    pub offsets_wrap: bool,
    /// Whether a scalar shift reads an amount in a register as signed, and goes the other way if
    /// that is negative.
    pub has_signed_shift_amounts: bool,
    /// Whether a register holds an `i32` sign-extended, so that `SExt` is the cheaper extension.
    pub prefers_sign_extension: bool,
    /// Whether to keep the division of a scalar by a constant, because what runs the code improves
    /// it anyway.
    pub keeps_divisions: bool,
    /// Whether an instruction gives the `i64` product of two `i32`, on a target with 64-bit registers.
    pub multiplies_halves: bool,
    /// Whether a loop should step a pointer where its accesses cannot add the counter themselves.
    pub steps_pointers: bool,
    /// An access with an offset of this size or more takes several instructions, even if it fits.
    pub far_offset: u32,
    /// Bits in the narrowest `CmpXchg`; narrower atomic updates loop on the word around them.
    pub narrowest_atomic: u32,
    /// Bits in the widest atomic access; wider ones call the runtime.
    pub widest_atomic: u32,
    /// Whether an aligned atomic access of 64 bits calls a `__sync_` routine, which takes no lock. It
    /// needs the `carriers` feature.
    pub has_sync_routines: bool,
    /// Whether nothing else ever runs on the same memory, so that a plain access is atomic.
    pub has_one_thread: bool,
    /// The most stores for which `MemCopy`, `MemMove` or `MemSet` is done in line.
    pub inline_stores: u32,
    /// Bits in the widest integer that the runtime divides and converts: 64 or 128.
    pub runtime_int_bits: u32,
    /// The alignment that the ABI gives to the widest integers, in bytes.
    pub widest_int_alignment: u32,
    /// C's `long double`.
    pub long_double: Type,
    /// Whether the runtime is that of Arm's EABI. It needs the `carriers` feature.
    pub has_eabi_runtime: bool,
    /// Whether the C library has `sincos`.
    pub has_sincos: bool,
    /// The size of a `va_list`. The generic `VaArg` takes it for a pointer to arguments in slots of
    /// a word.
    pub va_list_bytes: u32,
}

impl Description {
    /// A 32-bit machine with strict alignment, and no rules yet.
    pub const BASE: Self = Self {
        word: Type::I32,
        types: &[(Types::I32, 0)],
        wide_vector_bits: 256,
        least_lanes: 2,
        passed_layout: |_, _| None,
        passes_by_reference: false,
        splits_copies: false,
        masks_short_vectors: false,
        indexes_lanes: false,
        rules: &[],

        unaligned: Types::NONE,
        offsets_wrap: true,
        has_signed_shift_amounts: false,
        prefers_sign_extension: false,
        keeps_divisions: false,
        multiplies_halves: false,
        steps_pointers: false,
        far_offset: u32::MAX,
        narrowest_atomic: 8,
        widest_atomic: 32,
        has_sync_routines: false,
        has_one_thread: false,
        inline_stores: 8,
        runtime_int_bits: 64,
        widest_int_alignment: 16,
        long_double: Type::F64,
        has_eabi_runtime: false,
        has_sincos: false,
        va_list_bytes: 4,
    };
}
