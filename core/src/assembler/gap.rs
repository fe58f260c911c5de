//! Room that is left in the code for a branch, a table or padding, whose size is not known yet.

use super::Label;

#[derive(Clone, Copy)]
pub enum Gap {
    /// `test` is the encoder's summary of a conditional branch.
    Branch {
        target: Label,
        test: Option<u32>,
    },
    Alignment,
    /// A jump through the entries that follow, which are as short as their distances allow.
    /// `index` is the encoder's summary of its operand. Its note is the size of an entry.
    Table {
        index: u32,
    },
    /// `table` is the position of that jump among the gaps.
    Entry {
        target: Label,
        table: u32,
    },
}

#[derive(Clone, Copy)]
enum Kind {
    Jump,
    Conditional,
    Alignment,
    Table,
    Entry,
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
    /// These three are a [`Gap`], packed.
    kind: Kind,
    target: Label,
    word: u32,
    pub note: u8,
    pub size: u8,
    /// The size for the next round: a round measures one consistent layout.
    pub grown: u8,
}

impl GapRecord {
    pub fn new(offset: u32, gap: Gap, note: u8) -> Self {
        let (kind, target, word) = match gap {
            Gap::Branch { target, test: None } => (Kind::Jump, target, 0),
            Gap::Branch {
                target,
                test: Some(test),
            } => (Kind::Conditional, target, test),
            Gap::Alignment => (Kind::Alignment, Label::NONE, 0),
            Gap::Table { index } => (Kind::Table, Label::NONE, index),
            Gap::Entry { target, table } => (Kind::Entry, target, table),
        };
        Self {
            offset,
            total: 0,
            kind,
            target,
            word,
            note,
            size: 0,
            grown: 0,
        }
    }

    /// What is to fill it.
    #[inline]
    pub fn gap(&self) -> Gap {
        let Self { target, word, .. } = *self;
        match self.kind {
            Kind::Jump => Gap::Branch { target, test: None },
            Kind::Conditional => Gap::Branch {
                target,
                test: Some(word),
            },
            Kind::Alignment => Gap::Alignment,
            Kind::Table => Gap::Table { index: word },
            Kind::Entry => Gap::Entry {
                target,
                table: word,
            },
        }
    }

    /// Its offset in the finished text.
    pub fn start(&self) -> u32 {
        self.offset + self.total - u32::from(self.size)
    }
}
