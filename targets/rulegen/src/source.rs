//! Turns files into logical lines: comments dropped, continuations joined, and `for` blocks
//! repeated.

use std::path::Path;
use std::{fmt, fs, io};

/// A fault in the rules, with its file and line.
#[derive(Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

#[derive(Clone)]
pub struct Line {
    pub place: String,
    pub text: String,
}

impl Line {
    pub fn error(&self, message: impl fmt::Display) -> Error {
        Error(format!("{}: {message}", self.place))
    }
}

/// The name and the text of each file in `folder`, in the order of their names.
pub fn read_folder(folder: &Path) -> io::Result<Vec<(String, String)>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths
        .iter()
        .map(|path| Ok((path.display().to_string(), fs::read_to_string(path)?)))
        .collect()
}

pub fn lines(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Vec<Line>, Error> {
    let mut joined: Vec<Line> = Vec::new();
    for (name, text) in files
        .iter()
        .map(|(name, text)| (name.as_ref(), text.as_ref()))
    {
        for (index, raw) in text.lines().enumerate() {
            let text = without_comment(raw).trim();
            match joined.last_mut() {
                _ if text.is_empty() => {}
                Some(last) if last.text.ends_with([';', '\\']) || last.text.ends_with("=>") => {
                    last.text = format!("{} {text}", last.text.trim_end_matches('\\'));
                }
                _ => joined.push(Line {
                    place: format!("{name}:{}", index + 1),
                    text: text.into(),
                }),
            }
        }
    }
    expand(&joined)
}

fn expand(mut lines: &[Line]) -> Result<Vec<Line>, Error> {
    let mut expanded = Vec::new();
    while let [line, rest @ ..] = lines {
        lines = rest;
        let Some(header) = line.text.strip_prefix("for ") else {
            expanded.push(line.clone());
            continue;
        };
        let mut depth = 1;
        let closes = |line: &Line| {
            depth += i32::from(line.text.starts_with("for ")) - i32::from(line.text == "end");
            depth == 0
        };
        let end = rest
            .iter()
            .position(closes)
            .ok_or_else(|| line.error("this `for` has no `end`"))?;
        let (names, rows) = header
            .split_once(" in ")
            .ok_or_else(|| line.error("expected `for NAMES in ROWS`"))?;
        for row in rows.split(',') {
            let mut bindings: Vec<_> = names
                .split_whitespace()
                .zip(row.split_whitespace())
                .collect();
            if bindings.len()
                != names
                    .split_whitespace()
                    .count()
                    .max(row.split_whitespace().count())
            {
                return Err(line.error(format!(
                    "the row `{}` does not have a word for each name",
                    row.trim()
                )));
            }
            // Longer names first, so that `$op` does not eat `$opcode`.
            bindings.sort_by_key(|(name, _)| usize::MAX - name.len());
            let substitute =
                |text: String, (name, word): &(&str, &str)| text.replace(&format!("${name}"), word);
            let body = rest[..end].iter().map(|line| Line {
                text: bindings.iter().fold(line.text.clone(), substitute),
                ..line.clone()
            });
            expanded.extend(expand(&body.collect::<Vec<_>>())?);
        }
        lines = &rest[end + 1..];
    }
    Ok(expanded)
}

/// A `#` starts a comment, unless it is between quotation marks.
fn without_comment(line: &str) -> &str {
    let mut is_quoted = false;
    let start = line.find(|letter| {
        is_quoted ^= letter == '"';
        letter == '#' && !is_quoted
    });
    &line[..start.unwrap_or(line.len())]
}
