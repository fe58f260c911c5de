//! Orders each block as a list of trees, so that most values need no local.
//!
//! A value can stay on the operand stack if it is computed just where its first use needs it. The
//! walk goes backward through a block. At the first use of a value it moves the definition there,
//! and goes on with that one's operands.
//!
//! ```text
//! a = load p; b = add x, y; c = mul b, a   ->   get x; get y; add; get p; load; mul
//! ```
//!
//! Nothing that reads state or may trap moves past a write, and a write moves past neither.

use dagling_core::arena::{List, Region, Vec};
use dagling_core::error::Result;
use dagling_core::mir::{Anchor, BlockId, Header, MachineFunction, MachineInst, VReg};

use super::encoding::{Effect, Encoding, Form};
use super::rules;

/// One step of a stack machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// The [`Operation`] at a position.
    Run(u32),
    Get(VReg),
    Set(VReg),
    Tee(VReg),
    Rematerialize(VReg),
    Drop,
    /// The base of an address that has none of its own: that of the frame, or else zero.
    Base {
        is_in_frame: bool,
    },
    /// A block's edges follow.
    End(BlockId),
}

/// A [`Step`] in four bytes.
#[derive(Clone, Copy)]
pub struct Packed(u32);

impl Step {
    const TAG_BITS: u32 = 3;

    #[inline]
    fn packed(self) -> Packed {
        let (tag, payload) = match self {
            Self::Run(position) => (0, position),
            Self::Get(vreg) => (1, vreg.0),
            Self::Set(vreg) => (2, vreg.0),
            Self::Tee(vreg) => (3, vreg.0),
            Self::Rematerialize(vreg) => (4, vreg.0),
            Self::Drop => (5, 0),
            Self::Base { is_in_frame } => (6, is_in_frame.into()),
            Self::End(block) => (7, block.0),
        };
        Packed(payload << Self::TAG_BITS | tag)
    }
}

impl Packed {
    #[inline]
    pub fn step(self) -> Step {
        let payload = self.0 >> Step::TAG_BITS;
        match self.0 % (1 << Step::TAG_BITS) {
            0 => Step::Run(payload),
            1 => Step::Get(VReg(payload)),
            2 => Step::Set(VReg(payload)),
            3 => Step::Tee(VReg(payload)),
            4 => Step::Rematerialize(VReg(payload)),
            5 => Step::Drop,
            6 => Step::Base {
                is_in_frame: payload != 0,
            },
            _ => Step::End(BlockId(payload)),
        }
    }
}

/// An instruction, with the lists of arguments before it if it is a call.
#[derive(Clone, Copy)]
pub struct Operation<'f> {
    pub inst: MachineInst<'f>,
    lists: &'f [u32],
}

impl<'f> Operation<'f> {
    #[inline]
    pub fn at(function: &'f MachineFunction<'_>, start: u32) -> Self {
        let words = &function.words[start as usize..];
        let mut length = 0;
        while Header(words[length]).opcode() == rules::ARGUMENTS.opcode() {
            length += Header(words[length]).length();
        }
        Self {
            inst: MachineInst::read(&words[length..]),
            lists: &words[..length],
        }
    }

    pub fn alone(inst: MachineInst<'f>) -> Self {
        Self { inst, lists: &[] }
    }

    #[inline]
    fn length(&self) -> u32 {
        (self.lists.len() + self.inst.header.length()) as u32
    }

    pub fn arguments(&self) -> impl Iterator<Item = VReg> + Clone + use<'f> {
        let mut rest = self.lists;
        let lists = core::iter::from_fn(move || {
            let list = (!rest.is_empty()).then(|| MachineInst::read(rest))?;
            rest = &rest[list.header.length()..];
            Some(list.operands())
        });
        lists.flatten().map(|operand| operand.vreg())
    }

    #[inline]
    pub fn uses(&self) -> impl DoubleEndedIterator<Item = VReg> + Clone + use<'f> {
        self.inst
            .operands()
            .filter(|operand| operand.is_use())
            .map(|operand| operand.vreg())
    }

    #[inline]
    pub fn results(&self) -> impl Iterator<Item = VReg> + Clone + use<'f> {
        self.inst
            .operands()
            .take_while(|operand| !operand.is_use())
            .map(|operand| operand.vreg())
    }

    /// Whether it only says what the function takes and gives.
    fn is_declaration(&self) -> bool {
        [Header::ENTRY, rules::RESULT_CLASSES]
            .iter()
            .any(|header| header.opcode() == self.inst.header.opcode())
    }
}

/// The operations of `block`, with their positions.
pub fn operations<'f>(
    function: &'f MachineFunction<'_>,
    block: BlockId,
) -> impl Iterator<Item = (u32, Operation<'f>)> + Clone {
    let mut next = function.graph.block(block).body;
    let end = function.graph.block(block).end;
    core::iter::from_fn(move || {
        let position = next;
        let operation = (next < end).then(|| Operation::at(function, next))?;
        next += operation.length();
        Some((position, operation))
    })
}

#[derive(Clone, Copy)]
struct Entry {
    position: u32,
    effect: Effect,
    is_placed: bool,
    has_one_result: bool,
}

/// A value that an instruction of the current block defines.
#[derive(Clone, Copy)]
struct Definition {
    entry: u32,
    /// The uses by the block's instructions that are not placed yet.
    waiting: u32,
}

struct Stackifier<'f, 'm, 's> {
    function: &'f MachineFunction<'f>,
    /// In reverse.
    steps: Vec<'m, Packed>,
    /// For each register, its uses in the whole function, up to 255.
    uses: &'s [u8],
    entries: List<'s, Entry>,
    /// For the registers from `first_defined` on.
    definitions: List<'s, Definition>,
    first_defined: u32,
    /// The operands still to be placed, with the last one on top.
    wanted: List<'s, Packed>,
    /// From this entry on, all that read or write are placed. It only moves down, which keeps the
    /// walk linear.
    effect_fence: usize,
    /// The same for those that write.
    write_fence: usize,
}

#[inline(never)]
pub fn run<'m>(function: &MachineFunction<'_>, region: Region<'m>) -> Result<&'m [Packed]> {
    dagling_core::ensure!(
        function.words.len() < 1 << 29,
        Limit,
        "the function passes the size limit"
    );
    region.scratch(|scratch| {
        let mut stackifier = Stackifier {
            function,
            steps: Vec::with_capacity(region, 32)?,
            uses: count_uses(function, scratch)?,
            entries: List::new(scratch),
            definitions: List::new(scratch),
            first_defined: 0,
            wanted: List::new(scratch),
            effect_fence: 0,
            write_fence: 0,
        };
        function
            .graph
            .block_ids()
            .rev()
            .try_for_each(|block| stackifier.block(block))?;
        stackifier.steps.reverse();
        Ok(&*stackifier.steps.into_slice())
    })
}

fn count_uses<'s>(function: &MachineFunction<'_>, scratch: Region<'s>) -> Result<&'s [u8]> {
    let uses = scratch.filled(function.classes.len(), 0u8)?;
    let mut count = |vreg: VReg| uses[vreg.index()] = uses[vreg.index()].saturating_add(1);
    for block in function.graph.block_ids() {
        function
            .body(block)
            .for_each(|(_, inst)| Operation::alone(inst).uses().for_each(&mut count));
        let bindings = function
            .graph
            .outgoing(block)
            .flat_map(|edge| function.bindings(edge));
        bindings.for_each(|(_, argument)| count(argument));
    }
    Ok(uses)
}

impl Stackifier<'_, '_, '_> {
    fn block(&mut self, block: BlockId) -> Result {
        self.survey(block)?;
        self.push(Step::End(block))?;
        for root in (0..self.entries.len()).rev() {
            if self.entries[root].is_placed {
                continue;
            }
            for result in Operation::at(self.function, self.entries[root].position).results() {
                self.push(if self.uses[result.index()] == 0 {
                    Step::Drop
                } else {
                    Step::Set(result)
                })?;
            }
            self.place(root)?;
            while let Some(operand) = self.wanted.pop() {
                match operand.step() {
                    Step::Get(vreg) => self.operand(vreg)?,
                    base => self.push(base)?,
                }
            }
        }
        Ok(())
    }

    /// Registers are numbered in the order of their definitions, so those of a block are
    /// consecutive.
    fn survey(&mut self, block: BlockId) -> Result {
        self.entries.truncate(0);
        self.definitions.truncate(0);
        for (position, operation) in
            operations(self.function, block).filter(|(_, each)| !each.is_declaration())
        {
            for vreg in operation.arguments().chain(operation.uses()) {
                self.definition(vreg)
                    .into_iter()
                    .for_each(|definition| definition.waiting += 1);
            }
            let entry = self.entries.len() as u32;
            let header = operation.inst.header;
            let before = self.definitions.len();
            for result in operation.results() {
                self.first_defined =
                    result.0 - self.definitions.push(Definition { entry, waiting: 0 })?;
            }
            let effect = Encoding::of(header).effect(header);
            let has_one_result = self.definitions.len() == before + 1;
            self.entries.push(Entry {
                position,
                effect,
                is_placed: false,
                has_one_result,
            })?;
        }
        self.effect_fence = self.entries.len();
        self.write_fence = self.entries.len();
        Ok(())
    }

    #[inline]
    fn definition(&mut self, vreg: VReg) -> Option<&mut Definition> {
        self.definitions
            .get_mut(vreg.0.wrapping_sub(self.first_defined) as usize)
    }

    #[inline]
    fn push(&mut self, step: Step) -> Result {
        self.steps.push(step.packed())
    }

    #[inline]
    fn want(&mut self, step: Step) -> Result {
        self.wanted.push(step.packed()).map(drop)
    }

    fn place(&mut self, entry: usize) -> Result {
        self.entries[entry].is_placed = true;
        let position = self.entries[entry].position;
        self.push(Step::Run(position))?;
        let operation = Operation::at(self.function, position);
        let mut uses = operation.uses();
        // The base of an address is the last use of an instruction, and the first on the stack.
        if let Form::Access(_) = Encoding::of(operation.inst.header).form {
            let address = operation.inst.address();
            let base = address.base.and_then(|_| uses.next_back()).map(Step::Get);
            self.want(base.unwrap_or(Step::Base {
                is_in_frame: matches!(address.anchor, Anchor::Slot(_)),
            }))?;
        }
        operation
            .arguments()
            .chain(uses)
            .try_for_each(|vreg| self.want(Step::Get(vreg)))
    }

    fn operand(&mut self, vreg: VReg) -> Result {
        if self.function.is_constant(vreg) {
            return self.push(Step::Rematerialize(vreg));
        }
        let first_use = self.definition(vreg).and_then(|definition| {
            definition.waiting -= 1;
            (definition.waiting == 0).then_some(definition.entry as usize)
        });
        let Some(entry) = first_use.filter(|&entry| self.can_move(entry)) else {
            return self.push(Step::Get(vreg));
        };
        if self.uses[vreg.index()] > 1 {
            self.push(Step::Tee(vreg))?;
        }
        self.place(entry)
    }

    /// Whether `entry` can run after all that is not placed yet.
    fn can_move(&mut self, entry: usize) -> bool {
        let Entry {
            effect,
            has_one_result,
            ..
        } = self.entries[entry];
        let (fence, obstacle) = match effect {
            Effect::Pure => return has_one_result,
            Effect::Reads => (&mut self.write_fence, Effect::Writes),
            Effect::Writes => (&mut self.effect_fence, Effect::Reads),
        };
        while *fence > entry + 1
            && (self.entries[*fence - 1].is_placed || self.entries[*fence - 1].effect < obstacle)
        {
            *fence -= 1;
        }
        has_one_result && *fence <= entry + 1
    }
}
