//! What every part of the tier reads and none changes.

use core::hint::select_unpredictable;

use super::Kind;
use crate::error::Result;
use crate::ir::runtime::Runtime;
use crate::ir::{Function, Opcode, Param, Slot, Type, Value};
use crate::lower::annotations::{Annotated, Describer, SiteInst};
use crate::lower::calls::returns_in_memory;
use crate::mir::stretch::SelectStretch;
use crate::mir::{Anchor, RegClass, RegisterFile};
use crate::options::Options;
use crate::support::{DebugOnly, INSPECTS, LOGS};
use crate::target::legality::Legality;
use crate::target::templates::{Scalar, Templates};
use crate::target::{Abi, Isa};

pub struct Context<'f> {
    pub function: &'f Function<'f>,
    pub target: &'f dyn Isa,
    pub legality: &'f Legality,
    pub templates: &'static Templates,
    pub abi: &'static Abi,
    pub registers: &'static RegisterFile,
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
    /// The kinds of an `i64`, an `f32` and an `f64`.
    long: Kind,
    single: Kind,
    double: Kind,
    word_bits: u32,
    /// By scalar.
    classes: [RegClass; 8],
}

impl<'f> Context<'f> {
    pub fn new(
        function: &'f Function<'f>,
        target: &'f dyn Isa,
        options: &'f Options<'f>,
        select_stretch: Option<&'f SelectStretch<'f>>,
    ) -> Result<Self> {
        use Scalar::{F32, F64, I32, I64};
        let legality = target.legality();
        let mut classes = [target.class_of(Type::I32); 8];
        let mut kind_of = |scalar: Scalar, otherwise: Kind| {
            let is_legal = legality.is_legal_type(scalar.ty());
            if is_legal {
                classes[scalar as usize] = target.class_of(scalar.ty());
            }
            if is_legal {
                Kind::whole(scalar)
            } else {
                otherwise
            }
        };
        let long = kind_of(I64, Kind::whole(Scalar::Split));
        let single = kind_of(F32, Kind::I32);
        let double = kind_of(F64, long);
        let is_in_memory = returns_in_memory(target, &function.signature())?;
        let annotated = Annotated::of(function, target, function.region)?;
        Ok(Self {
            function,
            target,
            legality,
            templates: target.templates(),
            abi: target.abi(),
            registers: target.registers(),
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
            long,
            single,
            double,
            word_bits: legality.word().raw(),
            classes,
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

    /// None for a vector, a reference, an integer of over 64 bits, and a float other than `f32`
    /// and `f64`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn kind(&self, ty: Type) -> Option<Kind> {
        // Without a branch between the commonest types, which would often be mispredicted.
        match select_unpredictable(ty == Type::PTR, self.word_bits, ty.raw()) {
            bits @ ..=64 => Some(select_unpredictable(bits == 0, Kind::VOID, self.int(bits))),
            _ if ty == Type::F32 => Some(self.single),
            _ if ty == Type::F64 => Some(self.double),
            _ => ty.is_scalar_pointer().then_some(self.word),
        }
    }

    /// The kind of a parameter or a result that is known to have one.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn kind_of(&self, param: Param) -> Kind {
        self.kind(param.ty()).unwrap_or(Kind::VOID)
    }

    /// The kind of the integer with so many `bits`, from 1 to 64.
    #[inline]
    pub fn int(&self, bits: u32) -> Kind {
        select_unpredictable(bits > 32, self.long, Kind::I32).padded(bits.wrapping_neg())
    }

    /// A type that has this `kind`.
    pub fn type_of(&self, kind: Kind) -> Type {
        if kind.is_narrow() {
            Type::from_raw(kind.bits())
        } else {
            kind.scalar().ty()
        }
    }

    #[inline]
    pub fn class(&self, scalar: Scalar) -> RegClass {
        self.classes[scalar as usize]
    }

    /// The routine of the runtime that does `opcode` from an `operand` to a `result`.
    pub fn routine(&self, opcode: Opcode, result: Type, operand: Type) -> Runtime {
        Runtime::new(
            opcode,
            result,
            operand,
            self.legality.description.long_double,
        )
    }

    /// The part of the frame where instructions keep what they need for a short while. It is
    /// numbered as one more slot.
    pub fn temporary_areas(&self) -> Anchor {
        Anchor::Slot(Slot(self.function.slots.len() as u32))
    }

    /// The class of the registers that hold a `ty`, and how many it takes.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn parts(&self, ty: Type) -> (RegClass, u32) {
        if let Some(kind) = self.kind(ty) {
            return (self.class(kind.scalar()), 1 + u32::from(kind.is_split()));
        }
        let layout = self.legality.layout(ty);
        (self.target.class_of(layout.part), layout.count)
    }

    /// The parameter that the function must also return, as some conventions ask of the address of
    /// a struct result.
    pub fn returned_address(&self) -> Option<Value> {
        self.abi.struct_result?;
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
