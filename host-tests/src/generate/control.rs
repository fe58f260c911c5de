//! Functions, with any graph of blocks, and calls of them.
//!
//! Each block has an edge to a later one, and takes an edge backward only while a counter lasts, so
//! every function ends. Backward edges go anywhere, which makes irreducible loops.

use std::fmt::Write;

use dagling_targets::Type;

use super::values::uniform;
use super::{Callee, Feature, Generator, Operand, join, spell, spell_results};

/// Blocks run before backward edges are closed.
const FUEL: u32 = 20;

#[derive(Default)]
struct Block {
    /// The first is later than this block.
    successors: Vec<usize>,
    /// A bit for each block that dominates this one, itself included.
    dominators: u32,
    phis: Vec<Operand>,
    lines: String,
    values: Vec<Operand>,
    /// What goes to the phis of successors: the counter, then the state.
    outgoing: Vec<Operand>,
}

impl Generator<'_> {
    pub(super) fn function(&mut self, number: u32) {
        let callee = self.signature(number);
        let params: Vec<_> = callee
            .params
            .iter()
            .map(|&(ty, _)| Operand {
                ty,
                text: self.fresh_name(),
            })
            .collect();
        let mut blocks = self.graph();
        let most_state = self.pick(&[2, 6, 24]).min(self.recipe.size);
        let state: Vec<_> = (0..self.rng.u32(..=most_state))
            .map(|_| self.any_type())
            .collect();
        for index in 0..blocks.len() {
            let dominating = (0..index).filter(|other| blocks[index].dominators >> other & 1 != 0);
            self.available = params
                .iter()
                .chain(dominating.flat_map(|other| &blocks[other].values))
                .cloned()
                .collect();
            self.block(&mut blocks, index, &state, &callee);
        }

        let params = params
            .iter()
            .zip(&callee.params)
            .map(|(param, (ty, attribute))| format!("{} {attribute}{}", spell(*ty), param.text));
        let convention = callee.convention;
        let attributes = if self.recipe.seed % 5 == 4 {
            " optsize"
        } else {
            ""
        };
        let results = spell_results(&callee.results);
        let mut text = format!(
            "\ndefine internal {convention}{results} {}({}){attributes} {{\n",
            callee.name,
            join(params)
        );
        for (index, block) in blocks.iter().enumerate() {
            _ = writeln!(text, "b{index}:");
            for (position, phi) in block.phis.iter().enumerate() {
                let edges = blocks.iter().enumerate().flat_map(|(from, predecessor)| {
                    let edges = predecessor.successors.iter().filter(|&&to| to == index);
                    edges.map(move |_| {
                        format!("[ {}, %b{from} ]", predecessor.outgoing[position].text)
                    })
                });
                _ = writeln!(
                    text,
                    "  {} = phi {} {}",
                    phi.text,
                    spell(phi.ty),
                    join(edges)
                );
            }
            text += &block.lines;
        }
        self.definitions += &(text + "}\n");
        self.callees.push(callee);
    }

    fn signature(&mut self, number: u32) -> Callee {
        let most_params = if self.has(Feature::Calls) {
            self.pick(&[3, 8, 20]).min(2 * self.recipe.size)
        } else {
            0
        };
        let params = (0..self.rng.u32(..=most_params)).map(|_| {
            let ty = self.any_type();
            (
                ty,
                if ty.is_int() && ty.raw() < 32 {
                    self.pick(&["", "signext ", "zeroext "])
                } else {
                    ""
                },
            )
        });
        let params: Vec<(Type, _)> = params.collect();
        let result_count = match self.has(Feature::Calls) {
            true if self.has(Feature::ManyResults) => self.pick(&[1, 3, 5, 9]),
            true => self.pick(&[0, 1, 1, 1, 2, 4]),
            false => 0,
        };
        let results: Vec<_> = (0..result_count).map(|_| self.any_type()).collect();
        let conventions: &[_] = if self.has(Feature::Conventions) {
            &[
                "",
                "preserve_mostcc ",
                "preserve_allcc ",
                "preserve_nonecc ",
                "tailcc ",
                "tailcc ",
            ]
        } else {
            &["", "", "fastcc "]
        };
        let types = params
            .iter()
            .map(|&(ty, _)| ty)
            .chain(results.iter().copied());
        let most_registers: u32 = types
            .map(|ty| ty.lanes() * ty.lane_bits().div_ceil(64).max(1))
            .sum();
        let convention = match self.pick(conventions) {
            // It has more registers for arguments than one call may use.
            "preserve_nonecc " if most_registers > 28 => "",
            convention => convention,
        };
        Callee {
            name: format!("@f{number}"),
            convention,
            params,
            results,
        }
    }

    fn graph(&mut self) -> Vec<Block> {
        let count = if self.has(Feature::Branches) {
            self.rng.u32(1..=(2 + self.recipe.size / 2).min(14)) as usize
        } else {
            1
        };
        let mut blocks: Vec<_> = (0..count)
            .map(|_| Block {
                dominators: u32::MAX,
                ..Block::default()
            })
            .collect();
        for (index, block) in blocks.iter_mut().enumerate().take(count - 1) {
            let is_multiway =
                (self.has(Feature::Switches) || self.has(Feature::ComputedGoto)) && self.one_in(3);
            let others = if is_multiway {
                self.rng.u32(2..12)
            } else {
                self.rng.u32(..4).min(1)
            };
            block.successors = [index + 1]
                .into_iter()
                .chain((0..others).map(|_| self.rng.u32(1..count as u32) as usize))
                .collect();
        }
        blocks[0].dominators = 1;
        for _ in 0..count {
            for from in 0..count {
                for to in blocks[from].successors.clone() {
                    blocks[to].dominators &= blocks[from].dominators | 1 << to;
                }
            }
        }
        blocks
    }

    fn block(&mut self, blocks: &mut [Block], index: usize, state: &[Type], callee: &Callee) {
        let inherited = self.available.len();
        let edges_in = blocks
            .iter()
            .flat_map(|block| &block.successors)
            .filter(|&&to| to == index)
            .count();
        let incoming: Vec<_> = if index == 0 {
            if self.has(Feature::Memory) {
                self.make_local();
            }
            [uniform(Type::I32, FUEL)]
                .into_iter()
                .chain(state.iter().map(|&ty| self.value(ty)))
                .collect()
        } else if edges_in == 1 && self.rng.bool() {
            blocks[index - 1].outgoing.clone()
        } else {
            blocks[index].phis = [Type::I32]
                .iter()
                .chain(state)
                .map(|&ty| Operand {
                    ty,
                    text: self.fresh_name(),
                })
                .collect();
            blocks[index].phis.clone()
        };
        self.available.extend_from_slice(&incoming[1..]);
        let share = 2 * self.recipe.size / blocks.len() as u32;
        (0..self.rng.u32(u32::from(blocks.len() == 1)..=share.max(1)))
            .for_each(|_| self.operation());

        if index + 1 == blocks.len() {
            incoming[1..].iter().for_each(|value| self.observe(value));
            self.finish(callee);
        } else {
            let fuel = self.binary("sub", &incoming[0], &uniform(Type::I32, 1));
            let state = incoming[1..].iter().map(|old| {
                if self.rng.bool() {
                    old.clone()
                } else {
                    self.value(old.ty)
                }
            });
            blocks[index].outgoing = [fuel.clone()].into_iter().chain(state).collect();
            self.terminator(index, &blocks[index].successors, &fuel, callee);
        }
        blocks[index].values = self.available.split_off(inherited);
        blocks[index].lines = std::mem::take(&mut self.lines);
    }

    fn finish(&mut self, callee: &Callee) {
        for _ in 0..self.available.len().min(self.recipe.size as usize / 4 + 1) {
            let value = self.pick(&self.available.clone());
            self.observe(&value);
        }
        if self.has(Feature::Memory) {
            self.observe_memory("%local");
        }
        if self.has(Feature::Memory) || self.has(Feature::Atomics) {
            self.observe_memory("@scratch");
        }
        let ty = spell_results(&callee.results);
        let mut whole = "poison".to_owned();
        for (index, &result) in callee.results.iter().enumerate() {
            let value = self.value(result);
            let is_only = callee.results.len() == 1;
            whole = if is_only {
                value.text
            } else {
                self.emit(
                    Type::VOID,
                    format!("insertvalue {ty} {whole}, {value}, {index}"),
                )
                .text
            };
        }
        self.line(if callee.results.is_empty() {
            "ret void".to_owned()
        } else {
            format!("ret {ty} {whole}")
        });
    }

    fn terminator(&mut self, index: usize, successors: &[usize], fuel: &Operand, callee: &Callee) {
        let label = |block: &usize| format!("label %b{block}");
        let may_loop = successors
            .iter()
            .any(|&to| to <= index)
            .then(|| self.binary("icmp sgt", fuel, &uniform(Type::I32, 0)));
        // The value `forward` leads to the first successor.
        let guarded = |generator: &mut Self, value: Operand, forward: &Operand| match &may_loop {
            Some(may_loop) => generator.select(may_loop, &value, forward),
            None => value,
        };
        let text = match successors {
            [only] => format!("br {}", label(only)),
            [next, other] => {
                let condition = self.condition(Type::I1);
                let is_next_first = self.rng.bool();
                let condition = guarded(self, condition, &uniform(Type::I1, is_next_first));
                format!(
                    "br {condition}, {}",
                    join(
                        if is_next_first {
                            [next, other]
                        } else {
                            [other, next]
                        }
                        .map(label)
                    )
                )
            }
            _ if self.has(Feature::ComputedGoto)
                && (!self.has(Feature::Switches) || self.rng.bool()) =>
            {
                let table = format!("{}.table{index}", callee.name);
                let entries = join(
                    successors
                        .iter()
                        .map(|to| format!("ptr blockaddress({}, %b{to})", callee.name)),
                );
                _ = writeln!(
                    self.definitions,
                    "{table} = private constant [{} x ptr] [{entries}]",
                    successors.len()
                );
                let choice = self.below(Type::I32, successors.len() as u32);
                let choice = guarded(self, choice, &uniform(Type::I32, 0));
                let entry = self.emit(
                    Type::PTR,
                    format!("getelementptr ptr, ptr {table}, {choice}"),
                );
                let address = self.emit(Type::PTR, format!("load ptr, {entry}"));
                format!(
                    "indirectbr {address}, [{}]",
                    join(successors.iter().map(label))
                )
            }
            _ => {
                let ty = Some(self.any_type().lane())
                    .filter(|ty| ty.is_int() && ty.bits() >= 8)
                    .unwrap_or(Type::I32);
                let step = if ty.bits() >= 32 {
                    self.pick(&[1, 1, 2, 5, 1_000_003])
                } else {
                    self.pick(&[1, 1, 2, 5])
                };
                let first = self.pick(&[0, 0, 1, -4, 50, -128]);
                let count = successors.len() as i32;
                let choice = self.below(ty, count as u32 + 2);
                let spread = self.binary("mul", &choice, &uniform(ty, step));
                let value = self.binary("add", &spread, &uniform(ty, first));
                let value = guarded(self, value, &uniform(ty, first));
                let cases = (1..)
                    .zip(&successors[1..])
                    .map(|(case, to)| format!("\n    {ty} {}, {}", first + case * step, label(to)));
                format!(
                    "switch {value}, {} [{}\n  ]",
                    label(&successors[0]),
                    cases.collect::<String>()
                )
            }
        };
        self.line(text);
    }

    pub(super) fn call(&mut self, callee: &Callee) -> Vec<Operand> {
        let arguments: Vec<_> = callee
            .params
            .iter()
            .map(|&(ty, attribute)| format!("{} {attribute}{}", spell(ty), self.value(ty).text))
            .collect();
        let mut address = callee.name.clone();
        // Under a limit on registers, the arguments of `preserve_none` may leave none for the address.
        let has_room = !callee.convention.starts_with("preserve_none");
        if self.has(Feature::Calls) && self.one_in(4) && has_room {
            self.declarations
                .insert(format!("{address}.pointer = internal global ptr {address}"));
            address = self
                .emit(Type::PTR, format!("load ptr, ptr {address}.pointer"))
                .text;
        }
        let tail = self.pick(&["", "", "tail "]);
        let results = spell_results(&callee.results);
        self.unpack(
            &callee.results,
            format!(
                "{tail}call {}{results} {address}({})",
                callee.convention,
                join(arguments)
            ),
        )
    }
}
