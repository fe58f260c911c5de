//! Common subexpression elimination (CSE) within one long block.
//!
//! A DAG shares equal nodes by itself, but a long block is cut into several DAGs, which cannot see
//! each other. This pass points the users of a repeated pure instruction at its first copy. It
//! remembers only a few recent instructions by hash, so it takes linear time and may miss some.

use crate::error::Result;
use crate::ir::{Block, BlockData, Effect, Function, Inst, Opcode, Shape, Value};

const LONG_BLOCK: u32 = 32;
const REMEMBERED: usize = 64;

pub(super) fn merge(function: &mut Function<'_>, block: Block, optimize: bool) -> Result {
    let BlockData { start, end, .. } = *function.block(block);
    // Vectorizers repeat addresses lane by lane, and the baseline tier gives their loops to the DAG
    // too.
    let has_vectors =
        || cfg!(feature = "simd") && function.body(block).any(|(_, inst)| inst.ty().is_vector());
    if end - start < LONG_BLOCK
        || function.attributes().strict_floats
        || !optimize && !has_vectors()
    {
        return Ok(());
    }
    function.region.scratch(|scratch| {
        let firsts = scratch.generated((end - start) as usize, |offset| {
            Value(start + offset as u32)
        })?;
        let recent = scratch.filled(REMEMBERED, Value::NONE)?;
        for value in (start..end).map(Value) {
            let opcode = function.inst(value).opcode();
            if function.inst(value).is_floating() || opcode == Opcode::Result {
                continue;
            }
            function.map_operands(value, |operand| {
                firsts
                    .get(operand.0.wrapping_sub(start) as usize)
                    .copied()
                    .unwrap_or(operand)
            });
            let inst = without_flags(function.inst(value));
            if opcode.effect() == Effect::Pure
                && opcode != Opcode::Freeze
                && function.result_type(&inst, 1).is_none()
            {
                let hash = inst.digest();
                let earlier = &mut recent[(hash >> 16) as usize % REMEMBERED];
                *earlier = if without_flags(function.inst(*earlier)) == inst {
                    *earlier
                } else {
                    value
                };
                // What stands for both promises only what both did.
                let shared_flags = function.inst(*earlier).detail() & function.inst(value).detail();
                function.insts[earlier.index()].set_detail(shared_flags);
                firsts[(value.0 - start) as usize] = *earlier;
            }
        }
        Ok(())
    })
}

fn without_flags(mut inst: Inst) -> Inst {
    if inst.opcode().shape() == Shape::IntBinary {
        inst.set_detail(0);
    }
    inst
}
