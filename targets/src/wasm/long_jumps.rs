//! `setjmp`, as the WebAssembly tool conventions have it: `longjmp` throws, and each function that
//! has called `setjmp` catches.
//!
//! ```text
//! loop
//!   try
//!     if the label is set, go to the block that it names
//!     the function's blocks
//!   catch __c_longjmp
//!   end
//!   unless the buffer is of this frame, throw again
//!   set the label and the result
//!   br 0
//! end
//! ```
//!
//! Control gets from there to the block as it does to the side entry of a loop. It finds all values
//! as they were, since **none shares its local in such a function**.

use dagling_core::error::Result;
use dagling_core::ir::{Block, Function};
use dagling_core::mir::BlockId;
use dagling_core::support::UNWINDS;
use dagling_core::{Runtime, ensure, fault};

use super::body::{Body, Scratch};
use super::encoding::*;
use super::registers::I32;

/// What is thrown points to the address of the buffer, and then to the result.
const BUFFER_OFFSET: u8 = 0;
const RESULT_OFFSET: u8 = 4;

/// For a function that calls one that returns twice.
#[inline(never)]
pub fn check(function: &Function<'_>) -> Result {
    let blocks = (0..function.block_count() as u32).map(Block);
    let mut insts = blocks.flat_map(|block| function.body(block));
    ensure!(
        UNWINDS && insts.any(|(_, inst)| function.called_routine(&inst) == Some(Runtime::SET_JUMP)),
        Unsupported,
        "WebAssembly cannot return twice, except from the `setjmp` of LLVM IR"
    );
    ensure!(
        !function.has_landing_pads(),
        Unsupported,
        "WebAssembly cannot have `setjmp` in a function that handles exceptions"
    );
    Ok(())
}

impl Body<'_, '_, '_> {
    pub fn begin_long_jumps(&mut self) -> Result {
        if self.plan.scopes.jump_targets().next().is_none() {
            return Ok(());
        }
        self.label = Some(self.label.map_or_else(|| self.locals.reserve(I32), Ok)?);
        self.unwinding.jump_result = self.locals.reserve(I32)?;
        self.out.bytes(&[LOOP, EMPTY]);
        self.open_catch(Runtime::LONG_JUMP_TAG)
    }

    /// Follows the scopes of the entry block.
    pub fn dispatch_long_jumps(&mut self) -> Result {
        for block in self.plan.scopes.jump_targets() {
            self.compare_label(I32_EQ, block)?;
            self.out.indexed(BR_IF, self.depth(self.route(block))?);
        }
        Ok(())
    }

    /// Follows the last block.
    #[inline(never)]
    pub fn end_long_jumps(&mut self) -> Result {
        if self.plan.scopes.jump_targets().next().is_none() {
            return Ok(());
        }
        self.close_catch(Runtime::LONG_JUMP_TAG)?;
        self.use_scratch(LOCAL_TEE, Scratch::First)?;
        self.out
            .bytes(&[I32_LOAD, condition::WORD_ALIGNED, BUFFER_OFFSET]);
        self.frame_base()?;
        self.call_routine(Runtime::TEST_JUMP, &[I32; 2], &[I32])?;
        self.out.indexed(LOCAL_TEE, self.label_local()?);
        self.out.bytes(&[I32_EQZ, IF, EMPTY]);
        self.use_scratch(LOCAL_GET, Scratch::First)?;
        self.tag(THROW, Runtime::LONG_JUMP_TAG)?;
        self.out.byte(END);
        self.use_scratch(LOCAL_GET, Scratch::First)?;
        self.out
            .bytes(&[I32_LOAD, condition::WORD_ALIGNED, RESULT_OFFSET]);
        self.out.indexed(LOCAL_SET, self.unwinding.jump_result);
        self.out.bytes(&[BR, 0, END]);
        Ok(())
    }

    /// The buffer is on the stack. It gets the label, and the address of the frame to tell this call
    /// of the function from others.
    pub fn set_jump(&mut self) -> Result {
        let next = BlockId(self.block.0 + 1);
        if self.plan.scopes.role(self.block).successor != next {
            return Err(fault!(
                Internal,
                "`setjmp` does not return to the next block"
            ));
        }
        self.out.constant(next.0 as i32);
        self.frame_base()?;
        self.call_routine(Runtime::SET_JUMP, &[I32; 3], &[])?;
        self.out.constant(0);
        self.out.indexed(LOCAL_SET, self.unwinding.jump_result);
        if self.frame.is_dynamic {
            self.unwinding.stack_pointer = self.locals.reserve(I32)?;
            self.save_stack_pointer()?;
        }
        Ok(())
    }

    pub fn jump_result(&mut self) -> Result {
        self.restore_stack_pointer()?;
        self.set_label(0)?;
        self.out.indexed(LOCAL_GET, self.unwinding.jump_result);
        Ok(())
    }
}
