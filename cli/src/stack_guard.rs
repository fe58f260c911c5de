//! Where stack protectors find their guard: where the module's flags say, or else where its platform keeps it.

use anyhow::{Result, bail, ensure};
use dagling_targets::Profile;
use dagling_targets::ir::{GuardBase, StackGuard};
use dagling_targets::text::{GuardFlags, Module};

use crate::architecture::Architecture;

const USUAL_VARIABLE: &[u8] = b"__stack_chk_guard";

/// Declares the guard's variable in `module`, if it is in one.
pub fn locate(module: &mut Module<'_>, architecture: Architecture, triple: &str) -> Result<StackGuard> {
    ensure!(
        !triple.contains("openbsd"),
        "OpenBSD's stack protectors, with their own guard and handler, are not supported"
    );
    let GuardFlags { kind, register, offset, symbol } = module.flags.guard;
    let usual = usual_place(architecture, triple, module.flags.profile.has(Profile::KERNEL_MODEL));
    let register = register.map(|name| base_named(architecture, name)).transpose()?;
    let base = match (kind, register.or(usual.map(|(base, _)| base))) {
        (Some(b"global"), _) | (None, None) => None,
        (None | Some(b"tls" | b"sysreg"), Some(base)) => Some(base),
        (Some(b"tls"), None) if architecture == Architecture::X86 => Some(GuardBase::Fs),
        (Some(kind), _) => bail!("the stack protector guard `{:.100}` is not supported here", kind.escape_ascii()),
    };
    let usual_offset = match (architecture, kind) {
        (Architecture::X86, _) => usual.map_or(0x28, |(_, offset)| offset),
        (_, Some(b"sysreg")) => 0,
        _ => usual.map_or(0, |(_, offset)| offset),
    };
    Ok(match (base, symbol) {
        (Some(_), None) => StackGuard { base, symbol: None, offset: offset.unwrap_or(usual_offset) },
        _ => StackGuard { base, symbol: Some(module.variable(symbol.unwrap_or(USUAL_VARIABLE))), offset: 0 },
    })
}

/// The register and the offset, on a platform that keeps the guard among the data of each thread.
fn usual_place(architecture: Architecture, triple: &str, is_kernel: bool) -> Option<(GuardBase, i32)> {
    let segment = if is_kernel { GuardBase::Gs } else { GuardBase::Fs };
    match architecture {
        Architecture::X86 if triple.contains("fuchsia") => Some((segment, 0x10)),
        Architecture::X86 if ["linux", "kfreebsd", "hurd"].iter().any(|os| triple.contains(os)) => {
            Some((segment, 0x28))
        }
        Architecture::AArch64 if triple.contains("fuchsia") => Some((GuardBase::TpidrEl0, -0x10)),
        Architecture::AArch64 if triple.contains("android") => Some((GuardBase::TpidrEl0, 0x28)),
        _ => None,
    }
}

fn base_named(architecture: Architecture, name: &[u8]) -> Result<GuardBase> {
    Ok(match (architecture, &name.to_ascii_lowercase()[..]) {
        (Architecture::X86, b"fs") => GuardBase::Fs,
        (Architecture::X86, b"gs") => GuardBase::Gs,
        (Architecture::AArch64, b"sp_el0") => GuardBase::SpEl0,
        (Architecture::AArch64, b"tpidr_el0") => GuardBase::TpidrEl0,
        (Architecture::AArch64, b"tpidr_el1") => GuardBase::TpidrEl1,
        (Architecture::AArch64, b"tpidr_el2") => GuardBase::TpidrEl2,
        _ => bail!("a stack protector guard behind the register `{:.100}` is not supported", name.escape_ascii()),
    })
}
