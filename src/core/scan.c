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

#define BLOCKS_PER_RUN 16
#define MAX_SEEDS 160

/* In bytes.  The processor's own prefetching stops at the end of each page of memory. */
#define PREFETCH_DISTANCE 4096

/* For __builtin_prefetch().  The second cache can await more lines at once than the first. */
#define SECOND_CACHE 2

/* A thread is worth waking for this many bytes.  Most of a list of cells is never scanned. */
#define BYTES_PER_THREAD ((size_t) 6 << 20)
#define LISTED_BYTES_PER_THREAD ((size_t) 32 << 20)

typedef struct Scan
{
	const FlashRequest *request;
	size_t task_visits;
	FlashBest *bests; /* one for each thread */
} Scan;

/* The visit that is under way. */
typedef struct Stop
{
	const FlashRequest *request;
	const FlashVisit *visit;
	float radius;	   /* the query's distance from the cell's centre */
	const char *end;   /* of its blocks */
	const char *ahead; /* the blocks of the next visit */
	FlashRefiner *refiner;
} Stop;

/* Gives a block's keys, and returns a bit for each that is within the limit. */
FLASH_INLINE uint32_t
key_block(const Stop *stop, FlashMetric metric, const FlashBlock *block, const int32_t *sums,
		  float *restrict keys)
{
	FlashTerms terms = stop->request->query->terms;
	FlashLookupTerms lookup = stop->request->lookup->terms;
	float limit = stop->refiner->best->limit;
	float radius = stop->radius;
	float gaps[FLASH_BLOCK_ROWS];
	uint32_t within = 0;

	/* In one loop, the chain of operations would be too long for the processor to overlap. */
#pragma omp simd
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
		gaps[i] = flash_lookup_product(&lookup, radius, block, i, sums[i]);
#pragma omp simd
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
		gaps[i] = flash_product_gap(&lookup, radius, block->radius[i], gaps[i]);
#pragma omp simd reduction(| : within)
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
	{
		keys[i] = flash_key(&terms, metric, gaps[i], block->weight[i]);
		within |= (uint32_t) (keys[i] <= limit) << i;
	}
	return within;
}

FLASH_INLINE void
prefetch_ahead(const Stop *stop, const FlashBlock *block)
{
	const char *start = (const char *) block + PREFETCH_DISTANCE;

	if (start >= stop->end)
		start = stop->ahead + (start - stop->end);
	for (size_t offset = 0; offset < stop->request->segment->layout.block_size;
		 offset += FLASH_CACHE_LINE)
		__builtin_prefetch(start + offset, 0, SECOND_CACHE);
}

/* Consecutive blocks: their rows' keys, and a bit for each row that is to be refined.
 */
typedef struct Run
{
	size_t first_row;
	size_t blocks;
	float keys[BLOCKS_PER_RUN * FLASH_BLOCK_ROWS];
	uint32_t within[BLOCKS_PER_RUN];
} Run;

static inline void
refine_row(const Stop *stop, const Run *run, size_t i)
{
	size_t row = run->first_row + i;

	flash_refine(stop->refiner, row, flash_segment_hash(stop->request->segment, row),
				 FLASH_MAX(run->keys[i], stop->visit->key));
}

/* Refines the most promising rows first, so that the others have a limit to meet. */
static void
seed_limit(const Stop *stop, Run *run, size_t count)
{
	FlashCandidate seeds[MAX_SEEDS];
	FlashBest least = {count, 0, INFINITY, seeds};

	for (size_t i = 0; i < run->blocks * FLASH_BLOCK_ROWS; i++)
		if (run->within[i / FLASH_BLOCK_ROWS] >> i % FLASH_BLOCK_ROWS & 1 &&
			run->keys[i] <= least.limit)
			flash_best_offer(&least, (FlashCandidate){i, run->keys[i]});

	for (const FlashCandidate *seed = seeds; seed < seeds + least.count; seed++)
	{
		run->within[seed->row / FLASH_BLOCK_ROWS] ^= 1U << seed->row % FLASH_BLOCK_ROWS;
		refine_row(stop, run, seed->row);
	}
	flash_refine_flush(stop->refiner);
}

/* Each step goes through all blocks of the run, so that no branch holds up the arithmetic. */
FLASH_INLINE void
scan_run(const Stop *stop, FlashMetric metric, size_t first, size_t count)
{
	const FlashSegment *segment = stop->request->segment;
	const FlashBest *best = stop->refiner->best;
	Run run;

	run.first_row = first * FLASH_BLOCK_ROWS;
	run.blocks = count;
	for (size_t n = 0; n < count; n++)
	{
		const FlashBlock *block = flash_segment_block(segment, first + n);
		int32_t sums[FLASH_BLOCK_ROWS];

		run.within[n] = flash_visited_rows(stop->request, stop->visit, first + n);
		if (run.within[n] == 0)
			continue;
		prefetch_ahead(stop, block);
		flash_lookup_sums(stop->request->lookup, block->signs, sums);
		run.within[n] &= key_block(stop, metric, block, sums, run.keys + n * FLASH_BLOCK_ROWS);
	}

	if (best->limit == INFINITY && best->wanted * 3 / 2 <= MAX_SEEDS)
		seed_limit(stop, &run, best->wanted * 3 / 2);
	for (size_t n = 0; n < count; n++)
	{
		for (uint32_t rest = run.within[n]; rest != 0; rest &= rest - 1)
		{
			size_t i = n * FLASH_BLOCK_ROWS + __builtin_ctz(rest);

			if (run.keys[i] <= best->limit)
				refine_row(stop, &run, i);
		}
	}
}

FLASH_INLINE void
scan_signatures(const Stop *stop, size_t first, size_t end)
{
	FlashMetric metric = stop->request->query->terms.metric;

	for (; first < end; first += BLOCKS_PER_RUN)
	{
		size_t count = FLASH_MIN(end - first, BLOCKS_PER_RUN);

		if (metric == FLASH_L2)
			scan_run(stop, FLASH_L2, first, count);
		else if (metric == FLASH_COSINE)
			scan_run(stop, FLASH_COSINE, first, count);
		else
			scan_run(stop, FLASH_INNER_PRODUCT, first, count);
	}
}

FLASH_SIMD_VARIANTS(void, scan_signatures, (const Stop *stop, size_t first, size_t end),
					scan_signatures(stop, first, end))

/* Where the codes are the signatures. */
static void
scan_codes(const Stop *stop, size_t first, size_t end)
{
	for (size_t block = first; block < end; block++)
	{
		for (uint32_t rest = flash_visited_rows(stop->request, stop->visit, block); rest != 0;
			 rest &= rest - 1)
		{
			size_t row = block * FLASH_BLOCK_ROWS + __builtin_ctz(rest);

			flash_refine(stop->refiner, row, flash_segment_hash(stop->request->segment, row),
						 stop->visit->key);
		}
	}
}

static void
visit(const FlashRequest *request, size_t number, FlashRefiner *refiner)
{
	const FlashSegment *segment = request->segment;
	const FlashVisit *next = &request->visits[FLASH_MIN(number + 1, request->visit_count - 1)];
	Stop stop = {request, &request->visits[number], .refiner = refiner};
	size_t first = stop.visit->first_row / FLASH_BLOCK_ROWS;
	size_t end = flash_divide_up(stop.visit->end_row, FLASH_BLOCK_ROWS);

	if (request->lookup == NULL)
	{
		scan_codes(&stop, first, end);
		return;
	}

	stop.radius = flash_cell_radius(segment, request->query, stop.visit->cell);
	stop.end = (const char *) flash_segment_block(segment, end);
	stop.ahead = (const char *) flash_segment_block(segment, next->first_row / FLASH_BLOCK_ROWS);
	for (size_t i = 0; i < segment->pack.width; i += FLASH_CACHE_LINE / sizeof(float))
		__builtin_prefetch(flash_cell_centre(segment, next->cell) + i);
	FLASH_SIMD_PICK(scan_signatures)(&stop, first, end);
}

static void
scan_some(void *argument, size_t task, int thread)
{
	const Scan *scan = argument;
	const FlashRequest *request = scan->request;
	size_t end = FLASH_MIN(request->visit_count, (task + 1) * scan->task_visits);
	FlashBest best = scan->bests[thread]; /* a copy, out of the other threads' cache lines */
	FlashRefiner refiner;

	flash_refine_begin(&refiner, request->query, &best);
	for (size_t number = task * scan->task_visits; number < end; number++)
		if (request->visits[number].key <= best.limit)
			visit(request, number, &refiner);
	flash_refine_flush(&refiner);
	scan->bests[thread] = best;
}

void
flash_scan(const FlashRequest *request, int threads, FlashBest *best)
{
	size_t rows = flash_request_rows(request);
	size_t useful =
		flash_scan_size(request->segment, rows) /
		(request->segment->header->cells > 1 ? LISTED_BYTES_PER_THREAD : BYTES_PER_THREAD);
	Scan scan = {request, (size_t) request->visit_count * FLASH_VISIT_ROWS / (rows + 1) + 1, best};

	threads = (int) FLASH_MAX(1, FLASH_MIN((size_t) threads, useful));
	if (threads > 1)
	{
		scan.bests = flash_alloc(threads * sizeof(FlashBest));
		for (int thread = 0; thread < threads; thread++)
			flash_best_init(&scan.bests[thread], best->wanted, best->limit);
	}

	flash_parallel_for(scan_some, &scan, flash_divide_up(request->visit_count, scan.task_visits),
					   threads);

	if (threads > 1)
	{
		for (int thread = 0; thread < threads; thread++)
		{
			for (size_t i = 0; i < scan.bests[thread].count; i++)
				flash_best_offer(best, scan.bests[thread].candidates[i]);
			flash_free(scan.bests[thread].candidates);
		}
		flash_free(scan.bests);
	}
}
