//! The baseline tier alone takes every operation on scalars, within the memory that `Size`
//! promises.

use anyhow::{Context, Result, bail, ensure};
use dagling_host_tests::generate::{Feature, Recipe};
use dagling_host_tests::size::size_of_function;
use dagling_host_tests::{ARENA_BYTES, gather, read_module, shapes, share};
use dagling_llvm::{Bump, FunctionReader};
use dagling_targets::{
    AArch64, Arena, BaselineTarget, ErrorKind, Function, Hexagon, Opcode, Options, Profile,
    RelocationModel, RiscV, Size, Thumb, Type, Wasm, X86, compile_baseline,
};

use crate::cases::{Case, all_cases, build, is_documented_error, sample_types};
use crate::names;

/// Each target plainly, and with what makes its code longest.
fn targets() -> Vec<(&'static str, Box<dyn BaselineTarget>)> {
    let longest = Profile::GENERAL_REGISTERS
        | Profile::LARGE_MODEL
        | Profile::STACK_PROBES
        | Profile::LANDING_PADS
        | Profile::STACK_PROTECTOR_ALL;
    let strict = AArch64::new("", "+strict-align").unwrap();
    vec![
        ("x86-64", Box::new(X86::default())),
        ("x86-64-v3", Box::new(X86::new("x86-64-v3", "").unwrap())),
        (
            "hardened x86-64",
            Box::new(
                X86::default()
                    .with_profile(longest | Profile::RETPOLINE)
                    .unwrap(),
            ),
        ),
        ("AArch64", Box::new(AArch64::default())),
        (
            "hardened AArch64",
            Box::new(strict.with_profile(longest | Profile::SIGN_ALL).unwrap()),
        ),
        (
            "RV32E",
            Box::new(
                RiscV::rv32("", "+e")
                    .unwrap()
                    .with_profile(Profile::STACK_PROBES | Profile::STACK_PROTECTOR_ALL)
                    .unwrap(),
            ),
        ),
        ("RV32GC", Box::new(RiscV::rv32("", "+m,+a,+d,+c").unwrap())),
        ("RV64I", Box::new(RiscV::rv64("", "").unwrap())),
        ("RV64GC", Box::new(RiscV::RV64GC)),
        (
            "hardened Cortex-M3",
            Box::new(
                Thumb::new("", "+strict-align,+long-calls,+reserve-r9")
                    .unwrap()
                    .with_profile(Profile::STACK_PROBES | Profile::STACK_PROTECTOR_ALL)
                    .unwrap(),
            ),
        ),
        ("Cortex-M4F", Box::new(Thumb::CORTEX_M4F)),
        ("Cortex-M7", Box::new(Thumb::new("cortex-m7", "").unwrap())),
        ("Hexagon", Box::new(Hexagon::default().for_musl())),
        ("WebAssembly MVP", Box::new(Wasm::new("mvp", "").unwrap())),
        (
            "WebAssembly",
            Box::new(Wasm::new("bleeding-edge", "+multivalue-abi").unwrap()),
        ),
    ]
}

/// With few registers or all of them.
fn options(turn: usize) -> Options<'static> {
    let mut options = Options::default();
    options.relocation_model = RelocationModel::Static;
    options.register_limit = [0, 4][turn % 2];
    options
}

fn is_scalar(case: &Case) -> bool {
    let mut types = case.operands.iter().chain([&case.ty]);
    case.opcode != Opcode::VaArg
        && types
            .all(|&ty| !ty.is_vector() && ty.bits() <= 64 && ![Type::F16, Type::BF16].contains(&ty))
}

/// Compiles into just the output that is promised. Returns the arena that is promised.
fn compile_in_bounds(
    function: Function<'_>,
    target: &dyn BaselineTarget,
    options: &Options<'_>,
) -> Result<usize> {
    let size = size_of_function(&function);
    compile_baseline(function, target, options, &mut vec![0; size.output_bytes()])?;
    Ok(size.arena_bytes())
}

#[test]
fn every_scalar_operation_compiles_within_its_bounds() -> Result<()> {
    let mut cases = all_cases(&sample_types());
    cases.retain(is_scalar);
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut outcomes = vec![];
    for (name, target) in targets() {
        for (turn, case) in cases.iter().enumerate() {
            let mut arena = Arena::new(&mut memory);
            let outcome = compile_in_bounds(build(&mut arena, case)?, &*target, &options(turn / 3));
            let outcome = outcome.and_then(|promised| {
                ensure!(arena.peak() <= promised, "the arena is too small");
                Ok(())
            });
            if outcome.is_err() && !is_documented_error(case, target.legality()) {
                let Case {
                    opcode, ty, detail, ..
                } = case;
                outcomes.push((
                    format!(
                        "{opcode:?} {} -> {ty} with {detail:#x}, {name}",
                        names(&case.operands)
                    ),
                    outcome,
                ));
            }
        }
    }
    gather(outcomes.into_iter())
}

#[test]
fn any_other_operation_is_named_in_an_error() -> Result<()> {
    let vector = Type::I32.vector(4).unwrap();
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    for (name, target) in targets() {
        for ty in [vector, Type::I128, Type::F16, Type::F128] {
            let case = Case {
                opcode: Opcode::Freeze,
                ty,
                operands: vec![ty],
                detail: 0,
                ends_in_constant: false,
                strict_floats: false,
            };
            let Err(error) = compile_baseline(
                build(&mut arena, &case)?,
                &*target,
                &options(0),
                &mut [0; 4096],
            ) else {
                bail!("{name} takes {ty}");
            };
            assert_eq!(error.kind(), ErrorKind::Unsupported, "{name}: {error}");
            let message = error.to_string();
            assert!(
                message.contains("`compile`") && message.contains(&format!("load {ty}")),
                "{name}: {message}"
            );
        }
    }
    Ok(())
}

#[test]
fn whole_functions_stay_within_their_bounds() -> Result<()> {
    let generated = (0..150).map(|seed| Recipe::new(seed, &Feature::BEYOND_SCALARS).program());
    let shaped = shapes::ALL
        .into_iter()
        .flat_map(|shape| [1, 17, 300].map(shape));
    let targets = targets();
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut compiled = 0;
    for (turn, source) in generated.chain(shaped).enumerate() {
        let bump = Bump::new();
        let mut module = read_module(source.as_bytes(), &bump)?;
        let mut reader = FunctionReader::new(&bump);
        for id in module.defined_functions() {
            for (name, target) in share(&targets, turn, 3) {
                let mut arena = Arena::new(&mut memory);
                let function = reader.read(&mut module, id, &mut arena).unwrap();
                if dagling_core::baseline::is_scalar(&function) {
                    let promised = compile_in_bounds(function, &**target, &options(turn / 3))
                        .with_context(|| format!("{name}\n{source}"))?;
                    assert!(arena.peak() <= promised, "{name}\n{source}");
                    compiled += 1;
                }
            }
        }
    }
    assert!(compiled > 500, "only {compiled} functions are scalar");
    Ok(())
}

#[test]
fn the_bounds_are_constants_and_saturate() {
    const LARGEST: Size = Size::new(u32::MAX, u32::MAX, u32::MAX, u32::MAX);
    const { assert!(LARGEST.arena_bytes() == usize::MAX && LARGEST.output_bytes() == usize::MAX) };
}

/// The call has no operand in a register, and the product reads its operands in several steps.
#[test]
fn a_tail_call_does_not_end_the_lives_of_later_operands() -> Result<()> {
    let source = "declare i64 @other()
        @cell = global i64 0
        define i64 @f() {
          %x = load volatile i64, ptr @cell
          %is_zero = icmp eq i64 %x, 0
          br i1 %is_zero, label %leave, label %stay
        leave:
          %result = musttail call i64 @other()
          ret i64 %result
        stay:
          %a = load volatile i64, ptr @cell
          %b = load volatile i64, ptr @cell
          %product = call i64 @llvm.umul.fix.i64(i64 %a, i64 %b, i32 1)
          ret i64 %product
        }";
    let mut options = options(0);
    options.check_allocation = true;
    dagling_host_tests::for_each_function(source.as_bytes(), |_, function| {
        compile_baseline(function, &X86::default(), &options, &mut [0; 1024])?;
        Ok(())
    })
}
