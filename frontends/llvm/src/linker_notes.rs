//! Named metadata that is to be written into the object, for a linker or another tool to read.

/// Which named metadata a [`LinkerNote`] is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkerNoteKind {
    /// `llvm.dependent-libraries`: the name of a library to link.
    Library,
    /// `llvm.linker.options`: an option and its value.
    Option,
    /// `llvm.commandline`: the command that made the text.
    CommandLine,
    /// `wasm.custom_sections`: the name of a section and its contents.
    CustomSection,
}

/// One node of such metadata.
#[derive(Clone, Copy, Debug)]
pub struct LinkerNote<'s> {
    /// What the strings mean.
    pub kind: LinkerNoteKind,
    /// One for a library or a command line, and two for a custom section.
    pub strings: &'s [&'s [u8]],
}

impl LinkerNoteKind {
    const ALL: [Self; 4] = [
        Self::Library,
        Self::Option,
        Self::CommandLine,
        Self::CustomSection,
    ];

    /// The name of the metadata, without its `!`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Library => "llvm.dependent-libraries",
            Self::Option => "llvm.linker.options",
            Self::CommandLine => "llvm.commandline",
            Self::CustomSection => "wasm.custom_sections",
        }
    }

    pub(super) fn named(name: &[u8]) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name().as_bytes() == name)
    }
}
