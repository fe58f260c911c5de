//! Code that was stored, installed in order or redirected runs on each platform.

use std::path::Path;

use anyhow::{Result, ensure};
use dagling_host_tests::loader::{LOW_ADDRESS, Loader, PAGE_BYTES};
use dagling_host_tests::platform::Capability;
use dagling_host_tests::samples::{self, HELPER, NUMBERS, UNARY};
use dagling_host_tests::toolchain::Toolchain;
use dagling_targets::{
    Access, Arena, Builder, Code, Installer, Level, NativeTarget, Options, Ordering, Param,
    Signature, Symbol, Type, compile,
};

use crate::on_each_platform;

const fn symbol(number: u32) -> Symbol {
    Symbol::new(100 + number).unwrap().near()
}

const MAIN: Symbol = symbol(0);
const ENTRY: Symbol = symbol(1);
const CELL: Symbol = symbol(2);
/// The sample from each tier, and then the one that is kept as a file.
const VERSIONS: [Symbol; 3] = [symbol(3), symbol(4), symbol(5)];
const SHOW: Symbol = Symbol::new(200).unwrap();
const SHOW_IN_C: &str = "#include <stdio.h>\nint show(int x) { return printf(\"%d \", x); }";

/// Calls the entry, redirects it to each other version and then to the helper, and shows each result.
fn build_main(b: &mut Builder<'_>, pointer_bytes: u32) {
    let [entry, cell, show] = [ENTRY, CELL, SHOW].map(|each| b.symbol(each, 0));
    for (argument, next) in (1..).zip([VERSIONS[1], VERSIONS[2], HELPER, VERSIONS[0]]) {
        let argument = b.int(Type::I32, argument);
        let result = b.call(entry, &UNARY, &[argument]);
        b.call(show, &UNARY, &[result]);
        let next = b.symbol(next, 0);
        b.atomic_store(
            cell,
            next,
            Access::aligned(pointer_bytes),
            Ordering::Release,
        );
    }
    let zero = b.int(Type::I32, 0);
    b.ret(&[zero]);
}

fn check(tools: &Toolchain) -> Result<()> {
    let platform = tools.platform;
    let target: &dyn NativeTarget = &*platform.native_target()?;
    let pointer_bytes = if platform.triple.contains("64") { 8 } else { 4 };
    let stored = |level, signature: &Signature<'_>, build: &dyn Fn(&mut Builder<'_>)| {
        let mut memory = Box::new_uninit_slice(64 << 10);
        let mut arena = Arena::new(&mut memory);
        let mut b = Builder::new(&mut arena, signature);
        build(&mut b);
        let [mut output, mut buffer] = [[0; 4096]; 2];
        let code = compile(b.finish()?, target, &Options::new(level), &mut output)?;
        anyhow::Ok(code.to_bytes(&mut buffer)?.to_vec())
    };
    let sample = |level| stored(level, &UNARY, &|b| samples::build(b, true));
    // Only one platform of each target has a file.
    let file = samples::path(platform);
    let kept = if Path::exists(&file) {
        std::fs::read(file)?
    } else {
        sample(Level::Fast)?
    };
    let main = Signature::new(&[], &[Param::I32]);
    let flash = [
        stored(Level::Fast, &main, &|b| build_main(b, pointer_bytes))?,
        stored(Level::Optimized, &UNARY, &samples::build_helper)?,
        sample(Level::Fast)?,
        sample(Level::Optimized)?,
        kept,
    ]
    .concat();

    let mut memory = Box::new_uninit_slice(64 << 10);
    let mut arena = Arena::new(&mut memory);
    let mut installer = Installer::new(&mut arena, target);
    installer.set_page_size(PAGE_BYTES);
    let mut imports = std::collections::BTreeSet::from(["show".to_owned()]);
    let mut rest = &flash[..];
    for symbol in [MAIN, HELPER].into_iter().chain(VERSIONS) {
        let code;
        (code, rest) = Code::from_bytes(rest, target)?;
        imports.extend(samples::routines(&code));
        installer.function(symbol, &code);
    }
    installer.constant(NUMBERS, &samples::NUMBER_BYTES, 4);
    installer.redirectable(target, ENTRY, CELL, VERSIONS[0]);

    let loader = Loader::new(tools, imports, &[tools.clang_object(SHOW_IN_C, "c", "")?])?;
    let waiting = loader.start(LOW_ADDRESS)?;
    let name_of = |symbol| (symbol == SHOW).then_some("show");
    let (printed, _) = waiting.install_and_run(installer, MAIN, name_of)?;
    let [first, second, third] = [1, 2, 3].map(samples::expected);
    let expected = format!("{first} {second} {third} {} ", samples::helper(4));
    ensure!(printed == expected, "{printed:?} is not {expected:?}");
    Ok(())
}

#[test]
#[ignore = "needs clang-22, and each platform's linker and runner"]
fn stored_code_runs_through_an_entry_that_is_redirected() {
    on_each_platform(&[Capability::ReadableCode], check);
}
