//! Signatures, as C spells them.

use dagling_targets::{Convention, Param, Signature};

use crate::handle::slice;
use crate::status::{DaglingStatus, Failure, LACKING_FEATURE, NULL, Result, invalid};
use crate::types::{DAGLING_TYPE_SIGNED, DAGLING_TYPE_UNSIGNED, DaglingType, decode_type};

/// The most parameters and results, together, in a signature.
pub const DAGLING_MAX_SIGNATURE: usize = 32;

/// A calling convention.
#[allow(dead_code, reason = "only C names most")]
#[repr(u32)]
pub enum DaglingConvention {
    /// The target's C convention.
    C,
    /// LLVM's `fastcc`.
    Fast,
    /// LLVM's `coldcc`.
    Cold,
    /// LLVM's `preserve_mostcc`: the callee preserves nearly all the general registers. This and the
    /// next three need the library's feature `conventions`.
    PreserveMost,
    /// LLVM's `preserve_allcc`: it also preserves float and vector registers.
    PreserveAll,
    /// LLVM's `preserve_nonecc`: it saves next to nothing.
    PreserveNone,
    /// LLVM's `tailcc`: a tail call is certain, whatever its arguments.
    Tail,
}

/// By the number of each `DaglingConvention`, as far as the library has them.
/// cbindgen:ignore
const CONVENTIONS: &[Convention] = &[
    Convention::C,
    Convention::Fast,
    Convention::Cold,
    #[cfg(feature = "conventions")]
    Convention::PreserveMost,
    #[cfg(feature = "conventions")]
    Convention::PreserveAll,
    #[cfg(feature = "conventions")]
    Convention::PreserveNone,
    #[cfg(feature = "conventions")]
    Convention::Tail,
];

fn decode_convention(number: u32) -> Result<Convention> {
    if number > DaglingConvention::Tail as u32 {
        return Err(invalid("a number is not a DaglingConvention"));
    }
    CONVENTIONS
        .get(number as usize)
        .copied()
        .ok_or(LACKING_FEATURE)
}

/// How a parameter stands for a struct. All zeros are a plain value.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DaglingPassing {
    /// Unless the alignment is zero, the parameter is a pointer to this many bytes, of which the
    /// callee gets its own copy, as with LLVM's `byval`.
    pub by_value_size: u32,
    pub by_value_alignment: u32,
    /// The parameter is the first of so many in a row that are one array, as C passes a struct of
    /// floats: some ABIs put a whole array in consecutive registers, or none of it.
    pub array_members: u16,
    /// The parameter is the address at which the callee stores a result that is too large for
    /// registers.
    pub is_struct_result: bool,
}

/// The parameters and results of a function.
#[repr(C)]
pub struct DaglingSignature {
    pub params: *const DaglingType,
    pub param_count: usize,
    pub results: *const DaglingType,
    pub result_count: usize,
    /// For a call to a variadic function, how many of the parameters it declares; otherwise zero.
    pub fixed_params: usize,
    /// Null, or one for each parameter.
    pub passing: *const DaglingPassing,
    /// A `DaglingConvention`.
    pub convention: u32,
    /// The function is variadic even though `fixed_params` is zero.
    pub is_variadic: bool,
}

fn decode_param(ty: DaglingType, passing: DaglingPassing) -> Result<Param> {
    let plain = Param::new(decode_type(
        ty & !(DAGLING_TYPE_SIGNED | DAGLING_TYPE_UNSIGNED),
    )?);
    let value = match (ty & DAGLING_TYPE_SIGNED, ty & DAGLING_TYPE_UNSIGNED) {
        (0, 0) => plain,
        (_, 0) => plain.sign_extended(),
        (0, _) => plain.zero_extended(),
        _ => return Err(invalid("a type is both signed and unsigned")),
    };
    match (passing.by_value_alignment, passing.is_struct_result) {
        (0, false) => Ok(value.leading_array(passing.array_members)),
        _ if value != Param::PTR => Err(invalid(
            "a parameter that stands for a struct is not a pointer",
        )),
        (0, true) => Ok(Param::STRUCT_RESULT),
        (alignment, false) => Param::by_value(passing.by_value_size, alignment).ok_or(invalid(
            "a struct is too large, or its alignment is not a power of two",
        )),
        _ => Err(invalid("a struct is both an argument and a result")),
    }
}

/// Gives the library's form of `signature` to `work`.
///
/// # Safety
/// The signature's arrays are null or as long as it says.
pub unsafe fn with_signature<R>(
    signature: Option<&DaglingSignature>,
    work: impl FnOnce(&Signature<'_>) -> R,
) -> Result<R> {
    let mut params = Params::new();
    // SAFETY: our caller keeps the same contract.
    Ok(work(&unsafe {
        decode_signature(signature.ok_or(NULL)?, &mut params)
    }?))
}

/// cbindgen:ignore
type Params = heapless::Vec<Param, DAGLING_MAX_SIGNATURE>;

/// # Safety
/// As for [`with_signature`].
unsafe fn decode_signature<'p>(
    given: &DaglingSignature,
    all: &'p mut Params,
) -> Result<Signature<'p>> {
    let passing_count = if given.passing.is_null() {
        0
    } else {
        given.param_count
    };
    // SAFETY: our caller vouches for the arrays.
    let (params, results, passing) = unsafe {
        (
            slice(given.params, given.param_count)?,
            slice(given.results, given.result_count)?,
            slice(given.passing, passing_count)?,
        )
    };
    let too_long = Failure::Own(
        DaglingStatus::Limit,
        "a signature passes DAGLING_MAX_SIGNATURE",
    );
    for (position, &ty) in params.iter().chain(results).enumerate() {
        let passing = passing.get(position).copied().unwrap_or_default();
        all.push(decode_param(ty, passing)?).map_err(|_| too_long)?;
    }
    let (params, results) = all.split_at(given.param_count);
    let signature =
        Signature::new(params, results).with_convention(decode_convention(given.convention)?);
    Ok(if given.fixed_params != 0 || given.is_variadic {
        signature.variadic(given.fixed_params)
    } else {
        signature
    })
}
