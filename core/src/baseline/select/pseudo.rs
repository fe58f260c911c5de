//! The operations that become the core's own [pseudo-instructions](crate::mir::Pseudo).

use super::{Machine, Selector};
use crate::baseline::Leaf;
use crate::error::Result;
use crate::ir::{Inst, Opcode, Param, Value};
use crate::lower::pseudo::{self, Tier};
use crate::mir::{Draft, FrameNeeds, RegClass, VReg};

struct Operands<'p, 'f, 's, M> {
    selector: &'p mut Selector<'f, 's, M>,
    inputs: &'p [Value],
    /// The temporaries of the results follow this one.
    first_output: VReg,
}

impl<M: Machine> Tier for Operands<'_, '_, '_, M> {
    fn input(&mut self, position: usize) -> VReg {
        let leaf = self.selector.leaf(self.inputs[position]);
        self.selector.in_register(leaf).vreg()
    }

    fn output(&mut self, position: usize) -> VReg {
        VReg(self.first_output.0 + position as u32)
    }

    fn unread(&mut self, class: RegClass) -> Result<VReg> {
        Ok(self.selector.machine.temporary(class))
    }

    fn needs(&mut self) -> &mut FrameNeeds {
        self.selector.machine.needs()
    }

    fn push(&mut self, draft: &mut Draft) -> Result {
        let (header, operands, immediates) = draft.parts()?;
        // Nothing else reads an operand for this instruction of the IR, so all that ends here dies.
        self.selector
            .machine
            .instruction(header, operands, immediates, u32::MAX);
        Ok(())
    }
}

impl<M: Machine> Selector<'_, '_, M> {
    /// False if an operand or a result is a vector.
    #[inline(never)]
    pub(super) fn pseudo(&mut self, value: Value, inst: &Inst) -> Result<bool> {
        let cx = self.cx;
        pseudo::check_types(cx.function, cx.legality, inst)?;
        let inputs = cx.function.operands(inst);
        let results = || (0..).map_while(|position| cx.function.result_type(inst, position));
        let mut types = results().chain(inputs.iter().map(|&input| cx.function.type_of(input)));
        if types.any(|ty| cx.kind(ty).is_none()) {
            return Ok(false);
        }
        let kinds =
            |ty| [ty, pseudo::held_as(cx.legality, ty)].map(|ty| cx.kind_of(Param::new(ty)));
        let first_output = self.machine.lives().next_temporary();
        results().for_each(|ty| _ = self.temporary(kinds(ty)[1]));
        let operands = &mut Operands {
            selector: self,
            inputs,
            first_output,
        };
        pseudo::write(cx.function, cx.target, inst, operands)?;

        for (position, [own, held]) in (0..).zip(results().map(kinds)) {
            let to = self.wanted(VReg(value.0 + position), own);
            let output = Leaf::register(VReg(first_output.0 + position), held);
            if own == held || to.is_none() {
                self.assign(to, output);
            } else {
                self.cast(Opcode::Trunc, to, output);
            }
        }
        Ok(true)
    }
}
