//! No function takes more memory to build than its `Size` promises.

use dagling_core::ir::Size;
use dagling_core::{
    Arena, Block, Builder, Opcode, Param, Signature, Symbol, Type, Value, Variable,
};
use fastrand::Rng;

const SIGNATURE: Signature<'_> = Signature::new(&[Param::new(Type::I1), Param::I32], &[]);
const STATEMENT_KINDS: u32 = 11;

/// A builder that counts its calls.
struct Writer<'a> {
    b: Builder<'a>,
    size: Size,
    random: Rng,
    variables: Vec<Variable>,
    /// The length of every list, or zero for random lengths.
    list_length: usize,
}

impl Writer<'_> {
    fn count(&mut self, instructions: usize, operands: usize) {
        self.size.instructions += instructions as u32;
        self.size.operands += operands as u32;
    }

    fn blocks(&mut self, count: usize) -> Vec<Block> {
        self.size.blocks += count as u32;
        (0..count).map(|_| self.b.block()).collect()
    }

    fn declare(&mut self, count: usize) {
        self.size.variables += count as u32;
        self.variables
            .extend((0..count).map(|_| self.b.variable(Type::I32)));
    }

    fn length(&mut self) -> usize {
        match self.list_length {
            0 => self.random.usize(1..40),
            length => length,
        }
    }

    fn set(&mut self, variable: Variable) {
        self.count(1, 1);
        let value = self.b.int(Type::I32, self.random.i64(1 << 29..1 << 30));
        self.b.set(variable, value);
    }

    fn get(&mut self, variable: Variable) {
        self.count(0, 1);
        self.b.get(variable);
    }

    fn branch(&mut self, one: Block, other: Block) {
        self.count(1, 1);
        let condition = self.b.param(0);
        self.b.branch(condition, one, other);
    }

    fn switch(&mut self, targets: &[Block]) {
        self.count(1 + targets.len(), 1 + targets.len());
        self.size.cases += targets.len() as u32;
        let cases: Vec<_> = (0..)
            .zip(targets)
            .map(|(number, &block)| (block, self.b.int(Type::I32, number)))
            .collect();
        let value = self.b.param(1);
        self.b.switch(value, &cases, targets[0]);
    }

    fn call(&mut self, arguments: usize, results: usize) {
        self.count(1 + results.max(1), 1 + arguments + results);
        // Each signature is new, so that none is shared.
        let params: Vec<_> = (0..arguments)
            .map(|_| Param::I32.leading_array(self.random.u16(..)))
            .collect();
        let results = vec![Param::I64; results];
        let callee = self.b.symbol(Symbol::new(0).unwrap(), 8);
        let values = vec![self.b.param(1); arguments];
        self.b
            .call(callee, &Signature::new(&params, &results), &values);
    }

    fn statement(&mut self, kind: u32) {
        let length = self.length();
        let number = self.b.param(1);
        let variable = self.random.choice(&self.variables).copied();
        match (kind, variable) {
            (0, _) => self.call(length, 0),
            (1, _) => self.call(1, length),
            (2, _) => {
                self.count(1, 0);
                self.b.stack_slot(8, 8);
            }
            (3, _) => {
                self.count(1, length);
                self.b
                    .constant(Type::int(64 * length as u32).unwrap(), &[1]);
            }
            (4, _) => {
                self.count(2, 2 + length);
                let vector = self.b.undefined(Type::I8.vector(2).unwrap());
                self.b.shuffle(vector, vector, &vec![0; length]);
            }
            (5, _) => {
                self.count(1, length);
                let ty = Type::I32.vector(length as u32).unwrap();
                self.b.build_vector(ty, &vec![number; length]);
            }
            (6 | 7, Some(variable)) => self.set(variable),
            (8 | 9, Some(variable)) => self.get(variable),
            _ => {
                self.count(2, 2);
                self.b.apply(Opcode::SAddOverflow, &[number, number]);
            }
        }
    }

    /// A random graph, of the statements that `kinds` has a bit for.
    fn random_function(&mut self, kinds: u32) {
        let variables = self.random.choice([0, 1, 8, 40, 140]).unwrap();
        self.declare(variables);
        let count = self.random.choice([1, 2, 9, 33, 130]).unwrap();
        let blocks = self.blocks(count);
        let most_statements = self.random.choice([1, 4, 30]).unwrap();
        let switch_odds = self.random.choice([0, 1, 8]).unwrap();
        for &block in [self.b.entry()].iter().chain(&blocks) {
            self.b.switch_to(block);
            for _ in 0..self.random.usize(..=most_statements) {
                let kind = self.random.u32(..STATEMENT_KINDS);
                if kinds >> kind & 1 != 0 {
                    self.statement(kind);
                }
            }
            let targets: Vec<_> = (0..self.length() + 1)
                .map(|_| blocks[self.random.usize(..count)])
                .collect();
            if self.random.u32(..8) < switch_odds {
                self.switch(&targets);
            } else {
                self.branch(targets[0], targets[1]);
            }
        }
    }

    /// Every block leads to every other, and every variable needs a phi in each.
    fn complete_graph(&mut self, blocks: usize, variables: usize) {
        self.declare(variables);
        let blocks = self.blocks(blocks);
        self.switch(&blocks);
        for (position, &block) in blocks.iter().enumerate() {
            self.b.switch_to(block);
            for variable in self.variables.clone().into_iter().filter(|_| position == 0) {
                self.get(variable);
                self.set(variable);
            }
            self.switch(&blocks);
        }
    }

    /// Every variable needs a phi in the header of each loop of a nest.
    fn nest_of_loops(&mut self, depth: usize, variables: usize) {
        self.declare(variables);
        let headers = self.blocks(depth);
        for &header in &headers {
            self.branch(header, header);
            self.b.switch_to(header);
        }
        for variable in self.variables.clone() {
            self.get(variable);
            self.set(variable);
        }
        for &header in headers.iter().rev() {
            let next = self.blocks(1)[0];
            self.branch(header, next);
            self.b.switch_to(next);
        }
        self.count(1, 0);
        self.b.ret(&[]);
    }
}

fn check(arena: &mut Arena<'_>, seed: u64, write: impl FnOnce(&mut Writer<'_>)) {
    let mut writer = Writer {
        b: Builder::new(arena, &SIGNATURE),
        size: Size::new(2, 2, 1, 0).with_cases(0),
        random: Rng::with_seed(seed),
        variables: vec![],
        list_length: 0,
    };
    write(&mut writer);
    let size = writer.size;
    let function = writer.b.finish().unwrap();
    let values = function.value_count() as u64;
    let phi_inputs: usize = (0..values as u32)
        .map(|index| function.inst(Value(index)))
        .filter(|inst| inst.opcode() == Opcode::Phi)
        .map(|phi| function.incoming(&phi).len())
        .sum();
    let (kept, peak) = size.building_bytes();
    assert!(values <= size.most_values(), "{seed}: {size:?}");
    assert!(
        phi_inputs as u64 <= size.most_phi_inputs(),
        "{seed}: {size:?}"
    );
    assert!(arena.used() <= kept, "{seed}: {size:?}");
    assert!(arena.peak() <= peak, "{seed}: {size:?}");
}

#[test]
fn random_functions_stay_within_their_bounds() {
    let mut memory = Box::new_uninit_slice(16 << 20);
    let mut arena = Arena::new(&mut memory);
    for seed in 0..1500 {
        check(&mut arena, seed, |w| {
            // These lengths waste most of a pool's pages.
            w.list_length = w.random.choice([0, 1, 5, 13, 16, 17]).unwrap();
            let one_kind = 1 << w.random.u32(..STATEMENT_KINDS);
            let kinds = [one_kind, w.random.u32(..), u32::MAX][seed as usize % 3];
            w.random_function(kinds);
        });
    }
}

#[test]
fn the_worst_shapes_stay_within_their_bounds() {
    let mut memory = Box::new_uninit_slice(16 << 20);
    let mut arena = Arena::new(&mut memory);
    for blocks in [1, 2, 12, 16, 17, 33, 65] {
        for variables in [0, 1, 32, 129] {
            check(&mut arena, 0, |w| w.complete_graph(blocks, variables));
            check(&mut arena, 0, |w| w.nest_of_loops(blocks, variables));
        }
    }
}

#[test]
fn the_bounds_saturate() {
    let (kept, peak) = Size::new(u32::MAX, u32::MAX, u32::MAX, u32::MAX).building_bytes();
    assert_eq!((kept, peak), (usize::MAX, usize::MAX));
    assert!(Size::new(0, 0, 0, 0).building_bytes().1 < 1024);
}
