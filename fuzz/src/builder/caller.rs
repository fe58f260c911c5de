//! Calls the builder by its rules: signatures, values, variables, phis and any graph of blocks.

use dagling_host_tests::generate::Choices;
use dagling_targets::{
    Access, Block, Builder, Convention, Flags, Opcode, Param, Signature, Symbol, TailCall, Target,
    Type, Value, Variable,
};

use super::OWN_SYMBOL;
use super::notes::Notes;
use crate::forms::{Form, any_type};

pub fn symbol(index: u32) -> Symbol {
    Symbol::new(index).expect("the index is within the limit")
}

#[derive(Clone)]
pub struct OwnedSignature {
    pub params: Vec<Param>,
    pub results: Vec<Param>,
    pub fixed_params: Option<usize>,
    convention: Convention,
}

impl OwnedSignature {
    pub fn chosen(choices: &mut Choices) -> Self {
        let param_count = choices.pick(&[1, 0, 2, 3, 4, 9, 12]);
        let result_count = choices.pick(&[1, 0, 1, 1, 2, 5]);
        let plain = |choices: &mut Choices| match (choices.u8(..8), any_type(choices)) {
            (0, _) => Param::I32,
            (1, _) => Param::PTR,
            (2, ty) if ty.raw() < 32 => Param::new(ty).sign_extended(),
            (3, ty) if ty.raw() < 32 => Param::new(ty).zero_extended(),
            (_, ty) => Param::new(ty),
        };
        let mut params = vec![];
        while params.len() < param_count {
            match choices.u8(..16) {
                13 if params.is_empty() => params.push(Param::STRUCT_RESULT),
                14 => params.extend(Param::by_value(
                    choices.pick(&[8, 0, 1, 20, 300, 70_000]),
                    1 << choices.u32(..8),
                )),
                15 => {
                    let member = Param::new(choices.pick(&[Type::F32, Type::F64, Type::I64]));
                    let count = choices.u8(1..5);
                    params.push(member.leading_array(count.into()));
                    params.extend(vec![member; usize::from(count) - 1]);
                }
                _ => params.push(plain(choices)),
            }
        }
        let results = (0..result_count).map(|_| plain(choices)).collect();
        let fixed_params =
            (choices.u8(..8) == 7).then(|| choices.u32(..=params.len() as u32) as usize);
        let convention = choices.pick(&[
            Convention::C,
            Convention::Fast,
            Convention::Cold,
            Convention::PreserveMost,
            Convention::PreserveAll,
            Convention::PreserveNone,
            Convention::Tail,
        ]);
        Self {
            params,
            results,
            fixed_params,
            convention,
        }
    }

    pub fn borrowed(&self) -> Signature<'_> {
        let signature =
            Signature::new(&self.params, &self.results).with_convention(self.convention);
        self.fixed_params
            .map_or(signature, |count| signature.variadic(count))
    }
}

pub struct Caller<'a, 'c> {
    pub b: Builder<'a>,
    pub choices: Choices<'c>,
    pub target: &'c dyn Target,
    /// The function's own, and then one for each call.
    pub signatures: Vec<OwnedSignature>,
    pub has_misused: bool,
    /// Some call was certainly wrong.
    pub must_fail: bool,
    pub notes: Notes,
    pub blocks: Vec<Block>,
    /// The values that dominate this point.
    pub values: Vec<Value>,
    /// Every value so far.
    pub history: Vec<Value>,
    pub variables: Vec<(Variable, Type)>,
    /// Each edge so far, with its source.
    edges: Vec<(Block, Block)>,
}

impl<'a, 'c> Caller<'a, 'c> {
    pub fn new(
        b: Builder<'a>,
        choices: Choices<'c>,
        signature: OwnedSignature,
        target: &'c dyn Target,
    ) -> Self {
        let signatures = vec![signature];
        Self {
            b,
            choices,
            target,
            signatures,
            has_misused: false,
            must_fail: false,
            notes: Notes::None,
            blocks: Default::default(),
            values: Default::default(),
            history: Default::default(),
            variables: Default::default(),
            edges: Default::default(),
        }
    }

    pub fn fill(&mut self) {
        let may_misuse = self.choices.u8(..3) == 2;
        self.choose_attributes();
        self.values = (0..self.signatures[0].params.len())
            .map(|position| self.b.param(position))
            .collect();
        self.blocks = vec![self.b.entry()];
        for _ in 0..self.choices.u8(..8) {
            self.blocks.push(self.b.block());
        }
        let mut phis = vec![];
        let mut everywhere = 0;
        for block in self.blocks.clone() {
            self.b.switch_to(block);
            if block != self.b.entry() && self.choices.bool() {
                let ty = self.some_type();
                let phi = self.b.phi(ty);
                phis.push((block, phi, ty));
                self.keep(phi);
            }
            for _ in 0..self.choices.u8(..6) {
                match self.choices.u8(..16) {
                    0..=7 => self.arithmetic(),
                    8 | 9 => self.variable(),
                    14 if may_misuse => self.mismatch(),
                    15 if may_misuse => self.misuse(),
                    _ => self.effect(),
                }
                self.annotate();
            }
            self.terminator(block);
            everywhere = if block == self.b.entry() {
                self.values.len()
            } else {
                everywhere
            };
            self.values.truncate(everywhere);
        }
        for (block, phi, ty) in phis {
            let mut sources: Vec<_> = self
                .edges
                .iter()
                .filter(|edge| edge.1 == block)
                .map(|edge| edge.0)
                .collect();
            sources.dedup();
            let incoming: Vec<_> = sources
                .into_iter()
                .map(|source| (source, self.known_or_constant(ty)))
                .collect();
            self.b.set_incoming(phi, &incoming);
        }
    }

    fn choose_attributes(&mut self) {
        let attributes = self.b.attributes();
        let mut rarely = || self.choices.u8(..8) == 7;
        attributes.frame_pointer = rarely();
        attributes.calls_returns_twice = rarely();
        attributes.strict_floats = rarely();
        attributes.no_jump_tables = rarely();
        attributes.optimize_for_size = rarely();
    }

    pub fn keep(&mut self, value: Value) {
        if self.b.type_of(value) != Type::VOID {
            self.values.push(value);
            self.history.push(value);
        }
    }

    /// Most often that of a recent value.
    pub fn some_type(&mut self) -> Type {
        let recent = self
            .values
            .iter()
            .rev()
            .take(4)
            .map(|&value| self.b.type_of(value));
        let recent: Vec<_> = recent.filter(|ty| ty.is_int() || ty.is_float()).collect();
        if recent.is_empty() || self.choices.u8(..4) == 3 {
            any_type(&mut self.choices)
        } else {
            self.choices.pick(&recent)
        }
    }

    fn known_or_constant(&mut self, ty: Type) -> Value {
        let known: Vec<_> = self
            .values
            .iter()
            .rev()
            .copied()
            .filter(|&value| self.b.type_of(value) == ty)
            .collect();
        match self.choices.u8(..8) {
            0..=5 if !known.is_empty() => self.choices.pick(&known),
            6 => self.b.undefined(ty),
            _ => self.constant(ty),
        }
    }

    fn constant(&mut self, ty: Type) -> Value {
        let small = self.choices.i8(..).into();
        let power = 1i64 << self.choices.u32(..64);
        let number = self.choices.pick(&[
            small,
            0,
            1,
            -1,
            power,
            power.wrapping_sub(1),
            power.wrapping_add(small),
        ]);
        match ty {
            Type::PTR if self.choices.bool() => {
                let data = symbol(self.choices.u32(..OWN_SYMBOL));
                self.b
                    .symbol(self.choices.pick(&[data, data.near(), data.weak()]), number)
            }
            _ if ty.is_reference() => self.b.constant(ty, &[]),
            Type::F32 => self.b.f32(number as f32),
            Type::F64 => self.b.f64(number as f64),
            _ if ty.is_int() && !ty.is_vector() => self.b.int(ty, number),
            _ => self
                .b
                .constant(ty, &vec![number as u64; ty.bits().div_ceil(64) as usize]),
        }
    }

    /// A value of `ty` that may be used here.
    pub fn value(&mut self, ty: Type) -> Value {
        let is_known = self.values.iter().any(|&value| self.b.type_of(value) == ty);
        if is_known || ty.is_reference() || self.choices.u8(..4) == 3 {
            return self.known_or_constant(ty);
        }
        let address = self.b.symbol(symbol(0), 0);
        let loaded = self.b.load(ty, address, Access::UNALIGNED.volatile());
        self.keep(loaded);
        loaded
    }

    pub fn values_for(&mut self, params: &[Param]) -> Vec<Value> {
        params.iter().map(|param| self.value(param.ty())).collect()
    }

    fn arithmetic(&mut self) {
        let ty = self.some_type();
        let Form {
            opcode,
            ty,
            operands,
            detail,
            mask,
        } = Form::taking(&mut self.choices, ty);
        let operands: Vec<_> = operands.into_iter().map(|ty| self.value(ty)).collect();
        let result = match opcode {
            Opcode::Shuffle => {
                let spared = u16::from(self.choices.u8(..));
                let mask: Vec<_> = mask
                    .into_iter()
                    .map(|lane| if lane == spared { u16::MAX } else { lane })
                    .collect();
                self.b.shuffle(operands[0], operands[1], &mask)
            }
            _ if detail == 0
                && self.b.type_of(operands[0]) == ty
                && operands.len() <= 2
                && opcode != Opcode::ICmp =>
            {
                let flags = if self.choices.bool() {
                    Flags(1 << self.choices.u32(..11))
                } else {
                    Flags::NONE
                };
                self.b.apply_with(opcode, &operands, flags)
            }
            _ => self.b.instruction(opcode, ty, &operands, detail),
        };
        self.keep(result);
        let function = self.b.function();
        if function.result_type(&function.inst(result), 1).is_some() && self.choices.bool() {
            let second = self.b.result(result, 1);
            self.keep(second);
        }
        // Or it would most often be dead.
        if let Some(&latest) = self.values.last().filter(|_| self.choices.bool()) {
            let address = self.b.symbol(symbol(1), 0);
            if !self.b.type_of(latest).is_reference() {
                self.b.store(address, latest, Access::UNALIGNED);
            }
        }
    }

    fn variable(&mut self) {
        if self.variables.is_empty() || self.choices.u8(..4) == 3 {
            let ty = self.some_type();
            self.variables.push((self.b.variable(ty), ty));
        }
        let (variable, ty) = self.choices.pick(&self.variables);
        if self.choices.bool() {
            let value = self.value(ty);
            self.b.set(variable, value);
        } else {
            let value = self.b.get(variable);
            self.keep(value);
        }
    }

    /// Calls a new symbol or a pointer.
    pub fn call(&mut self, signature: OwnedSignature, tail: TailCall) -> Vec<Value> {
        let callee = symbol(OWN_SYMBOL + self.signatures.len() as u32);
        let callee = match self.choices.u8(..4) {
            3 => {
                let slot = self.b.symbol(symbol(2), 0);
                self.b.load(Type::PTR, slot, Access::aligned(8))
            }
            kind => self
                .b
                .symbol(if kind == 0 { callee.near() } else { callee }, 0),
        };
        let arguments = self.values_for(&signature.params);
        let first = self
            .b
            .tail_call(callee, &signature.borrowed(), &arguments, tail);
        let results = (0..signature.results.len())
            .map(|position| self.b.result(first, position))
            .collect();
        self.signatures.push(signature);
        results
    }

    fn successor(&mut self, from: Block) -> Block {
        // The next block most often, so that few are unreachable.
        let next = self
            .blocks
            .get(from.index() + 1)
            .copied()
            .filter(|_| self.choices.bool());
        let to = next.unwrap_or_else(|| self.choices.pick(&self.blocks[1..]));
        self.edges.push((from, to));
        to
    }

    fn terminator(&mut self, block: Block) {
        let kind = self.choices.u8(..16);
        let leaves =
            self.blocks.last() == Some(&block) && (self.blocks.len() == 1 || self.choices.bool());
        match if leaves { 11 + kind % 5 } else { kind } {
            0..=3 => {
                let condition = self.value(Type::I1);
                let [one, other] = [(); 2].map(|()| self.successor(block));
                let weights = [(); 2].map(|()| self.choices.pick(&[1, 0, 2000, u32::MAX]));
                self.b
                    .weighted_branch(condition, (one, weights[0]), (other, weights[1]));
            }
            4..=6 => {
                let to = self.successor(block);
                if kind == 6 {
                    self.b.mark_cold(to);
                }
                self.b.jump(to);
            }
            7..=9 => {
                let ty = Some(self.some_type().lane())
                    .filter(|ty| ty.is_int())
                    .unwrap_or(Type::I32);
                let value = self.value(ty);
                let first = self.choices.pick(&[0, -3, 100, i64::MAX - 2, 1 << 31]);
                let step = self.choices.pick(&[1, 3, 1001]);
                let count = self.choices.u32(..12).min(1 << ty.bits().min(8));
                let case = |case| {
                    (
                        self.successor(block),
                        self.b.int(ty, first.wrapping_add(i64::from(case) * step)),
                    )
                };
                let cases: Vec<_> = (0..count).map(case).collect();
                let default = self.successor(block);
                self.b.switch(value, &cases, default);
            }
            10 => {
                let targets: Vec<_> = (0..self.choices.u8(1..4))
                    .map(|_| self.successor(block))
                    .collect();
                let mut address = self.value(Type::PTR);
                for &target in &targets {
                    let condition = self.value(Type::I1);
                    let other = self.b.block_address(target);
                    address = self.b.select(condition, address, other);
                }
                self.b.indirect_jump(address, &targets);
            }
            11 => self.b.unreachable(),
            12 => {
                let own = self.signatures[0].clone();
                let (signature, tail) = match self.choices.u8(..3) {
                    0 => (own, TailCall::Required),
                    1 => (own, TailCall::Allowed),
                    _ => (
                        OwnedSignature {
                            results: own.results,
                            ..OwnedSignature::chosen(&mut self.choices)
                        },
                        TailCall::Allowed,
                    ),
                };
                let results = self.call(signature, tail);
                self.b.ret(&results);
            }
            _ => {
                let results = self.values_for(&self.signatures[0].results.clone());
                self.b.ret(&results);
            }
        }
    }
}
