//! The fast selector's shortcut: the commonest instructions go from the IR to machine IR by their
//! [forms](super::forms), with no sketch and no matcher. It writes just what those would, and
//! leaves them whatever it does not know.

use core::ops::Range;

use super::forms::{Action, Form, Forms, Number, Place, Test};
use super::{DagTarget, Matcher, Selector, is_constant};
use crate::dag::memory_aux;
use crate::error::Result;
use crate::fault;
use crate::ir::{Access, Binary, Function, Inst, IntCondition, Opcode, Slot, Type, Value};
use crate::lower::address::constant_offset;
use crate::mir::{Address, Anchor, Draft, Operand, Role, VReg};
use crate::options::Options;
use crate::support::{SPEED, low_mask};
use crate::target::patterns::Subject;
use Opcode::*;

/// An operation on at most two values, in the types of their registers.
struct Tree {
    opcode: Opcode,
    ty: Type,
    aux: u64,
    operands: [Value; 2],
    operand_type: Type,
    /// The second operand, if it is a number.
    constant: Option<u64>,
}

/// The target's shortcuts, unless this compilation needs the matcher: to report each rule to an
/// observer, to keep strict floats in order, or to force fallbacks.
#[inline]
pub(super) fn usable_forms(
    function: &Function<'_>,
    target: &dyn DagTarget,
    options: &Options<'_>,
) -> Option<&'static Forms> {
    let needs_matcher = options.observer.is_some()
        || function.attributes().strict_floats
        || options.fallback_seed != 0;
    if SPEED && !needs_matcher {
        target.forms()
    } else {
        None
    }
}

impl Matcher<'_, '_, '_> {
    /// None if there are no shortcuts.
    #[inline(always)]
    pub fn forms(&self) -> Option<&'static Forms> {
        if SPEED { self.cx.forms } else { None }
    }

    /// False unless `branch` tests an integer comparison that nothing else wants.
    #[inline(never)]
    pub fn direct_branch(&mut self, branch: &Inst) -> Result<bool> {
        if branch.opcode() != Branch || !self.out.is_unassigned_in_block(branch.operand(0)) {
            return Ok(false);
        }
        let test = &self.cx.function.insts[branch.operand(0).index()];
        match self.direct_comparison(test) {
            Some(tree) => self.direct_tree(Branch, &tree, VReg::NONE),
            None => Ok(false),
        }
    }

    /// Defines `result` as a number, which is rematerialized and so is no part of the open group.
    #[inline(never)]
    pub fn direct_constant(&mut self, ty: Type, bits: u64, result: VReg) -> Result<bool> {
        let tree = Tree {
            opcode: Const,
            ty,
            aux: bits,
            operands: [Value::NONE; 2],
            operand_type: ty,
            constant: None,
        };
        let form = self
            .form_for(Const, ty == Type::I64, &tree)
            .filter(|_| matches!(ty, Type::I32 | Type::I64));
        let Some(form) = form else { return Ok(false) };
        self.write_form(form, &tree, result, 0, None).map(|()| true)
    }

    /// The register type of an integer or a pointer that has one, and how many bits it fills.
    #[inline(always)]
    fn held_as(&self, ty: Type) -> Option<(Type, u32)> {
        match ty {
            Type::I8 | Type::I16 | Type::I32 => Some((Type::I32, ty.raw())),
            Type::I64 | Type::PTR => Some((Type::I64, 64)),
            _ => None,
        }
    }

    /// The tree of `inst`, with the bits that its operands fill, if the first is in a register.
    #[inline(always)]
    fn direct_binary(&self, opcode: Opcode, inst: &Inst) -> Option<(Tree, u32)> {
        let Binary {
            left: first,
            right: second,
        } = inst.as_binary();
        let left = self.cx.function.insts.get(first.index())?;
        let right = self.cx.function.inst(second);
        let (ty, bits) = self.held_as(left.ty())?;
        let constant = (right.opcode() == Const).then(|| right.bits());
        let is_plain = !is_constant(left) && (constant.is_some() || !is_constant(&right));
        is_plain.then_some((
            Tree {
                opcode,
                ty,
                aux: 0,
                operands: [first, second],
                operand_type: ty,
                constant,
            },
            bits,
        ))
    }

    #[inline(always)]
    fn direct_comparison(&self, inst: &Inst) -> Option<Tree> {
        let (tree, bits) = (inst.opcode() == ICmp).then(|| self.direct_binary(ICmp, inst))??;
        let needs_extension = bits < 32 && IntCondition::from_raw(inst.detail()).is_signed();
        (!needs_extension).then_some(Tree {
            ty: Type::I32,
            aux: inst.detail().into(),
            ..tree
        })
    }

    /// Whether the fast selector would offer the operation that makes `value` to its user.
    #[inline(always)]
    fn may_fold(&self, value: Value) -> bool {
        let is_foldable = || {
            matches!(
                self.cx.function.inst(value).opcode(),
                Shl | LShr | AShr | ZExt | SExt
            )
        };
        self.cx.folds_operands && is_foldable() && self.out.is_unassigned_in_block(value)
    }

    #[inline(always)]
    fn direct_operation(&mut self, inst: &Inst, result: VReg) -> Result<bool> {
        let opcode = inst.opcode();
        let Binary {
            left: first,
            right: second,
        } = inst.as_binary();
        let tree = match opcode {
            ICmp => self.direct_comparison(inst),
            Add | Sub | And | Or | Xor if self.may_fold(first) || self.may_fold(second) => None,
            And | Or | Xor | LShr => self.direct_binary(opcode, inst).map(|(tree, _)| tree),
            Add | Sub | Mul | Shl | AShr => self
                .direct_binary(opcode, inst)
                .filter(|&(_, bits)| bits >= 32)
                .map(|(tree, _)| tree),
            PtrAdd
                if inst.stride() == 1
                    && self.cx.function.type_of(second) == Type::I64
                    && !self.may_fold(second) =>
            {
                self.direct_binary(Add, inst).map(|(tree, _)| tree)
            }
            ZExt | SExt | Trunc | PtrToInt | IntToPtr => return self.direct_cast(inst, result),
            _ => None,
        };
        let Some(tree) = tree else { return Ok(false) };
        self.direct_tree(tree.opcode, &tree, result)
    }

    fn direct_cast(&mut self, inst: &Inst, result: VReg) -> Result<bool> {
        let source = self.cx.function.inst(inst.operand(0));
        let (Some((from, from_bits)), Some((to, to_bits))) =
            (self.held_as(source.ty()), self.held_as(inst.ty()))
        else {
            return Ok(false);
        };
        let opcode = match (inst.opcode(), from_bits, to_bits) {
            _ if is_constant(&source) => return Ok(false),
            (SExt, 32, _) => SExt,
            (SExt, ..) => return Ok(false),
            (_, ..=32, 64) => ZExt,
            (_, 64, 32) => Trunc,
            _ if from_bits > to_bits => return Ok(false),
            _ => {
                return self
                    .out
                    .register_of(inst.operand(0))
                    .map(|same| self.out.machine.alias(result, same))
                    .map(|()| true);
            }
        };
        let tree = Tree {
            opcode,
            ty: to,
            aux: 0,
            operands: [inst.operand(0); 2],
            operand_type: from,
            constant: None,
        };
        self.direct_tree(opcode, &tree, result)
    }

    #[inline(always)]
    fn direct_access(&mut self, inst: &Inst, result: VReg) -> Result<bool> {
        let is_load = inst.opcode() == Load;
        let access = Access(inst.detail());
        let data = if is_load {
            *inst
        } else {
            self.cx.function.inst(inst.operand(1))
        };
        let Some((ty, bits)) = self
            .held_as(data.ty())
            .filter(|_| data.opcode() == Const || !is_constant(&data))
        else {
            return Ok(false);
        };
        let memory = Type::from_raw(bits);
        let constant = (data.opcode() == Const).then(|| data.bits());
        let opcode =
            [[Store, StoreTrunc], [Load, LoadZExt]][usize::from(is_load)][usize::from(bits < 32)];
        let aux = memory_aux(memory, access);
        let operands = [inst.operand(0), inst.operand(1)];
        let tree = Tree {
            opcode,
            ty: if is_load { ty } else { Type::VOID },
            aux,
            operands,
            operand_type: ty,
            constant,
        };
        let is_allowed = (access.alignment() >= bits / 8
            || self
                .cx
                .legality
                .allows_alignment(memory, access.alignment()))
            && (!is_load || result != VReg::NONE);
        let form = self.form_for(opcode, bits == 64 || bits == 16, &tree);
        let Some(form) = form.filter(|_| is_allowed) else {
            return Ok(false);
        };
        let Some(address) = self.direct_address(inst.operand(0), form.bytes.into()) else {
            return Ok(false);
        };
        // A target may mark a volatile access by its condition.
        let condition = self.number_for(form.condition, &tree)?;
        self.write_form(form, &tree, result, condition as u8, Some(&address))?;
        self.end_tree()
    }

    /// All that the fast selector would fold into an access at `value`, if the target has such an
    /// address.
    #[inline(always)]
    fn direct_address(&self, mut value: Value, bytes: u32) -> Option<Address<Value>> {
        let mut address = Address::at(Anchor::None, 0);
        let mut offset = 0u64;
        let mut inst = self.cx.function.insts.get(value.index())?;
        for _ in 0..super::fast::ADDRESS_DEPTH {
            if inst.opcode() != PtrAdd {
                break;
            }
            let index = inst.operand(1);
            if let Some((_, more)) = constant_offset(self.cx.function, self.cx.legality, value) {
                offset = offset.wrapping_add(more);
            } else if address.index.is_none()
                && matches!(inst.stride(), 1 | 2 | 4 | 8)
                && self.cx.function.type_of(index) == Type::I64
                && self.out.is_unassigned_in_block(value)
            {
                (!self.may_fold(index) && !is_constant(&self.cx.function.inst(index)))
                    .then_some(())?;
                address.index = Some(index);
                address.shift = inst.stride().ilog2() as u8;
            } else {
                break;
            }
            value = inst.operand(0);
            inst = self.cx.function.insts.get(value.index())?;
        }
        address.offset = i32::try_from(offset as i64).ok()?;
        let fits = |address: &Address<Value>| {
            self.cx
                .target
                .fits_address(&address.shape(), bytes, self.cx.options.relocation_model)
                .then_some(*address)
        };
        let based = Address {
            base: Some(value),
            ..address
        };
        match inst.opcode() {
            SlotAddress if address.index.is_none() => {
                // The matcher folds the offset before it sees the slot.
                if offset != 0 {
                    fits(&based)?;
                }
                fits(&Address {
                    anchor: Anchor::Slot(Slot(inst.detail())),
                    ..address
                })
            }
            _ if is_constant(inst) || inst.ty() != Type::PTR => None,
            _ => fits(&based),
        }
    }

    /// Writes `tree` under `root`, after the instruction that sets the flags for it if there is
    /// one.
    #[inline(always)]
    fn direct_tree(&mut self, root: Opcode, tree: &Tree, result: VReg) -> Result<bool> {
        let is_long = tree.operand_type == Type::I64;
        let Some(form) = self.form_for(root, is_long, tree) else {
            return Ok(false);
        };
        let condition = match form.condition {
            Number::Flags => {
                let Some(setter) = self.form_for(Nop, is_long, tree) else {
                    return Ok(false);
                };
                self.write_form(setter, tree, VReg::NONE, 0, None)?;
                self.number_for(setter.condition, tree)?
            }
            number => self.number_for(number, tree)?,
        };
        self.write_form(form, tree, result, condition as u8, None)?;
        self.end_tree()
    }

    #[inline(always)]
    fn end_tree(&mut self) -> Result<bool> {
        self.out.machine.close_group();
        Ok(true)
    }

    #[inline(always)]
    fn form_for(&self, root: Opcode, is_long: bool, tree: &Tree) -> Option<&'static Form> {
        'forms: for form in self
            .forms()?
            .of_tree(root, is_long, tree.constant.is_some())
        {
            for test in form.tests {
                let passes = match test {
                    None => break,
                    Some(Test::Predicate(place, predicate)) => {
                        self.ask_about(tree, place, predicate).is_some()
                    }
                    Some(Test::Number(number)) => {
                        tree.constant == Some(number as u64 & low_mask(tree.operand_type.raw()))
                    }
                    Some(Test::Detail(detail)) => tree.aux == detail.into(),
                };
                if !passes {
                    continue 'forms;
                }
            }
            if form.when.allows(self.cx.legality.features) {
                return (!matches!(form.action, Action::Matcher)).then_some(form);
            }
        }
        None
    }

    #[inline(always)]
    fn ask_about(&self, tree: &Tree, place: Place, predicate: u8) -> Option<i64> {
        let (opcode, ty, aux) = match (place, tree.constant) {
            (Place::Operation, _) => (tree.opcode, tree.ty, tree.aux),
            (Place::Second, Some(bits)) => (Const, tree.operand_type, bits),
            _ => (Input, tree.operand_type, 0),
        };
        let model = self.cx.options.relocation_model;
        let features = self.cx.legality.features;
        self.cx.rules.predicates[usize::from(predicate)](&Subject {
            opcode,
            ty,
            aux,
            words: &[aux],
            mask: &[],
            model,
            features,
        })
    }

    #[inline(always)]
    fn number_for(&self, number: Number, tree: &Tree) -> Result<i64> {
        match number {
            Number::Literal(literal) => Some(literal.into()),
            Number::Predicate(place, predicate) => self.ask_about(tree, place, predicate),
            Number::Flags => None,
        }
        .ok_or(fault!(Internal, "a rule's operand has no value"))
    }

    #[inline(always)]
    fn write_form(
        &mut self,
        form: &Form,
        tree: &Tree,
        result: VReg,
        condition: u8,
        address: Option<&Address<Value>>,
    ) -> Result {
        let Action::Instruction(header) = form.action else {
            return self
                .out
                .register_of(tree.operands[0])
                .map(|same| self.out.machine.alias(result, same));
        };
        let mut draft = Draft::new(header.with_condition(condition));
        form.result
            .into_iter()
            .for_each(|role| draft.operand(Operand::new(role, result)));
        for &place in form.uses.iter().flatten() {
            let vreg = match (place, tree.constant) {
                (Place::Second, Some(bits)) => self.number_in_register(tree.operand_type, bits)?,
                _ => self
                    .out
                    .register_of(tree.operands[place as usize - Place::First as usize])?,
            };
            draft.operand(Operand::new(Role::Use, vreg));
        }
        for &number in form.immediates.iter().flatten() {
            let number = self.number_for(number, tree)?;
            draft.immediate(number as u32);
            if form.is_wide {
                draft.immediate((number >> 32) as u32);
            }
        }
        if let Some(address) = address {
            let base = address
                .base
                .map(|base| self.out.register_of(base))
                .transpose()?;
            let index = address
                .index
                .map(|index| self.out.register_of(index))
                .transpose()?;
            draft.address(&address.with_registers(base, index));
        }
        draft.widen(form.bytes.into());
        self.out.machine.push(&mut draft)
    }

    #[inline(never)]
    fn number_in_register(&mut self, ty: Type, bits: u64) -> Result<VReg> {
        let vreg = self.out.new_registers(ty)?;
        let is_made = self.direct_constant(ty, bits, vreg)?;
        self.check_selected(is_made).map(|()| vreg)
    }
}

impl Selector<'_, '_, '_> {
    /// Selects instructions from the end of `range` for as long as it can, and returns where the
    /// rest end.
    #[inline(never)]
    pub fn direct_instructions(&mut self, range: Range<u32>) -> Result<u32> {
        let mut end = range.end;
        while end > range.start {
            let value = Value(end - 1);
            let inst = &self.cx.function.insts[end as usize - 1];
            if !inst.is_floating() {
                let name = self.matcher.out.registers[value.index()];
                let is_dead = name == VReg::NONE && !inst.has_effect();
                let is_done = match inst.opcode() {
                    Opcode::Result => false,
                    _ if is_dead => !inst.ty().is_vector(),
                    Load | Store => self.matcher.direct_access(inst, name)?,
                    _ => self.matcher.direct_operation(inst, name)?,
                };
                if !is_done {
                    break;
                }
                self.statistics.instructions += 1;
            }
            end -= 1;
        }
        self.cx
            .function
            .region
            .burn(2 * (range.end - end) as usize)?;
        Ok(end)
    }
}
