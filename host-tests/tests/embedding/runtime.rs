//! What traps, stack limits and raw instructions refuse, and the shape of their code.

use dagling_targets::{
    AArch64, Access, Arena, Base, Builder, Code, Convention, Error, GlobalValue, Installer,
    IntCondition, Jit, Level, Opcode, Options, Param, Profile, RawInstruction, Register, RiscV,
    Signature, Size, StackLimit, Symbol, Target, Thumb, TrapCode, Type, Wasm, X86, compile,
    compile_baseline,
};

const CODE: TrapCode = TrapCode::new(5).unwrap();
const SIGNATURE: Signature<'_> = Signature::new(
    &[Param::I32, Param::PTR, Param::PTR, Param::PTR, Param::PTR],
    &[],
);

/// The code of each tier.
fn compiled(
    target: &dyn Target,
    body: impl Fn(&mut Builder<'_>),
) -> [Result<Code<'static>, Error>; 2] {
    compiled_as(target, &SIGNATURE, body)
}

fn compiled_as(
    target: &dyn Target,
    signature: &Signature<'_>,
    body: impl Fn(&mut Builder<'_>),
) -> [Result<Code<'static>, Error>; 2] {
    [Level::Fast, Level::Optimized].map(|level| {
        let mut memory = Box::new_uninit_slice(1 << 20);
        let mut arena = Arena::new(&mut memory);
        let mut b = Builder::new(&mut arena, signature);
        body(&mut b);
        b.ret(&[]);
        compile(
            b.finish()?,
            target,
            &Options::new(level),
            vec![0; 1 << 14].leak(),
        )
    })
}

#[track_caller]
fn refuses(target: &dyn Target, cause: &str, body: impl Fn(&mut Builder<'_>)) {
    for outcome in compiled(target, body) {
        let message = outcome.expect_err(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

fn limited_by(base: Base) -> impl Fn(&mut Builder<'_>) {
    move |b| b.attributes().stack_limit = Some(StackLimit::new(GlobalValue::new(base, 0), CODE))
}

#[test]
fn a_limit_or_an_exit_that_cannot_be_kept_is_an_error() {
    let x86 = X86::BASELINE;
    refuses(&x86, "not a plain pointer", limited_by(Base::Param(0)));
    refuses(&x86, "not a plain pointer", limited_by(Base::Param(5)));
    refuses(
        &x86,
        "not reserved",
        limited_by(Base::Pinned(Register::general(14))),
    );
    refuses(
        &Thumb::default(),
        "does not arrive in a register",
        limited_by(Base::Param(4)),
    );
    refuses(
        &Wasm::default(),
        "a target with registers",
        limited_by(Base::Param(1)),
    );
    refuses(&Wasm::default(), "a target with registers", |b| {
        let always = b.int(Type::I1, 1);
        b.trap_if(always, CODE);
    });
    let shadowed = x86.with_profile(Profile::SHADOW_STACK).unwrap();
    refuses(&shadowed, "shadow stack", |b| {
        b.attributes().trap_exit = Some(GlobalValue::new(Base::Param(1), 0))
    });
}

#[test]
fn the_check_of_a_limit_overwrites_no_argument_of_preserve_none() {
    let outcomes = |words| {
        let signature = Signature::new(&[Param::PTR; 11][..words], &[])
            .with_convention(Convention::PreserveNone);
        compiled_as(&X86::BASELINE, &signature, limited_by(Base::Param(0)))
    };
    assert!(outcomes(10).iter().all(Result::is_ok));
    for outcome in outcomes(11) {
        assert!(outcome.unwrap_err().to_string().contains("ten words"));
    }
}

/// LLVM's callers keep values in `t0` across such a call, where dagling's never do.
#[test]
fn preserve_most_saves_t0_before_the_check_of_a_limit_changes_it() {
    const T0: u32 = 5;
    const STORE: u32 = 0x23;
    const BRANCH: u32 = 0x63;
    let signature = SIGNATURE.with_convention(Convention::PreserveMost);
    let symbol = Base::Symbol(Symbol::new(0).unwrap());
    for base in [Base::Param(1), symbol] {
        for lowest in [0, i16::MIN, i16::MAX]
            .map(|offset| [GlobalValue::new, GlobalValue::loaded].map(|make| make(base, offset)))
            .concat()
        {
            let outcomes = compiled_as(&RiscV::RV32I, &signature, |b| {
                b.attributes().stack_limit = Some(StackLimit::new(lowest, CODE));
                let slot = b.stack_slot(5000, 4);
                b.store(slot, slot, Access::aligned(4).volatile());
            });
            for code in outcomes {
                let words = code.unwrap().text().as_chunks().0.iter();
                let saves = |word: u32| word & 0x7F == STORE && word >> 20 & 31 == T0;
                let writes =
                    |word: u32| ![STORE, BRANCH].contains(&(word & 0x7F)) && word >> 7 & 31 == T0;
                let first = words
                    .map(|&bytes| u32::from_le_bytes(bytes))
                    .find(|&word| saves(word) || writes(word));
                assert!(first.is_some_and(saves), "{lowest:?}");
            }
        }
    }
}

#[test]
fn a_raw_instruction_that_cannot_have_its_registers_is_an_error() {
    let x86 = X86::BASELINE;
    let [rax, rsp, rbp, r14, xmm0] =
        ["rax", "rsp", "rbp", "r14", "xmm0"].map(|name| x86.register(name).unwrap());
    let nop = RawInstruction::new(&[0x90]);
    let run = |instruction: RawInstruction<'_>, b: &mut Builder<'_>, count| {
        let x = b.param(0);
        b.raw(&instruction, &[x, x][..count]);
    };
    refuses(&x86, "one argument for each input", |b| run(nop, b, 1));
    refuses(&x86, "two operands in one register", |b| {
        run(nop.with_inputs(&[rax, rax]), b, 2)
    });
    refuses(&x86, "cannot hold it", |b| {
        run(nop.with_inputs(&[xmm0]), b, 1)
    });
    refuses(&x86, "no one register holds", |b| {
        run(nop.with_outputs(&[(rax, Type::I128)]), b, 0)
    });
    refuses(&x86, "not allocated", |b| {
        run(nop.with_clobbers(&[rsp]), b, 0)
    });
    refuses(&x86, "limit of 1,024 bytes", |b| {
        run(RawInstruction::new(&[0x90; 1025]), b, 0)
    });
    refuses(&AArch64::default(), "not whole instructions", |b| {
        run(nop, b, 0)
    });
    refuses(&x86, "not reserved", |b| _ = b.read_pinned(r14));
    let kernel = X86::KERNEL.with_profile(Profile::reserving(14)).unwrap();
    refuses(&kernel, "the function's frame needs", |b| {
        run(nop.with_clobbers(&[rbp]), b, 0)
    });
    refuses(&kernel, "reserved (r14)", |b| {
        run(nop.with_clobbers(&[r14]), b, 0)
    });
}

#[test]
fn a_raw_instruction_takes_and_gives_vectors() {
    const PADDD_XMM5_XMM7: [u8; 4] = [0x66, 0x0F, 0xFE, 0xEF];
    let ty = Type::I32.with_lanes(4);
    let (inputs, outputs) = ([5, 7].map(Register::vector), [(Register::vector(5), ty)]);
    let add = RawInstruction::new(&PADDD_XMM5_XMM7)
        .with_inputs(&inputs)
        .with_outputs(&outputs);
    for level in [Level::Fast, Level::Optimized] {
        let signature = Signature::new(&[Param::PTR], &[]);
        let double = Jit::new(level).function(&signature, |b| {
            let address = b.param(0);
            let vector = b.load(ty, address, Access::aligned(4));
            let sum = b.raw(&add, &[vector, vector]);
            b.store(address, sum, Access::aligned(4));
            b.ret(&[]);
        });
        let mut lanes = [1, 2, 3, 4];
        // SAFETY: it has this signature, and touches only the array.
        unsafe { double.unwrap().entry::<extern "C" fn(*mut [i32; 4])>()(&mut lanes) };
        assert_eq!(lanes, [2, 4, 6, 8]);
    }
}

fn check_many(b: &mut Builder<'_>, count: i64, code_of: impl Fn(i64) -> TrapCode) {
    for number in 0..count {
        let x = b.param(0);
        let is_bad = b.icmp_imm(IntCondition::Eq, x, number);
        b.trap_if(is_bad, code_of(number));
    }
}

#[test]
fn traps_with_one_code_share_one_instruction_after_the_return() {
    const RET_AND_UD2: [u8; 3] = [0xC3, 0x0F, 0x0B];
    for code in compiled(&X86::BASELINE, |b| check_many(b, 10, |_| CODE)) {
        let code = code.unwrap();
        let length = code.text().len() as u32;
        assert!(code.text().ends_with(&RET_AND_UD2), "{:02x?}", code.text());
        let mapped: Vec<_> = (0..length + 2)
            .filter(|&offset| code.trap_at(offset).is_some())
            .collect();
        assert_eq!(mapped, [length - 2, length - 1]);
    }
}

#[test]
fn each_installed_function_keeps_its_own_traps() {
    let target = &Thumb::CORTEX_M3;
    let mut memory = Box::new_uninit_slice(64 << 10);
    let mut arena = Arena::new(&mut memory);
    let mut installer = Installer::new(&mut arena, target);
    let symbol = |number| Symbol::new(number).unwrap();
    // Every third one has no trap.
    let functions = Vec::from_iter((0..20).map(|number| {
        let code_of = |check| TrapCode::new(10 * number + check as u32).unwrap();
        let [code, _] = compiled(target, |b| check_many(b, (number % 3).into(), code_of));
        installer.function(symbol(number), &code.unwrap());
        code.unwrap()
    }));
    let installed = installer.install(&mut [0; 4096], 0x1001, |_| None).unwrap();

    let mut expected = vec![None; 0x3000];
    for (number, code) in (0..).zip(functions) {
        let start = installed.address_of(symbol(number)).unwrap() as usize - 1;
        for offset in 0..code.text().len() {
            expected[start + offset] = code.trap_at(offset as u32);
        }
    }
    assert_eq!(expected.iter().flatten().count(), 2 * 19);
    assert!((0..0x3000).map(|at| installed.trap_at(at)).eq(expected));
    assert_eq!(installed.trap_at(u64::MAX), None);
}

#[test]
fn a_function_from_a_jit_keeps_its_traps() {
    let function = Jit::default().function(&SIGNATURE, |b| b.trap_with(CODE));
    let function = function.unwrap();
    let around = function.address() - 1..function.address() + 3;
    assert_eq!(
        Vec::from_iter(around.map(|address| function.trap_at(address))),
        [None, Some(CODE), Some(CODE), None]
    );
}

#[test]
fn a_blinded_function_cannot_spell_a_constant_out_of_those_that_stay() {
    const PLANTED: u32 = 0x4010_C209;
    let has_planted = |key| {
        compiled(&X86::BASELINE, |b| {
            b.attributes().blinding_key = key;
            let [x, place] = [0, 1].map(|position| b.param(position));
            let (mut number, always) = (b.sub(x, x), b.int(Type::I1, 1));
            let one = b.zext(always, Type::I32);
            for position in (0..32).filter(|position| PLANTED >> position & 1 == 1) {
                let bit = b.shl_imm(one, position.into());
                number = b.or(number, bit);
            }
            b.store(place, number, Access::aligned(4));
        })
        .map(|code| {
            code.unwrap()
                .text()
                .array_windows()
                .any(|&bytes| u32::from_le_bytes(bytes) == PLANTED)
        })
    };
    assert_eq!(has_planted(None), [false, true]);
    assert_eq!(has_planted(Some([1; 16])), [false, false]);
}

#[test]
fn no_phase_folds_an_opaque_mask_away() {
    let length = |is_opaque: bool| {
        let [_, optimized] = compiled(&X86::BASELINE, |b| {
            let (x, address) = (b.param(0), b.param(1));
            let ones = b.int(Type::I32, -1);
            let mask = if is_opaque { b.opaque(ones) } else { ones };
            let masked = b.apply(Opcode::And, &[x, mask]);
            b.store(address, masked, Access::aligned(4));
        });
        optimized.unwrap().text().len()
    };
    assert!(length(true) > length(false));
}

#[test]
fn the_bounds_of_a_size_hold_for_traps() {
    const CHECKS: u32 = 300;
    const SIZE: Size = Size::new(3 * CHECKS + 6, 3 * CHECKS + 5, 1, 0)
        .with_cases(0)
        .with_long_operations(CHECKS)
        .with_longest_list(5);
    for leaves in [false, true] {
        let mut memory = Box::new_uninit_slice(SIZE.arena_bytes());
        let mut arena = Arena::new(&mut memory);
        let mut b = Builder::new(&mut arena, &SIGNATURE);
        b.attributes().trap_exit = leaves.then_some(GlobalValue::loaded(Base::Param(1), 4096));
        limited_by(Base::Param(2))(&mut b);
        check_many(&mut b, CHECKS.into(), |number| {
            TrapCode::new(!number as u32).unwrap()
        });
        b.ret(&[]);
        let output = &mut vec![0; SIZE.output_bytes()];
        compile_baseline(
            b.finish().unwrap(),
            &AArch64::default(),
            &Options::default(),
            output,
        )
        .unwrap();
    }
}
