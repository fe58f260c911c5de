//! The addresses that the runtime's routines have in the running program.
//!
//! Everything here is a constant or is inlined, so a program that does not ask links none of it,
//! even if its linker keeps unused sections.

use crate::ir::runtime::Runtime;

/// The names of routines, with their addresses.
type Table = &'static [(&'static str, *const ())];

/// A [`Table`] of the routines `$name`, or an empty one if the `cfg` is false.
macro_rules! table {
    (cfg($when:meta) $($rest:tt)*) => {{
        #[cfg($when)]
        let table: Table = table!($($rest)*);
        #[cfg(not($when))]
        let table: Table = &[];
        table
    }};
    // Nothing here calls them, so most need no true signature. These have one since LLVM stops
    // using a function of the C library that is declared in another way.
    (fn $params:tt -> $result:ty: $($name:ident)*) => {{
        unsafe extern "C" { $(fn $name $params -> $result;)* }
        &[$((stringify!($name), $name as *const ())),*]
    }};
    ($($name:ident)*) => { table!(fn() -> (): $($name)*) };
}

const BASIC: &[Table] = &[
    table!(fn(_: *mut Void, _: *const Void, _: usize) -> *mut Void: memcpy memmove),
    table!(fn(_: *mut Void, _: core::ffi::c_int, _: usize) -> *mut Void: memset),
    table!(cfg(all(any(target_arch = "riscv32", target_arch = "riscv64"), not(target_feature = "m")))
        __mulsi3 __divsi3 __udivsi3 __modsi3 __umodsi3 __muldi3),
    table!(cfg(any(target_arch = "riscv32", all(target_arch = "riscv64", not(target_feature = "m"))))
        __divdi3 __udivdi3 __moddi3 __umoddi3),
    table!(cfg(target_pointer_width = "64")
        __multi3 __divti3 __udivti3 __modti3 __umodti3
        __fixsfti __fixunssfti __floattisf __floatuntisf __fixdfti __fixunsdfti __floattidf __floatuntidf),
    // Where these would take float registers, code that needs them would pass them integer ones.
    table!(cfg(not(any(target_feature = "sse2", target_arch = "arm", all(target_arch = "aarch64", not(target_abi = "softfloat")))))
        __addsf3 __subsf3 __mulsf3 __divsf3 __eqsf2 __nesf2 __ltsf2 __lesf2 __gtsf2 __gesf2 __unordsf2
        __adddf3 __subdf3 __muldf3 __divdf3 __eqdf2 __nedf2 __ltdf2 __ledf2 __gtdf2 __gedf2 __unorddf2
        __fixsfsi __fixunssfsi __fixsfdi __fixunssfdi __floatsisf __floatunsisf __floatdisf __floatundisf
        __fixdfsi __fixunsdfsi __fixdfdi __fixunsdfdi __floatsidf __floatunsidf __floatdidf __floatundidf
        __extendsfdf2 __truncdfsf2),
    table!(cfg(target_arch = "arm")
        __aeabi_lmul __aeabi_ldivmod __aeabi_uldivmod __aeabi_llsl __aeabi_llsr __aeabi_lasr
        __aeabi_fadd __aeabi_fsub __aeabi_fmul __aeabi_fdiv __aeabi_dadd __aeabi_dsub __aeabi_dmul __aeabi_ddiv
        __aeabi_fcmpeq __aeabi_fcmplt __aeabi_fcmple __aeabi_fcmpgt __aeabi_fcmpge __aeabi_fcmpun
        __aeabi_dcmpeq __aeabi_dcmplt __aeabi_dcmple __aeabi_dcmpgt __aeabi_dcmpge __aeabi_dcmpun
        __aeabi_f2iz __aeabi_f2uiz __aeabi_f2lz __aeabi_f2ulz __aeabi_i2f __aeabi_ui2f __aeabi_l2f __aeabi_ul2f
        __aeabi_d2iz __aeabi_d2uiz __aeabi_d2lz __aeabi_d2ulz __aeabi_i2d __aeabi_ui2d __aeabi_l2d __aeabi_ul2d
        __aeabi_f2d __aeabi_d2f),
    table!(cfg(target_arch = "hexagon")
        __hexagon_divsi3 __hexagon_udivsi3 __hexagon_modsi3 __hexagon_umodsi3
        __hexagon_divdi3 __hexagon_udivdi3 __hexagon_moddi3 __hexagon_umoddi3
        __hexagon_divsf3 __hexagon_divdf3 __hexagon_muldf3),
];

/// The rest of what Rust's own runtime has wherever there is no C library.
const MATHEMATICS: &[Table] = &[
    table!(fn(_: f32) -> f32:
        sqrtf cbrtf floorf ceilf truncf rintf roundf roundevenf sinf cosf tanf asinf acosf atanf
        sinhf coshf tanhf expf exp2f logf log2f log10f),
    table!(fn(_: f64) -> f64:
        sqrt cbrt floor ceil trunc rint round roundeven sin cos tan asin acos atan
        sinh cosh tanh exp exp2 log log2 log10),
    table!(fn(_: f32, _: f32) -> f32: fmodf fminf fmaxf powf atan2f),
    table!(fn(_: f64, _: f64) -> f64: fmod fmin fmax pow atan2),
    table!(fn(_: f32, _: f32, _: f32) -> f32: fmaf),
    table!(fn(_: f64, _: f64, _: f64) -> f64: fma),
    table!(fn(_: f32, _: core::ffi::c_int) -> f32: ldexpf __powisf2),
    table!(fn(_: f64, _: core::ffi::c_int) -> f64: ldexp __powidf2),
    table!(cfg(target_arch = "arm") __gnu_h2f_ieee __gnu_f2h_ieee __aeabi_d2h),
    table!(cfg(not(any(target_arch = "arm", target_arch = "hexagon"))) __extendhfsf2 __truncsfhf2 __truncdfhf2),
    table!(cfg(not(target_arch = "hexagon"))
        __addtf3 __subtf3 __multf3 __divtf3 __eqtf2 __netf2 __lttf2 __letf2 __gttf2 __getf2 __unordtf2
        __fixtfsi __fixunstfsi __fixtfdi __fixunstfdi __floatsitf __floatunsitf __floatditf __floatunditf
        __extendhftf2 __extendsftf2 __extenddftf2 __trunctfhf2 __trunctfsf2 __trunctfdf2),
    table!(cfg(target_pointer_width = "64") __fixtfti __fixunstfti __floattitf __floatuntitf),
];

type Void = core::ffi::c_void;

#[inline]
fn find(tables: &[Table], is_wanted: &dyn Fn(&str) -> bool) -> Option<u64> {
    let mut routines = tables.iter().copied().flatten();
    let (_, address) = routines.find(|(name, _)| is_wanted(name))?;
    Some(address.expose_provenance() as u64)
}

impl Runtime {
    /// The routine's address in the running program, if it copies or fills memory, or does
    /// arithmetic, a comparison or a conversion on integers, `f32` or `f64`. It suits only code for
    /// the `HOST` target.
    ///
    /// A program that calls this links all of those routines.
    #[inline]
    pub fn basic_address(self) -> Option<u64> {
        Self::basic_address_where(&|name| self.is_named(name))
    }

    /// Like [`basic_address`](Self::basic_address), but it also knows and links most of C's
    /// mathematical functions, and the arithmetic of `f16` and `f128`.
    #[inline]
    pub fn address(self) -> Option<u64> {
        Self::address_where(&|name| self.is_named(name))
    }

    /// For the routine whose name `is_wanted`. Unstable.
    #[doc(hidden)]
    #[inline]
    pub fn basic_address_where(is_wanted: &dyn Fn(&str) -> bool) -> Option<u64> {
        find(BASIC, is_wanted)
    }

    /// For the routine whose name `is_wanted`. Unstable.
    #[doc(hidden)]
    #[inline]
    pub fn address_where(is_wanted: &dyn Fn(&str) -> bool) -> Option<u64> {
        find(BASIC, is_wanted).or_else(|| find(MATHEMATICS, is_wanted))
    }
}
