/*
 * simd.h
 *	  Choosing the instruction set at run time.
 *
 * A loop is written once, in plain C, as a FLASH_INLINE function.  FLASH_SIMD_VARIANTS compiles it
 * for each instruction set, and FLASH_SIMD_PICK names the variant that this processor can run.
 * Every variant gives the same result, bit for bit.
 */
#ifndef FLASH_UTIL_SIMD_H
#define FLASH_UTIL_SIMD_H

typedef enum FlashSimd
{
	FLASH_SIMD_PLAIN,
	FLASH_SIMD_AVX2,
	FLASH_SIMD_AVX512
} FlashSimd;

/* The instruction set in use: the processor's best, unless a test has lowered it. */
extern FlashSimd flash_simd;

extern const char *flash_simd_name(FlashSimd simd);

#define FLASH_INLINE static inline __attribute__((always_inline))

/* Marks a pointer to global memory in the headers that are also compiled as OpenCL C. */
#define FLASH_GLOBAL

#define FLASH_CACHE_LINE 64

#ifdef __x86_64__

#define FLASH_AVX2 __attribute__((target("avx2")))
#define FLASH_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))

/* A path may need an extension of AVX-512 too.  The test takes its name: "vbmi", for example. */
#define FLASH_VBMI __attribute__((target("avx512f,avx512bw,avx512vbmi")))
#define FLASH_VPOPCNTDQ __attribute__((target("avx512f,avx512bw,avx512vpopcntdq")))
#define FLASH_HAS_AVX512(extension)                                                                \
	(flash_simd == FLASH_SIMD_AVX512 && __builtin_cpu_supports("avx512" extension))

#define FLASH_SIMD_VARIANTS(type, name, parameters, statement)                                     \
	static type name##_plain parameters                                                            \
	{                                                                                              \
		statement;                                                                                 \
	}                                                                                              \
	FLASH_AVX2 static type name##_avx2 parameters                                                  \
	{                                                                                              \
		statement;                                                                                 \
	}                                                                                              \
	FLASH_AVX512 static type name##_avx512 parameters                                              \
	{                                                                                              \
		statement;                                                                                 \
	}

#define FLASH_SIMD_PICK(name)                                                                      \
	(flash_simd == FLASH_SIMD_AVX512 ? name##_avx512                                               \
	 : flash_simd == FLASH_SIMD_AVX2 ? name##_avx2                                                 \
									 : name##_plain)

#else

#define FLASH_SIMD_VARIANTS(type, name, parameters, statement)                                     \
	static type name##_plain parameters                                                            \
	{                                                                                              \
		statement;                                                                                 \
	}

#define FLASH_SIMD_PICK(name) name##_plain
#define FLASH_HAS_AVX512(extension) 0

#endif

#endif /* FLASH_UTIL_SIMD_H */
