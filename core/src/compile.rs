//! The pipeline: each phase in turn, from a verified function to its code.
//!
//! The phases know nothing of each other. This file calls them in order, hands the baseline tier
//! the DAG to fall back on, frees the IR as soon as the other tier is done with it, and tells the
//! observer what each phase made.

use crate::arena::Region;
use crate::backend::{BaselineTarget, Target};
use crate::baseline::{Context, Outcome};
use crate::code::{Code, Statistics, TargetId};
use crate::dag::select;
use crate::error::Result;
use crate::inspect::{Event, View};
use crate::ir::{Error, Function, Phase};
use crate::lower::{conventions, early_returns, extensions, prepare, pseudo, registers};
use crate::mir::MachineFunction;
use crate::mir::stretch::SelectStretch;
use crate::options::{Level, Options};
use crate::regalloc::{Listing, Settings};
use crate::support::{INSPECTS, TUNES};
use crate::target::legality::Legality;
use crate::target::{Encoder, Isa, LatePasses};
use crate::{baseline, emit, regalloc};

/// Compiles `function` into `output`, working in the arena that it was built in.
pub fn compile<'o>(
    mut function: Function<'_>,
    target: &dyn Target,
    options: &Options<'_>,
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    if let Some(target) = target
        .without_dag()
        .filter(|_| INSPECTS && options.without_dag && baseline::is_scalar(&function))
    {
        return compile_baseline(function, target, options, output);
    }
    begin(&mut function, target, options, |function, _| {
        prepare::run(function, target, options)
    })?;
    let Function {
        region,
        building_fuel,
        ..
    } = function;
    let code = if options.level == Level::Fast {
        let select: &SelectStretch<'_> =
            &|request, region| select::select_stretch(&function, target, options, request, region);
        in_one_pass(
            &function,
            target,
            options,
            Some(select),
            output,
            |cx, region, outcome| target.baseline_with_dag(cx, region, outcome),
        )?
    } else {
        // SAFETY: this owns the function, and does not read it again.
        #[allow(unsafe_code)]
        region.scratch(|region| unsafe {
            through_machine_ir(&function, target, options, region, output)
        })?
    };
    Ok(end(code, target, options, region, building_fuel))
}

/// Compiles `function` with the baseline tier alone, whatever the [level](Options::level). A
/// program that never calls [`compile`] links no DAG, and takes far less flash and stack.
///
/// It takes the operations on integers of up to 64 bits, pointers, `f32` and `f64`, with memory,
/// atomics, calls and switches. Anything else, such as a vector, `va_arg` or a target's intrinsic,
/// is an error of the kind [`Unsupported`](crate::ErrorKind::Unsupported) that names the operation.
/// [`Size`](crate::Size) tells how much memory is always enough.
pub fn compile_baseline<'o>(
    mut function: Function<'_>,
    target: &dyn BaselineTarget,
    options: &Options<'_>,
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    begin(&mut function, target, options, prepare::run_for_scalars)?;
    let code = in_one_pass(
        &function,
        target,
        options,
        None,
        output,
        |cx, region, outcome| target.baseline_alone(cx, region, outcome),
    )?;
    Ok(end(
        code,
        target,
        options,
        function.region,
        function.building_fuel,
    ))
}

/// Checks that the target can do what the function asks for, and has `prepare` expand it.
#[inline]
fn begin(
    function: &mut Function<'_>,
    target: &dyn Isa,
    options: &Options<'_>,
    prepare: impl FnOnce(&mut Function<'_>, &Legality) -> Result,
) -> Result<(), Error> {
    options.tell(Event::Made(View::Given(function)));
    options.end(Phase::Build, function.region);
    function.limit_fuel(options.fuel);

    let legality = target.legality();
    function
        .attributes
        .profile
        .check(legality.profile, target.registers())?;
    legality.profile.impose_on(&mut function.attributes);
    target
        .check_signatures(function)
        .and_then(|()| extensions::prepare(function, target))
        .and_then(|()| conventions::prepare(function, target))
        .and_then(|()| prepare(function, legality))
        .and_then(|()| pseudo::settle_global_values(function, target))
        .map_err(|fault| fault.during(Phase::Prepare))?;
    options.tell(Event::Made(View::Prepared(function)));
    options.end(Phase::Prepare, function.region);
    Ok(())
}

/// The baseline tier, which `run` enters.
#[inline]
fn in_one_pass<'o>(
    function: &Function<'_>,
    target: &dyn Isa,
    options: &Options<'_>,
    select: Option<&SelectStretch<'_>>,
    output: &'o mut [u8],
    run: impl FnOnce(&Context<'_>, Region<'_>, &mut Outcome<'o>) -> Result,
) -> Result<Code<'o>, Error> {
    let outcome = &mut Outcome::new(output);
    let result = Context::new(function, target, options, select)
        .and_then(|cx| function.region.scratch(|region| run(&cx, region, outcome)));
    outcome.finish(result)
}

/// Completes `code` with what no phase knows.
#[inline]
fn end<'o>(
    code: Code<'o>,
    target: &dyn Isa,
    options: &Options<'_>,
    region: Region<'_>,
    building_fuel: u64,
) -> Code<'o> {
    options.end(Phase::Emit, region);
    let fuel = options.fuel.unwrap_or(u64::MAX) - region.fuel().get();
    let legality = target.legality();
    Code {
        statistics: Statistics {
            fuel,
            building_fuel,
            ..code.statistics
        },
        target: TargetId {
            elf_machine: target.elf_machine(),
            features: legality.features,
            profile: legality.profile,
        },
        ..code
    }
}

/// The optimizing tier. `region` is at the other end of the arena from the function.
///
/// # Safety
/// This frees the function, so nothing may read that afterwards. It is borrowed only because moving
/// it would put a second copy on the stack.
#[inline(never)]
#[allow(unsafe_code)]
unsafe fn through_machine_ir<'o>(
    function: &Function<'_>,
    target: &dyn Target,
    options: &Options<'_>,
    region: Region<'_>,
    output: &'o mut [u8],
) -> Result<Code<'o>, Error> {
    let (mut machine, statistics) = select::run(function, target, options, region)?;
    if TUNES {
        early_returns::plan(function, &mut machine, region)
            .map_err(|fault| fault.during(Phase::Select))?;
    }
    let ir_region = function.region;
    // SAFETY: neither the caller nor the rest of this reads the function again. Only
    // the function points into its region, which nothing outside this crate can name, and the
    // machine function borrows nothing from it.
    unsafe { ir_region.free_all() };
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
    Ok(Code { statistics, ..code })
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
    let settings = Settings::new(target, &machine.needs, options);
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
