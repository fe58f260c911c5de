//! Hands a unit to the library's writer of complete modules.

use anyhow::{Result, bail};
use dagling_llvm::Linkage;
use dagling_targets::{Arena, Code, Relocation, Runtime, WasmModule};
use wasm_encoder::Section;

use super::{Body, Item, ItemId, Kind, Unit};

/// Room in the arena and in the output for what each item, relocation and pointer adds to its own
/// bytes.
const BYTES_EACH: usize = 512;
const LEAST_BYTES: usize = 1 << 16;

/// The stack protectors' guard until the host seeds it. Its bytes end the copies that string
/// functions make.
const FIRST_GUARD: [u8; 4] = [0, b'\r', b'\n', 0xFF];

impl Item<'_> {
    /// Whether this is `__stack_chk_fail`, and the text neither defines it nor says where to import
    /// it from.
    fn is_missing_protector_handler(&self) -> bool {
        let has_origin = self.import_module.is_some() || self.import_name.is_some();
        self.name == Runtime::STACK_CHECK_FAILED.to_string() && !has_origin
    }
}

impl Unit<'_> {
    /// A module that needs no linker. It exports what is not local, and imports the functions that
    /// it lacks.
    pub fn complete_module(&self, stack_bytes: Option<u32>) -> Result<Vec<u8>> {
        let bytes = LEAST_BYTES + self.ids().map(|id| self.most_bytes(id)).sum::<usize>();
        let mut memory = Box::new_uninit_slice(bytes);
        let mut output = vec![0; bytes];
        let mut arena = Arena::new(&mut memory);
        let mut module = WasmModule::new(&mut arena, &self.target);
        stack_bytes
            .into_iter()
            .for_each(|bytes| module.set_stack_bytes(bytes));
        self.ids()
            .try_for_each(|id| self.hand_over(id, &mut module))?;
        self.constructors
            .iter()
            .for_each(|&(_, id)| module.constructor(self.symbol(id)));
        let length = module.write(&mut output)?.len();
        output.truncate(length);
        self.encoded_custom_sections()
            .for_each(|section| section.append_to(&mut output));
        Ok(output)
    }

    fn most_bytes(&self, id: ItemId) -> usize {
        let item = &self.items[id.0];
        let contents = match &item.kind {
            Kind::Function {
                body: Some(body), ..
            } => body.text.len() + 2 * body.types.len() + BYTES_EACH * body.relocations.len(),
            Kind::Function { ty, .. } => ty.len(),
            Kind::Data(Some(datum)) if datum.pointers.is_empty() => datum.bytes.len(),
            Kind::Data(Some(datum)) => datum.size as usize + BYTES_EACH * datum.pointers.len(),
            Kind::Data(None)
            | Kind::Global { .. }
            | Kind::Table { .. }
            | Kind::Tag { .. }
            | Kind::Alias { .. } => 0,
        };
        let names = [
            Some(&*item.name),
            item.import_module,
            item.import_name,
            item.export_name,
        ];
        BYTES_EACH + contents + names.into_iter().flatten().map(str::len).sum::<usize>()
    }

    fn hand_over(&self, id: ItemId, module: &mut WasmModule<'_>) -> Result<()> {
        let item = &self.items[id.0];
        let symbol = self.symbol(id);
        match &item.kind {
            Kind::Function {
                body: Some(body), ..
            } => with_code(body, |code| module.function(symbol, code)),
            Kind::Data(Some(datum)) => {
                module.data(symbol, &datum.bytes, datum.size, datum.alignment);
                for pointer in &datum.pointers {
                    let target = self.symbol(pointer.target);
                    let base = pointer.base.map(|base| self.symbol(base));
                    module.difference(
                        symbol,
                        pointer.offset,
                        pointer.size,
                        target,
                        base,
                        pointer.addend,
                    );
                }
            }
            &Kind::Global {
                ty,
                first: Some(bytes),
                ..
            } => module.global(symbol, ty, bytes),
            &Kind::Table {
                ty,
                size,
                is_defined: true,
            } => module.table(symbol, ty, size),
            &Kind::Alias { target, offset } => module.alias(symbol, self.symbol(target), offset),
            Kind::Data(None) if item.name == "__heap_base" => module.heap_base(symbol),
            Kind::Data(None) if item.is_used && item.name == Runtime::STACK_GUARD.to_string() => {
                module.data(
                    symbol,
                    &FIRST_GUARD,
                    FIRST_GUARD.len() as u32,
                    FIRST_GUARD.len() as u32,
                );
                module.export(symbol, &item.name);
            }
            Kind::Function { ty, .. } if item.is_used && item.is_missing_protector_handler() => {
                with_code(&self.trapping_body(ty)?, |code| {
                    module.function(symbol, code)
                });
            }
            _ if !item.is_used || item.linkage == Linkage::Weak && item.import_name.is_none() => {}
            Kind::Function { ty, .. } => {
                module.import_encoded(symbol, item.origin().0, item.origin().1, ty)
            }
            _ => bail!(
                "`{}` is not defined, and a complete module imports only functions",
                item.name
            ),
        }
        let can_leave = !matches!(self.original(id).kind, Kind::Global { .. })
            || self.target.has_feature("mutable-globals");
        if item.is_defined() && (item.export_name.is_some() || !item.is_local() && can_leave) {
            module.export(symbol, item.export_name.unwrap_or(&item.name));
        }
        Ok(())
    }
}

fn with_code(body: &Body, visit: impl FnOnce(&Code<'_>)) {
    let relocations: Vec<_> = body
        .relocations
        .iter()
        .copied()
        .flat_map(Relocation::to_bytes)
        .collect();
    let bytes = [&body.text[..], &body.types, &relocations].concat();
    visit(&Code::packed(
        &bytes,
        body.text.len(),
        body.types.len(),
        body.relocations.len(),
        0,
    ));
}
