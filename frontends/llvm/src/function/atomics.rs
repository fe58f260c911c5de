//! Orderings, fences and atomic updates.

use super::body::Body;
use super::locals::Local;
use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::{Access, AtomicOp, Opcode, Ordering, Type};

impl<'s> Body<'_, 's, '_> {
    /// Reads a scope and an ordering. The second ordering of a `cmpxchg` joins the first.
    pub fn atomicity(&mut self) -> Result<Access> {
        self.tables.has_atomics = true;
        let mut access = Access::UNALIGNED;
        if self.text.eat_word(b"syncscope") {
            self.text.expect(b'(')?;
            if self.text.string()? == b"singlethread" {
                access = access.single_thread();
            }
            self.text.expect(b')')?;
        }
        let success = self
            .text
            .keyword(ordering_named)
            .ok_or(fault!(Invalid, "expected an ordering"))?;
        Ok(
            access.with_ordering(match (success, self.text.keyword(ordering_named)) {
                (_, Some(Ordering::SeqCst)) => Ordering::SeqCst,
                (Ordering::Relaxed, Some(Ordering::Acquire)) => Ordering::Acquire,
                (Ordering::Release, Some(Ordering::Acquire)) => Ordering::AcqRel,
                _ => success,
            }),
        )
    }

    pub fn fence(&mut self) -> Result {
        let access = self.atomicity()?;
        self.builder
            .instruction(Opcode::Fence, Type::VOID, &[], access.0);
        Ok(())
    }

    pub fn atomic_rmw(&mut self) -> Result<Local> {
        let is_volatile = self.text.eat_word(b"volatile");
        let operation = self
            .text
            .keyword(operation_named)
            .ok_or(fault!(Unsupported, "unsupported atomic operation"))?;
        let (_, address) = self.typed_operand()?;
        self.text.expect(b',')?;
        let (ty, value) = self.typed_operand()?;
        let access = self
            .access(ty.into(), true, is_volatile)?
            .with_operation(operation);
        self.emit(Opcode::AtomicRmw, ty, &[address, value], access.0)
    }

    pub fn compare_exchange(&mut self) -> Result<Local> {
        self.text.eat_word(b"weak");
        let is_volatile = self.text.eat_word(b"volatile");
        let (_, address) = self.typed_operand()?;
        self.text.expect(b',')?;
        let (ty, expected) = self.typed_operand()?;
        let new = self.next_operand()?;
        let access = self.access(ty.into(), true, is_volatile)?;
        let old =
            self.builder
                .instruction(Opcode::CmpXchg, ty, &[address, expected, new], access.0);
        self.tables
            .values
            .extend([old, self.builder.result(old, 1)]);
        let pair = self.module.types.pair(ty, Type::I1);
        Ok(self.gather(pair, 0))
    }
}

fn ordering_named(word: &[u8]) -> Option<Ordering> {
    Some(match word {
        b"unordered" | b"monotonic" => Ordering::Relaxed,
        b"acquire" => Ordering::Acquire,
        b"release" => Ordering::Release,
        b"acq_rel" => Ordering::AcqRel,
        b"seq_cst" => Ordering::SeqCst,
        _ => return None,
    })
}

fn operation_named(word: &[u8]) -> Option<AtomicOp> {
    Some(match word {
        b"xchg" => AtomicOp::Exchange,
        b"add" => AtomicOp::Add,
        b"sub" => AtomicOp::Sub,
        b"and" => AtomicOp::And,
        b"nand" => AtomicOp::Nand,
        b"or" => AtomicOp::Or,
        b"xor" => AtomicOp::Xor,
        b"max" => AtomicOp::SMax,
        b"min" => AtomicOp::SMin,
        b"umax" => AtomicOp::UMax,
        b"umin" => AtomicOp::UMin,
        b"fadd" => AtomicOp::FAdd,
        b"fsub" => AtomicOp::FSub,
        b"fmax" => AtomicOp::FMax,
        b"fmin" => AtomicOp::FMin,
        b"fmaximum" => AtomicOp::FMaximum,
        b"fminimum" => AtomicOp::FMinimum,
        b"uinc_wrap" => AtomicOp::IncrementWrap,
        b"udec_wrap" => AtomicOp::DecrementWrap,
        b"usub_cond" => AtomicOp::SubIfFits,
        b"usub_sat" => AtomicOp::SubSaturating,
        _ => return None,
    })
}
