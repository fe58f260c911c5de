//! Turns variables into SSA values, and removes aliases.

use super::Builder;
use crate::arena::Region;
use crate::error::Result;

pub(super) struct Variables<'a>(#[allow(dead_code)] Region<'a>);

impl<'a> Variables<'a> {
    pub(super) fn new(region: Region<'a>) -> Self {
        Self(region)
    }
}

impl Builder<'_> {
    pub(super) fn resolve_names(&mut self) -> Result {
        Ok(())
    }
}
