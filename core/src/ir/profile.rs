//! What a kernel asks of its code beyond the C ABI.
//!
//! A [`Profile`] is a set of options. A target lists those that it has, and any other is an error
//! that names it, so that no request for hardening is ever dropped.

use core::ops::BitOr;

use super::{Attributes, StackProtector};

/// Restrictions and hardening for every function that a target compiles. Combine them with `|`, and
/// give them to the target's `with_profile`, which names any that it does not have.
///
/// Without any option, code uses neither a red zone nor vector registers for integer work, since
/// either would corrupt a kernel. [`RED_ZONE`](Self::RED_ZONE) and
/// [`IMPLICIT_FLOAT`](Self::IMPLICIT_FLOAT) permit them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// A bit for each option, in the order of `NAMES`.
    options: u32,
    /// Each interval between stack probes that was asked for. They are powers of two, so each has a
    /// bit of its own.
    intervals: u32,
    /// A bit for each general register that code must not write.
    reserved: u32,
}

const NAMES: &str = "soft-float noimplicitfloat noredzone frame-pointer frame-pointer probe-stack code-model=kernel \
    code-model=large landing-pads shadow-stack sign-return-address sign-return-address sign-return-address-key retpoline \
    retpoline-external-thunk fn_ret_thunk_extern indirect_branch_cs_prefix red-zone implicit-float kernel-extras \
    sspstrong sspreq code-model=medium";
/// A function may push a few hundred bytes between probes, and any more than 8 MiB is no guard.
const SHORTEST_INTERVAL: u32 = 1 << 10;
const LONGEST_INTERVAL: u32 = 1 << 23;

impl Profile {
    /// No option.
    pub const NONE: Self = Self {
        options: 0,
        intervals: 0,
        reserved: 0,
    };
    /// No float or vector register is touched. Floats travel as integers and compute by calls: the
    /// soft-float ABI.
    pub const GENERAL_REGISTERS: Self = Self::option(0);
    /// Float and vector registers serve only floats and vectors, and not copies or bit counts. This
    /// is the default, so it only overrules [`IMPLICIT_FLOAT`](Self::IMPLICIT_FLOAT).
    pub const NO_IMPLICIT_FLOAT: Self = Self::option(1);
    /// Nothing lies below the stack pointer, where an interrupt would overwrite it. This is the
    /// default, so it only overrules [`RED_ZONE`](Self::RED_ZONE).
    pub const NO_RED_ZONE: Self = Self::option(2);
    /// Every function keeps a frame pointer.
    pub const FRAME_POINTERS: Self = Self::option(3);
    /// Every function that calls keeps one.
    pub const NON_LEAF_FRAME_POINTERS: Self = Self::option(4);
    /// A growing stack touches each page, so that it cannot step over a guard.
    pub const STACK_PROBES: Self = Self::option(5);
    /// x86-64: static code and data lie in the highest 2 GiB of memory.
    pub const KERNEL_MODEL: Self = Self::option(6);
    /// Symbols lie anywhere. A function's constants must still be near its text.
    pub const LARGE_MODEL: Self = Self::option(7);
    /// Every target of an indirect branch starts with `endbr64` or `bti`.
    pub const LANDING_PADS: Self = Self::option(8);
    /// Every return matches its call, as the processor's shadow stack demands.
    pub const SHADOW_STACK: Self = Self::option(9);
    /// AArch64: a function that saves its return address signs it.
    pub const SIGN_NON_LEAF: Self = Self::option(10);
    /// AArch64: every function signs its return address.
    pub const SIGN_ALL: Self = Self::option(11);
    /// AArch64: signs with the B key, and not the A key.
    pub const B_KEY: Self = Self::option(12);
    /// x86-64: indirect calls and jumps are retpolines, in line, and switches have no tables.
    pub const RETPOLINE: Self = Self::option(13);
    /// x86-64: the same, through the caller's `__x86_indirect_thunk_r11`.
    pub const EXTERNAL_RETPOLINE: Self = Self::option(14);
    /// x86-64: a return jumps to the caller's `__x86_return_thunk`.
    pub const RETURN_THUNK: Self = Self::option(15);
    /// x86-64: a branch to the external retpoline has a `cs` prefix, which leaves room to patch it.
    pub const THUNK_PREFIX: Self = Self::option(16);
    /// A function that makes no calls may keep 128 bytes below the stack pointer on x86-64, as user
    /// programs do. AArch64 has no red zone, so there it changes nothing.
    pub const RED_ZONE: Self = Self::option(17);
    /// Copies, fills and bit counts may borrow vector registers, as in user programs.
    pub const IMPLICIT_FLOAT: Self = Self::option(18);
    /// What a kernel needs on the one target only. On AArch64 that is strict alignment and
    /// [`SIGN_NON_LEAF`](Self::SIGN_NON_LEAF), and on x86-64 it is nothing.
    pub const KERNEL_EXTRAS: Self = Self::option(19);
    /// Every function that could overflow a stack slot has a [stack
    /// protector](crate::StackProtector::Strong). Every target has this option and the next.
    pub const STACK_PROTECTOR: Self = Self::option(20);
    /// Every function has one.
    pub const STACK_PROTECTOR_ALL: Self = Self::option(21);

    /// RISC-V's `medany`: static code reaches symbols within 2 GiB of itself, and not only those
    /// within 2 GiB of address zero.
    pub const MEDIUM_MODEL: Self = Self::option(22);

    /// What suits any kernel on x86-64 or AArch64, and needs nothing of it: general registers, no
    /// red zone, frame pointers, stack probes, landing pads and the target's
    /// [extras](Self::KERNEL_EXTRAS). On each target it gives what that target's `KERNEL` constant
    /// does.
    pub const KERNEL: Self = Self::GENERAL_REGISTERS
        .with(Self::NO_RED_ZONE)
        .with(Self::FRAME_POINTERS)
        .with(Self::STACK_PROBES)
        .with(Self::LANDING_PADS)
        .with(Self::KERNEL_EXTRAS);

    const fn option(position: u32) -> Self {
        Self {
            options: 1 << position,
            ..Self::NONE
        }
    }

    /// Code never writes the general register that instructions encode as `number`, such as 28 for
    /// `x28`.
    pub const fn reserving(number: u8) -> Self {
        // No target can spare the last.
        Self::reserving_all(1 << if number < 31 { number } else { 31 })
    }

    /// Stack probes, if there are any, are at most `bytes` apart in place of 4,096. The least is
    /// 1,024.
    pub const fn probing_every(bytes: u32) -> Self {
        // An interval that is too short stays so, and no target offers it.
        let interval = if bytes < LONGEST_INTERVAL {
            1 << (bytes | 1).ilog2()
        } else {
            LONGEST_INTERVAL
        };
        Self {
            intervals: interval,
            ..Self::NONE
        }
    }

    /// `|`, for constants.
    pub const fn with(self, other: Self) -> Self {
        Self {
            options: self.options | other.options,
            intervals: self.intervals | other.intervals,
            reserved: self.reserved | other.reserved,
        }
    }

    /// All that is not in `other`.
    pub const fn without(self, other: Self) -> Self {
        Self {
            options: self.options & !other.options,
            intervals: self.intervals & !other.intervals,
            reserved: self.reserved & !other.reserved,
        }
    }

    /// Whether anything of `other` is in it.
    pub const fn has(self, other: Self) -> bool {
        self.options & other.options != 0
            || self.intervals & other.intervals != 0
            || self.reserved & other.reserved != 0
    }
}

#[doc(hidden)]
impl Profile {
    pub const CODE_MODELS: Self = Self::KERNEL_MODEL
        .with(Self::MEDIUM_MODEL)
        .with(Self::LARGE_MODEL);
    pub const SIGNING: Self = Self::SIGN_NON_LEAF.with(Self::SIGN_ALL);
    pub const RETPOLINES: Self = Self::RETPOLINE.with(Self::EXTERNAL_RETPOLINE);
    pub const THUNKS: Self = Self::RETPOLINES.with(Self::RETURN_THUNK);
    /// What LLVM IR permits, unless a function's attributes say otherwise.
    pub const USER_SPACE: Self = Self::RED_ZONE.with(Self::IMPLICIT_FLOAT);
    /// What every target has.
    pub const STACK_PROTECTORS: Self = Self::STACK_PROTECTOR.with(Self::STACK_PROTECTOR_ALL);
    /// What x86-64 and AArch64 both have.
    pub const COMMON: Self = Self {
        intervals: !(SHORTEST_INTERVAL - 1),
        ..Self::USER_SPACE
    }
    .with(Self::KERNEL)
    .with(Self::STACK_PROTECTORS)
    .with(Self::NO_IMPLICIT_FLOAT)
    .with(Self::NON_LEAF_FRAME_POINTERS)
    .with(Self::LARGE_MODEL)
    .with(Self::SHADOW_STACK);

    /// Reserves the registers whose numbers are the one bits of `numbers`.
    pub const fn reserving_all(numbers: u32) -> Self {
        Self {
            reserved: numbers,
            ..Self::NONE
        }
    }

    /// What a target follows when it is asked for this profile: all that is not permitted is
    /// forbidden.
    pub const fn with_defaults(self) -> Self {
        let red_zone = if self.has(Self::RED_ZONE) {
            Self::NONE
        } else {
            Self::NO_RED_ZONE
        };
        let implicit_float = if self.has(Self::IMPLICIT_FLOAT) {
            Self::NONE
        } else {
            Self::NO_IMPLICIT_FLOAT
        };
        self.with(red_zone).with(implicit_float)
    }

    /// As stored code has it.
    pub(crate) const fn words(self) -> [u32; 3] {
        let Self {
            options,
            intervals,
            reserved,
        } = self;
        [options, intervals, reserved]
    }

    pub fn probe_interval(self) -> u32 {
        if self.intervals == 0 {
            4096
        } else {
            1 << self.intervals.trailing_zeros()
        }
    }

    /// A bit for each general register that code must not write.
    pub(crate) const fn reserved_numbers(self) -> u32 {
        self.reserved
    }

    /// The name of the first option, if it has any apart from reserved registers.
    pub(crate) fn first_option(self) -> Option<&'static str> {
        if self.options == 0 && self.intervals == 0 {
            return None;
        }
        let name = NAMES.split(' ').nth(self.options.trailing_zeros() as usize);
        name.or((self.intervals != 0).then_some("this stack-probe-size"))
    }

    /// Makes a function follow the profile.
    pub(crate) fn impose_on(self, attributes: &mut Attributes) {
        attributes.frame_pointer |= self.has(Self::FRAME_POINTERS);
        attributes.frame_pointer_unless_leaf |= self.has(Self::NON_LEAF_FRAME_POINTERS);
        attributes.no_red_zone |= self.has(Self::NO_RED_ZONE);
        attributes.probe_stack |= self.has(Self::STACK_PROBES);
        attributes.no_jump_tables |= self.has(Self::RETPOLINES);
        if self.has(Self::STACK_PROTECTOR_ALL) {
            attributes.stack_protector = StackProtector::Always;
        } else if self.has(Self::STACK_PROTECTOR) {
            attributes.stack_protector = attributes.stack_protector.max(StackProtector::Strong);
        }
        attributes.profile = self;
        if attributes.extensions().is_naked {
            attributes.frame_pointer = false;
            attributes.frame_pointer_unless_leaf = false;
            attributes.stack_protector = StackProtector::Never;
            attributes.profile = self.without(Self::SIGNING);
        }
    }
}

impl BitOr for Profile {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}
