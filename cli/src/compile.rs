//! Compiles a text into an image.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use dagling_targets::text::{Bump, Contents, FunctionReader, Global, GlobalId, Module, Outline};
use dagling_targets::{Arena, Code, Options, Profile, RelocationModel, Runtime};
use object::elf;

use crate::architecture::Architecture;
use crate::debug::Tables;
use crate::functions::Task;
use crate::image::{Image, Placement, Referent, Relocation};
use crate::memory::Workspace;
use crate::report::describe;
use crate::stack_guard;
use crate::wasm::Unit;

#[derive(Clone, Default)]
pub struct Settings {
    pub options: Options<'static>,
    /// The architecture chooses the relocation model, and not the options.
    pub has_usual_relocations: bool,
    /// In place of the text's own.
    pub triple: Option<String>,
    /// For functions that name none.
    pub cpu: String,
    /// Applied after those of each function.
    pub features: String,
    /// Added to what the text asks for.
    pub profile: Profile,
    /// The profile's code model, even the small one, takes the place of the text's.
    pub has_code_model: bool,
    pub arena_bytes: Option<usize>,
    /// How many functions compile at once. Zero is as one.
    pub threads: usize,
    pub function_sections: bool,
    pub data_sections: bool,
    /// The code will be loaded far from whatever it does not define.
    pub is_detached: bool,
    /// No loader will know of its thread-local variables, so `__emutls_get_address` makes the copies.
    pub emulates_thread_locals: bool,
    /// Prints each phase of the function with this name, or of all if it is empty.
    pub trace: Option<String>,
}

impl Settings {
    /// The processor and the features for a function whose attributes name these.
    pub(crate) fn processor_for(&self, (cpu, features): (Option<&[u8]>, Option<&[u8]>)) -> (String, String) {
        let cpu = cpu.map_or(self.cpu.as_str().into(), String::from_utf8_lossy);
        (cpu.into(), format!("{},{}", String::from_utf8_lossy(features.unwrap_or_default()), self.features))
    }
}

/// Compiles `source`, which is the file at `path`.
pub fn compile<'s>(source: &'s [u8], path: &str, settings: &Settings, bump: &'s Bump) -> Result<Image<'s>> {
    let (mut image, settings) = start(source, path, settings, bump)?;
    let settings = &settings;
    let wasm = image.wasm.as_ref().map(|unit| unit.target.clone());
    let task = Task { source, path, settings, architecture: image.architecture, wasm: wasm.as_ref(), observer: None };
    let (mut routines, mut labels) = (Routines::default(), vec![None; image.module.label_count()]);
    let mut tables = Tables::default();
    task.run(&mut image, bump, |image, compiled| {
        image.has_vectors |= compiled.has_vectors;
        image.figures.push(compiled.figures);
        image.warnings.extend_from_slice(&compiled.warnings);
        if let Some(unit) = &mut image.wasm {
            unit.define(&compiled);
            return Ok(());
        }
        let placement = place_function(image, compiled.figures.id, &compiled.code, &mut routines, settings)?;
        tables.add(image, &compiled, placement, settings)?;
        for (label, offset) in compiled.labels {
            // An unreachable block has no code, and nothing may jump to it, so any address but null serves.
            let offset = placement.offset + u64::from(offset.unwrap_or(0));
            labels[label.index()] = Some(Placement { offset, ..placement });
        }
        Ok(())
    })?;
    match &mut image.wasm {
        Some(unit) => unit.finish(&mut image.module, &mut FunctionReader::new(bump), path)?,
        None => {
            crate::data::place(&mut image, &labels, settings).with_context(|| path.to_owned())?;
            crate::linker_notes::place(&mut image).with_context(|| path.to_owned())?;
        }
    }
    tables.finish(&mut image, settings).with_context(|| path.to_owned())?;
    Ok(image)
}

/// An image that is ready for its functions, and the settings for them.
pub(crate) fn start<'s>(
    source: &'s [u8],
    path: &str,
    settings: &Settings,
    bump: &'s Bump,
) -> Result<(Image<'s>, Settings)> {
    let mut image = read_module(source, path, settings, bump)?;
    let mut settings = settings.clone();
    settings.options.relocation_model = image.module.relocation_model;
    if image.architecture == Architecture::Wasm {
        image.wasm = Some(Unit::new(&image.module, &settings).with_context(|| path.to_owned())?);
    }
    Ok((image, settings))
}

/// Reads and verifies `source`, and compiles nothing.
pub fn check(source: &[u8], path: &str, settings: &Settings) -> Result<()> {
    let bump = Bump::new();
    let Image { mut module, architecture, .. } = read_module(source, path, settings, &bump)?;
    module.use_intrinsics_of(&*architecture.target("", "")?);
    let mut workspace = Workspace::new(settings.arena_bytes)?;
    let mut reader = FunctionReader::new(&bump);
    for id in defined_functions(&module) {
        let name = module.globals[id.index()].name;
        workspace.prepare_for(module.globals[id.index()].text_bytes());
        loop {
            let outcome = reader.read(&mut module, id, &mut Arena::new(workspace.arena.bytes())).map(drop);
            let Err(error) = outcome else { break };
            workspace.grow_after(describe(&error, path, Some(name)))?;
        }
    }
    Ok(())
}

pub fn defined_functions(module: &Module<'_>) -> Vec<GlobalId> {
    let globals = (0..).map(GlobalId).zip(&module.globals);
    globals.filter(|(_, global)| matches!(global.contents, Contents::Function)).map(|(id, _)| id).collect()
}

/// An image with no code or data yet.
pub fn read_module<'s>(source: &'s [u8], path: &str, settings: &Settings, bump: &'s Bump) -> Result<Image<'s>> {
    let outline = Outline::scan(source, bump).map_err(|error| describe(&error, path, None))?;
    let architecture = choose_architecture(&outline, path, settings)?;
    crate::features::check_spelling(architecture, &settings.features)?;
    let source_filename = outline.source_filename();
    let own_triple = outline.triple().map(String::from_utf8_lossy);
    let mut module = Module::new(outline, architecture.data_layout()).map_err(|error| describe(&error, path, None))?;
    ensure!(
        module.pointer_bits() == architecture.pointer_bits(),
        "{path} has a data layout whose pointers are not those of {}",
        architecture.usual_triple()
    );
    let flags = &mut module.flags;
    let replaced = if settings.has_code_model { Profile::CODE_MODELS } else { Profile::NONE };
    flags.profile = flags.profile.without(replaced) | settings.profile;
    flags.claims = flags.claims | settings.profile;
    let is_placed = flags.profile.has(Profile::CODE_MODELS) && !flags.is_position_independent;
    module.relocation_model = match (settings.has_usual_relocations, is_placed) {
        (false, _) => settings.options.relocation_model,
        (true, true) => RelocationModel::Static,
        (true, false) => architecture.usual_relocation_model(),
    };
    module.emulates_thread_locals = settings.emulates_thread_locals;
    if module.globals.iter().any(Global::wants_stack_protector) {
        let triple = settings.triple.as_deref().or(own_triple.as_deref()).unwrap_or(architecture.usual_triple());
        module.stack_guard = stack_guard::locate(&mut module, architecture, triple).with_context(|| path.to_owned())?;
    }
    // Nothing would find the tables of code that is only loaded.
    module.wants_unwind_rules = !settings.is_detached && architecture != Architecture::Wasm;
    module.metadata = module.metadata.filter(|_| module.wants_unwind_rules);
    if settings.is_detached {
        let declared = module.globals.iter_mut().filter(|global| matches!(global.contents, Contents::Declared));
        declared.for_each(|global| global.is_near = false);
        // No dynamic loader knows this code, so its thread-local variables lie at fixed offsets.
        module.flags.is_executable = true;
    }
    Ok(Image::new(module, architecture, source_filename))
}

fn choose_architecture(outline: &Outline<'_>, path: &str, settings: &Settings) -> Result<Architecture> {
    let supported = || Architecture::ALL.map(Architecture::usual_triple).join(", ");
    let of_triple = |triple: &str| {
        Architecture::of_triple(triple)
            .with_context(|| format!("the target `{triple:.100}` is not supported; these are: {}", supported()))
    };
    let asked = settings.triple.as_deref().map(of_triple).transpose()?;
    let Some(triple) = outline.triple().map(String::from_utf8_lossy) else { return Ok(asked.unwrap_or_default()) };
    // Another target's IR has that target's ABI built in, so no flag can make it right.
    if let Some(asked) = asked.filter(|&asked| Some(asked) != Architecture::of_triple(&triple)) {
        bail!("{path} is IR for `{triple:.100}`; make it again for {}", asked.usual_triple());
    }
    of_triple(&triple).with_context(|| path.to_owned())
}

/// What each runtime routine is: the module's own global of that name, if it has one.
#[derive(Default)]
struct Routines(HashMap<Runtime, Referent>);

impl Routines {
    fn referent(&mut self, routine: Runtime, module: &Module<'_>) -> Referent {
        *self.0.entry(routine).or_insert_with(|| {
            let name = routine.to_string();
            let own = module.globals.iter().position(|global| global.name == name.as_bytes());
            own.map_or(Referent::Runtime(routine), |index| Referent::Global(GlobalId(index as u32)))
        })
    }
}

fn place_function(
    image: &mut Image<'_>,
    id: GlobalId,
    code: &Code<'_>,
    routines: &mut Routines,
    settings: &Settings,
) -> Result<Placement> {
    let section = image.section_for(id, ".text", elf::SHF_EXECINSTR, settings.function_sections);
    let alignment = image.module.globals[id.index()].alignment.max(code.text_alignment());
    if let Some(words) = image.module.globals[id.index()].type_prefix {
        // The padding goes before the words, so that they end where the function starts.
        let words = words.map(u32::to_le_bytes);
        let mut prefix =
            vec![image.architecture.elf().filler; (alignment as usize).saturating_sub(size_of_val(&words))];
        prefix.extend(words.as_flattened());
        let placed = image.append(section, &prefix, prefix.len() as u64, alignment)?;
        image.mark_as_data(placed);
    }
    let placement = image.append(section, code.text(), code.text().len() as u64, alignment)?;
    image.placements[id.index()] = Some(placement);
    let in_section = |range: std::ops::Range<u32>| {
        placement.offset + u64::from(range.start)..placement.offset + u64::from(range.end)
    };
    image.sections[section.0].data_ranges.extend(code.data_ranges().map(in_section));
    let mut constants = None;
    if !code.constants().is_empty() {
        // In the large model, any other section may be out of reach.
        let is_large = image.module.flags.profile.has(Profile::LARGE_MODEL);
        let section = if is_large { section } else { image.section(b".rodata", None, 0) };
        let placed =
            image.append(section, code.constants(), code.constants().len() as u64, code.constants_alignment())?;
        image.mark_as_data(placed);
        constants = Some(placed);
    }
    for relocation in code.relocations() {
        let (referent, bias) = match (relocation.referent, constants) {
            (dagling_targets::Referent::Symbol(symbol), _) => (Referent::Global(GlobalId(symbol.index())), 0),
            (dagling_targets::Referent::Runtime(routine), _) => (routines.referent(routine, &image.module), 0),
            (dagling_targets::Referent::Constants, Some(constants)) => {
                (Referent::Section(constants.section), constants.offset)
            }
            (referent, _) => bail!("internal error: a relocation refers to {referent:?}"),
        };
        image.sections[section.0].relocations.push(Relocation {
            offset: placement.offset + u64::from(relocation.offset),
            kind: relocation.kind.into(),
            referent,
            addend: i64::from(relocation.addend) + bias as i64,
        });
    }
    Ok(placement)
}
