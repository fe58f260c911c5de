//! Types and their members. What has a size or a place that only a running program knows is left
//! out.

use dagling_llvm::{Field, NodeId};
use dagling_targets::support::low_mask;
use gimli::constants::*;
use gimli::write::{AttributeValue, Expression, UnitEntryId};

use super::Entries;
use crate::debug::nodes::{MOST_LINKS, Node};

/// The kinds of derived type that have the size of their base type.
const ALIASES: [DwTag; 6] = [
    DW_TAG_typedef,
    DW_TAG_const_type,
    DW_TAG_volatile_type,
    DW_TAG_restrict_type,
    DW_TAG_atomic_type,
    DW_TAG_immutable_type,
];
const POINTERS: [DwTag; 4] = [
    DW_TAG_pointer_type,
    DW_TAG_reference_type,
    DW_TAG_rvalue_reference_type,
    DW_TAG_ptr_to_member_type,
];
const RECORDS: [DwTag; 4] = [
    DW_TAG_structure_type,
    DW_TAG_class_type,
    DW_TAG_union_type,
    DW_TAG_enumeration_type,
];
const MEMBERS: [DwTag; 4] = [
    DW_TAG_member,
    DW_TAG_inheritance,
    DW_TAG_variable,
    DW_TAG_variant_part,
];

/// A type of another kind keeps only its name.
pub fn tag_of(node: &Node<'_>) -> Option<DwTag> {
    let is_known = |tag: &DwTag| {
        *tag == DW_TAG_array_type
            || [&ALIASES[..], &POINTERS, &RECORDS, &MEMBERS]
                .iter()
                .any(|tags| tags.contains(tag))
    };
    match (node.kind, node.constant("tag").map(DwTag)) {
        (b"DIBasicType", _) if node.constant("encoding").is_some() => Some(DW_TAG_base_type),
        (b"DISubroutineType", _) => Some(DW_TAG_subroutine_type),
        (b"DIDerivedType", Some(DW_TAG_template_alias)) => Some(DW_TAG_typedef),
        (b"DIDerivedType" | b"DICompositeType", Some(tag)) if is_known(&tag) => Some(tag),
        (kind, _) => kind.ends_with(b"Type").then_some(DW_TAG_unspecified_type),
    }
}

impl<'s> Entries<'s> {
    pub fn type_entry(&mut self, ty: NodeId) -> Option<UnitEntryId> {
        self.metadata
            .read(ty)
            .0
            .ends_with(b"Type")
            .then(|| self.entry(ty))?
    }

    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: Option<NodeId>) {
        let ty = ty.and_then(|ty| self.type_entry(ty));
        self.refer(entry, DW_AT_type, ty);
    }

    /// What `ty` is under its other names and its qualifiers.
    fn underlying(&self, ty: NodeId) -> Option<Node<'s>> {
        let types = std::iter::successors(Some(Node::read(&self.metadata, ty)), |alias| {
            Some(Node::read(&self.metadata, alias.link("baseType")?))
        });
        types
            .take(MOST_LINKS)
            .find(|node| tag_of(node).is_none_or(|tag| !ALIASES.contains(&tag)))
    }

    pub fn bits_of(&mut self, ty: NodeId) -> Option<u64> {
        if !self.sizes.contains_key(&ty) {
            self.sizes.insert(
                ty,
                self.underlying(ty)
                    .and_then(|node| node.number("size"))
                    .filter(|&bits| bits > 0),
            );
        }
        self.sizes[&ty]
    }

    fn set_number(&mut self, entry: UnitEntryId, attribute: DwAt, number: u64) {
        self.set(entry, attribute, AttributeValue::Udata(number));
    }

    pub(super) fn fill_type(&mut self, entry: UnitEntryId, node: &Node<'s>) {
        let tag = self.unit.get(entry).tag();
        let bits = node.number("size").unwrap_or(0);
        if tag != DW_TAG_unspecified_type {
            self.set_type(entry, node.link("baseType"));
        }
        if (tag == DW_TAG_base_type || RECORDS.contains(&tag))
            && !node.has("flags", "DIFlagFwdDecl")
        {
            self.set_number(entry, DW_AT_byte_size, bits.div_ceil(8));
        }
        match tag {
            DW_TAG_base_type => {
                let encoding = DwAte(node.constant("encoding").unwrap_or(0) as u8);
                self.set(entry, DW_AT_encoding, AttributeValue::Encoding(encoding));
            }
            DW_TAG_subroutine_type => {
                // Only C's `int (*)()` has no prototype, and it has nothing but unspecified
                // parameters.
                let types = node.list(&self.metadata, "types");
                self.flag(entry, DW_AT_prototyped, !matches!(types[..], [_, None]));
                self.fill_signature(entry, &types);
            }
            DW_TAG_ptr_to_member_type => {
                let class = node
                    .link("extraData")
                    .and_then(|class| self.type_entry(class));
                self.refer(entry, DW_AT_containing_type, class);
            }
            DW_TAG_member | DW_TAG_variable if node.has("flags", "DIFlagStaticMember") => {
                [DW_AT_external, DW_AT_declaration]
                    .into_iter()
                    .for_each(|attribute| self.flag(entry, attribute, true));
                if let Some(value) = node.number("extraData") {
                    self.set(
                        entry,
                        DW_AT_const_value,
                        AttributeValue::Sdata(value as i64),
                    );
                }
            }
            DW_TAG_member | DW_TAG_inheritance => self.place_member(entry, node, bits),
            DW_TAG_variant_part => self.fill_variants(entry, node),
            _ if node.kind == b"DICompositeType" && tag != DW_TAG_unspecified_type => {
                self.fill_composite(entry, node)
            }
            _ => {}
        }
    }

    /// `types` has the result, then the parameters, and then nothing if there may be more.
    pub(super) fn fill_signature(&mut self, entry: UnitEntryId, types: &[Option<NodeId>]) {
        self.set_type(entry, types.first().copied().flatten());
        for &ty in types.iter().skip(1) {
            let param = self.add(
                entry,
                if ty.is_some() {
                    DW_TAG_formal_parameter
                } else {
                    DW_TAG_unspecified_parameters
                },
            );
            let is_this = ty
                .is_some_and(|ty| Node::read(&self.metadata, ty).has("flags", "DIFlagArtificial"));
            self.flag(param, DW_AT_artificial, is_this);
            self.set_type(param, ty);
        }
    }

    pub(super) fn make_virtual(&mut self, method: UnitEntryId, node: &Node<'_>) {
        let mut index = Expression::new();
        index.op_constu(node.number("virtualIndex").unwrap_or(0));
        self.set(
            method,
            DW_AT_virtuality,
            AttributeValue::Virtuality(DW_VIRTUALITY_virtual),
        );
        self.set(
            method,
            DW_AT_vtable_elem_location,
            AttributeValue::Exprloc(index),
        );
        let class = node
            .link("containingType")
            .and_then(|class| self.type_entry(class));
        self.refer(method, DW_AT_containing_type, class);
    }

    fn place_member(&mut self, entry: UnitEntryId, node: &Node<'_>, bits: u64) {
        let offset = node.number("offset").unwrap_or(0);
        if node.has("flags", "DIFlagBitField") {
            self.set_number(entry, DW_AT_bit_size, bits);
            self.set_number(entry, DW_AT_data_bit_offset, offset);
        } else if node.has("flags", "DIFlagVirtual") {
            // The distance to a virtual base lies `offset` bytes before where the object's table
            // pointer points.
            let mut path = Expression::new();
            [DW_OP_dup, DW_OP_deref]
                .into_iter()
                .for_each(|operation| path.op(operation));
            path.op_constu(offset);
            [DW_OP_minus, DW_OP_deref, DW_OP_plus]
                .into_iter()
                .for_each(|operation| path.op(operation));
            self.set(
                entry,
                DW_AT_data_member_location,
                AttributeValue::Exprloc(path),
            );
            self.set(
                entry,
                DW_AT_virtuality,
                AttributeValue::Virtuality(DW_VIRTUALITY_virtual),
            );
        } else {
            self.set_number(entry, DW_AT_data_member_location, offset / 8);
        }
    }

    fn fill_composite(&mut self, entry: UnitEntryId, node: &Node<'s>) {
        let holder = node
            .link("vtableHolder")
            .and_then(|holder| self.type_entry(holder));
        self.refer(entry, DW_AT_containing_type, holder);
        if node.has("flags", "DIFlagTypePassByReference") {
            self.set(
                entry,
                DW_AT_calling_convention,
                AttributeValue::CallingConvention(DW_CC_pass_by_reference),
            );
        }
        for id in node.list(&self.metadata, "elements").into_iter().flatten() {
            let element = Node::read(&self.metadata, id);
            let has_fixed_place = !["offset", "size"]
                .iter()
                .any(|name| element.link(name).is_some());
            match (element.kind, tag_of(&element)) {
                (b"DISubrange" | b"DIGenericSubrange", _) => self.add_dimension(entry, &element),
                (b"DIEnumerator", _) => self.add_enumerator(entry, &element),
                (b"DISubprogram", _) => _ = self.entry(id),
                (_, Some(tag)) if MEMBERS.contains(&tag) && has_fixed_place => {
                    _ = self.entry_in(entry, id, tag)
                }
                _ => {}
            }
        }
    }

    fn add_dimension(&mut self, array: UnitEntryId, range: &Node<'_>) {
        let entry = self.add(array, DW_TAG_subrange_type);
        for (attribute, name) in [
            (DW_AT_count, "count"),
            (DW_AT_lower_bound, "lowerBound"),
            (DW_AT_upper_bound, "upperBound"),
        ] {
            match range.get(name) {
                Some(Field::Number(u64::MAX)) if attribute == DW_AT_count => {}
                Some(Field::Number(number)) => {
                    self.set(entry, attribute, AttributeValue::Sdata(number as i64))
                }
                Some(Field::Node(variable))
                    if self.metadata.read(variable).0.ends_with(b"Variable") =>
                {
                    let variable = self.entry(variable);
                    self.refer(entry, attribute, variable);
                }
                _ => {}
            }
        }
    }

    fn add_enumerator(&mut self, enumeration: UnitEntryId, node: &Node<'_>) {
        let Some(value) = node.number("value") else {
            return;
        };
        let entry = self.add(enumeration, DW_TAG_enumerator);
        self.fill_common(entry, node);
        self.set(
            entry,
            DW_AT_const_value,
            integer(value, 64, !node.has("isUnsigned", "true")),
        );
    }

    /// Rust's enumerations: one member tells which of the others is there.
    fn fill_variants(&mut self, entry: UnitEntryId, node: &Node<'s>) {
        let discriminant = node
            .link("discriminator")
            .map(|member| self.entry_in(entry, member, DW_TAG_member));
        self.refer(entry, DW_AT_discr, discriminant);
        let ty = node
            .link("discriminator")
            .and_then(|member| self.underlying(self.metadata.link(member, b"baseType")?));
        let bits = ty
            .as_ref()
            .and_then(|ty| ty.number("size"))
            .unwrap_or(64)
            .min(64) as u32;
        let is_signed = ty.is_some_and(|ty| ty.has("encoding", "DW_ATE_signed"));
        for member in node.list(&self.metadata, "elements").into_iter().flatten() {
            let variant = self.add(entry, DW_TAG_variant);
            if let Some(value) = Node::read(&self.metadata, member).number("extraData") {
                self.set(variant, DW_AT_discr_value, integer(value, bits, is_signed));
            }
            self.entry_in(variant, member, DW_TAG_member);
        }
    }
}

fn integer(value: u64, bits: u32, is_signed: bool) -> AttributeValue {
    if is_signed {
        AttributeValue::Sdata(dagling_targets::support::sign_extend(value, bits))
    } else {
        AttributeValue::Udata(value & low_mask(bits))
    }
}
