//! A function as text, for people and for file tests. Nothing reads it back.

use core::fmt::{self, Display, Formatter};

use super::annotations::SITE;
use super::{
    Access, Block, Convention, Extension, Flags, FloatCondition, Function, GuardBase, Inst,
    IntCondition, Opcode, Param, Shape, Signature, TailCall, ThreadLocalAccess, Type,
    UNDEFINED_LANE, Value,
};
use crate::support::sign_extend;

/// Receives a line of a listing, with the value or the position of its instruction if it has one.
pub type Lines<'l> = &'l mut dyn FnMut(Option<u32>, &dyn Display) -> fmt::Result;

const FLAG_NAMES: [(Flags, &str); 11] = [
    (Flags::NO_UNSIGNED_WRAP, "nuw"),
    (Flags::NO_SIGNED_WRAP, "nsw"),
    (Flags::EXACT, "exact"),
    (Flags::DISJOINT, "disjoint"),
    (Flags::NOT_NEGATIVE, "nneg"),
    (Flags::NOT_ZERO, "nonzero"),
    (Flags::NO_NANS, "nnan"),
    (Flags::NO_INFINITIES, "ninf"),
    (Flags::NO_SIGNED_ZEROS, "nsz"),
    (Flags::CONTRACT, "contract"),
    (Flags::REASSOCIATE, "reassoc"),
];

impl Display for Function<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.lines(&mut |_, line| writeln!(f, "{line}"))
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Function<'_> {
    /// The function as text. Unstable.
    #[doc(hidden)]
    pub fn lines(&self, line: Lines<'_>) -> fmt::Result {
        line(
            None,
            &format_args!("function{}", signature(self.signature())),
        )?;
        for (index, slot) in self.slots.iter().enumerate() {
            line(
                None,
                &format_args!(
                    "  slot{index}: {} bytes, align {}",
                    slot.size, slot.alignment
                ),
            )?;
        }
        for block in (0..self.block_count() as u32).map(Block) {
            let data = self.block(block);
            if data.terminator == Value::NONE {
                continue;
            }
            line(
                None,
                &format_args!("b{}:{}", block.0, if data.cold { " cold" } else { "" }),
            )?;
            let terminator = (data.terminator, self.terminator(block));
            for (value, inst) in self.phis(block).chain(self.body(block)).chain([terminator]) {
                line(
                    Some(value.0),
                    &fmt::from_fn(|f| self.write_instruction(f, block, value, &inst)),
                )?;
            }
        }
        Ok(())
    }

    fn write_instruction(
        &self,
        f: &mut Formatter<'_>,
        block: Block,
        value: Value,
        inst: &Inst,
    ) -> fmt::Result {
        match inst.ty() {
            Type::VOID => write!(f, "  {}", inst.opcode().name())?,
            ty => write!(f, "  v{}: {ty} = {}", value.0, inst.opcode().name())?,
        }
        for (position, &operand) in self.operands(inst).iter().enumerate() {
            write!(
                f,
                "{} {}",
                if position == 0 { "" } else { "," },
                self.operand(operand)
            )?;
        }
        self.write_detail(f, inst)?;
        if inst.opcode() == Opcode::Branch && self.block(block).taken != 0 {
            write!(f, " taken {}/256", self.block(block).taken)?;
        }
        Ok(())
    }

    fn write_detail(&self, f: &mut Formatter<'_>, inst: &Inst) -> fmt::Result {
        use Opcode::*;
        let detail = inst.detail();
        let mut edges = |edges: &[super::Edge]| {
            edges.iter().try_for_each(|edge| match edge.value {
                Value::NONE => write!(f, " [b{}]", edge.block.0),
                value => write!(f, " [b{}: {}]", edge.block.0, self.operand(value)),
            })
        };
        match inst.opcode() {
            Phi => edges(self.incoming(inst)),
            Switch => edges(self.cases(inst))
                .and_then(|()| write!(f, " else b{}", inst.as_switch().default.0)),
            JumpTable | IndirectJump => edges(self.cases(inst)),
            Jump => write!(f, " b{}", inst.jump_target().0),
            Branch => write!(
                f,
                ", b{}, b{}",
                inst.as_branch().if_true.0,
                inst.as_branch().if_false.0
            ),
            _ if let Some(edges) = inst.as_invoke() => {
                write!(f, " b{}, unwind b{}", edges.normal.0, edges.landing.0)
            }
            ICmp => write!(f, " {:?}", IntCondition::from_raw(detail)),
            FCmp => write!(f, " {:?}", FloatCondition::from_raw(detail)),
            PtrAdd if inst.stride() != 1 => write!(f, " * {}", inst.stride()),
            Reduce | ReduceOrdered => write!(f, " by {}", Opcode::from_raw(detail).name()),
            LifetimeStart | LifetimeEnd => write!(f, " slot{detail}"),
            TrapIf | FaultsAs => write!(f, " code {detail}"),
            ReadPinned | WritePinned => write!(f, " register {detail}"),
            ThreadLocal => {
                let ThreadLocalAccess { symbol, model } = ThreadLocalAccess::from_detail(detail);
                write!(f, " {symbol} {model:?}")
            }
            LoadGuard => write!(f, " from {:?}", GuardBase::from_raw(detail)),
            Trap if detail != 0 => write!(f, " check {}", detail as u8),
            DynamicAlloca => write!(f, " align {detail}"),
            OrderedIntrinsic if detail == SITE => f.write_str(" (a stack map or a patchpoint)"),
            Intrinsic | OrderedIntrinsic => write!(f, " #{}", detail as u16),
            Result | IsFpClass | Prefetch | FrameAddress | ReturnAddress => write!(f, " #{detail}"),
            Shuffle => self.mask(inst).iter().try_for_each(|&lane| match lane {
                UNDEFINED_LANE => f.write_str(" _"),
                lane => write!(f, " {lane}"),
            }),
            Load | Store | MaskedLoad | MaskedStore | Gather | Scatter | MemCopy | MemMove
            | MemSet => access(f, Access(detail)),
            AtomicLoad | AtomicStore | CmpXchg | Fence | AtomicRmw => {
                if inst.opcode() == AtomicRmw {
                    write!(f, " {:?}", Access(detail).operation())?;
                }
                write!(f, " {:?}", Access(detail).ordering())?;
                access(f, Access(detail))
            }
            Call => {
                let site = self.call_site(inst);
                write!(f, " as {}", signature(self.signature_of(site)))?;
                if site.tail == TailCall::Never {
                    Ok(())
                } else {
                    write!(f, " tail {:?}", site.tail)
                }
            }
            opcode => match opcode.shape() {
                Shape::FixedPoint => write!(f, " scale {detail}"),
                Shape::IntUnary
                | Shape::IntBinary
                | Shape::FloatUnary
                | Shape::FloatBinary
                | Shape::Cast => {
                    let mut set = FLAG_NAMES
                        .iter()
                        .filter(|(flag, _)| Flags(detail).contains(*flag));
                    set.try_for_each(|(_, name)| write!(f, " {name}"))
                }
                _ => Ok(()),
            },
        }
    }

    /// A value by its number, or spelled out if it belongs to no block.
    fn operand(&self, value: Value) -> impl Display {
        let inst = self.inst(value);
        let ty = inst.ty();
        fmt::from_fn(move |f| match inst.opcode() {
            Opcode::Const if ty == Type::I1 => write!(f, "{}", inst.bits() != 0),
            Opcode::Const if ty.is_int() && ty.raw() <= 64 => {
                write!(f, "{ty} {}", sign_extend(inst.bits(), ty.bits()))
            }
            Opcode::Const => {
                let words = (0..ty.bits().div_ceil(64) as usize)
                    .rev()
                    .map(|index| self.constant_word(&inst, index));
                let mut words = words.skip_while(|&word| word == 0);
                write!(f, "{ty} {:#x}", words.next().unwrap_or(0))?;
                words.try_for_each(|word| write!(f, "_{word:016x}"))
            }
            Opcode::Undef => write!(f, "{ty} undef"),
            Opcode::Global if inst.bits() == 0 => write!(f, "{}", inst.symbol()),
            Opcode::Global => write!(f, "{}{:+}", inst.symbol(), inst.bits() as i64),
            Opcode::SlotAddress => write!(f, "slot{}", inst.detail()),
            Opcode::BlockAddress => write!(f, "&b{}", inst.detail()),
            _ => write!(f, "v{}", value.0),
        })
    }
}

fn access(f: &mut Formatter<'_>, access: Access) -> fmt::Result {
    write!(f, " align {}", access.alignment())?;
    if access.region() != 0 {
        write!(f, " region {}", access.region())?;
    }
    words(
        f,
        &[
            (access.is_volatile(), "volatile"),
            (access.is_read_only(), "readonly"),
            (access.is_inline(), "inline"),
            (access.is_single_thread(), "singlethread"),
        ],
    )
}

fn words(f: &mut Formatter<'_>, words: &[(bool, &str)]) -> fmt::Result {
    words
        .iter()
        .filter(|(holds, _)| *holds)
        .try_for_each(|(_, word)| write!(f, " {word}"))
}

fn signature(signature: Signature<'_>) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "({})", params(signature.params))?;
        if !signature.results.is_empty() {
            write!(f, " -> {}", params(signature.results))?;
        }
        if let Some(fixed) = signature.fixed_params {
            write!(f, " variadic after {fixed}")?;
        }
        if signature.convention == Convention::C {
            Ok(())
        } else {
            write!(f, " {:?}", signature.convention)
        }
    })
}

fn params(params: &[Param]) -> impl Display {
    fmt::from_fn(move |f| {
        params.iter().enumerate().try_for_each(|(position, param)| {
            write!(f, "{}{}", if position == 0 { "" } else { ", " }, param.ty())?;
            if let Some((size, alignment)) = param.copied_bytes() {
                write!(f, " byval {size} align {alignment}")?;
            }
            if param.array_members() > 0 {
                write!(f, " leads {}", param.array_members())?;
            }
            let sign = param.extension() == Extension::Sign;
            let zero = param.extension() == Extension::Zero;
            words(
                f,
                &[
                    (sign, "signext"),
                    (zero, "zeroext"),
                    (param.is_struct_result(), "sret"),
                ],
            )
        })
    })
}
