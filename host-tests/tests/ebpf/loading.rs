//! What loading accepts and refuses.

use anyhow::Result;
use dagling_ebpf::{Program, Reference, Region};
use dagling_host_tests::ebpf::{EXIT, World, slot, ways};

const WIDE: u8 = 0x18;
const SECOND_HALF: [u8; 8] = [0; 8];

fn refusal(bytes: &[u8]) -> String {
    Program::new(bytes).unwrap_err().to_string()
}

#[test]
fn an_error_names_the_instruction_and_the_reason() {
    let cases: &[(&[[u8; 8]], &str)] = &[
        (&[slot(0xFF, 0, 0, 0, 0)], "the opcode is unknown"),
        (&[slot(0x30, 0, 0, 0, 0)], "the deprecated packet"),
        (&[slot(0xB7, 11, 0, 0, 0)], "there is no such register"),
        (&[slot(0xBF, 0, 15, 0, 0)], "there is no such register"),
        (&[slot(0x07, 10, 0, 0, 8)], "the frame pointer is read-only"),
        (&[slot(0xDB, 1, 10, 0, 1)], "the frame pointer is read-only"),
        (&[slot(0x79, 0, 10, -7, 0)], "the access lies outside"),
        (&[slot(0x72, 10, 0, -513, 0)], "the access lies outside"),
        (&[slot(0x05, 0, 0, 1, 0)], "the target is not"),
        (&[slot(0x06, 0, 0, 0, i32::MIN)], "the target is not"),
        (&[slot(0x85, 0, 1, 0, -3)], "the target is not"),
        (
            &[slot(0x05, 0, 0, 1, 0), slot(WIDE, 0, 0, 0, 0), SECOND_HALF],
            "the target is not",
        ),
        (&[slot(WIDE, 0, 0, 0, 0)], "a wide immediate lacks"),
        (&[slot(WIDE, 0, 1, 0, 0), SECOND_HALF], "the host does not"),
        (&[slot(WIDE, 0, 7, 0, 0), SECOND_HALF], "the kind of wide"),
        (&[slot(0x85, 0, 3, 0, 0)], "the kind of call"),
        (&[slot(0xBC, 0, 1, 32, 0)], "the opcode has no variant"),
        (&[slot(0xD4, 0, 0, 0, 8)], "a byte swap takes"),
        (&[slot(0xDB, 1, 2, 0, 0xE0)], "the atomic operation is"),
        (&[slot(0x0F, 0, 1, 0, 1)], "a field that the opcode"),
        (&[slot(0x95, 1, 0, 0, 0)], "a field that the opcode"),
    ];
    for (slots, reason) in cases {
        let message = refusal([&[EXIT], *slots, &[EXIT]].concat().as_flattened());
        let expected = format!("instruction 1: {reason}");
        assert!(message.starts_with(&expected), "{slots:x?}: {message}");
    }
    assert!(refusal(&[]).ends_with("there is no instruction to start at"));
    assert_eq!(refusal(&EXIT[..7]), "instruction 0: it is cut short");
    assert!(refusal(&slot(0x15, 0, 0, -1, 0)).ends_with("can run past its end"));
    let too_many = EXIT.repeat(dagling_ebpf::MOST_INSTRUCTIONS + 1);
    assert!(refusal(&too_many).ends_with("the program is too long"));
}

/// RFC 9669 has 27 opcodes of arithmetic on 32 bits and 26 on 64, 25 jumps on 64 bits and 23 on 32,
/// 7 loads, 8 stores, 2 atomics and a wide immediate. `callx` is one more.
#[test]
fn just_the_opcodes_of_the_standard_are_known() {
    let is_known = |&opcode: &u8| {
        let second = if opcode == WIDE { SECOND_HALF } else { EXIT };
        let forms = [0, 16].map(|imm| [slot(opcode, 0, 0, 0, imm), second, EXIT]);
        forms
            .iter()
            .any(|form| Program::new(form.as_flattened()).is_ok())
    };
    let known = (0..=u8::MAX).filter(is_known).count();
    assert_eq!(known, 27 + 26 + 25 + 23 + 7 + 8 + 2 + 1 + 1);
}

#[test]
fn the_host_resolves_each_kind_of_wide_immediate() -> Result<()> {
    let cases = [
        (1, 0, Reference::MapByDescriptor(2)),
        (2, 3, Reference::ValueByDescriptor(2)),
        (3, 0, Reference::Variable(2)),
        (4, 0, Reference::Code(3)),
        (5, 0, Reference::MapByIndex(2)),
        (6, 1, Reference::ValueByIndex(2)),
    ];
    for (kind, offset, reference) in cases {
        let load = slot(0x71, 0, 1, 0, 0);
        let mut code = [
            slot(WIDE, 1, kind, 0, 2),
            slot(0, 0, 0, 0, offset),
            load,
            EXIT,
        ];
        let program = Program::link(code.as_flattened_mut(), |asked| {
            (asked == reference).then_some(Region::address(0))
        })?;
        let outcome = World::USUAL.compare(&program, &ways(0))?;
        assert_eq!(outcome.result, Ok(0x60 + 37 * offset as u64));
    }
    Ok(())
}
