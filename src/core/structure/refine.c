/*
 * refine.c
 *	  The refine stage on the CPU.  Each kind of value does its own arithmetic.
 */
#include "core/structure/refine.h"

/* The processor prefetches the rest of a longer code by itself. */
#define MAX_PREFETCH 1024

void
flash_refine_begin(FlashRefiner *refiner, const FlashQuery *query, FlashTopK *best)
{
	refiner->query = query;
	refiner->best = best;
	refiner->hash_size = flash_hash_size(&query->shape);
	refiner->total = refiner->count = 0;
}

void
flash_refine(FlashRefiner *refiner, uint64_t row, const FlashHash *hash, float key)
{
	size_t size = FLASH_MIN(refiner->hash_size, MAX_PREFETCH);

	if (refiner->count == FLASH_BLOCK_ROWS)
		flash_refine_flush(refiner);

	for (size_t offset = 0; offset < size; offset += FLASH_CACHE_LINE)
		__builtin_prefetch((const char *) hash + offset);
	__builtin_prefetch((const char *) hash + size - 1);

	refiner->hashes[refiner->count] = hash;
	refiner->rows[refiner->count] = row;
	refiner->keys[refiner->count++] = key;
}

void
flash_refine_row(FlashRefiner *refiner, const FlashSegment *segment, uint32_t row, float key)
{
	flash_refine(refiner, row, flash_segment_hash(segment, row), key);
}

void
flash_refine_flush(FlashRefiner *refiner)
{
	const FlashQuery *query = refiner->query;
	const FlashTerms *terms = &query->terms;
	float dissimilarities[FLASH_BLOCK_ROWS];

	flash_family(&query->shape)
		->bound_codes(query, refiner->hashes, refiner->count, dissimilarities);
	for (uint32_t i = 0; i < refiner->count; i++)
	{
		float bound = flash_key(terms, terms->metric, dissimilarities[i], refiner->hashes[i]->norm);
		float key = FLASH_MAX(refiner->keys[i], bound);

		if (key <= refiner->best->limit)
			flash_topk_offer(refiner->best, (FlashCandidate){refiner->rows[i], key, bound});
	}
	refiner->total += refiner->count;
	refiner->count = 0;
}
