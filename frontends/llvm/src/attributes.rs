//! Attributes of functions, calls and parameters, and the flags of instructions.
//!
//! An attribute group may serve declarations that are never called. So an unsupported attribute is
//! not an error where it is read: its place is kept, and reported if a definition or a call needs
//! it.

use crate::cursor::Cursor;
use crate::map::Map;
use crate::mnemonics::Mnemonic;
use crate::types::{Layout, Ty, Types};
use crate::{inert, types};
use dagling_core::error::{Fault, Result};
use dagling_core::ir::{
    Cleared, Extensions, Flags, Interrupt, Param, Profile, Purpose, StackProtector, Type,
};
use dagling_core::{ensure, fault};

const UNSUPPORTED: Fault = fault!(Unsupported, "unsupported attribute");

/// What matters to code generation among the attributes of a function or a call.
#[derive(Clone, Copy, Default)]
pub struct FunctionAttributes<'s> {
    pub cpu: Option<&'s [u8]>,
    pub features: Option<&'s [u8]>,
    /// WebAssembly's import module, import name and export name.
    pub outside_names: [Option<&'s [u8]>; 3],
    pub optimize_none: bool,
    pub cold: bool,
    pub returns_twice: bool,
    pub never_returns: bool,
    pub never_unwinds: bool,
    pub unwind_table: bool,
    pub frame_pointer: bool,
    pub frame_pointer_unless_leaf: bool,
    pub no_red_zone: bool,
    pub strict_floats: bool,
    pub no_jump_tables: bool,
    pub optimize_for_size: bool,
    pub no_merging: bool,
    /// A routine of the C library may not be taken for what its name says: not this one, and none that this calls.
    pub no_builtins: bool,
    pub no_tail_calls: bool,
    pub probe_stack: bool,
    pub stack_protector: StackProtector,
    /// The bytes from which an array counts as large to a stack protector.
    pub large_array_bytes: Option<u32>,
    /// `nonlazybind`: calls take its address from the GOT, and do not go through the PLT.
    pub has_no_stub: bool,
    /// The function that a trap calls, in place of an instruction.
    pub trap_handler: Option<&'s [u8]>,
    pub extensions: Extensions,
    /// It is a handler on a Cortex-M, where any function can be one if it realigns the stack.
    pub is_arm_handler: bool,
    /// `"no_caller_saved_registers"`.
    pub preserves_everything: bool,
    /// The instructions that do nothing before its entry.
    pub patchable_prefix: u16,
    /// The section that lists patchable entries, if it is not the usual one.
    pub patch_section: Option<&'s [u8]>,
    /// What `#pragma clang section` says, by [`SectionKind`].
    pub pragma_sections: [Option<&'s [u8]>; 5],
    pub profile: Profile,
    /// The options that its attributes turn on or off, which overrule the module's flags.
    pub decided: Profile,
    /// `nocf_check`: it has no landing pad, so an indirect call to it would need a prefix that
    /// turns the check off.
    pub is_untracked: bool,
    /// The note of `"dontcall-error"`: a call that is left in the code is an error.
    pub error_if_called: Option<&'s [u8]>,
    /// The note of `"dontcall-warn"`.
    pub warning_if_called: Option<&'s [u8]>,
    /// A frame of more bytes than this earns a warning.
    pub frame_warning_bytes: Option<u32>,
    /// The place of an attribute that asks something of callers too, so that not even a call can be
    /// compiled.
    pub uncallable: Option<usize>,
    /// The place of an attribute that a definition cannot have.
    pub unsupported: Option<usize>,
}

pub type Groups<'s> = Map<'s, u64, FunctionAttributes<'s>>;

/// The few attributes that matter on a call. They are much cheaper to copy than all of them.
#[derive(Clone, Copy, Default)]
pub struct CallAttributes<'s> {
    pub no_merging: bool,
    pub no_builtins: bool,
    pub cold: bool,
    pub returns_twice: bool,
    pub never_returns: bool,
    pub never_unwinds: bool,
    pub is_untracked: bool,
    pub trap_handler: Option<&'s [u8]>,
}

impl<'s> CallAttributes<'s> {
    /// Reads the attributes after the arguments of a call.
    #[inline]
    pub fn parse(text: &mut Cursor<'s>, groups: &Groups<'s>) -> Result<Self> {
        // LLVM gives a call one group at most, which need not be merged with anything.
        let start = text.at;
        let number = match text.peek() {
            b'#' => text.eat_short_number(1),
            _ => None,
        };
        let mut next = *text;
        let is_all =
            matches!(next.peek(), b'%' | b',') || Mnemonic::eat_common(&mut next).is_some();
        if is_all {
            let group = number.and_then(|number| groups.get(&number.into()));
            return group.map_or(Ok(Self::default()), |group| Self::of(group, text));
        }
        text.at = start;
        let mut merged = FunctionAttributes::default();
        while merged.eat(text, groups)? {}
        Self::of(&merged, text)
    }

    /// Fails if no call can be compiled that has `all`, or whose callee has them.
    #[inline]
    pub fn of(all: &FunctionAttributes<'s>, text: &mut Cursor<'s>) -> Result<Self> {
        if let Some(at) = all.uncallable {
            return text.blame(at, UNSUPPORTED);
        }
        Ok(Self {
            cold: all.cold,
            no_merging: all.no_merging,
            no_builtins: all.no_builtins,
            returns_twice: all.returns_twice,
            never_returns: all.never_returns,
            never_unwinds: all.never_unwinds,
            is_untracked: all.is_untracked,
            trap_handler: all.trap_handler,
        })
    }
}

impl<'s> FunctionAttributes<'s> {
    /// Reads one attribute or one reference to a group, if one comes next.
    #[inline]
    pub fn eat(&mut self, text: &mut Cursor<'s>, groups: &Groups<'s>) -> Result<bool> {
        match text.peek() {
            b'#' if text.ahead(1).is_ascii_digit() => {
                text.advance(1);
                // LLVM too reads a group that is never defined as empty.
                if let Some(group) = groups.get(&text.number()?) {
                    self.merge(group);
                }
            }
            b'"' => self.read_string(text)?,
            // In an `invoke`, this word follows them.
            b't' if text.peek_word() == b"to" => return Ok(false),
            b'a'..=b'z' if Mnemonic::of(text.peek_word()).is_none() => self.read_keyword(text)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_keyword(&mut self, text: &mut Cursor<'s>) -> Result {
        let at = text.at;
        match text.word() {
            b"optnone" => self.optimize_none = true,
            b"cold" => self.cold = true,
            b"optsize" | b"minsize" => self.optimize_for_size = true,
            b"nomerge" => self.no_merging = true,
            b"nobuiltin" => self.no_builtins = true,
            b"returns_twice" => self.returns_twice = true,
            b"noreturn" => self.never_returns = true,
            b"nounwind" => self.never_unwinds = true,
            b"uwtable" => self.unwind_table = true,
            b"noredzone" => self.no_red_zone = true,
            b"strictfp" => self.strict_floats = true,
            b"ssp" => self.protect(StackProtector::LargeArrays),
            b"sspstrong" => self.protect(StackProtector::Strong),
            b"sspreq" => self.protect(StackProtector::Always),
            b"noimplicitfloat" => self.ask(Profile::NO_IMPLICIT_FLOAT),
            b"fn_ret_thunk_extern" => self.ask(Profile::RETURN_THUNK),
            b"nocf_check" => (self.is_untracked, self.unsupported) = (true, Some(at)),
            b"nonlazybind" => self.has_no_stub = true,
            b"naked" => self.extensions.is_naked = true,
            b"alignstack" => {
                // A group has `alignstack=8`, and a function `alignstack(8)`.
                let is_bracketed = !text.eat(b'=') && text.eat(b'(');
                self.extensions.stack_alignment = text.alignment()?;
                return if is_bracketed {
                    text.expect(b')')
                } else {
                    Ok(())
                };
            }
            b"hybrid_patchable"
            | b"presplitcoroutine"
            | b"safestack"
            | b"shadowcallstack"
            | b"sanitize_memtag"
            | b"speculative_load_hardening" => {
                self.unsupported = Some(at);
            }
            // A group gives a function's alignment in this way, which LLVM itself never writes.
            b"align" => self.unsupported = Some(at),
            word if inert::is_function_keyword(word) => {}
            _ => self.refuse_calls_too(at),
        }
        if text.eat(b'=') {
            text.number()?;
        }
        if text.peek() == b'(' {
            text.skip_group()
        } else {
            Ok(())
        }
    }

    fn read_string(&mut self, text: &mut Cursor<'s>) -> Result {
        let at = text.at;
        let key = text.string()?;
        let value = if text.eat(b'=') { text.string()? } else { &[] };
        match (key, value) {
            (b"target-cpu", _) => self.cpu = Some(value),
            (b"target-features", _) => self.features = Some(value),
            (b"wasm-import-module", _) => self.outside_names[0] = Some(value),
            (b"wasm-import-name", _) => self.outside_names[1] = Some(value),
            (b"wasm-export-name", _) => self.outside_names[2] = Some(value),
            (b"frame-pointer", b"non-leaf" | b"non-leaf-no-reserve") => self.frame_pointer_unless_leaf = true,
            (b"frame-pointer", _) => self.frame_pointer = value != b"none",
            (b"no-jump-tables", b"true") => self.no_jump_tables = true,
            (b"no-builtins" | b"no-builtin-memcmp" | b"no-builtin-bcmp", _) => self.no_builtins = true,
            (b"disable-tail-calls", b"true") => self.no_tail_calls = true,
            (b"probe-stack", _) => self.probe_stack = true,
            (b"dontcall-error", _) => self.error_if_called = Some(value),
            (b"dontcall-warn", _) => self.warning_if_called = Some(value),
            (b"warn-stack-size", _) => self.frame_warning_bytes = decimal(value),
            (b"stack-protector-buffer-size", _) if let Some(bytes) = decimal(value) => self.large_array_bytes = Some(bytes),
 (b"stack-protector-buffer-size", _) => self.unsupported = Some(at),
 (b"trap-func-name", _) => self.trap_handler = Some(value).filter(|name| !name.is_empty()),
            (b"stack-probe-size", _) => match decimal(value) {
                Some(bytes) => self.ask(Profile::probing_every(bytes)),
                None => self.unsupported = Some(at),
            },
            (b"use-soft-float", b"true") => self.ask(Profile::GENERAL_REGISTERS),
            (b"branch-target-enforcement", b"false") => self.decide(Profile::LANDING_PADS, Profile::NONE),
            (b"branch-target-enforcement", _) => self.ask(Profile::LANDING_PADS),
            (b"guarded-control-stack", b"" | b"true") => self.ask(Profile::SHADOW_STACK),
            (b"sign-return-address", b"none") => self.decide(Profile::SIGNING, Profile::NONE),
            (b"sign-return-address", b"non-leaf") => self.decide(Profile::SIGNING, Profile::SIGN_NON_LEAF),
            (b"sign-return-address", b"all") => self.decide(Profile::SIGNING, Profile::SIGN_ALL),
            (b"sign-return-address-key", b"a_key") => self.decide(Profile::B_KEY, Profile::NONE),
            (b"sign-return-address-key", b"b_key") => self.ask(Profile::B_KEY),
            (b"zero-call-used-regs", b"skip") => {}
            // Clearing more registers than were asked for does no harm.
            (b"zero-call-used-regs", b"used-gpr-arg" | b"used-gpr" | b"all-gpr-arg" | b"all-gpr") => {
                self.extensions.cleared = Cleared::General
            }
            (b"zero-call-used-regs", b"used-arg" | b"used" | b"all-arg" | b"all") => self.extensions.cleared = Cleared::All,
            (b"stackrealign", _) => self.extensions.stack_alignment = self.extensions.stack_alignment.max(1),
            (b"interrupt", b"machine") => self.extensions.interrupt = Some(Interrupt::Machine),
            (b"interrupt", b"supervisor") => self.extensions.interrupt = Some(Interrupt::Supervisor),
            (b"interrupt", b"" | b"IRQ" | b"FIQ" | b"SWI" | b"ABORT" | b"UNDEF") => self.is_arm_handler = true,
            (b"no_caller_saved_registers", _) => self.preserves_everything = true,
            (b"patchable-function-entry", _) if let Some(count) = short_decimal(value) => self.extensions.patchable_nops = count,
            (b"patchable-function-prefix", _) if let Some(count) = short_decimal(value) => self.patchable_prefix = count,
            (b"patchable-function-entry-section", _) if !value.contains(&0) => {
                self.patch_section = Some(value).filter(|name| !name.is_empty())
            }
            _ if let Some(kind) = SectionKind::of_attribute(key) => match value.contains(&0) {
                true => self.unsupported = Some(at),
                false => self.pragma_sections[kind as usize] = Some(value).filter(|name| !name.is_empty()),
            },
            (b"function-instrument", b"xray-always")
            | (b"fentry-call", b"true")
            | (b"coroutine.presplit" | b"hw-shadow-stack" | b"indirect-tls-seg-refs" | b"interrupt", _)
            | (b"mnop-mcount" | b"mrecord-mcount" | b"split-stack", _)
            | (b"zero-call-used-regs" | b"save-fp", _)
            // To their callers, functions with these are ordinary ones.
            | (b"aarch64_pstate_sm_body" | b"aarch64_pstate_sm_compatible" | b"aarch64_za_state_agnostic", _)
            | (b"aarch64_new_za" | b"aarch64_new_zt0", _) => self.unsupported = Some(at),
            _ if inert::is_string_attribute(key, value) && key != b"no_callee_saved_registers" => {}
            // These change the state of the processor across a call.
            _ if key.starts_with(b"aarch64_") || matches!(key, b"no_callee_saved_registers" | b"cmse_nonsecure_call") => {
                self.refuse_calls_too(at)
            }
            _ => self.unsupported = Some(at),
        }
        Ok(())
    }

    fn refuse_calls_too(&mut self, at: usize) {
        self.unsupported = Some(at);
        self.uncallable = Some(at);
    }

    fn protect(&mut self, level: StackProtector) {
        self.stack_protector = self.stack_protector.max(level);
    }

    fn ask(&mut self, option: Profile) {
        self.profile = self.profile | option;
    }

    fn decide(&mut self, choices: Profile, choice: Profile) {
        self.decided = self.decided | choices;
        self.ask(choice);
    }

    fn merge(&mut self, other: &Self) {
        *self = Self {
            cpu: other.cpu.or(self.cpu),
            features: other.features.or(self.features),
            outside_names: core::array::from_fn(|index| {
                other.outside_names[index].or(self.outside_names[index])
            }),
            optimize_none: self.optimize_none | other.optimize_none,
            cold: self.cold | other.cold,
            returns_twice: self.returns_twice | other.returns_twice,
            never_returns: self.never_returns | other.never_returns,
            never_unwinds: self.never_unwinds | other.never_unwinds,
            unwind_table: self.unwind_table | other.unwind_table,
            frame_pointer: self.frame_pointer | other.frame_pointer,
            frame_pointer_unless_leaf: self.frame_pointer_unless_leaf
                | other.frame_pointer_unless_leaf,
            no_red_zone: self.no_red_zone | other.no_red_zone,
            strict_floats: self.strict_floats | other.strict_floats,
            no_jump_tables: self.no_jump_tables | other.no_jump_tables,
            optimize_for_size: self.optimize_for_size | other.optimize_for_size,
            no_merging: self.no_merging | other.no_merging,
            no_builtins: self.no_builtins | other.no_builtins,
            no_tail_calls: self.no_tail_calls | other.no_tail_calls,
            probe_stack: self.probe_stack | other.probe_stack,
            stack_protector: self.stack_protector.max(other.stack_protector),
            large_array_bytes: other.large_array_bytes.or(self.large_array_bytes),
            has_no_stub: self.has_no_stub | other.has_no_stub,
            trap_handler: other.trap_handler.or(self.trap_handler),
            extensions: self.extensions.with(other.extensions),
            is_arm_handler: self.is_arm_handler | other.is_arm_handler,
            preserves_everything: self.preserves_everything | other.preserves_everything,
            patchable_prefix: self.patchable_prefix.max(other.patchable_prefix),
            patch_section: other.patch_section.or(self.patch_section),
            pragma_sections: core::array::from_fn(|index| {
                other.pragma_sections[index].or(self.pragma_sections[index])
            }),
            profile: self.profile | other.profile,
            decided: self.decided | other.decided,
            is_untracked: self.is_untracked | other.is_untracked,
            error_if_called: other.error_if_called.or(self.error_if_called),
            warning_if_called: other.warning_if_called.or(self.warning_if_called),
            frame_warning_bytes: other.frame_warning_bytes.or(self.frame_warning_bytes),
            uncallable: self.uncallable.or(other.uncallable),
            unsupported: self.unsupported.or(other.unsupported),
        };
    }

    /// Fails if a function or a variable with these attributes cannot be compiled.
    pub fn check_definable(&self, text: &mut Cursor<'s>) -> Result {
        self.unsupported
            .map_or(Ok(()), |at| text.blame(at, UNSUPPORTED))
    }
}

/// Whether a type comes next that often follows attributes, so that no keyword need be looked up.
#[inline(always)]
pub fn starts_common_type(text: &Cursor<'_>) -> bool {
    matches!(text.window(), Some(b"void" | b"ptr " | b"i32 " | b"i64 "))
}

fn decimal(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn short_decimal(digits: &[u8]) -> Option<u16> {
    decimal(digits)?.try_into().ok()
}

/// The kinds of global for which `#pragma clang section` names a section.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SectionKind {
    /// Variables that start as zeros.
    Zeros,
    /// Other variables.
    Data,
    /// Constants that are final once linked.
    Constants,
    /// Constants that a loader must relocate.
    Relocated,
    /// Functions.
    Code,
}

impl SectionKind {
    fn of_attribute(key: &[u8]) -> Option<Self> {
        Some(match key {
            b"bss-section" => Self::Zeros,
            b"data-section" => Self::Data,
            b"rodata-section" => Self::Constants,
            b"relro-section" => Self::Relocated,
            b"implicit-section-name" => Self::Code,
            _ => return None,
        })
    }
}

/// What matters to an ABI among the attributes of a parameter or a result.
#[derive(Clone, Copy, Default)]
pub struct ParamAttributes {
    sign_extend: bool,
    zero_extend: bool,
    struct_result: bool,
    in_register: bool,
    pub purpose: Option<Purpose>,
    pub alignment: Option<u32>,
    stack_alignment: Option<u32>,
    /// The size and the alignment of the type after `byval`. The size saturates.
    by_value: Option<(u32, u32)>,
    /// What the pointer addresses, for an indirect operand of inline assembly.
    pub element_type: Option<Ty>,
}

impl ParamAttributes {
    #[inline(always)]
    pub fn parse<'s>(text: &mut Cursor<'s>, types: &mut Types<'s>) -> Result<Self> {
        let mut attributes = Self::default();
        while text.eat_word(b"noundef")
            || text.eat_up_to(b"nonnull %")
            || matches!(text.peek(), b'a'..=b'z' | b'"')
                && !starts_common_type(text)
                && attributes.eat(text, types)?
        {}
        Ok(attributes)
    }

    #[inline(never)]
    fn eat<'s>(&mut self, text: &mut Cursor<'s>, types: &mut Types<'s>) -> Result<bool> {
        if text.peek() == b'"' {
            return FunctionAttributes::default()
                .read_string(text)
                .map(|()| true);
        }
        let word = text.peek_word();
        match word {
            b"signext" => self.sign_extend = true,
            b"zeroext" => self.zero_extend = true,
            b"inreg" => self.in_register = true,
            b"sret" => self.struct_result = true,
            b"align" | b"alignstack" => {
                text.advance(word.len());
                let is_bracketed = text.eat(b'(');
                *(if word == b"align" {
                    &mut self.alignment
                } else {
                    &mut self.stack_alignment
                }) = Some(text.alignment()?);
                return if is_bracketed {
                    text.expect(b')').map(|()| true)
                } else {
                    Ok(true)
                };
            }
            b"byval" => {
                text.advance(word.len());
                text.expect(b'(')?;
                let ty = types.parse(text)?;
                let Layout {
                    size, alignment, ..
                } = types.layout(ty)?;
                self.by_value = Some((size.try_into().unwrap_or(u32::MAX), alignment));
                return text.expect(b')').map(|()| true);
            }
            b"elementtype" => {
                text.advance(word.len());
                text.expect(b'(')?;
                self.element_type = Some(types.parse(text)?);
                return text.expect(b')').map(|()| true);
            }
            _ if inert::is_parameter_keyword(word) => {}
            b"nest" => self.purpose = Some(Purpose::StaticChain),
            b"swiftself" => self.purpose = Some(Purpose::Context),
            b"swiftasync" => self.purpose = Some(Purpose::AsyncContext),
            b"swifterror" => self.purpose = Some(Purpose::Error),
            b"inalloca" | b"preallocated" => {
                return Err(UNSUPPORTED);
            }
            _ => return Ok(false),
        }
        text.advance(word.len());
        if text.peek() == b'(' {
            text.skip_group()?;
        }
        Ok(true)
    }

    /// These attributes of a call, with those that its callee declares.
    #[inline(always)]
    pub fn or(self, declared: Self) -> Self {
        Self {
            in_register: self.in_register | declared.in_register,
            purpose: self.purpose.or(declared.purpose),
            sign_extend: self.sign_extend | declared.sign_extend,
            zero_extend: self.zero_extend | declared.zero_extend,
            struct_result: self.struct_result | declared.struct_result,
            alignment: self.alignment.or(declared.alignment),
            stack_alignment: self.stack_alignment.or(declared.stack_alignment),
            by_value: self.by_value.or(declared.by_value),
            element_type: self.element_type,
        }
    }

    #[inline(always)]
    pub fn describe(self, ty: Type) -> Result<Param> {
        // clang marks HVX vectors so, which go in registers anyway.
        let is_hvx = ty.is_vector() && ty.bits() >= 512;
        ensure!(
            !self.in_register || is_hvx,
            Unsupported,
            "`inreg` is not supported, except on a long vector"
        );
        ensure!(
            !ty.is_in_segment() || self.by_value.is_none() && !self.struct_result,
            Unsupported,
            "a `byval` or `sret` parameter cannot be in a segment"
        );
        if let Some(purpose) = self.purpose {
            let is_word = ty == Type::PTR && self.by_value.is_none() && !self.struct_result;
            ensure!(
                is_word,
                Unsupported,
                "a `nest` or a Swift parameter must be a plain pointer"
            );
            return Ok(Param::PTR.with_purpose(purpose));
        }
        let param = match self.by_value {
            Some((size, natural)) => Param::by_value(size, self.alignment.unwrap_or(natural))
                .ok_or(fault!(
                    Limit,
                    "a `byval` argument passes the limit of 128 MiB"
                ))?,
            None if self.struct_result => Param::STRUCT_RESULT,
            None if self.sign_extend => Param::I32.sign_extended(),
            None if self.zero_extend => Param::I32.zero_extended(),
            None => Param::I32,
        };
        Ok(self
            .stack_alignment
            .map_or(param, |alignment| param.aligned_on_stack(alignment))
            .with_type(ty))
    }
}

/// Reads the flags of an instruction. Those that no phase uses only allow more, and are dropped.
#[inline(always)]
pub fn flags(text: &mut Cursor<'_>) -> Result<Flags> {
    if may_be_flag(text) {
        read_flags(text)
    } else {
        Ok(Flags::NONE)
    }
}

/// Rules out the types and conditions that most often come next.
#[inline(always)]
fn may_be_flag(text: &Cursor<'_>) -> bool {
    !matches!(
        text.window(),
        Some([b'i', b'0'..=b'9'] | [b'e', b'q'] | [b'p' | b'u' | b'v' | b'%' | b'<' | b'[', _])
    )
}

#[inline(never)]
fn read_flags(text: &mut Cursor<'_>) -> Result<Flags> {
    let mut flags = Flags::NONE;
    while may_be_flag(text) {
        let word = text.peek_word();
        let flag = match word {
            b"nsw" => Flags::NO_SIGNED_WRAP,
            b"nuw" => Flags::NO_UNSIGNED_WRAP,
            b"exact" => Flags::EXACT,
            b"disjoint" => Flags::DISJOINT,
            b"nneg" => Flags::NOT_NEGATIVE,
            b"nnan" => Flags::NO_NANS,
            b"ninf" => Flags::NO_INFINITIES,
            b"nsz" => Flags::NO_SIGNED_ZEROS,
            b"contract" => Flags::CONTRACT,
            b"reassoc" => Flags::REASSOCIATE,
            b"fast" => {
                Flags::NO_NANS
                    | Flags::NO_INFINITIES
                    | Flags::NO_SIGNED_ZEROS
                    | Flags::CONTRACT
                    | Flags::REASSOCIATE
            }
            b"inbounds" | b"nusw" | b"samesign" | b"arcp" | b"afn" | b"inrange" => Flags::NONE,
            _ => break,
        };
        text.advance(word.len());
        if word == b"inrange" {
            text.skip_group()?;
        }
        flags = flags | flag;
    }
    Ok(flags)
}

/// Skips `addrspace(0)`, and refuses another space.
pub fn default_address_space(text: &mut Cursor<'_>) -> Result {
    let space = types::address_space(text)?.unwrap_or(Type::PTR);
    ensure!(
        space == Type::PTR,
        Unsupported,
        "only pointers may name another address space"
    );
    Ok(())
}
