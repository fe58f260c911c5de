//! Cranelift as a peer.

mod operations;
mod translate;

use std::time::Instant;

use anyhow::{Result, anyhow, bail};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{ExternalName, Function};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, FinalizedRelocTarget};
use dagling::image::{Image, Referent, Relocation};
use dagling_host_tests::for_each_function;
use dagling_host_tests::platform::Platform;
use dagling_llvm::GlobalId;
use dagling_targets::{Level, Runtime};
use object::elf;

use crate::alone::Cost;

/// The namespaces of Cranelift's names.
const GLOBALS: u32 = 0;
const ROUTINES: u32 = 1;

pub fn has_target(platform: &Platform) -> bool {
    ["x86_64", "aarch64"]
        .iter()
        .any(|architecture| platform.triple.starts_with(architecture))
}

/// Each function of `source`, unless it has something that the translation lacks.
pub fn translate_module(source: &[u8]) -> Result<Vec<Option<Function>>> {
    let mut functions = vec![];
    for_each_function(source, |_, function| {
        functions.push(translate::function(&function));
        Ok(())
    })?;
    Ok(functions)
}

pub struct Cranelift {
    isa: OwnedTargetIsa,
    context: Context,
}

impl Cranelift {
    /// With its fastest settings for the fast tier, and its best for the other.
    pub fn new(platform: &Platform, level: Level) -> Result<Self> {
        let (effort, allocator) = if level == Level::Fast {
            ("none", "single_pass")
        } else {
            ("speed", "backtracking")
        };
        let mut flags = settings::builder();
        flags.set("opt_level", effort)?;
        flags.set("regalloc_algorithm", allocator)?;
        flags.set("enable_verifier", "false")?;
        flags.set("unwind_info", "false")?;
        flags.set("is_pic", "true")?;
        let isa = isa::lookup_by_name(platform.triple)?.finish(settings::Flags::new(flags))?;
        Ok(Self {
            isa,
            context: Context::new(),
        })
    }

    /// Leaves the code in the context.
    pub fn cost(&mut self, function: &Function) -> Result<Cost> {
        self.context.clear();
        self.context.func.clone_from(function);
        let start = Instant::now();
        let code = self
            .context
            .compile(&*self.isa, &mut Default::default())
            .map_err(|error| anyhow!(error.inner))?;
        Ok(Cost {
            seconds: start.elapsed().as_secs_f64(),
            code_bytes: code.code_buffer().len(),
            ..Cost::default()
        })
    }

    /// With the IR, as an arena has it too.
    pub fn heap_for(mut self, function: &Function) -> Result<usize> {
        let (outcome, bytes) = crate::heap::peak_of(|| self.cost(function));
        outcome.map(|_| bytes)
    }

    /// Puts Cranelift's code for x86-64 in the place of dagling's, wherever there is a translation.
    pub fn replace_functions(
        &mut self,
        image: &mut Image<'_>,
        functions: &[Option<Function>],
    ) -> Result<()> {
        let text = image.section(b".text", None, elf::SHF_EXECINSTR);
        for (id, function) in image.module.defined_functions().into_iter().zip(functions) {
            let Some(function) = function else { continue };
            self.cost(function)?;
            let Some(code) = self.context.compiled_code() else {
                bail!("Cranelift made no code")
            };
            let bytes = code.code_buffer();
            let placement = image.append(
                text,
                bytes,
                bytes.len() as u64,
                code.buffer.alignment.max(16),
            )?;
            image.placements[id.index()] = Some(placement);
            for relocation in code.buffer.relocs() {
                let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) =
                    relocation.target
                else {
                    bail!("Cranelift refers to {:?}", relocation.target)
                };
                let name = &function.params.user_named_funcs()[name];
                let referent = match name.namespace {
                    GLOBALS => Referent::Global(GlobalId(name.index)),
                    _ => Referent::Runtime(Runtime::from_raw(name.index.try_into()?)),
                };
                let kind = match relocation.kind {
                    Reloc::X86CallPCRel4 | Reloc::X86CallPLTRel4 => elf::R_X86_64_PLT32,
                    Reloc::X86GOTPCRel4 => elf::R_X86_64_REX_GOTPCRELX,
                    kind => bail!("Cranelift needs the relocation {kind}"),
                };
                let offset = placement.offset + u64::from(relocation.offset);
                let addend = relocation.addend;
                image.sections[text.0].relocations.push(Relocation {
                    offset,
                    kind,
                    referent,
                    addend,
                });
            }
        }
        Ok(())
    }
}
