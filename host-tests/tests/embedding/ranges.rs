//! What an installer refuses, and exactly where each kind of reference runs out of range.

use dagling_targets::{
    AArch64, Access, Arena, Builder, Error, ErrorKind, Hexagon, Import, Installer, NativeTarget,
    Opcode, Options, Phase, Profile, RelocationModel, RiscV, Symbol, Thumb, Type, X86,
};

use crate::{Compiler, calling, symbols, with_installer};

const HIGH: u64 = 1 << 40;

fn taking_address(symbol: Symbol) -> impl Fn(&mut Builder<'_>) {
    move |b| {
        let address = b.symbol(symbol, 0);
        let number = b.cast(Opcode::PtrToInt, address, Type::I64);
        b.ret(&[number]);
    }
}

/// The bytes of a function installed at `address`, with every import at `import`.
fn install(
    compiler: &Compiler<'_>,
    body: impl Fn(&mut Builder<'_>),
    address: u64,
    import: u64,
) -> Result<Vec<u8>, Error> {
    with_installer(compiler.target, |mut installer| {
        compiler.define(&mut installer, symbols::<2>()[1], body);
        let mut memory = vec![0xAA; 256];
        let outcome = installer.install(&mut memory, address, |_| Some(import));
        assert!(
            outcome.is_ok() || memory == [0xAA; 256],
            "a failure wrote something"
        );
        outcome.map(|_| memory)
    })
}

fn compiler(target: &dyn NativeTarget, model: RelocationModel) -> Compiler<'_> {
    let mut options = Options::default();
    options.relocation_model = model;
    Compiler { target, options }
}

#[track_caller]
fn assert_range(
    compiler: &Compiler<'_>,
    body: impl Fn(&mut Builder<'_>),
    address: u64,
    least: u64,
    most: u64,
) {
    let kinds = [least.wrapping_sub(1), least, most, most.wrapping_add(1)].map(|import| {
        install(compiler, &body, address, import)
            .err()
            .map(|error| error.kind())
    });
    assert_eq!(
        kinds,
        [
            Some(ErrorKind::OutOfRange),
            None,
            None,
            Some(ErrorKind::OutOfRange)
        ]
    );
}

#[test]
fn a_near_symbol_must_be_within_reach() {
    let near = &taking_address(symbols::<1>()[0].near());
    let pic = RelocationModel::Pic;
    let fixed = RelocationModel::Static;
    // The distance counts from the end of a `lea` of seven bytes.
    assert_range(
        &compiler(&X86::BASELINE, pic),
        near,
        HIGH,
        HIGH + 7 - (1 << 31),
        HIGH + 6 + (1 << 31),
    );
    assert_range(
        &compiler(&X86::BASELINE, fixed),
        near,
        HIGH,
        0,
        u32::MAX.into(),
    );
    let kernel = X86::BASELINE.with_profile(Profile::KERNEL_MODEL).unwrap();
    assert_range(
        &compiler(&kernel, fixed),
        near,
        HIGH,
        i32::MIN as u64,
        i32::MAX as u64,
    );
    assert_range(
        &compiler(&AArch64::BASELINE, pic),
        near,
        HIGH,
        HIGH - (1 << 32),
        HIGH + (1 << 32) - 1,
    );
    assert_range(
        &compiler(&Hexagon::BASELINE, pic),
        near,
        1 << 20,
        0,
        u32::MAX.into(),
    );
    // The second instruction of a pair adds twelve signed bits.
    let least = -(1 << 31) - (1 << 11);
    let most = (1 << 31) - (1 << 11) - 1;
    for (model, start) in [(pic, HIGH), (fixed, 0)] {
        assert_range(
            &compiler(&RiscV::RV64GC, model),
            near,
            HIGH,
            start.wrapping_add_signed(least),
            start.wrapping_add_signed(most),
        );
        assert_range(
            &compiler(&RiscV::RV32I, model),
            near,
            1 << 20,
            0,
            u32::MAX.into(),
        );
    }
}

#[test]
fn a_call_is_direct_as_far_as_it_reaches() {
    let call = &calling(symbols::<1>()[0]);
    let start = 1 << 30;
    for (target, reach) in [
        (&AArch64::BASELINE as &dyn NativeTarget, 1 << 27),
        (&Hexagon::BASELINE, 1 << 23),
    ] {
        let compiler = compiler(target, RelocationModel::Static);
        let words = |import| {
            install(&compiler, call, start, import)
                .unwrap()
                .as_chunks::<4>()
                .0
                .to_vec()
        };
        let site = words(start)
            .iter()
            .zip(words(start + 4))
            .position(|(one, other)| *one != other)
            .unwrap();
        // Every call that goes through the stub is the same.
        let is_direct = |distance: i64| {
            words((start + 4 * site as u64).wrapping_add_signed(distance))[site] != words(0)[site]
        };
        assert_eq!(
            [-reach - 4, -reach, reach - 4, reach].map(is_direct),
            [false, true, true, false]
        );
        assert_eq!(
            install(&compiler, call, start, start + 2)
                .unwrap_err()
                .kind(),
            ErrorKind::Invalid
        );
    }
}

#[test]
fn code_with_thunks_gets_no_stubs() {
    for profile in [
        Profile::RETPOLINE,
        Profile::EXTERNAL_RETPOLINE,
        Profile::RETURN_THUNK,
    ] {
        let target = X86::KERNEL.with_profile(profile).unwrap();
        let install = |import| {
            install(
                &compiler(&target, RelocationModel::Pic),
                calling(symbols::<1>()[0]),
                HIGH,
                import,
            )
        };
        assert!(
            !install(HIGH + (1 << 30))
                .unwrap()
                .windows(2)
                .any(|bytes| bytes == [0xFF, 0x25])
        );
        assert_eq!(install(0).unwrap_err().kind(), ErrorKind::OutOfRange);
    }
}

#[test]
fn memory_must_lie_within_the_targets_addresses() {
    for (target, address) in [
        (&Hexagon::BASELINE as &dyn NativeTarget, 1 << 32),
        (&X86::BASELINE, u64::MAX - 15),
    ] {
        let outcome = install(
            &compiler(target, RelocationModel::Pic),
            calling(symbols::<1>()[0]),
            address,
            0,
        );
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::OutOfRange);
    }
}

#[test]
fn a_symbol_may_be_absent_only_if_every_use_is_weak() {
    let [holder, absent] = symbols();
    for (uses, is_allowed) in [([absent.weak(); 2], true), ([absent.weak(), absent], false)] {
        with_installer(&Hexagon::BASELINE, |mut installer| {
            installer.data(holder, &[], 8, 4);
            (0..)
                .step_by(4)
                .zip(uses)
                .for_each(|(offset, symbol)| installer.pointer(holder, offset, symbol, 3));
            let mut memory = [0xAA; 8];
            let outcome = installer
                .install(&mut memory, 0, |_| None)
                .map(drop)
                .map_err(|error| error.kind());
            let expected = if is_allowed {
                (Ok(()), [3, 0, 0, 0, 3, 0, 0, 0])
            } else {
                (Err(ErrorKind::Unresolved), [0xAA; 8])
            };
            assert_eq!((outcome, memory), expected);
        });
    }
}

#[test]
fn misuse_is_an_error_that_names_its_cause() {
    type Misuse = fn(&mut Installer<'_>, Symbol, Symbol);
    let cases: [(Misuse, &str); 8] = [
        (
            |installer, defined, _| installer.constant(defined.near(), &[], 1),
            "defined twice",
        ),
        (
            |installer, _, other| installer.constant(other, &[], 3),
            "power of two",
        ),
        (
            |installer, _, other| installer.data(other, &[0; 2], 1, 1),
            "more bytes than its size",
        ),
        (|installer, _, _| installer.set_page_size(0), "power of two"),
        (
            |installer, defined, other| installer.pointer(other, 0, defined, 0),
            "before it is defined",
        ),
        (
            |installer, defined, _| installer.pointer(defined, 1, defined, 0),
            "outside its holder",
        ),
        (
            |installer, defined, _| installer.pointer(defined, u32::MAX, defined, 0),
            "outside its holder",
        ),
        (
            |installer, defined, other| {
                _ = compiler(&AArch64::BASELINE, RelocationModel::Pic).define(
                    installer,
                    other,
                    calling(defined),
                );
            },
            "for another target",
        ),
    ];
    for (misuse, cause) in cases {
        let error = with_installer(&X86::BASELINE, |mut installer| {
            let [defined, other] = symbols();
            installer.data(defined, &[], 8, 8);
            misuse(&mut installer, defined, other);
            installer.install(&mut [0; 256], 0, |_| None).unwrap_err()
        });
        assert!(
            error.phase() == Phase::Install && error.message().contains(cause),
            "wanted `{cause}`, got {error}"
        );
    }
}

#[test]
fn code_installs_only_for_its_own_target() {
    let newer = X86::new("x86-64-v3", "").unwrap();
    let hardened = X86::BASELINE.with_profile(Profile::RETPOLINE).unwrap();
    let accepts = |own: &dyn NativeTarget, other: &dyn NativeTarget| {
        with_installer(own, |mut installer| {
            // It has no relocation that could give its target away.
            compiler(other, RelocationModel::Pic).define(&mut installer, symbols::<1>()[0], |b| {
                let x = b.param(0);
                b.ret(&[x]);
            });
            installer
                .error()
                .inspect(|error| assert!(error.message().contains("another target")))
                .is_none()
        })
    };
    let targets: [&dyn NativeTarget; 7] = [
        &X86::BASELINE,
        &AArch64::BASELINE,
        &Hexagon::BASELINE,
        &RiscV::RV32I,
        &RiscV::RV64GC,
        &Thumb::CORTEX_M3,
        &Thumb::CORTEX_M4F,
    ];
    for (position, own) in targets.into_iter().enumerate() {
        assert_eq!(
            targets.map(|other| accepts(own, other)),
            [0, 1, 2, 3, 4, 5, 6].map(|other| other == position)
        );
    }
    assert!(
        accepts(&X86::BASELINE, &newer)
            && accepts(&hardened, &newer)
            && accepts(&hardened, &hardened)
    );
    assert!(!accepts(&X86::BASELINE, &hardened));
}

#[test]
fn any_smaller_arena_or_memory_is_a_clean_error() {
    let [function, variable] = symbols();
    let attempt = |arena_bytes: usize, memory_bytes: usize| {
        let mut working = Box::new_uninit_slice(arena_bytes);
        let mut memory = vec![0; memory_bytes];
        let mut arena = Arena::new(&mut working);
        let mut installer = Installer::new(&mut arena, &AArch64::BASELINE);
        compiler(&AArch64::BASELINE, RelocationModel::Pic).define(&mut installer, function, |b| {
            let address = b.symbol(variable, 0);
            let value = b.load(Type::I64, address, Access::aligned(8));
            b.ret(&[value]);
        });
        let resolve = |import| (import == Import::Symbol(variable)).then_some(HIGH);
        let size = installer
            .install(&mut memory, 0, resolve)
            .map_err(|error| error.kind())?
            .size();
        Ok((arena.peak(), size))
    };
    let (peak, size) = attempt(8 << 10, 256).unwrap();
    assert_eq!(attempt(peak, size), Ok((peak, size)));
    (0..peak)
        .step_by(8)
        .for_each(|bytes| assert_eq!(attempt(bytes, size), Err(ErrorKind::OutOfMemory)));
    (0..size).for_each(|bytes| assert_eq!(attempt(peak, bytes), Err(ErrorKind::OutputFull)));
}

#[test]
fn a_thumb_call_takes_the_stub_only_if_bl_cannot_serve() {
    const ADDRESS: u64 = 0x2000_0000;
    const REACH: u64 = 16 << 20;
    let compiler = compiler(&Thumb::CORTEX_M3, RelocationModel::Static);
    // The address of the `bl`'s successor, and where it leads.
    let call = |import| {
        let bytes = install(&compiler, calling(symbols::<1>()[0]), ADDRESS, import).unwrap();
        let halves: Vec<_> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&half| u32::from(u16::from_le_bytes(half)))
            .collect();
        let is_call = |pair: &[u32]| pair[0] & 0xF800 == 0xF000 && pair[1] & 0xD000 == 0xD000;
        let position = halves.windows(2).position(is_call).unwrap();
        let [first, second] = [halves[position], halves[position + 1]];
        let sign = first >> 10 & 1;
        let [i1, i2] = [13, 11].map(|bit| u32::from(second >> bit & 1 == sign));
        let bits = sign << 24 | i1 << 23 | i2 << 22 | (first & 0x3FF) << 12 | (second & 0x7FF) << 1;
        let next = ADDRESS + 2 * position as u64 + 4;
        (
            next,
            next.wrapping_add_signed(((bits << 7) as i32 >> 7).into()),
        )
    };
    let (next, stub) = call(1);
    assert!((next..ADDRESS + 64).contains(&stub));
    for near in [
        next - REACH,
        next - 0x40_0000,
        next + 0x55_5554,
        next + 0xAA_AAAA,
        next + REACH - 2,
    ] {
        assert_eq!(call(near | 1).1, near);
    }
    // The last is Arm code, which only a `bx` can enter.
    for far in [(next - REACH - 2) | 1, (next + REACH) | 1, ADDRESS + 0x1000] {
        assert_eq!(call(far).1, stub);
    }
}
