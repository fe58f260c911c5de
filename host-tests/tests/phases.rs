//! File tests: the output of every phase, for each file in `fixtures/phases/`. `UPDATE_EXPECT=1`
//! writes them anew.

use std::fmt::{Display, Write};
use std::sync::Mutex;

use dagling_host_tests::{for_each_function, sources_in};
use dagling_targets::{Event, Level, Options, X86, compile};
use expect_test::expect_file;

fn trace_of(source: &str, level: Level) -> String {
    let text = Mutex::new(String::new());
    let show = |phase: &str, output: &dyn Display| {
        writeln!(
            text.lock().unwrap(),
            "--- {phase}\n{}",
            output.to_string().trim_end()
        )
        .unwrap();
    };
    let mut options = Options::new(level);
    let before_pass = Mutex::new(None);
    let observer = |event: Event<'_>| match event {
        Event::Made(view) => show(view.name(), &view),
        // Only the last pass over a function counts.
        Event::Pass => {
            let mut text = text.lock().unwrap();
            let length = *before_pass.lock().unwrap().get_or_insert(text.len());
            text.truncate(length);
        }
        _ => {}
    };
    options.observer = Some(&observer);
    for_each_function(source.as_bytes(), |_, function| {
        before_pass.lock().unwrap().take();
        let mut output = [0; 4096];
        let code = compile(function, &X86::default(), &options, &mut output)?;
        let row = |bytes: &[u8]| {
            bytes
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let relocations = code
            .relocations()
            .map(|relocation| format!("{relocation:?}"));
        show(
            "code",
            &code
                .text()
                .chunks(16)
                .map(row)
                .chain(relocations)
                .collect::<Vec<_>>()
                .join("\n"),
        );
        Ok(())
    })
    .unwrap();
    text.into_inner().unwrap()
}

#[test]
fn each_phase_gives_its_recorded_output() {
    for (path, source) in sources_in("phases") {
        expect_file![path.with_extension("O0")].assert_eq(&trace_of(&source, Level::Fast));
        expect_file![path.with_extension("O2")].assert_eq(&trace_of(&source, Level::Optimized));
    }
}
