//! Debug information and stack maps, as the builder receives them.
//!
//! They lie in a list beside the instructions and not within them, so a function without any pays
//! nothing. No phase reads them to decide anything, so they cannot change the code.

use super::{Builder, ConventionKind, Function, Inst, Opcode, Signature, TailCall, Type, Value};
use crate::arena::List;
use crate::error::Result;
use crate::support::{DEBUGS, DebugOnly};
use crate::{ensure, limits};

/// Some bits of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub start: u32,
    pub end: u32,
}

impl Extent {
    pub const WHOLE: Self = Self {
        start: 0,
        end: u32::MAX,
    };

    pub const fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// Says what a variable holds.
#[derive(Clone, Copy)]
pub struct Note {
    /// The instruction that it goes before. Without one, `value` is the variable's slot throughout
    /// the function.
    pub before: Value,
    pub variable: u32,
    pub extent: Extent,
    /// None if it is unknown.
    pub value: Value,
    /// Comes back in the table. Notes with different tags never count as the same.
    pub tag: u32,
}

impl Note {
    /// Added to the tag of a variable that lay in a slot, in the notes that give its values once the
    /// optimizer has removed that.
    pub const OUT_OF_SLOT: u32 = 1 << 31;
}

#[derive(Clone, Copy)]
pub(crate) enum Annotation {
    /// The source of the instructions from `first` on.
    Source {
        first: Value,
        source: u32,
    },
    /// The instructions from `first` on stand in for `original`.
    Expansion {
        first: Value,
        original: Value,
    },
    Note(Note),
    /// `value` reads the live values. A patchpoint has a call site, and its callee and arguments
    /// come before those.
    Site {
        value: Value,
        id: u64,
        bytes: u32,
        call: Option<u32>,
    },
}

/// Those of each kind are in the order of their instructions.
pub(crate) type Annotations<'a> = DebugOnly<List<'a, Annotation>>;

/// The detail of a site's instruction, which is no intrinsic's id.
pub(crate) const SITE: u32 = u32::MAX;

impl Function<'_> {
    fn annotate(&mut self, annotation: Annotation) -> Result {
        if !self.annotations.is_some() {
            self.annotations = DebugOnly::new(Some(List::new(self.region)));
        }
        self.annotations
            .get_mut()
            .map_or(Ok(()), |list| list.push(annotation).map(drop))
    }

    /// Gives the source of `original` to the instructions that were added since there were `count`.
    #[inline]
    pub(crate) fn inherit_source(&mut self, count: usize, original: Value) -> Result {
        if !self.annotations.is_some() || count == self.value_count() {
            return Ok(());
        }
        self.annotate(Annotation::Expansion {
            first: Value(count as u32),
            original,
        })
    }

    /// Replaces each value that a note names by `map` of it.
    #[inline]
    pub(crate) fn map_noted_values(&mut self, map: impl Fn(Value) -> Value) {
        let Some(list) = self.annotations.get_mut() else {
            return;
        };
        for index in 0..list.len() {
            if let Annotation::Note(Note { value, .. }) = &mut list[index] {
                *value = map(*value);
            }
        }
    }
}

/// What a front end that reads debug information needs. Unstable.
#[doc(hidden)]
impl Builder<'_> {
    pub fn next_value(&self) -> Value {
        Value(self.function.value_count() as u32)
    }

    #[cfg_attr(debug_assertions, track_caller)]
    pub fn source_from(&mut self, first: Value, source: Option<u32>) {
        let source = source.unwrap_or(NO_SOURCE);
        self.attempt((), |builder| {
            builder
                .function
                .annotate(Annotation::Source { first, source })
        });
    }

    #[cfg_attr(debug_assertions, track_caller)]
    pub fn note(&mut self, note: Note) {
        self.attempt((), |builder| {
            builder.function.annotate(Annotation::Note(note))
        });
    }

    /// A patchpoint if it has a `call`, and else a stack map.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn site(
        &mut self,
        id: u64,
        bytes: u32,
        call: Option<(Value, &Signature<'_>)>,
        all: [&[Value]; 2],
    ) -> Value {
        self.attempt(Value::NONE, |builder| {
            let [arguments, live] = all;
            ensure!(DEBUGS, Unsupported, "stack maps need the `debug` feature");
            ensure!(
                bytes <= limits::SITE_BYTES,
                Limit,
                "a stack map or a patchpoint passes the limit of 1 MiB"
            );
            ensure!(
                live.len() <= limits::LIVE_VALUES as usize,
                Limit,
                "a site passes the limit of 65,535 live values"
            );
            let is_value = |&value: &Value| builder.type_of(value) != Type::VOID;
            ensure!(
                live.iter().all(is_value),
                Invalid,
                "a live value is not of this function"
            );
            let mut ty = Type::VOID;
            let mut site = None;
            if let Some((callee, signature)) = call {
                let types = arguments.iter().map(|&argument| builder.type_of(argument));
                let agree = types.eq(signature.params.iter().map(|param| param.ty()));
                ensure!(
                    agree,
                    Invalid,
                    "a call's arguments are not those of its signature"
                );
                ensure!(
                    builder.type_of(callee) == Type::PTR,
                    Invalid,
                    "a callee is not a pointer"
                );
                ensure!(
                    signature.results.len() <= 1,
                    Unsupported,
                    "a patchpoint has more than one result"
                );
                ensure!(
                    signature.convention.kind() == ConventionKind::Ordinary,
                    Unsupported,
                    "a patchpoint cannot have this calling convention"
                );
                signature.verify()?;
                let stored = builder.function.add_signature(signature, TailCall::Never)?;
                site = Some(builder.function.calls.push(stored)?);
                ty = signature
                    .results
                    .first()
                    .map_or(Type::VOID, |result| result.ty());
            }
            let operands = || {
                call.iter()
                    .map(|(callee, _)| callee)
                    .chain(arguments)
                    .chain(live)
            };
            let function = &mut builder.function;
            let span = function.values.filled(operands().count(), Value::NONE)?;
            function.values[span]
                .iter_mut()
                .zip(operands())
                .for_each(|(place, &operand)| *place = operand);
            let value = builder.append(Inst::listed(Opcode::OrderedIntrinsic, ty, span, SITE))?;
            builder
                .function
                .annotate(Annotation::Site {
                    value,
                    id,
                    bytes,
                    call: site,
                })
                .map(|()| value)
        })
    }
}

/// Debug information and stack maps, with the `debug` feature. They come back as tables on
/// [`Code`](crate::Code).
///
/// You choose the numbers of sources and of variables. Neither changes a byte of the code.
///
/// ```
/// use dagling_core::{Arena, Builder, Param, Signature};
///
/// let mut memory = [core::mem::MaybeUninit::uninit(); 8 << 10];
/// let mut arena = Arena::new(&mut memory);
/// let mut b = Builder::new(&mut arena, &Signature::new(&[Param::I64], &[Param::I64]));
/// b.attributes().unwind_rules = true;
/// let x = b.param(0);
/// b.describe_value(0, Some(x));
/// b.set_source(Some(12));
/// let square = b.mul(x, x);
/// b.stack_map(1, 0, &[x, square]);
/// b.ret(&[square]);
/// assert!(b.finish().is_ok());
/// ```
#[cfg(feature = "debug")]
impl Builder<'_> {
    /// Says where in your program the instructions from here on come from. `u32::MAX` is the same
    /// as `None`.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn set_source(&mut self, source: Option<u32>) {
        self.source_from(self.next_value(), source);
    }

    /// Says that from here on `variable` holds `value`, or something unknown. This keeps no value
    /// alive.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn describe_value(&mut self, variable: u32, value: Option<Value>) {
        self.attempt((), |builder| {
            let is_known = value.is_none_or(|value| builder.type_of(value) != Type::VOID);
            ensure!(
                is_known,
                Invalid,
                "a described value is not of this function"
            );
            builder.open_block().map(drop)
        });
        let before = self.next_value();
        let value = value.unwrap_or(Value::NONE);
        self.note(Note {
            before,
            variable,
            extent: Extent::WHOLE,
            value,
            tag: 0,
        });
    }

    /// Says that `variable` lies in `slot`, which is from [`stack_slot`](Self::stack_slot),
    /// throughout the function.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn describe_slot(&mut self, variable: u32, slot: Value) {
        self.attempt((), |builder| {
            let is_slot = builder.function.inst(slot).opcode() == Opcode::SlotAddress;
            ensure!(is_slot, Invalid, "a described slot is not a stack slot");
            Ok(())
        });
        self.note(Note {
            before: Value::NONE,
            variable,
            extent: Extent::WHOLE,
            value: slot,
            tag: 0,
        });
    }

    /// Records where the `live` values are at this point, and leaves at least `bytes` bytes of
    /// no-ops there to patch.
    ///
    /// Only x86-64 and AArch64 have stack maps. Each live value must fit one register.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn stack_map(&mut self, id: u64, bytes: u32, live: &[Value]) {
        self.site(id, bytes, None, [&[], live]);
    }

    /// A [`call`](Self::call) padded to at least `bytes` bytes that may be patched, with a
    /// [`stack_map`](Self::stack_map) that holds before, during and after it.
    ///
    /// `callee` is a symbol or a constant address; if it is null, there are only no-ops. The
    /// arguments, and the result if there is one, are scalars of at most 64 bits.
    #[cfg_attr(debug_assertions, track_caller)]
    pub fn patchpoint(
        &mut self,
        id: u64,
        bytes: u32,
        callee: Value,
        signature: &Signature<'_>,
        arguments: &[Value],
        live: &[Value],
    ) -> Value {
        self.site(id, bytes, Some((callee, signature)), [arguments, live])
    }
}

/// The source of code that has none.
pub const NO_SOURCE: u32 = u32::MAX;
