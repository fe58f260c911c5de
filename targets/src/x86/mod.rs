//! x86-64 with the System V ABI.

mod abi;
mod encode;
mod encoding;
mod features;
mod frame;
mod leaves;
mod legality;
mod lowering;
mod modrm;
mod registers;
mod sequences;
#[cfg(feature = "simd")]
mod vector;
mod x87;

/// What `rulegen` makes of the files in `rules/`.
#[allow(clippy::all)]
mod rules {
    use dagling_core::ir::*;
    use dagling_core::legalize::Types;
    use dagling_core::mir::{Header, Role};
    use dagling_core::select::{Rule, RuleSet, RuleTable, Step};

    use super::encoding::*;
    use super::features::*;
    use super::leaves;
    use super::lowering::Special;
    use super::registers::*;
    use super::sequences::Sequence::*;

    include!(concat!(env!("OUT_DIR"), "/x86.rs"));
}

use core::fmt;

use dagling_core::error::Result;
use dagling_core::ir::Extension;
use dagling_core::legalize::{Layout, Legality};
use dagling_core::mir::{Address, Anchor, RegClass, RegisterFile};
use dagling_core::select::RuleTable;
use dagling_core::target::{Abi, ArgumentCursor, Location, Selection};
use dagling_core::{Error, Function, Param, RelocationModel, Target, Type};

/// The x86-64 target. The default is the baseline processor, with SSE2.
#[derive(Clone)]
pub struct X86 {
    legality: Legality,
}

impl X86 {
    /// The baseline processor, with SSE2.
    pub const BASELINE: Self = Self { legality: Legality::new(&legality::DESCRIPTION, 0) };

    /// The processor named `cpu`, as `-mcpu` spells it, changed by `features`, such as `+avx2,-bmi`.
    pub fn new(cpu: &str, features: &str) -> Result<Self, Error> {
        features::CATALOG
            .parse(cpu, features)
            .map(|features| Self { legality: Legality::new(&legality::DESCRIPTION, features) })
    }

    fn has(&self, feature: u32) -> bool {
        self.legality.features & feature != 0
    }
}

impl Default for X86 {
    fn default() -> Self {
        Self::BASELINE
    }
}

impl fmt::Debug for X86 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("X86").field("features", &self.legality.features).finish()
    }
}

impl Target for X86 {}

impl Selection for X86 {
    fn legality(&self) -> &Legality {
        &self.legality
    }

    fn rules(&self) -> &'static RuleTable {
        &rules::TABLE
    }

    fn registers(&self) -> &'static RegisterFile {
        &registers::FILE
    }

    fn abi(&self) -> &'static Abi {
        &abi::ABI
    }

    fn instruction_name(&self, opcode: usize) -> &'static str {
        rules::NAMES.split(' ').nth(opcode).unwrap_or("?")
    }

    fn class_of(&self, ty: Type) -> RegClass {
        registers::class_of(ty)
    }

    fn fits_address(&self, address: &Address<()>, _bytes: u32, model: RelocationModel) -> bool {
        let is_alone = address.base.is_none() && address.index.is_none();
        match address.anchor {
            _ if address.index_extension != Extension::Any || address.shift > 3 => false,
            Anchor::None => true,
            anchor if anchor.is_in_frame() => address.base.is_none() && address.offset.unsigned_abs() < 1 << 29,
            Anchor::Symbol(symbol) => {
                leaves::is_direct(symbol, address.offset, model)
                    && (is_alone || model == RelocationModel::Static && address.index.is_none())
            }
            _ => is_alone && address.offset == 0,
        }
    }

    fn check_signatures(&self, function: &Function<'_>) -> Result {
        if self.has(features::AVX512) { function.signatures().try_for_each(abi::check_with_avx512) } else { Ok(()) }
    }

    fn returns_vectors(&self) -> bool {
        cfg!(feature = "simd")
    }

    fn locate_param(&self, cursor: &mut ArgumentCursor, param: Param, layout: Layout, part: u32) -> Result<Location> {
        abi::locate_param(cursor, param, layout, part)
    }

    fn locate_result(&self, cursor: &mut ArgumentCursor, result: Param, layout: Layout, part: u32) -> Option<Location> {
        abi::locate_result(cursor, result, layout, part)
    }
}
