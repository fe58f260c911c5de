//! What each kind of instruction takes of a packet, and how long its result takes.
//!
//! Whether instructions fit a packet is a matching of instructions to slots. The sets of slots that
//! they can use nest or are disjoint, so counting is enough: each set has a capacity, and all the
//! counts lie in one integer.

/// Counts of a packet's resources, four bits each.
#[derive(Clone, Copy, Default)]
pub struct Resources(u64);

const WORD: u64 = 1;
/// Slots 2 and 3.
const UPPER: u64 = 1 << 4;
const SLOT_3: u64 = 1 << 8;
/// Slots 0 and 1.
const MEMORY: u64 = 1 << 12;
const STORE: u64 = 1 << 16;
/// HVX has four pipes: one that permutes, one that shifts, and two that multiply.
const PIPE: u64 = 1 << 20;
const PERMUTE: u64 = 1 << 24;
const SHIFT: u64 = 1 << 28;
const MULTIPLY: u64 = 1 << 32;
const CAPACITY: u64 =
    4 * (WORD + PIPE) + 2 * (UPPER + MEMORY + STORE + MULTIPLY) + SLOT_3 + PERMUTE + SHIFT;

impl Resources {
    /// These and those of another instruction, if a packet has so many.
    #[inline]
    pub fn with(self, unit: Unit, is_extended: bool) -> Option<Self> {
        // Subtracting a count that is over its capacity borrows the top bit of its four.
        const GUARDS: u64 = 0x8_8888_8888;
        let total = self.0 + unit.costs().0 + u64::from(is_extended) * WORD;
        (((CAPACITY | GUARDS) - total) & GUARDS == GUARDS).then_some(Self(total))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "simd"), allow(dead_code))]
pub enum Unit {
    Alu,
    /// An `Alu` instruction that may read a predicate of its own packet.
    Predicated,
    Extended,
    Multiply,
    Float,
    Control,
    /// Starts a hardware loop at the next packet.
    LoopSetup,
    Jump,
    /// A jump that comes first in its packet.
    LeadingJump,
    JumpRegister,
    Return,
    Load,
    Store,
    /// A store that shares its packet with no other.
    LoneStore,
    Solo,
    VectorAlu,
    VectorPermute,
    VectorShift,
    /// Permutes and shifts at once.
    VectorCross,
    VectorMultiply,
    VectorWideMultiply,
    VectorLoad,
    VectorStore,
    UnalignedLoad,
    UnalignedStore,
}

impl Unit {
    /// The resources, and the packets until the result is ready. The processor waits if it is read
    /// sooner.
    const fn costs(self) -> (u64, u8) {
        let (resources, latency) = match self {
            Self::Alu | Self::Predicated | Self::Solo => (0, 1),
            Self::Extended | Self::Jump => (UPPER, 1),
            Self::Multiply => (UPPER, 2),
            Self::Float => (UPPER, 3),
            Self::Control | Self::LoopSetup | Self::LeadingJump => (UPPER + SLOT_3, 1),
            // It must have slot 2, so slot 3 may stay empty.
            Self::JumpRegister => (UPPER + WORD, 1),
            Self::Load | Self::Return => (MEMORY, 2),
            Self::Store => (MEMORY + STORE, 1),
            Self::LoneStore => (MEMORY + 2 * STORE, 1),
            Self::VectorAlu => (PIPE, 1),
            Self::VectorPermute => (PIPE + PERMUTE, 2),
            Self::VectorShift => (PIPE + SHIFT, 2),
            Self::VectorCross => (2 * PIPE + PERMUTE + SHIFT, 2),
            Self::VectorMultiply => (UPPER + PIPE + MULTIPLY, 2),
            Self::VectorWideMultiply => (UPPER + 2 * (PIPE + MULTIPLY), 2),
            Self::VectorLoad | Self::VectorStore => (2 * MEMORY + PIPE, 1),
            Self::UnalignedLoad | Self::UnalignedStore => (WORD + 2 * MEMORY + PIPE + PERMUTE, 2),
        };
        (WORD + resources, latency)
    }

    pub const fn latency(self) -> u8 {
        self.costs().1
    }

    pub const fn loads(self) -> bool {
        matches!(
            self,
            Self::Load | Self::Return | Self::VectorLoad | Self::UnalignedLoad
        )
    }

    pub const fn stores(self) -> bool {
        matches!(
            self,
            Self::Store | Self::LoneStore | Self::VectorStore | Self::UnalignedStore
        )
    }

    /// Whether nothing that comes before it may be in a later packet, and nothing that comes after
    /// it in the same.
    pub const fn ends_run(self) -> bool {
        matches!(
            self,
            Self::LoopSetup | Self::Jump | Self::JumpRegister | Self::Return
        )
    }

    /// A packet lists its instructions from slot 3 down. These are sorted by rank, and otherwise
    /// keep their order.
    pub const fn rank(self) -> u8 {
        match self.costs().0 {
            resources if resources & (15 * SLOT_3) != 0 => 0,
            resources if resources & (15 * UPPER) != 0 => {
                1 + matches!(self, Self::JumpRegister) as u8
            }
            resources if resources & (15 * MEMORY) == 0 => 3,
            _ => 4,
        }
    }
}
