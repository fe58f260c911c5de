//! Calls, returns and parameters, by the [plans](crate::lower::calls) of a target with registers.
//!
//! What travels in a register becomes an operand that is fixed to it, so the machine writes the
//! moves. An argument on the stack is stored before the call.

use super::constraints::ALL_DYING;
use super::{RegisterMachine, sites};
use crate::baseline::{Arguments, Call, Kind, Leaf, Machine, Selector};
use crate::error::{Fault, Result};
use crate::ir::{Access, Extension, Opcode, Param, Type, Value};
use crate::lower::calls::{ParamPlan, Part, ResultPlan, SplitCopy, returns_in_memory};
use crate::lower::conventions::reach;
use crate::mir::{Address, Anchor, Header, Location, Operand, Pseudo, Reg, Role, VReg};
use crate::support::{CARRIES, EXTENSIONS, UNWINDS};
use crate::{ensure, fault, limits};

pub(super) type Native<'f, 'o, 's, 'c, 'm> = Selector<'c, 'm, RegisterMachine<'f, 'o, 's>>;

const NO_PLACE: Fault = fault!(Internal, "a value has no place in its call");

/// A call or a return that is being put together.
struct Transfer {
    header: Header,
    count: usize,
    dying: u32,
    operands: [u32; Self::OPERANDS],
}

impl Transfer {
    const OPERANDS: usize = 32;

    #[inline]
    fn new(header: Header) -> Self {
        Self {
            header,
            count: 0,
            dying: 0,
            operands: [0; Self::OPERANDS],
        }
    }

    /// Adds the register `leaf` in the `role` that it has, fixed to `reg` if there is one.
    #[cfg_attr(feature = "speed", inline(always))]
    fn add(&mut self, role: Role, leaf: Leaf, reg: Option<Reg>) {
        let mut operand = Operand::new(role, leaf.vreg());
        if let Some(reg) = reg {
            operand = operand.fixed(reg);
            self.header = self.header.with(Header::HAS_FIXED);
        }
        let position = self.count % Self::OPERANDS;
        self.operands[position] = operand.0;
        self.dying |= u32::from(leaf.dies() && role == Role::Use) << position;
        self.count += 1;
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn pass(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>, leaf: Leaf, reg: Reg) {
        let bytes = leaf.scalar().bits() / 8;
        self.header = self.header.with_bytes(bytes.max(self.header.bytes()));
        self.add(Role::Use, selector.in_register(leaf), Some(reg));
    }

    fn write(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>, immediates: &[u32]) -> Result {
        ensure!(
            self.count < Self::OPERANDS,
            Limit,
            "a call passes the limit of 31 registers for arguments and results"
        );
        let header = self.header.with_counts(self.count, immediates.len());
        let operands = &mut self.operands[..self.count];
        selector
            .machine
            .instruction(header, operands, immediates, self.dying);
        Ok(())
    }
}

/// The access to a stack argument at `offset`.
fn on_stack(offset: u32) -> Access {
    Access::aligned(8).at_offset(offset)
}

/// The kind in which a value of the kind `own` travels, if `part` is one of its parts.
#[inline]
fn carrier(selector: &Native<'_, '_, '_, '_, '_>, own: Kind, part: &Part) -> Kind {
    match part.layout.count {
        _ if !CARRIES || !part.is_carried() => own.filled(),
        1 => selector.cx.kind_of(Param::new(part.layout.part)),
        _ => selector.cx.int(64),
    }
}

/// Whether `part` is half of a double that lies in general registers, and travels in float ones.
#[inline]
fn is_half_in_single(part: &Part) -> bool {
    part.is_carried() && part.layout.part == Type::F32
}

/// What travels as `part` of `leaf`, which is for `param`.
#[cfg_attr(feature = "speed", inline(always))]
fn packed(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    mut leaf: Leaf,
    param: Param,
    part: &Part,
) -> Leaf {
    let carrier = carrier(selector, leaf.kind(), part);
    if CARRIES && leaf.kind().is_float() && !carrier.is_float() {
        let bits = selector.temporary(selector.cx.int(leaf.kind().bits()));
        selector.reinterpret(bits, leaf.kept());
        leaf = bits;
    }
    if carrier.is_split() {
        leaf = selector.half(leaf, part.within);
    }
    if is_half_in_single(part) {
        let single = selector.temporary(selector.cx.kind_of(Param::F32));
        selector.reinterpret(single, leaf.kept());
        return single;
    }
    leaf = selector.passed(leaf, param);
    if part.is_carried() && carrier == Kind::I64 {
        let is_signed = param.extension() != Extension::Zero;
        let extension = if is_signed {
            Opcode::SExt
        } else {
            Opcode::ZExt
        };
        leaf = selector.resized(leaf.filled().kept(), carrier, extension);
    }
    leaf
}

/// Parameters or results that are on their way to their homes.
///
/// One instruction defines all that arrive in registers. So each part first arrives in a temporary
/// of its own, and a second walk of the plan takes those home.
struct Arrivals {
    /// The temporary of the next part.
    next: VReg,
}

impl Arrivals {
    fn new(selector: &Native<'_, '_, '_, '_, '_>) -> Self {
        Self {
            next: selector.machine.lives.next_temporary(),
        }
    }

    /// Has `transfer` define the temporary for `part` of `to`, if that arrives in a register.
    fn expect(
        selector: &mut Native<'_, '_, '_, '_, '_>,
        transfer: &mut Transfer,
        (to, part, location): (Leaf, &Part, Location),
    ) -> Leaf {
        // Even a result that nothing reads overwrites a register that is otherwise preserved.
        let is_preserved = |reg| selector.cx.registers.callee_saved.contains(reg);
        let is_error = EXTENSIONS
            && transfer.header.has(Header::CALLS)
            && matches!(location, Location::Reg(reg) if is_preserved(reg));
        let kind = transfer.header.convention();
        let is_ignored =
            to.is_none() && !is_error && !kind.preserves_more() && !kind.is_fast_thread_local();
        let arrival = selector.temporary(selector.cx.kind_of(Param::new(part.layout.part)));
        if let (Location::Reg(reg), false) = (location, is_ignored) {
            transfer.add(Role::Def, arrival, Some(reg));
        }
        arrival
    }

    /// Fetches the next part if it is in no register. After its last part, defines `to`.
    fn take(
        &mut self,
        selector: &mut Native<'_, '_, '_, '_, '_>,
        (to, part, location): (Leaf, &Part, Location),
    ) -> Result {
        let kind = selector.cx.kind_of(Param::new(part.layout.part));
        let arrival = Leaf::register(self.next, kind);
        self.next.0 += 1;
        match location {
            // Such as the top of the x87 stack, which must be popped even if nothing reads it.
            Location::Transfer { take, .. } => {
                let mut transfer = Transfer::new(take);
                transfer.add(Role::Def, arrival, None);
                transfer.write(selector, &[])?;
            }
            Location::Stack(offset) if !to.is_none() => {
                let place = selector.address(Anchor::Incoming, offset as i32);
                let is_whole = to.kind() == kind;
                selector.load(
                    if is_whole { to } else { arrival },
                    (place, 0),
                    on_stack(offset),
                );
                if is_whole {
                    return Ok(());
                }
            }
            _ => {}
        }
        if part.within + 1 == part.layout.count {
            let mut first = VReg(arrival.vreg().0 - part.within);
            if is_half_in_single(part) && !to.is_none() {
                let whole = selector.temporary(selector.cx.int(64));
                for half in 0..2 {
                    let single = Leaf::register(VReg(first.0 + half), kind);
                    let bits = selector.half(whole, half);
                    selector.reinterpret(bits, single);
                }
                first = whole.vreg();
            }
            selector.accept(
                to,
                Leaf::register(first, carrier(selector, to.kind(), part)),
            );
        }
        Ok(())
    }
}

#[inline(never)]
pub(super) fn receive_params(selector: &mut Native<'_, '_, '_, '_, '_>) -> Result {
    let cx = selector.cx;
    let signature = cx.function.signature();
    let mut arrivals = Arrivals::new(selector);
    let mut entry = Transfer::new(Header::ENTRY);
    for is_expecting in [true, false] {
        let mut plan = ParamPlan::for_entry(cx.target, cx.function);
        let mut next = match cx.result_address {
            Some(_) => Some((
                Part::whole(usize::MAX, cx.legality.word()),
                plan.place_result_pointer()?,
            )),
            None => plan.next(signature.params)?,
        };
        while let Some((part, location)) = next {
            let param = *signature.params.get(part.param).unwrap_or(&Param::PTR);
            let value = match part.param < signature.params.len() {
                true => Value(part.param as u32),
                false => cx.result_address.unwrap_or(Value::NONE),
            };
            let mut to = selector.wanted(VReg(value.0), cx.kind_of(param));
            // A caller extends a narrow integer in a register. On the stack it may store only the
            // integer's own bytes.
            let is_extended =
                param.extension() == Extension::Zero && matches!(location, Location::Reg(_));
            if is_extended && to.scalar() == Kind::I32.scalar() {
                to = to.filled();
            }
            match location {
                _ if is_expecting => {
                    let arrival = Arrivals::expect(selector, &mut entry, (to, &part, location));
                    if to.kind() == arrival.kind() && matches!(location, Location::Reg(_)) {
                        selector.machine.log_as(arrival.vreg(), to.vreg());
                    }
                }
                Location::Stack(offset) if cx.legality.copy_on_stack(param).is_some() => {
                    let place = selector.address(Anchor::Incoming, offset as i32);
                    selector.assign(to, place);
                    arrivals.next.0 += 1;
                }
                _ => arrivals.take(selector, (to, &part, location))?,
            }
            next = plan.next(signature.params)?;
        }
        if is_expecting {
            entry.write(selector, &[])?;
        }
    }
    Ok(())
}

#[inline(never)]
pub(super) fn call(selector: &mut Native<'_, '_, '_, '_, '_>, call: &Call<'_>) -> Result<bool> {
    let cx = selector.cx;
    let mut results = call.signature.results;
    let mut result_area = Leaf::NONE;
    if results.len() > 1 && returns_in_memory(cx.target, &call.signature)? {
        result_area = selector.result_area(call);
        if result_area.is_none() {
            return Ok(false);
        }
    }
    if call.is_tail || !result_area.is_none() {
        results = &[];
    }
    let direct = selector.direct_callee(call);
    let is_patchable = sites::is_patchable(call);
    let convention = call.signature.convention.kind();
    let mut transfer = Transfer::new(match is_patchable {
        true => Header::PATCHPOINT,
        false => cx
            .abi
            .call_header(direct.is_some(), call.is_tail)
            .with_convention(convention),
    });

    let mut arrivals = Arrivals::new(selector);
    let mut plan = ResultPlan::of(cx.target, &call.signature, results.len());
    while let Some((part, location)) = plan.next(results) {
        let to = selector.result(call, part.param);
        match location.ok_or(NO_PLACE)? {
            // A lone result that fills its register needs no temporary.
            Location::Reg(reg)
                if results.len() == 1 && !part.is_carried() && to.kind().is_plain() =>
            {
                transfer.add(Role::Def, to, Some(reg));
                results = &[];
                break;
            }
            location => _ = Arrivals::expect(selector, &mut transfer, (to, &part, location)),
        }
    }

    if direct.is_none() && !is_patchable {
        let reg = call.is_tail.then_some(cx.abi.tail_callee_in(convention));
        transfer.add(Role::Use, selector.in_register(call.callee), reg);
    }
    let popped = pass_arguments(selector, call, result_area, &mut transfer)?;
    if let Arguments::Values(_) = call.arguments {
        transfer.dying = ALL_DYING;
    }
    let callee = reach(direct.unwrap_or(Anchor::None), convention);
    let [mode, offset] = Address::<()>::at(callee, 0).pack();
    if direct.is_some() {
        transfer.header = transfer.header.with_address();
    }
    let first = usize::from(!convention.callee_pops());
    let end = if direct.is_some() { 3 } else { 1 };
    let is_invoked = UNWINDS
        && matches!(call.arguments, Arguments::Values(_))
        && cx
            .function
            .is_invoked(&cx.function.inst(Value(call.results.0)));
    if is_invoked {
        mark_call_site(selector, &[cx.function.pad_of(selector.block).0]);
    }
    transfer.write(selector, &[popped, mode, offset][first..end])?;
    if is_invoked {
        mark_call_site(selector, &[]);
    }

    if !results.is_empty() {
        let mut plan = ResultPlan::of(cx.target, &call.signature, results.len());
        while let Some((part, Some(location))) = plan.next(results) {
            let to = selector.result(call, part.param);
            arrivals.take(selector, (to, &part, location))?;
        }
    } else if !call.is_tail && !result_area.is_none() {
        selector.load_results(call, result_area);
    }
    Ok(true)
}

fn mark_call_site(selector: &mut Native<'_, '_, '_, '_, '_>, immediates: &[u32]) {
    let header = Pseudo::CallSite.header().with_counts(0, immediates.len());
    selector.machine.instruction(header, &mut [], immediates, 0);
}

/// Returns the bytes that the callee pops.
#[inline]
fn pass_arguments(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    call: &Call<'_>,
    result_area: Leaf,
    transfer: &mut Transfer,
) -> Result<u32> {
    let cx = selector.cx;
    let params = call.signature.params;
    let mut plan = ParamPlan::of(cx.target, &call.signature);
    if !result_area.is_none()
        && let Location::Reg(reg) = plan.place_result_pointer()?
    {
        transfer.pass(selector, result_area.kept(), reg);
    }
    let callee_pops = call.signature.convention.kind().callee_pops();
    let mut popped = 0;
    let mut shift = 0;
    if callee_pops {
        popped = cx.abi.popped_bytes(&plan.clone().finish(params)?);
        shift = cx.function.attributes.conventions().shift_for(popped);
    }
    // A tail call overwrites the function's own stack arguments, from which a struct that it passes
    // by value may come. So such a call gathers its arguments elsewhere first.
    let mut area = (Anchor::Outgoing, 0);
    if call.is_tail {
        area = (Anchor::Incoming, shift);
        if params.iter().any(|param| param.copied_bytes().is_some()) {
            let end = plan.clone().finish(params)?;
            let offset = selector
                .machine
                .temporary_area(end.stack, end.stack_alignment.max(1));
            area = (cx.temporary_areas(), offset);
        }
    }
    while let Some((part, location)) = plan.next(params)? {
        let param = params[part.param];
        let mut argument = selector.argument(call, part.param);
        if let Some((bytes, alignment)) = param.copied_bytes() {
            let on_stack = cx.legality.copy_on_stack(param).is_some();
            let is_split = matches!(location, Location::Stack(offset) if (offset as i32) < 0);
            if CARRIES && (!on_stack || is_split && alignment < SplitCopy::WORD) {
                let rounded = bytes.next_multiple_of(SplitCopy::WORD);
                let place = selector.temporary_area(rounded, alignment.max(SplitCopy::WORD));
                selector.copy_argument(place, argument, bytes, alignment);
                argument = place;
            }
            if let (Location::Stack(offset), true) = (location, on_stack) {
                let copy = SplitCopy::new(cx.target, offset, bytes);
                let rest = pass_words(selector, transfer, argument, &copy);
                let place = selector.address(area.0, area.1.wrapping_add(copy.offset) as i32);
                selector.copy_argument(place, rest, copy.rest, alignment);
                continue;
            }
        }
        argument = packed(selector, argument, param, &part);
        match location {
            Location::Reg(reg) => transfer.pass(selector, argument, reg),
            Location::Stack(offset) => {
                // A value may be passed again, but a temporary is made for one argument.
                if !selector.machine.lives.is_temporary(argument.vreg()) {
                    argument = argument.kept();
                }
                let place = selector.address(area.0, area.1.wrapping_add(offset) as i32);
                selector.store((place, 0), argument.filled(), on_stack(offset));
            }
            Location::Transfer { .. } => return Err(NO_PLACE),
        }
    }
    let end = &plan.cursor;
    ensure!(
        end.stack <= limits::FRAME_BYTES,
        Limit,
        "the stack frame passes the limit of 1 GiB"
    );
    if !call.is_tail {
        selector.machine.needs().note_call(end);
        if callee_pops {
            selector.machine.needs().note_popping_call(popped);
        }
    } else if area.0 != Anchor::Incoming {
        let staged = selector.address(area.0, area.1 as i32);
        let incoming = selector.address(Anchor::Incoming, shift as i32);
        selector.copy_argument(incoming, staged, end.stack, 1);
    }
    if let (Some((reg, bank)), Some(_)) = (cx.abi.variadic_count, call.signature.fixed_params) {
        transfer.pass(
            selector,
            Leaf::small(Kind::I32, end.registers[bank % 4].into()),
            reg,
        );
    }
    Ok(popped)
}

/// Passes the first words of the `byval` argument at `source`. Returns the address of the rest.
#[inline]
fn pass_words(
    selector: &mut Native<'_, '_, '_, '_, '_>,
    transfer: &mut Transfer,
    source: Leaf,
    copy: &SplitCopy,
) -> Leaf {
    if !CARRIES || copy.registers.is_empty() {
        return source;
    }
    let source = selector.in_register(source).kept();
    for (position, &reg) in (0..).zip(copy.registers) {
        let word = selector.temporary(Kind::I32);
        let place = (source, position * SplitCopy::WORD);
        selector.load(word, place, Access::aligned(SplitCopy::WORD));
        transfer.pass(selector, word, reg);
    }
    let rest = selector.temporary(Kind::I32);
    selector.compute_surely(
        Opcode::Add,
        rest,
        source,
        Leaf::small(Kind::I32, copy.skipped() as _),
    );
    rest
}

#[inline(never)]
pub(super) fn ret(selector: &mut Native<'_, '_, '_, '_, '_>, values: &[Value]) -> Result<bool> {
    let cx = selector.cx;
    let mut results = cx.function.signature().results;
    if cx.result_address.is_some() {
        if !selector.store_results(values) {
            return Ok(false);
        }
        results = &[];
    }
    let mut transfer = Transfer::new(cx.abi.ret);
    if let Some((address, reg)) = cx.returned_address().zip(cx.abi.struct_result) {
        transfer.pass(selector, Leaf::register(VReg(address.0), cx.word), reg);
    }
    // Those that travel outside the allocated registers, as on the x87 stack, go in reverse.
    let mut outside = heapless::Vec::<(Header, VReg), 2>::new();
    let mut plan = ResultPlan::of(cx.target, &cx.function.signature(), results.len());
    while let Some((part, location)) = plan.next(results) {
        let leaf = selector.leaf(values[part.param]);
        let leaf = packed(selector, leaf, results[part.param], &part);
        match location {
            Some(Location::Reg(reg)) => transfer.pass(selector, leaf, reg),
            Some(Location::Transfer { give, .. })
                if outside
                    .push((give, selector.in_register(leaf).vreg()))
                    .is_ok() => {}
            _ => return Err(NO_PLACE),
        }
    }
    while let Some((give, vreg)) = outside.pop() {
        let operand = Operand::new(Role::Use, vreg);
        selector
            .machine
            .instruction(give.with_counts(1, 0), &mut [operand.0], &[], 0);
    }
    transfer.write(selector, &[]).map(|()| true)
}
