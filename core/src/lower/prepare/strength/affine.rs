//! Finds the counters of loops, and the addresses that are linear in one.

use crate::arena::{Region, Vec};
use crate::code::RelocationModel;
use crate::error::Result;
use crate::ir::{Binary, Block, Function, Inst, Opcode, Value};
use crate::lower::address::constant_offset;
use crate::mir::{Address, Anchor};
use crate::support::sign_extend;
use crate::target::Isa;
use crate::target::legality::Legality;

/// The most operations between a counter and an index, and the most constant offsets under a base.
const DEPTH: usize = 4;

/// A phi that goes up or down by a constant on each turn of its loop.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub phi: Value,
    pub header: Block,
    /// The block before the loop, and the value from there.
    pub entry: Block,
    pub start: Value,
    /// The block that goes back to the header, and the value from there.
    pub latch: Block,
    pub next: Value,
    pub step: u64,
}

/// A `PtrAdd` that is `base + scale * counter + shift_scale * shift + offset`, modulo the size of memory.
#[derive(Clone, Copy)]
pub(super) struct Indexed {
    pub value: Value,
    pub counter: Counter,
    pub base: Value,
    pub scale: u64,
    /// `Value::NONE` if there is no such term.
    pub shift: Value,
    pub shift_scale: u64,
    pub offset: u64,
}

impl Indexed {
    /// Addresses with one key differ by constants. The counter comes first.
    pub fn key(&self) -> (Value, Value, Value, u64, u64) {
        (
            self.counter.phi,
            self.base,
            self.shift,
            self.scale,
            self.shift_scale,
        )
    }
}

fn number(function: &Function<'_>, value: Value) -> Option<u64> {
    let bits = function.small_constant(value)?;
    Some(sign_extend(bits, function.type_of(value).bits()) as u64)
}

fn counter(function: &Function<'_>, phi: Value) -> Option<Counter> {
    let inst = function
        .insts
        .get(phi.index())
        .filter(|inst| inst.opcode() == Opcode::Phi)?;
    let &[one, other] = function.incoming(inst) else {
        return None;
    };
    [[one, other], [other, one]]
        .into_iter()
        .find_map(|[entry, latch]| {
            let next = function.inst(latch.value);
            let Binary { left, right } = next.as_binary();
            (next.opcode() == Opcode::Add && left == phi && entry.block != latch.block)
                .then_some(())?;
            Some(Counter {
                phi,
                header: inst.as_phi().block,
                entry: entry.block,
                start: entry.value,
                latch: latch.block,
                next: latch.value,
                step: number(function, right)?,
            })
        })
}

/// The operand of `inst` that may be linear in a counter, if `inst` is then so too.
pub(super) fn toward_counter(function: &Function<'_>, inst: &Inst) -> Option<Value> {
    let Binary { left, right } = inst.as_binary();
    match inst.opcode() {
        Opcode::Mul | Opcode::Shl => number(function, right).map(|_| left),
        _ if !inst.is_sum() && inst.opcode() != Opcode::Sub => None,
        _ if counter(function, right).is_some() && counter(function, left).is_none() => Some(right),
        _ => Some(left),
    }
}

fn indexed(
    function: &Function<'_>,
    legality: &Legality,
    value: Value,
    inst: &Inst,
) -> Option<Indexed> {
    let sum = inst.as_pointer_sum();
    (function.type_of(sum.index) == legality.word()).then_some(())?;
    let mut index = sum.index;
    let mut scale = u64::from(sum.stride);
    let mut offset = 0u64;
    let mut shift = (Value::NONE, 0);
    for _ in 0..DEPTH {
        let inst = function.inst(index);
        let Some(next) = toward_counter(function, &inst) else {
            break;
        };
        let Binary { left, right } = inst.as_binary();
        let other = if next == left { right } else { left };
        let mut other_scale = scale;
        match inst.opcode() {
            Opcode::Mul => scale = scale.wrapping_mul(number(function, right)?),
            Opcode::Shl => scale = scale.checked_shl(number(function, right)?.try_into().ok()?)?,
            opcode => {
                let negated = if next == left {
                    &mut other_scale
                } else {
                    &mut scale
                };
                if opcode == Opcode::Sub {
                    *negated = negated.wrapping_neg();
                }
                match number(function, other) {
                    Some(number) => offset = offset.wrapping_add(number.wrapping_mul(other_scale)),
                    None if shift.0 == Value::NONE => shift = (other, other_scale),
                    None => return None,
                }
            }
        }
        index = next;
    }
    let counter = counter(function, index)?;
    let mut base = sum.base;
    for _ in 0..DEPTH {
        let Some((inner, more)) = constant_offset(function, legality, base) else {
            break;
        };
        base = inner;
        offset = offset.wrapping_add(more);
    }
    Some(Indexed {
        value,
        counter,
        base,
        scale,
        shift: shift.0,
        shift_scale: shift.1,
        offset,
    })
}

/// Whether an access can add up `address` for nothing.
fn is_free(target: &dyn Isa, address: &Indexed, has_offset: bool) -> bool {
    let shape = Address {
        base: Some(()),
        index: Some(()),
        shift: address.scale.trailing_zeros() as u8,
        ..Address::at(Anchor::None, has_offset.into())
    };
    address.scale.is_power_of_two()
        && address.scale <= 8
        && target.fits_address(&shape, address.scale as u32, RelocationModel::Static)
}

/// The addresses that are linear in a counter, of the groups in which some take an instruction of their own.
/// They are in the order of their keys.
pub(super) fn costly_addresses<'s>(
    function: &Function<'_>,
    legality: &Legality,
    target: &dyn Isa,
    scratch: Region<'s>,
) -> Result<&'s mut [Indexed]> {
    let mut addresses = Vec::new(scratch);
    let mut is_any_costly = false;
    for (index, inst) in (0..).zip(function.insts.iter()) {
        if inst.opcode() == Opcode::PtrAdd
            && !inst.ty().is_vector()
            && !inst.as_pointer_sum().index.is_inline()
            && let Some(address) = indexed(function, legality, Value(index), &inst)
        {
            is_any_costly |= !is_free(target, &address, address.offset != 0);
            addresses.push(address)?;
        }
    }
    let mut kept = 0;
    if is_any_costly {
        crate::support::sort_by(&mut addresses, |one, other| {
            (one.key(), one.value) < (other.key(), other.value)
        });
        let mut start = 0;
        while let Some(first) = addresses.get(start).copied() {
            let length = addresses[start..]
                .iter()
                .take_while(|other| other.key() == first.key())
                .count();
            let group = start..start + length;
            let has_offsets = addresses[group.clone()]
                .iter()
                .any(|other| other.offset != first.offset);
            if !is_free(target, &first, has_offsets) {
                addresses.copy_within(group, kept);
                kept += length;
            }
            start += length;
        }
    }
    Ok(&mut addresses.into_slice()[..kept])
}
