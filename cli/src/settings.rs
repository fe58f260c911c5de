//! What the user asks of a compilation, beyond what the text itself says.

use std::path::PathBuf;

use dagling_targets::{Options, Profile};

#[derive(Clone, Default)]
pub struct Settings {
    pub options: Options<'static>,
    /// Each function goes through the optimizer first, unless it is `optnone`.
    pub optimizes: bool,
    /// The relocation model of `options` is ignored, in favour of the one that the target usually
    /// has.
    pub has_usual_relocations: bool,
    /// The target, which must agree with the text's own if that names one.
    pub triple: Option<String>,
    /// The processor for functions that name none.
    pub cpu: String,
    /// Changes of features that apply after those of each function.
    pub features: String,
    /// The ABI, which must agree with the text's own if that names one.
    pub abi: Option<String>,
    /// 32-bit Arm passes floats in float registers, even if its triple does not say so.
    pub has_hard_floats: bool,
    /// Options that are added to those that the text asks for.
    pub profile: Profile,
    /// The code model of `profile`, even the small one, takes the place of the text's.
    pub has_code_model: bool,
    /// Fixes the size of the arena, which otherwise grows as needed.
    pub arena_bytes: Option<usize>,
    /// How many functions compile at once. Zero counts as one.
    pub threads: usize,
    pub assembler: Assembler,
    pub function_sections: bool,
    pub data_sections: bool,
    /// The code will be loaded with no linker, at any distance from whatever it does not define.
    pub is_detached: bool,
    /// Though it is detached, its loader tells the unwinder of its `.eh_frame`.
    pub registers_frames: bool,
    /// No loader will know of the thread-local variables, so `__emutls_get_address` makes the
    /// copies.
    pub emulates_thread_locals: bool,
    /// Unless it is zero, constants are blinded with a key made of it.
    pub blinding_seed: u32,
    /// Prints each phase of the function with this name, or of all if the name is empty.
    pub trace: Option<String>,
}

/// The program that assembles inline assembly.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Assembler {
    /// No program is run, so inline assembly is refused.
    #[default]
    None,
    /// The first that is found under a usual name.
    Any,
    Named(PathBuf),
}
