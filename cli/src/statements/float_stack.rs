//! Operands on the x87 stack. The core keeps no value there, so they pass through a stack slot, from
//! which the statement itself loads them.

use dagling_targets::error::{Fault, Result};
use dagling_targets::{Access, Builder, Type, Value, fault};

use super::operands::Operands;
use super::{Binding, Snippet};

const UNSOUND: Fault = fault!(
    Unsupported,
    "the operands of inline assembly on the x87 stack are not floats that start at its top"
);
const CELL_BYTES: u32 = 16;
const DEPTH: usize = 8;

#[derive(Default)]
pub struct FloatStack {
    /// By their depth.
    inputs: [Option<Value>; DEPTH],
    outputs: [Option<Type>; DEPTH],
    /// The text pops the inputs that it clobbers, and those that an output replaces.
    pub clobbered: [bool; DEPTH],
    /// The depths that some input names.
    pub named: [bool; DEPTH],
    slot: Option<Value>,
}

pub fn binding(depth: usize) -> Binding {
    Binding::Word(format!("%st({depth})"))
}

impl FloatStack {
    /// Returns its depth.
    pub fn output(&mut self, depth: Option<u8>, ty: Type) -> Result<usize> {
        let depth = depth
            .map(usize::from)
            .or(self.outputs.iter().position(Option::is_none))
            .ok_or(UNSOUND)?;
        self.outputs[depth]
            .replace(ty)
            .map_or(Ok(depth), |_| Err(UNSOUND))
    }

    /// Returns its depth.
    pub fn input(&mut self, depth: Option<usize>, value: Value) -> Result<usize> {
        let is_free = |&depth: &usize| !self.named[depth] && self.inputs[depth].is_none();
        let depth = depth.or((0..DEPTH).find(is_free)).ok_or(UNSOUND)?;
        self.inputs[depth]
            .replace(value)
            .map_or(Ok(depth), |_| Err(UNSOUND))
    }

    /// Stores the inputs, and has the statement push them, pop its outputs, and empty the stack.
    pub fn surround(&mut self, builder: &mut Builder<'_>, operands: &mut Operands) -> Result {
        let inputs = Vec::from_iter(self.inputs.iter().map_while(|&input| input));
        let outputs = Vec::from_iter(self.outputs.iter().map_while(|&output| output));
        if inputs.len() != self.inputs.iter().flatten().count()
            || outputs.len() != self.outputs.iter().flatten().count()
        {
            return Err(UNSOUND);
        }
        let cells = inputs.len().max(outputs.len()) as u32;
        if cells == 0 {
            return Ok(());
        }
        let slot = *self
            .slot
            .insert(builder.stack_slot(cells * CELL_BYTES, CELL_BYTES));
        let base = Binding::Memory(operands.address(slot));
        let access = |mnemonic: &str, ty, depth: usize| {
            let suffix = match ty {
                Type::F32 => 's',
                Type::F64 => 'l',
                Type::F80 => 't',
                _ => return Err(UNSOUND),
            };
            Ok(Snippet::new(
                &format!("{mnemonic}{suffix} {}$0", depth as u32 * CELL_BYTES),
                [base.clone()],
            ))
        };
        for (depth, &input) in inputs.iter().enumerate().rev() {
            let cell = builder.field(slot, depth as u32 * CELL_BYTES);
            builder.store(cell, input, Access::UNALIGNED);
            operands
                .before
                .push(access("fld", builder.type_of(input), depth)?);
        }
        for (depth, &ty) in outputs.iter().enumerate() {
            operands.after.push(access("fstp", ty, depth)?);
        }
        let is_popped =
            |depth: usize| self.clobbered[depth] || self.named[depth] && depth < outputs.len();
        let left = (0..inputs.len()).filter(|&depth| !is_popped(depth));
        operands
            .after
            .extend(left.map(|_| Snippet::new("fstp %st(0)", [])));
        Ok(())
    }

    /// Loads the output at `depth`, after the statement.
    pub fn result(&self, builder: &mut Builder<'_>, depth: usize) -> Result<Value> {
        let (slot, ty) = self.slot.zip(self.outputs[depth]).ok_or(UNSOUND)?;
        let cell = builder.field(slot, depth as u32 * CELL_BYTES);
        Ok(builder.load(ty, cell, Access::UNALIGNED))
    }
}
