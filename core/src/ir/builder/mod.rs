//! The builder's state, blocks and control flow. Its other operations are in `operations`, and
//! `append` checks and adds each instruction.

mod append;
mod bound;
mod call_sites;
#[cfg(feature = "exceptions")]
mod exceptions;
mod operations;
#[cfg(feature = "raw")]
mod raw;
mod shorthands;
#[cfg(feature = "traps")]
mod traps;

use call_sites::RecentCalls;

use super::aliases::alias;
use super::analysis::{Cfg, Dominators};
use super::variables::Variables;
use super::verify::{Doubts, Special};
use super::{
    Attributes, Block, Edge, Error, Function, Inst, Opcode, Phase, Signature, TailCall, Type,
    Value, aliases, verify,
};
use crate::arena::{Arena, Region};
use crate::error::{Fault, Result};
use crate::support::{SPEED, UNWINDS};
use crate::{ensure, fault};

/// Builds one function, a block at a time.
///
/// No method but [`finish`](Self::finish) returns an error. The first failure, be it a type error
/// or a full arena, is kept; later calls do nothing, and `finish` reports it. In a build with debug
/// assertions, the error has the [file and line](Error::location) of the call that failed.
///
/// [Variables](Self::variable) carry values between blocks. This is Euclid's algorithm:
///
/// ```
/// use dagling_core::{Arena, Builder, IntCondition, Param, Signature, Type};
///
/// let mut memory = [core::mem::MaybeUninit::uninit(); 8 << 10];
/// let mut arena = Arena::new(&mut memory);
/// let mut b = Builder::new(&mut arena, &Signature::new(&[Param::I32; 2], &[Param::I32]));
/// let (first, second) = (b.param(0), b.param(1));
/// let (x, y) = (b.variable(Type::I32), b.variable(Type::I32));
/// let (test, step, done) = (b.block(), b.block(), b.block());
/// b.set(x, first);
/// b.set(y, second);
/// b.jump(test);
///
/// b.switch_to(test);
/// let (dividend, divisor) = (b.get(x), b.get(y));
/// let is_done = b.icmp_imm(IntCondition::Eq, divisor, 0);
/// b.branch(is_done, done, step);
///
/// b.switch_to(step);
/// let remainder = b.urem(dividend, divisor);
/// b.set(x, divisor);
/// b.set(y, remainder);
/// b.jump(test);
///
/// b.switch_to(done);
/// b.ret(&[dividend]);
/// assert_eq!(b.finish().err(), None);
/// ```
pub struct Builder<'a> {
    pub(crate) function: Function<'a>,
    pub(super) variables: Variables<'a>,
    /// Only `variables` and `doubts` have copies of this region, or point into it. Finishing
    /// frees it.
    building_region: Region<'a>,
    fuel: u64,
    /// `Block::NONE` after a terminator.
    pub(super) current: Block,
    /// The instructions from this one on are in the current block, and none is an alias.
    first_local: Value,
    /// The instructions before this one are in the entry block, and none is an alias.
    entry_end: Value,
    ended_blocks: usize,
    pub(super) doubts: Doubts<'a>,
    recent_calls: RecentCalls,
    /// Set by the first placeholder, so that a program that makes none does not link it.
    remove_aliases: Option<fn(&mut Function<'_>, Region<'_>) -> Result>,
    is_empty: bool,
    error: Option<Error>,
}

impl<'a> Builder<'a> {
    /// Empties `arena` and starts a function there, in its entry block.
    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn new(arena: &'a mut Arena<'_>, signature: &Signature<'_>) -> Self {
        let (function_region, building_region) = arena.reset_for_function();
        let mut builder = Self {
            function: Function::new(function_region),
            variables: Variables::new(building_region),
            building_region,
            fuel: u64::MAX,
            current: Function::ENTRY,
            first_local: Value(0),
            entry_end: Value(0),
            ended_blocks: 0,
            doubts: Doubts::new(building_region),
            recent_calls: RecentCalls::default(),
            remove_aliases: None,
            is_empty: true,
            error: None,
        };
        builder.start(signature);
        builder
    }

    #[inline(never)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn start(&mut self, signature: &Signature<'_>) {
        self.attempt((), |builder| {
            let function = &mut builder.function;
            signature.verify()?;
            // A function's own parameters are all named, whatever a caller may pass after them.
            let own = Signature {
                fixed_params: signature.fixed_params.map(|_| signature.params.len()),
                ..*signature
            };
            function.own_signature = function.add_signature(&own, TailCall::Never)?;
            for (position, param) in (0..).zip(signature.params) {
                function.push(Inst::nullary(Opcode::Param, param.ty(), position))?;
            }
            function.add_block()?;
            builder.start_body(Function::ENTRY)
        });
    }

    /// Bounds the work of [`finish`](Self::finish), past which the error's kind is
    /// [`OutOfFuel`](crate::ErrorKind::OutOfFuel). Every other method does work only in proportion
    /// to its arguments.
    ///
    /// The units are those of [`Options::fuel`](crate::Options::fuel), which bounds compiling apart
    /// from this. [`Statistics::building_fuel`](crate::Statistics::building_fuel) tells what a
    /// function takes.
    pub fn set_fuel(&mut self, fuel: u64) {
        self.fuel = fuel;
    }

    /// Verifies the function and hands it over, or reports the first thing that went wrong.
    #[inline]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn finish(mut self) -> Result<Function<'a>, Error> {
        self.complete()?;
        Ok(self.function)
    }

    /// All of [`finish`](Self::finish) but moving the function, which is large.
    #[cfg_attr(debug_assertions, track_caller)]
    fn complete(&mut self) -> Result<(), Error> {
        self.attempt((), |builder| builder.check_ended());
        if let Some(error) = self.error {
            return Err(error);
        }
        let region = self.function.region;
        region.fuel().set(self.fuel);
        let mut culprit = None;
        let outcome = region.scratch(|scratch| self.resolve_and_verify(scratch, &mut culprit));
        outcome.map_err(|fault| {
            let error = fault.during(Phase::Build);
            culprit.map_or(error, |value| error.at(value))
        })?;
        self.function.building_fuel = self.fuel - region.fuel().replace(u64::MAX);
        // SAFETY: only `self.variables` and `self.doubts` point into the region, and they lend
        // nothing out. They are not used again, since `finish` takes the builder.
        #[allow(unsafe_code)]
        unsafe {
            self.building_region.free_all()
        };
        Ok(())
    }

    /// Replaces variables and placeholders by values, and checks what could not be checked as it
    /// was built.
    fn resolve_and_verify(&mut self, scratch: Region<'_>, culprit: &mut Option<Value>) -> Result {
        let function = &mut self.function;
        scratch.burn(function.value_count() + function.block_count())?;
        let has_names = self.remove_aliases.is_some() || self.variables.resolve.is_some();
        let is_verified = self.doubts.is_empty() && self.ended_blocks == function.block_count();
        if is_verified && !has_names {
            return Ok(());
        }
        let cfg = Cfg::new(function, scratch)?;
        let dominators = Dominators::new(function, &cfg, scratch)?;
        if let Some(resolve) = self.variables.resolve {
            resolve(&mut self.variables, function, &cfg, &dominators, scratch)?;
        }
        if let Some(remove_aliases) = self.remove_aliases {
            scratch.nested(|scratch| remove_aliases(function, scratch))?;
        }
        if is_verified {
            return Ok(());
        }
        verify::function(function, &cfg, &dominators, &self.doubts, scratch, culprit)
    }

    /// The first failure so far.
    pub fn error(&self) -> Option<Error> {
        self.error
    }

    /// The properties of the whole function.
    pub fn attributes(&mut self) -> &mut Attributes {
        &mut self.function.attributes
    }

    /// The function's parameter at `position`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn param(&mut self, position: usize) -> Value {
        self.attempt(Value::NONE, |builder| {
            let inst = builder.function.insts.get(position);
            let is_param = inst.is_some_and(|inst| inst.opcode() == Opcode::Param);
            ensure!(is_param, Invalid, "there is no such parameter");
            Ok(Value(position as u32))
        })
    }

    /// The result at `position` of the instruction whose first result is `first`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn result(&mut self, first: Value, position: usize) -> Value {
        self.attempt(Value::NONE, |builder| {
            let ty = match position {
                0 => Some(builder.type_of(first)).filter(|&ty| ty != Type::VOID),
                _ => builder
                    .function
                    .result_type(&builder.function.inst(first), position),
            };
            ensure!(ty.is_some(), Invalid, "there is no such result");
            Ok(Value(first.0 + position as u32))
        })
    }

    /// The type of `value`; void if it is not of this function.
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.examine(value).ty
    }

    /// The block where the function starts. Nothing may jump to it.
    pub fn entry(&self) -> Block {
        Function::ENTRY
    }

    /// Whether the current block has its terminator, so that nothing more can be added before
    /// [`switch_to`](Self::switch_to). It is also true once a call has failed.
    #[inline]
    pub fn is_terminated(&self) -> bool {
        self.current == Block::NONE || self.has_failed()
    }

    /// A new block, to be filled after [`switch_to`](Self::switch_to).
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn block(&mut self) -> Block {
        self.attempt(Block::NONE, |builder| builder.function.add_block())
    }

    /// Starts to fill `block`. The block before must be ended, or still empty.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn switch_to(&mut self, block: Block) {
        self.attempt((), |builder| {
            builder.check_ended()?;
            builder.check_block(block)?;
            builder.first_local = Value(builder.function.value_count() as u32);
            builder.variables.start_block();
            builder.start_body(block)
        });
    }

    fn start_body(&mut self, block: Block) -> Result {
        let start = self.function.value_count() as u32;
        let data = &mut self.function.blocks[block.index()];
        ensure!(
            data.terminator == Value::NONE,
            Invalid,
            "a block is filled twice"
        );
        data.start = start;
        data.end = start;
        self.current = block;
        Ok(())
    }

    /// Says that `block` seldom runs.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn mark_cold(&mut self, block: Block) {
        self.attempt((), |builder| {
            builder.check_block(block)?;
            builder.function.blocks[block.index()].cold = true;
            Ok(())
        });
    }

    /// A value of the current block that depends on where control came from: see
    /// [`set_incoming`](Self::set_incoming). [Variables](Self::variable) make phis for you.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn phi(&mut self, ty: Type) -> Value {
        self.attempt(Value::NONE, |builder| {
            ensure!(ty != Type::VOID, Invalid, "a phi is void");
            let block = builder.open_block()?;
            let phi = builder.function.add_phi(block, ty)?;
            builder.doubts.add_special(phi, Special::Phi)
        })
    }

    /// Gives `phi` its value for each predecessor of its block.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn set_incoming(&mut self, phi: Value, incoming: &[(Block, Value)]) {
        self.attempt((), |builder| {
            let inst = builder.function.inst(phi);
            ensure!(
                inst.opcode() == Opcode::Phi,
                Invalid,
                "only a phi has incoming values"
            );
            for &(block, value) in incoming {
                builder.check_block(block)?;
                ensure!(
                    builder.type_of(value) == inst.ty(),
                    Invalid,
                    "an incoming value is not of its phi's type"
                );
            }
            let edges = builder.function.add_edges(incoming)?;
            builder.function.set_incoming(phi, edges);
            Ok(())
        });
    }

    /// Ends the block by going to `target`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn jump(&mut self, target: Block) {
        self.attempt(Value::NONE, |builder| {
            builder.append_with_own_operands(Inst::jump(target))
        });
    }

    /// Ends the block by going to one of two.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        let inst = Inst::branch(condition, if_true, if_false);
        self.attempt(Value::NONE, |builder| {
            builder.append_with_own_operands(inst)
        });
    }

    /// A [`branch`](Self::branch) whose sides are taken about as often as their weights say.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn weighted_branch(
        &mut self,
        condition: Value,
        if_true: (Block, u32),
        if_false: (Block, u32),
    ) {
        let chance = chance_in_256(if_true.1, if_false.1);
        if let Some(data) = self.function.blocks.get_mut(self.current.index()) {
            data.taken = chance;
        }
        self.branch(condition, if_true.0, if_false.0);
    }

    /// Ends the block by going to the case whose constant equals `value`, or else to `default`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn switch(&mut self, value: Value, cases: &[(Block, Value)], default: Block) {
        self.attempt(Value::NONE, |builder| {
            let cases = builder.function.add_edges(cases)?;
            let switch = builder.append(Inst::switch(value, default, cases))?;
            builder.doubts.add_special(switch, Special::Switch)
        });
    }

    /// The address of `block`, for [`indirect_jump`](Self::indirect_jump). The compiled code
    /// reports it too.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn block_address(&mut self, block: Block) -> Value {
        self.attempt(Value::NONE, |builder| {
            builder.check_block(block)?;
            ensure!(
                block != Function::ENTRY,
                Invalid,
                "the entry block has no address of its own"
            );
            builder.function.blocks[block.index()].address_taken = true;
            builder
                .function
                .push(Inst::nullary(Opcode::BlockAddress, Type::PTR, block.0))
        })
    }

    /// Ends the block by going to `address`, which is that of one of `targets`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn indirect_jump(&mut self, address: Value, targets: &[Block]) {
        self.attempt(Value::NONE, |builder| {
            let edges = &mut builder.function.edges;
            let span = edges.filled(targets.len(), Edge::NONE)?;
            edges[span]
                .iter_mut()
                .zip(targets)
                .for_each(|(edge, &block)| edge.block = block);
            builder.append(Inst::computed_jump(Opcode::IndirectJump, address, span))
        });
    }

    /// `value` itself, of which no phase then assumes anything. So arithmetic on an opaque mask stays
    /// that arithmetic, and never becomes a select or a branch.
    #[cfg(feature = "blinding")]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn opaque(&mut self, value: Value) -> Value {
        self.instruction(Opcode::Opaque, self.type_of(value), &[value], 0)
    }

    /// Ends the block by returning `values`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn ret(&mut self, values: &[Value]) {
        self.instruction(Opcode::Return, Type::VOID, values, 0);
    }

    /// Ends a block whose end control never reaches.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn unreachable(&mut self) {
        self.instruction(Opcode::Unreachable, Type::VOID, &[], 0);
    }

    /// Appends any instruction, laid out as its [`Shape`](super::Shape) says. Unstable.
    #[doc(hidden)]
    #[inline(never)]
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn instruction(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[Value],
        detail: u32,
    ) -> Value {
        self.attempt(Value::NONE, |builder| {
            use Opcode::*;
            if SPEED && let Some(value) = builder.append_if_common(opcode, ty, operands, detail) {
                return value;
            }
            let names_a_table = matches!(
                opcode,
                Shuffle
                    | Call
                    | Jump
                    | Branch
                    | Switch
                    | IndirectJump
                    | Intrinsic
                    | OrderedIntrinsic
            );
            ensure!(
                !(names_a_table || opcode.is_pseudo() || UNWINDS && opcode == Invoke),
                Invalid,
                "the operation has a method of its own"
            );
            let inst = builder.function.make_inst(opcode, ty, operands, detail)?;
            builder.append(inst)
        })
    }

    /// A value that is used before it is made, and later given to [`bind`](Self::bind). Unstable.
    #[doc(hidden)]
    pub fn placeholder(&mut self, ty: Type) -> Value {
        self.remove_aliases = Some(aliases::remove_all);
        self.attempt(Value::NONE, |builder| {
            let placeholder = builder.function.push(alias(ty, Value::NONE))?;
            builder.first_local = Value(placeholder.0 + 1);
            Ok(placeholder)
        })
    }

    /// Makes `placeholder` stand for `value`. Unstable.
    #[doc(hidden)]
    pub fn bind(&mut self, placeholder: Value, value: Value) {
        self.attempt((), |builder| {
            let inst = builder.function.inst(placeholder);
            ensure!(
                inst.opcode() == Opcode::Alias,
                Invalid,
                "only a placeholder can be bound"
            );
            ensure!(
                inst.ty() == builder.type_of(value),
                Invalid,
                "a value is defined with another type than it is used with"
            );
            builder.function.insts[placeholder.index()] = alias(inst.ty(), value);
            Ok(())
        });
    }

    /// Moves the finished entry block to a new block, which it returns, and starts an empty entry
    /// block. No phi may have its inputs yet. Unstable.
    #[doc(hidden)]
    pub fn displace_entry(&mut self) -> Block {
        let moved = self.block();
        self.doubts.include_everything();
        self.attempt((), |builder| {
            let blocks = &mut builder.function.blocks;
            let entry = blocks[Function::ENTRY.index()];
            let empty = blocks[moved.index()];
            blocks[moved.index()] = super::BlockData {
                origin: moved,
                ..entry
            };
            blocks[Function::ENTRY.index()] = super::BlockData {
                origin: Function::ENTRY,
                ..empty
            };
            let mut phi = entry.first_phi;
            while phi != Value::NONE {
                builder.function.update_phi(phi, |merge| {
                    merge.block = moved;
                    phi = merge.next;
                });
            }
            Ok(())
        });
        self.switch_to(Function::ENTRY);
        moved
    }

    /// Whether [`error`](Self::error) has anything to report. Unstable.
    #[doc(hidden)]
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    /// What has been built so far. Unstable.
    #[doc(hidden)]
    pub fn function(&self) -> &Function<'a> {
        &self.function
    }

    /// Runs `step` unless something failed before, and keeps its failure.
    #[cfg_attr(feature = "speed", inline(always))]
    #[cfg_attr(debug_assertions, track_caller)]
    pub(crate) fn attempt<T>(
        &mut self,
        otherwise: T,
        step: impl FnOnce(&mut Self) -> Result<T>,
    ) -> T {
        if self.error.is_some() {
            return otherwise;
        }
        let outcome = step(self);
        self.settle(otherwise, outcome)
    }

    /// What a step made, or else `otherwise`, and then its failure is kept.
    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn settle<T>(&mut self, otherwise: T, outcome: Result<T>) -> T {
        let made = outcome.unwrap_or_else(|fault| {
            self.fail(fault);
            otherwise
        });
        // If the step called other methods, this replaces their place by that of the caller's call.
        #[cfg(debug_assertions)]
        if let Some(error) = &mut self.error {
            error.location = Some(core::panic::Location::caller());
        }
        made
    }

    #[cold]
    #[inline(never)]
    fn fail(&mut self, fault: Fault) {
        let next = self.next_value();
        let error = self.error.get_or_insert(fault.during(Phase::Build));
        *error = error.at(next);
    }

    fn check_ended(&self) -> Result {
        ensure!(
            self.is_empty,
            Invalid,
            "a block does not end in a terminator"
        );
        Ok(())
    }

    #[inline]
    pub(crate) fn open_block(&self) -> Result<Block> {
        (self.current != Block::NONE)
            .then_some(self.current)
            .ok_or(fault!(Invalid, "an instruction follows a terminator"))
    }

    fn check_block(&self, block: Block) -> Result {
        ensure!(
            block.index() < self.function.blocks.len(),
            Invalid,
            "a block is not of this function"
        );
        Ok(())
    }
}

/// How often in 256 times a branch with these weights is taken, from 1 to 255; zero if both are.
fn chance_in_256(taken: u32, not_taken: u32) -> u8 {
    let total = u64::from(taken) + u64::from(not_taken);
    if total == 0 {
        return 0;
    }
    // Bit by bit, since a 32-bit host would link a long routine for a division in 64 bits.
    let mut chance = 0;
    for bit in (0..8).rev() {
        if u64::from(chance | 1u8 << bit) * total <= u64::from(taken) * 256 {
            chance |= 1 << bit;
        }
    }
    chance.max(1)
}
