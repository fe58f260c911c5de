//! The general registers in which LLVM's `preserve_nonecc` passes arguments.

use dagling_core::error::Result;
use dagling_core::mir::{ArgumentCursor, Reg};
use dagling_core::{Param, ensure};

/// The cursor's count of the registers that are taken from outside C's.
const OTHERS: usize = 3;

/// The registers in the order in which they are taken.
pub struct ArgumentOrder {
    /// Those that C's calls preserve, so that the arguments stay there across such calls.
    pub first: &'static [Reg],
    /// C's own. A narrow integer takes only these, and is placed by C's rules.
    pub usual: &'static [Reg],
    pub last: &'static [Reg],
}

impl ArgumentOrder {
    /// The register for a word of `param`, if one is left.
    pub fn take(&self, cursor: &mut ArgumentCursor, param: Param) -> Result<Option<Reg>> {
        // LLVM passes the address, and makes no copy.
        ensure!(
            param.copied_bytes().is_none(),
            Unsupported,
            "`preserve_nonecc` cannot pass a `byval` argument on this target"
        );
        let before = self.first.len() as u8;
        let others = before + self.last.len() as u8;
        let position = |position: u8| usize::from(position);
        Ok(if let Some(next) = cursor.take(OTHERS, before) {
            Some(self.first[position(next)])
        } else if let Some(next) = cursor.take(0, self.usual.len() as u8) {
            Some(self.usual[position(next)])
        } else {
            let next = cursor.take(OTHERS, others);
            next.map(|next| self.last[position(next - before)])
        })
    }
}
