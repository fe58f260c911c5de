//! Address modes: folds the arithmetic that computes an address into the access itself.
//!
//! Most processors add a base, a scaled index and an offset for free. [`fold`] starts from a plain
//! base register and absorbs one operation at a time, for as long as the target still has such an
//! address. For `p + (i << 2) + 8` on x86-64 the steps are:
//!
//! ```text
//! [(p + (i << 2)) + 8]  ->  [(p + (i << 2)), +8]  ->  [p, (i << 2), +8]  ->  [p, i * 4, +8]
//! ```
//!
//! Every step keeps the address the same, so folding may stop anywhere. The operations are seen
//! through the trait [`Terms`], so they can be nodes of a DAG or instructions of the IR.

use crate::error::Result;
use crate::ir::{Extension, Function, Inst, Opcode, Value};
use crate::mir::{Address, Anchor};
use crate::support::sign_extend;
use crate::target::legality::Legality;

/// The most operations that one address absorbs.
const DEPTH: usize = 8;
/// The greatest shift of an index on any target.
const LONGEST_SHIFT: u8 = 4;

/// How a value is computed, as far as an address cares.
#[derive(Clone, Copy)]
pub enum Term<V> {
    /// A sum that the target's own addition of an offset would get right.
    Sum {
        left: V,
        right: V,
    },
    Shift {
        value: V,
        amount: V,
    },
    Extension {
        narrow: V,
        extension: Extension,
    },
    Other,
}

/// What [`fold`] asks about the values that an address is computed from.
pub trait Terms {
    type Value: Copy + Eq;

    fn term(&self, value: Self::Value) -> Term<Self::Value>;

    /// The number that `value` is, if it is a constant that fits an offset.
    fn offset(&self, value: Self::Value) -> Option<i32>;

    /// The place in the frame or the symbol that `value` is the address of, and the offset from it.
    fn anchor(&mut self, value: Self::Value) -> Result<Option<(Anchor, i32)>>;

    /// Whether other code wants `value` in a register. Folding it would then only keep its operands
    /// alive for longer.
    fn is_computed_anyway(&self, value: Self::Value) -> bool;

    /// Whether `value` is made from nothing, so that keeping it alive costs no register.
    fn is_rematerializable(&self, value: Self::Value) -> bool;

    /// Whether the access can have an address of this shape.
    fn fits(&self, address: &Address<()>) -> bool;
}

/// The richest address of the target that equals `sum`. If `must_fold`, the instruction is there to
/// compute `sum` itself, so its top operation is absorbed whoever else wants it.
#[inline]
pub fn fold<T: Terms>(terms: &mut T, sum: T::Value, must_fold: bool) -> Result<Address<T::Value>> {
    let mut best = Address {
        base: Some(sum),
        ..Address::at(Anchor::None, 0)
    };
    for _ in 0..DEPTH {
        let is_forced = must_fold && best.base == Some(sum);
        let mut richer =
            absorb_base(terms, best, is_forced)?.filter(|address| terms.fits(&address.shape()));
        if richer.is_none() && best.index.is_some() && best.index_extension == Extension::Any {
            richer = absorb_index(terms, best).filter(|address| terms.fits(&address.shape()));
            if richer.is_none() && best.shift == 0 {
                let swapped = Address {
                    base: best.index,
                    index: best.base,
                    ..best
                };
                richer = absorb_base(terms, swapped, false)?
                    .filter(|address| terms.fits(&address.shape()));
            }
        }
        let Some(richer) = richer else { break };
        best = richer;
    }
    Ok(best)
}

#[cfg_attr(feature = "speed", inline(always))]
fn absorb_base<T: Terms>(
    terms: &mut T,
    address: Address<T::Value>,
    is_forced: bool,
) -> Result<Option<Address<T::Value>>> {
    let Some(base) = address.base else {
        return Ok(None);
    };
    let is_wanted = || !is_forced && terms.is_computed_anyway(base);
    Ok(match terms.term(base) {
        Term::Shift { value, amount } => {
            let shift = terms
                .offset(amount)
                .filter(|shift| (1..=LONGEST_SHIFT.into()).contains(shift));
            let shift = shift.filter(|_| address.has_plain_index() && !is_wanted());
            shift.map(|shift| Address {
                base: address.index,
                index: Some(value),
                shift: shift as u8,
                ..address
            })
        }
        Term::Extension { .. } if address.has_plain_index() && address.index.is_some() => {
            absorb_index(
                terms,
                Address {
                    base: address.index,
                    index: Some(base),
                    ..address
                },
            )
        }
        Term::Sum { left, right } => match terms.offset(right) {
            Some(offset) if !is_wanted() || terms.is_rematerializable(left) => {
                address.offset.checked_add(offset).map(|offset| Address {
                    base: Some(left),
                    offset,
                    ..address
                })
            }
            None if !is_wanted() && address.index.is_none() => Some(Address {
                base: Some(left),
                index: Some(right),
                ..address
            }),
            _ => None,
        },
        Term::Other if address.anchor == Anchor::None => terms
            .anchor(base)?
            .and_then(|(anchor, offset)| address.anchored_at(anchor, offset)),
        Term::Extension { .. } | Term::Other => None,
    })
}

fn absorb_index<T: Terms>(terms: &T, address: Address<T::Value>) -> Option<Address<T::Value>> {
    let index = address.index?;
    match terms.term(index) {
        Term::Extension { narrow, extension } => Some(Address {
            index: Some(narrow),
            index_extension: extension,
            ..address
        }),
        Term::Shift { value, amount } => {
            let shift = u8::try_from(terms.offset(amount)?)
                .ok()?
                .checked_add(address.shift)?;
            (shift <= LONGEST_SHIFT).then_some(Address {
                index: Some(value),
                shift,
                ..address
            })
        }
        Term::Sum { left, right } if !terms.is_computed_anyway(index) => {
            let scaled = terms.offset(right)?.checked_mul(1 << address.shift)?;
            Some(Address {
                index: Some(left),
                offset: address.offset.checked_add(scaled)?,
                ..address
            })
        }
        Term::Sum { .. } | Term::Other => None,
    }
}

/// The pointer and the bytes, if `value` is a scalar pointer plus a constant that an access can add
/// instead.
#[cfg_attr(feature = "speed", inline(always))]
pub fn constant_offset(
    function: &Function<'_>,
    legality: &Legality,
    value: Value,
) -> Option<(Value, u64)> {
    constant_step(function, legality, &function.inst(value))
}

/// The same, for the instruction that makes the value.
#[cfg_attr(feature = "speed", inline(always))]
pub fn constant_step(
    function: &Function<'_>,
    legality: &Legality,
    inst: &Inst,
) -> Option<(Value, u64)> {
    let sum = inst.as_pointer_sum();
    let can_fold = legality.description.offsets_wrap || sum.stays_in_object;
    if inst.opcode() != Opcode::PtrAdd || inst.ty().is_vector() || !can_fold {
        return None;
    }
    let elements = match function.insts.get(sum.index.index()) {
        Some(index) => (index.opcode() == Opcode::Const)
            .then(|| sign_extend(index.bits(), index.ty().bits()))?,
        None => sum.index.inline_number()?.into(),
    };
    Some((sum.base, (elements as u64).wrapping_mul(sum.stride.into())))
}
