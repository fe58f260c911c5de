//! With `+fix-cortex-a53-835769`, a 64-bit multiply-accumulate never comes right after an access.

use std::process::Command;

use dagling_host_tests::compare::{Way, output_of};
use dagling_host_tests::platform::AARCH64;
use dagling_host_tests::toolchain::Toolchain;

const PROGRAM: &str = r#"
#define APART __attribute__((noinline))
APART long add(volatile long *p, long a, long b) { return *p + a * b; }
APART long subtract(volatile long *p, long a, long b) { return *p - a * b; }
APART long widen(volatile long *p, int a, int b) { return *p + (long)a * b; }
APART long rest(volatile long *p, long a) { return *p % a; }
int printf(const char *, ...);
int main(void) {
  long n = 100;
  printf("%ld %ld %ld %ld", add(&n, 2, 3), subtract(&n, 2, 3), widen(&n, -4, 5), rest(&n, 7));
}"#;

#[test]
#[ignore = "needs LLVM and QEMU"]
fn a_nop_goes_before_each_long_multiply_accumulate() {
    let tools = Toolchain::new(&AARCH64).unwrap();
    for (flag, is_fixed) in [
        ("-mfix-cortex-a53-835769", true),
        ("-mno-fix-cortex-a53-835769", false),
    ] {
        let ir = tools.ir_of_c(PROGRAM, &format!("-O2 {flag}")).unwrap();
        for way in [Way::FAST, Way::OPTIMIZED] {
            let object = tools.dagling_object(&ir, way).unwrap();
            let listing =
                output_of(Command::new("llvm-objdump-22").arg("-d").arg(&object)).unwrap();
            let mnemonics: Vec<_> = listing
                .lines()
                .filter_map(|line| line.split('\t').nth(1))
                .collect();
            let sites = mnemonics
                .windows(2)
                .filter(|pair| ["madd", "msub", "smaddl"].contains(&pair[1]));
            let have_nops: Vec<_> = sites.map(|pair| pair[0] == "nop").collect();
            assert!(
                !have_nops.is_empty() && have_nops.iter().all(|&has| has == is_fixed),
                "{way}: {listing}"
            );
            assert_eq!(
                tools.run(&tools.link(&[object]).unwrap(), &[]).unwrap(),
                "106 94 80 2"
            );
        }
    }
}
