//! Turns the compiler's events into an explanation.
//!
//! The compiler keeps no record of where a node or an instruction came from. It reports each
//! listing and each DAG as it makes them, and this links every item to its sources in the one
//! before, by value numbers, by the forwarding of nodes, or by how much machine IR had been
//! written.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display};

use super::{ArenaUse, Column, Explanation, Group, Item, ItemId};
use dagling_targets::inspect::{DagView, Stage, View};
use dagling_targets::ir::{Block, Function, Lines, Value};
use dagling_targets::target::patterns::RuleTable;
use dagling_targets::target::templates::Templates;
use dagling_targets::{Event, Phase};

pub struct Recorder {
    explanation: Explanation,
    rules: &'static RuleTable,
    templates: &'static Templates,
    /// The name of each symbol.
    names: Vec<String>,
    /// The lines of the latest listing, by their values or positions.
    lines: HashMap<u32, ItemId>,
    /// The value of each block's terminator.
    terminators: Vec<u32>,
    segment: Segment,
    /// For each node of the DAG being built, the IR instructions that it came from.
    origins: Vec<Vec<ItemId>>,
    /// The live nodes of the latest DAG, sorted by number.
    nodes: Vec<(usize, ItemId)>,
    round: u32,
    is_optimized: bool,
    /// In the order of selection.
    subjects: Vec<Subject>,
    pass: Option<Pass>,
}

/// The baseline tier's pass. It selects each stretch's DAG by itself, and has no listing before
/// the allocated one.
struct Pass {
    /// How many items there were before it.
    first_item: usize,
    /// What it selects now: an instruction of the IR, or a node of a stretch with those that are
    /// folded into it.
    sources: Vec<ItemId>,
    /// The sources of each machine instruction, by its position.
    placed: HashMap<u32, Vec<ItemId>>,
}

/// The part of a block that is being selected.
#[derive(Default)]
struct Segment {
    title: String,
    /// The block's terminator, if this part has it.
    terminator: Option<ItemId>,
    /// That, or else the part's first instruction.
    head: Option<ItemId>,
}

/// An instruction or a node whose selection has begun.
struct Subject {
    /// How many words of machine IR there were before.
    words_before: u32,
    /// `None` for code that lies between instructions.
    item: Option<ItemId>,
}

impl Recorder {
    pub fn new(
        rules: &'static RuleTable,
        templates: &'static Templates,
        names: Vec<String>,
    ) -> Self {
        Self {
            explanation: Explanation::default(),
            rules,
            templates,
            names,
            lines: HashMap::new(),
            terminators: vec![],
            segment: Segment::default(),
            origins: vec![],
            nodes: vec![],
            round: 0,
            is_optimized: false,
            subjects: vec![],
            pass: None,
        }
    }

    pub fn finish(mut self) -> Explanation {
        // The optimizing tier selects backward.
        if self.pass.is_none() {
            self.explanation
                .columns
                .values_mut()
                .for_each(|groups| groups.reverse());
        }
        self.explanation
    }

    pub fn hear(&mut self, event: Event<'_>) {
        match event {
            Event::Made(View::Given(function)) if self.is_optimized => {
                self.listing(Column::Optimized, |line| function.lines(line))
            }
            Event::Made(View::Unoptimized(function) | View::Given(function)) => {
                self.listing(Column::Given, |line| function.lines(line))
            }
            Event::Renumbered(origins) => {
                let line = |(new, old): (u32, &Value)| Some((new, *self.lines.get(&old.0)?));
                self.lines = (0..).zip(origins).filter_map(line).collect();
                self.is_optimized = true;
            }
            // Building ended when optimizing began.
            Event::Ended {
                phase: Phase::Build,
                ..
            } if self.is_optimized => {}
            Event::Made(View::Prepared(function)) => self.prepared(function),
            Event::Made(View::Dag(stage, dag)) => self.dag(stage, dag),
            Event::Made(View::Machine(listing)) if let Some(pass) = &mut self.pass => {
                let mut placed = std::mem::take(&mut pass.placed);
                self.lines.clear();
                self.listing(Column::Allocated, |line| listing.lines(line));
                for (position, line) in &self.lines {
                    self.explanation.items[line.0].sources =
                        placed.remove(position).unwrap_or_default();
                }
            }
            Event::Made(View::Machine(listing)) if listing.is_allocated() => {
                self.listing(Column::Allocated, |line| listing.lines(line))
            }
            Event::Made(View::Machine(listing)) => {
                self.lines.clear();
                self.listing(Column::Selected, |line| listing.lines(line));
                self.link_selected(listing.word_count());
            }
            Event::Selecting {
                block,
                values,
                ends,
                written,
            } => {
                let line = |value| self.lines.get(value).copied();
                let terminator = line(&self.terminators[block.index()]).filter(|_| ends);
                let span = if values.is_empty() {
                    String::new()
                } else {
                    format!(", from v{}", values.start)
                };
                let item = terminator.or(line(&values.start).filter(|_| !values.is_empty()));
                if let Some(pass) = &mut self.pass {
                    pass.sources = Vec::from_iter(item);
                }
                self.subjects.push(Subject {
                    words_before: written,
                    item,
                });
                self.segment = Segment {
                    title: format!("b{}{span}", block.0),
                    terminator,
                    head: item,
                };
                self.origins.clear();
            }
            Event::Translated { value, node, nodes } => {
                let line = Vec::from_iter(self.lines.get(&value.0).copied());
                self.origins.resize(nodes, line.clone());
                self.origins
                    .get_mut(node)
                    .into_iter()
                    .for_each(|origins| origins.extend(&line));
            }
            Event::SelectingNode { node, written } => self.subjects.push(Subject {
                words_before: written,
                item: self.node(node),
            }),
            Event::Rule {
                sets_flags,
                position,
            } => {
                let rule = self.rules.rule_source(sets_flags, position);
                self.subject()
                    .into_iter()
                    .for_each(|subject| subject.rules.push(rule));
            }
            Event::Ended { phase, peak, kept } => {
                self.explanation.arena.push(ArenaUse { phase, peak, kept })
            }
            Event::Pass => self.start_pass(),
            Event::Template(position) => {
                if let Some(line) = self.segment.head {
                    let rule = self.templates.source(position);
                    self.explanation.items[line.0].rules.push(rule);
                }
            }
            Event::Inserting { written } => self.inserting(written),
            Event::Placed(position) => {
                if let Some(pass) = &mut self.pass {
                    pass.placed.insert(position, pass.sources.clone());
                }
            }
            Event::Encoded(..) => {}
        }
    }

    /// Takes back all that an earlier pass added.
    fn start_pass(&mut self) {
        let Explanation { items, columns, .. } = &mut self.explanation;
        let first_item = self
            .pass
            .as_ref()
            .map_or(items.len(), |pass| pass.first_item);
        items.truncate(first_item);
        items.iter_mut().for_each(|item| item.rules.clear());
        columns.retain(|column, _| !column.holds_dags());
        self.subjects.clear();
        self.pass = Some(Pass {
            first_item,
            sources: vec![],
            placed: HashMap::new(),
        });
    }

    /// What has no node, such as the copy of a result, belongs to the stretch's first instruction.
    fn inserting(&mut self, written: u32) {
        let mut sources = self.selected_at(written, &self.selected_items());
        if sources.is_empty() {
            sources.extend(self.segment.head);
        }
        if let Some(pass) = &mut self.pass {
            pass.sources = sources;
        }
    }

    fn subject(&mut self) -> Option<&mut Item> {
        Some(&mut self.explanation.items[self.subjects.last()?.item?.0])
    }

    fn node(&self, value: usize) -> Option<ItemId> {
        let found = self.nodes.binary_search_by_key(&value, |&(node, _)| node);
        found.ok().map(|position| self.nodes[position].1)
    }

    fn add(&mut self, mut item: Item) -> ItemId {
        item.sources.sort();
        item.sources.dedup();
        self.explanation.items.push(item);
        ItemId(self.explanation.items.len() - 1)
    }

    /// `text`, with the name of each symbol in place of its number.
    fn named(&self, text: &dyn Display) -> String {
        let with_name = |piece: &str| {
            let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_digit());
            let name = piece[..piece.len() - rest.len()]
                .parse()
                .ok()
                .and_then(|index: usize| self.names.get(index));
            name.map_or(piece.into(), |name| format!("{name}{rest}"))
        };
        let text = text.to_string();
        let before = text.split('@').take(1);
        let symbols = text.split('@').skip(1);
        before
            .map(String::from)
            .chain(symbols.map(with_name))
            .collect::<Vec<_>>()
            .join("@")
    }

    /// Adds a listing as `column`. The source of a line is the one with its number in the listing
    /// before.
    fn listing(&mut self, column: Column, lines: impl FnOnce(Lines<'_>) -> fmt::Result) {
        let earlier = std::mem::take(&mut self.lines);
        let mut items = vec![];
        _ = lines(&mut |number, text| {
            let sources = number
                .and_then(|number| earlier.get(&number).copied())
                .into_iter()
                .collect();
            let id = self.add(Item {
                text: self.named(text),
                sources,
                ..Item::default()
            });
            self.lines.extend(number.map(|number| (number, id)));
            items.push(id);
            Ok(())
        });
        self.explanation.columns.insert(
            column,
            vec![Group {
                title: String::new(),
                items,
            }],
        );
    }

    fn prepared(&mut self, function: &Function<'_>) {
        let blocks = (0..function.block_count() as u32).map(Block);
        self.terminators = blocks
            .map(|block| function.block(block).terminator.0)
            .collect();
        self.listing(Column::Prepared, |line| function.lines(line));
    }

    fn dag(&mut self, stage: Stage, dag: &dyn DagView) {
        let sources = match stage {
            Stage::Built => {
                // Each stretch of a pass counts its words from zero.
                if self.pass.is_some() {
                    self.subjects.clear();
                }
                self.origins.resize(
                    dag.node_count(),
                    self.segment.terminator.into_iter().collect(),
                );
                std::mem::take(&mut self.origins)
            }
            _ => self.after_round(dag),
        };
        self.round = if stage == Stage::Built {
            0
        } else {
            self.round + 1
        };
        self.nodes.clear();
        for value in (0..dag.node_count()).filter(|&node| dag.is_live(node)) {
            let operands = (0..).map_while(|position| dag.operand_node(value, position));
            let id = self.add(Item {
                text: self.named(&fmt::from_fn(|f| dag.write_node(value, true, f))),
                label: self.named(&fmt::from_fn(|f| dag.write_node(value, false, f))),
                operands: operands.filter_map(|operand| self.node(operand)).collect(),
                rules: vec![],
                sources: sources[value].clone(),
            });
            self.nodes.push((value, id));
        }
        let column = match stage {
            Stage::Built => Column::Built,
            Stage::Rewritten => Column::Round(self.round),
            Stage::Legal => Column::Legal,
        };
        let title = self.segment.title.clone();
        let items = self.nodes.iter().map(|node| node.1).collect();
        if !self.nodes.is_empty() {
            self.explanation
                .columns
                .entry(column)
                .or_default()
                .push(Group { title, items });
        }
    }

    /// For each node of `dag`, the nodes of the previous DAG that it came from. A round rewrites
    /// those in order and only appends, so a new node that replaces none belongs to the next one
    /// that does.
    fn after_round(&self, dag: &dyn DagView) -> Vec<Vec<ItemId>> {
        let mut sources = vec![];
        for &(old, item) in &self.nodes {
            for new in dag
                .replacements(old)
                .into_iter()
                .filter(|&new| new < dag.node_count())
            {
                sources.resize(sources.len().max(new + 1), vec![item]);
                sources[new].push(item);
            }
        }
        sources.resize(dag.node_count(), vec![]);
        sources
    }

    /// Links each machine instruction to what it was selected for.
    fn link_selected(&mut self, words: u32) {
        let selected = self.selected_items();
        for (&position, &line) in &self.lines {
            self.explanation.items[line.0].sources = self.selected_at(words - position, &selected);
        }
    }

    fn selected_items(&self) -> BTreeSet<ItemId> {
        self.subjects
            .iter()
            .filter_map(|subject| subject.item)
            .collect()
    }

    /// The subject of the instruction that starts `written` words from the end, and the operands
    /// that were folded into it, which are those that are not `selected` themselves.
    fn selected_at(&self, written: u32, selected: &BTreeSet<ItemId>) -> Vec<ItemId> {
        let later = self
            .subjects
            .partition_point(|subject| subject.words_before < written);
        let mut sources = Vec::from_iter(
            self.subjects[..later]
                .last()
                .and_then(|subject| subject.item),
        );
        let mut next = 0;
        while let Some(&source) = sources.get(next) {
            for operand in &self.explanation.item(source).operands {
                if !selected.contains(operand) && !sources.contains(operand) {
                    sources.push(*operand);
                }
            }
            next += 1;
        }
        sources
    }
}
