//! Carries a function's annotations over to its machine IR, and changes nothing in that.
//!
//! Both tiers keep the order of instructions, so each annotation only needs the place that selection has come to. Until
//! the end, a place is the number of words from it to the end of the function.

use core::ops::Range;

use super::Selector;
use super::sketch::Source;
use super::translate::constant_offset;
use crate::arena::{List, Region, Vec};
use crate::dag::{Track, Trail, Val};
use crate::ensure;
use crate::error::Result;
use crate::ir::annotations::{Annotation, Extent, NO_SOURCE, Note};
use crate::ir::{Block, Function, Inst, Opcode, Slot, Type, Value};
use crate::mir::annotations::{Binding, Described, Held, Site};
use crate::mir::{Anchor, BlockId, Header, MachineFunction, MachineInst, VReg};
use crate::support::DebugOnly;
use crate::target::debug_info;
use crate::target::legality::Layout;

/// The most registers of a value that are described.
const MOST_PARTS: u32 = 8;
/// In `first_parts`: no note names the value, or one does and no DAG has made the value yet.
const UNWANTED: u32 = u32::MAX;
const WANTED: u32 = u32::MAX - 1;

/// What a DAG made of a part of a value.
#[derive(Clone, Copy)]
enum Made {
    Held(Held),
    Input(Source),
}

pub(super) struct Tracker<'s> {
    /// For each instruction.
    sources: &'s [u32],
    notes: &'s [Note],
    /// The notes of the block that have no place yet.
    unplaced: Range<usize>,
    /// The end of the block's body, and its terminator.
    end: (u32, Value),
    /// From the last to the first: places with their sources, and places with their notes.
    source_places: List<'s, (u32, u32)>,
    note_places: List<'s, (u32, Note)>,
    /// For each value, where its parts start in `parts`.
    first_parts: &'s mut [u32],
    parts: List<'s, Made>,
    /// The instruction of each site, with its call site if it is a patchpoint.
    pub site_values: &'s [(Value, Option<u32>)],
    pub sites: &'s mut [Site],
    pub live: List<'s, (u32, Held)>,
    /// Each copy that a site asked for: its place, its result and its source.
    pub copies: List<'s, (u32, VReg, VReg)>,
}

impl<'s> Tracker<'s> {
    fn new(function: &Function<'_>, annotations: &List<'_, Annotation>, region: Region<'s>) -> Result<Self> {
        let sources = region.filled(function.value_count(), NO_SOURCE)?;
        let first_parts = region.filled(function.value_count(), UNWANTED)?;
        let (mut notes, mut site_values, mut sites) = (Vec::new(region), Vec::new(region), Vec::new(region));
        let (mut start, mut current) = (0, NO_SOURCE);
        for annotation in annotations.iter() {
            match annotation {
                Annotation::Source { first, .. } | Annotation::Expansion { first, .. } => {
                    sources.get_mut(start..first.index()).unwrap_or_default().fill(current);
                    start = first.index();
                    current = match annotation {
                        Annotation::Expansion { original, .. } => *sources.get(original.index()).unwrap_or(&NO_SOURCE),
                        Annotation::Source { source, .. } => source,
                        _ => current,
                    };
                }
                Annotation::Note(note) if note.before != Value::NONE => {
                    first_parts.get_mut(note.value.index()).into_iter().for_each(|first| *first = WANTED);
                    notes.push(note)?;
                }
                Annotation::Note(_) => {}
                Annotation::Site { value, id, bytes, call } => {
                    site_values.push((value, call))?;
                    let is_patchpoint = call.is_some();
                    sites.push(Site { id, bytes, is_patchpoint, callee: None, first_live: 0, end_live: 0 })?;
                }
            }
        }
        sources.get_mut(start..).unwrap_or_default().fill(current);
        Ok(Self {
            sources,
            notes: notes.into_slice(),
            unplaced: 0..0,
            end: (0, Value::NONE),
            source_places: List::new(region),
            note_places: List::new(region),
            first_parts,
            parts: List::new(region),
            site_values: site_values.into_slice(),
            sites: sites.into_slice(),
            live: List::new(region),
            copies: List::new(region),
        })
    }

    fn place_source(&mut self, index: u32, place: u32) -> Result {
        let index = if index == self.end.0 { self.end.1.index() } else { index as usize };
        let source = self.sources.get(index).copied().unwrap_or(NO_SOURCE);
        match self.source_places.len().checked_sub(1).map(|last| &mut self.source_places[last]) {
            // The instruction has no code of its own.
            Some((last, _)) if *last == place => {}
            Some((last, same)) if *same == source => *last = place,
            _ => _ = self.source_places.push((place, source))?,
        }
        Ok(())
    }

    /// The code for the block's instructions from `index` on starts at `place`.
    fn reach(&mut self, index: u32, place: u32) -> Result {
        while let Some(&note) = self.notes[self.unplaced.clone()].last().filter(|note| note.before.0 >= index) {
            self.note_places.push((place, note))?;
            self.unplaced.end -= 1;
        }
        self.place_source(index, place)
    }
}

impl<'s> Selector<'_, '_, 's> {
    #[inline]
    pub fn start_tracking(&mut self) -> Result {
        self.function.annotations.get().map_or(Ok(()), |annotations| self.add_tracker(annotations))
    }

    #[inline(never)]
    fn add_tracker(&mut self, annotations: &List<'_, Annotation>) -> Result {
        let (region, target) = (self.sketches.region(), debug_info(self.target));
        let has_sites = annotations.iter().any(|annotation| matches!(annotation, Annotation::Site { .. }));
        let is_possible = !has_sites || target.is_some_and(|target| target.conventions().has_stack_maps);
        ensure!(is_possible, Unsupported, "only x86-64 and AArch64 have stack maps and patchpoints");
        if target.is_some() {
            self.tracker = DebugOnly::new(Some(region.boxed(Tracker::new(self.function, annotations, region)?)?));
            self.dag.trail = DebugOnly::new(Some(Trail::new(region)));
        }
        Ok(())
    }

    /// Starts at the end of `block`, whose terminator has no instructions if it `is_implied`.
    #[inline]
    pub fn track_block(&mut self, block: Block, is_implied: bool) -> Result {
        let Some(tracker) = self.tracker.get_mut() else { return Ok(()) };
        let (data, place) = (self.function.block(block), self.machine.word_count());
        // A block that was added without a body has an empty range at zero, which is the entry's.
        let is_original = data.end > 0 || block == Function::ENTRY;
        let before = |index| tracker.notes.partition_point(|note| note.before.0 < index);
        tracker.unplaced = if is_original { before(data.start)..before(data.end + 1) } else { 0..0 };
        tracker.end = (data.end, data.terminator);
        if is_implied { tracker.reach(data.end, place) } else { tracker.place_source(data.end, place) }
    }

    /// The instructions of the block from `index` on are written.
    #[inline]
    pub fn track_to(&mut self, index: u32) -> Result {
        self.tracker.get_mut().map_or(Ok(()), |tracker| tracker.reach(index, self.machine.word_count()))
    }

    /// Has the DAG follow the values of its instructions that notes name.
    #[inline]
    pub fn follow_noted_values(&mut self) -> Result {
        if self.tracker.is_some() { self.follow_values() } else { Ok(()) }
    }

    #[inline(never)]
    fn follow_values(&mut self) -> Result {
        for value in self.segment.clone().map(Value) {
            let (node, ty) = (self.translated[(value.0 - self.segment.start) as usize], self.function.type_of(value));
            let is_there = node != Val::NONE && self.dag.ty(node) == ty.without_pointers(self.legality.word());
            let Some((layout, tracker)) = self.plain_layout(ty).zip(self.tracker.get_mut()) else { continue };
            if is_there && tracker.first_parts[value.index()] == WANTED {
                tracker.first_parts[value.index()] = tracker.parts.len() as u32;
                for part in 0..layout.count {
                    self.dag.follow(tracker.parts.push(Made::Held(Held::Nothing))?, node, part)?;
                }
            }
        }
        Ok(())
    }

    /// The nodes of the DAG from `node` on are written.
    #[inline]
    pub fn track_to_node(&mut self, node: usize) -> Result {
        while let Some(trail) = self.dag.trail.get_mut()
            && let Some(&(index, _)) = trail.starts.last().filter(|&&(_, first)| first as usize >= node)
        {
            trail.starts.pop();
            self.track_to(index)?;
        }
        Ok(())
    }

    /// Notes the registers that the followed values of a selected DAG got.
    #[inline]
    pub fn finish_trail(&mut self) -> Result {
        self.track_to_node(0)?;
        while let Some((part, track)) = self.dag.trail.get_mut().and_then(|trail| trail.tracks.pop()) {
            let made = self.made_of(track);
            self.tracker.get_mut().into_iter().for_each(|tracker| tracker.parts[part as usize] = made);
        }
        Ok(())
    }

    #[inline(never)]
    fn made_of(&self, track: Track) -> Made {
        let mut value = match track {
            Track::Node(value) => value,
            Track::Input(aux) => return Made::Input(Source::from_raw(aux)),
            Track::Constant(bits) => return Made::Held(Held::Constant(bits)),
            Track::Within(..) | Track::Lost => return Made::Held(Held::Nothing),
        };
        while let Some([same, ..]) = self.dag.matches(value, Opcode::Freeze) {
            value = same;
        }
        let node = self.dag.node(value);
        let (owner, offset) = match node.opcode {
            Opcode::Input => return Made::Input(Source::from_raw(node.aux)),
            Opcode::CallResult => (node.args[0], node.detail()),
            _ => (value, 0),
        };
        let name = self.node_names.get(owner.0 as usize).filter(|&&name| name != VReg::NONE);
        Made::Held(name.map_or(Held::Nothing, |name| Held::Register(VReg(name.0 + offset))))
    }

    /// The layout of `ty`, if its parts hold the value's bits as memory would, in order.
    pub fn plain_layout(&self, ty: Type) -> Option<Layout> {
        let ty = ty.without_pointers(self.legality.word());
        let layout = (ty != Type::VOID && !ty.is_reference()).then(|| self.legality.layout(ty))?;
        let is_plain = !ty.is_vector() || layout.part.lane_bits() == ty.lane_bits();
        (is_plain && layout.count <= MOST_PARTS).then_some(layout)
    }

    /// What holds the part of `value` that starts at `first_bit`, if that needs no register.
    pub fn held_without_register(&self, value: Value, first_bit: u32) -> Option<Held> {
        let (base, offset) = constant_offset(self.function, self.legality, value).unwrap_or((value, 0));
        let inst = self.function.inst(base);
        match inst.opcode() {
            Opcode::SlotAddress => Some(Held::Frame(Anchor::Slot(Slot(inst.detail())), near_offset(offset as i64)?)),
            Opcode::Const if base == value => self.constant_part(&inst, first_bit).map(Held::Constant),
            _ => None,
        }
    }

    fn constant_part(&self, constant: &Inst, first_bit: u32) -> Option<u64> {
        let bits = self.legality.layout(constant.ty()).part.bits();
        let word = self.function.constant_word(constant, first_bit as usize / 64) >> (first_bit % 64);
        (bits <= 64).then_some(word & crate::support::low_mask(bits))
    }

    /// What holds part `part` of `value` in the finished `machine`. Each part has `bits` bits.
    fn held(
        &mut self,
        machine: &MachineFunction<'_>,
        tracker: &Tracker<'_>,
        value: Value,
        [part, bits]: [u32; 2],
    ) -> Held {
        let mut made = Made::Input(Source::Part(value, part));
        // A value of one DAG may be an input, which an earlier DAG made.
        for _ in 0..4 {
            made = match made {
                Made::Input(Source::Part(value, part)) => {
                    let first = tracker.first_parts.get(value.index()).filter(|&&first| first < WANTED);
                    match (self.held_without_register(value, part * bits), self.named(value), first) {
                        (Some(held), ..) => return held,
                        (_, Some(name), _) => Made::Held(Held::Register(VReg(name.0 + part))),
                        (_, _, Some(first)) => tracker.parts[(first + part) as usize],
                        _ => break,
                    }
                }
                Made::Input(Source::Register(name)) | Made::Held(Held::Register(name)) => {
                    return self.machine.final_name(name).map_or(Held::Nothing, |name| in_register(machine, name));
                }
                Made::Held(held) => return held,
            };
        }
        Held::Nothing
    }

    #[inline]
    pub fn finish_tracking<'m>(&mut self, machine: &mut MachineFunction<'m>, region: Region<'m>) -> Result {
        if let Some(tracker) = self.tracker.take() {
            machine.described = DebugOnly::new(Some(self.describe(tracker, machine, region)?));
        }
        Ok(())
    }

    #[inline(never)]
    fn describe<'m>(
        &mut self,
        tracker: &Tracker<'_>,
        machine: &MachineFunction<'_>,
        region: Region<'m>,
    ) -> Result<&'m Described<'m>> {
        let total = machine.words.len() as u32;
        // What is said before the first instruction holds while the parameters are received too.
        let first_place = tracker.source_places.iter().next_back().map(|(place, _)| place);
        let position_of =
            |place| if Some(place) == first_place { machine.graph.block(BlockId(0)).body } else { total - place };
        let mut bindings = Vec::new(region);
        for (place, Note { variable, extent, value, tag, .. }) in tracker.note_places.iter().rev() {
            let unknown = Binding { position: position_of(place), variable, extent, held: Held::Nothing, bits: 0, tag };
            let ty = self.function.type_of(value).without_pointers(self.legality.word());
            let Layout { part, count } = self.plain_layout(ty).unwrap_or(Layout { part: ty, count: 0 });
            if count != 1 {
                bindings.push(unknown)?;
            }
            for index in 0..count {
                let (skipped, held) = (index * part.bits(), self.held(machine, tracker, value, [index, part.bits()]));
                let (bits, start) =
                    (part.bits().min(ty.bits().saturating_sub(skipped)), extent.start.saturating_add(skipped));
                let end = if count == 1 { extent.end } else { extent.end.min(start.saturating_add(bits)) };
                if start < end {
                    bindings.push(Binding { extent: Extent { start, end }, held, bits, ..unknown })?;
                }
            }
        }
        let mut declared = Vec::new(region);
        for annotation in self.function.annotations.get().into_iter().flat_map(List::iter) {
            if let Annotation::Note(Note { before: Value::NONE, variable, extent, value, tag }) = annotation {
                let slot = Slot(self.function.inst(value).detail());
                let bits = machine.slots[slot.index()].size.saturating_mul(8);
                declared.push(Binding {
                    position: 0,
                    variable,
                    extent,
                    held: Held::Frame(Anchor::Slot(slot), 0),
                    bits,
                    tag,
                })?;
            }
        }
        let sources = tracker.source_places.to_slice(region)?;
        sources.reverse();
        sources.iter_mut().for_each(|(place, _)| *place = total - *place);
        Ok(region.boxed(Described {
            sources,
            bindings: bindings.into_slice(),
            declared: declared.into_slice(),
            sites: region.copied(tracker.sites)?,
            live: tracker.live.to_slice(region)?,
        })?)
    }
}

/// An offset that can be added to any in a frame.
fn near_offset(offset: i64) -> Option<i32> {
    (offset.unsigned_abs() < 1 << 29).then_some(offset as i32)
}

/// A constant register that is an address in the frame is known everywhere.
fn in_register(machine: &MachineFunction<'_>, name: VReg) -> Held {
    let recipe = machine.is_constant(name).then(|| MachineInst::read(machine.recipe(name)));
    let address = recipe.filter(|recipe| recipe.header.has(Header::HAS_ADDRESS)).map(|recipe| recipe.address());
    let in_frame = address.filter(|address| address.anchor.is_in_frame());
    in_frame
        .and_then(|address| Some(Held::Frame(address.anchor, near_offset(address.offset.into())?)))
        .unwrap_or(Held::Register(name))
}
