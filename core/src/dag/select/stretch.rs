//! Selects one [stretch](crate::mir::stretch) for the baseline tier, as a function of one block.

use super::{DagTarget, Selector};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Error, Function, Opcode, Phase, Type, Value};
use crate::mir::stretch::{LastUse, Part, Request, Selected, Work};
use crate::mir::{BlockId, Role};
use crate::options::Options;

#[inline(never)]
pub(crate) fn select_stretch<'m>(
    function: &Function<'_>,
    target: &dyn DagTarget,
    options: &Options<'_>,
    request: &Request<'_>,
    region: Region<'m>,
) -> Result<Selected<'m>, Error> {
    region.scratch(|scratch| {
        let selector = Selector::new(function, target, options, Some(request), region, scratch)
            .map_err(|fault| fault.during(Phase::Select))?;
        selector
            .stretch(request, region)
            .map_err(|fault| selector.error_for(fault))
    })
}

impl<'m> Selector<'_, 'm, '_> {
    #[inline]
    fn stretch(&mut self, request: &Request<'_>, region: Region<'m>) -> Result<Selected<'m>> {
        let outputs = self.name_outputs(request)?;
        self.matcher.out.machine.open_body(BlockId(0));
        self.work(request)?;
        self.complete(outputs, region)
    }

    /// Gives registers to what the stretch leaves for later, which obliges it to fill those.
    /// Returns how many values that is.
    #[inline(never)]
    fn name_outputs(&mut self, request: &Request<'_>) -> Result<u32> {
        let function = self.cx.function;
        let out = &mut self.matcher.out;
        let is_wanted = |value| (request.last_use)(value) == LastUse::After;
        match &request.work {
            Work::Params => {
                let params = (0..function.signature().params.len() as u32).map(Value);
                for param in params.filter(|&param| is_wanted(param)) {
                    out.register_of(param)?;
                }
                let address = request.result_address.filter(|&address| is_wanted(address));
                self.calls.result_address = match address {
                    Some(address) => Some(out.name(address, Type::PTR)?),
                    None => request
                        .result_address
                        .map(|_| out.new_registers(Type::PTR))
                        .transpose()?,
                };
            }
            Work::Instructions(range) => {
                for value in range.clone().map(Value) {
                    if is_wanted(value) && !function.inst(value).is_floating() {
                        out.register_of(value)?;
                    }
                }
            }
            Work::Constant(value) => _ = out.name(*value, function.type_of(*value))?,
            Work::TailCall(_) | Work::Return => {}
        }
        let count = out.named_count();
        out.push_named(Role::Use, 0..count)?;
        out.machine.close_group();
        Ok(count)
    }

    fn work(&mut self, request: &Request<'_>) -> Result {
        let function = self.cx.function;
        let block = function.block(request.block);
        if let (Work::TailCall(_) | Work::Return, Some(address)) =
            (&request.work, request.result_address)
        {
            self.calls.result_address = Some(self.matcher.out.name(address, Type::PTR)?);
        }
        match request.work.clone() {
            Work::Params => self.receive_params(),
            Work::Instructions(range) => {
                let is_own = |index| function.inst(Value(index)).opcode() != Opcode::Result;
                self.matcher.nodes.dag.optimize = range.clone().skip(1).any(is_own);
                self.through_dag(range, None)
            }
            Work::TailCall(call) => {
                self.translator.tail_call = call;
                self.through_dag(call.0..block.end, None)
            }
            Work::Return => self.through_dag(
                block.end..block.end,
                Some(function.terminator(request.block)),
            ),
            Work::Constant(value) => {
                let first = self.matcher.out.register_of(value)?;
                self.make_constant(value, first)
            }
        }
    }

    /// Every value that got registers after the first `outputs` is an input.
    #[inline(never)]
    fn complete(&mut self, outputs: u32, region: Region<'m>) -> Result<Selected<'m>> {
        let out = &mut self.matcher.out;
        let all = out.named_count();
        out.push_named(Role::Def, outputs..all)?;
        out.machine.close_block(BlockId(0))?;
        let code = out.machine.finish()?;
        let mut lists = [Vec::new(region), Vec::new(region)];
        for position in 0..all {
            let named = out.named(position);
            for index in 0..named.count {
                let vreg = out
                    .machine
                    .final_name(crate::mir::VReg(named.first.0 + index));
                let vreg = vreg.ok_or(crate::fault!(Internal, "a register is never defined"))?;
                lists[usize::from(position >= outputs)].push(Part {
                    value: named.value,
                    index,
                    vreg,
                })?;
            }
        }
        let [outputs, inputs] = lists.map(|list| &*list.into_slice());
        Ok(Selected {
            code,
            inputs,
            outputs,
        })
    }
}
