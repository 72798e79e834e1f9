/*
 * accumulate.c
 *	  Term-at-a-time scoring, in an array that fits the processor's first cache.
 *
 * If a window has many postings, its scores are searched and cleared with SIMD, as in SINDI (Li and
 * others, 2025).  If it has few, the postings are read again instead.
 *
 * A file that fails reads as zeros, so a row's position is taken modulo the window.
 */
#include "core/inverted/accumulate.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* With fewer postings than this, reading them again is quicker than a pass over the scores. */
#define FEW_POSTINGS (FLASH_LIST_WINDOW / 32)

/* Marks a candidate's score while the postings are read again.  No score is so great. */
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

FLASH_INLINE void
add_posting(uint32_t *scores, uint32_t posting, uint32_t weight, bool has_weights)
{
	uint32_t level = posting % FLASH_LEVELS;

	scores[position(posting)] += has_weights ? weight * level + weight : level == weight;
}

FLASH_INLINE const uint32_t *
add_postings(uint32_t *restrict scores, const uint32_t *next, const uint32_t *end, uint32_t last,
			 uint32_t weight, bool has_weights)
{
	for (; end - next >= UNROLLED && next[UNROLLED - 1] <= last; next += UNROLLED)
		for (int i = 0; i < UNROLLED; i++)
			add_posting(scores, next[i], weight, has_weights);
	for (; next < end && *next <= last; next++)
		add_posting(scores, *next, weight, has_weights);
	return next;
}

void
flash_accumulate(FlashAccumulator *accumulator, FlashListTerm *term)
{
	const uint32_t *postings = accumulator->postings;
	uint32_t least = accumulator->first_row << FLASH_LEVEL_BITS;
	uint32_t last = least + ((FLASH_LIST_WINDOW << FLASH_LEVEL_BITS) - 1);
	const uint32_t *end = postings + term->end;
	const uint32_t *next;

	term->first = seek(postings, term->next, term->end, least);
	next = postings + term->first;
	next = accumulator->has_weights
			   ? add_postings(accumulator->scores, next, end, last, term->weight, true)
			   : add_postings(accumulator->scores, next, end, last, term->weight, false);
	term->next = (uint32_t) (next - postings);
	accumulator->added += term->next - term->first;

	for (size_t i = 0; i < FLASH_MIN(term->next - term->first, PREFETCHED_POSTINGS);
		 i += FLASH_CACHE_LINE / sizeof(uint32_t))
		__builtin_prefetch(next + i + FLASH_CACHE_LINE / sizeof(uint32_t));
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
flash_collect_candidates(FlashAccumulator *accumulator, const FlashListTerm *terms, uint32_t count,
						 uint32_t least)
{
	uint32_t *scores = accumulator->scores;
	uint32_t found = 0;

	if (accumulator->added >= FEW_POSTINGS)
	{
		accumulator->count = FLASH_SIMD_PICK(scan_scores)(scores, least, accumulator->candidates);
		return;
	}

	for (const FlashListTerm *term = terms; term < terms + count; term++)
	{
		for (uint32_t i = term->first; i < term->next; i++)
		{
			uint32_t row = position(accumulator->postings[i]);
			bool is_new = scores[row] >= least && scores[row] < COLLECTED;

			accumulator->candidates[found] = (uint16_t) row;
			found += is_new;
			scores[row] |= is_new ? COLLECTED : 0;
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
flash_clear_scores(FlashAccumulator *accumulator, const FlashListTerm *terms, uint32_t count)
{
	if (accumulator->added >= FEW_POSTINGS)
		memset(accumulator->scores, 0, sizeof(accumulator->scores));
	else
	{
		for (const FlashListTerm *term = terms; term < terms + count; term++)
			for (uint32_t i = term->first; i < term->next; i++)
				accumulator->scores[position(accumulator->postings[i])] = 0;
	}
	accumulator->added = accumulator->count = 0;
}
