//! Call plans: where each part of each parameter and result travels, and which calls are tail
//! calls.
//!
//! A value may need several registers, so a convention is applied to *parts*. The target places one
//! part at a time, given a cursor over what is taken already. A plan is the walk that asks it. It
//! is never stored: a caller that needs it twice walks it twice, and gets the same answers.
//!
//! A plan does not borrow the list of parameters, so that its user can change other state between
//! two steps. Each step must be given the same list.

use core::ops::Range;

use super::conventions::can_hand_over;
use crate::ensure;
use crate::error::Result;
use crate::ir::{
    Block, ConventionKind, Extension, Function, Opcode, Param, Signature, TailCall, Type, Value,
};
use crate::mir::{ArgumentCursor, Location, Reg};
use crate::support::{CARRIES, CONVENTIONS, READS_LLVM, SPEED};
use crate::target::Isa;
use crate::target::legality::{Layout, Legality};

/// One part of a parameter or result.
#[derive(Clone, Copy)]
pub struct Part {
    /// The position of the parameter in its list.
    pub param: usize,
    /// The position of the part in its parameter.
    pub within: u32,
    /// The position of the part among those of all parameters. The halves of an `f64` share one.
    pub overall: u32,
    /// How the parameter travels.
    pub layout: Layout,
    /// The type that the part has before and after its trip. If it is not that of the layout, the
    /// part travels in a *carrier*.
    pub held: Type,
}

impl Part {
    /// The only part of the parameter at this position, which travels as it is `held`.
    #[inline]
    pub const fn whole(param: usize, held: Type) -> Self {
        Self {
            param,
            within: 0,
            overall: 0,
            layout: Layout {
                part: held,
                count: 1,
            },
            held,
        }
    }

    #[inline]
    pub fn is_carried(&self) -> bool {
        CARRIES && self.held != self.layout.part
    }

    /// Which half of an `f64` it is, if that travels as two `i32`.
    #[inline]
    pub fn half(&self) -> Option<u32> {
        (CARRIES && self.held == Type::F64 && self.layout.part == Type::I32)
            .then_some(self.within % 2)
    }

    /// The position of the held part in its value.
    #[inline]
    pub fn held_within(&self) -> u32 {
        self.within >> u32::from(self.half().is_some())
    }

    /// The operation that puts the part into its carrier, if `param` has it. For `Part`, the detail
    /// is the [`half`](Self::half).
    pub fn packing(&self, param: Param) -> Opcode {
        match (self.held, self.layout.part) {
            (Type::I32, Type::I64) if param.extension() == Extension::Zero => Opcode::ZExt,
            (Type::I32, Type::I64) => Opcode::SExt,
            (Type::F64, Type::I32) => Opcode::Part,
            _ => Opcode::Bitcast,
        }
    }

    /// The operation that takes the part out of its carrier. `Join` takes both halves.
    pub fn unpacking(&self) -> Opcode {
        match (self.held, self.layout.part) {
            (Type::I32, Type::I64) => Opcode::Trunc,
            (Type::F64, Type::I32) => Opcode::Join,
            _ => Opcode::Bitcast,
        }
    }
}

/// Steps through the parts of some parameters or results.
#[derive(Clone)]
pub struct Parts {
    remaining: Range<usize>,
    /// The latest part. At first it is the last of a parameter that there is not.
    current: Part,
}

impl Parts {
    pub fn of(positions: Range<usize>) -> Self {
        Self {
            remaining: positions,
            current: Part {
                overall: u32::MAX,
                ..Part::whole(0, Type::VOID)
            },
        }
    }

    /// Whether the current parameter has further parts.
    #[inline]
    fn has_begun(&self) -> bool {
        self.current.within + 1 < self.current.layout.count
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub fn next(&mut self, params: &[Param], legality: &Legality) -> Option<Part> {
        if self.has_begun() {
            self.current.overall += u32::from(self.current.half() != Some(0));
            self.current.within += 1;
            return Some(self.current);
        }
        let ty = params[self.remaining.clone().next()?].ty();
        if SPEED && ty == Type::PTR {
            return Some(self.next_whole(legality.word()));
        }
        let layout = legality.passed_layout(ty);
        self.next_whole(layout.part);
        self.current.layout = layout;
        Some(self.current)
    }

    /// Moves on to a parameter that is one part of the type `held`.
    #[inline]
    fn next_whole(&mut self, held: Type) -> Part {
        self.current = Part {
            overall: self.current.overall.wrapping_add(1),
            ..Part::whole(self.remaining.start, held)
        };
        self.remaining.start += 1;
        self.current
    }

    /// `part`, which [`next`](Self::next) just gave, in the carrier that `target` has for it.
    #[inline(always)]
    fn carried(
        &mut self,
        part: Part,
        _params: &[Param],
        _target: &dyn Isa,
        _cursor: &ArgumentCursor,
    ) -> Part {
        #[cfg(feature = "carriers")]
        if part.within == 0 && part.held != Type::I64 {
            let layout = _target.carrier(_cursor, _params[part.param], part.layout);
            self.current.layout = layout;
            return self.current;
        }
        part
    }
}

/// The register that `target` has for the purpose of `param`.
#[inline(always)]
pub fn register_for(target: &dyn Isa, param: Param) -> Option<Reg> {
    let purpose = param.purpose()?;
    target.primitives()?.offered().purposes[purpose as usize]
}

/// On an operand stack, the legal vector in whose first lane a vector of one lane travels.
pub fn lane_carrier(legality: &Legality, ty: Type) -> Option<Type> {
    let ty = ty.without_pointers(legality.word());
    (ty.is_vector() && ty.lanes() == 1).then(|| legality.vector_holding(ty.lane(), 1))?
}

/// Places the parts of the first `count` parameters of a list.
#[derive(Clone)]
pub struct ParamPlan<'t> {
    target: &'t dyn Isa,
    legality: &'t Legality,
    parts: Parts,
    word_params: &'static [Reg],
    /// The position of the first variable argument.
    first_unnamed: usize,
    /// How far above the frame's incoming arguments the function's own ones start.
    growth: u32,
    /// Past all that has been placed so far.
    pub cursor: ArgumentCursor,
}

impl<'t> ParamPlan<'t> {
    /// Below its stack arguments, a callee on Windows has room to store those in registers.
    const WINDOWS_HOME_BYTES: u32 = 32;

    /// The plan of a caller. If the callee is variadic, `fixed_params` says where its list ends.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub fn for_call(target: &'t dyn Isa, count: usize, fixed_params: Option<usize>) -> Self {
        Self {
            target,
            legality: target.legality(),
            parts: Parts::of(0..count),
            word_params: if SPEED { target.abi().word_params } else { &[] },
            first_unnamed: fixed_params.unwrap_or(usize::MAX),
            growth: 0,
            cursor: ArgumentCursor {
                is_variadic: fixed_params.is_some(),
                ..ArgumentCursor::default()
            },
        }
    }

    /// The same plan for a convention of this `kind`.
    #[inline(always)]
    pub fn in_convention(mut self, kind: ConventionKind) -> Self {
        if CONVENTIONS {
            self.cursor.convention = kind;
        }
        if kind.preserves_none() || kind.is_windows() || kind.is_interrupt() {
            self.word_params = &[];
        }
        if kind.is_windows() {
            self.cursor.stack = Self::WINDOWS_HOME_BYTES;
        }
        self
    }

    /// The plan of a call with this `signature`.
    #[inline(always)]
    pub fn of(target: &'t dyn Isa, signature: &Signature<'_>) -> Self {
        Self::for_call(target, signature.params.len(), signature.fixed_params)
            .in_convention(signature.convention.kind())
    }

    /// The same, past the hidden pointer to the results if they come back through memory.
    pub fn past_result_pointer(target: &'t dyn Isa, signature: &Signature<'_>) -> Result<Self> {
        let mut plan = Self::of(target, signature);
        if returns_in_memory(target, signature)? {
            plan.place_result_pointer()?;
        }
        Ok(plan)
    }

    /// The plan by which `function` receives its own parameters, all of which are named.
    pub fn for_entry(target: &'t dyn Isa, function: &Function<'_>) -> Self {
        let signature = function.signature();
        let count = signature.params.len();
        let mut plan = Self::for_call(target, count, signature.fixed_params.map(|_| count));
        if CONVENTIONS {
            plan.growth = function.attributes.conventions().growth;
        }
        plan.in_convention(signature.convention.kind())
    }

    /// Places all the parts that are left, and returns where they end.
    pub fn finish(mut self, params: &[Param]) -> Result<ArgumentCursor> {
        while self.next(params)?.is_some() {}
        Ok(self.cursor)
    }

    /// Places the hidden pointer to results in memory. That must come before any parameter.
    pub fn place_result_pointer(&mut self) -> Result<Location> {
        self.target.locate_param(
            &mut self.cursor,
            Param::STRUCT_RESULT,
            self.legality.layout(Type::PTR),
            0,
        )
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub fn next(&mut self, params: &[Param]) -> Result<Option<(Part, Location)>> {
        if SPEED && !self.parts.has_begun() {
            let Some(&param) = params
                .get(self.parts.remaining.start)
                .filter(|_| !self.parts.remaining.is_empty())
            else {
                return Ok(None);
            };
            let word = self.legality.word();
            let is_word = param.is_plain_word(word)
                && self.parts.remaining.start < self.first_unnamed
                && self.cursor.parts_left == 0;
            let reg = self.word_params.get(usize::from(self.cursor.registers[0]));
            if let (true, Some(&reg)) = (is_word, reg) {
                self.cursor.registers[0] += 1;
                let held = if param.ty() == Type::I32 {
                    Type::I32
                } else {
                    word
                };
                return Ok(Some((self.parts.next_whole(held), Location::Reg(reg))));
            }
        }
        self.next_of_any_kind(params)
    }

    #[inline(never)]
    fn next_of_any_kind(&mut self, params: &[Param]) -> Result<Option<(Part, Location)>> {
        let Some(part) = self.parts.next(params, self.legality) else {
            return Ok(None);
        };
        if let Some(reg) = register_for(self.target, params[part.param]) {
            return Ok(Some((part, Location::Reg(reg))));
        }
        self.cursor.is_unnamed = part.param >= self.first_unnamed;
        let part = self.parts.carried(part, params, self.target, &self.cursor);
        let location = self.target.locate_param(
            &mut self.cursor,
            params[part.param],
            part.layout,
            part.within,
        )?;
        Ok(Some(match location {
            Location::Stack(offset) if CONVENTIONS => (part, Location::Stack(offset + self.growth)),
            _ => (part, location),
        }))
    }
}

/// How a `byval` argument travels.
///
/// On a target that splits these, its offset among the stack arguments may be negative. Each word
/// below zero then stands for one of the last [`word_params`](crate::target::Abi::word_params), which
/// the callee pushes there.
pub struct SplitCopy {
    /// The registers of its first words.
    pub registers: &'static [Reg],
    /// The bytes that are left, and their offset among the stack arguments.
    pub rest: u32,
    pub offset: u32,
}

impl SplitCopy {
    /// What the registers take must be aligned to this, so that no load reads past the last word.
    pub const WORD: u32 = 4;

    #[inline]
    pub fn new(target: &dyn Isa, offset: u32, bytes: u32) -> Self {
        if !CARRIES || offset as i32 >= 0 {
            return Self {
                registers: &[],
                rest: bytes,
                offset,
            };
        }
        let all = target.abi().word_params;
        let below = (offset.wrapping_neg() / Self::WORD) as usize;
        let count = below.min(bytes.div_ceil(Self::WORD) as usize);
        Self {
            registers: &all[all.len() - below..][..count],
            rest: bytes.saturating_sub(offset.wrapping_neg()),
            offset: 0,
        }
    }

    /// Where the rest starts in the argument.
    #[inline]
    pub fn skipped(&self) -> u32 {
        Self::WORD * self.registers.len() as u32
    }
}

/// Places the parts of the results at some positions of a list.
pub struct ResultPlan<'t> {
    target: &'t dyn Isa,
    legality: &'t Legality,
    parts: Parts,
    cursor: ArgumentCursor,
}

impl<'t> ResultPlan<'t> {
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub fn new(target: &'t dyn Isa, positions: Range<usize>, is_variadic: bool) -> Self {
        Self {
            target,
            legality: target.legality(),
            parts: Parts::of(positions),
            cursor: ArgumentCursor {
                is_variadic,
                ..ArgumentCursor::default()
            },
        }
    }

    /// The plan for the first `count` results of `signature`.
    #[inline]
    pub fn of(target: &'t dyn Isa, signature: &Signature<'_>, count: usize) -> Self {
        Self::new(
            target,
            0..count,
            CARRIES && signature.fixed_params.is_some(),
        )
        .in_convention(signature.convention.kind())
    }

    /// The same plan for a convention of this `kind`.
    #[inline(always)]
    pub fn in_convention(mut self, kind: ConventionKind) -> Self {
        if CONVENTIONS {
            self.cursor.convention = kind;
        }
        self
    }

    /// The next part, with its place if the convention has one left.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn next(&mut self, results: &[Param]) -> Option<(Part, Option<Location>)> {
        let part = self.parts.next(results, self.legality)?;
        if let Some(reg) = register_for(self.target, results[part.param]) {
            return Some((part, Some(Location::Reg(reg))));
        }
        let part = self.parts.carried(part, results, self.target, &self.cursor);
        Some((
            part,
            self.target.locate_result(
                &mut self.cursor,
                results[part.param],
                part.layout,
                part.within,
            ),
        ))
    }
}

/// Whether some results of `signature` have no place, so that all go through memory.
pub fn returns_in_memory(target: &dyn Isa, signature: &Signature<'_>) -> Result<bool> {
    let results = signature.results;
    let is_possible = results
        .iter()
        .all(|result| !result.ty().is_vector() || target.returns_vectors());
    ensure!(
        is_possible,
        Unsupported,
        "vector results need the `simd` feature"
    );
    let mut plan = ResultPlan::of(target, signature, results.len());
    let is_in_memory =
        core::iter::from_fn(|| plan.next(results)).any(|(_, location)| location.is_none());
    let has_reference = || results.iter().any(|result| result.ty().is_reference());
    ensure!(
        !is_in_memory || !has_reference(),
        Unsupported,
        "a reference cannot be one of several results in memory"
    );
    Ok(is_in_memory)
}

/// Lays out results that come back through memory, as the members of a struct.
#[derive(Default)]
pub struct ResultsInMemory {
    /// Where the results so far end.
    end: u32,
}

impl ResultsInMemory {
    /// LLVM's code takes a slot for results to have this alignment, even if they are packed.
    const LEAST_SLOT_ALIGNMENT: u32 = 8;
    /// It assumes no more than this, or than the size of a register.
    const MOST_ASSUMED_ALIGNMENT: u32 = 16;

    /// The size and the alignment of the slot that a caller provides for `results`.
    pub fn slot(legality: &Legality, results: &[Param]) -> (u32, u32) {
        let mut layout = Self::default();
        let alignments = results
            .iter()
            .map(|&result| layout.next(legality, result).1);
        let alignment = alignments.fold(Self::LEAST_SLOT_ALIGNMENT, u32::max);
        (layout.end.next_multiple_of(alignment), alignment)
    }

    /// The offset and the alignment of the next result.
    pub fn next(&mut self, legality: &Legality, result: Param) -> (u32, u32) {
        let ty = result.ty().without_pointers(legality.word());
        let mut natural = ty.bytes().next_power_of_two();
        if ty.is_int() && !ty.is_vector() {
            natural = natural.min(legality.description.widest_int_alignment);
        }
        let (offset, alignment) = result
            .member_place()
            .filter(|_| READS_LLVM)
            .unwrap_or((self.end.next_multiple_of(natural), natural));
        self.end = offset + ty.bytes().next_multiple_of(natural);
        (
            offset,
            alignment.min(
                legality
                    .layout(ty)
                    .part
                    .bytes()
                    .max(Self::MOST_ASSUMED_ALIGNMENT),
            ),
        )
    }
}

/// A call that comes right before a return, and that asks to take the return's place.
pub struct TailCallSite<'f> {
    pub call: Value,
    pub callee: Signature<'f>,
    pub is_required: bool,
    /// The function returns exactly the call's results.
    pub forwards_results: bool,
    pub has_results_in_memory: bool,
}

impl<'f> TailCallSite<'f> {
    /// The site at the end of `block`, if there is one. A call that merely allows it counts only
    /// with `optimize`, or in the convention that promises tail calls.
    #[inline]
    pub fn find(
        function: &'f Function<'_>,
        block: Block,
        target: &dyn Isa,
        optimize: bool,
    ) -> Result<Option<Self>> {
        let terminator = function.terminator(block);
        if terminator.opcode() != Opcode::Return {
            return Ok(None);
        }
        let Some((call, inst)) = function.final_call(block) else {
            return Ok(None);
        };
        let site = function.call_site(&inst);
        let is_wanted = optimize || function.attributes.conventions().own.callee_pops();
        if site.tail == TailCall::Never || site.tail == TailCall::Allowed && !is_wanted {
            return Ok(None);
        }
        let callee = function.signature_of(site);
        let own = function.signature();
        // In the EABI, a variadic function returns its floats in other registers.
        let places_results_alike = !target.legality().has_eabi_runtime()
            || callee.fixed_params.is_some() == own.fixed_params.is_some()
            || !own
                .results
                .iter()
                .any(|result| result.ty().lane().is_float());
        let mut returned = (call.0..).map(Value).zip(function.operands(&terminator));
        Ok(Some(Self {
            call,
            callee,
            is_required: site.tail == TailCall::Required,
            forwards_results: callee.results == own.results
                && places_results_alike
                && returned.all(|(result, &returned)| result == returned),
            has_results_in_memory: returns_in_memory(target, &callee)?,
        }))
    }

    /// Whether the callee can take over the frame of `function`, on a target with registers. It is
    /// an error if it must and cannot.
    pub fn can_reuse_frame(&self, function: &Function<'_>, target: &dyn Isa) -> Result<bool> {
        let own = function.signature();
        // A result that is dropped must need no cleaning up, as one on the x87 stack would.
        let drops_results = own.results.is_empty()
            && self.callee.results.len() <= 1
            && self
                .callee
                .results
                .iter()
                .all(|result| target.legality().is_simple(result.ty()));
        let results_agree = self.forwards_results || drops_results;
        let stack = self.stack_bytes(&self.callee, target)?;
        let has_references = CARRIES
            && self
                .callee
                .params
                .iter()
                .any(|&param| target.legality().copies_to_frame(param));
        let is_copy = |param: &Param| param.copied_bytes().is_some();
        let splits_copies = || {
            CARRIES
                && target.legality().description.splits_copies
                && self.callee.params.iter().any(is_copy)
        };
        let kinds = [own, self.callee].map(|each| each.convention.kind());
        let conventions_agree = kinds == [ConventionKind::Ordinary; 2]
            && !self.callee.has_purposes()
            || can_hand_over(&own, &self.callee, target)?;
        // The prologue makes room for the arguments of such a callee.
        let has_room = kinds[1].callee_pops();
        if self.is_required {
            ensure!(
                conventions_agree,
                Unsupported,
                "a required tail call cannot keep what its caller's convention promises"
            );
            ensure!(
                !splits_copies(),
                Unsupported,
                "a required tail call cannot pass a `byval` argument on this target"
            );
            ensure!(
                !has_references,
                Unsupported,
                "a required tail call cannot pass a copy by reference"
            );
            ensure!(
                own.fixed_params.is_none() || function.attributes().extensions().forwards_arguments,
                Unsupported,
                "a required tail call cannot forward variadic arguments"
            );
            let fits = results_agree && (has_room || stack <= self.stack_bytes(&own, target)?);
            ensure!(
                fits,
                Unsupported,
                "a required tail call's signature does not match its caller's"
            );
            return Ok(true);
        }
        let has_struct_result = own.params.iter().any(|param| param.is_struct_result());
        // Arm's linkers replace a jump to a weak symbol that is missing by nothing at all.
        let callee = function.inst(function.operands(&function.inst(self.call))[0]);
        let may_vanish = target.legality().has_eabi_runtime()
            && callee.opcode() == Opcode::Global
            && callee.symbol().is_weak();
        Ok(results_agree
            && !may_vanish
            && conventions_agree
            && (stack == 0 && !has_room || has_room && !splits_copies())
            && !has_references
            && (!self.has_results_in_memory || has_room && self.forwards_results)
            && !has_struct_result
            && !function.attributes().calls_returns_twice)
    }

    /// The same on a target with an operand stack, where the callee must need nothing of the frame.
    pub fn can_pass_operands(&self, has_tail_calls: bool) -> Result<bool> {
        let has_copies = self
            .callee
            .params
            .iter()
            .any(|param| param.copied_bytes().is_some());
        let uses_frame = self.callee.fixed_params.is_some() || has_copies;
        if self.is_required {
            ensure!(
                has_tail_calls,
                Unsupported,
                "a required tail call needs the `tail-call` feature"
            );
            ensure!(
                self.forwards_results,
                Unsupported,
                "a required tail call's signature does not match its caller's"
            );
            ensure!(
                !uses_frame,
                Unsupported,
                "a required tail call cannot pass `byval` or variadic arguments"
            );
        }
        Ok(has_tail_calls && self.forwards_results && !uses_frame)
    }

    fn stack_bytes(&self, signature: &Signature<'_>, target: &dyn Isa) -> Result<u32> {
        let mut plan = ParamPlan::of(target, signature);
        if self.has_results_in_memory {
            plan.place_result_pointer()?;
        }
        Ok(plan.finish(signature.params)?.stack)
    }
}
