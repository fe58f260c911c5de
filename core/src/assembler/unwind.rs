//! What is noted for the tables while a function is encoded: unwind rules, and where each step
//! starts.
//!
//! A target's prologue and epilogue report each change to the frame as they write it. Without the
//! `debug` feature, or in a function that asks for no tables, these calls do nothing.

use super::{Assembler, PendingCallSite, Spot};
use crate::arena::{List, Region};
use crate::code::tables::{LiveValue, SiteRecord, UnwindRule};
use crate::error::Result;
use crate::mir::{BlockId, EdgeId, Reg, RegSet};

/// What a target's ABI says about debugging.
pub struct DebugConventions {
    /// A register's number in DWARF.
    pub number: fn(Reg) -> u16,
    pub stack_pointer: Reg,
    /// The bytes that a call pushes.
    pub pushed_by_call: i32,
    /// The column of the return address.
    pub return_address: u16,
    /// Every instruction's length is a multiple of this.
    pub granule: u32,
    pub has_stack_maps: bool,
    /// Where a personality routine puts the exception and the selector for a landing pad.
    pub exception: [Reg; 2],
}

/// What starts at a stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MarkKind {
    Block(BlockId),
    Edge(EdgeId),
    Step,
    /// Code that stands for several places in the source, and so has no source and no variables.
    Shared,
    End,
}

/// Where a piece or a step starts.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub spot: Spot,
    pub piece: MarkKind,
    /// That of the next instruction of machine IR.
    pub position: u32,
    /// All earlier steps are done at the spot, and no later one is begun.
    pub is_settled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Epilogue {
    Outside,
    /// It has changed no rule yet.
    Begun,
    /// With the position of its `Remember`, and the frame address that holds again after it.
    Changing(usize, (Reg, i32)),
}

pub(crate) struct Recorder<'s> {
    conventions: &'static DebugConventions,
    unwinds: bool,
    /// The frame address now.
    frame: (Reg, i32),
    saved: RegSet,
    epilogue: Epilogue,
    pub rules: List<'s, (Spot, UnwindRule)>,
    pub marks: List<'s, Mark>,
    /// The position in `marks` of the first one after the prologue.
    pub first_framed_mark: usize,
    /// Each spot from which the stack pointer lies so many bytes lower than between steps. Some
    /// instructions borrow a little stack.
    pub dips: List<'s, (Spot, i32)>,
    pub sites: List<'s, (Spot, SiteRecord)>,
    pub live: List<'s, LiveValue>,
    pub call_sites: List<'s, PendingCallSite>,
}

impl<'s> Recorder<'s> {
    pub fn new(conventions: &'static DebugConventions, unwinds: bool, region: Region<'s>) -> Self {
        Self {
            conventions,
            unwinds,
            frame: (conventions.stack_pointer, conventions.pushed_by_call),
            saved: RegSet::EMPTY,
            epilogue: Epilogue::Outside,
            rules: List::new(region),
            marks: List::new(region),
            first_framed_mark: 0,
            dips: List::new(region),
            sites: List::new(region),
            live: List::new(region),
            call_sites: List::new(region),
        }
    }

    /// From `spot` on, the stack pointer's dip is `change` of what it was.
    pub fn dip(&mut self, spot: Spot, change: impl FnOnce(i32) -> i32) -> Result<u32> {
        let before = self.dips.iter().next_back().map_or(0, |(_, bytes)| bytes);
        match change(before).max(0) {
            same if same == before => Ok(0),
            bytes => self.dips.push((spot, bytes)),
        }
    }
}

/// Each rule holds from the next byte on. None is added unless the function asks for unwind rules.
impl<'s> Assembler<'_, 's> {
    #[inline(always)]
    pub fn unwinds(&self) -> bool {
        self.recorder.get().is_some_and(|recorder| recorder.unwinds)
    }

    #[inline(always)]
    fn spot_before(&self, back: u32) -> Spot {
        let spot = self.spot();
        Spot {
            offset: spot.offset.wrapping_sub(back),
            ..spot
        }
    }

    /// Adds the rule that `change` gives, if any, `back` bytes ago.
    #[inline(always)]
    fn unwind(&mut self, back: u32, change: impl FnOnce(&mut Recorder<'s>) -> Option<UnwindRule>) {
        let spot = self.spot_before(back);
        let Some(recorder) = self.recorder.get_mut().filter(|recorder| recorder.unwinds) else {
            return;
        };
        let frame = recorder.frame;
        let Some(rule) = change(recorder) else { return };

        let mut noted = Ok(0);
        if recorder.epilogue == Epilogue::Begun {
            recorder.epilogue = Epilogue::Changing(recorder.rules.len(), frame);
            noted = recorder.rules.push((spot, UnwindRule::Remember));
        }
        noted = noted.and(recorder.rules.push((spot, rule)));
        self.keep(noted);
    }

    /// How far below the frame address the ordinary frame starts. A target gives its offsets from
    /// there, as if the caller had passed that much more.
    #[inline(always)]
    fn growth(&self) -> i32 {
        self.frame.needs.attributes.conventions().growth as i32
    }

    /// The frame address is `base` plus `offset`.
    #[inline]
    pub fn frame_is_at(&mut self, base: Reg, offset: i32) {
        let offset = offset + self.growth();
        self.unwind(0, |recorder| {
            recorder.frame = (base, offset);
            Some(UnwindRule::Frame {
                base: (recorder.conventions.number)(base),
                offset,
            })
        });
    }

    /// The stack pointer went down by `bytes`, with the instruction that ended `back` bytes ago.
    #[inline]
    pub fn stack_lowered(&mut self, bytes: i32, back: u32) {
        let spot = self.spot_before(back);
        // Only variables need the dips, and those come with marks.
        if let Some(recorder) = self
            .recorder
            .get_mut()
            .filter(|recorder| !recorder.marks.is_empty())
        {
            let noted = recorder.dip(spot, |dip| dip.saturating_add(bytes));
            self.keep(noted);
        }
        self.unwind(
            back,
            |Recorder {
                 frame: (base, offset),
                 conventions,
                 ..
             }| {
                (*base == conventions.stack_pointer && bytes != 0).then(|| {
                    *offset += bytes;
                    UnwindRule::Frame {
                        base: (conventions.number)(*base),
                        offset: *offset,
                    }
                })
            },
        );
    }

    /// The caller's `reg` lies at `offset` from the frame address, unless that is said already.
    #[inline]
    pub fn saved(&mut self, reg: Reg, offset: i32) {
        let offset = offset - self.growth();
        self.unwind(0, |recorder| {
            let is_new = !recorder.saved.contains(reg);
            recorder.saved |= RegSet::single(reg);
            is_new.then(|| UnwindRule::Saved {
                register: (recorder.conventions.number)(reg),
                offset,
            })
        });
    }

    /// The rules that start here start `back` bytes ago instead.
    pub fn backdate_rules(&mut self, back: u32) {
        let (end, start) = (self.length as u32, self.spot_before(back));
        let Some(recorder) = self.recorder.get_mut() else {
            return;
        };
        for index in (0..recorder.rules.len()).rev() {
            let spot = &mut recorder.rules[index].0;
            if spot.offset != end {
                break;
            }
            spot.offset = start.offset;
        }
    }

    /// Whether a rule has said where `reg` is saved.
    #[inline]
    pub fn has_saved(&self, reg: Reg) -> bool {
        self.recorder
            .get()
            .is_some_and(|recorder| recorder.saved.contains(reg))
    }

    /// The ordinary frame is gone, and each register is restored.
    #[inline]
    pub fn released(&mut self) {
        self.popped();
        if self.growth() != 0 {
            self.stack_lowered(self.growth(), 0);
        }
    }

    /// The stack is as it is at the start of a function.
    #[inline]
    pub fn popped(&mut self) {
        self.unwind(0, |recorder| {
            recorder.frame = (
                recorder.conventions.stack_pointer,
                recorder.conventions.pushed_by_call,
            );
            Some(UnwindRule::Released)
        });
    }

    #[inline]
    pub fn signing_changed(&mut self) {
        self.unwind(0, |_| Some(UnwindRule::Signing));
    }

    /// The rules from here on last until [`end_epilogue`](Self::end_epilogue).
    #[inline]
    pub fn begin_epilogue(&mut self) {
        self.recorder
            .get_mut()
            .into_iter()
            .for_each(|recorder| recorder.epilogue = Epilogue::Begun);
    }

    /// Goes after the instruction that leaves the function.
    #[inline]
    pub fn end_epilogue(&mut self) {
        let end = self.length as u32;
        self.unwind(0, |recorder| {
            let Epilogue::Changing(first, frame) =
                core::mem::replace(&mut recorder.epilogue, Epilogue::Outside)
            else {
                return None;
            };
            recorder.frame = frame;
            // One packet can both undo the frame and leave.
            if recorder.rules.get(first)?.0.offset == end {
                recorder.rules.truncate(first);
                return None;
            }
            Some(UnwindRule::Recall)
        });
    }

    /// Starts code that runs in the state of the function's entry, until
    /// [`end_epilogue`](Self::end_epilogue).
    pub(crate) fn begin_frameless(&mut self) {
        let is_signing = |(_, rule): (Spot, UnwindRule)| matches!(rule, UnwindRule::Signing);
        let signs = self
            .recorder
            .get()
            .is_some_and(|recorder| recorder.rules.iter().any(is_signing));
        self.begin_epilogue();
        self.released();
        if signs {
            self.signing_changed();
        }
    }

    /// The step being encoded became part of the instruction that ended `back` bytes ago.
    #[inline]
    pub fn joined_earlier(&mut self, back: usize) {
        let Some(Recorder { marks, .. }) = self.recorder.get_mut().map(|recorder| &mut **recorder)
        else {
            return;
        };
        for index in (0..marks.len()).rev() {
            if (marks[index].spot.offset as usize) < self.length - back {
                break;
            }
            marks[index].is_settled = false;
        }
    }
}
