//! Places an image in this process, bound to the host's C library. No page is ever writable and executable at once.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use dagling_targets::text::{GlobalId, Linkage};
use memmap2::MmapMut;
use object::elf;

use crate::image::{Image, Referent, Relocation, Section};

const PAGE: usize = 4096;
const SLOT_BYTES: usize = 8;
/// `jmp *slot(%rip)`, padded.
const STUB: [u8; 8] = [0xFF, 0x25, 0, 0, 0, 0, 0xCC, 0xCC];
/// Where the routines are that the C library lacks. One that is absent matters only if a symbol then is.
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

/// The table of addresses, and a stub that jumps through each of its slots.
struct Indirections {
    numbers: HashMap<Referent, usize>,
    stubs: usize,
    slots: usize,
}

impl<'i, 's> Loaded<'i, 's> {
    pub fn new(image: &'i Image<'s>) -> Result<Self> {
        let mut numbers = HashMap::new();
        for relocation in image.sections.iter().flat_map(|section| &section.relocations) {
            if let Referent::Global(id) = relocation.referent {
                let (is_thread_local, name) = (image.module.globals[id.index()].is_thread_local, image.name_of(id));
                ensure!(!is_thread_local, "`{name}` is thread-local, which only `dagling compile` supports");
            }
            let next = numbers.len();
            numbers.entry(relocation.referent).or_insert(next);
        }
        let alignment = image.sections.iter().map(|section| section.alignment as usize).fold(PAGE, usize::max);
        let mut starts = vec![0; image.sections.len()];
        let mut end = 0usize;
        let mut segment = |protection: c_int, reserved: usize| {
            let start = end.next_multiple_of(PAGE);
            end = start + reserved;
            for (section, place) in image.sections.iter().zip(&mut starts) {
                if protection_of(section) == protection {
                    *place = end.next_multiple_of(section.alignment as usize);
                    end = *place + section.size as usize;
                }
            }
            start..end
        };
        let code = segment(libc::PROT_READ | libc::PROT_EXEC, numbers.len() * STUB.len());
        let constants = segment(libc::PROT_READ, numbers.len() * SLOT_BYTES);
        segment(libc::PROT_READ | libc::PROT_WRITE, 0);

        let memory = MmapMut::map_anon(end + alignment).context("out of memory for the program")?;
        let bias = memory.as_ptr().addr().wrapping_neg() % alignment;
        starts.iter_mut().for_each(|start| *start += bias);
        let mut loaded = Self { image, memory, starts };
        loaded.fill(&Indirections { numbers, stubs: bias + code.start, slots: bias + constants.start })?;
        loaded.protect(bias + code.start..bias + code.end, libc::PROT_READ | libc::PROT_EXEC)?;
        loaded.protect(bias + constants.start..bias + constants.end, libc::PROT_READ)?;
        Ok(loaded)
    }

    /// The address of the function or variable that the module defines as `name`.
    pub fn find(&self, name: &str) -> Option<*const c_void> {
        let index = self.image.module.globals.iter().position(|global| global.name == name.as_bytes())?;
        self.defined(GlobalId(index as u32)).map(std::ptr::with_exposed_provenance)
    }

    /// Runs the constructors and `main`, and ends the process as C's `exit` does.
    ///
    /// # Safety
    /// The program can do anything that a C program can.
    pub unsafe fn run(self, arguments: &[CString]) -> Result<std::convert::Infallible> {
        let main = self.find("main").context("the module does not define `main`")?;
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).chain([std::ptr::null()]).collect();
        // SAFETY: each address is that of a compiled function, which ignores any arguments that it does not take. The
        // memory stays mapped, since `exit` does not return. The caller vouches for what the functions do.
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
                libc::atexit(std::mem::transmute::<*const c_void, extern "C" fn()>(destructor));
            }
            for constructor in
                [elf::SHT_PREINIT_ARRAY, elf::SHT_INIT_ARRAY].map(|kind| self.functions_in(kind)).concat()
            {
                call(constructor);
            }
            libc::exit(call(main))
        }
    }

    /// The entries of the sections of `kind`, by priority.
    fn functions_in(&self, kind: u32) -> Vec<*const c_void> {
        let mut arrays: Vec<_> =
            self.image.sections.iter().zip(&self.starts).filter(|(array, _)| array.kind == kind).collect();
        let priority = |name: &[u8]| String::from_utf8_lossy(name).rsplit('.').next()?.parse::<u32>().ok();
        arrays.sort_by_key(|(array, _)| priority(&array.name).unwrap_or(u32::MAX));
        let entries =
            arrays.iter().flat_map(|&(array, &start)| self.memory[start..][..array.size as usize].as_chunks().0);
        entries.map(|&entry| std::ptr::with_exposed_provenance(usize::from_le_bytes(entry))).collect()
    }

    fn base(&self) -> usize {
        self.memory.as_ptr().expose_provenance()
    }

    fn defined(&self, id: GlobalId) -> Option<usize> {
        let place = self.image.placements[id.index()]?;
        Some((self.base() + self.starts[place.section.0]).wrapping_add(place.offset as usize))
    }

    fn address_of(&self, referent: Referent) -> Result<usize> {
        let (name, is_optional) = match referent {
            Referent::Section(section) => return Ok(self.base() + self.starts[section.0]),
            Referent::Global(id) if let Some(address) = self.defined(id) => return Ok(address),
            Referent::Global(id) => {
                let global = &self.image.module.globals[id.index()];
                (CString::new(global.name)?, global.linkage == Linkage::Weak)
            }
            Referent::Runtime(routine) => (CString::new(routine.to_string())?, false),
        };
        let address = if name == c"__dso_handle" { self.base() } else { host_symbol(&name) };
        ensure!(
            address != 0 || is_optional,
            "`{}` is defined neither in the module nor in the C library",
            name.to_string_lossy()
        );
        Ok(address)
    }

    fn fill(&mut self, indirections: &Indirections) -> Result<()> {
        for library in LIBRARIES {
            // SAFETY: the name is a C string, and these system libraries are safe to load at any time.
            unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL) };
        }
        let mut addresses = vec![None; indirections.numbers.len()];
        for (index, section) in self.image.sections.iter().enumerate() {
            let start = self.starts[index];
            self.write(start, &section.bytes);
            for relocation in &section.relocations {
                let number = indirections.numbers[&relocation.referent];
                let (stub, slot) = (indirections.stubs + number * STUB.len(), indirections.slots + number * SLOT_BYTES);
                let address = match addresses[number] {
                    Some(address) => address,
                    None => self.add_indirection(relocation.referent, stub, slot)?,
                };
                addresses[number] = Some(address);
                self.apply(start + relocation.offset as usize, relocation, address, stub, slot)?;
            }
        }
        Ok(())
    }

    fn add_indirection(&mut self, referent: Referent, stub: usize, slot: usize) -> Result<usize> {
        let address = self.address_of(referent)?;
        let distance = i32::try_from(slot - (stub + 6)).context("the program's code passes the limit of 2 GiB")?;
        self.write(slot, &address.to_le_bytes());
        self.write(stub, &STUB);
        self.write(stub + 2, &distance.to_le_bytes());
        Ok(address)
    }

    fn apply(&mut self, site: usize, relocation: &Relocation, address: usize, stub: usize, slot: usize) -> Result<()> {
        let base = self.base();
        let absolute = |target: usize| (target as i64).wrapping_add(relocation.addend);
        let relative = |target: usize| absolute(target).wrapping_sub((base + site) as i64);
        let near = |target: usize| i32::try_from(relative(target)).ok();
        let distance = match relocation.kind {
            elf::R_X86_64_64 | elf::R_X86_64_PC64 => {
                let value = if relocation.kind == elf::R_X86_64_64 { absolute(address) } else { relative(address) };
                self.write(site, &value.to_le_bytes());
                return Ok(());
            }
            elf::R_X86_64_PC32 => near(address),
            elf::R_X86_64_PLT32 => near(address).or(near(base + stub)),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => near(base + slot),
            kind => bail!("only `dagling compile` supports relocations of type {kind}"),
        };
        self.write(site, &distance.context("an address is more than 2 GiB from its use")?.to_le_bytes());
        Ok(())
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) {
        self.memory[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn protect(&mut self, range: Range<usize>, protection: c_int) -> Result<()> {
        let pages = &mut self.memory[range];
        // SAFETY: the range starts a page of our own mapping, no other segment shares its last page, and nothing
        // writes to it again.
        let status = unsafe { libc::mprotect(pages.as_mut_ptr().cast(), pages.len(), protection) };
        ensure!(status == 0, "cannot protect the program's memory: {}", std::io::Error::last_os_error());
        Ok(())
    }
}

fn protection_of(section: &Section<'_>) -> c_int {
    match section.flags {
        flags if flags & elf::SHF_EXECINSTR != 0 => libc::PROT_READ | libc::PROT_EXEC,
        flags if flags & elf::SHF_WRITE != 0 && !section.name.starts_with(b".data.rel.ro") => {
            libc::PROT_READ | libc::PROT_WRITE
        }
        _ => libc::PROT_READ,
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
