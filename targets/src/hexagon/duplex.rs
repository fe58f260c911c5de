//! Duplexes: two common instructions that share the last word of a packet.
//!
//! Some instructions also have a form of 13 bits, if their registers and immediates are small.
//! [`Half::of`] recognizes them in the finished word, so that selection and scheduling need not
//! know of duplexes. The two halves run in slots 1 and 0.

use dagling_core::support::{gather, scatter};

use super::encoding::mask_of;

/// The sets of short instructions, in the order in which they prefer the upper half.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Alu,
    Load,
    OtherLoad,
    Store,
    OtherStore,
}

/// The class of a duplex, by its upper group and then its lower one. Two stores stay apart, and so
/// stay in order.
const CLASSES: [[u8; 5]; 3] = [[3, 4, 5, 6, 7], [NONE, 0, 1, 8, 12], [NONE, NONE, 2, 9, 13]];
const NONE: u8 = u8::MAX;

/// One instruction in 32 bits and in 13.
struct Form {
    group: Group,
    long: u32,
    short: u16,
    /// Where the two registers and the immediate lie in each.
    long_fields: [u32; 3],
    short_fields: [u16; 3],
}

/// Bits are spelled as in the rules. Only `r0` to `r7` and `r16` to `r23` have short names. Where
/// the short form has no `b`, it is the same register as `a`.
const fn form(group: Group, long: &str, short: &str) -> Form {
    const fn in_short(bits: &str, letter: u8) -> u16 {
        mask_of(bits, letter) as u16
    }
    Form {
        group,
        long: mask_of(long, b'1'),
        short: in_short(short, b'1'),
        long_fields: [
            mask_of(long, b'a'),
            mask_of(long, b'b'),
            mask_of(long, b'i'),
        ],
        short_fields: [
            in_short(short, b'a'),
            in_short(short, b'b'),
            in_short(short, b'i'),
        ],
    }
}

impl Form {
    fn is_tied(&self) -> bool {
        self.long_fields[1] != 0 && self.short_fields[1] == 0
    }

    fn holds(&self, word: u32) -> bool {
        let has_one_register = word & 31 == word >> 16 & 31;
        word & !self.long_fields.iter().sum::<u32>() == self.long
            && (has_one_register || !self.is_tied())
    }
}

/// Within a group, the earlier of two forms takes the upper half.
const FORMS: &[Form] = &[
    form(
        Group::Alu,
        "10110000000b0bbb--000iiiiiia0aaa",
        "000iiiiiiaaaa",
    ), // Ra=add(Ra,#u6)
    form(
        Group::Alu,
        "10111111111b0bbb--111iiiiiia0aaa",
        "001iiiiiiaaaa",
    ), // Ra=add(Ra,#u6-64)
    form(
        Group::Alu,
        "0111100000000000--000iiiiiia0aaa",
        "010iiiiiiaaaa",
    ), // Ra=#u6
    form(
        Group::Alu,
        "1011000000011101--0iiiiii00a0aaa",
        "011iiiiiiaaaa",
    ), // Ra=add(r29,#u6:2)
    form(
        Group::Alu,
        "01110000011b0bbb--000000000a0aaa",
        "10000bbbbaaaa",
    ), // Ra=Rb
    form(
        Group::Alu,
        "10110000000b0bbb--000000001a0aaa",
        "10001bbbbaaaa",
    ), // Ra=add(Rb,#1)
    form(
        Group::Alu,
        "10111111111b0bbb--111111111a0aaa",
        "10011bbbbaaaa",
    ), // Ra=add(Rb,#-1)
    form(
        Group::Alu,
        "01110110000b0bbb--011111111a0aaa",
        "10111bbbbaaaa",
    ), // Ra=and(Rb,#255)
    form(
        Group::Load,
        "10010001100b0bbb--00000iiiia0aaa",
        "0iiiibbbbaaaa",
    ), // Ra=memw(Rb+#u4:2)
    form(
        Group::Load,
        "10010001001b0bbb--00000iiiia0aaa",
        "1iiiibbbbaaaa",
    ), // Ra=memub(Rb+#u4)
    form(
        Group::OtherLoad,
        "10010001011b0bbb--000000iiia0aaa",
        "01iiibbbbaaaa",
    ), // Ra=memuh(Rb+#u3:1)
    form(
        Group::OtherLoad,
        "1001000110011101--0000iiiiia0aaa",
        "1110iiiiiaaaa",
    ), // Ra=memw(r29+#u5:2)
    form(
        Group::OtherLoad,
        "1001000111011101--0000iiiiia0aa0",
        "11110iiiiiaaa",
    ), // Da=memd(r29+#u5:3)
    form(
        Group::Store,
        "10100001100b0bbb--0a0aaa0000iiii",
        "0iiiibbbbaaaa",
    ), // memw(Rb+#u4:2)=Ra
    form(
        Group::Store,
        "10100001000b0bbb--0a0aaa0000iiii",
        "1iiiibbbbaaaa",
    ), // memb(Rb+#u4)=Ra
    form(
        Group::OtherStore,
        "1010000110011101--0a0aaa000iiiii",
        "0100iiiiiaaaa",
    ), // memw(r29+#u5:2)=Ra
    form(
        Group::OtherStore,
        "00111100010b0bbb--000iiii000000a",
        "1000abbbbiiii",
    ), // memw(Rb+#u4:2)=#u1
    form(
        Group::OtherStore,
        "00111100000b0bbb--000iiii000000a",
        "1001abbbbiiii",
    ), // memb(Rb+#u4)=#u1
];

/// An instruction that can be half of a duplex.
#[derive(Clone, Copy)]
pub struct Half {
    form: u8,
    bits: u16,
}

impl Half {
    #[inline]
    pub fn of(word: u32) -> Option<Self> {
        let position = FORMS.iter().position(|form| form.holds(word))?;
        let Form {
            short,
            long_fields,
            short_fields,
            ..
        } = FORMS[position];
        let field = |index: usize| {
            scatter(gather(word, long_fields[index]), short_fields[index].into()) as u16
        };
        Some(Self {
            form: position as u8,
            bits: (0..3).map(field).sum::<u16>() | short,
        })
    }

    /// The word for this and a `later` one, unless that would change the order of two accesses.
    pub fn with(self, later: Self) -> Option<u32> {
        let group = |half: Self| FORMS[usize::from(half.form)].group;
        let (upper, lower) = match later.form < self.form {
            true if group(later) != Group::Alu => return None,
            true => (later, self),
            false => (self, later),
        };
        let class = u32::from(CLASSES.get(group(upper) as usize)?[group(lower) as usize]);
        Some(
            class >> 1 << 29
                | u32::from(upper.bits) << 16
                | (class & 1) << 13
                | u32::from(lower.bits),
        )
    }
}

/// The long words of the two halves of `duplex`.
#[cfg(feature = "assembly")]
pub fn split(duplex: u32) -> Option<[u32; 2]> {
    let class = (duplex >> 29 << 1 | duplex >> 13 & 1) as u8;
    let position = CLASSES
        .as_flattened()
        .iter()
        .position(|&known| known == class)?;
    let long = |group: usize, bits: u32| {
        let is_it = |form: &&Form| {
            bits as u16 & 0x1FFF & !form.short_fields.iter().sum::<u16>() == form.short
        };
        let form = FORMS
            .iter()
            .filter(|form| form.group as usize == group)
            .find(is_it)?;
        let field = |index: usize| {
            scatter(
                gather(bits, form.short_fields[index].into()),
                form.long_fields[index],
            )
        };
        Some(
            (0..3).map(field).sum::<u32>()
                | form.long
                | if form.is_tied() { field(0) << 16 } else { 0 },
        )
    };
    Some([
        long(position / 5, duplex >> 16)?,
        long(position % 5, duplex)?,
    ])
}
