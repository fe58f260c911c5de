//! Times on this host.

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use dagling_ebpf::{Config, Environment, Executable, Program, Region};
use dagling_targets::{HOST, Options, compile, compile_baseline, optimize};
use rbpf::EbpfVmRaw;

use crate::Workload;

/// The nanoseconds of one call of `work`, in the best of many short batches. The best is the one
/// that other processes disturbed least.
fn nanoseconds<R>(mut work: impl FnMut() -> R) -> f64 {
    const BATCH: Duration = Duration::from_micros(200);
    const BATCHES: usize = 300;
    let mut batch = |calls: u32| {
        let start = Instant::now();
        for _ in 0..calls {
            black_box(work());
        }
        start.elapsed()
    };
    let mut calls = 1;
    while batch(calls).min(batch(calls)) < BATCH {
        calls *= 2;
    }
    let best = (0..BATCHES).map(|_| batch(calls)).min().unwrap_or(BATCH);
    best.as_nanos() as f64 / f64::from(calls)
}

/// What a firmware would own.
struct Buffers {
    working: Box<[MaybeUninit<u8>]>,
    code: &'static mut [u8],
}

impl Buffers {
    fn new() -> Result<Self> {
        const BYTES: usize = 1 << 20;
        let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: these are fresh pages, which are never unmapped.
        let code = unsafe {
            let start = libc::mmap(std::ptr::null_mut(), BYTES, protection, flags, -1, 0);
            ensure!(start != libc::MAP_FAILED, "no executable memory");
            std::slice::from_raw_parts_mut(start.cast(), BYTES)
        };
        let working = Box::new_uninit_slice(BYTES);
        Ok(Self { working, code })
    }

    /// From bytes to callable code.
    fn load(&mut self, bytes: &[u8], optimizes: bool) -> Result<Executable<'_>> {
        let program = Program::new(bytes)?;
        let config = &Config::default();
        let options = &Options::default();
        // SAFETY: the memory is executable, and the code is the function's, for this host.
        Ok(unsafe {
            program.install(
                config,
                &mut self.working,
                self.code,
                &HOST,
                |f, output| match optimizes {
                    true => compile(optimize(f, &HOST, options)?, &HOST, options, output),
                    false => compile_baseline(f, &HOST, options, output),
                },
            )
        }?)
    }
}

/// One way to run a program.
#[derive(Clone, Copy)]
struct Measured {
    result: u64,
    load: f64,
    run: f64,
}

fn dagling(code: &[u8], frame: &mut [u8], optimizes: bool) -> Result<Measured> {
    let buffers = &mut Buffers::new()?;
    let load = nanoseconds(|| buffers.load(code, optimizes).is_ok());
    let executable = buffers.load(code, optimizes)?;
    let environment = &mut Environment {
        regions: &[],
        helpers: &mut (),
        budget: u32::MAX,
    };
    let mut run = || executable.run(Region::writable(black_box(frame)), environment);
    Ok(Measured {
        result: run()?,
        run: nanoseconds(|| run().is_ok()),
        load,
    })
}

type Prepare = fn(&mut EbpfVmRaw<'_>) -> std::io::Result<()>;
type Execute = for<'a> fn(&EbpfVmRaw<'a>, &'a mut [u8]) -> std::io::Result<u64>;

const INTERPRETER: (Prepare, Execute) = (|_| Ok(()), |vm, frame| vm.execute_program(frame));
#[cfg(feature = "cranelift")]
const CRANELIFT: (Prepare, Execute) = (
    |vm| vm.cranelift_compile(),
    |vm, frame| vm.execute_program_cranelift(frame),
);
#[cfg(not(feature = "cranelift"))]
const CRANELIFT: (Prepare, Execute) = (
    |_| Err(std::io::Error::other("this needs the feature `cranelift`")),
    INTERPRETER.1,
);

fn rbpf(code: &[u8], frame: &mut [u8], (prepare, execute): (Prepare, Execute)) -> Result<Measured> {
    let load = || {
        let mut vm = EbpfVmRaw::new(Some(code))?;
        prepare(&mut vm).map(|()| vm)
    };
    let vm = load()?;
    let mut run = || execute(&vm, black_box(frame));
    Ok(Measured {
        result: run()?,
        run: nanoseconds(|| run().is_ok()),
        load: nanoseconds(load),
    })
}

pub fn report(workloads: &[Workload], frame: &[u8]) -> Result<()> {
    println!(
        "| Program | Instructions | Run, ns: interpreter | Cranelift | `-O0` | `-O3` | Load, µs: Cranelift | `-O0` | `-O3` |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let frame = &mut frame.to_vec();
    let mut ratios = vec![];
    for Workload { name, code } in workloads {
        let all = [
            rbpf(code, frame, INTERPRETER)?,
            rbpf(code, frame, CRANELIFT)?,
            dagling(code, frame, false)?,
            dagling(code, frame, true)?,
        ];
        let [interpreter, cranelift, baseline, optimized] = all;
        let agree = all.iter().all(|each| each.result == interpreter.result);
        ensure!(agree, "the results of {name} differ");
        let runs = all.map(|each| format!("{:.1}", each.run));
        let loads = all.map(|each| format!("{:.0}", each.load / 1e3));
        let count = code.len() / 8;
        let [runs, loads] = [&runs[..], &loads[1..]].map(|cells| cells.join(" | "));
        println!("| `{name}` | {count} | {runs} | {loads} |");
        ratios.push([
            interpreter.run / optimized.run,
            cranelift.run / optimized.run,
            cranelift.load / baseline.load,
        ]);
    }

    println!("\n| Times as fast | Geometric mean | Least |\n|---|--:|--:|");
    let titles = [
        "Running at `-O3`, against the interpreter",
        "Running at `-O3`, against Cranelift",
        "Loading at `-O0`, against Cranelift",
    ];
    for (column, title) in titles.iter().enumerate() {
        let each = ratios.iter().map(|row| row[column]);
        let mean = (each.clone().map(f64::ln).sum::<f64>() / ratios.len() as f64).exp();
        let least = each.fold(f64::INFINITY, f64::min);
        println!("| {title} | {mean:.1} | {least:.1} |");
    }
    Ok(())
}
