//! The flags themselves, and the names of processors and features.

use std::path::Path;

use dagling::architecture::Architecture;
use dagling::features::check_spelling;

use crate::{PRIMES, bytes, fail, folder_with, run, succeed};

/// The flags are a promise. After an intended change, run this with `UPDATE_EXPECT=1`.
#[test]
fn the_flags_are_those_of_the_snapshot() {
    let folder = folder_with(&[]);
    let overview = succeed(&folder, "dagling --help");
    let commands = overview
        .lines()
        .skip_while(|&line| line != "Commands:")
        .skip(1);
    let names = commands
        .map_while(|line| line.split_whitespace().next())
        .filter(|&name| name != "help");
    let pages: String = names
        .map(|name| {
            format!(
                "\n=== {name}\n{}",
                succeed(&folder, &format!("dagling {name} -h"))
            )
        })
        .collect();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/flags.txt");
    let actual = format!("{overview}{pages}");
    if std::env::var_os("UPDATE_EXPECT").is_some() {
        std::fs::write(&path, &actual).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == actual,
        "tests/flags.txt differs from:\n{actual}"
    );
}

#[test]
fn the_examples_in_the_help_work() {
    let library = "define i32 @filter(i32 %x) {\n  ret i32 %x\n}";
    let folder = folder_with(&[
        ("hello.ll", PRIMES),
        ("primes.ll", PRIMES),
        ("filter.ll", library),
    ]);
    for command in ["", " compile", " run", " explain"] {
        let help = succeed(&folder, &format!("dagling{command} --help"));
        let examples: Vec<_> = help
            .lines()
            .filter_map(|line| line.strip_prefix("  dagling "))
            .collect();
        assert!(examples.len() >= 2, "{help}");
        for example in examples {
            succeed(
                &folder,
                &format!(
                    "dagling {}",
                    example
                        .split("  ")
                        .next()
                        .unwrap()
                        .split(" && ")
                        .next()
                        .unwrap()
                ),
            );
        }
    }
    for line in ["dagling --version", "dagling -version"] {
        assert_eq!(
            succeed(&folder, line),
            concat!("dagling ", env!("CARGO_PKG_VERSION"), "\n")
        );
    }
    assert_eq!(
        succeed(&folder, "dagling -help"),
        succeed(&folder, "dagling --help")
    );
}

#[test]
fn all_that_targets_lists_is_accepted_or_refused_as_it_says() {
    let listing = succeed(&folder_with(&[]), "dagling targets");
    let mut triples = vec![];
    let mut title = "";
    let mut count = 0;
    for line in listing
        .lines()
        .take_while(|line| !line.starts_with("The first CPU"))
    {
        if !line.starts_with(' ') {
            triples = line
                .split(", ")
                .filter(|triple| !triple.is_empty())
                .collect();
            continue;
        }
        for word in line.split_whitespace().filter(|word| !word.ends_with('*')) {
            for architecture in triples
                .iter()
                .map(|triple| Architecture::of_triple(triple).unwrap())
            {
                match title {
                    _ if word.ends_with(':') => title = word,
                    "CPUs:" => _ = architecture.target(word, "").unwrap(),
                    "Features:" => check_spelling(architecture, &format!("+{word}")).unwrap(),
                    _ => assert!(architecture.target("", word).is_err(), "{word}"),
                }
                count += 1;
            }
        }
    }
    assert!(
        count > 150
            && Architecture::ALL
                .iter()
                .all(|each| listing.contains(each.usual_triple())),
        "{listing}"
    );
}

#[test]
fn a_feature_must_exist_and_keep_the_abi() {
    let later = "define void @f() \"target-features\"=\"+from-the-future\" {\n ret void\n}";
    let folder = folder_with(&[
        ("primes.ll", PRIMES),
        ("later.ll", later),
        ("x32.ll", &later.replace("from-the-future", "x32")),
    ]);
    succeed(&folder, "dagling compile primes.ll");
    succeed(
        &folder,
        "dagling compile primes.ll -mattr=+aes,-slow-lea -o unused.o",
    );
    assert_eq!(bytes(&folder, "unused.o"), bytes(&folder, "primes.o"));
    succeed(&folder, "dagling compile later.ll");
    fail(&folder, "dagling compile x32.ll", "`+x32` changes the ABI");
    for command in [
        "compile",
        "run",
        "run --interpret",
        "explain --function main",
    ] {
        fail(
            &folder,
            &format!("dagling {command} -mattr=+avx,+avx22 primes.ll"),
            "`avx22` is not a feature",
        );
        fail(
            &folder,
            &format!("dagling {command} -mattr=+x32 primes.ll"),
            "changes the ABI",
        );
        fail(
            &folder,
            &format!("dagling {command} -mcpu=skylark primes.ll"),
            "`skylark`",
        );
    }
    fail(
        &folder,
        "dagling compile primes.ll -mattr=+avx512ff",
        "`avx512ff` is not a feature",
    );
    fail(
        &folder,
        "dagling compile primes.ll -march=aarch64 -mattr=-avx2",
        "`avx2` is not a feature of aarch64",
    );
    fail(
        &folder,
        "dagling compile primes.ll -march=wasm32 -mattr=+simd",
        "`simd` is not a feature",
    );
    fail(
        &folder,
        "dagling compile primes.ll -march=wasm32 -mattr=+fp16",
        "fp16",
    );
    fail(
        &folder,
        "dagling compile primes.ll -march=hexagon -mattr=+hvx128",
        "`hvx128` is not a feature",
    );
}

/// The names under `heading` in LLVM's help for `architecture`.
fn listed_by_llvm(architecture: Architecture, heading: &str) -> Vec<String> {
    let line = format!(
        "llvm-mc-22 -triple={} -mattr=help /dev/null",
        architecture.usual_triple()
    );
    let help = String::from_utf8(run(&folder_with(&[]), &line).stderr).unwrap();
    let lines = help.split_once(heading).expect(&help).1.lines().skip(2);
    lines
        .map_while(|line| line.strip_prefix("  ")?.split(' ').next())
        .map(String::from)
        .collect()
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn every_feature_of_llvm_is_known() {
    for architecture in Architecture::ALL {
        let names = listed_by_llvm(architecture, "Available features");
        assert!(names.len() > 10, "{names:?}");
        names
            .iter()
            .for_each(|name| check_spelling(architecture, &format!("+{name}")).unwrap());
    }
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn every_aarch64_processor_of_llvm_is_known_with_its_atomics() {
    let update = "define void @f(ptr %p) {\n atomicrmw add ptr %p, i64 1 monotonic\n ret void\n}";
    let folder = folder_with(&[("update.ll", update), ("update.s", "ldadd x0, x1, [x2]\n")]);
    let names = listed_by_llvm(Architecture::AArch64, "Available CPUs");
    assert!(names.len() > 80, "{names:?}");
    for name in names {
        let has_lse = run(
            &folder,
            &format!("llvm-mc-22 -triple=aarch64 -mcpu={name} update.s"),
        )
        .status
        .success();
        let code = succeed(
            &folder,
            &format!("dagling compile -march=aarch64 -mcpu={name} -filetype=asm -o - update.ll"),
        );
        assert_eq!(!code.contains("ldxr"), has_lse, "{name}: {code}");
    }
}
