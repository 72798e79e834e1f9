/*
 * clusters.c
 *	  Draws the rows that k-means is trained on, and then finds every row's nearest centroid.
 *
 * Training uses the rows' codes where they lie.  But a code has only a vector's direction, to about
 * a hundredth.  If the vectors lie close together far from the origin, as coordinates in one town
 * do, the training rows are therefore read from the table, centred, and hashed again.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/quantize/family.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"
#include "core/values/distance.h"
#include "pg/join/clusters.h"
#include "pg/join/rerank_batch.h"
#include "pg/join/temp_segment.h"
#include "pg/scan/memory_segment.h"

/* The mean is taken from so many rows.  It counts as far if it is so many times their spread. */
#define ORIGIN_ROWS 256
#define FAR_ORIGIN 4

/* However little memory there is, so many training rows are kept for each cluster. */
#define LEAST_TRAINING_ROWS 32

/* With few clusters, more rows than usual cost little. */
#define USUAL_TRAINING_ROWS 16384

/* The rows that are assigned between two reports of progress. */
#define ROWS_PER_REPORT (1 << 18)

#define ROWS_PER_TASK 4096
#define PREFETCH_ROWS 16

/* Hashes each value, less an origin, to the place that its item's 'detail' gives. */
typedef struct Hashing
{
	FlashValueWork work;
	const FlashJoinInput *input;
	const float *origin;
	FlashHash **hashes;
} Hashing;

/* Takes over the cells of an assignment that are sure to be right. */
typedef struct Screening
{
	const FlashCentroids *centroids;
	const FlashInnerSegment *inner;
	const FlashAssignment *assignment;
	uint32 *cells;
} Screening;

typedef struct Assigning
{
	FlashValueWork work;
	const FlashCentroids *centroids;
	uint32 *cells;
	double *distances;
} Assigning;

static bool
takes_part(const FlashJoinInput *input, const FlashInnerSegment *inner, const FlashSegment *segment,
		   uint32 position)
{
	return inner->roles[position] != 0 &&
		   (input->request.metric != FLASH_COSINE || segment->header->min_norm > 0 ||
			flash_segment_norm(segment, position) > 0);
}

static uint32
row_of(const FlashJoinInput *input, const FlashSortItem *item)
{
	return input->segments[item->detail].rows[item->number];
}

/* Both steps are one-to-one, so only rows of different partitions or of a huge table can tie. */
static uint32
random_key(const FlashRowset *rowset, uint32 row)
{
	FlashMember *member = &rowset->members[row];

	return flash_mix32(flash_mix32(member->leaf) +
					   ItemPointerGetBlockNumber(&member->tid) * MaxHeapTuplesPerPage +
					   ItemPointerGetOffsetNumber(&member->tid));
}

/* Lists the rows in a random order, each by its segment ('detail') and its position ('number'). */
static FlashSortItem *
shuffle_rows(FlashJoinInput *input, uint32 *count)
{
	FlashSortItem *items = flash_alloc(input->sources * sizeof(FlashSortItem));

	*count = 0;
	for (uint32 number = 0; number < input->segment_count; number++)
	{
		const FlashInnerSegment *inner = &input->segments[number];
		const FlashSegment *segment = flash_get_segment(input, inner);

		for (uint32 position = 0; position < inner->count; position++)
		{
			uint32 ahead = inner->rows[Min(position + PREFETCH_ROWS, inner->count - 1)];

			CHECK_FOR_INTERRUPTS();
			__builtin_prefetch(&input->rowset->members[ahead == FLASH_NO_ROW ? 0 : ahead]);
			if (takes_part(input, inner, segment, position))
				items[(*count)++] = (FlashSortItem){
					random_key(input->rowset, inner->rows[position]), number, position};
		}
	}
	flash_radix_sort(items, *count);
	return items;
}

/* Returns the mean of the first rows if it is far from the origin, and otherwise NULL. */
static float *
far_mean(FlashJoinInput *input, const FlashSortItem *shuffled, uint32 count)
{
	uint32 dimensions = flash_join_input_shape(input)->dimensions;
	FlashSortItem items[ORIGIN_ROWS];
	FlashExact values[ORIGIN_ROWS];
	double *sums = palloc0(dimensions * sizeof(double));
	float *mean = palloc(dimensions * sizeof(float));
	double squares = 0;
	double mean_squares;

	count = Min(count, ORIGIN_ROWS);
	for (uint32 i = 0; i < count; i++)
		items[i] = (FlashSortItem){row_of(input, &shuffled[i]), 0, i};
	(void) flash_copy_values(input, items, count, SIZE_MAX, values);

	for (uint32 i = 0; i < count; i++)
	{
		flash_centre_value(&values[i], input->request.metric, NULL, mean);
		squares += flash_dense_dot(mean, mean, (int) dimensions) / count;
		for (uint32 j = 0; j < dimensions; j++)
			sums[j] += mean[j];
	}
	for (uint32 j = 0; j < dimensions; j++)
		mean[j] = (float) (sums[j] / count);

	mean_squares = flash_dense_dot(mean, mean, (int) dimensions);
	return mean_squares > FAR_ORIGIN * FAR_ORIGIN * (squares - mean_squares) ? mean : NULL;
}

static void
hash_values(const FlashValueWork *work, const FlashExact *value, const FlashSortItem *items,
			size_t count)
{
	const Hashing *hashing = (const Hashing *) work;

	flash_hash_centred(flash_join_input_shape(hashing->input), value,
					   hashing->input->request.metric, hashing->origin,
					   hashing->hashes[items->detail]);
}

/* Whether a row is hashed again, because its code is of no use or does not stay in memory. */
static bool
needs_hashing(const FlashJoinInput *input, const FlashSortItem *item, const float *origin)
{
	return origin != NULL || input->segments[item->detail].segment == NULL;
}

/* Lowers the number of training rows until those that are hashed again fit in memory. */
static uint32
fit_in_memory(const FlashJoinInput *input, const FlashSortItem *shuffled, uint32 count,
			  uint64 least, const float *origin, uint32 *hashed)
{
	size_t most = input->resources.memory / flash_hash_size(flash_join_input_shape(input));
	uint32 taken = 0;

	for (*hashed = 0; taken < count && (taken < least || *hashed < most); taken++)
		*hashed += needs_hashing(input, &shuffled[taken], origin);
	return taken;
}

/* The rows that are hashed again are in a segment that follows the input's. */
static FlashTrainingSet
make_training(FlashJoinInput *input, const FlashSortItem *shuffled, uint32 count, uint32 hashed,
			  const float *origin)
{
	const FlashSegment **segments = palloc((input->segment_count + 1) * sizeof(FlashSegment *));
	FlashTrainingRow *rows = flash_alloc(count * sizeof(FlashTrainingRow));
	FlashSortItem *items = flash_alloc(hashed * sizeof(FlashSortItem));
	FlashGathering *gathering =
		flash_gathering_begin(&input->metas[input->largest_leaf], false, hashed, SIZE_MAX);
	Hashing hashing = {
		{hash_values, .distances = 8}, input, origin, flash_alloc(hashed * sizeof(FlashHash *))};

	for (uint32 i = 0, next = 0; i < count; i++)
	{
		rows[i] = (FlashTrainingRow){shuffled[i].detail, shuffled[i].number};
		if (!needs_hashing(input, &shuffled[i], origin))
			continue;
		rows[i] = (FlashTrainingRow){input->segment_count, next};
		items[next] = (FlashSortItem){row_of(input, &shuffled[i]), next};
		hashing.hashes[next] = flash_gather_hash(gathering, next);
		next++;
	}
	flash_work_on_values(input, &hashing.work, items, hashed);

	for (uint32 i = 0; i < input->segment_count; i++)
		segments[i] = input->segments[i].segment;
	segments[input->segment_count] = flash_gathering_finish(gathering, input->resources, true);
	pfree(hashing.hashes);
	pfree(items);
	return (FlashTrainingSet){segments, count, rows};
}

FlashCentroids
flash_find_centroids(FlashJoinInput *input, uint32 count)
{
	FlashMetric metric = input->request.metric;
	uint32 rows;
	uint32 hashed;
	FlashSortItem *shuffled = shuffle_rows(input, &rows);
	const float *origin;
	FlashTrainingSet training;
	FlashClusters clusters;

	if (rows == 0)
		return (FlashCentroids){0};
	flash_progress_slot_enter(input->progress, FLASH_PHASE_CENTROIDS, FLASH_UNKNOWN_TOTAL);
	origin = far_mean(input, shuffled, rows);

	count = Min(count, rows);
	rows = Min(rows, Max(count * FLASH_TRAINING_ROWS_PER_CLUSTER, USUAL_TRAINING_ROWS));
	rows = fit_in_memory(input, shuffled, rows, count * LEAST_TRAINING_ROWS, origin, &hashed);
	training = make_training(input, shuffled, rows, hashed, origin);
	pfree(shuffled);

	clusters = flash_learn_clusters(&training, count, metric == FLASH_L2 || origin != NULL,
									&input->resources);
	flash_join_input_require_intact(input);
	return flash_centroids_create(clusters, metric, origin, input->request.recall);
}

static void
keep_clear_cells(void *argument, size_t task, int thread)
{
	const Screening *screening = argument;
	const FlashAssignment *assignment = screening->assignment;

	for (size_t i = task * ROWS_PER_TASK; i < Min(assignment->count, (task + 1) * ROWS_PER_TASK);
		 i++)
		if (flash_is_clear_margin(screening->centroids,
								  flash_segment_hash(assignment->segment, assignment->rows[i]),
								  assignment->margins[i]))
			screening->cells[screening->inner->rows[assignment->rows[i]]] = assignment->cells[i];
}

/* Marks the segment's rows that take part, and gives a cell to those whose codes leave no doubt. */
static void
assign_by_codes(FlashJoinInput *input, const FlashCentroids *centroids,
				const FlashInnerSegment *inner, uint32 *members, uint32 *cells)
{
	const FlashSegment *segment = flash_get_segment(input, inner);
	uint32 *positions = flash_alloc(inner->count * sizeof(uint32));
	FlashAssignment assignment = {segment,
								  centroids->clusters.pack,
								  0,
								  positions,
								  flash_alloc(inner->count * sizeof(uint32)),
								  &centroids->clusters.terms,
								  flash_alloc(inner->count * sizeof(float))};

	for (uint32 position = 0; position < inner->count; position++)
	{
		CHECK_FOR_INTERRUPTS();
		if (!takes_part(input, inner, segment, position))
			continue;
		positions[assignment.count++] = position;
		flash_set_allowed(members, inner->rows[position], true);
	}
	if (centroids->origin == NULL && !centroids->measures_all)
	{
		flash_assign(&assignment, &input->resources);
		flash_parallel_for(keep_clear_cells, &(Screening){centroids, inner, &assignment, cells},
						   flash_divide_up(assignment.count, ROWS_PER_TASK),
						   input->resources.threads);
	}
	pfree(assignment.margins);
	pfree(assignment.cells);
	pfree(positions);
}

static void
assign_value(const FlashValueWork *work, const FlashExact *value, const FlashSortItem *item,
			 size_t count)
{
	const Assigning *assigning = (const Assigning *) work;

	assigning->cells[item->key] = flash_nearest_centroid(
		assigning->centroids, value, assigning->cells[item->key], &assigning->distances[item->key]);
}

void
flash_assign_clusters(FlashJoinInput *input, const FlashCentroids *centroids, uint32 *cells,
					  double *distances)
{
	uint32 rows = input->rowset->count;
	uint32 *members = flash_zeroed_array(flash_bitmap_size(rows), 1);
	FlashSortItem *items = flash_alloc(Min(rows, ROWS_PER_REPORT) * sizeof(FlashSortItem));

	/* A score takes a fraction of the time of a distance. */
	uint32 cost = centroids->clusters.count / (centroids->measures_all ? 1 : 64);
	Assigning assigning = {{assign_value, .distances = cost}, centroids, cells, distances};

	flash_progress_slot_enter(input->progress, FLASH_PHASE_CLUSTERS, input->sources);
	memset(cells, 0xFF, rows * sizeof(uint32));
	for (uint32 i = 0; i < input->segment_count && centroids->clusters.count > 0; i++)
		assign_by_codes(input, centroids, &input->segments[i], members, cells);

	for (uint32 row = 0; row < rows;)
	{
		uint32 count = 0;

		for (; row < rows && count < ROWS_PER_REPORT; row++)
			if (flash_is_allowed(members, row))
				items[count++] = (FlashSortItem){row};
		flash_work_on_values(input, &assigning.work, items, count);
		flash_progress_slot_advance(input->progress, count);
	}
	pfree(items);
	pfree(members);
}
