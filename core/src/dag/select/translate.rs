//! Builds the DAG of a stretch of the IR.
//!
//! An operand from outside the stretch becomes an `Input`. Constants, comparisons and constant
//! offsets from outside are instead rematerialized here, since a pattern can only fold what is in
//! its own DAG.

mod addresses;
mod widening;

use core::ops::Range;

use super::{Context, Matcher, Nodes, Output, pseudo};
use crate::arena::{Region, Vec};

use crate::dag::node::Source;
use crate::dag::{Dag, Val};
use crate::error::Result;
use crate::inspect::Event;
use crate::ir::{Flags, Function, Insertion, Inst, Intrinsic, Opcode, TailCall, Type, Value};
use crate::mir::VReg;
use crate::mir::stretch::{GATHERED_LANES, LastUse, Request};
use crate::support::{BLINDS, RAW, TUNES};

/// Finds the node of an IR value. It borrows no DAG, so the DAG's constructors can call back into
/// it.
#[derive(Clone, Copy)]
struct Importer<'i> {
    function: &'i Function<'i>,
    first: u32,
    /// The instructions of the block.
    body: (u32, u32),
    translated: &'i [Val],
    request: Option<&'i Request<'i>>,
}

/// Remembers the nodes that the instructions of the current DAG became.
pub(super) struct Translator<'s> {
    /// The instructions in the DAG.
    pub segment: Range<u32>,
    /// The instructions of its block, from the first to past the last, if any may be moved to their users.
    pub body: (u32, u32),
    /// The node of each, or `Val::NONE` if it has no value here.
    pub translated: Vec<'s, Val>,
    /// The call that ends the current block in place of its return.
    pub tail_call: Value,
    request: Option<&'s Request<'s>>,
}

impl<'s> Translator<'s> {
    pub fn new(request: Option<&'s Request<'s>>, scratch: Region<'s>) -> Self {
        Self {
            request,
            segment: 0..0,
            body: (0, 0),
            translated: Vec::new(scratch),
            tail_call: Value::NONE,
        }
    }

    fn importer<'i>(&'i self, function: &'i Function<'i>) -> Importer<'i> {
        Importer {
            function,
            first: self.segment.start,
            body: self.body,
            translated: &self.translated,
            request: self.request,
        }
    }

    /// Adds the instructions in `range` to the matcher's DAG. `result_address` is where the
    /// function's own results go, if that is in memory.
    #[inline(never)]
    pub fn instructions(
        &mut self,
        matcher: &mut Matcher<'_, '_, '_>,
        range: Range<u32>,
        result_address: Option<VReg>,
    ) -> Result {
        self.segment = range.clone();
        self.translated.clear();
        self.translated.reserve(range.len())?;
        while self.translated.len() < range.len() {
            let position = self.translated.len();
            let value = Value(range.start + position as u32);
            matcher.nodes.dag.start_instruction(value.0)?;
            self.instruction(matcher, value, result_address)?;
            let node = self
                .translated
                .get(position)
                .copied()
                .unwrap_or(Val::NONE)
                .index();
            matcher.cx.options.tell(Event::Translated {
                value,
                node,
                nodes: matcher.nodes.dag.len(),
            });
        }
        Ok(())
    }

    /// Ends the DAG: exports the values that later code uses, and adds `terminator` if there is
    /// one.
    #[inline(never)]
    pub fn finish(
        &self,
        matcher: &mut Matcher<'_, '_, '_>,
        terminator: Option<Inst>,
        result_address: Option<VReg>,
    ) -> Result {
        let Matcher {
            cx,
            nodes: Nodes { dag, .. },
            out,
            ..
        } = matcher;
        for (value, &node) in self.segment.clone().map(Value).zip(self.translated.iter()) {
            if let Some(first) = out.assigned(value).filter(|_| node != Val::NONE) {
                dag.export(node, |part| u64::from(first.0 + part));
                cx.options.tell(Event::Translated {
                    value,
                    node: Val::NONE.index(),
                    nodes: dag.len(),
                });
            }
        }
        if let Some(terminator) = terminator {
            dag.start_instruction(self.segment.end)?;
            let table = if terminator.opcode() == Opcode::JumpTable {
                out.add_jump_table(&terminator)?
            } else {
                0
            };
            self.importer(cx.function)
                .terminator(dag, &terminator, table, result_address);
        }
        dag.status()
            .inspect_err(|_| matcher.culprit = dag.failed_operation())
    }

    /// Appends a node for each result of the instruction at `value`, or `Val::NONE` if it has none
    /// here.
    fn instruction(
        &mut self,
        matcher: &mut Matcher<'_, '_, '_>,
        value: Value,
        result_address: Option<VReg>,
    ) -> Result {
        let Matcher {
            cx: Context {
                function, rules, ..
            },
            nodes: Nodes { dag, .. },
            out,
            #[cfg(feature = "intrinsics")]
            refused,
            ..
        } = matcher;
        let inst = &function.inst(value);
        let importer = self.importer(function);
        let results = match inst.opcode() {
            _ if inst.is_floating() => [Val::NONE; 2],
            _ if importer.is_dead(value, inst) => [Val::NONE; 2],
            Opcode::LifetimeStart | Opcode::LifetimeEnd => [Val::NONE; 2],
            Opcode::Mul
                if importer.is_movable_product(value, inst) && out.assigned(value).is_none()
// Across a call, its two factors would cost more than it does.
&& (value.0..self.segment.end).all(|later| function.inst(Value(later)).opcode() != Opcode::Call) =>
            {
                [Val::NONE; 2]
            }
            Opcode::Call => return self.call(dag, function, value, result_address),
            Opcode::KeepAlive => {
                // The value goes to registers that nothing reads.
                let kept = importer.value(dag, inst.operand(0));
                pseudo::export(dag, out, kept)?;
                [Val::NONE; 2]
            }
            Opcode::Opaque if BLINDS => {
                let hidden = importer.value(dag, inst.operand(0));
                [pseudo::hide(dag, out, hidden)?, Val::NONE]
            }
            opcode if RAW && opcode.is_pseudo() => {
                out.machine.needs.note(opcode);
                let node_of = |dag: &mut Dag<'_>, operand| importer.value(dag, operand);
                let first = pseudo::translate(dag, out, (function, value), &node_of)?;
                if inst.ty() != Type::VOID {
                    let types = (0..).map_while(|position| function.result_type(inst, position));
                    return (first.0..).zip(types).try_for_each(|(register, ty)| {
                        self.translated
                            .push(pseudo::result(dag, ty, VReg(register)))
                    });
                }
                [Val::NONE; 2]
            }
            Opcode::Intrinsic | Opcode::OrderedIntrinsic => {
                let intrinsic = Intrinsic::with_id(rules.intrinsics, inst.detail())?;
                let mut argument = |dag: &mut Dag<'_>, index: usize| {
                    importer.value(dag, function.operands(inst)[index])
                };
                let result = super::intrinsic::apply(dag, out, intrinsic, &mut argument);
                #[cfg(feature = "intrinsics")]
                if result.is_err() && dag.status().is_ok() {
                    *refused = Some(intrinsic.name);
                }
                importer.blind(dag, out, inst, [result?, Val::NONE])?
            }
            opcode => {
                out.machine.needs.note(opcode);
                let results = importer.operation(dag, inst);
                importer.blind(dag, out, inst, results)?
            }
        };
        self.translated.push(if inst.ty() == Type::VOID {
            Val::NONE
        } else {
            results[0]
        })?;
        if function.result_type(inst, 1).is_some() {
            self.translated.push(results[1])
        } else {
            Ok(())
        }
    }

    #[inline]
    fn call(
        &mut self,
        dag: &mut Dag<'_>,
        function: &Function<'_>,
        call: Value,
        result_address: Option<VReg>,
    ) -> Result {
        let inst = function.inst(call);
        let operands = function.operands(&inst);
        let signature = function.signature_of(function.call_site(&inst));
        let importer = self.importer(function);
        let callee = importer.value(dag, operands[0]);
        let is_tail = call == self.tail_call;
        let tail = if is_tail {
            TailCall::Required
        } else {
            TailCall::Never
        };
        let own_address = result_address
            .filter(|_| is_tail)
            .map(|own| address_in(dag, own));
        let mut argument =
            |dag: &mut Dag<'_>, index: usize| importer.value(dag, operands[1 + index]);
        let mut results = dag.call(callee, &signature, (tail, own_address), &mut argument);
        if function.is_invoked(&inst) {
            dag.mark_as_invoked(&results);
        }
        for &result in signature.results {
            self.translated
                .push(dag.call_result(&mut results, result))?;
        }
        if signature.results.is_empty() {
            self.translated.push(Val::NONE)
        } else {
            Ok(())
        }
    }
}

/// The node for a value that no instruction of the DAG defines.
pub(super) fn import(dag: &mut Dag<'_>, function: &Function<'_>, value: Value) -> Val {
    Importer {
        function,
        first: 0,
        body: (0, 0),
        translated: &[],
        request: None,
    }
    .value(dag, value)
}

impl Importer<'_> {
    #[inline]
    fn local(&self, value: Value) -> Option<Val> {
        self.translated
            .get(value.0.wrapping_sub(self.first) as usize)
            .copied()
            .filter(|&node| node != Val::NONE)
    }

    /// Whether the baseline tier keeps `value` nowhere, having folded it into its users.
    #[inline]
    fn is_folded(&self, value: Value) -> bool {
        self.request
            .is_some_and(|request| (request.last_use)(value) == LastUse::Before)
    }

    /// Whether `value` may be computed again from its operands. The baseline tier keeps those only
    /// for what it has folded.
    #[inline]
    fn may_recompute(&self, value: Value) -> bool {
        self.local(value).is_none() && (self.request.is_none() || self.is_folded(value))
    }

    /// Whether the baseline tier passes over `inst`, and so may not have kept its operands.
    #[inline]
    fn is_dead(&self, value: Value, inst: &Inst) -> bool {
        let is_second_unused =
            || self.function.result_type(inst, 1).is_none() || self.is_folded(Value(value.0 + 1));
        self.is_folded(value) && is_second_unused() && !self.function.must_run(inst)
    }

    /// What stands for the `results` of `inst`. They are themselves, unless the function is blinded.
    #[inline(always)]
    fn blind(
        &self,
        dag: &mut Dag<'_>,
        out: &mut Output<'_, '_, '_>,
        inst: &Inst,
        mut results: [Val; 2],
    ) -> Result<[Val; 2]> {
        if self.function.attributes.is_blinded() && inst.ty() != Type::VOID {
            dag.status()?;
            let operands = self.function.operands(inst).iter();
            let mut nodes = operands.filter_map(|&operand| self.local(operand));
            // Nothing of an address reaches what is loaded from there.
            let is_chained = inst.opcode() != Opcode::Load
                && nodes.any(|node| dag.opcode(node) != Opcode::Input);
            let count = 1 + usize::from(self.function.result_type(inst, 1).is_some());
            pseudo::break_chains(dag, out, &mut results[..count], is_chained)?;
        }
        Ok(results)
    }

    fn value(&self, dag: &mut Dag<'_>, value: Value) -> Val {
        if let Some(node) = self.local(value) {
            return node;
        }
        let inst = self.function.inst(value);
        if self.chooses()
            && matches!(
                inst.opcode(),
                Opcode::Mul | Opcode::ZExt | Opcode::SExt | Opcode::And | Opcode::LShr
            )
            && let Some(node) = self.widened(dag, value, &inst)
        {
            return node;
        }
        self.imported(dag, value, &inst)
    }

    /// A constant, or a value from outside the DAG. `inst` makes it.
    #[cfg_attr(not(feature = "tuning"), inline(always))]
    fn imported(&self, dag: &mut Dag<'_>, value: Value, inst: &Inst) -> Val {
        let word = dag.legality.word();
        let ty = inst.ty().without_pointers(word);
        match inst.opcode() {
            Opcode::Const if !ty.is_vector() && ty.bits() <= 64 => dag.constant(ty, inst.bits()),
            Opcode::Const => {
                let low = [inst.bits()];
                let stride = inst.ty().lane_bits();
                let words = if inst.ty().bits() <= 64 {
                    &low
                } else {
                    self.function.wide_words(inst)
                };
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
            Opcode::SlotAddress | Opcode::BlockAddress => {
                dag.make(inst.opcode(), word, &[], inst.detail().into())
            }
            // The tier folds only a few operations deep.
            Opcode::PtrAdd | Opcode::ICmp | Opcode::FCmp if self.is_folded(value) => {
                self.operation(dag, inst)[0]
            }

            _ => dag.input(ty, |part| Source::Part(value, part).raw()),
        }
    }

    /// Whether to weigh what is computed again here. The baseline tier leaves no choice.
    #[inline(always)]
    fn chooses(&self) -> bool {
        TUNES && self.request.is_none()
    }

    /// Whether `inst` freezes a scalar that all its users see alike in any case. No pattern looks into
    /// the operands of a comparison or a load in a way that poison could tell.
    #[inline]
    fn freezes_nothing(&self, inst: &Inst) -> bool {
        self.chooses()
            && inst.opcode() == Opcode::Freeze
            && !inst.ty().is_vector()
            && matches!(
                self.function.inst(inst.operand(0)).opcode(),
                Opcode::ICmp | Opcode::Load
            )
    }

    /// A condition. A comparison from another block is rematerialized here, next to what reads its
    /// flags.
    fn condition(&self, dag: &mut Dag<'_>, value: Value) -> Val {
        let inst = self.function.inst(value);
        let can_recompute =
            inst.opcode() == Opcode::ICmp || inst.opcode() == Opcode::FCmp && !dag.strict_floats;
        let is_cheap = || {
            dag.legality
                .layout(self.function.type_of(inst.operand(0)))
                .count
                == 1
                && !inst.ty().is_vector()
        };
        if !self.may_recompute(value) || !can_recompute || !is_cheap() {
            return self.value(dag, value);
        }
        if let Some(test) = self.single_bit_test(dag, &inst) {
            return test;
        }
        let operands = [
            self.value(dag, inst.as_binary().left),
            self.value(dag, inst.as_binary().right),
        ];
        dag.operation(inst.opcode(), inst.ty(), &operands, inst.detail())[0]
    }

    /// `inst` without a count of bits, if it asks whether that is at most one, or whether it is one and
    /// the target cannot count.
    #[inline]
    fn single_bit_test(&self, dag: &mut Dag<'_>, inst: &Inst) -> Option<Val> {
        use crate::ir::IntCondition::{self, *};
        (self.chooses() && inst.opcode() == Opcode::ICmp).then_some(())?;
        let count = self.function.inst(inst.as_binary().left);
        let ty = count.ty();
        (count.opcode() == Opcode::CtPop && !ty.is_vector()).then_some(())?;
        let counts = dag.legality.has(Opcode::CtPop, ty);
        let bound = self.function.small_constant(inst.as_binary().right)?;
        // Subtracting one clears the lowest bit that is set, and sets those below it.
        let (opcode, condition) = match (IntCondition::from_raw(inst.detail()), bound) {
            (Ult, 2) => (Opcode::And, Eq),
            (Ugt, 1) => (Opcode::And, Ne),
            (Eq, 1) if !counts => (Opcode::Xor, Ugt),
            (Ne, 1) if !counts => (Opcode::Xor, Ule),
            _ => return None,
        };
        let bits = self.value(dag, count.operand(0));
        let less = dag.binary_with(Opcode::Sub, bits, 1);
        let changed = dag.binary(opcode, bits, less);
        let other = if opcode == Opcode::And {
            dag.constant(ty, 0)
        } else {
            less
        };
        Some(dag.operation(Opcode::ICmp, inst.ty(), &[changed, other], condition as u32)[0])
    }

    fn operation(&self, dag: &mut Dag<'_>, inst: &Inst) -> [Val; 2] {
        if let Some(test) = self.single_bit_test(dag, inst) {
            return [test, Val::NONE];
        }
        let opcode = inst.opcode();
        let ty = inst.ty().without_pointers(dag.legality.word());
        let values = self.function.operands(inst);
        if self.freezes_nothing(inst) {
            return [self.value(dag, values[0]), Val::NONE];
        }
        if opcode == Opcode::BuildVector {
            return [
                dag.build_vector(ty, &mut |dag, lane| self.value(dag, values[lane as usize])),
                Val::NONE,
            ];
        }
        if opcode == Opcode::InsertLane
            && ty.lanes() <= GATHERED_LANES
            && self.inserted_lane(inst, 0).is_some()
        {
            let mut lane = |dag: &mut Dag<'_>, lane| {
                self.inserted_lane(inst, lane)
                    .map_or(Val::NONE, |scalar| self.value(dag, scalar))
            };
            return [dag.build_vector(ty, &mut lane), Val::NONE];
        }
        let mut operands = [Val::NONE; 3];
        // What a `PtrAdd` adds last.
        let mut bytes = 0u64;
        for (position, (operand, &value)) in operands.iter_mut().zip(values).enumerate() {
            *operand = match (opcode, position) {
                (Opcode::PtrAdd, 0)
                    if self.chooses()
                        && !ty.is_vector()
                        && self.function.small_constant(values[1]).is_none() =>
                {
                    let base;
                    (base, bytes) = self.indexed_base(dag, value);
                    base
                }
                (Opcode::Mul, _) if self.chooses() => self.factor(dag, value, ty),
                (Opcode::Add, _)
                    if self.chooses()
                        && value.0 < self.first
                        && self.is_movable_product(value, &self.function.inst(value)) =>
                {
                    self.product(dag, &self.function.inst(value))
                }
                (Opcode::Load | Opcode::Store, 0) => self.accessed(dag, value),
                (Opcode::PtrAdd, 0) => self.address(dag, value),
                (Opcode::PtrAdd, 1) if let Some((counter, number)) = self.unrolled(dag, value) => {
                    bytes = bytes.wrapping_add(number * u64::from(inst.stride()));
                    self.value(dag, counter)
                }
                (Opcode::Select, 0) => self.condition(dag, value),
                _ => self.value(dag, value),
            };
        }
        match opcode {
            Opcode::PtrAdd => {
                let index =
                    dag.operation(resize(dag.ty(operands[1]), ty), ty, &operands[1..2], 0)[0];

                let offset = if inst.stride() == 1 {
                    index
                } else {
                    dag.binary_with(Opcode::Mul, index, inst.stride().into())
                };
                let flags = if inst.detail() & Inst::NO_WRAP != 0 {
                    dag.legality.field_flags()
                } else {
                    0
                };
                let mut sum = dag.make(Opcode::Add, ty, &[operands[0], offset], flags);
                if bytes != 0 {
                    sum = dag.binary_with(Opcode::Add, sum, bytes);
                }
                [sum, Val::NONE]
            }
            Opcode::ZExt
                if dag.legality.description.prefers_sign_extension
                    && Flags(inst.detail()).contains(Flags::NOT_NEGATIVE)
                    && [dag.ty(operands[0]), ty] == [Type::I32, Type::I64] =>
            {
                dag.operation(Opcode::SExt, ty, &operands[..1], 0)
            }
            Opcode::Shuffle => [
                dag.shuffle(operands[0], operands[1], self.function.mask(inst)),
                Val::NONE,
            ],
            _ => {
                let detail = if opcode.inline_operands() == Some(3) {
                    0
                } else {
                    inst.detail()
                };
                dag.operation(opcode, ty, &operands[..values.len().min(3)], detail)
            }
        }
    }

    /// The scalar in `lane`, if `last` ends a chain that inserts every lane from there on, in
    /// order.
    fn inserted_lane(&self, last: &Inst, lane: u32) -> Option<Value> {
        let mut insertion = *last;
        for expected in (lane..last.ty().lanes()).rev() {
            let Insertion {
                vector,
                scalar,
                index,
            } = insertion.as_insertion();
            if insertion.opcode() != Opcode::InsertLane
                || self.function.small_constant(index) != Some(expected.into())
            {
                break;
            }
            if expected == lane {
                return Some(scalar);
            }
            // The baseline tier does not keep the operands of earlier instructions.
            if self.request.is_some() && self.local(vector).is_none() {
                break;
            }
            insertion = self.function.inst(vector);
        }
        None
    }

    fn terminator(&self, dag: &mut Dag<'_>, inst: &Inst, table: u32, result_address: Option<VReg>) {
        let operands = self.function.operands(inst);
        match inst.opcode() {
            Opcode::Return => {
                let address = result_address.map(|own| address_in(dag, own));
                dag.ret(
                    self.function.signature().results,
                    address,
                    &mut |dag, index| self.value(dag, operands[index]),
                );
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

fn resize(from: Type, to: Type) -> Opcode {
    if from.lane_bits() > to.lane_bits() {
        Opcode::Trunc
    } else {
        Opcode::SExt
    }
}
