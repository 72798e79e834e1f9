/*
 * code_join.c
 *	  Joins by codes: prepares the queries, has them scored, and turns keys into distances.
 */
#include "core/join/code_join.h"

#include <string.h>

#include "core/ivf/calibrate.h"
#include "core/join/probe_round.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define QUERIES_PER_TASK 256

/* These keep the working space of a device to about a gigabyte. */
#define MAX_BLOCK_SIZE ((size_t) 1 << 17)
#define MAX_BLOCK_SCORES ((size_t) 1 << 26)

/*
 * If at least this share of the rows is allowed, the neighbours are about as near as with no
 * filter.
 */
#define MOST_ROWS 0.9

typedef struct Conversion
{
	const FlashCodeJoin *code_join;
	FlashMatches matches;
} Conversion;

uint32_t
flash_code_join_size(const FlashSegment *segment, uint32_t wanted, size_t candidate_size,
					 size_t memory)
{
	const FlashSegmentHeader *header = segment->header;
	size_t each = sizeof(FlashTileQuery) + sizeof(FlashProbeRound) + sizeof(FlashHeapLock) +
				  4 * sizeof(size_t) + FLASH_MIN(wanted, header->rows) * candidate_size +
				  (header->cells > 0 ? header->cells / 4 + flash_hash_size(&header->shape)
									 : FLASH_BAND_BYTES);
	size_t most = FLASH_MIN(MAX_BLOCK_SIZE, MAX_BLOCK_SCORES / FLASH_MAX(header->cells, 1));

	return (uint32_t) FLASH_MAX(FLASH_MIN(memory / each, most), 1);
}

uint32_t
flash_code_join_block_size(const FlashSegment *segment, uint32_t wanted, size_t memory)
{
	return flash_code_join_size(segment, wanted, sizeof(FlashJoinCandidate) + sizeof(FlashMatch),
								memory);
}

static FlashJoinParams
make_params(const FlashJoin *join)
{
	const FlashSegmentHeader *header = join->segment->header;
	FlashJoinParams params = {
		.kind = header->shape.kind,
		.width = flash_code_width(&header->shape),
		.wanted = FLASH_MIN(join->wanted, FLASH_MAX(header->rows, 1)),
		.kept = join->kept > 0 ? join->kept : join->wanted,
		.min_norm = header->min_norm,
		.max_norm = header->max_norm,
		.max_error = header->max_error,
		.may_be_far =
			flash_most_allowed(&join->allowed, join->segment) < header->rows * MOST_ROWS ||
			(join->metric == FLASH_L2 && flash_norms_differ(header)),
	};

	if (flash_has_cells(header))
		params.rule = flash_pruning_rule(header, join->metric, 1 - join->recall);
	return params;
}

static void
make_queries(void *argument, size_t task, int thread)
{
	const FlashCodeJoin *code_join = argument;
	const FlashJoin *join = &code_join->join;
	const FlashSegment *segment = join->segment;
	const FlashTiling *tiling = &code_join->tiling;

	for (size_t i = task * QUERIES_PER_TASK;
		 i < FLASH_MIN(join->count, (task + 1) * QUERIES_PER_TASK); i++)
	{
		const FlashJoinQuery *given = &join->queries[i];
		uintptr_t offset = (uintptr_t) given->hash - (uintptr_t) flash_segment_hash(segment, 0);
		FlashQuery full_query;

		tiling->hashes[i] = given->hash;
		tiling->locks[i] = (FlashHeapLock){0};
		tiling->queries[i] = (FlashTileQuery){
			.terms = flash_join_terms(&code_join->accuracy, &tiling->params, given->hash),
			.self = given->self,
			.first_row = join->looks_ahead && given->self != FLASH_NO_ROW ? given->self + 1 : 0,
			.source =
				(uint32_t) FLASH_MIN(offset / segment->layout.row_size, segment->header->rows),
			.ratio_factor = 1,
		};

		/* The margin ratios were measured with the segment's own rows, so those need no factor. */
		if (flash_has_cells(segment->header) && tiling->queries[i].source == segment->header->rows)
			tiling->queries[i].ratio_factor = flash_margin_ratio_factor(segment, given->hash);
		full_query = flash_code_join_query(code_join, i);
		tiling->queries[i].limit = flash_limit_key(&full_query, given->limit);
	}
}

/* The greatest dissimilarity at which any of the queries can find a row. */
static double
max_dissimilarity(const FlashCodeJoin *code_join)
{
	const FlashTiling *tiling = &code_join->tiling;
	double greatest = 0;

	for (uint32_t i = 0; i < tiling->count && greatest < 1; i++)
	{
		FlashQuery full_query = flash_code_join_query(code_join, i);
		float limit = tiling->queries[i].limit;

		/* Empty sets agree in every symbol, and are at distance 1 from all others. */
		if (full_query.terms.metric == FLASH_JACCARD)
			greatest = fmax(greatest, limit);
		else if (limit > -INFINITY)
			greatest =
				fmax(greatest, flash_key_dissimilarity(&full_query, limit, tiling->params.min_norm,
													   tiling->params.max_norm));
	}
	return greatest;
}

static size_t
tasks_of(const FlashTiling *tiling)
{
	return flash_divide_up(tiling->count, QUERIES_PER_TASK);
}

FlashCodeJoin *
flash_code_join_open(const FlashJoin *join, const FlashResources *resources)
{
	const FlashSegment *segment = join->segment;
	const FlashSegmentHeader *header = segment->header;
	FlashCodeJoin *code_join = flash_alloc(sizeof(FlashCodeJoin));
	FlashTiling *tiling = &code_join->tiling;
	size_t count = join->count;

	*code_join = (FlashCodeJoin){.join = *join,
								 .resources = resources,
								 .tiling = {segment, join->allowed.bitmap, .count = count},
								 .is_matched = count == 0 || header->rows == 0};
	if (join->allowed.range_filter)
		code_join->join.allowed.bitmap = tiling->allowed =
			flash_store_allowed(&join->allowed, segment);
	code_join->accuracy =
		flash_join_accuracy(&header->shape, join->metric, join->recall, join->trusts_estimates);
	tiling->params = make_params(&code_join->join);
	tiling->passed = flash_alloc(header->cells * sizeof(uint32_t));
	tiling->queries = flash_alloc(count * sizeof(FlashTileQuery));
	tiling->hashes = flash_alloc(count * sizeof(FlashHash *));
	tiling->counts = flash_alloc(count * sizeof(uint32_t));
	tiling->candidates = flash_alloc(count * tiling->params.wanted * sizeof(FlashJoinCandidate));
	tiling->locks = flash_alloc(count * sizeof(FlashHeapLock));

	for (uint32_t cell = 0; cell < header->cells; cell++)
		tiling->passed[cell] = flash_count_allowed(tiling->allowed, segment->cells[cell].first_row,
												   segment->cells[cell + 1].first_row);
	flash_parallel_for(make_queries, code_join, tasks_of(tiling), resources->threads);
	for (uint32_t i = 0, others = 0; i < count; i++)
		if (tiling->queries[i].source == header->rows)
			tiling->queries[i].source += others++;
	return code_join;
}

bool
flash_code_join_try_bands(FlashCodeJoin *code_join)
{
	double miss = (1 - code_join->join.recall) * FLASH_TABLES_MISS_SHARE;

	if (!code_join->is_matched && code_join->accuracy.family->has_symbols)
		code_join->is_matched = flash_band_join(&code_join->tiling, max_dissimilarity(code_join),
												miss, code_join->resources->threads);
	return code_join->is_matched;
}

bool
flash_code_join_try_device(FlashCodeJoin *code_join)
{
	const FlashDevice *device = code_join->resources->device;

	if (!code_join->is_matched && device != NULL)
		code_join->ticket = device->begin_join(&code_join->tiling);
	return code_join->ticket != NULL;
}

static void
sort_heaps(void *argument, size_t task, int thread)
{
	const FlashTiling *tiling = argument;

	for (size_t i = task * QUERIES_PER_TASK;
		 i < FLASH_MIN(tiling->count, (task + 1) * QUERIES_PER_TASK); i++)
	{
		tiling->counts[i] = tiling->locks[i].count;
		flash_join_heap_sort(tiling->candidates + i * tiling->params.wanted, tiling->counts[i]);
	}
}

static void
finish_on_cpu(FlashCodeJoin *code_join)
{
	FlashTiling *tiling = &code_join->tiling;
	int threads = code_join->resources->threads;

	if (!code_join->is_matched && code_join->accuracy.family->has_symbols)
		flash_tile_symbols(tiling, threads);
	else if (!code_join->is_matched)
		flash_tile_cells(tiling, threads);
	flash_parallel_for(sort_heaps, tiling, tasks_of(tiling), threads);
	flash_concatenate_heaps(tiling->candidates, tiling->counts, tiling->count,
							tiling->params.wanted, tiling->candidates);
}

void
flash_code_join_wait(FlashCodeJoin *code_join)
{
	FlashTiling *tiling = &code_join->tiling;
	size_t *starts = code_join->starts = flash_alloc((tiling->count + 1) * sizeof(size_t));

	code_join->on_device = code_join->ticket != NULL &&
						   code_join->resources->device->finish_join(code_join->ticket, tiling);
	if (!code_join->on_device)
		finish_on_cpu(code_join);

	starts[0] = 0;
	for (size_t i = 0; i < tiling->count; i++)
		starts[i + 1] = starts[i] + tiling->counts[i];
}

void
flash_code_join_close(FlashCodeJoin *code_join)
{
	FlashTiling *tiling = &code_join->tiling;

	if (code_join->join.allowed.range_filter)
		flash_free((void *) tiling->allowed);
	flash_free(code_join->starts);
	flash_free(tiling->locks);
	flash_free(tiling->candidates);
	flash_free(tiling->counts);
	flash_free(tiling->hashes);
	flash_free(tiling->queries);
	flash_free(tiling->passed);
	flash_free(code_join);
}

static void
make_matches(void *argument, size_t task, int thread)
{
	const Conversion *conversion = argument;
	const FlashCodeJoin *code_join = conversion->code_join;
	const FlashTiling *tiling = &code_join->tiling;
	const FlashMatches *result = &conversion->matches;

	for (size_t i = task * QUERIES_PER_TASK;
		 i < FLASH_MIN(tiling->count, (task + 1) * QUERIES_PER_TASK); i++)
	{
		FlashQuery full_query = flash_code_join_query(code_join, i);

		for (size_t n = result->starts[i]; n < result->starts[i + 1]; n++)
		{
			FlashJoinCandidate candidate = tiling->candidates[n];
			double bound = flash_key_distance(&full_query, candidate.key);

			result->matches[n] =
				(FlashMatch){candidate.estimate > candidate.key
								 ? flash_key_distance(&full_query, candidate.estimate)
								 : bound,
							 bound, candidate.row};
		}
		result->frontiers[i] = flash_code_join_is_cut(code_join, i)
								   ? result->matches[result->starts[i + 1] - 1].bound
								   : INFINITY;
	}
}

static FlashMatches
finish(FlashPendingJoin *pending)
{
	FlashCodeJoin *code_join = (FlashCodeJoin *) pending;
	size_t count = code_join->tiling.count;
	size_t starts_size = (count + 1) * sizeof(size_t);
	Conversion conversion = {code_join};

	flash_code_join_wait(code_join);
	conversion.matches =
		(FlashMatches){memcpy(flash_alloc(starts_size), code_join->starts, starts_size),
					   flash_alloc(code_join->starts[count] * sizeof(FlashMatch)),
					   flash_alloc(count * sizeof(double)), .on_device = code_join->on_device};
	flash_parallel_for(make_matches, &conversion, tasks_of(&code_join->tiling),
					   code_join->resources->threads);
	flash_code_join_close(code_join);
	return conversion.matches;
}

FlashPendingJoin *
flash_code_join_begin(const FlashJoin *join, const FlashResources *resources)
{
	FlashCodeJoin *code_join = flash_code_join_open(join, resources);

	if (!flash_code_join_try_bands(code_join))
		(void) flash_code_join_try_device(code_join);
	code_join->pending.finish = finish;
	return &code_join->pending;
}
