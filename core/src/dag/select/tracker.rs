//! Carries a function's annotations, such as source lines and variables, over to its machine IR.
//! It only watches: the machine instructions are the same with annotations as without.
//!
//! A DAG keeps the order of instructions, so an annotation belongs where selection is writing
//! when it meets that annotation. Selection runs backward and does not yet know the function's
//! length, so positions count from the function's end until it has finished.

use core::ops::Range;

use super::{Context, Matcher, Output, Translator};
use crate::arena::{List, Region, Vec};
use crate::dag::node::Source;
use crate::dag::{Dag, Track, Val};
use crate::error::Result;
use crate::ir::annotations::Note;
use crate::ir::{Block, Opcode, Value};
use crate::lower::annotations::{Annotated, Describer, near_offset};
use crate::mir::annotations::{Described, Held, Site};
use crate::mir::{BlockId, Header, MachineFunction, MachineInst, VReg};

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
    pub annotated: &'s Annotated<'s>,
    /// The block being selected, and those of its notes that have no place yet.
    block: Block,
    unplaced: Range<usize>,
    /// From the last to the first: places with their sources, and places with their notes.
    source_places: List<'s, (u32, u32)>,
    note_places: List<'s, (u32, Note)>,
    /// For each value, where its parts start in `parts`.
    first_parts: &'s mut [u32],
    parts: List<'s, Made>,
    pub sites: &'s mut [Site],
    pub live: List<'s, (u32, Held)>,
    /// Each copy that a site asked for: its place, its result and its source.
    pub copies: List<'s, (u32, VReg, VReg)>,
}

impl<'f, 's> Tracker<'f, 's> {
    /// A tracker in `region`, if the function has annotations and the target has tables for them.
    #[inline]
    pub fn if_needed(cx: Context<'f>, region: Region<'s>) -> Result<Option<&'s mut Self>> {
        Annotated::of(cx.function, cx.target, region)?
            .map(|annotated| Self::new(cx, annotated, region))
            .transpose()
    }

    #[inline(never)]
    fn new(
        cx: Context<'f>,
        annotated: &'s Annotated<'s>,
        region: Region<'s>,
    ) -> Result<&'s mut Self> {
        let first_parts = region.filled(cx.function.value_count(), UNWANTED)?;
        for note in annotated.notes {
            if let Some(first) = first_parts.get_mut(note.value.index()) {
                *first = WANTED;
            }
        }
        let sites = annotated.sites;
        region.boxed(Self {
            cx,
            annotated,
            block: Block::NONE,
            unplaced: 0..0,
            source_places: List::new(region),
            note_places: List::new(region),
            first_parts,
            parts: List::new(region),
            sites: region.generated(sites.len(), |number| sites[number].site())?,
            live: List::new(region),
            copies: List::new(region),
        })
    }

    pub fn describer(&self) -> Describer<'f> {
        Describer {
            function: self.cx.function,
            legality: self.cx.legality,
        }
    }

    fn place_source(&mut self, index: u32, place: u32) -> Result {
        let source = self.annotated.source(self.cx.function, self.block, index);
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
        while let Some(&note) = self.annotated.notes[self.unplaced.clone()]
            .last()
            .filter(|note| note.before.0 >= index)
        {
            self.note_places.push((place, note))?;
            self.unplaced.end -= 1;
        }
        self.place_source(index, place)
    }

    /// Starts at `place`, the end of `block`, whose terminator has no instructions if it
    /// `is_implied`.
    pub fn start_block(&mut self, block: Block, is_implied: bool, place: u32) -> Result {
        let data = self.cx.function.block(block);
        self.block = block;
        self.unplaced = self.annotated.notes_in(self.cx.function, block);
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
            let Some(layout) = self.describer().plain_layout(ty) else {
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
                        self.describer().held_without_register(value, part * bits),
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
        for (place, note) in self.note_places.iter().rev() {
            let held = &mut |part, bits| Ok(self.held(out, machine, note.value, [part, bits]));
            self.describer()
                .bind(note, position_of(place), &mut bindings, held)?;
        }
        let sources = self.source_places.to_slice(region)?;
        sources.reverse();
        sources
            .iter_mut()
            .for_each(|(place, _)| *place = total - *place);
        Ok(region.boxed(Described {
            sources,
            bindings: bindings.into_slice(),
            declared: self.describer().declared(machine.slots, region)?,
            sites: region.copied(self.sites)?,
            live: self.live.to_slice(region)?,
        })?)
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
