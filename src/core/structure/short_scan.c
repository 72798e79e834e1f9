/*
 * short_scan.c
 *	  Scans short codes on the CPU.
 *
 * A short code's bound is loose, so the number of rows that pass depends much on the limit.  All
 * rows of a task therefore get their keys first.  The most promising are then refined, which brings
 * the limit near its final value, and only then are the others compared with it.
 */
#include "core/structure/short_scan.h"

#include "core/segment/checksum.h"

/* A visit need not start at a block's first row. */
#define MAX_BLOCKS (FLASH_SHORT_SCAN_VISITS * (FLASH_VISIT_ROWS / FLASH_BLOCK_ROWS + 1))

/* The rows that are refined first, for each that is wanted, and at most. */
#define SEEDS_PER_WANTED 6
#define MAX_SEEDS 512

/* A processor reads ahead only within a page, so blocks are prefetched this far ahead. */
#define BLOCKS_AHEAD 2

/* A block with rows that were within the limit when it was read. */
typedef struct KeyedBlock
{
	float keys[FLASH_BLOCK_ROWS];
	uint32_t first_row;
	uint32_t within; /* a bit for each of those rows that has not been refined */
} KeyedBlock;

typedef struct Keyed
{
	size_t count;
	KeyedBlock blocks[MAX_BLOCKS];
} Keyed;

FLASH_INLINE uint32_t
keys_within(const float *keys, float limit)
{
	uint32_t within = 0;

#pragma omp simd reduction(| : within)
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
		within |= (uint32_t) (keys[i] <= limit) << i;
	return within;
}

/* 'bound' and 'metric' are always constants, so that a loop is compiled for each combination. */
FLASH_INLINE void
key_rows(const FlashRequest *request, unsigned int bound, FlashMetric metric,
		 const FlashShortBlock *block, float least, float *restrict keys)
{
	FlashTerms terms = request->query->terms;
	FlashShortTerms own = request->short_query->terms;
	int32_t differing[FLASH_BLOCK_ROWS];

	flash_short_compare(request->short_query, block, differing);
#pragma omp simd
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
		keys[i] = flash_short_bound(&terms, &own, bound, differing[i], block->norm[i]);
#pragma omp simd
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
	{
		float key = flash_key(&terms, metric, keys[i], block->norm[i]);

		keys[i] = FLASH_MAX(key, least);
	}
}

FLASH_INLINE void
key_block(const FlashRequest *request, const FlashShortBlock *block, float least, float *keys)
{
	bool is_exact = request->short_query->terms.bound == FLASH_SHORT_SET_EXACT;

	switch ((FlashMetric) request->query->terms.metric)
	{
		case FLASH_L2:
			key_rows(request, FLASH_SHORT_SPARSE, FLASH_L2, block, least, keys);
			break;
		case FLASH_COSINE:
			key_rows(request, FLASH_SHORT_SPARSE, FLASH_COSINE, block, least, keys);
			break;
		case FLASH_INNER_PRODUCT:
			key_rows(request, FLASH_SHORT_SPARSE, FLASH_INNER_PRODUCT, block, least, keys);
			break;
		case FLASH_JACCARD:
			if (is_exact)
				key_rows(request, FLASH_SHORT_SET_EXACT, FLASH_JACCARD, block, least, keys);
			else
				key_rows(request, FLASH_SHORT_SET, FLASH_JACCARD, block, least, keys);
			break;
		case FLASH_CONTAINMENT:
			if (is_exact)
				key_rows(request, FLASH_SHORT_SET_EXACT, FLASH_CONTAINMENT, block, least, keys);
			else
				key_rows(request, FLASH_SHORT_SET, FLASH_CONTAINMENT, block, least, keys);
			break;
		default:
			__builtin_unreachable(); /* no other metric's values have short codes */
	}
}

/* A block that fails its checksum is skipped. */
FLASH_INLINE void
key_visit(const FlashRequest *request, const FlashVisit *visit, float limit, Keyed *keyed)
{
	const FlashSegment *segment = request->segment;
	size_t size = flash_short_read_size(request->short_query);
	size_t end = flash_divide_up(visit->end_row, FLASH_BLOCK_ROWS);

	for (size_t number = visit->first_row / FLASH_BLOCK_ROWS; number < end; number++)
	{
		const FlashShortBlock *block = flash_short_block(segment, number);
		KeyedBlock *next = &keyed->blocks[keyed->count];
		uint32_t rows = flash_visited_rows(request, visit, number);

		if (rows == 0 || !flash_verify(segment, block, size))
			continue;
		for (size_t offset = 0; offset < size; offset += FLASH_CACHE_LINE)
			__builtin_prefetch(
				(const void *) ((uintptr_t) block + BLOCKS_AHEAD * sizeof(*block) + offset));

		key_block(request, block, visit->key, next->keys);
		next->first_row = (uint32_t) (number * FLASH_BLOCK_ROWS);
		next->within = rows & keys_within(next->keys, limit);
		keyed->count += next->within != 0;
	}
}

/* Refines the 'count' most promising rows. */
FLASH_INLINE void
refine_seeds(const FlashSegment *segment, Keyed *keyed, size_t count, FlashRefiner *refiner)
{
	FlashCandidate seeds[MAX_SEEDS];
	FlashTopK least = {count, 0, INFINITY, seeds};

	for (size_t n = 0; n < keyed->count; n++)
	{
		const KeyedBlock *block = &keyed->blocks[n];

		for (uint32_t rest = block->within & keys_within(block->keys, least.limit); rest != 0;
			 rest &= rest - 1)
		{
			uint32_t lane = __builtin_ctz(rest);

			flash_topk_offer(&least,
							 (FlashCandidate){n * FLASH_BLOCK_ROWS + lane, block->keys[lane]});
		}
	}

	for (const FlashCandidate *seed = seeds; seed < seeds + least.count; seed++)
	{
		KeyedBlock *block = &keyed->blocks[seed->row / FLASH_BLOCK_ROWS];
		uint32_t lane = seed->row % FLASH_BLOCK_ROWS;

		block->within ^= 1U << lane;
		flash_refine_row(refiner, segment, block->first_row + lane, seed->key);
	}
	flash_refine_lower_limit(refiner);
}

FLASH_INLINE void
scan(const FlashRequest *request, const FlashVisit *visits, size_t count, FlashRefiner *refiner)
{
	const FlashTopK *best = refiner->best;
	Keyed keyed;

	keyed.count = 0;
	for (const FlashVisit *visit = visits; visit < visits + count; visit++)
		if (visit->key <= best->limit)
			key_visit(request, visit, best->limit, &keyed);

	/* Deferred rows are taken in the order of their keys anyway. */
	if (best->wanted < MAX_SEEDS && !refiner->reads_ahead)
		refine_seeds(request->segment, &keyed,
					 FLASH_MIN(best->wanted * SEEDS_PER_WANTED, MAX_SEEDS), refiner);

	for (const KeyedBlock *block = keyed.blocks; block < keyed.blocks + keyed.count; block++)
	{
		for (uint32_t rest = block->within & keys_within(block->keys, best->limit); rest != 0;
			 rest &= rest - 1)
		{
			uint32_t lane = __builtin_ctz(rest);

			flash_refine_row(refiner, request->segment, block->first_row + lane, block->keys[lane]);
		}
	}
}

FLASH_SIMD_VARIANTS(void, scan,
					(const FlashRequest *request, const FlashVisit *visits, size_t count,
					 FlashRefiner *refiner),
					scan(request, visits, count, refiner))

void
flash_scan_short_codes(const FlashRequest *request, const FlashVisit *visits, size_t count,
					   FlashRefiner *refiner)
{
	FLASH_SIMD_PICK(scan)(request, visits, count, refiner);
}
