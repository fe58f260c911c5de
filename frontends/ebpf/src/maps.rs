//! Array maps, with Linux's helpers for them. They use only what any host can, and so also show how
//! to write other kinds.

use core::cell::Cell;

use crate::error::{Error, FaultKind};
use crate::helpers::Helpers;
use crate::instruction::Helper;
use crate::memory::{ALIGNMENT, Memory, Region, take_aligned};
use crate::object::{Import, MOST_MAPS, MapDefinition, Object};

const BPF_MAP_TYPE_ARRAY: u32 = 2;

const LOOKUP: Helper = Helper::Number(1);
const UPDATE: Helper = Helper::Number(2);
const DELETE: Helper = Helper::Number(3);

/// The flags of an update.
const BPF_ANY: u64 = 0;
const BPF_NOEXIST: u64 = 1;
const BPF_EXIST: u64 = 2;

const E2BIG: i64 = 7;
const EEXIST: i64 = 17;
const EINVAL: i64 = 22;

/// The maps of one object. As [`Helpers`], they are `bpf_map_lookup_elem`, `bpf_map_update_elem` and
/// `bpf_map_delete_elem`, which are numbers 1 to 3.
#[derive(Clone, Debug, Default)]
pub struct ArrayMaps<'m>(heapless::Vec<ArrayMap<'m>, MOST_MAPS>);

#[derive(Clone, Copy, Debug)]
struct ArrayMap<'m> {
    /// Each starts at a multiple of [`ALIGNMENT`].
    values: &'m [Cell<u8>],
    value_size: usize,
}

impl<'m> ArrayMap<'m> {
    /// The bytes that the values of `map` take, if it is an array.
    fn bytes_for(map: &MapDefinition<'_>) -> Result<usize, Error> {
        let stride = u64::from(map.value_size).next_multiple_of(ALIGNMENT as u64);
        let bytes = stride.saturating_mul(map.max_entries.into());
        let reason = match map {
            _ if map.kind != BPF_MAP_TYPE_ARRAY => "only array maps are supported",
            _ if map.key_size != 4 => "an array's key must have 4 bytes",
            _ if map.flags != 0 => "flags of maps are not supported",
            _ if bytes == 0 || bytes > 1 << 30 => "an array must take from 1 byte to 1 GiB",
            _ => return Ok(bytes as usize),
        };
        Err(Error::object(reason, map.name))
    }

    /// The offset of the value at `key`, and its bytes.
    fn value(self, key: u32) -> Option<(usize, &'m [Cell<u8>])> {
        let stride = self.value_size.next_multiple_of(ALIGNMENT);
        let offset = stride.checked_mul(key as usize)?;
        Some((offset, self.values.get(offset..)?.get(..self.value_size)?))
    }
}

impl<'m> ArrayMaps<'m> {
    /// The storage that is enough for [`new`](Self::new). It saturates.
    pub fn bytes_for(object: &Object<'_>) -> Result<usize, Error> {
        object.maps().try_fold(ALIGNMENT, |sum, map| {
            Ok(sum.saturating_add(ArrayMap::bytes_for(&map?)?))
        })
    }

    /// Makes each map of `object`, with zeros that it takes from the front of `storage`.
    pub fn new(object: &Object<'_>, storage: &mut &'m mut [u8]) -> Result<Self, Error> {
        let mut maps = Self::default();
        for map in object.maps() {
            let map = map?;
            let values = take_aligned(storage, ArrayMap::bytes_for(&map)?);
            let values = values.ok_or(Error::TooSmall("the storage for maps"))?;
            // An object has no more maps than fit.
            _ = maps.0.push(ArrayMap {
                values: Cell::from_mut(values).as_slice_of_cells(),
                value_size: map.value_size as usize,
            });
        }
        Ok(maps)
    }

    /// The answer to give [`Object::link`]: a map's handle is its index.
    pub fn resolve(import: Import<'_>) -> Option<u64> {
        match import {
            Import::Map { index, .. } => Some(index as u64),
            _ => None,
        }
    }

    /// The value at `key` in the map at `index` among [`Object::maps`].
    pub fn value(&self, index: usize, key: u32) -> Option<&'m [Cell<u8>]> {
        Some(self.0.get(index)?.value(key)?.1)
    }
}

impl<'m> Helpers<'m> for ArrayMaps<'m> {
    fn call(
        &mut self,
        helper: Helper,
        [handle, key_address, value_address, flags, _]: [u64; 5],
        mut memory: Memory<'_, 'm>,
    ) -> Result<u64, FaultKind> {
        if ![LOOKUP, UPDATE, DELETE].contains(&helper) {
            return Err(FaultKind::UnknownHelper);
        }
        let map = usize::try_from(handle).ok().and_then(|n| self.0.get(n));
        let map = map.ok_or(FaultKind::HelperFailed)?;
        let mut key = [0; 4];
        memory.read(key_address, &mut key)?;
        let errno = match (helper, map.value(u32::from_le_bytes(key)), flags) {
            (LOOKUP, None, _) => return Ok(0),
            // To grant the whole array takes one region, however many values the program looks up.
            (LOOKUP, Some((offset, _)), _) => {
                return Ok(memory.grant(Region::shared(map.values))? + offset as u64);
            }
            (UPDATE, None, ..=BPF_EXIST) => E2BIG,
            (UPDATE, Some(_), BPF_NOEXIST) => EEXIST,
            (UPDATE, Some((_, value)), BPF_ANY | BPF_EXIST) => {
                return memory.read_cells(value_address, value).map(|()| 0);
            }
            // An array's values cannot be deleted.
            _ => EINVAL,
        };
        Ok(-errno as u64)
    }
}
