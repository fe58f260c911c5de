//! C that passes known values through random signatures. Two compilers each compile all of it, and
//! the callers of each call the callees of the other.

use std::fmt::Write;

use fastrand::Rng;

const PRELUDE: &str = include_str!("../../fixtures/programs/signatures.h");

const INTEGERS: [&str; 14] = [
    "_Bool",
    "int8_t",
    "uint8_t",
    "int16_t",
    "uint16_t",
    "int32_t",
    "uint32_t",
    "int64_t",
    "uint64_t",
    "int128",
    "uintptr_t",
    "int7",
    "uint37",
    "int100",
];
const FLOATS: [&str; 7] = [
    "half",
    "bfloat",
    "float",
    "float",
    "double",
    "double",
    "long_double",
];
/// Each lane type with its size.
const LANES: [(&str, u32); 7] = [
    ("int8_t", 1),
    ("int16_t", 2),
    ("int32_t", 4),
    ("int64_t", 8),
    ("float", 4),
    ("float", 4),
    ("double", 8),
];
/// What C would promote if it were a variable argument, or leaves to the compiler.
const NEVER_VARIADIC: [&str; 10] = [
    "_Bool", "int8_t", "uint8_t", "int16_t", "uint16_t", "int7", "uint37", "half", "bfloat",
    "float",
];

#[derive(Clone)]
struct CType {
    name: String,
    /// The way to each scalar inside, such as `.m1[2]`, with its type.
    leaves: Vec<(String, &'static str)>,
}

impl CType {
    fn scalar(name: &'static str) -> Self {
        Self {
            name: name.to_owned(),
            leaves: vec![(String::new(), name)],
        }
    }

    fn leaves_under(&self, path: &str) -> Vec<(String, &'static str)> {
        self.leaves
            .iter()
            .map(|(rest, scalar)| (format!("{path}{rest}"), *scalar))
            .collect()
    }
}

/// A variable, with the statements that fill it and the condition that it is still so.
struct Variable {
    ty: String,
    name: String,
    fill: String,
    is_intact: String,
}

struct Generator {
    rng: Rng,
    text: String,
    type_count: u32,
}

/// The program of `count` signatures, which calls all but those that another object marks in
/// `is_omitted`.
pub fn program(seed: u64, count: u32) -> String {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        text: PRELUDE.to_owned(),
        type_count: 0,
    };
    (0..count).for_each(|number| generator.signature(number));
    let calls: String = (0..count)
        .map(|number| format!("if (!is_omitted[{number}]) call{number}(); "))
        .collect();
    generator.text
        + &format!("extern const char is_omitted[];\nvoid NAME(OWN, call_all)(void) {{ {calls}}}\n")
}

/// The number of the signature that a program's complaint names.
pub fn blamed(complaint: &str) -> Option<u32> {
    complaint
        .rsplit_once('(')?
        .0
        .rsplit_once(" f")?
        .1
        .parse()
        .ok()
}

impl Generator {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn define(&mut self, definition: &str, leaves: Vec<(String, &'static str)>) -> CType {
        self.type_count += 1;
        let name = format!("T{}", self.type_count);
        _ = writeln!(self.text, "typedef {definition} {name};");
        CType { name, leaves }
    }

    fn vector(&mut self) -> CType {
        let (lane, lane_bytes) = self.pick(&LANES);
        let bytes = self.pick(&[4, 8, 8, 8, 16, 16, 16, 32]);
        let bytes = lane_bytes.max(bytes);
        let leaves = (0..bytes / lane_bytes)
            .map(|index| (format!("[{index}]"), lane))
            .collect();
        self.define(
            &format!("{lane} __attribute__((vector_size({bytes})))"),
            leaves,
        )
    }

    fn aggregate(&mut self, keyword: &str, members: &[CType]) -> CType {
        let mut body = String::new();
        let mut leaves = vec![];
        let live_member = (keyword == "union").then(|| self.rng.usize(..members.len()));
        for (index, member) in members.iter().enumerate() {
            let length = if self.rng.u8(..5) == 0 && member.leaves.len() < 5 {
                self.rng.u32(1..4)
            } else {
                0
            };
            let paths = match length {
                0 => vec![format!(".m{index}")],
                _ => (0..length)
                    .map(|element| format!(".m{index}[{element}]"))
                    .collect(),
            };
            let dimension = if length == 0 {
                String::new()
            } else {
                format!("[{length}]")
            };
            _ = write!(body, "{} m{index}{dimension}; ", member.name);
            if live_member.is_none_or(|live| live == index) {
                leaves.extend(paths.iter().flat_map(|path| member.leaves_under(path)));
            }
        }
        self.define(&format!("{keyword} {{ {body}}}"), leaves)
    }

    fn any_type(&mut self, depth: u32) -> CType {
        match self.rng.u8(..if depth == 0 { 8 } else { 13 }) {
            0..=3 => CType::scalar(self.pick(&INTEGERS)),
            4..=6 => CType::scalar(self.pick(&FLOATS)),
            7 => self.vector(),
            8 | 9 => {
                let member = if self.rng.u8(..3) == 0 {
                    self.vector()
                } else {
                    CType::scalar(self.pick(&FLOATS))
                };
                let homogeneous = vec![member; self.rng.usize(1..=5)];
                self.aggregate("struct", &homogeneous)
            }
            _ => {
                let members: Vec<_> = (0..self.rng.u32(1..=3))
                    .map(|_| self.any_type(depth - 1))
                    .collect();
                let keyword = self.pick(&[
                    "struct",
                    "struct",
                    "struct",
                    "union",
                    "union",
                    "struct __attribute__((packed))",
                ]);
                self.aggregate(keyword, &members)
            }
        }
    }

    fn variable(&mut self, ty: &CType, name: String) -> Variable {
        let mut fill = format!("{} {name}; ", ty.name);
        let mut is_intact = "1".to_owned();
        for (path, scalar) in ty.leaves_under(&name) {
            let value = match scalar {
                "_Bool" => u8::from(self.rng.bool()).to_string(),
                "int128" | "int100" => format!(
                    "WIDE({scalar}, {}u, {}u)",
                    self.rng.u64(..),
                    self.rng.u64(..)
                ),
                _ if FLOATS.contains(&scalar) => format!("({scalar})({}.0L / 7)", self.rng.i16(..)),
                _ => format!("({scalar}){}u", self.rng.u64(..)),
            };
            _ = write!(fill, "{path} = {value}; ");
            _ = write!(is_intact, " & ({path} == {value})");
        }
        Variable {
            ty: ty.name.clone(),
            name,
            fill,
            is_intact,
        }
    }

    fn signature(&mut self, number: u32) {
        let count = if self.rng.bool() {
            self.rng.usize(1..6)
        } else {
            self.rng.usize(6..20)
        };
        // One type that repeats exhausts its registers, and the others then meet the edge.
        let common = self.any_type(1);
        let fixed_count = if self.rng.u8(..3) == 0 {
            self.rng.usize(1..=count)
        } else {
            count
        };
        let arguments = (0..count).map(|index| {
            let mut ty = if self.rng.bool() && common.leaves.len() < 5 {
                common.clone()
            } else {
                self.any_type(2)
            };
            if fixed_count < count
                && index + 1 >= fixed_count
                && NEVER_VARIADIC.contains(&&*ty.name)
            {
                ty = CType::scalar(self.pick(&["int32_t", "double"]));
            }
            self.variable(&ty, format!("a{index}"))
        });
        let arguments: Vec<_> = arguments.collect();
        let result = self.any_type(2);
        let result = self.variable(&result, "result".to_owned());
        self.text += &functions(number, &result, &arguments, fixed_count);
    }
}

/// A callee, and a caller of the other compiler's copy of it.
fn functions(number: u32, result: &Variable, arguments: &[Variable], fixed_count: usize) -> String {
    let each = |variables: &[Variable], separator: &str, spell: &dyn Fn(&Variable) -> String| {
        variables
            .iter()
            .map(spell)
            .collect::<Vec<_>>()
            .join(separator)
    };
    let (fixed, variadic) = arguments.split_at(fixed_count);
    let mut params = each(fixed, ", ", &|Variable { ty, name, .. }| {
        format!("{ty} {name}")
    });
    let signature = each(arguments, ", ", &|argument| argument.ty.clone());
    let check = |Variable {
                     name, is_intact, ..
                 }: &Variable| {
        format!(
            "EXPECT({is_intact}, \"{name} of {} f{number}({signature}), {fixed_count} fixed\");\n",
            result.ty
        )
    };
    let mut body = each(fixed, "", &check);
    if !variadic.is_empty() {
        params += ", ...";
        let take = |list: &str, variables: &[Variable]| {
            each(variables, "", &|it| {
                format!(
                    "{{ {0} {1} = va_arg({list}, {0}); {2}}}",
                    it.ty,
                    it.name,
                    check(it)
                )
            })
        };
        let (early, late) = variadic.split_at(variadic.len() / 2);
        _ = writeln!(
            body,
            "va_list list, copy; va_start(list, a{}); {}",
            fixed_count - 1,
            take("list", early)
        );
        _ = writeln!(
            body,
            "va_copy(copy, list); {} {}",
            take("list", late),
            take("copy", late)
        );
        body += "va_end(copy); va_end(list);\n";
    }
    let fills = each(arguments, "\n", &|it| it.fill.clone());
    let names = each(arguments, ", ", &|it| it.name.clone());
    let Variable { ty, fill, .. } = result;
    format!(
        "{ty} NAME(OTHER, f{number})({params});\n\
         {ty} NAME(OWN, f{number})({params}) {{\n{body}{fill}return result;\n}}\n\
         __attribute__((noinline)) static void call{number}(void) {{\n\
         {fills}\n{ty} result = NAME(OTHER, f{number})({names});\n{}}}\n",
        check(result)
    )
}
