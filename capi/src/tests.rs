//! The interface as C meets it. `host-tests/fixtures/c/` uses it through the header.

use core::ffi::{CStr, c_void};
use core::mem::MaybeUninit;
use core::ptr::{null, null_mut};
use std::string::String;
use std::vec;

use dagling_targets::Profile;

use crate::builder::*;
use crate::compiler::*;
use crate::imports::*;
use crate::installed::*;
use crate::installer::*;
use crate::operations::{DaglingFloatCondition, DaglingOperation};
use crate::options::*;
use crate::signature::*;
use crate::status::DaglingStatus::{
    self, BadHandle, Invalid, NullPointer, OutOfFuel, OutOfMemory, OutputFull,
};
use crate::types::*;

const OK: DaglingStatus = DaglingStatus::Ok;
const I64: DaglingType = DAGLING_TYPE_I64;
const UNARY: DaglingSignature = DaglingSignature {
    params: &I64,
    param_count: 1,
    results: &I64,
    result_count: 1,
    fixed_params: 0,
    passing: null(),
    convention: 0,
    is_variadic: false,
};

fn options() -> DaglingOptions {
    DaglingOptions {
        target: DaglingTarget::X86_64 as u32,
        ..DaglingOptions::default()
    }
}

/// Memory that lasts, and that starts at an odd address.
fn memory(size: usize) -> *mut c_void {
    vec![0xAA_u8; size + 1].leak()[1..].as_mut_ptr().cast()
}

fn new_compiler(size: usize, options: &DaglingOptions) -> (DaglingStatus, DaglingCompiler) {
    let mut compiler = MaybeUninit::uninit();
    // SAFETY: the memory is leaked, and the call always writes the handle.
    unsafe {
        (
            dagling_compiler_init(memory(size), size, Some(options), Some(&mut compiler)),
            compiler.assume_init(),
        )
    }
}

fn new_installer(options: &DaglingOptions) -> DaglingInstaller {
    let mut installer = MaybeUninit::uninit();
    // SAFETY: the memory is leaked, and the call always writes the handle.
    unsafe {
        assert_eq!(
            dagling_installer_init(
                memory(8 << 10),
                8 << 10,
                Some(options),
                0,
                Some(&mut installer)
            ),
            OK
        );
        installer.assume_init()
    }
}

/// Builds a function of [`UNARY`] that returns what `body` makes of its parameter, and compiles it.
fn compile(
    c: DaglingCompiler,
    output_size: usize,
    body: impl FnOnce(DaglingValue) -> DaglingValue,
) -> DaglingStatus {
    // SAFETY: the arrays have the stated lengths, and the output is leaked.
    unsafe {
        dagling_begin(c, Some(&UNARY));
        dagling_return(c, &body(dagling_param(c, 0)), 1);
        dagling_compile(c, memory(output_size), output_size, None)
    }
}

fn message(c: DaglingCompiler, size: usize) -> String {
    let mut buffer = vec![0xAA_u8; size];
    // SAFETY: the buffer has this size.
    unsafe { dagling_compiler_error(c, buffer.as_mut_ptr().cast(), size) };
    CStr::from_bytes_until_nul(&buffer)
        .unwrap()
        .to_str()
        .unwrap()
        .into()
}

extern "C" fn remainder(x: f64, y: f64) -> f64 {
    x % y
}

unsafe extern "C" fn resolve(
    context: *mut c_void,
    import: &DaglingImport,
    address: &mut u64,
) -> bool {
    *address = context as u64;
    // SAFETY: a routine's name is a string.
    !import.routine.is_null() && unsafe { CStr::from_ptr(import.routine) } == c"fmod"
}

#[test]
fn the_baseline_tier_alone_takes_scalars_and_names_what_it_lacks() {
    let c = new_compiler(24 << 10, &options()).1;
    let widened_to = |ty: DaglingType| {
        let mut code = MaybeUninit::uninit();
        // SAFETY: the arrays have the stated lengths, and the output is leaked.
        unsafe {
            dagling_begin(c, Some(&UNARY));
            let low = dagling_cast(
                c,
                DaglingOperation::Trunc as u32,
                dagling_param(c, 0),
                DAGLING_TYPE_I8,
            );
            let wide = dagling_cast(c, DaglingOperation::Sext as u32, low, ty);
            let result = dagling_cast(c, DaglingOperation::Trunc as u32, wide, DAGLING_TYPE_I16);
            let result = dagling_cast(c, DaglingOperation::Zext as u32, result, I64);
            dagling_return(c, &result, 1);
            dagling_compile_baseline(c, memory(256), 256, Some(&mut code))
        }
    };
    assert_eq!(widened_to(I64), OK);
    assert_eq!(widened_to(128), DaglingStatus::Unsupported);
    assert!(message(c, 200).contains("sext i128"));
}

#[test]
fn functions_and_data_install_and_run() {
    let [entry, helper, table, pointer, total] = [0, 1, 2, 3, 4];
    for level in [DaglingLevel::Fast, DaglingLevel::Optimized] {
        let options = DaglingOptions {
            level: level as u32,
            ..options()
        };
        let c = new_compiler(24 << 10, &options).1;
        let installer = new_installer(&options);
        let binary = |operation: DaglingOperation, left, right| {
            dagling_binary(c, operation as u32, left, right)
        };
        // SAFETY: the arrays have the stated lengths, the code has the signature that it is called
        // with, and its memory may be written and run.
        unsafe {
            // `total += x == 7 ? table[1] : helper(x)`
            compile(c, 1 << 10, |x| {
                let term = dagling_variable(c, I64);
                let [seven, other, done] = [(); 3].map(|()| dagling_block(c));
                dagling_switch(
                    c,
                    x,
                    &DaglingCase {
                        block: seven,
                        constant: dagling_int(c, I64, 7),
                    },
                    1,
                    other,
                );
                dagling_switch_to(c, seven);
                let start = dagling_load(c, DAGLING_TYPE_PTR, dagling_symbol(c, pointer, 0), 8);
                dagling_set(
                    c,
                    term,
                    dagling_load(
                        c,
                        I64,
                        dagling_element(c, start, dagling_int(c, I64, 1), 8),
                        8,
                    ),
                );
                dagling_jump(c, done);
                dagling_switch_to(c, other);
                dagling_set(
                    c,
                    term,
                    dagling_call(c, dagling_symbol(c, helper, 0), Some(&UNARY), &x),
                );
                dagling_jump(c, done);
                dagling_switch_to(c, done);
                let place = dagling_symbol(c, total | DAGLING_SYMBOL_NEAR, 0);
                let sum = binary(
                    DaglingOperation::Add,
                    dagling_load(c, I64, place, 8),
                    dagling_get(c, term),
                );
                dagling_store(c, place, sum, 8 | DAGLING_ACCESS_VOLATILE);
                sum
            });
            dagling_add_function(installer, entry, c);
            // `x < 10.0 ? popcount(x) : fmod(x, 10.0)`
            compile(c, 1 << 10, |x| {
                let ten = dagling_constant(c, DAGLING_TYPE_F64, &10f64.to_bits(), 1);
                let real = dagling_cast(c, DaglingOperation::Sitofp as u32, x, DAGLING_TYPE_F64);
                let digit = dagling_cast(
                    c,
                    DaglingOperation::Fptosi as u32,
                    binary(DaglingOperation::Frem, real, ten),
                    I64,
                );
                let is_small = dagling_fcmp(c, DaglingFloatCondition::Olt as u32, real, ten);
                dagling_select(
                    c,
                    is_small,
                    dagling_unary(c, DaglingOperation::Ctpop as u32, x),
                    digit,
                )
            });
            dagling_add_function(installer, helper, c);
            dagling_add_constant(installer, table, [100_i64, 200].as_ptr().cast(), 16, 8);
            dagling_add_data(installer, pointer, null(), 0, 8, 8);
            dagling_add_pointer(installer, pointer, 0, table, 0);
            dagling_add_data(installer, total, [1_u8].as_ptr().cast(), 1, 8, 8);

            let mut size = MaybeUninit::uninit();
            let mut alignment = MaybeUninit::uninit();
            let mut installed = MaybeUninit::uninit();
            assert_eq!(
                dagling_installer_layout(installer, Some(&mut size), Some(&mut alignment)),
                OK
            );
            let size = size.assume_init();
            let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
            let page = libc::mmap(
                null_mut(),
                size,
                protection,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                -1,
                0,
            );
            assert_ne!(page, libc::MAP_FAILED);
            let context = remainder as *mut c_void;
            assert_eq!(
                dagling_install(
                    installer,
                    page,
                    size,
                    page as u64,
                    Some(resolve),
                    context,
                    Some(&mut installed)
                ),
                OK
            );
            assert_eq!(
                (
                    installed.assume_init_ref().size,
                    installed.assume_init_ref().code.start
                ),
                (size, page as u64)
            );
            let entry: extern "C" fn(i64) -> i64 =
                core::mem::transmute(dagling_address_of(installer, entry));
            assert_eq!([7, 5, 48].map(|x| entry(x)), [201, 203, 211]);
            assert_eq!(
                (
                    dagling_address_of(installer, 99),
                    dagling_add_function(installer, 99, c)
                ),
                (0, Invalid)
            );
        }
    }
}

#[test]
fn bad_handles_give_error_codes() {
    let c = new_compiler(16 << 10, &options()).1;
    let installer = new_installer(&options());
    let mut garbage = [0x55_usize; 256];
    let mut copy = [0_usize; 256];
    // SAFETY: the compiler's memory is longer than this.
    unsafe { copy.as_mut_ptr().copy_from(c.0.cast(), copy.len()) };
    let handles = [
        (null_mut(), NullPointer),
        (garbage.as_mut_ptr().cast(), BadHandle),
        (copy.as_mut_ptr().cast(), BadHandle),
        (c.0.wrapping_byte_add(1), BadHandle),
        (installer.0.cast(), BadHandle),
    ];
    for (pointer, status) in handles {
        let bad = DaglingCompiler(pointer);
        assert_eq!(
            (
                dagling_block(bad),
                dagling_trap(bad),
                compile(bad, 64, |x| x)
            ),
            (DAGLING_NONE, status, status)
        );
        assert_eq!(
            dagling_add_function(new_installer(&options()), 0, bad),
            status
        );
    }
    assert_eq!(
        dagling_add_pointer(DaglingInstaller(c.0.cast()), 0, 0, 0, 0),
        BadHandle
    );
    assert_eq!(
        dagling_add_pointer(DaglingInstaller(null_mut()), 0, 0, 0, 0),
        NullPointer
    );
    assert_eq!(compile(c, 64, |x| x), OK);
}

#[test]
fn null_pointers_give_error_codes() {
    let c = new_compiler(16 << 10, &options()).1;
    let options = options();
    let fresh = || new_installer(&options);
    // SAFETY: each pointer is null or valid.
    let statuses = unsafe {
        let within = |step: &dyn Fn(DaglingValue) -> DaglingValue| compile(c, 64, step);
        [
            dagling_compiler_init(
                null_mut(),
                4096,
                Some(&options),
                Some(&mut MaybeUninit::uninit()),
            ),
            dagling_compiler_init(memory(4096), 4096, None, Some(&mut MaybeUninit::uninit())),
            dagling_compiler_init(memory(4096), 4096, Some(&options), None),
            dagling_installer_init(
                null_mut(),
                4096,
                Some(&options),
                0,
                Some(&mut MaybeUninit::uninit()),
            ),
            dagling_installer_init(
                memory(4096),
                4096,
                None,
                0,
                Some(&mut MaybeUninit::uninit()),
            ),
            dagling_installer_init(memory(4096), 4096, Some(&options), 0, None),
            dagling_begin(c, None),
            dagling_begin(
                c,
                Some(&DaglingSignature {
                    params: null(),
                    ..UNARY
                }),
            ),
            within(&|_| dagling_constant(c, I64, null(), 1)),
            within(&|x| dagling_call(c, x, None, &x)),
            within(&|x| dagling_call(c, x, Some(&UNARY), null())),
            within(&|x| dagling_switch(c, x, null(), 1, 0) as u32),
            within(&|_| dagling_return(c, null(), 1) as u32),
            within(&|_| dagling_compile(c, null_mut(), 64, None) as u32),
            dagling_compiler_error(c, null_mut(), 64),
            dagling_add_constant(fresh(), 0, null(), 1, 1),
            dagling_add_data(fresh(), 0, null(), 1, 1, 1),
            dagling_installer_layout(fresh(), None, None),
            dagling_install(
                fresh(),
                null_mut(),
                64,
                0,
                None,
                null_mut(),
                Some(&mut MaybeUninit::uninit()),
            ),
            dagling_install(fresh(), memory(64), 64, 0, None, null_mut(), None),
        ]
    };
    assert_eq!(statuses, [NullPointer; 20]);
}

#[test]
fn each_failure_has_its_code_and_its_message() {
    let c = new_compiler(16 << 10, &options()).1;
    assert_eq!(
        (dagling_trap(c), message(c, 64)),
        (Invalid, "no function is begun".into())
    );
    assert_eq!(
        (compile(c, 1, |x| x), message(c, 11)),
        (OutputFull, "the output".into())
    );
    assert_eq!(
        dagling_add_function(new_installer(&options()), 0, c),
        OutputFull
    );
    assert_eq!(compile(c, 64, |x| dagling_unary(c, 999, x)), Invalid);
    assert_eq!(compile(c, 64, |_| dagling_int(c, 5000, 0)), Invalid);
    assert_eq!(compile(c, 64, |_| 4321), Invalid);
    assert_eq!((compile(c, 64, |x| x), message(c, 64)), (OK, String::new()));
    let foreign = DaglingOptions {
        target: DaglingTarget::Aarch64 as u32,
        ..options()
    };
    assert_eq!(dagling_add_function(new_installer(&foreign), 0, c), Invalid);

    assert_eq!(
        compile(
            new_compiler(
                16 << 10,
                &DaglingOptions {
                    fuel: 3,
                    ..options()
                }
            )
            .1,
            64,
            |x| x
        ),
        OutOfFuel
    );
    let starved = new_compiler(
        16 << 10,
        &DaglingOptions {
            fuel: 1,
            ..options()
        },
    )
    .1;
    assert_eq!(
        (compile(starved, 64, |x| x), message(starved, 64)),
        (OutOfFuel, "out of fuel while building the IR".into())
    );
    let (status, small) = new_compiler(3 << 10, &options());
    assert_eq!((status, compile(small, 64, |x| x)), (OK, OutOfMemory));
    assert!(message(small, 64).starts_with("out of memory while "));
    assert_eq!(new_compiler(64, &options()).0, OutOfMemory);

    let refused = [
        (DaglingOptions::default(), Invalid),
        (
            DaglingOptions {
                level: 2,
                ..options()
            },
            Invalid,
        ),
        (
            DaglingOptions {
                profile: 1 << 31,
                ..options()
            },
            Invalid,
        ),
        (
            DaglingOptions {
                features: c"avx".as_ptr(),
                ..options()
            },
            Invalid,
        ),
        (
            DaglingOptions {
                profile: DAGLING_PROFILE_RETPOLINE,
                ..foreign
            },
            DaglingStatus::Unsupported,
        ),
    ];
    for (options, status) in refused {
        let (actual, compiler) = new_compiler(4 << 10, &options);
        assert_eq!((actual, compiler.0), (status, null_mut()));
    }
}

#[test]
fn the_kernel_profile_is_the_librarys() {
    let options = DaglingOptions {
        profile: DAGLING_PROFILE_KERNEL,
        reserved_registers: 1 << 12,
        ..options()
    };
    assert_eq!(
        options.decode_profile().ok(),
        Some(Profile::KERNEL | Profile::reserving(12))
    );
}

#[test]
fn the_red_zone_and_implicit_floats_need_their_bits() {
    let forbidden = |profile: u32| {
        // SAFETY: the memory is leaked, and the options have no strings.
        let target = unsafe {
            let mut memory = crate::handle::Memory::new(memory(4096), 4096).ok().unwrap();
            DaglingOptions {
                profile,
                ..options()
            }
            .make_target(&mut memory)
            .ok()
            .unwrap()
        };
        [Profile::NO_RED_ZONE, Profile::NO_IMPLICIT_FLOAT]
            .map(|option| target.for_both_tiers().legality().profile.has(option))
    };
    let profiles = [
        0,
        DAGLING_PROFILE_LANDING_PADS,
        DAGLING_PROFILE_RED_ZONE,
        DAGLING_PROFILE_IMPLICIT_FLOAT,
    ];
    assert_eq!(
        profiles.map(forbidden),
        [[true, true], [true, true], [false, true], [true, false]]
    );
}

#[test]
fn any_calls_give_code_or_an_error() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut bytes = [0; 512];
    let mut is_installed = |_: &u32| {
        rng.fill(&mut bytes);
        crate::fuzz::call_at_random(&bytes)
    };
    let installed = (0..10_000).filter(&mut is_installed).count();
    assert!(installed > 300, "only {installed} were installed");
}

#[test]
fn the_ready_resolver_finds_routines_and_no_symbols() {
    let find = |routine| {
        let import = DaglingImport {
            routine,
            symbol: 0,
            is_thread_local: false,
        };
        let mut address = MaybeUninit::new(0);
        // SAFETY: the name is null or a string, and the address starts with a value.
        unsafe {
            dagling_resolve_runtime(null_mut(), Some(&import), Some(&mut address))
                .then(|| address.assume_init())
        }
    };
    assert_eq!(
        find(c"memset".as_ptr()),
        Some(libc::memset as *const () as u64)
    );
    assert_eq!([c"memse".as_ptr(), null()].map(find), [None; 2]);
}
