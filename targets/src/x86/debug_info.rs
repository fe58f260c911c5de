//! What the `debug` feature asks of the target: DWARF's numbers for registers, and where a variable
//! lies in the frame.

use super::branches::Branch;
use super::registers::{GENERAL, R11, RAX, RDX, RSP};
use super::rules::asm;
use super::{X86, frame};
use dagling_core::Referent;
use dagling_core::assembler::{Assembler, DebugConventions};
use dagling_core::mir::annotations::Callee;
use dagling_core::mir::{Address, Anchor, Frame, Reg};
use dagling_core::target::DebugInfo;

/// DWARF has `rdx` before `rcx`, and `rsi` and `rdi` before `rbp` and `rsp`. The vector registers
/// start at 17.
fn number(reg: Reg) -> u16 {
    let number = match reg.number() {
        number if reg.bank() != GENERAL.into() => 17 + number,
        number @ ..8 => [0, 2, 1, 3, 7, 6, 4, 5][usize::from(number)],
        number => number,
    };
    number.into()
}

impl DebugInfo for X86 {
    fn conventions(&self) -> &'static DebugConventions {
        &DebugConventions {
            number,
            stack_pointer: RSP,
            pushed_by_call: 8,
            return_address: 16,
            granule: 1,
            exception: [RAX, RDX],
            has_stack_maps: true,
        }
    }

    fn resolve(&self, frame: &Frame<'_>, place: Address<Reg>) -> (Option<Reg>, i32) {
        let place = if place.anchor == Anchor::None {
            frame::local(frame, place)
        } else {
            frame::resolve(frame, place)
        };
        (place.base, place.offset)
    }

    fn call(&self, out: &mut Assembler<'_, '_>, callee: Callee) {
        let mut writer = self.writer(out);
        match callee {
            Callee::Symbol(symbol) => writer.branch_to_referent(Referent::of(symbol), Branch::Call),
            Callee::Address(address) => {
                writer.op_in_opcode(asm::MOVABS, R11);
                writer.out.bytes(&address.to_le_bytes());
                writer.branch_to(R11.into(), Branch::Call);
            }
        }
    }
}
