//! C++ and Rust programs that throw and catch, from `fixtures/exceptions/`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dagling::compile::{Output, Settings, compile};
use dagling_host_tests::compare::{Way, ensure_same, output_of};
use dagling_host_tests::platform::{AARCH64, Platform, WASM_IN_BROWSER, WASM_MVP, X86_64};
use dagling_host_tests::toolchain::Toolchain;
use dagling_host_tests::{fixture, package_folder};
use dagling_llvm::Bump;
use dagling_targets::{Profile, RelocationModel};

use crate::c_programs::PASSED;
use crate::{on_each_of, on_each_platform};

const ZIG_LIBRARIES: &str = "../target/zig/ziglang/lib";
const AFTER_OPTIMIZER: Way = Way {
    level: 3,
    ..Way::OPTIMIZED
};

fn ir_of(tools: &Toolchain, name: &str, flags: &str) -> Result<String> {
    let source = fixture(&format!("exceptions/{name}"));
    tools.ir_of_c(&source, &format!("-xc++ {flags} {}", platform_flags(tools)))
}

fn platform_flags(tools: &Toolchain) -> String {
    if !tools.platform.is_wasm() {
        return String::new();
    }
    // Debian's C library for WASI has no `setjmp.h`.
    format!(
        "-fwasm-exceptions -nostdlibinc -isystem/usr/include/wasm32-wasi -isystem{ZIG_LIBRARIES}/libc/include/wasm-wasi-musl"
    )
}

/// The runtime's functions that throw on WebAssembly. dagling compiles them too.
fn wasm_unwinder(tools: &Toolchain) -> Result<PathBuf> {
    let flags = format!(
        "-O1 -I{ZIG_LIBRARIES} -I{ZIG_LIBRARIES}/libunwind/include {}",
        platform_flags(tools)
    );
    tools.direct_object(
        &tools.ir_of_c(&fixture("exceptions/unwinder.c"), &flags)?,
        Way::OPTIMIZED,
    )
}

/// What a program links after its own object, to have the runtime of C++. That is Debian's where
/// Debian has one.
fn runtime(tools: &Toolchain) -> Result<Vec<PathBuf>> {
    let platform = tools.platform;
    if platform.is_thumb() {
        // Its linker's script always has that.
        return Ok(vec![]);
    }
    if !platform.is_riscv() && !platform.is_hexagon() && !platform.is_wasm() {
        return Ok(vec![
            "-lstdc++".into(),
            "--unwindlib=libgcc".into(),
            "-rtlib=libgcc".into(),
        ]);
    }
    let folders = [
        "libcxxabi/src",
        "libcxxabi/include",
        "libcxx/include",
        "libcxx/src",
        "libunwind/include",
    ];
    let includes = folders
        .map(|folder| format!("-I{ZIG_LIBRARIES}/{folder} "))
        .concat();
    let source = fixture("exceptions/runtime.cpp");
    let flags = format!("-std=c++23 {includes} {}", platform_flags(tools));
    if !platform.is_wasm() {
        return Ok(vec![
            tools.clang_object(&source, "cpp", &flags)?,
            "-lunwind".into(),
        ]);
    }
    let ir = tools.ir_of_c(&source, &format!("-xc++ -D__WASM_EXCEPTIONS__ {flags}"))?;
    let mut objects = vec![tools.direct_object(&ir, Way::FAST)?, wasm_unwinder(tools)?];
    // Position-independent code leaves the tag to a loader.
    if platform.relocation_model == RelocationModel::Pic {
        let tag = ".tagtype __cpp_exception i32\n.globl __cpp_exception\n__cpp_exception:\n";
        objects.push(tools.clang_object(tag, "s", "")?);
    }
    Ok(objects)
}

#[test]
#[ignore = "needs clang-22, and each platform's linker, runner and runtime for C++"]
fn cxx_throws_and_catches() {
    on_each_platform(&[], |tools| {
        let runtime = runtime(tools)?;
        let ways = tools.platform.ways(2);
        let language = |level| ir_of(tools, "language.cpp", &format!("-std=c++14 {level}"));
        let check = |ir: &str, ways: &[Way]| tools.check(ir, &runtime, ways, PASSED);
        let pressure = |level| ir_of(tools, "pressure.cpp", level);
        check(&language("-O2")?, &ways).context("language at -O2")?;
        check(&pressure("-O2")?, &ways).context("pressure at -O2")?;
        if tools.platform.relocation_model == RelocationModel::Static {
            tools.go_through_assembly();
            return check(&language("-O1 -g")?, &[Way::OPTIMIZED]).context("from assembly");
        }
        check(&language("-O0")?, &[Way::FAST, AFTER_OPTIMIZER]).context("language at -O0")?;
        check(&pressure("-O0")?, &[AFTER_OPTIMIZER]).context("pressure at -O0")
    });
}

#[test]
#[ignore = "needs clang-22, llvm-mc-22, wasm-ld, Zig's wheel and Chromium"]
fn webassembly_catches_with_try_table() -> Result<()> {
    let tools = Toolchain::new(&WASM_IN_BROWSER)?;
    let runtime = runtime(&tools)?;
    let check = |name, level, way| {
        let ir = ir_of(&tools, name, level)?;
        tools.check(&ir, &runtime, &[way], PASSED).context(name)
    };
    check("language.cpp", "-O0", Way::FAST)?;
    check("pressure.cpp", "-O2", AFTER_OPTIMIZER)?;
    tools.go_through_assembly();
    check("language.cpp", "-O2", Way::OPTIMIZED)?;
    check("long-jumps.cpp", "-O2", Way::OPTIMIZED)
}

#[test]
#[ignore = "needs clang-22, llvm-mc-22, wasm-ld, Zig's wheel and Node.js"]
fn webassembly_has_long_jumps() -> Result<()> {
    let tools = Toolchain::new(&WASM_MVP)?;
    let runtime = runtime(&tools)?;
    let ways = [Way::FAST, Way::OPTIMIZED, AFTER_OPTIMIZER];
    tools.check(
        &ir_of(&tools, "long-jumps.cpp", "-O0")?,
        &runtime,
        &ways,
        PASSED,
    )?;
    tools.go_through_assembly();
    tools.check(
        &ir_of(&tools, "long-jumps.cpp", "-O2")?,
        &runtime,
        &ways,
        PASSED,
    )
}

#[test]
#[ignore = "needs clang-22, wasm-ld, Zig's wheel and Node.js"]
fn lua_catches_its_errors_on_webassembly() -> Result<()> {
    let tools = Toolchain::new(&WASM_MVP)?;
    let sources = package_folder(env!("CARGO_MANIFEST_DIR"), "lua-src")?.join("lua-5.4.7");
    let flags = format!(
        "-I{} -D_WASI_EMULATED_SIGNAL -Dluai_makeseed(L)=0 {}",
        sources.display(),
        platform_flags(&tools)
    );
    let rest = tools.ir_of_c(&fixture("exceptions/lua.c"), &flags)?;
    let others = [
        tools.dagling_object(&rest, Way::FAST)?,
        wasm_unwinder(&tools)?,
    ];
    let jumping = tools.ir_of_c("#include \"ldo.c\"", &format!("-O2 {flags}"))?;
    tools.check(&jumping, &others, &Way::TIERS, PASSED)
}

#[test]
#[ignore = "needs clang-22, and each platform's linker, runner and runtime for C++"]
fn the_standard_library_of_cxx_works() {
    static WITH_HEADERS: [Platform; 2] = [X86_64, AARCH64];
    on_each_of(&WITH_HEADERS, &[], |tools| {
        let level = if tools.platform.name == X86_64.name {
            ""
        } else {
            "-O2"
        };
        let ir = ir_of(tools, "library.cpp", level)?;
        tools.check(&ir, &runtime(tools)?, &Way::TIERS, PASSED)
    });
}

/// The object for `ir` with these `settings`, at `path`.
fn write_object(ir: &str, settings: &Settings, path: PathBuf) -> Result<PathBuf> {
    let bump = Bump::new();
    let Output::Elf(mut image) = compile(ir.as_bytes(), "test.ll", settings, &bump)?.output else {
        anyhow::bail!("the object is not ELF");
    };
    std::fs::write(&path, dagling::elf::object(&mut image)?.write()?)?;
    Ok(path)
}

/// Two objects have the same inline function, so a linker drops one with its tables. It also drops
/// the function that nothing calls, with the type that only its tables name.
#[test]
#[ignore = "needs clang-22, both linkers and the runtime for C++"]
fn tables_go_with_their_functions() -> Result<()> {
    let tools = Toolchain::new(&X86_64)?;
    let folder = tempfile::tempdir()?;
    let first = ir_of(&tools, "language.cpp", "-std=c++14 -O1")?;
    let second = "struct Undefined { virtual void method(); };
        inline __attribute__((noinline)) int classify(int how) { try { throw how; } catch (int) { return 0; } }
        int unused(int how) { try { return classify(how); } catch (Undefined &) { return 1; } }";
    let second = tools.ir_of_c(second, "-xc++ -O0")?;
    for (linker, profile) in [
        ("bfd", Profile::LANDING_PADS),
        ("lld", Profile::LARGE_MODEL),
    ] {
        let settings = Settings {
            function_sections: true,
            profile,
            ..X86_64.settings(Way::OPTIMIZED)
        };
        let mut inputs = vec![
            write_object(&first, &settings, folder.path().join("first.o"))?,
            write_object(&second, &settings, folder.path().join("second.o"))?,
            format!("-fuse-ld={linker}").into(),
            "-Wl,--gc-sections,--fatal-warnings".into(),
        ];
        inputs.extend(runtime(&tools)?);
        let output = tools
            .link(&inputs)
            .and_then(|program| tools.run(&program, &[]));
        ensure_same(PASSED, &output.context(linker)?)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22 and rustc"]
fn rust_catches_its_panics() -> Result<()> {
    let tools = Toolchain::new(&X86_64)?;
    let rustc = |flags: &str| {
        let mut rustc = Command::new("rustc");
        output_of(
            rustc
                .args(flags.split(' '))
                .current_dir(env!("CARGO_MANIFEST_DIR")),
        )
    };
    let folder = rustc("--print target-libdir")?;
    let folder = folder.trim();
    let mut files = std::fs::read_dir(folder)?.filter_map(|entry| Some(entry.ok()?.path()));
    let library = files.find(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libstd-") && name.ends_with(".so")
    });
    let libraries = [
        library.context("Rust's shared library is missing")?,
        format!("-Wl,-rpath,{folder}").into(),
        "-lgcc_s".into(),
    ];
    for (level, ways) in [(0, [Way::FAST, AFTER_OPTIMIZER]), (3, Way::TIERS)] {
        let ir = rustc(&format!(
            "--edition=2024 -Cprefer-dynamic -Copt-level={level} -Ccodegen-units=1 --emit=llvm-ir=- fixtures/exceptions/panics.rs"
        ))?;
        ensure!(ir.contains("landingpad"), "the program has no landing pad");
        tools.check(&ir, &libraries, &ways, PASSED)?;
    }
    Ok(())
}
