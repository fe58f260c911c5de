//! Crossings between native code and the interpreter.
//!
//! The interpreter passes values as lists of 64-bit words, and C passes them in registers and on
//! the stack. Rather than know the C ABI a second time, this compiles a small function for each
//! signature that converts one form to the other.

use anyhow::{Context, Result};
use dagling_targets::{
    Access, Builder, Level, Opcode, Options, Param, Signature, Type, Value, X86,
};
use memmap2::MmapMut;

use crate::synthesize::Synthesizer;

pub const VA_LIST_BYTES: usize = 24;

/// Takes a function or a `va_list`, the words of the arguments, and room for those of the results.
pub type Outward = unsafe extern "C" fn(u64, *const u64, *mut u64);
/// Takes a function's number, the same two lists, and a `va_list` of any further arguments.
pub type Inward = unsafe extern "C" fn(u32, *const u64, *mut u64, u64);

const OUTWARD: Signature<'static> = Signature::new(&[Param::PTR; 3], &[]);
const INWARD: Signature<'static> =
    Signature::new(&[Param::I32, Param::PTR, Param::PTR, Param::PTR], &[]);

/// Each of `params`, with the place of its first word.
pub fn places(params: &[Param]) -> impl Iterator<Item = (Param, usize)> {
    params.iter().scan(0, |next, &param| {
        Some((param, std::mem::replace(next, *next + words(&[param]))))
    })
}

pub fn words(params: &[Param]) -> usize {
    params
        .iter()
        .map(|param| param.ty().bits().div_ceil(64) as usize)
        .sum()
}

fn load(b: &mut Builder<'_>, list: Value, params: &[Param]) -> Vec<Value> {
    let load = |(param, place): (Param, usize)| {
        let address = b.offset(list, 8 * place as i64);
        b.load(param.ty(), address, Access::aligned(8))
    };
    places(params).map(load).collect()
}

fn store(
    b: &mut Builder<'_>,
    list: Value,
    params: &[Param],
    value: impl Fn(&mut Builder<'_>, usize) -> Value,
) {
    for (position, (_, place)) in places(params).enumerate() {
        let address = b.offset(list, 8 * place as i64);
        let value = value(b, position);
        b.store(address, value, Access::aligned(8));
    }
}

fn compile(
    own: &Signature<'_>,
    words: usize,
    fill: impl FnOnce(&mut Builder<'_>),
) -> Result<Vec<u8>> {
    let synthesizer = Synthesizer {
        target: &X86::BASELINE,
        options: Options::new(Level::Fast),
    };
    let text = synthesizer.compile(own, words, fill, |code| {
        (code.relocations().len() == 0).then(|| code.text().into())
    })?;
    text.context("the interpreter cannot pass values of these types to native code")
}

/// The code of a function with `signature` that hands its `number` and its arguments to `enter`.
pub fn inward(signature: &Signature<'_>, number: u32, enter: Inward) -> Result<Vec<u8>> {
    let counts = [signature.params, signature.results].map(words);
    compile(signature, counts[0] + counts[1], |b| {
        let [arguments, results] = counts.map(|count| b.stack_slot(8 * count as u32, 8));
        // A narrow value leaves some of its word unwritten.
        for (list, count) in [(arguments, counts[0]), (results, counts[1])] {
            store(b, list, &vec![Param::I64; count], |b, _| {
                b.int(Type::I64, 0)
            });
        }
        store(b, arguments, signature.params, |b, position| {
            b.param(position)
        });
        let further = b.stack_slot(VA_LIST_BYTES as u32, 8);
        if signature.fixed_params.is_some() {
            b.instruction(Opcode::VaStart, Type::VOID, &[further], 0);
        }
        let enter = b.int(Type::PTR, enter as usize as i64);
        let number = b.int(Type::I32, number.into());
        b.call(enter, &INWARD, &[number, arguments, results, further]);
        let results = load(b, results, signature.results);
        b.ret(&results);
    })
}

/// Calls a function with `signature`.
pub fn call(signature: &Signature<'_>) -> Result<Outward> {
    outward(
        words(signature.params) + words(signature.results),
        |b, [callee, arguments, results]| {
            let arguments = load(b, arguments, signature.params);
            let call = b.call(callee, signature, &arguments);
            store(b, results, signature.results, |b, position| {
                b.result(call, position)
            });
        },
    )
}

/// Takes a value of `ty` from a `va_list`.
pub fn next_argument(ty: Type) -> Result<Outward> {
    outward(0, |b, [list, _, results]| {
        store(b, results, &[Param::new(ty)], |b, _| {
            b.instruction(Opcode::VaArg, ty, &[list], 0)
        });
    })
}

/// The code stays mapped for as long as the process runs.
fn outward(words: usize, fill: impl FnOnce(&mut Builder<'_>, [Value; 3])) -> Result<Outward> {
    let code = compile(&OUTWARD, words, |b| {
        let params = [0, 1, 2].map(|position| b.param(position));
        fill(b, params);
        b.ret(&[]);
    })?;
    let mut pages = MmapMut::map_anon(code.len()).context("out of memory for the program")?;
    pages.copy_from_slice(&code);
    let pages = Box::leak(Box::new(
        pages
            .make_exec()
            .context("cannot protect the program's memory")?,
    ));
    // SAFETY: the pages hold a function that was compiled with this signature, and are never
    // unmapped.
    Ok(unsafe { std::mem::transmute::<*const u8, Outward>(pages.as_ptr()) })
}
