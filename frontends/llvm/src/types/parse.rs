//! Reads types, without recursion.

use super::{Composite, Ty, Types};
use crate::cursor::{Cursor, is_word_byte, starts_token};
use crate::layout::DataLayout;
use crate::nesting::Nest;
use dagling_core::error::Result;
use dagling_core::ir::Type;
use dagling_core::{ensure, fault, limits};

/// A type whose end is still to come. Its parts so far are in `Types::parts`, from the index here.
enum Open {
    Array(u64),
    Vector(u64),
    Struct { first: usize, packed: bool },
    Function { first: usize, result: Ty },
}

impl<'s> Types<'s> {
    /// Makes the name at the cursor known, as opaque for now.
    pub fn declare(&mut self, text: &mut Cursor<'s>) -> Result {
        let at = text.at;
        let ty = self.add(Composite::Opaque);
        match self.named.insert(text.name()?, ty) {
            Some(_) => text.blame(at, fault!(Invalid, "a type is defined twice")),
            None => Ok(()),
        }
    }

    /// Reads `%name = type ...`.
    pub fn define(&mut self, text: &mut Cursor<'s>) -> Result {
        let name = text.name()?;
        text.expect(b'=')?;
        ensure!(text.eat_word(b"type"), Invalid, "expected `type`");
        if text.eat_word(b"opaque") {
            return Ok(());
        }
        let body = self.parse(text)?;
        let declared = self.named.get(&name).map(|ty| ty.composite_index());
        match (
            self.composite(body),
            declared.and_then(|index| self.entries.get_mut(index)),
        ) {
            (Some(composite @ Composite::Struct { .. }), Some(entry)) => {
                entry.composite = composite
            }
            _ => drop(self.named.insert(name, body)),
        }
        Ok(())
    }

    #[inline(always)]
    pub fn parse(&mut self, text: &mut Cursor<'s>) -> Result<Ty> {
        match eat_common(text) {
            Some(ty) => Ok(ty.into()),
            None => self.parse_other(text),
        }
    }

    #[inline(never)]
    fn parse_other(&mut self, text: &mut Cursor<'s>) -> Result<Ty> {
        let start = text.at;
        let ty = match text.peek() {
            b'%' => self.named_type(text)?,
            _ if text.eat_word(b"void") => Ty::VOID,
            b'a'..=b'z' => primitive(text, &self.data_layout)?,
            _ => return self.parse_any(text),
        };
        if !may_continue_type(text.peek()) {
            return Ok(ty);
        }
        text.at = start;
        self.parse_any(text)
    }

    fn named_type(&self, text: &mut Cursor<'s>) -> Result<Ty> {
        let at = text.at;
        let found = self.named.get(&text.name()?).copied();
        found.map_or_else(
            || text.blame(at, fault!(Invalid, "a type is not defined")),
            Ok,
        )
    }

    /// A scalar or vector type.
    #[inline(always)]
    pub fn parse_leaf(&mut self, text: &mut Cursor<'s>) -> Result<Type> {
        let at = text.at;
        let ty = self.parse(text)?;
        ty.leaf().map_or_else(
            || text.blame(at, fault!(Invalid, "expected a scalar or vector type")),
            Ok,
        )
    }

    #[inline(never)]
    fn parse_any(&mut self, text: &mut Cursor<'s>) -> Result<Ty> {
        let mut nest = Nest::new();
        self.parts.clear();
        loop {
            let Some(mut ty) = self.start_type(text, &mut nest)? else {
                continue;
            };
            loop {
                if text.eat(b'*') {
                    ty = Type::PTR.into();
                } else if let Some(pointer) = address_space(text)? {
                    text.expect(b'*')?;
                    ty = self.data_layout.meaning_of(pointer).into();
                } else if text.eat(b'(') {
                    let first = self.parts.len();
                    let Some(function) = self.end_function(text, first, ty)? else {
                        break nest.enter(Open::Function { first, result: ty })?;
                    };
                    ty = function;
                } else if let Some(open) = nest.innermost() {
                    let Some(whole) = self.after_part(text, open, ty)? else {
                        break;
                    };
                    nest.leave();
                    ty = whole;
                } else {
                    return Ok(ty);
                }
            }
        }
    }

    /// Reads a type that has no parts, or opens one that has.
    fn start_type(&mut self, text: &mut Cursor<'s>, nest: &mut Nest<Open>) -> Result<Option<Ty>> {
        let at = text.at;
        let count = |text: &mut Cursor<'s>| {
            ensure!(
                text.peek_word() != b"vscale",
                Unsupported,
                "scalable vectors are not supported"
            );
            let count = text.number()?;
            ensure!(text.eat_word(b"x"), Invalid, "expected `x`");
            Ok(count)
        };
        let is_angled = text.eat(b'<');
        let open = if text.eat(b'{') {
            let open = Open::Struct {
                first: self.parts.len(),
                packed: is_angled,
            };
            if text.peek() == b'}' {
                return self.end_struct(text, self.parts.len(), is_angled).map(Some);
            }
            open
        } else if is_angled {
            match count(text)? {
                lanes if lanes > limits::LANES.into() => {
                    return text.blame(
                        at,
                        fault!(Limit, "a vector passes the limit of 1,024 lanes"),
                    );
                }
                lanes => Open::Vector(lanes),
            }
        } else if text.eat(b'[') {
            Open::Array(count(text)?)
        } else if text.peek() == b'%' {
            return self.named_type(text).map(Some);
        } else {
            return primitive(text, &self.data_layout).map(Some);
        };
        nest.enter(open).map(|()| None)
    }

    /// Gives `part` to the type around it, and returns that if it ends here.
    fn after_part(&mut self, text: &mut Cursor<'s>, open: &Open, part: Ty) -> Result<Option<Ty>> {
        match *open {
            Open::Array(count) => {
                text.expect(b']')?;
                Ok(Some(self.intern(Composite::Array {
                    count,
                    element: part,
                })))
            }
            Open::Vector(lanes) => {
                let lane = part
                    .leaf()
                    .filter(|lane| !lane.is_vector() && !lane.is_reference() && lanes > 0);
                let lane = lane.ok_or(fault!(Invalid, "a vector is not of one or more scalars"))?;
                let vector = lane
                    .vector(lanes as u32)
                    .ok_or(fault!(Limit, "a vector passes the limit of 65,536 bits"))?;
                text.expect(b'>')?;
                Ok(Some(vector.into()))
            }
            Open::Struct { first, packed } => {
                self.parts.push(part);
                if text.eat(b',') {
                    Ok(None)
                } else {
                    self.end_struct(text, first, packed).map(Some)
                }
            }
            Open::Function { first, result } => {
                self.parts.push(part);
                ensure!(
                    text.eat(b',') || text.peek() == b')',
                    Invalid,
                    "expected `,` or `)`"
                );
                self.end_function(text, first, result)
            }
        }
    }

    fn end_struct(&mut self, text: &mut Cursor<'s>, first: usize, packed: bool) -> Result<Ty> {
        text.expect(b'}')?;
        if packed {
            text.expect(b'>')?;
        }
        let fields = self.take_parts(first);
        Ok(self.intern(Composite::Struct { fields, packed }))
    }

    fn end_function(
        &mut self,
        text: &mut Cursor<'s>,
        first: usize,
        result: Ty,
    ) -> Result<Option<Ty>> {
        let variadic = text.eat_word(b"...");
        if !variadic && text.peek() != b')' {
            return Ok(None);
        }
        text.expect(b')')?;
        let params = self.take_parts(first);
        Ok(Some(self.intern(Composite::Function {
            result,
            params,
            variadic,
        })))
    }
}

/// Eats one of the commonest types, if nothing that follows could be part of it.
// Which type comes next is hard to predict, so a table tells, and not a branch.
#[inline(always)]
fn eat_common(text: &mut Cursor<'_>) -> Option<Type> {
    const fn slot(spelling: u32) -> usize {
        (spelling.wrapping_mul(MULTIPLIER) >> 29) as usize
    }
    /// Any number serves that gives each type a slot of its own.
    const MULTIPLIER: u32 = 37177;
    const TYPES: [(u32, Type); 8] = {
        let mut table = [(u32::MAX, Type::VOID); 8];
        let mut rest: &[([u8; 4], Type)] = &[
            (*b"i1\0\0", Type::I1),
            (*b"i8\0\0", Type::I8),
            (*b"i16\0", Type::I16),
            (*b"i32\0", Type::I32),
            (*b"i64\0", Type::I64),
            (*b"ptr\0", Type::PTR),
        ];
        while let [(spelling, ty), others @ ..] = rest {
            let spelling = u32::from_le_bytes(*spelling);
            assert!(table[slot(spelling)].0 == u32::MAX);
            table[slot(spelling)] = (spelling, *ty);
            rest = others;
        }
        table
    };

    let bytes: &[u8; 8] = text.window()?;
    let length = 2 + usize::from(is_word_byte(bytes[2]));
    let spelling = u32::from_le_bytes(*bytes.first_chunk()?) & !(u32::MAX << (8 * length));
    let (known, ty) = TYPES[slot(spelling)];
    if known != spelling {
        return None;
    }
    text.at += match bytes[length..] {
        [b' ', next, ..] if starts_token(next) && !may_continue_type(next) => length + 1,
        [b',', ..] => length,
        [b'\n', b' ', b' ', b'%', ..] => length + 3,
        _ => return None,
    };
    Some(ty)
}

/// Whether `byte` may start `*`, the parameters of a function type, or `addrspace`.
#[inline(always)]
fn may_continue_type(byte: u8) -> bool {
    matches!(byte, b'*' | b'(' | b'a')
}

/// The pointer type for `addrspace(N)`, if that comes next.
#[inline(always)]
pub fn address_space(text: &mut Cursor<'_>) -> Result<Option<Type>> {
    if text.eat_word(b"addrspace") {
        pointer_into_space(text).map(Some)
    } else {
        Ok(None)
    }
}

#[cold]
fn pointer_into_space(text: &mut Cursor<'_>) -> Result<Type> {
    text.expect(b'(')?;
    // By LLVM's convention the others are not plain memory: another segment, and pointers of another
    // width.
    let space = Some(text.peek_digits(0).0).filter(|&space| space < 258);
    let pointer = space
        .and_then(|space| Type::pointer(space as u32))
        .ok_or(fault!(
            Unsupported,
            "address spaces from 258 up are not supported"
        ))?;
    text.number()?;
    text.expect(b')')?;
    Ok(pointer)
}

fn primitive(text: &mut Cursor<'_>, data_layout: &DataLayout<'_>) -> Result<Ty> {
    let word = text.peek_word();
    let (bits, digits) = text.peek_digits(1);
    let ty = match word {
        [b'i', _, ..] if digits == word.len() - 1 && bits > 0 => {
            let ty = u32::try_from(bits).ok().and_then(Type::int);
            ty.ok_or(fault!(Limit, "an integer passes the limit of 4,096 bits"))?
                .into()
        }
        b"ptr" => {
            text.advance(word.len());
            return Ok(data_layout
                .meaning_of(address_space(text)?.unwrap_or(Type::PTR))
                .into());
        }
        b"void" => Ty::VOID,
        b"half" => Type::F16.into(),
        b"bfloat" => Type::BF16.into(),
        b"float" => Type::F32.into(),
        b"double" => Type::F64.into(),
        b"x86_fp80" => Type::F80.into(),
        b"fp128" => Type::F128.into(),
        b"label" => Ty::LABEL,
        b"metadata" => Ty::METADATA,
        b"token" => Ty::TOKEN,
        b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target" => {
            return Err(fault!(Unsupported, "unsupported type"));
        }
        _ => return Err(fault!(Invalid, "expected a type")),
    };
    text.advance(word.len());
    Ok(ty)
}
