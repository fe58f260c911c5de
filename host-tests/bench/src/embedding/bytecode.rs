//! Random programs for a small register machine, such as a JIT is given.

use fastrand::Rng;

pub const REGISTERS: u32 = 8;
/// The deepest that conditions and loops nest.
const DEPTH: u32 = 3;

/// Where the compiled code keeps the machine's registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// In memory, with a load for each read and a store for each write.
    Frame,
    Variables,
}

/// `a`, `b` and `c` are the fields of an [`Op`]. `programs/embedding.c` has the same list.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Kind {
    /// `r[a] = r[b] + r[c]`
    Add,
    /// `r[a] = r[b] - r[c]`
    Subtract,
    /// `r[a] = r[b] * r[c]`
    Multiply,
    /// `r[a] = r[b] + c`
    AddNumber,
    /// `r[a] = (r[b] >> c) & 255`
    Extract,
    /// `r[a] = object[r[b]]`
    Load,
    /// `object[r[b]] = r[a]`
    Store,
    /// `object = objects[c]`. This value is used in later blocks, without a variable.
    Open,
    /// `r[a] = helper(r[b], r[c])`
    Call,
    /// Goes to the label `c` if `r[a] < r[b]`.
    Branch,
    /// Goes to the label `c`. A label follows.
    Jump,
    /// Defines the label `c`.
    Label,
    /// Returns `r[a]`.
    Return,
}

#[derive(Clone, Copy)]
pub struct Op {
    pub kind: Kind,
    pub a: u32,
    pub b: u32,
    pub c: u32,
}

#[derive(Default)]
pub struct Program {
    pub ops: Vec<Op>,
    pub labels: u32,
    /// The builder calls that make an operation. Constants, `get` and `set` do not count.
    pub instructions: usize,
}

/// A program that takes about `instructions` to translate.
pub fn generate(instructions: usize, storage: Storage, seed: u64) -> Program {
    let mut writer = Writer {
        program: Program::default(),
        random: Rng::with_seed(seed),
        storage,
        goal: instructions - 1,
    };
    while !writer.is_full() {
        if writer.random.u32(..16) == 0 {
            let object = writer.random.u32(..16);
            writer.push(Kind::Open, object);
        }
        writer.statement(0);
    }
    writer.push(Kind::Return, 0);
    writer.program
}

struct Writer {
    program: Program,
    random: Rng,
    storage: Storage,
    goal: usize,
}

impl Writer {
    fn is_full(&self) -> bool {
        self.program.instructions >= self.goal
    }

    /// Adds an operation on random registers.
    fn push(&mut self, kind: Kind, c: u32) {
        let (operations, accesses) = match kind {
            Kind::Add | Kind::Subtract | Kind::Multiply | Kind::Call => (1, 3),
            Kind::AddNumber => (1, 2),
            Kind::Extract | Kind::Load | Kind::Store | Kind::Branch => (2, 2),
            Kind::Open => (2, 0),
            Kind::Return => (1, 1),
            Kind::Jump => (1, 0),
            Kind::Label => {
                let last = self.program.ops.last().map(|op| op.kind);
                (usize::from(!matches!(last, Some(Kind::Jump))), 0)
            }
        };
        self.program.instructions += match self.storage {
            Storage::Frame => operations + 2 * accesses,
            Storage::Variables => operations,
        };
        let [a, b] = [(); 2].map(|()| self.random.u32(..REGISTERS));
        self.program.ops.push(Op { kind, a, b, c });
    }

    fn label(&mut self) -> u32 {
        self.program.labels += 1;
        self.program.labels - 1
    }

    fn body(&mut self, depth: u32) {
        for _ in 0..self.random.u32(2..10) {
            if !self.is_full() {
                self.statement(depth);
            }
        }
    }

    fn statement(&mut self, depth: u32) {
        let c = self.random.u32(..REGISTERS);
        match self.random.u32(..if depth < DEPTH { 40 } else { 36 }) {
            0..6 => self.push(Kind::Add, c),
            6..9 => self.push(Kind::Subtract, c),
            9..11 => self.push(Kind::Multiply, c),
            11..17 => self.push(Kind::AddNumber, c),
            17..21 => self.push(Kind::Extract, c),
            21..30 => self.push(Kind::Load, c),
            30..35 => self.push(Kind::Store, c),
            35 => self.push(Kind::Call, c),
            36..38 => {
                let after = self.label();
                self.push(Kind::Branch, after);
                self.body(depth + 1);
                self.push(Kind::Label, after);
            }
            38 => {
                let [otherwise, after] = [self.label(), self.label()];
                self.push(Kind::Branch, otherwise);
                self.body(depth + 1);
                self.push(Kind::Jump, after);
                self.push(Kind::Label, otherwise);
                self.body(depth + 1);
                self.push(Kind::Label, after);
            }
            _ => {
                let again = self.label();
                self.push(Kind::Label, again);
                self.body(depth + 1);
                self.push(Kind::Branch, again);
            }
        }
    }
}
