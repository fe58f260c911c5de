//! Places an image in this process, bound to the host's C library. No page is ever writable and
//! executable at once.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use dagling_llvm::GlobalId;
use dagling_targets::{Arena, ErrorKind};
use memmap2::MmapMut;
use object::elf;

use crate::image::{Image, Referent};
use crate::install;

/// The libraries with routines that the C library lacks. It is no error if one of them is missing,
/// unless the program needs a symbol from it.
const LIBRARIES: [&CStr; 3] = [c"libm.so.6", c"libgcc_s.so.1", c"libatomic.so.1"];

type Main = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// An image in memory.
pub struct Loaded<'i, 's> {
    image: &'i Image<'s>,
    memory: MmapMut,
    /// The offset of each section.
    starts: Vec<usize>,
}

impl<'i, 's> Loaded<'i, 's> {
    pub fn new(image: &'i Image<'s>) -> Result<Self> {
        for relocation in image
            .sections
            .iter()
            .flat_map(|section| &section.relocations)
        {
            if let Referent::Global(id) = relocation.referent {
                let is_foreign = image.module.globals[id.index()].is_thread_local
                    && image.placements[id.index()].is_none();
                ensure!(
                    !is_foreign,
                    "the thread-local variable `{}` is not defined in the module",
                    image.name_of(id)
                );
            }
        }
        for library in LIBRARIES {
            // SAFETY: the name is a C string, and these system libraries are safe to load at any
            // time.
            unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
        }
        let mut bookkeeping = Box::new_uninit_slice(install::arena_bytes(image));
        let mut arena = Arena::new(&mut bookkeeping);
        let mut installer = install::gather(image, &mut arena)?;
        installer.assume_zeroed();
        let layout = installer.layout()?;
        let mut memory = MmapMut::map_anon(layout.size() + layout.align())
            .context("out of memory for the program")?;
        let base = memory.as_ptr().expose_provenance();
        let mut latest = CString::default();
        let installed = installer.install(&mut memory, base as u64, |import| {
            latest = CString::new(install::name_of(image, import)).ok()?;
            Some(if latest == c"__dso_handle" {
                base
            } else {
                host_symbol(&latest)
            } as u64)
            .filter(|&found| found != 0)
        });
        let installed = installed.map_err(|error| match error.kind() {
            ErrorKind::Unresolved => {
                anyhow!(
                    "`{}` is defined neither in the module nor in the C library",
                    latest.to_string_lossy()
                )
            }
            _ => error.into(),
        })?;

        let offsets = |range: Range<u64>| range.start as usize - base..range.end as usize - base;
        let starts = install::section_addresses(image, &installed)
            .map(|address| address as usize - base)
            .collect();
        let mut loaded = Self {
            image,
            memory,
            starts,
        };
        loaded.protect(offsets(installed.code()), libc::PROT_READ | libc::PROT_EXEC)?;
        loaded.protect(offsets(installed.constants()), libc::PROT_READ)?;
        Ok(loaded)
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
        Some(
            self.memory
                .as_ptr()
                .wrapping_add(self.starts[place.section.0])
                .wrapping_add(place.offset as usize)
                .cast(),
        )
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
        let entries = arrays
            .iter()
            .flat_map(|&(array, &start)| self.memory[start..][..array.size as usize].as_chunks().0);
        entries
            .map(|&entry| std::ptr::with_exposed_provenance(usize::from_le_bytes(entry)))
            .collect()
    }

    fn protect(&mut self, range: Range<usize>, protection: c_int) -> Result<()> {
        let pages = &mut self.memory[range];
        // SAFETY: the range starts a page of our own mapping, no other segment shares its last
        // page, and nothing writes to it again.
        let status = unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), protection) };
        ensure!(
            status == 0,
            "cannot protect the program's memory: {}",
            std::io::Error::last_os_error()
        );
        Ok(())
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
