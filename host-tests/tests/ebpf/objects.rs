//! The objects that clang makes of C.

use std::cell::Cell;
use std::process::Command;

use anyhow::{Context, Result};
use dagling_ebpf::{
    ArrayMaps, Environment, Error, FaultKind, Helper, Import, Memory, Object, Region,
};
use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::ebpf::{World, object_of, ways, with_compiled};
use dagling_host_tests::fixture;
use dagling_host_tests::generate::Choices;

fn compiled(flags: &str) -> Result<Vec<u8>> {
    object_of(&fixture("ebpf/object.c"), "c", flags)
}

fn run(
    object: &Object<'_>,
    name: &str,
    way: Way,
    input: &[u8],
    environment: &mut Environment<'_, '_>,
) -> Result<Result<u64, FaultKind>> {
    let buffer = &mut [0; 4096];
    let program = object.link(name, buffer, |import| match import {
        Import::Variable("limit") => Some(Region::address(2)),
        Import::Function("twice") => Some(40),
        _ => ArrayMaps::resolve(import),
    })?;
    with_compiled(&program, way, |executable| {
        let outcome = executable.run(Region::read_only(input), environment);
        Ok(outcome.map_err(|fault| fault.kind))
    })
}

fn bytes_of(cells: &[Cell<u8>]) -> Vec<u8> {
    cells.iter().map(Cell::get).collect()
}

fn check_object(object: &Object<'_>, way: Way) -> Result<()> {
    let mut storage = vec![0xEE; object.data_bytes() + ArrayMaps::bytes_for(object)?];
    let storage = &mut &mut storage[..];
    let data = object.load_data(storage)?;
    let maps = ArrayMaps::new(object, storage)?;
    let environment = &mut Environment {
        regions: &data.regions(),
        helpers: &mut maps.clone(),
        budget: 1000,
    };
    let mut run = |name, input: &[u8]| run(object, name, way, input, environment);

    // 4 * 11, and the lengths of "one" and "zero".
    assert_eq!(run("accumulate", &[4, 0])?, Ok(10511));
    assert_eq!(run("accumulate", &[4, 0])?, Ok(11022));
    let total = object.variable("total").context("no `total`")?;
    assert_eq!(bytes_of(&data.variables[total]), 1102u64.to_le_bytes());
    assert_eq!(run("accumulate", &[4, 200])?, Err(FaultKind::BadRead));
    assert_eq!(run("scribble", &[1])?, Err(FaultKind::BadWrite));

    let value = |name, key| {
        let index = object.maps().position(|map| map.unwrap().name == name);
        bytes_of(maps.value(index.unwrap(), key).unwrap())
    };
    assert_eq!(run("count", &[3; 100])?, Ok(0));
    assert_eq!(run("count", &[0, 3, 4])?, Ok(u64::MAX));
    assert_eq!(value("counts", 3), 101u64.to_le_bytes());
    assert_eq!(run("store", b"\x01\x00twelve bytes")?, Ok(0));
    assert_eq!(value("triples", 1), b"twelve bytes");
    assert_eq!(value("triples", 0), [0; 12]);
    assert_eq!(run("store", b"\x01\x00too short")?, Err(FaultKind::BadRead));
    for (input, errno) in [([2, 0], 7), ([1, 1], 17), ([1, 4], 22), ([1, 9], 22)] {
        assert_eq!(run("store", &input)?, Ok(-(errno as i64) as u64));
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22"]
fn programs_share_data_functions_and_maps() -> Result<()> {
    for flags in ["-O2 -mcpu=v1", "-O2 -mcpu=v4", "-O0", "-Os -fdata-sections"] {
        let bytes = compiled(&format!("-g {flags}"))?;
        let object = Object::parse(&bytes)?;
        let mut names = Vec::from_iter(object.programs());
        names.sort_unstable();
        assert_eq!(
            names.join(" "),
            "accumulate count imports scaled scribble store"
        );
        for way in [
            Way::WITHOUT_DAG,
            Way {
                level: 3,
                ..Way::OPTIMIZED
            },
        ] {
            check_object(&object, way).with_context(|| format!("{flags}, {way}"))?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22"]
fn the_host_resolves_variables_and_functions_by_name() -> Result<()> {
    let bytes = compiled("-O2")?;
    let environment = &mut Environment {
        regions: &[
            Region::EMPTY,
            Region::EMPTY,
            Region::read_only(&[21, 0, 0, 0]),
        ],
        helpers: &mut |helper, arguments: [u64; 5], _: Memory<'_, '_>| {
            assert_eq!(helper, Helper::Number(40));
            Ok(2 * arguments[0])
        },
        budget: 0,
    };
    let result = run(
        &Object::parse(&bytes)?,
        "imports",
        Way::FAST,
        &[],
        environment,
    )?;
    assert_eq!(result, Ok(42));
    Ok(())
}

/// Takes every step with the program `name`, and interprets it.
fn load(bytes: &[u8], name: &str) -> Result<(), Error> {
    let object = Object::parse(bytes)?;
    let storage = &mut &mut [0; 1024][..];
    object.load_data(storage)?;
    ArrayMaps::new(&object, storage)?;
    let buffer = &mut [0; 4096];
    let program = object.link(name, buffer, ArrayMaps::resolve)?;
    World::USUAL.interpret(&program).unwrap();
    Ok(())
}

#[test]
#[ignore = "needs clang-22"]
fn an_error_names_the_form_that_is_refused() -> Result<()> {
    let cases = [
        (
            "",
            "count",
            ": a map needs the object's BTF; compile with `-g`",
        ),
        (
            "-g -DKIND=1",
            "count",
            "`counts`: only array maps are supported",
        ),
        (
            "-g -DMEMBER=pinning",
            "count",
            "`counts`: pinned maps are not supported",
        ),
        (
            "-g -DCORE",
            "count",
            "`.BTF.ext`: CO-RE relocations are not supported",
        ),
        (
            "-g -DCALLBACK",
            "address",
            "`scaled`: only the addresses of data and of maps can be taken",
        ),
        ("-g", "imports", "`limit`: the host has no such variable"),
        ("-g", "length", "`length`: there is no such program"),
        (
            "-g --target=bpfeb",
            "count",
            "this is no little-endian ELF object for eBPF",
        ),
    ];
    for (flags, name, expected) in cases {
        let message = load(&compiled(&format!("-O2 {flags}"))?, name)
            .unwrap_err()
            .to_string();
        assert!(message.ends_with(expected), "{flags}: {message}");
    }
    Ok(())
}

#[test]
#[ignore = "needs clang-22"]
fn a_damaged_object_loads_or_is_refused() -> Result<()> {
    let whole = compiled("-O2 -g")?;
    load(&whole, "accumulate")?;
    let choices = &mut Choices::seeded(0);
    let mut refused = 0;
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        let random = choices.u8(..);
        bytes[at] = choices.pick(&[0, 0xFF, random]);
        refused += usize::from(load(&bytes, choices.pick(&["accumulate", "count"])).is_err());
        assert!(load(&whole[..at], "count").is_err());
    }
    assert!(refused > 100 && refused < whole.len() / 2, "{refused}");
    Ok(())
}

#[test]
#[ignore = "needs clang-22"]
fn the_benchmarks_programs_give_what_they_do_natively() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let native = folder.path().join("native");
    let mut clang = Command::new("clang-22");
    output_of(
        clang
            .args(["-DNATIVE", "fixtures/ebpf/workloads.c", "-o"])
            .arg(&native),
    )?;
    let frame_file = std::fs::File::open("fixtures/ebpf/frame.hex")?;
    let printed = output_of(Command::new(native).stdin(frame_file))?;
    assert_eq!(printed.lines().count(), 6);

    let digits = fixture("ebpf/frame.hex").replace('\n', "");
    let byte = |at| u8::from_str_radix(&digits[2 * at..][..2], 16);
    let frame = (0..digits.len() / 2)
        .map(byte)
        .collect::<Result<Vec<_>, _>>()?;
    let bytes = object_of(&fixture("ebpf/workloads.c"), "c", "-O2")?;
    let object = Object::parse(&bytes)?;
    let environment = &mut Environment {
        regions: &[],
        helpers: &mut (),
        budget: 100_000,
    };
    for line in printed.lines() {
        let (name, expected) = line.split_once(' ').context("no space")?;
        for way in ways(1) {
            let result = run(&object, name, way, &frame, environment)?;
            assert_eq!(result, Ok(expected.parse()?), "{name} with {way}");
        }
    }
    Ok(())
}
