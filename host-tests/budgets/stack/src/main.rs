//! `dagling-stack TARGET FILE.ll...` prints the most stack that `compile_baseline` takes, and
//! `compile` at each level, and `optimize`. The builder and the verifier are included.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use dagling_core::baseline::is_scalar;
use dagling_llvm::{Bump, Contents, FunctionReader, GlobalId, Module, Outline};
use dagling_targets::{
    AArch64, Access, Arena, BaselineTarget, Builder, Error, Function, Hexagon, IntCondition, Level,
    Options, Param, Signature, Symbol, Target, Type, Wasm, X86, compile, compile_baseline,
    optimize,
};

const ARENA_BYTES: usize = 64 << 20;
const STACK_WORDS: usize = 1 << 15;
const PAINT: u64 = 0x5AC3_5AC3_5AC3_5AC3;

trait Both: Target + BaselineTarget {}

impl<T: Target + BaselineTarget> Both for T {}

/// A way into the compiler.
#[derive(Clone, Copy)]
enum Entry<'t> {
    Baseline(&'t dyn BaselineTarget),
    Both(&'t dyn Target, Level),
    Optimizer(&'t dyn Target),
}

impl Entry<'_> {
    /// Takes the function out of `slot`, so that no frame of this program holds a second copy.
    #[inline(always)]
    fn compile(self, slot: &mut Option<Function<'_>>, output: &mut [u8]) -> Result<(), Error> {
        match self {
            Self::Baseline(target) => {
                compile_baseline(slot.take().unwrap(), target, &Options::default(), output)
                    .map(drop)
            }
            Self::Both(target, level) => {
                compile(slot.take().unwrap(), target, &Options::new(level), output).map(drop)
            }
            Self::Optimizer(target) => optimize_once(slot, target),
        }
    }
}

struct Job<'w> {
    work: &'w mut dyn FnMut(),
    /// An address in the frame that calls `work`.
    top: usize,
}

extern "C" fn start(job: *mut c_void) -> *mut c_void {
    let marker = 0u8;
    // SAFETY: `stack_used` passes its job, and leaves it alone until this thread ends.
    let job = unsafe { &mut *job.cast::<Job<'_>>() };
    job.top = std::hint::black_box(&raw const marker).addr();
    (job.work)();
    std::hint::black_box(&marker);
    std::ptr::null_mut()
}

/// Runs `work` on a painted stack, and returns how many bytes deep it disturbed the paint.
fn stack_used(work: &mut dyn FnMut()) -> usize {
    let mut stack = vec![PAINT; STACK_WORDS];
    let mut job = Job { work, top: 0 };
    let mut attributes = MaybeUninit::uninit();
    let mut thread = MaybeUninit::uninit();
    // SAFETY: the stack and the job outlive the thread, and this thread only waits meanwhile, so
    // nothing is shared.
    unsafe {
        assert_eq!(libc::pthread_attr_init(attributes.as_mut_ptr()), 0);
        assert_eq!(
            libc::pthread_attr_setstack(
                attributes.as_mut_ptr(),
                stack.as_mut_ptr().cast(),
                8 * STACK_WORDS
            ),
            0
        );
        assert_eq!(
            libc::pthread_create(
                thread.as_mut_ptr(),
                attributes.as_ptr(),
                start,
                (&raw mut job).cast()
            ),
            0
        );
        assert_eq!(
            libc::pthread_join(thread.assume_init(), std::ptr::null_mut()),
            0
        );
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    let deepest = stack
        .iter()
        .find(|&&word| word != PAINT)
        .expect("the thread used its stack");
    job.top - std::ptr::from_ref(deepest).addr()
}

/// Not inlined, so that the function that it gets back does not count against the other entries.
#[inline(never)]
fn optimize_once(slot: &mut Option<Function<'_>>, target: &dyn Target) -> Result<(), Error> {
    optimize(slot.take().unwrap(), target, &Options::default()).map(drop)
}

/// Thousands of nested loops, with a variable, memory and calls: deep, were anything recursive.
fn build<'a>(arena: &'a mut Arena<'_>) -> Function<'a> {
    let signature = Signature::new(&[Param::PTR], &[Param::I64]);
    let mut b = Builder::new(arena, &signature);
    let total = b.variable(Type::I64);
    let address = b.param(0);
    let callee = b.symbol(Symbol::new(0).unwrap(), 0);
    let first = b.load(Type::I64, address, Access::aligned(8));
    b.set(total, first);
    let mut outer = b.block();
    b.jump(outer);
    b.switch_to(outer);
    for _ in 0..2000 {
        let inner = b.block();
        let so_far = b.get(total);
        let more = b.call(callee, &signature, &[address]);
        let sum = b.add(so_far, more);
        b.set(total, sum);
        let is_less = b.icmp(IntCondition::Slt, sum, first);
        b.branch(is_less, outer, inner);
        b.switch_to(inner);
        outer = inner;
    }
    let result = b.get(total);
    b.ret(&[result]);
    b.finish().unwrap()
}

fn deepest(entry: Entry<'_>, paths: &[String]) -> usize {
    let mut memory = Box::new_uninit_slice(ARENA_BYTES);
    let mut output = vec![0; 1 << 24];
    let mut arena = Arena::new(&mut memory);
    let mut built = None;
    let mut unused = Some(&mut arena);
    let building = stack_used(&mut || built = unused.take().map(build));
    let compiling = stack_used(&mut || entry.compile(&mut built, &mut output).unwrap());
    let mut deepest = building.max(compiling);
    for path in paths {
        let source = std::fs::read(path).expect(path);
        let bump = Bump::new();
        let mut module = Outline::scan(&source, &bump)
            .and_then(|outline| Module::new(outline, "e"))
            .expect(path);
        let mut reader = FunctionReader::new(&bump);
        for id in (0..module.globals.len() as u32).map(GlobalId) {
            if matches!(module.globals[id.index()].contents, Contents::Function) {
                let mut function = Some(reader.read(&mut module, id, &mut arena).expect(path));
                if matches!(entry, Entry::Baseline(_)) && !function.as_ref().is_some_and(is_scalar)
                {
                    continue;
                }
                let mut outcome = Ok(());
                deepest = deepest.max(stack_used(&mut || {
                    outcome = entry.compile(&mut function, &mut output);
                }));
                // A few generated calls take more registers than Thumb-2 allows one.
                if !outcome.is_err_and(|error| error.to_string().contains("limit of 31 registers"))
                {
                    outcome.expect(path);
                }
            }
        }
    }
    deepest
}

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    let target: &dyn Both = match arguments[1].as_str() {
        "x86-64" => &X86::default(),
        "x86-64-v3" => &X86::new("x86-64-v3", "").unwrap(),
        "aarch64" => &AArch64::default(),
        "wasm32" => &Wasm::new("bleeding-edge", "").unwrap(),
        "hexagon" => &Hexagon::new("", "+hvx").unwrap(),
        "riscv32" => &dagling_targets::RiscV::RV32IMAC,
        "thumb" => &dagling_targets::Thumb::CORTEX_M4F,
        other => panic!("`{other}` is no target"),
    };
    for entry in [
        Entry::Baseline(target),
        Entry::Both(target, Level::Fast),
        Entry::Both(target, Level::Optimized),
        Entry::Optimizer(target),
    ] {
        println!("{}", deepest(entry, &arguments[2..]));
    }
}
