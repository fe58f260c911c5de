//! Builds what the reader of LLVM IR leaves to its user.

use dagling_llvm::{AssemblyCall, NO_ASSEMBLER, NO_SEGMENTS, Nonlocal, TargetHooks};
use dagling_targets::error::{Fault, Result};
use dagling_targets::lower::calls::ParamPlan;
use dagling_targets::mir::{Location, Reg, RegSet};
use dagling_targets::{Builder, Param, Profile, Signature, Target, Type, Value, fault};

use super::lowering::Call;
use super::operands::{ANY_GENERAL, Operands};
use super::values::{Known, known};
use super::{Binding, Seat, Snippet, Statement, choice, nonlocal, segments};
use crate::architecture::Architecture;
use crate::architecture::inline::{Code, Dialect, Direction, GENERAL};

const NO_SUCH_REGISTER: Fault = fault!(
    Unsupported,
    "this register cannot be accessed by name, unless it is reserved"
);

/// The hooks for one function.
pub struct Hooks<'l> {
    architecture: Architecture,
    dialect: &'static Dialect,
    target: &'l dyn Target,
    has_assembler: bool,
    /// The bytes of each statement, as far as they are known.
    sizes: &'l [u32],
    pub statements: Vec<Statement>,
    pub has_trampolines: bool,
}

impl<'l> Hooks<'l> {
    /// Nothing for a target without registers.
    pub fn new(
        architecture: Architecture,
        target: &'l dyn Target,
        has_assembler: bool,
        sizes: &'l [u32],
    ) -> Option<Self> {
        let dialect = architecture.description().elf?.inline;
        Some(Self {
            architecture,
            dialect,
            target,
            has_assembler,
            sizes,
            statements: vec![],
            has_trampolines: false,
        })
    }

    /// Whether an instruction can reach the memory at a near symbol without a register.
    fn has_near_memory(&self) -> bool {
        self.architecture == Architecture::X86
            && !self.target.legality().profile.has(Profile::LARGE_MODEL)
    }

    fn check_segments(&self) -> Result {
        if self.architecture == Architecture::X86 {
            Ok(())
        } else {
            Err(NO_SEGMENTS)
        }
    }

    fn operands(&self) -> Operands {
        let usable =
            self.target.registers().allocatable - self.target.legality().profile.reserved();
        Operands::new(self.dialect, usable)
    }

    fn frame_pointer(&self) -> Option<Reg> {
        let steps = self.target.primitives();
        steps.map(|steps| steps.conventions().frame_pointer)
    }

    /// The operands for a statement of the user's, which may name the frame pointer.
    fn operands_in(&self, builder: &Builder<'_>) -> Operands {
        let mut operands = self.operands();
        let attributes = builder.function().attributes();
        let is_asked_for = attributes.frame_pointer || attributes.frame_pointer_unless_leaf;
        operands.kept_frame_pointer = self.frame_pointer().filter(|&reg| {
            (is_asked_for || !self.target.registers().allocatable.contains(reg))
                && !self.target.legality().profile.reserved().contains(reg)
                && !attributes.extensions().is_naked
        });
        if let Some(reg) = operands.kept_frame_pointer {
            operands.usable -= RegSet::single(reg);
        }
        operands
    }

    fn build(
        &mut self,
        builder: &mut Builder<'_>,
        operands: Operands,
        body: Snippet,
        at: usize,
    ) -> Vec<Value> {
        let number = self.statements.len();
        let bytes = self.sizes.get(number).copied().unwrap_or(0);
        let (statement, values) = operands.build(builder, (number, bytes), body, at);
        self.statements.push(statement);
        values
    }

    /// The text that moves the register `name` to or from `$0`, and the operands that it has after that.
    fn access(&self, name: &[u8], direction: Direction, own: Seat) -> Result<Snippet> {
        if !self.has_assembler {
            return Err(NO_ASSEMBLER);
        }
        let own = Binding::Register(own, Type::PTR);
        if let Some(code) = choice::named(self.dialect, name) {
            // What a register holds that is allocated is no business of the program, unless it is the
            // frame pointer.
            let is_kept = |reg: Reg| {
                !self.operands().usable.contains(reg)
                    || Some(reg) == self.frame_pointer() && direction == Direction::Read
            };
            let Code::Register(reg, 1) = code else {
                return Err(NO_SUCH_REGISTER);
            };
            if reg.bank() != usize::from(GENERAL) || !is_kept(reg) {
                return Err(NO_SUCH_REGISTER);
            }
            let named = Binding::Register(Seat::Named(reg), Type::PTR);
            let ends = if direction == Direction::Read {
                [own, named]
            } else {
                [named, own]
            };
            return Ok(Snippet::new(self.dialect.copy, ends));
        }
        let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_:".contains(byte);
        let name = str::from_utf8(name)
            .ok()
            .filter(|_| name.iter().all(is_name));
        let template = name
            .and_then(|name| (self.dialect.system_register)(&name.to_ascii_lowercase(), direction));
        Ok(Snippet::new(&template.ok_or(NO_SUCH_REGISTER)?, [own]))
    }
}

impl TargetHooks for Hooks<'_> {
    fn call(&mut self, builder: &mut Builder<'_>, given: &AssemblyCall<'_>) -> Result<Vec<Value>> {
        if !self.has_assembler {
            return Err(NO_ASSEMBLER);
        }
        let operands = self.operands_in(builder);
        let call = Call::new(
            builder,
            self.target.legality(),
            operands,
            self.has_near_memory(),
        );
        call.lower(given, |builder, operands, body| {
            self.build(builder, operands, body, given.at)
        })
    }

    fn read_register(
        &mut self,
        builder: &mut Builder<'_>,
        name: &[u8],
        ty: Type,
        at: usize,
    ) -> Result<Value> {
        let mut operands = self.operands();
        operands.touches_memory = true;
        let (output, seat) = operands.output(ANY_GENERAL, ty);
        let body = self.access(name, Direction::Read, seat)?;
        Ok(self.build(builder, operands, body, at)[output])
    }

    fn write_register(
        &mut self,
        builder: &mut Builder<'_>,
        name: &[u8],
        value: Value,
        at: usize,
    ) -> Result {
        let direction = match known(builder, value) {
            Some(Known::Number([number, _])) => Direction::WriteNumber(number),
            _ => Direction::Write,
        };
        let mut operands = self.operands();
        operands.touches_memory = true;
        let body = self.access(name, direction, operands.input(ANY_GENERAL, value))?;
        self.build(builder, operands, body, at);
        Ok(())
    }

    fn load_from_segment(
        &mut self,
        builder: &mut Builder<'_>,
        address: Value,
        ty: Type,
    ) -> Result<Value> {
        self.check_segments()?;
        segments::load(builder, self.target.legality(), address, ty)
    }

    fn store_to_segment(
        &mut self,
        builder: &mut Builder<'_>,
        address: Value,
        value: Value,
    ) -> Result {
        self.check_segments()?;
        segments::store(builder, self.target.legality(), address, value)
    }

    fn nonlocal(
        &mut self,
        builder: &mut Builder<'_>,
        request: Nonlocal,
        arguments: &[Value],
    ) -> Result<Option<Value>> {
        let Self {
            target,
            architecture,
            ..
        } = *self;
        let are_pointers = arguments
            .iter()
            .all(|&argument| builder.type_of(argument) == Type::PTR);
        match (request, arguments) {
            (Nonlocal::InitTrampoline, &[memory, function, chain]) if are_pointers => {
                self.has_trampolines = true;
                nonlocal::init_trampoline(
                    builder,
                    target,
                    architecture,
                    [memory, function, chain],
                )?;
            }
            (Nonlocal::SetJump, &[buffer]) if are_pointers => {
                return nonlocal::set_jump(builder, target, architecture, buffer).map(Some);
            }
            (Nonlocal::LongJump, &[buffer]) if are_pointers => {
                nonlocal::long_jump(builder, target, architecture, buffer)?
            }
            _ => {
                return Err(fault!(
                    Invalid,
                    "an intrinsic has other arguments than it takes"
                ));
            }
        }
        Ok(None)
    }

    fn spare_registers(&self, signature: &Signature<'_>) -> Vec<Param> {
        let legality = self.target.legality();
        let mut params = signature.params.to_vec();
        // Floats are in the registers of vectors, on the targets that do not pass them as integers.
        let types = [Some(legality.word()), Type::I32.vector(4)];
        for ty in types
            .into_iter()
            .flatten()
            .filter(|&ty| legality.is_legal_type(ty))
        {
            params.push(Param::new(ty));
            while ends_in_register(self.target, signature, &params) {
                params.push(Param::new(ty));
            }
            params.pop();
        }
        params.split_off(signature.params.len())
    }
}

/// Whether the last of `params` would be in a register, if they were those of `signature`.
fn ends_in_register(target: &dyn Target, signature: &Signature<'_>, params: &[Param]) -> bool {
    let mut whole = signature.variadic(params.len());
    whole.params = params;
    let Ok(mut plan) = ParamPlan::past_result_pointer(target, &whole) else {
        return false;
    };
    let mut last = None;
    while let Ok(Some((part, location))) = plan.next(params) {
        last = Some((part.param + 1, location));
    }
    matches!(last, Some((count, Location::Reg(_))) if count == params.len())
}
