//! LLVM's types, and how aggregates lie in memory.

use super::cursor::{Cursor, Name, is_word_byte};
use super::layout::DataLayout;
use super::{Bump, Map, Nest, TOO_DEEP, Vec, new_map};
use crate::error::{Fault, Result};
use crate::ir::Type;
use crate::{ensure, fault, limits};

/// Any type of the text: a [`Type`] (a leaf), or an entry in the table of composites.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(u32);

impl Ty {
    const FIRST_SPECIAL: u32 = 1 << 24;
    const FIRST_COMPOSITE: u32 = Self::FIRST_SPECIAL + 3;

    pub const VOID: Self = Self(0);
    pub const LABEL: Self = Self(Self::FIRST_SPECIAL);
    pub const METADATA: Self = Self(Self::FIRST_SPECIAL + 1);
    const TOKEN: Self = Self(Self::FIRST_SPECIAL + 2);

    /// The scalar or vector that this is, if it is one.
    #[inline]
    pub fn leaf(self) -> Option<Type> {
        (1..Self::FIRST_SPECIAL).contains(&self.0).then_some(Type::from_raw(self.0))
    }

    fn composite_index(self) -> usize {
        self.0.wrapping_sub(Self::FIRST_COMPOSITE) as usize
    }
}

impl From<Type> for Ty {
    #[inline]
    fn from(leaf: Type) -> Self {
        Self(leaf.raw())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Composite<'s> {
    Array {
        count: u64,
        element: Ty,
    },
    Struct {
        fields: &'s [Ty],
        packed: bool,
    },
    /// With the types of its fixed parameters.
    Function {
        result: Ty,
        params: &'s [Ty],
        variadic: bool,
    },
    Opaque,
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// With padding: the stride in an array.
    pub size: u64,
    pub alignment: u32,
    /// The scalars and vectors within. Saturates.
    pub leaves: u32,
    depth: u32,
}

/// An element or a field.
#[derive(Clone, Copy)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    pub first_leaf: u32,
}

struct Entry<'s> {
    composite: Composite<'s>,
    /// Worked out at first need, since a named type may be defined after its uses.
    layout: Option<Layout>,
    fields: &'s [Member],
}

/// A type whose end is still to come. Its parts so far are in `Types::parts`, from the index here.
enum Open {
    Array(u64),
    Vector(u64),
    Struct { first: usize, packed: bool },
    Function { first: usize, result: Ty },
}

const UNSIZED: Fault = fault!(Invalid, "a type has no size");
const TOO_LARGE: Fault = fault!(Limit, "a type passes the limit of 2 EiB");
const NO_MEMBER: Fault = fault!(Invalid, "an index names no member of its type");

pub struct Types<'s> {
    pub data_layout: DataLayout<'s>,
    bump: &'s Bump,
    entries: Vec<'s, Entry<'s>>,
    literals: Map<'s, Composite<'s>, Ty>,
    lists: Map<'s, &'s [Ty], ()>,
    named: Map<'s, Name<'s>, Ty>,
    parts: Vec<'s, Ty>,
}

/// Reading.
impl<'s> Types<'s> {
    pub fn new(data_layout: DataLayout<'s>, bump: &'s Bump) -> Self {
        let (entries, parts) = (Vec::new_in(bump), Vec::new_in(bump));
        Self { data_layout, bump, entries, literals: new_map(bump), lists: new_map(bump), named: new_map(bump), parts }
    }

    /// Makes the name at the cursor known, as opaque for now.
    pub fn declare(&mut self, text: &mut Cursor<'s>) -> Result {
        let (at, ty) = (text.at, self.add(Composite::Opaque));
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
        match (self.composite(body), declared.and_then(|index| self.entries.get_mut(index))) {
            (Some(composite @ Composite::Struct { .. }), Some(entry)) => entry.composite = composite,
            _ => drop(self.named.insert(name, body)),
        }
        Ok(())
    }

    #[inline]
    pub fn parse(&mut self, text: &mut Cursor<'s>) -> Result<Ty> {
        let start = text.at;
        let (ty, length) = match text.rest() {
            [b'p', b't', b'r', b' ', ..] => (Type::PTR, 3),
            [b'i', b'3', b'2', ..] => (Type::I32, 3),
            [b'i', b'6', b'4', ..] => (Type::I64, 3),
            [b'i', b'8', ..] => (Type::I8, 2),
            [b'i', b'1', b' ', ..] => (Type::I1, 2),
            [b'i', b'1', b'6', ..] => (Type::I16, 3),
            [b'v', b'o', b'i', b'd', ..] => (Type::VOID, 4),
            _ => return self.parse_any(text),
        };
        if let [b' ', b'%', ..] = text.rest()[length..] {
            text.at += length + 1;
            return Ok(ty.into());
        }
        if !is_word_byte(text.ahead(length)) {
            text.advance(length);
            if !matches!(text.rest(), [b'*' | b'(', ..] | [b'a', b'd', b'd', b'r', ..]) {
                return Ok(ty.into());
            }
        }
        text.at = start;
        self.parse_any(text)
    }

    /// A scalar or vector type.
    #[inline]
    pub fn parse_leaf(&mut self, text: &mut Cursor<'s>) -> Result<Type> {
        let at = text.at;
        let ty = self.parse(text)?;
        ty.leaf().map_or_else(|| text.blame(at, fault!(Invalid, "expected a scalar or vector type")), Ok)
    }

    #[inline(never)]
    fn parse_any(&mut self, text: &mut Cursor<'s>) -> Result<Ty> {
        let mut nest = Nest::new();
        self.parts.clear();
        loop {
            let Some(mut ty) = self.start_type(text, &mut nest)? else { continue };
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
                    let Some(whole) = self.after_part(text, open, ty)? else { break };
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
            ensure!(text.peek_word() != b"vscale", Unsupported, "scalable vectors are not supported");
            let count = text.number()?;
            ensure!(text.eat_word(b"x"), Invalid, "expected `x`");
            Ok(count)
        };
        let is_angled = text.eat(b'<');
        let open = if text.eat(b'{') {
            let open = Open::Struct { first: self.parts.len(), packed: is_angled };
            if text.peek() == b'}' {
                return self.end_struct(text, self.parts.len(), is_angled).map(Some);
            }
            open
        } else if is_angled {
            match count(text)? {
                lanes if lanes > limits::LANES.into() => {
                    return text.blame(at, fault!(Limit, "a vector passes the limit of 1,024 lanes"));
                }
                lanes => Open::Vector(lanes),
            }
        } else if text.eat(b'[') {
            Open::Array(count(text)?)
        } else if text.peek() == b'%' {
            let found = self.named.get(&text.name()?).copied();
            return found.map_or_else(|| text.blame(at, fault!(Invalid, "a type is not defined")), |ty| Ok(Some(ty)));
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
                Ok(Some(self.intern(Composite::Array { count, element: part })))
            }
            Open::Vector(lanes) => {
                let lane = part.leaf().filter(|lane| !lane.is_vector() && !lane.is_reference() && lanes > 0);
                let lane = lane.ok_or(fault!(Invalid, "a vector is not of one or more scalars"))?;
                let vector =
                    lane.vector(lanes as u32).ok_or(fault!(Limit, "a vector passes the limit of 65,536 bits"))?;
                text.expect(b'>')?;
                Ok(Some(vector.into()))
            }
            Open::Struct { first, packed } => {
                self.parts.push(part);
                if text.eat(b',') { Ok(None) } else { self.end_struct(text, first, packed).map(Some) }
            }
            Open::Function { first, result } => {
                self.parts.push(part);
                ensure!(text.eat(b',') || text.peek() == b')', Invalid, "expected `,` or `)`");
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

    fn end_function(&mut self, text: &mut Cursor<'s>, first: usize, result: Ty) -> Result<Option<Ty>> {
        let variadic = text.eat_word(b"...");
        if !variadic && text.peek() != b')' {
            return Ok(None);
        }
        text.expect(b')')?;
        let params = self.take_parts(first);
        Ok(Some(self.intern(Composite::Function { result, params, variadic })))
    }

    /// The struct of two leaves.
    pub fn pair(&mut self, first: Type, second: Type) -> Ty {
        self.parts.clear();
        self.parts.extend([first, second].map(Ty::from));
        let fields = self.take_parts(0);
        self.intern(Composite::Struct { fields, packed: false })
    }

    fn take_parts(&mut self, first: usize) -> &'s [Ty] {
        let parts = &self.parts[first..];
        let known = self.lists.get_key_value(parts).map(|(&list, ())| list);
        let list = known.unwrap_or_else(|| self.bump.alloc_slice_copy(parts));
        self.lists.insert(list, ());
        self.parts.truncate(first);
        list
    }

    fn intern(&mut self, composite: Composite<'s>) -> Ty {
        self.literals.get(&composite).copied().unwrap_or_else(|| {
            let ty = self.add(composite);
            self.literals.insert(composite, ty);
            ty
        })
    }

    fn add(&mut self, composite: Composite<'s>) -> Ty {
        self.entries.push(Entry { composite, layout: None, fields: &[] });
        Ty(Ty::FIRST_COMPOSITE + self.entries.len() as u32 - 1)
    }
}

/// Layout.
impl<'s> Types<'s> {
    #[inline]
    pub fn composite(&self, ty: Ty) -> Option<Composite<'s>> {
        self.entries.get(ty.composite_index()).map(|entry| entry.composite)
    }

    pub fn is_struct(&self, ty: Ty) -> bool {
        matches!(self.composite(ty), Some(Composite::Struct { .. }))
    }

    #[inline]
    pub fn layout(&mut self, ty: Ty) -> Result<Layout> {
        self.known_layout(ty).map_or_else(|| self.work_out_layout(ty), Ok)
    }

    #[inline]
    fn known_layout(&self, ty: Ty) -> Option<Layout> {
        let Some(leaf) = ty.leaf() else { return self.entries.get(ty.composite_index())?.layout };
        let alignment = if leaf == Type::I8 { 1 } else { self.data_layout.alignment(leaf) };
        let size = self.data_layout.store_size(leaf).next_multiple_of(alignment).into();
        Some(Layout { size, alignment, leaves: 1, depth: 0 })
    }

    /// Lays out the parts of `ty` from the inside out. A type that contains itself ends as one nested too deeply.
    #[inline(never)]
    fn work_out_layout(&mut self, ty: Ty) -> Result<Layout> {
        let mut nest = Nest::new();
        nest.enter((ty, 0))?;
        while let Some((ty, next_part)) = nest.innermost() {
            let composite = self.composite(*ty).ok_or(UNSIZED)?;
            let part = match composite {
                Composite::Array { element, .. } => (*next_part == 0).then_some(element),
                Composite::Struct { fields, .. } => fields.get(*next_part).copied(),
                Composite::Function { .. } | Composite::Opaque => return Err(UNSIZED),
            };
            *next_part += 1;
            match part {
                Some(part) if self.known_layout(part).is_none() => nest.enter((part, 0))?,
                Some(_) => {}
                None => {
                    self.entries[ty.composite_index()] = self.combine(composite)?;
                    nest.leave();
                }
            }
        }
        self.known_layout(ty).ok_or(UNSIZED)
    }

    /// Lays out a composite whose parts are laid out.
    fn combine(&self, composite: Composite<'s>) -> Result<Entry<'s>> {
        let mut whole = Layout { size: 0, alignment: 1, leaves: 0, depth: 0 };
        let mut members = Vec::new_in(self.bump);
        if let Composite::Array { count, element } = composite {
            whole = self.known_layout(element).ok_or(UNSIZED)?;
            whole.size = whole.size.saturating_mul(count);
            whole.leaves = whole.leaves.saturating_mul(count.try_into().unwrap_or(u32::MAX));
        } else if let Composite::Struct { fields, packed } = composite {
            members.reserve_exact(fields.len());
            for &ty in fields {
                let field = self.known_layout(ty).ok_or(UNSIZED)?;
                let alignment = if packed { 1 } else { field.alignment };
                let offset = whole.size.next_multiple_of(alignment.into());
                members.push(Member { ty, offset, first_leaf: whole.leaves });
                whole = Layout {
                    size: Some(offset + field.size).filter(|&size| size <= limits::TYPE_BYTES).ok_or(TOO_LARGE)?,
                    alignment: whole.alignment.max(alignment),
                    leaves: whole.leaves.saturating_add(field.leaves),
                    depth: whole.depth.max(field.depth),
                };
            }
            if !packed {
                whole.alignment = whole.alignment.max(self.data_layout.aggregate_alignment);
            }
            whole.size = whole.size.next_multiple_of(whole.alignment.into());
        }
        whole.depth += 1;
        match whole {
            Layout { size, .. } if size > limits::TYPE_BYTES => Err(TOO_LARGE),
            Layout { depth, .. } if depth as usize > limits::NESTING => Err(TOO_DEEP),
            _ => Ok(Entry { composite, layout: Some(whole), fields: members.into_bump_slice() }),
        }
    }

    /// The elements or fields of an aggregate; none for another type.
    pub fn member_count(&self, ty: Ty) -> u64 {
        match self.composite(ty) {
            Some(Composite::Array { count, .. }) => count,
            Some(Composite::Struct { fields, .. }) => fields.len() as u64,
            _ => 0,
        }
    }

    #[inline]
    pub fn member(&mut self, aggregate: Ty, index: u64) -> Result<Member> {
        self.layout(aggregate)?;
        if index >= self.member_count(aggregate) {
            return Err(NO_MEMBER);
        }
        let entry = &self.entries[aggregate.composite_index()];
        let Composite::Array { element, .. } = entry.composite else { return Ok(entry.fields[index as usize]) };
        let Layout { size, leaves, .. } = self.layout(element)?;
        Ok(Member { ty: element, offset: size * index, first_leaf: leaves.saturating_mul(index as u32) })
    }

    /// The number of leaves in a value of `ty`, if it may be flattened.
    #[inline]
    pub fn leaf_count(&mut self, ty: Ty) -> Result<u32> {
        if ty.0 < Ty::FIRST_SPECIAL {
            return Ok((ty != Ty::VOID).into());
        }
        ensure!(ty != Ty::TOKEN, Unsupported, "values of type `token` are not supported");
        let leaves = self.layout(ty)?.leaves;
        ensure!(leaves <= limits::AGGREGATE_LEAVES, Limit, "an aggregate value passes the limit of 1,024 scalars");
        Ok(leaves)
    }

    /// The type and the offset of the leaf at `position` in `ty`.
    #[inline]
    pub fn leaf_at(&mut self, mut ty: Ty, mut position: u32) -> Result<(Type, u64)> {
        let mut offset = 0;
        loop {
            if let Some(leaf) = ty.leaf() {
                return Ok((leaf, offset));
            }
            self.layout(ty)?;
            let entry = &self.entries[ty.composite_index()];
            let index = match entry.composite {
                Composite::Array { element, .. } => position.checked_div(self.layout(element)?.leaves),
                _ => (entry.fields.partition_point(|field| field.first_leaf <= position) as u32).checked_sub(1),
            };
            let member = self.member(ty, index.ok_or(NO_MEMBER)?.into())?;
            (ty, position, offset) = (member.ty, position - member.first_leaf, offset + member.offset);
        }
    }

    /// Follows one index of a `getelementptr` into `ty`. The first index steps over whole values.
    #[inline]
    pub fn step(&mut self, ty: &mut Ty, is_first: bool, constant: Option<i64>) -> Result<Step> {
        if !is_first {
            *ty = match (self.composite(*ty), ty.leaf()) {
                (Some(Composite::Array { element, .. }), _) => element,
                (_, Some(vector)) if vector.is_vector() => vector.lane().into(),
                _ => {
                    let index = constant.ok_or(fault!(Invalid, "an index into a struct is not a constant"))?;
                    let member = self.member(*ty, index as u64)?;
                    *ty = member.ty;
                    return Ok(Step::Bytes(member.offset as i64));
                }
            };
        }
        Ok(match constant {
            Some(0) => Step::Bytes(0),
            Some(index) => Step::Bytes(index.wrapping_mul(self.layout(*ty)?.size as i64)),
            None => Step::Scaled(self.layout(*ty)?.size),
        })
    }
}

/// What an index adds to an address.
pub enum Step {
    Bytes(i64),
    /// The index times this stride.
    Scaled(u64),
}

/// The pointer type for `addrspace(N)`, if that comes next.
#[inline]
pub fn address_space(text: &mut Cursor<'_>) -> Result<Option<Type>> {
    if !text.eat_word(b"addrspace") {
        return Ok(None);
    }
    text.expect(b'(')?;
    // By LLVM's convention the others are not plain memory: segments, and pointers of another width.
    let pointer = u8::try_from(text.peek_digits(0).0).ok().and_then(|space| Type::pointer(space.into()));
    ensure!(pointer.is_some(), Unsupported, "address spaces from 256 up are not supported");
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
            ty.ok_or(fault!(Limit, "an integer passes the limit of 4,096 bits"))?.into()
        }
        b"ptr" => {
            text.advance(word.len());
            return Ok(data_layout.meaning_of(address_space(text)?.unwrap_or(Type::PTR)).into());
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
        b"ppc_fp128" | b"x86_mmx" | b"x86_amx" | b"target" => return Err(fault!(Unsupported, "unsupported type")),
        _ => return Err(fault!(Invalid, "expected a type")),
    };
    text.advance(word.len());
    Ok(ty)
}
