//! An explanation as one graph for Graphviz, with a cluster for each phase.

use std::fmt::{self, Display, Formatter};

use super::{Column, Explanation, Group};

impl Explanation {
    pub fn dot(&self) -> impl Display {
        fmt::from_fn(|f| {
            writeln!(
                f,
                "digraph {{\n  label={} labelloc=t",
                quoted([self.title.as_str()])
            )?;
            writeln!(f, "  node [shape=box fontname=monospace]")?;
            for (position, (&column, groups)) in self.columns.iter().enumerate() {
                writeln!(
                    f,
                    "  subgraph cluster_{position} {{\n    label={}",
                    quoted([column.title().as_str()])
                )?;
                groups
                    .iter()
                    .try_for_each(|group| self.write_group(f, column, group))?;
                writeln!(f, "  }}")?;
            }
            let row = |row: &super::ArenaUse| {
                format!("{}: peak {}, kept {}", row.title(), row.peak, row.kept)
            };
            let rows: Vec<_> = self.arena.iter().map(row).collect();
            let lines = ["Arena, in bytes"]
                .into_iter()
                .chain(rows.iter().map(String::as_str));
            writeln!(f, "  arena [label={}]\n}}", quoted(lines))
        })
    }

    fn write_group(&self, f: &mut Formatter<'_>, column: Column, group: &Group) -> fmt::Result {
        let first = group.items[0].0;
        let items = group.items.iter().map(|&id| (id.0, self.item(id)));
        if !column.holds_dags() {
            let lines = items.flat_map(|(_, item)| {
                [item.text.as_str()]
                    .into_iter()
                    .chain(item.rules.iter().copied())
            });
            return writeln!(f, "    n{first} [label={}]", quoted(lines));
        }
        writeln!(
            f,
            "    subgraph cluster_n{first} {{\n      label={}",
            quoted([group.title.as_str()])
        )?;
        for (id, item) in items {
            let lines = [item.text.as_str()]
                .into_iter()
                .chain(item.rules.iter().copied());
            writeln!(f, "      n{id} [label={}]", quoted(lines))?;
            item.operands
                .iter()
                .try_for_each(|operand| writeln!(f, "      n{} -> n{id}", operand.0))?;
        }
        writeln!(f, "    }}")
    }
}

/// A label whose lines are set flush left. Graphviz reads entities even in plain ones.
fn quoted<'l>(lines: impl IntoIterator<Item = &'l str>) -> String {
    let escaped = |line: &str| {
        line.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            + "\\l"
    };
    format!("\"{}\"", lines.into_iter().map(escaped).collect::<String>())
}
