//! An explanation as plain text.

use std::fmt;

use super::Explanation;

/// Where the rules start, on lines that leave room.
const MARGIN: usize = 44;

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title)?;
        for (column, groups) in &self.columns {
            writeln!(f, "\n=== {}", column.title())?;
            let indent = if column.holds_dags() { "  " } else { "" };
            for group in groups {
                if column.holds_dags() {
                    writeln!(f, "{}:", group.title)?;
                }
                for item in group.items.iter().map(|&id| self.item(id)) {
                    let mut line = format!("{indent}{}", item.text);
                    if item.rules.is_empty() {
                        writeln!(f, "{line}")?;
                    }
                    for rule in &item.rules {
                        writeln!(f, "{:MARGIN$} ; {rule}", std::mem::take(&mut line))?;
                    }
                }
            }
        }
        writeln!(
            f,
            "\n=== Arena, in bytes\n{:10}{:>10}{:>10}",
            "Phase", "Peak", "Kept"
        )?;
        self.arena
            .iter()
            .try_for_each(|row| writeln!(f, "{:10}{:>10}{:>10}", row.title(), row.peak, row.kept))
    }
}
