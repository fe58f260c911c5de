//! Turns variables into SSA values, and removes aliases.
//!
//! Reading a variable that its block has not set gives a placeholder. When the function is finished and every edge is
//! known, each placeholder becomes the value from the one predecessor, or a phi of the values from several, which may
//! make further placeholders. Phis that merge only one value are then removed.

use super::{Block, Builder, Edge, Function, Inst, Opcode, Type, Value, Variable};
use crate::arena::{List, Map, Owner, Region, Span};
use crate::error::Result;
use crate::{ensure, fault};

/// A placeholder for what a variable holds when a block starts.
#[derive(Clone, Copy)]
struct Unknown {
    variable: Variable,
    block: Block,
    placeholder: Value,
}

pub(super) struct Variables<'a> {
    types: List<'a, Type>,
    /// The latest value of each variable in each block.
    assignments: Map<'a, Value>,
    unknowns: List<'a, Unknown>,
}

impl Owner for Variables<'_> {
    fn region(&self) -> Region<'_> {
        self.types.region()
    }
}

impl<'a> Variables<'a> {
    pub(super) fn new(region: Region<'a>) -> Self {
        Self { types: List::new(region), assignments: Map::new(region), unknowns: List::new(region) }
    }

    fn type_of(&self, variable: Variable) -> Result<Type> {
        self.types.get(variable.index()).copied().ok_or(fault!(Invalid, "a variable is not of this function"))
    }

    /// The place of the value of `variable` in `block`. A new one holds `Value::NONE`.
    fn value_in(&mut self, variable: Variable, block: Block) -> Result<&mut Value> {
        let position = self.assignments.intern([variable.0, block.0], Value::NONE)?;
        Ok(&mut self.assignments[position])
    }
}

/// Variables.
impl Builder<'_> {
    /// A new variable of `ty`. Until it is [`set`](Self::set), its value is undefined.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.attempt(Variable::NONE, |builder| {
            ensure!(ty != Type::VOID, Invalid, "a variable is void");
            builder.variables.types.push(ty).map(Variable)
        })
    }

    /// The value that `variable` was last set to, on whichever path leads here.
    pub fn get(&mut self, variable: Variable) -> Value {
        self.attempt(Value::NONE, |builder| builder.latest(variable, builder.open_block()?))
    }

    /// Gives `variable` a new value from here on.
    pub fn set(&mut self, variable: Variable, value: Value) {
        self.attempt((), |builder| {
            let ty = builder.variables.type_of(variable)?;
            ensure!(builder.type_of(value) == ty, Invalid, "a variable is set to a value of another type");
            *builder.variables.value_in(variable, builder.open_block()?)? = value;
            Ok(())
        });
    }

    fn latest(&mut self, variable: Variable, block: Block) -> Result<Value> {
        let ty = self.variables.type_of(variable)?;
        let place = self.variables.value_in(variable, block)?;
        if *place != Value::NONE {
            return Ok(*place);
        }
        let placeholder = self.function.push(alias(ty, Value::NONE))?;
        *place = placeholder;
        self.has_aliases = true;
        self.variables.unknowns.push(Unknown { variable, block, placeholder })?;
        Ok(placeholder)
    }

    pub(super) fn resolve_names(&mut self) -> Result {
        if !self.variables.unknowns.is_empty() {
            self.make_phis()?;
            self.remove_trivial_phis()?;
        }
        if self.has_aliases { remove_aliases(&mut self.function) } else { Ok(()) }
    }

    /// Settles each placeholder. The phis are not yet on their blocks' lists.
    fn make_phis(&mut self) -> Result {
        let predecessors = Predecessors::new(&self.function, self.variables.types.region())?;
        let mut next = 0;
        while let Some(&Unknown { variable, block, placeholder }) = self.variables.unknowns.get(next) {
            let ty = self.type_of(placeholder);
            self.function.insts[placeholder.index()] = match *predecessors.of(block) {
                [] => Inst::new(Opcode::Undef, ty, [0; 3]),
                [only] => alias(ty, self.latest(variable, only)?),
                ref several => {
                    let inputs = self.function.edges.filled(several.len(), Edge { block, value: Value::NONE })?;
                    for (position, &block) in several.iter().enumerate() {
                        self.function.edges[inputs][position] = Edge { block, value: self.latest(variable, block)? };
                    }
                    Inst::new(Opcode::Phi, ty, [inputs.0, Value::NONE.0, block.0])
                }
            };
            next += 1;
        }
        Ok(())
    }

    /// Makes an alias of each phi whose inputs are itself and one other value, and gives the rest to their blocks.
    fn remove_trivial_phis(&mut self) -> Result {
        // Each round undoes about one level of loops. What is left after the last is correct, only not minimal.
        const ROUNDS: usize = 8;
        let (function, unknowns) = (&mut self.function, &self.variables.unknowns);
        for round in 0..ROUNDS {
            let mut has_changed = false;
            for index in 0..unknowns.len() {
                // Placeholders are made against the flow of control for a far use, and along it for near ones.
                let index = if round % 2 == 0 { unknowns.len() - 1 - index } else { index };
                has_changed |= simplify_phi(function, unknowns[index].placeholder)?;
            }
            if !has_changed {
                break;
            }
        }
        for Unknown { block, placeholder, .. } in unknowns.iter() {
            if function.inst(placeholder).opcode() == Opcode::Phi {
                let next = core::mem::replace(&mut function.blocks[block.index()].first_phi, placeholder);
                function.insts[placeholder.index()].words[1] = next;
            }
        }
        Ok(())
    }
}

fn alias(ty: Type, target: Value) -> Inst {
    Inst::new(Opcode::Alias, ty, [target.0, 0, 0])
}

fn simplify_phi(function: &mut Function<'_>, phi: Value) -> Result<bool> {
    let inst = function.inst(phi);
    if inst.opcode() != Opcode::Phi {
        return Ok(false);
    }
    let mut only = phi;
    for position in 0..function.incoming(&inst).len() {
        match follow(function, function.edges[Span(inst.words[0].0)][position].value)? {
            input if input == phi || input == only => {}
            input if only == phi => only = input,
            _ => return Ok(false),
        }
    }
    function.insts[phi.index()] = alias(inst.ty(), only);
    Ok(true)
}

/// What `start` stands for. Each alias on the way is pointed straight at that. A cycle, which only unreachable code can
/// hold, is undefined.
fn follow(function: &mut Function<'_>, start: Value) -> Result<Value> {
    let target = |function: &Function<'_>, value: Value| {
        function.insts.get(value.index()).filter(|inst| inst.opcode() == Opcode::Alias).map(|inst| inst.words[0])
    };
    // Brent's method: a mark that moves after each power of two steps is met again if there is a cycle.
    let (mut end, mut mark, mut steps) = (start, start, 0usize);
    while let Some(next) = target(function, end) {
        ensure!(next != Value::NONE, Invalid, "a placeholder is never bound");
        if next == mark {
            function.insts[end.index()] = Inst::new(Opcode::Undef, function.type_of(end), [0; 3]);
            break;
        }
        (end, steps) = (next, steps + 1);
        if steps.is_power_of_two() {
            mark = end;
        }
    }
    let mut value = start;
    while let Some(next) = target(function, value) {
        function.insts[value.index()].words[0] = end;
        value = next;
    }
    Ok(end)
}

fn remove_aliases(function: &mut Function<'_>) -> Result {
    let values = (0..function.value_count() as u32).map(Value);
    values.clone().try_for_each(|value| follow(function, value).map(drop))?;
    for value in values.clone() {
        function.map_operands(value, |insts, operand| match insts.get(operand.index()) {
            Some(inst) if inst.opcode() == Opcode::Alias => inst.words[0],
            _ => operand,
        });
    }
    function.resolve_notes();
    for value in values {
        if function.insts[value.index()].opcode() == Opcode::Alias {
            function.insts[value.index()] = Inst::NOP;
        }
    }
    Ok(())
}

/// The distinct predecessors of every block, in order.
struct Predecessors<'t> {
    /// Where each block's list starts in `blocks`, and where the last ends.
    starts: &'t [u32],
    blocks: &'t [Block],
}

impl<'t> Predecessors<'t> {
    fn new(function: &Function<'_>, region: Region<'t>) -> Result<Self> {
        let count = function.block_count();
        let latest = region.filled(count, Block::NONE)?;
        let mut each_edge = |visit: &mut dyn FnMut(Block, Block)| {
            latest.fill(Block::NONE);
            for from in (0..count as u32).rev().map(Block) {
                let is_new = |to: &Block| core::mem::replace(&mut latest[to.index()], from) != from;
                function.successors(from).filter(is_new).for_each(|to| visit(from, to));
            }
        };
        let starts = region.filled(count + 1, 0u32)?;
        each_edge(&mut |_, to| starts[to.index()] += 1);
        (1..=count).for_each(|index| starts[index] += starts[index - 1]);
        let blocks = region.filled(starts[count] as usize, Block::NONE)?;
        each_edge(&mut |from, to| {
            starts[to.index()] -= 1;
            blocks[starts[to.index()] as usize] = from;
        });
        Ok(Self { starts, blocks })
    }

    fn of(&self, block: Block) -> &'t [Block] {
        &self.blocks[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}
