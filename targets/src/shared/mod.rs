//! What several targets need, and the core does not.

#![allow(
    dead_code,
    unused_macros,
    reason = "a build may have any set of targets, and each uses only a part"
)]

pub mod arm;
#[cfg(feature = "intrinsics")]
pub mod extensions;
pub mod preserve_none;
pub mod stack;

use core::fmt;

use dagling_core::mir::{Address, Anchor, Reg};
use dagling_core::target::legality::Legality;
use dagling_core::{Function, Param, Profile};

/// What keeps x86-64 and AArch64 code to the float ABI of this program.
pub const HOST_PROFILE: Profile = if cfg!(dagling_host_floats = "soft") {
    Profile::GENERAL_REGISTERS
} else {
    Profile::NONE
};

/// Declares the module `rules`, with what `rulegen` makes of the `rules/` folder of `$target`.
///
/// The Rust expressions in the rules see the IR's names, the target's `encoding` and `features`,
/// and whatever the module's body imports.
macro_rules! include_rules {
    ($target:literal, mod rules { $($import:item)* }) => {
        #[allow(clippy::all, dead_code, unused_imports)]
        mod rules {
            use dagling_core::ir::*;
            use dagling_core::mir::{Header, Role};
            use dagling_core::target::legality::Types;
            use dagling_core::target::patterns::{CARRY_IN_FLAGS, Rule, RuleSet, RuleTable, Step};

            use super::encoding::*;
            use super::features::*;
            use super::predicates;
            $($import)*

            include!(concat!(env!("OUT_DIR"), "/", $target, ".rs"));
        }
    };
}

/// `$made`, which is a target or an error. With the `intrinsics` feature, it gets `$extensions`.
macro_rules! with_extensions {
    ($made:expr, $extensions:expr) => {{
        let made: Result<Self, Error> = $made;
        #[cfg(feature = "intrinsics")]
        let made = made.map(|mut target| {
            target.legality.extensions = $extensions;
            target
        });
        made
    }};
}

/// The `$bits` of each feature that Rust calls `$name` and that this program was built with.
macro_rules! host_features {
    ($($name:literal => $bits:expr),* $(,)?) => {
        0 $(| if cfg!(target_feature = $name) { $bits } else { 0 })*
    };
}

/// Declares the static `$name`, with the legality rules in `$scalar` and, under the `simd` feature,
/// those in `$vector`.
macro_rules! legality_rules {
    ($name:ident = $scalar:expr, $vector:expr) => {
        #[cfg(feature = "simd")]
        static $name: [Rule; $scalar.len() + $vector.len()] = Rule::joined($scalar, $vector);
        #[cfg(not(feature = "simd"))]
        static $name: [Rule; $scalar.len()] = Rule::joined($scalar, &[]);
    };
}

/// Starts the `Debug` text of the target `name`.
pub fn debug_target<'a, 'f>(
    f: &'a mut fmt::Formatter<'f>,
    name: &str,
    legality: &Legality,
) -> fmt::DebugStruct<'a, 'f> {
    let mut text = f.debug_struct(name);
    text.field("features", &legality.features)
        .field("profile", &legality.profile);
    text
}

/// Whether a vector is a parameter or a result of `function`, or of something that it calls.
pub fn passes_vectors(function: &Function<'_>) -> bool {
    let is_vector = |param: &Param| param.ty().is_vector();
    let mut signatures = function.signatures();
    signatures.any(|each| each.params.iter().chain(each.results).any(is_vector))
}

/// The address `base + offset`.
#[inline]
pub const fn based(base: Reg, offset: i32) -> Address<Reg> {
    Address {
        base: Some(base),
        ..Address::at(Anchor::None, offset)
    }
}

/// The address `base + (index << shift)`.
#[inline]
pub const fn indexed(base: Reg, index: Reg, shift: u8) -> Address<Reg> {
    Address {
        index: Some(index),
        shift,
        ..based(base, 0)
    }
}
