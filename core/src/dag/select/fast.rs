//! The fast selector: it sketches each instruction on scalars as one small tree, and runs the
//! target's flat rules on that. On a miss it takes back what it wrote, and sends that one
//! instruction through the DAG.

use core::ops::Range;

use super::Selector;
use super::call::Call;
use crate::dag::Val;
use crate::dag::node::Source;
use crate::error::Result;
use crate::ir::runtime::Runtime;
use crate::ir::{Access, Extension, Inst, IntCondition, Opcode, Param, Shape, Symbol, Type, Value};
use crate::lower::address::constant_offset;
use crate::lower::calls::returns_in_memory;
use crate::mir::VReg;
use crate::support::mix;

/// The most bytes that are copied or filled without a call.
const INLINE_BYTES: u64 = 32;
/// How many additions one address looks through.
pub(super) const ADDRESS_DEPTH: usize = 3;

impl Selector<'_, '_, '_> {
    /// Selects the instruction that `range` starts with. The rest of the range is its later
    /// results.
    #[inline]
    pub fn fast_instruction(&mut self, range: Range<u32>) -> Result {
        let value = Value(range.start);
        let inst = self.cx.function.inst(Value(range.start));
        if inst.is_floating() {
            return Ok(());
        }
        self.statistics.instructions += 1;
        let is_strict = self.matcher.nodes.dag.strict_floats
            && self.cx.function.operands(&inst).iter().any(|&operand| {
                self.cx.function.type_of(operand).is_float() || inst.ty().is_float()
            });
        if !inst.has_effect()
            && !is_strict
            && range
                .clone()
                .all(|result| self.matcher.out.assigned(Value(result)).is_none())
        {
            return Ok(());
        }
        let mark = self.start_attempt();
        let selected =
            !is_strict && self.has_simple_types(&inst) && self.try_instruction(value, &inst)?;
        if selected && !self.is_forced_miss(value) {
            return Ok(());
        }
        for result in range.clone().map(Value) {
            self.matcher
                .out
                .assigned(result)
                .into_iter()
                .for_each(|name| self.matcher.out.machine.undefine(name));
        }
        self.fall_back(mark, range, None)
    }

    pub fn fast_terminator(&mut self, inst: &Inst, end: u32) -> Result {
        let mark = self.start_attempt();
        if self.matcher.forms().is_some() && self.matcher.direct_branch(inst)? {
            return Ok(());
        }
        if self.has_simple_types(inst)
            && self.try_terminator(inst)?
            && !self.is_forced_miss(Value(end))
        {
            return Ok(());
        }
        self.fall_back(mark, end..end, Some(*inst))
    }

    #[inline]
    fn start_attempt(&mut self) -> u32 {
        self.matcher.nodes.sketches.clear();
        self.matcher.out.machine.close_group()
    }

    /// Operands that the attempt named stay named: at worst, they are computed for nothing.
    #[cold]
    fn fall_back(&mut self, mark: u32, range: Range<u32>, terminator: Option<Inst>) -> Result {
        self.matcher.out.machine.roll_back(mark);
        self.matcher.pending.clear();
        self.matcher.culprit = None;
        self.statistics.fallbacks += 1;
        self.through_dag(range, terminator)
    }

    #[inline]
    fn is_forced_miss(&self, value: Value) -> bool {
        crate::support::INSPECTS
            && self.cx.options.fallback_seed != 0
            && mix(mix(0, self.cx.options.fallback_seed), value.0) >> 30 == 0
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn has_simple_types(&self, inst: &Inst) -> bool {
        self.cx.legality.is_simple(inst.ty())
            && self.cx.function.operands(inst).iter().all(|&operand| {
                self.cx
                    .legality
                    .is_simple(self.cx.function.type_of(operand))
            })
    }

    fn try_terminator(&mut self, inst: &Inst) -> Result<bool> {
        let function = self.cx.function;
        let root = match inst.opcode() {
            Opcode::Return if self.calls.result_address.is_some() => return Ok(false),
            Opcode::Return => {
                self.calls.list_values(
                    &mut self.matcher.nodes,
                    function.signature().results,
                    function.operands(inst),
                )?;
                return self.calls.ret(&mut self.matcher).map(|()| true);
            }
            Opcode::Unreachable => {
                self.matcher
                    .nodes
                    .sketch(Opcode::Unreachable, Type::VOID, &[], 0)?
            }
            opcode => {
                let table = if opcode == Opcode::JumpTable {
                    self.matcher.out.add_jump_table(inst)?
                } else {
                    0
                };
                let operand = self.condition(inst.operand(0))?;
                self.matcher
                    .nodes
                    .sketch(opcode, Type::VOID, &[operand], table.into())?
            }
        };
        self.matcher.select_sketch(root, [VReg::NONE; 2])
    }

    #[inline]
    fn try_instruction(&mut self, value: Value, inst: &Inst) -> Result<bool> {
        let root = match inst.opcode() {
            Opcode::LifetimeStart | Opcode::LifetimeEnd => return Ok(true),
            Opcode::Call => return self.try_call(value, inst),
            Opcode::MemCopy | Opcode::MemMove | Opcode::MemSet => {
                return self.try_block_operation(inst);
            }
            Opcode::Load | Opcode::Store => self.sketch_access(inst)?,
            Opcode::PtrAdd => self.sketch_sum(inst)?,
            Opcode::ICmp | Opcode::FCmp => Some(self.comparison(inst)?),
            Opcode::Select => {
                let operands = [
                    self.condition(inst.operand(0))?,
                    self.matcher.nodes.leaf(inst.operand(1))?,
                    self.matcher.nodes.leaf(inst.operand(2))?,
                ];
                Some(self.matcher.nodes.sketch(
                    Opcode::Select,
                    self.matcher.nodes.type_of(operands[1]),
                    &operands,
                    0,
                )?)
            }
            Opcode::Freeze => Some(self.matcher.nodes.leaf(inst.operand(0))?),
            opcode => match opcode.shape() {
                Shape::Cast => self.sketch_cast(inst)?,
                Shape::IntBinary => self.sketch_integer(inst)?,
                Shape::Overflow | Shape::IntUnary if inst.ty().bits() < 32 => None,
                Shape::Overflow | Shape::IntUnary | Shape::FloatUnary | Shape::FloatBinary => {
                    let mut operands = [Val::NONE; 2];
                    let values = self.cx.function.operands(inst);
                    for (operand, &value) in operands.iter_mut().zip(values) {
                        *operand = self.matcher.nodes.leaf(value)?;
                    }
                    Some(self.matcher.nodes.sketch(
                        opcode,
                        inst.ty(),
                        &operands[..values.len()],
                        inst.detail().into(),
                    )?)
                }
                _ => None,
            },
        };
        let Some(root) = root else { return Ok(false) };
        let second = if inst.opcode().shape() == Shape::Overflow {
            self.matcher.out.registers[value.index() + 1]
        } else {
            VReg::NONE
        };
        self.matcher
            .select_sketch(root, [self.matcher.out.registers[value.index()], second])
    }

    /// The operand of `inst` at `position`, with a narrow integer extended as `extension` says.
    #[inline]
    fn operand(&mut self, inst: &Inst, position: usize, extension: Extension) -> Result<Val> {
        let leaf = self.matcher.nodes.leaf(inst.operand(position))?;
        match extension {
            Extension::Sign => self.matcher.nodes.extend(
                leaf,
                self.cx.function.type_of(inst.operand(position)).bits(),
                extension,
            ),
            _ => Ok(leaf),
        }
    }

    /// [`operand`](Self::operand), or the shift or extension that makes it, for an instruction that
    /// may absorb that.
    #[inline]
    fn rich_operand(&mut self, inst: &Inst, position: usize, extension: Extension) -> Result<Val> {
        if self.cx.folds_operands
            && self
                .matcher
                .out
                .is_unassigned_in_block(inst.operand(position))
        {
            let inner = self.cx.function.inst(inst.operand(position));
            let is_whole = || {
                self.cx.function.type_of(inner.operand(0)).bits() >= 32
                    && self.has_simple_types(&inner)
            };
            let tree = match inner.opcode() {
                Opcode::Shl | Opcode::LShr | Opcode::AShr
                    if inner.operand(1).is_inline() && is_whole() =>
                {
                    let operands = [
                        self.matcher.nodes.leaf(inner.operand(0))?,
                        self.matcher.nodes.leaf(inner.operand(1))?,
                    ];
                    Some(
                        self.matcher
                            .nodes
                            .sketch(inner.opcode(), inner.ty(), &operands, 0)?,
                    )
                }
                Opcode::ZExt | Opcode::SExt if is_whole() => self.sketch_cast(&inner)?,
                _ => None,
            };
            if let Some(tree) = tree {
                return Ok(tree);
            }
        }
        self.operand(inst, position, extension)
    }

    #[inline]
    fn sketch_access(&mut self, inst: &Inst) -> Result<Option<Val>> {
        let access = Access(inst.detail());
        let is_load = inst.opcode() == Opcode::Load;
        let ty = if is_load {
            inst.ty()
        } else {
            self.cx.function.type_of(inst.operand(1))
        }
        .without_pointers(self.cx.legality.word());
        let memory = if ty == Type::I1 { Type::I8 } else { ty };
        if !self
            .cx
            .legality
            .allows_alignment(memory, access.alignment())
        {
            return Ok(None);
        }
        let address = self.folded_address(inst.operand(0))?;
        if !is_load {
            let value = self.matcher.nodes.leaf(inst.operand(1))?;
            return self
                .matcher
                .nodes
                .store(memory, address, value, access)
                .map(Some);
        }
        let loaded =
            self.matcher
                .nodes
                .load(self.cx.legality.layout(ty).part, memory, address, access)?;
        if ty == Type::I1 {
            self.matcher.nodes.extend(loaded, 1, Extension::Zero)
        } else {
            Ok(loaded)
        }
        .map(Some)
    }

    /// An address as constant offsets and at most one scaled index, which the access can absorb.
    #[inline]
    fn folded_address(&mut self, mut value: Value) -> Result<Val> {
        let mut offset = 0u64;
        let mut scaled = None;
        for _ in 0..ADDRESS_DEPTH {
            let inst = self.cx.function.inst(value);
            if let Some((base, more)) = constant_offset(self.cx.function, self.cx.legality, value) {
                value = base;
                offset = offset.wrapping_add(more);
            } else if inst.opcode() == Opcode::PtrAdd
                && scaled.is_none()
                && self.cx.legality.description.offsets_wrap
                && matches!(inst.stride(), 1 | 2 | 4 | 8)
                && self.cx.function.type_of(inst.operand(1)) == self.cx.legality.word()
                && self.matcher.out.is_unassigned_in_block(value)
            {
                value = inst.operand(0);
                scaled = Some(self.scaled_index(&inst)?);
            } else {
                break;
            }
        }
        let mut address = self.matcher.nodes.leaf(value)?;
        if let Some(index) = scaled {
            address = self.matcher.nodes.sketch(
                Opcode::Add,
                self.cx.legality.word(),
                &[address, index],
                0,
            )?;
        }
        self.matcher.nodes.field(address, offset)
    }

    fn scaled_index(&mut self, sum: &Inst) -> Result<Val> {
        let index = self.rich_operand(sum, 1, Extension::Sign)?;
        let index = self.resized(index, self.cx.legality.word(), Opcode::SExt)?;
        match sum.stride() {
            1 => Ok(index),
            stride if stride.is_power_of_two() => {
                self.matcher
                    .nodes
                    .with_number(Opcode::Shl, index, stride.ilog2().into())
            }
            stride => self
                .matcher
                .nodes
                .with_number(Opcode::Mul, index, stride.into()),
        }
    }

    fn sketch_sum(&mut self, inst: &Inst) -> Result<Option<Val>> {
        let operands = [
            self.matcher.nodes.leaf(inst.operand(0))?,
            self.scaled_index(inst)?,
        ];
        self.matcher
            .nodes
            .sketch(Opcode::Add, self.cx.legality.word(), &operands, 0)
            .map(Some)
    }

    /// An integer in a register of another width.
    fn resized(&mut self, value: Val, ty: Type, extension: Opcode) -> Result<Val> {
        match self.matcher.nodes.type_of(value).bits().cmp(&ty.bits()) {
            core::cmp::Ordering::Equal => Ok(value),
            core::cmp::Ordering::Less => self.matcher.nodes.sketch(extension, ty, &[value], 0),
            core::cmp::Ordering::Greater => {
                self.matcher.nodes.sketch(Opcode::Trunc, ty, &[value], 0)
            }
        }
    }

    /// A comparison of this block is rematerialized where its flags are read.
    #[inline]
    fn condition(&mut self, value: Value) -> Result<Val> {
        let inst = self.cx.function.inst(value);
        let can_recompute = inst.opcode() == Opcode::ICmp
            || inst.opcode() == Opcode::FCmp && !self.matcher.nodes.dag.strict_floats;
        let is_flagged = can_recompute
            && self.matcher.out.is_unassigned_in_block(value)
            && self.has_simple_types(&inst);
        let is_selected = |ty: Type| {
            !ty.is_float()
                || self
                    .cx
                    .legality
                    .selects(Opcode::FCmp, ty, ty, inst.detail())
        };
        if is_flagged && is_selected(self.cx.function.type_of(inst.operand(0))) {
            self.comparison(&inst)
        } else {
            self.matcher.nodes.leaf(value)
        }
    }

    #[inline]
    fn comparison(&mut self, inst: &Inst) -> Result<Val> {
        let is_signed =
            inst.opcode() == Opcode::ICmp && IntCondition::from_raw(inst.detail()).is_signed();
        let extension = if is_signed {
            Extension::Sign
        } else {
            Extension::Zero
        };
        let operands = [
            self.operand(inst, 0, extension)?,
            self.operand(inst, 1, extension)?,
        ];
        self.matcher
            .nodes
            .sketch(inst.opcode(), Type::I32, &operands, inst.detail().into())
    }

    fn sketch_cast(&mut self, inst: &Inst) -> Result<Option<Val>> {
        use Opcode::*;
        let opcode = inst.opcode();
        let word = self.cx.legality.word();
        let from = self
            .cx
            .function
            .type_of(inst.operand(0))
            .without_pointers(word);
        let to = inst.ty().without_pointers(word);
        let ty = self.cx.legality.layout(to).part;
        let value = self.operand(
            inst,
            0,
            if matches!(opcode, SExt | SiToFp) {
                Extension::Sign
            } else {
                Extension::Zero
            },
        )?;
        let (converted, is_dirty) = match opcode {
            _ if from == to => (value, false),
            Trunc | ZExt | PtrToInt | IntToPtr => {
                (self.resized(value, ty, ZExt)?, to.bits() < from.bits())
            }
            SExt => (self.resized(value, ty, SExt)?, true),
            UiToFp if from.bits() < 32 => {
                (self.matcher.nodes.sketch(SiToFp, ty, &[value], 0)?, false)
            }
            FpToSi | FpToUi if to.bits() < 32 => {
                (self.matcher.nodes.sketch(FpToSi, ty, &[value], 0)?, true)
            }
            SiToFp | UiToFp | FpToSi | FpToUi | FpExt | FpTrunc | Bitcast => {
                (self.matcher.nodes.sketch(opcode, ty, &[value], 0)?, false)
            }
            _ => return Ok(None),
        };
        if is_dirty {
            self.matcher
                .nodes
                .extend(converted, to.bits(), Extension::Zero)
        } else {
            Ok(converted)
        }
        .map(Some)
    }

    #[inline]
    fn sketch_integer(&mut self, inst: &Inst) -> Result<Option<Val>> {
        use Opcode::*;
        let opcode = inst.opcode();
        let bits = inst.ty().bits();
        let (extension, is_dirty) = match opcode {
            LShr => (
                Extension::Zero,
                self.cx.legality.description.has_signed_shift_amounts
                    && !inst.operand(1).is_inline(),
            ),
            And | Or | Xor | UDiv | URem | UMin | UMax => (Extension::Zero, false),
            Add | Sub | Mul | Shl => (Extension::Zero, true),
            AShr | SDiv | SRem | SMin | SMax => (Extension::Sign, true),
            _ if bits >= 32 => (Extension::Any, false),
            _ => return Ok(None),
        };
        let second = if opcode == AShr {
            Extension::Zero
        } else {
            extension
        };
        let operands = match opcode {
            Add | Sub | And | Or | Xor => [
                self.rich_operand(inst, 0, extension)?,
                self.rich_operand(inst, 1, second)?,
            ],
            _ => [
                self.operand(inst, 0, extension)?,
                self.operand(inst, 1, second)?,
            ],
        };
        let ty = self.matcher.nodes.type_of(operands[0]);
        let choosing = [
            (UMin, IntCondition::Ult),
            (UMax, IntCondition::Ugt),
            (SMin, IntCondition::Slt),
            (SMax, IntCondition::Sgt),
        ];
        let result = match choosing.into_iter().find(|&(chooser, _)| chooser == opcode) {
            Some((_, condition)) => {
                let condition =
                    self.matcher
                        .nodes
                        .sketch(ICmp, Type::I32, &operands, condition as u64)?;
                self.matcher
                    .nodes
                    .sketch(Select, ty, &[condition, operands[0], operands[1]], 0)?
            }
            None => self.matcher.nodes.sketch(opcode, ty, &operands, 0)?,
        };
        if is_dirty {
            self.matcher.nodes.extend(result, bits, Extension::Zero)
        } else {
            Ok(result)
        }
        .map(Some)
    }

    #[inline(never)]
    fn try_call(&mut self, value: Value, inst: &Inst) -> Result<bool> {
        let function = self.cx.function;
        let operands = function.operands(inst);
        let signature = function.signature_of(function.call_site(inst));
        let are_simple = signature
            .results
            .iter()
            .all(|result| self.cx.legality.is_simple(result.ty()));
        if !are_simple
            || signature.results.len() > 1 && returns_in_memory(self.cx.target, signature.results)?
        {
            return Ok(false);
        }
        // The results arrive in fresh consecutive registers, with anything in their padding.
        let mut first = VReg::NONE;
        for result in signature.results {
            first = first.min(self.matcher.out.new_registers(result.ty())?);
        }
        for (position, result) in (0..).zip(signature.results) {
            if let Some(name) = self.matcher.out.assigned(Value(value.0 + position)) {
                let raw = self.matcher.nodes.input(
                    self.cx.legality.layout(result.ty()).part,
                    Source::Register(VReg(first.0 + position)),
                )?;
                let clean = self
                    .matcher
                    .nodes
                    .extend(raw, result.ty().bits(), Extension::Zero)?;
                self.matcher.require(clean, name)?;
            }
        }
        self.calls
            .list_values(&mut self.matcher.nodes, signature.params, &operands[1..])?;
        self.calls.params.extend_from_slice(signature.results)?;
        let callee = self.matcher.nodes.leaf(operands[0])?;
        let fixed_params = signature.fixed_params;
        self.calls.call(
            &mut self.matcher,
            Call {
                callee,
                param_count: signature.params.len(),
                fixed_params,
                is_tail: value == self.translator.tail_call,
                results: first,
            },
        )?;
        Ok(true)
    }

    #[inline(never)]
    fn try_block_operation(&mut self, inst: &Inst) -> Result<bool> {
        let opcode = inst.opcode();
        let access = Access(inst.detail());
        let word = self.cx.legality.word();
        let &[to, from, bytes] = self.cx.function.operands(inst) else {
            return Ok(false);
        };
        let length = self
            .cx
            .function
            .small_constant(bytes)
            .filter(|&length| length <= INLINE_BYTES)
            .map(|length| length as u32);
        if let (Opcode::MemCopy, Some(length)) = (opcode, length) {
            let to = self.matcher.nodes.leaf(to)?;
            let from = self.matcher.nodes.leaf(from)?;
            return self
                .matcher
                .copy_in_line(to, from, length, access)
                .map(|()| true);
        }
        if access.is_inline() || access.is_volatile() {
            return Ok(false);
        }
        let params = [
            Param::PTR,
            if opcode == Opcode::MemSet {
                Param::I32
            } else {
                Param::PTR
            },
            Param::new(word),
        ];
        self.calls
            .list_values(&mut self.matcher.nodes, &params, &[to, from, bytes])?;
        self.calls.arguments[2] = self.resized(self.calls.arguments[2], word, Opcode::ZExt)?;
        let callee = self.matcher.nodes.sketch(
            Opcode::Global,
            word,
            &[],
            Symbol::of_runtime(Runtime::untyped(opcode)).raw().into(),
        )?;
        self.calls.call(
            &mut self.matcher,
            Call {
                callee,
                param_count: params.len(),
                fixed_params: None,
                is_tail: false,
                results: VReg::NONE,
            },
        )?;
        Ok(true)
    }
}
