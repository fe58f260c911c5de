// The target that the file which includes this is itself compiled for:
//
//     DaglingOptions options = {DAGLING_HOST, .level = DAGLING_LEVEL_FAST};
//
// The features and the float ABI are those of the C compiler, since the library may have been built with others. Add to
// the profile afterwards: `options.profile |= DAGLING_PROFILE_FRAME_POINTERS`. Names that end in `_` are private.

#ifndef DAGLING_HOST_H
#define DAGLING_HOST_H

#include "dagling.h"

#define DAGLING_HOST .target = DAGLING_HOST_TARGET, .features = DAGLING_HOST_FEATURES, .profile = DAGLING_HOST_PROFILE

#if defined(__x86_64__) && defined(__LP64__) && !defined(_WIN32) && !defined(__CYGWIN__)

#define DAGLING_HOST_TARGET DAGLING_TARGET_X86_64
#if defined(__SSE2__)
#define DAGLING_HOST_PROFILE 0
#else
#define DAGLING_HOST_PROFILE DAGLING_PROFILE_GENERAL_REGISTERS
#endif
#if defined(__SSSE3__)
#define DAGLING_SSSE3_ ",+ssse3"
#else
#define DAGLING_SSSE3_
#endif
#if defined(__SSE4_1__)
#define DAGLING_SSE4_1_ ",+sse4.1"
#else
#define DAGLING_SSE4_1_
#endif
#if defined(__SSE4_2__)
#define DAGLING_SSE4_2_ ",+sse4.2"
#else
#define DAGLING_SSE4_2_
#endif
#if defined(__AVX__)
#define DAGLING_AVX_ ",+avx"
#else
#define DAGLING_AVX_
#endif
#if defined(__AVX2__)
#define DAGLING_AVX2_ ",+avx2"
#else
#define DAGLING_AVX2_
#endif
#if defined(__AVX512F__)
#define DAGLING_AVX512F_ ",+avx512f"
#else
#define DAGLING_AVX512F_
#endif
#if defined(__FMA__)
#define DAGLING_FMA_ ",+fma"
#else
#define DAGLING_FMA_
#endif
#if defined(__F16C__)
#define DAGLING_F16C_ ",+f16c"
#else
#define DAGLING_F16C_
#endif
#if defined(__POPCNT__)
#define DAGLING_POPCNT_ ",+popcnt"
#else
#define DAGLING_POPCNT_
#endif
#if defined(__LZCNT__)
#define DAGLING_LZCNT_ ",+lzcnt"
#else
#define DAGLING_LZCNT_
#endif
#if defined(__BMI__)
#define DAGLING_BMI_ ",+bmi"
#else
#define DAGLING_BMI_
#endif
#if defined(__BMI2__)
#define DAGLING_BMI2_ ",+bmi2"
#else
#define DAGLING_BMI2_
#endif
#if defined(__GCC_HAVE_SYNC_COMPARE_AND_SWAP_16)
#define DAGLING_CX16_ ",+cx16"
#else
#define DAGLING_CX16_
#endif
#define DAGLING_HOST_FEATURES \
  "" DAGLING_SSSE3_ DAGLING_SSE4_1_ DAGLING_SSE4_2_ DAGLING_AVX_ DAGLING_AVX2_ DAGLING_AVX512F_ DAGLING_FMA_ \
  DAGLING_F16C_ DAGLING_POPCNT_ DAGLING_LZCNT_ DAGLING_BMI_ DAGLING_BMI2_ DAGLING_CX16_

#elif defined(__AARCH64EL__) && defined(__LP64__) && !defined(__APPLE__)

#define DAGLING_HOST_TARGET DAGLING_TARGET_AARCH64
#if defined(__ARM_FP)
#define DAGLING_HOST_PROFILE 0
#else
#define DAGLING_HOST_PROFILE DAGLING_PROFILE_GENERAL_REGISTERS
#endif
#if defined(__ARM_FEATURE_ATOMICS)
#define DAGLING_LSE_ ",+lse"
#else
#define DAGLING_LSE_
#endif
#if !defined(__ARM_FEATURE_UNALIGNED)
#define DAGLING_STRICT_ALIGN_ ",+strict-align"
#else
#define DAGLING_STRICT_ALIGN_
#endif
#define DAGLING_HOST_FEATURES \
  "" DAGLING_LSE_ DAGLING_STRICT_ALIGN_

#elif defined(__riscv) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && !defined(__riscv_float_abi_quad)

#if __riscv_xlen == 32
#define DAGLING_HOST_TARGET DAGLING_TARGET_RISCV32
#define DAGLING_INTEGER_ABI_ "+ilp32"
#else
#define DAGLING_HOST_TARGET DAGLING_TARGET_RISCV64
#define DAGLING_INTEGER_ABI_ "+lp64"
#endif
#if defined(__riscv_abi_rve)
#define DAGLING_ABI_ DAGLING_INTEGER_ABI_ "e"
#elif defined(__riscv_float_abi_double)
#define DAGLING_ABI_ DAGLING_INTEGER_ABI_ "d"
#elif defined(__riscv_float_abi_single)
#define DAGLING_ABI_ DAGLING_INTEGER_ABI_ "f"
#else
#define DAGLING_ABI_ DAGLING_INTEGER_ABI_
#endif
#define DAGLING_HOST_PROFILE 0
#if defined(__riscv_32e)
#define DAGLING_E_ ",+e"
#else
#define DAGLING_E_
#endif
#if defined(__riscv_div)
#define DAGLING_M_ ",+m"
#else
#define DAGLING_M_
#endif
#if defined(__riscv_mul) || defined(__riscv_zmmul)
#define DAGLING_ZMMUL_ ",+zmmul"
#else
#define DAGLING_ZMMUL_
#endif
#if defined(__riscv_atomic)
#define DAGLING_A_ ",+a"
#else
#define DAGLING_A_
#endif
#if defined(__riscv_f)
#define DAGLING_F_ ",+f"
#else
#define DAGLING_F_
#endif
#if defined(__riscv_d)
#define DAGLING_D_ ",+d"
#else
#define DAGLING_D_
#endif
#if defined(__riscv_c)
#define DAGLING_C_ ",+c"
#else
#define DAGLING_C_
#endif
#if defined(__riscv_zba)
#define DAGLING_ZBA_ ",+zba"
#else
#define DAGLING_ZBA_
#endif
#if defined(__riscv_zbb)
#define DAGLING_ZBB_ ",+zbb"
#else
#define DAGLING_ZBB_
#endif
#if defined(__riscv_zbs)
#define DAGLING_ZBS_ ",+zbs"
#else
#define DAGLING_ZBS_
#endif
#if defined(__riscv_zicond)
#define DAGLING_ZICOND_ ",+zicond"
#else
#define DAGLING_ZICOND_
#endif
#if defined(__riscv_vector)
#define DAGLING_ZVE32X_ ",+zve32x"
#else
#define DAGLING_ZVE32X_
#endif
#define DAGLING_HOST_FEATURES \
  DAGLING_ABI_ DAGLING_E_ DAGLING_M_ DAGLING_ZMMUL_ DAGLING_A_ DAGLING_F_ DAGLING_D_ DAGLING_C_ DAGLING_ZBA_ \
  DAGLING_ZBB_ DAGLING_ZBS_ DAGLING_ZICOND_ DAGLING_ZVE32X_

#elif defined(__THUMBEL__) && __ARM_ARCH_PROFILE == 'M' && __ARM_ARCH_ISA_THUMB == 2

#define DAGLING_HOST_TARGET DAGLING_TARGET_THUMB
#define DAGLING_HOST_PROFILE 0
#if defined(__ARM_FEATURE_DSP)
#define DAGLING_DSP_ ",+dsp"
#else
#define DAGLING_DSP_
#endif
#if defined(__ARM_FP)
#define DAGLING_FPV4_ ",+vfp4d16sp"
#else
#define DAGLING_FPV4_
#endif
#if defined(__ARM_FP) && defined(__ARM_FEATURE_DIRECTED_ROUNDING)
#define DAGLING_FPV5_ ",+fp-armv8d16sp"
#else
#define DAGLING_FPV5_
#endif
#if defined(__ARM_FP) && (__ARM_FP & 8)
#define DAGLING_FP64_ ",+fp64"
#else
#define DAGLING_FP64_
#endif
#if defined(__ARM_FEATURE_MVE)
#define DAGLING_MVE_ ",+mve"
#else
#define DAGLING_MVE_
#endif
#if defined(__ARM_PCS_VFP)
#define DAGLING_HARD_FLOAT_ABI_ ",+hard-float-abi"
#else
#define DAGLING_HARD_FLOAT_ABI_
#endif
#if !defined(__ARM_FEATURE_UNALIGNED)
#define DAGLING_STRICT_ALIGN_ ",+strict-align"
#else
#define DAGLING_STRICT_ALIGN_
#endif
#define DAGLING_HOST_FEATURES \
  "" DAGLING_DSP_ DAGLING_FPV4_ DAGLING_FPV5_ DAGLING_FP64_ DAGLING_MVE_ DAGLING_HARD_FLOAT_ABI_ DAGLING_STRICT_ALIGN_

#elif defined(__hexagon__) && __HEXAGON_ARCH__ >= 66

#if defined(__linux__)
#define DAGLING_HOST_TARGET DAGLING_TARGET_HEXAGON_MUSL
#else
#define DAGLING_HOST_TARGET DAGLING_TARGET_HEXAGON
#endif
#define DAGLING_HOST_PROFILE 0
#if defined(__HVX__) && __HVX_LENGTH__ == 128
#define DAGLING_HVX_LENGTH128B_ ",+hvx-length128b"
#else
#define DAGLING_HVX_LENGTH128B_
#endif
#if defined(__HVX__) && __HVX_LENGTH__ == 64
#define DAGLING_HVX_LENGTH64B_ ",+hvx-length64b"
#else
#define DAGLING_HVX_LENGTH64B_
#endif
#define DAGLING_HOST_FEATURES \
  "" DAGLING_HVX_LENGTH128B_ DAGLING_HVX_LENGTH64B_

#else
#error "dagling has no target with this program's ABI"
#endif

#endif
