//! `WasmModule`, as firmware would use it: functions from the builder, in fixed buffers.

use std::mem::MaybeUninit;

use dagling_host_tests::wasm::{features_of, validate};
use dagling_targets::{
    Access, Arena, Builder, Error, ErrorKind, Level, Opcode, Options, Param, Referent, Signature,
    Symbol, Type, Wasm, WasmModule, compile,
};
use wasmi::{Engine, Linker, Module, Store};

const SCALE: Signature<'static> = Signature::new(&[Param::I32], &[Param::I32]);

fn symbols() -> [Symbol; 6] {
    [0, 1, 2, 3, 4, 5].map(|index| Symbol::new(index).unwrap())
}

fn define(
    module: &mut WasmModule<'_>,
    symbol: Symbol,
    signature: &Signature<'_>,
    body: impl FnOnce(&mut Builder<'_>),
) {
    let mut memory = [MaybeUninit::uninit(); 1 << 14];
    let mut output = [0; 1 << 10];
    let mut arena = Arena::new(&mut memory);
    let mut b = Builder::new(&mut arena, signature);
    body(&mut b);
    let code = compile(
        b.finish().unwrap(),
        &Wasm::MVP,
        &Options::new(Level::Optimized),
        &mut output,
    )
    .unwrap();
    module.function(symbol, &code);
    for relocation in code.relocations() {
        if let Referent::Runtime(routine) = relocation.referent {
            module.provide(routine, symbols()[5]);
        }
    }
}

/// `entry(x)` is `scale(x) + primes[2]`, with both reached through pointers in data, and a sine
/// that is the module's own.
fn fill(module: &mut WasmModule<'_>) {
    let [entry, scale, primes, pointers, sine, own_sine] = symbols();
    module.import(scale, "host", "scale", &SCALE);
    module.data(primes, &[2, 0, 0, 0, 3, 0, 0, 0, 5], 16, 4);
    module.data(pointers, &[], 8, 4);
    module.pointer(pointers, 4, primes, 8);
    module.pointer(pointers, 0, scale, 0);
    define(module, entry, &SCALE, |b| {
        let [callee, place] = [0, 4].map(|offset| {
            let address = b.symbol(pointers, offset);
            b.load(Type::PTR, address, Access::aligned(4))
        });
        let x = b.param(0);
        let scaled = b.call(callee, &SCALE, &[x]);
        let prime = b.load(Type::I32, place, Access::aligned(4));
        let sum = b.add(scaled, prime);
        b.ret(&[sum]);
    });
    for (symbol, opcode) in [(sine, Opcode::Sin), (own_sine, Opcode::FNeg)] {
        define(
            module,
            symbol,
            &Signature::new(&[Param::F64], &[Param::F64]),
            |b| {
                let x = b.param(0);
                let y = b.apply(opcode, &[x]);
                b.ret(&[y]);
            },
        );
    }
    [(entry, "entry"), (sine, "sine"), (primes, "primes")]
        .into_iter()
        .for_each(|(symbol, name)| module.export(symbol, name));
}

fn write(
    arena_bytes: usize,
    output_bytes: usize,
    change: impl FnOnce(&mut WasmModule<'_>),
) -> Result<Vec<u8>, Error> {
    let mut memory = Box::new_uninit_slice(arena_bytes);
    let mut output = vec![0; output_bytes];
    let target = Wasm::MVP;
    let mut arena = Arena::new(&mut memory);
    let mut module = WasmModule::new(&mut arena, &target);
    fill(&mut module);
    change(&mut module);
    module.write(&mut output).map(<[u8]>::to_vec)
}

const ROOM: usize = 1 << 14;

#[test]
fn a_host_instantiates_it_with_no_linker() {
    let bytes = write(ROOM, ROOM, |module| module.set_stack_bytes(1000)).unwrap();
    validate(&bytes, features_of(&Wasm::MVP).unwrap()).unwrap();
    let engine = Engine::default();
    let mut store = Store::new(&engine, ());
    let mut linker = Linker::new(&engine);
    linker.func_wrap("host", "scale", |x: i32| 100 * x).unwrap();
    let instance = linker
        .instantiate_and_start(&mut store, &Module::new(&engine, &bytes).unwrap())
        .unwrap();
    assert_eq!(
        instance
            .get_typed_func::<i32, i32>(&store, "entry")
            .unwrap()
            .call(&mut store, 7)
            .unwrap(),
        705
    );
    assert_eq!(
        instance
            .get_typed_func::<f64, f64>(&store, "sine")
            .unwrap()
            .call(&mut store, 1.5)
            .unwrap(),
        -1.5
    );
    let global = |name| {
        instance
            .get_global(&store, name)
            .unwrap()
            .get(&store)
            .i32()
            .unwrap()
    };
    assert_eq!([global("primes"), global("__heap_base")], [1008, 1040]);
    assert_eq!(
        instance.get_memory(&store, "memory").unwrap().data(&store)[1008 + 4],
        3
    );
}

#[test]
fn every_smaller_buffer_gives_an_error_or_the_same_bytes() {
    let whole = write(ROOM, ROOM, |_| {}).unwrap();
    for bytes in 0..whole.len() {
        assert_eq!(
            write(ROOM, bytes, |_| {}).unwrap_err().kind(),
            ErrorKind::OutputFull
        );
    }
    let least = (0..ROOM)
        .step_by(8)
        .find_map(|bytes| match write(bytes, whole.len(), |_| {}) {
            Ok(written) => Some(written),
            Err(error) => (error.kind() != ErrorKind::OutOfMemory).then(|| panic!("{error}")),
        });
    assert_eq!(least, Some(whole));
}

#[test]
fn misuse_is_an_error() {
    let [entry, _, primes, ..] = symbols();
    let other = Symbol::new(9).unwrap();
    let call = |module: &mut WasmModule<'_>, callee| {
        define(module, other, &Signature::new(&[], &[]), |b| {
            let callee = b.symbol(callee, 0);
            b.call(callee, &Signature::new(&[], &[]), &[]);
            b.ret(&[]);
        });
    };
    let refused = |cause: &str, change: &dyn Fn(&mut WasmModule<'_>)| {
        let error = write(ROOM, ROOM, change).unwrap_err().to_string();
        assert!(error.contains(cause), "`{error}` does not say `{cause}`");
    };
    refused("defined twice", &|module| module.data(entry, &[], 1, 1));
    refused("same name", &|module| module.export(primes, "entry"));
    refused("same name", &|module| module.export(primes, "memory"));
    refused("not defined", &|module| module.export(other, "other"));
    refused("neither defines nor imports", &|module| {
        module.pointer(primes, 12, other, 0)
    });
    refused("within its data", &|module| {
        module.pointer(primes, 13, entry, 0)
    });
    refused("power of two", &|module| module.data(other, &[], 1, 3));
    refused("more bytes", &|module| module.data(other, &[1, 2], 1, 1));
    refused("4 GiB", &|module| module.data(other, &[], u32::MAX, 1));
    refused("reference-types", &|module| {
        module.table(other, Type::FUNCREF, 1)
    });
    refused("cannot have this type", &|module| {
        module.global(other, Type::I8, &[])
    });
    refused("not its callee's", &|module| call(module, entry));
    refused("not its callee's", &|module| module.constructor(entry));
    refused("another kind", &|module| call(module, primes));
}
