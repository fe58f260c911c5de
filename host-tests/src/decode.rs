//! Has llvm-mc read back what a target encoded, and compares that with each instruction's name and
//! registers.

use std::collections::{BTreeMap, HashSet};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use dagling::architecture::Architecture;
use dagling_targets::mir::{MachineInst, Reg};

use crate::compare::output_of;

/// The most samples of one instruction that are read.
const MOST_SAMPLES: usize = 300;

/// One machine instruction as it was encoded.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sample {
    opcode: usize,
    bytes: Vec<u8>,
    /// Those that the allocator chose. Fixed ones are often implied.
    registers: Vec<u8>,
}

impl Sample {
    pub fn new(inst: &MachineInst<'_>, bytes: &[u8]) -> Self {
        let registers = inst
            .operands()
            .filter(|operand| !operand.is_fixed() && !operand.is_in_memory())
            .map(|operand| operand.reg().0)
            .collect();
        Self {
            opcode: inst.header.opcode(),
            bytes: bytes.into(),
            registers,
        }
    }
}

/// How to read a target's assembly.
struct Dialect {
    flags: &'static str,
    /// An instruction that no target emits, and its mnemonic.
    separator: (&'static [u8], &'static str),
    /// An instruction's name starts with its mnemonic, up to a `_`. These are the others:
    /// `name=mnemonic|mnemonic`, with no mnemonic for one that has no code.
    mnemonics: &'static str,
    /// A name is instead the whole mnemonic, with `_` for each `.`.
    has_whole_names: bool,
    names_register: fn(&str, Reg) -> bool,
}

const X86: Dialect = Dialect {
    flags: "-output-asm-variant=1",
    separator: (&[0xF4], "hlt"),
    mnemonics: "nothing= setcc=set jcc=j jump=jmp tail=jmp dynamic_alloca=and stack=mov frame_address=mov va_start=mov \
        cycle_counter=rdtsc zero=xorps load=mov store=mov select_vector=movaps to_vector=movd|movq from_vector=movd|movq \
        cmps=cmp cmpss=cmp cmpsd=cmp cmpps=cmp cmppd=cmp fmadds=fmadd231s fmaddps=fmadd213ps fmaddpd=fmadd213pd convert_precision=cvtss2sd|cvtsd2ss \
        int_to_float=cvtsi2s x87=fld|fstp constant=mov|xor sum=add|lea|inc|dec lea=lea|mov movzx8=movzx movzx16=movzx \
        mov32=mov movsx8=movsx movsx16=movsx movsx32=movsxd all_ones=pcmpeq broadcast_constant=pbroadcastq \
        masked=maskmovp thread_pointer=mov general_dynamic=call local_dynamic=call initial_exec=add local_exec=lea \
        exchange_pair=cmpxchg16b atomic_copy=movaps",
    has_whole_names: false,
    names_register: |word, reg| {
        const LOW: [&str; 8] = [
            "ax al", "cx cl", "dx dl", "bx bl", "sp spl", "bp bpl", "si sil", "di dil",
        ];
        let number = reg.number().to_string();
        match LOW.get(usize::from(reg.number())) {
            _ if reg.bank() == 1 => {
                word.get(1..).and_then(|rest| rest.strip_prefix("mm")) == Some(&number)
            }
            Some(names) => names
                .split(' ')
                .any(|name| word.trim_start_matches(['r', 'e']) == name),
            None => word.trim_end_matches(['b', 'w', 'd']).strip_prefix('r') == Some(&number),
        }
    },
};

const AARCH64: Dialect = Dialect {
    flags: "-M=no-aliases -mattr=+lse,+crc,+aes,+sha2",
    separator: (&[0x5F, 0x20, 0x03, 0xD5], "hint\t#2"),
    mnemonics: "nothing= cmp=subs cmn=adds tst=ands cset=csinc csetm=csinv cbz=cbz|cbnz tbz=tbz|tbnz neg=sub|neg mvn=orn|not \
        mul=madd|mul smull=smaddl|smull umull=umaddl|umull mov=add|orr movi=movi|mvni|fmov dup=dup|mov ldr=ldr|ldur \
        str=str|stur ldrs=ldrs|ldurs ubfm=lsl|lsr|ubf|uxt sbfm=asr|sbf|sxt ubfx=ubfx|lsr|uxt sbfx=sbfx|asr|sxt \
        ubfiz=ubf|lsl|lsr|uxt sbfiz=sbf|asr|sxt bfi=bfi|bfxil|orr ins=ins|mov umov=umov|mov constant=mov|orr \
        jump_table=br dynamic_alloca=and frame_address=add va_start=str select_vector=orr load_address=add|sub \
        symbol=adrp copy_bytes=ldrb update_loop=stxr|stlxr exchange=stxr|stlx \
        ld_update=swp|ldadd|ldclr|ldeor|ldset|ldsm|ldum clear_cache=sys|dc call_descriptor=blr initial_exec=mrs \
        local_exec=mrs load_guard=mrs hint_on_features=hint|chkfeat",
    has_whole_names: false,
    names_register: |word, reg| {
        let prefixes: &[char] = if reg.bank() == 0 {
            &['w', 'x']
        } else {
            &['b', 'h', 's', 'd', 'q', 'v']
        };
        word.strip_prefix(prefixes) == Some(&reg.number().to_string())
    },
};

const WASM: Dialect = Dialect {
    flags: "-mcpu=bleeding-edge",
    separator: (&[0x41, 0xB7, 0xA3, 0x05], "i32.const\t86455"),
    mnemonics: "nothing= arguments= result_classes= exit_if= exit_by_table= undefined=i32_const|i64_const|f32_const|f64_const|v128_const|ref_null_extern|ref_null_func f32_bound=f32_const \
        f64_bound=f64_const slot_address=local_get|global_get frame_address=local_get|global_get further_arguments=local_get \
        symbol_address=i32_const|global_get thread_address=global_get thread_base=global_get block_address=i32_const copy_bytes=memory_copy|call \
        get_stack_pointer=global_get set_stack_pointer=global_set call=call|memory_copy|memory_fill \
        select=f32_select ref_null=ref_null_extern|ref_null_func v128_load8x8_s=i16x8_load8x8_s v128_load8x8_u=i16x8_load8x8_u \
        v128_load16x4_s=i32x4_load16x4_s v128_load16x4_u=i32x4_load16x4_u v128_load32x2_s=i64x2_load32x2_s \
        v128_load32x2_u=i64x2_load32x2_u",
    has_whole_names: true,
    names_register: |_, _| true,
};

impl Dialect {
    fn check(&self, name: &str, sample: &Sample, text: &str) -> Result<()> {
        let listed = |name| {
            self.mnemonics
                .split_whitespace()
                .find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
        };
        let stem = if self.has_whole_names {
            name.trim_end_matches('_')
        } else {
            name.split('_').next().unwrap_or(name)
        };
        let expected = listed(name).or(listed(stem)).unwrap_or(stem);
        if self.has_whole_names {
            // llvm-mc 22 cannot disassemble these. wasmparser validates them, and they run.
            if name.contains("relaxed") || name == "select_reference" {
                return Ok(());
            }
            let is_named = |word: &str| {
                expected
                    .split('|')
                    .any(|mnemonic| mnemonic == word.replace('.', "_"))
            };
            ensure!(
                text.split([' ', '\t', ';']).any(is_named),
                "`{text}` is no `{expected}`"
            );
            ensure!(!text.contains("nop"), "`{text}` has a byte left over");
            return Ok(());
        }
        let words: Vec<_> = text
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .collect();
        let is_named = |word: &str| {
            expected.split('|').any(|mnemonic| {
                word.starts_with(mnemonic)
                    || word
                        .strip_prefix('v')
                        .is_some_and(|rest| rest.starts_with(mnemonic))
            })
        };
        ensure!(
            words.iter().any(|word| is_named(word)),
            "`{text}` is no `{expected}`"
        );
        match sample.registers.iter().find(|&&reg| {
            !words
                .iter()
                .any(|word| (self.names_register)(word, Reg(reg)))
        }) {
            Some(reg) => bail!("`{text}` does not name register {reg}"),
            None => Ok(()),
        }
    }
}

/// Checks `samples`, and that they have every instruction of the target.
pub fn check(architecture: Architecture, samples: &HashSet<Sample>) -> Result<()> {
    let dialect = match architecture {
        Architecture::X86 => X86,
        Architecture::AArch64 => AARCH64,
        Architecture::Wasm => WASM,
        Architecture::RiscV32
        | Architecture::RiscV64
        | Architecture::Thumb
        | Architecture::ThumbHardFloat => {
            bail!("the target's bytes are compared with those of its assembly")
        }
        Architecture::Hexagon | Architecture::HexagonMusl => {
            bail!("Hexagon's forms are assembled from its tables")
        }
    };
    let target = architecture.target("", "")?;
    let mut by_opcode: BTreeMap<_, Vec<_>> = (1..target.rules().headers.len())
        .map(|opcode| (opcode, vec![]))
        .collect();
    // An instruction that was joined to the one before it has no bytes of its own.
    for sample in samples.iter().filter(|sample| !sample.bytes.is_empty()) {
        by_opcode.entry(sample.opcode).or_default().push(sample);
    }
    let mut failures = vec![];
    let mut chosen = vec![];
    for (opcode, mut samples) in by_opcode {
        let name = target.templates().instruction_name(opcode);
        if samples.is_empty()
            && !dialect
                .mnemonics
                .split_whitespace()
                .any(|entry| entry == format!("{name}="))
        {
            failures.push(format!("{name} is never encoded"));
        }
        samples.sort();
        chosen.extend(
            samples
                .iter()
                .step_by(samples.len().div_ceil(MOST_SAMPLES).max(1))
                .map(|&sample| (name, sample)),
        );
    }

    let bytes = chosen
        .iter()
        .flat_map(|(_, sample)| sample.bytes.iter().chain(dialect.separator.0));
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(
        &file,
        bytes.map(|byte| format!("{byte}\n")).collect::<String>(),
    )?;
    let mut command = Command::new("llvm-mc-22");
    command
        .args(["--disassemble", "-triple", architecture.usual_triple()])
        .args(dialect.flags.split(' '));
    let listing = output_of(command.arg(file.path()))?;
    let lines: Vec<_> = listing
        .lines()
        .filter_map(|line| line.split(" # ").next())
        .map(str::trim)
        .collect();
    let texts: Vec<_> = lines
        .split(|line| line.starts_with(dialect.separator.1))
        .collect();
    ensure!(
        texts.len() == chosen.len() + 1,
        "llvm-mc finds {} instructions among {}",
        texts.len() - 1,
        chosen.len()
    );
    let mut blamed = HashSet::new();
    for ((name, sample), lines) in chosen.into_iter().zip(texts) {
        if let Err(error) = dialect.check(name, sample, &lines.join("; "))
            && blamed.insert(name)
        {
            failures.push(format!("{name}: {error}"));
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
