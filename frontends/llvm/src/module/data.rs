//! Initializers, as bytes and relocations.
//!
//! A constant expression in an initializer cannot become instructions. It is evaluated to the form
//! `target - base + number`, which is all that a linker can work out, and is refused if it has no
//! such form.

use super::Module;
use super::constants::{Node, Term};
use crate::aggregates::{Piece, Walk};
use crate::cursor::Cursor;
use crate::globals::{Data, DataRelocation, Place};
use crate::numbers;
use crate::types::Ty;
use bumpalo::collections::Vec;
use dagling_core::error::{Fault, Result};
use dagling_core::fault;
use dagling_core::ir::{Opcode, Type};
use dagling_core::support::{low_mask, sign_extend};

const NOT_RELOCATABLE: Fault = fault!(
    Unsupported,
    "a linker cannot work out this constant expression"
);

/// `target - base + number`: all that a linker can work out.
#[derive(Clone, Copy, Default)]
struct Sum {
    target: Option<Place>,
    base: Option<Place>,
    number: u64,
    bits: u32,
}

/// The initializer being read.
struct InitialBytes<'s> {
    /// Only as long as the last piece that is not zeros.
    bytes: Vec<'s, u8>,
    relocations: Vec<'s, DataRelocation>,
    sums: Vec<'s, Sum>,
    /// The variable is a list such as `llvm.used`, which may name even a thread-local variable.
    is_list: bool,
}

impl<'s> Module<'s> {
    pub(crate) fn initializer(
        &mut self,
        text: &mut Cursor<'s>,
        ty: Ty,
        is_list: bool,
    ) -> Result<Data<'s>> {
        let size = self.types.layout(ty)?.size;
        let bump = self.bump;
        let mut contents = InitialBytes {
            bytes: Vec::new_in(bump),
            relocations: Vec::new_in(bump),
            sums: Vec::new_in(bump),
            is_list,
        };
        let mut walk = Walk::new(ty);
        while let Some((offset, piece)) = walk.next(text, &mut self.types)? {
            let at = text.at;
            match piece {
                Piece::Zeros(_) | Piece::Undefined(_) => {}
                Piece::Bytes(bytes) => contents.write(offset, bytes)?,
                Piece::Leaf(ty @ (Type::I8 | Type::I16 | Type::I32 | Type::I64))
                    if let Some(number) = numbers::word_integer(text) =>
                {
                    contents.write(offset, &number.to_le_bytes()[..ty.bytes() as usize])?;
                }
                Piece::Leaf(ty) => {
                    self.constant(text, ty)?;
                    self.write_constant(&mut contents, offset, ty)
                        .or_else(|fault| text.blame(at, fault))?;
                }
            }
        }
        let bytes = contents.bytes.into_bump_slice();
        let relocations = contents.relocations.into_bump_slice();
        Ok(Data {
            size,
            bytes,
            relocations,
            is_constant: false,
        })
    }

    fn write_constant(&self, contents: &mut InitialBytes<'s>, offset: u64, ty: Type) -> Result {
        let layout = &self.types.data_layout;
        let lane_size = layout.store_size(ty.lane());
        let lane_offset = |lane: usize| offset + lane as u64 * u64::from(lane_size);
        match self.expression.nodes[..] {
            [
                Node {
                    term: Term::Undefined,
                    ..
                },
            ] => Ok(()),
            [
                Node {
                    term: Term::Bits { start, end },
                    ..
                },
            ] => {
                // In the IR a pointer takes a word, whatever its size.
                let size = layout.store_size(ty) as usize;
                let stride = if ty.is_pointer() {
                    lane_size as usize
                } else {
                    8
                };
                self.expression.words[start..end]
                    .iter()
                    .zip((0..size).step_by(stride))
                    .try_for_each(|(word, at)| {
                        contents.write(
                            offset + at as u64,
                            &word.to_le_bytes()[..stride.min(size - at)],
                        )
                    })
            }
            _ => {
                self.evaluate(&mut contents.sums, contents.is_list)?;
                let is_whole = contents.sums.len() == ty.lanes() as usize
                    && layout.as_integers(ty).lane_bits().is_multiple_of(8);
                if !is_whole && (ty.is_vector() || contents.sums.len() != 1) {
                    return Err(NOT_RELOCATABLE);
                }
                (0..contents.sums.len()).try_for_each(|lane| {
                    contents.write_sum(
                        lane_offset(lane),
                        lane_size,
                        contents.sums[lane],
                        self.pointer_bits(),
                    )
                })
            }
        }
    }

    /// Leaves in `sums` the value of each lane of the latest constant.
    fn evaluate(&self, sums: &mut Vec<'s, Sum>, is_list: bool) -> Result {
        sums.clear();
        for (position, &Node { ty, term }) in self.expression.nodes.iter().enumerate() {
            let bits = self.types.data_layout.as_integers(ty).bits();
            let is_last = position + 1 == self.expression.nodes.len();
            let sum = match term {
                Term::Operation {
                    opcode: Opcode::BuildVector,
                    ..
                } if is_last => break,
                Term::Operation {
                    opcode: Opcode::Splat,
                    ..
                } if is_last => {
                    let lane = sums.last().copied().unwrap_or_default();
                    sums.resize(ty.lanes() as usize, lane);
                    break;
                }
                _ if ty.is_vector() || bits > 64 => None,
                Term::Address(Place::Global(id), _)
                    if self.globals[id.index()].is_thread_local && !is_list =>
                {
                    None
                }
                Term::Address(place, offset) => Some(Sum {
                    target: Some(place),
                    number: offset as u64,
                    ..Sum::default()
                }),
                Term::Operation {
                    opcode,
                    operands,
                    detail,
                } => {
                    let first = sums.len().checked_sub(operands).ok_or(NOT_RELOCATABLE)?;
                    let sum = apply(opcode, &sums[first..], detail, bits);
                    sums.truncate(first);
                    sum
                }
                _ => self.expression.low_word(term).map(|number| Sum {
                    number,
                    ..Sum::default()
                }),
            };
            let sum = sum.ok_or(NOT_RELOCATABLE)?;
            sums.push(Sum {
                number: sum.number & low_mask(bits),
                bits,
                ..sum
            });
        }
        Ok(())
    }
}

/// The result of `opcode`, in `bits` bits, if it is still a sum.
fn apply(opcode: Opcode, operands: &[Sum], stride: u64, bits: u32) -> Option<Sum> {
    let plain = |sum: Sum| (sum.target.is_none() && sum.base.is_none()).then_some(sum.number);
    let signed = |sum: Sum| Some(sign_extend(plain(sum)?, sum.bits) as u64);
    let number = match (opcode, operands) {
        (Opcode::Trunc | Opcode::Bitcast | Opcode::PtrToInt | Opcode::IntToPtr, &[sum])
            if bits <= sum.bits =>
        {
            return Some(sum);
        }
        // An address within an object does not wrap, so neither does a wider sum.
        (
            Opcode::PtrToInt,
            &[
                sum @ Sum {
                    target: Some(_),
                    base: None,
                    ..
                },
            ],
        ) => {
            return Some(Sum {
                number: sign_extend(sum.number, sum.bits) as u64,
                ..sum
            });
        }
        (Opcode::ZExt | Opcode::PtrToInt | Opcode::IntToPtr, &[sum]) => plain(sum)?,
        (Opcode::SExt, &[sum]) => signed(sum)?,
        (Opcode::Add, &[left, right]) => return add(left, right),
        (
            Opcode::Sub,
            &[
                left,
                Sum {
                    target,
                    base,
                    number,
                    bits,
                },
            ],
        ) => {
            return add(
                left,
                Sum {
                    target: base,
                    base: target,
                    number: number.wrapping_neg(),
                    bits,
                },
            );
        }
        (Opcode::PtrAdd, &[pointer, index]) if stride == 1 && index.bits == bits => {
            return add(pointer, index);
        }
        (Opcode::PtrAdd, &[pointer, index]) => {
            return add(
                pointer,
                Sum {
                    number: signed(index)?.wrapping_mul(stride),
                    ..index
                },
            );
        }
        (Opcode::Mul, &[left, right]) => plain(left)?.wrapping_mul(plain(right)?),
        (Opcode::And, &[left, right]) => plain(left)? & plain(right)?,
        (Opcode::Or, &[left, right]) => plain(left)? | plain(right)?,
        (Opcode::Xor, &[left, right]) => plain(left)? ^ plain(right)?,
        (Opcode::Shl, &[left, right]) => plain(left)?.unbounded_shl(plain(right)? as u32),
        (Opcode::LShr, &[left, right]) => plain(left)?.unbounded_shr(plain(right)? as u32),
        _ => return None,
    };
    Some(Sum {
        number,
        ..Sum::default()
    })
}

fn add(left: Sum, right: Sum) -> Option<Sum> {
    let only = |one: Option<Place>, other: Option<Place>| {
        one.zip(other).is_none().then_some(one.or(other))
    };
    let target = only(left.target, right.target)?;
    let base = only(left.base, right.base)?;
    let (target, base) = if target == base {
        (None, None)
    } else {
        (target, base)
    };
    Some(Sum {
        target,
        base,
        number: left.number.wrapping_add(right.number),
        bits: left.bits,
    })
}

impl InitialBytes<'_> {
    /// Calls must come in the order of their offsets.
    #[inline]
    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result {
        if bytes.iter().any(|&byte| byte != 0) {
            let growth = (offset as usize + bytes.len()).saturating_sub(self.bytes.len());
            self.bytes
                .try_reserve(growth)
                .map_err(|_| fault!(OutOfMemory, "out of memory for a variable"))?;
            self.bytes.resize(offset as usize, 0);
            self.bytes.extend_from_slice_copy(bytes);
        }
        Ok(())
    }

    fn write_sum(&mut self, offset: u64, size: u32, sum: Sum, pointer_bits: u32) -> Result {
        match (sum.target, sum.base) {
            (None, None) => self.write(offset, &sum.number.to_le_bytes()[..size.min(8) as usize]),
            // A linker fills in no more than an address, and zeros must be right for the rest.
            (Some(target), base) if sum.bits > pointer_bits => {
                (base.is_none() && sum.number >> (pointer_bits - 1) == 0)
                    .then_some(())
                    .ok_or(NOT_RELOCATABLE)?;
                self.relocations.push(DataRelocation {
                    offset,
                    size: pointer_bits / 8,
                    target,
                    base,
                    addend: sum.number as i64,
                });
                Ok(())
            }
            (Some(target), base) if matches!(sum.bits, 8 | 16 | 32 | 64) => {
                let addend = sign_extend(sum.number, sum.bits);
                self.relocations.push(DataRelocation {
                    offset,
                    size,
                    target,
                    base,
                    addend,
                });
                Ok(())
            }
            _ => Err(NOT_RELOCATABLE),
        }
    }
}
