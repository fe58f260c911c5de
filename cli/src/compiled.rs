//! One compiled function, on its way from the compiler to an image or a WebAssembly unit.

use std::convert::Infallible;

use dagling_llvm::{Bump, Description, GlobalId, Handlers, LabelId};
use dagling_targets::{Code, Statistics};

use crate::architecture::Needs;
use crate::statements::Statement;

pub struct Compiled<'c> {
    pub id: GlobalId,
    pub code: Code<'c>,
    pub figures: FunctionFigures,
    /// Each block whose address an initializer holds, with its offset unless it is unreachable.
    pub labels: Vec<(LabelId, Option<u32>)>,
    /// The source variables, indexed by the tags of the code's variable ranges.
    pub descriptions: Vec<Description>,
    pub handlers: Handlers,
    pub warnings: Vec<String>,
    /// Its inline assembly, by the numbers that the holes in the code have.
    pub statements: Vec<Statement>,
    pub needs: Needs,
    /// The bytes of its target's shortest instruction.
    pub granule: u8,
    /// It is WebAssembly in which an atomic operation became a plain one.
    pub is_single_threaded: bool,
}

impl Compiled<'_> {
    /// Copies the code out of the output buffer, which the next function will overwrite.
    pub fn kept_in(self, store: &Bump) -> Compiled<'_> {
        let Self {
            id,
            code,
            figures,
            labels,
            descriptions,
            handlers,
            warnings,
            statements,
            needs,
            granule,
            is_single_threaded,
        } = self;
        let Ok(code) = code.copied(|bytes| Ok::<_, Infallible>(&*store.alloc_slice_copy(bytes)));
        Compiled {
            id,
            code,
            figures,
            labels,
            descriptions,
            handlers,
            warnings,
            statements,
            needs,
            granule,
            is_single_threaded,
        }
    }
}

/// What `--stats` reports about one function.
#[derive(Clone, Debug)]
pub struct FunctionFigures {
    pub name: String,
    pub arena_peak: usize,
    pub text_instructions: usize,
    pub statistics: Statistics,
    pub code_bytes: usize,
    pub frame_bytes: u32,
}
