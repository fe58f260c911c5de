//! Installed x86-64 code runs in this process, from another mapping than the one that it was
//! written through.

use std::cell::Cell;
use std::fs::File;
use std::os::fd::FromRawFd;
use std::sync::Barrier;

use dagling_targets::{
    Access, Arena, Builder, ErrorKind, HOST, Import, Installed, Installer, IntCondition, Level,
    Opcode, Options, Profile, RelocationModel, Runtime, Symbol, ThreadLocalModel, Type, X86,
    compile,
};
use memmap2::{Mmap, MmapMut, MmapOptions};

use crate::{Compiler, UNARY, calling, symbols, with_installer};

const PAGE: u32 = 4096;
const SLOT_BYTES: u32 = 200;

static FAR_NUMBER: i64 = 7_000_000;

extern "C" fn far_triple(x: i64) -> i64 {
    3 * x
}

extern "C" fn far_remainder(x: f64, y: f64) -> f64 {
    x % y
}

/// Two views of the same pages.
struct Memory {
    writable: MmapMut,
    executable: Mmap,
}

impl Memory {
    fn new() -> Self {
        // SAFETY: the name is a C string, and nothing else owns the new file or maps it.
        unsafe {
            let descriptor = libc::memfd_create(c"code".as_ptr(), 0);
            assert!(descriptor >= 0);
            let file = File::from_raw_fd(descriptor);
            file.set_len(64 << 10).unwrap();
            Self {
                writable: MmapMut::map_mut(&file).unwrap(),
                executable: MmapOptions::new().map_exec(&file).unwrap(),
            }
        }
    }

    fn address(&self) -> u64 {
        self.executable.as_ptr().expose_provenance() as u64
    }

    /// Installs at `offset`, and lets the code write its variables.
    fn install<'a>(&mut self, installer: Installer<'a>, offset: usize) -> Installed<'a> {
        let address = self.address() + offset as u64;
        let mut asked = vec![];
        let installed = installer.install(&mut self.writable[offset..], address, |import| {
            assert!(!asked.contains(&import), "{import:?} is asked about twice");
            asked.push(import);
            resolve(import).inspect(|found| {
                assert!(found.abs_diff(address) > 1 << 32, "{import:?} is not far")
            })
        });
        let installed = installed.unwrap();
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        if let variables = installed.variables()
            && !variables.is_empty()
        {
            // SAFETY: these pages of our own mapping hold nothing but the variables.
            let status =
                unsafe { libc::mprotect(variables.start as _, variables.count(), protection) };
            assert_eq!(status, 0);
        }
        installed
    }
}

thread_local!(static PER_THREAD: Cell<i64> = const { Cell::new(0) });

fn resolve(import: Import) -> Option<u64> {
    let [.., triple, number, _absent] = symbols::<9>().map(Symbol::index);
    Some(match import {
        Import::Symbol(symbol) if symbol.index() == triple => far_triple as *const () as u64,
        Import::Symbol(symbol) if symbol.index() == number => &raw const FAR_NUMBER as u64,
        Import::Runtime(routine) if routine.is_named("fmod") => far_remainder as *const () as u64,
        Import::Runtime(variable) if variable.is_named("__stack_chk_guard") => {
            &raw const GUARD as u64
        }
        Import::Runtime(routine) if routine.is_named("__stack_chk_fail") => {
            guard_was_overwritten as *const () as u64
        }
        Import::ThreadLocal(_) => {
            // SAFETY: this call has no conditions. On x86-64, glibc's thread is the thread pointer.
            let thread = unsafe { libc::pthread_self() };
            (PER_THREAD.with(Cell::as_ptr) as u64).wrapping_sub(thread)
        }
        _ => return None,
    })
}

fn call(address: Option<u64>, argument: i64) -> i64 {
    // SAFETY: every function that these tests install has this signature, and its memory is still
    // mapped.
    unsafe { std::mem::transmute::<u64, extern "C" fn(i64) -> i64>(address.unwrap())(argument) }
}

/// `answer` at zero, or else what `other` says of one less. Each call adds one to `calls`.
fn parity(b: &mut Builder<'_>, answer: i64, other: Symbol, calls: Symbol) {
    let x = b.param(0);
    let calls = b.symbol(calls, 8);
    let [zero, one, answer] = [0, 1, answer].map(|n| b.int(Type::I64, n));
    let count = b.load(Type::I64, calls, Access::aligned(8));
    let count = b.add(count, one);
    let is_zero = b.icmp(IntCondition::Eq, x, zero);
    b.store(calls, count, Access::aligned(8));
    let done = b.block();
    let onward = b.block();
    b.branch(is_zero, done, onward);
    b.switch_to(done);
    b.ret(&[answer]);
    b.switch_to(onward);
    let other = b.symbol(other, 0);
    let less = b.sub(x, one);
    let result = b.call(other, &UNARY, &[less]);
    b.ret(&[result]);
}

/// Installs a program with every kind of reference, and checks what it computes from `x`.
fn check_program(compiler: &Compiler<'_>, x: i64) {
    let [
        entry,
        is_even,
        is_odd,
        calls,
        pointers,
        digits,
        triple,
        number,
        absent,
    ] = symbols();
    let mut memory = Memory::new();
    with_installer(compiler.target, |mut installer| {
        installer.set_page_size(PAGE);
        let frame_size = compiler.define(&mut installer, entry, |b| {
            let x = b.param(0);
            let slot = b.stack_slot(SLOT_BYTES, 8);
            b.store(slot, x, Access::aligned(8).volatile());
            let mut load = |ty, symbol, offset| {
                let address = b.symbol(symbol, offset);
                b.load(ty, address, Access::aligned(8))
            };
            let [callee, digit] = [0, 8].map(|offset| load(Type::PTR, pointers.near(), offset));
            let number = load(Type::I64, number, 0);
            let digit = b.load(Type::I64, digit, Access::aligned(8));
            let triple = b.symbol(triple, 0);
            let absent = b.symbol(absent.weak(), 0);
            let modulus = b.f64(7.5);
            let real = b.cast(Opcode::SiToFp, x, Type::F64);
            let remainder = b.apply(Opcode::FRem, &[real, modulus]);
            let terms = [
                b.call(callee, &UNARY, &[x]),
                b.call(triple, &UNARY, &[x]),
                b.cast(Opcode::FpToSi, remainder, Type::I64),
                b.cast(Opcode::PtrToInt, absent, Type::I64),
                digit,
            ];
            let sum = terms.into_iter().fold(number, |sum, term| b.add(sum, term));
            b.ret(&[sum]);
        });
        compiler.define(&mut installer, is_even, |b| parity(b, 1000, is_odd, calls));
        compiler.define(&mut installer, is_odd, |b| {
            parity(b, 0, is_even.near(), calls.near())
        });
        installer.data(calls, &[1], 16, 8);
        installer.constant(pointers, &[0xFF; 16], 8);
        installer.pointer(pointers, 0, is_even, 0);
        installer.pointer(pointers, 8, digits, 8);
        installer.constant(
            digits,
            [10_000_i64, 20_000].map(i64::to_le_bytes).as_flattened(),
            64,
        );

        memory.writable.fill(0xAA);
        let layout = installer.layout().unwrap();
        let installed = memory.install(installer, 0);
        let expected = FAR_NUMBER
            + 20_000
            + 3 * x
            + (x as f64 % 7.5) as i64
            + if x % 2 == 0 { 1000 } else { 0 };
        assert_eq!(call(installed.address_of(entry), x), expected);
        let counts = &memory.writable
            [(installed.address_of(calls).unwrap() - memory.address()) as usize..][..16];
        assert_eq!(counts, [1, x + 1].map(i64::to_le_bytes).as_flattened());

        assert_eq!(
            (installed.size(), PAGE as usize),
            (layout.size(), layout.align())
        );
        assert!(
            memory.writable[installed.size()..]
                .iter()
                .all(|&byte| byte == 0xAA)
        );
        let homes = [
            (is_odd, installed.code()),
            (digits, installed.constants()),
            (calls, installed.variables()),
        ];
        for (symbol, range) in homes {
            assert!(
                range.contains(&installed.address_of(symbol).unwrap())
                    && range.start % u64::from(PAGE) == 0
            );
        }
        assert!(frame_size >= SLOT_BYTES);
        assert_eq!(
            [entry, calls, triple].map(|symbol| installed.frame_size(symbol)),
            [Some(frame_size), None, None]
        );
        assert_eq!(installed.address_of(triple), None);
    });
}

#[test]
fn functions_and_data_reach_each_other_and_far_imports() {
    let large = X86::BASELINE.with_profile(Profile::LARGE_MODEL).unwrap();
    let hardened = large
        .clone()
        .with_profile(Profile::RETPOLINE | Profile::LANDING_PADS)
        .unwrap();
    let pic = RelocationModel::Pic;
    let fixed = RelocationModel::Static;
    for (target, model) in [
        (&X86::BASELINE, pic),
        (&large, pic),
        (&large, fixed),
        (&hardened, pic),
    ] {
        for level in [Level::Fast, Level::Optimized] {
            let mut options = Options::new(level);
            options.relocation_model = model;
            [12, 19]
                .into_iter()
                .for_each(|x| check_program(&Compiler { target, options }, x));
        }
    }
}

#[test]
fn two_compilers_run_on_two_threads() {
    let start = &Barrier::new(2);
    std::thread::scope(|scope| {
        for level in [Level::Fast, Level::Optimized] {
            scope.spawn(move || {
                start.wait();
                (0..200).for_each(|x| {
                    check_program(
                        &Compiler {
                            target: &X86::BASELINE,
                            options: Options::new(level),
                        },
                        x,
                    )
                });
            });
        }
    });
}

#[test]
fn each_thread_sees_its_own_variable() {
    let [reader, variable] = symbols();
    let mut memory = Memory::new();
    let address = with_installer(&X86::BASELINE, |mut installer| {
        Compiler {
            target: &X86::BASELINE,
            options: Options::default(),
        }
        .define(&mut installer, reader, |b| {
            let address = b.thread_local(variable);
            let value = b.load(Type::I64, address, Access::aligned(8));
            b.ret(&[value]);
        });
        memory.install(installer, 0).address_of(reader)
    });
    PER_THREAD.set(41);
    assert_eq!(
        (
            call(address, 0),
            std::thread::spawn(move || call(address, 0)).join().unwrap()
        ),
        (41, 0)
    );
}

#[test]
fn a_failure_changes_nothing_and_the_arena_serves_again() {
    let [function, .., triple, _, absent] = symbols::<9>();
    let mut memory = Memory::new();
    let mut working = Box::new_uninit_slice(8 << 10);
    let mut output = [0; 256];
    let mut arena = Arena::new(&mut working);
    let mut attempt = |memory: &mut Memory, offset: usize, callee| {
        let mut b = Builder::new(&mut arena, &UNARY);
        calling(callee)(&mut b);
        let code = compile(
            b.finish()?,
            &X86::BASELINE,
            &Options::default(),
            &mut output,
        )?;
        let mut installer = Installer::new(&mut arena, &X86::BASELINE);
        installer.function(function, &code);
        let address = memory.address() + offset as u64;
        let installed = installer.install(&mut memory.writable[offset..], address, resolve)?;
        Ok::<_, dagling_targets::Error>((installed.address_of(function), installed.size()))
    };
    let (first, size) = attempt(&mut memory, 0, triple).unwrap();
    let before = memory.writable.to_vec();
    let near_end = memory.writable.len() - 16;
    // The first would go right over the code that is there.
    for (offset, callee, kind) in [
        (0, absent, ErrorKind::Unresolved),
        (near_end, triple, ErrorKind::OutputFull),
    ] {
        assert_eq!(
            attempt(&mut memory, offset, callee).map_err(|error| error.kind()),
            Err(kind)
        );
        assert!(memory.writable[..] == before[..]);
    }
    let (second, _) = attempt(&mut memory, size + 1, triple).unwrap();
    assert!(second > first && second.unwrap() % 16 == 0);
    assert_eq!((call(first, 5), call(second, 6)), (15, 18));
}

static GUARD: u64 = 0x5EC2_E700_5EC2_E700;

extern "C" fn guard_was_overwritten() -> ! {
    // SAFETY: the test calls this only in a child process, which it may end at once.
    unsafe { libc::_exit(77) }
}

/// The exit status of a process that only runs `work`.
fn status_of(work: impl FnOnce()) -> i32 {
    let mut status = 0;
    // SAFETY: the child only runs generated code, which takes no lock of another thread.
    unsafe {
        match libc::fork() {
            0 => {
                work();
                libc::_exit(0)
            }
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    if libc::WIFEXITED(status) {
        libc::WEXITSTATUS(status)
    } else {
        -1
    }
}

#[test]
fn a_profile_protects_slots_that_are_indexed() {
    let target = X86::BASELINE
        .with_profile(Profile::STACK_PROTECTOR)
        .unwrap();
    for level in [Level::Fast, Level::Optimized] {
        with_installer(&target, |mut installer| {
            let [store] = symbols();
            Compiler {
                target: &target,
                options: Options::new(level),
            }
            .define(&mut installer, store, |b| {
                let index = b.param(0);
                let slot = b.stack_slot(32, 8);
                let place = b.element(slot, index, 8);
                b.store(place, index, Access::aligned(8));
                b.ret(&[index]);
            });
            let mut memory = Memory::new();
            let address = memory.install(installer, 0).address_of(store);
            assert_eq!(
                [3, 4].map(|index| status_of(|| _ = call(address, index))),
                [0, 77]
            );
        });
    }
}

#[test]
fn only_the_models_without_a_loader_install() {
    use ThreadLocalModel::*;
    for model in [GeneralDynamic, LocalDynamic, InitialExec, LocalExec] {
        with_installer(&X86::BASELINE, |mut installer| {
            let [address_of, variable] = symbols();
            Compiler {
                target: &X86::BASELINE,
                options: Options::default(),
            }
            .define(&mut installer, address_of, |b| {
                let pointer = b.thread_local_in(variable, model);
                let number = b.cast(Opcode::PtrToInt, pointer, Type::I64);
                b.ret(&[number]);
            });
            if model < InitialExec {
                return assert_eq!(
                    installer.error().map(|error| error.kind()),
                    Some(ErrorKind::Unsupported)
                );
            }
            let mut memory = Memory::new();
            let address = memory.address();
            let installed = installer
                .install(&mut memory.writable, address, resolve)
                .unwrap();
            assert_eq!(
                call(installed.address_of(address_of), 0),
                PER_THREAD.with(Cell::as_ptr) as i64
            );
        });
    }
}

#[test]
fn the_ready_resolver_finds_the_routines_of_this_program() {
    let compiler = Compiler {
        target: &HOST,
        options: Options::default(),
    };
    let [entry] = symbols();
    let run = |find: fn(Runtime) -> Option<u64>, opcode, ty| {
        let mut memory = Memory::new();
        with_installer(&HOST, |mut installer| {
            compiler.define(&mut installer, entry, |b| {
                let [widen, narrow] = match ty {
                    Type::I128 => [Opcode::SExt, Opcode::Trunc],
                    _ => [Opcode::SiToFp, Opcode::FpToSi],
                };
                let x = b.param(0);
                let x = b.cast(widen, x, ty);
                let square = b.apply(
                    if ty == Type::I128 {
                        Opcode::Mul
                    } else {
                        Opcode::FMul
                    },
                    &[x, x],
                );
                let three = b.int(Type::I64, 3);
                let three = b.cast(widen, three, ty);
                let operands = if opcode == Opcode::SDiv {
                    [square, x]
                } else {
                    [square, three]
                };
                let result = b.apply(opcode, &operands);
                let result = b.cast(narrow, result, Type::I64);
                b.ret(&[result]);
            });
            let address = memory.address();
            let installed =
                installer.install(&mut memory.writable, address, |import| match import {
                    Import::Runtime(routine) => find(routine),
                    _ => None,
                });
            installed
                .map(|installed| call(installed.address_of(entry), 5))
                .map_err(|error| error.kind())
        })
    };
    assert_eq!(run(Runtime::basic_address, Opcode::SDiv, Type::I128), Ok(5));
    assert_eq!(
        run(Runtime::basic_address, Opcode::Pow, Type::F64),
        Err(ErrorKind::Unresolved)
    );
    assert_eq!(run(Runtime::address, Opcode::Pow, Type::F64), Ok(15625));
    assert_eq!(run(Runtime::address, Opcode::FRem, Type::F32), Ok(1));
    assert_eq!(run(Runtime::address, Opcode::FSub, Type::F128), Ok(22));
}

/// No one instruction stores 24 bits, so the baseline tier must compute the address that it folded.
#[test]
fn an_index_wider_than_a_register_reaches_an_access_in_pieces() {
    let [writer] = symbols();
    let mut memory = Memory::new();
    let address = with_installer(&X86::BASELINE, |mut installer| {
        let compiler = Compiler {
            target: &X86::BASELINE,
            options: Options::new(Level::Fast),
        };
        compiler.define(&mut installer, writer, |b| {
            let number = b.param(0);
            let base = b.cast(Opcode::IntToPtr, number, Type::PTR);
            let index = b.constant(Type::I128, &[1, 1]);
            let place = b.element(base, index, 2);
            let bytes = b.int(Type::int(24).unwrap(), 0x03_02_01);
            b.store(place, bytes, Access::aligned(1));
            b.ret(&[number]);
        });
        memory.install(installer, 0).address_of(writer)
    });
    let mut bytes = [0u8; 6];
    call(address, bytes.as_mut_ptr().expose_provenance() as i64);
    assert_eq!(bytes, [0, 0, 1, 2, 3, 0]);
}
