/*
 * simd.c
 *	  Detects the processor's instruction set when the program is loaded.
 */
#include "core/util/simd.h"

FlashSimd flash_simd = FLASH_SIMD_PLAIN;

#ifdef __x86_64__
__attribute__((constructor)) static void
detect_simd(void)
{
	__builtin_cpu_init();
	if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
		__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
		flash_simd = FLASH_SIMD_AVX512;
	else if (__builtin_cpu_supports("avx2"))
		flash_simd = FLASH_SIMD_AVX2;
}
#endif

const char *
flash_simd_name(FlashSimd simd)
{
	static const char *const names[] = {"plain C", "AVX2", "AVX-512"};

	return names[simd];
}
