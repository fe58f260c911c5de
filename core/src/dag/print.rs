//! The DAG as text, a live node to a line.

use core::fmt;

use super::node::Source;
use super::{CallInfo, Dag, Node, Val};
use crate::inspect::DagView;
use crate::ir::{Effect, Opcode, Param, Type};

impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "t{}{}",
            self.index(),
            if self.result() == 0 { "" } else { ".1" }
        )
    }
}

impl fmt::Display for Dag<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (value, _) in self.live_nodes() {
            writeln!(
                f,
                "  {}",
                fmt::from_fn(|f| self.write_node(value.index(), true, f))
            )?;
        }
        Ok(())
    }
}

impl DagView for Dag<'_> {
    fn node_count(&self) -> usize {
        self.len()
    }

    fn is_live(&self, node: usize) -> bool {
        Dag::is_live(self, node)
    }

    fn operand_node(&self, node: usize, position: usize) -> Option<usize> {
        self.operands(self.node(Val::new(node, 0)))
            .get(position)
            .map(|operand| operand.index())
    }

    fn write_node(&self, position: usize, names: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = Val::new(position, 0);
        let node = self.node(value);
        if names {
            write!(f, "{value} = ")?;
        }
        f.write_str(node.opcode.name())?;
        if node.ty != Type::VOID {
            write!(f, " {}", node.ty)?;
        }
        for (position, operand) in self.operands(node).iter().enumerate().filter(|_| names) {
            write!(f, "{} {operand}", if position == 0 { "" } else { "," })?;
        }
        self.write_aux(node, f)
    }

    fn replacements(&self, old: usize) -> [usize; 2] {
        Dag::replacements(self, Val::new(old, 0)).map(Val::index)
    }
}

impl Dag<'_> {
    fn write_aux(&self, node: &Node, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Opcode::*;
        match node.opcode {
            Const => self
                .words(node)
                .iter()
                .try_for_each(|word| write!(f, " {word:#x}")),
            Shuffle => write!(f, " {:?}", self.mask(node)),
            ICmp => write!(f, " {:?}", node.int_condition()),
            FCmp => write!(f, " {:?}", node.float_condition()),
            Global => write!(f, " {}{:+}", node.symbol(), node.symbol_offset()),

            Argument => write!(f, " as {}", self::Param::from_raw(node.aux).ty()),
            Call => write!(f, " tail {:?}", CallInfo::from_raw(node.aux).tail),
            Reduce | ReduceOrdered => write!(f, " {}", Opcode::from_raw(node.detail()).name()),
            opcode if opcode.effect() == Effect::Reads || matches!(opcode, Store | StoreTrunc) => {
                write!(
                    f,
                    " [{}, align {}]",
                    node.memory_type(),
                    node.access().alignment()
                )
            }
            Input => match Source::from_raw(node.aux) {
                Source::Part(value, 0) => write!(f, " v{}", value.0),
                Source::Part(value, part) => write!(f, " v{}.{part}", value.0),
                Source::Register(_) => Ok(()),
            },
            Export => Ok(()),
            Part | CallResult | SlotAddress => write!(f, " #{}", node.aux),
            _ if node.aux != 0 => write!(f, " #{}", node.aux),
            _ => Ok(()),
        }
    }
}
