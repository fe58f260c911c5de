//! The command line.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::{Arg, Args, CommandFactory, Parser, ValueEnum};
use dagling::architecture::Architecture;
use dagling::settings::{Assembler, Settings};
use dagling_targets::{Level, Options, RelocationModel};

use crate::kernel_flags::KernelFlags;
use crate::llc;

const EXAMPLES: &str = "Examples:
  clang -O2 -S -emit-llvm hello.c                 makes hello.ll
  dagling run hello.ll                            compiles it into memory and runs it
  dagling compile hello.ll && cc hello.o          makes an object, and links that
  dagling compile -filetype=asm -o - hello.ll     shows its assembly
  dagling explain hello.ll --function main        shows what each phase makes of `main`";

const COMPILE_EXAMPLES: &str = "Examples:
  dagling compile -O0 hello.ll -o hello.o
  dagling compile -mattr=+avx2 -filetype=asm hello.ll
  dagling compile -mtriple=wasm32 -mattr=+simd128 -filetype=wasm filter.ll
  dagling compile --arena 16384 --stats figures.json -filetype=null filter.ll";

const RUN_EXAMPLES: &str = "Examples:
  dagling run -O0 primes.ll 100
  dagling run --interpret primes.ll 100";

const EXPLAIN_EXAMPLES: &str = "Examples:
  dagling explain primes.ll --function is_prime
  dagling explain primes.ll --function is_prime --html -o is_prime.html";

/// Compiles LLVM IR text with a code generator that works in one small buffer.
///
/// As with llc, a long flag may have one dash or two. With no subcommand, or through a link named
/// `llc`, it compiles with the flags and the defaults of llc.
#[derive(Parser)]
#[command(name = "dagling", version, args_override_self = true, after_help = EXAMPLES)]
pub enum Command {
    /// Compiles a file to an object, to assembly, or to a complete WebAssembly module
    #[command(after_help = COMPILE_EXAMPLES)]
    Compile(Compile),
    /// Compiles a file into memory, binds it to the C library, and runs its `main`; or runs an eBPF object
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// Shows one function in every phase, as text, as a graph or as a web page
    #[command(after_help = EXPLAIN_EXAMPLES)]
    Explain(Explain),
    /// Compiles a file, writes nothing, and lists each construct that is not supported
    Check(Check),
    /// Lists the triples, with their processors and features
    Targets,
}

#[derive(Args)]
pub struct Compile {
    /// The file of LLVM IR text, or `-` for standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    /// The file to write, or `-` for standard output [default: the input's name with `.o`, `.s` or
    /// `.wasm`]
    #[arg(short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_name = "TYPE", default_value = "obj")]
    pub filetype: FileType,
    /// The size of a complete module's stack in memory [default: 65536]
    #[arg(long, value_name = "BYTES")]
    pub stack_size: Option<u32>,
    /// Puts each function in a section of its own
    #[arg(long)]
    function_sections: bool,
    /// Puts each variable in a section of its own
    #[arg(long)]
    data_sections: bool,
    #[command(flatten)]
    pub common: Common,
    // Last, as its heading in the help covers all that follows.
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Args)]
pub struct TargetFlags {
    /// The target [default: the file's own, or else x86_64-unknown-linux-gnu]
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The architecture, where there is no `-mtriple`
    #[arg(long, value_name = "ARCH", value_parser = Architecture::names())]
    march: Option<String>,
    /// What code may assume about its address [default: pic, or static for WebAssembly, Hexagon, RV32 and Thumb]
    #[arg(long, value_name = "MODEL")]
    relocation_model: Option<Relocations>,
    /// Whether WebAssembly catches exceptions with `try`, or else with `try_table` [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wasm_use_legacy_eh: Option<bool>,
    #[command(flatten)]
    kernel: Box<KernelFlags>,
}

#[derive(Args)]
pub struct Explain {
    /// The file of LLVM IR text or the eBPF object, or `-` for standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    /// The function, if the file has several
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Writes a graph for Graphviz
    #[arg(long)]
    pub dot: bool,
    /// Writes one web page that needs nothing else
    #[arg(long, conflicts_with = "dot")]
    pub html: bool,
    /// The file to write, or `-` for standard output
    #[arg(short, value_name = "FILE", default_value = "-")]
    pub output: PathBuf,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub target: TargetFlags,
}

#[derive(Args)]
pub struct Check {
    /// The file of LLVM IR text, or `-` for standard input
    #[arg(default_value = "-")]
    pub input: PathBuf,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub target: TargetFlags,
}

#[derive(Args)]
pub struct Run {
    /// Runs the IR in the interpreter, with the same C library
    #[arg(long, conflicts_with_all = ["stats", "fuel"])]
    pub interpret: bool,
    /// The program of an eBPF object, if it has several
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// The bytes that an eBPF program gets in `r1` and `r2` [default: none]
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// The most backward jumps and local calls that an eBPF program makes [default: 4294967295]
    #[arg(long, value_name = "COUNT")]
    pub budget: Option<u32>,
    #[command(flatten)]
    pub common: Common,
    /// The file of LLVM IR text or the eBPF object, or `-` for standard input, and then the arguments for the program
    #[arg(value_name = "FILE [ARGS]", required = true, trailing_var_arg = true)]
    pub program: Vec<OsString>,
}

#[derive(Args)]
pub struct Common {
    /// 0 for the baseline tier; 1 or 2 for the selection DAG; 3 to run the optimizer before that
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// The processor, for functions that name none
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Features to add or remove, such as +avx2,-bmi
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Compiles each function, its IR included, in one buffer of this size
    #[arg(long, value_name = "BYTES")]
    arena: Option<usize>,
    /// Compiles this many functions at once, each in an arena of its own, to the same bytes
    #[arg(short = 'j', value_name = "THREADS", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: u16,
    /// Fails if a function takes more than this much work
    #[arg(long, value_name = "UNITS")]
    fuel: Option<u64>,
    /// Writes figures for each function, as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// The llvm-mc, clang or GNU as for inline assembly [default: the first that is found]
    #[arg(long, value_name = "PROGRAM")]
    assembler: Option<PathBuf>,
    /// Unstable: proves each register allocation right
    #[arg(long, hide = true)]
    check_allocation: bool,
    /// Unstable: compiles scalar functions as a program that links no DAG would
    #[arg(long, hide = true)]
    without_dag: bool,
    /// Unstable: blinds constants, with a key that is no secret
    #[arg(long, hide = true, default_value_t = 0)]
    blinding_seed: u32,
    /// Unstable: makes the baseline tier fall back at random
    #[arg(long, hide = true, default_value_t = 0)]
    fallback_seed: u32,
    /// Unstable: allocates at most this many registers of a bank
    #[arg(long, hide = true, default_value_t = 0)]
    register_limit: u8,
    /// Unstable: prints each phase of every function, or of one
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "")]
    trace: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Relocations {
    /// Nothing
    Pic,
    /// It is in an executable at a fixed, low address
    Static,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FileType {
    /// An object file
    Obj,
    /// Assembly text, for llvm-mc
    Asm,
    /// A WebAssembly module that needs no linker
    Wasm,
    /// Nothing
    Null,
}

impl Command {
    /// Parses the command line, after giving a second dash to each long flag that has only one.
    pub fn from_arguments(mut arguments: Vec<OsString>) -> Result<Self, clap::Error> {
        if let [_, first, ..] = &mut arguments[..]
            && (first == "-help" || first == "-version")
        {
            *first = with_second_dash(first);
        }
        if llc::is_meant(&arguments) {
            arguments = llc::translate(arguments);
        }
        if let [_, name, rest @ ..] = &mut arguments[..]
            && let Some(subcommand) = Self::command().find_subcommand(&*name)
        {
            add_second_dashes(subcommand, rest);
        }
        Self::try_parse_from(arguments)
    }
}

fn add_second_dashes(subcommand: &clap::Command, arguments: &mut [OsString]) {
    let mut arguments = arguments.iter_mut();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        // What follows the file to run is the program's.
        if text == "--"
            || (subcommand.get_name() == "run" && (text == "-" || !text.starts_with('-')))
        {
            break;
        }
        let word = text
            .trim_start_matches('-')
            .split('=')
            .next()
            .filter(|_| text.starts_with('-'));
        let long = subcommand
            .get_arguments()
            .find(|flag| word.is_some() && flag.get_long() == word);
        // An unknown word is long too, so that the error names all of it and not its first letter.
        let is_long = long.is_some()
            || word.is_some_and(|word| word.len() > 1 && !word.starts_with(['o', 'O', 'j']));
        if is_long && !text.starts_with("--") {
            *argument = with_second_dash(argument);
        }
        let takes_value =
            |flag: &Arg| flag.get_action().takes_values() && !flag.is_require_equals_set();
        let value_follows = matches!(&*text, "-o" | "-O" | "-j")
            || (long.is_some_and(takes_value) && !text.contains('='));
        if value_follows {
            arguments.next();
        }
    }
}

fn with_second_dash(flag: &OsStr) -> OsString {
    [OsStr::new("-"), flag].into_iter().collect()
}

impl Common {
    pub fn settings(&self) -> Settings {
        let mut options = Options::new(if self.level == 0 {
            Level::Fast
        } else {
            Level::Optimized
        });
        options.check_allocation = self.check_allocation;
        options.without_dag = self.without_dag;
        options.fallback_seed = self.fallback_seed;
        options.fuel = self.fuel;
        options.register_limit = self.register_limit;
        let cpu = self.mcpu.clone().unwrap_or_default();
        let features = self.mattr.join(",");
        let arena_bytes = self.arena;
        let threads = self.threads.into();
        let trace = self.trace.clone();
        Settings {
            options,
            optimizes: self.level == 3,
            cpu,
            features,
            arena_bytes,
            threads,
            assembler: self
                .assembler
                .clone()
                .map_or(Assembler::Any, Assembler::Named),
            blinding_seed: self.blinding_seed,
            trace,
            ..Settings::default()
        }
    }
}

impl Compile {
    pub fn settings(&self) -> Settings {
        let Self {
            function_sections,
            data_sections,
            ..
        } = *self;
        Settings {
            function_sections,
            data_sections,
            ..self.target.settings(&self.common)
        }
    }
}

impl TargetFlags {
    pub fn settings(&self, common: &Common) -> Settings {
        let triple = self
            .mtriple
            .clone()
            .or(self.march.as_ref().map(|name| name.replace('-', "_")));
        let mut settings = Settings {
            triple,
            ..common.settings()
        };
        self.kernel.apply(&mut settings);
        if self.wasm_use_legacy_eh == Some(false) {
            let changes = [&settings.features, "+exnref"];
            settings.features = changes.join(",").trim_start_matches(',').into();
        }
        match self.relocation_model {
            Some(Relocations::Pic) => settings.options.relocation_model = RelocationModel::Pic,
            Some(Relocations::Static) => {
                settings.options.relocation_model = RelocationModel::Static
            }
            None => settings.has_usual_relocations = true,
        }
        settings
    }
}
