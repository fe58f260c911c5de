//! Types, signatures, symbols and accesses, as C spells them.

use dagling_targets::{Access, Param, Signature, Symbol, Type, limits};

use crate::handle::slice;
use crate::status::{DaglingStatus, Failure, NULL, Result, invalid};

/// The type of a value. An integer's is its width, from 1 to 4,096 bits. A vector's is that of a
/// lane, plus `DAGLING_TYPE_LANES` for each lane.
pub type DaglingType = u32;

/// A truth value.
pub const DAGLING_TYPE_I1: DaglingType = 1;
pub const DAGLING_TYPE_I8: DaglingType = 8;
pub const DAGLING_TYPE_I16: DaglingType = 16;
pub const DAGLING_TYPE_I32: DaglingType = 32;
pub const DAGLING_TYPE_I64: DaglingType = 64;
pub const DAGLING_TYPE_F32: DaglingType = 0x4020;
pub const DAGLING_TYPE_F64: DaglingType = 0x4040;
pub const DAGLING_TYPE_PTR: DaglingType = 0x8000;
pub const DAGLING_TYPE_LANES: DaglingType = 0x10000;
/// In a signature, marks a narrow integer that C would call signed.
pub const DAGLING_TYPE_SIGNED: DaglingType = 0x10000000;
/// In a signature, marks a narrow integer that C would call unsigned, or a `bool`.
pub const DAGLING_TYPE_UNSIGNED: DaglingType = 0x20000000;

pub fn decode_type(ty: DaglingType) -> Result<Type> {
    let lane = match ty % DAGLING_TYPE_LANES {
        DAGLING_TYPE_F32 => Some(Type::F32),
        DAGLING_TYPE_F64 => Some(Type::F64),
        DAGLING_TYPE_PTR => Some(Type::PTR),
        bits => Type::int(bits),
    };
    let whole = if ty < DAGLING_TYPE_LANES {
        lane
    } else {
        lane.and_then(|lane| lane.vector(ty / DAGLING_TYPE_LANES))
    };
    whole.ok_or(invalid("there is no such type"))
}

/// The most parameters and results, together, in a signature.
pub const DAGLING_MAX_SIGNATURE: usize = 32;

/// The parameters and results of a function in the target's C convention.
#[repr(C)]
pub struct DaglingSignature {
    pub params: *const DaglingType,
    pub param_count: usize,
    pub results: *const DaglingType,
    pub result_count: usize,
    /// For a call to a variadic function, how many of the parameters it declares; otherwise zero.
    pub fixed_params: usize,
}

/// Gives the library's form of `signature` to `work`.
///
/// # Safety
/// The signature's arrays are null or as long as it says.
pub unsafe fn with_signature<R>(
    signature: Option<&DaglingSignature>,
    work: impl FnOnce(&Signature<'_>) -> R,
) -> Result<R> {
    let &DaglingSignature {
        params,
        param_count,
        results,
        result_count,
        fixed_params,
    } = signature.ok_or(NULL)?;
    // SAFETY: our caller vouches for the arrays.
    let (params, results) = unsafe { (slice(params, param_count)?, slice(results, result_count)?) };
    let mut all = heapless::Vec::<Param, DAGLING_MAX_SIGNATURE>::new();
    for &ty in params.iter().chain(results) {
        let param = match ty {
            _ if ty & DAGLING_TYPE_SIGNED != 0 => {
                Param::new(decode_type(ty ^ DAGLING_TYPE_SIGNED)?).sign_extended()
            }
            _ if ty & DAGLING_TYPE_UNSIGNED != 0 => {
                Param::new(decode_type(ty ^ DAGLING_TYPE_UNSIGNED)?).zero_extended()
            }
            _ => Param::new(decode_type(ty)?),
        };
        all.push(param).map_err(|_| {
            Failure::Own(
                DaglingStatus::Limit,
                "a signature passes DAGLING_MAX_SIGNATURE",
            )
        })?;
    }
    let (params, results) = all.split_at(param_count);
    let signature = Signature::new(params, results);
    Ok(work(&if fixed_params == 0 {
        signature
    } else {
        signature.variadic(fixed_params)
    }))
}

/// A function or datum outside the function being built: any number of your choice below
/// 16,777,216, with any of the `DAGLING_SYMBOL_` bits.
pub type DaglingSymbol = u32;

/// Promises that the symbol is installed with the code, or near it, so that the code can reach it
/// directly.
pub const DAGLING_SYMBOL_NEAR: DaglingSymbol = 0x10000000;
/// The symbol may be absent, and its address null.
pub const DAGLING_SYMBOL_WEAK: DaglingSymbol = 0x20000000;

const _: () = assert!(limits::SYMBOLS <= DAGLING_SYMBOL_NEAR);

pub fn decode_symbol(symbol: DaglingSymbol) -> Result<Symbol> {
    let plain = Symbol::new(symbol & !(DAGLING_SYMBOL_NEAR | DAGLING_SYMBOL_WEAK));
    let plain = plain.ok_or(Failure::Own(
        DaglingStatus::Limit,
        "a symbol's number passes the limit",
    ))?;
    let placed = if symbol & DAGLING_SYMBOL_NEAR == 0 {
        plain
    } else {
        plain.near()
    };
    Ok(if symbol & DAGLING_SYMBOL_WEAK == 0 {
        placed
    } else {
        placed.weak()
    })
}

/// The alignment of an address in bytes, a power of two, perhaps with `DAGLING_ACCESS_VOLATILE`.
pub type DaglingAccess = u32;

/// The access is performed exactly as written, and in order with other volatile ones.
pub const DAGLING_ACCESS_VOLATILE: DaglingAccess = 0x40000000;

pub fn decode_access(access: DaglingAccess) -> Result<Access> {
    match access & !DAGLING_ACCESS_VOLATILE {
        alignment if !alignment.is_power_of_two() => {
            Err(invalid("an alignment is not a power of two"))
        }
        alignment if alignment == access => Ok(Access::aligned(alignment)),
        alignment => Ok(Access::aligned(alignment).volatile()),
    }
}
