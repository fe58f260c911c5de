//! Turns an expression into IR as it reads it. Words and signs have spaces between them.
//!
//! ```text
//! filter = term { "or" term }
//! term   = factor { "and" factor }
//! factor = "not" factor | "(" filter ")" | field [ "&" number ] ( "==" | "!=" | "<" | ">" ) number
//! field  = "length" | "ethertype" | "protocol" | "source" | "destination" | "port"
//! ```
//!
//! dagling compiles what it is given, so it is this file that keeps a filter within its packet.

use core::iter::Peekable;
use core::str::SplitWhitespace;

use dagling_targets::{
    Access, Arena, Block, Builder, Function, IntCondition, Opcode, Param, Signature, Symbol, Type,
    Value,
};

use crate::Failure;

/// The kernel's `void note_short_packet(void)`.
pub const NOTE_SHORT_PACKET: Symbol = Symbol::new(1).unwrap();

/// Their offsets and types in an Ethernet frame that holds IPv4 with no options.
const FIELDS: [(&str, u32, Type); 5] = [
    ("ethertype", 12, Type::I16),
    ("protocol", 23, Type::I8),
    ("source", 26, Type::I32),
    ("destination", 30, Type::I32),
    ("port", 36, Type::I16),
];
const CONDITIONS: [(&str, IntCondition); 4] = [
    ("==", IntCondition::Eq),
    ("!=", IntCondition::Ne),
    ("<", IntCondition::Ult),
    (">", IntCondition::Ugt),
];
/// Bounds the stack that reading takes.
const MOST_NESTING: u32 = 16;

/// Where control goes once a test is decided.
#[derive(Clone, Copy)]
struct Exits {
    holds: Block,
    fails: Block,
}

struct Reader<'a, 't> {
    b: Builder<'a>,
    words: Peekable<SplitWhitespace<'t>>,
    too_short: Block,
}

/// Builds `bool filter(const uint8_t *packet, uint32_t length)`. A packet that lacks a tested field
/// does not pass.
pub fn build<'a>(expression: &str, arena: &'a mut Arena<'_>) -> Result<Function<'a>, Failure> {
    let mut b = Builder::new(
        arena,
        &Signature::new(
            &[Param::PTR, Param::I32],
            &[Param::new(Type::I1).zero_extended()],
        ),
    );
    let [holds, fails, too_short] = [(); 3].map(|()| b.block());
    let mut reader = Reader {
        b,
        words: expression.split_whitespace().peekable(),
        too_short,
    };
    reader.filter(Exits { holds, fails }, 0)?;
    if reader.words.next().is_some() {
        return Err(Failure::Syntax("`and` or `or`"));
    }

    let mut b = reader.b;
    b.switch_to(too_short);
    b.mark_cold(too_short);
    let note = b.symbol(NOTE_SHORT_PACKET, 0);
    b.call(note, &Signature::new(&[], &[]), &[]);
    b.jump(fails);
    for (block, verdict) in [(holds, 1), (fails, 0)] {
        b.switch_to(block);
        let verdict = b.int(Type::I1, verdict);
        b.ret(&[verdict]);
    }
    Ok(b.finish()?)
}

impl Reader<'_, '_> {
    fn filter(&mut self, exits: Exits, depth: u32) -> Result<(), Failure> {
        loop {
            let next_term = self.b.block();
            loop {
                let next_factor = self.b.block();
                self.factor(
                    Exits {
                        holds: next_factor,
                        fails: next_term,
                    },
                    depth,
                )?;
                self.b.switch_to(next_factor);
                if !self.accept("and") {
                    break;
                }
            }
            self.b.jump(exits.holds);
            self.b.switch_to(next_term);
            if !self.accept("or") {
                self.b.jump(exits.fails);
                return Ok(());
            }
        }
    }

    fn factor(&mut self, exits: Exits, depth: u32) -> Result<(), Failure> {
        if depth == MOST_NESTING {
            return Err(Failure::Syntax("less nesting"));
        }
        if self.accept("not") {
            return self.factor(
                Exits {
                    holds: exits.fails,
                    fails: exits.holds,
                },
                depth + 1,
            );
        }
        if self.accept("(") {
            self.filter(exits, depth + 1)?;
            return self.accept(")").then_some(()).ok_or(Failure::Syntax("`)`"));
        }
        let mut left = self.field()?;
        if self.accept("&") {
            let mask = self.number()?;
            left = self.b.and(left, mask);
        }
        let (_, condition) = CONDITIONS
            .into_iter()
            .find(|(sign, _)| self.accept(sign))
            .ok_or(Failure::Syntax("a comparison"))?;
        let right = self.number()?;
        let holds = self.b.icmp(condition, left, right);
        self.b.branch(holds, exits.holds, exits.fails);
        Ok(())
    }

    fn field(&mut self) -> Result<Value, Failure> {
        let packet = self.b.param(0);
        let length = self.b.param(1);
        if self.accept("length") {
            return Ok(length);
        }
        let (_, offset, ty) = FIELDS
            .into_iter()
            .find(|(name, ..)| self.accept(name))
            .ok_or(Failure::Syntax("a field"))?;
        let b = &mut self.b;
        let end = b.int(Type::I32, (offset + ty.bytes()).into());
        let within = b.block();
        let is_there = b.icmp(IntCondition::Uge, length, end);
        b.branch(is_there, within, self.too_short);

        b.switch_to(within);
        let address = b.field(packet, offset);
        let big_endian = b.load(ty, address, Access::UNALIGNED);
        let number = if ty == Type::I8 {
            big_endian
        } else {
            b.apply(Opcode::BSwap, &[big_endian])
        };
        Ok(if ty == Type::I32 {
            number
        } else {
            b.cast(Opcode::ZExt, number, Type::I32)
        })
    }

    fn number(&mut self) -> Result<Value, Failure> {
        let word = self.words.next().unwrap_or_default();
        let (digits, radix) = word
            .strip_prefix("0x")
            .map_or((word, 10), |digits| (digits, 16));
        let number = u32::from_str_radix(digits, radix).map_err(|_| Failure::Syntax("a number"))?;
        Ok(self.b.int(Type::I32, number.into()))
    }

    fn accept(&mut self, word: &str) -> bool {
        self.words.next_if_eq(&word).is_some()
    }
}
