//! How aggregates lie in memory.

use super::{Composite, Entry, Ty, Types};
use crate::nesting::{Nest, TOO_DEEP};
use bumpalo::collections::Vec;
use dagling_core::error::{Fault, Result};
use dagling_core::ir::Type;
use dagling_core::{ensure, fault, limits};

#[derive(Clone, Copy)]
pub struct Layout {
    /// With padding: the stride in an array.
    pub size: u64,
    pub alignment: u32,
    /// The scalars and vectors within. Saturates.
    pub leaves: u32,
    pub arrays: Arrays,
    depth: u32,
}

/// The arrays that a type is, or has as fields at any depth. Sizes are in bytes, and saturate.
#[derive(Clone, Copy, Default)]
pub struct Arrays {
    pub largest: Option<u32>,
    pub largest_of_bytes: Option<u32>,
}

/// An element or a field.
#[derive(Clone, Copy)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    pub first_leaf: u32,
}

const UNSIZED: Fault = fault!(Invalid, "a type has no size");
const TOO_LARGE: Fault = fault!(Limit, "a type passes the limit of 2 EiB");
const NO_MEMBER: Fault = fault!(Invalid, "an index names no member of its type");

impl<'s> Types<'s> {
    #[inline(always)]
    pub fn layout(&mut self, ty: Ty) -> Result<Layout> {
        self.known_layout(ty)
            .map_or_else(|| self.work_out_layout(ty), Ok)
    }

    #[inline(always)]
    fn known_layout(&self, ty: Ty) -> Option<Layout> {
        let Some(leaf) = ty.leaf() else {
            return self.entries.get(ty.composite_index())?.layout;
        };
        let alignment = if leaf == Type::I8 {
            1
        } else {
            self.data_layout.alignment(leaf)
        };
        let size = self
            .data_layout
            .store_size(leaf)
            .next_multiple_of(alignment)
            .into();
        Some(Layout {
            size,
            alignment,
            leaves: 1,
            arrays: Arrays::default(),
            depth: 0,
        })
    }

    /// Lays out the parts of `ty` from the inside out. A type that contains itself ends as one
    /// nested too deeply.
    #[inline(never)]
    fn work_out_layout(&mut self, ty: Ty) -> Result<Layout> {
        let mut nest = Nest::new();
        nest.enter((ty, 0))?;
        while let Some((ty, next_part)) = nest.innermost() {
            let composite = self.composite(*ty).ok_or(UNSIZED)?;
            let part = match composite {
                Composite::Array { element, .. } => (*next_part == 0).then_some(element),
                Composite::Struct { fields, .. } => fields.get(*next_part).copied(),
                Composite::Function { .. } | Composite::Opaque => return Err(UNSIZED),
            };
            *next_part += 1;
            match part {
                Some(part) if self.known_layout(part).is_none() => nest.enter((part, 0))?,
                Some(_) => {}
                None => {
                    self.entries[ty.composite_index()] = self.combine(composite)?;
                    nest.leave();
                }
            }
        }
        self.known_layout(ty).ok_or(UNSIZED)
    }

    /// Lays out a composite whose parts are laid out.
    fn combine(&self, composite: Composite<'s>) -> Result<Entry<'s>> {
        let mut whole = Layout {
            size: 0,
            alignment: 1,
            leaves: 0,
            arrays: Arrays::default(),
            depth: 0,
        };
        let mut members = Vec::new_in(self.bump);
        if let Composite::Array { count, element } = composite {
            whole = self.known_layout(element).ok_or(UNSIZED)?;
            whole.size = whole.size.saturating_mul(count);
            let largest = Some(whole.size.try_into().unwrap_or(u32::MAX));
            whole.arrays = Arrays {
                largest,
                largest_of_bytes: largest.filter(|_| element.leaf() == Some(Type::I8)),
            };
            whole.leaves = whole
                .leaves
                .saturating_mul(count.try_into().unwrap_or(u32::MAX));
        } else if let Composite::Struct { fields, packed } = composite {
            members.reserve_exact(fields.len());
            for &ty in fields {
                let field = self.known_layout(ty).ok_or(UNSIZED)?;
                let alignment = if packed { 1 } else { field.alignment };
                let offset = whole.size.next_multiple_of(alignment.into());
                members.push(Member {
                    ty,
                    offset,
                    first_leaf: whole.leaves,
                });
                whole = Layout {
                    size: Some(offset + field.size)
                        .filter(|&size| size <= limits::TYPE_BYTES)
                        .ok_or(TOO_LARGE)?,
                    alignment: whole.alignment.max(alignment),
                    leaves: whole.leaves.saturating_add(field.leaves),
                    arrays: Arrays {
                        largest: whole.arrays.largest.max(field.arrays.largest),
                        largest_of_bytes: whole
                            .arrays
                            .largest_of_bytes
                            .max(field.arrays.largest_of_bytes),
                    },
                    depth: whole.depth.max(field.depth),
                };
            }
            if !packed {
                whole.alignment = whole.alignment.max(self.data_layout.aggregate_alignment);
            }
            whole.size = whole.size.next_multiple_of(whole.alignment.into());
        }
        whole.depth += 1;
        match whole {
            Layout { size, .. } if size > limits::TYPE_BYTES => Err(TOO_LARGE),
            Layout { depth, .. } if depth as usize > limits::NESTING => Err(TOO_DEEP),
            _ => Ok(Entry {
                composite,
                layout: Some(whole),
                fields: members.into_bump_slice(),
            }),
        }
    }

    /// The elements or fields of an aggregate; none for another type.
    pub fn member_count(&self, ty: Ty) -> u64 {
        match self.composite(ty) {
            Some(Composite::Array { count, .. }) => count,
            Some(Composite::Struct { fields, .. }) => fields.len() as u64,
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn member(&mut self, aggregate: Ty, index: u64) -> Result<Member> {
        self.layout(aggregate)?;
        if index >= self.member_count(aggregate) {
            return Err(NO_MEMBER);
        }
        let entry = &self.entries[aggregate.composite_index()];
        let Composite::Array { element, .. } = entry.composite else {
            return Ok(entry.fields[index as usize]);
        };
        let Layout { size, leaves, .. } = self.layout(element)?;
        Ok(Member {
            ty: element,
            offset: size * index,
            first_leaf: leaves.saturating_mul(index as u32),
        })
    }

    /// The number of leaves in a value of `ty`, if it may be flattened.
    #[inline]
    pub fn leaf_count(&mut self, ty: Ty) -> Result<u32> {
        if ty.0 < Ty::FIRST_SPECIAL {
            return Ok((ty != Ty::VOID).into());
        }
        ensure!(
            ty != Ty::TOKEN,
            Unsupported,
            "values of type `token` are not supported"
        );
        let leaves = self.layout(ty)?.leaves;
        ensure!(
            leaves <= limits::AGGREGATE_LEAVES,
            Limit,
            "an aggregate value passes the limit of 1,024 scalars"
        );
        Ok(leaves)
    }

    /// Whether the struct `ty` travels as an array would: it has at most four floats or short
    /// vectors, all alike.
    pub fn is_passed_as_array(&mut self, ty: Ty) -> Result<bool> {
        let count = self.leaf_count(ty)?;
        if !self.has_homogeneous_structs || !(1..=4).contains(&count) {
            return Ok(false);
        }
        let (first, _) = self.leaf_at(ty, 0)?;
        let is_short_vector = first.is_vector() && matches!(first.bits(), 64 | 128);
        let may_be_member = is_short_vector || matches!(first, Type::F32 | Type::F64);
        (1..count).try_fold(may_be_member, |are_alike, position| {
            Ok(are_alike && self.leaf_at(ty, position)?.0 == first)
        })
    }

    /// The type and the offset of the leaf at `position` in `ty`.
    #[inline]
    pub fn leaf_at(&mut self, mut ty: Ty, mut position: u32) -> Result<(Type, u64)> {
        let mut offset = 0;
        loop {
            if let Some(leaf) = ty.leaf() {
                return Ok((leaf, offset));
            }
            self.layout(ty)?;
            let entry = &self.entries[ty.composite_index()];
            let index = match entry.composite {
                Composite::Array { element, .. } => {
                    position.checked_div(self.layout(element)?.leaves)
                }
                _ => (entry
                    .fields
                    .partition_point(|field| field.first_leaf <= position)
                    as u32)
                    .checked_sub(1),
            };
            let member = self.member(ty, index.ok_or(NO_MEMBER)?.into())?;
            ty = member.ty;
            position -= member.first_leaf;
            offset += member.offset;
        }
    }

    /// Follows one index of a `getelementptr` into `ty`. The first index steps over whole values.
    #[inline(always)]
    pub fn step(&mut self, ty: &mut Ty, is_first: bool, constant: Option<i64>) -> Result<Step> {
        // This is how an optimizer writes every constant offset.
        if let Some(bytes) = constant
            && is_first
            && *ty == Type::I8.into()
        {
            return Ok(Step::Bytes(bytes));
        }
        self.step_into(ty, is_first, constant)
    }

    fn step_into(&mut self, ty: &mut Ty, is_first: bool, constant: Option<i64>) -> Result<Step> {
        if !is_first {
            *ty = match (self.composite(*ty), ty.leaf()) {
                (Some(Composite::Array { element, .. }), _) => element,
                (_, Some(vector)) if vector.is_vector() => vector.lane().into(),
                _ => {
                    let index = constant
                        .ok_or(fault!(Invalid, "an index into a struct is not a constant"))?;
                    let member = self.member(*ty, index as u64)?;
                    *ty = member.ty;
                    return Ok(Step::Bytes(member.offset as i64));
                }
            };
        }
        Ok(match constant {
            Some(0) => Step::Bytes(0),
            Some(index) => Step::Bytes(index.wrapping_mul(self.layout(*ty)?.size as i64)),
            None => Step::Scaled(self.layout(*ty)?.size),
        })
    }
}

/// What an index adds to an address.
pub enum Step {
    Bytes(i64),
    /// The index times this stride.
    Scaled(u64),
}
