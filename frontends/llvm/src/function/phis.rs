//! Phis.
//!
//! Most inputs of a phi are defined after it. Rather than make a placeholder for each, the reader
//! skips the inputs, and comes back to them at the end of the body.

use super::body::Body;
use super::locals::Local;
use super::reader::FunctionReader;
use crate::attributes;
use crate::types::Ty;
use dagling_core::ensure;
use dagling_core::error::Result;
use dagling_core::ir::{Block, Function, Value};

/// A phi whose inputs are read once every name is defined.
pub(super) struct PendingPhi {
    ty: Ty,
    /// The phi of the first leaf. The others follow it.
    first: Value,
    at: usize,
}

impl Body<'_, '_, '_> {
    /// Makes a phi for each leaf, and skips the inputs.
    pub fn phi(&mut self) -> Result<Local> {
        attributes::flags(&mut self.text)?;
        let ty = self.ty()?;
        ensure!(ty != Ty::VOID, Invalid, "a phi is void");
        for position in 0..self.module.types.leaf_count(ty)? {
            let (leaf, _) = self.module.types.leaf_at(ty, position)?;
            self.tables.values.push(self.builder.phi(leaf));
        }
        let first = self.tables.values.first().copied().unwrap_or(Value::NONE);
        self.tables.phis.push(PendingPhi {
            ty,
            first,
            at: self.text.at,
        });
        while self.text.peek() == b'[' {
            self.text.skip_group()?;
            self.text.eat_operand_comma();
        }
        Ok(self.gather(ty, 0))
    }

    /// Has the current block of the text go on in `next`, where its edges will then start.
    pub fn continue_in(&mut self, next: Block) {
        let current = self.block.replace(next);
        self.builder.switch_to(next);
        match self.tables.continuations.last_mut() {
            Some((_, last)) if Some(*last) == current => *last = next,
            _ => self
                .tables
                .continuations
                .extend(current.map(|first| (first, next))),
        }
    }

    /// The block in which the text's `block` ends. The continuations must be sorted.
    fn last_part_of(&self, block: Block) -> Block {
        let all = &self.tables.continuations;
        all.binary_search_by_key(&block, |&(first, _)| first)
            .map_or(block, |position| all[position].1)
    }

    pub fn read_phi_inputs(&mut self) -> Result {
        self.tables.continuations.sort_unstable();
        for index in 0..self.tables.phis.len() {
            let PendingPhi { ty, first, at } = self.tables.phis[index];
            let start = self.tables.phi_inputs.len();
            self.text.at = at;
            while self.text.eat(b'[') {
                self.tables.values.clear();
                self.push_operand(ty)?;
                self.text.expect(b',')?;
                let block = self.block_name()?;
                let block = self.last_part_of(block);
                self.text.expect(b']')?;
                self.text.eat_operand_comma();
                let FunctionReader {
                    values, phi_inputs, ..
                } = self.tables;
                phi_inputs.extend(
                    (0..)
                        .zip(&*values)
                        .map(|(leaf, &value)| (Value(first.0 + leaf), block, value)),
                );
            }
            self.tables.phi_inputs[start..].sort_unstable();
        }
        if let Some(entry) = self.displaced_entry {
            self.builder.jump(entry);
        }
        let FunctionReader {
            phi_inputs, edges, ..
        } = self.tables;
        let renamed = |block| {
            self.displaced_entry
                .filter(|_| block == Function::ENTRY)
                .unwrap_or(block)
        };
        for inputs in phi_inputs.chunk_by(|one, other| one.0 == other.0) {
            edges.clear();
            edges.extend(
                inputs
                    .iter()
                    .map(|&(_, block, value)| (renamed(block), value)),
            );
            // A block is named once for each of its edges. Equal expressions may have become
            // distinct instructions.
            edges.dedup_by(|one, other| {
                one == other || (one.0 == other.0 && self.displaced_entry.is_some())
            });
            self.builder.set_incoming(inputs[0].0, edges);
        }
        Ok(())
    }
}
