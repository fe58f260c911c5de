//! Types, symbols and accesses, as C spells them.

use core::ops::BitOr;

use dagling_targets::{Access, Symbol, Type, limits};

use crate::status::{DaglingStatus, Failure, Result, invalid};

/// The type of a value. An integer's is its width, from 1 to 4,096 bits. A vector's is that of a
/// lane, plus `DAGLING_TYPE_LANES` for each lane.
pub type DaglingType = u32;

/// No type. Only `dagling_type_of` gives it.
pub const DAGLING_TYPE_VOID: DaglingType = 0;
/// A truth value.
pub const DAGLING_TYPE_I1: DaglingType = 1;
pub const DAGLING_TYPE_I8: DaglingType = 8;
pub const DAGLING_TYPE_I16: DaglingType = 16;
pub const DAGLING_TYPE_I32: DaglingType = 32;
pub const DAGLING_TYPE_I64: DaglingType = 64;
pub const DAGLING_TYPE_I128: DaglingType = 128;
pub const DAGLING_TYPE_F16: DaglingType = 0x4010;
pub const DAGLING_TYPE_BF16: DaglingType = 0x5010;
pub const DAGLING_TYPE_F32: DaglingType = 0x4020;
pub const DAGLING_TYPE_F64: DaglingType = 0x4040;
/// x87's `long double`.
pub const DAGLING_TYPE_F80: DaglingType = 0x4050;
pub const DAGLING_TYPE_F128: DaglingType = 0x4080;
/// Add the number of an address space, below 1,024, for a pointer into that.
pub const DAGLING_TYPE_PTR: DaglingType = 0x8000;
/// WebAssembly's references.
pub const DAGLING_TYPE_EXTERNREF: DaglingType = 0xC000;
pub const DAGLING_TYPE_FUNCREF: DaglingType = 0xC001;
pub const DAGLING_TYPE_LANES: DaglingType = 0x10000;
/// In a signature, marks a narrow integer that C would call signed.
pub const DAGLING_TYPE_SIGNED: DaglingType = 0x10000000;
/// In a signature, marks a narrow integer that C would call unsigned, or a `bool`.
pub const DAGLING_TYPE_UNSIGNED: DaglingType = 0x20000000;

/// The lanes whose numbers are neither widths nor pointers.
/// cbindgen:ignore
const NAMED_TYPES: [(DaglingType, Type); 8] = [
    (DAGLING_TYPE_F32, Type::F32),
    (DAGLING_TYPE_F64, Type::F64),
    (DAGLING_TYPE_F16, Type::F16),
    (DAGLING_TYPE_BF16, Type::BF16),
    (DAGLING_TYPE_F80, Type::F80),
    (DAGLING_TYPE_F128, Type::F128),
    (DAGLING_TYPE_EXTERNREF, Type::EXTERNREF),
    (DAGLING_TYPE_FUNCREF, Type::FUNCREF),
];

pub fn decode_type(ty: DaglingType) -> Result<Type> {
    let number = ty % DAGLING_TYPE_LANES;
    let named = || {
        NAMED_TYPES
            .iter()
            .find(|named| named.0 == number)
            .map(|named| named.1)
    };
    let lane = Type::int(number)
        .or_else(|| Type::pointer(number.wrapping_sub(DAGLING_TYPE_PTR)))
        .or_else(named);
    let whole = if ty < DAGLING_TYPE_LANES {
        lane
    } else {
        lane.and_then(|lane| lane.vector(ty / DAGLING_TYPE_LANES))
    };
    whole.ok_or(invalid("there is no such type"))
}

pub fn encode_type(ty: Type) -> DaglingType {
    let lane = ty.lane();
    let number = match NAMED_TYPES.iter().find(|named| named.1 == lane) {
        Some(named) => named.0,
        None if lane.is_pointer() => DAGLING_TYPE_PTR + lane.raw() - Type::PTR.raw(),
        None => lane.lane_bits(),
    };
    number
        + if ty.is_vector() {
            ty.lanes() * DAGLING_TYPE_LANES
        } else {
            0
        }
}

/// The union of the `meanings` of `bits`, unless one has none.
pub fn decode_bits<T: Copy + Default + BitOr<Output = T>>(
    bits: u32,
    meanings: &[(u32, T)],
    complaint: &'static str,
) -> Result<T> {
    let mut union = T::default();
    let mut unknown = bits;
    for &(bit, meaning) in meanings.iter().filter(|(bit, _)| bits & bit != 0) {
        union = union | meaning;
        unknown &= !bit;
    }
    if unknown == 0 {
        Ok(union)
    } else {
        Err(invalid(complaint))
    }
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

pub fn encode_symbol(symbol: Symbol) -> DaglingSymbol {
    let near = if symbol.is_near() {
        DAGLING_SYMBOL_NEAR
    } else {
        0
    };
    let weak = if symbol.is_weak() {
        DAGLING_SYMBOL_WEAK
    } else {
        0
    };
    symbol.index() | near | weak
}

/// The alignment of an address in bytes, a power of two, perhaps with `DAGLING_ACCESS_VOLATILE`.
/// `dagling_in_region` and `dagling_read_only` add to one.
pub type DaglingAccess = u32;

/// The access is performed exactly as written, and in order with other volatile ones.
pub const DAGLING_ACCESS_VOLATILE: DaglingAccess = 0x40000000;

/// Marks an access with promises, whose other bits are those of an `Access`. No alignment has two
/// bits.
/// cbindgen:ignore
const HAS_PROMISES: DaglingAccess = 0xA0000000;

/// `access`, with a promise to `dagling_optimize` that no access in another region touches the same
/// bytes. The numbers are yours to choose, but zero is no region, and may overlap any.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_in_region(access: DaglingAccess, region: u8) -> DaglingAccess {
    decode_access(access).map_or(access, |access| HAS_PROMISES | access.in_region(region).0)
}

/// `access`, with a promise to `dagling_optimize` that the bytes which a load reads do not change
/// while the function runs, not even in what it calls.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_read_only(access: DaglingAccess) -> DaglingAccess {
    decode_access(access).map_or(access, |access| HAS_PROMISES | access.read_only().0)
}

pub fn decode_access(access: DaglingAccess) -> Result<Access> {
    match access & !DAGLING_ACCESS_VOLATILE {
        bits if bits & !Access::PLAIN_BITS.0 == HAS_PROMISES => {
            let promised = Access(bits & Access::PLAIN_BITS.0);
            Ok(if bits == access {
                promised
            } else {
                promised.volatile()
            })
        }
        alignment if !alignment.is_power_of_two() => {
            Err(invalid("an alignment is not a power of two"))
        }
        alignment if alignment == access => Ok(Access::aligned(alignment)),
        alignment => Ok(Access::aligned(alignment).volatile()),
    }
}
