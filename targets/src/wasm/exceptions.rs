//! Writes what throws and catches exceptions, in either of WebAssembly's two forms.
//!
//! The scope that ends before a pad catches. If the pad's exception is thrown again, the pad also
//! heads a loop that only has false edges, called its *region*.
//!
//! ```text
//! legacy                        with `exnref`
//!
//! try                           block (result exnref)
//!   call                          try_table (catch_all_ref 0)  call  end
//!   try  call  delegate 1         call
//! catch_all                     end  local.set 0  block
//!   rethrow 0                     local.get 0  throw_ref
//! end                           end
//! ```
//!
//! A `try` catches for all the calls in it. So a block that unwinds elsewhere, or to the caller,
//! delegates there.

use dagling_core::arena::{Region, Vec};
use dagling_core::error::{Fault, Result};
use dagling_core::mir::BlockId;
use dagling_core::{Referent, Runtime, ensure, fault};

use super::body::Body;
use super::encoding::*;
use super::features;
use super::references::Use;
use super::registers::{self, value_type};
use super::scopes::Scope;

const NO_REGION: Fault = fault!(Internal, "an exception is used outside its region");

pub struct Unwinding<'s> {
    /// The pad of each `try` that has not reached its `catch_all`, the outermost first.
    tries: Vec<'s, BlockId>,
    /// For each place among the open scopes, the local for the exception of a region there.
    exceptions: Vec<'s, Option<u32>>,
    /// What ends the scope around the current block's instructions, if they have one.
    closing: Option<Closing>,
    /// The local that holds what the stack pointer must be once an exception is caught.
    pub stack_pointer: u32,
    /// The local that holds what `setjmp` returns.
    pub jump_result: u32,
}

#[derive(Clone, Copy)]
enum Closing {
    End,
    Delegate(u32),
}

impl<'s> Unwinding<'s> {
    pub fn new(region: Region<'s>) -> Self {
        Self {
            tries: Vec::new(region),
            exceptions: Vec::new(region),
            closing: None,
            stack_pointer: 0,
            jump_result: 0,
        }
    }
}

impl Body<'_, '_, '_> {
    fn is_legacy(&self) -> bool {
        !self.plan.target.has(features::EXNREF)
    }

    pub fn tag(&mut self, opcode: u8, tag: Runtime) -> Result {
        self.out.byte(opcode);
        self.reference(Use::Tag, Referent::Runtime(tag), 0)
    }

    /// Follows the prologue of a function whose blocks have roles.
    #[inline(never)]
    pub fn begin_unwinding(&mut self) -> Result {
        match self.frame.base {
            Some(base) if !self.frame.is_dynamic => self.unwinding.stack_pointer = base,
            _ => {
                self.unwinding.stack_pointer = self.locals.reserve(registers::I32)?;
                self.save_stack_pointer()?;
            }
        }
        self.begin_long_jumps()
    }

    pub fn save_stack_pointer(&mut self) -> Result {
        self.own_reference(GLOBAL_GET, Use::StackPointer)?;
        self.out.indexed(LOCAL_SET, self.unwinding.stack_pointer);
        Ok(())
    }

    /// No frame that an exception leaves runs its epilogue.
    pub fn restore_stack_pointer(&mut self) -> Result {
        self.out.indexed(LOCAL_GET, self.unwinding.stack_pointer);
        self.own_reference(GLOBAL_SET, Use::StackPointer)
    }

    /// Starts the scope that ends before a pad, or the pad's region.
    #[inline(never)]
    pub fn open_for_pad(&mut self, scope: Scope) -> Result {
        match (self.is_legacy(), scope.is_loop) {
            (true, false) => {
                self.out.bytes(&[TRY, EMPTY]);
                self.unwinding.tries.push(scope.target)?;
            }
            (true, true) => {}
            (false, false) => self.out.bytes(&[BLOCK, value_type(registers::EXNREF)]),
            (false, true) => self.out.bytes(&[BLOCK, EMPTY]),
        }
        Ok(())
    }

    /// Ends the scope before the current block, which is a pad.
    #[inline(never)]
    pub fn land(&mut self) -> Result {
        let region = Scope {
            target: self.block,
            is_loop: true,
        };
        let has_region = self.plan.scopes.first_at(self.block) == Some(region);
        if self.is_legacy() {
            self.unwinding.tries.pop();
            self.out.byte(CATCH_ALL);
            if !has_region {
                self.out.byte(END);
            }
        } else {
            // Control never gets here, but a validator would miss the result.
            self.out.bytes(&[UNREACHABLE, END]);
            if has_region {
                self.use_exception(LOCAL_SET, self.open.len())?;
            } else {
                self.out.byte(DROP);
            }
        }
        self.restore_stack_pointer()
    }

    fn use_exception(&mut self, opcode: u8, level: usize) -> Result {
        let exceptions = &mut self.unwinding.exceptions;
        while exceptions.len() <= level {
            exceptions.push(None)?;
        }
        let local = exceptions[level].map_or_else(|| self.locals.reserve(registers::EXNREF), Ok)?;
        exceptions[level] = Some(local);
        self.out.indexed(opcode, local);
        Ok(())
    }

    /// Has the calls of the current block unwind to where they should. It follows the block's scopes.
    #[inline(never)]
    pub fn direct_calls(&mut self) -> Result {
        if self.block == BlockId(0) {
            self.dispatch_long_jumps()?;
        }
        let role = self.plan.scopes.role(self.block);
        // Past all the scopes lies the caller.
        let mut depth = self.open.len() as u32;
        if role.pad != BlockId::NONE {
            let route = self.route(role.pad);
            ensure!(
                role.pad > self.block && route.arrival == role.pad,
                Unsupported,
                "WebAssembly cannot unwind to the start of a loop, or into its middle"
            );
            depth = self.depth(route)?;
            if self.frame.is_dynamic {
                self.save_stack_pointer()?;
            }
        }
        let catching = self
            .unwinding
            .tries
            .last()
            .copied()
            .unwrap_or(BlockId::NONE);
        if !role.makes_calls || role.pad == catching {
            return Ok(());
        }
        self.unwinding.closing = Some(if self.is_legacy() {
            self.open_inner(TRY);
            Closing::Delegate(depth)
        } else {
            self.open_inner(TRY_TABLE);
            self.out.byte(1);
            self.out.indexed(CLAUSE_FOR_ALL, depth);
            Closing::End
        });
        Ok(())
    }

    /// Ends what [`direct_calls`](Self::direct_calls) has begun.
    #[inline]
    pub fn release_calls(&mut self) {
        match self.unwinding.closing.take() {
            None => {}
            Some(Closing::End) => self.close_inner(),
            Some(Closing::Delegate(depth)) => {
                self.out.indexed(DELEGATE, depth);
                self.inner_scopes -= 1;
            }
        }
    }

    /// Starts a scope that gives the pointer that is thrown in it with `tag`. Nothing may fall out of
    /// it.
    pub fn open_catch(&mut self, tag: Runtime) -> Result {
        let pointer = value_type(registers::I32);
        if self.is_legacy() {
            self.out.bytes(&[TRY, pointer]);
            return Ok(());
        }
        self.out.bytes(&[BLOCK, pointer, TRY_TABLE, EMPTY, 1]);
        self.tag(CLAUSE_WITH_TAG, tag)?;
        self.out.unsigned(0);
        Ok(())
    }

    pub fn close_catch(&mut self, tag: Runtime) -> Result {
        if self.is_legacy() {
            self.out.byte(UNREACHABLE);
            self.tag(CATCH, tag)?;
        } else {
            self.out.bytes(&[END, UNREACHABLE]);
        }
        self.out.byte(END);
        Ok(())
    }

    /// Throws the exception of the region at `level` again. `added` scopes are open that nothing counts.
    fn rethrow(&mut self, level: usize, added: u32) -> Result {
        if self.is_legacy() {
            let depth = (self.open.len() - 1 - level) as u32 + self.inner_scopes + added;
            self.out.indexed(RETHROW, depth);
        } else {
            self.use_exception(LOCAL_GET, level)?;
            self.out.byte(THROW_REF);
        }
        Ok(())
    }

    /// Writes the instructions that a call of `routine` stands for, if it is one of those. Its
    /// arguments are on the stack.
    #[inline(never)]
    pub fn unwinding_operation(&mut self, routine: Runtime) -> Result<bool> {
        let scopes = self.plan.scopes;
        match routine {
            Runtime::CXX_TAG | Runtime::LONG_JUMP_TAG => self.tag(THROW, routine)?,
            Runtime::RETHROW => {
                let pad = scopes.role(self.block).successor;
                let level = (pad <= self.block).then(|| self.route(pad).level);
                let level = level.flatten().filter(|&level| level < self.open.len());
                self.out.byte(DROP);
                self.rethrow(level.ok_or(NO_REGION)?, 0)?;
            }
            // Only a second try can tell the tag of an exception that is caught already.
            Runtime::CATCH => {
                let is_region = |scope: Scope| scope.is_loop && scopes.role(scope.target).is_pad;
                let level = self.open.iter().rposition(|open| is_region(open.scope));
                self.out.byte(DROP);
                self.open_catch(Runtime::CXX_TAG)?;
                self.rethrow(level.ok_or(NO_REGION)?, 1)?;
                self.close_catch(Runtime::CXX_TAG)?;
            }
            Runtime::SET_JUMP => self.set_jump()?,
            Runtime::JUMP_RESULT => self.jump_result()?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}
