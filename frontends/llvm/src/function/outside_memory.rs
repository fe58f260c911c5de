//! WebAssembly's globals, tables and locals: variables in address space 1, which have no addresses.

use super::body::Body;
use super::locals::{Local, single};
use crate::globals::{GlobalId, NO_SUCH_TYPE, Storage};
use crate::types::Ty;
use dagling_core::error::{Fault, Result};
use dagling_core::ir::{Intrinsic, Opcode, Type, Value, Variable};
use dagling_core::{ensure, fault};

const NO_ADDRESS: Fault = fault!(
    Unsupported,
    "an access in address space 1 is not to a whole variable of its type"
);
/// The handles from here on are void, so that a local's name serves only its loads and stores.
const FIRST_LOCAL: u32 = 0xF000_0000;

impl Body<'_, '_, '_> {
    /// Reads the name of a global or a table. To the IR it is a symbol like any other.
    pub fn symbol_outside_memory(&mut self) -> Result<Value> {
        let id = self.module.global_named(&mut self.text)?;
        let global = &self.module.globals[id.index()];
        ensure!(
            global.storage != Storage::Memory,
            Invalid,
            "a global is used in another address space than its own"
        );
        Ok(self.builder.symbol(global.symbol(id), 0))
    }

    pub fn new_local(&mut self, pointer: Type, ty: Ty) -> Result<Local> {
        let variable = self.builder.variable(ty.leaf().ok_or(NO_SUCH_TYPE)?);

        Ok(single(pointer, Value(FIRST_LOCAL | variable.0)))
    }

    /// The variable that `name` stands for, if it is that of a local.
    pub fn local_variable(name: Value) -> Option<Variable> {
        name.0.checked_sub(FIRST_LOCAL).map(Variable)
    }

    /// Whether an access to a `ty` at `address`, which is a `pointer`, is to a variable and not to
    /// memory.
    #[inline]
    pub fn is_variable(&self, pointer: Type, address: Value, ty: Ty) -> bool {
        self.module.types.data_layout.is_outside_memory(pointer)
            || address.0 >= FIRST_LOCAL
                && ty
                    .leaf()
                    .is_some_and(|ty| ty.is_reference() || ty == Type::PTR)
    }

    /// Loads a `ty` from the variable that `name` stands for, or stores `value` there.
    #[cold]
    pub fn access_variable(&mut self, name: Value, ty: Ty, value: Option<Value>) -> Result<Local> {
        let ty = ty.leaf().ok_or(NO_ADDRESS)?;
        let result = match (Self::local_variable(name), value) {
            (Some(variable), None) => self.builder.get(variable),
            (Some(variable), Some(value)) => {
                self.builder.set(variable, value);
                value
            }
            (None, _) => self.access_global(name, ty, value)?,
        };
        ensure!(
            value.is_some() || self.builder.type_of(result) == ty,
            Invalid,
            "a variable is loaded as another type"
        );
        Ok(single(ty, result))
    }

    /// The target has an intrinsic to get and one to set a global of each type that it can hold.
    fn access_global(&mut self, name: Value, ty: Type, value: Option<Value>) -> Result<Value> {
        let inst = self.builder.function().inst(name);
        let id = (inst.opcode() == Opcode::Global)
            .then(|| GlobalId(inst.symbol().index()))
            .ok_or(NO_ADDRESS)?;
        (self.module.globals[id.index()].storage == Storage::Global(ty))
            .then_some(())
            .ok_or(NO_ADDRESS)?;
        let does_it = |intrinsic: &&Intrinsic| match value {
            None => intrinsic.name.contains(".global.get.") && intrinsic.result == ty,
            Some(_) => {
                intrinsic.name.contains(".global.set.") && intrinsic.params.last() == Some(&ty)
            }
        };
        let intrinsic = self
            .module
            .intrinsics
            .iter()
            .find(does_it)
            .ok_or(NO_SUCH_TYPE)?;
        Ok(self.builder.intrinsic(
            intrinsic,
            &[name, value.unwrap_or(name)][..intrinsic.params.len()],
        ))
    }
}
