//! Intrinsics on whole vectors: reductions, masked accesses, and those that are shuffles.

use super::WRONG_ARGUMENTS;
use super::names::VectorLowering;
use crate::function::body::Body;
use dagling_core::ensure;
use dagling_core::error::Result;
use dagling_core::ir::{Access, Flags, IntCondition, Opcode, Type, UNDEFINED_LANE, Value};

impl Body<'_, '_, '_> {
    pub(super) fn vector_intrinsic(
        &mut self,
        lowering: VectorLowering,
        ty: Type,
        operands: &[Value],
        flags: Flags,
    ) -> Result {
        use VectorLowering::*;
        let lanes = ty.lanes();
        let value = match (lowering, operands) {
            (Reduce(opcode @ (Opcode::FAdd | Opcode::FMul)), &[start, vector]) => {
                if flags.contains(Flags::REASSOCIATE) {
                    let combined = self.builder.reduce(opcode, vector);
                    self.builder.apply_with(opcode, &[start, combined], flags)
                } else {
                    self.builder
                        .instruction(Opcode::ReduceOrdered, ty, operands, opcode as u32)
                }
            }
            (Reduce(opcode), &[vector]) => self.builder.reduce(opcode, vector),
            // Before LLVM 22 the alignment is an argument, and not an attribute.
            (Load(opcode), &[address, ref alignment @ .., mask, otherwise]) => {
                let access = self.masked_access(alignment, 0)?;
                self.builder
                    .instruction(opcode, ty, &[address, mask, otherwise], access.0)
            }
            (Store(opcode), &[value, address, ref alignment @ .., mask]) => {
                let access = self.masked_access(alignment, 1)?;
                self.builder
                    .instruction(opcode, Type::VOID, &[address, value, mask], access.0);
                return Ok(());
            }
            (Extract, &[vector, start]) => {
                let start = self.lane_range(vector, start, lanes)?;
                self.shuffled(vector, vector, lanes, |lane| start + lane)
            }
            (Insert, &[vector, part, start]) => {
                let count = self.builder.type_of(part).lanes();
                let start = self.lane_range(vector, start, count)?;
                let widened = self.shuffled(part, part, lanes, |lane| {
                    if lane < count {
                        lane
                    } else {
                        UNDEFINED_LANE.into()
                    }
                });
                self.shuffled(vector, widened, lanes, |lane| {
                    if (start..start + count).contains(&lane) {
                        lanes + lane - start
                    } else {
                        lane
                    }
                })
            }
            (Reverse, &[vector]) => self.shuffled(vector, vector, lanes, |lane| lanes - 1 - lane),
            (Splice | SpliceLeft | SpliceRight, &[first, second, amount]) => {
                let amount = self.immediate(amount)? as i32;
                ensure!(
                    amount.unsigned_abs() <= lanes,
                    Invalid,
                    "a splice is by more lanes than there are"
                );
                let is_from_end = amount < 0 || matches!(lowering, SpliceRight);
                let start = if is_from_end {
                    lanes - amount.unsigned_abs()
                } else {
                    amount as u32
                };
                self.shuffled(first, second, lanes, |lane| start + lane)
            }
            (Interleave, &[even, odd]) => {
                self.shuffled(even, odd, lanes, |lane| lane / 2 + lane % 2 * (lanes / 2))
            }
            (Interleave, [_, _, ..]) => self.interleaved(operands, lanes),
            (Deinterleave, &[vector]) => {
                let count = self.builder.type_of(vector).lanes() / lanes;
                for start in 0..count {
                    let piece = self.shuffled(vector, vector, lanes, |lane| count * lane + start);
                    self.tables.values.push(piece);
                }
                return Ok(());
            }
            (ExpandingLoad, &[address, mask, otherwise]) => {
                self.expanding_load(address, mask, otherwise)?
            }
            (CompressingStore, &[vector, address, mask]) => {
                return self.compressing_store(vector, address, mask, self.argument_alignment(1));
            }
            (Compress, &[vector, mask, otherwise]) => self.compressed(vector, mask, otherwise)?,
            (Steps, []) => self.steps(ty),
            (ActiveLanes, &[base, end]) => {
                let indices = ty.with_lane(self.builder.type_of(base));
                let base = self.spread(base, ty);
                let end = self.spread(end, ty);
                let steps = self.steps(indices);
                let indices = self.builder.apply(Opcode::UAddSat, &[base, steps]);
                self.builder.icmp(IntCondition::Ult, indices, end)
            }
            (FirstActiveIndex, &[vector, _]) => {
                let bits = self.nonzero_lanes(vector);
                let index = self.builder.apply(Opcode::Cttz, &[bits]);
                self.resize(index, ty, Opcode::ZExt)
            }
            (LastActiveLane, &[vector, mask, otherwise]) => {
                self.last_active_lane(vector, mask, otherwise)
            }
            (PartialSum, &[start, vector]) => {
                let count = self.builder.type_of(vector).lanes();
                ensure!(
                    count.is_multiple_of(lanes),
                    Invalid,
                    "a partial sum's lanes do not divide its operand's"
                );
                (0..count / lanes).fold(start, |sum, piece| {
                    let piece = self.shuffled(vector, vector, lanes, |lane| piece * lanes + lane);
                    self.builder.add(sum, piece)
                })
            }
            _ => return Err(WRONG_ARGUMENTS),
        };
        self.tables.values.push(value);
        Ok(())
    }

    /// The vector of `lanes` lanes that takes one from each of `vectors` in turn.
    fn interleaved(&mut self, vectors: &[Value], lanes: u32) -> Value {
        let count = vectors.len() as u32;
        let mut whole = Value::NONE;
        for (position, &vector) in (0..).zip(vectors) {
            let spread = self.shuffled(vector, vector, lanes, |lane| lane / count);
            let source = |lane| lane + lanes * u32::from(lane % count == position);
            whole = match position {
                0 => spread,
                _ => self.shuffled(whole, spread, lanes, source),
            };
        }
        whole
    }

    /// An integer with a bit for each lane of `vector`, set if the lane is not zero.
    fn nonzero_lanes(&mut self, mut vector: Value) -> Value {
        let ty = self.builder.type_of(vector);
        if ty.lane() != Type::I1 {
            let zero = self.builder.constant(ty, &[]);
            vector = self.builder.icmp(IntCondition::Ne, vector, zero);
        }
        self.builder
            .cast(Opcode::Bitcast, vector, Type::from_raw(ty.lanes()))
    }

    fn last_active_lane(&mut self, vector: Value, mask: Value, otherwise: Value) -> Value {
        let bits = self.nonzero_lanes(mask);
        let ty = self.builder.type_of(bits);
        let [zero, one, last] =
            [0, 1, i64::from(ty.bits()) - 1].map(|number| self.builder.int(ty, number));
        // Setting the lowest bit keeps the index in range when no lane is active.
        let some_bits = self.builder.or(bits, one);
        let after = self.builder.apply(Opcode::Ctlz, &[some_bits]);
        let index = self.builder.sub(last, after);
        let lane = self.builder.extract_lane(vector, index);
        let is_any_active = self.builder.icmp(IntCondition::Ne, bits, zero);
        self.builder.select(is_any_active, lane, otherwise)
    }

    fn masked_access(&self, alignment: &[Value], address_position: usize) -> Result<Access> {
        match *alignment {
            [] => Ok(Access::aligned(self.argument_alignment(address_position))),
            [bytes] => Ok(Access::aligned(self.immediate(bytes)?.max(1))),
            _ => Err(WRONG_ARGUMENTS),
        }
    }

    /// The constant `start`, if `vector` has `count` lanes from there.
    fn lane_range(&self, vector: Value, start: Value, count: u32) -> Result<u32> {
        let start = self.immediate(start)?;
        ensure!(
            start.saturating_add(count) <= self.builder.type_of(vector).lanes(),
            Invalid,
            "a part lies outside its vector"
        );
        Ok(start)
    }

    pub(super) fn shuffled(
        &mut self,
        first: Value,
        second: Value,
        lanes: u32,
        source: impl Fn(u32) -> u32,
    ) -> Value {
        self.tables.mask.clear();
        self.tables
            .mask
            .extend((0..lanes).map(|lane| source(lane) as u16));
        self.builder.shuffle(first, second, &self.tables.mask)
    }

    /// The vector of zero, one, two and so on.
    fn steps(&mut self, ty: Type) -> Value {
        let start = self.tables.values.len();
        self.tables
            .values
            .extend((0..ty.lanes()).map(|lane| self.builder.int(ty.lane(), lane.into())));
        let steps = self.builder.build_vector(ty, &self.tables.values[start..]);
        self.tables.values.truncate(start);
        steps
    }
}
