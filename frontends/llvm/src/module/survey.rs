//! Reading on past the globals that are unsupported, so that a user can learn of them all at once.

use alloc::vec::Vec;
use core::ops::Range;

use super::Module;
use crate::cursor::{Cursor, find_far};
use crate::error::TextError;
use crate::globals::Global;
use crate::outline::Outline;
use dagling_core::error::{ErrorKind, Fault, Result};
use dagling_core::ir::Phase;

/// In a survey, the error of each global that was passed over.
pub(super) struct Refusals<'r, 's>(pub Option<&'r mut Vec<TextError<'s>>>);

impl<'s> Module<'s> {
    /// Like [`new`](Self::new), but each global that is unsupported adds to `refused` and becomes a
    /// declaration. If there is one, the module serves only to survey its functions.
    pub fn survey(
        outline: Outline<'s>,
        data_layout: &str,
        refused: &mut Vec<TextError<'s>>,
    ) -> Result<Self, TextError<'s>> {
        Self::read(outline, data_layout, Refusals(Some(refused)))
    }

    /// Notes the `fault` of the global in which `text` has stopped. Fails with it, unless
    /// this is a survey and the global is only unsupported.
    #[cold]
    pub(super) fn pass_over(
        &self,
        refusals: &mut Refusals<'_, 's>,
        text: &Cursor<'s>,
        fault: Fault,
    ) -> Result {
        match &mut refusals.0 {
            Some(refused) if fault.during(Phase::Build).kind() == ErrorKind::Unsupported => {
                refused.push(TextError::at_token(self.source, text.at, fault));
                Ok(())
            }
            _ => Err(fault),
        }
    }

    /// Declares the global in `range`, whose first line was passed over, so that others can name it.
    #[cold]
    pub(super) fn declare_passed(&mut self, range: &Range<usize>) {
        let mut text = self.cursor(range);
        text.advance(find_far(text.rest(), 0, b"@"));
        // This fails if it has its name already.
        let name = self.claim_name(&mut text).unwrap_or_default();
        self.globals.push(Global::declared(name));
    }
}
