//! What each capital in a spelling stands for, with the letter after it.

use crate::thumb::encoding::field::ON_DOUBLES;
use crate::thumb::registers::FILE;

/// How the bits of a field are shown, once they are packed into a number.
#[derive(Clone, Copy)]
pub enum Shown {
    /// One of these words, where `_` is nothing and `?` is no instruction.
    Word(&'static str),
    Register,
    /// The number, times this.
    Scaled(u32),
    PlusOne,
    /// The amount of a shift, where zero stands for 32.
    Amount,
    /// A float register, whose fifth bit is the first or the last of its field.
    Float {
        size: FloatSize,
        extra_bit_is_first: bool,
    },
    /// The condition of the IT block around the instruction, or outside one these letters.
    IfThen(&'static str),
    IfThenPattern,
    /// `, lsl #2` and the like, or nothing.
    Shift,
    IndexShift,
    Rotation,
    ModifiedImmediate,
    /// The sixteen bits of `movw` or `movt`, or their relocation.
    Half,
    FloatImmediate,
    /// The width of a bit field, from its last bit.
    Width,
    /// The rest of an address with an offset of eight bits, which may update its base.
    ShortOffset,
    /// Those in the mask of an instruction of 32 bits, or of 16.
    Registers,
    LowRegisters,
    Doubles,
    Label(Branch),
    /// The field repeats another.
    Nothing,
}

#[derive(Clone, Copy)]
pub enum FloatSize {
    Single,
    Double,
    OfInstruction,
}

#[derive(Clone, Copy)]
pub enum Branch {
    OnZero,
    NarrowConditional,
    Narrow,
    WideConditional,
    Wide,
}

pub const CONDITIONS: &str = "eq ne hs lo mi pl vs vc hi ls ge lt gt le ? ?";
pub const SHIFTS: &str = "lsl lsr asr ror";
pub const REGISTERS: &str = FILE.names[0];

/// The bits of an instruction that `code` shows, and how.
pub const fn field_of(code: [u8; 2]) -> Option<(u32, Shown)> {
    use Shown::*;
    Some(match &code {
        // General registers: in an instruction of 32 bits, low ones in one of 16, and any there.
        b"Rd" => (0xF00, Register),
        b"Rn" => (0xF_0000, Register),
        b"Rm" => (0xF, Register),
        b"Rt" => (0xF000, Register),
        b"Rx" => (0xF_0000, Nothing),
        b"Na" => (0x7, Register),
        b"Nb" => (0x38, Register),
        b"Nc" => (0x1C0, Register),
        b"Nd" => (0x700, Register),
        b"Ha" => (0x87, Register),
        b"Hb" => (0x78, Register),

        // Float registers: of the instruction's precision, single, and double.
        [letter @ (b'F' | b'S' | b'D'), place @ (b'd' | b'n' | b'm')] => {
            let size = match letter {
                b'S' => FloatSize::Single,
                b'D' => FloatSize::Double,
                _ => FloatSize::OfInstruction,
            };
            let mask = match place {
                b'd' => 0x40_F000,
                b'n' => 0xF_0080,
                _ => 0x2F,
            };
            let precision = if *letter == b'F' { ON_DOUBLES } else { 0 };
            (
                mask | precision,
                Float {
                    size,
                    extra_bit_is_first: *place == b'n',
                },
            )
        }
        b"Pf" => (ON_DOUBLES, Word(".f32 .f64")),
        b"Pe" => (0x80, Word("_ e")),
        b"Pr" => (0x3_0000, Word("a n p m")),
        b"Ps" => (0x80, Word("u s")),
        b"Pt" => (0x1_0000, Word("u s")),

        // Operations and comparisons of 32 bits, and operations of 16.
        b"Op" => (
            0x1E0_0000,
            Word("and bic orr orn eor ? ? ? add ? adc sbc ? sub rsb ?"),
        ),
        b"Ot" => (0x1E0_0000, Word("tst ? ? ? teq ? ? ? cmn ? ? ? ? cmp ? ?")),
        b"On" => (
            0x3C0,
            Word("and eor lsl lsr asr adc sbc ror ? ? ? ? orr ? bic mvn"),
        ),
        // Only these have a form of 16 bits with an immediate.
        b"Wi" => (0x1E0_0000, Word("_ _ _ _ _ ? ? ? .w ? _ _ ? .w .w ?")),
        b"Sf" => (0x10_0000, Word("_ s")),
        b"Sh" => (0x70F0, Shift),
        b"Sk" => (0x30, Word(SHIFTS)),
        b"Sr" => (0x60_0000, Word(SHIFTS)),
        b"Sa" => (0x70C0, Amount),

        // Conditions. Outside an IT block, most instructions of 16 bits set the flags.
        b"Cc" => (0, IfThen("")),
        b"Cs" => (0, IfThen("s")),
        b"Cw" => (0x3C0_0000, Word(CONDITIONS)),
        b"Cn" => (0xF00, Word(CONDITIONS)),
        b"Ct" => (0xF0, Word(CONDITIONS)),
        b"Cm" => (0xF, IfThenPattern),
        b"Cz" => (0x800, Word("_ n")),

        // Immediates of 32-bit instructions, then of 16-bit ones.
        b"Im" => (0x400_70FF, ModifiedImmediate),
        b"Iw" => (0x400_70FF, Scaled(1)),
        b"Ih" => (0x40F_70FF, Half),
        b"Io" => (0xFFF, Scaled(1)),
        b"If" => (0xF_000F, FloatImmediate),
        b"Kt" => (0x1C0, Scaled(1)),
        b"Ke" => (0xFF, Scaled(1)),
        b"Kn" => (0xF, Scaled(1)),
        b"Kx" => (0xFF, Scaled(4)),
        b"Ky" => (0x7F, Scaled(4)),
        b"Kb" => (0x7C0, Scaled(1)),
        b"Kh" => (0x7C0, Scaled(2)),
        b"Kw" => (0x7C0, Scaled(4)),
        b"Ks" => (0x7C0, Amount),

        // Bit fields.
        b"Bs" => (0x80_0000, Word("s u")),
        b"Bp" => (0x70C0, Scaled(1)),
        b"Bw" => (0x1F, PlusOne),
        b"Bu" => (0x1F, Scaled(1)),
        b"Bi" => (0x1F, Width),

        // The variants of extensions, byte swaps, saturating sums and products.
        b"Xs" => (0x10_0000, Word("s u")),
        b"Xb" => (0x40_0000, Word("h b")),
        b"Xr" => (0x30, Rotation),
        b"Xn" => (0xC0, Word("sxth sxtb uxth uxtb")),
        b"Xv" => (0x30, Word("rev rev16 ? revsh")),
        b"Xw" => (0xC0, Word("rev rev16 ? revsh")),
        b"Xq" => (0x30, Word("qadd qdadd qsub qdsub")),
        b"Xh" => (0x30, Word("bb bt tb tt")),
        b"Xu" => (0x20_0000, Word("s u")),

        // Memory.
        b"Mo" => (0x110_0000, Word("str ldr ? ldrs")),
        b"Ms" => (0x60_0000, Word("b h _ ?")),
        b"Mf" => (0x10_0000, Word("st ld")),
        b"Mn" => (0x800, Word("st ld")),
        b"Mx" => (0xE00, Word("str strh strb ldrsb ldr ldrh ldrb ldrsh")),
        b"Me" => (0x10, Word("b h")),
        b"Mu" => (0x80_0000, Word("- _")),
        b"Mw" => (0x20_0000, Word("_ !")),
        b"Mi" => (0x7FF, ShortOffset),
        b"Mh" => (0x30, IndexShift),
        b"Ml" => (0xFFFF, Registers),
        b"Mp" => (0x1FF, LowRegisters),
        b"Md" => (0xF0FE, Doubles),

        b"Lz" => (0x2F8, Label(Branch::OnZero)),
        b"Ln" => (0xFF, Label(Branch::NarrowConditional)),
        b"Lu" => (0x7FF, Label(Branch::Narrow)),
        b"Lw" => (0x43F_2FFF, Label(Branch::WideConditional)),
        b"Lj" => (0x7FF_2FFF, Label(Branch::Wide)),
        _ => return None,
    })
}
