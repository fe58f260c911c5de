//! The section of stack maps, in version 3 of LLVM's format.

use std::collections::HashMap;

use anyhow::{Context, Result};
use dagling_llvm::GlobalId;
use dagling_targets::support::sign_extend;
use dagling_targets::{Code, LiveValue, RelocationModel, ValueLocation};
use object::elf;

use crate::image::{Image, Referent, Relocation, STACK_MAPS};

const VERSION: u32 = 3;

enum Kind {
    Register = 1,
    Direct,
    Indirect,
    Constant,
    ConstantIndex,
}

#[derive(Default)]
pub struct StackMaps {
    /// Each with the size of its frame if that is fixed, and the number of its records.
    functions: Vec<(GlobalId, Option<u32>, usize)>,
    constants: Vec<i64>,
    constant_indices: HashMap<i64, usize>,
    records: Vec<u8>,
}

impl StackMaps {
    pub fn add(&mut self, id: GlobalId, code: &Code<'_>) {
        let Some(first) = code.stack_maps().next() else {
            return;
        };
        self.functions.push((
            id,
            first.has_fixed_frame.then(|| code.frame_size()),
            code.stack_maps().len(),
        ));
        for map in code.stack_maps() {
            self.records.extend(map.id.to_le_bytes());
            self.records.extend(
                [map.offset, (map.live_values().len() as u32) << 16]
                    .map(u32::to_le_bytes)
                    .as_flattened(),
            );
            map.live_values().for_each(|value| self.add_location(value));
            // Padding, and then no registers that are live out: a call keeps those of the C
            // convention.
            self.records
                .resize(self.records.len().next_multiple_of(8) + 8, 0);
        }
    }

    fn add_location(
        &mut self,
        LiveValue {
            bytes, location, ..
        }: LiveValue,
    ) {
        let (kind, bytes, register, offset) = match location {
            ValueLocation::Register(register) => (Kind::Register, bytes, register, 0),
            ValueLocation::Address { base, offset } => (Kind::Direct, bytes, base, offset),
            ValueLocation::Memory { base, offset } => (Kind::Indirect, bytes, base, offset),
            ValueLocation::Constant(bits) => {
                let number = sign_extend(bits, 8 * bytes);
                i32::try_from(number).map_or_else(
                    |_| {
                        (
                            Kind::ConstantIndex,
                            8,
                            0,
                            self.constant_index(number) as i32,
                        )
                    },
                    |small| (Kind::Constant, 8, 0, small),
                )
            }
            _ => unreachable!("a stack map has no other locations"),
        };
        let words = [kind as u32 | bytes << 16, register.into(), offset as u32];
        self.records
            .extend(words.map(u32::to_le_bytes).as_flattened());
    }

    fn constant_index(&mut self, number: i64) -> usize {
        *self.constant_indices.entry(number).or_insert_with(|| {
            self.constants.push(number);
            self.constants.len() - 1
        })
    }

    pub fn write(self, image: &mut Image<'_>) -> Result<()> {
        if self.functions.is_empty() {
            return Ok(());
        }
        let target = image.architecture.target("", "")?;
        let pushed = target
            .debug_info()
            .context("the target has no stack maps")?
            .conventions()
            .pushed_by_call as u64;
        let record_count = self.functions.iter().map(|&(.., count)| count).sum();
        let counts =
            [self.functions.len(), self.constants.len(), record_count].map(|count| count as u32);
        let mut bytes: Vec<_> = [VERSION]
            .into_iter()
            .chain(counts)
            .flat_map(u32::to_le_bytes)
            .collect();
        let mut addresses = vec![];
        for &(id, frame, count) in &self.functions {
            addresses.push((bytes.len() as u64, id));
            let size = frame.map_or(u64::MAX, |size| u64::from(size) - pushed);
            bytes.extend([0, size, count as u64].map(u64::to_le_bytes).as_flattened());
        }
        bytes.extend(
            self.constants
                .iter()
                .flat_map(|constant| constant.to_le_bytes())
                .chain(self.records),
        );

        // A loader fills in the addresses of position-independent code.
        let is_static = image.module.relocation_model == RelocationModel::Static;
        let section = image.section(STACK_MAPS, None, if is_static { 0 } else { elf::SHF_WRITE });
        let start = image.append(section, &bytes, bytes.len() as u64, 8)?.offset;
        // A shorter address fills the low half of its eight bytes.
        let kind = image
            .dialect
            .absolute
            .of(image.architecture.pointer_bits() / 8)?;
        let relocation = |(at, id)| Relocation {
            offset: start + at,
            kind,
            referent: Referent::Global(id),
            addend: 0,
        };
        image.sections[section.0]
            .relocations
            .extend(addresses.into_iter().map(relocation));
        Ok(())
    }
}
