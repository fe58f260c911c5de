//! The instructions that end a block.

use super::body::Body;
use super::locals::Local;
use crate::types::Ty;
use dagling_core::error::Result;

impl Body<'_, '_, '_> {
    #[inline(always)]
    pub fn terminate(&mut self, read: impl FnOnce(&mut Self) -> Result) -> Result<Option<Local>> {
        read(self)?;
        self.block = None;
        Ok(None)
    }

    pub fn branch(&mut self) -> Result {
        if self.text.peek() == b'l' {
            return self.label().map(|target| self.builder.jump(target));
        }
        let (_, condition) = self.typed_operand()?;
        self.text.expect(b',')?;
        let if_true = self.label()?;
        self.text.expect(b',')?;
        let if_false = self.label()?;
        match self
            .attachments()?
            .and_then(|node| self.module.branch_weights.get(&node))
        {
            Some(&(taken, not_taken)) => {
                self.builder
                    .weighted_branch(condition, (if_true, taken), (if_false, not_taken))
            }
            None => self.builder.branch(condition, if_true, if_false),
        }
        Ok(())
    }

    pub fn switch(&mut self) -> Result {
        let (_, value) = self.typed_operand()?;
        self.text.expect(b',')?;
        let default = self.label()?;
        self.text.expect(b'[')?;
        self.tables.edges.clear();
        while !self.text.eat(b']') {
            let (_, case) = self.typed_operand()?;
            self.text.expect(b',')?;
            let target = self.label()?;
            self.tables.edges.push((target, case));
        }
        self.builder.switch(value, &self.tables.edges, default);
        Ok(())
    }

    pub fn indirect_branch(&mut self) -> Result {
        let (_, address) = self.typed_operand()?;
        self.text.expect(b',')?;
        self.label_list()?;
        self.builder.indirect_jump(address, &self.tables.targets);
        Ok(())
    }

    /// Reads labels between brackets into `tables.targets`.
    pub fn label_list(&mut self) -> Result {
        self.text.expect(b'[')?;
        self.tables.targets.clear();
        while !self.text.eat(b']') {
            if !self.tables.targets.is_empty() {
                self.text.expect(b',')?;
            }
            let target = self.label()?;
            self.tables.targets.push(target);
        }
        Ok(())
    }

    pub fn ret(&mut self) -> Result {
        let ty = self.ty()?;
        if ty != Ty::VOID {
            self.push_operand(ty)?;
        }
        if let Some(slot) = self.error_slot {
            self.tables.values.push(self.builder.get(slot));
        }
        self.builder.ret(&self.tables.values);
        Ok(())
    }
}
