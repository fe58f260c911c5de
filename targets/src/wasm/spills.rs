//! Spills values to the frame, in a function that has nearly as many locals as engines take.
//!
//! A spilled value behaves as a local does: each `get`, `set` or `tee` has the same effect on the
//! operand stack.

use super::rules::asm;
use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::mir::RegClass;

use super::body::Body;
use super::encoding::{Encoding, LOCAL_GET, LOCAL_SET, LOCAL_TEE, V128_LOAD, V128_STORE};
use super::registers;

/// How values of one class are kept in memory.
pub struct Cell {
    pub bytes: u32,
    load: Encoding,
    store: Encoding,
}

/// By the number of the class. References have no bits, so they cannot be spilled.
pub const CELLS: [Cell; registers::V128.0 as usize + 1] = [
    Cell {
        bytes: 4,
        load: asm::I32_LOAD,
        store: asm::I32_STORE,
    },
    Cell {
        bytes: 8,
        load: asm::I64_LOAD,
        store: asm::I64_STORE,
    },
    Cell {
        bytes: 4,
        load: asm::F32_LOAD,
        store: asm::F32_STORE,
    },
    Cell {
        bytes: 8,
        load: asm::F64_LOAD,
        store: asm::F64_STORE,
    },
    Cell {
        bytes: 16,
        load: V128_LOAD,
        store: V128_STORE,
    },
];

impl Body<'_, '_, '_> {
    /// Does what `local.get`, `local.set` or `local.tee` would, for the value at `offset` among the
    /// spilled ones.
    #[cold]
    pub fn spilled(&mut self, opcode: u8, class: RegClass, offset: u32) -> Result {
        let number = usize::from(class.0);
        let cell = CELLS
            .get(number)
            .ok_or(fault!(Internal, "a reference is spilled"))?;
        if opcode == LOCAL_GET {
            self.frame_base()?;
            self.access_cell(cell.load, cell, offset);
            return Ok(());
        }
        // A store takes its address from below the value, so the value waits in a local meanwhile.
        let waiting = self.spill_scratch[number].map_or_else(|| self.locals.reserve(class), Ok)?;
        self.spill_scratch[number] = Some(waiting);
        self.out.indexed(LOCAL_SET, waiting);
        self.frame_base()?;
        self.out.indexed(LOCAL_GET, waiting);
        self.access_cell(cell.store, cell, offset);
        if opcode == LOCAL_TEE {
            self.out.indexed(LOCAL_GET, waiting);
        }
        Ok(())
    }

    fn access_cell(&mut self, instruction: Encoding, cell: &Cell, offset: u32) {
        self.out.opcode(instruction);
        self.out.unsigned(cell.bytes.ilog2());
        self.out.unsigned(self.frame.spills + offset);
    }
}
