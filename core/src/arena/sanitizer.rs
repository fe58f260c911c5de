//! Tells AddressSanitizer which bytes of an arena are freed. To it, the whole buffer is otherwise
//! one live object.
//!
//! This takes `--cfg dagling_address_sanitizer` beside `-Zsanitizer=address`. Without it, these
//! functions do nothing.

#[cfg(dagling_address_sanitizer)]
unsafe extern "C" {
    // SAFETY: these are the sanitizer's signatures. They change only its own tables.
    safe fn __asan_poison_memory_region(start: *const u8, bytes: usize);
    safe fn __asan_unpoison_memory_region(start: *const u8, bytes: usize);
    #[cfg(test)]
    pub(super) safe fn __asan_address_is_poisoned(address: *const u8) -> core::ffi::c_int;
}

/// Makes any access to these bytes an error.
#[inline(always)]
pub(super) fn forbid(_start: *const u8, _bytes: usize) {
    #[cfg(dagling_address_sanitizer)]
    __asan_poison_memory_region(_start, _bytes);
}

#[inline(always)]
pub(super) fn allow(_start: *const u8, _bytes: usize) {
    #[cfg(dagling_address_sanitizer)]
    __asan_unpoison_memory_region(_start, _bytes);
}

/// The buffer goes back to its owner.
#[cfg(dagling_address_sanitizer)]
impl Drop for super::Arena<'_> {
    fn drop(&mut self) {
        allow(self.bounds.base.as_ptr(), self.bounds.size);
    }
}
