//! Disassembled programs keep the rule of each option, and break it when that option alone is left
//! out.

use dagling_host_tests::platform::Platform;
use dagling_targets::Profile;

use crate::listing::{Function, Instruction, functions};
use crate::programs::{CONTROL_FLOW, TIERS, programs};
use crate::*;

/// Gives an instruction that breaks it, if there is one.
type Rule = fn(&Function) -> Option<&Instruction>;

fn check(platform: &Platform, rules: &[(Profile, Rule)]) {
    for (program, way) in programs(platform).flat_map(|program| TIERS.map(|way| (program, way))) {
        // The other programs compute with floats, which this option allows.
        let applies = |option| option != Profile::NO_IMPLICIT_FLOAT || program.name == CONTROL_FLOW;
        for function in functions(platform, &program.ir, way).unwrap() {
            for (index, (_, rule)) in rules
                .iter()
                .enumerate()
                .filter(|(_, (option, _))| applies(*option))
            {
                let broken = rule(&function);
                assert!(
                    broken.is_none(),
                    "rule {index}: {} {way}, {}: {broken:x?}",
                    program.name,
                    function.name
                );
            }
        }
    }
    for (index, &(option, rule)) in rules.iter().enumerate() {
        let control = Platform {
            profile: platform.profile.without(option),
            ..*platform
        };
        for way in TIERS {
            let mut all = programs(platform)
                .flat_map(|program| functions(&control, &program.ir, way).unwrap());
            assert!(
                all.any(|function| rule(&function).is_some()),
                "rule {index} holds without its option at {way}"
            );
        }
    }
}

impl Function {
    fn find(&self, is_wrong: impl Fn(&Instruction) -> bool) -> Option<&Instruction> {
        self.code.iter().find(|each| is_wrong(each))
    }

    fn naming(&self, registers: &str) -> Option<&Instruction> {
        self.find(|each| {
            each.words()
                .any(|word| registers.split(' ').any(|register| register == word))
        })
    }

    /// The first instruction, unless the first few include all of `texts`.
    fn lacking_at_start(&self, count: usize, texts: &[&str]) -> Option<&Instruction> {
        let is_there = |text: &&str| {
            self.code
                .iter()
                .take(count)
                .any(|each| each.text.starts_with(text))
        };
        self.code.first().filter(|_| !texts.iter().all(is_there))
    }

    fn unpadded_target(&self, pad: &str) -> Option<&Instruction> {
        let at = |&target: &u64| {
            self.find(|each| each.address == target)
                .expect("a target is an instruction")
        };
        let jumps = self.find(|each| {
            each.mnemonic() == "br" || each.text.starts_with("jmpq *") || each.is_thunked()
        });
        jumps.and(
            self.indirect_targets
                .iter()
                .map(at)
                .find(|target| target.text != pad),
        )
    }

    /// What follows a call of `setjmp`, unless it is `pad`.
    fn unpadded_return(&self, pad: &str) -> Option<&Instruction> {
        self.code
            .windows(2)
            .find(|pair| pair[0].relocation.contains("setjmp") && pair[1].text != pad)
            .map(|pair| &pair[1])
    }

    /// A way out that does not follow `authenticate`. Arguments may be popped in between, since the
    /// signature covers the stack pointer.
    fn unchecked_exit(&self, authenticate: &str) -> Option<&Instruction> {
        let leaves = |each: &Instruction| {
            each.text == "ret"
                || each.text == "br x17"
                || each.relocation.starts_with("R_AARCH64_JUMP26")
        };
        let pops = |each: &&Instruction| {
            ["add sp, sp, #", "sub sp, sp, #"]
                .iter()
                .any(|start| each.text.starts_with(start))
        };
        let rest = self.code.iter().filter(|each| !pops(each));
        rest.clone()
            .zip(rest.skip(1))
            .find(|(before, each)| leaves(each) && before.text != authenticate)
            .map(|(_, each)| each)
    }

    fn float_register(&self) -> Option<&Instruction> {
        let is_vector = |word: &str| {
            word.split_at_checked(1).is_some_and(|(bank, number)| {
                "bhsdqv".contains(bank) && number.parse::<u8>().is_ok()
            })
        };
        let is_special =
            |word: &str| word.contains("mm") || word.contains("mxcsr") || word == "fpcr";
        self.find(|each| {
            each.text.starts_with('f')
                || each.words().any(|word| is_vector(word) || is_special(word))
        })
    }

    /// A variadic function still saves what its caller may have passed.
    fn implicit_float(&self) -> Option<&Instruction> {
        self.float_register().filter(|_| self.name != "sum")
    }

    fn x86_frame(&self) -> Option<&Instruction> {
        self.lacking_at_start(3, &["pushq %rbp", "movq %rsp, %rbp"])
    }

    fn plain_indirect_branch(&self) -> Option<&Instruction> {
        self.find(|each| each.text.contains('*'))
    }
}

impl Instruction {
    fn is_thunked(&self) -> bool {
        self.relocation.contains("__x86_indirect_thunk_r11")
    }

    /// The number between `before` and `after`.
    fn number(&self, before: &str, after: &str) -> Option<u64> {
        u64::from_str_radix(self.text.strip_prefix(before)?.strip_suffix(after)?, 16).ok()
    }

    fn has_relocation_outside(&self, kinds: &str) -> bool {
        let kind = self.relocation.split(' ').next().unwrap_or_default();
        !kind.is_empty() && !kinds.split(' ').any(|allowed| kind.contains(allowed))
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn x86_kernel() {
    check(
        &X86_KERNEL,
        &[
            (Profile::GENERAL_REGISTERS, Function::float_register),
            (Profile::NO_RED_ZONE, |f| {
                f.find(|each| {
                    each.mnemonic() != "leaq"
                        && each
                            .text
                            .split(' ')
                            .any(|word| word.starts_with('-') && word.contains("(%rsp)"))
                })
            }),
            (X86_RESERVED, |f| {
                f.naming("rbx ebx bx bl r10 r10d r10w r10b r12 r12d r12w r12b")
            }),
            (Profile::FRAME_POINTERS, Function::x86_frame),
            (Profile::STACK_PROBES, |f| {
                f.find(|each| each.number("subq $0x", ", %rsp") > Some(4096))
            }),
            (Profile::KERNEL_MODEL, |f| {
                f.find(|each| each.has_relocation_outside("32S PC32 PLT32 TPOFF"))
            }),
            (Profile::LANDING_PADS, |f| {
                f.lacking_at_start(1, &["endbr64"])
            }),
            (Profile::LANDING_PADS, |f| f.unpadded_target("endbr64")),
            (Profile::LANDING_PADS, |f| f.unpadded_return("endbr64")),
            (Profile::EXTERNAL_RETPOLINE, Function::plain_indirect_branch),
            (Profile::THUNK_PREFIX, |f| {
                f.code
                    .windows(2)
                    .find(|two| two[0].is_thunked() && two[1].address - two[0].address != 6)
                    .map(|two| &two[0])
            }),
            (Profile::RETURN_THUNK, |f| {
                f.find(|each| each.text == "retq")
            }),
        ],
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn x86_large() {
    check(
        &X86_LARGE,
        &[
            (Profile::LARGE_MODEL, |f| {
                f.find(|each| {
                    each.has_relocation_outside("X86_64_64 TPOFF")
                        && !each.relocation.contains(" .text")
                })
            }),
            // Only this profile has both pads and jump tables.
            (Profile::LANDING_PADS, |f| f.unpadded_target("endbr64")),
            (Profile::NON_LEAF_FRAME_POINTERS, |f| {
                f.find(|each| each.mnemonic() == "callq")
                    .or(f.naming("rbp ebp"))
                    .and(f.x86_frame())
            }),
        ],
    );
    check(
        &X86_LARGE_PIC,
        &[
            (Profile::LARGE_MODEL, |f| {
                f.find(|each| {
                    each.has_relocation_outside("PC64 GOT64 TPOFF")
                        && !each.relocation.contains(" .text")
                })
            }),
            (Profile::RETPOLINE, Function::plain_indirect_branch),
            (Profile::NO_IMPLICIT_FLOAT, Function::implicit_float),
        ],
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn aarch64_kernel() {
    check(
        &AARCH64_KERNEL,
        &[
            (Profile::GENERAL_REGISTERS, Function::float_register),
            (AARCH64_RESERVED, |f| {
                f.naming("x9 w9 x15 w15 x18 w18 x19 w19")
            }),
            (Profile::FRAME_POINTERS, |f| {
                f.lacking_at_start(12, &["stp x29, x30", "mov x29, sp"])
            }),
            (Profile::STACK_PROBES, |f| {
                f.find(|each| each.number("sub sp, sp, #0x", ", lsl #12") > Some(1))
            }),
            (Profile::LANDING_PADS, |f| f.unpadded_target("bti j")),
            (Profile::LANDING_PADS, |f| f.unpadded_return("bti j")),
            (Profile::SIGN_NON_LEAF, |f| {
                f.lacking_at_start(1, &["paciasp"])
            }),
            (Profile::SIGN_NON_LEAF, |f| f.unchecked_exit("autiasp")),
        ],
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn aarch64_large() {
    check(
        &AARCH64_LARGE,
        &[
            (Profile::LARGE_MODEL, |f| {
                f.find(|each| {
                    each.has_relocation_outside("MOVW_UABS 26 TLSIE")
                        && !each.relocation.contains(" .text")
                })
            }),
            (Profile::SIGN_ALL, |f| f.lacking_at_start(1, &["pacibsp"])),
            (Profile::B_KEY, |f| f.unchecked_exit("autibsp")),
            (Profile::NO_IMPLICIT_FLOAT, Function::implicit_float),
        ],
    );
    // A leaf that does not sign needs a pad in its place.
    let signs_non_leaf = Platform {
        profile: Profile::LANDING_PADS | Profile::SIGN_NON_LEAF,
        ..AARCH64
    };
    check(
        &signs_non_leaf,
        &[(Profile::LANDING_PADS, |f| {
            f.lacking_at_start(
                1,
                &[if f.naming("x30").is_some() {
                    "paciasp"
                } else {
                    "bti c"
                }],
            )
        })],
    );
}
