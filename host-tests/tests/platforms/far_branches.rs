//! Every kind of branch, forward and backward over more code than its short form spans.

use dagling_host_tests::compare::Way;
use dagling_host_tests::machine;

use crate::on_each_platform;

/// The bytes of AArch64 code for one store of the filler: two constants of four words each, and two
/// stores.
const STORE_BYTES: usize = 40;

/// `@next` prints where it is called from, and gives a pseudo-random number below eight.
const DRIVER: &str = "
@sink = internal global i128 0, align 16
@state = internal global i32 1
define internal i32 @next(i32 %place) noinline {
  call void @show32(i32 %place)
  %old = load i32, ptr @state
  %product = mul i32 %old, 1103515245
  %new = add i32 %product, 12345
  store i32 %new, ptr @state
  %number = lshr i32 %new, 29
  ret i32 %number
}
define i32 @main() {
entry:
  br label %loop
loop:
  %turn = phi i32 [ 0, %entry ], [ %later, %loop ]
  call void @far()
  %later = add i32 %turn, 1
  %more = icmp ult i32 %later, 40
  br i1 %more, label %loop, label %done
done:
  ret i32 0
}
";

/// The ends of blocks. Each takes `%v#` to `FAR` or to `NEAR`.
const BRANCHES: [&str; 5] = [
    "%m# = and i32 %v#, 4\n %c# = icmp ne i32 %m#, 0\n br i1 %c#, label FAR, label NEAR",
    "%c# = icmp eq i32 %v#, 0\n br i1 %c#, label FAR, label NEAR",
    "%c# = icmp ult i32 %v#, 2\n br i1 %c#, label FAR, label NEAR",
    "switch i32 %v#, label NEAR [ i32 0, label FAR i32 2, label %b0 i32 3, label %b10 i32 4, label FAR
       i32 5, label %filler i32 6, label %b10 ]",
    "%c# = icmp ult i32 %v#, 2\n %p# = select i1 %c#, ptr blockaddress(@far, FAR), ptr blockaddress(@far, NEAR)
     indirectbr ptr %p#, [ label FAR, label NEAR ]",
];

/// Each branch once on either side of a filler, to its twin on the other side.
fn program(filler_bytes: usize) -> String {
    let mut source =
        format!("{DRIVER}define internal void @far() noinline {{\nentry:\n br label %b0\n");
    let count = BRANCHES.len();
    for place in 0..2 * count {
        if place == count {
            source += "filler:\n";
            for store in 1..=(filler_bytes / STORE_BYTES) as u128 {
                let number = store.wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835) as i128;
                source += &format!(" store volatile i128 {number}, ptr @sink, align 16\n");
            }
            source += &format!(" br label %b{count}\n");
        }
        let near = if place + 1 == count {
            "%filler".to_owned()
        } else {
            format!("%b{}", place + 1)
        };
        let block = format!(
            "b#:\n %v# = call i32 @next(i32 #)\n {}\n",
            BRANCHES[place % count]
        );
        let far = format!("%b{}", (place + count) % (2 * count));
        source += &block
            .replace('#', &place.to_string())
            .replace("FAR", &far)
            .replace("NEAR", &near);
    }
    format!(
        "{source}b{}:\n ret void\n}}\n{}",
        2 * count,
        include_str!("../../fixtures/programs/support.inc")
    )
}

#[test]
#[ignore = "needs each platform's linker and runner"]
fn branches_span_large_functions() {
    let expected = machine::run(&program(0)).unwrap();
    for filler_bytes in [36 << 10, 1100 << 10] {
        let source = program(filler_bytes);
        on_each_platform(&[], |tools| {
            // WebAssembly's branches count scopes, not bytes.
            let ways: &[_] = if tools.platform.is_wasm() && filler_bytes > 1 << 20 {
                &[]
            } else {
                &[Way::FAST, Way::OPTIMIZED]
            };
            tools.check(&source, &[], ways, &expected)
        });
    }
}
