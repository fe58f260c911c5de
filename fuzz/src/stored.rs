//! Stored code that is changed in any way gives an error, or code that can be read, stored again and
//! installed. Most cases repair the length and the checksum, to get past them.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use dagling_host_tests::generate::Choices;
use dagling_host_tests::platform::Platform;
use dagling_host_tests::samples::{self, HELPER, NUMBERS, UNARY};
use dagling_targets::{
    Arena, Code, Error, ErrorKind, Installer, NativeTarget, Symbol, Target, TrapCode, Wasm,
    WasmModule,
};

use crate::{Reach, SMALL_ARENA_BYTES};

const CRC_32: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
const LENGTH_FIELD: std::ops::Range<usize> = 12..16;
const FUNCTION: Symbol = Symbol::new(0).unwrap();

enum Machine {
    Native(Box<dyn NativeTarget + Send>),
    Wasm(Box<Wasm>),
}

static SAMPLES: LazyLock<[(Machine, Vec<u8>); samples::PLATFORMS.len()]> = LazyLock::new(|| {
    samples::PLATFORMS.map(|name| {
        let platform = Platform::named(name).unwrap();
        let machine = match platform.is_wasm() {
            true => Machine::Wasm(Wasm::new(platform.cpu, platform.features).unwrap().into()),
            false => Machine::Native(platform.native_target().unwrap()),
        };
        (machine, std::fs::read(samples::path(platform)).unwrap())
    })
});

fn mutate(bytes: &mut Vec<u8>, choices: &mut Choices<'_>) {
    let at = choices.u32(..=bytes.len() as u32) as usize;
    let end = bytes.len().min(at + choices.u8(1..=16) as usize);
    let word = choices.pick(&[0, 1, 1 << 31, u32::MAX, u32::MAX - 3, bytes.len() as u32]);
    match choices.u8(..16) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => bytes.extend_from_within(at..),
        3..8 => bytes[at..]
            .iter_mut()
            .zip(word.to_le_bytes())
            .for_each(|(to, from)| *to = from),
        _ => bytes[at..]
            .iter_mut()
            .take(1)
            .for_each(|byte| *byte = choices.u8(..)),
    }
}

/// Each offset in the text, and the first after it.
fn offsets(code: &Code<'_>) -> impl Iterator<Item = u32> + use<> {
    0..=code.text().len() as u32
}

fn traps_of(code: &Code<'_>) -> impl Iterator<Item = Option<TrapCode>> {
    offsets(code).map(|offset| code.trap_at(offset))
}

fn install(code: &Code<'_>, machine: &Machine) -> Result<(), Error> {
    let mut memory = Box::new_uninit_slice(SMALL_ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let mut output = [0; 8 << 10];
    match machine {
        Machine::Native(target) => {
            let mut installer = Installer::new(&mut arena, &**target);
            installer.function(FUNCTION, code);
            let installed = installer.install(&mut output, 0x1_0000, |_| Some(0x2_0000))?;
            let start = installed.code().start;
            let traps = offsets(code).map(|offset| installed.trap_at(start + u64::from(offset)));
            assert!(traps.eq(traps_of(code)), "installing changed the traps");
            Ok(())
        }
        Machine::Wasm(target) => {
            let mut module = WasmModule::new(&mut arena, target);
            module.function(FUNCTION, code);
            module.import(HELPER, "env", "helper", &UNARY);
            module.data(NUMBERS, &samples::NUMBER_BYTES, 8, 4);
            module.write(&mut output).map(drop)
        }
    }
}

pub fn stored(bytes: &[u8]) -> Result<Reach> {
    let mut choices = Choices::new(bytes);
    let (machine, sample) = &SAMPLES[choices.u8(..SAMPLES.len() as u8) as usize];
    let target: &dyn Target = match machine {
        Machine::Native(target) => &**target,
        Machine::Wasm(target) => &**target,
    };
    let is_repaired = !choices.one_in(8);
    let mut changed = sample[..sample.len() - if is_repaired { 4 } else { 0 }].to_vec();
    (0..choices.u8(1..4)).for_each(|_| mutate(&mut changed, &mut choices));
    if is_repaired {
        let length = changed.len() as u32 + 4;
        if let Some(field) = changed.get_mut(LENGTH_FIELD) {
            field.copy_from_slice(&length.to_le_bytes());
        }
        changed.extend(CRC_32.checksum(&changed).to_le_bytes());
    }

    let code = match Code::from_bytes(&changed, target) {
        Ok((code, _)) => code,
        Err(error) => {
            ensure!(
                matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unsupported),
                "{error}"
            );
            return Ok(Reach::Early);
        }
    };
    ensure!(
        is_repaired || changed.starts_with(sample),
        "damage went unnoticed"
    );
    ensure!(
        traps_of(&code).last() == Some(None),
        "a trap lies past the text"
    );
    samples::routines(&code).for_each(drop);
    code.source_ranges().for_each(drop);
    code.variable_ranges().for_each(drop);
    code.unwind_rows().for_each(drop);
    code.stack_maps()
        .flat_map(|map| map.live_values())
        .for_each(drop);

    let mut buffer = vec![0; code.stored_size()];
    let (again, _) = Code::from_bytes(code.to_bytes(&mut buffer)?, target)?;
    ensure!(
        again.text() == code.text()
            && again.relocations().eq(code.relocations())
            && traps_of(&again).eq(traps_of(&code)),
        "storing changed the code"
    );
    match install(&code, machine) {
        Err(error) if error.kind() == ErrorKind::Internal => Err(error.into()),
        outcome => Ok(outcome.map_or(Reach::Early, |()| Reach::Whole)),
    }
}
