//! The checker on a log such as the baseline tier records, whole and with one fault at a time.

use core::mem::MaybeUninit;

use super::{Settings, check};
use crate::arena::{Arena, Region};
use crate::error::Result;
use crate::ir::Block;
use crate::mir::{
    BlockId, ClassData, Exit, FrameNeeds, Header, MachineInst, Operand, Place, Reg, RegClass,
    RegSet, RegisterFile, Role, StepLog,
};

const WORD: RegClass = RegClass(0);
const SCRATCH: Reg = Reg(0);
const SAVED: Reg = Reg(1);
const FILE: RegisterFile = RegisterFile {
    classes: &[ClassData {
        bank: 0,
        pair: false,
        bytes: 8,
    }],
    allocatable: RegSet::of(&[SCRATCH, SAVED]),
    callee_saved: RegSet::single(SAVED),
    partly_saved: (RegSet::EMPTY, 0),
    conventions: None,
    rotates: false,
    names: &[],
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    NoReloadAfterCall,
    ReloadFromOtherSlot,
    NoMoveOnEntry,
    NoMoveAroundLoop,
}

fn add(log: &mut StepLog<'_>, properties: u32, operands: &[Operand]) -> Result {
    let header = Header(1).with(properties).with_counts(operands.len(), 0);
    let inst = MachineInst::new(header, &[], &[]);
    log.add_instruction(&inst, operands).map(drop)
}

/// A value is spilled around a call, and then starts a loop whose phi is at home in `SAVED`.
fn check_with(flaw: Option<Flaw>, region: Region<'_>) -> Result {
    let mut log = StepLog::new(2, region)?;
    let first = log.new_vreg(WORD)?;
    let phi = log.new_vreg(WORD)?;
    let next = log.new_vreg(WORD)?;
    let operand = |role, vreg, reg| Operand::new(role, vreg).in_register(reg);
    let pass_to_phi = |log: &mut StepLog<'_>, argument, omitted_by| {
        log.add_edge(BlockId(1))?;
        log.begin_edge(BlockId(1));
        log.add_argument(argument)?;
        if flaw == Some(omitted_by) {
            return Ok(());
        }
        log.add_move(WORD, Place::Reg(SCRATCH), Place::Reg(SAVED))
    };

    log.begin_block(BlockId(0), Block(0), Exit::Jump)?;
    add(&mut log, 0, &[operand(Role::Def, first, SCRATCH)])?;
    log.add_move(WORD, Place::Reg(SCRATCH), Place::Spill(0))?;
    add(&mut log, Header::CALLS, &[])?;
    match flaw {
        Some(Flaw::NoReloadAfterCall) => {}
        Some(Flaw::ReloadFromOtherSlot) => {
            log.add_move(WORD, Place::Spill(8), Place::Reg(SCRATCH))?
        }
        _ => log.add_move(WORD, Place::Spill(0), Place::Reg(SCRATCH))?,
    }
    pass_to_phi(&mut log, first, Flaw::NoMoveOnEntry)?;

    log.begin_block(BlockId(1), Block(1), Exit::Jump)?;
    log.add_param(phi)?;
    let step = [
        operand(Role::Def, next, SCRATCH),
        operand(Role::Use, phi, SAVED),
    ];
    add(&mut log, 0, &step)?;
    pass_to_phi(&mut log, next, Flaw::NoMoveAroundLoop)?;

    log.written = FILE.allocatable;
    log.spill_bytes = 16;
    let function = log.finish(FrameNeeds::default())?;
    let settings = Settings {
        registers: &FILE,
        allocatable: FILE.allocatable,
        fixed_only: RegSet::EMPTY,
        takes_memory: None,
    };
    check(&function, &log, settings, region)
}

#[test]
fn a_log_passes_only_without_a_flaw() {
    let mut memory = [MaybeUninit::uninit(); 16 << 10];
    let mut arena = Arena::new(&mut memory);
    assert_eq!(check_with(None, arena.reset()), Ok(()));
    let misread = crate::fault!(
        Internal,
        "a register does not hold the value that is read from it"
    );
    for flaw in [
        Flaw::NoReloadAfterCall,
        Flaw::ReloadFromOtherSlot,
        Flaw::NoMoveOnEntry,
        Flaw::NoMoveAroundLoop,
    ] {
        let outcome = check_with(Some(flaw), arena.reset());
        assert_eq!(outcome, Err(misread), "{flaw:?}");
    }
}
