//! Which steps of a block or an edge are encoded for one piece, where [tails](super::tails) are shared.

use super::layout::{Part, PieceId};
use crate::support::TUNES;

#[derive(Clone, Copy)]
pub(super) struct Window {
    /// How many steps of the source have passed.
    passed: u32,
    start: u32,
    end: u32,
    /// The tail to jump to at the end, unless that comes next anyway.
    jump: Option<PieceId>,
    is_shared: bool,
}

impl Window {
    pub const WHOLE: Self = Self {
        passed: 0,
        start: 0,
        end: u32::MAX,
        jump: None,
        is_shared: false,
    };

    /// For the piece before `next`, which is `part` or else whole.
    #[inline]
    pub fn of(part: Option<&Part>, next: Option<PieceId>) -> Self {
        part.map_or(Self::WHOLE, |part| Self {
            passed: 0,
            start: part.start,
            end: part.end,
            jump: Some(part.then).filter(|&then| Some(then) != next),
            is_shared: part.is_shared,
        })
    }

    /// Whether the piece ends before its source does.
    #[inline]
    pub fn is_cut(&self) -> bool {
        TUNES && self.end != u32::MAX
    }

    #[inline]
    pub fn is_shared(&self) -> bool {
        TUNES && self.is_shared
    }

    /// Passes a step. Tells whether it is inside, and gives any jump that goes before it.
    #[inline(always)]
    pub fn advance(&mut self) -> (bool, Option<PieceId>) {
        if !TUNES {
            return (true, None);
        }
        let step = self.passed;
        self.passed += 1;
        (
            (self.start..self.end).contains(&step),
            self.jump.filter(|_| step == self.end),
        )
    }
}
