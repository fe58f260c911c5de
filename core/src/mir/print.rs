//! Machine IR as text.

use core::fmt;

use super::{BlockId, MachineFunction, MachineInst, Role};
use crate::regalloc::{Allocation, Place, Step};
use crate::target::Selection;

/// Displays a function before allocation, or after it with the moves that it added.
pub struct Listing<'f> {
    pub function: &'f MachineFunction<'f>,
    pub allocation: Option<&'f Allocation<'f>>,
    pub target: &'f dyn Selection,
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = self.function;
        for constant in (function.first_constant..function.classes.len() as u32).map(super::VReg) {
            let recipe = MachineInst::read(function.recipe(constant));
            write!(f, "v{} = {}", constant.0, self.name(&recipe))?;
            Self::immediates(f, &recipe)?;
        }
        function.graph.block_ids().try_for_each(|block| self.block(f, block))
    }
}

impl Listing<'_> {
    fn block(&self, f: &mut fmt::Formatter<'_>, block: BlockId) -> fmt::Result {
        let function = self.function;
        write!(f, "block{}:", block.0)?;
        (0..function.param_count(block))
            .try_for_each(|index| write!(f, " v{}", function.param(block, index).vreg().0))?;
        writeln!(f)?;
        match self.allocation {
            Some(allocation) => allocation.block_steps(function, block, |step| self.step(f, step))?,
            None => function.body(block).try_for_each(|(_, inst)| self.step(f, Step::Inst(inst)))?,
        }
        for edge in function.graph.outgoing(block) {
            write!(f, "  -> block{}", function.graph.edge(edge).to.0)?;
            function.bindings(edge).try_for_each(|(_, argument)| write!(f, " v{}", argument.0))?;
            writeln!(f)?;
            if let Some(allocation) = self.allocation {
                allocation.edge_steps(function, edge).try_for_each(|step| f.write_str("  ").and(self.step(f, step)))?;
            }
        }
        Ok(())
    }

    fn step(&self, f: &mut fmt::Formatter<'_>, step: Step<'_>) -> fmt::Result {
        let registers = self.target.registers();
        let place = |f: &mut fmt::Formatter<'_>, place| match place {
            Place::Reg(reg) => write!(f, " {}", registers.name(reg)),
            Place::Spill(offset) => write!(f, " [{offset}]"),
        };
        match step {
            Step::Move { from, to, .. } => {
                f.write_str("    move").and(place(f, to)).and(place(f, from)).and(writeln!(f))
            }
            Step::Constant { vreg, to, .. } => writeln!(f, "    make {} v{}", registers.name(to), vreg.0),
            Step::Inst(inst) => {
                write!(f, "    {}.{}", self.name(&inst), 8 * inst.header.bytes())?;
                if inst.header.has(super::Header::READS_FLAGS) {
                    write!(f, ".if{}", inst.header.condition())?;
                }
                for operand in inst.operands() {
                    write!(f, " {}v{}", if operand.role() == Role::Use { "" } else { "=" }, operand.vreg().0)?;
                    if operand.is_fixed() || self.allocation.is_some() {
                        write!(f, ":{}", registers.name(operand.reg()))?;
                    }
                }
                Self::immediates(f, &inst)
            }
        }
    }

    fn name(&self, inst: &MachineInst<'_>) -> &'static str {
        self.target.rules().instruction_name(inst.header.opcode())
    }

    fn immediates(f: &mut fmt::Formatter<'_>, inst: &MachineInst<'_>) -> fmt::Result {
        inst.immediates.iter().try_for_each(|word| write!(f, " {word:#x}")).and(writeln!(f))
    }
}
