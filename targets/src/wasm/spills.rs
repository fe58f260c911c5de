//! Values that live in the frame, because the function has nearly as many locals as engines take.

use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::mir::RegClass;

use super::emit::Emitter;
use super::encoding::{LOCAL_GET, LOCAL_SET, LOCAL_TEE, SIMD};
use super::registers;

/// How values of one class are kept in memory.
pub struct Cell {
    pub bytes: u32,
    load: &'static [u8],
    store: &'static [u8],
}

/// By the number of the class. References have no bits, so they cannot be spilled.
pub const CELLS: [Cell; registers::V128.0 as usize + 1] = {
    const I32_LOAD: u8 = 0x28;
    const I32_STORE: u8 = 0x36;
    const V128_LOAD: u8 = 0x00;
    const V128_STORE: u8 = 0x0B;
    [
        Cell { bytes: 4, load: &[I32_LOAD], store: &[I32_STORE] },
        Cell { bytes: 8, load: &[I32_LOAD + registers::I64.0], store: &[I32_STORE + registers::I64.0] },
        Cell { bytes: 4, load: &[I32_LOAD + registers::F32.0], store: &[I32_STORE + registers::F32.0] },
        Cell { bytes: 8, load: &[I32_LOAD + registers::F64.0], store: &[I32_STORE + registers::F64.0] },
        Cell { bytes: 16, load: &[SIMD, V128_LOAD], store: &[SIMD, V128_STORE] },
    ]
};

impl Emitter<'_, '_, '_> {
    /// Does what `local.get`, `local.set` or `local.tee` would, for the value at `offset` among the spilled ones.
    #[cold]
    pub fn spilled(&mut self, opcode: u8, class: RegClass, offset: u32) -> Result {
        let number = usize::from(class.0);
        let cell = CELLS.get(number).ok_or(fault!(Internal, "a reference is spilled"))?;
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

    fn access_cell(&mut self, instruction: &[u8], cell: &Cell, offset: u32) {
        self.out.bytes(instruction);
        self.out.unsigned(cell.bytes.ilog2());
        self.out.unsigned(self.frame.spills + offset);
    }
}
