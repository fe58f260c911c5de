//! The fuzz target of the C interface: any calls with any numbers give code, or an error that does
//! not blame dagling.
//!
//! Each pointer is null or valid, as the header demands. Each buffer is an allocation of its own,
//! with exactly the size that is claimed for it, so that AddressSanitizer sees any access past it.

use core::ffi::{CStr, c_void};
use core::mem::MaybeUninit;
use core::ptr::{null, null_mut};
use std::boxed::Box;
use std::vec;
use std::vec::Vec;

use crate::builder::*;
use crate::code::*;
use crate::compiler::*;
use crate::imports::*;
use crate::installed::*;
use crate::installer::*;
use crate::options::*;
use crate::signature::*;
use crate::status::DaglingStatus;
use crate::types::*;

const I64: DaglingType = DAGLING_TYPE_I64;
static KEY: [u8; DAGLING_BLINDING_KEY_BYTES] = [7; _];

/// Makes the calls that `bytes` choose, and tells whether they ended with a function installed.
pub fn call_at_random(bytes: &[u8]) -> bool {
    let mut input = Input { bytes, wildness: 0 };
    input.wildness = input.pick(&[0, 0, 2, 16]);
    let options = input.options();
    let mut compiler_memory = input.buffer(256 << 10);
    let mut installer_memory = input.buffer(16 << 10);
    let mut compiler = MaybeUninit::uninit();
    let mut installer = MaybeUninit::uninit();
    let page_size = input.number(&[0, 0, 64, 4096]);
    // SAFETY: the buffers have these sizes and outlive the handles, which the calls always write.
    let (compiler, installer) = unsafe {
        let (start, size) = parts(&mut compiler_memory);
        dagling_compiler_init(start, size, Some(&options), Some(&mut compiler));
        let (start, size) = parts(&mut installer_memory);
        dagling_installer_init(start, size, Some(&options), page_size, Some(&mut installer));
        (compiler.assume_init(), installer.assume_init())
    };
    let mut caller = Caller {
        input,
        compiler,
        installer,
        values: vec![],
        variables: vec![],
    };
    let mut output = caller.input.buffer(16 << 10);
    for symbol in 0..caller.input.pick(&[1, 1, 2]) {
        caller.function(symbol, &mut output);
    }
    caller.install()
}

fn parts(buffer: &mut [MaybeUninit<u8>]) -> (*mut c_void, usize) {
    (buffer.as_mut_ptr().cast(), buffer.len())
}

/// Checks the error that `report` writes to a buffer of `size` bytes, and returns its code.
fn check_error(size: usize, report: impl FnOnce(*mut u8) -> DaglingStatus) -> DaglingStatus {
    let mut message = vec![0xAA; size];
    let status = report(message.as_mut_ptr());
    let text = CStr::from_bytes_until_nul(&message);
    assert!(
        status != DaglingStatus::Internal && (size == 0 || text.is_ok()),
        "{status:?}: {text:?}"
    );
    status
}

struct Input<'b> {
    bytes: &'b [u8],
    /// How many times in 256 a number is not one that makes sense.
    wildness: u8,
}

impl Input<'_> {
    fn byte(&mut self) -> u8 {
        self.bytes.split_off_first().copied().unwrap_or(0)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[usize::from(self.byte()) % items.len()]
    }

    fn is_wild(&mut self) -> bool {
        self.wildness > 0 && !self.byte() < self.wildness
    }

    /// Most often one of `likely`, and otherwise anything.
    fn number(&mut self, likely: &[u32]) -> u32 {
        if likely.is_empty() || self.is_wild() {
            let wide = u32::from_le_bytes([(); 4].map(|()| self.byte()));
            return self.pick(&[wide, wide % 16, 1 << (wide % 32), DAGLING_NONE]);
        }
        self.pick(likely)
    }

    fn buffer(&mut self, usual_size: usize) -> Box<[MaybeUninit<u8>]> {
        let size = if self.is_wild() {
            usize::from(self.byte()) * self.pick(&[1, 37])
        } else {
            usual_size
        };
        Box::new_uninit_slice(size)
    }

    fn ty(&mut self) -> DaglingType {
        self.number(&[
            I64,
            I64,
            DAGLING_TYPE_I8,
            77,
            DAGLING_TYPE_F64,
            DAGLING_TYPE_I32 + 4 * DAGLING_TYPE_LANES,
        ])
    }

    fn symbol(&mut self) -> DaglingSymbol {
        self.number(&[0, 1, 2, 3, 2 | DAGLING_SYMBOL_NEAR, 4 | DAGLING_SYMBOL_WEAK])
    }

    fn global_value(&mut self) -> DaglingGlobalValue {
        if self.pick(&[true, true, true, false]) {
            return DaglingGlobalValue::default();
        }
        DaglingGlobalValue {
            base: self.number(&[DaglingBase::Symbol as u32]),
            which: self.symbol(),
            offset: self.number(&[0, 32, 30_000]) as i32,
            is_loaded: self.pick(&[true, false]),
        }
    }

    fn options(&mut self) -> DaglingOptions {
        let mut text = || {
            if self.is_wild() {
                self.pick(&[c"+avx2", c"generic", c"\xFF", c",,+"]).as_ptr()
            } else {
                null()
            }
        };
        DaglingOptions {
            cpu: text(),
            features: text(),
            target: self.number(&[1, 2, 3, 4, 5, 6, 7]),
            level: self.number(&[0, 1]),
            relocation_model: self.number(&[0, 1]),
            profile: self.number(&[0, 0, 0, DAGLING_PROFILE_KERNEL, DAGLING_PROFILE_RED_ZONE]),
            reserved_registers: self.number(&[0]),
            // No limit would let one wide vector take seconds.
            fuel: u64::from(self.number(&[50_000]) % 50_001).max(1),
            probe_interval: self.number(&[0]),
        }
    }
}

struct Caller<'b> {
    input: Input<'b>,
    compiler: DaglingCompiler,
    installer: DaglingInstaller,
    /// Values of 64 bits that dominate this point.
    values: Vec<DaglingValue>,
    variables: Vec<DaglingVariable>,
}

impl Caller<'_> {
    fn value(&mut self) -> DaglingValue {
        self.input.number(&self.values)
    }

    /// Gives `work` a signature with one result, and its number of parameters.
    fn with_signature<R>(&mut self, work: impl FnOnce(&mut Self, &DaglingSignature) -> R) -> R {
        let count = self.input.number(&[1, 2, 9]) as usize % 40;
        let params: Vec<_> = (0..count).map(|_| self.input.number(&[I64])).collect();
        let result = self.input.number(&[I64]);
        let passing = DaglingPassing {
            by_value_size: self.input.number(&[0]),
            by_value_alignment: self.input.number(&[0]),
            array_members: self.input.number(&[0, 0, 0, 1]) as u16,
            is_struct_result: self.input.is_wild(),
        };
        let passing = vec![passing; count];
        let signature = DaglingSignature {
            params: if self.input.is_wild() {
                null()
            } else {
                params.as_ptr()
            },
            param_count: count,
            results: &result,
            result_count: 1,
            fixed_params: self.input.number(&[0, 0, 0, 1]) as usize,
            passing: passing.as_ptr(),
            convention: self.input.number(&[0, 0, 0, 1, 2, 3, 4, 5, 6]),
            is_variadic: false,
        };
        work(self, &signature)
    }

    fn function(&mut self, symbol: DaglingSymbol, output: &mut [MaybeUninit<u8>]) {
        let c = self.compiler;
        // SAFETY: the signature's arrays are null or whole.
        self.with_signature(|_, signature| unsafe { dagling_begin(c, Some(signature)) });
        self.values = vec![dagling_param(c, self.input.number(&[0]) as usize)];
        let stack_limit = self.input.global_value();
        let attributes = DaglingAttributes {
            frame_pointer: self.input.is_wild(),
            frame_pointer_unless_leaf: self.input.is_wild(),
            no_red_zone: self.input.is_wild(),
            calls_returns_twice: self.input.is_wild(),
            strict_floats: self.input.is_wild(),
            no_jump_tables: self.input.is_wild(),
            optimize_for_size: self.input.is_wild(),
            no_tail_merging: false,
            probe_stack: self.input.is_wild(),
            unwind_rules: self.input.is_wild(),
            stack_protector: self.input.number(&[0, 0, 1, 2]),
            trap_exit: self.input.global_value(),
            stack_limit,
            stack_overflow: self.input.number(&[stack_limit.base]),
            blinding_key: self.input.pick(&[null(), null(), null(), KEY.as_ptr()]),
        };
        // SAFETY: the key is null or whole.
        unsafe { dagling_set_attributes(c, Some(&attributes)) };
        self.variables = vec![
            dagling_variable(c, I64),
            dagling_variable(c, self.input.number(&[I64])),
        ];
        let later: Vec<_> = (0..self.input.pick(&[0, 1, 4]))
            .map(|_| dagling_block(c))
            .collect();
        for &next in &later {
            self.fill_block();
            self.end_block(next, &later);
            dagling_switch_to(c, self.input.number(&[next]));
            self.values.truncate(1);
        }
        self.fill_block();
        let result = self.value();
        // The output may hold anything, but must be initialized.
        output.fill(MaybeUninit::new(0));
        let (start, size) = parts(output);
        let mut code = MaybeUninit::uninit();
        let message_size = self.input.pick(&[100, 1, 0]);
        // SAFETY: each array has the size that goes with it.
        unsafe {
            dagling_return(c, &result, self.input.number(&[1]) as usize % 2);
            if self.input.pick(&[false, true]) {
                dagling_optimize(c);
            }
            let compile = self
                .input
                .pick(&[dagling_compile, dagling_compile_baseline]);
            let status = compile(c, start, size, Some(&mut code));
            assert!(status != DaglingStatus::Ok || code.assume_init_ref().text_size <= size);
            assert_eq!(
                check_error(message_size, |buffer| dagling_compiler_error(
                    c,
                    buffer.cast(),
                    message_size
                )),
                status
            );
        }
        let symbol = self.input.number(&[symbol]);
        if self.input.pick(&[true, false]) {
            dagling_add_function(self.installer, symbol, c);
            return;
        }
        let mut stored =
            vec![0_u8; self.input.number(&[dagling_stored_size(c) as u32]) as usize % (64 << 10)];
        // SAFETY: the array has this size.
        unsafe {
            dagling_store_code(c, stored.as_mut_ptr().cast(), stored.len());
            dagling_add_stored_function(
                self.installer,
                symbol,
                stored.as_ptr().cast(),
                stored.len(),
                None,
            );
        }
    }

    fn fill_block(&mut self) {
        for _ in 0..self.input.byte() % 5 {
            let value = self.instruction();
            self.values.push(value);
        }
    }

    fn instruction(&mut self) -> DaglingValue {
        let c = self.compiler;
        let [x, y] = [(); 2].map(|()| self.value());
        let any_operation = u32::from(self.input.byte() % 120);
        let operation = self.input.number(&[
            any_operation % 13,
            any_operation % 13,
            any_operation % 13,
            any_operation,
        ]);
        let ty = self.input.ty();
        let access = self.input.number(&[1, 8, 8 | DAGLING_ACCESS_VOLATILE]);
        let address = match self.input.bytes.len() % 2 {
            0 => dagling_stack_slot(c, self.input.number(&[16]), self.input.number(&[8, 64])),
            _ => dagling_symbol(
                c,
                self.input.symbol(),
                (self.input.number(&[0, 8]) as i32).into(),
            ),
        };
        let stored = match self.input.byte() % 20 {
            0 | 1 => return dagling_binary(c, operation, x, y),
            2 => {
                return dagling_select(
                    c,
                    dagling_icmp(c, self.input.number(&[0, 1, 4, 9]), x, y),
                    x,
                    y,
                );
            }
            3 => {
                return dagling_load(
                    c,
                    I64,
                    dagling_element(c, address, x, self.input.number(&[1, 24])),
                    access,
                );
            }
            4 => return dagling_get(c, self.input.number(&self.variables)),
            5 => {
                dagling_set(c, self.input.number(&self.variables), x);
                return dagling_int(c, I64, operation.into());
            }
            6 => {
                return self.with_signature(|_, signature| {
                    let arguments = vec![x; signature.param_count];
                    // SAFETY: there is an argument for each parameter.
                    dagling_result(
                        c,
                        unsafe { dagling_call(c, address, Some(signature), arguments.as_ptr()) },
                        0,
                    )
                });
            }
            7 => {
                let words = vec![u64::from(x) << 20; self.input.pick(&[0, 1, 3])];
                // SAFETY: the array has this length.
                unsafe { dagling_constant(c, ty, words.as_ptr(), words.len()) }
            }
            8 => dagling_unary(c, any_operation, dagling_load(c, ty, address, access)),
            9 => dagling_cast(c, any_operation, x, ty),
            10 => {
                let real = dagling_load(c, DAGLING_TYPE_F64, address, access);
                dagling_fcmp(c, self.input.number(&[0, 3, 7]), real, real)
            }
            11 => {
                return dagling_binary_imm(
                    c,
                    operation,
                    x,
                    (self.input.number(&[3, 40]) as i32).into(),
                );
            }
            12 => {
                let ordering = self.input.number(&[0, 1, 2, 3, 4]);
                return dagling_atomic_update(c, any_operation % 11, address, x, 8, ordering);
            }
            13 => {
                let pair = dagling_splat(c, self.input.number(&[I64 + 2 * DAGLING_TYPE_LANES]), x);
                let mask =
                    [(); 3].map(|()| self.input.number(&[0, 3, DAGLING_ANY_LANE.into()]) as u16);
                // SAFETY: the array has this length.
                let shuffled = unsafe { dagling_shuffle(c, pair, pair, mask.as_ptr(), mask.len()) };
                return dagling_reduce(c, self.input.number(&[0, 7]), shuffled);
            }
            14 => {
                let operands = [x, y, x];
                let count = self.input.number(&[2]) as usize % 4;
                // SAFETY: the array has at least this length.
                return unsafe {
                    dagling_apply(
                        c,
                        operation,
                        operands.as_ptr(),
                        count,
                        self.input.number(&[0, 1, 6]),
                    )
                };
            }
            15 => dagling_thread_local(c, self.input.symbol(), self.input.number(&[0, 1])),
            #[cfg(feature = "traps")]
            16 => return self.trapping_instruction(address, x, y),
            #[cfg(feature = "traps")]
            17 => return self.raw_instruction(x),
            #[cfg(feature = "blinding")]
            18 => return dagling_opaque(c, x),
            _ => {
                let loaded = dagling_load(c, ty, address, access);
                dagling_binary(c, operation, loaded, loaded)
            }
        };
        dagling_store(c, address, stored, access);
        x
    }

    #[cfg(feature = "traps")]
    fn trapping_instruction(
        &mut self,
        address: DaglingValue,
        x: DaglingValue,
        y: DaglingValue,
    ) -> DaglingValue {
        let c = self.compiler;
        let code = self.input.number(&[1, 2]);
        match self.input.byte() % 4 {
            0 => dagling_trapping_division(c, self.input.number(&[3, 4, 5, 6]), x, y, code),
            1 => dagling_trapping_load(c, I64, address, 8, code),
            2 => {
                dagling_trap_if(c, dagling_icmp(c, 0, x, y), code);
                dagling_trapping_store(c, address, x, 8, code);
                x
            }
            _ => self.with_signature(|_, signature| {
                let arguments = vec![x; signature.param_count];
                // SAFETY: there is an argument for each parameter.
                unsafe {
                    dagling_call_catching(c, address, address, Some(signature), arguments.as_ptr())
                }
                .result
            }),
        }
    }

    #[cfg(feature = "traps")]
    fn raw_instruction(&mut self, x: DaglingValue) -> DaglingValue {
        let c = self.compiler;
        let bytes = vec![0_u8; self.input.number(&[0, 4]) as usize % 2048];
        let [inputs, clobbers] = [10, 3].map(|register| {
            let count = self.input.number(&[0, 1]) % 80;
            Vec::from_iter((0..count).map(|_| self.input.number(&[register])))
        });
        let output = DaglingRawOutput {
            place: self.input.number(&[10]),
            r#type: self.input.number(&[DAGLING_TYPE_I32]),
        };
        let instruction = DaglingRawInstruction {
            bytes: bytes.as_ptr().cast(),
            size: bytes.len(),
            inputs: inputs.as_ptr(),
            input_count: inputs.len(),
            outputs: &output,
            output_count: 1,
            clobbers: clobbers.as_ptr(),
            clobber_count: clobbers.len(),
            without_memory: self.input.pick(&[true, false]),
            calling: self.input.pick(&[true, false]),
        };
        let arguments = vec![dagling_trunc(c, x, DAGLING_TYPE_I32); inputs.len()];
        // SAFETY: each array has the size that goes with it.
        dagling_zext(
            c,
            unsafe { dagling_raw(c, Some(&instruction), arguments.as_ptr()) },
            I64,
        )
    }

    fn end_block(&mut self, next: DaglingBlock, all: &[DaglingBlock]) {
        let c = self.compiler;
        let other = self.input.number(all);
        let x = self.value();
        match self.input.byte() % 8 {
            0 | 1 => dagling_jump(c, next),
            2 => dagling_trap(c),
            3 | 4 => {
                let case = |number| DaglingCase {
                    block: other,
                    constant: dagling_int(c, I64, number),
                };
                let cases: Vec<_> = (0..self.input.pick(&[0, 1, 6])).map(case).collect();
                // SAFETY: the array has this length.
                unsafe { dagling_switch(c, x, cases.as_ptr(), cases.len(), next) }
            }
            _ => dagling_branch(c, dagling_icmp(c, 0, x, self.values[0]), next, other),
        };
    }

    fn install(&mut self) -> bool {
        unsafe extern "C" fn resolve(
            _: *mut c_void,
            import: &DaglingImport,
            address: &mut u64,
        ) -> bool {
            if !import.routine.is_null() {
                // SAFETY: a routine's name is a string.
                assert!(!unsafe { CStr::from_ptr(import.routine) }.is_empty());
            }
            *address = 0x2_0000;
            import.symbol != 4
        }

        let installer = self.installer;
        let bytes = vec![7_u8; self.input.number(&[16]) as usize % 64];
        let alignment = self.input.number(&[8, 16]);
        let mut memory = self.input.buffer(32 << 10);
        memory.fill(MaybeUninit::new(0));
        let (start, size) = parts(&mut memory);
        let address = self.input.number(&[0x1_0000, 0x1_0001]).into();
        let [mut needed, mut needed_alignment] = [MaybeUninit::uninit(); 2];
        let mut installed = MaybeUninit::uninit();
        // SAFETY: each array has the size that goes with it, and the results are read only after a
        // success.
        unsafe {
            dagling_add_constant(
                installer,
                self.input.number(&[2]),
                bytes.as_ptr().cast(),
                bytes.len(),
                alignment,
            );
            dagling_add_data(
                installer,
                3,
                bytes.as_ptr().cast(),
                bytes.len(),
                self.input.number(&[16, 99]),
                alignment,
            );
            dagling_add_pointer(
                installer,
                3,
                self.input.number(&[0, 8]),
                self.input.symbol(),
                self.input.byte().into(),
            );
            dagling_add_redirectable(
                installer,
                self.input.number(&[5]),
                6,
                self.input.number(&[0, DAGLING_NONE]),
            );
            dagling_installer_layout(installer, Some(&mut needed), Some(&mut needed_alignment));
            let status = dagling_install(
                installer,
                start,
                size,
                address,
                Some(resolve),
                null_mut(),
                Some(&mut installed),
            );
            assert_eq!(
                check_error(80, |buffer| dagling_installer_error(
                    installer,
                    buffer.cast(),
                    80
                )),
                status
            );
            if status != DaglingStatus::Ok {
                return false;
            }
            let installed = installed.assume_init_ref();
            assert!((needed.assume_init()..=size).contains(&installed.size));
            assert!(
                (installed.variables.start..=installed.variables.end)
                    .contains(&dagling_address_of(installer, 3))
            );
        }
        true
    }
}
