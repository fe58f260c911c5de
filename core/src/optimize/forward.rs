//! Gives a load the value that an earlier access has left at its address, and drops a store of what
//! is there already.
//!
//! Each access records what its bytes hold, for the blocks that it dominates. Nothing is struck out
//! when memory changes. A later access that finds a record instead searches back to it along every
//! path, through a list of the instructions that write memory. The search gives up at the first
//! that may change those bytes, or when its budget is spent.

use core::ops::Range;

use super::alias::{Aliases, Place, Root, writes_memory};
use super::graph::Graph;
use super::scoped::ScopedTable;
use super::slots::is_plain;
use crate::arena::{List, Region, Vec};
use crate::error::Result;
use crate::ir::analysis::{Cfg, Subtree};
use crate::ir::{Block, Inst, Opcode, Value};
use crate::support::mix;

/// The most edges and writes that one search looks at.
const BUDGET: usize = 64;

/// The bytes at an address held `value`, before the write at `position` in `block`.
#[derive(Clone, Copy)]
struct Record {
    base: Value,
    offset: i32,
    value: Value,
    block: Block,
    position: u32,
}

#[derive(Clone, Copy)]
struct BlockWrites {
    start: u32,
    end: u32,
    /// The access whose search came by last.
    searched_for: Value,
}

pub(super) struct Memory<'s> {
    aliases: Aliases<'s>,
    /// Those of each block are together, in order.
    writes: List<'s, Value>,
    blocks: &'s mut [BlockWrites],
    records: ScopedTable<'s, Record>,
    waiting: Vec<'s, Block>,
    /// The current block, and its next write.
    block: Block,
    position: u32,
}

impl<'s> Memory<'s> {
    pub fn new(graph: &Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'s>) -> Result<Self> {
        let none = BlockWrites {
            start: 0,
            end: 0,
            searched_for: Value::NONE,
        };
        let blocks = scratch.filled(graph.block_count(), none)?;
        let mut writes = List::new(scratch);
        for &block in cfg.order {
            blocks[block.index()].start = writes.len() as u32;
            let mut cursor = graph.cursor(block);
            while let Some((value, inst)) = cursor.next(graph) {
                if writes_memory(graph, inst) {
                    writes.push(value)?;
                }
            }
            blocks[block.index()].end = writes.len() as u32;
        }
        Ok(Self {
            aliases: Aliases::new(graph, cfg, scratch)?,
            writes,
            blocks,
            records: ScopedTable::new(graph.value_count() / 8, scratch)?,
            waiting: Vec::new(scratch),
            block: Block::NONE,
            position: 0,
        })
    }

    pub fn enter(&mut self, block: Block, subtree: Subtree) {
        self.records.enter(subtree);
        self.block = block;
        self.position = self.blocks[block.index()].start;
    }

    /// Takes the next instruction of the block that is not pure, and may remove it.
    pub fn visit(
        &mut self,
        graph: &mut Graph<'_, '_>,
        cfg: &Cfg<'_>,
        access: Value,
        inst: &Inst,
    ) -> Result {
        let is_write = self.writes.get(self.position as usize) == Some(&access);
        let place = (graph.place_of(inst, 0)).filter(|place| {
            matches!(inst.opcode(), Opcode::Load | Opcode::Store) && !place.access.is_volatile()
        });
        // Offsets are kept in 32 bits, which have all of a narrower address.
        let is_near = |place: &Place| {
            graph.machine.word.bits() == 32 || i32::try_from(place.offset as i64).is_ok()
        };
        let Some(place) = place.filter(is_near) else {
            self.position += u32::from(is_write);
            return Ok(());
        };
        let offset = place.offset as i32;
        let hash = mix(mix(0, place.base.0), offset as u32);
        let record = (self.records).find(hash, &mut |record| {
            (record.base, record.offset) == (place.base, offset)
        });

        let mut value = if is_write {
            inst.as_write().value
        } else {
            access
        };
        if let Some(record) = record
            && if is_write {
                record.value == value
            } else {
                can_give(graph, record.value, inst)
            }
            && self.is_unchanged(graph, cfg, access, &place, &record)?
        {
            if is_write {
                graph.remove(access);
            } else {
                value = match u64::from(graph.bytes_of(graph.type_of(record.value))) > place.bytes {
                    true => graph.extract(record.value, 0, inst.ty(), access),
                    false => graph.reinterpret(record.value, inst.ty(), access),
                };
                graph.replace(access, value);
            }
        }
        self.position += u32::from(is_write);
        let record = Record {
            base: place.base,
            offset,
            value,
            block: self.block,
            position: self.position,
        };
        self.records.insert(hash, record)
    }

    /// Whether `place` is known to be the same at `access` as it was at `record`.
    fn is_unchanged(
        &mut self,
        graph: &Graph<'_, '_>,
        cfg: &Cfg<'_>,
        access: Value,
        place: &Place,
        record: &Record,
    ) -> Result<bool> {
        if place.access.is_read_only() && !matches!(place.root, Root::Slot(_)) {
            return Ok(true);
        }
        let mut spent = 0;
        let mut block = self.block;
        let mut end = self.position;
        self.waiting.clear();
        let is_unchanged = loop {
            let (start, earlier) = match block == record.block {
                true => (record.position, &[][..]),
                false => (self.blocks[block.index()].start, cfg.predecessors(block)),
            };
            let cost = (end - start) as usize + earlier.len();
            if spent + cost > BUDGET {
                break false;
            }
            spent += cost;
            if self.may_write(graph, start..end, place) {
                break false;
            }
            for &block in earlier {
                let searched_for = &mut self.blocks[block.index()].searched_for;
                if core::mem::replace(searched_for, access) != access {
                    self.waiting.push(block)?;
                }
            }
            match self.waiting.pop() {
                Some(next) => block = next,
                None => break true,
            }
            end = self.blocks[block.index()].end;
        };
        graph.region.burn(spent).map(|()| is_unchanged)
    }

    fn may_write(&self, graph: &Graph<'_, '_>, positions: Range<u32>, place: &Place) -> bool {
        positions.rev().any(|position| {
            let write = graph.inst(self.writes[position as usize]);
            write.opcode() != Opcode::Nop && self.aliases.may_write(graph, &write, place)
        })
    }
}

/// Whether the result of `load` can be had from `held`, which starts at the same address.
fn can_give(graph: &Graph<'_, '_>, held: Value, load: &Inst) -> bool {
    let from = graph.type_of(held);
    let [has, wants] = [from, load.ty()].map(|ty| graph.bytes_of(ty));
    let is_simple = |ty| is_plain(ty) && !ty.is_vector() && ty.bits() <= 64;
    from == load.ty()
        || is_simple(from)
            && is_simple(load.ty())
            && (has == wants || has > wants && from.is_scalar_int())
}
