//! Decides where stack protectors find their guard.
//!
//! The module's flags come first. What they leave open is as the platform has it, and a platform
//! with no place of its own uses the variable `__stack_chk_guard`.

use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::{GuardFlags, Module};
use dagling_targets::Profile;
use dagling_targets::ir::{GuardBase, StackGuard};

use crate::architecture::GuardPlaces;

const USUAL_VARIABLE: &[u8] = b"__stack_chk_guard";

/// If the guard is in a variable, this also declares that in `module`.
pub fn locate(module: &mut Module<'_>, places: &GuardPlaces, triple: &str) -> Result<StackGuard> {
    ensure!(
        !triple.contains("openbsd"),
        "OpenBSD's stack protectors, with their own guard and handler, are not supported"
    );
    let GuardFlags {
        kind,
        register,
        offset,
        symbol,
    } = module.flags.guard;
    let usual = (places.of_platform)(triple, module.flags.profile.has(Profile::KERNEL_MODEL));
    let register = register.map(|name| base_named(places, name)).transpose()?;
    let base = match (kind, register.or(usual.map(|(base, _)| base))) {
        (Some(b"global"), _) | (None, None) => None,
        (None | Some(b"tls" | b"sysreg"), Some(base)) => Some(base),
        (Some(b"tls"), None) if let Some((base, _)) = places.fallback => Some(base),
        (Some(kind), _) => bail!(
            "the stack protector guard `{:.100}` is not supported here",
            kind.escape_ascii()
        ),
    };
    let usual_offset = match kind {
        // A system register has nothing to do with the platform's thread pointer.
        Some(b"sysreg") if places.fallback.is_none() => 0,
        _ => usual.or(places.fallback).map_or(0, |(_, offset)| offset),
    };
    Ok(match (base, symbol) {
        (Some(_), None) => StackGuard {
            base,
            symbol: None,
            offset: offset.unwrap_or(usual_offset),
        },
        _ => StackGuard {
            base,
            symbol: Some(module.variable(symbol.unwrap_or(USUAL_VARIABLE))),
            offset: 0,
        },
    })
}

fn base_named(places: &GuardPlaces, name: &[u8]) -> Result<GuardBase> {
    let register = places
        .registers
        .iter()
        .find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
    register.map(|&(_, base)| base).with_context(|| {
        format!(
            "a stack protector guard behind the register `{:.100}` is not supported",
            name.escape_ascii()
        )
    })
}
