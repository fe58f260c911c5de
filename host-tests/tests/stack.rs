//! The builder, the verifier and the compiler together use at most 8 KiB of stack.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use dagling_host_tests::generate::{Feature, Recipe};
use dagling_host_tests::{ARENA_BYTES, for_each_function, written_programs};
use dagling_targets::{
    AArch64, Access, Arena, Builder, Hexagon, IntCondition, Level, Options, Param, Signature, Symbol, Target, Type,
    Wasm, X86, compile,
};

const BUDGET: usize = 8 << 10;
const STACK_WORDS: usize = 1 << 15;
const PAINT: u64 = 0x5AC3_5AC3_5AC3_5AC3;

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
    let (mut stack, mut job) = (vec![PAINT; STACK_WORDS], Job { work, top: 0 });
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the stack and the job outlive the thread, and this thread only waits meanwhile, so nothing is shared.
    unsafe {
        assert_eq!(libc::pthread_attr_init(attributes.as_mut_ptr()), 0);
        assert_eq!(libc::pthread_attr_setstack(attributes.as_mut_ptr(), stack.as_mut_ptr().cast(), 8 * STACK_WORDS), 0);
        assert_eq!(libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), start, (&raw mut job).cast()), 0);
        assert_eq!(libc::pthread_join(thread.assume_init(), std::ptr::null_mut()), 0);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    let deepest = stack.iter().find(|&&word| word != PAINT).expect("the thread used its stack");
    job.top - std::ptr::from_ref(deepest).addr()
}

/// Thousands of nested loops, with a variable, memory and calls: deep, were anything recursive.
fn build_and_compile(arena: &mut Arena<'_>, target: &dyn Target, level: Level, output: &mut [u8]) {
    let signature = Signature::new(&[Param::PTR], &[Param::I64]);
    let mut b = Builder::new(arena, &signature);
    let (total, address, callee) = (b.variable(Type::I64), b.param(0), b.symbol(Symbol::new(0).unwrap(), 0));
    let first = b.load(Type::I64, address, Access::aligned(8));
    b.set(total, first);
    let mut outer = b.block();
    b.jump(outer);
    b.switch_to(outer);
    for _ in 0..2000 {
        let (inner, so_far, more) = (b.block(), b.get(total), b.call(callee, &signature, &[address]));
        let sum = b.add(so_far, more);
        b.set(total, sum);
        let is_less = b.icmp(IntCondition::Slt, sum, first);
        b.branch(is_less, outer, inner);
        b.switch_to(inner);
        outer = inner;
    }
    let result = b.get(total);
    b.ret(&[result]);
    compile(b.finish().unwrap(), target, &Options::new(level), output).unwrap();
}

/// The most stack that either tier takes, on programs without the features in `lacks`.
fn deepest_on(name: &str, target: &dyn Target, lacks: &[Feature]) -> usize {
    let (mut memory, mut output) = (Box::new_uninit_slice(ARENA_BYTES), vec![0; 1 << 22]);
    let written = written_programs().into_iter().map(|(_, source, _)| source);
    let written = written.filter(|source| lacks.is_empty() || !source.contains("; Needs:"));
    let sources: Vec<_> = written.chain((0..300).map(|seed| Recipe::new(seed, lacks).program())).collect();
    let [fast, optimized] = [Level::Fast, Level::Optimized].map(|level| {
        let mut deepest =
            stack_used(&mut || build_and_compile(&mut Arena::new(&mut memory), target, level, &mut output));
        for source in &sources {
            for_each_function(source.as_bytes(), |_, function| {
                let (mut function, mut outcome) = (Some(function), Ok(()));
                deepest = deepest.max(stack_used(&mut || {
                    outcome = compile(function.take().unwrap(), target, &Options::new(level), &mut output).map(drop);
                }));
                Ok(outcome?)
            })
            .unwrap();
        }
        deepest
    });
    println!("{name}: {fast} bytes of stack at -O0, {optimized} at -O2");
    fast.max(optimized)
}

#[test]
#[ignore = "the budget is for a release build"]
fn stack_stays_within_the_budget() {
    let depths = [
        deepest_on("x86-64", &X86::default(), &[]),
        deepest_on("x86-64-v3", &X86::new("x86-64-v3", "").unwrap(), &[]),
        deepest_on("AArch64", &AArch64::default(), &[Feature::X87]),
        deepest_on("WebAssembly", &Wasm::new("bleeding-edge", "").unwrap(), &[Feature::X87]),
        deepest_on("Hexagon", &Hexagon::new("", "+hvx").unwrap(), &[Feature::X87]),
    ];
    assert!(depths.iter().all(|&depth| depth <= BUDGET), "{depths:?} bytes pass the budget of {BUDGET}");
}
