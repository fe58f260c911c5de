//! How a function asks for a stack protector.
//!
//! A protected function copies a secret, the *guard*, to the top of its frame, and compares it
//! before it returns. The slots that are likeliest to overflow lie right below that copy, so they
//! reach it before anything else.

use super::runtime::Runtime;
use super::{Builder, GuardBase, Opcode, Symbol, Value};

/// Which functions get a stack protector.
///
/// The guard is the pointer-sized variable `__stack_chk_guard`, and a function that finds its copy
/// changed calls `__stack_chk_fail`, which must not return. Both are [`Runtime`] referents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum StackProtector {
    /// None.
    #[default]
    Never,
    /// Those with a dynamic allocation, or a slot that the front end has marked as a large array.
    #[doc(hidden)]
    LargeArrays,
    /// Those with a dynamic allocation, or a slot whose address serves more than loads and stores
    /// at constant offsets within it.
    Strong,
    /// All.
    Always,
}

/// How likely a slot is to overflow. In a protected frame, the likelier ones lie higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SlotRisk {
    None,
    AddressTaken,
    SmallArray,
    LargeArray,
    /// The slot that holds the copy of the guard.
    Guard,
}

/// Where the guard is kept: at the sum of these three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackGuard {
    pub base: Option<GuardBase>,
    pub symbol: Option<Symbol>,
    pub offset: i32,
}

impl Default for StackGuard {
    fn default() -> Self {
        Self {
            base: None,
            symbol: Some(Symbol::of_runtime(Runtime::STACK_GUARD)),
            offset: 0,
        }
    }
}

impl Builder<'_> {
    /// Says that `call` never returns but may unwind, so that the guard is checked before it.
    /// Unstable.
    #[doc(hidden)]
    pub fn mark_as_throwing(&mut self, call: Value) {
        self.attempt((), |builder| {
            let function = &mut builder.function;
            let inst = function.inst(call);
            if inst.opcode() == Opcode::Call {
                // Other calls may share the site.
                let mut site = *function.call_site(&inst);
                site.throws = true;
                let own = function.calls.push(site)?;
                function.insts[call.index()].set_detail(own);
            }
            Ok(())
        });
    }

    /// Says what the front end knows of `slot`, which is from [`stack_slot`](Self::stack_slot).
    /// Unstable.
    #[doc(hidden)]
    pub fn set_risk(&mut self, slot: Value, risk: SlotRisk) {
        let address = self.function.inst(slot);
        if address.opcode() == Opcode::SlotAddress {
            self.function.slots[address.detail() as usize].risk = risk;
        }
    }
}
