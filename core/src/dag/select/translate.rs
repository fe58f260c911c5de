//! Builds the DAG of a run of IR instructions.

use core::ops::Range;

use super::Selector;
use super::sketch::Source;
use crate::dag::{Dag, Val};
use crate::error::Result;
use crate::inspect::Event;
use crate::ir::{Function, Inst, Intrinsic, Opcode, TailCall, Type, Value};
use crate::mir::VReg;
use crate::support::sign_extend;
use crate::target::legality::Legality;

/// How many constant offsets from other blocks are added up again for one address.
const SUNK_OFFSETS: usize = 3;

/// The longest vector whose chain of insertions is read as one `BuildVector`.
const GATHERED_LANES: u32 = 32;

/// What finds the node of an IR value. Apart from the selector, so that the DAG's constructors can call back into it.
#[derive(Clone, Copy)]
struct Importer<'i> {
    function: &'i Function<'i>,
    first: u32,
    translated: &'i [Val],
}

impl Selector<'_, '_, '_> {
    #[inline(never)]
    pub fn translate(&mut self, range: Range<u32>, terminator: Option<Inst>) -> Result {
        self.segment = range.clone();
        self.translated.clear();
        self.translated.reserve(range.len())?;
        while self.translated.len() < range.len() {
            let value = Value(range.start + self.translated.len() as u32);
            self.dag.start_instruction(value.0)?;
            self.translate_instruction(value, &self.function.inst(value))?;
            let node = self.translated.get((value.0 - range.start) as usize).copied().unwrap_or(Val::NONE);
            self.options.tell(Event::Translated { value, node: node.index(), nodes: self.dag.len() });
        }
        self.follow_noted_values()?;
        for (value, &node) in range.map(Value).zip(self.translated.iter()) {
            if let Some(name) = self.named(value).filter(|_| node != Val::NONE) {
                self.dag.export(node, |part| u64::from(name.0 + part));
                self.options.tell(Event::Translated { value, node: Val::NONE.index(), nodes: self.dag.len() });
            }
        }
        if let Some(terminator) = terminator {
            self.dag.start_instruction(self.segment.end)?;
            let table = if terminator.opcode() == Opcode::JumpTable { self.add_jump_table(&terminator)? } else { 0 };
            let importer =
                Importer { function: self.function, first: self.segment.start, translated: &self.translated };
            importer.terminator(&mut self.dag, &terminator, table, self.result_address);
        }
        self.dag.status().inspect_err(|_| self.culprit = self.dag.failed_operation())
    }

    /// A value that no instruction of the DAG defines.
    pub fn import(&mut self, value: Value) -> Val {
        Importer { function: self.function, first: 0, translated: &[] }.value(&mut self.dag, value)
    }

    /// Appends a node for each result of `inst`, or `Val::NONE` if it has none here.
    fn translate_instruction(&mut self, value: Value, inst: &Inst) -> Result {
        let (function, dag) = (self.function, &mut self.dag);
        let importer = Importer { function, first: self.segment.start, translated: &self.translated };
        let results = match inst.opcode() {
            _ if inst.is_floating() => [Val::NONE; 2],
            Opcode::LifetimeStart | Opcode::LifetimeEnd => [Val::NONE; 2],
            Opcode::Call => {
                let (operands, signature) = (function.operands(inst), function.signature_of(function.call_site(inst)));
                let callee = importer.value(dag, operands[0]);
                let tail = if value == self.tail_call { TailCall::Required } else { TailCall::Never };
                let own_address =
                    self.result_address.filter(|_| value == self.tail_call).map(|own| address_in(dag, own));
                let mut argument = |dag: &mut Dag<'_>, index: usize| importer.value(dag, operands[1 + index]);
                let mut results = dag.call(callee, &signature, (tail, own_address), &mut argument);
                for &result in signature.results {
                    self.translated.push(dag.call_result(&mut results, result))?;
                }
                return if signature.results.is_empty() { self.translated.push(Val::NONE) } else { Ok(()) };
            }
            Opcode::KeepAlive => {
                // It goes to registers that nothing reads.
                let kept = importer.value(dag, inst.words[0]);
                let first = self.new_registers(function.type_of(inst.words[0]))?;
                self.dag.export(kept, |part| u64::from(first.0 + part));
                [Val::NONE; 2]
            }
            Opcode::Intrinsic | Opcode::OrderedIntrinsic => {
                let intrinsic = Intrinsic::with_id(self.rules.intrinsics, inst.detail())?;
                let mut argument =
                    |dag: &mut Dag<'_>, index: usize| importer.value(dag, function.operands(inst)[index]);
                [super::intrinsic::apply(dag, intrinsic, &mut argument)?, Val::NONE]
            }
            opcode => {
                self.machine.needs.note(opcode);
                importer.operation(dag, inst)
            }
        };
        self.translated.push(if inst.ty() == Type::VOID { Val::NONE } else { results[0] })?;
        if function.result_type(inst, 1).is_some() { self.translated.push(results[1]) } else { Ok(()) }
    }
}

impl Importer<'_> {
    #[inline]
    fn local(&self, value: Value) -> Option<Val> {
        self.translated.get(value.0.wrapping_sub(self.first) as usize).copied().filter(|&node| node != Val::NONE)
    }

    fn value(&self, dag: &mut Dag<'_>, value: Value) -> Val {
        if let Some(node) = self.local(value) {
            return node;
        }
        let (inst, word) = (self.function.inst(value), dag.legality.word());
        let ty = inst.ty().without_pointers(word);
        match inst.opcode() {
            Opcode::Const if !ty.is_vector() && ty.bits() <= 64 => dag.constant(ty, inst.bits()),
            Opcode::Const => {
                let (low, stride) = ([inst.bits()], inst.ty().lane_bits());
                let words = if inst.ty().bits() <= 64 { &low } else { self.function.wide_words(&inst) };
                dag.constant_from(ty, &|_, lane, offset| {
                    crate::ir::eval::bits::field(words, lane * stride + offset, 64)
                })
            }
            Opcode::Undef => dag.undef(ty),
            Opcode::Global => match i32::try_from(inst.bits() as i64) {
                Ok(offset) => dag.global(inst.symbol(), offset),
                Err(_) => {
                    let global = dag.global(inst.symbol(), 0);
                    dag.binary_with(Opcode::Add, global, inst.bits())
                }
            },
            Opcode::SlotAddress | Opcode::BlockAddress => dag.make(inst.opcode(), word, &[], inst.detail().into()),
            _ => dag.input(ty, |part| Source::Part(value, part).raw()),
        }
    }

    /// An address. Constant offsets from other blocks are added again here, where they fold into the access.
    fn address(&self, dag: &mut Dag<'_>, mut value: Value) -> Val {
        let mut offset = 0u64;
        for _ in 0..SUNK_OFFSETS {
            let Some((base, more)) =
                constant_offset(self.function, dag.legality, value).filter(|_| self.local(value).is_none())
            else {
                break;
            };
            (value, offset) = (base, offset.wrapping_add(more));
        }
        let base = self.value(dag, value);
        if offset == 0 { base } else { dag.field(base, offset) }
    }

    /// A condition. A comparison from another block is made again here, next to what reads its flags.
    fn condition(&self, dag: &mut Dag<'_>, value: Value) -> Val {
        let inst = self.function.inst(value);
        let is_repeatable = inst.opcode() == Opcode::ICmp || inst.opcode() == Opcode::FCmp && !dag.strict_floats;
        let is_cheap =
            || dag.legality.layout(self.function.type_of(inst.words[0])).count == 1 && !inst.ty().is_vector();
        if self.local(value).is_some() || !is_repeatable || !is_cheap() {
            return self.value(dag, value);
        }
        let operands = [self.value(dag, inst.words[0]), self.value(dag, inst.words[1])];
        dag.operation(inst.opcode(), inst.ty(), &operands, inst.detail())[0]
    }

    fn operation(&self, dag: &mut Dag<'_>, inst: &Inst) -> [Val; 2] {
        let (opcode, ty) = (inst.opcode(), inst.ty().without_pointers(dag.legality.word()));
        let values = self.function.operands(inst);
        if opcode == Opcode::BuildVector {
            return [dag.build_vector(ty, &mut |dag, lane| self.value(dag, values[lane as usize])), Val::NONE];
        }
        if opcode == Opcode::InsertLane
            && ty.lanes() <= GATHERED_LANES
            && inserted_lane(self.function, inst, 0).is_some()
        {
            let mut lane = |dag: &mut Dag<'_>, lane| {
                inserted_lane(self.function, inst, lane).map_or(Val::NONE, |scalar| self.value(dag, scalar))
            };
            return [dag.build_vector(ty, &mut lane), Val::NONE];
        }
        let mut operands = [Val::NONE; 3];
        for (position, (operand, &value)) in operands.iter_mut().zip(values).enumerate() {
            *operand = match (opcode, position) {
                (Opcode::Load | Opcode::Store | Opcode::PtrAdd, 0) => self.address(dag, value),
                (Opcode::Select, 0) => self.condition(dag, value),
                _ => self.value(dag, value),
            };
        }
        match opcode {
            Opcode::PtrAdd => {
                let index = dag.operation(resize(dag.ty(operands[1]), ty), ty, &operands[1..2], 0)[0];
                let offset =
                    if inst.stride() == 1 { index } else { dag.binary_with(Opcode::Mul, index, inst.stride().into()) };
                let flags = if inst.detail() & Inst::NO_WRAP != 0 { dag.legality.field_flags() } else { 0 };
                [dag.make(Opcode::Add, ty, &[operands[0], offset], flags), Val::NONE]
            }
            Opcode::Shuffle => [dag.shuffle(operands[0], operands[1], self.function.mask(inst)), Val::NONE],
            _ => {
                let detail = if opcode.inline_operands() == Some(3) { 0 } else { inst.detail() };
                dag.operation(opcode, ty, &operands[..values.len().min(3)], detail)
            }
        }
    }

    fn terminator(&self, dag: &mut Dag<'_>, inst: &Inst, table: u32, result_address: Option<VReg>) {
        let operands = self.function.operands(inst);
        match inst.opcode() {
            Opcode::Return => {
                let address = result_address.map(|own| address_in(dag, own));
                dag.ret(self.function.signature().results, address, &mut |dag, index| self.value(dag, operands[index]));
            }
            Opcode::Unreachable => {
                dag.operation(Opcode::Unreachable, Type::VOID, &[], 0);
            }
            opcode => {
                let operand = self.condition(dag, operands[0]);
                dag.operation(opcode, Type::VOID, &[operand], table);
            }
        }
    }
}

fn address_in(dag: &mut Dag<'_>, register: VReg) -> Val {
    dag.input(dag.legality.word(), |_| Source::Register(register).raw())
}

/// The scalar in `lane`, if `last` ends a chain that inserts every lane from there on, in order.
fn inserted_lane(function: &Function<'_>, last: &Inst, lane: u32) -> Option<Value> {
    let mut insertion = *last;
    for expected in (lane..last.ty().lanes()).rev() {
        let [vector, scalar, index] = insertion.words;
        if insertion.opcode() != Opcode::InsertLane || function.small_constant(index) != Some(expected.into()) {
            break;
        }
        if expected == lane {
            return Some(scalar);
        }
        insertion = function.inst(vector);
    }
    None
}

fn resize(from: Type, to: Type) -> Opcode {
    if from.lane_bits() > to.lane_bits() { Opcode::Trunc } else { Opcode::SExt }
}

/// The pointer and the bytes, if `value` is a scalar pointer plus a constant that an access can add instead.
#[cfg_attr(feature = "speed", inline(always))]
pub(super) fn constant_offset(function: &Function<'_>, legality: &Legality, value: Value) -> Option<(Value, u64)> {
    let inst = Some(function.inst(value))
        .filter(|inst| legality.description.offsets_wrap || inst.detail() & Inst::NO_WRAP != 0)?;
    let index = (inst.opcode() == Opcode::PtrAdd && !inst.ty().is_vector()).then(|| function.inst(inst.words[1]))?;
    let bits = (index.opcode() == Opcode::Const).then(|| sign_extend(index.bits(), index.ty().bits()))?;
    Some((inst.words[0], (bits as u64).wrapping_mul(inst.stride().into())))
}
