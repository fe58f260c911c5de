//! What a function's landing pads catch, for those who write its tables.

use alloc::vec::Vec;

use crate::globals::GlobalId;
use dagling_core::ir::Block;

/// What tells the type of an exception, such as a `std::type_info`. None stands for every type.
pub type TypeInfo = Option<GlobalId>;

/// One thing that a landing pad asks of the personality routine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Clause {
    /// To land if the exception is of the type with this number.
    Catch(u32),
    /// To land if it is of none of the types with these numbers.
    Filter(Vec<u32>),
    /// To land on the way to some other function's handler.
    Cleanup,
}

/// How a function handles exceptions.
#[derive(Clone, Debug, Default)]
pub struct Handlers {
    /// The routine that the unwinder is to ask about the function, if it needs one.
    pub personality: Option<GlobalId>,
    /// The types that the function names. Their numbers count from one, and are the selectors that
    /// its code compares.
    pub types: Vec<TypeInfo>,
    /// Each landing pad, with its clauses in the order in which they are tried.
    pub pads: Vec<(Block, Vec<Clause>)>,
    /// On WebAssembly, the variable that is to hold the function's LSDA, if its code needs one. That
    /// code names each pad by its position.
    pub table: Option<GlobalId>,
}

/// The families of personality routines that differ in what they ask of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Personality {
    /// That of C++ in the Itanium ABI.
    Cxx,
    /// Another that does nothing for a function without landing pads.
    Known,
    /// That of C++ on WebAssembly, which goes with funclets.
    WebAssembly,
    /// One that needs `setjmp`, or the tables of Windows.
    Foreign,
    /// It is taken to read the same tables as that of C++, and may act on any function.
    Unknown,
}

impl Personality {
    pub fn named(name: &[u8]) -> Self {
        match name {
            b"__gxx_personality_v0" => Self::Cxx,
            b"__gcc_personality_v0" | b"__objc_personality_v0" | b"__gnat_eh_personality" => {
                Self::Known
            }
            b"__gxx_wasm_personality_v0" => Self::WebAssembly,
            _ if name.ends_with(b"rust_eh_personality") => Self::Known,
            b"__C_specific_handler" | b"ProcessCLRException" => Self::Foreign,
            _ if name.ends_with(b"_sj0") || name.ends_with(b"_seh0") => Self::Foreign,
            _ if name.starts_with(b"__CxxFrameHandler") || name.starts_with(b"_except_handler") => {
                Self::Foreign
            }
            _ => Self::Unknown,
        }
    }
}
