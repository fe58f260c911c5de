//! Pages of this process that hold installed code. No page is ever writable and executable at once.

use core::fmt;
use core::ops::Range;

use dagling_core::{Error, Import, Installed, Installer, Phase, fault};
use region::{Allocation, Protection};

/// Pages from the operating system, which are unmapped when this is dropped.
pub struct Mapping(Allocation);

// SAFETY: the pages belong to the process and not to a thread, and `&self` gives no access to them.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps fresh pages, [installs](Installer::install) there, protects each part and flushes the
    /// instruction cache. The addresses in the [`Installed`] are ready to call for as long as the
    /// mapping lives.
    pub fn install<'a>(
        mut installer: Installer<'a>,
        resolve: impl FnMut(Import) -> Option<u64>,
    ) -> Result<(Self, Installed<'a>), Error> {
        installer.set_page_size(region::page::size() as u32);
        installer.assume_zeroed();
        let layout = installer.layout()?;
        // The mapping is aligned only to a page, so the installer may have to skip some.
        let mut mapping = Self::zeroed(layout.size() + layout.align())?;
        let address = mapping.addresses().start;
        let installed = installer.install(mapping.bytes(), address, resolve)?;
        mapping.protect(installed.code(), Protection::READ_EXECUTE)?;
        mapping.protect(installed.constants(), Protection::READ)?;
        flush(installed.code())?;
        Ok((mapping, installed))
    }

    /// Where the pages lie.
    pub fn addresses(&self) -> Range<u64> {
        let start = self.0.as_ptr::<u8>().expose_provenance() as u64;
        start..start + self.0.len() as u64
    }

    /// At least `bytes` writable zeros. Only the pages that are touched take memory.
    pub(super) fn zeroed(bytes: usize) -> Result<Self, Error> {
        let refused = fault!(OutOfMemory, "the operating system maps no more memory");
        region::alloc(bytes.max(1), Protection::READ_WRITE)
            .map(Self)
            .map_err(|_| refused.during(Phase::Install))
    }

    /// All the pages. This is only called before any is protected.
    pub(super) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the pages are ours, initialized and writable, and are borrowed with `self`.
        unsafe { core::slice::from_raw_parts_mut(self.0.as_mut_ptr(), self.0.len()) }
    }

    fn protect(&mut self, part: Range<u64>, protection: Protection) -> Result<(), Error> {
        if part.is_empty() {
            return Ok(());
        }
        let start = self.0.as_ptr::<u8>().with_addr(part.start as usize);
        let refused = fault!(Unsupported, "the operating system refuses to protect code");
        // SAFETY: the part starts a page of our own mapping, no other part shares its last page,
        // and nothing writes to it again.
        unsafe { region::protect(start, (part.end - part.start) as usize, protection) }
            .map_err(|_| refused.during(Phase::Install))
    }
}

core::cfg_select! {
    any(
        target_arch = "x86_64",
        all(target_arch = "aarch64", not(any(target_vendor = "apple", windows))),
        all(any(target_arch = "riscv32", target_arch = "riscv64"), target_os = "linux"),
    ) => {
        fn flush(code: Range<u64>) -> Result<(), Error> {
            // SAFETY: the range is within a mapping that was just made readable.
            unsafe { dagling_core::flush_instructions(code) };
            Ok(())
        }
    }
    _ => {
        fn flush(_code: Range<u64>) -> Result<(), Error> {
            Err(fault!(Unsupported, "dagling cannot flush this host's caches").during(Phase::Install))
        }
    }
}

impl fmt::Debug for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mapping").field(&self.addresses()).finish()
    }
}
