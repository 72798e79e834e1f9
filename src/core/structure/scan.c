/*
 * scan.c
 *	  The scan stage on the CPU.
 *
 * Rows stream past the limit of the best so far, which falls as they go, so the memory that a scan
 * needs does not depend on the size of the segment.
 */
#include "core/structure/scan.h"

#include "core/quantize/exact_bounds.h"
#include "core/structure/refine.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

/* One run of blocks is fetched while the one before is scanned, so both must fit a cache. */
#define MAX_RUN_BLOCKS 16
#define MAX_RUN_SIZE ((size_t) 64 << 10)

/* A processor reads ahead only so far in each page of memory, so a run is fetched in strands. */
#define STRANDS 4

/* Memory is asked before each half of the arithmetic on a block, so that it is never idle. */
#define SHARES_PER_BLOCK 2

#define MAX_SEEDS 160

#define BYTES_PER_TASK ((size_t) 1 << 20)

/* A thread is worth waking for this many bytes.  An approximate search skips most listed cells. */
#define BYTES_PER_THREAD ((size_t) 6 << 20)
#define LISTED_BYTES_PER_THREAD ((size_t) 32 << 20)

typedef struct Scan
{
	const FlashRequest *request;
	size_t task_visits;
	FlashTopK *bests; /* one for each thread */
} Scan;

/* Consecutive blocks. */
typedef struct Blocks
{
	size_t first;
	size_t count;
} Blocks;

/* The visit that is under way. */
typedef struct Stop
{
	const FlashRequest *request;
	const FlashVisit *visit;
	float radius; /* the query's distance from the cell's centre */
	FlashRefiner *refiner;
} Stop;

/* Always constants, so that a loop is compiled for each. */
typedef struct Variant
{
	FlashMetric metric;
	bool is_exact;
} Variant;

/* A run that is being fetched, in shares. */
typedef struct Fetch
{
	const char *start;
	size_t strand; /* the length of each */
	size_t share;  /* of that length */
} Fetch;

/* Of a run: its rows' keys, and a bit for each row that is to be refined. */
typedef struct Run
{
	size_t first_row;
	size_t blocks;
	float keys[MAX_RUN_BLOCKS * FLASH_BLOCK_ROWS];
	uint32_t within[MAX_RUN_BLOCKS];
} Run;

static Blocks
visit_blocks(const FlashVisit *visit)
{
	size_t first = visit->first_row / FLASH_BLOCK_ROWS;

	return (Blocks){first, flash_divide_up(visit->end_row, FLASH_BLOCK_ROWS) - first};
}

/* The runs of a visit are of about one length. */
static Blocks
first_run(const FlashSegment *segment, Blocks blocks)
{
	size_t most =
		FLASH_MIN(flash_divide_up(MAX_RUN_SIZE, segment->layout.block_size), MAX_RUN_BLOCKS);

	if (blocks.count > most)
		blocks.count = flash_divide_up(blocks.count, flash_divide_up(blocks.count, most));
	return blocks;
}

/* Of the first run among these blocks. */
FLASH_INLINE Fetch
plan_fetch(const FlashSegment *segment, Blocks blocks, size_t shares)
{
	Blocks run = first_run(segment, blocks);
	size_t strand = run.count * segment->layout.block_size / STRANDS;

	return (Fetch){(const char *) flash_segment_block(segment, run.first), strand,
				   flash_divide_up(strand / FLASH_CACHE_LINE, shares) * FLASH_CACHE_LINE};
}

FLASH_INLINE void
fetch_share(Fetch fetch, size_t number)
{
	size_t end = FLASH_MIN((number + 1) * fetch.share, fetch.strand);

	for (size_t offset = number * fetch.share; offset < end; offset += FLASH_CACHE_LINE)
		for (size_t strand = 0; strand < STRANDS; strand++)
			__builtin_prefetch(fetch.start + strand * fetch.strand + offset);
}

/* Gives a block's keys, and returns a bit for each that is within the limit. */
FLASH_INLINE uint32_t
key_block(const Stop *stop, Variant variant, const FlashBlock *block, const int32_t *sums,
		  float *restrict keys)
{
	FlashTerms terms = stop->request->query->terms;
	FlashFastscanTerms fastscan = stop->request->fastscan->terms;
	float limit = stop->refiner->best->limit;
	float radius = stop->radius;
	float gaps[FLASH_BLOCK_ROWS];
	uint32_t within = 0;

	/* In one loop, the chain of operations would be too long for the processor to overlap. */
#pragma omp simd
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
		gaps[i] = flash_fastscan_product(&fastscan, radius, block, i, sums[i]);
	if (variant.is_exact)
	{
#pragma omp simd
		for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
			gaps[i] =
				flash_exact_product(&fastscan, radius, block->radius[i], block->gain[i], gaps[i]);
#pragma omp simd
		for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
			gaps[i] = flash_exact_dense_bound(&fastscan, radius, block->radius[i], gaps[i]);
	}
	else
	{
#pragma omp simd
		for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
			gaps[i] = flash_signature_bound(&fastscan, radius, block->radius[i], gaps[i]);
	}
#pragma omp simd reduction(| : within)
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
	{
		keys[i] = flash_key(&terms, variant.metric, gaps[i], block->norm[i]);
		within |= (uint32_t) (keys[i] <= limit) << i;
	}
	return within;
}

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
	FlashTopK least = {count, 0, INFINITY, seeds};

	for (size_t i = 0; i < run->blocks * FLASH_BLOCK_ROWS; i++)
		if (run->within[i / FLASH_BLOCK_ROWS] >> i % FLASH_BLOCK_ROWS & 1 &&
			run->keys[i] <= least.limit)
			flash_topk_offer(&least, (FlashCandidate){i, run->keys[i]});

	for (const FlashCandidate *seed = seeds; seed < seeds + least.count; seed++)
	{
		run->within[seed->row / FLASH_BLOCK_ROWS] ^= 1U << seed->row % FLASH_BLOCK_ROWS;
		refine_row(stop, run, seed->row);
	}
	flash_refine_flush(stop->refiner);
}

/* Each step goes through all blocks of the run, so that no branch holds up the arithmetic. */
FLASH_INLINE void
scan_run(const Stop *stop, Variant variant, Blocks blocks, Fetch ahead)
{
	const FlashSegment *segment = stop->request->segment;
	const FlashTopK *best = stop->refiner->best;
	Run run;

	run.first_row = blocks.first * FLASH_BLOCK_ROWS;
	run.blocks = blocks.count;
	for (size_t n = 0; n < blocks.count; n++)
	{
		const FlashBlock *block = flash_segment_block(segment, blocks.first + n);
		int32_t sums[FLASH_BLOCK_ROWS];

		run.within[n] = flash_visited_rows(stop->request, stop->visit, blocks.first + n);
		if (run.within[n] == 0)
			continue;
		fetch_share(ahead, SHARES_PER_BLOCK * n);
		flash_fastscan_sums(stop->request->fastscan, block->signs, sums);
		fetch_share(ahead, SHARES_PER_BLOCK * n + 1);
		run.within[n] &= key_block(stop, variant, block, sums, run.keys + n * FLASH_BLOCK_ROWS);
	}

	if (best->limit == INFINITY && best->wanted * 3 / 2 <= MAX_SEEDS)
		seed_limit(stop, &run, best->wanted * 3 / 2);
	for (size_t n = 0; n < blocks.count; n++)
	{
		for (uint32_t rest = run.within[n]; rest != 0; rest &= rest - 1)
		{
			size_t i = n * FLASH_BLOCK_ROWS + __builtin_ctz(rest);

			if (run.keys[i] <= best->limit)
				refine_row(stop, &run, i);
		}
	}
}

/* The last run fetches the first of those that follow. */
FLASH_INLINE void
scan_signatures(const Stop *stop, Blocks following, bool is_exact)
{
	const FlashSegment *segment = stop->request->segment;
	FlashMetric metric = stop->request->query->terms.metric;

	for (Blocks rest = visit_blocks(stop->visit); rest.count > 0;)
	{
		Blocks run = first_run(segment, rest);
		Fetch ahead;

		rest = (Blocks){rest.first + run.count, rest.count - run.count};
		ahead =
			plan_fetch(segment, rest.count > 0 ? rest : following, SHARES_PER_BLOCK * run.count);
		if (metric == FLASH_L2)
			scan_run(stop, (Variant){FLASH_L2, is_exact}, run, ahead);
		else if (metric == FLASH_COSINE)
			scan_run(stop, (Variant){FLASH_COSINE, is_exact}, run, ahead);
		else
			scan_run(stop, (Variant){FLASH_INNER_PRODUCT, is_exact}, run, ahead);
	}
}

FLASH_SIMD_VARIANTS(void, scan_signatures, (const Stop *stop, Blocks following),
					scan_signatures(stop, following, false))
FLASH_SIMD_VARIANTS(void, scan_exactly, (const Stop *stop, Blocks following),
					scan_signatures(stop, following, true))

/* Where the codes are the signatures. */
static void
scan_codes(const Stop *stop)
{
	Blocks blocks = visit_blocks(stop->visit);

	for (size_t block = blocks.first; block < blocks.first + blocks.count; block++)
		flash_refine_block(stop->refiner, stop->request->segment, block * FLASH_BLOCK_ROWS,
						   flash_visited_rows(stop->request, stop->visit, block), stop->visit->key);
}

/* 'next' is the visit that is likely to follow, or NULL. */
static void
make_stop(const FlashRequest *request, const FlashVisit *visit, const FlashVisit *next,
		  FlashRefiner *refiner)
{
	Blocks following = next != NULL ? visit_blocks(next) : (Blocks){0};
	Stop stop = {request, visit, .refiner = refiner};

	if (request->fastscan == NULL)
	{
		scan_codes(&stop);
		return;
	}

	stop.radius = flash_visit_radius(request, visit);
	if (next != NULL)
		flash_prefetch_visit_radius(request, next);
	if (flash_is_exact(request->query))
		FLASH_SIMD_PICK(scan_exactly)(&stop, following);
	else
		FLASH_SIMD_PICK(scan_signatures)(&stop, following);
}

/* The first visit from this one on that is within the limit, or NULL. */
static const FlashVisit *
next_within(const FlashVisit *visit, const FlashVisit *end, float limit)
{
	for (; visit < end; visit++)
		if (visit->key <= limit)
			return visit;
	return NULL;
}

static void
scan_some(void *argument, size_t task, int thread)
{
	const Scan *scan = argument;
	const FlashRequest *request = scan->request;
	const FlashVisit *end =
		request->visits + FLASH_MIN(request->visit_count, (task + 1) * scan->task_visits);
	FlashTopK best = scan->bests[thread]; /* a copy, out of the other threads' cache lines */
	const FlashVisit *visit =
		next_within(request->visits + task * scan->task_visits, end, best.limit);
	FlashRefiner refiner;

	if (visit != NULL && request->fastscan != NULL)
		fetch_share(plan_fetch(request->segment, visit_blocks(visit), 1), 0);

	flash_refine_begin(&refiner, request->query, &best);
	for (; visit != NULL; visit = next_within(visit + 1, end, best.limit))
		make_stop(request, visit, next_within(visit + 1, end, best.limit), &refiner);
	flash_refine_flush(&refiner);
	scan->bests[thread] = best;
}

size_t
flash_scan_cost(const FlashRequest *request)
{
	return flash_scan_size(request->segment, flash_request_rows(request));
}

void
flash_scan(const FlashRequest *request, int threads, FlashTopK *best)
{
	size_t size = flash_scan_cost(request);
	bool skips_cells = flash_has_cells(request->segment->header) && !flash_is_exact(request->query);
	size_t useful = size / (skips_cells ? LISTED_BYTES_PER_THREAD : BYTES_PER_THREAD);
	Scan scan = {request, request->visit_count * BYTES_PER_TASK / (size + 1) + 1, best};

	threads = (int) FLASH_MAX(1, FLASH_MIN((size_t) threads, useful));
	if (threads > 1)
	{
		scan.bests = flash_alloc(threads * sizeof(FlashTopK));
		for (int thread = 0; thread < threads; thread++)
			flash_topk_init(&scan.bests[thread], best->wanted, best->limit);
	}

	flash_parallel_for(scan_some, &scan, flash_divide_up(request->visit_count, scan.task_visits),
					   threads);

	if (threads > 1)
	{
		for (int thread = 0; thread < threads; thread++)
		{
			for (size_t i = 0; i < scan.bests[thread].count; i++)
				flash_topk_offer(best, scan.bests[thread].candidates[i]);
			flash_free(scan.bests[thread].candidates);
		}
		flash_free(scan.bests);
	}
}

static void
answer_on_cpu(const FlashRequest *request, int threads, FlashAnswer *answer)
{
	flash_scan(request, threads, &answer->best);
}

void
flash_answer_scan(const FlashRequest *request, const FlashResources *resources, FlashAnswer *answer)
{
	flash_dispatch(request, resources, answer_on_cpu, answer);
}
