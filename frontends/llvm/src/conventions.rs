//! Calling conventions, as a text names them and as a signature holds them.

use crate::attributes::starts_common_type;
use crate::cursor::Cursor;
use dagling_core::error::Result;
use dagling_core::ir::{Convention, Param, Signature};
use dagling_core::{ensure, fault};

/// The two variants of the procedure call standard of 32-bit Arm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArmVariant {
    /// `arm_aapcscc`, in which floats travel as integers do.
    Base,
    /// `arm_aapcs_vfpcc`, in which they travel in float registers.
    Vfp,
}

/// A convention that the text names. One that the target lacks is an error only where it is used,
/// so the variants that may be such hold their place in the text.
#[derive(Clone, Copy)]
pub enum NamedConvention {
    Portable(Convention),
    Arm(ArmVariant, usize),
    Unknown(usize),
}

/// A convention that the target has.
#[derive(Clone, Copy)]
pub struct UsableConvention {
    convention: Convention,
    /// It is Arm's base variant, on a target that usually has the other.
    is_base_variant: bool,
}

impl NamedConvention {
    pub const C: Self = Self::Portable(Convention::C);

    /// Reads a convention, if one comes next.
    #[inline]
    pub fn read(text: &mut Cursor<'_>) -> Result<Self> {
        if starts_common_type(text) {
            return Ok(Self::C);
        }
        let at = text.at;
        let word = text.peek_word();
        let convention = match word {
            b"fastcc" => Self::Portable(Convention::Fast),
            b"coldcc" => Self::Portable(Convention::Cold),
            b"preserve_mostcc" => Self::Portable(Convention::PreserveMost),
            b"preserve_allcc" => Self::Portable(Convention::PreserveAll),
            b"preserve_nonecc" => Self::Portable(Convention::PreserveNone),
            b"tailcc" => Self::Portable(Convention::Tail),
            b"win64cc" => Self::Portable(Convention::Windows),
            b"x86_intrcc" => Self::Portable(Convention::Interrupt),
            b"swiftcc" => Self::Portable(Convention::Swift),
            b"swifttailcc" => Self::Portable(Convention::SwiftTail),
            b"cxx_fast_tlscc" => Self::Portable(Convention::FastThreadLocal),
            b"anyregcc" => Self::Portable(Convention::AnyRegister),
            b"ccc" | b"x86_64_sysvcc" => Self::C,
            b"arm_aapcscc" => Self::Arm(ArmVariant::Base, at),
            b"arm_aapcs_vfpcc" => Self::Arm(ArmVariant::Vfp, at),
            b"cc" => {
                text.advance(word.len());
                let is_c = text.number()? == 0;
                return Ok(if is_c { Self::C } else { Self::Unknown(at) });
            }
            [.., b'c', b'c']
            | [b'c', b'c', b'0'..=b'9', ..]
            | b"aarch64_vector_pcs"
            | b"aarch64_sve_vector_pcs" => Self::Unknown(at),
            _ => return Ok(Self::C),
        };
        text.advance(word.len());
        Ok(convention)
    }

    /// Fails unless the target has this convention. `usual` is the variant of its C convention, if
    /// it is 32-bit Arm.
    #[inline]
    pub fn check(
        self,
        usual: Option<ArmVariant>,
        text: &mut Cursor<'_>,
    ) -> Result<UsableConvention> {
        let (convention, is_base_variant) = match (self, usual) {
            (Self::Portable(convention), _) => (convention, false),
            (Self::Arm(variant, _), Some(usual)) if variant == usual => (Convention::C, false),
            (Self::Arm(ArmVariant::Base, _), Some(_)) => (Convention::C, true),
            (Self::Arm(ArmVariant::Vfp, at), Some(_)) => {
                let fault = fault!(
                    Unsupported,
                    "this calling convention needs the hard-float ABI"
                );
                return text.blame(at, fault);
            }
            (Self::Arm(_, at) | Self::Unknown(at), _) => {
                return text.blame(at, fault!(Unsupported, "unsupported calling convention"));
            }
        };
        Ok(UsableConvention {
            convention,
            is_base_variant,
        })
    }
}

impl UsableConvention {
    pub fn is(self, convention: Convention) -> bool {
        self.convention == convention
    }

    /// Fails for the convention that only a patchpoint can have.
    #[inline]
    pub fn check_for_function(self) -> Result {
        ensure!(
            !self.is(Convention::AnyRegister),
            Invalid,
            "only a patchpoint can be `anyregcc`"
        );
        Ok(())
    }

    pub fn replaced_by(self, convention: Convention) -> Self {
        Self { convention, ..self }
    }

    /// `fixed_params` counts the parameters before the `...`, if there is one.
    #[inline]
    pub fn signature<'p>(
        self,
        params: &'p [Param],
        results: &'p [Param],
        fixed_params: Option<usize>,
    ) -> Signature<'p> {
        let signature = Signature::new(params, results).with_convention(self.convention);
        // Arm calls every variadic function in the base variant.
        let fixed_params = fixed_params.or(self.is_base_variant.then_some(params.len()));
        fixed_params.map_or(signature, |count| signature.variadic(count))
    }
}
