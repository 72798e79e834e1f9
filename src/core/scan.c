/*
 * scan.c
 *	  The scan stage on the CPU.
 *
 * Rows stream past the limit of the best so far, which falls as they go, so the memory that a scan
 * needs does not depend on the size of the segment.
 */
#include "core/scan.h"

#include "core/host.h"
#include "core/parallel.h"
#include "core/refine.h"

#define BLOCKS_PER_TASK 512

/* A thread is worth waking for this many bytes. */
#define BYTES_PER_THREAD ((size_t) 16 << 20)

typedef struct Scan
{
	const FlashRequest *request;
	size_t blocks;
	FlashBest *bests; /* one for each thread */
} Scan;

/* Gives a block's keys, and returns a bit for each that is within the limit. */
FLASH_INLINE uint32_t
key_block(const FlashRequest *request, FlashMetric metric, const FlashBlock *block, float limit,
		  float *restrict keys)
{
	FlashTerms terms = request->query->terms;
	FlashLookupTerms lookup = request->lookup->terms;
	int32_t sums[FLASH_BLOCK_ROWS];
	uint32_t within = 0;

	flash_lookup_sums(request->lookup, block->signs, sums);

#pragma omp simd reduction(| : within)
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
	{
		float gap = flash_lookup_gap(&lookup, sums[i], block->gain[i], block->radius[i]);

		keys[i] = flash_key(&terms, metric, gap, block->weight[i]);
		within |= (uint32_t) (keys[i] <= limit) << i;
	}
	return within;
}

FLASH_INLINE void
scan_blocks(const FlashRequest *request, size_t first, size_t end, FlashRefiner *refiner)
{
	const FlashSegment *segment = request->segment;

	for (size_t number = first; number < end; number++)
	{
		const FlashBlock *block = flash_segment_block(segment, number);
		float limit = refiner->best->limit;
		float keys[FLASH_BLOCK_ROWS];
		uint32_t within;

		if (request->query->terms.metric == FLASH_L2)
			within = key_block(request, FLASH_L2, block, limit, keys);
		else if (request->query->terms.metric == FLASH_COSINE)
			within = key_block(request, FLASH_COSINE, block, limit, keys);
		else
			within = key_block(request, FLASH_INNER_PRODUCT, block, limit, keys);

		for (; within != 0; within &= within - 1)
		{
			int i = __builtin_ctz(within);
			size_t row = number * FLASH_BLOCK_ROWS + i;

			if (row < segment->header->rows)
				flash_refine(refiner, row, flash_segment_hash(segment, row), keys[i]);
		}
	}
}

FLASH_SIMD_VARIANTS(void, scan_blocks,
					(const FlashRequest *request, size_t first, size_t end, FlashRefiner *refiner),
					scan_blocks(request, first, end, refiner))

static void
scan_some(void *argument, size_t task, int thread)
{
	const Scan *scan = argument;
	size_t first = task * BLOCKS_PER_TASK;
	size_t end = FLASH_MIN(scan->blocks, first + BLOCKS_PER_TASK);
	FlashBest best = scan->bests[thread]; /* a copy, out of the other threads' cache lines */
	FlashRefiner refiner;

	flash_refine_begin(&refiner, scan->request->query, &best);
	FLASH_SIMD_PICK(scan_blocks)(scan->request, first, end, &refiner);
	flash_refine_flush(&refiner);
	scan->bests[thread] = best;
}

void
flash_scan(const FlashRequest *request, int threads, FlashBest *best)
{
	size_t useful = flash_segment_scan_size(request->segment) / BYTES_PER_THREAD;
	Scan scan = {request, flash_divide_up(request->segment->header->rows, FLASH_BLOCK_ROWS)};

	threads = (int) FLASH_MAX(1, FLASH_MIN((size_t) threads, useful));
	scan.bests = flash_alloc(threads * sizeof(FlashBest));
	scan.bests[0] = *best;
	for (int thread = 1; thread < threads; thread++)
		flash_best_init(&scan.bests[thread], best->wanted, best->limit);

	flash_parallel_for(scan_some, &scan, flash_divide_up(scan.blocks, BLOCKS_PER_TASK), threads);

	*best = scan.bests[0];
	for (int thread = 1; thread < threads; thread++)
	{
		for (size_t i = 0; i < scan.bests[thread].count; i++)
			flash_best_offer(best, scan.bests[thread].candidates[i]);
		flash_free(scan.bests[thread].candidates);
	}
	flash_free(scan.bests);
}
