//! Carries a function's annotations, such as source lines and variables, over to its machine IR.
//! It only watches: the machine instructions are the same with annotations as without.
//!
//! Both tiers keep the order of instructions, so an annotation belongs where selection is writing
//! when it meets that annotation. Selection runs backward and does not yet know the function's
//! length, so positions count from the function's end until it has finished.

use core::ops::Range;

use super::{Context, Matcher, Output, Translator};
use crate::arena::{List, Region, Vec};
use crate::dag::node::Source;
use crate::dag::{Dag, Track, Val};
use crate::ensure;
use crate::error::Result;
use crate::ir::annotations::{Annotation, Extent, NO_SOURCE, Note};
use crate::ir::{Block, Function, Inst, Opcode, Slot, Type, Value};
use crate::lower::address::constant_offset;
use crate::mir::annotations::{Binding, Described, Held, Site};
use crate::mir::{Anchor, BlockId, Header, MachineFunction, MachineInst, VReg};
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

pub(super) struct Tracker<'f, 's> {
    pub cx: Context<'f>,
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

impl<'f, 's> Tracker<'f, 's> {
    #[inline(never)]
    fn new(
        cx: Context<'f>,
        annotations: &List<'_, Annotation>,
        region: Region<'s>,
    ) -> Result<&'s mut Self> {
        let function = cx.function;
        let sources = region.filled(function.value_count(), NO_SOURCE)?;
        let first_parts = region.filled(function.value_count(), UNWANTED)?;
        let mut notes = Vec::new(region);
        let mut site_values = Vec::new(region);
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
                Annotation::Note(note) if note.before != Value::NONE => {
                    first_parts
                        .get_mut(note.value.index())
                        .into_iter()
                        .for_each(|first| *first = WANTED);
                    notes.push(note)?;
                }
                Annotation::Note(_) => {}
                Annotation::Site {
                    value,
                    id,
                    bytes,
                    call,
                } => {
                    site_values.push((value, call))?;
                    let is_patchpoint = call.is_some();
                    sites.push(Site {
                        id,
                        bytes,
                        is_patchpoint,
                        callee: None,
                        first_live: 0,
                        end_live: 0,
                    })?;
                }
            }
        }
        sources.get_mut(start..).unwrap_or_default().fill(current);
        region.boxed(Self {
            cx,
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
        let index = if index == self.end.0 {
            self.end.1.index()
        } else {
            index as usize
        };
        let source = self.sources.get(index).copied().unwrap_or(NO_SOURCE);
        match self
            .source_places
            .len()
            .checked_sub(1)
            .map(|last| &mut self.source_places[last])
        {
            // The instruction has no code of its own.
            Some((last, _)) if *last == place => {}
            Some((last, same)) if *same == source => *last = place,
            _ => _ = self.source_places.push((place, source))?,
        }
        Ok(())
    }

    /// The code for the block's instructions from `index` on starts at `place`.
    pub fn reach(&mut self, index: u32, place: u32) -> Result {
        while let Some(&note) = self.notes[self.unplaced.clone()]
            .last()
            .filter(|note| note.before.0 >= index)
        {
            self.note_places.push((place, note))?;
            self.unplaced.end -= 1;
        }
        self.place_source(index, place)
    }
}

impl<'f, 's> Tracker<'f, 's> {
    /// A tracker in `region`, if the function has annotations and the target has tables for them.
    #[inline]
    pub fn if_needed(cx: Context<'f>, region: Region<'s>) -> Result<Option<&'s mut Self>> {
        let Some(annotations) = cx.function.annotations.get() else {
            return Ok(None);
        };
        let target = debug_info(cx.target);
        let has_sites = annotations
            .iter()
            .any(|annotation| matches!(annotation, Annotation::Site { .. }));
        let is_possible =
            !has_sites || target.is_some_and(|target| target.conventions().has_stack_maps);
        ensure!(
            is_possible,
            Unsupported,
            "only x86-64 and AArch64 have stack maps and patchpoints"
        );
        target
            .map(|_| Self::new(cx, annotations, region))
            .transpose()
    }

    /// Starts at `place`, the end of `block`, whose terminator has no instructions if it
    /// `is_implied`.
    pub fn start_block(&mut self, block: Block, is_implied: bool, place: u32) -> Result {
        let data = self.cx.function.block(block);
        // A block that was added without a body has an empty range at zero, which is the entry's.
        let is_original = data.end > 0 || block == Function::ENTRY;
        let before = |index| self.notes.partition_point(|note| note.before.0 < index);
        self.unplaced = if is_original {
            before(data.start)..before(data.end + 1)
        } else {
            0..0
        };
        self.end = (data.end, data.terminator);
        if is_implied {
            self.reach(data.end, place)
        } else {
            self.place_source(data.end, place)
        }
    }

    /// Has `dag` follow the values of its instructions that notes name.
    #[inline(never)]
    pub fn follow_values(&mut self, dag: &mut Dag<'_>, translator: &Translator<'_>) -> Result {
        for (value, &node) in translator
            .segment
            .clone()
            .map(Value)
            .zip(translator.translated.iter())
        {
            let ty = self.cx.function.type_of(value);
            let is_there =
                node != Val::NONE && dag.ty(node) == ty.without_pointers(self.cx.legality.word());
            let Some(layout) = self.cx.plain_layout(ty) else {
                continue;
            };
            if is_there && self.first_parts[value.index()] == WANTED {
                self.first_parts[value.index()] = self.parts.len() as u32;
                for part in 0..layout.count {
                    dag.follow(self.parts.push(Made::Held(Held::Nothing))?, node, part)?;
                }
            }
        }
        Ok(())
    }

    /// The nodes of the DAG from `node` on are written.
    pub fn reach_node(&mut self, matcher: &mut Matcher<'_, '_, '_>, node: usize) -> Result {
        while let Some(trail) = matcher.nodes.dag.trail.get_mut()
            && let Some(&(index, _)) = trail
                .starts
                .last()
                .filter(|&&(_, first)| first as usize >= node)
        {
            trail.starts.pop();
            self.reach(index, matcher.out.machine.word_count())?;
        }
        Ok(())
    }

    /// Notes the registers that the followed values of a selected DAG got.
    #[inline(never)]
    pub fn finish_dag(&mut self, matcher: &mut Matcher<'_, '_, '_>) -> Result {
        self.reach_node(matcher, 0)?;
        while let Some((part, track)) = matcher
            .nodes
            .dag
            .trail
            .get_mut()
            .and_then(|trail| trail.tracks.pop())
        {
            self.parts[part as usize] = made_of(matcher, track);
        }
        Ok(())
    }

    /// What holds part `part` of `value` in the finished `machine`. Each part has `bits` bits.
    fn held(
        &self,
        out: &mut Output<'_, '_, '_>,
        machine: &MachineFunction<'_>,
        value: Value,
        [part, bits]: [u32; 2],
    ) -> Held {
        let mut made = Made::Input(Source::Part(value, part));
        // A value of one DAG may be an input, which an earlier DAG made.
        for _ in 0..4 {
            made = match made {
                Made::Input(Source::Part(value, part)) => {
                    let first = self
                        .first_parts
                        .get(value.index())
                        .filter(|&&first| first < WANTED);
                    match (
                        self.cx.held_without_register(value, part * bits),
                        out.assigned(value),
                        first,
                    ) {
                        (Some(held), ..) => return held,
                        (_, Some(name), _) => Made::Held(Held::Register(VReg(name.0 + part))),
                        (_, _, Some(first)) => self.parts[(first + part) as usize],
                        _ => break,
                    }
                }
                Made::Input(Source::Register(name)) | Made::Held(Held::Register(name)) => {
                    return out
                        .machine
                        .final_name(name)
                        .map_or(Held::Nothing, |name| in_register(machine, name));
                }
                Made::Held(held) => return held,
            };
        }
        Held::Nothing
    }

    /// The annotations of the finished `machine`.
    #[inline(never)]
    pub fn describe<'m>(
        &self,
        out: &mut Output<'_, '_, '_>,
        machine: &MachineFunction<'_>,
        region: Region<'m>,
    ) -> Result<&'m Described<'m>> {
        let total = machine.words.len() as u32;
        // What is said before the first instruction holds while the parameters are received too.
        let first_place = self
            .source_places
            .iter()
            .next_back()
            .map(|(place, _)| place);
        let position_of = |place| {
            if Some(place) == first_place {
                machine.graph.block(BlockId(0)).body
            } else {
                total - place
            }
        };
        let mut bindings = Vec::new(region);
        for (
            place,
            Note {
                variable,
                extent,
                value,
                tag,
                ..
            },
        ) in self.note_places.iter().rev()
        {
            let unknown = Binding {
                position: position_of(place),
                variable,
                extent,
                held: Held::Nothing,
                bits: 0,
                tag,
            };
            let ty = self
                .cx
                .function
                .type_of(value)
                .without_pointers(self.cx.legality.word());
            let Layout { part, count } = self
                .cx
                .plain_layout(ty)
                .unwrap_or(Layout { part: ty, count: 0 });
            if count != 1 {
                bindings.push(unknown)?;
            }
            for index in 0..count {
                let skipped = index * part.bits();
                let held = self.held(out, machine, value, [index, part.bits()]);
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
        }
        let mut declared = Vec::new(region);
        for annotation in self
            .cx
            .function
            .annotations
            .get()
            .into_iter()
            .flat_map(List::iter)
        {
            if let Annotation::Note(Note {
                before: Value::NONE,
                variable,
                extent,
                value,
                tag,
            }) = annotation
            {
                let slot = Slot(self.cx.function.inst(value).detail());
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
        let sources = self.source_places.to_slice(region)?;
        sources.reverse();
        sources
            .iter_mut()
            .for_each(|(place, _)| *place = total - *place);
        Ok(region.boxed(Described {
            sources,
            bindings: bindings.into_slice(),
            declared: declared.into_slice(),
            sites: region.copied(self.sites)?,
            live: self.live.to_slice(region)?,
        })?)
    }
}

impl Context<'_> {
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
        (bits <= 64).then_some(word & crate::support::low_mask(bits))
    }
}

fn made_of(matcher: &Matcher<'_, '_, '_>, track: Track) -> Made {
    let mut value = match track {
        Track::Node(value) => value,
        Track::Input(aux) => return Made::Input(Source::from_raw(aux)),
        Track::Constant(bits) => return Made::Held(Held::Constant(bits)),
        Track::Within(..) | Track::Lost => return Made::Held(Held::Nothing),
    };
    while let Some([same, ..]) = matcher.nodes.dag.matches(value, Opcode::Freeze) {
        value = same;
    }
    let node = matcher.nodes.dag.node(value);
    let (owner, offset) = match node.opcode {
        Opcode::Input => return Made::Input(Source::from_raw(node.aux)),
        Opcode::CallResult => (node.args[0], node.detail()),
        _ => (value, 0),
    };
    let name = matcher
        .node_registers
        .get(owner.0 as usize)
        .filter(|&&name| name != VReg::NONE);
    Made::Held(name.map_or(Held::Nothing, |name| Held::Register(VReg(name.0 + offset))))
}

/// An offset that can be added to any in a frame.
fn near_offset(offset: i64) -> Option<i32> {
    (offset.unsigned_abs() < 1 << 29).then_some(offset as i32)
}

/// A constant register that is an address in the frame is known everywhere.
fn in_register(machine: &MachineFunction<'_>, name: VReg) -> Held {
    let remat = machine
        .is_constant(name)
        .then(|| MachineInst::read(machine.rematerialization(name)));
    let address = remat
        .filter(|remat| remat.header.has(Header::HAS_ADDRESS))
        .map(|remat| remat.address());
    let in_frame = address.filter(|address| address.anchor.is_in_frame());
    in_frame
        .and_then(|address| {
            Some(Held::Frame(
                address.anchor,
                near_offset(address.offset.into())?,
            ))
        })
        .unwrap_or(Held::Register(name))
}
