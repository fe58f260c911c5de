//! The address of a thread-local variable, in the model that LLVM would choose.

use super::body::Body;
use crate::globals::{Contents, GlobalId};
use dagling_core::code::RelocationModel;
use dagling_core::ir::runtime::Runtime;
use dagling_core::ir::{Param, Signature, Symbol, ThreadLocalModel, Value};

impl Body<'_, '_, '_> {
    pub fn thread_local_address(&mut self, id: GlobalId) -> Value {
        if self.module.emulates_thread_locals {
            return self.emulated_address(id);
        }
        let global = &self.module.globals[id.index()];
        let symbol = global.symbol(id);
        let is_library = self.module.relocation_model == RelocationModel::Pic
            && !self.module.flags.is_executable;
        let implied = match (is_library, symbol.is_near()) {
            (true, false) => ThreadLocalModel::GeneralDynamic,
            (true, true) => ThreadLocalModel::LocalDynamic,
            (false, false) => ThreadLocalModel::InitialExec,
            (false, true) => ThreadLocalModel::LocalExec,
        };
        self.builder
            .thread_local_in(symbol, implied.max(global.thread_local_model))
    }

    fn emulated_address(&mut self, id: GlobalId) -> Value {
        // Only a whole variable has a descriptor.
        let (variable, offset) = match self.module.globals[id.index()].contents {
            Contents::Alias { target, offset } => (target, offset),
            _ => (id, 0),
        };
        let descriptor = self
            .builder
            .symbol(self.module.globals[variable.index()].symbol(variable), 0);
        let routine = self.builder.symbol(
            Symbol::of_runtime(Runtime::EMULATED_THREAD_LOCAL_ADDRESS),
            0,
        );
        let address = self.builder.call(
            routine,
            &Signature::new(&[Param::PTR], &[Param::PTR]),
            &[descriptor],
        );
        self.add_bytes(address, offset)
    }
}
