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
#define BLOCKS_PER_RUN 16

/* In bytes.  The processor's own prefetching stops at the end of each page of memory. */
#define PREFETCH_DISTANCE 4096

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
key_block(const FlashTerms *terms, const FlashLookupTerms *lookup, FlashMetric metric,
		  const FlashBlock *block, const int32_t *sums, float limit, float *restrict keys)
{
	uint32_t within = 0;

#pragma omp simd reduction(| : within)
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
	{
		float gap = flash_lookup_gap(lookup, sums[i], block->gain[i], block->radius[i]);

		keys[i] = flash_key(terms, metric, gap, block->weight[i]);
		within |= (uint32_t) (keys[i] <= limit) << i;
	}
	return within;
}

/* Each step goes through all blocks of the run, so that no branch holds up the arithmetic. */
FLASH_INLINE void
scan_run(const FlashRequest *request, FlashMetric metric, size_t first, size_t count,
		 FlashRefiner *refiner)
{
	const FlashSegment *segment = request->segment;
	FlashTerms terms = request->query->terms;
	FlashLookupTerms lookup = request->lookup->terms;
	size_t size = segment->layout.block_size;
	float limit = refiner->best->limit;
	float keys[BLOCKS_PER_RUN][FLASH_BLOCK_ROWS];
	uint32_t within[BLOCKS_PER_RUN];

	for (size_t n = 0; n < count; n++)
	{
		const FlashBlock *block = flash_segment_block(segment, first + n);
		int32_t sums[FLASH_BLOCK_ROWS];

		for (size_t offset = 0; offset < size; offset += FLASH_CACHE_LINE)
			__builtin_prefetch((const char *) block + PREFETCH_DISTANCE + offset);
		flash_lookup_sums(request->lookup, block->signs, sums);
		within[n] = key_block(&terms, &lookup, metric, block, sums, limit, keys[n]);
	}

	for (size_t n = 0; n < count; n++)
	{
		for (uint32_t rest = within[n]; rest != 0; rest &= rest - 1)
		{
			int i = __builtin_ctz(rest);
			size_t row = (first + n) * FLASH_BLOCK_ROWS + i;

			if (row < segment->header->rows)
				flash_refine(refiner, row, flash_segment_hash(segment, row), keys[n][i]);
		}
	}
}

FLASH_INLINE void
scan_blocks(const FlashRequest *request, size_t first, size_t end, FlashRefiner *refiner)
{
	for (; first < end; first += BLOCKS_PER_RUN)
	{
		size_t count = FLASH_MIN(end - first, BLOCKS_PER_RUN);

		if (request->query->terms.metric == FLASH_L2)
			scan_run(request, FLASH_L2, first, count, refiner);
		else if (request->query->terms.metric == FLASH_COSINE)
			scan_run(request, FLASH_COSINE, first, count, refiner);
		else
			scan_run(request, FLASH_INNER_PRODUCT, first, count, refiner);
	}
}

FLASH_SIMD_VARIANTS(void, scan_blocks,
					(const FlashRequest *request, size_t first, size_t end, FlashRefiner *refiner),
					scan_blocks(request, first, end, refiner))

/* Where the codes are the signatures. */
static void
refine_blocks(const FlashSegment *segment, size_t first, size_t end, FlashRefiner *refiner)
{
	end = FLASH_MIN(end * FLASH_BLOCK_ROWS, segment->header->rows);
	for (size_t row = first * FLASH_BLOCK_ROWS; row < end; row++)
		flash_refine(refiner, row, flash_segment_hash(segment, row), -INFINITY);
}

static void
scan_some(void *argument, size_t task, int thread)
{
	const Scan *scan = argument;
	size_t first = task * BLOCKS_PER_TASK;
	size_t end = FLASH_MIN(scan->blocks, first + BLOCKS_PER_TASK);
	FlashBest best = scan->bests[thread]; /* a copy, out of the other threads' cache lines */
	FlashRefiner refiner;

	flash_refine_begin(&refiner, scan->request->query, &best);
	if (scan->request->lookup)
		FLASH_SIMD_PICK(scan_blocks)(scan->request, first, end, &refiner);
	else
		refine_blocks(scan->request->segment, first, end, &refiner);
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
