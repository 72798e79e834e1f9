/*
 * bitslice.c
 *	  Scores codes of symbols by bit slicing: each query has one bit of a register.
 *
 * For each place in a code and each symbol, a table has the set of queries with that symbol in that
 * place.  A row's code selects one entry for each place, and the sum of those entries is its
 * scores.  The sum is kept with one register for each binary digit.  Carry-save addition takes five
 * operations for each entry, or two with AVX-512.
 *
 * A set of queries is one vector of 256 bits.  For AVX-512, it is a pair of them.
 */
#include "core/join/bitslice.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/quantize/minhash.h"
#include "core/util/host.h"
#include "core/util/numeric.h"
#include "core/util/simd.h"

#define CODE_BITS ((size_t) FLASH_SLICED_CODE_SIZE * 8)
#define LANES 256
#define WORDS (LANES / 64)
#define MAX_VECTORS (FLASH_MAX_SLICE_LANES / LANES)

/* The binary digits of the greatest score. */
#define DIGITS 13

/* The rows of a batch share the table for a run of RUN places, while that is in the cache. */
#define RUN_DIGITS 6
#define RUN (1 << RUN_DIGITS)

static_assert(FLASH_SET_BINS * FLASH_SYMBOL_BITS == FLASH_PROJECTIONS, "codes have one size");

typedef uint64_t Lanes __attribute__((vector_size(LANES / 8), may_alias));
typedef uint16_t Offsets __attribute__((vector_size(32), aligned(2), may_alias));

/* In all three arrays of Lanes, the vectors of a set follow one another. */
struct FlashSlices
{
	uint32_t bits;	  /* of a symbol */
	uint32_t vectors; /* in a set of queries */
	const FlashHash *const *queries;
	Lanes *table;
	Lanes *sums;   /* DIGITS sets for each row */
	Lanes *floors; /* DIGITS sets */
	uint16_t known_floors[FLASH_MAX_SLICE_LANES];
	uint16_t offsets[FLASH_SLICE_BATCH_ROWS][RUN];
};

typedef void (*RunAdder)(const void *table, const uint16_t *offsets, void *sums);

uint32_t
flash_slice_lanes(uint32_t queries)
{
	return flash_simd == FLASH_SIMD_AVX512 && queries > LANES ? FLASH_MAX_SLICE_LANES : LANES;
}

FlashSlices *
flash_make_slices(uint32_t width, uint32_t lanes)
{
	uint32_t bits = CODE_BITS / width;
	uint32_t vectors = lanes / LANES;
	size_t entries = (size_t) width << bits;
	size_t digits = (size_t) (FLASH_SLICE_BATCH_ROWS + 1) * DIGITS;
	FlashSlices *slices = flash_alloc(sizeof(FlashSlices) + FLASH_CACHE_LINE +
									  (entries + digits) * vectors * sizeof(Lanes));
	char *end = (char *) (slices + 1);

	*slices = (FlashSlices){bits, vectors};
	slices->table = (Lanes *) (end + -(uintptr_t) end % FLASH_CACHE_LINE);
	slices->floors = slices->table + entries * vectors;
	slices->sums = slices->floors + (size_t) DIGITS * vectors;
	memset(slices->floors, 0, (size_t) DIGITS * vectors * sizeof(Lanes));
	return slices;
}

FLASH_INLINE uint64_t
read_word(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	word = __builtin_bswap64(word);
#endif
	return word;
}

/* Transposes a matrix of 64 by 64 bits in each word of the vectors. */
FLASH_INLINE void
transpose(Lanes *matrix)
{
	uint64_t mask = UINT32_MAX;

#pragma GCC unroll 6
	for (size_t step = 32; step > 0; step /= 2, mask ^= mask << step)
	{
		for (size_t i = 0; i < 64; i = (i + step + 1) & ~step)
		{
			Lanes swapped = ((matrix[i] >> step) ^ matrix[i + step]) & mask;

			matrix[i] ^= swapped << step;
			matrix[i + step] ^= swapped;
		}
	}
}

/* Fills one vector of every entry, for 64 bits of the codes at a time. */
FLASH_INLINE void
fill_vector(const FlashHash *const *queries, size_t count, size_t bits, size_t vectors,
			Lanes *entry)
{
	for (size_t start = 0; start < CODE_BITS; start += 64)
	{
		Lanes planes[64] = {0};

		for (size_t lane = 0; lane < count; lane++)
			planes[lane % 64][lane / 64] = read_word(queries[lane]->code + start / 8);
		transpose(planes);

		for (const Lanes *plane = planes; plane < planes + 64; plane += bits)
		{
#pragma GCC unroll 16
			for (size_t symbol = 0; symbol < 1U << bits; symbol++, entry += vectors)
			{
				Lanes having = ~(Lanes){0};

				for (size_t bit = 0; bit < bits; bit++)
					having &= symbol >> bit & 1 ? plane[bit] : ~plane[bit];
				*entry = having;
			}
		}
	}
}

/* Finds the table entries that a run of a code selects, as offsets in words and in any order. */
FLASH_INLINE void
locate_run(const uint8_t *code, size_t bits, uint16_t entry_words, uint16_t *restrict offsets)
{
	const Offsets lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
	const Offsets masks = {1,	   1 << 1, 1 << 2,	1 << 3,	 1 << 4,  1 << 5,  1 << 6,	1 << 7,
						   1 << 8, 1 << 9, 1 << 10, 1 << 11, 1 << 12, 1 << 13, 1 << 14, 1 << 15};
	size_t bytes = RUN * bits / 8;

	if (bits == 1)
	{
#pragma GCC unroll 4
		for (uint16_t first = 0; first < RUN; first += 16)
		{
			uint16_t signs = (uint16_t) (code[first / 8] | code[first / 8 + 1] << 8);

			*(Offsets *) (offsets + first) = (lanes + first) * 2 * entry_words +
											 ((Offsets) ((masks & signs) == masks) & entry_words);
		}
		return;
	}

	for (size_t part = 0; part < 8 / bits; part++)
	{
#pragma omp simd
		for (uint16_t i = 0; i < (uint16_t) bytes; i++)
			offsets[part * bytes + i] = (uint16_t) ((i * (8 / bits) + part) << bits |
													(code[i] >> part * bits & ((1U << bits) - 1))) *
										entry_words;
	}
}

/*
 * Defines a RunAdder, which adds a run's entries to a row's sums.  'add_two' is a full adder: it
 * adds two bits to a digit, and leaves the carry in the second.
 */
/* clang-format off */
#define DEFINE_ADD_RUN(name, Set, add_two)                                                         \
	FLASH_INLINE void name(const void *table, const uint16_t *offsets, void *memory)               \
	{                                                                                              \
		Set *sums = memory; /* NOLINT(bugprone-macro-parentheses) */                               \
		Set digits[RUN_DIGITS];                                                                    \
		Set waiting[RUN_DIGITS + 1];                                                               \
                                                                                                   \
		_Pragma("GCC unroll 8")                                                                    \
		for (size_t digit = 0; digit < RUN_DIGITS; digit++)                                        \
			digits[digit] = sums[digit];                                                           \
                                                                                                   \
		_Pragma("GCC unroll 64")                                                                   \
		for (size_t place = 0; place < RUN; place++)                                               \
		{                                                                                          \
			Set carry = *(const Set *) ((const uint64_t *) table + offsets[place]);                \
			size_t carries = __builtin_ctz(~place);                                                \
                                                                                                   \
			_Pragma("GCC unroll 8")                                                                \
			for (size_t digit = 0; digit < RUN_DIGITS; digit++)                                    \
				if (digit < carries)                                                               \
					add_two(&digits[digit], &waiting[digit], &carry);                              \
			waiting[carries] = carry;                                                              \
		}                                                                                          \
                                                                                                   \
		_Pragma("GCC unroll 8")                                                                    \
		for (size_t digit = 0; digit < RUN_DIGITS; digit++)                                        \
			sums[digit] = digits[digit];                                                           \
                                                                                                   \
		_Pragma("GCC unroll 8")                                                                    \
		for (size_t digit = RUN_DIGITS; digit < DIGITS; digit++)                                   \
		{                                                                                          \
			Set before = sums[digit];                                                              \
                                                                                                   \
			sums[digit] = before ^ waiting[RUN_DIGITS];                                            \
			waiting[RUN_DIGITS] &= before;                                                         \
		}                                                                                          \
	}
/* clang-format on */

FLASH_INLINE void
add_two(Lanes *digit, const Lanes *first, Lanes *second)
{
	Lanes odd = *digit ^ *first;
	Lanes carry = (*digit & *first) | (odd & *second);

	*digit = odd ^ *second;
	*second = carry;
}

DEFINE_ADD_RUN(add_run, Lanes, add_two)

FLASH_INLINE void
add_batch(FlashSlices *slices, const FlashSliceBatch *batch, size_t bits, size_t vectors,
		  RunAdder add)
{
	Lanes *sums = slices->sums;
	size_t rows = batch->row_count;

	memset(sums, 0, rows * DIGITS * vectors * sizeof(Lanes));
	for (size_t start = 0; start < CODE_BITS / bits; start += RUN)
	{
		const Lanes *table = slices->table + (start << bits) * vectors;

		for (size_t i = 0; i < rows; i++)
		{
			const uint8_t *code = batch->codes[i] + start * bits / 8;

			__builtin_prefetch(code + FLASH_CACHE_LINE, 0, 2);
			locate_run(code, bits, (uint16_t) (vectors * WORDS), slices->offsets[i]);
		}
		for (size_t i = 0; i < rows; i++)
			add(table, slices->offsets[i], sums + i * DIGITS * vectors);
	}
}

/* Updates the bit-sliced copy of the queries' floors. */
static void
slice_floors(FlashSlices *slices, const FlashSliceBatch *batch)
{
	for (size_t lane = 0; lane < batch->query_count; lane++)
	{
		Lanes *floors = slices->floors + lane / LANES;

		for (uint32_t changed = batch->query_floors[lane] ^ slices->known_floors[lane];
			 changed != 0; changed &= changed - 1)
			floors[(size_t) __builtin_ctz(changed) * slices->vectors][lane % LANES / 64] ^=
				(uint64_t) 1 << lane % 64;
		slices->known_floors[lane] = batch->query_floors[lane];
	}
}

/* Compares one vector of a row's scores with the floors, and passes on the hits. */
FLASH_INLINE void
find_hits(const FlashSlices *slices, const FlashSliceBatch *batch, size_t i, size_t vector,
		  size_t vectors)
{
	const Lanes *sums = slices->sums + i * DIGITS * vectors + vector;
	Lanes below = {0};
	Lanes below_row = {0};

	for (size_t digit = 0; digit < DIGITS; digit++)
	{
		Lanes floor = slices->floors[digit * vectors + vector];
		uint64_t row_floor = -(uint64_t) (batch->row_floors[i] >> digit & 1);

		below = (~sums[digit * vectors] & (floor | below)) | (floor & below);
		below_row = (~sums[digit * vectors] & (row_floor | below_row)) | (row_floor & below_row);
	}
	below &= below_row;

	for (size_t word = 0; word < WORDS; word++)
	{
		for (uint64_t hits = ~below[word]; hits != 0; hits &= hits - 1)
		{
			size_t lane = vector * LANES + word * 64 + __builtin_ctzll(hits);
			uint32_t score = 0;

			if (lane >= batch->query_count)
				return;
			for (size_t digit = 0; digit < DIGITS; digit++)
				score |= (uint32_t) (sums[digit * vectors][word] >> lane % 64 & 1) << digit;
			batch->hit(batch, (uint32_t) i, (uint32_t) lane, score);
		}
	}
}

FLASH_INLINE void
score_symbols(FlashSlices *slices, const FlashSliceBatch *batch, size_t bits, size_t vectors,
			  RunAdder add)
{
	size_t count = batch->query_count;

	for (size_t first = 0; first < count && slices->queries != batch->queries; first += LANES)
		fill_vector(batch->queries + first, FLASH_MIN(count - first, LANES), bits, vectors,
					slices->table + first / LANES);
	slices->queries = batch->queries;

	add_batch(slices, batch, bits, vectors, add);
	slice_floors(slices, batch);
	for (size_t i = 0; i < batch->row_count; i++)
		for (size_t vector = 0; vector * LANES < count; vector++)
			find_hits(slices, batch, i, vector, vectors);
}

FLASH_INLINE void
score(FlashSlices *slices, const FlashSliceBatch *batch, size_t vectors, RunAdder add)
{
	if (slices->bits == 1)
		score_symbols(slices, batch, 1, vectors, add);
	else
		score_symbols(slices, batch, FLASH_SYMBOL_BITS, vectors, add);
}

FLASH_SIMD_VARIANTS(void, score, (FlashSlices * slices, const FlashSliceBatch *batch),
					score(slices, batch, 1, add_run))

#ifdef __x86_64__

/* The truth tables of a ^ b ^ c, and of the carry given two of those and that sum. */
#define SUM_TABLE 0x96
#define CARRY_TABLE 0xD4

FLASH_AVX512 FLASH_INLINE void
add_two_pairs(__m512i *digit, const __m512i *first, __m512i *second)
{
	__m512i sum = _mm512_ternarylogic_epi64(*second, *first, *digit, SUM_TABLE);

	*second = _mm512_ternarylogic_epi64(*digit, *first, sum, CARRY_TABLE);
	*digit = sum;
}

FLASH_AVX512
DEFINE_ADD_RUN(add_run_of_pairs, __m512i, add_two_pairs)

FLASH_AVX512 static void
score_pairs(FlashSlices *slices, const FlashSliceBatch *batch)
{
	score(slices, batch, MAX_VECTORS, add_run_of_pairs);
}

#else
#define score_pairs score_plain
#endif

void
flash_score_slices(FlashSlices *slices, const FlashSliceBatch *batch)
{
	if (slices->vectors > 1)
		score_pairs(slices, batch);
	else
		FLASH_SIMD_PICK(score)(slices, batch);
}
