//! At both lengths, vector work stays in HVX registers: it takes no lane out, puts none in, and
//! uses no stack.

use dagling_host_tests::compare::Way;
use dagling_host_tests::platform::HEXAGON;
use dagling_host_tests::toolchain::Toolchain;
use fastrand::Rng;

use super::SHORT_VECTORS;
use super::packets::checked_listing;
use crate::c_programs::{PASSED, c_source};

/// Each defines `%r` from the vectors `%a`, `%b` and `%c` of type `T`, the scalar `%n`, and the
/// pointer `%p`. `WIDE` has lanes twice as wide, and `MASK` lanes of `i1`. After `=>` is an
/// instruction that must appear.
const ANY_LANES: &[&str] = &[
    "%r = add T %a, %b => vadd",
    "%r = mul T %a, %b => vmpy",
    "%r = call T @llvm.sadd.sat(T %a, T %b) => :sat",
    "%r = call T @llvm.usub.sat(T %a, T %b) => :sat",
    "%r = call T @llvm.umin(T %a, T %b) => v",
    "%r = call T @llvm.abs(T %a, i1 false) => vabs",
    "%r = shl T %a, %b => vasl",
    "%r = ashr T %a, %b => vasr",
    "%r = call T @llvm.fshl(T %a, T %b, T %c) => vlsr",
    "%r = call T @llvm.ctlz(T %a, i1 false) => vcl0",
    "%r = call T @llvm.cttz(T %a, i1 false) => v",
    "%r = call T @llvm.ctpop(T %a) => vpopcount",
    "%r = udiv T %a, splat (LANE 7) => vmpy",
    "%r = sdiv T %a, splat (LANE 7) => vmpy",
    "%s = call { T, MASK } @llvm.sadd.with.overflow(T %a, T %b); %m = extractvalue { T, MASK } %s, 1; \
     %r = select MASK %m, T %a, T %c => vmux",
    "%x = icmp ult T %a, %b; %y = icmp sgt T %b, %c; %z = icmp eq T %a, %c; \
     %m = select MASK %x, MASK %y, MASK %z; %r = sext MASK %m to T => vcmp",
    "%x = trunc i32 %n to i8; %y = zext i8 %x to i16; %z = trunc i16 %y to i7; %l = zext i7 %z to LANE; \
     %r = insertelement T %a, LANE %l, i32 %n => vmux",
    "%bits = load BITS, ptr %p, align 8; %m = bitcast BITS %bits to MASK; %r = select MASK %m, T %a, T %b => vcmp",
    "%r = load T, ptr %p, align 1 => vmemu",
    "%m = icmp slt T %a, %b; call void @llvm.masked.store(T %c, ptr %p, i32 1, MASK %m); %r = add T %a, %b => if (q",
    "%m = icmp slt T %a, %b; %r = call T @llvm.masked.load(ptr %p, i32 1, MASK %m, T %c) => valign",
    "%r = shufflevector T %a, T %b, RANDOM => delta",
];
const NARROW_LANES: &[&str] = &[
    "%x = sext T %a to WIDE; %y = sext T %b to WIDE; %z = mul WIDE %x, %y; %w = ashr WIDE %z, splat (DOUBLE 5); \
     %r = trunc WIDE %w to T => vpacke",
    "%x = zext T %a to WIDE; %y = zext T %b to WIDE; %z = add WIDE %x, %y; %w = add WIDE %z, splat (DOUBLE 1); \
     %h = lshr WIDE %w, splat (DOUBLE 1); %r = trunc WIDE %h to T => :rnd",
];
const WORDS: &[&str] = &[
    "%f = sitofp T %a to FLOATS; %r = bitcast FLOATS %f to T => vcl0",
    "%f = bitcast T %a to FLOATS; %r = fptoui FLOATS %f to T => vlsr",
];

fn function(lines: &str, bits: u32, lanes: u32, rng: &mut Rng) -> String {
    let random: Vec<_> = (0..lanes)
        .map(|_| format!("i32 {}", rng.u32(..2 * lanes)))
        .collect();
    let text = format!(
        "define T @f(T %a, T %b, T %c, i32 %n, ptr %p) {{\n{}\nret T %r\n}}\n",
        lines.replace("; ", "\n")
    );
    let words = [
        ("RANDOM", format!("<{lanes} x i32> <{}>", random.join(", "))),
        ("WIDE", format!("<{lanes} x DOUBLE>")),
        ("DOUBLE", format!("i{}", 2 * bits)),
        ("MASK", format!("<{lanes} x i1>")),
        ("BITS", format!("i{lanes}")),
        ("FLOATS", format!("<{lanes} x float>")),
        ("T", format!("<{lanes} x LANE>")),
        ("LANE", format!("i{bits}")),
    ];
    words
        .iter()
        .fold(text, |text, (word, meaning)| text.replace(word, meaning))
}

#[test]
#[ignore = "needs llvm-objdump-22"]
fn operations_stay_in_vector_registers() {
    let mut rng = Rng::with_seed(1);
    for (platform, length) in [(&SHORT_VECTORS, 512), (&HEXAGON, 1024)] {
        let tools = Toolchain::new(platform).unwrap();
        for bits in [8, 16, 32] {
            for case in ANY_LANES
                .iter()
                .chain(if bits == 32 { WORDS } else { NARROW_LANES })
            {
                let (lines, wanted) = case.split_once(" => ").unwrap();
                let ir = function(lines, bits, length / bits, &mut rng);
                let listing = checked_listing(&tools, &ir, Way::OPTIMIZED).unwrap();
                // A masked access finds its first and its last byte, and a mask arrives as up to
                // four words.
                let crossings =
                    listing.matches("vextract").count() + listing.matches("vinsert").count();
                let allowed = if case.contains("masked") || case.contains("BITS") {
                    4
                } else {
                    0
                };
                assert!(
                    crossings <= allowed && !listing.contains("(r29+") && listing.contains(wanted),
                    "{ir}{listing}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs clang-22, llvm-objdump-22, Zig and QEMU"]
fn signal_loops_stay_in_vector_registers() {
    for platform in [&SHORT_VECTORS, &HEXAGON] {
        let tools = Toolchain::new(platform).unwrap();
        let ir = tools.ir_of_c(&c_source("signal-loops.c"), "-O2").unwrap();
        let listing = checked_listing(&tools, &ir, Way::OPTIMIZED).unwrap();
        let kernels: Vec<_> = listing
            .split("\n\n")
            .filter(|function| function.starts_with("<vector_"))
            .collect();
        assert_eq!(kernels.len(), 10);
        for kernel in kernels {
            // A sum leaves at the end.
            let (inside, after) = kernel
                .split_once(":endloop0")
                .or(kernel.rsplit_once("jump:t"))
                .expect(kernel);
            let is_scalar = [
                "vextract", "vinsert", "memb", "memub", "memh", "memuh", "memw",
            ];
            assert!(
                inside.contains("vmem") && !is_scalar.iter().any(|word| inside.contains(word)),
                "{kernel}"
            );
            assert!(after.matches("vextract").count() <= 1, "{kernel}");
        }
        if platform.name == HEXAGON.name {
            tools.check(&ir, &[], &Way::portable(1), PASSED).unwrap();
        }
    }
}
