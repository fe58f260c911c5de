//! Call frame information, written straight into its section: `.eh_frame` if the program may unwind
//! the function, and `.debug_frame` if only a debugger will. 32-bit Arm has only the second.

use super::handlers::{AddressFormat, TypePointers, add_pointer};
use crate::architecture::Architecture;
use crate::compiled::Compiled;
use crate::image::{EH_FRAME, Image, Placement, Referent, Relocation, Section, SectionId};
use anyhow::{Context, Result, bail};
use dagling_llvm::GlobalId;
use dagling_targets::assembler::DebugConventions;
use dagling_targets::{Code, Profile, RelocationModel, UnwindRule};
use gimli::constants::*;
use gimli::leb128::write::unsigned;

/// Which common information entry (CIE) a function needs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Unwinding {
        has_b_key: bool,
        personality: Option<GlobalId>,
    },
    Debugging,
}

pub struct Frames {
    conventions: &'static DebugConventions,
    pointer_bytes: usize,
    /// Whether `.eh_frame` has addresses in place of distances. Not all tools know Hexagon's
    /// relocation for those.
    is_absolute: bool,
    /// The section and the offset of each common entry so far.
    common: Vec<(Kind, SectionId, usize)>,
    types: TypePointers,
}

/// The canonical frame address and the saved registers, as the instructions so far leave them.
#[derive(Clone, Copy)]
struct Row {
    base: u16,
    offset: i32,
    /// A bit for each register. The highest numbers are those of Arm's `d` registers, from 256.
    saved: [u64; 5],
}

impl Frames {
    pub fn new(architecture: Architecture, model: RelocationModel) -> Result<Self> {
        let dialect = architecture
            .description()
            .elf
            .context("the target does not use ELF")?;
        let target = architecture.target("", dialect.shortest_instructions)?;
        let conventions = target
            .debug_info()
            .context("the target has no unwind rules")?
            .conventions();
        let pointer_bytes = architecture.pointer_bits() as usize / 8;
        let is_absolute = pointer_bytes == 4 && model == RelocationModel::Static;
        Ok(Self {
            conventions,
            pointer_bytes,
            is_absolute,
            common: vec![],
            types: TypePointers::default(),
        })
    }

    pub fn add(
        &mut self,
        image: &mut Image<'_>,
        compiled: &Compiled<'_>,
        placement: Placement,
        added: Profile,
    ) -> Result<()> {
        let Compiled {
            id, code, handlers, ..
        } = compiled;
        let global = &image.module.globals[id.index()];
        let dialect = image.dialect;
        let has_b_key = (image.module.profile_of(global) | added).has(Profile::B_KEY);
        let kind = if global.needs_unwind_table() && dialect.arm.is_none() {
            Kind::Unwinding {
                has_b_key,
                personality: handlers.personality,
            }
        } else {
            Kind::Debugging
        };
        // In the large model, the code may be out of the reach of four bytes.
        let is_far =
            kind == Kind::Debugging || image.module.flags.profile.has(Profile::LARGE_MODEL);
        let address_bytes = if is_far { self.pointer_bytes } else { 4 };
        let format = self.address_format(image, address_bytes)?;
        let (own, common) = match self.common.iter().find(|&&(known, ..)| known == kind) {
            Some(&(_, section, offset)) => (section, offset),
            None => self.add_common_entry(image, kind, format)?,
        };
        let lsda = (kind != Kind::Debugging && handlers.personality.is_some())
            .then(|| self.types.add_lsda(image, compiled, placement, format))
            .transpose()?;

        let Section {
            bytes,
            relocations,
            size,
            ..
        } = &mut image.sections[own.0];
        let start = bytes.len();
        let mut relocate = |at: usize, kind, section, addend: u64| {
            let offset = (start + at) as u64;
            let referent = Referent::Section(section);
            relocations.push(Relocation {
                offset,
                kind,
                referent,
                addend: addend as i64,
            });
        };
        bytes.resize(start + 8 + address_bytes, 0);
        bytes.extend_from_slice(&placement.size.to_le_bytes()[..address_bytes]);
        if kind == Kind::Debugging {
            relocate(4, dialect.absolute.four_bytes, own, common as u64);
            relocate(
                8,
                dialect.absolute.of(address_bytes as u32)?,
                placement.section,
                placement.offset,
            );
        } else {
            bytes[start + 4..][..4].copy_from_slice(&((start + 4 - common) as u32).to_le_bytes());
            relocations.push(format.relocation_to(start as u64 + 8, placement));
            // The length of the augmentation, which is the address of any LSDA.
            bytes.push(lsda.map_or(0, |_| address_bytes as u8));
            if let Some(lsda) = lsda {
                relocations.push(format.relocation_to(bytes.len() as u64, lsda));
                bytes.resize(bytes.len() + address_bytes, 0);
            }
        }
        self.instructions(bytes, code)?;
        *size = self.end_entry(bytes, start, kind);
        Ok(())
    }

    /// How `.eh_frame` holds an address in so many `bytes`.
    fn address_format(&self, image: &Image<'_>, bytes: usize) -> Result<AddressFormat> {
        let size = if bytes == 8 {
            DW_EH_PE_sdata8
        } else {
            DW_EH_PE_sdata4
        };
        let (base, kinds) = if self.is_absolute {
            (DW_EH_PE_absptr, image.dialect.absolute)
        } else {
            (DW_EH_PE_pcrel, image.dialect.relative)
        };
        Ok(AddressFormat {
            encoding: DwEhPe(base.0 | size.0),
            bytes,
            relocation: kinds.of(bytes as u32)?,
        })
    }

    fn add_common_entry(
        &mut self,
        image: &mut Image<'_>,
        kind: Kind,
        format: AddressFormat,
    ) -> Result<(SectionId, usize)> {
        let DebugConventions {
            granule,
            return_address,
            pushed_by_call,
            ..
        } = *self.conventions;
        let (own, identity, augmentation, personality) = match kind {
            Kind::Unwinding {
                has_b_key,
                personality,
            } => {
                let letters = if personality.is_some() { "zPLR" } else { "zR" };
                (
                    image.section(EH_FRAME, None, 0),
                    0,
                    [letters, if has_b_key { "B" } else { "" }].concat(),
                    personality.map(|id| add_pointer(image, id)).transpose()?,
                )
            }
            Kind::Debugging => {
                let own = image.unloaded_section(".debug_frame");
                (own, u32::MAX, String::new(), None)
            }
        };
        let start = image
            .append(own, &[], 0, self.alignment(kind) as u32)?
            .offset as usize;
        let Section {
            bytes,
            relocations,
            size,
            ..
        } = &mut image.sections[own.0];
        // The end of the augmentation, the code and data alignment factors, and the return address
        // register. The data factor is minus the pointer size, as one byte of signed LEB128.
        let factors = [
            0,
            granule as u8,
            0x80 - self.pointer_bytes as u8,
            return_address as u8,
        ];
        bytes.extend(
            [
                &[0; 4],
                &u32::to_le_bytes(identity),
                &[1][..],
                augmentation.as_bytes(),
                &factors,
            ]
            .concat(),
        );
        if let Some(pointer) = personality {
            // The length of the augmentation, then the routine, then how entries refer to their LSDAs
            // and to their code.
            bytes.extend([3 + format.bytes as u8, format.indirect().0]);
            relocations.push(format.relocation_to(bytes.len() as u64, pointer));
            bytes.resize(bytes.len() + format.bytes, 0);
            bytes.extend([format.encoding.0; 2]);
        } else if kind != Kind::Debugging {
            bytes.extend([1, format.encoding.0]);
        }
        let entry = self.entry_row();
        instruction(
            bytes,
            DW_CFA_def_cfa,
            &[entry.base.into(), entry.offset as u32],
        )?;
        if pushed_by_call != 0 {
            self.saved(bytes, return_address, -pushed_by_call)?;
        }
        *size = self.end_entry(bytes, start, kind);
        self.common.push((kind, own, start));
        Ok((own, start))
    }

    fn alignment(&self, kind: Kind) -> usize {
        if kind == Kind::Debugging {
            self.pointer_bytes
        } else {
            4
        }
    }

    /// Pads the entry at `start` and fills in its length. Returns its end.
    fn end_entry(&self, bytes: &mut Vec<u8>, start: usize, kind: Kind) -> u64 {
        let end = bytes.len().next_multiple_of(self.alignment(kind));
        bytes.resize(end, DW_CFA_nop.0);
        bytes[start..][..4].copy_from_slice(&((end - start - 4) as u32).to_le_bytes());
        end as u64
    }

    fn entry_row(&self) -> Row {
        let DebugConventions {
            number,
            stack_pointer,
            pushed_by_call,
            ..
        } = *self.conventions;
        Row {
            base: number(stack_pointer),
            offset: pushed_by_call,
            saved: [0; _],
        }
    }

    fn instructions(&self, bytes: &mut Vec<u8>, code: &Code<'_>) -> Result<()> {
        let entry = self.entry_row();
        let mut reached = 0;
        let mut row = entry;
        let mut remembered = entry;
        for next in code
            .unwind_rows()
            .take_while(|next| (next.offset as usize) < code.text().len())
        {
            advance(bytes, (next.offset - reached) / self.conventions.granule);
            reached = next.offset;
            match next.rule {
                UnwindRule::Frame { base, offset } => row.move_frame(bytes, base, offset)?,
                UnwindRule::Saved { register, offset } => {
                    row.saved[usize::from(register / 64)] |= 1 << (register % 64);
                    self.saved(bytes, register, offset)?;
                }
                UnwindRule::Released => {
                    row.move_frame(bytes, entry.base, entry.offset)?;
                    for (first, saved) in (0..).step_by(64).zip(&mut row.saved) {
                        while *saved != 0 {
                            let register = first + saved.trailing_zeros();
                            on_register(
                                bytes,
                                [DW_CFA_restore, DW_CFA_restore_extended],
                                register,
                            )?;
                            *saved &= *saved - 1;
                        }
                    }
                }
                UnwindRule::Signing => bytes.push(DW_CFA_AARCH64_negate_ra_state.0),
                UnwindRule::Remember => {
                    remembered = row;
                    bytes.push(DW_CFA_remember_state.0);
                }
                UnwindRule::Recall => {
                    row = remembered;
                    bytes.push(DW_CFA_restore_state.0);
                }
                rule => bail!("internal error: {rule:?} has no instruction"),
            }
        }
        Ok(())
    }

    fn saved(&self, bytes: &mut Vec<u8>, register: u16, offset: i32) -> Result<()> {
        on_register(
            bytes,
            [DW_CFA_offset, DW_CFA_offset_extended],
            register.into(),
        )?;
        unsigned(
            bytes,
            u64::from(offset.unsigned_abs()) / self.pointer_bytes as u64,
        )?;
        Ok(())
    }
}

impl Row {
    fn move_frame(&mut self, bytes: &mut Vec<u8>, base: u16, offset: i32) -> Result<()> {
        let keeps_base = std::mem::replace(&mut self.base, base) == base;
        let keeps_offset = std::mem::replace(&mut self.offset, offset) == offset;
        match (keeps_base, keeps_offset) {
            (true, _) => instruction(bytes, DW_CFA_def_cfa_offset, &[offset as u32]),
            (_, true) => instruction(bytes, DW_CFA_def_cfa_register, &[base.into()]),
            _ => instruction(bytes, DW_CFA_def_cfa, &[base.into(), offset as u32]),
        }
    }
}

fn instruction(bytes: &mut Vec<u8>, opcode: DwCfa, operands: &[u32]) -> Result<()> {
    bytes.push(opcode.0);
    operands
        .iter()
        .try_for_each(|&operand| Ok(unsigned(bytes, operand.into()).map(drop)?))
}

/// The short form has the register in its own byte.
fn on_register(bytes: &mut Vec<u8>, [short, long]: [DwCfa; 2], register: u32) -> Result<()> {
    if register < 64 {
        instruction(bytes, DwCfa(short.0 | register as u8), &[])
    } else {
        instruction(bytes, long, &[register])
    }
}

fn advance(bytes: &mut Vec<u8>, distance: u32) {
    let [a, b, c, d] = distance.to_le_bytes();
    match distance {
        0 => {}
        1..0x40 => bytes.push(DW_CFA_advance_loc.0 | a),
        0x40..0x100 => bytes.extend([DW_CFA_advance_loc1.0, a]),
        0x100..0x1_0000 => bytes.extend([DW_CFA_advance_loc2.0, a, b]),
        _ => bytes.extend([DW_CFA_advance_loc4.0, a, b, c, d]),
    }
}
