//! The names of globals, and the symbols that they stand for.

use super::Module;
use crate::cursor::{Cursor, Name};
use crate::globals::{Contents, Global, GlobalId, Header, Linkage};
use crate::map::Map;
use dagling_core::error::Result;
use dagling_core::ir::Symbol;
use dagling_core::{ensure, fault, limits};

impl<'s> Module<'s> {
    /// The global that the name at the cursor refers to.
    #[inline]
    pub(crate) fn global_named(&self, text: &mut Cursor<'s>) -> Result<GlobalId> {
        ensure!(
            text.peek() == b'@',
            Invalid,
            "expected the name of a global"
        );
        let at = text.at;
        let found = self.names.get(&text.name()?).copied();
        found.map_or_else(
            || text.blame(at, fault!(Invalid, "a global is not defined")),
            Ok,
        )
    }

    /// Reads the name at the cursor, and gives it to the next global. Returns the name of its
    /// symbol.
    pub(crate) fn claim_name(&mut self, text: &mut Cursor<'s>) -> Result<&'s [u8]> {
        ensure!(
            text.peek() == b'@',
            Invalid,
            "expected the name of a global"
        );
        ensure!(
            self.globals.len() < limits::SYMBOLS as usize / 2,
            Limit,
            "the module passes the limit of 8,388,608 globals"
        );
        let at = text.at;
        let name = text.name()?;
        let id = GlobalId(self.globals.len() as u32);
        if self.names.insert(name, id).is_some() {
            return text.blame(at, fault!(Invalid, "a global is defined twice"));
        }
        let symbol = match name {
            Name::Number(number) => bumpalo::format!(in self.bump, "__unnamed_{}", number)
                .into_bump_str()
                .as_bytes(),
            Name::Text(name) if name.contains(&0) => {
                return text.blame(at, fault!(Invalid, "a name has a zero byte"));
            }
            // The byte 1 asks that a name get no prefix, and ELF adds none.
            Name::Text([1, rest @ ..]) if !rest.is_empty() => rest,
            Name::Text(name) => return Ok(name),
        };
        self.renamed.push((id, at));
        Ok(symbol)
    }

    /// The global whose symbol is `name`, which a flag or an attribute gives. If there is none, it
    /// is declared now.
    pub(crate) fn named_or_declared(
        &mut self,
        name: &'s [u8],
        header: Option<&'s Header<'s>>,
    ) -> GlobalId {
        self.with_symbol(name).unwrap_or_else(|| {
            let id = GlobalId(self.globals.len() as u32);
            self.globals.push(Global {
                header,
                ..Global::declared(name)
            });
            self.implied.insert(name, id);
            id
        })
    }

    pub(crate) fn with_symbol(&self, name: &'s [u8]) -> Option<GlobalId> {
        self.names
            .get(&Name::Text(name))
            .or_else(|| self.implied.get(&name))
            .copied()
    }

    /// The symbol of the variable `name`, which is declared if the text does not name it.
    pub fn variable(&mut self, name: &'s [u8]) -> Symbol {
        let id = self.named_or_declared(name, None);
        self.globals[id.index()].symbol(id)
    }

    /// Adds a global that only assembly names.
    pub fn declare(&mut self, name: &[u8], linkage: Linkage) -> GlobalId {
        let name = self.keep(name);
        self.globals.push(Global {
            linkage,
            ..Global::declared(name)
        });
        GlobalId(self.globals.len() as u32 - 1)
    }

    /// A copy of `bytes` that lasts as long as the module.
    pub fn keep(&self, bytes: &[u8]) -> &'s [u8] {
        self.bump.alloc_slice_copy(bytes)
    }

    /// Two names may stand for one symbol only if neither defines it.
    pub(crate) fn check_symbols(&self, text: &mut Cursor<'s>) -> Result {
        let mut seen = Map::new(self.bump);
        for &(id, at) in &self.renamed {
            let symbol = self.globals[id.index()].name;
            let plain = self
                .names
                .get(&Name::Text(symbol))
                .filter(|other| self.globals[other.index()].name == symbol);
            let is_defined =
                |id: GlobalId| !matches!(self.globals[id.index()].contents, Contents::Declared);
            if seen
                .insert(symbol, id)
                .or(plain.copied())
                .is_some_and(|other| is_defined(id) || is_defined(other))
            {
                return text.blame(at, fault!(Invalid, "another global has the same symbol"));
            }
        }
        Ok(())
    }
}
