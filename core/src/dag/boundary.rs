//! Where the DAG meets the rest of the function: IR operations, values in registers, calls and returns.

use super::{CallInfo, Dag, Node, Val, condition_type, memory_aux};
use crate::ir::{Access, Extension, Opcode, Param, Shape, Signature, Symbol, TailCall, Type};
use crate::legalize::Layout;
use crate::runtime::Runtime;

/// The type with the bits of the vector `ty` that lies in `count` scalars of `part`, with a lane for each.
fn carrier(ty: Type, part: Type, count: u32) -> Type {
    let lane = if part.is_float() { part } else { Type::from_raw(ty.bits() / count) };
    if count == 1 { lane } else { lane.with_lanes(count) }
}

impl Dag<'_> {
    /// The results of an IR operation whose pointers are already integers. It takes and gives the IR's types.
    ///
    /// Constants, `Global`, `Shuffle`, `Call` and `Return` have constructors of their own.
    pub fn operation(&mut self, opcode: Opcode, ty: Type, operands: &[Val], detail: u32) -> [Val; 2] {
        use Opcode::*;
        let mut node = Node::new(opcode, ty, operands, detail.into());
        let ([a, b, c], word) = (node.args, self.legality.word());
        match opcode {
            BuildVector => return [self.build_vector(ty, &mut |dag, lane| dag.nth(operands, lane)), Val::NONE],
            Splat => return [self.splat(ty, a), Val::NONE],
            ExtractLane => return [self.extract_lane(a, b), Val::NONE],
            InsertLane => return [self.insert_lane(a, b, c), Val::NONE],
            Select if ty.is_vector() => {
                let condition = self.condition_from_bool(a);
                return [self.select(condition, b, c), Val::NONE];
            }
            Select | Branch => node.args[0] = self.condition_from_bool(a),
            ICmp | FCmp | IsFpClass => node.ty = condition_type(self.ty(a)),
            PtrToInt | IntToPtr => node.opcode = if ty.lane_bits() < self.ty(a).lane_bits() { Trunc } else { ZExt },
            Load | AtomicLoad | AtomicRmw | CmpXchg | MaskedLoad | Gather => node.aux = memory_aux(ty, Access(detail)),
            Store | AtomicStore | MaskedStore | Scatter => node.aux = memory_aux(self.ty(b), Access(detail)),
            DynamicAlloca | JumpTable => node.args[0] = self.lower_resize(a, word, Extension::Zero),
            MemCopy | MemMove | MemSet => {
                node.args[2] = self.lower_resize(c, word, Extension::Zero);
                if opcode == MemSet {
                    node.args[1] = self.lower_resize(b, Type::I32, Extension::Zero);
                }
            }
            _ => {}
        }
        let made = self.lower_if_simple(&mut node);
        if node.ty != ty && matches!(opcode, ICmp | FCmp | IsFpClass) {
            return [self.lower_resize(made, ty, Extension::Any), Val::NONE];
        }
        match opcode.shape() {
            Shape::Overflow => {}
            _ if opcode == CmpXchg => {}
            _ => return self.results(made),
        }
        let [value, flag] = self.results(made);
        [value, self.lower_resize(flag, ty.with_lane(Type::I1), Extension::Any)]
    }

    fn nth(&self, values: &[Val], index: u32) -> Val {
        values.get(index as usize).copied().unwrap_or(Val::NONE)
    }

    /// Legalizes operations on narrow integers as they come, so that most DAGs need no round at all. Anything else
    /// waits, since it combines better while it is whole.
    fn lower_if_simple(&mut self, node: &mut Node) -> Val {
        let is_simple = |ty: Type| ty.raw() <= Type::I64.raw();
        let on_integers = is_simple(node.ty) && node.inline_operands().iter().all(|&value| is_simple(self.ty(value)));
        if on_integers { self.lower(node) } else { self.add_node(node) }
    }

    fn lower_resize(&mut self, value: Val, ty: Type, extension: Extension) -> Val {
        let opcode = super::build::resize_opcode(self.ty(value), ty, extension);
        self.lower_if_simple(&mut Node::new(opcode, ty, &[value], 0))
    }

    fn condition_from_bool(&mut self, value: Val) -> Val {
        if self.ty(value).is_vector() { value } else { self.extended_part(value, 0, Extension::Zero) }
    }

    /// The address of `symbol`, plus `offset`. The node's `aux` has the offset above the symbol.
    pub fn global(&mut self, symbol: Symbol, offset: i32) -> Val {
        let aux = u64::from(offset as u32) << 32 | u64::from(symbol.raw());
        self.make(Opcode::Global, self.legality.word(), &[], aux)
    }

    /// The address of a new stack slot.
    pub fn temporary(&mut self, size: u32, alignment: u32) -> Val {
        self.make(Opcode::Temporary, self.legality.word(), &[], u64::from(alignment) << 32 | u64::from(size))
    }

    /// Part `index` of the layout of `value`, with unknown bits in any padding.
    pub fn part(&mut self, value: Val, index: u32) -> Val {
        let node = self.node(value);
        if node.opcode == Opcode::Join {
            return self.operand(node, index as usize);
        }
        let ty = self.ty(value);
        let part = self.legality.layout(ty).part;
        if part == ty { value } else { self.make(Opcode::Part, part, &[value], index.into()) }
    }

    /// [`part`](Self::part), with the padding of a scalar filled as `extension` says.
    pub fn extended_part(&mut self, value: Val, index: u32, extension: Extension) -> Val {
        let (ty, part) = (self.ty(value), self.part(value, index));
        let part_type = self.ty(part);
        if ty.is_vector() || !part_type.is_int() {
            return part;
        }
        self.extend_in_register(part, ty.bits().saturating_sub(index * part_type.bits()), extension)
    }

    /// The value of `ty` whose parts `part` makes in turn.
    pub fn join(&mut self, ty: Type, part: &mut dyn FnMut(&mut Self, u32) -> Val) -> Val {
        let layout = self.legality.layout(ty);
        if layout.part == ty { part(self, 0) } else { self.gather(Opcode::Join, ty, layout.count, 0, part) }
    }

    /// A value from another block, as an `Input` with `aux(index)` for each part. A scalar integer's padding is zero.
    pub fn input(&mut self, ty: Type, aux: impl Fn(u32) -> u64) -> Val {
        self.join(ty, &mut |dag, index| dag.input_part(ty, index, aux(index)))
    }

    fn input_part(&mut self, ty: Type, index: u32, aux: u64) -> Val {
        let mut node = Node::new(Opcode::Input, self.legality.layout(ty).part, &[], aux);
        if ty.is_int() && !ty.is_vector() {
            node.widths[0] = (ty.bits() - index * node.ty.bits()).min(node.ty.bits()) as u8;
        }
        self.intern(&node, false)
    }

    /// Hands `value` to other blocks, as an `Export` with `aux(index)` for each part.
    pub fn export(&mut self, value: Val, aux: impl Fn(u32) -> u64) {
        let ty = self.ty(value);
        let extension = if ty.is_int() { Extension::Zero } else { Extension::Any };
        for index in 0..self.legality.layout(ty).count {
            let part = self.extended_part(value, index, extension);
            self.intern(&Node::new(Opcode::Export, Type::VOID, &[part], aux(index)), false);
        }
    }

    /// Cuts a vector into the scalars of `layout`, as an `Argument`.
    #[cold]
    fn repacked_argument(&mut self, param: Param, value: Val, Layout { part, count }: Layout) -> Val {
        let bits = self.bitcast(carrier(self.ty(value), part, count), value);
        self.gather(Opcode::Argument, Type::VOID, count, param.raw(), &mut |dag, index| {
            let scalar = dag.lane(bits, index);
            dag.part(scalar, 0)
        })
    }

    /// A parameter or result of `ty`, from the parts that `part` gives in turn as they were passed.
    pub fn received(&mut self, ty: Type, part: &mut dyn FnMut(&mut Self, Type, u32) -> Val) -> Val {
        let Some(Layout { part: scalar, count }) = self.legality.repacked(ty) else {
            let held = self.legality.layout(ty).part;
            return self.join(ty, &mut |dag, index| part(dag, held, index));
        };
        let carrier = carrier(ty, scalar, count);
        let mut lane = |dag: &mut Self, index| dag.join(carrier.lane(), &mut |dag, _| part(dag, scalar, index));
        let bits = if count == 1 { lane(self, 0) } else { self.build_vector(carrier, &mut lane) };
        self.bitcast(ty, bits)
    }

    fn argument(&mut self, param: Param, value: Val) -> Val {
        if let Some(layout) = self.legality.repacked(param.ty()).filter(|_| value != Val::NONE) {
            return self.repacked_argument(param, value, layout);
        }
        let count = if value == Val::NONE { 0 } else { self.legality.layout(self.ty(value)).count };
        // Some ABIs pass a boolean as a clean byte without saying so in the signature.
        let is_boolean = param.ty() == Type::I1 && param.extension() == Extension::Any;
        let extension = if is_boolean { Extension::Zero } else { param.extension() };
        let mut part = |dag: &mut Self, index| dag.extended_part(value, index, extension);
        self.gather(Opcode::Argument, Type::VOID, count, param.raw(), &mut part)
    }

    /// A `Call` with the arguments that `argument` gives in turn. See [`CallInfo`] and [`call_result`](Self::call_result).
    pub fn call(
        &mut self,
        callee: Val,
        signature: &Signature<'_>,
        tail: TailCall,
        argument: &mut dyn FnMut(&mut Self, usize) -> Val,
    ) -> Val {
        let mark = self.mark();
        self.push(callee);
        for (index, &param) in signature.params.iter().chain(signature.results).enumerate() {
            let value = if index < signature.params.len() { argument(self, index) } else { Val::NONE };
            let argument = self.argument(param, value);
            self.push(argument);
        }
        let info = CallInfo {
            params: signature.params.len() as u16,
            results: signature.results.len() as u16,
            fixed_params: signature.fixed_params.map(|count| count as u16),
            convention: signature.convention,
            tail,
        };
        self.make_from_stack(Opcode::Call, Type::VOID, mark, info.raw())
    }

    /// The next result of `call`. `next_part` starts at zero, and counts the parts taken.
    pub fn call_result(&mut self, call: Val, ty: Type, next_part: &mut u32) -> Val {
        self.received(ty, &mut |dag, part, _| {
            *next_part += 1;
            dag.make(Opcode::CallResult, part, &[call], u64::from(*next_part - 1))
        })
    }

    /// Calls a routine with at most six arguments, and returns its result of type `result`, which may be void.
    pub fn call_runtime(&mut self, routine: Runtime, result: Type, arguments: &[Val]) -> Val {
        let callee = self.make(Opcode::RuntimeAddress, self.legality.word(), &[], routine.raw().into());
        let mut params = [Param::I32; 6];
        for (param, &argument) in params.iter_mut().zip(arguments) {
            *param = Param::new(self.ty(argument));
            if param.ty() == Type::F16 {
                // Without a register for it, the runtime takes a half as an unsigned short.
                *param = param.zero_extended();
            }
        }
        let results = [Param::new(result)];
        let signature =
            Signature::new(&params[..arguments.len().min(6)], &results[..usize::from(result != Type::VOID)]);
        let call = self.call(callee, &signature, TailCall::Never, &mut |_, index| arguments[index]);
        if result == Type::VOID { call } else { self.call_result(call, result, &mut 0) }
    }

    /// A `Return` of the values that `result` gives in turn.
    pub fn ret(&mut self, results: &[Param], result: &mut dyn FnMut(&mut Self, usize) -> Val) -> Val {
        self.gather(Opcode::Return, Type::VOID, results.len() as u32, 0, &mut |dag, index| {
            let value = result(dag, index as usize);
            dag.argument(results[index as usize], value)
        })
    }
}
