/*
 * key_merge.c
 *	  Decodes a row's keys a register at a time, and merges them with a query's.
 *
 * Each step of the merge takes a register of the row's keys and a window of the query's, and every
 * lane searches the window.  The window then moves past the row's last key.  The row moves on
 * unless the window ended before that key.
 */
#include "core/quantize/key_merge.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "core/util/simd.h"

#define NO_KEY UINT32_MAX
#define MAX_LANES 16

/* Lookups are faster for a row that has fewer keys, or that is shorter by more than this factor. */
#define MIN_ROW_KEYS 8
#define MAX_LENGTH_RATIO 32

FlashNarrowKeys
flash_narrow_keys(const uint64_t *keys, uint32_t count, uint32_t *room)
{
	FlashNarrowKeys narrow = {.count = count};

	if (count == 0)
		return narrow;

	/* Rows are likely to have keys of the same type: signed or unsigned integers of 32 bits. */
	narrow.base = (int64_t) keys[count - 1] < INT32_MAX ? (uint64_t) INT32_MIN : 0;
	if (keys[0] - narrow.base >= NO_KEY || keys[count - 1] - narrow.base >= NO_KEY)
		return narrow;

	for (uint32_t i = 0; i < count; i++)
		room[i] = (uint32_t) (keys[i] - narrow.base);
	for (uint32_t i = 0; i < FLASH_MERGE_PADDING; i++)
		room[count + i] = NO_KEY;
	narrow.keys = room;
	return narrow;
}

#ifdef __x86_64__

/* The merge of one chunk of a row.  Each array has room for a register beyond its end. */
typedef struct Merge
{
	const uint32_t *query_keys;
	size_t window; /* the position of its first key */

	uint32_t first; /* the position of the chunk in the row */
	uint32_t count;
	uint32_t keys[1 + FLASH_MERGE_CHUNK + MAX_LANES];

	/* The shared keys, if they are to be listed. */
	uint32_t in_query[1 + FLASH_MERGE_CHUNK + MAX_LANES];
	uint32_t in_row[1 + FLASH_MERGE_CHUNK + MAX_LANES];
} Merge;

/*
 * The decoders turn 'count' gaps into the keys after keys[-1].  They read and write whole
 * registers, and return false if a key does not fit 32 bits, even if it is beyond the count.
 */
FLASH_AVX512 static bool
decode_avx512(const uint8_t *gaps, uint32_t bits, uint32_t count, uint32_t *keys)
{
	__m512i zero = _mm512_setzero_si512();
	__m512i one = _mm512_set1_epi32(1);
	__m512i mask = _mm512_set1_epi32((int) ((1ULL << bits) - 1));
	__m512i starts =
		_mm512_mullo_epi32(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
						   _mm512_set1_epi32((int) bits));
	__m512i low_word = _mm512_srli_epi32(starts, 5);
	__m512i high_word = _mm512_add_epi32(low_word, one);
	__m512i low_shift = starts & _mm512_set1_epi32(31);
	__m512i high_shift = _mm512_sub_epi32(_mm512_set1_epi32(32), low_shift);
	__m512i last = _mm512_set1_epi32((int) keys[-1]);
	__mmask16 fitting = UINT16_MAX;

	for (uint32_t i = 0; i < count; i += 16, gaps += 2 * (size_t) bits)
	{
		__m512i words = _mm512_loadu_si512(gaps);
		__m512i gap = (_mm512_srlv_epi32(_mm512_permutexvar_epi32(low_word, words), low_shift) |
					   _mm512_sllv_epi32(_mm512_permutexvar_epi32(high_word, words), high_shift)) &
					  mask;
		__m512i sums = _mm512_add_epi32(gap, one);

		sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 15));
		sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 14));
		sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 12));
		sums = _mm512_add_epi32(sums, _mm512_alignr_epi32(sums, zero, 8));
		sums = _mm512_add_epi32(sums, last);
		last = _mm512_permutexvar_epi32(_mm512_set1_epi32(15), sums);

		fitting = _mm512_mask_cmpgt_epu32_mask(fitting, sums, gap);
		_mm512_storeu_si512(keys + i, sums);
	}
	return fitting == UINT16_MAX;
}

/* AVX2 compares only signed numbers. */
FLASH_AVX2 static inline __m256i
is_at_most(__m256i a, __m256i b)
{
	return _mm256_cmpeq_epi32(_mm256_max_epu32(a, b), b);
}

FLASH_AVX2 static inline uint32_t
true_lanes(__m256i truth)
{
	return (uint32_t) _mm256_movemask_ps(_mm256_castsi256_ps(truth));
}

FLASH_AVX2 static bool
decode_avx2(const uint8_t *gaps, uint32_t bits, uint32_t count, uint32_t *keys)
{
	__m256i one = _mm256_set1_epi32(1);
	__m256i mask = _mm256_set1_epi32((int) ((1ULL << bits) - 1));
	__m256i starts = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
										_mm256_set1_epi32((int) bits));
	__m256i low_word = _mm256_srli_epi32(starts, 5);
	__m256i high_word = _mm256_add_epi32(low_word, one);
	__m256i low_shift = starts & _mm256_set1_epi32(31);
	__m256i high_shift = _mm256_sub_epi32(_mm256_set1_epi32(32), low_shift);
	__m256i last = _mm256_set1_epi32((int) keys[-1]);
	__m256i overflows = _mm256_setzero_si256();

	for (uint32_t i = 0; i < count; i += 8, gaps += bits)
	{
		__m256i words = _mm256_loadu_si256((const __m256i *) gaps);
		__m256i gap =
			(_mm256_srlv_epi32(_mm256_permutevar8x32_epi32(words, low_word), low_shift) |
			 _mm256_sllv_epi32(_mm256_permutevar8x32_epi32(words, high_word), high_shift)) &
			mask;
		__m256i sums = _mm256_add_epi32(gap, one);
		__m256i half;

		sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 4));
		sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
		half = _mm256_shuffle_epi32(sums, 0xFF);
		sums = _mm256_add_epi32(sums, _mm256_permute2x128_si256(half, half, 0x08));
		_mm256_storeu_si256((__m256i *) (keys + i), _mm256_add_epi32(sums, last));

		overflows |= is_at_most(_mm256_add_epi32(sums, last), gap);
		last = _mm256_add_epi32(last, _mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(7)));
	}
	return true_lanes(overflows) == 0;
}

/* The mergers return the number of the chunk's shared keys. */
FLASH_AVX512 static uint32_t
merge_avx512(Merge *merge, bool lists)
{
	__m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
	const uint32_t *window = merge->query_keys + merge->window;
	uint32_t count = merge->count;
	uint32_t shared = 0;

	for (uint32_t i = 0; i < count;)
	{
		__m512i keys = _mm512_loadu_si512(merge->keys + i);
		__m512i last = _mm512_set1_epi32((int) merge->keys[i + 15]);
		__m512i low = _mm512_loadu_si512(window);
		__m512i high = _mm512_loadu_si512(window + 16);
		__m512i places = _mm512_maskz_set1_epi32(
			_mm512_cmple_epu32_mask(_mm512_set1_epi32((int) window[16]), keys), 16);
		__mmask16 found;

#pragma GCC unroll 4
		for (int step = 8; step > 0; step /= 2)
		{
			__m512i next = _mm512_add_epi32(places, _mm512_set1_epi32(step));

			places = _mm512_mask_mov_epi32(
				places, _mm512_cmple_epu32_mask(_mm512_permutex2var_epi32(low, next, high), keys),
				next);
		}
		found = _mm512_cmpeq_epu32_mask(_mm512_permutex2var_epi32(low, places, high), keys) &
				((1U << FLASH_MIN(count - i, 16)) - 1);

		if (lists)
		{
			__m512i in_query = _mm512_set1_epi32((int) (window - merge->query_keys));
			__m512i in_row = _mm512_set1_epi32((int) (merge->first + i));

			in_query = _mm512_add_epi32(in_query, places);
			in_row = _mm512_add_epi32(in_row, lanes);
			_mm512_storeu_si512(merge->in_query + shared,
								_mm512_mask_compress_epi32(in_query, found, in_query));
			_mm512_storeu_si512(merge->in_row + shared,
								_mm512_mask_compress_epi32(in_row, found, in_row));
		}
		shared += __builtin_popcount(found);

		i += (uint32_t) (merge->keys[i + 15] <= window[31]) * 16;
		window += __builtin_popcount(_mm512_cmple_epu32_mask(low, last)) +
				  __builtin_popcount(_mm512_cmple_epu32_mask(high, last));
	}
	merge->window = window - merge->query_keys;
	return shared;
}

/*
 * Returns a bit for each of eight keys that the window has, and gives their places in it if they
 * are wanted.  With these instructions, comparing all pairs is quicker than bisection.
 */
FLASH_AVX2 FLASH_INLINE uint32_t
search_window(const uint32_t *window, const uint32_t *keys, uint32_t *places)
{
	__m256i own = _mm256_loadu_si256((const __m256i *) keys);
	__m256i found = _mm256_setzero_si256();
	__m256i below = _mm256_setzero_si256();

#pragma GCC unroll 16
	for (int place = MAX_LANES - 1; place >= 0; place--)
	{
		below = _mm256_sub_epi32(below, found);
		found |= _mm256_cmpeq_epi32(own, _mm256_set1_epi32((int) window[place]));
	}
	if (places != NULL)
		_mm256_storeu_si256((__m256i *) places, below);
	return true_lanes(found);
}

/* A step takes two registers of the row, and as many keys of the query. */
FLASH_AVX2 FLASH_INLINE uint32_t
merge_all_pairs(Merge *merge, bool lists)
{
	const uint32_t *window = merge->query_keys + merge->window;
	size_t count = merge->count;
	uint32_t shared = 0;

	for (size_t i = 0; i < count;)
	{
		int64_t lead = (int64_t) window[15] - merge->keys[i + 15];
		uint32_t places[MAX_LANES];
		uint32_t found = search_window(window, merge->keys + i, lists ? places : NULL) |
						 search_window(window, merge->keys + i + 8, lists ? places + 8 : NULL) << 8;

		found &= (1U << FLASH_MIN(count - i, 16)) - 1;
		if (!lists)
			shared += __builtin_popcount(found);
		for (uint32_t lane = 0; lists && lane < MAX_LANES; lane++)
		{
			merge->in_query[shared] = (uint32_t) (window - merge->query_keys) + places[lane];
			merge->in_row[shared] = merge->first + (uint32_t) i + lane;
			shared += found >> lane & 1;
		}

		/* A compiler would turn comparisons into a branch, which is taken at random. */
		i += ~lead >> 63 & 16;
		window += (lead - 1) >> 63 & 16;
	}
	merge->window = window - merge->query_keys;
	return shared;
}

FLASH_AVX2 static uint32_t
merge_avx2(Merge *merge, bool lists)
{
	return lists ? merge_all_pairs(merge, true) : merge_all_pairs(merge, false);
}

/*
 * Decodes the gaps from this one on, into the keys after keys[-1].  The row's last gaps are copied
 * first, so that no load leaves the features.
 */
static bool
decode_chunk(const FlashFeatureReader *reader, uint32_t first_gap, uint32_t count, uint32_t *keys)
{
	bool (*decode)(const uint8_t *, uint32_t, uint32_t, uint32_t *) =
		flash_simd == FLASH_SIMD_AVX512 ? decode_avx512 : decode_avx2;
	size_t bits = reader->gap_bits;
	size_t start = first_gap * bits / 8;
	size_t size = flash_divide_up((reader->count - 1) * bits, 8) - start;
	uint8_t copy[FLASH_MERGE_CHUNK * sizeof(uint32_t) + 2 * sizeof(__m512i)];
	const uint8_t *gaps = reader->gaps + start;

	if (size < count * bits / 8 + sizeof(__m512i))
	{
		memset(copy + size, 0, sizeof(__m512i));
		gaps = memcpy(copy, gaps, size);
	}
	return decode(gaps, (uint32_t) bits, count, keys) && keys[(ptrdiff_t) count - 1] != NO_KEY;
}

bool
flash_merge_keys(const FlashNarrowKeys *query, const FlashFeatures *row, FlashSharedKeySink sink,
				 void *argument, uint32_t *shared)
{
	FlashFeatureReader reader = flash_feature_reader(row);
	uint32_t last = (uint32_t) (reader.key - query->base);
	Merge merge;

	if (flash_simd < FLASH_SIMD_AVX2 || query->keys == NULL || reader.gap_bits > 32 ||
		reader.key - query->base >= NO_KEY || reader.count < MIN_ROW_KEYS ||
		reader.count < query->count / MAX_LENGTH_RATIO)
		return false;

	*shared = 0;
	merge.query_keys = query->keys;
	merge.window = 0;
	for (merge.first = 0; merge.first < reader.count; merge.first += merge.count)
	{
		uint32_t gaps = FLASH_MIN(reader.count - 1 - merge.first, FLASH_MERGE_CHUNK);
		uint32_t found;

		/* A chunk has the key before each of its gaps.  The last has one more. */
		merge.keys[0] = last;
		merge.count = gaps + (gaps < FLASH_MERGE_CHUNK);
		if (!decode_chunk(&reader, merge.first, gaps, merge.keys + 1))
			return false;
		last = merge.keys[gaps];
		for (uint32_t i = 0; i < MAX_LANES; i++)
			merge.keys[gaps + i] = last;

		found = (flash_simd == FLASH_SIMD_AVX512 ? merge_avx512 : merge_avx2)(&merge, sink != NULL);
		if (sink != NULL)
			sink(argument, merge.in_query, merge.in_row, found);
		*shared += found;
	}
	return true;
}

#else

bool
flash_merge_keys(const FlashNarrowKeys *query, const FlashFeatures *row, FlashSharedKeySink sink,
				 void *argument, uint32_t *shared)
{
	return false;
}

#endif
