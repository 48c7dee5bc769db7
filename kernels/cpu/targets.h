// The instruction sets that the kernels are built for. Include this before any Highway header.
#pragma once

// Highway's other x86 targets add nothing that the kernels use, and its scalable ones (SVE, RVV) cannot be
// held in the arrays that register tiles need.
#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSSE3))
#elif defined(__aarch64__)
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#else
#error "anisogrid needs an x86-64 or arm64 processor"
#endif
