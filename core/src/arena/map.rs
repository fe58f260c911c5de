//! A growing map.

use core::ops::{Index, IndexMut};

use super::{List, Region};
use crate::error::Result;

const NO_CHILD: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node<T> {
    key: [u32; 2],
    value: T,
    children: [u32; 2],
}

/// A search tree that branches on the bits of a hash, and so needs no balance and no regrowth.
/// Values keep their positions, in the order of insertion.
///
/// No two keys share a hash, so whatever the keys are, a search visits at most 65 nodes.
pub struct Map<'a, T>(List<'a, Node<T>>);

impl<'a, T: Copy> Map<'a, T> {
    pub fn new(region: Region<'a>) -> Self {
        Self(List::new(region))
    }

    pub fn positions(&self) -> core::ops::Range<u32> {
        0..self.0.len() as u32
    }

    /// The position of `key`, or else the node and the side where it belongs.
    #[inline]
    fn search(&self, key: [u32; 2]) -> Result<u32, (usize, usize)> {
        // Multiplying by an odd number loses no bit.
        let mut path =
            (u64::from(key[0]) << 32 | u64::from(key[1])).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut position = 0;
        let mut parent = (0, 0);
        while let Some(node) = self.0.get(position as usize) {
            if node.key == key {
                return Ok(position);
            }
            parent = (position as usize, (path >> 63) as usize);
            path <<= 1;
            position = node.children[parent.1];
        }
        Err(parent)
    }

    pub fn get(&self, key: [u32; 2]) -> Option<&T> {
        self.search(key).ok().map(|position| &self[position])
    }

    /// The position of `key`, which gets the value `fresh` if it is new.
    pub fn intern(&mut self, key: [u32; 2], fresh: T) -> Result<u32> {
        self.search(key).or_else(|(parent, side)| {
            let position = self.0.push(Node {
                key,
                value: fresh,
                children: [NO_CHILD; 2],
            })?;
            if position != 0 {
                self.0[parent].children[side] = position;
            }
            Ok(position)
        })
    }
}

impl<T: Copy> Index<u32> for Map<'_, T> {
    type Output = T;

    fn index(&self, position: u32) -> &T {
        &self.0[position as usize].value
    }
}

impl<T: Copy> IndexMut<u32> for Map<'_, T> {
    fn index_mut(&mut self, position: u32) -> &mut T {
        &mut self.0[position as usize].value
    }
}
