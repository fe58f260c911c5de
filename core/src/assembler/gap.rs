//! Room that is left in the code for a branch or for padding, whose size is not known yet.

use super::Label;

#[derive(Clone, Copy)]
pub enum Gap {
    /// `condition` is the position of a conditional branch's instruction.
    Branch {
        target: Label,
        condition: Option<u32>,
        inverted: bool,
    },
    Alignment,
}

impl Gap {
    pub fn is_conditional(self) -> bool {
        matches!(
            self,
            Self::Branch {
                condition: Some(_),
                ..
            }
        )
    }
}

#[derive(Clone, Copy)]
pub(crate) struct GapRecord {
    /// The bytes before it, without gaps.
    pub offset: u32,
    /// The sizes of all gaps up to and including this one.
    pub total: u32,
    /// These three are a [`Gap`], packed: `Label::NONE` for alignment, and `u32::MAX` for no
    /// condition.
    target: Label,
    condition: u32,
    inverted: bool,
    pub note: u8,
    pub size: u8,
    /// The size for the next round: a round measures one consistent layout.
    pub grown: u8,
}

impl GapRecord {
    pub fn new(offset: u32, gap: Gap, note: u8) -> Self {
        let (target, condition, inverted) = match gap {
            Gap::Branch {
                target,
                condition,
                inverted,
            } => (target, condition.unwrap_or(u32::MAX), inverted),
            Gap::Alignment => (Label::NONE, u32::MAX, false),
        };
        Self {
            offset,
            total: 0,
            target,
            condition,
            inverted,
            note,
            size: 0,
            grown: 0,
        }
    }

    /// What is to fill it.
    #[inline]
    pub fn gap(&self) -> Gap {
        if self.target == Label::NONE {
            return Gap::Alignment;
        }
        let condition = (self.condition != u32::MAX).then_some(self.condition);
        Gap::Branch {
            target: self.target,
            condition,
            inverted: self.inverted,
        }
    }

    /// Its offset in the finished text.
    pub fn start(&self) -> u32 {
        self.offset + self.total - u32::from(self.size)
    }
}
