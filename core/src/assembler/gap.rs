//! Room that is left in the code for a branch or for padding, whose size is not known yet.

use super::Label;

#[derive(Clone, Copy)]
pub enum Gap {
    /// `test` is the encoder's summary of a conditional branch.
    Branch {
        target: Label,
        test: Option<u32>,
    },
    Alignment,
}

impl Gap {
    pub fn is_conditional(self) -> bool {
        matches!(self, Self::Branch { test: Some(_), .. })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct GapRecord {
    /// The bytes before it, without gaps.
    pub offset: u32,
    /// The sizes of all gaps up to and including this one.
    pub total: u32,
    /// These three are a [`Gap`], packed: the target is `Label::NONE` for alignment.
    target: Label,
    test: u32,
    is_conditional: bool,
    pub note: u8,
    pub size: u8,
    /// The size for the next round: a round measures one consistent layout.
    pub grown: u8,
}

impl GapRecord {
    pub fn new(offset: u32, gap: Gap, note: u8) -> Self {
        let (target, test) = match gap {
            Gap::Branch { target, test } => (target, test),
            Gap::Alignment => (Label::NONE, None),
        };
        Self {
            offset,
            total: 0,
            target,
            test: test.unwrap_or(0),
            is_conditional: test.is_some(),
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
        Gap::Branch {
            target: self.target,
            test: self.is_conditional.then_some(self.test),
        }
    }

    /// Its offset in the finished text.
    pub fn start(&self) -> u32 {
        self.offset + self.total - u32::from(self.size)
    }
}
