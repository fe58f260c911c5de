//! As much of the BPF Type Format as defines a map.
//!
//! A map is a variable of a struct type whose members carry numbers in their types: `int (*type)[2]`
//! says that `type` is 2, and `long *value` that a value has the size of a `long`.
//!
//! Types are found by number, but differ in length. With no memory for an index, each search starts
//! from the first, and a map may take only so many searches.

use super::name_at;
use crate::error::Error;

const MAGIC: [u8; 3] = [0x9F, 0xEB, 1];
const MOST_SEARCHES: u32 = 96;
const DAMAGED: &str = "the BTF is damaged";

type Result<T> = core::result::Result<T, &'static str>;

/// What `.maps` says of a map. A number that it does not give is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MapDefinition<'o> {
    /// The name of its variable.
    pub name: &'o str,
    /// Its `type`, such as 2 for an array.
    pub kind: u32,
    /// The bytes of a key.
    pub key_size: u32,
    /// The bytes of a value.
    pub value_size: u32,
    /// How many values it can have.
    pub max_entries: u32,
    /// Its `map_flags`.
    pub flags: u32,
}

mod kind {
    pub const INT: u32 = 1;
    pub const POINTER: u32 = 2;
    pub const ARRAY: u32 = 3;
    pub const STRUCT: u32 = 4;
    pub const UNION: u32 = 5;
    pub const ENUM: u32 = 6;
    pub const TYPEDEF: u32 = 8;
    pub const VOLATILE: u32 = 9;
    pub const CONST: u32 = 10;
    pub const RESTRICT: u32 = 11;
    pub const PROTOTYPE: u32 = 13;
    pub const VARIABLE: u32 = 14;
    pub const SECTION: u32 = 15;
    pub const FLOAT: u32 = 16;
    pub const DECLARATION_TAG: u32 = 17;
    pub const TYPE_TAG: u32 = 18;
    pub const ENUM64: u32 = 19;
}

type Word = [u8; 4];

fn word(words: &[Word], index: usize) -> Result<u32> {
    Ok(u32::from_le_bytes(*words.get(index).ok_or(DAMAGED)?))
}

/// Whether the section `.BTF.ext` has any relocations of CO-RE.
pub fn has_core_relocations(extension: &[u8]) -> bool {
    const HEADER_LENGTH: usize = 1;
    const CORE_LENGTH: usize = 7;
    let words = extension.as_chunks().0;
    let has_field = |bytes| bytes as usize > CORE_LENGTH * size_of::<Word>();
    word(words, HEADER_LENGTH).is_ok_and(has_field) && word(words, CORE_LENGTH) != Ok(0)
}

#[derive(Clone, Copy)]
struct Type<'o> {
    name: u32,
    kind: u32,
    /// Its size or the number of another type, by its kind.
    operand: u32,
    /// What follows those, such as three words for each member.
    rest: &'o [Word],
}

impl<'o> Type<'o> {
    /// Takes the first type from `words`.
    fn take(words: &mut &'o [Word]) -> Option<Self> {
        let [name, info, operand] = words.first_chunk()?.map(u32::from_le_bytes);
        let kind = info >> 24 & 0x1F;
        let count = usize::from(info as u16);
        let len = match kind {
            kind::INT | kind::VARIABLE | kind::DECLARATION_TAG => 1,
            kind::ARRAY => 3,
            kind::ENUM | kind::PROTOTYPE => 2 * count,
            kind::STRUCT | kind::UNION | kind::SECTION | kind::ENUM64 => 3 * count,
            ..=kind::ENUM64 => 0,
            _ => return None,
        };
        let rest = &words.split_off(..3 + len)?[3..];
        Some(Self {
            name,
            kind,
            operand,
            rest,
        })
    }

    /// The type of an array's elements, and how many it has.
    fn elements(self) -> Result<(u32, u32)> {
        Ok((word(self.rest, 0)?, word(self.rest, 2)?))
    }
}

struct Btf<'o> {
    types: &'o [Word],
    names: &'o [u8],
    searches_left: u32,
}

impl<'o> Btf<'o> {
    fn parse(bytes: &'o [u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Err("a map needs the object's BTF; compile with `-g`");
        } else if !bytes.starts_with(&MAGIC) {
            return Err(DAMAGED);
        }
        let header = bytes.as_chunks().0;
        let body = bytes.get(word(header, 1)? as usize..).ok_or(DAMAGED)?;
        // The header gives each part as an offset and a length.
        let part = |field| {
            let rest = body.get(word(header, field)? as usize..).ok_or(DAMAGED)?;
            rest.get(..word(header, field + 1)? as usize).ok_or(DAMAGED)
        };
        Ok(Self {
            types: part(2)?.as_chunks().0,
            names: part(4)?,
            searches_left: MOST_SEARCHES,
        })
    }

    /// Every type, from number one on.
    fn search(&mut self) -> Result<impl Iterator<Item = Type<'o>> + use<'o>> {
        let left = self.searches_left.checked_sub(1);
        self.searches_left = left.ok_or("the map's types are too involved")?;
        let mut words = self.types;
        Ok(core::iter::from_fn(move || Type::take(&mut words)))
    }

    /// The type `number`, without its typedefs and qualifiers.
    fn plain(&mut self, mut number: u32) -> Result<Type<'o>> {
        use kind::*;
        loop {
            let position = number.checked_sub(1).ok_or("a type of the map is void")?;
            let found = self.search()?.nth(position as usize).ok_or(DAMAGED)?;
            match found.kind {
                TYPEDEF | VOLATILE | CONST | RESTRICT | TYPE_TAG => number = found.operand,
                _ => return Ok(found),
            }
        }
    }

    /// The type `number`, which must be of `kind`.
    fn of_kind(&mut self, number: u32, kind: u32) -> Result<Type<'o>> {
        let found = Some(self.plain(number)?).filter(|found| found.kind == kind);
        found.ok_or("a map must be a struct of `__uint` and `__type` members")
    }

    /// The number of a member that `__uint` declares.
    fn number(&mut self, member: u32) -> Result<u32> {
        let pointee = self.of_kind(member, kind::POINTER)?.operand;
        Ok(self.of_kind(pointee, kind::ARRAY)?.elements()?.1)
    }

    /// The size of the type of a member that `__type` declares.
    fn size(&mut self, member: u32) -> Result<u32> {
        use kind::*;
        const NO_SIZE: &str = "a type of the map has no size, or too large a one";
        let mut number = self.of_kind(member, POINTER)?.operand;
        let mut count = 1u32;
        loop {
            let found = self.plain(number)?;
            let bytes = match found.kind {
                INT | STRUCT | UNION | ENUM | FLOAT | ENUM64 => found.operand,
                POINTER => 8,
                ARRAY => {
                    let (element, len) = found.elements()?;
                    number = element;
                    count = count.checked_mul(len).ok_or(NO_SIZE)?;
                    continue;
                }
                _ => return Err(NO_SIZE),
            };
            return count.checked_mul(bytes).ok_or(NO_SIZE);
        }
    }

    /// The type of the variable `name` in `.maps`. Another section may have one of the same name.
    fn type_of_map(&mut self, name: &str) -> Result<u32> {
        let names = self.names;
        let is = |found: &Type<'_>, kind, name| {
            found.kind == kind && name_at(names, found.name) == Ok(name)
        };
        let section = self.search()?.find(|each| is(each, kind::SECTION, ".maps"));
        let entries = section.ok_or(DAMAGED)?.rest.as_chunks::<3>().0;
        let is_listed = |number: u32| {
            let mut entries = entries.iter().take(super::MOST_MAPS);
            entries.any(|entry| entry[0] == number.to_le_bytes())
        };
        let mut types = (1..).zip(self.search()?);
        let found =
            types.find(|(number, each)| is(each, kind::VARIABLE, name) && is_listed(*number));
        Ok(found.ok_or(DAMAGED)?.1.operand)
    }

    fn define(&mut self, name: &'o str) -> Result<MapDefinition<'o>> {
        let mut map = MapDefinition {
            name,
            ..MapDefinition::default()
        };
        let definition = self.type_of_map(name)?;
        for member in self.of_kind(definition, kind::STRUCT)?.rest.as_chunks().0 {
            let [name, ty, _offset] = member.map(u32::from_le_bytes);
            match name_at(self.names, name).map_err(|_| DAMAGED)? {
                "type" => map.kind = self.number(ty)?,
                "max_entries" => map.max_entries = self.number(ty)?,
                "map_flags" => map.flags = self.number(ty)?,
                "key_size" => map.key_size = self.number(ty)?,
                "value_size" => map.value_size = self.number(ty)?,
                "key" => map.key_size = self.size(ty)?,
                "value" => map.value_size = self.size(ty)?,
                "values" => return Err("maps of maps or of programs are not supported"),
                "pinning" => return Err("pinned maps are not supported"),
                _ => return Err("the map has a member that is not supported"),
            }
        }
        Ok(map)
    }
}

pub fn define_map<'o>(
    btf: &'o [u8],
    name: &'o str,
) -> core::result::Result<MapDefinition<'o>, Error> {
    let defined = Btf::parse(btf).and_then(|mut btf| btf.define(name));
    defined.map_err(|reason| Error::object(reason, name))
}
