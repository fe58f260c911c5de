//! Loads, stores and atomic operations, at computed addresses within `@scratch` and the frame.

use dagling_targets::Type;

use super::values::{stored_type, uniform};
use super::{Feature, Generator, Operand, SCRATCH_BYTES, int, spell};

/// No access is longer, and none starts later.
const REACH: u32 = SCRATCH_BYTES / 2;

impl Generator<'_> {
    /// Gives the function `%local`, filled from the input.
    pub(super) fn make_local(&mut self) {
        // A realigned frame with dynamic slots cannot call in `preserve_none`.
        if self.one_in(4) && !self.has(Feature::Conventions) {
            let extra = self.below(Type::I32, 8);
            let count = self.binary("add", &extra, &uniform(Type::I32, SCRATCH_BYTES));
            self.line(format!("%local = alloca i8, {count}, align 16"));
        } else {
            let alignment = self.pick(&[16, 16, 16, 64]);
            self.line(format!(
                "%local = alloca [{SCRATCH_BYTES} x i8], align {alignment}"
            ));
        }
        self.copy(
            "memcpy",
            &pointer("%local"),
            &pointer("@in"),
            &uniform(Type::I64, SCRATCH_BYTES),
        );
    }

    fn copy(&mut self, name: &str, to: &Operand, from: &Operand, bytes: &Operand) {
        let overloads = if name == "memset" {
            vec![Type::PTR, bytes.ty]
        } else {
            vec![Type::PTR, Type::PTR, bytes.ty]
        };
        self.intrinsic(
            name,
            &overloads,
            &[],
            &[to, from, bytes, &uniform(Type::I1, false)],
        );
    }

    /// An address that is a multiple of `alignment`.
    fn address(&mut self, alignment: u32) -> Operand {
        let mut base = pointer(if self.has(Feature::Memory) {
            self.pick_word("@scratch %local")
        } else {
            "@scratch"
        });
        if self.has(Feature::Memory) && self.one_in(6) {
            let condition = self.condition(Type::I1);
            base = self.select(&condition, &base, &pointer("%local"));
        }
        let stride = alignment * self.pick(&[1, 1, 2, 3, 4]);
        let index_type = self.pick(&[Type::I16, Type::I32, Type::I64, Type::I64]);
        let index = self.below(index_type, (REACH / stride).min(16));
        if self.one_in(4) {
            // From the far end, with a negative index.
            let end = self.emit(Type::PTR, format!("getelementptr i8, {base}, i64 {REACH}"));
            let back = self.binary("sub", &uniform(index_type, 0), &index);
            return self.emit(
                Type::PTR,
                format!("getelementptr [{stride} x i8], {end}, {back}"),
            );
        }
        let inner = alignment * self.rng.u32(..stride / alignment);
        self.emit(
            Type::PTR,
            format!("getelementptr inbounds [{stride} x i8], {base}, {index}, i32 {inner}"),
        )
    }

    pub(super) fn memory_operation(&mut self, ty: Type) -> Vec<Operand> {
        let alignment = self.pick(&[1, 2, 4, 8, 16]);
        let address = self.address(alignment);
        let promise = format!("align {alignment}");
        match self.rng.u8(..12) {
            0..=3 => return vec![self.load(ty, &address.text, &promise)],
            4 if ty.is_int() => {
                // Read, modify and write, which some targets do in one instruction.
                let old = self.load(ty, &address.text, &promise);
                let operand = self.value(ty);
                let operation = self.pick_word("add sub and or xor");
                let new = self.binary(operation, &old, &operand);
                self.store(&new, &address.text, &promise);
            }
            5 => {
                let bound = self.pick(&[9, 33, 200]);
                let name = self.pick_word("memcpy memmove memset");
                let source = match name {
                    "memcpy" => pointer("@in"),
                    "memmove" => self.address(1),
                    _ => self.value(Type::I8),
                };
                let bytes = self.below(Type::I64, bound);
                self.copy(name, &address, &source, &bytes);
            }
            6 => {
                // A value with padding bits comes back as it went, and then the padding is settled.
                let value = self.value(ty);
                self.line(format!("store {value}, {address}, {promise}"));
                let loaded = self.emit(
                    ty,
                    format!("load volatile {}, {address}, {promise}", spell(ty)),
                );
                self.store(&loaded, &address.text, &promise);
                return vec![loaded];
            }
            7..=9 if ty.is_vector() && ty == stored_type(ty) && self.has(Feature::Intrinsics) => {
                return self.masked_operation(ty, address);
            }
            _ => {
                let value = self.value(ty);
                self.store(&value, &address.text, &promise);
            }
        }
        vec![]
    }

    fn masked_operation(&mut self, ty: Type, mut address: Operand) -> Vec<Operand> {
        let mask = self.condition(ty);
        let value = self.value(ty);
        let alignment = uniform(Type::I32, 1);
        let value = self.settled(&value);
        let is_scattered = self.rng.bool();
        if is_scattered {
            let indices = self.below(
                ty.with_lane(if ty.lanes() > 64 { Type::I8 } else { Type::I32 }),
                8,
            );
            address = self.emit(
                ty.with_lane(Type::PTR),
                format!("getelementptr {}, {address}, {indices}", spell(ty.lane())),
            );
        }
        if self.rng.bool() {
            let name = if is_scattered {
                "masked.scatter"
            } else {
                "masked.store"
            };
            return self.intrinsic(
                name,
                &[ty, address.ty],
                &[],
                &[&value, &address, &alignment, &mask],
            );
        }
        let name = if is_scattered {
            "masked.gather"
        } else {
            "masked.load"
        };
        let loaded = self.intrinsic(
            name,
            &[ty, address.ty],
            &[ty],
            &[&address, &alignment, &mask, &value],
        );
        vec![self.settled(&loaded[0])]
    }

    pub(super) fn atomic_operation(&mut self) -> Vec<Operand> {
        let ty = int(8 << self.rng.u32(..4));
        let address = self.address(ty.bytes());
        let value = self.value(ty);
        let promise = format!("align {}", ty.bytes());
        let ordering = self.pick_word("monotonic seq_cst");
        let (results, instruction): (&[Type], _) = match self.rng.u8(..8) {
            0 => (
                &[ty],
                format!("load atomic {ty}, {address} {ordering}, {promise}"),
            ),
            1 => (
                &[],
                format!("store atomic {value}, {address} {ordering}, {promise}"),
            ),
            2 => (
                &[],
                format!(
                    "fence {}",
                    self.pick_word("acquire release acq_rel seq_cst")
                ),
            ),
            3 => {
                let expected = if self.rng.bool() {
                    self.load(ty, &address.text, &promise)
                } else {
                    self.value(ty)
                };
                (
                    &[ty, Type::I1],
                    format!(
                        "cmpxchg {address}, {expected}, {value} {ordering} monotonic, {promise}"
                    ),
                )
            }
            _ => {
                let operation = self
                    .pick_word("xchg add sub and nand or xor max min umax umin uinc_wrap udec_wrap usub_cond usub_sat");
                (
                    &[ty],
                    format!("atomicrmw {operation} {address}, {value} {ordering}, {promise}"),
                )
            }
        };
        self.unpack(results, instruction)
    }

    /// Makes the bytes that stores may have changed part of what the program prints.
    pub(super) fn observe_memory(&mut self, base: &str) {
        let output = pointer(&format!(
            "getelementptr (i8, ptr @out, i64 {})",
            self.output_bytes
        ));
        self.output_bytes += SCRATCH_BYTES;
        self.copy(
            "memcpy",
            &output,
            &pointer(base),
            &uniform(Type::I64, SCRATCH_BYTES),
        );
    }
}

fn pointer(text: &str) -> Operand {
    Operand {
        ty: Type::PTR,
        text: text.to_owned(),
    }
}
