//! Turns a scalar function into Cranelift's IR: its blocks, constants and calls. `None` is for what
//! has no translation.

use cranelift_codegen::ir::{
    self as clif, AbiParam, BlockArg, InstBuilder, StackSlotData, StackSlotKind, types,
};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Switch};
use dagling_core::ir::{Extension, Inst};
use dagling_targets::{Block, Function, Opcode, Param, Signature, Type, Value};

use super::GLOBALS;

pub(super) struct Translator<'f> {
    pub function: &'f Function<'f>,
    pub builder: FunctionBuilder<'f>,
    values: Vec<Option<clif::Value>>,
    blocks: Vec<clif::Block>,
}

pub(super) fn function(function: &Function<'_>) -> Option<clif::Function> {
    function.signature().fixed_params.is_none().then_some(())?;
    let mut translated =
        clif::Function::with_name_signature(Default::default(), signature(&function.signature())?);
    for slot in function.slots() {
        (slot.alignment <= 16).then_some(())?;
        let data = StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            slot.size,
            slot.alignment.ilog2() as u8,
        );
        translated.create_sized_stack_slot(data);
    }
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut translated, &mut context);
    let blocks = (0..function.block_count())
        .map(|_| builder.create_block())
        .collect();
    Translator {
        function,
        builder,
        values: vec![None; function.value_count()],
        blocks,
    }
    .blocks()?;
    Some(translated)
}

/// A `bool` is a byte that holds zero or one.
pub(super) fn type_of(ty: Type) -> Option<clif::Type> {
    match ty {
        Type::I1 | Type::I8 => Some(types::I8),
        Type::I16 => Some(types::I16),
        Type::I32 => Some(types::I32),
        Type::I64 | Type::PTR => Some(types::I64),
        Type::F32 => Some(types::F32),
        Type::F64 => Some(types::F64),
        _ => None,
    }
}

fn signature(signature: &Signature<'_>) -> Option<clif::Signature> {
    let param = |param: &Param| {
        let plain = AbiParam::new(type_of(param.ty()).filter(|_| param.copied_bytes().is_none())?);
        // Cranelift does not tell a variadic callee that there are floats.
        (signature.fixed_params.is_none() || !param.ty().is_float()).then_some(
            match param.extension() {
                Extension::Any => plain,
                Extension::Zero => plain.uext(),
                Extension::Sign => plain.sext(),
            },
        )
    };
    let [params, returns] = [signature.params, signature.results]
        .map(|list| list.iter().map(param).collect::<Option<_>>());
    Some(clif::Signature {
        params: params?,
        returns: returns?,
        call_conv: CallConv::SystemV,
    })
}

/// Each reachable block comes after one that leads to it, and so after those that dominate it.
fn search_order(function: &Function<'_>) -> Vec<Block> {
    let mut order = vec![];
    let mut is_seen = vec![false; function.block_count()];
    let mut work = vec![Function::ENTRY];
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut is_seen[block.index()], true) {
            order.push(block);
            work.extend(
                function
                    .successors(block)
                    .collect::<Vec<_>>()
                    .into_iter()
                    .rev(),
            );
        }
    }
    order
}

impl Translator<'_> {
    fn blocks(mut self) -> Option<()> {
        let function = self.function;
        let order = search_order(self.function);
        self.builder
            .append_block_params_for_function_params(self.blocks[0]);
        self.values
            .iter_mut()
            .zip(self.builder.block_params(self.blocks[0]))
            .for_each(|(value, &param)| *value = Some(param));
        for &block in &order {
            for (phi, inst) in function.phis(block) {
                self.values[phi.index()] = Some(
                    self.builder
                        .append_block_param(self.blocks[block.index()], type_of(inst.ty())?),
                );
            }
        }
        for &block in &order {
            self.builder.switch_to_block(self.blocks[block.index()]);
            for (value, inst) in function.body(block) {
                let results = match inst.opcode() {
                    Opcode::Result | Opcode::LifetimeStart | Opcode::LifetimeEnd => vec![],
                    Opcode::Call => {
                        let [callee, arguments @ ..] = function.operands(&inst) else {
                            return None;
                        };
                        self.call(
                            *callee,
                            &function.signature_of(function.call_site(&inst)),
                            arguments,
                        )?
                    }
                    _ => self.operation(&inst)?,
                };
                self.values[value.index()..]
                    .iter_mut()
                    .zip(results)
                    .for_each(|(value, result)| *value = Some(result));
            }
            self.terminator(block)?;
        }
        Some(())
    }

    fn terminator(&mut self, block: Block) -> Option<()> {
        let function = self.function;
        let inst = self.function.terminator(block);
        let operands = self.values(function.operands(&inst))?;
        let targets = function.successors(block).collect::<Vec<_>>();
        match inst.opcode() {
            Opcode::Return => _ = self.builder.ins().return_(&operands),
            Opcode::Unreachable => _ = self.builder.ins().trap(clif::TrapCode::unwrap_user(1)),
            Opcode::Jump => self.jump(block, targets[0])?,
            Opcode::Branch => {
                let taken = self.arguments(block, targets[0])?;
                let other = self.arguments(block, targets[1])?;
                let [if_true, if_false] = [0, 1].map(|side| self.blocks[targets[side].index()]);
                self.builder
                    .ins()
                    .brif(operands[0], if_true, &taken, if_false, &other);
            }
            Opcode::Switch => {
                // A `Switch` passes no arguments, so a target with phis gets a block before it.
                let mut detours: Vec<(Block, clif::Block)> = vec![];
                let mut entry_of = |target: Block| match detours
                    .iter()
                    .find(|detour| detour.0 == target)
                {
                    Some(detour) => detour.1,
                    None if function.phis(target).next().is_none() => self.blocks[target.index()],
                    None => detours.push_mut((target, self.builder.create_block())).1,
                };
                let mut switch = Switch::new();
                let default = entry_of(targets[0]);
                for case in function.cases(&inst) {
                    switch.set_entry(
                        function.small_constant(case.value)?.into(),
                        entry_of(case.block),
                    );
                }
                switch.emit(&mut self.builder, operands[0], default);
                for (target, detour) in detours {
                    self.builder.switch_to_block(detour);
                    self.jump(block, target)?;
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn jump(&mut self, from: Block, to: Block) -> Option<()> {
        let arguments = self.arguments(from, to)?;
        self.builder.ins().jump(self.blocks[to.index()], &arguments);
        Some(())
    }

    fn arguments(&mut self, from: Block, to: Block) -> Option<Vec<BlockArg>> {
        let function = self.function;
        function
            .phis(to)
            .map(|(_, phi)| {
                self.value(function.incoming_from(&phi, from)?)
                    .map(BlockArg::Value)
            })
            .collect()
    }

    pub fn values(&mut self, values: &[Value]) -> Option<Vec<clif::Value>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// A constant is made at each use, as Cranelift's front ends do.
    fn value(&mut self, value: Value) -> Option<clif::Value> {
        let inst = self.function.inst(value);
        let ty = type_of(inst.ty())?;
        let bits = if inst.opcode() == Opcode::Undef {
            0
        } else {
            inst.bits()
        };
        Some(match inst.opcode() {
            Opcode::Const | Opcode::Undef if ty == types::F32 => {
                self.builder.ins().f32const(f32::from_bits(bits as u32))
            }
            Opcode::Const | Opcode::Undef if ty == types::F64 => {
                self.builder.ins().f64const(f64::from_bits(bits))
            }
            Opcode::Const | Opcode::Undef => self.builder.ins().iconst(ty, bits as i64),
            Opcode::SlotAddress => {
                self.builder
                    .ins()
                    .stack_addr(ty, clif::StackSlot::from_u32(inst.detail()), 0)
            }
            Opcode::Global => self.address_of(&inst),
            _ => self.values.get(value.index()).copied()??,
        })
    }

    fn name(&mut self, namespace: u32, index: u32) -> clif::ExternalName {
        clif::ExternalName::User(
            self.builder
                .func
                .declare_imported_user_function(clif::UserExternalName { namespace, index }),
        )
    }

    fn address_of(&mut self, global: &Inst) -> clif::Value {
        let name = self.name(GLOBALS, global.symbol().index());
        let colocated = global.symbol().is_near();
        let symbol = self
            .builder
            .create_global_value(clif::GlobalValueData::Symbol {
                name,
                offset: 0.into(),
                colocated,
                tls: false,
            });
        let address = self.builder.ins().symbol_value(types::I64, symbol);
        if global.bits() == 0 {
            return address;
        }
        let offset = self.builder.ins().iconst(types::I64, global.bits() as i64);
        self.builder.ins().iadd(address, offset)
    }

    fn call(
        &mut self,
        callee: Value,
        types: &Signature<'_>,
        arguments: &[Value],
    ) -> Option<Vec<clif::Value>> {
        let inst = self.function.inst(callee);
        let arguments = self.values(arguments)?;
        if inst.opcode() == Opcode::Global && inst.bits() == 0 {
            return self.call_named((GLOBALS, inst.symbol().index()), types, &arguments);
        }
        let callee = self.value(callee)?;
        let signature = self.builder.import_signature(signature(types)?);
        let call = self
            .builder
            .ins()
            .call_indirect(signature, callee, &arguments);
        Some(self.builder.inst_results(call).into())
    }

    pub fn call_named(
        &mut self,
        name: (u32, u32),
        types: &Signature<'_>,
        arguments: &[clif::Value],
    ) -> Option<Vec<clif::Value>> {
        let name = self.name(name.0, name.1);
        let signature = self.builder.import_signature(signature(types)?);
        let callee = self.builder.import_function(clif::ExtFuncData {
            name,
            signature,
            colocated: true,
            patchable: false,
        });
        let call = self.builder.ins().call(callee, arguments);
        Some(self.builder.inst_results(call).into())
    }
}
