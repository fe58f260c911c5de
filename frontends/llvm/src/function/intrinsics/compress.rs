//! Intrinsics that pack the active lanes of a vector together, or spread them out.
//!
//! They go lane by lane with no branches: a lane that is off goes to a spare stack slot.

use crate::function::body::Body;
use dagling_core::ensure;
use dagling_core::error::Result;
use dagling_core::ir::{Access, Type, Value};

/// A walk over the consecutive places that the active lanes take.
struct Places {
    mask: Value,
    next: Value,
    spare: Value,
    bytes: u32,
    access: Access,
}

impl Body<'_, '_, '_> {
    fn places(&mut self, ty: Type, start: Value, mask: Value, alignment: u32) -> Result<Places> {
        let lane = ty.lane().without_pointers(self.word_type(Type::PTR));
        ensure!(
            ty.is_vector() && self.builder.type_of(mask) == ty.with_lane(Type::I1),
            Invalid,
            "a mask does not have a bit for each lane"
        );
        ensure!(
            lane.bits() >= 8 && lane.bits().is_power_of_two(),
            Unsupported,
            "compressing or expanding needs lanes whose bytes are a power of two"
        );
        let bytes = lane.bytes();
        let alignment = alignment.min(bytes).min(16);
        Ok(Places {
            mask,
            next: start,
            spare: self.frame_slot(bytes.into(), alignment),
            bytes,
            access: Access::aligned(alignment),
        })
    }

    /// Where the lane at `index` goes.
    fn next_place(&mut self, places: &mut Places, index: Value) -> Value {
        let is_active = self.builder.extract_lane(places.mask, index);
        let place = self.builder.select(is_active, places.next, places.spare);
        let step = self.builder.zext(is_active, self.word_type(Type::PTR));
        places.next = self.add_scaled(places.next, step, places.bytes.into());
        place
    }

    pub(super) fn expanding_load(
        &mut self,
        address: Value,
        mask: Value,
        otherwise: Value,
    ) -> Result<Value> {
        let ty = self.builder.type_of(otherwise);
        let mut places = self.places(ty, address, mask, self.argument_alignment(0))?;
        let mut loaded = otherwise;
        for lane in 0..ty.lanes() {
            let index = self.builder.int(Type::I32, lane.into());
            let place = self.next_place(&mut places, index);
            let value = self.builder.load(ty.lane(), place, places.access);
            loaded = self.builder.insert_lane(loaded, value, index);
        }
        Ok(self.builder.select(mask, loaded, otherwise))
    }

    pub(super) fn compressing_store(
        &mut self,
        vector: Value,
        address: Value,
        mask: Value,
        alignment: u32,
    ) -> Result {
        let ty = self.builder.type_of(vector);
        let mut places = self.places(ty, address, mask, alignment)?;
        for lane in 0..ty.lanes() {
            let index = self.builder.int(Type::I32, lane.into());
            let place = self.next_place(&mut places, index);
            let value = self.builder.extract_lane(vector, index);
            self.builder.store(place, value, places.access);
        }
        Ok(())
    }

    /// The active lanes of `vector`, and after them what `otherwise` has there.
    pub(super) fn compressed(
        &mut self,
        vector: Value,
        mask: Value,
        otherwise: Value,
    ) -> Result<Value> {
        const ALIGNMENT: u32 = 8;
        let ty = self.builder.type_of(vector);
        ensure!(
            self.builder.type_of(otherwise) == ty,
            Invalid,
            "an intrinsic has other arguments than it takes"
        );
        let bytes = ty.without_pointers(self.word_type(Type::PTR)).bytes();
        let slot = self.frame_slot(bytes.into(), ALIGNMENT);
        let access = Access::aligned(ALIGNMENT);
        self.builder.store(slot, otherwise, access);
        self.compressing_store(vector, slot, mask, ALIGNMENT)?;
        Ok(self.builder.load(ty, slot, access))
    }
}
