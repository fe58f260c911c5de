//! Removes the instructions and phis whose results nothing needs.
//!
//! Marking starts from what must run and follows operands, so a cycle that only feeds itself goes
//! too. The lifetime markers of a slot go with the last use of its address.

use super::graph::Graph;
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::analysis::Cfg;
use crate::ir::{Inst, Opcode, Value};

struct Marks<'s> {
    values: &'s mut [bool],
    slots: &'s mut [bool],
    /// Marked, but their operands are not yet.
    waiting: Vec<'s, Value>,
}

impl Marks<'_> {
    fn mark(&mut self, value: Value) -> Result {
        if let Some(mark @ false) = self.values.get_mut(value.index()) {
            *mark = true;
            self.waiting.push(value)?;
        }
        Ok(())
    }

    fn mark_all_from(&mut self, graph: &Graph<'_, '_>, root: Value) -> Result {
        let is_marked = core::mem::replace(&mut self.values[root.index()], true);
        let mut first = (!is_marked).then_some(root);
        while let Some(value) = first.take().or_else(|| self.waiting.pop()) {
            let inst = &graph.insts[value.index()];
            match inst.opcode() {
                Opcode::SlotAddress => self.slots[inst.detail() as usize] = true,
                Opcode::Phi => {
                    for edge in graph.incoming(inst) {
                        self.mark(edge.value)?;
                    }
                }
                _ => {
                    for &operand in graph.operands(inst) {
                        self.mark(operand)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn is_needed(&self, value: Value, inst: &Inst) -> bool {
        match inst.opcode() {
            // An instruction keeps all its results, since they are found by their positions.
            Opcode::Result => self.values[inst.operand(0).index()],
            Opcode::LifetimeStart | Opcode::LifetimeEnd => self.slots[inst.detail() as usize],
            _ => self.values[value.index()],
        }
    }
}

pub(super) fn remove(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    let mut marks = Marks {
        values: scratch.filled(graph.value_count(), false)?,
        slots: scratch.filled(graph.slots.len(), false)?,
        waiting: Vec::new(scratch),
    };
    for &block in cfg.order {
        let mut cursor = graph.cursor(block);
        while let Some((value, inst)) = cursor.next(graph) {
            if graph.must_run(inst) {
                marks.mark_all_from(graph, value)?;
            }
        }
    }
    for &block in cfg.order {
        graph.replace_phis(block, &mut |_, phi| {
            (!marks.values[phi.index()]).then_some(Value::NONE)
        });
        let mut cursor = graph.cursor(block);
        while let Some((value, inst)) = cursor.next(graph) {
            if !marks.is_needed(value, inst) {
                graph.remove(value);
            }
        }
    }
    // Later passes need not look for the uses of slots at all.
    if !marks.slots.contains(&true) {
        graph.slots.truncate(0);
    }
    Ok(())
}
