//! The IR that becomes each kind of DAG node.

use dagling_rulegen::{Kind, Pattern, Type};
use dagling_targets::Opcode;

use super::values::{Role, booleans, integers, lane_of, spell};
use super::{Value, Writer, shuffles};

const INSTRUCTIONS: &str =
    "add sub mul udiv sdiv urem srem and or xor shl lshr ashr fadd fsub fmul fdiv";
const CASTS: &str = "trunc zext sext fptrunc fpext fptosi fptoui sitofp uitofp";
const INT_CONDITIONS: &str = "eq ne ult uge ugt ule slt sge sgt sle";
const FLOAT_CONDITIONS: &str = "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une";

fn lists(names: &str, wanted: &str) -> bool {
    names.split(' ').any(|name| name == wanted)
}

impl Writer<'_> {
    pub(super) fn operation(
        &mut self,
        opcode: &str,
        pattern: &Pattern,
        ty: Type,
        role: Role,
    ) -> Option<Value> {
        let bits = ty.lane_bits;
        let operands = &pattern.operands;
        let name = Opcode::ALL
            .iter()
            .find(|each| format!("{each:?}") == opcode)?
            .name();
        let roles = match opcode {
            "Shl" | "LShr" | "AShr" | "ShlBy" | "LShrBy" | "AShrBy" => {
                [Role::Any, Role::Below(bits)]
            }
            "UDiv" | "SDiv" | "URem" | "SRem" | "UDivRem" | "SDivRem" | "FDiv" => {
                [Role::Any, Role::Divisor]
            }
            "Ctlz" | "Cttz" if !pattern.predicates.is_empty() => [Role::Divisor; 2],
            "Sqrt" | "FpToUi" => [Role::Positive; 2],
            "And" | "ZExt" => [role, Role::Any],
            _ => [Role::Any; 2],
        };
        match opcode {
            "Load" | "LoadZExt" | "LoadSExt" | "Store" | "StoreTrunc" => {
                return self.access(opcode, pattern, ty, role);
            }
            "ICmp" | "FCmp" => return self.comparison(name, pattern, ty),
            "AddCarry" | "SubBorrow" => return self.carrying(opcode, pattern, ty),
            // A target's own node with three scalars is the last step of a wide comparison.
            "Target"
                if operands.len() == 3
                    && ty.lanes == 0
                    && pattern
                        .detail
                        .as_ref()
                        .is_some_and(|name| name.ends_with("Less")) =>
            {
                return self.carrying(opcode, pattern, ty);
            }
            "Splat" | "InsertLane" | "ExtractLane" | "Target" => {
                return self.lanes(opcode, pattern, ty, role);
            }
            // What a load of a short vector becomes.
            "ZExt" | "SExt" if operands[0].opcode.as_deref() == Some("Bitcast") => {
                let short = Type {
                    lanes: ty.lanes,
                    ..*operands[0].types.as_ref()?.first()?
                };
                let loaded = self.access("Load", &operands[0], short, role)?;
                return Some(self.cast(name, &loaded, ty));
            }
            "Shuffle" => {
                let a = self.input(ty, Role::Any);
                let upper = ty.lanes / 2..ty.lanes;
                return Some(match pattern.predicates.is_empty() || self.rng.bool() {
                    true => self.idiom(ty),
                    false => self.shuffle(&a, &a, upper.clone().chain(upper)),
                });
            }
            "Branch" => {
                let condition = self.condition(&operands[0])?;
                let is_comparison = |side: &Pattern| side.opcode.as_deref() == Some("ICmp");
                let truth = match operands[0].opcode.as_deref() {
                    // A branch right on the `and` or `or` of comparisons would become two branches.
                    Some("And" | "Or") if operands[0].operands.iter().all(is_comparison) => {
                        self.raw(format!("icmp ne {condition}, 0"))
                    }
                    _ => condition.truth?,
                };
                let label = self.fresh().split_off(1);
                self.body += &format!(
                    "br i1 {truth}, label %{label}, label %after\n{label}:\nstore volatile i8 1, ptr @out\n"
                );
                return Some(Value {
                    ty: Type::VOID,
                    text: truth,
                    truth: None,
                });
            }
            "Select" => {
                let condition = self.condition(&operands[0])?;
                let a = self.value(&operands[1], role)?;
                let b = self.value(&operands[2], role)?;
                let tested = spell(booleans(condition.ty));
                return Some(self.emit(
                    a.ty,
                    format!("select {tested} {}, {a}, {b}", condition.truth?),
                ));
            }
            _ => {}
        }
        let values = operands
            .iter()
            .enumerate()
            .map(|(index, operand)| self.value(operand, roles[index.min(1)]));
        let values: Vec<_> = values.collect::<Option<_>>()?;
        let a = values.first()?.clone();
        let b = values.last()?.clone();
        let extension = if opcode.starts_with('S') {
            "sext"
        } else {
            "zext"
        };
        Some(match opcode {
            "And" | "Or" | "Xor" if a.truth.is_some() && b.truth.is_some() => {
                let truth = self.raw(format!(
                    "{name} {} {}, {}",
                    spell(booleans(a.ty)),
                    a.truth?,
                    b.truth?
                ));
                self.widened(truth, a.ty)
            }
            _ if lists(INSTRUCTIONS, name) => self.binary(name, &a, &b),
            _ if lists(CASTS, name) => self.cast_lanes(name, a, ty),
            "Bitcast" if a.ty.bytes() < ty.bytes() || a.ty.bytes() > ty.bytes() => {
                let half = integers(a.ty, 16);
                let (first, second) = if ty.kind == Kind::Int {
                    ("bitcast", "zext")
                } else {
                    ("trunc", "bitcast")
                };
                let bits = self.cast(first, &a, half);
                self.cast(second, &bits, ty)
            }
            "Bitcast" => self.cast(name, &a, ty),
            "SExtInReg" => {
                let narrow = pattern
                    .detail
                    .as_ref()
                    .map_or(Some(8 << self.rng.u32(..3)), |bits| bits.parse().ok())?;
                if self.rng.bool() {
                    let high = self.emit(ty, format!("shl {a}, {}", bits - narrow));
                    return Some(self.emit(ty, format!("ashr {high}, {}", bits - narrow)));
                }
                let low = self.cast("trunc", &a, integers(ty, narrow));
                self.cast("sext", &low, ty)
            }
            "ShlBy" | "LShrBy" | "AShrBy" => {
                let amount = self.resized(b, lane_of(ty));
                let amounts = self.splat(&amount, ty);
                self.binary(&opcode.trim_end_matches("By").to_lowercase(), &a, &amounts)
            }
            "RotL" | "RotR" => self.intrinsic(&name.replace("rot", "fsh"), ty, &[a.clone(), a, b]),
            "UDivRem" | "SDivRem" => {
                let rest = self.binary(&name.replace("div", "").replace('_', ""), &a, &b);
                self.record(&rest);
                self.binary(&name[..4], &a, &b)
            }
            "UMulHigh" | "SMulHigh" | "UMulWide" | "SMulWide" => {
                let [a, b] =
                    [a, b].map(|value| self.cast(extension, &value, integers(ty, 2 * bits)));
                let product = self.binary("mul", &a, &b);
                let high = self.emit(
                    product.ty,
                    format!("lshr {product}, {}", constant(product.ty, bits)),
                );
                self.cast("trunc", &high, ty)
            }
            "Subvector" => {
                let start = if pattern.detail.is_some() || self.rng.bool() {
                    0
                } else {
                    a.ty.lanes / 2
                };
                self.shuffle(&a, &a, start..start + a.ty.lanes / 2)
            }
            "SignMask" => {
                let bits = self.cast("bitcast", &a, a.ty.condition());
                let text = a
                    .truth
                    .unwrap_or_else(|| self.raw(format!("icmp slt {bits}, zeroinitializer")));
                let signs = Value {
                    ty: booleans(a.ty),
                    text,
                    truth: None,
                };
                let packed = self.cast("bitcast", &signs, integers(ty, a.ty.lanes));
                self.resized(packed, ty)
            }
            "Concat" => self.shuffle(&a, &b, 0..2 * a.ty.lanes),
            "Abs" | "Ctlz" | "Cttz" => {
                let flag = Value {
                    ty: booleans(Type::I32),
                    text: (roles[0] == Role::Divisor).to_string(),
                    truth: None,
                };
                self.intrinsic(name, a.ty, &[a, flag])
            }
            "FNeg" => self.emit(a.ty, format!("fneg {a}")),
            "FTrunc" => self.intrinsic("trunc", a.ty, &values),
            _ if opcode.ends_with("Overflow") => self.checked(&name.replace('_', ".with."), &a, &b),
            _ if ty.kind == a.ty.kind => self.intrinsic(&name.replace('_', "."), a.ty, &values),
            _ => self.intrinsic(
                &name.replace('_', "."),
                Type {
                    lanes: ty.lanes.min(a.ty.lanes),
                    ..ty
                },
                &values,
            ),
        })
    }

    /// An operation on wider integers, in which the first two operands of `pattern` are the second
    /// words. The carry into those comes from the first words.
    fn carrying(&mut self, opcode: &str, pattern: &Pattern, ty: Type) -> Option<Value> {
        let bits = ty.lane_bits;
        let has_third_word = opcode != "Target" && self.rng.bool();
        let wide = integers(ty, bits * (2 + u32::from(has_third_word)));
        let mut widen = |operand| {
            let mut words = vec![self.input(ty, Role::Any), self.value(operand, Role::Any)?];
            words.extend(has_third_word.then(|| self.input(ty, Role::Any)));
            let mut whole = self.cast("zext", &words.pop()?, wide);
            while let Some(word) = words.pop() {
                let upper = self.emit(wide, format!("shl {whole}, {bits}"));
                let lowest = self.cast("zext", &word, wide);
                whole = self.binary("or", &upper, &lowest);
            }
            Some(whole)
        };
        let a = widen(&pattern.operands[0])?;
        let b = widen(&pattern.operands[1])?;
        let (name, opposite) = match (opcode, self.rng.bool()) {
            ("AddCarry", _) => ("add", None),
            ("SubBorrow", _) => ("sub", None),
            (_, true) => ("icmp ult", Some("icmp uge")),
            (_, false) => ("icmp slt", Some("icmp sge")),
        };
        let result = self.binary(name, &a, &b);
        if let Some(opposite) = opposite {
            // With two users, the node is folded into neither.
            let other = self.binary(opposite, &a, &b).text;
            let [one, other] = [result.text, other].map(|truth| self.widened(truth, ty));
            let [one, other] = if self.rng.bool() {
                [one, other]
            } else {
                [other, one]
            };
            if self.rng.bool() {
                self.record(&other);
            }
            return Some(one);
        }
        self.record(&result);
        if self.rng.bool() {
            // A carry with two users cannot stay in the flags for both.
            let word = self.input(ty, Role::Any);
            let word = self.cast("zext", &word, wide);
            let change = self.emit(wide, format!("shl {word}, {bits}"));
            let changed = self.binary("xor", &a, &change);
            let other = self.binary(name, &changed, &b);
            self.record(&other);
        }
        Some(self.cast("trunc", &result, ty))
    }

    fn binary(&mut self, name: &str, a: &Value, b: &Value) -> Value {
        self.emit(a.ty, format!("{name} {a}, {}", b.text))
    }

    fn cast(&mut self, name: &str, value: &Value, ty: Type) -> Value {
        self.emit(ty, format!("{name} {value} to {}", spell(ty)))
    }

    fn resized(&mut self, value: Value, ty: Type) -> Value {
        match value.ty.lane_bits.cmp(&ty.lane_bits) {
            _ if value.text.parse::<u64>().is_ok() => Value { ty, ..value },
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.cast("zext", &value, ty),
            std::cmp::Ordering::Greater => self.cast("trunc", &value, ty),
        }
    }

    /// Converts the lanes that both types have.
    fn cast_lanes(&mut self, name: &str, mut value: Value, ty: Type) -> Value {
        if value.ty.lanes > ty.lanes {
            value = self.shuffle(&value, &value, 0..ty.lanes);
        }
        self.cast(
            name,
            &value,
            Type {
                lanes: value.ty.lanes,
                ..ty
            },
        )
    }

    fn call(&mut self, name: &str, result: &str, arguments: &[Value]) -> String {
        let types: Vec<_> = arguments
            .iter()
            .map(|argument| spell(argument.ty))
            .collect();
        let suffix: String = format!("{result}{}", types[0])
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        let callee = format!("{result} @llvm.{name}.i1{suffix}");
        let listed = arguments.iter().map(Value::to_string);
        let declaration = format!("declare {callee}({})\n", types.join(", "));
        if !self.globals.contains(&declaration) {
            self.globals += &declaration;
        }
        self.raw(format!(
            "call {callee}({})",
            listed.collect::<Vec<_>>().join(", ")
        ))
    }

    fn intrinsic(&mut self, name: &str, ty: Type, arguments: &[Value]) -> Value {
        Value {
            ty,
            text: self.call(name, &spell(ty), arguments),
            truth: None,
        }
    }

    fn checked(&mut self, name: &str, a: &Value, b: &Value) -> Value {
        let pair = format!("{{{}, {}}}", spell(a.ty), spell(booleans(a.ty)));
        let both = self.call(name, &pair, &[a.clone(), b.clone()]);
        let [text, truth] =
            [0, 1].map(|field| self.raw(format!("extractvalue {pair} {both}, {field}")));
        if self.rng.bool() {
            let flag = self.widened(truth.clone(), a.ty);
            self.record(&flag);
        }
        Value {
            ty: a.ty,
            text,
            truth: Some(truth),
        }
    }

    /// Booleans as a legal DAG has them.
    fn widened(&mut self, truth: String, ty: Type) -> Value {
        let narrow = Value {
            ty: booleans(ty),
            text: truth.clone(),
            truth: None,
        };
        Value {
            truth: Some(truth),
            ..self.cast(if ty.lanes == 0 { "zext" } else { "sext" }, &narrow, ty)
        }
    }

    fn comparison(&mut self, name: &str, pattern: &Pattern, ty: Type) -> Option<Value> {
        let [a, b] = match &pattern.operands[..] {
            [a, b] => [self.value(a, Role::Any)?, self.value(b, Role::Any)?],
            _ => [(); 2].map(|()| self.input(ty, Role::Any)),
        };
        let conditions: Vec<_> = if name == "icmp" {
            INT_CONDITIONS
        } else {
            FLOAT_CONDITIONS
        }
        .split(' ')
        .collect();
        let given = pattern
            .detail
            .as_ref()
            .and_then(|detail| Some(detail.split_once('.')?.1.to_lowercase()));
        let condition =
            given.unwrap_or_else(|| conditions[self.rng.usize(..conditions.len())].into());
        let truth = self.binary(&format!("{name} {condition}"), &a, &b).text;
        Some(self.widened(truth, a.ty.condition()))
    }

    fn access(&mut self, opcode: &str, pattern: &Pattern, ty: Type, role: Role) -> Option<Value> {
        let listed = pattern.memory.as_ref().and_then(|set| set.first().copied());
        let narrow = listed.unwrap_or(integers(Type::I32, 8 << self.rng.u32(..3)));
        if let Some(extension) = opcode.strip_prefix("Load") {
            let stored = if opcode == "Load" { ty } else { narrow };
            let address = self.cell(pattern.operands.first()?, stored, role);
            let loaded = self.emit(
                stored,
                format!(
                    "load {}, ptr {address}, align {}",
                    spell(stored),
                    stored.bytes()
                ),
            );
            return Some(if stored == ty {
                loaded
            } else {
                self.cast(&extension.to_lowercase(), &loaded, ty)
            });
        }
        let value = self.value(&pattern.operands[1], Role::Any)?;
        let value = if opcode == "Store" {
            value
        } else {
            self.cast("trunc", &value, narrow)
        };
        let address = self.cell(&pattern.operands[0], value.ty, Role::Any);
        self.body += &format!("store {value}, ptr {address}, align {}\n", value.ty.bytes());
        Some(Value {
            ty: Type::VOID,
            ..value
        })
    }

    fn shuffle(&mut self, a: &Value, b: &Value, mask: impl IntoIterator<Item = u32>) -> Value {
        let mask: Vec<_> = mask.into_iter().map(|lane| format!("i32 {lane}")).collect();
        let ty = Type {
            lanes: mask.len() as u32,
            ..a.ty
        };
        self.emit(
            ty,
            format!(
                "shufflevector {a}, {b}, <{} x i32> <{}>",
                ty.lanes,
                mask.join(", ")
            ),
        )
    }

    fn insert(&mut self, vector: &Value, scalar: Value, lane: &str) -> Value {
        let scalar = self.resized(scalar, lane_of(vector.ty));
        self.emit(
            vector.ty,
            format!("insertelement {vector}, {scalar}, i32 {lane}"),
        )
    }

    fn splat(&mut self, scalar: &Value, ty: Type) -> Value {
        if let Ok(number) = scalar.text.parse() {
            return Value {
                ty,
                text: constant(ty, number),
                truth: None,
            };
        }
        let first = self.insert(&poison(ty), scalar.clone(), "0");
        self.shuffle(&first, &first, (0..ty.lanes).map(|_| 0))
    }

    fn lanes(&mut self, opcode: &str, pattern: &Pattern, ty: Type, role: Role) -> Option<Value> {
        let operands = &pattern.operands;
        let is_scalar = |operand: &&Pattern| operand.types.iter().flatten().all(|ty| ty.lanes == 0);
        let scalar = operands
            .iter()
            .find(is_scalar)
            .filter(|scalar| opcode != "Target" || scalar.is_operation || self.rng.bool());
        Some(match (opcode, scalar) {
            ("ExtractLane", _) => {
                let vector = self.value(&operands[0], Role::Any)?;
                let lane = self.index(&operands[1], vector.ty);
                let scalar = self.emit(
                    lane_of(vector.ty),
                    format!("extractelement {vector}, i32 {lane}"),
                );
                self.resized(scalar, ty)
            }
            (_, Some(scalar)) if opcode == "Splat" || operands.len() == 1 => {
                let scalar = self.value(scalar, role)?;
                let scalar = self.resized(scalar, lane_of(ty));
                self.splat(&scalar, ty)
            }
            (_, Some(scalar)) if operands[0].opcode.as_deref() == Some("Undef") => {
                let scalar = self.value(scalar, Role::Any)?;
                if self.rng.bool() {
                    // Only this lane is known, and it is taken out in another block.
                    let lane = self.index(operands.last()?, ty);
                    let vector = self.insert(&poison(ty), scalar, &lane);
                    let text = self.fresh();
                    self.after += &format!("{text} = extractelement {vector}, i32 {lane}\n");
                    return Some(Value {
                        ty: lane_of(ty),
                        text,
                        truth: None,
                    });
                }
                let first = self.insert(&poison(ty), scalar, "0");
                (1..ty.lanes).fold(first, |vector, lane| {
                    let scalar = self.input(lane_of(ty), Role::Any);
                    self.insert(&vector, scalar, &lane.to_string())
                })
            }
            (_, Some(scalar)) => {
                let is_constant = operands[0].opcode.as_deref() == Some("Const")
                    || !operands[0].predicates.is_empty();
                let vector = match is_constant {
                    true => Value {
                        ty,
                        text: "zeroinitializer".into(),
                        truth: None,
                    },
                    false => self.input(ty, Role::Any),
                };
                let scalar = self.value(scalar, Role::Any)?;
                let lane = self.index(operands.last()?, ty);
                self.insert(&vector, scalar, &lane)
            }
            _ if ty.lanes > 0 => self.idiom(ty),
            _ => return None,
        })
    }

    fn index(&mut self, pattern: &Pattern, ty: Type) -> String {
        pattern
            .number
            .map_or(self.rng.u32(..ty.lanes), |number| number as u32)
            .to_string()
    }

    /// Something that a target may lower to a node of its own.
    fn idiom(&mut self, ty: Type) -> Value {
        let [a, b] = [(); 2].map(|()| self.input(ty, Role::Any));
        let narrow = integers(ty, ty.lane_bits / 2);
        match self.rng.u8(..if ty.kind == Kind::Int { 16 } else { 7 }) {
            0 => {
                let zero = Value {
                    text: "zeroinitializer".into(),
                    ..b
                };
                let mask = shuffles::mask(self.rng, ty.lanes);
                let (a, b) = if self.rng.bool() {
                    (&a, &zero)
                } else {
                    (&zero, &a)
                };
                self.shuffle(a, b, mask)
            }
            1..7 => {
                let mask = shuffles::mask(self.rng, ty.lanes);
                self.shuffle(&a, &b, mask)
            }
            7 => self.binary("mul", &a, &b),
            8 => self.intrinsic("ctpop", ty, &[a]),
            9 | 10 => {
                let name = ["add", "smin", "smax", "umin", "umax"][self.rng.usize(..5)];
                self.intrinsic(&format!("vector.reduce.{name}"), lane_of(ty), &[a])
            }
            11 => {
                let both = self.shuffle(&a, &b, 0..2 * ty.lanes);
                let both = if self.rng.bool() {
                    both
                } else {
                    self.emit(
                        both.ty,
                        format!("ashr {both}, {}", constant(both.ty, narrow.lane_bits)),
                    )
                };
                self.cast(
                    "trunc",
                    &both,
                    Type {
                        lanes: both.ty.lanes,
                        ..narrow
                    },
                )
            }
            14 => self.emit(ty, format!("sdiv {a}, {}", constant(ty, 7))),
            15 if ty.lanes <= 16 => {
                let picks = self.input(ty, Role::Below(ty.lanes));
                (0..ty.lanes).fold(poison(ty), |vector, lane| {
                    let pick =
                        self.emit(lane_of(ty), format!("extractelement {picks}, i32 {lane}"));
                    let picked = self.emit(lane_of(ty), format!("extractelement {a}, {pick}"));
                    self.insert(&vector, picked, &lane.to_string())
                })
            }
            choice => {
                let (from, to) = if choice == 12 {
                    (narrow, ty)
                } else {
                    (ty, integers(ty, 2 * ty.lane_bits))
                };
                let extension = if self.rng.bool() { "sext" } else { "zext" };
                let [a, b] = [(); 2].map(|()| {
                    let value = self.input(from, Role::Any);
                    self.cast(extension, &value, to)
                });
                let name = if self.rng.bool() { "mul" } else { "xor" };
                self.binary(name, &a, &b)
            }
        }
    }
}

fn poison(ty: Type) -> Value {
    Value {
        ty,
        text: "poison".into(),
        truth: None,
    }
}

fn constant(ty: Type, number: u32) -> String {
    if ty.lanes == 0 {
        number.to_string()
    } else {
        format!("splat ({} {number})", spell(lane_of(ty)))
    }
}
