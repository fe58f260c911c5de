//! The attributes, module flags and metadata that ask nothing of a code generator for ELF or
//! WebAssembly.
//!
//! Dropping a request can change what a program does, or leave out its hardening. So the reader
//! honours what it can, drops what these tables list, and refuses the rest. The tables follow LLVM
//! 22, with the spellings back to LLVM 14.
//!
//! Keywords are a closed set, so an unknown one is refused. Strings are an open set in which front
//! ends keep notes of their own, so an unknown one is refused only if it has one of LLVM's
//! prefixes. The readers refuse by name the other strings to which LLVM gives a meaning.

/// Whether a keyword among the attributes of a function or a call can be dropped.
pub fn is_function_keyword(word: &[u8]) -> bool {
    match word {
        // Facts that only allow an optimizer to do more.
        b"allockind"
        | b"allocsize"
        | b"argmemonly"
        | b"builtin"
        | b"inaccessiblemem_or_argmemonly" => true,
        b"inaccessiblememonly"
        | b"memory"
        | b"mustprogress"
        | b"nocallback"
        | b"nocreateundeforpoison" => true,
        b"nodivergencesource"
        | b"nofree"
        | b"norecurse"
        | b"nosync"
        | b"readnone"
        | b"readonly" => true,
        b"speculatable" | b"vscale_range" | b"willreturn" | b"writeonly" => true,
        // Advice about inlining, size and speed.
        b"alwaysinline" | b"hot" | b"inlinehint" | b"jumptable" | b"noinline" | b"optdebug" => true,
        b"optforfuzzing" => true,
        // Bans on transformations that dagling never makes.
        b"convergent" | b"noduplicate" | b"null_pointer_is_valid" => true,
        // Directions for passes that have run before code generation, and whose work is in the
        // instructions.
        b"coro_elide_safe"
        | b"coro_only_destroy_when_complete"
        | b"disable_sanitizer_instrumentation" => true,
        b"noprofile" | b"nosanitize_bounds" | b"nosanitize_coverage" | b"sanitize_address" => true,
        b"sanitize_alloc_token"
        | b"sanitize_hwaddress"
        | b"sanitize_memory"
        | b"sanitize_numerical_stability" => true,
        b"sanitize_realtime"
        | b"sanitize_realtime_blocking"
        | b"sanitize_thread"
        | b"sanitize_type" => true,
        b"skipprofile" => true,
        // These are not attributes, but stand among them.
        b"local_unnamed_addr" | b"unnamed_addr" => true,
        _ => false,
    }
}

/// Whether a keyword among the attributes of a parameter or a result can be dropped. Each states a
/// fact about the value, and leaves the way that it is passed alone.
#[inline]
pub fn is_parameter_keyword(word: &[u8]) -> bool {
    matches!(
        word,
        b"nonnull"
            | b"noalias"
            | b"nocapture"
            | b"captures"
            | b"readonly"
            | b"readnone"
            | b"writeonly"
            | b"dereferenceable"
            | b"dereferenceable_or_null"
            | b"range"
            | b"nofpclass"
            | b"returned"
            | b"immarg"
            | b"nofree"
            | b"writable"
            | b"initializes"
            | b"dead_on_unwind"
            | b"dead_on_return"
            | b"allocalign"
            | b"allocptr"
            | b"byref"
            | b"noext"
    )
}

/// Whether a keyword after the initializer of a variable can be dropped. These direct sanitizers
/// that have run.
pub fn is_variable_keyword(word: &[u8]) -> bool {
    matches!(
        word,
        b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit"
    )
}

/// Whether a string attribute that the reader neither honours nor refuses by name can be dropped.
pub fn is_string_attribute(key: &[u8], value: &[u8]) -> bool {
    const RESERVED: [&[u8]; 9] = [
        b"aarch64_",
        b"aarch64-",
        b"branch-protection-",
        b"cmse_",
        b"instrument-function-",
        b"patchable-function",
        b"ptrauth-",
        b"sign-return-address",
        b"xray-",
    ];
    match (key, value) {
        // Requests that are turned off.
        (b"branch-protection-pauth-lr", b"false") => true,

        // Details of requests that are refused where they are made.
        (b"ptrauth-auth-traps", _) => true,
        (b"xray-ignore-loops" | b"xray-log-args" | b"xray-skip-entry" | b"xray-skip-exit", _) => {
            true
        }
        // Facts about the state of the matrix unit.
        (b"aarch64_expanded_pstate_za" | b"aarch64_zt0_undef", _) => true,
        // The rest of LLVM's own allow more (`no-nans-fp-math`), give advice (`tune-cpu`), direct a
        // pass that has run (`alloc-family`), or are for other targets and formats (`backchain`,
        // `safeseh`).
        _ => !RESERVED.iter().any(|prefix| key.starts_with(prefix)),
    }
}

/// Whether a module flag that is not zero, and that the reader neither honours nor refuses by name,
/// can be dropped.
pub fn is_module_flag(name: &[u8]) -> bool {
    const RESERVED: [&[u8]; 7] = [
        b"aarch64-",
        b"branch-protection-",
        b"cf-protection-",
        b"kcfi",
        b"ptrauth-",
        b"sign-return-address",
        b"wasm-feature-",
    ];
    match name {
        // Details of `kcfi`, which is refused.
        b"kcfi-arity" | b"kcfi-hash" | b"kcfi-offset" => true,
        // It signs a pointer that only exception handling needs.
        b"ptrauth-sign-personality" => true,
        // The rest of LLVM's own repeat what each function or symbol says for itself (`uwtable`),
        // serve an optimizer (`ProfileSummary`, `wchar_size`), or are for other targets and formats
        // (`cfguard`).
        _ => !RESERVED.iter().any(|prefix| name.starts_with(prefix)),
    }
}

/// Whether named metadata that the reader does not honour can be dropped.
pub fn is_named_metadata(name: &[u8]) -> bool {
    match name {
        // Flags and compile units are read from their own nodes.
        b"llvm.dbg.cu" => true,
        // Notes about the tools that made the text.
        b"llvm.ident" | b"llvm.debugify" | b"llvm.mir.debugify" => true,
        // Input to passes that have run.
        b"llvm.asan.globals" | b"llvm.errno.tbaa" | b"llvm.gcov" | b"llvm.tysan.globals" => true,
        // The intrinsics that access a register name it themselves.
        _ if name.starts_with(b"llvm.named.register.") => true,
        _ => !name.starts_with(b"llvm."),
    }
}

/// Whether a kind of metadata that the reader does not honour can be dropped from an instruction or
/// a global.
///
/// All but these kinds state facts (`range`, `tbaa`), give advice (`llvm.loop`, `nontemporal`,
/// `section_prefix`) or serve link-time optimization (`type`).
#[inline]
pub fn is_attachment(kind: &[u8]) -> bool {
    !matches!(
        kind,
        b"absolute_symbol"
            | b"elf_section_properties"
            | b"exclude"
            | b"kcfi_type"
            | b"pcsections"
            | b"wasm.index"
    )
}
