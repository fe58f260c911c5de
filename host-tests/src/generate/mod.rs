//! Random programs with no undefined behaviour, as LLVM IR text.
//!
//! Functions draw their inputs from `@in`, and store the values that they compute in `@out`, whose
//! words `main` prints with their offsets. Where the language leaves a result open (the bits of a
//! NaN, the sign of a zero from `minnum`), the program settles it before anything depends on it. So
//! every right compiler prints the same.

mod arithmetic;
mod choices;
mod control;
mod finale;
mod hazards;
mod memory;
mod values;
mod volatile;

use std::collections::BTreeSet;
use std::fmt::Write;

use clap::ValueEnum;
use dagling_targets::Type;
use fastrand::Rng;

pub use choices::Choices;
pub use finale::EXIT_DECLARATION;
pub use volatile::volatile_accesses;

const INPUT_BYTES: u32 = 1024;
/// Of `@scratch`, and of each function's `%local`.
const SCRATCH_BYTES: u32 = 512;

/// What a program may use besides integers of 1, 8, 16, 32 and 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Feature {
    OddIntegers,
    WideIntegers,
    Floats,
    Half,
    Quad,
    X87,
    Vectors,
    Intrinsics,
    Memory,
    Atomics,
    Calls,
    Branches,
    Switches,
    ComputedGoto,
    Bfloat,
    /// Of up to 1,024 bits.
    GiantIntegers,
    /// Of more than 128 lanes.
    LongVectors,
    /// Many constants lie at the ends of the ranges that instructions hold. Only on request.
    Boundaries,
    /// Poison that is frozen, or that nothing uses.
    Poison,
    /// Addresses within weak symbols, both absent and defined.
    WeakSymbols,
    /// Functions with more results than fit in registers.
    ManyResults,
    /// Functions in `tailcc` and the conventions that preserve more or fewer registers.
    Conventions,
    /// The function `finale`, which `main` does not call. Only on request.
    Finale,
}

impl Feature {
    /// A program has these only on request, as they make large code.
    pub const RARE: [Self; 3] = [Self::Bfloat, Self::GiantIntegers, Self::LongVectors];
    /// These need the DAG.
    pub const BEYOND_SCALARS: [Self; 8] = [
        Self::WideIntegers,
        Self::Half,
        Self::Quad,
        Self::X87,
        Self::Vectors,
        Self::Bfloat,
        Self::GiantIntegers,
        Self::LongVectors,
    ];
    /// These are chosen last, so that they do not change what else a seed chooses.
    pub const HAZARDS: [Self; 4] = [
        Self::Poison,
        Self::WeakSymbols,
        Self::ManyResults,
        Self::Conventions,
    ];
}

/// Everything that decides a program.
#[derive(Clone, Debug)]
pub struct Recipe {
    seed: u64,
    features: Vec<Feature>,
    /// About how many operations a function has.
    size: u32,
    /// Beside `main`, if the program has calls.
    most_functions: u32,
}

impl Recipe {
    pub fn new(seed: u64, without: &[Feature]) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut is_chosen = |feature: &Feature| match feature {
            Feature::Half
            | Feature::Quad
            | Feature::X87
            | Feature::Atomics
            | Feature::ComputedGoto => rng.u8(..5) == 0,
            Feature::Boundaries | Feature::Finale => false,
            _ if Feature::RARE.contains(feature) || Feature::HAZARDS.contains(feature) => false,
            Feature::Branches | Feature::Memory => rng.u8(..5) != 0,
            _ => rng.bool(),
        };
        let features = Feature::value_variants()
            .iter()
            .copied()
            .filter(|feature| is_chosen(feature) && !without.contains(feature));
        let mut features: Vec<_> = features.collect();
        let size = 4 << rng.u32(..6);
        features.extend(
            Feature::HAZARDS
                .into_iter()
                .filter(|feature| rng.u8(..3) == 0 && !without.contains(feature)),
        );
        Self {
            seed,
            features,
            size,
            most_functions: 4,
        }
    }

    /// A recipe for a small program, with any of the features that are not in `without`.
    pub fn chosen(choices: &mut Choices<'_>, without: &[Feature]) -> Self {
        let mut is_chosen = |feature: &Feature| {
            let odds = match feature {
                Feature::Finale | Feature::ManyResults => 4,
                _ if Feature::RARE.contains(feature) => 64,
                _ => 2,
            };
            // The last number chooses it, as a fuzzer's bytes are zero far more often than they are
            // anything else.
            choices.u32(..odds) == odds - 1
        };
        let features = Feature::value_variants().iter().copied();
        let features: Vec<_> = features
            .filter(|feature| is_chosen(feature) && !without.contains(feature))
            .collect();
        let size = choices.pick(&[1, 1, 1, 2, 2, 3, 3, 5]);
        let has_large_code = features
            .iter()
            .any(|feature| Feature::RARE.contains(feature));
        Self {
            seed: 0,
            features,
            size: if has_large_code { 1 } else { size },
            most_functions: 2,
        }
    }

    /// The same with `features` too.
    pub fn with(mut self, features: &[Feature]) -> Self {
        self.features.retain(|feature| !features.contains(feature));
        self.features.extend(features);
        self
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Recipes for smaller programs of the same kind, the smallest first. They are other programs,
    /// not parts of this one, but a fault that one program shows, many do.
    pub fn smaller(&self) -> impl Iterator<Item = Self> + use<> {
        const TRIES: u64 = 12;
        let halved = (self.size > 1).then(|| Self {
            size: self.size / 2,
            ..self.clone()
        });
        let plainer = (0..self.features.len()).map(|dropped| {
            let mut recipe = self.clone();
            recipe.features.remove(dropped);
            recipe
        });
        let kinds: Vec<_> = halved.into_iter().chain(plainer).collect();
        kinds.into_iter().flat_map(|kind| {
            (0..TRIES).map(move |step| Self {
                seed: kind.seed.wrapping_add(step << 32),
                ..kind.clone()
            })
        })
    }

    pub fn program(&self) -> String {
        self.program_from(Choices::seeded(!self.seed))
    }

    /// The program that `choices` lead to, whatever the seed.
    pub fn program_from(&self, choices: Choices<'_>) -> String {
        let mut generator = Generator {
            rng: choices,
            recipe: self,
            palette: vec![],
            declarations: BTreeSet::new(),
            definitions: String::new(),
            callees: vec![],
            output_bytes: 0,
            lines: String::new(),
            available: vec![],
            next_name: 0,
        };
        generator.program()
    }
}

/// A generated `program` whose symbols start with `prefix`, so that it links with others.
pub fn with_prefix(program: &str, prefix: &str) -> String {
    program
        .replace("@f", &format!("@{prefix}f"))
        .replace("@main", &format!("@{prefix}main"))
}

/// A scalar or vector, with the text that names it.
#[derive(Clone, Debug)]
struct Operand {
    ty: Type,
    text: String,
}

/// With its type.
impl std::fmt::Display for Operand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", spell(self.ty), self.text)
    }
}

#[derive(Clone)]
struct Callee {
    name: String,
    convention: &'static str,
    /// Each with its attribute.
    params: Vec<(Type, &'static str)>,
    results: Vec<Type>,
}

struct Generator<'r> {
    rng: Choices<'r>,
    recipe: &'r Recipe,
    /// A few types that most values have, so that operations find operands.
    palette: Vec<Type>,
    declarations: BTreeSet<String>,
    definitions: String,
    callees: Vec<Callee>,
    output_bytes: u32,
    /// The current block so far.
    lines: String,
    /// The values that dominate this point.
    available: Vec<Operand>,
    next_name: u32,
}

/// How LLVM writes `ty`.
fn spell(ty: Type) -> String {
    let lane = match ty.lane() {
        Type::F16 => "half".to_owned(),
        Type::BF16 => "bfloat".to_owned(),
        Type::F32 => "float".to_owned(),
        Type::F64 => "double".to_owned(),
        Type::F80 => "x86_fp80".to_owned(),
        Type::F128 => "fp128".to_owned(),
        lane => lane.to_string(),
    };
    if ty.is_vector() {
        format!("<{} x {lane}>", ty.lanes())
    } else {
        lane
    }
}

/// How LLVM writes the result of a function.
fn spell_results(results: &[Type]) -> String {
    match results {
        [] => "void".to_owned(),
        [only] => spell(*only),
        several => format!("{{ {} }}", join(several.iter().map(|&ty| spell(ty)))),
    }
}

fn join(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

fn int(bits: u32) -> Type {
    Type::int(bits).expect("the width is within the limit")
}

const PRINT_OUTPUT: &str = r#"
@format = private constant [12 x i8] c"%lld: %llx\0A\00"
declare i32 @printf(ptr, ...)

define internal void @print(i64 %end) {
entry:
  br label %loop
loop:
  %at = phi i64 [ 0, %entry ], [ %next, %loop ]
  %address = getelementptr i8, ptr @out, i64 %at
  %word = load i64, ptr %address
  %length = call i32 (ptr, ...) @printf(ptr @format, i64 %at, i64 %word)
  %next = add i64 %at, 8
  %more = icmp ult i64 %next, %end
  br i1 %more, label %loop, label %done
done:
  ret void
}
"#;

impl Generator<'_> {
    fn has(&self, feature: Feature) -> bool {
        self.recipe.features.contains(&feature)
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.one_in(odds)
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        self.rng.pick(items)
    }

    /// One of the words of `words`.
    fn pick_word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    fn program(&mut self) -> String {
        self.palette = (0..self.rng.u32(1..5)).map(|_| self.fresh_type()).collect();
        let count = if self.has(Feature::Calls) {
            self.rng.u32(2..=self.recipe.most_functions)
        } else {
            1
        };
        (0..count).for_each(|number| self.function(number));
        if self.has(Feature::Finale) {
            self.finale();
        }

        self.available.clear();
        for callee in self.callees.clone() {
            self.call(&callee)
                .iter()
                .for_each(|result| self.observe(result));
        }
        let end = self.output_bytes.next_multiple_of(8) + 8;
        let input = self.input();
        let mut text =
            format!("@in = internal global [{INPUT_BYTES} x i8] c\"{input}\", align 64\n");
        _ = writeln!(
            text,
            "@out = internal global [{end} x i8] zeroinitializer, align 64"
        );
        _ = writeln!(
            text,
            "@scratch = internal global [{SCRATCH_BYTES} x i8] zeroinitializer, align 64"
        );
        self.declarations
            .iter()
            .for_each(|declaration| _ = writeln!(text, "{declaration}"));
        text += &self.definitions;
        _ = writeln!(
            text,
            "\ndefine i32 @main() {{\n{}  call void @print(i64 {end})\n  ret i32 0\n}}",
            self.lines
        );
        text + PRINT_OUTPUT
    }

    /// Words that are often near the edges of their range, or are modest floats.
    fn input(&mut self) -> String {
        // So many choices would outnumber those of the code, and draw most of a fuzzer's mutations.
        self.rng.leave_to_chance();
        let words = (0..INPUT_BYTES / 8).map(|_| match self.rng.u8(..6) {
            0 => self.edge_bits(64) as u64,
            1 => (self.edge_bits(32) << 32 | self.edge_bits(32)) as u64,
            2 => (f64::from(self.rng.i16(..)) / 8.0).to_bits(),
            3 => {
                u64::from((f32::from(self.rng.i8(..)) / 4.0).to_bits()) << 32
                    | u64::from((self.rng.f32() * 300.0).to_bits())
            }
            _ => self.rng.u64(..),
        });
        let digit = |half: u8| char::from(b"0123456789ABCDEF"[usize::from(half)]);
        words
            .flat_map(u64::to_le_bytes)
            .flat_map(|byte| ['\\', digit(byte >> 4), digit(byte & 15)])
            .collect()
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        _ = writeln!(self.lines, "  {text}");
    }

    fn fresh_name(&mut self) -> String {
        self.next_name += 1;
        format!("%v{}", self.next_name)
    }

    /// Appends an instruction whose result later operations do not pick.
    fn emit(&mut self, ty: Type, instruction: String) -> Operand {
        let text = self.fresh_name();
        self.line(format!("{text} = {instruction}"));
        Operand { ty, text }
    }

    fn binary(&mut self, operation: &str, left: &Operand, right: &Operand) -> Operand {
        let is_comparison = operation.contains("cmp ");
        self.emit(
            if is_comparison {
                left.ty.with_lane(Type::I1)
            } else {
                left.ty
            },
            format!("{operation} {left}, {}", right.text),
        )
    }

    fn cast(&mut self, operation: &str, value: &Operand, ty: Type) -> Operand {
        if value.ty == ty {
            value.clone()
        } else {
            self.emit(ty, format!("{operation} {value} to {}", spell(ty)))
        }
    }

    fn select(&mut self, condition: &Operand, if_true: &Operand, if_false: &Operand) -> Operand {
        self.emit(
            if_true.ty,
            format!("select {condition}, {if_true}, {if_false}"),
        )
    }

    /// Calls `llvm.name`, overloaded at `overloads`.
    fn intrinsic(
        &mut self,
        name: &str,
        overloads: &[Type],
        results: &[Type],
        arguments: &[&Operand],
    ) -> Vec<Operand> {
        let suffixes: String = overloads
            .iter()
            .map(|ty| format!(".{ty}").replace("ptr", "p0"))
            .collect();
        let head = format!("{} @llvm.{name}{suffixes}", spell_results(results));
        self.declarations.insert(format!(
            "declare {head}({})",
            join(arguments.iter().map(|argument| spell(argument.ty)))
        ));
        self.unpack(results, format!("call {head}({})", join(arguments)))
    }

    /// An intrinsic whose result is of its first argument's type.
    fn simple_intrinsic(&mut self, name: &str, arguments: &[&Operand]) -> Operand {
        self.intrinsic(name, &[arguments[0].ty], &[arguments[0].ty], arguments)
            .remove(0)
    }

    /// Appends an instruction that has any number of results.
    fn unpack(&mut self, results: &[Type], instruction: String) -> Vec<Operand> {
        match *results {
            [] => {
                self.line(instruction);
                vec![]
            }
            [ty] => vec![self.emit(ty, instruction)],
            _ => {
                let whole = format!(
                    "{} {}",
                    spell_results(results),
                    self.emit(Type::VOID, instruction).text
                );
                results
                    .iter()
                    .enumerate()
                    .map(|(index, &ty)| self.emit(ty, format!("extractvalue {whole}, {index}")))
                    .collect()
            }
        }
    }

    /// Appends one random operation, and offers its results to later ones.
    fn operation(&mut self) {
        let ty = self.any_type();
        let results = match self.rng.u8(..20) {
            0..=2 if self.has(Feature::Memory) => self.memory_operation(ty),
            3 if self.has(Feature::Atomics) => self.atomic_operation(),
            4 if self.has(Feature::Calls) && !self.callees.is_empty() => {
                let callee = self.pick(&self.callees.clone());
                self.call(&callee)
            }
            5..=7 if ty.is_vector() => vec![self.vector_operation(ty)],
            15 | 16 if self.has(Feature::Poison) && ty.is_int() => self.poison(ty),
            17 if self.has(Feature::WeakSymbols) => vec![self.weak_address()],
            8 | 9 => vec![self.conversion(ty)],
            10 | 11 => vec![self.choice(ty)],
            12..=14 if self.has(Feature::Intrinsics) && ty.is_int() => self.integer_intrinsic(ty),
            12..=14 if self.has(Feature::Intrinsics) => self.float_intrinsic(ty),
            _ if ty.is_int() => vec![self.integer_operation(ty)],
            _ => vec![self.float_operation(ty)],
        };
        for result in results {
            // A value that is only used once can be folded into its use, so most go unobserved.
            if self.recipe.size < 4 || self.one_in(3) {
                self.observe(&result);
            }
            self.available.push(result);
        }
    }
}
