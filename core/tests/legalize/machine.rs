//! Runs a DAG at any stage, with a memory and a runtime, and checks that every node is well formed.

use std::collections::HashMap;

use crate::values::{Bits, evaluate};
use dagling_core::Opcode::*;
use dagling_core::dag::{CallInfo, Dag, Node, Val, condition_type};
use dagling_core::ir::Shape;
use dagling_core::ir::eval::{Operation, Outcome};
use dagling_core::target::legality::Action;
use dagling_core::{FloatCondition, Opcode, Param, Runtime, Type};

/// Where temporaries go. Anything else that the code may touch lies below.
const STACK: u64 = 1 << 20;

#[derive(Default)]
pub struct Machine {
    /// Only these bytes may be read or written.
    pub memory: HashMap<u64, u8>,
    pub exports: HashMap<u64, Bits>,
    pub calls: Vec<String>,
    saw_poison: bool,
    values: Vec<[Bits; 2]>,
    call_results: HashMap<Val, Vec<Bits>>,
    stack_bytes: u64,
}

impl Machine {
    pub fn read(&self, address: u64, ty: Type) -> Bits {
        let byte = |at| {
            Bits::new(
                Type::I8,
                (*self
                    .memory
                    .get(&(address + u64::from(at)))
                    .expect("a stray load"))
                .into(),
            )
        };
        Bits::from_words(
            ty,
            &Bits::from_lanes(Type::I8.with_lanes(ty.bytes()), byte).words,
            0,
        )
    }

    fn read_line(&self, address: u64, ty: Type) -> Bits {
        let byte = |at: u32| self.memory.get(&(address + u64::from(at))).copied();
        if !address.is_multiple_of(ty.bytes().into())
            || (0..ty.bytes()).all(|at| byte(at).is_none())
        {
            return self.read(address, ty);
        }
        let bytes = Bits::from_lanes(Type::I8.with_lanes(ty.bytes()), |at| {
            Bits::new(Type::I8, byte(at).unwrap_or(0xA5).into())
        });
        Bits::from_words(ty, &bytes.words, 0)
    }

    pub fn write(&mut self, address: u64, value: &Bits) {
        for at in 0..value.ty.bytes() {
            let byte = Bits::from_words(Type::I8, &value.words, 8 * at).low() as u8;
            *self
                .memory
                .get_mut(&(address + u64::from(at)))
                .expect("a stray store") = byte;
        }
    }

    fn value(&self, value: Val) -> &Bits {
        &self.values[value.index()][value.result()]
    }

    pub fn run(&mut self, dag: &Dag, input: &dyn Fn(u64) -> Bits) {
        let nothing = Bits::new(Type::VOID, 0);
        self.values = vec![[nothing.clone(), nothing.clone()]; dag.len()];
        for (value, node) in dag.live_nodes() {
            let operands = || {
                dag.operands(node)
                    .iter()
                    .map(|&operand| self.value(operand).clone())
                    .collect::<Vec<_>>()
            };
            let only = |bits: Bits| [bits, nothing.clone()];
            self.values[value.index()] = match node.opcode {
                Input => only(input(node.aux)),
                Const => only(Bits::from_words(node.ty, dag.words(node), 0)),
                Undef => only(Bits::junk(node.ty)),
                Join => only(Bits::from_parts(dag.legality, node.ty, &operands())),
                Part => only(
                    operands()[0]
                        .to_parts(dag.legality)
                        .swap_remove(node.aux as usize),
                ),
                Pair => [0, 1].map(|at| self.value(node.args[at]).clone()),
                MemCopy | MemMove | MemSet | MaskedLoad | MaskedStore | Gather | Scatter => {
                    let operands = operands();
                    self.access_memory(node.opcode, node.ty, &operands.iter().collect::<Vec<_>>())
                }
                Temporary => only(self.allocate(node)),
                Argument | Global | Fence => continue,
                CallResult => {
                    only(self.call_results[&node.args[0]][node.detail() as usize].clone())
                }
                Export => {
                    self.exports
                        .insert(node.aux, self.value(node.args[0]).clone());
                    continue;
                }
                Call => {
                    let result = self.call(dag, node);
                    self.call_results.insert(
                        value,
                        result.map_or(vec![], |result| result.to_parts(dag.legality)),
                    );
                    continue;
                }
                Load | LoadZExt | LoadSExt | AtomicLoad | Store | StoreTrunc | AtomicStore
                | CmpXchg => self.access(dag, node),
                _ => self.compute(dag, node),
            };
            let result = &self.values[value.index()][0];
            assert_eq!(result.ty, node.ty);
            // A shift past the width gives junk here, where a machine gives something within the
            // known bits.
            if node.ty.is_int() && !self.saw_poison {
                check_widths(dag, value, result);
            }
        }
    }

    /// A memory operation as the IR means it.
    pub fn access_memory(&mut self, opcode: Opcode, ty: Type, operands: &[&Bits]) -> [Bits; 2] {
        let address = operands[0].low();
        let mut holds = false;
        let lane_address = |lane: u32, ty: Type| match opcode {
            Gather | Scatter => operands[0].lane(lane).low(),
            _ => address + u64::from(lane * ty.lane().bytes()),
        };
        let bytes = || Type::I8.with_lanes(operands[2].low() as u32);
        let result = match opcode {
            MaskedLoad | Gather => {
                Bits::from_lanes(ty, |lane| match operands[1].lane(lane).low() {
                    0 => operands[2].lane(lane),
                    _ => self.read(lane_address(lane, ty), ty.lane()),
                })
            }
            _ if ty == Type::VOID => Bits::new(ty, 0),
            _ => self.read(address, ty),
        };
        match opcode {
            Store | AtomicStore => self.write(address, operands[1]),
            CmpXchg if result == *operands[1] => {
                self.write(address, operands[2]);
                holds = true;
            }
            MemCopy | MemMove | MemSet if operands[2].low() == 0 => {}
            MemCopy | MemMove => self.write(address, &self.read(operands[1].low(), bytes())),
            MemSet => self.write(address, &Bits::from_lanes(bytes(), |_| operands[1].clone())),
            MaskedStore | Scatter => {
                for lane in
                    (0..operands[1].ty.lanes()).filter(|&lane| operands[2].lane(lane).low() != 0)
                {
                    self.write(lane_address(lane, operands[1].ty), &operands[1].lane(lane));
                }
            }
            _ => {}
        }
        [result, Bits::new(Type::I1, holds.into())]
    }

    fn allocate(&mut self, node: &Node) -> Bits {
        // An odd multiple, so that the slot is no more aligned than it asked.
        let alignment = node.aux >> 32;
        let start = (STACK + self.stack_bytes + 1).next_multiple_of(2 * alignment) + alignment;
        self.stack_bytes = start + u64::from(node.detail()) - STACK;
        self.memory
            .extend((start..start + u64::from(node.detail())).map(|address| (address, 0xA5)));
        Bits::new(node.ty, start)
    }

    fn access(&mut self, dag: &Dag, node: &Node) -> [Bits; 2] {
        let address = self.value(node.args[0]).low();
        let memory_type = node.memory_type();
        assert_eq!(dag.ty(node.args[0]), dag.legality.word());
        assert_eq!(
            address % u64::from(node.access().alignment()),
            0,
            "an access claims too much alignment"
        );
        let operand =
            |at: usize| Bits::from_words(memory_type, &self.value(node.args[at]).words, 0);
        // A target that cannot mask a load reads the whole of each aligned line that has a byte of
        // it.
        let is_line = node.opcode == Load
            && node.ty.is_vector()
            && dag.legality.description.masks_short_vectors;
        let old = if is_line {
            self.read_line(address, memory_type)
        } else {
            self.read(address, memory_type)
        };
        let mut holds = false;
        match node.opcode {
            Store | StoreTrunc | AtomicStore => self.write(address, &operand(1)),
            CmpXchg if operand(1) == old => {
                self.write(address, &operand(2));
                holds = true;
            }
            _ => {}
        }
        let extension = match node.opcode {
            _ if node.ty == Type::VOID => {
                return [Bits::new(Type::VOID, 0), Bits::new(Type::VOID, 0)];
            }
            Load => Bitcast,
            LoadZExt => ZExt,
            LoadSExt => SExt,
            _ => AnyExt,
        };
        assert!(node.opcode != Load || node.ty == memory_type);
        [
            simple(extension, 0, node.ty, &[&old]),
            Bits::new(Type::I32, holds.into()),
        ]
    }

    fn compute(&mut self, dag: &Dag, node: &Node) -> [Bits; 2] {
        let operands: Vec<&Bits> = dag
            .operands(node)
            .iter()
            .map(|operand| &self.values[operand.index()][operand.result()])
            .collect();
        if is_legal(dag, node) {
            check_operands(node, &operands);
        }
        if node.opcode == Target {
            let mut results = [(); 2].map(|()| Bits::new(node.ty, 0));
            let words: Vec<&[u64]> = operands.iter().map(|operand| &operand.words[..]).collect();
            assert!(dag.hooks.evaluate.unwrap()(
                node,
                &words,
                results.each_mut().map(|result| &mut result.words[..])
            ));
            return results;
        }
        if node.opcode == Select && node.ty.is_vector() && is_legal(dag, node) {
            self.saw_poison |= *operands[0] != simple(SExtInReg, 1, operands[0].ty, &operands[..1]);
            // Bit by bit, so that a lane that is no whole mask shows.
            let blend = |at: usize| {
                operands[0].words[at] & operands[1].words[at]
                    | !operands[0].words[at] & operands[2].words[at]
            };
            return [
                Bits {
                    ty: node.ty,
                    words: (0..operands[0].words.len()).map(blend).collect(),
                },
                Bits::new(Type::VOID, 0),
            ];
        }
        let mask = if node.opcode == Shuffle {
            dag.mask(node)
        } else {
            &[]
        };
        let operation = Operation {
            opcode: node.opcode,
            detail: node.detail(),
            mask,
        };
        let (results, outcome) = evaluate(&operation, [node.ty, node.second_type()], &operands);
        assert!(
            outcome <= Outcome::Poison,
            "{} is {outcome:?}",
            node.opcode.name()
        );
        self.saw_poison |= outcome == Outcome::Poison;
        results
    }

    fn call(&mut self, dag: &Dag, node: &Node) -> Option<Bits> {
        let info = CallInfo::from_raw(node.aux);
        let operands = dag.operands(node);
        let routine = Runtime::from_raw(dag.node(operands[0]).aux as u16);
        let argument = |&argument: &Val| {
            let node = dag.node(argument);
            let parts: Vec<Bits> = dag
                .operands(node)
                .iter()
                .map(|&part| self.value(part).clone())
                .collect();
            Bits::from_parts(dag.legality, Param::from_raw(node.aux).ty(), &parts)
        };
        let mut arguments: Vec<Bits> = operands[1..=info.params.into()]
            .iter()
            .map(argument)
            .collect();
        let is_hidden = |&first: &Val| dag.node(first).aux == Param::STRUCT_RESULT.raw();
        let result_address = operands
            .get(1)
            .filter(|first| is_hidden(first))
            .map(|_| arguments.remove(0).low());
        let (opcode, result_type, operand_type) = routine.operation();
        if dag.legality.is_passed_by_reference(operand_type) {
            // The other arguments of these are addresses for results, or exponents.
            let count = match opcode {
                SinCos | Modf | Frexp | Ldexp | PowI => 1,
                _ => arguments.len(),
            };
            for argument in &mut arguments[..count] {
                *argument = self.read(argument.low(), operand_type);
            }
        }
        let result = operands
            .get(1 + usize::from(info.params))
            .map(|&result| Param::from_raw(dag.node(result).aux).ty());
        self.calls.push(routine.to_string());
        let arguments: Vec<_> = arguments.iter().collect();
        let is_renamed = dag.legality.has_eabi_runtime() && routine.on_eabi() != routine;
        if opcode == FCmp && is_renamed {
            return Some(compare_like_the_eabi(routine, &arguments));
        }
        let Some(address) = result_address else {
            return self.routine(routine, &arguments, result.unwrap_or(Type::VOID));
        };
        let result = self.routine(routine, &arguments, result_type)?;
        self.write(address, &result);
        None
    }

    fn routine(&mut self, routine: Runtime, arguments: &[&Bits], ty: Type) -> Option<Bits> {
        let opcode = routine.operation().0;
        let number = |at: usize| arguments[at].low();
        let bytes = |count: u64| Type::I8.with_lanes(count as u32);
        match opcode {
            FCmp => return Some(compare_like_the_runtime(routine, arguments)),
            MemCopy | MemMove | MemSet if number(2) == 0 => {}
            MemCopy | MemMove => self.write(number(0), &self.read(number(1), bytes(number(2)))),
            MemSet => self.write(
                number(0),
                &Bits::from_lanes(bytes(number(2)), |_| arguments[1].clone()),
            ),
            AtomicLoad => self.write(number(2), &self.read(number(1), bytes(number(0)))),
            AtomicStore => self.write(number(1), &self.read(number(2), bytes(number(0)))),
            CmpXchg => {
                let [old, expected, new] =
                    [1, 2, 3].map(|at| self.read(number(at), bytes(number(0))));
                if old == expected {
                    self.write(number(1), &new)
                } else {
                    self.write(number(2), &old)
                }
                return Some(Bits::new(ty, (old == expected).into()));
            }
            SinCos | Modf | Frexp => {
                let types = [
                    arguments[0].ty,
                    if opcode == Frexp {
                        Type::I32
                    } else {
                        arguments[0].ty
                    },
                ];
                let ([first, second], _) = evaluate(
                    &Operation {
                        opcode,
                        detail: 0,
                        mask: &[],
                    },
                    types,
                    arguments,
                );
                self.write(arguments[arguments.len() - 1].low(), &second);
                if opcode != SinCos {
                    return Some(first);
                }
                self.write(number(1), &first);
            }
            _ => return Some(simple(opcode, 0, ty, arguments)),
        }
        None
    }
}

fn is_legal(dag: &Dag, node: &Node) -> bool {
    dag.legality.is_legal_type(node.ty)
        && matches!(dag.action(node), Action::Legal | Action::Custom)
}

pub fn check_legal(dag: &Dag) {
    dag.live_nodes()
        .for_each(|(value, node)| assert!(is_legal(dag, node), "{value} is illegal"));
}

fn simple(opcode: Opcode, detail: u32, ty: Type, operands: &[&Bits]) -> Bits {
    let ([result, _], outcome) = evaluate(
        &Operation {
            opcode,
            detail,
            mask: &[],
        },
        [ty, Type::VOID],
        operands,
    );
    assert!(
        outcome <= Outcome::Poison,
        "{} is {outcome:?}",
        opcode.name()
    );
    result
}

/// Such a routine only tells whether its own condition holds.
fn compare_like_the_eabi(routine: Runtime, arguments: &[&Bits]) -> Bits {
    let name = routine.on_eabi().to_string();
    let condition = match &name["__aeabi_fcmp".len()..] {
        "eq" => FloatCondition::Oeq,
        "lt" => FloatCondition::Olt,
        "le" => FloatCondition::Ole,
        "gt" => FloatCondition::Ogt,
        "ge" => FloatCondition::Oge,
        "un" => FloatCondition::Uno,
        _ => panic!("the EABI has no `{name}`"),
    };
    let holds = simple(FCmp, condition as u32, Type::I1, arguments);
    Bits::new(Type::I32, holds.low())
}

fn compare_like_the_runtime(routine: Runtime, arguments: &[&Bits]) -> Bits {
    let holds = |condition: FloatCondition| {
        simple(FCmp, condition as u32, Type::I1, arguments).low() as i64
    };
    let order = match (&routine.to_string()[2..4], holds(FloatCondition::Uno)) {
        ("un", unordered) => unordered,
        ("gt" | "ge", 1) => -1,
        (_, 1) => 1,
        _ => holds(FloatCondition::Ogt) - holds(FloatCondition::Olt),
    };
    Bits::new(Type::I32, order as u64)
}

/// What a selector may rely on.
fn check_operands(node: &Node, operands: &[&Bits]) {
    let is_condition = |bits: &Bits| bits.ty.is_vector() || bits.low() <= 1;
    let same = match node.opcode.shape() {
        Shape::IntUnary | Shape::IntBinary | Shape::IntTernary | Shape::Overflow => operands,
        Shape::FloatUnary | Shape::FloatBinary | Shape::FloatTernary => operands,
        _ if node.opcode == Shuffle => operands,
        _ if node.opcode == Select => {
            assert!(
                operands[0].ty == condition_type(node.ty) && is_condition(operands[0]),
                "a bad condition"
            );
            &operands[1..]
        }
        _ if matches!(node.opcode, ICmp | FCmp) => {
            return assert!(
                operands[0].ty == operands[1].ty && node.ty == condition_type(operands[0].ty)
            );
        }
        _ => &[],
    };
    assert!(
        same.iter().all(|operand| operand.ty == node.ty),
        "{} has operands of other types",
        node.opcode.name()
    );
}

fn check_widths(dag: &Dag, value: Val, bits: &Bits) {
    assert_eq!(
        *bits,
        simple(SExtInReg, dag.signed_width(value), bits.ty, &[bits]),
        "{value} has a wrong signed width"
    );
    let fits = |lane| {
        bits.lane(lane)
            .low()
            .checked_shr(dag.width(value))
            .unwrap_or(0)
            == 0
    };
    assert!((0..bits.ty.lanes()).all(fits), "{value} has a wrong width");
}
