//! Lets the command stand in for llc, by turning llc's command line into that of `compile`.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// Flags given before the user's own, which replace them.
const DEFAULTS: [&str; 2] = ["--filetype=asm", "--relocation-model=static"];

/// These check, tune or annotate llc's work, or only allow it more. Each may have any value.
const INERT: &str = "addrsig asm-verbose asm-show-inst debugger-tune disable-verify enable-approx-func-fp-math \
    enable-machine-outliner enable-no-infs-fp-math enable-no-nans-fp-math enable-no-signed-zeros-fp-math \
    enable-no-trapping-fp-math enable-unsafe-fp-math fast-isel global-isel global-isel-abort mtune opaque-pointers \
    regalloc verify-machineinstrs";

/// Flags with the value that says what dagling does in any case.
const USUAL: &str = "denormal-fp-math=ieee exception-model=arm exception-model=default exception-model=dwarf \
    exception-model=wasm fp-contract=fast fp-contract=on thread-model=posix unique-section-names wasm-enable-eh \
    wasm-enable-sjlj x86-asm-syntax=att x=ir";

/// Flags that llc lets be turned on or off by a value, and that are off unless they are given.
const SWITCHES: &str = "data-sections function-sections emulated-tls tailcallopt";

/// Those of the flags here whose value may be the next argument.
const WITH_VALUE: &str = "debugger-tune denormal-fp-math exception-model fp-contract global-isel-abort mtune \
    regalloc relocation-model thread-model x x86-asm-syntax";

fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|each| each == word)
}

/// `argument` without its dashes, or nothing if it is no flag.
fn flag_of(argument: &OsStr) -> String {
    let text = argument.to_string_lossy();
    let flag = text.strip_prefix('-').unwrap_or_default();
    flag.trim_start_matches('-').into()
}

/// Whether `arguments` are for llc: the command has its name, or they start with a flag or a file.
pub fn is_meant(arguments: &[OsString]) -> bool {
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_name())
        .unwrap_or_default();
    let is_llc = name == "llc" || name.to_string_lossy().starts_with("llc-");
    match arguments.get(1).map(|first| first.to_string_lossy()) {
        Some(first) if matches!(&*first, "-h" | "--help" | "-V" | "--version") => false,
        // No subcommand has any of these.
        Some(first) => is_llc || first.starts_with('-') || first.contains(['.', '/']),
        None => is_llc,
    }
}

/// A flag that is not known here stays, so that the parser refuses it.
pub fn translate(arguments: Vec<OsString>) -> Vec<OsString> {
    let mut arguments = arguments.into_iter();
    let mut translated = Vec::from_iter(arguments.next());
    translated.extend(["compile"].into_iter().chain(DEFAULTS).map(OsString::from));
    while let Some(mut argument) = arguments.next() {
        if has(WITH_VALUE, &flag_of(&argument))
            && let Some(value) = arguments.next()
        {
            argument.push("=");
            argument.push(value);
        }
        let flag = &*flag_of(&argument);
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        match (name, &*value.to_ascii_lowercase()) {
            _ if has(INERT, name) || has(USUAL, flag) => {}
            (_, "1" | "true") if has(USUAL, name) => {}
            (_, "0" | "false") if has(SWITCHES, name) => {
                translated.retain(|earlier| flag_of(earlier) != name)
            }
            (_, "1" | "true") if has(SWITCHES, name) => translated.push(format!("--{name}").into()),
            ("relocation-model", "dynamic-no-pic") => {
                translated.push("--relocation-model=static".into())
            }
            _ => translated.push(argument),
        }
    }
    translated
}
