/*
 * scan.c
 *	  The scan stage on the CPU.
 *
 * Each row's key is compared with the limit of the top k so far, which falls as the scan goes on.
 * So the memory that a scan needs does not depend on the size of the segment.  A block that fails
 * its checksum is skipped.  While pages come from storage, each task first requests all its blocks.
 */
#include "core/structure/scan.h"

#include "core/quantize/exact_bounds.h"
#include "core/segment/checksum.h"
#include "core/structure/bit_scan.h"
#include "core/structure/block_runs.h"
#include "core/structure/grid_scan.h"
#include "core/structure/refine.h"
#include "core/structure/short_scan.h"
#include "core/structure/token_scan.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/read_ahead.h"

/* Prefetches are issued before each half of the arithmetic on a block, to keep memory busy. */
#define SHARES_PER_BLOCK 2

/* The most rows that seed_limit() refines. */
#define MAX_SEEDS 160

#define BYTES_PER_TASK ((size_t) 1 << 20)
#define MAX_VISIT_SIZE ((size_t) 64 << 20)

/*
 * A thread is worth waking for this many bytes of visits.  The second figure is for an approximate
 * search of dense cells, which skips most of the visits that it lists.
 */
#define BYTES_PER_THREAD ((size_t) 6 << 20)
#define LISTED_BYTES_PER_THREAD ((size_t) 32 << 20)

/* What a thread keeps from one task to the next. */
typedef struct Worker
{
	FlashTopK best;
	FlashRefiner refiner;
} Worker;

typedef struct Scan
{
	const FlashRequest *request;
	size_t task_visits;
	Worker *workers;
} Scan;

/* The visit that is under way. */
typedef struct Cursor
{
	const FlashRequest *request;
	const FlashVisit *visit;
	float radius; /* the query's distance from the cell's centroid */
	FlashRefiner *refiner;
} Cursor;

/* These are always constants, so that a loop is compiled for each combination. */
typedef struct Variant
{
	FlashMetric metric;
	bool is_exact;
} Variant;

/* The keys of a run's rows, and a bit for each row that is to be refined. */
typedef struct Run
{
	size_t first_row;
	size_t blocks;
	float keys[FLASH_MAX_RUN_BLOCKS * FLASH_BLOCK_ROWS];
	uint32_t within[FLASH_MAX_RUN_BLOCKS];
} Run;

/* Gives a block's keys, and returns a bit for each that is within the limit. */
FLASH_INLINE uint32_t
key_block(const Cursor *cursor, Variant variant, const FlashBlock *block, const int32_t *sums,
		  float *restrict keys)
{
	FlashTerms terms = cursor->request->query->terms;
	FlashFastscanTerms fastscan = cursor->request->fastscan->terms;
	float limit = cursor->refiner->best->limit;
	float radius = cursor->radius;
	float dissimilarities[FLASH_BLOCK_ROWS];
	uint32_t within = 0;

	/* In one loop, the chain of operations would be too long for the processor to overlap. */
#pragma omp simd
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
		dissimilarities[i] = flash_fastscan_product(&fastscan, radius, block, i, sums[i]);
	if (variant.is_exact)
	{
#pragma omp simd
		for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
			dissimilarities[i] =
				flash_exact_product(&fastscan, radius, flash_block_radius(block, i),
									flash_block_gain(block, i), dissimilarities[i]);
#pragma omp simd
		for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
			dissimilarities[i] = flash_exact_dense_bound(
				&fastscan, radius, flash_block_radius(block, i), dissimilarities[i]);
	}
	else
	{
#pragma omp simd
		for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
			dissimilarities[i] = flash_signature_bound(
				&fastscan, radius, flash_block_radius(block, i), dissimilarities[i]);
	}
#pragma omp simd reduction(| : within)
	for (uint32_t i = 0; i < FLASH_BLOCK_ROWS; i++)
	{
		keys[i] = flash_key(&terms, variant.metric, dissimilarities[i], block->norm[i]);
		within |= (uint32_t) (keys[i] <= limit) << i;
	}
	return within;
}

static inline void
refine_row(const Cursor *cursor, const Run *run, size_t i)
{
	flash_refine_row(cursor->refiner, cursor->request->segment, run->first_row + i,
					 FLASH_MAX(run->keys[i], cursor->visit->key));
}

/* Refines the 'count' most promising rows first, which sets a limit for the others. */
static void
seed_limit(const Cursor *cursor, Run *run, size_t count)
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
		refine_row(cursor, run, seed->row);
	}
	flash_refine_flush(cursor->refiner);
}

/* Computes all keys of a run before refining any row, so that no branch stalls the arithmetic. */
FLASH_INLINE void
scan_run(const Cursor *cursor, Variant variant, FlashBlockRange blocks, FlashFetch ahead)
{
	const FlashSegment *segment = cursor->request->segment;
	const FlashTopK *best = cursor->refiner->best;
	Run run;

	run.first_row = blocks.first * FLASH_BLOCK_ROWS;
	run.blocks = blocks.count;
	for (size_t n = 0; n < blocks.count; n++)
	{
		const FlashBlock *block = flash_segment_block(segment, blocks.first + n);
		int32_t sums[FLASH_BLOCK_ROWS];

		run.within[n] = flash_visited_rows(cursor->request, cursor->visit, blocks.first + n);
		if (run.within[n] != 0 && !flash_verify(segment, block, segment->layout.block_size))
			run.within[n] = 0;
		if (run.within[n] == 0)
			continue;
		if (ahead.blocks != 0)
			flash_fetch_block(&ahead, segment->layout.block_size);
		flash_fetch_share(ahead, SHARES_PER_BLOCK * n);
		flash_fastscan_sums(cursor->request->fastscan, block->signs, sums);
		flash_fetch_share(ahead, SHARES_PER_BLOCK * n + 1);
		run.within[n] &= key_block(cursor, variant, block, sums, run.keys + n * FLASH_BLOCK_ROWS);
	}
	while (ahead.blocks != 0)
		flash_fetch_block(&ahead, segment->layout.block_size);

	/* Deferred rows are taken in the order of their keys anyway. */
	if (best->limit == INFINITY && best->wanted * 3 / 2 <= MAX_SEEDS &&
		!cursor->refiner->reads_ahead)
		seed_limit(cursor, &run, best->wanted * 3 / 2);
	for (size_t n = 0; n < blocks.count; n++)
	{
		for (uint32_t rest = run.within[n]; rest != 0; rest &= rest - 1)
		{
			size_t i = n * FLASH_BLOCK_ROWS + __builtin_ctz(rest);

			if (run.keys[i] <= best->limit)
				refine_row(cursor, &run, i);
		}
	}
}

/* Scans a visit.  Its last run prefetches the first run of the blocks that follow. */
FLASH_INLINE void
scan_signatures(const Cursor *cursor, FlashBlockRange following, bool is_exact)
{
	const FlashSegment *segment = cursor->request->segment;
	FlashMetric metric = cursor->request->query->terms.metric;

	for (FlashBlockRange rest = flash_visit_blocks(cursor->visit); rest.count > 0;)
	{
		FlashBlockRange run = flash_first_run(segment, rest);
		FlashFetch ahead;

		rest = (FlashBlockRange){rest.first + run.count, rest.count - run.count};
		ahead = flash_plan_fetch(cursor->request, rest.count > 0 ? rest : following,
								 SHARES_PER_BLOCK * run.count);
		if (metric == FLASH_L2)
			scan_run(cursor, (Variant){FLASH_L2, is_exact}, run, ahead);
		else if (metric == FLASH_COSINE)
			scan_run(cursor, (Variant){FLASH_COSINE, is_exact}, run, ahead);
		else
			scan_run(cursor, (Variant){FLASH_INNER_PRODUCT, is_exact}, run, ahead);
	}
}

FLASH_SIMD_VARIANTS(void, scan_signatures, (const Cursor *cursor, FlashBlockRange following),
					scan_signatures(cursor, following, false))
FLASH_SIMD_VARIANTS(void, scan_exactly, (const Cursor *cursor, FlashBlockRange following),
					scan_signatures(cursor, following, true))

/* Without signatures or short codes, every allowed row is refined. */
static void
scan_codes(const Cursor *cursor)
{
	FlashBlockRange blocks = flash_visit_blocks(cursor->visit);

	for (size_t block = blocks.first; block < blocks.first + blocks.count; block++)
		flash_refine_block(cursor->refiner, cursor->request->segment, block * FLASH_BLOCK_ROWS,
						   flash_visited_rows(cursor->request, cursor->visit, block),
						   cursor->visit->key);
}

/* 'next' is the visit that is likely to follow, or NULL. */
static void
scan_visit(const FlashRequest *request, const FlashVisit *visit, const FlashVisit *next,
		   FlashRefiner *refiner)
{
	FlashBlockRange following = next != NULL ? flash_visit_blocks(next) : (FlashBlockRange){0};
	Cursor cursor = {request, visit, .refiner = refiner};

	if (request->fastscan == NULL)
	{
		if (request->token_table != NULL)
			flash_scan_tokens(request, visit, refiner->best);
		else if (flash_has_bit_blocks(&request->query->shape))
			flash_scan_bits(request, visit, following, refiner->best);
		else if (request->grid_query != NULL)
			flash_scan_grid(request, visit, next, refiner);
		else
			scan_codes(&cursor);
		return;
	}

	cursor.radius = flash_visit_radius(request, visit);
	if (next != NULL)
		flash_prefetch_visit_radius(request, next);
	if (flash_is_exact(request->query))
		FLASH_SIMD_PICK(scan_exactly)(&cursor, following);
	else
		FLASH_SIMD_PICK(scan_signatures)(&cursor, following);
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

static bool
reads_blocks(const FlashRequest *request)
{
	return request->fastscan != NULL || request->short_query != NULL ||
		   request->grid_query != NULL || flash_has_bit_blocks(&request->query->shape);
}

/* Starts to read what a scan of the visits within the limit is sure to need. */
static void
read_visits_ahead(const FlashRequest *request, const FlashVisit *visit, const FlashVisit *end,
				  float limit)
{
	const FlashSegment *segment = request->segment;
	FlashReadAhead rows = {0};
	FlashReadAhead centroids = {0};

	for (; visit != NULL; visit = next_within(visit + 1, end, limit))
	{
		FlashBlockRange blocks = flash_visit_blocks(visit);

		if (request->token_table != NULL)
			continue;
		if (!reads_blocks(request))
		{
			flash_read_ahead_add(&rows, flash_segment_row(segment, visit->first_row),
								 (visit->end_row - visit->first_row) * segment->layout.row_size);
			continue;
		}
		if (request->fastscan != NULL && visit->radius == 0)
			flash_read_ahead_add(&centroids, flash_cell_centroid(segment, visit->cell),
								 segment->pack.width * sizeof(float));
		flash_read_ahead_add(&rows, flash_segment_block(segment, blocks.first),
							 blocks.count * segment->layout.block_size);
	}
	flash_read_ahead_flush(&centroids);
	flash_read_ahead_flush(&rows);
}

static void
scan_some(void *argument, size_t task, int thread)
{
	const Scan *scan = argument;
	const FlashRequest *request = scan->request;
	const FlashVisit *end =
		request->visits + FLASH_MIN(request->visit_count, (task + 1) * scan->task_visits);
	const FlashTopK *best = &scan->workers[thread].best;
	FlashRefiner *refiner = &scan->workers[thread].refiner;
	const FlashVisit *visit =
		next_within(request->visits + task * scan->task_visits, end, best->limit);

	if (visit != NULL &&
		(request->fastscan != NULL || flash_has_bit_blocks(&request->query->shape)))
		flash_fetch_share(flash_plan_fetch(request, flash_visit_blocks(visit), 1), 0);

	refiner->reads_ahead = flash_should_read_ahead();
	if (refiner->reads_ahead)
		read_visits_ahead(request, visit, end, best->limit);
	if (visit != NULL && request->short_query != NULL)
		flash_scan_short_codes(request, visit, end - visit, refiner);
	else
		for (; visit != NULL; visit = next_within(visit + 1, end, best->limit))
			scan_visit(request, visit, next_within(visit + 1, end, best->limit), refiner);
	flash_refine_lower_limit(refiner);
}

static void
finish_worker(void *argument, size_t task, int thread)
{
	flash_refine_flush(&((const Scan *) argument)->workers[task].refiner);
}

static size_t
read_size(const FlashRequest *request, size_t rows)
{
	if (request->short_query != NULL)
		return rows * flash_short_read_size(request->short_query) / FLASH_BLOCK_ROWS;
	if (request->token_table != NULL)
		return flash_token_scan_size(request, rows);
	return flash_query_scan_size(request->segment, request->query, rows);
}

size_t
flash_scan_cost(const FlashRequest *request)
{
	const uint32_t *bitmap = request->allowed.bitmap;
	size_t rows = 0;

	if (bitmap == NULL)
		return read_size(request, flash_request_rows(request));

	/* Signatures and short codes are read by the block, and codes by the row. */
	for (const FlashVisit *visit = request->visits; visit < request->visits + request->visit_count;
		 visit++)
		rows += reads_blocks(request)
					? (size_t) FLASH_BLOCK_ROWS *
						  flash_count_allowed_blocks(bitmap, visit->first_row, visit->end_row)
					: flash_count_allowed(bitmap, visit->first_row, visit->end_row);
	return read_size(request, rows);
}

static void
scan_visits(const FlashRequest *request, int threads, FlashTopK *best)
{
	size_t size = flash_scan_cost(request);
	bool skips_cells =
		flash_has_centroids(request->segment->header) && !flash_is_exact(request->query);
	size_t useful = size / (skips_cells ? LISTED_BYTES_PER_THREAD : BYTES_PER_THREAD);
	Worker alone;
	Scan scan = {request, request->visit_count * BYTES_PER_TASK / (size + 1) + 1};

	if (request->short_query != NULL)
		scan.task_visits = FLASH_SHORT_SCAN_VISITS;
	threads = (int) FLASH_MAX(1, FLASH_MIN((size_t) threads, useful));
	scan.workers = threads > 1 ? flash_alloc(threads * sizeof(Worker)) : &alone;
	for (Worker *worker = scan.workers; worker < scan.workers + threads; worker++)
	{
		if (worker == scan.workers)
			worker->best = *best;
		else
			flash_topk_init(&worker->best, best->wanted, best->limit);
		flash_refine_begin(&worker->refiner, request->query, &worker->best);
	}

	flash_parallel_for(scan_some, &scan, flash_divide_up(request->visit_count, scan.task_visits),
					   threads);
	if (flash_is_checked(request->segment, request->query))
		flash_parallel_for(finish_worker, &scan, threads, threads);

	*best = scan.workers->best;
	for (Worker *worker = scan.workers + 1; worker < scan.workers + threads; worker++)
	{
		flash_topk_merge(best, &worker->best, 0);
		flash_free(worker->best.candidates);
	}
	if (threads > 1)
		flash_free(scan.workers);
}

/* A task has whole visits, so it could not be interrupted for long if their rows take much work. */
void
flash_scan(const FlashRequest *request, int threads, FlashTopK *best)
{
	uint32_t step = (uint32_t) (MAX_VISIT_SIZE / (read_size(request, 1) + 1) + 1);
	FlashRequest divided = *request;
	FlashVisit *visits;

	if (step >= FLASH_VISIT_ROWS)
	{
		scan_visits(request, threads, best);
		return;
	}

	divided.visits = visits = flash_alloc(
		(request->visit_count + flash_request_rows(request) / step) * sizeof(FlashVisit));
	divided.visit_count = 0;
	for (const FlashVisit *visit = request->visits; visit < request->visits + request->visit_count;
		 visit++)
		for (uint32_t first = visit->first_row; first < visit->end_row; first += step)
			visits[divided.visit_count++] =
				(FlashVisit){first, FLASH_MIN(first + step, visit->end_row), visit->cell,
							 visit->key, visit->radius};
	scan_visits(&divided, threads, best);
	flash_free(visits);
}

void
flash_scan_on_thread(const FlashRequest *request, FlashTopK *best)
{
	Worker alone;

	alone.best = *best;
	flash_refine_begin(&alone.refiner, request->query, &alone.best);
	scan_some(&(Scan){request, request->visit_count, &alone}, 0, 0);
	flash_refine_flush(&alone.refiner);
	*best = alone.best;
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
