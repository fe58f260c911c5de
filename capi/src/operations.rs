//! The numbers of operations and conditions. They are part of the interface, so new ones go last.

use dagling_targets::{FloatCondition, IntCondition, Opcode};

/// Gives an enum of the header a `decode`, from a number that C passed to the library's variant of
/// the same name, or of the one after `=`.
macro_rules! decodes {
    ($own:ident as $library:ident: $($variant:ident $(= $spelling:ident)?)*) => {
        impl $own {
            pub fn decode(number: u32) -> $crate::status::Result<$library> {
                // Does not compile if a variant is left out.
                let _ = |($(Self::$variant)|*): Self| ();
                match number {
                    $(_ if number == Self::$variant as u32 => Ok(decodes!($library: $($spelling)? $variant)),)*
                    _ => Err($crate::status::invalid(concat!("a number is not a ", stringify!($own)))),
                }
            }
        }
    };
    ($library:ident: $variant:ident $($unused:ident)?) => { $library::$variant };
}
pub(crate) use decodes;

/// An operation. The meanings are those of LLVM IR's instructions and intrinsics.
#[repr(u32)]
pub enum DaglingOperation {
    /// Integer operations on two operands. Shifting by the width or more gives poison, and dividing
    /// by zero is undefined.
    Add,
    Sub,
    Mul,
    Udiv,
    Sdiv,
    Urem,
    Srem,
    And,
    Or,
    Xor,
    Shl,
    Lshr,
    Ashr,
    Rotl,
    Rotr,
    Smin,
    Smax,
    Umin,
    Umax,
    SaddSat,
    UaddSat,
    SsubSat,
    UsubSat,
    SmulHigh,
    UmulHigh,
    /// The same, with a second result that says whether they overflow.
    SaddOverflow,
    UaddOverflow,
    SsubOverflow,
    UsubOverflow,
    SmulOverflow,
    UmulOverflow,
    /// Integer operations on one operand.
    Abs,
    Ctpop,
    Ctlz,
    Cttz,
    Bswap,
    Bitreverse,
    /// Float operations on two operands.
    Fadd,
    Fsub,
    Fmul,
    Fdiv,
    Frem,
    Copysign,
    Minnum,
    Maxnum,
    /// Float operations on one operand.
    Fneg,
    Fabs,
    Sqrt,
    Floor,
    Ceil,
    Ftrunc,
    Roundeven,
    /// Conversions.
    Trunc,
    Zext,
    Sext,
    Fptrunc,
    Fpext,
    Fptosi,
    Fptoui,
    FptosiSat,
    FptouiSat,
    Sitofp,
    Uitofp,
    Bitcast,
    Ptrtoint,
    Inttoptr,
    /// More integer operations on two operands.
    SshlSat,
    UshlSat,
    /// On one.
    Parity,
    /// Funnel shifts, on three.
    Fshl,
    Fshr,
    /// For `dagling_fixed_point`.
    SmulFix,
    UmulFix,
    SmulFixSat,
    UmulFixSat,
    SdivFix,
    UdivFix,
    SdivFixSat,
    UdivFixSat,
    /// For `dagling_three_way`.
    Scmp,
    Ucmp,
    /// More float operations on two operands.
    Minimum,
    Maximum,
    Minimumnum,
    Maximumnum,
    Pow,
    Atan2,
    /// On a float and an integer.
    Powi,
    Ldexp,
    /// On one float.
    Canonicalize,
    Cbrt,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Exp,
    Exp2,
    Exp10,
    Log,
    Log2,
    Log10,
    Rint,
    Nearbyint,
    Round,
    /// On three.
    Fma,
    Fmuladd,
    /// On one, with two results.
    Sincos,
    Modf,
    Frexp,
    /// Conversions that round.
    Lround,
    Lrint,
    /// Its operand, or any fixed value if that is poison.
    Freeze,
}

decodes!(DaglingOperation as Opcode:
    Add Sub Mul Udiv=UDiv Sdiv=SDiv Urem=URem Srem=SRem And Or Xor Shl Lshr=LShr Ashr=AShr Rotl=RotL Rotr=RotR
    Smin=SMin Smax=SMax Umin=UMin Umax=UMax SaddSat=SAddSat UaddSat=UAddSat SsubSat=SSubSat UsubSat=USubSat
    SmulHigh=SMulHigh UmulHigh=UMulHigh SaddOverflow=SAddOverflow UaddOverflow=UAddOverflow SsubOverflow=SSubOverflow
    UsubOverflow=USubOverflow SmulOverflow=SMulOverflow UmulOverflow=UMulOverflow Abs Ctpop=CtPop Ctlz Cttz
    Bswap=BSwap Bitreverse=BitReverse Fadd=FAdd Fsub=FSub Fmul=FMul Fdiv=FDiv Frem=FRem Copysign=CopySign
    Minnum=MinNum Maxnum=MaxNum Fneg=FNeg Fabs=FAbs Sqrt Floor Ceil Ftrunc=FTrunc Roundeven=RoundEven Trunc Zext=ZExt
    Sext=SExt Fptrunc=FpTrunc Fpext=FpExt Fptosi=FpToSi Fptoui=FpToUi FptosiSat=FpToSiSat FptouiSat=FpToUiSat
    Sitofp=SiToFp Uitofp=UiToFp Bitcast Ptrtoint=PtrToInt Inttoptr=IntToPtr
    SshlSat=SShlSat UshlSat=UShlSat Parity Fshl=FShl Fshr=FShr SmulFix=SMulFix UmulFix=UMulFix SmulFixSat=SMulFixSat
    UmulFixSat=UMulFixSat SdivFix=SDivFix UdivFix=UDivFix SdivFixSat=SDivFixSat UdivFixSat=UDivFixSat Scmp=SCmp
    Ucmp=UCmp Minimum Maximum Minimumnum=MinimumNum Maximumnum=MaximumNum Pow Atan2 Powi=PowI Ldexp Canonicalize
    Cbrt Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Exp Exp2 Exp10 Log Log2 Log10 Rint Nearbyint=NearbyInt Round Fma
    Fmuladd=FMulAdd Sincos=SinCos Modf Frexp Lround=LRound Lrint=LRint Freeze
);

/// A comparison of integers or pointers. Those that start with `U` are unsigned, and those with `S`
/// signed.
#[repr(u32)]
pub enum DaglingIntCondition {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

decodes!(DaglingIntCondition as IntCondition: Eq Ne Ult Ule Ugt Uge Slt Sle Sgt Sge);

/// A comparison of floats. Those that start with `O` fail on a NaN, and those that start with `U`
/// hold.
#[repr(u32)]
pub enum DaglingFloatCondition {
    Oeq,
    One,
    Olt,
    Ole,
    Ogt,
    Oge,
    Ord,
    Ueq,
    Une,
    Ult,
    Ule,
    Ugt,
    Uge,
    Uno,
    /// Never, and always.
    False,
    True,
}

decodes!(DaglingFloatCondition as FloatCondition: Oeq One Olt Ole Ogt Oge Ord Ueq Une Ult Ule Ugt Uge Uno False True);
