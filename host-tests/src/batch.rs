//! Checks many generated programs on a platform with one link.

use anyhow::{Context, Error, Result};

use crate::compare::{Way, ensure_same};
use crate::generate::{Recipe, with_prefix};
use crate::machine;
use crate::platform::Platform;
use crate::toolchain::Toolchain;

/// For each recipe, the first way in which its program does not print what it prints in the
/// interpreter.
///
/// All run in one process. If that goes wrong, each runs in one of its own, so that a crash is a
/// failure like any other.
pub fn check_batch(platform: &'static Platform, recipes: &[Recipe]) -> Result<Vec<Option<Error>>> {
    let toolchain = Toolchain::new(platform)?;
    let mut objects = vec![];
    let mut compile = |recipe: &Recipe| {
        let source = recipe.program();
        let mut entries = vec![];
        let expected = machine::run(&source).context("interpreter")?;
        for way in platform.distinct(&Way::portable(recipe.seed())) {
            let ir = with_prefix(&source, &format!("p{}_", objects.len()));
            entries.push((way, objects.len()));
            objects.push(
                toolchain
                    .dagling_object(&ir, way)
                    .with_context(|| way.to_string())?,
            );
        }
        anyhow::Ok((expected, entries))
    };
    let compiled: Vec<_> = recipes.iter().map(&mut compile).collect();
    objects.push(toolchain.clang_object(&dispatcher(objects.len()), "c", "")?);
    let program = toolchain.link(&objects)?;

    let all = compiled
        .iter()
        .flatten()
        .flat_map(|(expected, entries)| entries.iter().map(move |entry| (expected, entry.1)));
    let (expected, numbers): (String, Vec<_>) = all
        .map(|(expected, number)| (expected.as_str(), number.to_string()))
        .unzip();
    if toolchain
        .run(
            &program,
            &numbers.iter().map(String::as_str).collect::<Vec<_>>(),
        )
        .is_ok_and(|actual| actual == expected)
    {
        return Ok(compiled.into_iter().map(Result::err).collect());
    }
    let run = |(expected, entries): (String, Vec<(Way, usize)>)| {
        entries.into_iter().try_for_each(|(way, number)| {
            let actual = toolchain.run(&program, &[&number.to_string()]);
            actual
                .and_then(|actual| ensure_same(&expected, &actual))
                .with_context(|| way.to_string())
        })
    };
    Ok(compiled
        .into_iter()
        .map(|compiled| compiled.and_then(run).err())
        .collect())
}

/// A `main` in C that runs the programs whose numbers are its arguments.
fn dispatcher(count: usize) -> String {
    let cases: String = (0..count)
        .map(|n| format!("case {n}:; int p{n}_main(void); return p{n}_main();\n"))
        .collect();
    format!(
        "#include <stdlib.h>\nstatic int run(int number) {{ switch (number) {{\n{cases}}} return 1; }}\n\
         int main(int count, char **words) {{ while (*++words) if (run(atoi(*words))) return 1; return 0; }}"
    )
}
