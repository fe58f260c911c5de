//! Which intrinsic a name means.

use crate::function::records::RecordKind;
use crate::mnemonics::Mnemonic;
use dagling_core::ir::Opcode;

#[derive(Clone, Copy)]
pub struct Intrinsic {
    pub(super) lowering: Lowering,
    /// It sees the rounding mode, and raises exceptions.
    pub(super) is_constrained: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Lowering {
    Operation(Opcode),
    /// A hint or a note, whose arguments are not even read.
    Nothing,
    /// What older LLVM has for `#dbg_value` and its like.
    Record(RecordKind),
    Site {
        is_patchpoint: bool,
    },
    /// The first argument.
    Identity,
    Constant(u64),
    IsConstant,
    ObjectSize,
    Lifetime(Opcode),
    /// A copy or a fill.
    Block {
        opcode: Opcode,
        is_inline: bool,
    },
    PointerMask,
    LoadRelative,
    FromHalfBits,
    ToHalfBits,
    SignallingCompare,
    CarrylessProduct,
    RoundedTruncation,
    SinCosPi,
    FillWithPattern,
    Vector(VectorLowering),
    Target(&'static dagling_core::ir::Intrinsic),
    /// One of these of the target's, by the `elementtype` of an argument.
    ByElementType(&'static [dagling_core::ir::Intrinsic]),
}

#[derive(Clone, Copy)]
pub(super) enum VectorLowering {
    Reduce(Opcode),
    /// `MaskedLoad` or `Gather`.
    Load(Opcode),
    /// `MaskedStore` or `Scatter`.
    Store(Opcode),
    Extract,
    Insert,
    Reverse,
    Splice,
    SpliceLeft,
    SpliceRight,
    Interleave,
    Deinterleave,
    Steps,
    ActiveLanes,
    FirstActiveIndex,
    LastActiveLane,
    PartialSum,
    ExpandingLoad,
    CompressingStore,
    Compress,
}

impl Intrinsic {
    pub fn named(name: &[u8], of_target: &'static [dagling_core::ir::Intrinsic]) -> Option<Self> {
        let own = || super::target::lowering(of_target, name).or_else(|| fallback(name));
        Self::common(name).or_else(|| {
            Some(Self {
                lowering: own()?,
                is_constrained: false,
            })
        })
    }

    pub fn is_trap(self) -> bool {
        matches!(
            self.lowering,
            Lowering::Operation(Opcode::Trap | Opcode::DebugTrap)
        )
    }

    fn common(name: &[u8]) -> Option<Self> {
        let name = without_types(name.strip_prefix(b"llvm.")?);
        let name = name.strip_prefix(b"experimental.").unwrap_or(name);
        let Some(name) = name.strip_prefix(b"constrained.") else {
            return Some(Self {
                lowering: lowering(name)?,
                is_constrained: false,
            });
        };
        let lowering = match (operation(name), Mnemonic::of(name)) {
            (Some(opcode), _) => Lowering::Operation(opcode),
            (
                _,
                Some(Mnemonic::Binary(opcode) | Mnemonic::Cast(opcode) | Mnemonic::Compare(opcode)),
            ) => Lowering::Operation(opcode),
            _ if name == b"fcmps" => Lowering::SignallingCompare,
            _ => return None,
        };
        Some(Self {
            lowering,
            is_constrained: true,
        })
    }

    pub fn reads_arguments(self) -> bool {
        !matches!(self.lowering, Lowering::Nothing | Lowering::Record(_))
    }

    pub(crate) fn record(self) -> Option<RecordKind> {
        if let Lowering::Record(kind) = self.lowering {
            Some(kind)
        } else {
            None
        }
    }
}

/// Drops the suffixes, such as `.v4i32.p0`, that say at which types an intrinsic is used.
fn without_types(name: &[u8]) -> &[u8] {
    let starts_type = |dot: &usize| {
        matches!(
            name[*dot..],
            [b'.', b'i' | b'f' | b'p' | b'v' | b'a', b'0'..=b'9', ..]
                | [b'.', b'b', b'f', b'1', b'6', ..]
                | [b'.', b's', b'_', ..]
                | [b'.', b's', b'l', b'_', ..]
        )
    };
    &name[..(0..name.len()).find(starts_type).unwrap_or(name.len())]
}

/// What an intrinsic does if the target has no rule for it.
fn fallback(name: &[u8]) -> Option<Lowering> {
    match name {
        b"llvm.x86.sse2.pause" => Some(Lowering::Nothing),
        // Zero is the documented answer of a machine that cannot tell.
        b"llvm.readsteadycounter" => Some(Lowering::Constant(0)),
        _ => None,
    }
}

fn lowering(name: &[u8]) -> Option<Lowering> {
    use Lowering::*;
    Some(match name {
        b"lifetime.start" => Lifetime(Opcode::LifetimeStart),
        b"lifetime.end" => Lifetime(Opcode::LifetimeEnd),
        b"memcpy" => Block {
            opcode: Opcode::MemCopy,
            is_inline: false,
        },
        b"memcpy.inline" => Block {
            opcode: Opcode::MemCopy,
            is_inline: true,
        },
        b"memmove" => Block {
            opcode: Opcode::MemMove,
            is_inline: false,
        },
        b"memset" => Block {
            opcode: Opcode::MemSet,
            is_inline: false,
        },
        b"memset.inline" => Block {
            opcode: Opcode::MemSet,
            is_inline: true,
        },
        b"dbg.declare" | b"dbg.value" | b"dbg.assign" | b"dbg.addr" => {
            Record(RecordKind::named(&name[4..])?)
        }
        b"dbg.label" => Nothing,
        b"stackmap" => Site {
            is_patchpoint: false,
        },
        b"patchpoint" | b"patchpoint.void" => Site {
            is_patchpoint: true,
        },
        b"assume"
        | b"noalias.scope.decl"
        | b"invariant.end"
        | b"var.annotation"
        | b"pseudoprobe" => Nothing,
        b"va_end" | b"donothing" | b"sideeffect" | b"fake.use" => Nothing,
        b"expect"
        | b"expect.with.probability"
        | b"annotation"
        | b"ptr.annotation"
        | b"ssa.copy" => Identity,
        b"threadlocal.address" | b"launder.invariant.group" | b"strip.invariant.group" => Identity,
        b"invariant.start" | b"get.dynamic.area.offset" => Constant(0),
        b"allow.runtime.check" | b"allow.ubsan.check" | b"widenable.condition" => Constant(1),
        b"is.constant" => IsConstant,
        b"objectsize" => ObjectSize,
        b"ptrmask" => PointerMask,
        b"load.relative" => LoadRelative,
        b"convert.from.fp16" => FromHalfBits,
        b"convert.to.fp16" => ToHalfBits,
        b"clmul" => CarrylessProduct,
        b"fptrunc.round" => RoundedTruncation,
        b"sincospi" => SinCosPi,
        b"memset.pattern" => FillWithPattern,
        _ => {
            return operation(name)
                .map(Operation)
                .or_else(|| vector_lowering(name).map(Vector));
        }
    })
}

fn vector_lowering(name: &[u8]) -> Option<VectorLowering> {
    use VectorLowering::*;
    Some(match name {
        b"masked.load" => Load(Opcode::MaskedLoad),
        b"masked.gather" => Load(Opcode::Gather),
        b"masked.store" => Store(Opcode::MaskedStore),
        b"masked.scatter" => Store(Opcode::Scatter),
        b"vector.extract" => Extract,
        b"vector.insert" => Insert,
        b"vector.reverse" => Reverse,
        b"vector.splice" => Splice,
        b"vector.splice.left" => SpliceLeft,
        b"vector.splice.right" => SpliceRight,
        [stem @ .., b'2'..=b'8'] if stem == b"vector.interleave" => Interleave,
        [stem @ .., b'2'..=b'8'] if stem == b"vector.deinterleave" => Deinterleave,
        b"masked.expandload" => ExpandingLoad,
        b"masked.compressstore" => CompressingStore,
        b"vector.compress" => Compress,
        b"stepvector" => Steps,
        b"get.active.lane.mask" => ActiveLanes,
        b"cttz.elts" => FirstActiveIndex,
        b"vector.extract.last.active" => LastActiveLane,
        b"vector.partial.reduce.add" => PartialSum,
        _ => Reduce(reduction(name.strip_prefix(b"vector.reduce.")?)?),
    })
}

fn reduction(name: &[u8]) -> Option<Opcode> {
    use Opcode::*;
    Some(match name {
        b"add" => Add,
        b"mul" => Mul,
        b"and" => And,
        b"or" => Or,
        b"xor" => Xor,
        b"smin" => SMin,
        b"smax" => SMax,
        b"umin" => UMin,
        b"umax" => UMax,
        b"fadd" => FAdd,
        b"fmul" => FMul,
        b"fmin" => MinNum,
        b"fmax" => MaxNum,
        b"fminimum" => Minimum,
        b"fmaximum" => Maximum,
        _ => return None,
    })
}

fn operation(name: &[u8]) -> Option<Opcode> {
    use Opcode::*;
    Some(match name {
        b"abs" => Abs,
        b"ctpop" => CtPop,
        b"ctlz" => Ctlz,
        b"cttz" => Cttz,
        b"bswap" => BSwap,
        b"bitreverse" => BitReverse,
        b"fshl" => FShl,
        b"fshr" => FShr,
        b"smin" => SMin,
        b"smax" => SMax,
        b"umin" => UMin,
        b"umax" => UMax,
        b"scmp" => SCmp,
        b"ucmp" => UCmp,
        b"sadd.sat" => SAddSat,
        b"uadd.sat" => UAddSat,
        b"ssub.sat" => SSubSat,
        b"usub.sat" => USubSat,
        b"sshl.sat" => SShlSat,
        b"ushl.sat" => UShlSat,
        b"sadd.with.overflow" => SAddOverflow,
        b"uadd.with.overflow" => UAddOverflow,
        b"ssub.with.overflow" => SSubOverflow,
        b"usub.with.overflow" => USubOverflow,
        b"smul.with.overflow" => SMulOverflow,
        b"umul.with.overflow" => UMulOverflow,
        b"smul.fix" => SMulFix,
        b"umul.fix" => UMulFix,
        b"smul.fix.sat" => SMulFixSat,
        b"umul.fix.sat" => UMulFixSat,
        b"sdiv.fix" => SDivFix,
        b"udiv.fix" => UDivFix,
        b"sdiv.fix.sat" => SDivFixSat,
        b"udiv.fix.sat" => UDivFixSat,
        b"fabs" => FAbs,
        b"copysign" => CopySign,
        b"canonicalize" => Canonicalize,
        b"minnum" => MinNum,
        b"maxnum" => MaxNum,
        b"minimum" => Minimum,
        b"maximum" => Maximum,
        b"minimumnum" => MinimumNum,
        b"maximumnum" => MaximumNum,
        b"fma" => Fma,
        b"fmuladd" => FMulAdd,
        b"sqrt" => Sqrt,
        b"cbrt" => Cbrt,
        b"sin" => Sin,
        b"cos" => Cos,
        b"tan" => Tan,
        b"asin" => Asin,
        b"acos" => Acos,
        b"atan" => Atan,
        b"atan2" => Atan2,
        b"sinh" => Sinh,
        b"cosh" => Cosh,
        b"tanh" => Tanh,
        b"sincos" => SinCos,
        b"exp" => Exp,
        b"exp2" => Exp2,
        b"exp10" => Exp10,
        b"log" => Log,
        b"log2" => Log2,
        b"log10" => Log10,
        b"pow" => Pow,
        b"powi" => PowI,
        b"ldexp" => Ldexp,
        b"frexp" => Frexp,
        b"modf" => Modf,
        b"floor" => Floor,
        b"ceil" => Ceil,
        b"trunc" => FTrunc,
        b"rint" => Rint,
        b"nearbyint" => NearbyInt,
        b"round" => Round,
        b"roundeven" => RoundEven,
        b"lround" | b"llround" => LRound,
        b"lrint" | b"llrint" => LRint,
        b"fptosi.sat" => FpToSiSat,
        b"fptoui.sat" => FpToUiSat,
        b"is.fpclass" => IsFpClass,
        b"arithmetic.fence" => Freeze,
        b"va_start" => VaStart,
        b"va_copy" => VaCopy,
        b"stacksave" | b"stackaddress" => StackSave,
        b"stackrestore" => StackRestore,
        b"frameaddress" => FrameAddress,
        b"returnaddress" => ReturnAddress,
        b"trap" | b"ubsantrap" => Trap,
        b"debugtrap" => DebugTrap,
        b"readcyclecounter" => CycleCounter,
        b"prefetch" => Prefetch,
        _ => return None,
    })
}
