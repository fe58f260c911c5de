//! `dagling explain`, as text, through Graphviz, and in a browser.

use std::process::Command;

use dagling::compile::Settings;
use dagling::explain::Explanation;
use dagling_host_tests::compare::output_of;
use dagling_host_tests::platform::{PLATFORMS, Platform, X86_64};
use dagling_targets::{Level, Options};

const SOURCE: &str = include_str!("../../examples/scale.ll");
/// Markup for HTML and for Graphviz, a terminal's escape, and what the page's template is filled in
/// at.
const AWKWARD: &str =
    r#"</script><img src=x onerror=document.body.remove()>\22\5CN&lt;\1B/*data*/"#;

fn settings(platform: &Platform, level: Level) -> Settings {
    Settings {
        options: Options::new(level),
        triple: Some(platform.triple.into()),
        ..Settings::default()
    }
}

fn explain(source: &str, level: Level) -> Explanation {
    Explanation::new(
        source.as_bytes(),
        "test.ll",
        &settings(&X86_64, level),
        None,
    )
    .unwrap()
}

fn with_awkward_names() -> Explanation {
    let source =
        format!("define void @\"{AWKWARD}\"() {{\n  call void @\"{AWKWARD}\"()\n  unreachable\n}}");
    explain(&source, Level::Optimized)
}

/// What `script` returns in the page.
fn in_browser(explanation: &Explanation, script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let probe =
        format!("<script>document.documentElement.textContent = (() => {{ {script} }})()</script>");
    std::fs::write(folder.path().join("page.html"), explanation.html() + &probe).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--user-data-dir=profile",
    ]);
    // SAFETY: this only reads the process's user.
    chromium.args((unsafe { libc::geteuid() } == 0).then_some("--no-sandbox"));
    let page = output_of(
        chromium
            .args(["--dump-dom", "page.html"])
            .current_dir(&folder),
    )
    .unwrap();
    let (_, text) = page.split_once("<html lang=\"en\">").unwrap();
    text.trim_end().trim_end_matches("</html>").into()
}

#[test]
fn the_text_has_each_phase_and_rule_on_every_target() {
    for platform in PLATFORMS {
        for level in [Level::Fast, Level::Optimized] {
            let explanation = Explanation::new(
                SOURCE.as_bytes(),
                "test.ll",
                &settings(platform, level),
                Some("scale"),
            );
            let text = explanation.unwrap().to_string();
            for heading in [
                "IR",
                "Prepared IR",
                "DAG as built",
                "Legal DAG",
                "Arena, in bytes",
            ] {
                assert!(
                    text.contains(&format!("\n=== {heading}\n")),
                    "{}: {text}",
                    platform.name
                );
            }
            assert!(
                level == Level::Fast || text.contains("\n=== Machine IR\n"),
                "{text}"
            );
            assert_eq!(
                text.contains("=== After allocation"),
                !platform.is_wasm(),
                "{text}"
            );
            // The load may be an operand of another instruction.
            let is_load = |line: &str| line.contains(".rules:") && line.contains("(Load");

            assert!(text.lines().any(is_load), "{text}");
        }
    }
}

#[test]
fn a_stack_map_is_called_one() {
    let source = "define void @f() {\n call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)\n ret void\n}";
    let text = explain(source, Level::Fast).to_string();
    assert!(text.contains("(a stack map or a patchpoint)"), "{text}");
}

#[test]
fn the_greatest_peak_is_the_least_arena() {
    let text = explain(SOURCE, Level::Optimized).to_string();
    let rows = text.split("=== Arena").nth(1).unwrap().lines();
    let peak = rows
        .filter_map(|row| row.split_whitespace().nth(1)?.parse::<usize>().ok())
        .max()
        .unwrap();
    let fits = |bytes| {
        let settings = Settings {
            arena_bytes: Some(bytes),
            ..settings(&X86_64, Level::Optimized)
        };
        Explanation::new(SOURCE.as_bytes(), "test.ll", &settings, None).is_ok()
    };
    assert!(fits(peak) && !fits(peak - 8));
}

#[test]
fn a_missing_name_lists_the_functions() {
    let source = format!("{SOURCE}define void @other() {{\n  ret void\n}}");
    for name in [None, Some("absent")] {
        let error = Explanation::new(source.as_bytes(), "test.ll", &Settings::default(), name)
            .err()
            .unwrap();
        assert!(
            error.to_string().ends_with("defines `scale`, `other`"),
            "{error}"
        );
    }
}

#[test]
fn graphviz_draws_the_graph_and_names_stay_text() {
    let drawn = |explanation: Explanation| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, explanation.dot().to_string()).unwrap();
        output_of(Command::new("dot").arg("-Tsvg").arg(file.path())).unwrap()
    };
    let svg = drawn(explain(SOURCE, Level::Optimized));
    assert!(
        svg.contains("= add_carry i64") && svg.contains("class=\"edge\""),
        "{svg}"
    );
    let name = r"@&lt;/script&gt;&lt;img src=x onerror=document.body.remove()&gt;\&quot;\\N&amp;lt;\u{1b}/*data*/";
    let svg = drawn(with_awkward_names());
    assert!(svg.contains(name), "{svg}");
}

/// The lines of machine code that light up for the instruction of the IR that starts with `start`.
fn code_for(explanation: &Explanation, start: &str) -> String {
    let script = format!(
        r#"const all = [...document.querySelectorAll("main *")].filter(node => node.children.length === 0);
        all.find(node => node.textContent.trim().startsWith("{start}")).dispatchEvent(new MouseEvent("click", {{ bubbles: true }}));
        const names = [...document.querySelectorAll("main .became")].map(node => node.textContent.trim().split(" ")[0]);
        return names.filter(name => /^[a-z_0-9]+\.\d/.test(name) && !name.startsWith("copy")).join(" ");"#
    );
    in_browser(explanation, &script)
}

#[test]
fn the_baseline_tier_links_an_instruction_to_its_code() {
    let explanation = explain(SOURCE, Level::Fast);
    assert_eq!(code_for(&explanation, "v5: i64 = load"), "load.64");
    assert_eq!(
        code_for(&explanation, "v7: i128 = add"),
        "add.64 adc.64.if0"
    );
}

/// The fallback's call for `fp128` is not foreseen, so the first plan of the frame falls short.
#[test]
fn only_the_last_pass_is_shown() {
    let source = "define i64 @f(ptr %p, i64 %x) {
          %y = xor i64 %x, 5
          %a = load fp128, ptr %p
          %n = fptosi fp128 %a to i64
          %sum = add i64 %n, %y
          ret i64 %sum
        }";
    let text = explain(source, Level::Fast).to_string();
    assert_eq!(text.matches("rule (Xor").count(), 1, "{text}");
    assert_eq!(text.matches("b0, from v4:").count(), 2, "{text}");
}

#[test]
fn a_click_lights_up_what_a_node_came_from_and_became() {
    let script = r#"
        const label = node => (node.querySelector("text") ?? node).textContent.trim();
        const lit = mark => [...document.querySelectorAll("main ." + mark)].map(label).join("\n");
        const node = [...document.querySelectorAll("svg g")].find(node => label(node) === "add i128");
        node.querySelector("rect").dispatchEvent(new MouseEvent("click", { bubbles: true }));
        const edges = node.parentNode.querySelectorAll("path").length;
        return [lit("from"), lit("chosen"), lit("became").replace(/ =?v\d.*/g, ""), edges].join("\n--\n");"#;
    let from = "v7: i128 = add v6, v2\nv7: i128 = add v6, v2";
    let chosen = "add i128";
    let machine = "add.64\nadc.64.if0";
    assert_eq!(
        in_browser(&explain(SOURCE, Level::Optimized), script),
        format!(
            "{from}\n--\n{chosen}\n--\nuadd_overflow i64\nadd_carry i64\n{machine}\n{machine}\n--\n20"
        )
    );
}

#[test]
fn names_stay_text_in_the_page() {
    let script = r#"return [document.querySelector("h1").textContent.split(" for ")[0], document.images.length,
        performance.getEntriesByType("resource").length].join(" ")"#;
    let name = r#"&lt;/script&gt;&lt;img src=x onerror=document.body.remove()&gt;\"\\N&amp;lt;\u{1b}/*data*/"#;
    assert_eq!(
        in_browser(&with_awkward_names(), script),
        format!("{name} 0 0")
    );
}
