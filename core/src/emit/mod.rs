//! Turns allocated machine IR into bytes. Unstable.
//!
//! Everything but branches is encoded once, straight into the output. Branches are then given the
//! sizes that their distances need, and the code is spread out from its end to make room for them.

mod debug;
mod finish;
mod frameless;
mod layout;
pub(crate) mod pseudo;
mod relax;
mod short_tables;
pub(crate) mod stack_limit;
mod tails;
mod window;

use debug::note_late_frame;
pub(crate) use debug::{add_live_value, add_mark, reserve_site, start_recording, write_tables};
pub(crate) use finish::{Sections, branch_test};
use layout::{Layout, Piece, PieceId};
use window::Window;

use crate::arena::Region;
use crate::assembler::{Assembler, Gap, MarkKind};
use crate::code::Code;
use crate::error::Result;
use crate::inspect::Event;
use crate::ir::Profile;
use crate::lower::frame::{RegisterUse, lay_out};
use crate::mir::{
    BlockId, EdgeId, Exit, Frame, Frameless, MachineFunction, Pseudo, RegClass, RegSet, Step, VReg,
};
use crate::options::Options;
use crate::regalloc::Allocation;
use crate::support::{Optional, RAW, TUNES, UNWINDS};
use crate::target::{Encoder, LoopBody, Packetizer};

/// The most words of a block that ends in a computed jump, for each jump to it to get a copy
/// instead.
const DUPLICATED_WORDS: u32 = 32;

/// A block that branches back to its own start.
struct SelfLoop<'f> {
    function: &'f MachineFunction<'f>,
    allocation: &'f Allocation<'f>,
    block: BlockId,
    repeats_if_taken: bool,
}

impl<'f> LoopBody<'f> for SelfLoop<'f> {
    fn for_each_step(&self, visit: &mut dyn FnMut(Step<'f>)) {
        let Ok(()) = self
            .allocation
            .block_steps(self.function, self.block, |step| {
                visit(step);
                Ok::<_, core::convert::Infallible>(())
            });
    }

    fn class_of(&self, vreg: VReg) -> RegClass {
        self.function.classes[vreg.index()]
    }

    fn repeats_if_taken(&self) -> bool {
        self.repeats_if_taken
    }
}

struct Emitter<'f, 'o, 's> {
    function: &'f MachineFunction<'f>,
    allocation: &'f Allocation<'f>,
    target: &'f dyn Encoder,
    packets: Option<&'f dyn Packetizer>,
    layout: Layout<'s>,
    window: Window,
    /// Until the prologue, the frame that it sets up and the blocks that do without.
    delayed: Optional<(&'s mut Frame<'s>, &'f Frameless<'f>), TUNES>,
    out: Assembler<'o, 's>,
    options: &'f Options<'f>,
}

#[inline(never)]
pub(crate) fn run<'o>(
    function: &MachineFunction<'_>,
    allocation: &Allocation<'_>,
    target: &dyn Encoder,
    options: &Options<'_>,
    region: Region<'_>,
    output: &'o mut [u8],
) -> Result<Code<'o>> {
    region.burn(function.words.len())?;
    let mut emitter = Emitter::new(function, allocation, target, options, region, output)?;
    emitter.out.scheduler = emitter
        .packets
        .map(|packets| packets.scheduler(region))
        .transpose()?;
    let has_pads = function.needs.attributes.profile.has(Profile::LANDING_PADS);
    let padded = if has_pads {
        emitter.layout.indirect_targets(&function.graph, region)?
    } else {
        &[]
    };
    start_recording(
        &mut emitter.out,
        target,
        function.described.is_some(),
        region,
    )?;
    emitter.pieces(padded)?;
    emitter.finish()
}

impl<'f, 'o, 's> Emitter<'f, 'o, 's> {
    /// Lays out the frame and the blocks. Not inlined, so that its temporaries leave the stack
    /// before the target's encoder needs it.
    #[inline(never)]
    fn new(
        function: &'f MachineFunction<'f>,
        allocation: &'f Allocation<'f>,
        target: &'f dyn Encoder,
        options: &'f Options<'f>,
        region: Region<'s>,
        output: &'o mut [u8],
    ) -> Result<Self> {
        let registers = RegisterUse {
            written: allocation.used,
            spill_bytes: allocation.spill_bytes,
            classes: function
                .classes
                .iter()
                .fold(0, |set, class| set | 1 << class.0),
        };
        let mut frame = lay_out(function.needs, function.slots, registers, target, region)?;
        let frameless = frameless::confirm(function, allocation, target, &frame);
        let mut delayed = Optional::NONE;
        if let Some(blocks) = frameless {
            let empty = frameless::empty_frame(&frame, target);
            delayed = Optional::new(Some((
                region.boxed(core::mem::replace(&mut frame, empty))?,
                blocks,
            )));
        }
        let layout = Layout::new(
            function,
            allocation,
            frameless,
            target.short_tables().is_some(),
            TUNES && target.packets().is_some(),
            region,
        )?;
        let out = Assembler::new(
            output,
            frame,
            layout.label_count(),
            options.relocation_model,
            region,
        )?;
        let packets = target.packets();
        Ok(Self {
            function,
            allocation,
            target,
            packets,
            layout,
            window: Window::WHOLE,
            delayed,
            out,
            options,
        })
    }
}

impl<'o> Emitter<'_, 'o, '_> {
    fn pieces(&mut self, padded: &[bool]) -> Result {
        if !self.delayed.is_some() {
            stack_limit::prologue(&mut self.out, self.target)?;
        }
        let order = self.layout.order;
        for (index, &piece) in order.iter().enumerate() {
            let next = order.get(index + 1).copied();
            // Nothing branches to the entry block.
            if index > 0 {
                self.flush();
            }
            if index > self.layout.frameless_count
                && !self.function.needs.attributes.prefers_size()
                && self
                    .layout
                    .starts_hot_loop(self.function, piece, order[index - 1])
            {
                self.out.gap(Gap::Alignment, 0)?;
            }
            self.out.bind(piece.label());
            if padded.get(piece.index()) == Some(&true) {
                self.target.landing_pad(&mut self.out);
            }
            if index == self.layout.frameless_count
                && let Some((frame, _)) = self.delayed.take()
            {
                self.mark(MarkKind::Shared, 0)?;
                core::mem::swap(&mut self.out.frame, frame);
                self.target.prologue(&mut self.out)?;
                note_late_frame(&mut self.out);
            }
            self.piece(piece, next)?;
        }
        self.flush();
        // A function without instructions would have the address of the next one.
        if self.out.position() == 0 {
            self.target.trap(&mut self.out);
        }
        self.window = Window::WHOLE;
        self.mark(MarkKind::End, 0)?;
        stack_limit::overflow_stub(&mut self.out, self.target)
    }

    #[inline(always)]
    fn mark(&mut self, piece: MarkKind, position: u32) -> Result {
        if !self.function.described.is_some() {
            Ok(())
        } else if self.window.is_shared() {
            add_mark(&mut self.out, self.target, MarkKind::Shared, position)
        } else {
            add_mark(&mut self.out, self.target, piece, position)
        }
    }

    fn flush(&mut self) {
        self.packets
            .iter()
            .for_each(|packets| packets.flush(&mut self.out));
    }

    fn branch(&mut self, gap: Gap) -> Result {
        match self.packets {
            Some(packets) => packets.leave_gap(&mut self.out, gap),
            None => self.out.gap(gap, 0),
        }
    }

    /// How many steps of `block` lie in a hardware loop, if it starts one.
    fn begin_loop(&mut self, block: BlockId) -> Option<usize> {
        let is_whole = self.layout.changed(PieceId(block.0)).is_none();
        let packets = self.packets.filter(|_| is_whole)?;
        let graph = &self.function.graph;
        let back = graph
            .outgoing(block)
            .position(|edge| self.layout.taking(edge) == PieceId(block.0))?;
        let body = SelfLoop {
            function: self.function,
            allocation: self.allocation,
            block,
            repeats_if_taken: back == 0,
        };
        // The core writes a pseudo-instruction, so the target could not tell how long the loop is.
        let has_pseudo = RAW
            && self
                .function
                .body(block)
                .any(|(_, inst)| Pseudo::of(inst.header).is_some());
        (graph.block(block).exit == Exit::Branch && !has_pseudo)
            .then(|| packets.begin_loop(&mut self.out, &body))?
    }

    fn table(&mut self, block: BlockId) {
        let Some((_, jump)) = self.function.body(block).last() else {
            return;
        };
        for edge in self.function.table(&jump) {
            self.target
                .table_entry(&mut self.out, self.layout.taking(edge).label());
        }
    }

    fn piece(&mut self, piece: PieceId, next: Option<PieceId>) -> Result {
        let part = self.layout.changed(piece).copied();
        self.window = Window::of(part.as_ref(), next);
        match self.layout.meaning(piece) {
            _ if let Some(part) = part.filter(|part| part.end == 0) => {
                self.mark(MarkKind::Shared, 0)?;
                self.jump(part.then, next)
            }
            Piece::Block(block) => self.block(block, next),
            Piece::Edge(edge) => self.edge(edge, next),
        }
    }

    fn edge(&mut self, edge: EdgeId, next: Option<PieceId>) -> Result {
        self.edge_moves(edge)?;
        if self.window.is_cut() {
            return Ok(());
        }
        let to = self.function.graph.edge(edge).to;
        if self
            .delayed
            .get()
            .is_some_and(|(_, frameless)| frameless.returns.contains(&to))
        {
            return self.body(to).map(drop);
        }
        self.jump(self.layout.entry_of(to), next)
    }

    fn block(&mut self, block: BlockId, next: Option<PieceId>) -> Result {
        let exit = self.function.graph.block(block).exit;
        let first_edge = EdgeId(self.function.graph.edge_range(block).start);
        let branch = self.body(block)?;
        match exit {
            Exit::Jump => self.edge(first_edge, next),
            _ if self.window.is_cut() => Ok(()),
            Exit::Branch => {
                let edges = [first_edge, EdgeId(first_edge.0 + 1)];
                let [taken, other] = edges.map(|edge| self.layout.taking(edge));
                let [if_taken, if_other] =
                    edges.map(|edge| self.function.graph.edge(edge).frequency);
                let inverted = Some(taken) == next || Some(other) != next && if_other > if_taken;
                let (near, far) = if inverted {
                    (taken, other)
                } else {
                    (other, taken)
                };
                let test = branch.map(|position| {
                    branch_test(
                        self.target,
                        &self.function.inst(position),
                        inverted,
                        self.options,
                    )
                });
                self.branch(Gap::Branch {
                    target: far.label(),
                    test,
                })?;
                self.jump(near, next)
            }
            Exit::Table => {
                self.table(block);
                Ok(())
            }
            Exit::Invoke if UNWINDS => {
                let landing = self.layout.taking(EdgeId(first_edge.0 + 1));
                self.out.unwind_to(landing.label())?;
                self.jump(self.layout.taking(first_edge), next)
            }
            Exit::None | Exit::Indirect | Exit::Invoke => Ok(()),
        }
    }

    /// Encodes a block's steps, apart from a conditional branch at its end, whose position it
    /// returns.
    fn body(&mut self, block: BlockId) -> Result<Option<u32>> {
        let function = self.function;
        let data = self.function.graph.block(block);

        let mut position = data.body;
        self.mark(MarkKind::Block(block), position)?;
        let mut branch = None;
        let mut left_in_loop = self.begin_loop(block);
        self.allocation.block_steps(function, block, |step| {
            if let Some((packets, 0)) = self.packets.zip(left_in_loop) {
                packets.end_loop(&mut self.out);
            }
            left_in_loop = left_in_loop.and_then(|left| left.checked_sub(1));
            let is_inside = self.begin_step(position)?;
            if let Step::Inst(inst) = step {
                let start = position;
                position += inst.header.length() as u32;
                if data.exit == Exit::Branch && position == data.end {
                    branch = Some(start);
                    return Ok(());
                }
            }
            if is_inside { self.encode(step) } else { Ok(()) }
        })?;
        Ok(branch)
    }

    fn edge_moves(&mut self, edge: EdgeId) -> Result {
        let graph = &self.function.graph;
        let position = if self.function.described.is_some() {
            graph.block(graph.edge(edge).from).end
        } else {
            0
        };
        self.mark(MarkKind::Edge(edge), position)?;
        self.allocation
            .edge_steps(self.function, edge)
            .try_for_each(|step| {
                if self.begin_step(position)? {
                    self.encode(step)
                } else {
                    Ok(())
                }
            })
    }

    /// Whether the next step of the source belongs to the piece. At the first one past its end, this
    /// writes the jump to the shared tail. The debug tables need a mark for every step.
    #[inline(always)]
    fn begin_step(&mut self, position: u32) -> Result<bool> {
        let (is_inside, jump) = self.window.advance();
        if let Some(tail) = jump {
            self.branch(Gap::Branch {
                target: tail.label(),
                test: None,
            })?;
        }
        self.mark(MarkKind::Step, position)?;
        Ok(is_inside)
    }

    fn jump(&mut self, to: PieceId, next: Option<PieceId>) -> Result {
        if Some(to) == next {
            return Ok(());
        }
        // Tail duplication: in an interpreter's dispatch, a copy of the computed jump at each site
        // lets the processor predict each one separately.
        if let Piece::Block(block) = self.layout.meaning(to) {
            let data = self.function.graph.block(block);
            let is_copied = if data.exit == Exit::Indirect {
                data.end - data.body <= DUPLICATED_WORDS
                    && !self.function.needs.attributes.prefers_size()
            } else {
                TUNES && self.layout.changed(to).is_none() && self.is_bare_return(block)
            };
            if is_copied {
                self.window = Window::WHOLE;
                return self.body(block).map(drop);
            }
        }
        self.branch(Gap::Branch {
            target: to.label(),
            test: None,
        })
    }

    /// Whether `block` only leaves a function that has no frame, which is no longer than a jump to it.
    fn is_bare_return(&self, block: BlockId) -> bool {
        let data = self.function.graph.block(block);
        let frame = &self.out.frame;
        data.exit == Exit::None
            && !data.is_dead_end
            && frame.adjustment == 0
            && frame.saved == RegSet::EMPTY
            && !frame.needs.attributes.frame_pointer
            && !self.delayed.is_some()
            && !self.allocation.has_edits(block)
            && data.body < data.end
            && data.body + self.function.inst(data.body).header.length() as u32 == data.end
    }

    fn finish(mut self) -> Result<Code<'o>> {
        let function = self.function;
        let graph = &self.function.graph;
        let label_of = |block| self.layout.address_of(graph, graph.id_of(block));
        let constants = (function.constants, function.constants_alignment);
        let sections = Sections::write(
            &mut self.out,
            self.target,
            constants,
            graph.labelled,
            &label_of,
        )?;
        write_tables(
            &mut self.out,
            self.target,
            Some((function, self.allocation)),
        )?;
        sections.into_code(&mut self.out, self.target)
    }

    #[inline]
    fn encode(&mut self, step: Step<'_>) -> Result {
        let mut words = [0; 8];
        let inst = match step {
            Step::Inst(inst) => inst,
            Step::Move { class, from, to } => {
                return self.target.copy(&mut self.out, class, from, to);
            }
            Step::Rematerialize {
                vreg,
                to,
                keep_flags,
            } => self
                .function
                .rematerialize(vreg, to, keep_flags, &mut words),
        };
        let start = self.out.position();
        if inst.header.is_site() {
            self.site(&inst)
        } else if let Some(kind) = Pseudo::of(inst.header) {
            pseudo::encode(&mut self.out, self.target, kind, &inst)
        } else if let Some(last) = inst
            .operands()
            .next_back()
            .filter(|last| last.is_in_memory())
        {
            let address = self.allocation.address_of(self.function, last.vreg());
            self.target
                .instruction_on_memory(&mut self.out, &inst, address)
        } else {
            self.target.instruction(&mut self.out, &inst)
        }?;
        self.options.tell(Event::Encoded(
            &inst,
            self.out
                .output
                .get(start..self.out.position())
                .unwrap_or_default(),
        ));
        Ok(())
    }
}
