//! `dagling run --interpret`: runs a module in the interpreter, in this process's own memory.
//!
//! The module is loaded as a compiled one is, but the code of each function only enters the
//! interpreter. So the C library can call it back, and a `va_list` is a real one.

mod bridges;
mod budget;
mod machine;

use std::convert::Infallible;
use std::ffi::CString;

use crate::image::{Image, Placement, Referent, SectionId};
use crate::load::Loaded;
use crate::memory::ArenaMemory;
use crate::placement::place_data;
use crate::program::Program;
use crate::report::describe;
use crate::settings::Settings;
use anyhow::{Context, Result, anyhow, ensure};
use dagling_llvm::{Bump, FunctionReader, Module};
use dagling_targets::ir::interpret::interpreted_address;
use dagling_targets::{Arena, Function};
use machine::Machine;
use object::elf;

/// Runs the constructors and `main` of `source`, and ends the process as C's `exit` does.
///
/// # Safety
/// The program can do anything that a C program can.
pub unsafe fn run(
    source: &[u8],
    path: &str,
    settings: &Settings,
    arguments: &[CString],
) -> Result<Infallible> {
    // Otherwise glibc sets aside 64 MiB of address space for the heap of the interpreter's thread.
    #[cfg(target_env = "gnu")]
    // SAFETY: this only sets an option of the allocator, before there is a second thread.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    let work = || {
        let bump = Bump::new();
        let mut program = Program::read(source, path, settings, &bump)?;
        program.discard_unused_functions();
        ensure!(
            !needs_machine_code(&program.module),
            "{path}: the interpreter cannot have inline assembly, `prefix` data or patchable entries"
        );
        let mut image = Image::new(program)?;
        let functions = place(&mut image, path, settings, &bump)?;
        let loaded = Loaded::new(&image)?;
        let machine = Machine::new(&image, &loaded, functions)?;
        // SAFETY: the caller vouches for the program.
        machine.serve(|| unsafe { loaded.run(arguments) })
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(budget::own_stack_bytes())
            .spawn_scoped(scope, work);
        thread
            .context("out of memory for the interpreter's stack")?
            .join()
            .map_err(|_| anyhow!("internal error in a thread"))?
    })
}

/// Fills `image`, and returns the IR of each global that has any. That stays for as long as the
/// process runs.
fn place<'s>(
    image: &mut Image<'s>,
    path: &str,
    settings: &Settings,
    bump: &'s Bump,
) -> Result<Vec<Option<Function<'static>>>> {
    image.module.drops_pauses = true;
    image.module.use_intrinsics_of(
        &*image
            .architecture
            .target(&settings.cpu, &settings.features)?,
    );
    let code = image.section(b".text", None, elf::SHF_EXECINSTR);
    let blocks = image.section(b"", None, 0);
    let mut reader = FunctionReader::new(bump);
    let mut labels = vec![None; image.module.label_count()];
    let mut functions: Vec<_> = image.module.globals.iter().map(|_| None).collect();
    let defined = image.module.defined_functions();
    for &id in &defined {
        let name = image.module.globals[id.index()].name;
        let usual_bytes =
            budget::arena_bytes(defined.len(), image.module.globals[id.index()].text_bytes());
        let memory = Box::leak(Box::new(ArenaMemory::new(
            settings.arena_bytes.unwrap_or(usual_bytes),
        )?));
        let arena = Box::leak(Box::new(Arena::new(memory.bytes())));
        let function = reader
            .read(&mut image.module, id, arena)
            .map_err(|error| describe(&error, path, Some(name)))?;
        let entry = bridges::inward(&function.signature(), id.0, machine::enter);
        let entry = entry.with_context(|| format!("{path}: in `{:.100}`", image.name_of(id)))?;
        let alignment = image.module.globals[id.index()].alignment.max(16);
        image.placements[id.index()] =
            Some(image.append(code, &entry, entry.len() as u64, alignment)?);
        for &(label, block) in reader.labels() {
            labels[label.index()] = Some(Placement {
                section: blocks,
                offset: interpreted_address(block),
                size: 0,
            });
        }
        functions[id.index()] = Some(function);
    }
    place_data(image, &labels, settings).with_context(|| path.to_owned())?;
    settle_block_addresses(image, blocks).with_context(|| path.to_owned())?;
    Ok(functions)
}

/// The address of a block is only a number here: its offset in the empty section `blocks`.
fn settle_block_addresses(image: &mut Image<'_>, blocks: SectionId) -> Result<()> {
    for section in &mut image.sections {
        for relocation in section
            .relocations
            .extract_if(.., |each| each.referent == Referent::Section(blocks))
        {
            ensure!(
                relocation.kind == elf::R_X86_64_64,
                "the interpreter has no distance from a variable to a block"
            );
            section.bytes[relocation.offset as usize..][..8]
                .copy_from_slice(&relocation.addend.to_le_bytes());
        }
    }
    Ok(())
}

fn needs_machine_code(module: &Module<'_>) -> bool {
    let mut functions = module
        .defined_functions()
        .into_iter()
        .map(|id| &module.globals[id.index()]);
    !module.assembly.is_empty()
        || functions.any(|function| function.prefix.is_some() || function.patchable().is_some())
}
