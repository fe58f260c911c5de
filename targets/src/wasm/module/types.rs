//! The function types of a module, each once.

use dagling_core::arena::{List, Region};
use dagling_core::error::Result;
use dagling_core::index_type;
use dagling_core::support::mix;

const BUCKETS: usize = 256;

index_type! {
    /// A place in the type section.
    TypeId
}

pub struct TypeTable<'a> {
    /// The bytes of each type, and the one before it in its bucket.
    types: List<'a, (&'a [u8], TypeId)>,
    /// The latest type in each bucket.
    buckets: List<'a, TypeId>,
}

impl<'a> TypeTable<'a> {
    pub fn new(region: Region<'a>) -> Self {
        Self {
            types: List::new(region),
            buckets: List::new(region),
        }
    }

    fn bucket(bytes: &[u8]) -> usize {
        (bytes.iter().fold(0, |hash, &byte| mix(hash, byte.into())) >> 16) as usize % BUCKETS
    }

    pub fn find(&self, bytes: &[u8]) -> Option<TypeId> {
        let mut id = *self.buckets.get(Self::bucket(bytes))?;
        loop {
            let &(other, earlier) = self.types.get(id.index())?;
            if other == bytes {
                return Some(id);
            }
            id = earlier;
        }
    }

    pub fn intern(&mut self, bytes: &[u8]) -> Result<TypeId> {
        if let Some(id) = self.find(bytes) {
            return Ok(id);
        }
        while self.buckets.len() < BUCKETS {
            self.buckets.push(TypeId::NONE)?;
        }
        let latest = &mut self.buckets[Self::bucket(bytes)];
        *latest = TypeId(
            self.types
                .push((self.types.region().copied(bytes)?, *latest))?,
        );
        Ok(*latest)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.types.iter().map(|(bytes, _)| bytes)
    }
}
