//! Reads a text, and settles everything that holds for all of its functions.
//!
//! The text and the command line both have a say in the target, the relocation model and the
//! profile. This module merges the two once and stores the outcome in the [`Module`], so that no
//! later step consults the settings on those points.

mod abi;
mod processor;
mod stack_guard;

pub use abi::Abi;
pub use processor::Processor;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::{Bump, Contents, Global, Module, Outline, TextError};
use dagling_targets::{Profile, RelocationModel, Runtime, fault};

use crate::architecture::Architecture;
use crate::features::check_spelling;
use crate::report::describe;
use crate::settings::{Assembler, Settings};

/// A text that has been read, apart from the bodies of its functions.
pub struct Program<'s> {
    pub module: Module<'s>,
    pub architecture: Architecture,
    pub source_filename: Option<&'s [u8]>,
    pub abi: Abi,
}

impl<'s> AsMut<Module<'s>> for Program<'s> {
    fn as_mut(&mut self) -> &mut Module<'s> {
        &mut self.module
    }
}

impl<'s> Program<'s> {
    /// Reads `source`, which is the file at `path`.
    pub fn read(source: &'s [u8], path: &str, settings: &Settings, bump: &'s Bump) -> Result<Self> {
        Self::read_by(Module::new, source, path, settings, bump)
    }

    /// The same, but it passes over each unsupported global, and adds that to `refused`.
    pub fn survey(
        source: &'s [u8],
        path: &str,
        settings: &Settings,
        bump: &'s Bump,
        refused: &mut Vec<TextError<'s>>,
    ) -> Result<Self> {
        let survey = |outline, layout: &str| Module::survey(outline, layout, refused);
        Self::read_by(survey, source, path, settings, bump)
    }

    fn read_by(
        read_module: impl FnOnce(Outline<'s>, &str) -> Result<Module<'s>, TextError<'s>>,
        source: &'s [u8],
        path: &str,
        settings: &Settings,
        bump: &'s Bump,
    ) -> Result<Self> {
        let outline = Outline::scan(source, bump).map_err(|error| describe(&error, path, None))?;
        let architecture = choose_architecture(&outline, path, settings)?;
        check_spelling(architecture, &settings.features)?;
        let source_filename = outline.source_filename();
        let own_triple = outline.triple().map(String::from_utf8_lossy);
        let mut module = read_module(outline, architecture.data_layout())
            .map_err(|error| describe(&error, path, None))?;
        ensure!(
            module.pointer_bits() == architecture.pointer_bits(),
            "{path} has a data layout whose pointers are not those of {}",
            architecture.usual_triple()
        );
        if let Some(&(at, _)) = module.assembly.first()
            && (settings.assembler == Assembler::None || architecture.description().elf.is_none())
        {
            let fault = fault!(
                Unsupported,
                "module-level inline assembly is supported only when compiling for an ELF target"
            );
            return Err(describe(&module.error_at(at, fault), path, None));
        }
        if architecture.description().elf.is_none() {
            module
                .globals
                .iter()
                .try_for_each(check_without_elf)
                .with_context(|| path.to_owned())?;
        }
        add_profile(&mut module, settings);
        module.relocation_model = choose_relocation_model(&module, architecture, settings);
        module.flags.is_executable |= has_entry_point(&module);
        module.emulates_thread_locals = settings.emulates_thread_locals;
        let triple = settings
            .triple
            .as_deref()
            .or(own_triple.as_deref())
            .unwrap_or(architecture.usual_triple());
        let abi = abi::choose(&module, architecture, triple, settings)
            .with_context(|| path.to_owned())?;
        if let Some(variant) = abi.arm_variant {
            module.use_arm_variant(variant);
        }
        if architecture.description().elf.is_none() {
            module.use_webassembly();
        }
        if module.globals.iter().any(Global::wants_stack_protector) {
            let places = &architecture.description().guard;
            module.stack_guard = stack_guard::locate(&mut module, places, triple)
                .with_context(|| path.to_owned())?;
        }
        // Debuggers find their tables only through ELF files, and so do unwinders unless they are told.
        let is_elf = architecture.description().elf.is_some();
        let is_elf_file = is_elf && !settings.is_detached;
        module.wants_unwind_rules = is_elf_file || is_elf && settings.registers_frames;
        module.metadata = module.metadata.filter(|_| is_elf_file);
        if settings.is_detached {
            detach(&mut module);
        }
        Ok(Self {
            module,
            architecture,
            source_filename,
            abi,
        })
    }

    /// Leaves out the discardable functions that nothing uses. Compiled code may call a routine of the
    /// runtime that the text never mentions, and a loader calls `main`.
    pub fn discard_unused_functions(&mut self) {
        let routines = LazyCell::new(|| {
            let name = |raw| {
                let mut name = String::new();
                write!(name, "{}", Runtime::from_raw(raw))
                    .ok()
                    .map(|()| name.into_bytes())
            };
            HashSet::<_>::from_iter((0..=u16::MAX).filter_map(name))
        });
        let is_unwinder =
            |name: &[u8]| name.starts_with(b"_Unwind_") || name.starts_with(b"__aeabi_unwind_");
        (self.module).discard_unused_functions(|name| {
            name == b"main" || is_unwinder(name) || routines.contains(name)
        });
    }
}

/// Fails if `global` asks for what only an ELF object can hold.
fn check_without_elf(global: &Global<'_>) -> Result<()> {
    let is_function = matches!(global.contents, Contents::Function);
    let request = match () {
        () if global.is_indirect => "is an `ifunc`",
        () if global.has_pragma_sections() => "has a section from `#pragma clang section`",
        () if is_function && global.prefix.is_some() => "has `prefix` data",
        () if is_function && global.patchable().is_some() => "has a patchable entry",
        () if is_function && global.is_naked() => "is naked",
        () => return Ok(()),
    };
    bail!(
        "`{:.100}` {request}, which is supported only on an ELF target",
        global.name.escape_ascii()
    )
}

fn choose_architecture(
    outline: &Outline<'_>,
    path: &str,
    settings: &Settings,
) -> Result<Architecture> {
    let supported = || Architecture::ALL.map(Architecture::usual_triple).join(", ");
    let of_triple = |triple: &str| {
        Architecture::of_triple(triple).with_context(|| {
            format!(
                "the target `{triple:.100}` is not supported; these are: {}",
                supported()
            )
        })
    };
    let asked = settings.triple.as_deref().map(of_triple).transpose()?;
    let Some(triple) = outline.triple().map(String::from_utf8_lossy) else {
        return Ok(asked.unwrap_or(Architecture::DEFAULT));
    };
    // Another target's IR has that target's ABI built in, so no flag can make it right.
    if let Some(asked) = asked.filter(|&asked| Some(asked) != Architecture::of_triple(&triple)) {
        bail!(
            "{path} is IR for `{triple:.100}`; make it again for {}",
            asked.usual_triple()
        );
    }
    of_triple(&triple).with_context(|| path.to_owned())
}

fn add_profile(module: &mut Module<'_>, settings: &Settings) {
    let flags = &mut module.flags;
    let replaced = if settings.has_code_model {
        Profile::CODE_MODELS
    } else {
        Profile::NONE
    };
    flags.profile = flags.profile.without(replaced) | settings.profile;
    flags.claims = flags.claims | settings.profile;
}

fn choose_relocation_model(
    module: &Module<'_>,
    architecture: Architecture,
    settings: &Settings,
) -> RelocationModel {
    if !settings.has_usual_relocations {
        settings.options.relocation_model
    } else if module.flags.profile.has(Profile::CODE_MODELS)
        && !module.flags.is_position_independent
    {
        RelocationModel::Static
    } else if module.flags.is_position_independent && architecture.description().follows_pic_level()
    {
        RelocationModel::Pic
    } else {
        architecture.description().usual_relocation_model
    }
}

/// Whether `module` starts a program, and was not made for a library. Such a program may have no C
/// library, and so no `__tls_get_addr`.
fn has_entry_point(module: &Module<'_>) -> bool {
    let is_start = |global: &Global<'_>| {
        global.name == b"_start" && !matches!(global.contents, Contents::Declared)
    };
    !module.flags.is_position_independent && module.globals.iter().any(is_start)
}

/// Prepares `module` to be loaded with no linker.
fn detach(module: &mut Module<'_>) {
    let declared = module
        .globals
        .iter_mut()
        .filter(|global| matches!(global.contents, Contents::Declared));
    declared.for_each(|global| global.is_near = false);
    // No dynamic loader knows this code, so its thread-local variables lie at fixed offsets.
    module.flags.is_executable = true;
}
