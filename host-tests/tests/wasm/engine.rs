//! Runs a complete module in wasmi, with the imports that the tests' programs have.

use anyhow::{Context, Result, ensure};
use wasmi::{
    Caller, Engine, Error, ExternRef, ExternType, Func, Instance, Linker, Module, Nullable, Store,
    Val,
};

use crate::runtime;

#[derive(Default)]
pub struct State {
    output: String,
    /// Places in the function table, each with its argument.
    at_exit: Vec<(u32, u32)>,
}

fn memory<'c>(caller: &'c mut Caller<'_, State>) -> &'c mut [u8] {
    caller
        .get_export("memory")
        .and_then(|export| export.into_memory())
        .expect("a module exports its memory")
        .data_mut(caller)
}

/// Knows `%lld` and `%llx`.
fn printf(mut caller: Caller<'_, State>, format: u32, arguments: u32) -> i32 {
    let memory = memory(&mut caller);
    let format = std::ffi::CStr::from_bytes_until_nul(&memory[format as usize..])
        .unwrap()
        .to_str()
        .unwrap();
    let mut pieces = format.split("%ll");
    let mut text = pieces.next().unwrap().to_owned();
    for (piece, &bytes) in pieces.zip(memory[arguments as usize..].as_chunks().0) {
        let number = i64::from_le_bytes(bytes);
        let rest = &piece[1..];
        text += &if piece.starts_with('x') {
            format!("{number:x}{rest}")
        } else {
            format!("{number}{rest}")
        };
    }
    caller.data_mut().output += &text;
    text.len() as i32
}

pub fn instantiate(bytes: &[u8]) -> Result<(Store<State>, Instance)> {
    let engine = Engine::default();
    let module = Module::new(&engine, bytes)?;
    let mut store = Store::new(&engine, State::default());
    let mut linker = Linker::new(&engine);
    linker.func_wrap("env", "printf", printf)?;
    linker.func_wrap(
        "env",
        "__cxa_atexit",
        |mut caller: Caller<'_, State>, slot: u32, argument: u32, _: u32| {
            caller.data_mut().at_exit.push((slot, argument));
            0
        },
    )?;
    linker.func_wrap("host", "wrap", |caller: Caller<'_, State>, number: i32| {
        Nullable::Val(ExternRef::new(caller, number))
    })?;
    linker.func_wrap(
        "host",
        "unwrap",
        |caller: Caller<'_, State>, wrapped: Nullable<ExternRef>| {
            wrapped.val().map_or(-1, |wrapped| {
                *wrapped.data(&caller).downcast_ref::<i32>().unwrap()
            })
        },
    )?;
    linker.func_wrap(
        "host",
        "chosen",
        |caller: Caller<'_, State>| -> Nullable<Func> {
            caller
                .get_export("chosen")
                .and_then(|export| export.into_func())
                .map_or(Nullable::Null, Nullable::Val)
        },
    )?;
    for import in module.imports() {
        if let (ExternType::Func(ty), Some(routine)) = (import.ty(), runtime::named(import.name()))
        {
            linker.func_new(
                "env",
                import.name(),
                ty.clone(),
                move |mut caller, arguments, results| {
                    runtime::call(routine, memory(&mut caller), arguments, results)
                        .map_err(|error| Error::new(error.to_string()))
                },
            )?;
        }
    }
    let instance = linker.instantiate_and_start(&mut store, &module)?;
    Ok((store, instance))
}

/// What the constructors, `main` and the destructors print. `main` must return zero.
pub fn run(bytes: &[u8]) -> Result<String> {
    let (mut store, instance) = instantiate(bytes)?;
    if let Some(initialize) = instance.get_func(&store, "_initialize") {
        initialize.call(&mut store, &[], &mut [])?;
    }
    let status = instance
        .get_typed_func::<(i32, i32), i32>(&store, "main")?
        .call(&mut store, (0, 0))?;
    ensure!(status == 0, "`main` returned {status}");
    while let Some((slot, argument)) = store.data_mut().at_exit.pop() {
        let table = instance
            .get_table(&store, "__indirect_function_table")
            .context("the table is not exported")?;
        let entry = table
            .get(&store, slot.into())
            .context("a destructor is not in the table")?;
        let callback = **entry.unwrap_func().val().context("a destructor is null")?;
        callback.call(&mut store, &[Val::I32(argument as i32)], &mut [])?;
    }
    Ok(store.into_data().output)
}
