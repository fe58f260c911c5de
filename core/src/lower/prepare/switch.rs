//! Lowers a switch to a search tree whose leaves are comparisons, bit tests and jump tables.
//!
//! The cases are sorted, and neighbours with one target become a *run*. Runs that one test can
//! dispatch form a *cluster*, such as a dense stretch for a table. A balanced tree of comparisons
//! then picks the cluster.

use super::Editor;
use crate::arena::{Region, Span, Vec};
use crate::error::Result;
use crate::ir::{Block, Edge, Inst, IntCondition, MultiWay, Opcode, Type, Value};
use crate::support::{low_mask, sign_extend, sort_by_key};

/// A table needs this many ranges, and one in `SPARSENESS` of its entries used.
const LEAST_FOR_TABLE: usize = 4;
const SPARSENESS: u64 = 8;
/// How many runs past the end of a dense stretch are tried, which keeps the search linear.
const LOOKAHEAD: usize = 64;
/// Up to this many clusters are tested one after another.
const MOST_IN_A_ROW: usize = 3;
/// The moves for up to this many phis cost less than a jump to a shared edge would.
const MOST_REPEATED_PHIS: usize = 2;

/// Consecutive values with one target. Keys are the values with the sign bit flipped, so they sort
/// as signed.
#[derive(Clone, Copy)]
struct Run {
    low: u64,
    high: u64,
    target: Block,
}

/// Runs that one test dispatches.
#[derive(Clone, Copy)]
struct Cluster {
    first: u32,
    end: u32,
    is_table: bool,
}

struct Switch<'r> {
    source: Block,
    value: Value,
    ty: Type,
    default: Block,
    /// Whether no value reaches the default, so that the last test of any path can go.
    is_total: bool,
    runs: &'r [Run],
}

const SIGN: u64 = 1 << 63;

/// With `shares_edges`, all paths to a target with many phis end in one edge.
pub(super) fn lower(editor: &mut Editor<'_, '_>, source: Block, shares_edges: bool) -> Result {
    let inst = editor.function.terminator(source);
    let MultiWay { value, default } = inst.as_switch();
    let ty = editor.function.type_of(value);
    let first = editor.block_like(source);
    editor.jump(source, first);
    if ty.bits() > 64 {
        compare_in_turn(editor, &inst, source, first);
        return Ok(());
    }
    let is_total = editor.function.terminator(default).opcode() == Opcode::Unreachable
        && editor.function.body(default).next().is_none();
    editor.function.region.scratch(|scratch| {
        let runs = sorted_runs(editor, &inst, scratch)?;
        let default = if shares_edges {
            share_edges(editor, source, runs);
            shared_edge(editor, source, default)
        } else {
            default
        };
        let switch = Switch {
            source,
            value,
            ty,
            default,
            is_total,
            runs,
        };
        let clusters = switch.clusters(editor, scratch)?;
        // The depth is the logarithm of the count, and each level leaves one half waiting.
        let mut waiting = Vec::with_capacity(scratch, 32)?;
        waiting.push((first, clusters))?;
        while let Some((block, clusters)) = waiting.pop() {
            if clusters.len() <= MOST_IN_A_ROW {
                switch.test_in_turn(editor, block, clusters)?;
                continue;
            }
            let (below, above) = clusters.split_at(clusters.len() / 2);
            let sides = [editor.block_like(source), editor.block_like(source)];
            editor.open(block);
            let pivot = switch.constant(editor, runs[above[0].first as usize].low);
            let is_below = editor.compare(IntCondition::Slt, value, pivot);
            editor.branch(block, is_below, sides[0], sides[1]);
            waiting.push((sides[1], above))?;
            waiting.push((sides[0], below))?;
        }
        Ok(())
    })
}

/// For values too wide to sort as words.
fn compare_in_turn(editor: &mut Editor<'_, '_>, inst: &Inst, source: Block, mut block: Block) {
    for index in 0..editor.function.cases(inst).len() {
        let case = editor.function.cases(inst)[index];
        let next = editor.block_like(source);
        editor.open(block);
        let is_equal = editor.compare(IntCondition::Eq, inst.as_switch().value, case.value);
        editor.branch(block, is_equal, case.block, next);
        block = next;
    }
    editor.jump(block, inst.as_switch().default);
}

fn sorted_runs<'r>(
    editor: &Editor<'_, '_>,
    inst: &Inst,
    scratch: Region<'r>,
) -> Result<&'r mut [Run]> {
    let cases = editor.function.cases(inst);
    let runs = scratch.generated(cases.len(), |index| {
        let constant = editor.function.inst(cases[index].value);
        let key = sign_extend(constant.bits(), constant.ty().bits()) as u64 ^ SIGN;
        Run {
            low: key,
            high: key,
            target: cases[index].block,
        }
    })?;
    sort_by_key(runs, |run| run.low);
    let mut count = 0usize;
    for index in 0..runs.len() {
        let run = runs[index];
        match count.checked_sub(1).map(|last| &mut runs[last]) {
            _ if run.target == inst.as_switch().default => {}
            Some(last) if last.target == run.target && last.high + 1 == run.low => {
                last.high = run.low
            }
            _ => (runs[count], count) = (run, count + 1),
        }
    }
    Ok(&mut runs[..count])
}

/// Sends the runs that have one target through one edge. The moves for its phis would otherwise be
/// written once for each run.
fn share_edges(editor: &mut Editor<'_, '_>, source: Block, runs: &mut [Run]) {
    if !runs.iter().any(|run| has_many_phis(editor, run.target)) {
        return;
    }
    sort_by_key(runs, |run| run.target.0.into());
    for same in runs.chunk_by_mut(|one, other| one.target == other.target) {
        if let [Run { target, .. }, _, ..] = *same {
            let shared = shared_edge(editor, source, target);
            same.iter_mut().for_each(|run| run.target = shared);
        }
    }
    sort_by_key(runs, |run| run.low);
}

/// A block that only jumps to `target` if that has many phis, and else `target` itself.
fn shared_edge(editor: &mut Editor<'_, '_>, source: Block, target: Block) -> Block {
    if !has_many_phis(editor, target) {
        return target;
    }
    let block = editor.block_like(source);
    editor.jump(block, target);
    block
}

fn has_many_phis(editor: &Editor<'_, '_>, block: Block) -> bool {
    editor
        .function
        .phis(block)
        .nth(MOST_REPEATED_PHIS)
        .is_some()
}

impl Switch<'_> {
    fn clusters<'c>(&self, editor: &Editor<'_, '_>, scratch: Region<'c>) -> Result<&'c [Cluster]> {
        let mut clusters = Vec::with_capacity(scratch, self.runs.len())?;
        let mut first = 0;
        let word_bits = u64::from(editor.legality.word().bits());
        while let rest @ [head, ..] = &self.runs[first..] {
            let fits_mask =
                |run: &&Run| run.target == head.target && run.high - head.low < word_bits;
            let in_mask = rest.iter().take_while(fits_mask).count();
            // Leading slack lets a table start with a gap that later cases make up for.
            let is_dense = |count: usize, slack: u64| {
                (rest[count - 1].high - head.low) / SPARSENESS < count as u64 + slack
            };
            let mut in_table = 0;
            for count in (1..=rest.len()).take_while(|&count| is_dense(count, 8)) {
                match is_dense(count, 0) {
                    true => in_table = count,
                    false if count > in_table + LOOKAHEAD => break,
                    false => {}
                }
            }
            let is_table = in_table >= LEAST_FOR_TABLE
                && in_table > in_mask + 1
                && !editor.function.attributes().no_jump_tables;
            let count = if is_table {
                in_table
            } else if in_mask >= 3 {
                in_mask
            } else {
                1
            };
            clusters.push(Cluster {
                first: first as u32,
                end: (first + count) as u32,
                is_table,
            })?;
            first += count;
        }
        Ok(clusters.into_slice())
    }

    fn constant(&self, editor: &mut Editor<'_, '_>, key: u64) -> Value {
        editor.int(self.ty, key ^ SIGN)
    }

    fn test_in_turn(
        &self,
        editor: &mut Editor<'_, '_>,
        mut block: Block,
        clusters: &[Cluster],
    ) -> Result {
        if clusters.is_empty() {
            editor.jump(block, self.default);
        }
        for (index, cluster) in clusters.iter().enumerate() {
            let is_last = index + 1 == clusters.len();
            let otherwise = if is_last {
                self.default
            } else {
                editor.block_like(self.source)
            };
            self.test(
                editor,
                block,
                cluster,
                Some(otherwise).filter(|_| !(is_last && self.is_total)),
            )?;
            block = otherwise;
        }
        Ok(())
    }

    /// Fills `block` with what dispatches `cluster`, and sends values outside its bounds to
    /// `otherwise`.
    fn test(
        &self,
        editor: &mut Editor<'_, '_>,
        mut block: Block,
        cluster: &Cluster,
        otherwise: Option<Block>,
    ) -> Result {
        let runs = &self.runs[cluster.first as usize..cluster.end as usize];
        let mut low = runs[0].low;
        let high = runs[runs.len() - 1].high;
        let word = editor.legality.word();
        // Starting at zero saves the subtraction, where the few values below lead to the default
        // anyway.
        let room = if cluster.is_table {
            (high - low).saturating_add(4)
        } else {
            u64::from(word.bits()) - 1
        };
        if runs.len() > 1 && cluster.first == 0 && low >= SIGN && high - SIGN <= room {
            low = SIGN;
        }
        editor.open(block);
        // A narrow difference would have to be extended again. Both ends must have the same sign for
        // the range to stay whole when it is zero-extended.
        let widens = crate::support::TUNES
            && self.ty.bits() < 32
            && low != high
            && (low < SIGN) == (high < SIGN);
        let ty = if widens { Type::I32 } else { self.ty };
        let value = editor.resize(self.value, ty);
        let first = editor.int(ty, (low ^ SIGN) & low_mask(self.ty.bits()));
        let offset = if low == SIGN || low == high {
            value
        } else {
            editor.binary(Opcode::Sub, value, first)
        };
        let inside = if runs.len() == 1 {
            runs[0].target
        } else {
            editor.block_like(self.source)
        };
        match otherwise {
            Some(otherwise) => {
                let (condition, bound) = if low == high {
                    (IntCondition::Eq, first)
                } else {
                    (IntCondition::Ule, editor.int(ty, high - low))
                };
                let is_inside = editor.compare(condition, offset, bound);
                editor.branch(block, is_inside, inside, otherwise);
                editor.function.blocks[block.index()].taken =
                    if cluster.is_table && otherwise == self.default {
                        224
                    } else {
                        0
                    };
            }
            None => editor.jump(block, inside),
        }
        if runs.len() == 1 {
            return Ok(());
        }

        block = inside;
        editor.open(block);
        let offset = editor.resize(offset, word);
        if cluster.is_table {
            let edges = &mut editor.function.edges;
            let table: Span = edges.filled(
                (high - low) as usize + 1,
                Edge {
                    block: self.default,
                    value: Value::NONE,
                },
            )?;
            for run in runs {
                edges[table][(run.low - low) as usize..=(run.high - low) as usize]
                    .iter_mut()
                    .for_each(|entry| entry.block = run.target);
            }
            editor.terminate(block, Inst::computed_jump(Opcode::JumpTable, offset, table));
            return Ok(());
        }
        let members = runs.iter().fold(0, |mask, run| {
            mask | low_mask((run.high - run.low) as u32 + 1) << (run.low - low)
        });
        let members = editor.int(word, members);
        let one = editor.int(word, 1);
        let zero = editor.int(word, 0);
        let shifted = editor.binary(Opcode::LShr, members, offset);
        let bit = editor.binary(Opcode::And, shifted, one);
        let is_member = editor.compare(IntCondition::Ne, bit, zero);
        editor.branch(block, is_member, runs[0].target, self.default);
        Ok(())
    }
}
