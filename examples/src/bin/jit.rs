//! Builds a loop in a static 16 KiB buffer, compiles it and calls it, and shows that dagling never
//! touched the heap. It flushes no cache, so it is for x86-64.

use std::alloc::{GlobalAlloc, Layout, System};
use std::error::Error;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use dagling_targets::{Arena, HOST, Level, Options, compile};
use memmap2::MmapMut;

const ARENA_BYTES: usize = 16 << 10;

static MEMORY: Mutex<[MaybeUninit<u8>; ARENA_BYTES]> =
    Mutex::new([MaybeUninit::uninit(); ARENA_BYTES]);
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: our caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: our caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut memory = MEMORY.lock()?;
    let mut arena = Arena::new(&mut *memory);
    for level in [Level::Fast, Level::Optimized] {
        let mut page = MmapMut::map_anon(4096)?;
        let before = ALLOCATIONS.load(Ordering::Relaxed);
        let function = dagling_examples::sum_of_squares(&mut arena)?;
        let code = compile(function, &HOST, &Options::new(level), &mut page)?;
        let allocations = ALLOCATIONS.load(Ordering::Relaxed) - before;
        assert_eq!(
            code.relocations().len(),
            0,
            "the code runs where it was written only if it names no address"
        );

        let code_bytes = code.text().len();
        let page = page.make_exec()?;
        let numbers = [1, -2, 3, 4];
        // SAFETY: the page starts with a function of this signature, which reads only the numbers
        // that it is given.
        let sum = unsafe {
            let sum_of_squares: extern "C" fn(*const i64, usize) -> i64 =
                std::mem::transmute(page.as_ptr());
            sum_of_squares(numbers.as_ptr(), numbers.len())
        };
        let peak = arena.peak();
        println!(
            "{level:?}: sum {sum}, {allocations} heap allocations, {peak} bytes of arena, {code_bytes} bytes of code"
        );
    }
    Ok(())
}
