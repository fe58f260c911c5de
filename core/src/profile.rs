//! What a kernel asks of its code beyond the C ABI.

use core::ops::BitOr;

use crate::ir::Attributes;
use crate::mir::{Reg, RegSet, RegisterFile};
use crate::{Error, Phase, fault};

/// Restrictions and hardening for every function that a target compiles. Combine them with `|`, and give them to the
/// target's `with_profile`, which names any that it does not have.
// From the bottom: the options in the order of `NAMES`, a bit for each interval between probes, and one for each register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile(u64);

const NAMES: &str = "soft-float noimplicitfloat noredzone frame-pointer frame-pointer probe-stack code-model=kernel \
    code-model=large landing-pads shadow-stack sign-return-address sign-return-address sign-return-address-key retpoline \
    retpoline-external-thunk fn_ret_thunk_extern indirect_branch_cs_prefix";
/// The bit of an interval is this far above its logarithm.
const INTERVAL_SHIFT: u32 = 8;
/// Logarithms. A function may push a few hundred bytes between probes, and any more than 8 MiB is no guard.
const SHORTEST_INTERVAL: u32 = 10;
const LONGEST_INTERVAL: u32 = 23;
const INTERVALS: u32 = u32::MAX << (SHORTEST_INTERVAL + INTERVAL_SHIFT);

impl Profile {
    /// Ordinary code.
    pub const NONE: Self = Self(0);
    /// No float or vector register is touched. Floats travel as integers and compute by calls: the soft-float ABI.
    pub const GENERAL_REGISTERS: Self = Self(1);
    /// Float and vector registers serve only floats and vectors, and not copies or bit counts.
    pub const NO_IMPLICIT_FLOAT: Self = Self(1 << 1);
    /// Nothing lies below the stack pointer, where an interrupt would overwrite it.
    pub const NO_RED_ZONE: Self = Self(1 << 2);
    /// Every function keeps a frame pointer.
    pub const FRAME_POINTERS: Self = Self(1 << 3);
    /// Every function that calls keeps one.
    pub const NON_LEAF_FRAME_POINTERS: Self = Self(1 << 4);
    /// A growing stack touches each page, so that it cannot step over a guard.
    pub const STACK_PROBES: Self = Self(1 << 5);
    /// x86-64: static code and data lie in the highest 2 GiB of memory.
    pub const KERNEL_MODEL: Self = Self(1 << 6);
    /// Symbols lie anywhere. A function's constants must still be near its text.
    pub const LARGE_MODEL: Self = Self(1 << 7);
    /// Every target of an indirect branch starts with `endbr64` or `bti`.
    pub const LANDING_PADS: Self = Self(1 << 8);
    /// Every return matches its call, as the processor's shadow stack demands.
    pub const SHADOW_STACK: Self = Self(1 << 9);
    /// AArch64: a function that saves its return address signs it.
    pub const SIGN_NON_LEAF: Self = Self(1 << 10);
    /// AArch64: every function signs its return address.
    pub const SIGN_ALL: Self = Self(1 << 11);
    /// AArch64: signs with the B key, and not the A key.
    pub const B_KEY: Self = Self(1 << 12);
    /// x86-64: indirect calls and jumps are retpolines, in line, and switches have no tables.
    pub const RETPOLINE: Self = Self(1 << 13);
    /// x86-64: the same, through the caller's `__x86_indirect_thunk_r11`.
    pub const EXTERNAL_RETPOLINE: Self = Self(1 << 14);
    /// x86-64: a return jumps to the caller's `__x86_return_thunk`.
    pub const RETURN_THUNK: Self = Self(1 << 15);
    /// x86-64: a branch to the external retpoline has a `cs` prefix, which leaves room to patch it.
    pub const THUNK_PREFIX: Self = Self(1 << 16);

    /// What suits any kernel on x86-64 or AArch64, and needs nothing of it: general registers, no red zone, frame
    /// pointers, stack probes and landing pads.
    pub const KERNEL: Self = Self::GENERAL_REGISTERS
        .with(Self::NO_RED_ZONE)
        .with(Self::FRAME_POINTERS)
        .with(Self::STACK_PROBES)
        .with(Self::LANDING_PADS);

    /// Code never writes the general register that instructions encode as `number`, such as 28 for `x28`.
    pub const fn reserving(number: u8) -> Self {
        // No target can spare the last.
        Self(1 << (32 + if number < 31 { number } else { 31 }))
    }

    /// Stack probes, if there are any, are at most `bytes` apart in place of 4,096. The least is 1,024.
    pub const fn probing_every(bytes: u32) -> Self {
        let logarithm = match (bytes | 1).ilog2() {
            ..SHORTEST_INTERVAL => SHORTEST_INTERVAL - 1,
            LONGEST_INTERVAL.. => LONGEST_INTERVAL,
            logarithm => logarithm,
        };
        Self(1 << (logarithm + INTERVAL_SHIFT))
    }

    /// `|`, for constants.
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// All that is not in `other`.
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether anything of `other` is in it.
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

#[doc(hidden)]
impl Profile {
    pub const CODE_MODELS: Self = Self::KERNEL_MODEL.with(Self::LARGE_MODEL);
    pub const SIGNING: Self = Self::SIGN_NON_LEAF.with(Self::SIGN_ALL);
    pub const RETPOLINES: Self = Self::RETPOLINE.with(Self::EXTERNAL_RETPOLINE);
    /// What every target that takes a profile has.
    pub const COMMON: Self = Self(INTERVALS as u64)
        .with(Self::KERNEL)
        .with(Self::NO_IMPLICIT_FLOAT)
        .with(Self::NON_LEAF_FRAME_POINTERS)
        .with(Self::LARGE_MODEL)
        .with(Self::SHADOW_STACK);

    /// Reserves the registers whose numbers are the one bits of `numbers`.
    pub const fn reserving_all(numbers: u32) -> Self {
        Self((numbers as u64) << 32)
    }

    pub const fn reserved(self) -> RegSet {
        RegSet::in_bank(0, (self.0 >> 32) as u32)
    }

    /// The lowest general register among `numbers` that is not reserved, or else the lowest.
    pub fn first_free(self, numbers: u32) -> Reg {
        let free = numbers & !(self.0 >> 32) as u32;
        Reg(if free == 0 { numbers } else { free }.trailing_zeros() as u8)
    }

    pub fn probe_interval(self) -> u32 {
        match self.0 as u32 & INTERVALS {
            0 => 4096,
            asked => 1 << (asked.trailing_zeros() - INTERVAL_SHIFT),
        }
    }

    /// Fails with the name of the first thing that is not in `offered`.
    pub fn check(self, offered: Self, registers: &RegisterFile) -> Result<(), Error> {
        let (fault, name) = match self.without(offered).0.trailing_zeros() {
            64 => return Ok(()),
            bit @ 32.. => {
                (fault!(Unsupported, "the target cannot reserve a register"), registers.name(Reg(bit as u8 - 32)))
            }
            bit => (
                fault!(Unsupported, "the target lacks an option"),
                NAMES.split(' ').nth(bit as usize).unwrap_or("this stack-probe-size"),
            ),
        };
        Err(fault.during(Phase::Build).about(name))
    }

    /// Makes a function follow the profile.
    pub(crate) fn impose_on(self, attributes: &mut Attributes) {
        attributes.frame_pointer |= self.has(Self::FRAME_POINTERS);
        attributes.frame_pointer_unless_leaf |= self.has(Self::NON_LEAF_FRAME_POINTERS);
        attributes.no_red_zone |= self.has(Self::NO_RED_ZONE);
        attributes.probe_stack |= self.has(Self::STACK_PROBES);
        attributes.no_jump_tables |= self.has(Self::RETPOLINES);
        attributes.profile = self;
    }
}

impl BitOr for Profile {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}
