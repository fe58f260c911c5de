//! A hash table whose time does not depend on the luck of its hashes.
//!
//! The text chooses the keys, and can choose ones that share a hash. A secret seed would stop that,
//! but a `no_std` crate has no source of one. So a key is looked for in only a few slots, and one
//! that finds them all taken goes in an ordered tree. Ordinary keys almost never get there, and the
//! worst ones cost a logarithm each.
//!
//! Nothing is ever removed, so an empty slot among those of a key proves that the key is not in the
//! tree either.

use alloc::collections::BTreeMap;
use core::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::FxBuildHasher;

use bumpalo::Bump;
use bumpalo::collections::Vec;

const MOST_PROBES: usize = 12;
const LEAST_SLOTS: usize = 16;

#[derive(Clone, Copy)]
struct Slot {
    hash: u32,
    /// A position in `Map::entries`.
    entry: u32,
}

const EMPTY: Slot = Slot {
    hash: 0,
    entry: u32::MAX,
};

/// Where a key that is absent would go.
#[derive(Clone, Copy)]
enum Vacancy {
    Slot(usize),
    Overflow,
}

pub(super) struct Map<'s, K, V> {
    entries: Vec<'s, (K, V)>,
    /// None, or a power of two of them, of which at most half are taken.
    slots: Vec<'s, Slot>,
    /// The entries that have no slot, by the [`spelling`] of their keys.
    overflow: BTreeMap<alloc::vec::Vec<u8>, u32>,
}

impl<'s, K: Copy + Eq + Hash, V> Map<'s, K, V> {
    pub fn new(bump: &'s Bump) -> Self {
        Self {
            entries: Vec::new_in(bump),
            slots: Vec::new_in(bump),
            overflow: BTreeMap::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// In the order that their keys were first inserted.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.iter().map(|(_, value)| value)
    }

    /// Takes time in proportion to the entries, so the functions after a huge one do not each pay
    /// for its slots.
    pub fn clear(&mut self) {
        if self.slots.len() > 1024 + 16 * self.len() {
            self.slots.truncate(LEAST_SLOTS);
        }
        self.slots.fill(EMPTY);
        self.entries.clear();
        self.overflow.clear();
    }

    pub fn reserve(&mut self, entries: usize) {
        self.entries.reserve(entries);
        self.make_slots_for(self.len() + entries);
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.find(key, hash_of(key))
            .ok()
            .map(|entry| &self.entries[entry].1)
    }

    /// The key in the table that equals `key`, which may live for a shorter time.
    pub fn get_key<Q: Hash>(&self, key: &Q) -> Option<K>
    where
        K: PartialEq<Q>,
    {
        self.find(key, hash_of(key))
            .ok()
            .map(|entry| self.entries[entry].0)
    }

    /// Returns the value that `key` had.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V>
    where
        V: Copy,
    {
        let count = self.len();
        let earlier = core::mem::replace(self.get_or_insert_with(key, || value), value);
        (self.len() == count).then_some(earlier)
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        self.make_slots_for(self.len() + 1);
        let hash = hash_of(&key);
        let entry = self.find(&key, hash).unwrap_or_else(|vacancy| {
            self.entries.push((key, make()));
            self.occupy(vacancy, hash, self.len() - 1);
            self.len() - 1
        });
        &mut self.entries[entry].1
    }

    /// The position of `key` in `entries`.
    #[inline]
    fn find<Q: Hash>(&self, key: &Q, hash: u32) -> Result<usize, Vacancy>
    where
        K: PartialEq<Q>,
    {
        let mut position = hash as usize;
        for step in 1..=MOST_PROBES {
            position &= self.slots.len().wrapping_sub(1);
            match self.slots.get(position) {
                Some(slot) if slot.entry == EMPTY.entry => return Err(Vacancy::Slot(position)),
                Some(slot) if slot.hash == hash && self.entries[slot.entry as usize].0 == *key => {
                    return Ok(slot.entry as usize);
                }
                Some(_) => position += step,
                None => return Err(Vacancy::Overflow),
            }
        }
        self.overflow
            .get(&spelling(key))
            .map(|&entry| entry as usize)
            .ok_or(Vacancy::Overflow)
    }

    #[inline]
    fn occupy(&mut self, vacancy: Vacancy, hash: u32, entry: usize) {
        match vacancy {
            Vacancy::Slot(position) => {
                self.slots[position] = Slot {
                    hash,
                    entry: entry as u32,
                }
            }
            Vacancy::Overflow => {
                _ = self
                    .overflow
                    .insert(spelling(&self.entries[entry].0), entry as u32)
            }
        }
    }

    #[inline]
    fn make_slots_for(&mut self, entries: usize) {
        if 2 * entries > self.slots.len() {
            self.rehash((2 * entries).next_power_of_two().max(LEAST_SLOTS));
        }
    }

    #[cold]
    fn rehash(&mut self, slots: usize) {
        self.slots.clear();
        self.slots.resize(slots, EMPTY);
        self.overflow.clear();
        for entry in 0..self.len() {
            let key = self.entries[entry].0;
            let hash = hash_of(&key);
            if let Err(vacancy) = self.find(&key, hash) {
                self.occupy(vacancy, hash, entry);
            }
        }
    }
}

#[inline]
fn hash_of(key: &impl Hash) -> u32 {
    FxBuildHasher.hash_one(key) as u32
}

/// The bytes that `key` writes to a hasher, which order the tree. Every key here derives `Hash`, so
/// only equal keys write equal bytes.
#[cold]
fn spelling(key: &impl Hash) -> alloc::vec::Vec<u8> {
    struct Recorder(alloc::vec::Vec<u8>);

    impl Hasher for Recorder {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            0
        }
    }

    let mut recorder = Recorder(alloc::vec::Vec::with_capacity(32));
    key.hash(&mut recorder);
    recorder.0
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    /// A number that counts how often it is compared.
    #[derive(Clone, Copy, Eq)]
    struct Counted<'c>(u64, &'c Cell<usize>);

    impl PartialEq for Counted<'_> {
        fn eq(&self, other: &Self) -> bool {
            self.1.set(self.1.get() + 1);
            self.0 == other.0
        }
    }

    impl Hash for Counted<'_> {
        fn hash<H: Hasher>(&self, state: &mut H) {
            self.0.hash(state);
        }
    }

    /// Different numbers with one hash. The hasher multiplies and rotates, and each step here
    /// undoes one of those.
    fn colliding(number: u64) -> u64 {
        let factor = FxBuildHasher.hash_one(1u64).rotate_right(26);
        let inverse = (0..6).fold(factor, |guess, _| {
            guess.wrapping_mul(2u64.wrapping_sub(factor.wrapping_mul(guess)))
        });
        (number << 32).rotate_right(26).wrapping_mul(inverse)
    }

    #[test]
    fn keys_with_one_hash_are_told_apart_in_few_comparisons() {
        const KEYS: u64 = 5000;
        let bump = Bump::new();
        let comparisons = Cell::new(0);
        let key = |number| Counted(colliding(number), &comparisons);
        assert!((0..KEYS).all(|number| hash_of(&key(number)) == 0));
        let mut map = Map::new(&bump);
        assert!((0..KEYS).all(|number| map.insert(key(number), 0).is_none()));
        assert!((0..KEYS).all(|number| map.insert(key(number), number) == Some(0)));
        assert!((0..KEYS).all(|number| map.get(&key(number)) == Some(&number)));
        assert!(map.get(&key(KEYS)).is_none() && map.len() == KEYS as usize);
        assert!(comparisons.get() < 6 * MOST_PROBES * KEYS as usize);
        map.clear();
        assert!((0..KEYS).all(|number| map.get(&key(number)).is_none()));
    }
}
