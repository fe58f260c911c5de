//! Encodes stack maps and patchpoints, and notes where their live values are.

use super::UNDESCRIBED;
use super::variables::locate;
use crate::assembler::Assembler;
use crate::code::tables::{LiveValue, SiteRecord, ValueLocation};
use crate::emit::Emitter;
use crate::error::Result;
use crate::mir::annotations::{Held, Site};
use crate::mir::{Allocated, MachineInst, Place};
use crate::target::{Encoder, Isa, debug_info};
use crate::{ensure, limits};

/// Writes the bytes that may be patched.
pub(crate) fn reserve_site(
    out: &mut Assembler<'_, '_>,
    encoder: &dyn Encoder,
    site: &Site,
) -> Result {
    let target = debug_info(encoder).ok_or(UNDESCRIBED)?;
    let spot = out.spot();
    let start = out.length;
    let bytes = site.bytes.next_multiple_of(target.conventions().granule);
    site.callee
        .into_iter()
        .for_each(|callee| target.call(out, callee));
    let padding = out.length..start + bytes as usize;
    ensure!(
        padding.start <= padding.end,
        Invalid,
        "a patchpoint has too few bytes for its call"
    );
    out.length = padding.end;
    encoder.pad(out.output.get_mut(padding).unwrap_or_default());
    out.seal();

    // No target aligns its stack pointer to more by itself.
    let has_fixed_frame = !out.frame.needs.dynamic && out.frame.needs.alignment <= 16;
    let recorder = out.recorder.get_mut().ok_or(UNDESCRIBED)?;
    let first_live = recorder.live.len() as u32;
    let mut live_count = site.end_live - site.first_live;
    for &(reg, bytes) in site.passed.iter().flatten() {
        let location = ValueLocation::Register((target.conventions().number)(reg));
        recorder.live.push(LiveValue {
            bytes: bytes.into(),
            location,
        })?;
        live_count += 1;
        ensure!(
            live_count <= limits::LIVE_VALUES,
            Limit,
            "a site passes the limit of 65,535 live values"
        );
    }
    let record = SiteRecord {
        id: site.id,
        offset: 0,
        bytes,
        has_fixed_frame,
        first_live,
        live_count,
    };
    recorder.sites.push((spot, record)).map(drop)
}

/// Adds a live value of `bytes` to the latest site. `place` is that of its register, if it has one.
pub(crate) fn add_live_value(
    out: &mut Assembler<'_, '_>,
    target: &dyn Isa,
    (bytes, held): (u32, Held),
    place: Option<Place>,
) -> Result {
    let target = debug_info(target).ok_or(UNDESCRIBED)?;
    let location = locate(target, &out.frame, held, place).ok_or(UNDESCRIBED)?;
    let recorder = out.recorder.get_mut().ok_or(UNDESCRIBED)?;
    recorder.live.push(LiveValue { bytes, location }).map(drop)
}

impl Emitter<'_, '_, '_> {
    /// Encodes a patchpoint's call, or notes the live values of a `KEEP`.
    #[inline(never)]
    pub(in crate::emit) fn site(&mut self, inst: &MachineInst<'_>) -> Result {
        let described = self.function.described.get().ok_or(UNDESCRIBED)?;
        let site = &described.sites[inst.immediates[0] as usize];
        let &[_, first, end] = inst.immediates else {
            return reserve_site(&mut self.out, self.target, site);
        };
        if first == site.first_live && !site.is_patchpoint {
            reserve_site(&mut self.out, self.target, site)?;
        }
        let mut operands = inst.operands();
        for &(bytes, held) in &described.live[first as usize..end as usize] {
            let operand = matches!(held, Held::Register(_))
                .then(|| operands.next())
                .flatten();
            let place = operand.map(|operand| self.allocation.place_of_kept(operand));
            add_live_value(&mut self.out, self.target, (bytes, held), place)?;
        }
        Ok(())
    }
}
