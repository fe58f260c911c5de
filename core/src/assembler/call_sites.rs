//! Notes where the calls that unwind are, for the [table](crate::Code::call_sites) of those.

use super::{Assembler, Label, Spot};
use crate::code::tables::{CallSite, Record};
use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::Block;

const UNRECORDED: Fault = fault!(Internal, "a call that unwinds has no call site");

/// A call site, before the branches have their sizes.
#[derive(Clone, Copy)]
pub(crate) struct PendingCallSite {
    start: Spot,
    end: Spot,
    landing: Label,
    pad: Block,
}

impl Assembler<'_, '_> {
    pub(crate) fn start_call_site(&mut self, pad: Block) -> Result {
        let start = self.spot();
        let recorder = self.recorder.get_mut().ok_or(UNRECORDED)?;
        let site = PendingCallSite {
            start,
            end: start,
            landing: Label::NONE,
            pad,
        };
        recorder.call_sites.push(site).map(drop)
    }

    pub(crate) fn end_call_site(&mut self) -> Result {
        self.latest_call_site()?.end = self.spot();
        Ok(())
    }

    /// Has the call that was written last unwind to `landing`.
    pub(crate) fn unwind_to(&mut self, landing: Label) -> Result {
        self.latest_call_site()?.landing = landing;
        Ok(())
    }

    fn latest_call_site(&mut self) -> Result<&mut PendingCallSite> {
        let sites = &mut self.recorder.get_mut().ok_or(UNRECORDED)?.call_sites;
        let latest = sites.get_mut(sites.len().wrapping_sub(1));
        latest
            .filter(|site| site.landing == Label::NONE)
            .ok_or(UNRECORDED)
    }

    /// Appends the record of `site`, once the gaps have their sizes.
    pub(crate) fn write_call_site(&mut self, site: PendingCallSite) {
        let record = CallSite {
            start: self.resolve(site.start),
            end: self.resolve(site.end),
            landing: self.offset_of(site.landing),
            pad: site.pad,
        };
        self.bytes(record.words().map(u32::to_le_bytes).as_flattened());
    }
}
