//! What is known of the bits of a value.
//!
//! Each node records, as it is made, how many low bits hold its value. No fact rests on a flag, so
//! each one holds of the bits in the register even when the value is poison.

use super::{Dag, Node, Val};
use crate::ir::{Flags, Opcode};
use crate::support::TUNES;
use crate::support::{low_mask, sign_extend};

const UNKNOWN: u32 = u32::MAX / 4;

impl Dag<'_> {
    /// Every lane of `value` is zero above this many bits.
    pub fn width(&self, value: Val) -> u32 {
        self.widths(value)[0]
    }

    /// Every lane of `value` is the sign extension of this many bits.
    pub fn signed_width(&self, value: Val) -> u32 {
        self.widths(value)[1]
    }

    pub fn is_not_negative(&self, value: Val) -> bool {
        self.width(value) < self.ty(value).lane_bits()
    }

    #[inline(never)]
    fn widths(&self, value: Val) -> [u32; 2] {
        use Opcode::*;
        let node = self.node(value);
        let ty = self.ty(value);
        let bits = ty.lane_bits();
        match node.opcode {
            _ if value.result() == 0 => node
                .widths
                .map(|width| if width == u8::MAX { bits } else { width.into() }),
            UMulWide | SMulWide | UDivRem | SDivRem | Frexp | SinCos | Modf | Target
            | TargetOrdered => [bits; 2],
            Intrinsic | OrderedIntrinsic => [bits; 2],
            _ if ty.is_vector() => [bits, 1],
            _ => [1, 2],
        }
    }

    /// Keeps what was known of `original` for the parts that replace it, where it would be hard to
    /// infer again.
    pub(super) fn inherit_widths(&mut self, replacement: Val, original: &Node) {
        if let Some(join) = self.current.nodes.get_mut(replacement.index())
            && join.opcode == Opcode::Join
            && matches!(original.opcode, Opcode::ZExt | Opcode::SExt)
        {
            join.widths = [0, 1].map(|kind| join.widths[kind].min(original.widths[kind]));
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn infer_widths(&self, node: &Node) -> [u8; 2] {
        if !node.ty.is_int() {
            return [u8::MAX; 2];
        }
        let bits = node.ty.lane_bits();
        let [unsigned, signed] = self.bound_widths(node, bits);
        [unsigned.min(bits), signed.min(unsigned + 1).clamp(1, bits)]
            .map(|width| width.min(u8::MAX.into()) as u8)
    }

    fn bound_widths(&self, node: &Node, bits: u32) -> [u32; 2] {
        use Opcode::*;
        let [a, b, c] = node.args;
        match node.opcode {
            Const => return self.constant_widths(node, bits),
            Input => return [node.widths[0].into(), UNKNOWN],
            ICmp | FCmp | IsFpClass => {
                return if node.ty.is_vector() {
                    [UNKNOWN, 1]
                } else {
                    [1, 2]
                };
            }
            LoadZExt => return [node.memory_type().lane_bits(), UNKNOWN],
            LoadSExt => return [UNKNOWN, node.memory_type().lane_bits()],
            CtPop | Ctlz | Cttz if !node.flags().contains(Flags::NOT_ZERO) => {
                return [bits.ilog2() + 1, UNKNOWN];
            }
            Parity => return [1, 2],
            SCmp | UCmp => return [UNKNOWN, 2],
            SignMask => return [self.ty(a).lanes(), UNKNOWN],
            Join if node.inline_operands().len() == 1 => return self.widths(a),
            Join if TUNES && node.inline_operands().len() == 2 && !node.ty.is_vector() => {
                let is_sign_of_low = self.matches(b, AShr).is_some_and(|[shifted, amount, _]| {
                    shifted == a && self.number(amount) == Some((self.ty(a).bits() - 1).into())
                });
                return match self.number(b) {
                    Some(0) => [self.width(a), UNKNOWN],
                    _ if is_sign_of_low => [UNKNOWN, self.signed_width(a)],
                    _ => [UNKNOWN; 2],
                };
            }
            Load | CallResult | Undef | Global | SlotAddress | Freeze => return [UNKNOWN; 2],
            // The lanes that a cast does not fill may hold anything.
            ZExt | SExt | Trunc if self.ty(a).lanes() < node.ty.lanes() => return [UNKNOWN; 2],
            _ => {}
        }
        let [ua, sa] = self.widths(a);
        let [ub, sb] = self.widths(b);
        let amount = || {
            self.number(b)
                .filter(|&amount| amount < bits.into())
                .map(|amount| amount as u32)
        };
        match node.opcode {
            And => [ua.min(ub), sa.max(sb)],
            Or | Xor | UMax | SMin | SMax | Concat => [ua.max(ub), sa.max(sb)],
            UMin => [ua.min(ub), sa.max(sb)],
            Add => [ua.max(ub) + 1, sa.max(sb) + 1],
            Sub if ua == 0 && ub <= 1 => [UNKNOWN, 1],
            Sub => [UNKNOWN, sa.max(sb) + 1],
            Mul => [ua + ub, sa + sb],
            UDiv | UDivRem | USubSat => [ua, UNKNOWN],
            URem => [ua.min(ub), UNKNOWN],
            Shl | ShlBy => amount().map_or([UNKNOWN; 2], |amount| [ua + amount, sa + amount]),
            LShr | LShrBy | AShr | AShrBy if amount().is_none() && self.may_shift_left(node) => {
                [UNKNOWN; 2]
            }
            LShr | LShrBy => [ua.saturating_sub(amount().unwrap_or(0)), UNKNOWN],
            AShr | AShrBy => [if ua < bits { ua } else { UNKNOWN }, sa]
                .map(|w| w.saturating_sub(amount().unwrap_or(0))),
            Select => [ub.max(self.width(c)), sb.max(self.signed_width(c))],
            // An index out of range may pick the padding after the last lane.
            ExtractLane if !self.is_constant(b) => [self.ty(a).lane_bits(), UNKNOWN],
            ZExt | ExtractLane if bits > self.ty(a).lane_bits() => [ua, UNKNOWN],
            SExt => [if self.is_not_negative(a) { ua } else { UNKNOWN }, sa],
            Trunc | Splat | Subvector | ExtractLane => [ua, sa],
            // The pieces of a lane that is all ones or zero are so too.
            Bitcast if cfg!(feature = "simd") && sa == 1 && self.ty(a).bits() == node.ty.bits() => {
                [
                    UNKNOWN,
                    if self.ty(a).lane_bits().is_multiple_of(bits) {
                        1
                    } else {
                        UNKNOWN
                    },
                ]
            }
            SExtInReg => [UNKNOWN, node.detail()],
            _ => [UNKNOWN; 2],
        }
    }

    /// Whether a right shift could move bits the other way. Some instructions read their amount as
    /// signed, so that one out of range reverses them. The result is then poison, but no fact about
    /// it may be false.
    fn may_shift_left(&self, shift: &Node) -> bool {
        let is_in_range = self.width(shift.args[1]) <= shift.ty.lane_bits().ilog2();
        !is_in_range && (shift.ty.is_vector() || self.legality.description.has_signed_shift_amounts)
    }

    fn constant_widths(&self, node: &Node, bits: u32) -> [u32; 2] {
        if bits <= 64 && !node.ty.is_vector() {
            let signed = sign_extend(node.aux, bits);
            return [
                64 - node.aux.leading_zeros(),
                65 - (signed ^ signed >> 63).leading_zeros(),
            ];
        }
        let words = self.words(node);
        if bits > 64 {
            let top = words
                .iter()
                .rposition(|&word| word != 0)
                .filter(|_| !node.ty.is_vector());
            return [
                top.map_or(UNKNOWN, |top| 64 * top as u32 + words[top].ilog2() + 1),
                UNKNOWN,
            ];
        }
        let mut ones = 0;
        let mut changes = 0;
        for lane in 0..node.ty.lanes() {
            let number = crate::ir::eval::bits::field(words, lane * bits, bits);
            let signed = sign_extend(number, bits);
            ones |= number;
            changes |= signed ^ signed >> 63;
        }
        [64 - ones.leading_zeros(), 65 - changes.leading_zeros()]
    }

    /// The bits that may be one in some lane of `value`, whose lanes have at most 64.
    pub fn possible_ones(&self, value: Val) -> u64 {
        let node = self.node(value);
        let pattern = match (node.opcode, self.number(node.args[1])) {
            (Opcode::Const, _) => self.number(value).unwrap_or(u64::MAX),
            (Opcode::And, Some(mask)) => mask,
            // A larger amount gives poison, whose bits are whatever the instruction leaves.
            (Opcode::Shl, Some(amount)) if amount < node.ty.lane_bits().min(64).into() => {
                u64::MAX << amount
            }
            (Opcode::Mul, Some(factor @ 1..)) => u64::MAX << factor.trailing_zeros(),
            _ => u64::MAX,
        };
        pattern & low_mask(self.width(value))
    }
}
