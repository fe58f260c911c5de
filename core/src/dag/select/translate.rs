//! Builds the DAG of a stretch of the IR.
//!
//! An operand from outside the stretch becomes an `Input`. Constants, comparisons and constant
//! offsets from outside are instead rematerialized here, since a pattern can only fold what is in
//! its own DAG.

use core::ops::Range;

use super::{Context, Matcher, Nodes, Output, pseudo};
use crate::arena::{Region, Vec};
use crate::code::RelocationModel;
use crate::dag::node::Source;
use crate::dag::{Dag, Val};
use crate::error::Result;
use crate::inspect::Event;
use crate::ir::{Flags, Function, Insertion, Inst, Intrinsic, Opcode, TailCall, Type, Value};
use crate::lower::address::constant_offset;
use crate::mir::stretch::{GATHERED_LANES, LastUse, Request};
use crate::mir::{Address, Anchor, VReg};
use crate::nest;
use crate::support::{BLINDS, RAW, TUNES};

/// How many constant offsets from other blocks are added up again for one address.
const SUNK_OFFSETS: usize = 3;

const INDEX_AND_OFFSET: Address<()> = Address {
    base: Some(()),
    index: Some(()),
    ..Address::at(Anchor::None, 1)
};

const INDEX_ALONE: Address<()> = Address {
    offset: 0,
    ..INDEX_AND_OFFSET
};

/// Finds the node of an IR value. It borrows no DAG, so the DAG's constructors can call back into
/// it.
#[derive(Clone, Copy)]
struct Importer<'i> {
    function: &'i Function<'i>,
    first: u32,
    translated: &'i [Val],
    request: Option<&'i Request<'i>>,
}

/// Remembers the nodes that the instructions of the current DAG became.
pub(super) struct Translator<'s> {
    /// The instructions in the DAG.
    pub segment: Range<u32>,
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
            translated: Vec::new(scratch),
            tail_call: Value::NONE,
        }
    }

    fn importer<'i>(&'i self, function: &'i Function<'i>) -> Importer<'i> {
        Importer {
            function,
            first: self.segment.start,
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
                    self.function.wide_words(&inst)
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
                self.operation(dag, &inst)[0]
            }
            _ => dag.input(ty, |part| Source::Part(value, part).raw()),
        }
    }

    /// `value` as a pointer and a constant offset. Offsets from other blocks count, or with
    /// `from_anywhere` all do.
    fn split_address(&self, dag: &Dag<'_>, mut value: Value, from_anywhere: bool) -> (Value, u64) {
        let mut offset = 0u64;
        for _ in 0..SUNK_OFFSETS {
            let Some((base, more)) = constant_offset(self.function, dag.legality, value)
                .filter(|_| from_anywhere || self.may_recompute(value))
                .filter(|&(base, more)| {
                    self.is_worth_sinking(dag, base, offset.wrapping_add(more))
                })
            else {
                break;
            };
            value = base;
            offset = offset.wrapping_add(more);
        }
        (value, offset)
    }

    /// An offset that no access can add would be added anew in each block, so it stays where it is.
    #[inline]
    fn is_worth_sinking(&self, dag: &Dag<'_>, base: Value, offset: u64) -> bool {
        const ALWAYS_NEAR: u64 = 256;

        !self.chooses()
            || offset < ALWAYS_NEAR
            || super::is_constant(&self.function.inst(base))
            || fits_offset(dag, offset)
    }

    /// Whether to weigh what is computed again here. The baseline tier leaves no choice.
    #[inline(always)]
    fn chooses(&self) -> bool {
        TUNES && self.request.is_none()
    }

    /// An address. Constant offsets from other blocks are added again here, where they fold into
    /// the access.
    fn address(&self, dag: &mut Dag<'_>, value: Value) -> Val {
        let (base, offset) = self.split_address(dag, value, false);
        let base = self.value(dag, base);
        if offset == 0 {
            base
        } else {
            dag.field(base, offset)
        }
    }

    /// The address of a load or a store. An offset that is too far for it is added in two steps, so
    /// that neighbouring accesses share the first.
    fn accessed(&self, dag: &mut Dag<'_>, value: Value) -> Val {
        const PAGE: i32 = 1 << 12;
        let address = self.address(dag, value);
        let far = dag
            .matches(address, Opcode::Add)
            .filter(|_| self.chooses())
            .and_then(|[base, offset, _]| {
                let offset = i32::try_from(dag.number(offset)?)
                    .ok()
                    .filter(|offset| (PAGE / 2..1 << 24).contains(offset))?;
                let is_near = |offset: i32| fits_offset(dag, offset as u64);
                (!is_near(offset) && dag.opcode(base) != Opcode::SlotAddress).then_some(())?;
                let low = [offset % PAGE, offset % PAGE - PAGE]
                    .into_iter()
                    .find(|&low| is_near(low))?;
                Some((base, offset - low, low))
            });
        let Some((base, high, low)) = far else {
            return address;
        };
        // The combiner would add the two together again.
        let page = nest!(dag.unary(Opcode::Freeze, dag.field(base, high as u64)));
        dag.field(page, i64::from(low) as u64)
    }

    /// What a `PtrAdd` with a variable index adds that to, and a constant to add afterwards.
    fn indexed_base(&self, dag: &mut Dag<'_>, base: Value) -> (Val, u64) {
        let is_anchored = |dag: &Dag<'_>| {
            super::is_constant(&self.function.inst(self.split_address(dag, base, true).0))
        };
        if fits(dag, &INDEX_AND_OFFSET, 1) || !dag.legality.description.offsets_wrap {
            (self.address(dag, base), 0)
        } else if fits(dag, &INDEX_ALONE, 1) {
            // The access will add the index, so the offset is best added once.
            (
                if is_anchored(dag) {
                    self.address(dag, base)
                } else {
                    self.value(dag, base)
                },
                0,
            )
        } else {
            let (base, offset) = self.split_address(dag, base, true);
            (self.value(dag, base), offset)
        }
    }

    /// A factor of a product of `ty`. An extension from elsewhere is done again here, if that makes
    /// the product a widening one.
    fn factor(&self, dag: &mut Dag<'_>, value: Value, ty: Type) -> Val {
        let inst = self.function.inst(value);
        let is_extension = matches!(inst.opcode(), Opcode::ZExt | Opcode::SExt) && !ty.is_vector();
        let widens = || {
            dag.legality.layout(ty).count > 1
                || dag.legality.description.multiplies_halves
                    && [self.function.type_of(inst.operand(0)), ty] == [Type::I32, Type::I64]
        };
        if !(is_extension && self.may_recompute(value) && widens()) {
            return self.value(dag, value);
        }
        let narrow = self.value(dag, inst.operand(0));
        dag.operation(inst.opcode(), ty, &[narrow], inst.detail())[0]
    }

    /// The counter and the number, if `index` is `counter | number` as an unrolled loop has it. Such
    /// addresses can share the sum of their base and the counter, which pays on a target whose
    /// accesses cannot add both an index and an offset.
    fn unrolled(&self, dag: &Dag<'_>, index: Value) -> Option<(Value, u64)> {
        const MOST_COPIES: u64 = 32;

        let inst = self.function.insts.get(index.index())?;
        let is_sum = match inst.opcode() {
            Opcode::Or => Flags(inst.detail()).contains(Flags::DISJOINT),
            // Where an access can add an index, the sum is as good as the counter.
            Opcode::Add => TUNES && !fits(dag, &INDEX_ALONE, 1),
            _ => false,
        };
        let pays = is_sum
            && inst.ty() == dag.legality.word()
            && self.request.is_none()
            && dag.legality.description.offsets_wrap
            && !fits(dag, &INDEX_AND_OFFSET, 1);
        let sum = pays.then(|| inst.as_binary())?;
        let number = self.function.small_constant(sum.right)?;
        (number < MOST_COPIES).then_some((sum.left, number))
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

    /// `inst` without a count of bits, if it asks whether that is one, or at most one, and the target
    /// cannot count.
    #[inline]
    fn single_bit_test(&self, dag: &mut Dag<'_>, inst: &Inst) -> Option<Val> {
        use crate::ir::IntCondition::{self, *};
        (self.chooses() && inst.opcode() == Opcode::ICmp).then_some(())?;
        let count = self.function.inst(inst.as_binary().left);
        let ty = count.ty();
        (count.opcode() == Opcode::CtPop
            && !ty.is_vector()
            && !dag.legality.has(Opcode::CtPop, ty))
        .then_some(())?;
        let bound = self.function.small_constant(inst.as_binary().right)?;
        // Subtracting one clears the lowest bit that is set, and sets those below it.
        let (opcode, condition) = match (IntCondition::from_raw(inst.detail()), bound) {
            (Ult, 2) => (Opcode::And, Eq),
            (Ugt, 1) => (Opcode::And, Ne),
            (Eq, 1) => (Opcode::Xor, Ugt),
            (Ne, 1) => (Opcode::Xor, Ule),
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

fn fits(dag: &Dag<'_>, address: &Address<()>, bytes: u32) -> bool {
    dag.target
        .is_none_or(|target| target.fits_address(address, bytes, RelocationModel::Static))
}

/// Whether an access that is as wide as `offset` is aligned can add it to a base.
fn fits_offset(dag: &Dag<'_>, offset: u64) -> bool {
    let address = Address {
        base: Some(()),
        ..Address::at(Anchor::None, offset as i32)
    };
    address.offset.unsigned_abs() < dag.legality.description.far_offset
        && fits(dag, &address, 1 << offset.trailing_zeros().min(2))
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
