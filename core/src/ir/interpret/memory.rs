//! The interpreter's loads, stores and atomic operations. One thread runs, so atomic ones are
//! plain.

use super::{Frame, Host, check};
use crate::error::Result;
use crate::ir::eval::bits::{field, set_field};
use crate::ir::eval::{Operand, Operation, Output};
use crate::ir::{Access, AtomicOp, Inst, Opcode, Type, Value, eval};
use crate::support::low_mask;
use crate::{ensure, fault};

/// Bytes copied at a time.
const CHUNK: usize = 64;

/// Some bits among the words of a value.
#[derive(Clone, Copy)]
struct Bits {
    start: u32,
    width: u32,
}

impl Bits {
    fn all(ty: Type) -> Self {
        Self {
            start: 0,
            width: ty.bits(),
        }
    }

    /// The offset in bytes, the first bit and the width of each piece of at most a word.
    fn pieces(self) -> impl Iterator<Item = (u64, u32, u32)> {
        (0..self.width).step_by(64).map(move |bit| {
            (
                u64::from(bit / 8),
                self.start + bit,
                (self.width - bit).min(64),
            )
        })
    }
}

fn load(host: &mut dyn Host, address: u64, words: &mut [u64], bits: Bits) -> Result {
    for (offset, start, width) in bits.pieces() {
        let mut bytes = [0; 8];
        host.read(
            address.wrapping_add(offset),
            &mut bytes[..width.div_ceil(8) as usize],
        )?;
        set_field(
            words,
            start,
            width,
            u64::from_le_bytes(bytes) & low_mask(width),
        );
    }
    Ok(())
}

fn store(host: &mut dyn Host, address: u64, words: &[u64], bits: Bits) -> Result {
    for (offset, start, width) in bits.pieces() {
        host.write(
            address.wrapping_add(offset),
            &field(words, start, width).to_le_bytes()[..width.div_ceil(8) as usize],
        )?;
    }
    Ok(())
}

fn aligned(address: u64, inst: &Inst) -> Result<u64> {
    let is_aligned = address.is_multiple_of(Access(inst.detail()).alignment().into());
    ensure!(
        is_aligned,
        Invalid,
        "undefined behaviour: an address is not aligned as promised"
    );
    Ok(address)
}

impl Frame<'_, '_, '_> {
    pub(super) fn access_memory(&mut self, value: Value, inst: &Inst) -> Result {
        use Opcode::*;
        let address = self.word(0);
        let result = self.range(value, 1);
        match inst.opcode() {
            Load | AtomicLoad => load(
                self.host,
                aligned(address, inst)?,
                &mut self.cells[result],
                Bits::all(inst.ty()),
            ),
            Store | AtomicStore => {
                let stored = self.operand_range(1);
                let ty = self.function.type_of(inst.as_write().value);
                store(
                    self.host,
                    aligned(address, inst)?,
                    &self.operands[stored],
                    Bits::all(ty),
                )
            }
            MemCopy | MemMove => self.move_bytes(address, self.word(1), self.word(2)),
            MemSet => {
                let bytes = [self.word(1) as u8; CHUNK];
                let count = self.word(2);
                for done in (0..count).step_by(CHUNK) {
                    self.host.write(
                        address.wrapping_add(done),
                        &bytes[..(count - done).min(CHUNK as u64) as usize],
                    )?;
                }
                Ok(())
            }
            MaskedLoad | MaskedStore | Gather | Scatter => self.access_lanes(value, inst),
            CmpXchg => {
                let expected = self.operand_range(1);
                let new = self.operand_range(2);
                let bits = Bits::all(inst.ty());
                load(
                    self.host,
                    aligned(address, inst)?,
                    &mut self.cells[result.clone()],
                    bits,
                )?;
                let matches = self.cells[result] == self.operands[expected];
                self.cells_of(Value(value.0 + 1))[0] = matches.into();
                if matches {
                    store(self.host, address, &self.operands[new], bits)
                } else {
                    Ok(())
                }
            }
            AtomicRmw => {
                load(
                    self.host,
                    aligned(address, inst)?,
                    &mut self.cells[result],
                    Bits::all(inst.ty()),
                )?;
                self.update(value, inst)
            }
            _ => Err(fault!(Internal, "an operation has no meaning")),
        }
    }

    /// Copies in the direction that is safe if the places overlap.
    pub(super) fn move_bytes(&mut self, to: u64, from: u64, count: u64) -> Result {
        for done in (0..count).step_by(CHUNK) {
            let length = (count - done).min(CHUNK as u64);
            let offset = if to <= from {
                done
            } else {
                count - done - length
            };
            let bytes = &mut [0; CHUNK][..length as usize];
            self.host.read(from.wrapping_add(offset), bytes)?;
            self.host.write(to.wrapping_add(offset), bytes)?;
        }
        Ok(())
    }

    fn access_lanes(&mut self, value: Value, inst: &Inst) -> Result {
        let is_load = matches!(inst.opcode(), Opcode::MaskedLoad | Opcode::Gather);
        let is_contiguous = matches!(inst.opcode(), Opcode::MaskedLoad | Opcode::MaskedStore);
        let (mask, data) = if is_load { (1, 2) } else { (2, 1) };
        let ty = self.function.type_of(self.function.operands(inst)[data]);
        let mask = self.operand_range(mask);
        let data = self.operand_range(data);
        let result = self.range(value, 1);
        let width = ty.lane_bits();
        ensure!(
            !is_contiguous || width.is_multiple_of(8),
            Unsupported,
            "masked lanes are not whole bytes"
        );
        if is_load {
            self.cells[result.clone()].copy_from_slice(&self.operands[data.clone()]);
        }
        for lane in
            (0..ty.lanes()).filter(|&lane| field(&self.operands[mask.clone()], lane, 1) != 0)
        {
            let bits = Bits {
                start: lane * width,
                width,
            };
            let address = if is_contiguous {
                self.operands[0].wrapping_add((bits.start / 8).into())
            } else {
                self.operands[lane as usize]
            };
            if is_load {
                load(self.host, address, &mut self.cells[result.clone()], bits)?;
            } else {
                store(self.host, address, &self.operands[data.clone()], bits)?;
            }
        }
        Ok(())
    }

    /// Stores what an `AtomicRmw` makes of the old value, which is already its result.
    fn update(&mut self, value: Value, inst: &Inst) -> Result {
        use AtomicOp::*;
        let ty = inst.ty();
        let operation = Access(inst.detail()).operation();
        let result = self.range(value, 1);
        let given = self.operand_range(1);
        // After the operands go a one, and room for the new value.
        self.operands.resize(given.end + 2 * given.len(), 0)?;
        let (inputs, rest) = self.operands.split_at_mut(given.end);
        let (one, new) = rest.split_at_mut(given.len());
        one[0] = 1;
        let old = &self.cells[result];
        let given = &inputs[given];
        let order = old.iter().rev().cmp(given.iter().rev());
        let (opcode, left, right) = match operation {
            Exchange => (Opcode::Freeze, given, given),
            IncrementWrap if order.is_ge() => (Opcode::Xor, old, old),
            IncrementWrap => (Opcode::Add, old, &*one),
            DecrementWrap if order.is_gt() || old.iter().all(|&word| word == 0) => {
                (Opcode::Freeze, given, given)
            }
            DecrementWrap => (Opcode::Sub, old, &*one),
            SubIfFits if order.is_lt() => (Opcode::Freeze, old, old),
            Sub | SubIfFits => (Opcode::Sub, old, given),
            SubSaturating => (Opcode::USubSat, old, given),
            Add => (Opcode::Add, old, given),
            And | Nand => (Opcode::And, old, given),
            Or => (Opcode::Or, old, given),
            Xor => (Opcode::Xor, old, given),
            SMax => (Opcode::SMax, old, given),
            SMin => (Opcode::SMin, old, given),
            UMax => (Opcode::UMax, old, given),
            UMin => (Opcode::UMin, old, given),
            FAdd => (Opcode::FAdd, old, given),
            FSub => (Opcode::FSub, old, given),
            FMax => (Opcode::MaxNum, old, given),
            FMin => (Opcode::MinNum, old, given),
            FMaximum => (Opcode::Maximum, old, given),
            FMinimum => (Opcode::Minimum, old, given),
        };
        let operand = |position: usize| Operand {
            ty,
            words: [left, right][position],
        };
        let outputs = &mut [Output { ty, words: new }, Output::none()];
        check(eval::evaluate(
            &Operation {
                opcode,
                detail: 0,
                mask: &[],
            },
            &operand,
            outputs,
            self.scratch,
        ))?;
        if operation == Nand {
            new.iter_mut().for_each(|word| *word = !*word);
        }
        store(self.host, inputs[0], new, Bits::all(ty))
    }
}
