//! llvm-mc assembles each form in the tables, with random operands, to the bits that its row gives.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use dagling_host_tests::compare::output_of;
use dagling_rulegen::read_folder;
use fastrand::Rng;

const SAMPLES: usize = 12;
/// Without an extender, llvm-mc takes these for another form.
const ALWAYS_EXTENDED: [&str; 3] = ["_absolute", "_scaled", "combine_long_constant"];

/// The assembly with random operands, and its words.
fn sample(assembly: &str, bits: &str, extends: bool, rng: &mut Rng) -> (String, Vec<u32>) {
    let width = |letter| bits.chars().filter(|&bit| bit == letter).count() as u32;
    let mut text = String::new();
    let mut fields = HashMap::new();
    let mut words = vec![];
    let mut rest = assembly;
    while let Some(start) = rest.find(|letter: char| letter.is_ascii_uppercase()) {
        text += &rest[..start].replace('%', "#");
        let [kind, letter] = [0, 1].map(|offset| char::from(rest.as_bytes()[start + offset]));
        rest = &rest[start + 2..];
        if let 'I' | 'J' = kind {
            let name = kind.to_ascii_lowercase();
            rest = rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
            let scale = rest
                .strip_prefix(':')
                .and_then(|scale| scale.chars().next()?.to_digit(10));
            rest = &rest[scale.map_or(0, |_| 2)..];
            let is_extended = rest
                .strip_prefix('x')
                .inspect(|after| rest = after)
                .is_some()
                && extends;
            let field = rng.u32(1..1 << width(name));
            let is_distance = scale == Some(2);
            let unused = if letter == 's' { 32 - width(name) } else { 0 };
            let number = ((field << unused) as i32 >> unused) << scale.unwrap_or(0);
            if is_distance {
                text += &format!(".+{number}");
            } else if is_extended {
                let number = rng.u32(1 << 20..1 << 31) & !63 | (field % 64);
                words.push(number >> 20 << 16 | number >> 6 & 0x3FFF | 1 << 14);
                text += &format!("##{number}");
            } else {
                text += &format!("#{number}");
            }
            fields.insert(
                name,
                if is_extended && !is_distance {
                    field % 64
                } else {
                    field
                },
            );
            continue;
        }
        // The operands differ, and none is the stack pointer or past it.
        let name = if kind == 'H' {
            letter.to_ascii_uppercase()
        } else {
            letter
        };
        let limit = (1 << width(name)).min(28);
        let is_pair = "DW".contains(kind);
        let is_free =
            |number: &u32| limit == 4 || !fields.iter().any(|(_, other)| other / 2 == number / 2);
        let number = std::iter::repeat_with(|| rng.u32(..limit) & !u32::from(is_pair))
            .take(99)
            .find(is_free)
            .unwrap();
        let prefix = if "RHD".contains(kind) {
            'r'
        } else if "VW".contains(kind) {
            'v'
        } else {
            kind.to_ascii_lowercase()
        };
        text += &if is_pair {
            format!("{prefix}{}:{number}", number + 1)
        } else {
            format!("{prefix}{number}")
        };
        fields.insert(name, number);
    }
    let word = bits
        .chars()
        .rev()
        .enumerate()
        .fold(0, |word, (position, bit)| {
            let taken = fields
                .get_mut(&bit)
                .map(|field| std::mem::replace(field, *field >> 1) & 1);
            word | taken.unwrap_or(u32::from(bit != '0')) << position
        });
    words.push(word);
    (text + &rest.replace('%', "#"), words)
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn every_form_assembles_to_its_bits() {
    let files =
        read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../targets/src/hexagon/rules"))
            .unwrap();
    let mut samples = vec![];
    let mut rng = Rng::with_seed(1);
    for row in files
        .iter()
        .flat_map(|(_, text)| text.lines())
        .filter(|line| line.contains("= op("))
    {
        let [head, assembly, _, bits, _] = row.split('"').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let is_extended = ALWAYS_EXTENDED.iter().any(|name| head.contains(name));
        samples.extend(
            (0..SAMPLES).map(|turn| sample(assembly, bits, is_extended || turn % 2 == 1, &mut rng)),
        );
    }
    assert!(samples.len() > 250 * SAMPLES);

    let folder = tempfile::tempdir().unwrap();
    let [source, object, text] =
        ["forms.s", "forms.o", "text"].map(|name| folder.path().join(name));
    std::fs::write(
        &source,
        samples
            .iter()
            .map(|(text, _)| format!("{{ {text} }}\n"))
            .collect::<String>(),
    )
    .unwrap();
    let flags = [
        "-triple=hexagon",
        "-mcpu=hexagonv66",
        "-mattr=+hvxv66,+hvx-length128b",
        "-filetype=obj",
        "-o",
    ];
    output_of(
        Command::new("llvm-mc-22")
            .args(flags)
            .args([&object, &source]),
    )
    .unwrap();
    output_of(
        Command::new("llvm-objcopy-22")
            .args(["-Obinary", "-j.text"])
            .args([&object, &text]),
    )
    .unwrap();
    let bytes = std::fs::read(text).unwrap();
    let words: Vec<_> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    let packets: Vec<_> = words.split_inclusive(|word| word >> 14 & 3 == 3).collect();
    assert_eq!(packets.len(), samples.len());
    let wrong = samples
        .iter()
        .zip(packets)
        .filter(|((_, ours), theirs)| ours != theirs);
    let wrong: Vec<_> = wrong
        .map(|((text, ours), theirs)| format!("{text}: {ours:08x?}, not {theirs:08x?}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
