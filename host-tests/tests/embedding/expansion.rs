//! No width of an operation, and no choice of constants, makes the work grow faster than the input.

use dagling_core::ir::Shape;
use dagling_core::support::mix;
use dagling_host_tests::ARENA_BYTES;
use dagling_targets::{
    Access, Arena, Builder, Level, Opcode, Options, Param, Signature, Target, Type, X86, compile,
};

use crate::bounds::for_each_way;

/// The fuel for a function of one pointer, if it compiles.
fn fuel_for(
    target: &dyn Target,
    options: &Options<'_>,
    body: impl FnOnce(&mut Builder<'_>),
) -> Option<u64> {
    let mut memory = Box::new_uninit_slice(4 * ARENA_BYTES);
    let mut arena = Arena::new(&mut memory);
    let mut b = Builder::new(&mut arena, &Signature::new(&[Param::PTR], &[]));
    body(&mut b);
    b.ret(&[]);
    Some(
        compile(b.finish().ok()?, target, options, &mut vec![0; 16 << 20])
            .ok()?
            .statistics()
            .fuel,
    )
}

#[test]
fn every_integer_operation_is_linear_in_its_width() {
    let mut measured = 0;
    for_each_way(|way, target, options| {
        for &opcode in Opcode::ALL {
            let fuel_at = |bits: u32| {
                fuel_for(target, &options, |b| {
                    let ty = Type::int(bits).unwrap();
                    let address = b.param(0);
                    let operands =
                        [(); 3].map(|()| b.load(ty, address, Access::aligned(8).volatile()));
                    let scale = if opcode.shape() == Shape::FixedPoint {
                        7
                    } else {
                        0
                    };
                    let result = b.instruction(
                        opcode,
                        ty,
                        &operands[..opcode.inline_operands().unwrap_or(0)],
                        scale,
                    );
                    b.store(address, result, Access::aligned(8));
                })
            };
            if let (Some(narrow), Some(wide)) = (fuel_at(640), fuel_at(2560)) {
                // The baseline tier runs its pass twice if it spills more than it planned to.
                let passes = if options.level == Level::Fast { 2 } else { 1 };
                assert!(
                    wide < 6 * passes * narrow,
                    "{way}: {opcode:?} takes {narrow} units, and {wide} at four times the width"
                );
                measured += 1;
            }
        }
    });
    assert!(measured > 8 * 40, "only {measured} operations compiled");
}

#[test]
fn constants_with_one_hash_cost_a_bounded_number_of_probes() {
    const COUNT: u32 = 2000;
    // The DAG stirs the high half of a constant into a hash of the low half, and this high half
    // cancels that hash.
    let colliding = |low: u32| mix(low, 0).rotate_left(5);
    let fuel_with = |high: &dyn Fn(u32) -> u32| {
        let target = X86::KERNEL;
        let lanes: Vec<_> = (1..=COUNT)
            .map(|low| u64::from(high(low)) << 32 | u64::from(low))
            .collect();
        fuel_for(&target, &Options::default(), |b| {
            let address = b.param(0);
            for half in lanes.chunks(lanes.len() / 2) {
                let vector = b.constant(Type::I64.vector(half.len() as u32).unwrap(), half);
                b.store(address, vector, Access::aligned(8).volatile());
            }
        })
        .unwrap()
    };
    let extra = fuel_with(&colliding).saturating_sub(fuel_with(&|low| low)) / u64::from(COUNT);
    // The lower bound shows that the constants do collide, and that probes are counted.
    assert!(
        (30..500).contains(&extra),
        "each constant costs {extra} more units"
    );
}
