//! What both tiers need to carry a function's annotations over to its code.
//!
//! The builder leaves the annotations in one list. [`Annotated`] sorts them into tables that
//! selection can look up. A [`Describer`] tells how the values that they name lie in registers, and
//! which need none. Neither knows how the code is selected.

use core::ops::Range;

use super::address::constant_offset;
use crate::arena::{List, Region, Vec};
use crate::error::Result;
use crate::ir::annotations::{Annotation, Extent, NO_SOURCE, Note};
use crate::ir::{Block, Function, Inst, Opcode, Signature, Slot, Type, Value};
use crate::mir::annotations::{Binding, Callee, Held, Site};
use crate::mir::{Anchor, SlotUse};
use crate::support::low_mask;
use crate::target::legality::{Layout, Legality};
use crate::target::{Isa, debug_info};
use crate::{ensure, fault};

/// The most registers of a value that are described.
const MOST_PARTS: u32 = 8;

/// The instruction of a stack map or a patchpoint.
#[derive(Clone, Copy)]
pub struct SiteInst {
    pub value: Value,
    id: u64,
    bytes: u32,
    /// The call site of a patchpoint.
    call: Option<u32>,
}

impl SiteInst {
    /// That of a patchpoint's call.
    pub fn signature<'f>(&self, function: &'f Function<'_>) -> Option<Signature<'f>> {
        self.call
            .map(|call| function.signature_of(&function.calls[call as usize]))
    }

    /// The operands: a patchpoint's callee and arguments, and then the live values.
    pub fn operands<'f>(&self, function: &'f Function<'_>) -> (&'f [Value], &'f [Value]) {
        let signature = self.signature(function);
        function
            .operands(&function.insts[self.value.index()])
            .split_at(signature.map_or(0, |call| 1 + call.params.len()))
    }

    /// The site, without its callee and its live values.
    pub fn site(&self) -> Site {
        Site {
            id: self.id,
            bytes: self.bytes,
            is_patchpoint: self.call.is_some(),
            callee: None,
            first_live: 0,
            end_live: 0,
            passed: Site::NOTHING_PASSED,
        }
    }
}

impl Site {
    /// Notes where the result and the arguments are, if `signature` asks for a record of that.
    #[cfg(feature = "extensions")]
    pub(crate) fn note_passed(&mut self, target: &dyn Isa, signature: &Signature<'_>) -> Result {
        use super::calls::{ParamPlan, ResultPlan};
        use crate::mir::Location;

        if signature.convention != crate::ir::Convention::AnyRegister {
            return Ok(());
        }
        let mut places = self.passed.iter_mut();
        let mut note = |ty: Type, location| match (places.next(), location) {
            (Some(place), Some(Location::Reg(reg))) => {
                *place = Some((
                    reg,
                    ty.without_pointers(target.legality().word()).bytes() as u8,
                ));
                Ok(())
            }
            _ => Err(fault!(
                Unsupported,
                "an `anyregcc` patchpoint has more arguments than C passes in registers"
            )),
        };
        let mut results = ResultPlan::of(target, signature, signature.results.len());
        while let Some((part, location)) = results.next(signature.results) {
            note(signature.results[part.param].ty(), location)?;
        }
        let mut params = ParamPlan::of(target, signature);
        while let Some((part, location)) = params.next(signature.params)? {
            note(signature.params[part.param].ty(), Some(location))?;
        }
        Ok(())
    }
}

/// A function's annotations by kind, each in the order of the instructions.
pub struct Annotated<'s> {
    /// For each instruction.
    sources: &'s [u32],
    /// Those that go before an instruction.
    pub notes: &'s [Note],
    pub sites: &'s [SiteInst],
}

impl<'s> Annotated<'s> {
    /// None unless the function has annotations, and the target has tables for them.
    #[inline]
    pub fn of(
        function: &Function<'_>,
        target: &dyn Isa,
        region: Region<'s>,
    ) -> Result<Option<&'s Self>> {
        let Some(annotations) = function.annotations.get() else {
            return Ok(None);
        };
        let target = debug_info(target);
        let has_sites = annotations
            .iter()
            .any(|annotation| matches!(annotation, Annotation::Site { .. }));
        let is_possible =
            !has_sites || target.is_some_and(|target| target.conventions().has_stack_maps);
        ensure!(
            is_possible,
            Unsupported,
            "the target has no stack maps or patchpoints"
        );
        target
            .map(|_| Self::new(annotations, function.value_count(), region))
            .transpose()
    }

    #[inline(never)]
    fn new(
        annotations: &List<'_, Annotation>,
        value_count: usize,
        region: Region<'s>,
    ) -> Result<&'s Self> {
        let sources = region.filled(value_count, NO_SOURCE)?;
        let mut notes = Vec::new(region);
        let mut sites = Vec::new(region);
        let mut start = 0;
        let mut current = NO_SOURCE;
        for annotation in annotations.iter() {
            match annotation {
                Annotation::Source { first, .. } | Annotation::Expansion { first, .. } => {
                    sources
                        .get_mut(start..first.index())
                        .unwrap_or_default()
                        .fill(current);
                    start = first.index();
                    current = match annotation {
                        Annotation::Expansion { original, .. } => {
                            *sources.get(original.index()).unwrap_or(&NO_SOURCE)
                        }
                        Annotation::Source { source, .. } => source,
                        _ => current,
                    };
                }
                Annotation::Note(note) if note.before != Value::NONE => notes.push(note)?,
                Annotation::Note(_) => {}
                Annotation::Site {
                    value,
                    id,
                    bytes,
                    call,
                } => sites.push(SiteInst {
                    value,
                    id,
                    bytes,
                    call,
                })?,
            }
        }
        sources.get_mut(start..).unwrap_or_default().fill(current);
        Ok(region.boxed(Self {
            sources,
            notes: notes.into_slice(),
            sites: sites.into_slice(),
        })?)
    }

    /// The source of the instruction at `index` of `block`. Past the last is the terminator.
    pub fn source(&self, function: &Function<'_>, block: Block, index: u32) -> u32 {
        let data = function.block(block);
        let value = if index == data.end {
            data.terminator
        } else {
            Value(index)
        };
        *self.sources.get(value.index()).unwrap_or(&NO_SOURCE)
    }

    /// The range of [`notes`](Self::notes) that lie in `block`.
    pub fn notes_in(&self, function: &Function<'_>, block: Block) -> Range<usize> {
        let data = function.block(block);
        let before = |index| self.notes.partition_point(|note| note.before.0 < index);
        // A block that was added without a body has an empty range at zero, which is the entry's.
        if data.end > 0 || block == Function::ENTRY {
            before(data.start)..before(data.end + 1)
        } else {
            0..0
        }
    }

    /// The last site among the instructions in `range`, with its number.
    #[inline]
    pub fn last_site(&self, range: Range<u32>) -> Option<(SiteInst, usize)> {
        let number = self
            .sites
            .partition_point(|site| site.value.0 < range.end)
            .checked_sub(1)?;
        Some((self.sites[number], number)).filter(|(site, _)| site.value.0 >= range.start)
    }
}

/// Tells how the values that annotations name are held.
#[derive(Clone, Copy)]
pub struct Describer<'f> {
    pub function: &'f Function<'f>,
    pub legality: &'f Legality,
}

impl Describer<'_> {
    /// The layout of `ty`, if its parts hold the value's bits as memory would, in order.
    pub fn plain_layout(&self, ty: Type) -> Option<Layout> {
        let ty = ty.without_pointers(self.legality.word());
        let layout = (ty != Type::VOID && !ty.is_reference()).then(|| self.legality.layout(ty))?;
        let is_plain = !ty.is_vector() || layout.part.lane_bits() == ty.lane_bits();
        (is_plain && layout.count <= MOST_PARTS).then_some(layout)
    }

    /// What holds the part of `value` that starts at `first_bit`, if that needs no register.
    pub fn held_without_register(&self, value: Value, first_bit: u32) -> Option<Held> {
        let (base, offset) =
            constant_offset(self.function, self.legality, value).unwrap_or((value, 0));
        let inst = self.function.inst(base);
        match inst.opcode() {
            Opcode::SlotAddress => Some(Held::Frame(
                Anchor::Slot(Slot(inst.detail())),
                near_offset(offset as i64)?,
            )),
            Opcode::Const if base == value => {
                self.constant_part(&inst, first_bit).map(Held::Constant)
            }
            _ => None,
        }
    }

    fn constant_part(&self, constant: &Inst, first_bit: u32) -> Option<u64> {
        let bits = self.legality.layout(constant.ty()).part.bits();
        let word = self
            .function
            .constant_word(constant, first_bit as usize / 64)
            >> (first_bit % 64);
        (bits <= 64).then_some(word & low_mask(bits))
    }

    /// Adds the bindings that put `note` in force at `position`. Given the index and the bits of a
    /// part of its value, `held` tells what holds that.
    pub fn bind(
        &self,
        note: Note,
        position: u32,
        bindings: &mut Vec<'_, Binding>,
        held: &mut dyn FnMut(u32, u32) -> Result<Held>,
    ) -> Result {
        let Note {
            variable,
            extent,
            value,
            tag,
            ..
        } = note;
        let unknown = Binding {
            position,
            variable,
            extent,
            held: Held::Nothing,
            bits: 0,
            tag,
        };
        let ty = self.type_of(value);
        let Layout { part, count } = self
            .plain_layout(ty)
            .unwrap_or(Layout { part: ty, count: 0 });
        if count != 1 {
            bindings.push(unknown)?;
        }
        for index in 0..count {
            let skipped = index * part.bits();
            let held = held(index, part.bits())?;
            let bits = part.bits().min(ty.bits().saturating_sub(skipped));
            let start = extent.start.saturating_add(skipped);
            let end = if count == 1 {
                extent.end
            } else {
                extent.end.min(start.saturating_add(bits))
            };
            if start < end {
                bindings.push(Binding {
                    extent: Extent { start, end },
                    held,
                    bits,
                    ..unknown
                })?;
            }
        }
        Ok(())
    }

    /// The variables that stay in one of the `slots`.
    pub fn declared<'m>(&self, slots: &[SlotUse], region: Region<'m>) -> Result<&'m [Binding]> {
        let mut declared = Vec::new(region);
        let annotations = self.function.annotations.get();
        for annotation in annotations.into_iter().flat_map(List::iter) {
            if let Annotation::Note(note) = annotation
                && note.before == Value::NONE
            {
                let slot = Slot(self.function.inst(note.value).detail());
                declared.push(Binding {
                    position: 0,
                    variable: note.variable,
                    extent: note.extent,
                    held: Held::Frame(Anchor::Slot(slot), 0),
                    bits: slots[slot.index()].size.saturating_mul(8),
                    tag: note.tag,
                })?;
            }
        }
        Ok(declared.into_slice())
    }

    /// The type of a site's live `value`, and what holds it if that needs no register.
    pub fn live_value(&self, value: Value) -> Result<(Type, Option<Held>)> {
        let ty = self.type_of(value);
        ensure!(
            self.plain_layout(ty)
                .is_some_and(|layout| layout.count == 1),
            Unsupported,
            "a live value of a stack map does not lie in one register"
        );
        Ok((ty, self.held_without_register(self.uncast(value), 0)))
    }

    /// What a patchpoint calls, if it can make a call of `callee` with `signature`.
    pub fn patchable_callee(
        &self,
        callee: Value,
        signature: &Signature<'_>,
    ) -> Result<Option<Callee>> {
        let mut all = signature.params.iter().chain(signature.results);
        ensure!(
            all.all(|param| self.legality.is_simple(param.ty())),
            Unsupported,
            "a patchpoint passes or returns other than scalars of 8, 16, 32 or 64 bits"
        );
        let target = self.function.inst(self.uncast(callee));
        match (target.opcode(), target.bits()) {
            (Opcode::Const, 0) => Ok(None),
            (Opcode::Const, address) => Ok(Some(Callee::Address(address))),
            (Opcode::Global, 0) => Ok(Some(Callee::Symbol(target.symbol()))),
            _ if self.function.attributes.is_blinded() => Err(fault!(
                Unsupported,
                "a patchpoint's callee must be a symbol or null in a blinded function"
            )),
            _ => Err(fault!(
                Unsupported,
                "a patchpoint's callee is neither a symbol nor a constant address"
            )),
        }
    }

    fn type_of(&self, value: Value) -> Type {
        self.function
            .type_of(value)
            .without_pointers(self.legality.word())
    }

    /// Looks through the casts that make a constant an address.
    fn uncast(&self, mut value: Value) -> Value {
        for _ in 0..4 {
            let inst = self.function.inst(value);
            if inst.ty() != Type::PTR
                || !matches!(inst.opcode(), Opcode::IntToPtr | Opcode::Bitcast)
            {
                break;
            }
            value = inst.operand(0);
        }
        value
    }
}

/// An offset that can be added to any in a frame.
pub fn near_offset(offset: i64) -> Option<i32> {
    (offset.unsigned_abs() < 1 << 29).then_some(offset as i32)
}
