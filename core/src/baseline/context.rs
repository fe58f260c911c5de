//! What every part of the tier reads and none changes, and how a scalar type lies in a register.

use crate::error::Result;
use crate::ir::{Error, Function, Phase, Type, Value};
use crate::lower::annotations::{Annotated, Describer, SiteInst};
use crate::lower::calls::returns_in_memory;
use crate::mir::RegClass;
use crate::mir::stretch::SelectStretch;
use crate::options::Options;
use crate::support::{DebugOnly, INSPECTS, LOGS};
use crate::target::Isa;
use crate::target::legality::Legality;
use crate::target::templates::{Scalar, Templates};

/// A type of the IR that lies in one register, and that templates can work on.
///
/// An integer may be narrower than its register, and is then zero-extended. On a target without a
/// float unit, a float lies in an integer register.
// Aligned, so that it is copied as one word.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(align(4))]
pub struct Kind {
    pub scalar: Scalar,
    pub bits: u8,
    pub is_float: bool,
}

impl Kind {
    pub const VOID: Self = Self::whole(Scalar::Void);
    pub const I32: Self = Self::whole(Scalar::I32);

    /// The type that fills a register of `scalar`.
    #[inline]
    pub const fn whole(scalar: Scalar) -> Self {
        Self {
            scalar,
            bits: scalar.bits() as u8,
            is_float: matches!(scalar, Scalar::F32 | Scalar::F64),
        }
    }

    #[inline]
    pub const fn is_narrow(self) -> bool {
        (self.bits as u32) < self.scalar.bits()
    }

    /// The type itself, with an integer for a pointer.
    pub const fn ty(self) -> Type {
        match (self.is_float, self.bits) {
            (true, 32) => Type::F32,
            (true, _) => Type::F64,
            (false, bits) => Type::from_raw(bits as u32),
        }
    }

    /// Whether it is a float that no instruction computes with.
    #[inline]
    pub const fn is_soft(self) -> bool {
        self.is_float && matches!(self.scalar, Scalar::I32 | Scalar::I64)
    }
}

pub struct Context<'f> {
    pub function: &'f Function<'f>,
    pub target: &'f dyn Isa,
    pub legality: &'f Legality,
    pub templates: &'static Templates,
    pub options: &'f Options<'f>,
    /// The DAG, in a program that links it.
    pub select_stretch: Option<&'f SelectStretch<'f>>,
    /// An integer as wide as an address.
    pub word: Kind,
    /// If the function's results go to memory, their address. It counts as one more value, after
    /// those of the IR.
    pub result_address: Option<Value>,
    pub(super) annotated: DebugOnly<&'f Annotated<'f>>,
    is_watched: bool,
    /// The registers that hold an `i32`, an `i64`, an `f32` and an `f64`, if one register does.
    holders: [Option<Scalar>; 4],
    classes: [RegClass; 4],
}

impl<'f> Context<'f> {
    pub fn new(
        function: &'f Function<'f>,
        target: &'f dyn Isa,
        options: &'f Options<'f>,
        select_stretch: Option<&'f SelectStretch<'f>>,
    ) -> Result<Self, Error> {
        use Scalar::{F32, F64, I32, I64};
        let legality = target.legality();
        let legal = |scalar: Scalar| legality.is_legal_type(scalar.ty()).then_some(scalar);
        let long = legal(I64);
        let is_in_memory = returns_in_memory(target, function.signature().results)
            .map_err(|fault| fault.during(Phase::Select))?;
        let annotated = Annotated::of(function, target, function.region)
            .map_err(|fault| fault.during(Phase::Select))?;
        Ok(Self {
            function,
            target,
            legality,
            templates: target.templates(),
            options,
            select_stretch,
            word: Kind::whole(if legality.word() == Type::I64 {
                I64
            } else {
                I32
            }),
            result_address: is_in_memory.then_some(Value(function.value_count() as u32)),
            annotated: DebugOnly::new(annotated),
            is_watched: annotated.is_some() || INSPECTS && options.observer.is_some(),
            holders: [
                Some(I32),
                long,
                legal(F32).or(Some(I32)),
                legal(F64).or(long),
            ],
            classes: [I32, I64, F32, F64].map(|scalar| target.class_of(scalar.ty())),
        })
    }

    /// Whether debug tables or an observer follow the pass from one instruction to the next.
    #[inline(always)]
    pub fn is_watched(&self) -> bool {
        LOGS && self.is_watched
    }

    /// The stack map or the patchpoint at `value`, if that is one.
    #[inline]
    pub(super) fn site_at(&self, value: Value) -> Option<SiteInst> {
        let (site, _) = self.annotated.get()?.last_site(value.0..value.0 + 1)?;
        Some(site)
    }

    pub(super) fn describer(&self) -> Describer<'f> {
        Describer {
            function: self.function,
            legality: self.legality,
        }
    }

    /// None for a vector, for a float other than `f32` and `f64`, and for what needs several
    /// registers.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn kind(&self, ty: Type) -> Option<Kind> {
        let (natural, bits, is_float) = match ty {
            Type::PTR => return Some(self.word),
            _ if (1..=32).contains(&ty.raw()) => (Scalar::I32, ty.raw(), false),
            _ if (33..=64).contains(&ty.raw()) => (Scalar::I64, ty.raw(), false),
            Type::VOID => return Some(Kind::VOID),
            Type::F32 => (Scalar::F32, 32, true),
            Type::F64 => (Scalar::F64, 64, true),
            _ => return ty.is_scalar_pointer().then_some(self.word),
        };
        Some(Kind {
            scalar: self.holders[natural as usize]?,
            bits: bits as u8,
            is_float,
        })
    }

    #[inline]
    pub fn class(&self, scalar: Scalar) -> RegClass {
        self.classes[scalar as usize % 4]
    }

    /// The class of the registers that hold a `ty`, and how many it takes.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn parts(&self, ty: Type) -> (RegClass, u32) {
        if let Some(kind) = self.kind(ty) {
            return (self.class(kind.scalar), 1);
        }
        let layout = self.legality.layout(ty);
        (self.target.class_of(layout.part), layout.count)
    }

    /// The parameter that the function must also return, as some conventions ask of the address of
    /// a struct result.
    pub fn returned_address(&self) -> Option<Value> {
        self.target.abi().struct_result?;
        let signature = self.function.signature();
        let explicit = signature
            .params
            .iter()
            .position(|param| param.is_struct_result());
        let explicit = explicit.filter(|_| signature.results.is_empty());
        self.result_address
            .or(explicit.map(|position| Value(position as u32)))
    }
}
