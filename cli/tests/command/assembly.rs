//! `-filetype=asm`. `host-tests` checks the instructions.

use crate::{ARCHITECTURES, PRIMES, bytes, fail, folder_with, succeed};

fn assemble(folder: &tempfile::TempDir, name: &str) {
    let text = String::from_utf8_lossy(&bytes(folder, &format!("{name}.s"))).into_owned();
    let (_, flags) = text.lines().next().unwrap().split_once("llvm-mc ").unwrap();
    succeed(
        folder,
        &format!("llvm-mc-22 {flags} {name}.s -o assembled.o"),
    );
}

#[test]
fn the_text_has_mnemonics_labels_and_names() {
    let folder = folder_with(&[("primes.ll", PRIMES)]);
    let lines = [
        ["callq\tatoi", "jne\t.L0_"],
        ["bl\tatoi", "cbnz\tw"],
        ["call atoi", "end_loop"],
        ["call atoi", "jump:nt .L0_"],
        ["call\tatoi", "%lo("],
        ["call\tatoi", "addiw\t"],
        ["bl\tatoi", "#:lower16:("],
    ];
    for (architecture, lines) in ARCHITECTURES.into_iter().zip(lines) {
        succeed(
            &folder,
            &format!("dagling compile -filetype=asm -march={architecture} primes.ll"),
        );
        let text = String::from_utf8(bytes(&folder, "primes.s")).unwrap();
        for line in lines
            .into_iter()
            .chain(["\nis_prime:\n", "\t.asciz\t\"%d \"\n"])
        {
            assert!(
                text.contains(line),
                "{architecture} lacks `{line}`:\n{text}"
            );
        }
    }
}

#[test]
#[ignore = "needs llvm-mc-22 and llvm-nm-22"]
fn any_name_is_the_same_symbol_after_assembling() {
    let names = r"a \22b\22\0A\5Cé;{}%s|\FF\0D\09|x0|r1|p0|v0.w|sp|LSL|rax|%rax|$x|1|1f|.x|a@PLT|a-b|#|//|/*|call|if";
    let define = |(number, name): (usize, &str)| {
        format!(
            "define void @\"{name}\"() section \"own\" {{\n call void @\"{name}u\"()\n ret void\n}}\ndeclare void @\"{name}u\"()\n\
             @\".L{name}\" = private global ptr @\"{name}\"\n\
             define ptr @f{number}(ptr %p) {{\n call void @\"{name}\"()\n store ptr @\"{name}\", ptr %p\n ret ptr @\".L{name}\"\n}}\n"
        )
    };
    let folder = folder_with(&[(
        "odd.ll",
        &names.split('|').enumerate().map(define).collect::<String>(),
    )]);
    for architecture in ["x86-64", "aarch64", "hexagon", "riscv32", "thumb"] {
        for model in ["pic", "static"] {
            let line =
                format!("dagling compile odd.ll -march={architecture} -relocation-model={model}");
            succeed(&folder, &line);
            succeed(&folder, &format!("{line} -filetype=asm"));
            assemble(&folder, "odd");
            let symbols = |object| {
                succeed(&folder, &format!("llvm-nm-22 --extern-only -j {object}"))
                    .replace("_GLOBAL_OFFSET_TABLE_\n", "")
            };
            assert_eq!(symbols("assembled.o"), symbols("odd.o"), "{line}");
        }
    }
}

#[test]
#[ignore = "needs llvm-mc-22 and llvm-objdump-22"]
fn a_distance_to_a_function_keeps_its_relocation() {
    let ir = "declare void @f()
        @t = constant i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @f to i64), i64 ptrtoint (ptr @t to i64)) to i32)";
    let folder = folder_with(&[("table.ll", ir)]);
    for architecture in ["x86-64", "aarch64", "riscv64"] {
        succeed(
            &folder,
            &format!("dagling compile table.ll -march={architecture} -filetype=asm"),
        );
        assemble(&folder, "table");
        let relocations = succeed(&folder, "llvm-objdump-22 -r assembled.o");
        assert!(relocations.contains("_PLT32"), "{relocations}");
    }
}

#[test]
fn what_assembly_cannot_say_is_an_error() {
    let rows = [
        ("x86-64", "@.Lx = global i32 0", "`.Lx`"),
        (
            "hexagon",
            "@own = global i32 0, section \"own\"",
            "`own` is a label or a section",
        ),
        (
            "aarch64",
            "@x = global i32 0, section \"a\\22b\"",
            "cannot name the section",
        ),
        (
            "wasm32",
            "define void @\"a b\"() {\n ret void\n}",
            "cannot spell the name `a b`",
        ),
        ("wasm32", "@g = addrspace(1) global i32 5", "first value"),
    ];
    for (architecture, source, cause) in rows {
        let folder = folder_with(&[("f.ll", source)]);
        succeed(
            &folder,
            &format!("dagling compile f.ll -march={architecture}"),
        );
        fail(
            &folder,
            &format!("dagling compile f.ll -march={architecture} -filetype=asm"),
            cause,
        );
        assert!(!folder.path().join("f.s").exists());
    }
}
