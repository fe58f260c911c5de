//! Lets the command stand in for llc, by turning llc's command line into that of `compile`.

use std::ffi::OsString;
use std::path::Path;

/// Flags given before the user's own, which replace them.
const DEFAULTS: [&str; 2] = ["--filetype=asm", "--relocation-model=static"];

/// These check, tune or annotate llc's work, or only allow it more. Each may have any value.
const INERT: &str = "addrsig asm-verbose asm-show-inst debugger-tune disable-verify enable-approx-func-fp-math \
    enable-machine-outliner enable-no-infs-fp-math enable-no-nans-fp-math enable-no-signed-zeros-fp-math \
    enable-no-trapping-fp-math enable-unsafe-fp-math fast-isel global-isel global-isel-abort mtune opaque-pointers \
    regalloc verify-machineinstrs";

/// Flags with the value that says what dagling does in any case.
const USUAL: &str = "exception-model=default exception-model=dwarf exception-model=arm exception-model=wasm \
    fp-contract=fast fp-contract=on thread-model=posix unique-section-names wasm-enable-eh wasm-enable-sjlj x=ir x86-asm-syntax=att";

/// Flags that llc lets be turned on or off by a value, and that are off unless they are given.
const SWITCHES: &str = "data-sections function-sections emulated-tls tailcallopt";

fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|each| each == word)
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
    for argument in arguments {
        let text = argument.to_string_lossy();
        let flag = text
            .strip_prefix('-')
            .map(|flag| flag.trim_start_matches('-'))
            .unwrap_or_default();
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        match (name, &*value.to_ascii_lowercase()) {
            _ if has(INERT, name) || has(USUAL, flag) => {}
            (_, "0" | "false") if has(SWITCHES, name) => {}
            (_, "1" | "true") if has(SWITCHES, name) => translated.push(format!("--{name}").into()),
            ("relocation-model", "dynamic-no-pic") => {
                translated.push("--relocation-model=static".into())
            }
            _ => translated.push(argument),
        }
    }
    translated
}
