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
use crate::lower::{prepare, registers};
use crate::mir::MachineFunction;
use crate::mir::stretch::SelectStretch;
use crate::options::{Level, Options};
use crate::regalloc::{Listing, Settings};
use crate::support::INSPECTS;
use crate::target::{Encoder, LatePasses};
use crate::{baseline, emit, regalloc};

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

    if options.level == Level::Fast
        && !function.annotations.is_some()
        && options.observer.is_none()
        && let Some(encoder) = target.encoder()
    {
        let code = function.region.scratch(|region| {
            let select: &SelectStretch<'_> = &|request, region| {
                select::select_stretch(&function, target, options, request, region)
            };
            let during = |fault: crate::error::Fault| fault.during(Phase::Select);
            let cx =
                baseline::Context::new(&function, target, options, Some(select)).map_err(during)?;
            let order = baseline::Order::new(&function, region).map_err(during)?;
            let slots = crate::lower::lifetimes::slots(
                &function,
                &mut order.blocks.iter().copied(),
                region,
            )
            .map_err(during)?;
            baseline::native::run(
                &cx,
                encoder,
                |selector, work| baseline::through_dag(selector, work),
                (order, slots),
                region,
                output,
            )
        })?;
        options.end(Phase::Emit, function.region);
        return Ok(Code {
            statistics: Statistics {
                fuel: fuel - function.region.fuel().get(),
                building_fuel: function.building_fuel,
                ..code.statistics
            },
            elf_machine: target.elf_machine(),
            has_thunks: profile.has(Profile::THUNKS),
            ..code
        });
    }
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
    fn encoder(&self) -> Option<&dyn Encoder> {
        Some(self)
    }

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
    registers::check_written(target, &machine.needs, allocation.used)?;
    if INSPECTS && options.check_allocation {
        regalloc::check(machine, &allocation, settings, region)
            .map_err(|fault| fault.during(Phase::Allocate))?;
    }

    emit::run(machine, &allocation, target, options, region, output)
        .map_err(|fault| fault.during(Phase::Emit))
}

fn settings(
    function: &MachineFunction<'_>,
    target: &dyn Encoder,
    options: &Options<'_>,
) -> Settings {
    let usable = registers::usable(target, &function.needs);
    let allocatable = registers::allocatable(target, usable, options);
    Settings {
        registers: target.registers(),
        allocatable,
        fixed_only: usable - allocatable,
        optimize: options.level == Level::Optimized,
    }
}
