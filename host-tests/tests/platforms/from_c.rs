//! The programs in `fixtures/c/` use the C interface through its header, and what they build runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use dagling_host_tests::compare::{ensure_same, output_of};
use dagling_host_tests::fixture;
use dagling_host_tests::loader::{LOW_ADDRESS, Loader};
use dagling_host_tests::platform::{Capability, Platform};
use dagling_host_tests::toolchain::Toolchain;

use crate::on_each_platform;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");
/// `DAGLING_LEVEL_OPTIMIZED` and `DAGLING_LEVEL_FAST`.
const LEVELS: [&str; 2] = ["0", "1"];

/// The static library for this host, with its default features.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("build --quiet --profile emulated --package dagling-capi".split(' '));
    output_of(&mut cargo).unwrap();
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("emulated/libdagling_c.a")
});

/// Compiles `fixtures/c/NAME.c` for this host into `folder`, with the compiler and flags of `command`.
fn program(folder: &Path, name: &str, command: &str) -> Result<PathBuf> {
    let program = folder.join(name);
    let line = format!(
        "{command} -Wall -Wextra -Wpedantic -Werror -I../capi/include fixtures/c/{name}.c -xnone"
    );
    let mut words = line.split(' ');
    let mut compiler = Command::new(words.next().context("no compiler")?);
    compiler.current_dir(PACKAGE).args(words).arg(&*LIBRARY);
    output_of(
        compiler
            .args(["-lm", "-Wl,--gc-sections", "-o"])
            .arg(&program),
    )?;
    Ok(program)
}

const C99: &str = "clang-22 -std=c99 -fuse-ld=lld";

/// The platform's `DaglingTarget`.
fn target_number(platform: &Platform) -> Result<usize> {
    let names = [
        "x86_64",
        "aarch64",
        "hexagon-unknown-elf",
        "riscv32",
        "riscv64",
        "thumb",
        "hexagon",
    ];
    let position = names
        .iter()
        .position(|name| platform.triple.starts_with(name));
    Ok(1 + position.context("C has no such target")?)
}

fn check_platform(tools: &Toolchain, builder: &Path) -> Result<()> {
    let platform = tools.platform;
    let build = |level: &str, imports: &[(String, u64)]| {
        let mut command = Command::new(builder);
        command.arg(target_number(platform)?.to_string());
        command.args([
            platform.cpu,
            &platform.library_features(),
            level,
            &LOW_ADDRESS.to_string(),
        ]);
        for (name, address) in imports {
            command.args([name, &address.to_string()]);
        }
        output_of(&mut command)
    };
    let after = |printed: &str, word: &str| -> Vec<String> {
        let lines = printed.lines().filter_map(|line| line.strip_prefix(word));
        lines.map(|rest| rest.trim().to_owned()).collect()
    };
    let needs = build(LEVELS[0], &[])? + &build(LEVELS[1], &[])?;
    let checks = tools.clang_object(&fixture("c/check.c"), "c", "-O1 -Ifixtures/c")?;
    let loader = Loader::new(
        tools,
        after(&needs, "import").into_iter().collect(),
        &[checks],
    )?;
    for level in LEVELS {
        let waiting = loader.start(LOW_ADDRESS)?;
        let mut imports = Vec::from_iter(waiting.imports.clone());
        imports.push(("thread-offset".into(), waiting.thread_offset));
        let printed = build(level, &imports)?;
        let digits = after(&printed, "bytes").concat();
        let image = (0..digits.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&digits[at..at + 2], 16));
        let [entry, code_end] =
            ["entry", "code"].map(|word| after(&printed, word).concat().parse());
        let outcome = waiting.run(&image.collect::<Result<Vec<_>, _>>()?, entry?, code_end?);
        let outcome = outcome.with_context(|| format!("at level {level}"))?;
        let [known, faults] = [&printed, &outcome].map(|text| after(text, "trap"));
        ensure!(
            faults.len() == 3
                && faults.iter().all(|fault| known.contains(fault))
                && outcome.ends_with("\n0 failures\n"),
            "at level {level}, with the traps {known:?}, it printed\n{outcome}"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn what_c_builds_runs_on_each_platform() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let builder = program(folder.path(), "build", C99)?;
    on_each_platform(&[Capability::ReadableCode], |tools| {
        check_platform(tools, &builder)
    });
    Ok(())
}

#[test]
#[ignore = "needs clang-22"]
fn c_maps_redirects_interprets_and_hears_of_failures() -> Result<()> {
    let folder = tempfile::tempdir()?;
    ensure_same(
        "done\n",
        &output_of(&mut Command::new(program(folder.path(), "host", C99)?))?,
    )
}

#[test]
#[ignore = "needs clang-22"]
fn c_loads_compiles_and_runs_ebpf() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let object = dagling_host_tests::ebpf::object_of(&fixture("ebpf/object.c"), "c", "-O2 -g")?;
    let path = folder.path().join("object.o");
    std::fs::write(&path, object)?;
    let mut host = Command::new(program(folder.path(), "ebpf", C99)?);
    ensure_same("done\n", &output_of(host.arg(path))?)
}

#[test]
#[ignore = "needs clang-22"]
fn c_writes_a_webassembly_module() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let writer = program(folder.path(), "wasm", C99)?;
    for level in LEVELS {
        let written = Command::new(&writer).arg(level).output()?;
        ensure!(
            written.status.success(),
            "{}",
            String::from_utf8_lossy(&written.stderr)
        );
        let engine = wasmi::Engine::default();
        let store = &mut wasmi::Store::new(&engine, ());
        let mut linker = wasmi::Linker::new(&engine);
        linker.func_wrap("host", "twice", |x: i32| 2 * x)?;
        let instance = linker
            .instantiate_and_start(&mut *store, &wasmi::Module::new(&engine, written.stdout)?)?;
        instance
            .get_typed_func::<(), ()>(&*store, "_initialize")?
            .call(&mut *store, ())?;
        let heap = instance
            .get_typed_func::<i32, i32>(&*store, "list")?
            .call(&mut *store, 50)?;

        let global = |name| instance.get_global(&*store, name)?.get(&*store).i32();
        let out = global("out").context("no `out`")?;
        let memory = instance
            .get_memory(&*store, "memory")
            .context("no memory")?;
        let words = memory.data(&*store)[out as usize..][..20].as_chunks().0;
        assert_eq!(
            Vec::from_iter(words.iter().copied().map(i32::from_le_bytes)),
            [11, 100, 6, 47, 1]
        );
        assert!(1024 <= out && out + 20 <= heap && heap < 2048);
        assert_eq!(global("counter"), Some(99));
        let references = instance.get_table(&*store, "references");
        assert_eq!(references.map(|table| table.size(&*store)), Some(3));
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22 and gcc"]
fn the_header_serves_c99_and_cpp_with_a_kernels_own_types() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let compilers = [
        "gcc -std=c99",
        C99,
        "clang-22 -xc++ -std=c++11 -fuse-ld=lld",
    ];
    for compiler in compilers {
        let program = program(folder.path(), "kernel", &format!("{compiler} -nostdinc"))?;
        output_of(&mut Command::new(program))?;
    }
    Ok(())
}
