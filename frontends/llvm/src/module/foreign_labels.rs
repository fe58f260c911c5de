//! The addresses that one function takes of another's blocks.
//!
//! Functions are compiled apart, so code cannot refer to such a block. Each address gets a private
//! constant to hold it, as an initializer can, and the code loads it from there.

use super::Module;
use crate::globals::{Contents, Data, Global, GlobalId, Linkage, Place};
use dagling_core::ir::Type;

impl<'s> Module<'s> {
    pub(super) fn hold_foreign_labels(&mut self) {
        let finder = memchr::memmem::Finder::new("blockaddress");
        for id in self.defined_functions() {
            let Some(body) = self.globals[id.index()]
                .header
                .map(|header| header.body.clone())
            else {
                continue;
            };
            for found in finder.find_iter(&self.source[body.clone()]) {
                let label_count = self.labels.len();
                let start = body.start + found;
                let mut text = self.cursor(&(start..body.end));
                // The word may be in a comment or a name. If it is a mistake, reading the body says so.
                let is_foreign = self.constant(&mut text, Type::PTR).is_ok()
                    && self
                        .labels
                        .get(label_count)
                        .is_some_and(|label| label.function != id);
                self.labels.truncate(label_count);
                let range = start..text.at;
                if is_foreign
                    && let Ok(data) =
                        self.initializer(&mut self.cursor(&range), Type::PTR.into(), false)
                {
                    self.add_holder(data);
                    self.data_texts.push(range);
                }
            }
        }
    }

    fn add_holder(&mut self, data: Data<'s>) {
        let Some(Place::Label(label)) =
            data.relocations.first().map(|relocation| relocation.target)
        else {
            return;
        };
        let id = GlobalId(self.globals.len() as u32);
        self.foreign_labels
            .insert(self.labels[label.index()].at as u64, id);
        let name = bumpalo::format!(in self.bump, ".blockaddress.{}", id.0);
        self.globals.push(Global {
            linkage: Linkage::Private,
            is_near: true,
            alignment: data.size as u32,
            contents: Contents::Variable(Data {
                is_constant: true,
                ..data
            }),
            ..Global::declared(name.into_bump_str().as_bytes())
        });
    }
}
