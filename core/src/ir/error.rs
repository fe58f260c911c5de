//! An error as the public interface reports it: a [`Fault`] with the phase and the instruction that
//! it came from.

use core::fmt;
use core::panic::Location;

use super::{Opcode, Type, Value};
use crate::error::{ErrorKind, Fault};

/// The step that an error comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Phase {
    /// Building and verifying the IR.
    Build,
    /// Interpreting the IR.
    Interpret,
    /// Expanding the operations that need control flow.
    Prepare,
    /// Legalizing and selecting instructions.
    Select,
    /// Allocating registers.
    Allocate,
    /// Encoding instructions.
    Emit,
    /// Placing code at its address.
    Install,
    /// Optimizing the IR.
    Optimize,
}

impl Fault {
    pub const fn during(self, phase: Phase) -> Error {
        Error {
            fault: self,
            phase,
            value: None,
            detail: Detail::None,
            #[cfg(debug_assertions)]
            location: None,
        }
    }
}

/// Why a function could not be built, compiled or installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    fault: Fault,
    phase: Phase,
    value: Option<Value>,
    detail: Detail,
    #[cfg(debug_assertions)]
    pub(super) location: Option<&'static Location<'static>>,
}

/// What a message is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Detail {
    None,
    Operation(Opcode, Type),
    Name(&'static str),
}

impl Error {
    /// What kind of thing went wrong.
    pub const fn kind(&self) -> ErrorKind {
        self.fault.0.0
    }

    /// The cause in words, without its context.
    pub const fn message(&self) -> &'static str {
        self.fault.0.1
    }

    /// The step that failed.
    pub const fn phase(&self) -> Phase {
        self.phase
    }

    /// The instruction at fault, where there is one. If a call of the builder failed, it is the one
    /// that would have come next. After [`optimize`](crate::optimize), values have new numbers.
    pub const fn value(&self) -> Option<Value> {
        self.value
    }

    /// Where in your source the call of the [`Builder`](crate::Builder) that failed is.
    ///
    /// Only a build with debug assertions knows, since each call then takes flash for its place.
    pub const fn location(&self) -> Option<&'static Location<'static>> {
        core::cfg_select! {
            debug_assertions => self.location,
            _ => None,
        }
    }

    /// For a front end whose users never see its source. Unstable.
    #[doc(hidden)]
    pub const fn without_location(self) -> Self {
        Self {
            #[cfg(debug_assertions)]
            location: None,
            ..self
        }
    }

    /// For a front end that cannot tell where the value came from. Unstable.
    #[doc(hidden)]
    pub const fn without_value(self) -> Self {
        Self {
            value: None,
            ..self
        }
    }

    pub(crate) const fn at(self, value: Value) -> Self {
        Self {
            value: Some(value),
            ..self
        }
    }

    pub(crate) const fn in_operation(self, opcode: Opcode, ty: Type) -> Self {
        Self {
            detail: Detail::Operation(opcode, ty),
            ..self
        }
    }

    pub(crate) const fn about(self, name: &'static str) -> Self {
        Self {
            detail: Detail::Name(name),
            ..self
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let activity = match self.phase {
            Phase::Build => "building the IR",
            Phase::Interpret => "interpreting",
            Phase::Prepare => "preparing the IR",
            Phase::Select => "selecting instructions",
            Phase::Allocate => "allocating registers",
            Phase::Emit => "encoding",
            Phase::Install => "installing",
            Phase::Optimize => "optimizing",
        };
        match (self.kind(), self.detail) {
            (ErrorKind::OutOfMemory | ErrorKind::OutOfFuel, _) => {
                // No one call is at fault.
                return write!(f, "{} while {activity}", self.message());
            }
            (ErrorKind::Internal, Detail::None) => {
                write!(f, "internal error while {activity}: {}", self.message())
            }
            (_, Detail::Operation(opcode, ty)) => {
                write!(f, "{} ({} {ty})", self.message(), opcode.name())
            }
            (_, Detail::Name(name)) => write!(f, "{} ({name})", self.message()),
            (_, Detail::None) => f.write_str(self.message()),
        }?;
        self.location()
            .map_or(Ok(()), |location| write!(f, ", at {location}"))
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Error {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(
            f,
            "{} in {}: {=str}",
            self.kind(),
            self.phase,
            self.message()
        );
        match self.detail {
            Detail::None => {}
            Detail::Operation(opcode, ty) => {
                defmt::write!(f, " ({=str} {})", opcode.name(), defmt::Display2Format(&ty))
            }
            Detail::Name(name) => defmt::write!(f, " ({=str})", name),
        }
        if let Some(location) = self
            .location()
            .filter(|_| self.kind() != ErrorKind::OutOfMemory)
        {
            defmt::write!(f, ", at {=str}:{=u32}", location.file(), location.line());
        }
    }
}

impl core::error::Error for Error {}
