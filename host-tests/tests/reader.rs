//! The text reader: what it refuses and how it says so, and files as people have them.

use anyhow::Result;
use dagling_host_tests::generate::Recipe;
use dagling_host_tests::{for_each_function, read_module, sources_in};
use dagling_llvm::{Bump, Contents, Linkage, Visibility};
use expect_test::expect;

fn ir_of(source: impl AsRef<[u8]>) -> Result<String> {
    let mut text = String::new();
    for_each_function(source.as_ref(), |_, function| {
        text += &function.to_string();
        Ok(())
    })?;
    Ok(text)
}

fn in_function(body: &str) -> String {
    format!("declare void @g(...)\ndefine i32 @f(i32 %x, ptr %p) {{\n{body}\n  ret i32 0\n}}\n")
}

#[track_caller]
fn assert_refused(source: &str, cause: &str) {
    let message = ir_of(source).expect_err(source).to_string();
    assert!(
        message.lines().next().unwrap().contains(cause) && message.len() < 2000,
        "wanted `{cause}`, got\n{message}"
    );
}

#[test]
fn an_error_shows_its_line_and_column() {
    expect![[r#"
        unknown intrinsic: `@llvm.x86.xtest`
         --> test.ll:3:17
          |
        3 |   %y = call i64 @llvm.x86.xtest()
          |                 ^^^^^^^^^^^^^^^"#]]
    .assert_eq(
        &ir_of(in_function("  %y = call i64 @llvm.x86.xtest()"))
            .unwrap_err()
            .to_string(),
    );
}

#[test]
fn every_kind_of_line_end_counts_once() {
    let source = in_function("  %y = frobnicate");
    let [unix, windows, old_mac] =
        ["\n", "\r\n", "\r"].map(|end| ir_of(source.replace('\n', end)).unwrap_err().to_string());
    assert!(
        unix.contains("test.ll:3:8") && windows == unix && old_mac == unix,
        "{unix}\n{windows}\n{old_mac}"
    );
}

#[test]
fn the_verifier_blames_the_instruction() {
    let message = ir_of(in_function(
        "  %a = add i32 %x, 1\n  %b = add i32 %c, 1\n  %c = add i32 %a, 1",
    ))
    .unwrap_err();
    assert!(
        message
            .to_string()
            .contains("may not have run\n --> test.ll:4:3"),
        "{message}"
    );
}

#[test]
fn what_is_out_of_scope_is_named() {
    for (body, cause) in [
        (
            "invoke void @llvm.trap() to label %a unwind label %b",
            "only the call of a function",
        ),
        (
            "call void asm sideeffect \"nop\", \"\"()",
            "inline assembly",
        ),
        ("%y = call i64 asm \"\", \"={rsp}\"()", "inline assembly"),
        ("%y = load <vscale x 4 x i32>, ptr %p", "scalable vectors"),
        ("%y = alloca inalloca i32", "`inalloca`"),
        ("call anyregcc void @g()", "only a patchpoint"),
        (
            "call preserve_mostcc void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 1, i32 16, ptr null, i32 0)",
            "calling convention",
        ),
        ("call ghccc void @g()", "`ghccc`"),
        ("call void @g() [ \"deopt\"() ]", "operand bundles"),
        (
            "%y = atomicrmw add ptr addrspace(257) null, i64 1 monotonic",
            "only a load or a store",
        ),
        (
            "%y = load {i8, i8}, ptr addrspace(256) null",
            "only a load or a store",
        ),
        (
            "%y = load i32 addrspace(270)*, ptr %p",
            "address spaces from 258",
        ),
        (
            "call void @g() \"no_callee_saved_registers\"",
            "no_callee_saved_registers",
        ),
        ("%y = load ppc_fp128, ptr %p", "`ppc_fp128`"),
        (
            "call void @llvm.memcpy.element.unordered.atomic.p0.p0.i32(ptr %p, ptr %p, i32 4, i32 4)",
            "unknown intrinsic",
        ),
    ] {
        assert_refused(&in_function(body), cause);
    }
    for (source, cause) in [
        ("target datalayout = \"E-p:64:64\"", "big-endian"),
        (
            "define void @f() prologue i32 1 {\n ret void\n}",
            "`prologue`",
        ),
        (
            "define void @f() \"zero-call-used-regs\"=\"some\" {\n ret void\n}",
            "zero-call-used-regs",
        ),
        (
            "define void @f() nocf_check {\n ret void\n}",
            "`nocf_check`",
        ),
        (
            "define void @f() \"interrupt\"=\"IRQ\" {\n ret void\n}",
            "no such kind of interrupt handler",
        ),
        (
            "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"Code Model\", i32 5}",
            "code models",
        ),
        (
            "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"override-stack-alignment\", i32 8}",
            "stack alignment",
        ),
        (
            "target datalayout = \"e-p:64:64-p1:32:32\"",
            "differ in width",
        ),
        ("@f = ifunc void (), ptr @f", "cycle"),
        ("$c = comdat largest", "`largest`"),
        (
            "@a = global i64 mul (i64 ptrtoint (ptr @a to i64), i64 2)",
            "a linker cannot",
        ),
        ("\x1B[32mdeclare\x1B[0m void @f()", "colour codes"),
        ("#include <stdio.h>\nint main() {}", "clang -S -emit-llvm"),
    ] {
        assert_refused(source, cause);
    }
    assert!(
        ir_of(b"BC\xC0\xDE\x35\x14")
            .unwrap_err()
            .to_string()
            .contains("llvm-dis")
    );
}

#[test]
fn mistakes_are_refused() {
    for (body, cause) in [
        ("%y = add i32 %z, 1", "not defined: `%z`"),
        ("br label %nowhere\nb:", "not defined: `%nowhere`"),
        ("call void @h()", "not defined: `@h`"),
        ("%x = add i32 1, 1", "defined twice"),
        ("store i64 %x, ptr %p", "two types"),
        ("%y = fadd i32 %x, %x", "these types"),
        ("%y = zext i32 %x to i8", "these types"),
        ("%y = store i32 %x, ptr %p", "no result"),
        ("%y = load i32, ptr %p, align 3", "power of two"),
        ("%y = load atomic i32, ptr %p release, align 4", "ordering"),
        ("%y = fadd float 0.1, 0.5", "not exact"),
        ("%y = call i64 @llvm.ctpop.i32(i32 %x)", "these types"),
        ("%y = extractvalue { i32 } zeroinitializer, 1", "no member"),
        (
            "%y = getelementptr { i32 }, ptr %p, i32 0, i32 %x",
            "not a constant",
        ),
        ("%y = frobnicate i32 %x", "found `frobnicate`"),
        ("%y = add i32 %x, 1\nnext:", "expected a terminator"),
        ("ret i64 0", "function's results"),
        (
            "switch i32 %x, label %b [ i32 1, label %b i32 1, label %b ]\nb:",
            "two cases",
        ),
        ("br label %b\nb:\n%y = phi i32 [ 1, %b ]", "does not lead"),
        ("%y = musttail call i32 @f(i32 %x, ptr %p)", "tail call"),
    ] {
        assert_refused(&in_function(body), cause);
    }
    for (source, cause) in [
        ("define void @f() {\n ret void", "never closed"),
        ("@a = global i8 0\n@a = global i8 1", "defined twice"),
        ("@a = global [2 x i8] c\"abc\"", "as long as"),
        ("@a = global [2 x i8] [i8 1]", "expected `,`"),
        ("@a = global { i8 } { i16 1 }", "another type"),
        ("@a = global i8 0 1", "expected a new line"),
        (
            "%T = type opaque\n@a = global %T zeroinitializer",
            "no size",
        ),
    ] {
        assert_refused(source, cause);
    }
}

#[test]
fn limits_are_named() {
    let deep = 100_000;
    let chain: String = (0..deep)
        .map(|level| format!("%t{level} = type {{ %t{} }}\n", level + 1))
        .collect();
    for source in [
        in_function("%y = load i4097, ptr %p"),
        in_function("%y = load i99999999999999999999999, ptr %p"),
        in_function("%y = load <1025 x i8>, ptr %p"),
        in_function("%y = load <1024 x i128>, ptr %p"),
        in_function("%y = alloca [4000000000 x i8]"),
        in_function("call void @g([100000 x i8] zeroinitializer)"),
        "@a = global [9999999999 x [9999999999 x i64]] zeroinitializer".to_owned(),
        "@a = global [4294967296 x i8] zeroinitializer".to_owned(),
        "%T = type { %T }\n@a = global %T zeroinitializer".to_owned(),
        "@a = alias i8, ptr @b\n@b = alias i8, ptr @a".to_owned(),
        format!("{chain}%t{deep} = type {{}}\n@a = global %t0 zeroinitializer"),
        format!(
            "@a = global {}i8{} zeroinitializer",
            "[1 x ".repeat(deep),
            "]".repeat(deep)
        ),
        format!(
            "@a = global ptr {}@a{}",
            "getelementptr (i8, ptr ".repeat(deep),
            ", i32 1)".repeat(deep)
        ),
    ] {
        assert_refused(&source, "limit");
    }
}

#[test]
fn each_limit_is_accepted_and_one_more_is_not() {
    type Shape = fn(u64) -> String;
    let shapes: [(u64, Shape); 10] = [
        (4096, |bits| {
            in_function(&format!("%y = load i{bits}, ptr %p"))
        }),
        (1024, |lanes| {
            in_function(&format!("%y = load <{lanes} x i8>, ptr %p"))
        }),
        (1 << 30, |bytes| {
            in_function(&format!("%y = alloca [{bytes} x i8]"))
        }),
        ((1 << 27) - 1, |bytes| {
            format!("define void @f(ptr byval([{bytes} x i8]) %p) {{\nret void\n}}")
        }),
        (4096, |count| {
            format!(
                "define void @f({}) {{\nret void\n}}",
                vec!["i8"; count as usize].join(",")
            )
        }),
        (1024, |count| {
            format!("define [{count} x i8] @f() {{\nret [{count} x i8] zeroinitializer\n}}")
        }),
        (256, |count| {
            let ty = format!("[{count} x i8]");
            format!(
                "define void @f(ptr %p) {{\na: %x = load {ty}, ptr %p\nbr label %b\nb: phi {ty} [%x, %a]\nret void\n}}"
            )
        }),
        (256, |depth| {
            format!(
                "@a = global {}i8{} zeroinitializer",
                "[1 x ".repeat(depth as usize),
                "]".repeat(depth as usize)
            )
        }),
        (1 << 31, |bytes| {
            format!("@a = global [{bytes} x i8] zeroinitializer")
        }),
        (30, |power| {
            format!("@a = global i8 0, align {}", 1u64 << power)
        }),
    ];
    for (limit, shape) in shapes {
        for_each_function(shape(limit).as_bytes(), |_, _| Ok(())).unwrap();
        assert_refused(&shape(limit + 1), "limit");
    }
}

#[test]
fn messy_files_give_the_same_ir() {
    let messes: [fn(&str) -> String; 8] = [
        |text| text.replace('\n', " ; a comment\r"),
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{FEFF}{text}"),
        |text| text.replace("  ", "\t").replace(", ", ",\t"),
        |text| text.trim_end().to_owned(),
        |text| text.replace('\n', " ; CHECK: } \"{{.*}}\n\n"),
        |text| {
            text.replace(", i", " /* , } */ ,\n  i")
                .replace(") {", ")\n{")
        },
        |text| {
            text.replace("%loop", "%\"boucle \\C3\\A9\"")
                .replace("\nloop:", "\n\"boucle é\":")
        },
    ];
    for (path, source) in sources_in("programs")
        .into_iter()
        .chain(sources_in("phases"))
    {
        let uncommented = source
            .lines()
            .filter(|line| !line.trim_start().starts_with(';'));
        let source = uncommented.collect::<Vec<_>>().join("\n")
            + include_str!("../fixtures/programs/support.inc");
        let clean = ir_of(&source).unwrap();
        for (number, mess) in messes.iter().enumerate() {
            assert_eq!(
                ir_of(mess(&source)).unwrap(),
                clean,
                "{} in mess {number}",
                path.display()
            );
        }
    }
    assert_eq!(ir_of("").unwrap(), "");
}

#[test]
fn names_and_debug_records_change_nothing() {
    let named = "define i32 @f(i32 %x) {\nentry:\n  %y = add i32 %x, 1\n  br label %end\nend:\n  ret i32 %y\n}";
    let numbered = "define i32 @f(i32) !dbg !5 {\n  #dbg_value(i32 %0, !7, !DIExpression(), !9)\n  \
        add i32 %0, 1, !dbg !9\n  br label %3, !dbg !DILocation(line: 1, scope: !5)\n  ret i32 %2\n}";
    assert_eq!(ir_of(numbered).unwrap(), ir_of(named).unwrap());
}

#[test]
fn a_large_aggregate_is_copied_whole() {
    let body = "%y = load [100000 x i64], ptr %p\nstore [100000 x i64] %y, ptr @g\nstore [100000 x i64] zeroinitializer, ptr %p";
    expect![[r#"
        function(i32, ptr) -> i32
          slot0: 800000 bytes, align 16
        b0:
          memcpy slot0, v1, i64 800000 align 8
          memcpy @0, slot0, i64 800000 align 8
          memset v1, i8 0, i64 800000 align 8
          return i32 0
    "#]]
    .assert_eq(&ir_of(in_function(body)).unwrap());
}

#[test]
fn globals_keep_their_properties() {
    let source = r#"
        $group = comdat any
        @"\01odd name" = weak_odr hidden thread_local(localexec) global i16 258, section ".own", comdat($group), align 32
        @0 = private unnamed_addr constant [40 x i8] zeroinitializer
        @elsewhere = available_externally global i8 1
        @llvm.used = appending global [1 x ptr] [ptr @0], section "llvm.metadata"
    "#;
    let bump = Bump::new();
    let module = read_module(source.as_bytes(), &bump).unwrap();
    let [odd, unnamed, elsewhere, used] = &module.globals[..] else {
        panic!("four globals")
    };
    assert_eq!(
        (odd.name, odd.section, odd.comdat.map(|comdat| comdat.name)),
        (&b"odd name"[..], Some(&b".own"[..]), Some(&b"group"[..]))
    );
    assert_eq!(
        (odd.linkage, odd.visibility, odd.alignment),
        (Linkage::Weak, Visibility::Hidden, 32)
    );
    assert!(odd.is_thread_local && odd.is_near);
    assert!(
        matches!(odd.contents, Contents::Variable(data) if data.bytes == [2, 1] && !data.is_constant)
    );
    assert!(
        matches!(unnamed.contents, Contents::Variable(data) if data.bytes.is_empty() && data.size == 40)
    );
    assert!(unnamed.is_local() && unnamed.is_retained);
    assert!(matches!(
        (elsewhere.contents, used.contents),
        (Contents::Declared, Contents::Declared)
    ));
}

/// A panic fails the test. The counts show that the damage is neither always fatal nor always
/// harmless.
#[test]
fn damaged_files_give_a_module_or_an_error() {
    let rounds: usize =
        std::env::var("DAMAGE_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap());
    let written = sources_in("programs")
        .into_iter()
        .map(|(_, source)| source + include_str!("../fixtures/programs/support.inc"));
    let sources: Vec<_> = written
        .chain((0..12).map(|seed| Recipe::new(seed, &[]).program()))
        .collect();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut outcomes = [0; 2];
    for source in &sources {
        let tokens: Vec<_> = source
            .split_inclusive(|letter: char| " \n,()[]{}<>".contains(letter))
            .collect();
        for _ in 0..rounds {
            let mut damaged = tokens.clone();
            for _ in 0..rng.u8(1..3) {
                let at = rng.usize(..damaged.len());
                let odd = [
                    "0 ",
                    "-1 ",
                    "void ",
                    "undef ",
                    "{} ",
                    "label ",
                    "\"",
                    "4294967295 ",
                    "%",
                    "!",
                    "<1 x ptr> ",
                ];
                match rng.u8(..8) {
                    0 => damaged.truncate(at + 1),
                    1 => damaged[at] = "",
                    2 => damaged[at] = odd[rng.usize(..odd.len())],
                    _ => {
                        // A token of the same kind gets past the syntax, to the checks behind it.
                        let ends = |token: &str| {
                            (
                                token.bytes().next().map(|first| {
                                    first.is_ascii_digit() as u8 * 2 + (first == b'%') as u8
                                }),
                                token.bytes().last(),
                            )
                        };
                        let alike: Vec<_> = tokens
                            .iter()
                            .filter(|token| ends(token) == ends(damaged[at]))
                            .collect();
                        damaged[at] = rng.choice(alike).map_or("", |token| token);
                    }
                }
            }
            outcomes[usize::from(ir_of(damaged.concat()).is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > rounds), "{outcomes:?}");
}
