//! The module flags that change code.
//!
//! A flag sets a default for every function, which a function's own attributes can overrule. A flag
//! that is neither read here nor listed in `inert` is refused.

use crate::attributes::FunctionAttributes;
use crate::cursor::Cursor;
use crate::inert;
use crate::numbers::short_integer;
use dagling_core::error::{Fault, Result};
use dagling_core::fault;
use dagling_core::ir::Profile;

const UNSUPPORTED: Fault = fault!(Unsupported, "unsupported module flag");

/// What a module's flags ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct ModuleFlags<'s> {
    /// The options of each function whose attributes do not overrule them.
    pub profile: Profile,
    /// The hardening that the object may claim in its notes, since each function's attributes
    /// provide it.
    pub claims: Profile,
    /// `"PIC Level"`: the IR was made for position-independent code.
    pub is_position_independent: bool,
    /// `"PIE Level"`: the IR was made for an executable, and not for a shared library.
    pub is_executable: bool,
    /// `"RtLibUseGOT"`: calls of the runtime take their addresses from the GOT.
    pub calls_runtime_without_stubs: bool,
    /// `"target-abi"`: the ABI that the IR was made for. Whoever chooses the target must follow it.
    pub abi: Option<&'s [u8]>,
    /// Where stack protectors are to find their guard.
    pub guard: GuardFlags<'s>,
}

/// The flag `"stack-protector-guard"` and those that refine it. What they leave open, the platform
/// decides.
#[derive(Clone, Copy, Debug, Default)]
pub struct GuardFlags<'s> {
    /// `tls`, `global` or `sysreg`.
    pub kind: Option<&'s [u8]>,
    /// The register with the address of the block that holds the guard.
    pub register: Option<&'s [u8]>,
    /// The offset of the guard in that block.
    pub offset: Option<i32>,
    /// The variable that holds the guard.
    pub symbol: Option<&'s [u8]>,
}

impl<'s> ModuleFlags<'s> {
    pub(super) fn profile_for(&self, function: &FunctionAttributes<'_>) -> Profile {
        self.profile.without(function.decided) | function.profile
    }

    /// Notes the node at the cursor if it is a module flag. The cursor moves only to a flag that is
    /// refused.
    pub(super) fn read(&mut self, text: &mut Cursor<'s>) -> Result {
        let mut flag = *text;
        let number =
            |flag: &mut Cursor<'_>| flag.eat_word(b"i32").then(|| short_integer(flag)).flatten();
        if !(flag.eat(b'!')
            && flag.eat(b'{')
            && number(&mut flag).is_some()
            && flag.eat(b',')
            && flag.eat(b'!'))
        {
            return Ok(());
        }
        let at = flag.at;
        let name = flag.string().unwrap_or_default();
        flag.eat(b',');
        let is_integer = flag.peek_word().starts_with(b"i");
        let value = if is_integer {
            flag.word();
            short_integer(&mut flag).unwrap_or(i64::from(flag.peek_word() != b"false"))
        } else {
            // A string or a node turns its flag on, unless it is empty.
            i64::from(!flag.rest().starts_with(b"!\"\""))
        };
        if let Some(refinement) = name.strip_prefix(b"stack-protector-guard") {
            let string = flag
                .eat(b'!')
                .then(|| flag.string().ok())
                .flatten()
                .filter(|string| !string.is_empty());
            match refinement {
                b"" => self.guard.kind = string,
                b"-reg" => self.guard.register = string,
                b"-symbol" => self.guard.symbol = string,
                b"-offset" if is_integer => self.guard.offset = Some(value as i32),
                _ => return text.blame(at, UNSUPPORTED),
            }
            return Ok(());
        }
        if name == b"target-abi" && value != 0 && flag.eat(b'!') {
            self.abi = flag.string().ok();
            return self
                .abi
                .map_or_else(|| text.blame(at, UNSUPPORTED), |_| Ok(()));
        }
        if value == 0 {
            return Ok(());
        }
        let option = match (name, value) {
            // Zero and one are the tiny and the small model, and small code serves for both.
            (b"Code Model", 2) => Profile::KERNEL_MODEL,
            (b"Code Model", 3) => Profile::MEDIUM_MODEL,
            (b"Code Model", 4) => Profile::LARGE_MODEL,
            (b"Code Model", 5..) => {
                return text.blame(
                    at,
                    fault!(
                        Unsupported,
                        "only the small, kernel, medium and large code models are supported"
                    ),
                );
            }
            (b"override-stack-alignment", _) if value != 16 => {
                return text.blame(
                    at,
                    fault!(Unsupported, "only a stack alignment of 16 is supported"),
                );
            }
            (
                b"float-abi"
                | b"target-abi"
                | b"Linker Options"
                | b"Objective-C Image Info Section",
                _,
            ) => {
                return text.blame(at, UNSUPPORTED);
            }
            (b"cf-protection-branch" | b"branch-target-enforcement", _) => Profile::LANDING_PADS,
            (b"cf-protection-return" | b"guarded-control-stack", _) => Profile::SHADOW_STACK,
            (b"sign-return-address", _) => Profile::SIGN_NON_LEAF,
            (b"sign-return-address-all", _) => Profile::SIGN_ALL,
            (b"sign-return-address-with-bkey", _) => Profile::B_KEY,
            (b"indirect_branch_cs_prefix", _) => Profile::THUNK_PREFIX,
            (b"probe-stack", _) => Profile::STACK_PROBES,
            (b"stack-probe-size", _) => {
                Profile::probing_every(value.try_into().unwrap_or(u32::MAX))
            }
            (b"RtLibUseGOT", _) => Profile::NONE,

            _ if inert::is_module_flag(name) => Profile::NONE,
            _ => return text.blame(at, UNSUPPORTED),
        };
        self.is_position_independent |= name == b"PIC Level";
        self.is_executable |= name == b"PIE Level";
        self.calls_runtime_without_stubs |= name == b"RtLibUseGOT";
        self.claims = self.claims | option;
        // The value 2 means that each function has its own attribute, so one without it has opted
        // out.
        if value != 2 || option.has(Profile::CODE_MODELS) {
            self.profile = self.profile | option;
        }
        Ok(())
    }
}
