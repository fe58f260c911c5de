//! Scalar and vector constants, expressions included.
//!
//! A constant is read into postfix order, and folded on the way if it is only bits or only an
//! address. `data` then evaluates what is left for the linker, and `operands` turns it into
//! instructions.

use super::{Label, Module};
use crate::cursor::Cursor;
use crate::globals::{LabelId, Place};
use crate::mnemonics::{Mnemonic, float_condition, int_condition};
use crate::nesting::Nest;
use crate::types::{Step, Ty};
use crate::{attributes, numbers};
use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::error::Result;
use dagling_core::ir::{Opcode, Shape, Type};
use dagling_core::support::{low_mask, sign_extend};
use dagling_core::{ensure, fault};

#[derive(Clone, Copy)]
pub enum Term {
    /// A range of [`Expression::words`], as long as the type or shorter, with zeros implied.
    Bits {
        start: usize,
        end: usize,
    },
    Undefined,
    Address(Place, i64),
    /// An instruction on the latest values. The detail of a `PtrAdd` is its stride.
    Operation {
        opcode: Opcode,
        operands: usize,
        detail: u64,
    },
}

#[derive(Clone, Copy)]
pub struct Node {
    pub ty: Type,
    pub term: Term,
}

/// The constant that was read last, in postfix order.
pub struct Expression<'s> {
    pub nodes: Vec<'s, Node>,
    pub words: Vec<'s, u64>,
}

/// An operation whose operands are being read.
struct Open {
    opcode: Opcode,
    ty: Type,
    operands: usize,
    /// The detail of its instruction, such as the condition of a comparison.
    detail: u64,
    /// The sum of the constant offsets of a `getelementptr` so far.
    offset: i64,
    /// The type that the indices of a `getelementptr` have reached.
    indexed: Ty,
}

const ZERO: Term = Term::Bits { start: 0, end: 0 };

impl<'s> Expression<'s> {
    pub fn new(bump: &'s Bump) -> Self {
        Self {
            nodes: Vec::new_in(bump),
            words: Vec::new_in(bump),
        }
    }

    fn word(&mut self, ty: Type, bits: u64) -> Term {
        self.words.push(bits & low_mask(ty.bits()));
        Term::Bits {
            start: self.words.len() - 1,
            end: self.words.len(),
        }
    }

    /// The low word of `term`, if it is plain bits.
    pub fn low_word(&self, term: Term) -> Option<u64> {
        match term {
            Term::Bits { start, end } => Some(self.words[start..end].first().copied().unwrap_or(0)),
            Term::Undefined => Some(0),
            _ => None,
        }
    }

    /// Puts in `mask` the lanes of the shuffle mask that ends at `position`.
    pub fn shuffle_mask(&self, position: usize, mask: &mut Vec<'_, u16>) -> Result {
        let Node { ty, term } = self.nodes[position];
        let words = match term {
            Term::Bits { start, end } if ty.lane() == Type::I32 => &self.words[start..end],
            Term::Undefined => &[],
            _ => {
                return Err(fault!(
                    Invalid,
                    "a shuffle's mask is not a plain vector of `i32`"
                ));
            }
        };
        mask.clear();
        for lane in 0..ty.lanes() as usize {
            let picked = words
                .get(lane / 2)
                .map_or(0, |word| (word >> (32 * (lane % 2))) as u32);
            ensure!(
                picked < u16::MAX.into(),
                Invalid,
                "a shuffle picks a lane that its operands lack"
            );
            mask.push(picked as u16);
        }
        Ok(())
    }

    fn push_operation(&mut self, ty: Type, opcode: Opcode, operands: usize, detail: u64) {
        self.nodes.push(Node {
            ty,
            term: Term::Operation {
                opcode,
                operands,
                detail,
            },
        });
    }

    /// Makes a vector of the latest `count` values. A single value is repeated in every lane.
    fn close_vector(&mut self, ty: Type, opcode: Opcode, count: usize) {
        let first = self.nodes.len() - count;
        if self.nodes[first..]
            .iter()
            .any(|node| self.low_word(node.term).is_none())
        {
            return self.push_operation(ty, opcode, count, 0);
        }
        let packed = self.words.len();
        // One word to spare, so that the last lane can spill its zeros.
        let length = ty.bits().div_ceil(64) as usize;
        self.words.resize(packed + length + 1, 0);
        for lane in 0..ty.lanes() as usize {
            let Term::Bits { start, end } = self.nodes[first + lane % count].term else {
                continue;
            };
            for (index, source) in (start..end).enumerate() {
                let bit = lane * ty.lane_bits() as usize + 64 * index;
                let shifted = u128::from(self.words[source]) << (bit % 64);
                self.words[packed + bit / 64] |= shifted as u64;
                self.words[packed + bit / 64 + 1] |= (shifted >> 64) as u64;
            }
        }
        self.nodes.truncate(first);
        self.nodes.push(Node {
            ty,
            term: Term::Bits {
                start: packed,
                end: packed + length,
            },
        });
    }

    /// Adds `bytes` to the latest value, which is a pointer or a vector of them.
    fn close_address(&mut self, ty: Type, bytes: i64) {
        let Some(&Node {
            ty: base_type,
            term: base,
        }) = self.nodes.last()
        else {
            return;
        };
        let sum = match (base, self.low_word(base)) {
            _ if base_type != ty => None,
            _ if bytes == 0 => Some(base),
            (Term::Address(place, offset), _) => {
                Some(Term::Address(place, offset.wrapping_add(bytes)))
            }
            (_, Some(address)) if !ty.is_vector() => {
                Some(self.word(ty, address.wrapping_add(bytes as u64)))
            }
            _ => None,
        };
        if let Some(term) = sum {
            self.nodes.pop();
            return self.nodes.push(Node { ty, term });
        }
        let index_type = ty.with_lane(Type::I64);
        let term = self.word(Type::I64, bytes as u64);
        self.nodes.push(Node {
            ty: Type::I64,
            term,
        });
        if ty.is_vector() {
            self.close_vector(index_type, Opcode::Splat, 1);
        }
        self.push_operation(ty, Opcode::PtrAdd, 2, 1);
    }

    fn close_cast(&mut self, ty: Type, opcode: Opcode) {
        match self.nodes.last_mut() {
            Some(last) if opcode == Opcode::Bitcast && last.ty == ty => {}
            Some(
                last @ Node {
                    term: Term::Bits { .. },
                    ..
                },
            ) if matches!(opcode, Opcode::Bitcast | Opcode::IntToPtr)
                && last.ty.bits() == ty.bits() =>
            {
                last.ty = ty;
            }
            _ => self.push_operation(ty, opcode, 1, 0),
        }
    }
}

impl<'s> Module<'s> {
    /// Reads a constant of `ty` into `self.expression`.
    pub(crate) fn constant(&mut self, text: &mut Cursor<'s>, mut ty: Type) -> Result {
        self.expression.nodes.clear();
        self.expression.words.clear();
        let mut nest = Nest::new();
        loop {
            if let Some(term) = self.plain_constant(text, ty)? {
                self.expression.nodes.push(Node { ty, term });
                loop {
                    let Some(open) = nest.innermost() else {
                        return Ok(());
                    };
                    self.after_operand(open, ty)?;
                    if text.eat(b',') {
                        break;
                    }
                    self.close(text, open)?;
                    ty = open.ty;
                    nest.leave();
                }
                text.eat_word(b"inrange");
            } else {
                nest.enter(self.open(text, ty)?)?;
            }
            ty = self.types.parse_leaf(text)?;
        }
    }

    /// Reads a constant that has no operands, if one comes next.
    fn plain_constant(&mut self, text: &mut Cursor<'s>, ty: Type) -> Result<Option<Term>> {
        let word = text.peek_word();
        let term = match word {
            [] if text.peek() == b'<' => return Ok(None),
            [] if text.peek() == b'@' => return self.address(text, ty).map(Some),
            b"dso_local_equivalent" | b"no_cfi" | b"blockaddress" => {
                return self.address(text, ty).map(Some);
            }
            b"zeroinitializer" => ZERO,
            b"null" if ty.is_pointer() || ty.is_reference() => ZERO,
            b"false" if ty == Type::I1 => ZERO,
            b"true" if ty == Type::I1 => self.expression.word(ty, 1),
            b"undef" | b"poison" => Term::Undefined,
            [b'0'..=b'9' | b'-', ..] | [b'u' | b's', b'0', b'x', ..] => {
                return self.literal(text, ty).map(Some);
            }
            [] if text.peek() == b'+' => return self.literal(text, ty).map(Some),
            _ => return Ok(None),
        };
        text.advance(word.len());
        Ok(Some(term))
    }

    fn literal(&mut self, text: &mut Cursor<'s>, ty: Type) -> Result<Term> {
        let words = &mut self.expression.words;
        let start = words.len();
        let end = words.len() + ty.bits().div_ceil(64) as usize;
        words.resize(end, 0);
        numbers::literal(text, ty, &mut words[start..])?;
        Ok(Term::Bits { start, end })
    }

    fn address(&mut self, text: &mut Cursor<'s>, ty: Type) -> Result<Term> {
        ensure!(
            ty == Type::PTR,
            Invalid,
            "an address is used as another type than `ptr`"
        );
        if text.word() != b"blockaddress" {
            return Ok(Term::Address(Place::Global(self.global_named(text)?), 0));
        }
        text.expect(b'(')?;
        let at = text.at;
        let function = self.global_named(text)?;
        if !matches!(
            self.globals[function.index()].contents,
            crate::globals::Contents::Function
        ) {
            return text.blame(
                at,
                fault!(Invalid, "a block address is not in a defined function"),
            );
        }
        text.expect(b',')?;
        ensure!(text.peek() == b'%', Invalid, "expected a label");
        self.labels.push(Label {
            function,
            at: text.at,
            name: text.name()?,
        });
        text.expect(b')')?;
        Ok(Term::Address(
            Place::Label(LabelId(self.labels.len() as u32 - 1)),
            0,
        ))
    }

    /// Reads an expression up to its first operand.
    fn open(&mut self, text: &mut Cursor<'s>, ty: Type) -> Result<Open> {
        let mut open = Open {
            opcode: Opcode::BuildVector,
            ty,
            operands: 0,
            detail: 0,
            offset: 0,
            indexed: Ty::VOID,
        };
        if ty.is_vector() && text.eat(b'<') {
            return Ok(open);
        }
        let word = text.peek_word();
        open.opcode = match Mnemonic::of(word) {
            Some(Mnemonic::Binary(opcode) | Mnemonic::Cast(opcode) | Mnemonic::Compare(opcode)) => {
                opcode
            }
            Some(Mnemonic::GetElementPtr) => Opcode::PtrAdd,
            Some(Mnemonic::Select) => Opcode::Select,
            Some(Mnemonic::ExtractElement) => Opcode::ExtractLane,
            Some(Mnemonic::InsertElement) => Opcode::InsertLane,
            Some(Mnemonic::ShuffleVector) => Opcode::Shuffle,
            Some(_) => return Err(fault!(Unsupported, "unsupported constant expression")),
            None if word == b"splat" && ty.is_vector() => Opcode::Splat,
            None => return Err(fault!(Invalid, "expected a value of its type")),
        };
        text.advance(word.len());
        attributes::flags(text)?;
        open.detail = match open.opcode {
            Opcode::ICmp => int_condition(text)? as u64,
            Opcode::FCmp => float_condition(text)? as u64,
            _ => 0,
        };
        text.expect(b'(')?;
        if open.opcode == Opcode::PtrAdd {
            ensure!(
                ty.is_pointer(),
                Invalid,
                "an address is used as another type than `ptr`"
            );
            open.indexed = self.types.parse(text)?;
            text.expect(b',')?;
        }
        Ok(open)
    }

    /// Makes the latest value, of type `ty`, the next operand of the innermost open operation.
    fn after_operand(&mut self, open: &mut Open, ty: Type) -> Result {
        open.operands += 1;
        if matches!(open.opcode, Opcode::BuildVector | Opcode::Splat) {
            ensure!(
                ty == open.ty.lane(),
                Invalid,
                "a lane is not of its vector's type"
            );
        }
        if open.opcode != Opcode::PtrAdd || open.operands == 1 {
            return Ok(());
        }
        ensure!(ty.is_int(), Invalid, "an index is not an integer");
        let expression = &mut self.expression;
        let low_word = expression
            .nodes
            .last()
            .and_then(|index| expression.low_word(index.term));
        // The lanes of an index into a struct are all the same.
        let is_uniform =
            !ty.is_vector() || (open.operands > 2 && self.types.is_struct(open.indexed));
        let index = low_word
            .filter(|_| is_uniform)
            .map(|word| sign_extend(word, ty.lane_bits()));
        match self
            .types
            .step(&mut open.indexed, open.operands == 2, index)?
        {
            Step::Bytes(bytes) => {
                expression.nodes.pop();
                open.offset = open.offset.wrapping_add(bytes);
            }
            Step::Scaled(stride) => {
                let reached = if ty.is_vector() {
                    open.ty
                } else {
                    open.ty.lane()
                };
                expression.push_operation(reached, Opcode::PtrAdd, 2, stride);
            }
        }
        Ok(())
    }

    /// Reads the end of an expression.
    fn close(&mut self, text: &mut Cursor<'s>, open: &Open) -> Result {
        let Open {
            opcode,
            ty,
            operands,
            detail,
            ..
        } = *open;
        let wanted = match opcode {
            Opcode::BuildVector => Some(ty.lanes() as usize),
            Opcode::PtrAdd => Some(operands),
            Opcode::Shuffle => Some(3),
            _ => opcode.inline_operands(),
        };
        ensure!(
            wanted == Some(operands),
            Invalid,
            "a constant has another number of operands than it needs"
        );
        match opcode {
            Opcode::BuildVector | Opcode::Splat => {
                self.expression.close_vector(ty, opcode, operands)
            }
            Opcode::PtrAdd => self.expression.close_address(ty, open.offset),
            _ if opcode.shape() == Shape::Cast => {
                ensure!(text.eat_word(b"to"), Invalid, "expected `to`");
                ensure!(
                    self.types.parse_leaf(text)? == ty,
                    Invalid,
                    "a conversion is to another type than is used"
                );
                self.expression.close_cast(ty, opcode);
            }
            _ => self.expression.push_operation(ty, opcode, operands, detail),
        }
        text.expect(if opcode == Opcode::BuildVector {
            b'>'
        } else {
            b')'
        })
    }
}
