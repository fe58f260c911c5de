//! Errors about a text, shown with their line.

use std::collections::HashMap;
use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use dagling_llvm::{GlobalId, Module, TextError};
use dagling_targets::{ErrorKind, fault};

/// A longer line is left out, so that the message stays short.
const LONGEST_LINE: usize = 1000;

/// What [`describe`] makes.
#[derive(Debug)]
pub struct Report {
    pub kind: ErrorKind,
    /// What is wrong, without where.
    summary: String,
    text: String,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// `error`, which came up in the file at `path`, and perhaps in a function.
pub fn describe(error: &TextError<'_>, path: &str, function: Option<&[u8]>) -> anyhow::Error {
    describe_with_note(error, path, function, &[])
}

/// The same, with words from the text itself after the message.
pub fn describe_with_note(
    error: &TextError<'_>,
    path: &str,
    function: Option<&[u8]>,
    note: &[u8],
) -> anyhow::Error {
    let mut message = match function.map(String::from_utf8_lossy) {
        Some(name) => format!("in `{name:.100}`: {error}"),
        None => error.to_string(),
    };
    if !note.is_empty() {
        message = format!("{message}: {:.500}", String::from_utf8_lossy(note));
    }
    let title = Level::ERROR.no_name().primary_title(message);
    let line = error.source_line();
    let token = error.token_in_line();
    let group = if line.is_empty() || line.len() > LONGEST_LINE {
        title.element(
            Origin::path(path)
                .line(error.line())
                .char_column(error.column()),
        )
    } else {
        // Decoding can change the length of what comes before the token.
        let position =
            |offset: usize| String::from_utf8_lossy(&line[..offset.min(line.len())]).len();
        let token = AnnotationKind::Primary.span(position(token.start)..position(token.end));
        let snippet = Snippet::source(String::from_utf8_lossy(line))
            .line_start(error.line())
            .path(path);
        title.element(snippet.annotation(token))
    };
    anyhow::Error::msg(Report {
        kind: error.kind(),
        summary: error.to_string(),
        text: Renderer::plain().render(&[group]),
    })
}

/// One error that shows the first of each kind of `problems`, with how many there are.
pub fn tally(problems: Vec<anyhow::Error>) -> anyhow::Error {
    let mut counts = HashMap::new();
    let mut firsts = vec![];
    for problem in &problems {
        let summary = problem.downcast_ref::<Report>().map_or_else(
            || problem.root_cause().to_string(),
            |report| report.summary.clone(),
        );
        let count = counts.entry(summary.clone()).or_insert(0);
        *count += 1;
        if *count == 1 {
            firsts.push((summary, problem));
        }
    }
    let shown = firsts.iter().map(|(summary, first)| match counts[summary] {
        1 => format!("\n\n1 time, {first:#}"),
        count => format!("\n\n{count} times, first {first:#}"),
    });
    anyhow::anyhow!(
        "{} problems, {} distinct{}",
        problems.len(),
        firsts.len(),
        String::from_iter(shown)
    )
}

/// The `message` of an assembler, about the assembly `at` a place in the text and perhaps in a function.
pub fn assembly_error(
    module: &Module<'_>,
    (at, function): (usize, Option<GlobalId>),
    path: &str,
    message: &str,
) -> anyhow::Error {
    let error = module.error_at(at, fault!(Invalid, "inline assembly"));
    let name = function.map(|id| module.globals[id.index()].name);
    describe_with_note(&error, path, name, message.as_bytes())
}

/// The position of `wanted` among the `defined` functions of the file at `path`. If there is only
/// one, it needs no name.
pub fn choose_function(
    defined: &[impl AsRef<str>],
    path: &str,
    wanted: Option<&str>,
) -> anyhow::Result<usize> {
    const MOST_LISTED: usize = 8;
    let names = || defined.iter().map(AsRef::as_ref);
    let found = match wanted {
        Some(wanted) => names().position(|name| name == wanted),
        None => (defined.len() == 1).then_some(0),
    };
    found.ok_or_else(|| {
        let listed = names()
            .take(MOST_LISTED)
            .map(|name| format!("`{name:.100}`"));
        let listed = Vec::from_iter(listed).join(", ");
        let rest = match defined.len() {
            0 => "none",
            1..=MOST_LISTED => "",
            _ => " and more",
        };
        anyhow::Error::msg(match wanted {
            Some(name) => {
                format!("{path} defines no function `{name:.100}`; it defines {listed}{rest}")
            }
            None => format!("name a function with `--function`; {path} defines {listed}{rest}"),
        })
    })
}
