//! Places an image in this process, bound to the host's C library. No page is ever writable and
//! executable at once.

mod thread_locals;

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use anyhow::{Context, Result, anyhow, ensure};
use dagling_llvm::GlobalId;
use dagling_targets::{Arena, ErrorKind, Mapping};
use object::elf;

use crate::image::{EH_FRAME, Image, Referent};
use crate::install;
use thread_locals::HostThreadLocals;

/// The libraries with routines that the C library lacks. It is no error if one of them is missing,
/// unless the program needs a symbol from it.
const LIBRARIES: [&CStr; 3] = [c"libm.so.6", c"libgcc_s.so.1", c"libatomic.so.1"];
/// The same for C++. It takes long to open, so that is done only if a name starts as one of its own do.
const CXX_LIBRARY: (&CStr, [&str; 4]) = (
    c"libstdc++.so.6",
    ["_Z", "__cxa_", "__gxx_", "__dynamic_cast"],
);

type Main = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

unsafe extern "C" {
    static environ: *const *const c_char;
    fn __register_frame(entries: *const c_void);
    fn __deregister_frame(entries: *const c_void);
}

/// The start of an `.eh_frame` that the unwinder knows of, for as long as this lasts.
struct RegisteredFrames(usize);

impl Drop for RegisteredFrames {
    fn drop(&mut self) {
        // SAFETY: it was registered, and is still mapped.
        unsafe { __deregister_frame(std::ptr::with_exposed_provenance(self.0)) }
    }
}

/// An image in memory.
pub struct Loaded<'i, 's> {
    image: &'i Image<'s>,
    /// It comes before the mapping, so that it is dropped first.
    _frames: Option<RegisteredFrames>,
    _mapping: Mapping,
    _thread_locals: HostThreadLocals,
    /// The address of each section.
    starts: Vec<usize>,
}

impl<'i, 's> Loaded<'i, 's> {
    pub fn new(image: &'i Image<'s>) -> Result<Self> {
        let (cxx_library, prefixes) = CXX_LIBRARY;
        let mut names = image.module.globals.iter().map(|global| global.name);
        let is_cxx = names.any(|name| {
            prefixes
                .iter()
                .any(|prefix| name.starts_with(prefix.as_bytes()))
        });
        for library in LIBRARIES.into_iter().chain(is_cxx.then_some(cxx_library)) {
            // SAFETY: the name is a C string, and these system libraries are safe to load at any
            // time.
            unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
        }
        let thread_locals = HostThreadLocals::new(image)?;
        let mut bookkeeping = Box::new_uninit_slice(install::arena_bytes(image));
        let mut arena = Arena::new(&mut bookkeeping);
        let mut installer = install::gather(image, &mut arena)?;
        // Its address stands for the program where C++ registers destructors, and must be near.
        if let Some(Referent::Global(id)) = image.global_named("__dso_handle")
            && image.placements[id.index()].is_none()
        {
            installer.constant(install::symbol(id.index())?, &[0], 1);
        }
        let mut latest = CString::default();
        let installed = Mapping::install(installer, |import| {
            latest = CString::new(install::name_of(image, import)).ok()?;
            let found = thread_locals.stand_in(&latest);
            Some(found.unwrap_or_else(|| host_symbol(&latest)) as u64).filter(|&found| found != 0)
        });
        let (mapping, installed) = installed.map_err(|error| match error.kind() {
            ErrorKind::Unresolved => {
                anyhow!(
                    "`{}` is defined neither in the module nor in the C library",
                    latest.to_string_lossy()
                )
            }
            _ => error.into(),
        })?;
        let starts: Vec<_> = install::section_addresses(image, &installed)
            .map(|address| address as usize)
            .collect();
        let frames = image
            .sections
            .iter()
            .position(|section| section.name == EH_FRAME && image.module.wants_unwind_rules);
        let frames = frames.map(|section| {
            // SAFETY: the section holds whole entries and an empty one after them, and stays mapped
            // until it is deregistered.
            unsafe { __register_frame(std::ptr::with_exposed_provenance(starts[section])) };
            RegisteredFrames(starts[section])
        });
        Ok(Self {
            image,
            _frames: frames,
            _mapping: mapping,
            _thread_locals: thread_locals,
            starts,
        })
    }

    /// The address of the function or variable that the module defines as `name`.
    pub fn find(&self, name: &str) -> Option<*const c_void> {
        let index = self
            .image
            .module
            .globals
            .iter()
            .position(|global| global.name == name.as_bytes())?;
        self.address_of(GlobalId(index as u32))
    }

    /// Nothing for a global that the module only declares.
    pub fn address_of(&self, id: GlobalId) -> Option<*const c_void> {
        let place = self.image.placements[id.index()]?;
        let address = self.starts[place.section.0].wrapping_add(place.offset as usize);
        Some(std::ptr::with_exposed_provenance(address))
    }

    /// Runs the constructors and `main`, and ends the process as C's `exit` does.
    ///
    /// # Safety
    /// The program can do anything that a C program can.
    pub unsafe fn run(self, arguments: &[CString]) -> Result<std::convert::Infallible> {
        let main = self
            .find("main")
            .context("the module does not define `main`")?;
        let module = &self.image.module;
        ensure!(
            module
                .globals
                .iter()
                .any(|global| global.name == b"main" && module.is_code(global)),
            "`main` is not a function"
        );
        let pointers: Vec<_> = arguments
            .iter()
            .map(|argument| argument.as_ptr())
            .chain([std::ptr::null()])
            .collect();
        // SAFETY: each address is that of a compiled function, which ignores any arguments that it
        // does not take. The memory stays mapped, since `exit` does not return. The caller vouches
        // for what the functions do.
        unsafe {
            let call = |function: *const c_void| {
                std::mem::transmute::<*const c_void, Main>(function)(
                    arguments.len() as c_int,
                    pointers.as_ptr(),
                    environ,
                )
            };
            // Rust's runtime ignores this signal, which a C program expects to end it.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            for destructor in self.functions_in(elf::SHT_FINI_ARRAY) {
                libc::atexit(std::mem::transmute::<*const c_void, extern "C" fn()>(
                    destructor,
                ));
            }
            for constructor in [elf::SHT_PREINIT_ARRAY, elf::SHT_INIT_ARRAY]
                .map(|kind| self.functions_in(kind))
                .concat()
            {
                call(constructor);
            }
            libc::exit(call(main))
        }
    }

    /// The entries of the sections of `kind`, by priority.
    fn functions_in(&self, kind: u32) -> Vec<*const c_void> {
        let mut arrays: Vec<_> = self
            .image
            .sections
            .iter()
            .zip(&self.starts)
            .filter(|(array, _)| array.kind == kind)
            .collect();
        let priority = |name: &[u8]| {
            String::from_utf8_lossy(name)
                .rsplit('.')
                .next()?
                .parse::<u32>()
                .ok()
        };
        arrays.sort_by_key(|(array, _)| priority(&array.name).unwrap_or(u32::MAX));
        let entries = arrays.iter().flat_map(|&(array, &start)| {
            let first = std::ptr::with_exposed_provenance::<*const c_void>(start);
            // SAFETY: each entry lies within its section, which is mapped and readable.
            let entry = move |index| unsafe { first.add(index).read_unaligned() };
            (0..array.size as usize / size_of::<usize>()).map(entry)
        });
        entries.collect()
    }
}

/// The address of `name` in this process; zero if there is none.
pub fn host_symbol(name: &CStr) -> usize {
    match name.to_bytes() {
        // glibc links these into each program, and does not export them.
        b"atexit" => libc::atexit as *const c_void,
        b"pthread_atfork" => libc::pthread_atfork as *const c_void,
        // SAFETY: the name is a C string.
        _ => unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) },
    }
    .expose_provenance()
}
