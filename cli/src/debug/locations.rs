//! DWARF locations of source variables.
//!
//! The compiler reports where each operand of a debug record is, over ranges of code. This applies
//! the record's `DIExpression` and joins the fragments of a variable. A wrong value in a debugger
//! is worse than none, so whatever cannot be expressed exactly is left out.

use dagling_llvm::{Description, Field, GlobalId, Metadata, NodeId, Operand};
use dagling_targets::ir::annotations::Note;
use dagling_targets::support::low_mask;
use dagling_targets::{Type, ValueLocation, VariableRange};
use gimli::Register;
use gimli::constants::*;
use gimli::write::{AttributeValue, Expression, Location, LocationList, Unit};

use super::Described;
use super::addresses::{address_in, address_of, has_address};
use super::nodes::constant_named;
use crate::image::Image;

/// A step of an expression in the IR.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Number(u64),
    Apply(DwOp),
    /// Converts to an integer of this many bits, which is signed if the flag is set.
    Convert(u32, bool),
}

/// An operation of DWARF.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Op {
    Plain(DwOp),
    Number(u64),
    Register(u16),
    Based(u16, i32),
    Global(GlobalId, i64),
    Load(u8),
    /// The value itself, as far as its piece goes.
    Literal(u64),
}

/// Where some bytes of a variable are.
#[derive(PartialEq, Eq)]
struct Piece {
    start: u64,
    end: u64,
    ops: Vec<Op>,
}

/// The steps of an expression, apart from its fragment, if each is known.
fn steps_of(metadata: &Metadata<'_>, expression: NodeId) -> Option<Vec<Step>> {
    let mut steps = vec![];
    let mut words = metadata.read(expression).1.map(|(_, word)| word);
    while let Some(word) = words.next() {
        let mut number = || {
            if let Field::Number(number) = words.next()? {
                Some(number)
            } else {
                None
            }
        };
        match word {
            Field::Words(b"DW_OP_LLVM_fragment") => break,
            Field::Words(b"DW_OP_LLVM_arg") if steps.is_empty() => {
                number().filter(|&position| position == 0).map(drop)?
            }
            Field::Words(b"DW_OP_LLVM_convert") => {
                let bits = number().filter(|bits| (1..=64).contains(bits))? as u32;
                steps.push(Step::Convert(
                    bits,
                    words.next()? == Field::Words(b"DW_ATE_signed"),
                ));
            }
            Field::Words(b"DW_OP_constu" | b"DW_OP_consts") => steps.push(Step::Number(number()?)),
            Field::Words(b"DW_OP_plus_uconst") => {
                steps.extend([Step::Number(number()?), Step::Apply(DW_OP_plus)])
            }
            Field::Words(name) => steps.push(Step::Apply(DwOp(constant_named(name)? as u8))),
            _ => return None,
        }
    }
    Some(steps)
}

/// The location of a global variable: all of `holder`, or the constant that replaced it.
pub fn of_global(
    metadata: &Metadata<'_>,
    expression: Option<NodeId>,
    holder: Option<GlobalId>,
    bits: Option<u64>,
) -> Option<Expression> {
    let is_fragment = metadata
        .read(expression?)
        .1
        .any(|(_, word)| word == Field::Words(b"DW_OP_LLVM_fragment"));
    let (op, end) = match (holder, &steps_of(metadata, expression?)?[..]) {
        _ if is_fragment => return None,
        (Some(holder), []) => (Op::Global(holder, 0), 0),
        (None, &[Step::Number(number), Step::Apply(DW_OP_stack_value)]) if bits? <= 64 => {
            (Op::Literal(number), bits?.div_ceil(8))
        }
        _ => return None,
    };
    compose(
        &mut [&Piece {
            start: 0,
            end,
            ops: vec![op],
        }],
        end,
    )
}

/// The expression for a variable of `bytes` bytes, unless its pieces contradict each other.
fn compose(pieces: &mut [&Piece], bytes: u64) -> Option<Expression> {
    pieces.sort_by_key(|piece| piece.start);
    let is_whole = matches!(pieces, [only] if (only.start, only.end) == (0, bytes));
    let mut expression = Expression::new();
    let mut reached = 0;
    for piece in pieces {
        if piece.start.checked_sub(reached)? > 0 {
            expression.op_piece(piece.start - reached);
        }
        for &op in &piece.ops {
            match op {
                Op::Plain(op) => expression.op(op),
                Op::Number(number) => expression.op_constu(number),
                Op::Register(register) => expression.op_reg(Register(register)),
                Op::Based(base, offset) => expression.op_breg(Register(base), offset.into()),
                Op::Global(global, offset) => expression.op_addr(address_of(global, offset)),
                Op::Load(bytes) => expression.op_deref_size(bytes),
                Op::Literal(bits) => expression.op_implicit_value(
                    bits.to_le_bytes()
                        .get(..(piece.end - piece.start) as usize)?
                        .into(),
                ),
            }
        }
        reached = piece.end;
        if !is_whole {
            expression.op_piece(piece.end - piece.start);
        }
    }
    // Without a piece for the rest, a debugger takes it for zeros.
    if reached < bytes {
        expression.op_piece(bytes - reached);
    }
    Some(expression)
}

/// Locates the variables of one function.
pub struct Locator<'l, 's> {
    image: &'l Image<'s>,
    function: &'l Described,
    /// The expression of each description, unless it has a step that is not known.
    steps: Vec<Option<Vec<Step>>>,
    address_bits: u32,
}

impl<'l, 's> Locator<'l, 's> {
    pub fn new(metadata: &Metadata<'_>, image: &'l Image<'s>, function: &'l Described) -> Self {
        let steps = function
            .descriptions
            .iter()
            .map(|each| steps_of(metadata, each.expression?))
            .collect();
        Self {
            image,
            function,
            steps,
            address_bits: image.architecture.pointer_bits(),
        }
    }

    /// The location of a variable of `bits` bits that has `ranges`.
    pub fn locate(
        &self,
        unit: &mut Unit,
        ranges: &[&VariableRange],
        bits: Option<u64>,
    ) -> Option<AttributeValue> {
        let bytes = bits.map(|bits| bits.div_ceil(8));
        let mut pieces: Vec<_> = ranges
            .iter()
            .filter_map(|&range| Some((range, self.piece(range, bytes)?)))
            .collect();
        let bytes = bytes.unwrap_or(0);
        let is_declared = |range: &VariableRange| self.description(range).is_declared;
        if pieces.iter().any(|(range, _)| is_declared(range)) {
            let mut slots: Vec<_> = pieces
                .iter()
                .filter(|(range, _)| is_declared(range))
                .map(|(_, piece)| piece)
                .collect();
            slots.sort_by_key(|piece| piece.start);
            slots.dedup();
            return compose(&mut slots, bytes).map(AttributeValue::Exprloc);
        }

        pieces.sort_by_key(|(range, _)| range.start);
        let mut cuts: Vec<_> = pieces
            .iter()
            .flat_map(|(range, _)| [range.start, range.end])
            .collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut list = vec![Location::BaseAddress {
            address: address_in(self.function.placement, 0),
        }];
        let mut waiting = pieces.iter().peekable();
        let mut open = vec![];
        for (&start, &end) in cuts.iter().zip(cuts.iter().skip(1)) {
            open.extend(std::iter::from_fn(|| {
                waiting.next_if(|(range, _)| range.start == start)
            }));
            open.retain(|(range, _)| range.end > start);
            let mut present: Vec<_> = open.iter().map(|(_, piece)| piece).collect();
            let Some(data) = compose(&mut present, bytes).filter(|_| !open.is_empty()) else {
                continue;
            };
            match list.last_mut() {
                Some(Location::OffsetPair {
                    end: last,
                    data: same,
                    ..
                }) if (*last, &*same) == (start.into(), &data) => {
                    *last = end.into();
                }
                _ => list.push(Location::OffsetPair {
                    begin: start.into(),
                    end: end.into(),
                    data,
                }),
            }
        }
        (list.len() > 1)
            .then(|| AttributeValue::LocationListRef(unit.locations.add(LocationList(list))))
    }

    fn description(&self, range: &VariableRange) -> Description {
        let described = self.function.descriptions[description_number(range)];
        if range.tag & Note::OUT_OF_SLOT == 0 {
            return described;
        }
        Description {
            operand: Type::int(range.bits).map_or(Operand::Unknown, Operand::Tracked),
            is_address: false,
            is_declared: false,
            ..described
        }
    }

    /// The part of a variable that `range` gives. If the size of the variable is unknown, only an
    /// address will do.
    fn piece(&self, range: &VariableRange, variable_bytes: Option<u64>) -> Option<Piece> {
        let Description {
            extent,
            is_address,
            operand,
            ..
        } = self.description(range);
        let steps = self.steps[description_number(range)].as_deref()?;
        // The steps start from the address of a slot that has gone.
        if range.tag & Note::OUT_OF_SLOT != 0 && !steps.is_empty() {
            return None;
        }
        let has_odd_bits = !range.bits.is_multiple_of(8) || matches!(operand, Operand::Global(..));
        let (ops, bits) = match (operand, range.location) {
            _ if is_address || !steps.is_empty() => self.computed(range, steps)?,
            (Operand::Constant(ty, number), _) => {
                (vec![Op::Literal(number)], Some(self.bits_in(ty)))
            }
            (Operand::Tracked(_), ValueLocation::Constant(number)) => {
                (vec![Op::Literal(number)], Some(range.bits))
            }
            (_, ValueLocation::Register(register)) if !has_odd_bits => {
                (vec![Op::Register(register)], Some(range.bits))
            }
            (_, ValueLocation::Memory { base, offset }) if !has_odd_bits => {
                (vec![Op::Based(base, offset)], Some(range.bits))
            }
            _ => self.computed(range, &[Step::Apply(DW_OP_stack_value)])?,
        };
        // The padding of a `long double` is in its upper register too.
        let bits = bits.map(|bits| {
            bits.next_multiple_of(if operand == Operand::Tracked(Type::F80) {
                64
            } else {
                8
            })
        });
        let start = range
            .first_bit
            .is_multiple_of(8)
            .then_some(u64::from(range.first_bit / 8))?;
        let Some(variable_bytes) = variable_bytes else {
            return (bits.is_none() && start == 0).then_some(Piece { start, end: 0, ops });
        };
        let room = variable_bytes.min(if extent.end == u32::MAX {
            u64::MAX
        } else {
            (extent.end / 8).into()
        });
        let end = bits.map_or(room, |bits| room.min(start + u64::from(bits / 8)));
        (start < end).then_some(Piece { start, end, ops })
    }

    fn bits_in(&self, ty: Type) -> u32 {
        if ty.is_pointer() {
            self.address_bits * ty.lanes()
        } else {
            ty.bits()
        }
    }

    /// What puts the whole operand of `range` on DWARF's stack, and its bits.
    fn operand(&self, range: &VariableRange) -> Option<(Vec<Op>, u32)> {
        let Description {
            operand,
            is_declared,
            ..
        } = self.description(range);
        let ty = match operand {
            Operand::Tracked(ty) | Operand::Constant(ty, _) => ty,
            Operand::Global(..) => Type::PTR,
            Operand::Unknown => return None,
        };
        let bits = Some(self.bits_in(ty))
            .filter(|&bits| bits <= self.address_bits && !ty.is_float() && !ty.is_vector())?;
        let ops = match (operand, range.location) {
            (Operand::Constant(_, number), _) => vec![Op::Number(number)],
            (Operand::Global(global, offset), _) => {
                vec![has_address(self.image, global).then_some(Op::Global(global, offset))?]
            }
            (_, ValueLocation::Memory { base, offset }) if is_declared => {
                vec![Op::Based(base, offset)]
            }
            _ if range.bits != bits => return None,
            (_, ValueLocation::Register(register)) => vec![Op::Based(register, 0)],
            (_, ValueLocation::Memory { base, offset }) => {
                vec![Op::Based(base, offset), Op::Load(bits.div_ceil(8) as u8)]
            }
            (_, ValueLocation::Address { base, offset }) => vec![Op::Based(base, offset)],
            (_, ValueLocation::Constant(number)) => vec![Op::Number(number)],
            _ => return None,
        };
        Some((ops, bits))
    }

    /// The operations for `steps`, and the bits of the value that they give, unless they give an
    /// address.
    ///
    /// DWARF's stack is as wide as an address, so a value is extended before any step that sees the
    /// bits above it.
    fn computed(
        &self,
        range: &VariableRange,
        mut steps: &[Step],
    ) -> Option<(Vec<Op>, Option<u32>)> {
        let (mut ops, mut bits) = self.operand(range)?;
        let is_address = self.description(range).is_address;
        let extend = |ops: &mut Vec<Op>, bits: u32, is_signed: bool| match u64::from(
            self.address_bits - bits,
        ) {
            0 => {}
            spare if is_signed => ops.extend([
                Op::Number(spare),
                Op::Plain(DW_OP_shl),
                Op::Number(spare),
                Op::Plain(DW_OP_shra),
            ]),
            _ => ops.extend([Op::Number(low_mask(bits)), Op::Plain(DW_OP_and)]),
        };
        loop {
            steps = match *steps {
                [] if is_address => return Some((ops, None)),
                [Step::Apply(DW_OP_deref)] if !is_address && bits == self.address_bits => {
                    return Some((ops, None));
                }
                [Step::Apply(DW_OP_stack_value)] if !is_address => {
                    if !bits.is_multiple_of(8) {
                        extend(&mut ops, bits, false);
                    }
                    ops.push(Op::Plain(DW_OP_stack_value));
                    return Some((ops, Some(bits)));
                }
                [Step::Convert(to, is_signed), ref rest @ ..] if to <= self.address_bits => {
                    extend(&mut ops, to.min(bits), is_signed);
                    bits = to;
                    rest
                }
                [Step::Apply(op), ref rest @ ..]
                    if matches!(op, DW_OP_not | DW_OP_neg)
                        || op == DW_OP_deref && bits == self.address_bits =>
                {
                    ops.push(Op::Plain(op));
                    rest
                }
                [Step::Number(number), Step::Apply(op), ref rest @ ..] => {
                    match op {
                        DW_OP_shr | DW_OP_shra | DW_OP_div => {
                            extend(&mut ops, bits, op != DW_OP_shr)
                        }
                        DW_OP_plus | DW_OP_minus | DW_OP_mul | DW_OP_and | DW_OP_or | DW_OP_xor
                        | DW_OP_shl => {}
                        _ => return None,
                    }
                    ops.extend([
                        Op::Number(number & low_mask(self.address_bits)),
                        Op::Plain(op),
                    ]);
                    rest
                }
                _ => return None,
            };
        }
    }
}

/// The position of the description that `range` is about, among those of its function.
pub fn description_number(range: &VariableRange) -> usize {
    (range.tag & !Note::OUT_OF_SLOT) as usize
}
