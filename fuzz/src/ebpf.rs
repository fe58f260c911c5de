//! Runs eBPF programs in the reference interpreter and in both tiers, with guards around each region.

use anyhow::{Context, Result};
use dagling_ebpf::{ArrayMaps, Object, Program};
use dagling_host_tests::compare::Way;
use dagling_host_tests::ebpf::{EXIT, World, generate, ways};
use dagling_host_tests::generate::Choices;

use crate::Reach;

/// Bytes that start as an ELF file does are an object. Otherwise the first decides whether the rest
/// are instructions, or the choices for a valid program, of which a few bytes may then change.
pub fn ebpf(bytes: &[u8]) -> Result<Reach> {
    if Object::is_elf(bytes) {
        return object(bytes);
    }
    let choices = &mut Choices::new(bytes);
    let kind = choices.u8(..8);
    let world = World {
        input_len: World::USUAL.input_len - choices.usize(0..256).saturating_sub(191),
        is_input_writable: !choices.one_in(8),
        budget: choices.u32(..100),
    };
    let all = ways(choices.u8(..).into());
    let (baseline, dag): (Vec<_>, Vec<_>) = all.into_iter().partition(|way| way.level == 0);
    let ways = [choices.pick(&baseline), choices.pick(&dag)];

    let code = match kind {
        0 => {
            let slots = bytes.as_chunks::<8>().0.get(1..).unwrap_or_default();
            [slots.as_flattened(), &EXIT].concat()
        }
        1 => {
            let changes = [(); 2].map(|()| (choices.usize(0..1 << 16), choices.u8(..)));
            let mut code = generate(choices);
            for (at, byte) in changes {
                let at = at % code.len();
                code[at] = byte;
            }
            code
        }
        _ => generate(choices),
    };
    let program = match Program::new(&code) {
        Err(_) if kind < 2 => return Ok(Reach::Early),
        checked => checked?,
    };
    let outcome = world.compare(&program, &ways);
    outcome.with_context(|| format!("for {:02x?}", code.as_chunks::<8>().0))?;
    Ok(Reach::Whole)
}

fn object(bytes: &[u8]) -> Result<Reach> {
    let Ok(object) = Object::parse(bytes) else {
        return Ok(Reach::Early);
    };
    let storage = &mut &mut [0; 4096][..];
    // These may fail, but not panic.
    _ = object.load_data(storage);
    _ = ArrayMaps::new(&object, storage);
    _ = object.variable("total");

    let mut reach = Reach::Early;
    let mut buffer = vec![0; bytes.len()];
    for name in object.programs().take(2) {
        if let Ok(program) = object.link(name, &mut buffer, ArrayMaps::resolve) {
            World::USUAL.compare(&program, &Way::TIERS)?;
            reach = Reach::Whole;
        }
    }
    Ok(reach)
}
