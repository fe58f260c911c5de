use super::*;
use crate::error::ErrorKind;

#[repr(align(8))]
struct Buffer([MaybeUninit<u8>; 8192]);

fn buffer() -> Buffer {
    Buffer([MaybeUninit::uninit(); 8192])
}

#[test]
fn the_peak_is_the_least_size_that_serves() {
    let work = |region: Region<'_>| {
        region.filled(3, 0u8)?;
        region.scratch(|scratch| scratch.filled(100, 0u32).map(drop))?;
        region.filled(10, 0u64).map(drop)
    };
    let mut memory = buffer();
    let mut arena = Arena::new(&mut memory.0);
    work(arena.reset()).unwrap();
    assert_eq!({ arena }.peak(), 408);
    assert!(work(Arena::new(&mut memory.0[..408]).reset()).is_ok());
    assert_eq!(
        work(Arena::new(&mut memory.0[..407]).reset()),
        Err(OUT_OF_MEMORY)
    );
    assert_eq!(
        work(Arena::new(&mut memory.0[1..3]).reset()),
        Err(OUT_OF_MEMORY)
    );
}

#[test]
fn a_covered_scope_cannot_allocate() {
    let mut memory = buffer();
    let mut arena = Arena::new(&mut memory.0);
    let outer = arena.reset();
    let fault = outer.nested(|_| outer.boxed(1u8).unwrap_err());
    assert_eq!(fault.0.0, ErrorKind::Internal);
    assert_eq!(*outer.boxed(2u8).unwrap(), 2);
}

#[test]
fn the_last_vector_grows_in_place() {
    let mut memory = buffer();
    let mut arena = Arena::new(&mut memory.0);
    let mut vec = Vec::new(arena.reset());
    (0..2000u32).try_for_each(|item| vec.push(item)).unwrap();
    assert!(vec.iter().copied().eq(0..2000));
    assert!(arena.peak() < 8000 + 128);
}

#[test]
fn containers_grow_side_by_side() {
    let mut memory = buffer();
    let mut arena = Arena::new(&mut memory.0);
    let region = arena.reset();
    let mut vec = Vec::new(region);
    let mut list = List::new(region);
    let mut pool = Pool::new(region);
    for len in 0..70u16 {
        vec.push(pool.filled(len as usize, len as u8).unwrap())
            .unwrap();
        list.push(len).unwrap();
    }
    for (len, &span) in list.iter().zip(vec.iter()) {
        assert_eq!(pool[span], [len as u8; 70][..len as usize]);
    }
}

#[test]
fn a_freed_end_serves_again_and_leaves_the_other_alone() {
    let mut memory = buffer();
    let mut arena = Arena::new(&mut memory.0);
    let (high, low) = arena.reset_for_function();
    let kept = low.filled(1000, 7u8).unwrap();
    high.filled(7000, 1u8).unwrap();
    assert_eq!(low.filled(7000, 2u8), Err(OUT_OF_MEMORY));
    // SAFETY: the slice from this region is not kept.
    unsafe { high.free_all() };
    assert_eq!(*low.filled(7000, 2u8).unwrap(), [2; 7000]);
    assert_eq!(*kept, [7; 1000]);
}

#[test]
#[cfg(dagling_address_sanitizer)]
fn the_sanitizer_knows_what_is_freed() {
    let is_forbidden = |address| sanitizer::__asan_address_is_poisoned(address) != 0;
    let mut memory = buffer();
    let mut arena = Arena::new(&mut memory.0);
    let region = arena.reset();
    let passing = region.nested(|inner| inner.filled(8, 0u8).unwrap().as_ptr());
    assert!(is_forbidden(passing));
    assert_eq!(region.filled(8, 0u8).unwrap().as_ptr(), passing);
    assert!(!is_forbidden(passing));
}

#[test]
fn a_map_finds_each_key_at_its_position() {
    let mut memory = buffer();
    let mut arena = Arena::new(&mut memory.0);
    let mut map = Map::new(arena.reset());
    let key = |number: u32| [number % 4, number / 4 * 1_000_003];
    for number in (0..300).chain(0..300) {
        assert_eq!(map.intern(key(number), !number), Ok(number));
    }
    assert!(
        (0..400).all(|number| map.get(key(number)).copied() == (number < 300).then_some(!number))
    );
}
