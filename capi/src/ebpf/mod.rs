//! Loading an eBPF program, and building its function.

mod run;

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;

use dagling_ebpf::{
    ArrayMaps, Config, Data, Error, Import, Object, Program, Reference, Region, SIGNATURE,
};
use dagling_targets::Builder;

use crate::compiler::DaglingCompiler;
use crate::handle::{Kind, Marked, Memory, slice, slice_mut, text};
use crate::status::{DaglingStatus, Failure, NULL, Result, invalid, report};
use crate::string::write_string;

/// One checked eBPF program, with its data and its array maps. This and each `dagling_ebpf_`
/// function need the feature `ebpf`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct DaglingEbpf(*mut DaglingEbpfState);

pub struct DaglingEbpfState {
    _opaque: [u8; 0],
}

/// What a program asks the host for.
#[repr(u32)]
pub enum DaglingEbpfImportKind {
    /// The address of an `extern` variable, by its name, or in raw instructions by its number.
    Variable,
    /// The helper's number for an `extern` function, by its name.
    Function,
    /// The handle of a map, by its file descriptor.
    MapByDescriptor,
    /// The address of that map's first value.
    ValueByDescriptor,
    /// The handle of a map, by its index. An object also gives its name.
    MapByIndex,
    /// The address of that map's first value.
    ValueByIndex,
    /// The handle of an instruction, by its number.
    Code,
}

/// One thing that a program asks the host for.
#[repr(C)]
pub struct DaglingEbpfImport {
    /// A `DaglingEbpfImportKind`.
    pub kind: u32,
    pub number: u32,
    pub name: *const c_char,
    /// The length of the name, which is zero if there is none.
    pub name_size: usize,
}

/// What to load.
#[repr(C)]
pub struct DaglingEbpfSource {
    /// Raw instructions, or an ELF object. Only `dagling_ebpf_variable` reads them after loading.
    pub bytes: *const c_void,
    pub size: usize,
    /// The program of an object, or null for its first.
    pub name: *const c_char,
    /// Stores the value of an import and returns true, or returns false. It may be null. An address
    /// must come from `dagling_ebpf_region_address`.
    pub resolve: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            import: *const DaglingEbpfImport,
            value: *mut u64,
        ) -> bool,
    >,
    pub context: *mut c_void,
    /// `resolve` is asked for an object's maps, and your helpers serve them. Otherwise they must be
    /// arrays, which the library keeps and serves as helpers 1 to 3.
    pub has_own_maps: bool,
    /// Nothing else touches the regions during a run, so atomic operations become plain ones.
    pub is_single_threaded: bool,
    /// Null, or 16 secret, random bytes with which to blind constants. It needs the feature `blinding`.
    pub blinding_key: *const u8,
}

struct Loaded {
    program: Program<'static>,
    config: Config,
    /// The object's bytes, and its data.
    object: Option<(*const [u8], Data<'static>)>,
    maps: Option<ArrayMaps<'static>>,
    scratch: &'static mut [MaybeUninit<u8>],
}

struct Ebpf(Result<Loaded, Error>);

impl Kind for Ebpf {
    /// cbindgen:ignore
    const MARK: usize = 0xDA61_EB9F;
}

/// `error` without its details, which `dagling_ebpf_error` gives.
fn failure_of(error: &Error) -> Failure {
    match error {
        Error::Compiler(error) => (*error).into(),
        Error::TooSmall(_) => Failure::Own(DaglingStatus::OutOfMemory, "out of memory"),
        _ => invalid("the eBPF program is refused"),
    }
}

impl DaglingEbpf {
    fn open<'h>(self) -> Result<&'h mut Ebpf> {
        // SAFETY: this is the header's contract, and no function opens a handle twice.
        Ok(&mut unsafe { Marked::<Ebpf>::open(self.0.cast()) }?.state)
    }

    fn loaded<'h>(self) -> Result<&'h mut Loaded> {
        self.open()?.0.as_mut().map_err(|error| failure_of(error))
    }
}

impl DaglingEbpfSource {
    fn ask(&self, kind: DaglingEbpfImportKind, number: u32, name: &str) -> Option<u64> {
        let import = DaglingEbpfImport {
            kind: kind as u32,
            number,
            name: name.as_ptr().cast(),
            name_size: name.len(),
        };
        let mut value = 0;
        // SAFETY: the caller of `dagling_ebpf_load` vouches for its callback.
        unsafe { self.resolve?(self.context, &import, &mut value) }.then_some(value)
    }

    fn resolve_reference(&self, reference: Reference) -> Option<u64> {
        use DaglingEbpfImportKind as Kind;
        let (kind, number) = match reference {
            Reference::MapByDescriptor(number) => (Kind::MapByDescriptor, number),
            Reference::ValueByDescriptor(number) => (Kind::ValueByDescriptor, number),
            Reference::MapByIndex(number) => (Kind::MapByIndex, number),
            Reference::ValueByIndex(number) => (Kind::ValueByIndex, number),
            Reference::Variable(number) => (Kind::Variable, number),
            Reference::Code(number) => (Kind::Code, number),
            _ => return None,
        };
        self.ask(kind, number, "")
    }

    fn resolve_import(&self, import: Import<'_>) -> Option<u64> {
        use DaglingEbpfImportKind as Kind;
        match import {
            Import::Variable(name) => self.ask(Kind::Variable, 0, name),
            Import::Function(name) => self.ask(Kind::Function, 0, name),
            Import::Map { index, name } if self.has_own_maps => {
                self.ask(Kind::MapByIndex, index as u32, name)
            }
            _ => ArrayMaps::resolve(import),
        }
    }

    /// # Safety
    /// The key is null, or has 16 bytes.
    unsafe fn config(&self) -> Result<Config> {
        let mut config = Config::default();
        config.is_single_threaded = self.is_single_threaded;
        // SAFETY: our caller vouches for the key.
        match unsafe { self.blinding_key.cast::<[u8; 16]>().as_ref() } {
            None => {}
            #[cfg(feature = "blinding")]
            Some(&key) => config.blinding_key = Some(key),
            #[cfg(not(feature = "blinding"))]
            Some(_) => return Err(crate::status::LACKING_FEATURE),
        }
        Ok(config)
    }

    fn load(
        &self,
        bytes: &[u8],
        name: Option<&str>,
        config: Config,
        mut memory: Memory,
    ) -> Result<Loaded, Error> {
        let mut take = |len| memory.take_zeros(len).ok_or(Error::TooSmall("the memory"));
        let buffer = take(bytes.len())?;
        let mut maps = None;
        let (program, object) = if Object::is_elf(bytes) {
            let object = Object::parse(bytes)?;
            let name = name
                .or_else(|| object.programs().next())
                .unwrap_or_default();
            let program = object.link(name, buffer, |import| self.resolve_import(import))?;
            let data = object.load_data(&mut take(object.data_bytes())?)?;
            if !self.has_own_maps && object.maps().next().is_some() {
                let storage = &mut take(ArrayMaps::bytes_for(&object)?)?;
                maps = Some(ArrayMaps::new(&object, storage)?);
            }
            (program, Some((&raw const *bytes, data)))
        } else {
            buffer.copy_from_slice(bytes);
            (
                Program::link(buffer, |each| self.resolve_reference(each))?,
                None,
            )
        };
        Ok(Loaded {
            program,
            config,
            object,
            maps,
            scratch: memory.into_rest(),
        })
    }
}

/// Checks and links a program in the `size` bytes at `memory`. They must hold its state, a copy of
/// the source, its data, its array maps, and for building at most 64 bytes for each instruction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_ebpf_load(
    memory: *mut c_void,
    size: usize,
    source: Option<&DaglingEbpfSource>,
    ebpf: Option<&mut MaybeUninit<DaglingEbpf>>,
) -> DaglingStatus {
    let load = || {
        let ebpf = ebpf.ok_or(NULL)?.write(DaglingEbpf(core::ptr::null_mut()));
        let source = source.ok_or(NULL)?;
        // SAFETY: the caller gives up the memory, and vouches for what the source points to.
        let (memory, bytes, name, config) = unsafe {
            (
                Memory::new(memory, size)?,
                slice(source.bytes.cast(), source.size)?,
                (!source.name.is_null())
                    .then(|| text(source.name))
                    .transpose()?,
                source.config()?,
            )
        };
        let make = |memory| Ok(Ebpf(source.load(bytes, name, config, memory)));
        ebpf.0 = Marked::create(memory, make)?.cast();
        ebpf.loaded().map(drop)
    };
    load().into()
}

/// Why loading failed, as for `dagling_compiler_error`. It names the instruction or the symbol.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_ebpf_error(
    ebpf: DaglingEbpf,
    message: *mut c_char,
    size: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the buffer.
    unsafe {
        let status = report(ebpf.loaded().map(drop), message, size);
        if let Ok(Ebpf(Err(error))) = ebpf.open() {
            write_string(slice_mut(message.cast(), size).unwrap_or_default(), error);
        }
        status
    }
}

/// Begins a function in `compiler`, and fills it with the program. Compile and install that as any
/// other, with `dagling_resolve_runtime`. A program can force a frame of any size, so refuse code whose
/// `frame_size` is more than your stack has room for.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_ebpf_build(
    ebpf: DaglingEbpf,
    compiler: DaglingCompiler,
) -> DaglingStatus {
    let fill = |b: &mut Builder<'_>| {
        let loaded = ebpf.loaded()?;
        let built = loaded.program.build(b, &loaded.config, loaded.scratch);
        built.map_err(|error| failure_of(&error))
    };
    let begun = compiler.begin(|arena| Ok(Builder::new(arena, &SIGNATURE)));
    begun.and_then(|()| compiler.build(fill)).into()
}

/// The memory of a compiler that is always enough for `dagling_compile_baseline`, with a program of
/// so many `instructions` that is not blinded. Usual programs take a small part of it.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_ebpf_memory_needed(instructions: usize) -> usize {
    dagling_ebpf::arena_bytes(instructions).saturating_add(crate::compiler::Compiler::OWN_BYTES)
}

/// The address by which a program knows the region at `position` in `DaglingEbpfRun.regions`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_ebpf_region_address(position: u8) -> u64 {
    // An object's constants and variables come first.
    Region::address(position.saturating_add(2))
}

/// Where the object's variable `name` is, or null. The source's bytes must still be as they were.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_ebpf_variable(
    ebpf: DaglingEbpf,
    name: *const c_char,
) -> *mut c_void {
    let find = || {
        let (bytes, data) = ebpf.loaded().ok()?.object?;
        // SAFETY: the caller vouches for the source and the name.
        let (bytes, name) = unsafe { (&*bytes, text(name).ok()?) };
        data.variables
            .get(Object::parse(bytes).ok()?.variable(name)?)
    };
    find().map_or(core::ptr::null_mut(), |cells| {
        cells.as_ptr().cast_mut().cast()
    })
}

/// Where the value at `key` of the array map at `index` is, or null.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_ebpf_map_value(ebpf: DaglingEbpf, index: usize, key: u32) -> *mut c_void {
    let find = || ebpf.loaded().ok()?.maps.as_ref()?.value(index, key);
    find().map_or(core::ptr::null_mut(), |cells| {
        cells.as_ptr().cast_mut().cast()
    })
}
