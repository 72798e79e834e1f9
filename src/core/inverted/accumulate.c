/*
 * accumulate.c
 *	  Term-at-a-time scoring, in an array that fits the processor's first cache.
 *
 * If a window has many postings, its scores are searched and cleared with SIMD, as in SINDI (Li and
 * others, 2025).  If it has few, a log of the rows that they touched is read instead.
 *
 * A file that fails reads as zeros, so a row's position is taken modulo the window.
 */
#include "core/inverted/accumulate.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* Marks a candidate's score while the log is read.  No score is so great. */
#define COLLECTED 0x80000000U

#define UNROLLED 4

/* A list is read in many short pieces, between which the processor stops prefetching it. */
#define PREFETCHED_POSTINGS 64

static inline uint32_t
position(uint32_t posting)
{
	return flash_posting_row(posting) % FLASH_LIST_WINDOW;
}

void
flash_accumulator_init(FlashAccumulator *accumulator, const FlashSegment *segment)
{
	accumulator->postings = segment->postings;
	accumulator->has_weights = flash_has_weights(segment->header);
	accumulator->added = accumulator->count = 0;
	memset(accumulator->scores, 0, sizeof(accumulator->scores));
}

/* The first posting from 'next' on that is at least 'least', found by galloping. */
static inline uint32_t
seek(const uint32_t *postings, uint32_t next, uint32_t end, uint32_t least)
{
	size_t step = 1;

	if (next == end || postings[next] >= least)
		return next;
	for (; step < end - next && postings[next + step] < least; step *= 2)
		next += step;
	for (step = FLASH_MIN(step, end - next); step > 1; step -= step / 2)
		next += postings[next + step / 2] < least ? step / 2 : 0;
	return next + 1;
}

FLASH_INLINE uint32_t
score(uint32_t posting, uint32_t weight, bool has_weights)
{
	uint32_t level = posting % FLASH_LEVELS;

	return has_weights ? weight * level + weight : level == weight;
}

FLASH_INLINE const uint32_t *
add_postings(uint32_t *restrict scores, const uint32_t *next, const uint32_t *end, uint32_t last,
			 uint32_t weight, bool has_weights)
{
	for (; end - next >= UNROLLED && next[UNROLLED - 1] <= last; next += UNROLLED)
		for (int i = 0; i < UNROLLED; i++)
			scores[position(next[i])] += score(next[i], weight, has_weights);
	for (; next < end && *next <= last; next++)
		scores[position(*next)] += score(*next, weight, has_weights);
	return next;
}

/*
 * Adds those of the next few postings that are in the window, logs them, and returns their number.
 * The others add 0, because a branch on the length of so short a run is taken at random.
 */
FLASH_INLINE uint32_t
add_and_log(FlashAccumulator *accumulator, const uint32_t *next, uint32_t left, uint32_t last,
			uint32_t weight, bool has_weights)
{
	uint16_t *restrict log = accumulator->touched + accumulator->added;
	uint32_t rows[FLASH_LOGGED_AT_ONCE];
	uint32_t gains[FLASH_LOGGED_AT_ONCE];
	uint32_t count = 0;

#pragma omp simd reduction(+ : count)
	for (uint32_t i = 0; i < FLASH_LOGGED_AT_ONCE; i++)
	{
		uint32_t is_inside = (next[i] <= last) & (i < left);

		gains[i] = score(next[i], weight, has_weights) & -is_inside;
		rows[i] = position(next[i]);
		count += is_inside;
	}
	for (uint32_t i = 0; i < FLASH_LOGGED_AT_ONCE; i++)
		log[i] = (uint16_t) rows[i];
	for (uint32_t i = 0; i < FLASH_LOGGED_AT_ONCE; i++)
		accumulator->scores[rows[i]] += gains[i];
	return count;
}

FLASH_INLINE void
accumulate(FlashAccumulator *accumulator, FlashListTerm *term, bool has_weights)
{
	const uint32_t *postings = accumulator->postings;
	uint32_t least = accumulator->first_row << FLASH_LEVEL_BITS;
	uint32_t last = least + ((FLASH_LIST_WINDOW << FLASH_LEVEL_BITS) - 1);
	uint32_t first = seek(postings, term->next, term->end, least);
	uint32_t next = first;
	uint32_t count = FLASH_LOGGED_AT_ONCE;

	while (count == FLASH_LOGGED_AT_ONCE && accumulator->added < FLASH_FEW_POSTINGS)
	{
		count = add_and_log(accumulator, postings + next, term->end - next, last, term->weight,
							has_weights);
		next += count;
		accumulator->added += count;
	}
	term->next = next;
	if (count == FLASH_LOGGED_AT_ONCE)
		term->next =
			(uint32_t) (add_postings(accumulator->scores, postings + next, postings + term->end,
									 last, term->weight, has_weights) -
						postings);
	accumulator->added += term->next - next;

	for (size_t i = 0; i <= FLASH_MIN(term->next - first, PREFETCHED_POSTINGS - 1);
		 i += FLASH_CACHE_LINE / sizeof(uint32_t))
		__builtin_prefetch(postings + term->next + i + FLASH_CACHE_LINE / sizeof(uint32_t));
}

void
flash_accumulate(FlashAccumulator *accumulator, FlashListTerm *term)
{
	if (accumulator->has_weights)
		accumulate(accumulator, term, true);
	else
		accumulate(accumulator, term, false);
}

static inline uint32_t
list_rows(uint32_t rows, uint32_t first, uint16_t *candidates, uint32_t count)
{
	for (; rows != 0; rows &= rows - 1)
		candidates[count++] = (uint16_t) (first + __builtin_ctz(rows));
	return count;
}

static uint32_t
scan_scores_plain(const uint32_t *scores, uint32_t least, uint16_t *candidates)
{
	uint32_t count = 0;

	for (uint32_t row = 0; row < FLASH_LIST_WINDOW; row++)
	{
		candidates[count] = (uint16_t) row;
		count += scores[row] >= least;
	}
	return count;
}

#ifdef __x86_64__

FLASH_AVX2 static uint32_t
scan_scores_avx2(const uint32_t *scores, uint32_t least, uint16_t *candidates)
{
	__m256i below = _mm256_set1_epi32((int32_t) least - 1);
	uint32_t count = 0;

	for (uint32_t first = 0; first < FLASH_LIST_WINDOW; first += 32)
	{
		uint32_t rows = 0;

		for (uint32_t i = 0; i < 32; i += 8)
		{
			__m256i passes = _mm256_cmpgt_epi32(*(const __m256i *) (scores + first + i), below);

			rows |= (uint32_t) _mm256_movemask_ps((__m256) passes) << i;
		}
		count = list_rows(rows, first, candidates, count);
	}
	return count;
}

FLASH_AVX512 static uint32_t
scan_scores_avx512(const uint32_t *scores, uint32_t least, uint16_t *candidates)
{
	__m512i leasts = _mm512_set1_epi32((int32_t) least);
	uint32_t count = 0;

	for (uint32_t first = 0; first < FLASH_LIST_WINDOW; first += 32)
	{
		const __m512i *block = (const __m512i *) (scores + first);

		count = list_rows(_mm512_kunpackw(_mm512_cmpge_epu32_mask(block[1], leasts),
										  _mm512_cmpge_epu32_mask(block[0], leasts)),
						  first, candidates, count);
	}
	return count;
}

#endif

void
flash_collect_candidates(FlashAccumulator *accumulator, uint32_t least)
{
	uint32_t *scores = accumulator->scores;
	uint32_t found = 0;

	if (accumulator->added >= FLASH_FEW_POSTINGS)
	{
		accumulator->count = FLASH_SIMD_PICK(scan_scores)(scores, least, accumulator->candidates);
		return;
	}

	for (size_t i = 0; i < accumulator->added; i++)
	{
		uint16_t row = accumulator->touched[i];

		if (scores[row] - least < COLLECTED - least)
		{
			accumulator->candidates[found++] = row;
			scores[row] |= COLLECTED;
		}
	}
	for (uint32_t i = 0; i < found; i++)
		scores[accumulator->candidates[i]] &= ~COLLECTED;
	accumulator->count = found;
}

void
flash_filter_candidates(FlashAccumulator *accumulator, uint32_t least)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < accumulator->count; i++)
	{
		uint16_t row = accumulator->candidates[i];

		accumulator->candidates[kept] = row;
		kept += accumulator->scores[row] >= least;
	}
	accumulator->count = kept;
}

void
flash_clear_scores(FlashAccumulator *accumulator)
{
	if (accumulator->added >= FLASH_FEW_POSTINGS)
		memset(accumulator->scores, 0, sizeof(accumulator->scores));
	else
		for (size_t i = 0; i < accumulator->added; i++)
			accumulator->scores[accumulator->touched[i]] = 0;
	accumulator->added = accumulator->count = 0;
}
