//! The verifier.

use super::{Function, Inst};
use crate::error::{Error, Result};

pub(super) fn instruction(_function: &Function<'_>, _inst: &Inst) -> Result {
    Ok(())
}

pub(super) fn function(_function: &Function<'_>) -> Result<(), Error> {
    Ok(())
}
