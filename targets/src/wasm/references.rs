//! What a body leaves for the module around it to fill in. Unstable.
//!
//! Each relocation is of a number padded to five bytes, so that one body serves an object and a
//! complete module. The body's constants are function types, and the first is its own.

use dagling_core::mir::RegClass;

use super::bytes::{read_unsigned, write_unsigned};
use super::registers::value_type;

pub const FUNCTION_TYPE: u8 = 0x60;
/// That of each tag: what is thrown is one pointer.
pub const TAG_TYPE: &[u8] = &[FUNCTION_TYPE, 1, value_type(super::registers::I32), 0];

/// The kind of a relocation. Below 256, it is the relocation type of the tool conventions for a
/// symbol of data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// The index of a function. The addend finds the call's type among the constants.
    Call = 0,
    /// An address, as the offset of an access.
    Offset = 3,
    /// An address, or a function's place in the table, as a constant.
    Address = 4,
    /// The index of the type that the addend finds.
    Type = 6,
    Global = 7,
    /// The index of one of the runtime's tags.
    Tag = 10,
    /// An `Address` that counts from its `Base`.
    RelativeAddress = 11,
    Table = 20,
    /// An `Address` that counts from the `ThreadBase`.
    ThreadAddress = 21,
    /// The global that holds a symbol's address.
    Cell = 256,
    /// The global that holds where the module's data or functions start, whichever the symbol is
    /// among.
    Base,
    ThreadBase,
    StackPointer,
    /// The table of the functions whose addresses are taken.
    FunctionTable,
    /// The table that holds a reference while it is called.
    CallTable,
}

impl Use {
    pub fn of(kind: u16) -> Option<Self> {
        use Use::*;
        let all = [
            Call,
            Offset,
            Address,
            Type,
            Global,
            Tag,
            RelativeAddress,
            Table,
            ThreadAddress,
        ];
        let own = [
            Cell,
            Base,
            ThreadBase,
            StackPointer,
            FunctionTable,
            CallTable,
        ];
        all.into_iter().chain(own).find(|&each| each as u16 == kind)
    }
}

/// The bytes of the function type at `offset` among a body's constants, and the value types of its
/// two lists.
pub fn function_type(constants: &[u8], offset: i32) -> Option<(&[u8], [&[u8]; 2])> {
    let whole = constants.get(usize::try_from(offset).ok()?..)?;
    let list = |bytes| read_unsigned(bytes).and_then(|(count, rest)| rest.split_at_checked(count));
    let (params, rest) = list(whole.strip_prefix(&[FUNCTION_TYPE])?)?;
    let (results, rest) = list(rest)?;
    Some((&whole[..whole.len() - rest.len()], [params, results]))
}

pub fn write_function_type(
    params: impl Iterator<Item = RegClass> + Clone,
    results: impl Iterator<Item = RegClass> + Clone,
    write: &mut dyn FnMut(u8),
) {
    write(FUNCTION_TYPE);
    write_unsigned(params.clone().count() as u32, write);
    params.map(value_type).for_each(&mut *write);
    write_unsigned(results.clone().count() as u32, write);
    results.map(value_type).for_each(write);
}
