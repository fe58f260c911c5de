//! `Code` as bytes: what comes back, what is refused, and the numbers that must never change.

use std::fmt::Write;

use dagling_host_tests::platform::Platform;
use dagling_host_tests::samples;
use dagling_targets::target::features::Catalog;
use dagling_targets::{
    AArch64, Arena, Builder, Code, Error, ErrorKind, Hexagon, Level, Options, Profile, Referent,
    RiscV, Target, Thumb, Wasm, X86, compile,
};
use expect_test::expect_file;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/stored");
const CRC_32: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
/// Offsets in the header.
const VERSION: usize = 8;
const LENGTH: usize = 12;
const FIRST_SECTION: usize = 48;

fn with_sample<T>(target: &dyn Target, level: Level, work: impl FnOnce(Code<'_>) -> T) -> T {
    let mut memory = Box::new_uninit_slice(64 << 10);
    let mut arena = Arena::new(&mut memory);
    let mut b = Builder::new(&mut arena, &samples::UNARY);
    samples::build(&mut b, target.elf_machine() != 0);
    work(
        compile(
            b.finish().unwrap(),
            target,
            &Options::new(level),
            &mut [0; 4096],
        )
        .unwrap(),
    )
}

fn stored(code: Code<'_>) -> Vec<u8> {
    code.to_bytes(&mut vec![0; code.stored_size()])
        .unwrap()
        .into()
}

/// All that can be read of `code`, apart from its statistics.
fn listing(code: &Code<'_>) -> String {
    let mut text = format!(
        "text: {} bytes with the CRC {:08x}, aligned to {}\nconstants: {:02x?}, aligned to {}\nframe: {} bytes\n",
        code.text().len(),
        CRC_32.checksum(code.text()),
        code.text_alignment(),
        code.constants(),
        code.constants_alignment(),
        code.frame_size(),
    );
    for each in code.relocations() {
        let referent = match each.referent {
            Referent::Symbol(symbol) => {
                let near = if symbol.is_near() { " near" } else { "" };
                let weak = if symbol.is_weak() { " weak" } else { "" };
                format!("{symbol}{near}{weak}")
            }
            Referent::Runtime(routine) => routine.to_string(),
            _ => "constants".into(),
        };
        writeln!(
            text,
            "at {}: kind {} to {referent} {:+}",
            each.offset, each.kind, each.addend
        )
        .unwrap();
    }
    let blocks = code
        .block_offsets()
        .map(|(block, offset)| (block.0, offset));
    writeln!(text, "blocks: {:?}", Vec::from_iter(blocks)).unwrap();
    writeln!(text, "data: {:?}", Vec::from_iter(code.data_ranges())).unwrap();
    let traps = (0..code.text().len() as u32).filter_map(|at| Some((at, code.trap_at(at)?.get())));
    writeln!(text, "traps: {:?}", Vec::from_iter(traps)).unwrap();
    let sources = code
        .source_ranges()
        .map(|range| (range.start..range.end, range.source));
    writeln!(text, "sources: {:?}", Vec::from_iter(sources)).unwrap();
    text
}

fn each_target() -> impl Iterator<Item = (&'static Platform, Box<dyn Target>)> {
    samples::PLATFORMS.into_iter().map(|name| {
        let platform = Platform::named(name).unwrap();
        let target: Box<dyn Target> = match platform.is_wasm() {
            true => Box::new(Wasm::new(platform.cpu, platform.features).unwrap()),
            false => platform.native_target().unwrap(),
        };
        (platform, target)
    })
}

#[test]
fn code_comes_back_whole_and_is_not_copied() {
    for (_, target) in each_target() {
        for level in [Level::Fast, Level::Optimized] {
            with_sample(&*target, level, |code| {
                let bytes = stored(code);
                let flash = [&[0xFF], &bytes[..], b"rest"].concat();
                let (loaded, rest) = Code::from_bytes(&flash[1..], &*target).unwrap();
                assert_eq!(listing(&loaded), listing(&code));
                assert_eq!(rest, b"rest");
                assert!(flash.as_ptr_range().contains(&loaded.text().as_ptr()));
                assert_eq!(stored(loaded), bytes);
                let short = code.to_bytes(&mut vec![0; bytes.len() - 1]).map(drop);
                assert_eq!(short.unwrap_err().kind(), ErrorKind::OutputFull);
            });
        }
    }
}

/// With `UPDATE_EXPECT=1`, a new target gets its file. None is ever replaced.
#[test]
fn the_first_versions_samples_still_load() {
    let mut text = String::new();
    for (platform, target) in each_target() {
        let path = samples::path(platform);
        if std::env::var_os("UPDATE_EXPECT").is_some() && !path.exists() {
            std::fs::write(&path, with_sample(&*target, Level::Optimized, stored)).unwrap();
        }
        let bytes = std::fs::read(path).unwrap();
        let (code, _) = Code::from_bytes(&bytes, &*target).unwrap();
        writeln!(text, "# {}\n{}", platform.name, listing(&code)).unwrap();
    }
    expect_file![format!("{FOLDER}/samples.txt")].assert_eq(&text);
}

fn refusal(bytes: &[u8], target: &dyn Target) -> Error {
    Code::from_bytes(bytes, target).unwrap_err()
}

#[test]
fn every_cut_and_every_flipped_bit_is_an_error() {
    let target = &Thumb::CORTEX_M4F;
    let bytes = with_sample(target, Level::Fast, stored);
    for length in 0..bytes.len() {
        assert_eq!(refusal(&bytes[..length], target).kind(), ErrorKind::Invalid);
        // Flash that lost its power while it was being written.
        let unfinished = [&bytes[..length], &vec![0xFF; 4096]].concat();
        if !unfinished.starts_with(&bytes) {
            assert_eq!(refusal(&unfinished, target).kind(), ErrorKind::Invalid);
        }
    }
    for bit in 0..8 * bytes.len() {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(refusal(&damaged, target).kind(), ErrorKind::Invalid);
    }
}

#[test]
fn code_for_another_target_is_refused() {
    let reserving = Thumb::CORTEX_M3
        .with_profile(Profile::reserving(9))
        .unwrap();
    let cases: [(&dyn Target, &dyn Target, &str); 7] = [
        (&X86::BASELINE, &AArch64::BASELINE, "another target"),
        (&RiscV::RV32IMAC, &RiscV::RV64GC, "another target"),
        (&Thumb::CORTEX_M4F, &Thumb::CORTEX_M3, "another target"),
        (&Wasm::MVP, &X86::BASELINE, "another target"),
        (&RiscV::RV32IMAC, &RiscV::RV32I, "other features"),
        (
            &Hexagon::BASELINE,
            &Hexagon::BASELINE.for_musl(),
            "other features",
        ),
        (&Thumb::CORTEX_M3, &reserving, "another profile"),
    ];
    for (own, other, reason) in cases {
        let error = refusal(&with_sample(own, Level::Fast, stored), other);
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.message().ends_with(reason), "{error}");
    }
}

#[test]
fn a_later_version_may_add_optional_sections() {
    let target = &X86::BASELINE;
    let bytes = with_sample(target, Level::Fast, stored);
    let edited = |edit: &dyn Fn(&mut Vec<u8>)| {
        let mut edited = bytes[..bytes.len() - 4].to_vec();
        edit(&mut edited);
        let length = edited.len() as u32 + 4;
        edited[LENGTH..][..4].copy_from_slice(&length.to_le_bytes());
        edited.extend(CRC_32.checksum(&edited).to_le_bytes());
        Code::from_bytes(&edited, target)
            .map(|(code, _)| stored(code))
            .map_err(|error| error.kind())
    };
    let adding = |section: &[u8]| edited(&|bytes| bytes.extend(section));
    assert_eq!(adding(b"note\x02\0\0\0hi").as_ref(), Ok(&bytes));
    assert_eq!(adding(b"NEED\x02\0\0\0hi"), Err(ErrorKind::Unsupported));
    assert_eq!(adding(b"note\x03\0\0\0hi"), Err(ErrorKind::Invalid));
    // A trap table that is cut, out of order, open at its end, or longer than the text.
    for table in [&[0][..], &[2, 5, 1, 0], &[1, 5], &[1, 5, 1 << 20, 0]] {
        let words = [&[4 * table.len() as u32], table].concat();
        let words = words.into_iter().flat_map(u32::to_le_bytes);
        let section = Vec::from_iter(b"trap".iter().copied().chain(words));
        assert_eq!(adding(&section), Err(ErrorKind::Invalid), "{table:?}");
    }
    assert_eq!(
        edited(&|bytes| bytes[VERSION] = 2),
        Err(ErrorKind::Unsupported)
    );
    assert_eq!(
        edited(&|bytes| bytes.truncate(FIRST_SECTION)),
        Err(ErrorKind::Invalid)
    );
}

/// Lines may be added to the file, but none may change.
#[test]
fn the_bits_of_features_are_frozen() {
    let catalogs: [(&str, &Catalog); 6] = [
        ("x86-64", X86::CATALOG),
        ("aarch64", AArch64::CATALOG),
        ("riscv", RiscV::RV32_CATALOG),
        ("thumb", Thumb::CATALOG),
        ("hexagon", Hexagon::CATALOG),
        ("wasm32", Wasm::CATALOG),
    ];
    let mut text = String::new();
    for (target, catalog) in catalogs {
        for (names, bits, _) in catalog.features.iter().filter(|feature| feature.1 != 0) {
            writeln!(text, "{target} {bits:#x} {names}").unwrap();
        }
    }
    expect_file![format!("{FOLDER}/features.txt")].assert_eq(&text);
}

/// Lines may be added to the file, but none may change. Each has the name of a routine on `f64`, and
/// a checksum of the names at every type.
#[test]
fn the_numbers_of_routines_are_frozen() {
    const ON_DOUBLES: u32 = 0x77;
    let target = &X86::BASELINE;
    let header = &with_sample(target, Level::Fast, stored)[..FIRST_SECTION];
    let name = |number: u32| {
        let record = [0, 2 << 16, number, 0].map(u32::to_le_bytes);
        let mut bytes = [
            header,
            b"TEXT\x01\0\0\0\xC3RELO\x10\0\0\0",
            record.as_flattened(),
        ]
        .concat();
        let length = bytes.len() as u32 + 4;
        bytes[LENGTH..][..4].copy_from_slice(&length.to_le_bytes());
        bytes.extend(CRC_32.checksum(&bytes).to_le_bytes());
        let (code, _) = Code::from_bytes(&bytes, target).ok()?;
        match code.relocations().next()?.referent {
            Referent::Runtime(routine) => Some(routine.to_string()),
            _ => None,
        }
    };
    let line = |family: u32| {
        let names: Option<String> = (0..256).map(|types| name(family << 8 | types)).collect();
        let checksum = CRC_32.checksum(names?.as_bytes());
        Some(format!(
            "{family} {} {checksum:08x}\n",
            name(family << 8 | ON_DOUBLES)?
        ))
    };
    expect_file![format!("{FOLDER}/routines.txt")]
        .assert_eq(&String::from_iter((0..).map_while(line)));
}
