//! Which operations a target has at which types, and how other types lie in its registers.
//!
//! A target gives a [`Description`], which is a list of rules that is easy to write. A [`Legality`]
//! is that list for one set of features, indexed so that the usual question takes one lookup. It is
//! built by a `const fn`, so a target that is a constant keeps it in flash.

mod description;
mod types;

pub use description::{Action, Description, Rule};
pub use types::Types;

use crate::ir::runtime::Runtime;
use crate::ir::{Access, Opcode, Param, Profile, Signature, Type};
use crate::support::{CARRIES, SPEED};

/// The registers in which a value lives between blocks and at calls, least significant first.
///
/// A scalar lies in the low bits of its parts. A vector lies lane by lane in vector parts, whose
/// lanes may be wider than its own, or else each lane lies in parts of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub part: Type,
    pub count: u32,
}

/// What rules match on.
#[derive(Clone, Copy, Debug)]
pub struct Query {
    pub opcode: Opcode,
    pub ty: Type,
    /// See [`Rule::with`]; `ty` again if there is none.
    pub second: Type,
    /// The condition or operation that refines the opcode; zero if there is none.
    pub variant: u32,
}

#[derive(Clone)]
pub struct Legality {
    pub description: &'static Description,
    pub features: u32,
    /// More bits like those of `features`, for the processor's extensions that only intrinsics use.
    /// They change no other code, so stored code does not record them.
    #[cfg(feature = "intrinsics")]
    pub extensions: u32,
    pub profile: Profile,
    /// The legal types, and void.
    types: Types,
    /// The types at which each opcode is legal whatever refines it.
    legal: [Types; Opcode::COUNT],
    /// Where the search for each opcode's rule starts.
    first_rule: [u8; Opcode::COUNT],
    /// And where it ends.
    last_rule: [u8; Opcode::COUNT],
}

impl Legality {
    pub const fn new(description: &'static Description, features: u32) -> Self {
        let mut types = Types::VOID;
        let mut index = 0;
        while index < description.types.len() {
            let (more, needed) = description.types[index];
            types = if needed & !features == 0 {
                types.or(more)
            } else {
                types
            };
            index += 1;
        }
        if !cfg!(feature = "simd") {
            types = types.without(Types::VECTORS);
        }
        let legal = [Types::NONE; Opcode::COUNT];
        let first_rule = [u8::MAX; Opcode::COUNT];
        let mut this = Self {
            description,
            features,
            #[cfg(feature = "intrinsics")]
            extensions: 0,
            profile: Profile::NONE,
            types,
            legal,
            first_rule,
            last_rule: [0; _],
        };
        // Backward, so that earlier rules overwrite later ones.
        index = description.rules.len();
        while index > 0 {
            index -= 1;
            if description.rules[index].features & !features == 0 {
                this.record(&description.rules[index], index as u8);
            }
        }
        this
    }

    const fn record(&mut self, rule: &Rule, index: u8) {
        let mut opcodes = rule.opcodes;
        while let [opcode, rest @ ..] = opcodes {
            let legal = &mut self.legal[*opcode as usize];
            if !matches!(rule.action, Action::Legal) {
                *legal = legal.without(rule.types);
            } else if rule.second.0 == Types::ANY.0 && rule.variants == u32::MAX {
                *legal = legal.or(rule.types.and(self.types));
            }
            if self.first_rule[*opcode as usize] == u8::MAX {
                self.last_rule[*opcode as usize] = index;
            }
            self.first_rule[*opcode as usize] = index;
            opcodes = rest;
        }
    }

    /// Whether plain bytes may move through vector registers.
    #[inline]
    pub const fn copies_by_vectors(&self) -> bool {
        !self.profile.has(Profile::NO_IMPLICIT_FLOAT)
    }

    /// The integer that holds an address.
    #[inline]
    pub const fn word(&self) -> Type {
        self.description.word
    }

    /// The flags of an `Add` that stays within an object. Only a target whose offsets do not wrap
    /// needs any.
    #[inline]
    pub const fn field_flags(&self) -> u64 {
        if self.description.offsets_wrap {
            0
        } else {
            crate::ir::Flags::NO_UNSIGNED_WRAP.0 as u64
        }
    }

    /// The widest legal integer.
    pub const fn limb(&self) -> Type {
        if self.types.meets(Types::I64) {
            Type::I64
        } else {
            Type::I32
        }
    }

    #[inline]
    fn set_of(&self, ty: Type) -> Types {
        match ty {
            Type::I64 => Types::I64,
            Type::I32 => Types::I32,
            Type::VOID if SPEED => Types::VOID,
            _ => self.set_of_other(ty),
        }
    }

    #[inline(never)]
    fn set_of_other(&self, ty: Type) -> Types {
        let set = Types::one(ty);
        if set.meets(Types::WIDE) && ty.bits() != self.description.wide_vector_bits {
            Types::NONE
        } else {
            set
        }
    }

    #[inline]
    pub fn is_legal_type(&self, ty: Type) -> bool {
        self.types.meets(self.set_of(ty))
    }

    /// Whether a value of `ty` is a scalar of at most 64 bits in one register, of a width that
    /// targets extend from.
    #[inline]
    pub fn is_simple(&self, ty: Type) -> bool {
        matches!(
            ty,
            Type::VOID | Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::PTR
        ) || matches!(ty, Type::I64 | Type::F32 | Type::F64) && self.is_legal_type(ty)
    }

    /// Whether a `memory_type` can be loaded and stored at a multiple of `alignment`.
    pub fn allows_alignment(&self, memory_type: Type, alignment: u32) -> bool {
        self.description.unaligned.meets(self.set_of(memory_type))
            || alignment >= memory_type.bytes()
    }

    #[inline]
    pub fn layout(&self, ty: Type) -> Layout {
        let ty = ty.without_pointers(self.word());
        match ty.raw() {
            1..=32 => Layout {
                part: Type::I32,
                count: 1,
            },
            _ if self.is_legal_type(ty) => Layout { part: ty, count: 1 },
            _ => self.illegal_layout(ty),
        }
    }

    /// Whether a parameter of `ty` travels as the address of a copy. Such a result has no place.
    #[inline]
    pub fn is_passed_by_reference(&self, ty: Type) -> bool {
        CARRIES
            && self.description.passes_by_reference
            && !ty.is_vector()
            && ty.without_pointers(self.word()).bits() > 2 * self.word().bits()
    }

    /// The size and the alignment of the copy of `param` among the stack arguments, if it is
    /// `byval` and does not travel by reference.
    #[inline]
    pub fn copy_on_stack(&self, param: Param) -> Option<(u32, u32)> {
        param
            .copied_bytes()
            .filter(|_| !(CARRIES && self.description.passes_by_reference))
    }

    /// Whether an atomic `access` to `ty` calls [`Runtime::SYNC_EXCHANGE`] or its like.
    #[inline]
    pub fn calls_sync_routine(&self, ty: Type, access: Access) -> bool {
        CARRIES && self.description.has_sync_routines && ty == Type::I64 && access.alignment() >= 8
    }

    #[inline]
    pub fn has_eabi_runtime(&self) -> bool {
        CARRIES && self.description.has_eabi_runtime
    }

    /// The signature of `routine`. One of the EABI's own has the convention of a variadic function,
    /// in which floats travel as integers.
    #[inline]
    pub fn runtime_signature<'s>(
        &self,
        routine: Runtime,
        params: &'s [Param],
        results: &'s [Param],
    ) -> Signature<'s> {
        let signature = Signature::new(params, results);
        if self.has_eabi_runtime() && routine.on_eabi() != routine {
            signature.variadic(params.len())
        } else {
            signature
        }
    }

    /// Whether a call passes `param` as the address of a copy in the caller's frame.
    #[inline]
    pub fn copies_to_frame(&self, param: Param) -> bool {
        self.is_passed_by_reference(param.ty()) || self.copy_on_stack(param) != param.copied_bytes()
    }

    /// The scalars that carry the bits or the address of a parameter or result of `ty`, if it does
    /// not travel in its layout.
    #[inline]
    pub fn repacked(&self, ty: Type) -> Option<Layout> {
        if self.is_passed_by_reference(ty) {
            return Some(Layout {
                part: self.word(),
                count: 1,
            });
        }
        ty.is_vector()
            .then(|| (self.description.passed_layout)(self, ty.without_pointers(self.word())))?
    }

    /// The registers in which a parameter or result of `ty` travels.
    #[inline]
    pub fn passed_layout(&self, ty: Type) -> Layout {
        self.repacked(ty).unwrap_or_else(|| self.layout(ty))
    }

    fn illegal_layout(&self, ty: Type) -> Layout {
        if let Some(part) = self.vector_part(ty) {
            return Layout {
                part,
                count: ty.lanes().div_ceil(part.lanes()),
            };
        }
        let part = match ty.lane() {
            lane if self.is_legal_type(lane) => lane,
            lane if lane.lane_bits() <= 32 => Type::I32,
            _ => self.limb(),
        };
        Layout {
            part,
            count: ty.lanes() * ty.lane_bits().div_ceil(part.bits().max(1)),
        }
    }

    fn vector_part(&self, ty: Type) -> Option<Type> {
        if !cfg!(feature = "simd") || ty.lanes() < self.description.least_lanes {
            return None;
        }
        let bits = ty.lane_bits();
        if ty.is_float() || bits >= 8 && bits.is_power_of_two() {
            return self.vector_holding(if bits == 16 { Type::I16 } else { ty.lane() }, ty.lanes());
        }
        // Booleans take the lanes that fill a register, as the comparison that made them most
        // likely did.
        let register = if self.types.meets(Types::V128) {
            128
        } else {
            self.description.wide_vector_bits
        };
        let least = if bits == 1 {
            (register / ty.lanes().next_power_of_two()).max(1)
        } else {
            bits
        };
        let holding = |lane: Type| self.vector_holding(lane, ty.lanes());
        let lanes = [Type::I8, Type::I16, Type::I32, Type::I64];
        let preferred = lanes
            .into_iter()
            .filter(|lane| lane.bits() >= least)
            .find_map(holding);
        preferred.or_else(|| {
            lanes
                .into_iter()
                .filter(|lane| lane.bits() >= bits)
                .find_map(holding)
        })
    }

    /// The shortest legal vector of `lane` that has `lanes` lanes or more, or else the longest.
    pub fn vector_holding(&self, lane: Type, lanes: u32) -> Option<Type> {
        let mut found = None;
        for bits in [64, 128, self.description.wide_vector_bits] {
            let ty = lane.with_lanes(bits / lane.bits().max(1));
            if ty.is_vector()
                && self.is_legal_type(ty)
                && found.is_none_or(|found: Type| found.lanes() < lanes)
            {
                found = Some(ty);
            }
        }
        found
    }

    /// The type with the same lanes and parts as `ty`, and no padding within a lane.
    pub fn container(&self, ty: Type) -> Type {
        let Layout { part, count } = self.layout(ty);
        match part.is_vector() || !part.is_int() {
            true => ty.with_lane(part),
            false => ty.with_lane(Type::from_raw(count / ty.lanes() * part.bits())),
        }
    }

    pub fn action(&self, query: Query) -> Action {
        let ty = self.set_of(query.ty);
        let second = self.set_of(query.second);
        let second_is_legal =
            self.types.meets(second) || second_needs_no_register(query.opcode, second);
        if self.legal[query.opcode as usize].meets(ty) && second_is_legal {
            return Action::Legal;
        }
        let first = usize::from(self.first_rule[query.opcode as usize]);
        let end = usize::from(self.last_rule[query.opcode as usize]) + 1;
        for rule in self.description.rules.get(first..end).unwrap_or(&[]) {
            let takes = |listed: Types, set: Types, is_legal: bool| {
                let names_scalar = rule.action != Action::Legal
                    && listed != Types::ANY
                    && !set.meets(Types::VECTORS);
                listed.meets(set) && (is_legal || names_scalar)
            };
            if takes(rule.types, ty, self.types.meets(ty))
                && (takes(rule.second, second, second_is_legal)
                    || rule.second == Types::ANY && second == ty)
                && rule
                    .variants
                    .checked_shr(query.variant)
                    .unwrap_or(rule.variants / u32::MAX)
                    & 1
                    != 0
                && rule.features & !self.features == 0
                && rule.opcodes.contains(&query.opcode)
            {
                return rule.action;
            }
        }
        Action::Expand
    }

    /// Whether `opcode` is legal at `ty`, whatever its second type and its variant.
    #[inline]
    pub fn is_always_legal(&self, opcode: Opcode, ty: Type) -> bool {
        self.legal[opcode as usize].meets(self.set_of(ty))
    }

    /// Whether an integer of any width is divided by `divisor` with neither a call nor a loop.
    pub fn divides_in_line(&self, divisor: u64) -> bool {
        divisor != 0 && divisor >> (self.limb().bits() / 2) == 0
    }

    /// Whether an atomic access can do without the runtime.
    pub fn is_lock_free(&self, ty: Type, access: crate::ir::Access) -> bool {
        ty.bits() <= self.description.widest_atomic
            && ty.bytes().is_power_of_two()
            && access.alignment() >= ty.bytes()
    }

    /// Whether the target does `opcode` at `ty` by its own means.
    pub fn has(&self, opcode: Opcode, ty: Type) -> bool {
        self.has_variant(opcode, ty, ty, 0)
    }

    /// [`has`](Self::has), for an operation with a second type or a variant.
    pub fn has_variant(&self, opcode: Opcode, ty: Type, second: Type, variant: u32) -> bool {
        matches!(
            self.action(Query {
                opcode,
                ty,
                second,
                variant
            }),
            Action::Legal | Action::Custom
        )
    }

    /// Whether the target selects `opcode` at `ty` directly. Unlike a custom lowering, that cannot
    /// be declined.
    pub fn selects(&self, opcode: Opcode, ty: Type, second: Type, variant: u32) -> bool {
        self.action(Query {
            opcode,
            ty,
            second,
            variant,
        }) == Action::Legal
    }
}

fn second_needs_no_register(opcode: Opcode, second: Types) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        LoadZExt
            | LoadSExt
            | StoreTrunc
            | AtomicLoad
            | AtomicStore
            | AtomicRmw
            | CmpXchg
            | SExtInReg
    ) && second.meets(Types::I8.or(Types::I16))
}
