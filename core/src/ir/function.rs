//! How a function is stored.
//!
//! A block's body is a range of the instruction array, and its terminator is named apart, so
//! splitting a block moves nothing. Floating instructions (constants, addresses, phis) lie wherever
//! they were made, and a walk skips them.

use super::annotations::Annotations;
use super::traps::{GlobalValue, StackLimit};
use super::{
    Block, Convention, Inst, Merge, Opcode, Param, Shape, Signature, Slot, SlotRisk, StackGuard,
    StackProtector, Symbol, TailCall, Type, Value,
};
use crate::arena::{List, Pool, Region, Span};
use crate::error::Result;
use crate::support::{RAW, TUNES, UNWINDS, sort_by_key};
use crate::{ensure, limits};

/// In a shuffle mask, a lane that may hold anything.
pub const UNDEFINED_LANE: u16 = u16::MAX;

/// A phi's input from a block, or a switch's case with its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub block: Block,
    pub value: Value,
}

impl Edge {
    pub(crate) const NONE: Self = Self {
        block: Block::NONE,
        value: Value::NONE,
    };

    /// Puts the inputs of a phi in the order of their blocks.
    #[inline]
    pub(super) fn sort(edges: &mut [Self]) {
        match edges {
            [first, second] if first.block > second.block => core::mem::swap(first, second),
            [] | [_] | [_, _] => {}
            _ => sort_by_key(edges, |edge| edge.block.0.into()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct BlockData {
    /// The body is the instructions from `start` up to `end`.
    pub start: u32,
    pub end: u32,
    pub terminator: Value,
    pub first_phi: Value,
    /// The block that successors' phis know this one as. Blocks split from one keep its name, so no
    /// phi changes.
    pub origin: Block,
    /// The chance in 256 that a `Branch` is taken; zero if unknown.
    pub taken: u8,
    /// Seldom runs.
    pub cold: bool,
    /// Has its address reported with the code.
    pub address_taken: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub size: u32,
    pub alignment: u32,
    pub risk: SlotRisk,
}

/// A stored signature, with what is particular to one call.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    /// The results, then the parameters.
    types: Span,
    results: u16,
    /// `u16::MAX` unless variadic.
    fixed_params: u16,
    convention: Convention,
    pub tail: TailCall,
    /// The callee never returns, but may unwind through the caller.
    pub throws: bool,
    /// The call ends the body of a block whose terminator is an `Invoke`.
    pub is_invoked: bool,
}

/// Properties of a whole function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attributes {
    /// Keep a frame pointer.
    pub frame_pointer: bool,
    /// Keep one if the function makes calls.
    pub frame_pointer_unless_leaf: bool,
    /// Keep nothing below the stack pointer.
    pub no_red_zone: bool,
    /// The function calls one that returns twice, such as `setjmp`, so no stack space is shared.
    pub calls_returns_twice: bool,
    /// Float operations see the rounding mode and raise exceptions: they run in order, and none is
    /// folded or dropped.
    pub strict_floats: bool,
    /// Lower switches without tables.
    pub no_jump_tables: bool,
    /// Prefer smaller code to faster code, at [`Level::Optimized`](crate::Level::Optimized). It is
    /// advice, which only a build with the `tuning` feature takes.
    pub optimize_for_size: bool,
    /// Give each call and each trap an address of its own, even where two paths end alike.
    pub no_tail_merging: bool,
    /// Touch each page as the stack grows, so that a large frame cannot step over a guard page.
    pub probe_stack: bool,
    /// When to check, before each return, that nothing has written past the function's stack slots.
    pub stack_protector: StackProtector,
    /// Where the value is kept that a stack protector compares.
    #[doc(hidden)]
    pub stack_guard: StackGuard,
    /// Calls of the runtime are as those of a symbol [without a stub](Symbol::without_stub).
    #[doc(hidden)]
    pub calls_runtime_without_stubs: bool,
    /// Give the code its [unwind rows](crate::Code::unwind_rows).
    #[cfg(feature = "debug")]
    pub unwind_rules: bool,
    /// Where a trap finds the [`TrapExit`](crate::TrapExit) to leave through. Without one, it
    /// executes the target's trap instruction.
    #[cfg(feature = "traps")]
    pub trap_exit: Option<GlobalValue>,
    /// Trap rather than take stack below a limit.
    #[cfg(feature = "traps")]
    pub stack_limit: Option<StackLimit>,
    /// Keep the function's constants out of its code, so that whoever wrote the input cannot plant
    /// instructions there. The key must be secret and random.
    #[cfg(feature = "blinding")]
    pub blinding_key: Option<[u8; 16]>,
    /// Some lifetime starts without a marker that names its slot, so the markers prove nothing.
    #[doc(hidden)]
    pub has_unmarked_lifetime: bool,
    /// What the target's profile must have. While the function is compiled, it is that whole
    /// profile.
    #[doc(hidden)]
    pub profile: crate::ir::Profile,
    /// Set as the function is compiled.
    #[cfg(feature = "conventions")]
    #[doc(hidden)]
    pub convention_needs: crate::ir::ConventionNeeds,
    #[cfg(feature = "extensions")]
    #[doc(hidden)]
    pub extensions: crate::ir::Extensions,
}

impl Attributes {
    #[doc(hidden)]
    #[inline(always)]
    pub fn prefers_size(&self) -> bool {
        TUNES && self.optimize_for_size
    }

    #[inline(always)]
    pub(crate) fn trap_exit(&self) -> Option<GlobalValue> {
        #[cfg(feature = "traps")]
        return self.trap_exit;
        #[cfg(not(feature = "traps"))]
        None
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn stack_limit(&self) -> Option<StackLimit> {
        #[cfg(feature = "traps")]
        return self.stack_limit;
        #[cfg(not(feature = "traps"))]
        None
    }

    #[inline(always)]
    pub(crate) fn is_blinded(&self) -> bool {
        #[cfg(feature = "blinding")]
        return self.blinding_key.is_some();
        #[cfg(not(feature = "blinding"))]
        false
    }

    /// Visits each global value that the function is given.
    pub(crate) fn global_values(&mut self) -> [Option<&mut GlobalValue>; 2] {
        #[cfg(feature = "traps")]
        return [
            self.trap_exit.as_mut(),
            self.stack_limit.as_mut().map(|limit| &mut limit.lowest),
        ];
        #[cfg(not(feature = "traps"))]
        [None, None]
    }

    #[inline(always)]
    pub(crate) fn asks_for_unwind_rules(&self) -> bool {
        #[cfg(feature = "debug")]
        return self.unwind_rules;
        #[cfg(not(feature = "debug"))]
        false
    }
}

/// A verified function, in the arena of the [`Builder`](crate::Builder) that made it.
pub struct Function<'a> {
    /// Compiling frees this region. So no copy of it, and nothing that is allocated in it, may
    /// outlive the function, and no public method may give it out.
    pub(crate) region: Region<'a>,
    pub(crate) insts: List<'a, Inst>,
    pub(crate) blocks: List<'a, BlockData>,
    pub(crate) slots: List<'a, SlotData>,
    pub(crate) calls: List<'a, CallSite>,
    pub(crate) values: Pool<'a, Value>,
    pub(crate) edges: Pool<'a, Edge>,
    pub(crate) params: Pool<'a, Param>,
    pub(crate) constants: Pool<'a, u64>,
    pub(crate) masks: Pool<'a, u16>,
    pub(crate) own_signature: CallSite,
    pub(crate) attributes: Attributes,
    pub(crate) annotations: Annotations<'a>,
    pub(crate) building_fuel: u64,
    #[cfg(feature = "exceptions")]
    pub(super) pads: super::exceptions::Pads,
}

#[doc(hidden)]
impl<'a> Function<'a> {
    pub const ENTRY: Block = Block(0);

    pub(crate) fn new(region: Region<'a>) -> Self {
        Self {
            region,
            insts: List::new(region),
            blocks: List::new(region),
            slots: List::new(region),
            calls: List::new(region),
            values: Pool::new(region),
            edges: Pool::new(region),
            params: Pool::new(region),
            constants: Pool::new(region),
            masks: Pool::new(region),
            own_signature: CallSite {
                types: Span::EMPTY,
                results: 0,
                fixed_params: u16::MAX,
                convention: Convention::C,
                tail: TailCall::Never,
                throws: false,
                is_invoked: false,
            },
            attributes: Attributes::default(),
            annotations: Annotations::NONE,
            building_fuel: 0,
            #[cfg(feature = "exceptions")]
            pads: super::exceptions::Pads::None,
        }
    }

    /// Bounds the work from here on by `fuel`, less what optimizing has spent. Between calls, the
    /// arena counts that down from the greatest number.
    #[inline]
    pub(crate) fn limit_fuel(&self, fuel: Option<u64>) {
        let left = self.region.fuel();
        left.set(
            fuel.unwrap_or(u64::MAX)
                .saturating_sub(u64::MAX - left.get()),
        );
    }

    pub fn attributes(&self) -> Attributes {
        self.attributes
    }

    #[cfg(feature = "blinding")]
    pub fn set_blinding_key(&mut self, key: [u8; 16]) {
        self.attributes.blinding_key = Some(key);
    }

    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// Whether `test` holds for the type of any value.
    pub fn has_type(&self, test: fn(Type) -> bool) -> bool {
        self.insts.iter().any(|inst| test(inst.ty()))
    }

    /// Whether `test` holds for the opcode of any instruction.
    pub fn has_opcode(&self, test: fn(Opcode) -> bool) -> bool {
        self.insts.iter().any(|inst| test(inst.opcode()))
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The instruction that makes `value`; a void `Nop` if there is none.
    #[inline]
    pub fn inst(&self, value: Value) -> Inst {
        match self.insts.get(value.index()) {
            Some(inst) => *inst,
            None if value.is_inline() => value.inline_inst(),
            None => Inst::NOP,
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub fn type_of(&self, value: Value) -> Type {
        self.insts
            .get(value.index())
            .map_or_else(|| value.inline_type(), Inst::ty)
    }

    /// The values that `inst` reads. A phi has [`incoming`](Self::incoming) edges instead.
    #[inline]
    pub fn operands<'i>(&'i self, inst: &'i Inst) -> &'i [Value] {
        inst.own_operands()
            .unwrap_or_else(|span| &self.values[span])
    }

    /// Replaces each operand or phi input of the instruction at `value` by `map` of it.
    #[inline]
    pub(crate) fn map_operands(&mut self, value: Value, map: impl Fn(Value) -> Value) {
        let inst = &mut self.insts[value.index()];
        if inst.opcode() == Opcode::Phi {
            for edge in &mut self.edges[inst.as_phi().incoming] {
                edge.value = map(edge.value);
            }
            return;
        }
        for operand in self.operands_mut(value) {
            *operand = map(*operand);
        }
    }

    #[inline]
    pub(crate) fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        self.insts[value.index()]
            .own_operands_mut()
            .unwrap_or_else(|span| &mut self.values[span])
    }

    /// Replaces every use of a value by `map` of it. That must take any word for a value.
    #[inline]
    pub(crate) fn replace_values(&mut self, map: impl Fn(Value) -> Value + Copy) {
        self.insts.for_each_mut(|inst| inst.map_held_values(map));
        self.values.for_each_mut(|value| *value = map(*value));
        self.edges.for_each_mut(|edge| edge.value = map(edge.value));
        self.map_noted_values(map);
    }

    /// The bits of `value`, if it is a constant of at most 64.
    #[inline]
    pub fn small_constant(&self, value: Value) -> Option<u64> {
        let inst = self.inst(value);
        (inst.opcode() == Opcode::Const && inst.ty().bits() <= 64).then(|| inst.bits())
    }

    /// The 64 bits of a `Const` that start at bit `64 * index`; zeros past its end.
    pub fn constant_word(&self, constant: &Inst, index: usize) -> u64 {
        if index == 0 {
            constant.bits()
        } else {
            self.wide_words(constant).get(index).copied().unwrap_or(0)
        }
    }

    /// All the words of a `Const` of more than 64 bits; none for a narrower one.
    pub fn wide_words(&self, constant: &Inst) -> &[u64] {
        &self.constants[Span(constant.detail())]
    }

    pub fn mask(&self, shuffle: &Inst) -> &[u16] {
        &self.masks[Span(shuffle.detail())]
    }

    /// This is no list, because a list gives out its region. Safe code could allocate there, and
    /// keep the result after compiling has freed it:
    ///
    /// ```compile_fail,E0599
    /// fn escape<'a>(function: &dagling_core::Function<'a>) -> dagling_core::arena::Region<'a> {
    ///     function.slots().region()
    /// }
    /// ```
    pub fn slots(&self) -> impl ExactSizeIterator<Item = SlotData> {
        self.slots.iter()
    }

    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub fn block(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }

    /// The instructions of `block` in order, without its phis and its terminator.
    pub fn body(&self, block: Block) -> impl DoubleEndedIterator<Item = (Value, Inst)> {
        let BlockData { start, end, .. } = *self.block(block);
        (start..end)
            .map(|index| (Value(index), self.insts[index as usize]))
            .filter(|(_, inst)| !inst.is_floating())
    }

    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.inst(self.block(block).terminator)
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = (Value, Inst)> {
        let mut next = self.block(block).first_phi;
        core::iter::from_fn(move || {
            let phi = next;
            let inst = *self.insts.get(next.index())?;
            next = inst.as_phi().next;
            Some((phi, inst))
        })
    }

    /// A phi's inputs, in the order of their blocks.
    #[inline]
    pub fn incoming(&self, phi: &Inst) -> &[Edge] {
        &self.edges[phi.as_phi().incoming]
    }

    /// What `phi` becomes when control arrives from `predecessor`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn incoming_from(&self, phi: &Inst, predecessor: Block) -> Option<Value> {
        let origin = self.block(predecessor).origin;
        let mut edges = self.incoming(phi);
        while edges.len() > 1 {
            let (below, above) = edges.split_at(edges.len() / 2);
            edges = core::hint::select_unpredictable(above[0].block <= origin, above, below);
        }
        let edge = edges.first()?;
        (edge.block == origin).then_some(edge.value)
    }

    /// Those of a phi's `incoming` edges that come from `origin`.
    pub(crate) fn edges_from(
        &mut self,
        incoming: Span,
        origin: Block,
    ) -> impl Iterator<Item = &mut Edge> {
        let edges = &mut self.edges[incoming];
        let first = edges.partition_point(|edge| edge.block < origin);
        edges[first..]
            .iter_mut()
            .take_while(move |edge| edge.block == origin)
    }

    /// The cases of a `Switch`, the entries of a `JumpTable`, or the targets of an `IndirectJump`.
    #[inline]
    pub fn cases(&self, terminator: &Inst) -> &[Edge] {
        match terminator.opcode() {
            Opcode::Switch | Opcode::JumpTable | Opcode::IndirectJump => {
                &self.edges[Span(terminator.detail())]
            }
            _ => &[],
        }
    }

    /// The block at `position` among those that `terminator` names, repeats included. A default
    /// comes first.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn successor(&self, terminator: &Inst, position: usize) -> Option<Block> {
        match position.checked_sub(terminator.direct_successors()) {
            None => Some(terminator.direct_successor(position)),
            Some(case) => self.cases(terminator).get(case).map(|edge| edge.block),
        }
    }

    #[inline]
    pub fn successor_count(&self, terminator: &Inst) -> usize {
        terminator.direct_successors() + self.cases(terminator).len()
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        let terminator = self.terminator(block);
        (0..).map_while(move |position| self.successor(&terminator, position))
    }

    pub fn signature(&self) -> Signature<'_> {
        self.signature_of(&self.own_signature)
    }

    pub fn call_site(&self, call: &Inst) -> &CallSite {
        &self.calls[call.detail() as usize]
    }

    #[inline]
    pub fn signature_of(&self, site: &CallSite) -> Signature<'_> {
        let (results, params) = self.params[site.types].split_at(site.results as usize);
        let fixed_params = (site.fixed_params != u16::MAX).then_some(site.fixed_params as usize);
        Signature {
            params,
            results,
            fixed_params,
            convention: site.convention,
        }
    }

    /// The call that ends the body of `block`, if nothing with any code follows it.
    pub fn final_call(&self, block: Block) -> Option<(Value, Inst)> {
        let is_silent = |opcode| matches!(opcode, Opcode::Result | Opcode::LifetimeEnd);
        let last = self
            .body(block)
            .rev()
            .find(|(_, inst)| !is_silent(inst.opcode()));
        last.filter(|(_, inst)| inst.opcode() == Opcode::Call)
    }

    /// The function's own signature, and that of each call.
    pub fn signatures(&self) -> impl Iterator<Item = Signature<'_>> {
        let calls = (0..self.calls.len()).map(|index| self.signature_of(&self.calls[index]));
        core::iter::once(self.signature()).chain(calls)
    }

    /// The type of result `position` of `inst`, if it has that many. Later results are the values
    /// that follow it.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn result_type(&self, inst: &Inst, position: usize) -> Option<Type> {
        let ty = inst.ty();
        match (inst.opcode(), position) {
            (_, 0) => (ty != Type::VOID).then_some(ty),
            (Opcode::Call, _) => self
                .signature_of(self.call_site(inst))
                .results
                .get(position)
                .map(|param| param.ty()),
            (Opcode::Raw, _) if RAW => self
                .raw_record(inst)
                .outputs()
                .nth(position)
                .map(|(_, ty)| ty),
            (Opcode::CmpXchg, 1) => Some(Type::I1),
            (Opcode::LandingPad, 1) if UNWINDS => Some(Type::I32),
            (Opcode::Frexp, 1) => Some(ty.with_lane(Type::I32)),
            (opcode, 1) if opcode.shape() == Shape::Overflow => Some(ty.with_lane(Type::I1)),
            (opcode, 1) if opcode.shape() == Shape::FloatPair => Some(ty),
            _ => None,
        }
    }
}

// Unchecked growth, under the builder and the passes that expand operations.
impl Function<'_> {
    #[cfg_attr(feature = "speed", inline(always))]
    pub(crate) fn push(&mut self, inst: Inst) -> Result<Value> {
        ensure!(
            self.insts.len() < limits::VALUES as usize,
            Limit,
            "the function passes the limit of 2,097,150 values"
        );
        self.insts.push(inst).map(Value)
    }

    /// An instruction with `operands`, pooled if its opcode asks for that.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(crate) fn make_inst(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        detail: u32,
    ) -> Result<Inst> {
        let Some(count) = opcode.inline_operands() else {
            return Ok(Inst::listed(
                opcode,
                ty,
                self.values.push(operands)?,
                detail,
            ));
        };
        ensure!(
            operands.len() == count,
            Invalid,
            "the operation takes another number of operands"
        );
        Ok(Inst::with_operands(opcode, ty, operands, detail))
    }

    /// Appends `inst` and a `Result` for each result after its first.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(crate) fn push_with_results(&mut self, inst: Inst) -> Result<Value> {
        let value = self.push(inst)?;
        let mut position = 1;
        while let Some(ty) = self.result_type(&inst, position) {
            self.push(Inst::with_operands(
                Opcode::Result,
                ty,
                &[value],
                position as u32,
            ))?;
            position += 1;
        }
        Ok(value)
    }

    /// The constant whose low bits are `words`, with `fill` in every word above them.
    #[inline(never)]
    pub(crate) fn add_constant(&mut self, ty: Type, words: &[u64], fill: u64) -> Result<Value> {
        let bits = ty.bits();
        let word = |index: usize| {
            words.get(index).copied().unwrap_or(fill)
                & crate::support::low_mask(bits - 64 * index as u32)
        };
        let mut inst = Inst::constant(ty, word(0));
        if bits > 64 {
            let span = self.constants.filled(bits.div_ceil(64) as usize, 0)?;
            self.constants[span]
                .iter_mut()
                .enumerate()
                .for_each(|(index, place)| *place = word(index));
            inst = Inst::wide_constant(ty, word(0), span);
        } else if let Some(value) = Value::inline_constant(ty, word(0)) {
            return Ok(value);
        }
        self.push(inst)
    }

    #[inline]
    pub(crate) fn add_symbol(&mut self, symbol: Symbol, offset: i64) -> Result<Value> {
        if offset == 0 {
            return Ok(Value::inline_symbol(symbol));
        }
        self.push(Inst::global(symbol, offset))
    }

    pub(crate) fn add_block(&mut self) -> Result<Block> {
        ensure!(
            self.blocks.len() < limits::BLOCKS as usize,
            Limit,
            "the function passes the limit of 1,048,576 blocks"
        );
        let origin = Block(self.blocks.len() as u32);
        let terminator = Value::NONE;
        let first_phi = Value::NONE;
        let data = BlockData {
            start: 0,
            end: 0,
            terminator,
            first_phi,
            origin,
            taken: 0,
            cold: false,
            address_taken: false,
        };
        self.blocks.push(data).map(Block)
    }

    pub(crate) fn add_slot(&mut self, size: u32, alignment: u32) -> Result<Value> {
        ensure!(
            alignment.is_power_of_two(),
            Invalid,
            "an alignment is not a power of two"
        );
        ensure!(
            size.max(alignment) <= limits::FRAME_BYTES,
            Limit,
            "the stack frame passes the limit of 1 GiB"
        );
        let slot = Slot(self.slots.push(SlotData {
            size,
            alignment,
            risk: SlotRisk::None,
        })?);
        self.push(Inst::nullary(Opcode::SlotAddress, Type::PTR, slot.0))
    }

    /// A phi of `block` with no inputs yet.
    pub(crate) fn add_phi(&mut self, block: Block, ty: Type) -> Result<Value> {
        let next = self.block(block).first_phi;
        let phi = self.push(Inst::phi(
            ty,
            Merge {
                incoming: Span::EMPTY,
                next,
                block,
            },
        ))?;
        self.blocks[block.index()].first_phi = phi;
        Ok(phi)
    }

    pub(crate) fn add_edges(&mut self, edges: &[(Block, Value)]) -> Result<Span> {
        let span = self.edges.filled(edges.len(), Edge::NONE)?;
        self.edges[span]
            .iter_mut()
            .zip(edges)
            .for_each(|(edge, &(block, value))| *edge = Edge { block, value });
        Ok(span)
    }

    pub(crate) fn set_incoming(&mut self, phi: Value, edges: Span) {
        Edge::sort(&mut self.edges[edges]);
        self.update_phi(phi, |phi| phi.incoming = edges);
    }

    #[inline]
    pub(crate) fn update_phi(&mut self, phi: Value, update: impl FnOnce(&mut Merge)) {
        let inst = &mut self.insts[phi.index()];
        let mut view = inst.as_phi();
        update(&mut view);
        *inst = Inst::phi(inst.ty(), view);
    }

    /// Takes a phi out of the list of `block`: the one between `before` and `after`, either of which may be
    /// `Value::NONE`.
    #[inline]
    pub(crate) fn unlink_phi(&mut self, block: Block, before: Value, after: Value) {
        if before == Value::NONE {
            self.blocks[block.index()].first_phi = after;
        } else {
            self.update_phi(before, |phi| phi.next = after);
        }
    }

    pub(crate) fn add_signature(
        &mut self,
        signature: &Signature<'_>,
        tail: TailCall,
    ) -> Result<CallSite> {
        let Signature {
            params,
            results,
            fixed_params,
            convention,
        } = *signature;
        let longest = params.len().max(results.len());
        ensure!(
            longest <= limits::PARAMS as usize,
            Limit,
            "a signature passes the limit of 4,096 parameters"
        );
        ensure!(
            fixed_params.unwrap_or(0) <= params.len(),
            Invalid,
            "a signature has more fixed parameters than parameters"
        );
        ensure!(
            params
                .iter()
                .chain(results)
                .all(|param| param.ty() != Type::VOID),
            Invalid,
            "a parameter is void"
        );
        let types = self
            .params
            .filled(results.len() + params.len(), Param::I32)?;
        self.params[types]
            .iter_mut()
            .zip(results.iter().chain(params))
            .for_each(|(place, &param)| *place = param);
        // Fewer results travel as in the C convention, and stay equal to its results so that a tail
        // call may mix the two.
        if convention == Convention::Fast
            && results
                .iter()
                .map(|result| result.ty().lanes())
                .sum::<u32>()
                > 2
        {
            let floats = self.params[types][..results.len()]
                .iter_mut()
                .filter(|result| result.ty().is_float());
            floats.for_each(|result| *result = result.of_fast_convention());
        }
        let fixed_params = fixed_params.map_or(u16::MAX, |count| count as u16);
        Ok(CallSite {
            types,
            results: results.len() as u16,
            fixed_params,
            convention,
            tail,
            throws: false,
            is_invoked: false,
        })
    }
}
