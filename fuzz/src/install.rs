//! Any calls of the installer place everything where it says, or give an error and leave the memory
//! alone.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use dagling_host_tests::generate::Choices;
use dagling_targets::{
    AArch64, Access, Arena, Builder, ErrorKind, Hexagon, Import, Installed, Installer, Level,
    NativeTarget, Opcode, Options, Param, Profile, RelocationModel, RiscV, Signature, Symbol,
    Thumb, Type, X86, compile,
};

use crate::{Reach, SMALL_ARENA_BYTES};

const SYMBOLS: u32 = 12;
const MEMORY_BYTES: usize = 32 << 10;
const UNTOUCHED: u8 = 0xA5;
const RETURNS_POINTER: Signature<'static> = Signature::new(&[], &[Param::PTR]);

/// An address that a definition holds or, if it is a function, returns.
#[derive(Clone, Copy, Debug)]
struct Reference {
    symbol: Symbol,
    addend: i32,
}

/// What the installer was told about a symbol.
#[derive(Debug)]
enum Definition {
    /// It returns an address, or else calls something.
    Function(Option<Reference>),
    Data {
        is_constant: bool,
        bytes: Vec<u8>,
        alignment: u32,
        pointers: Vec<(u32, Reference)>,
    },
}

struct Case<'c> {
    choices: Choices<'c>,
    pointer_bytes: usize,
    options: Options<'static>,
    definitions: HashMap<u32, Definition>,
    /// Some call broke a rule, so the installer must refuse.
    has_misused: bool,
}

pub fn install(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    let profile = choices.pick(&[
        Profile::NONE,
        Profile::NONE,
        Profile::KERNEL,
        Profile::LARGE_MODEL,
    ]);
    let targets: [&dyn NativeTarget; 6] = [
        &X86::BASELINE.with_profile(profile)?,
        &AArch64::BASELINE.with_profile(profile)?,
        &Hexagon::BASELINE,
        &RiscV::RV32IMAC,
        &RiscV::RV64GC,
        &Thumb::CORTEX_M4F,
    ];
    let which = choices.usize(..targets.len());
    let mut options = Options::new(choices.pick(&[Level::Fast, Level::Optimized]));
    if choices.one_in(4) || which == 1 && profile == Profile::LARGE_MODEL {
        options.relocation_model = RelocationModel::Static;
    }
    let mut working = Box::new_uninit_slice(if choices.one_in(16) {
        choices.usize(..4096)
    } else {
        SMALL_ARENA_BYTES
    });
    let mut arena = Arena::new(&mut working);
    let target = targets[which];
    let mut installer = Installer::new(&mut arena, target);
    let pointer_bytes = target.legality().word().bytes() as usize;
    let mut case = Case {
        choices,
        pointer_bytes,
        options,
        definitions: HashMap::new(),
        has_misused: false,
    };
    for _ in 0..case.choices.u8(1..10) {
        match case.choices.u8(..64) {
            0..20 => case.function(&mut installer, target)?,
            20..40 => case.data(&mut installer),
            40..58 => case.pointer(&mut installer),
            58..63 => installer.set_page_size(case.alignment()),
            _ => {
                // Not AArch64, whose profile may need other options.
                let foreign = [2, 0, 3, 4, 3, 3][which];
                case.function(&mut installer, targets[foreign])?;
                case.has_misused = true;
            }
        }
    }
    case.install(installer, which == 0)
        .with_context(|| format!("target {which}, {profile:?}: {:#?}", case.definitions))
}

impl Case<'_> {
    fn symbol(&mut self) -> Symbol {
        let plain = Symbol::new(self.choices.u32(..SYMBOLS) * 1_000_003)
            .expect("the number is within the limit");
        self.choices
            .pick(&[plain, plain, plain, plain.near(), plain.weak()])
    }

    fn reference(&mut self) -> Reference {
        Reference {
            symbol: self.symbol(),
            addend: self
                .choices
                .pick(&[0, 0, 4, -4, 4096, 1 << 20, i32::MAX, i32::MIN]),
        }
    }

    fn alignment(&mut self) -> u32 {
        if self.choices.u8(..) == u8::MAX {
            self.has_misused = true;
            return self.choices.pick(&[0, 3, u32::MAX]);
        }
        1 << self.choices.pick(&[0, 1, 2, 3, 3, 4, 6, 12])
    }

    fn define(&mut self, definition: Definition) -> Symbol {
        let mut symbol = self.symbol();
        if self.definitions.contains_key(&symbol.index()) {
            symbol = self.symbol();
        }
        self.has_misused |= self
            .definitions
            .insert(symbol.index(), definition)
            .is_some();
        symbol
    }

    fn function(&mut self, installer: &mut Installer<'_>, target: &dyn NativeTarget) -> Result<()> {
        let mut memory = Box::new_uninit_slice(SMALL_ARENA_BYTES);
        let mut arena = Arena::new(&mut memory);
        let mut b = Builder::new(&mut arena, &RETURNS_POINTER);
        let reference = self.reference();
        let kind = self.choices.u8(..5);
        let result = match kind {
            0 => {
                let callee = b.symbol(reference.symbol, 0);
                b.call(callee, &RETURNS_POINTER, &[])
            }
            1 => b.thread_local(Symbol::new(1).expect("the number is within the limit")),
            2 => {
                // This takes constants, and a routine of the runtime.
                let address = b.stack_slot(8, 8);
                let divisor = b.f64(0.3);
                let dividend = b.load(Type::F64, address, Access::aligned(8));
                let rest = b.apply(Opcode::FRem, &[dividend, divisor]);
                b.store(address, rest, Access::aligned(8).volatile());
                address
            }
            _ => b.symbol(reference.symbol, reference.addend.into()),
        };
        b.ret(&[result]);
        let mut output = [0; 1024];
        let code = compile(b.finish()?, target, &self.options, &mut output)?;
        installer.function(
            self.define(Definition::Function((kind > 2).then_some(reference))),
            &code,
        );
        Ok(())
    }

    fn data(&mut self, installer: &mut Installer<'_>) {
        let given: Vec<_> = (0..self.choices.pick(&[0, 1, 8, 20, 64]))
            .map(|index| index + 1)
            .collect();
        let is_constant = self.choices.bool();
        let size = given.len()
            + if is_constant {
                0
            } else {
                self.choices.pick(&[0, 8, 100])
            };
        let alignment = self.alignment();
        let mut bytes = given.clone();
        bytes.resize(size, 0);
        let symbol = self.define(Definition::Data {
            is_constant,
            bytes,
            alignment,
            pointers: vec![],
        });
        match is_constant {
            true => installer.constant(symbol, &given, alignment),
            false => installer.data(symbol, &given, size as u32, alignment),
        }
    }

    fn pointer(&mut self, installer: &mut Installer<'_>) {
        let holder = self.symbol();
        let reference = self.reference();
        let offset = self.choices.pick(&[0, 0, 8, 3, 12, 56, u32::MAX]);
        let may_misuse = self.choices.one_in(16);
        match self.definitions.get_mut(&holder.index()) {
            Some(Definition::Data {
                bytes, pointers, ..
            }) if offset as usize + self.pointer_bytes <= bytes.len() => {
                pointers.push((offset, reference));
            }
            Some(Definition::Function(_)) => return,
            _ if may_misuse => self.has_misused = true,
            _ => return,
        }
        installer.pointer(holder, offset, reference.symbol, reference.addend);
    }

    /// With `is_host`, the code may go where this process can run it.
    fn install(&mut self, installer: Installer<'_>, is_host: bool) -> Result<Reach> {
        let needed = installer.layout().map_or(0, |layout| layout.size());
        let length = self.choices.pick(&[
            MEMORY_BYTES,
            MEMORY_BYTES,
            MEMORY_BYTES,
            needed,
            needed.saturating_sub(1),
        ]);
        let mut mapping = memmap2::MmapMut::map_anon(MEMORY_BYTES)?;
        let runs = is_host && self.choices.bool();
        let top = u64::MAX >> (64 - 8 * self.pointer_bytes);
        let anywhere = self.choices.pick(&[
            0x1_0000,
            0x1_0000,
            0x1_0001,
            1 << 30,
            top / 2,
            top - 4095,
            1 << 32,
        ]);
        let address = if runs {
            mapping.as_ptr() as u64
        } else {
            anywhere
        };
        let memory = &mut mapping[..length.min(MEMORY_BYTES)];
        memory.fill(UNTOUCHED);

        let mut questions = vec![];
        let mut imports = HashMap::new();
        let outcome = installer.install(memory, address, |import| {
            questions.push(import);
            let near = address.wrapping_add(1 << 16) & !15;
            let answer = self.choices.pick(&[
                near,
                near,
                near,
                near,
                near.wrapping_add(1 << 28),
                top / 4 + 1,
                0,
            ]);
            let Import::Symbol(symbol) = import else {
                return Some(answer & 0xFFFF_FFF0);
            };
            imports.insert(symbol.index(), answer);
            Some(answer).filter(|&answer| answer != 0)
        });
        let installed = match outcome {
            Ok(installed) => installed,
            Err(error) => {
                ensure!(
                    memory == vec![UNTOUCHED; memory.len()],
                    "the memory changed before `{error}`"
                );
                let is_due = match error.kind() {
                    ErrorKind::Invalid => {
                        self.has_misused || error.message().contains("less aligned")
                    }
                    ErrorKind::OutputFull => memory.len() < needed + 4096,
                    ErrorKind::Unresolved => imports.values().any(|&answer| answer == 0),
                    kind => matches!(kind, ErrorKind::OutOfMemory | ErrorKind::OutOfRange),
                };
                ensure!(is_due, "{:?}: {error}", error.kind());
                return Ok(Reach::Early);
            }
        };
        ensure!(!self.has_misused, "a call that broke a rule was accepted");
        ensure!(
            (1..questions.len()).all(|index| !questions[..index].contains(&questions[index])),
            "{questions:?}"
        );
        let rest = &memory[installed.size()..];
        ensure!(
            rest == vec![UNTOUCHED; rest.len()],
            "it wrote past its size"
        );
        ensure!(
            installed.variables().end - installed.code().start == needed as u64,
            "the layout has another size"
        );

        let resolve = |Reference { symbol, addend }: Reference| {
            let start = installed
                .address_of(symbol)
                .or(imports.get(&symbol.index()).copied());
            start
                .map(|start| start.wrapping_add_signed(addend.into()) & top)
                .context("an import was not asked about")
        };
        self.check_data(
            &installed,
            &|range| &memory[(range.start - address) as usize..(range.end - address) as usize],
            &resolve,
        )?;
        if runs {
            let _code = mapping.make_exec()?;
            for (&index, definition) in &self.definitions {
                let Definition::Function(Some(reference)) = *definition else {
                    continue;
                };
                let entry = Symbol::new(index)
                    .and_then(|symbol| installed.address_of(symbol))
                    .context("a function is lost")?;
                // SAFETY: the function has this type, and only returns an address. If it is wrong,
                // a crash is the finding.
                let returned =
                    unsafe { std::mem::transmute::<u64, extern "C" fn() -> u64>(entry)() };
                ensure!(
                    returned == resolve(reference)?,
                    "function {index} returns {returned:#x}"
                );
            }
        }
        Ok(Reach::Whole)
    }

    fn check_data<'m>(
        &self,
        installed: &Installed<'_>,
        read: &dyn Fn(Range<u64>) -> &'m [u8],
        resolve: &dyn Fn(Reference) -> Result<u64>,
    ) -> Result<()> {
        for (&index, definition) in &self.definitions {
            let start = Symbol::new(index)
                .and_then(|symbol| installed.address_of(symbol))
                .context("a symbol is lost")?;
            let Definition::Data {
                is_constant,
                bytes,
                alignment,
                pointers,
            } = definition
            else {
                ensure!(
                    installed.code().contains(&start),
                    "function {index} lies outside the code"
                );
                continue;
            };
            let segment = if *is_constant {
                installed.constants()
            } else {
                installed.variables()
            };
            let range = start..start + bytes.len() as u64;
            ensure!(
                segment.start <= range.start && range.end <= segment.end,
                "{index} lies outside its segment"
            );
            ensure!(
                start.is_multiple_of((*alignment).into()),
                "{index} is misaligned"
            );
            let mut expected = bytes.clone();
            for &(offset, reference) in pointers {
                let pointer = &resolve(reference)?.to_le_bytes()[..self.pointer_bytes];
                expected[offset as usize..][..pointer.len()].copy_from_slice(pointer);
            }
            ensure!(read(range) == expected, "{index} holds other bytes");
        }
        Ok(())
    }
}
