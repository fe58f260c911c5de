//! The world of an interpreted program: its stack, its calls, and what it may not do.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::CString;
use std::fmt::Display;
use std::io::Write;
use std::ptr;

use anyhow::{Context, Result};
use dagling_llvm::{GlobalId, Linkage};
use dagling_targets::{Function, Host, Opcode, Signature, Stop, Symbol, Type, interpret};
use memmap2::MmapMut;

use super::bridges::{self, Outward, VA_LIST_BYTES, places, words};
use super::budget;
use crate::image::Image;
use crate::load::{Loaded, host_symbol};

/// No program has memory below this address.
const LOWEST_ADDRESS: u64 = 4096;

/// These would return twice into the interpreter, jump out of it, or run it on two stacks.
const REFUSED: &str = "setjmp _setjmp sigsetjmp __sigsetjmp vfork getcontext makecontext swapcontext \
    pthread_create thrd_create pthread_exit thrd_exit";

#[derive(Clone, Copy)]
enum Callee {
    Interpreted(GlobalId),
    Refused(&'static str),
}

#[derive(PartialEq, Eq, Hash)]
enum Bridge {
    Call {
        params: Vec<u64>,
        results: Vec<u64>,
        fixed_params: Option<usize>,
    },
    NextArgument(u32),
}

pub struct Machine<'m> {
    image: &'m Image<'m>,
    functions: Vec<Option<Function<'static>>>,
    /// For each global. Zero if it is nowhere.
    addresses: Vec<u64>,
    callees: HashMap<u64, Callee>,
    bridges: RefCell<HashMap<Bridge, Outward>>,
    stack: MmapMut,
    /// The top of the stack while native code runs, and nothing while the interpreter does.
    waiting_at: Cell<Option<u64>>,
    nested_calls: Cell<u32>,
    most_nested_calls: u32,
}

thread_local!(static MACHINE: Cell<*const ()> = const { Cell::new(ptr::null()) });

/// C's frames may lie between here and `main`, so an error cannot return there.
fn fail(message: impl Display) -> ! {
    // SAFETY: a null stream stands for all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
    _ = writeln!(std::io::stderr(), "error: {message:#}");
    // SAFETY: this only ends the process, and runs none of the program's handlers.
    unsafe { libc::_exit(1) }
}

/// Where native code calls an interpreted function.
///
/// # Safety
/// The lists have as many words as the signature of the function with this `number` asks for.
pub unsafe extern "C" fn enter(
    number: u32,
    arguments: *const u64,
    results: *mut u64,
    further: u64,
) {
    // SAFETY: the pointer is set only while `serve` borrows the machine, on this thread.
    let machine = unsafe { MACHINE.get().cast::<Machine<'_>>().as_ref() };
    let Some((machine, top)) =
        machine.and_then(|machine| Some((machine, machine.waiting_at.take()?)))
    else {
        fail(
            "the interpreter cannot run a function on another thread, or for a signal that interrupts it",
        );
    };
    let signature = machine.function(GlobalId(number)).signature();
    // SAFETY: the caller vouches for the lengths, and has filled both lists.
    let (arguments, results) = unsafe {
        (
            std::slice::from_raw_parts(arguments, words(signature.params)),
            std::slice::from_raw_parts_mut(results, words(signature.results)),
        )
    };
    machine.run(GlobalId(number), top, further, arguments, results);
    machine.waiting_at.set(Some(top));
}

impl<'m> Machine<'m> {
    pub fn new(
        image: &'m Image<'m>,
        loaded: &Loaded<'_, '_>,
        functions: Vec<Option<Function<'static>>>,
    ) -> Result<Self> {
        let outside = |name: &[u8]| CString::new(name).map_or(0, |name| host_symbol(&name) as u64);
        let stack = MmapMut::map_anon(budget::program_stack_bytes())
            .context("out of memory for the program's stack")?;
        let address = |(id, name): (GlobalId, &[u8])| match loaded.address_of(id) {
            Some(address) => address.expose_provenance() as u64,
            // It only has to differ from that of any library.
            None if name == b"__dso_handle" => stack.as_ptr().addr() as u64,
            None => outside(name),
        };
        let ids = (0..).map(GlobalId);
        let addresses: Vec<_> = ids
            .clone()
            .zip(image.module.globals.iter().map(|global| global.name))
            .map(address)
            .collect();
        let own = ids
            .zip(&addresses)
            .filter(|(id, _)| functions[id.index()].is_some());
        let refused = REFUSED
            .split(' ')
            .map(|name| (outside(name.as_bytes()), Callee::Refused(name)));
        let callees = refused
            .chain(own.map(|(id, &address)| (address, Callee::Interpreted(id))))
            .collect();
        let waiting_at = Cell::new(Some(stack.as_ptr_range().end.expose_provenance() as u64));
        Ok(Self {
            image,
            functions,
            addresses,
            callees,
            bridges: RefCell::default(),
            stack,
            waiting_at,
            nested_calls: Cell::new(0),
            most_nested_calls: budget::nested_calls(),
        })
    }

    /// Lets the native code that `work` runs call the module's functions.
    pub fn serve<T>(&self, work: impl FnOnce() -> T) -> T {
        MACHINE.set(ptr::from_ref(self).cast());
        let outcome = work();
        MACHINE.set(ptr::null());
        outcome
    }

    fn function(&self, id: GlobalId) -> &Function<'static> {
        self.functions[id.index()]
            .as_ref()
            .expect("only a defined function has an entry")
    }

    /// Runs a function, and then each that takes its place by a tail call.
    fn run(&self, id: GlobalId, top: u64, further: u64, arguments: &[u64], results: &mut [u64]) {
        let mut call = Call {
            machine: self,
            id,
            stack_pointer: top,
            further,
            successor: None,
        };
        if self.nested_calls.replace(self.nested_calls.get() + 1) == self.most_nested_calls {
            let limit = match self.most_nested_calls {
                calls @ ..1000 => calls.to_string(),
                calls => format!("{},{:03}", calls / 1000, calls % 1000),
            };
            call.fail(format_args!(
                "calls pass the interpreter's limit of {limit} at once"
            ));
        }
        let mut current = None::<Successor>;
        loop {
            let arguments = current
                .as_ref()
                .map_or(arguments, |successor| &successor.arguments);
            interpret(self.function(call.id), &mut call, arguments, results)
                .unwrap_or_else(|error| call.fail(error));
            let Some(successor) = call.successor.take() else {
                break;
            };
            call.id = current.insert(successor).id;
        }
        self.nested_calls.set(self.nested_calls.get() - 1);
    }
}

/// A tail call that waits for its caller to return.
struct Successor {
    id: GlobalId,
    arguments: Vec<u64>,
    /// The structs that it passes by value, whose places in the caller's frame are then free.
    _copies: Vec<Vec<u8>>,
}

/// One call that is under way.
struct Call<'c> {
    machine: &'c Machine<'c>,
    id: GlobalId,
    stack_pointer: u64,
    /// The address of a `va_list` with the further arguments.
    further: u64,
    successor: Option<Successor>,
}

impl Call<'_> {
    fn fail(&self, cause: impl Display) -> ! {
        fail(format_args!(
            "in `{:.100}`: {cause:#}",
            self.machine.image.name_of(self.id)
        ))
    }

    /// `address` as a pointer, unless it is null or the stack has overflowed.
    fn pointer(&self, address: u64) -> *mut u8 {
        if self.stack_pointer < self.machine.stack.as_ptr().addr() as u64 {
            self.fail(format_args!(
                "the stack passes the interpreter's limit of {} MiB",
                self.machine.stack.len() >> 20
            ));
        } else if address < LOWEST_ADDRESS {
            self.fail("undefined behaviour: a null pointer is used");
        }
        ptr::with_exposed_provenance_mut(address as usize)
    }

    /// The function at `callee`, if the interpreter can hand it the words of such a call as they
    /// are.
    fn interpreted(&self, callee: u64, signature: &Signature<'_>) -> Option<GlobalId> {
        match *self.machine.callees.get(&callee)? {
            Callee::Refused(name) => self.fail(format_args!(
                "the interpreter cannot call `{name}`; run without `--interpret`"
            )),
            Callee::Interpreted(id) => {
                let own = self.machine.function(id).signature();
                let is_alike = |one: &[_], other: &[_]| {
                    places(one)
                        .map(|each| each.0.ty())
                        .eq(places(other).map(|each| each.0.ty()))
                };
                let agrees = is_alike(own.params, signature.params)
                    && is_alike(own.results, signature.results);
                (agrees && own.fixed_params.is_none()).then_some(id)
            }
        }
    }

    fn cross(
        &self,
        key: Bridge,
        make: impl FnOnce() -> Result<Outward>,
        subject: u64,
        arguments: &[u64],
        results: &mut [u64],
    ) {
        let make = || make().unwrap_or_else(|error| self.fail(error));
        let bridge = *self
            .machine
            .bridges
            .borrow_mut()
            .entry(key)
            .or_insert_with(make);
        let subject = self.pointer(subject).addr() as u64;
        self.machine.waiting_at.set(Some(self.stack_pointer));
        // SAFETY: the bridge was made for lists of these lengths. The user vouches for what the
        // program calls.
        unsafe { bridge(subject, arguments.as_ptr(), results.as_mut_ptr()) };
        self.machine.waiting_at.set(None);
    }
}

impl Host for Call<'_> {
    fn address_of(&mut self, symbol: Symbol) -> Result<u64, Stop> {
        let id = GlobalId(symbol.index());
        let image = self.machine.image;
        let global = &image.module.globals[id.index()];
        let address = self.machine.addresses[id.index()];
        if global.is_thread_local {
            self.fail(format_args!(
                "`{}` is thread-local, which the interpreter does not support",
                image.name_of(id)
            ));
        } else if address == 0 && global.linkage != Linkage::Weak {
            self.fail(format_args!(
                "`{}` is defined neither in the module nor in the C library",
                image.name_of(id)
            ));
        }
        Ok(address)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        // SAFETY: the user vouches for the program's addresses, as for those of a compiled one.
        unsafe { ptr::copy(self.pointer(address), bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        // SAFETY: as for a read.
        unsafe { ptr::copy(bytes.as_ptr(), self.pointer(address), bytes.len()) };
        Ok(())
    }

    fn stack_pointer(&mut self) -> &mut u64 {
        &mut self.stack_pointer
    }

    fn call(
        &mut self,
        callee: u64,
        signature: &Signature<'_>,
        arguments: &[u64],
        results: &mut [u64],
    ) -> Result<(), Stop> {
        if let Some(id) = self.interpreted(callee, signature) {
            self.machine
                .run(id, self.stack_pointer, 0, arguments, results);
        } else {
            let [params, results_raw] = [signature.params, signature.results]
                .map(|list| list.iter().map(|param| param.raw()).collect());
            let key = Bridge::Call {
                params,
                results: results_raw,
                fixed_params: signature.fixed_params,
            };
            self.cross(key, || bridges::call(signature), callee, arguments, results);
        }
        Ok(())
    }

    fn defer_call(
        &mut self,
        callee: u64,
        signature: &Signature<'_>,
        arguments: &[u64],
    ) -> Result<bool, Stop> {
        let Some(id) = self.interpreted(callee, signature) else {
            return Ok(false);
        };
        let mut arguments = arguments.to_vec();
        let mut copies = vec![];
        for (param, place) in places(signature.params) {
            let Some((size, _)) = param.copied_bytes() else {
                continue;
            };
            let copy: &mut Vec<u8> = copies.push_mut(vec![0; size.max(1) as usize]);
            self.read(arguments[place], &mut copy[..size as usize])?;
            arguments[place] = copy.as_ptr().expose_provenance() as u64;
        }
        self.successor = Some(Successor {
            id,
            arguments,
            _copies: copies,
        });
        Ok(true)
    }

    fn perform(
        &mut self,
        opcode: Opcode,
        ty: Type,
        operands: &[u64],
        results: &mut [u64],
    ) -> Result<bool, Stop> {
        let mut list = [0; VA_LIST_BYTES];
        match opcode {
            Opcode::VaStart | Opcode::VaCopy => {
                self.read(operands.get(1).copied().unwrap_or(self.further), &mut list)?;
                self.write(operands[0], &list)?;
            }
            Opcode::VaArg => self.cross(
                Bridge::NextArgument(ty.raw()),
                || bridges::next_argument(ty),
                operands[0],
                &[],
                results,
            ),
            _ => return Ok(false),
        }
        Ok(true)
    }
}
