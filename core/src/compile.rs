//! The pipeline: each phase in turn, from a verified function to its code.
//!
//! The phases know nothing of each other. This file calls them in order, frees the IR as soon as
//! selection is done with it, and tells the observer what each one made.

use crate::arena::Region;
use crate::backend::Target;
use crate::code::{Code, Statistics};
use crate::dag::select;
use crate::inspect::{Event, View};
use crate::ir::{Error, Function, Phase, Profile};
use crate::lower::prepare;
use crate::mir::{ClassData, MachineFunction, Reg, RegSet};
use crate::options::{Level, Options};
use crate::regalloc::{Listing, Settings};
use crate::support::INSPECTS;
use crate::target::{Encoder, LatePasses};
use crate::{emit, fault, regalloc};

/// Compiles `function` into `output`, working in the arena that it was built in.
pub fn compile<'o>(
    mut function: Function<'_>,
    target: &dyn Target,
    options: &Options<'_>,
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    options.tell(Event::Made(View::Given(&function)));
    options.end(Phase::Build, function.region);
    let fuel = options.fuel.unwrap_or(u64::MAX);
    function.region.fuel().set(fuel);
    let profile = target.legality().profile;
    function
        .attributes
        .profile
        .check(profile, target.registers())?;
    profile.impose_on(&mut function.attributes);
    target
        .check_signatures(&function)
        .map_err(|fault| fault.during(Phase::Prepare))?;
    prepare::run(&mut function, target.legality(), options)
        .map_err(|fault| fault.during(Phase::Prepare))?;
    options.tell(Event::Made(View::Prepared(&function)));
    options.end(Phase::Prepare, function.region);

    function.region.scratch(move |region: Region<'_>| {
        let (mut machine, statistics) = select::run(&function, target, options, region)?;
        let Function {
            region: ir_region,
            building_fuel,
            ..
        } = { function };
        // SAFETY: the function is gone. Only it pointed into its region, which nothing outside this
        // crate can name, and the machine function borrows nothing from it.
        #[allow(unsafe_code)]
        unsafe {
            ir_region.free_all()
        };
        options.tell(Event::Made(View::Machine(&Listing {
            function: &machine,
            allocation: None,
            target,
        })));
        options.end(Phase::Select, region);

        region
            .burn(machine.words.len())
            .map_err(|fault| fault.during(Phase::Allocate))?;
        let code = target.finish(&mut machine, options, region, output)?;
        options.end(Phase::Emit, region);
        Ok(Code {
            statistics: Statistics {
                fuel: fuel - region.fuel().get(),
                building_fuel,
                ..statistics
            },
            elf_machine: target.elf_machine(),
            has_thunks: profile.has(Profile::THUNKS),
            ..code
        })
    })
}

impl<T: Encoder> LatePasses for T {
    fn finish<'o>(
        &self,
        function: &mut MachineFunction<'_>,
        options: &Options<'_>,
        region: Region<'_>,
        output: &'o mut [u8],
    ) -> Result<Code<'o>, Error> {
        allocate_and_emit(function, self, options, region, output)
    }
}

fn allocate_and_emit<'o>(
    machine: &mut MachineFunction<'_>,
    target: &dyn Encoder,
    options: &Options<'_>,
    region: Region<'_>,
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    let settings = settings(machine, target, options);
    let allocation = regalloc::allocate(machine, settings, region)
        .map_err(|fault| fault.during(Phase::Allocate))?;
    options.tell(Event::Made(View::Machine(&Listing {
        function: machine,
        allocation: Some(&allocation),
        target,
    })));
    options.end(Phase::Allocate, region);
    if let Some(reg) =
        ((allocation.used | target.reserved(&machine.needs)) & forbidden(machine)).next()
    {
        let fault = fault!(
            Unsupported,
            "the function needs a register that is reserved"
        );
        return Err(fault
            .during(Phase::Allocate)
            .about(settings.registers.name(reg)));
    }
    if INSPECTS && options.check_allocation {
        regalloc::check(machine, &allocation, settings, region)
            .map_err(|fault| fault.during(Phase::Allocate))?;
    }

    emit::run(machine, &allocation, target, options, region, output)
        .map_err(|fault| fault.during(Phase::Emit))
}

/// The registers that the profile keeps from the function.
fn forbidden(function: &MachineFunction<'_>) -> RegSet {
    let profile = function.needs.attributes.profile;
    profile.reserved()
        | RegSet::in_bank(
            1,
            if profile.has(Profile::GENERAL_REGISTERS) {
                u32::MAX
            } else {
                0
            },
        )
}

fn settings(
    function: &MachineFunction<'_>,
    target: &dyn Encoder,
    options: &Options<'_>,
) -> Settings {
    let registers = target.registers();
    let usable = registers.allocatable
        - target.reserved(&function.needs)
        - function.needs.attributes.profile.reserved();
    let mut allocatable = usable;
    if INSPECTS && options.register_limit != 0 {
        // Alternating ends keeps some of both the caller-saved and the callee-saved registers.
        for bank in 0..Reg::ALLOCATED_BANKS {
            // The limit counts pairs, where there are any.
            let pair = registers
                .classes
                .iter()
                .any(|class| class.pair && usize::from(class.bank) == bank);
            let class = ClassData {
                bank: bank as u8,
                pair,
                bytes: 0,
            };
            let mut surplus = usable.numbers(bank);
            for taken in 0..options.register_limit {
                let left = class.fitting(RegSet::in_bank(bank, surplus));
                let number = if taken % 3 == 2 {
                    left.checked_ilog2().unwrap_or(0)
                } else {
                    left.trailing_zeros() % 32
                };
                surplus &= !class
                    .units(Reg::new(class.bank, number as u8))
                    .numbers(bank);
            }
            allocatable -= RegSet::in_bank(bank, surplus);
        }
    }
    Settings {
        registers,
        allocatable,
        fixed_only: usable - allocatable,
        optimize: options.level == Level::Optimized,
    }
}
