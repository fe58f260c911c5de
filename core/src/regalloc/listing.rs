//! Machine IR as text, before or after allocation, for people and for file tests.

use core::fmt::{self, Display, Formatter};

use crate::error::Result;
use crate::fault;
use crate::inspect::MachineView;
use crate::ir::{Extension, Lines};
use crate::mir::{
    Address, Allocated, Anchor, BlockId, Header, MachineFunction, MachineInst, Operand, Place,
    Pseudo, Role, Step, VReg, Visit,
};
use crate::target::Isa;

/// A function before allocation, or after it with the moves that it added.
pub struct Listing<'f> {
    pub function: &'f MachineFunction<'f>,
    pub allocation: Option<&'f dyn Allocated>,
    pub target: &'f dyn Isa,
}

impl MachineView for Listing<'_> {
    fn is_allocated(&self) -> bool {
        self.allocation.is_some()
    }

    fn word_count(&self) -> u32 {
        self.function.words.len() as u32
    }

    fn lines(&self, line: Lines<'_>) -> fmt::Result {
        let function = self.function;
        for constant in (function.first_constant..function.classes.len() as u32).map(VReg) {
            let remat = MachineInst::read(function.rematerialization(constant));
            let operands = fmt::from_fn(|f| self.operands(f, &remat, 1));
            line(
                None,
                &format_args!("v{} = {}{operands}", constant.0, self.name(&remat)),
            )?;
        }
        function
            .graph
            .block_ids()
            .try_for_each(|block| self.block(line, block))
    }
}

impl Listing<'_> {
    fn block(&self, line: Lines<'_>, block: BlockId) -> fmt::Result {
        let function = self.function;
        let params =
            (0..function.param_count(block)).map(|index| function.param(block, index).vreg());
        line(None, &format_args!("block{}:{}", block.0, list(params)))?;
        let mut positions = function.body(block).map(|(position, _)| position);
        let mut step = |step| {
            let position = if let Step::Inst(_) = step {
                positions.next()
            } else {
                None
            };
            line(position, &format_args!("    {}", self.step(step)))
        };
        match self.allocation {
            Some(allocation) => write_each(&mut step, |visit| {
                allocation.visit_block(function, block, visit)
            })?,
            None => function
                .body(block)
                .try_for_each(|(_, inst)| step(Step::Inst(inst)))?,
        }
        for edge in function.graph.outgoing(block) {
            let to = function.graph.edge(edge).to;
            let arguments =
                (0..function.param_count(to)).map(|index| function.argument(edge, index));
            line(None, &format_args!("  -> block{}{}", to.0, list(arguments)))?;
            if let Some(allocation) = self.allocation {
                let mut step = |step| line(None, &format_args!("      {}", self.step(step)));
                write_each(&mut step, |visit| {
                    allocation.visit_edge(function, edge, visit)
                })?;
            }
        }
        Ok(())
    }

    fn step(&self, step: Step<'_>) -> impl Display {
        let registers = self.target.registers();
        let place = move |place| {
            fmt::from_fn(move |f| match place {
                Place::Reg(reg) => f.write_str(registers.name(reg)),
                Place::Spill(offset) => write!(f, "[spill+{offset}]"),
            })
        };
        fmt::from_fn(move |f| match step {
            Step::Move { from, to, .. } => write!(f, "move {} {}", place(to), place(from)),
            Step::Rematerialize { vreg, to, .. } => {
                write!(f, "make {} v{}", registers.name(to), vreg.0)
            }
            Step::Inst(inst) => {
                write!(f, "{}.{}", self.name(&inst), 8 * inst.header.bytes())?;
                if inst.header.has(Header::READS_FLAGS) {
                    write!(f, ".if{}", inst.header.condition())?;
                }
                self.operands(f, &inst, 0)
            }
        })
    }

    fn name(&self, inst: &MachineInst<'_>) -> &'static str {
        if let Some(pseudo) = Pseudo::of(inst.header) {
            return pseudo.name();
        }
        let is_tied = inst.operands().any(|operand| operand.role() == Role::Tied);
        if inst.header.opcode() == Header::ENTRY.opcode() && is_tied {
            return "copy";
        }
        self.target
            .templates()
            .instruction_name(inst.header.opcode())
    }

    /// The registers after the first `skipped`, then the immediates, then the address.
    fn operands(
        &self,
        f: &mut Formatter<'_>,
        inst: &MachineInst<'_>,
        skipped: usize,
    ) -> fmt::Result {
        let address = inst.header.has(Header::HAS_ADDRESS).then(|| inst.address());
        let mut operands = inst.operands().skip(skipped);
        let address = address.map(|address| {
            let index = address.index.and_then(|_| operands.next_back());
            address.with_registers(address.base.and_then(|_| operands.next_back()), index)
        });
        operands.try_for_each(|operand| write!(f, " {}", self.operand(operand)))?;
        let immediates = inst
            .immediates
            .iter()
            .rev()
            .skip(if address.is_some() { 2 } else { 0 });
        immediates
            .rev()
            .try_for_each(|word| write!(f, " {word:#x}"))?;
        address.map_or(Ok(()), |address| self.address(f, &address))
    }

    fn operand(&self, operand: Operand) -> impl Display {
        fmt::from_fn(move |f| {
            write!(
                f,
                "{}v{}",
                if operand.role() == Role::Use { "" } else { "=" },
                operand.vreg().0
            )?;
            let is_placed = operand.is_fixed() || self.allocation.is_some();
            if operand.is_in_memory() {
                f.write_str(":memory")
            } else if is_placed {
                write!(f, ":{}", self.target.registers().name(operand.reg()))
            } else {
                Ok(())
            }
        })
    }

    fn address(&self, f: &mut Formatter<'_>, address: &Address<Operand>) -> fmt::Result {
        f.write_str(" [")?;
        match address.anchor {
            Anchor::None => Ok(()),
            Anchor::Slot(slot) => write!(f, "slot{}", slot.0),
            Anchor::Outgoing => f.write_str("outgoing"),
            Anchor::Incoming => f.write_str("incoming"),
            Anchor::Constants => f.write_str("constants"),
            Anchor::Symbol(symbol) => write!(f, "{symbol}"),
            Anchor::SymbolCell(symbol) => write!(f, "cell of {symbol}"),

            Anchor::Block(block) => write!(f, "&b{}", block.0),
        }?;
        let mut plus = if address.anchor == Anchor::None {
            ""
        } else {
            "+"
        };
        for operand in [address.base, address.index].into_iter().flatten() {
            write!(
                f,
                "{}{}",
                core::mem::replace(&mut plus, "+"),
                self.operand(operand)
            )?;
        }
        match address.index_extension {
            Extension::Any => Ok(()),
            Extension::Zero => f.write_str(" zext"),
            Extension::Sign => f.write_str(" sext"),
        }?;
        if address.shift != 0 {
            write!(f, "*{}", 1 << address.shift)?;
        }
        if address.offset == 0 && !plus.is_empty() {
            f.write_str("]")
        } else {
            write!(f, "{:+}]", address.offset)
        }
    }
}

/// Has `write` write each step that `walk` visits.
fn write_each<'f>(
    write: &mut dyn FnMut(Step<'f>) -> fmt::Result,
    walk: impl FnOnce(Visit<'_, 'f>) -> Result,
) -> fmt::Result {
    let visit = &mut |step| write(step).map_err(|_| fault!(OutputFull, "the listing is cut short"));
    walk(visit).map_err(|_| fmt::Error)
}

fn list(registers: impl Iterator<Item = VReg> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        registers
            .clone()
            .try_for_each(|vreg| write!(f, " v{}", vreg.0))
    })
}
