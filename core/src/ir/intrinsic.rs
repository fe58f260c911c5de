//! Operations that a target declares in its rules.

use super::{Builder, Opcode, Type, UNDEFINED_LANE, Value};
use crate::error::Result;
use crate::{ensure, fault};

/// The most lanes of an intrinsic that is a shuffle.
const SHUFFLED_LANES: usize = 16;

/// An operation of one target. [`Target::intrinsic`](crate::Target::intrinsic) finds one by its
/// name.
#[derive(Debug)]
pub struct Intrinsic {
    /// Without `llvm.`.
    #[doc(hidden)]
    pub name: &'static str,
    /// Its place in the target's table, under a hash of its name that tells it from another
    /// target's.
    #[doc(hidden)]
    pub id: u32,
    /// `Intrinsic`, `OrderedIntrinsic`, or the common operation that it is another name for.
    #[doc(hidden)]
    pub opcode: Opcode,
    #[doc(hidden)]
    pub result: Type,
    #[doc(hidden)]
    pub params: &'static [Type],
    /// The registers that its rule expects the parameters to fill.
    #[doc(hidden)]
    pub parts: u8,
    /// The feature bits that must be on.
    #[doc(hidden)]
    pub needs: u32,
    #[doc(hidden)]
    pub program: Program,
    #[doc(hidden)]
    pub particulars: Particulars,
}

/// The part of an intrinsic's declaration that only a build with the `intrinsics` feature holds.
#[derive(Clone, Copy, Debug)]
pub struct Particulars {
    /// The bits of [`Legality::extensions`](crate::target::legality::Legality) that must be on.
    #[cfg(feature = "intrinsics")]
    pub(crate) extensions: u16,
    /// A bit for the result and then for each parameter: whether it is an integer that the rule has
    /// in a float register.
    #[cfg(feature = "intrinsics")]
    pub(crate) floating: u8,
    /// A rule to try first, with the feature bits that it needs.
    #[cfg(feature = "intrinsics")]
    pub(crate) preferred: Option<(u16, Program)>,
}

impl Particulars {
    pub const NONE: Self = Self::new(0, 0, None);

    #[allow(unused_variables, reason = "without the feature there is no field")]
    pub const fn new(extensions: u16, floating: u8, preferred: Option<(u16, Program)>) -> Self {
        Self {
            #[cfg(feature = "intrinsics")]
            extensions,
            #[cfg(feature = "intrinsics")]
            floating,
            #[cfg(feature = "intrinsics")]
            preferred,
        }
    }
}

/// Where the steps of one selection rule lie in its target's rule table. Most rules differ only in
/// their instruction, so they share their steps.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// The first of the steps that match the pattern.
    pub checks: u16,
    /// The first of the steps that write instructions.
    pub actions: u16,
    /// The opcode of the first instruction that the rule writes.
    pub instruction: u16,
}

impl Intrinsic {
    /// Searches a table that is sorted by name.
    #[doc(hidden)]
    pub fn named(table: &'static [Self], name: &[u8]) -> Option<&'static Self> {
        let name = name.strip_prefix(b"llvm.")?;
        table
            .binary_search_by(|each| each.name.as_bytes().cmp(name))
            .ok()
            .map(|position| &table[position])
    }

    pub(crate) fn with_id(table: &'static [Self], id: u32) -> Result<&'static Self> {
        let found = table
            .get(usize::from(id as u16))
            .filter(|found| found.id == id);
        found.ok_or(fault!(Unsupported, "an intrinsic is of another target"))
    }
}

impl Builder<'_> {
    /// Applies an operation of the target that the function is to be compiled for.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn intrinsic(&mut self, intrinsic: &Intrinsic, arguments: &[Value]) -> Value {
        let Intrinsic {
            opcode,
            result,
            params,
            id,
            ..
        } = *intrinsic;
        self.attempt(Value::NONE, |builder| {
            let agree = arguments
                .iter()
                .map(|&argument| builder.type_of(argument))
                .eq(params.iter().copied());
            ensure!(
                agree,
                Invalid,
                "an intrinsic has other arguments than it takes"
            );
            match (opcode, arguments) {
                (Opcode::Intrinsic | Opcode::OrderedIntrinsic, _) => {
                    let inst = builder.function.make_inst(opcode, result, arguments, id)?;
                    builder.append(inst)
                }
                (Opcode::Shuffle, [first, second, lanes @ ..]) => {
                    builder.shuffle_by_arguments(*first, *second, lanes)
                }
                _ => Ok(builder.instruction(opcode, result, arguments, 0)),
            }
        })
    }

    fn shuffle_by_arguments(
        &mut self,
        first: Value,
        second: Value,
        lanes: &[Value],
    ) -> Result<Value> {
        let mut mask = [UNDEFINED_LANE; SHUFFLED_LANES];
        let choices = 2 * u64::from(self.type_of(first).lanes());
        for (place, &lane) in mask.iter_mut().zip(lanes) {
            if self.function.inst(lane).opcode() != Opcode::Undef {
                let source = self
                    .function
                    .small_constant(lane)
                    .filter(|&source| source < choices);
                *place = source.ok_or(fault!(
                    Invalid,
                    "a shuffle picks a lane that its operands lack"
                ))? as u16;
            }
        }
        Ok(self.shuffle(first, second, &mask[..lanes.len().min(SHUFFLED_LANES)]))
    }
}
