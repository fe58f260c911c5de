//! Lets loaded code reach the thread-local variables of the host's libraries.
//!
//! That code finds every thread-local variable by giving its descriptor to `__emutls_get_address`. A
//! variable of the host gets a descriptor that holds its name, and a routine here takes the place of
//! libgcc's. It asks the dynamic loader, whose answer is the calling thread's copy.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_void};
use std::sync::LazyLock;

use anyhow::{Result, ensure};

use super::host_symbol;
use crate::image::{Image, Referent};

const ROUTINE: &CStr = c"__emutls_get_address";
/// The first word of any other descriptor is a size, which is never this large.
const OF_HOST: usize = usize::MAX;

#[repr(C)]
struct Descriptor {
    size: usize,
    name: CString,
}

/// The descriptors for one image, which must last as long as its code runs.
pub struct HostThreadLocals(Vec<Descriptor>);

impl HostThreadLocals {
    /// Fails if `image` uses a thread-local variable that no library of the process has.
    pub fn new(image: &Image<'_>) -> Result<Self> {
        let relocations = image.sections.iter().flat_map(|each| &each.relocations);
        let foreign = relocations.filter_map(|relocation| match relocation.referent {
            Referent::Global(id) if image.placements[id.index()].is_none() => {
                let global = &image.module.globals[id.index()];
                global.is_thread_local.then_some(global.name)
            }
            _ => None,
        });
        let describe = |name: &[u8]| {
            let name = CString::new(name)?;
            ensure!(
                image.module.emulates_thread_locals && host_symbol(&name) != 0,
                "the thread-local variable `{}` is defined neither in the module nor in the C library",
                name.to_string_lossy()
            );
            Ok(Descriptor {
                size: OF_HOST,
                name,
            })
        };
        let descriptors = BTreeSet::from_iter(foreign).into_iter().map(describe);
        descriptors.collect::<Result<_>>().map(Self)
    }

    /// The address that `name` is bound to in place of the host's own, if there is one.
    pub fn stand_in(&self, name: &CStr) -> Option<usize> {
        if name == ROUTINE && !self.0.is_empty() && *LIBGCC_ROUTINE != 0 {
            return Some((address_of as *const c_void).expose_provenance());
        }
        let descriptor = self.0.iter().find(|each| *each.name == *name)?;
        Some(std::ptr::from_ref(descriptor).expose_provenance())
    }
}

static LIBGCC_ROUTINE: LazyLock<usize> = LazyLock::new(|| host_symbol(ROUTINE));

/// # Safety
/// `descriptor` must be one of libgcc's, or a [`Descriptor`].
unsafe extern "C" fn address_of(descriptor: *mut usize) -> usize {
    type Routine = unsafe extern "C" fn(*mut usize) -> usize;
    // SAFETY: the first word tells the two kinds apart, and libgcc's routine has this signature.
    unsafe {
        if *descriptor == OF_HOST {
            return host_symbol(&(*descriptor.cast::<Descriptor>()).name);
        }
        let routine = std::ptr::with_exposed_provenance::<c_void>(*LIBGCC_ROUTINE);
        std::mem::transmute::<*const c_void, Routine>(routine)(descriptor)
    }
}
