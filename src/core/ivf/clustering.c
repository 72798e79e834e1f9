/*
 * clustering.c
 *	  Lloyd's algorithm, first on parts of the training rows and then on all of them.
 *
 * Random first centroids often leave two in one natural cluster, and none in another, and Lloyd's
 * rounds cannot repair that.  So the early rounds also move a centroid whose rows would hardly miss
 * it to a row of another cluster, where that gains more.  This is the local search of Lattanzi and
 * Sohler (ICML 2019), with many swaps at a time.
 */
#include "core/ivf/clustering.h"

#include <stdlib.h>
#include <string.h>

#include "core/ivf/kmeans.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/radix_sort.h"
#include "core/util/random.h"

/* Each early round takes one of so many parts of the rows, but at least so many for a cluster. */
#define EARLY_ROUNDS 10
#define PARTS 4
#define LEAST_PER_CLUSTER 64

/* The later rounds end once fewer than one row in so many has changed its cluster. */
#define MAX_LATER_ROUNDS 15
#define ROWS_PER_CHANGE 40

/* What the objective would gain from a further centroid in a cluster, or lose without its own. */
typedef struct Change
{
	float amount;
	uint32_t cell;
	const FlashHash *row; /* where that further centroid would be */
} Change;

typedef struct Learner
{
	const FlashTrainingSet *training;
	const FlashResources *resources;
	FlashClusters *clusters;
	FlashCellSums sums;
	uint32_t round;

	/* The round's rows, and for each its cell and its margin. */
	uint32_t first;
	uint32_t count;
	uint32_t *cells;
	float *margins;

	/* The same rows cell by cell: their places among those, and their hashes. */
	uint32_t *starts;
	uint32_t *list;
	const FlashHash **hashes;

	Change *gains;
	Change *losses;
} Learner;

static void *
zeroed(size_t size)
{
	return memset(flash_alloc(size), 0, size);
}

static const FlashHash *
training_hash(const FlashTrainingSet *training, size_t n)
{
	return flash_segment_hash(training->segments[training->rows[n].segment], training->rows[n].row);
}

static float *
centroid_of(const FlashClusters *clusters, size_t cell)
{
	return clusters->centroids + cell * clusters->pack.width;
}

/* The vector that a code stands for, in the form of a centroid. */
static void
expand(const FlashClusters *clusters, const FlashHash *hash, float *restrict vector)
{
	int8_t buffer[FLASH_MAX_WIDTH];
	const int8_t *levels = flash_dense_levels(hash, clusters->pack.width, buffer);
	float factor = flash_row_factor(hash, clusters->terms.inverse_unit);

	for (size_t i = 0; i < clusters->pack.width; i++)
		vector[i] = (float) levels[i] * factor;
}

static void
scale_vector(float *vector, size_t width, float factor)
{
	for (size_t i = 0; i < width; i++)
		vector[i] *= factor;
}

/* Brings the pack and the terms up to date with a centroid. */
static void
pack_centroid(const FlashClusters *clusters, uint32_t cell)
{
	float *centroid = centroid_of(clusters, cell);
	float length = sqrtf(flash_sum_squares(centroid, clusters->pack.width));
	bool is_euclidean = clusters->terms.inverse_unit > 0;

	if (!is_euclidean && length > 0)
		scale_vector(centroid, clusters->pack.width, 1 / length);
	clusters->lengths[cell] = is_euclidean ? length : 1;
	clusters->terms.biases[cell] = is_euclidean ? 0 - length * length / 2 : 0;
	flash_pack_set(&clusters->pack, cell, centroid);
	flash_pack_scale(&clusters->pack, cell, clusters->lengths[cell]);
}

static void
put_centroid_at(const FlashClusters *clusters, uint32_t cell, const FlashHash *row)
{
	flash_check_interrupts();
	expand(clusters, row, centroid_of(clusters, cell));
	pack_centroid(clusters, cell);
}

/* Assigns the round's rows, a segment at a time.  Returns how many have changed their cell. */
static uint32_t
assign_round(Learner *learner)
{
	const FlashTrainingRow *drawn = learner->training->rows + learner->first;
	uint32_t count = learner->count;
	FlashSortItem *items = flash_alloc(count * sizeof(FlashSortItem));
	uint32_t *rows = flash_alloc(count * sizeof(uint32_t));
	uint32_t *cells = flash_alloc(count * sizeof(uint32_t));
	float *margins = flash_alloc(count * sizeof(float));
	uint32_t changed = 0;

	for (uint32_t n = 0; n < count; n++)
		items[n] = (FlashSortItem){drawn[n].segment, drawn[n].row, n};
	flash_radix_sort(items, count);

	for (uint32_t first = 0, end = 0; first < count; first = end)
	{
		for (; end < count && items[end].key == items[first].key; end++)
			rows[end] = items[end].detail;
		flash_assign(&(FlashAssignment){learner->training->segments[items[first].key],
										learner->clusters->pack, end - first, rows + first,
										cells + first, &learner->clusters->terms, margins + first},
					 learner->resources);
	}
	for (uint32_t n = 0; n < count; n++)
	{
		changed += learner->cells[items[n].number] != cells[n];
		learner->cells[items[n].number] = cells[n];
		learner->margins[items[n].number] = margins[n];
	}

	flash_free(margins);
	flash_free(cells);
	flash_free(rows);
	flash_free(items);
	return changed;
}

static void
list_rows(Learner *learner)
{
	FlashAssignment all = {
		.pack = learner->clusters->pack, .count = learner->count, .cells = learner->cells};

	flash_list_by_cell(&all, learner->starts, learner->list);
	for (uint32_t n = 0; n < learner->count; n++)
		learner->hashes[n] = training_hash(learner->training, learner->first + learner->list[n]);
}

/*
 * A margin is half of what a row's squared distance would grow by.  The further centroid is a row
 * that is drawn by its squared distance, which replaces its margin.
 */
static void
weigh_changes(void *argument, size_t cell, int thread)
{
	const Learner *learner = argument;
	const FlashClusters *clusters = learner->clusters;
	uint32_t width = clusters->pack.width;
	Change gain = {.cell = cell};
	Change loss = {.cell = cell};
	float total = 0;
	float vector[FLASH_MAX_WIDTH];
	float further[FLASH_MAX_WIDTH];

	for (uint32_t n = learner->starts[cell]; n < learner->starts[cell + 1]; n++)
	{
		float *square = &learner->margins[learner->list[n]];
		float draw = (float) flash_mix32(n + flash_mix32(learner->round)) * 0x1p-32F;

		loss.amount += 2 * *square;
		expand(clusters, learner->hashes[n], vector);
		*square = flash_squared_distance(vector, centroid_of(clusters, cell), width);
		total += *square;
		if (draw * total < *square)
			gain.row = learner->hashes[n];
	}

	if (gain.row != NULL)
		expand(clusters, gain.row, further);
	for (uint32_t n = learner->starts[cell]; gain.row != NULL && n < learner->starts[cell + 1]; n++)
	{
		expand(clusters, learner->hashes[n], vector);
		gain.amount += fmaxf(0, learner->margins[learner->list[n]] -
									flash_squared_distance(vector, further, width));
	}
	learner->gains[cell] = gain;
	learner->losses[cell] = loss;
}

static int
compare_changes(const void *left, const void *right)
{
	const Change *a = left;
	const Change *b = right;

	if (a->amount != b->amount)
		return a->amount < b->amount ? -1 : 1;
	return (a->cell > b->cell) - (a->cell < b->cell);
}

/* The other cluster whose centroid is nearest, which would take over most of a cluster's rows. */
static uint32_t
nearest_other(const FlashClusters *clusters, uint32_t cell)
{
	uint8_t row[FLASH_MAX_WIDTH];
	float factor = flash_pack_get_scale(&clusters->pack, cell);
	float best = -INFINITY;
	uint32_t nearest = cell;

	flash_pack_get(&clusters->pack, cell, row);
	for (uint32_t first = 0; first < clusters->count; first += FLASH_TILE_LANES)
	{
		float scores[FLASH_TILE_LANES];

		flash_pack_scores(&clusters->pack, first, row, 1, &scores);
		for (uint32_t other = first; other < first + FLASH_TILE_LANES; other++)
		{
			float value = scores[other - first] * factor + clusters->terms.biases[other];

			nearest = other != cell && value > best ? other : nearest;
			best = other != cell ? FLASH_MAX(best, value) : best;
		}
	}
	return nearest;
}

/*
 * Pairs the least losses with the greatest gains.  A cluster that another's rows are left to must
 * stay, and so must one that gains.  Each loss that is taken gets the row of its gain.
 */
static void
choose_swaps(const Learner *learner)
{
	const FlashClusters *clusters = learner->clusters;
	bool *stays = zeroed(clusters->count * sizeof(bool));
	bool *leaves = zeroed(clusters->count * sizeof(bool));
	uint32_t gains = clusters->count;

	flash_parallel_for(weigh_changes, (void *) learner, clusters->count,
					   learner->resources->threads);
	qsort(learner->gains, clusters->count, sizeof(Change), compare_changes);
	qsort(learner->losses, clusters->count, sizeof(Change), compare_changes);

	for (Change *loss = learner->losses; loss < learner->losses + clusters->count; loss++)
	{
		uint32_t successor;

		while (gains > 0 && leaves[learner->gains[gains - 1].cell])
			gains--;
		if (gains == 0 || learner->gains[gains - 1].amount <= loss->amount)
			break;
		flash_check_interrupts();
		if (stays[loss->cell] || learner->gains[gains - 1].cell == loss->cell ||
			leaves[successor = nearest_other(clusters, loss->cell)])
			continue;
		loss->row = learner->gains[--gains].row;
		leaves[loss->cell] = stays[successor] = stays[learner->gains[gains].cell] = true;
	}
	flash_free(leaves);
	flash_free(stays);
}

/* A cluster that has got no row keeps its centroid. */
static void
move_centroids(void *argument, size_t tile, int thread)
{
	const Learner *learner = argument;
	const FlashClusters *clusters = learner->clusters;
	size_t width = clusters->pack.width;

	for (uint32_t cell = tile * FLASH_TILE_LANES; cell < (tile + 1) * FLASH_TILE_LANES; cell++)
	{
		uint32_t count = learner->sums.counts[cell];

		if (count == 0)
			continue;
		memcpy(centroid_of(clusters, cell), learner->sums.sums + cell * width,
			   width * sizeof(float));
		scale_vector(centroid_of(clusters, cell), width, 1 / (float) count);
		pack_centroid(clusters, cell);
		learner->sums.counts[cell] = 0;
	}
}

/* Returns how many rows have changed their cell, if the previous round had the same rows. */
static uint32_t
run_round(Learner *learner, uint32_t first, uint32_t count, bool swaps)
{
	const FlashClusters *clusters = learner->clusters;
	int threads = learner->resources->threads;
	uint32_t changed;

	learner->round++;
	learner->first = first;
	learner->count = count;
	changed = assign_round(learner);
	list_rows(learner);
	if (swaps)
		choose_swaps(learner);

	flash_add_to_cells(&learner->sums, learner->hashes, learner->starts, threads);
	flash_parallel_for(move_centroids, learner, clusters->pack.count / FLASH_TILE_LANES, threads);
	for (uint32_t n = 0; swaps && n < clusters->count; n++)
		if (learner->losses[n].row != NULL)
			put_centroid_at(clusters, learner->losses[n].cell, learner->losses[n].row);
	return changed;
}

/* A power of two that brings the greatest norm to about 1, so that no square overflows. */
static float
inverse_unit(const FlashTrainingSet *training)
{
	float greatest = FLT_MIN;

	for (uint32_t n = 0; n < training->count; n++)
	{
		__builtin_prefetch(training_hash(training, FLASH_MIN(n + 16, training->count - 1)));
		greatest = FLASH_MAX(greatest, training_hash(training, n)->norm);
	}
	return ldexpf(1, -ilogbf(greatest));
}

/* The lanes of the last tile that no cluster has can win no row. */
static FlashClusters
first_clusters(const FlashTrainingSet *training, uint32_t count, bool is_euclidean)
{
	FlashShape shape = training->segments[training->rows->segment]->header->shape;
	uint32_t width = flash_dense_width(&shape);
	uint32_t lanes = flash_round_up(count, FLASH_TILE_LANES);
	FlashClusters clusters = {
		shape,
		count,
		flash_alloc(sizeof(float) * count * width),
		flash_alloc(sizeof(float) * count),
		{lanes, width, zeroed(flash_pack_size(lanes, width))},
		{is_euclidean ? inverse_unit(training) : 0, flash_alloc(sizeof(float) * lanes)}};

	for (uint32_t cell = 0; cell < count; cell++)
		put_centroid_at(&clusters, cell, training_hash(training, cell));
	for (uint32_t cell = count; cell < lanes; cell++)
		clusters.terms.biases[cell] = -INFINITY;
	return clusters;
}

FlashClusters
flash_learn_clusters(const FlashTrainingSet *training, uint32_t count, bool is_euclidean,
					 const FlashResources *resources)
{
	FlashClusters clusters = first_clusters(training, count, is_euclidean);
	FlashPack pack = clusters.pack;
	size_t rows = training->count;
	uint32_t part = FLASH_MIN(rows, FLASH_MAX(rows / PARTS, (size_t) count * LEAST_PER_CLUSTER));
	Learner learner = {
		.training = training,
		.resources = resources,
		.clusters = &clusters,
		.sums = {pack, flash_alloc(sizeof(float) * pack.count * pack.width),
				 zeroed(pack.count * sizeof(uint32_t)), clusters.terms.inverse_unit},
		.cells = zeroed(rows * sizeof(uint32_t)),
		.margins = flash_alloc(rows * sizeof(float)),
		.starts = flash_alloc((pack.count + 1) * sizeof(uint32_t)),
		.list = flash_alloc(rows * sizeof(uint32_t)),
		.hashes = flash_alloc(rows * sizeof(FlashHash *)),
		.gains = flash_alloc(count * sizeof(Change)),
		.losses = flash_alloc(count * sizeof(Change)),
	};

	for (uint32_t round = 0; round < EARLY_ROUNDS; round++)
		(void) run_round(&learner, (rows - part) * (round % PARTS) / (PARTS - 1), part, count > 1);
	for (uint32_t round = 0; round < MAX_LATER_ROUNDS; round++)
		if ((size_t) run_round(&learner, 0, rows, false) * ROWS_PER_CHANGE < rows && round > 0)
			break;

	flash_free(learner.losses);
	flash_free(learner.gains);
	flash_free((void *) learner.hashes);
	flash_free(learner.list);
	flash_free(learner.starts);
	flash_free(learner.margins);
	flash_free(learner.cells);
	flash_free(learner.sums.counts);
	flash_free(learner.sums.sums);
	return clusters;
}

/* The length of a vector that has the length 1 as a centroid. */
static double
unit_of(const FlashClusters *clusters)
{
	return clusters->terms.inverse_unit > 0 ? FLASH_NORM_UNIT / clusters->terms.inverse_unit : 1;
}

void
flash_get_centroid(const FlashClusters *clusters, uint32_t number, float *vector)
{
	float whole[FLASH_MAX_WIDTH];

	memcpy(whole, centroid_of(clusters, number), clusters->pack.width * sizeof(float));
	flash_rotate_back(whole, clusters->pack.width, clusters->shape.seed);
	for (uint32_t i = 0; i < clusters->shape.dimensions; i++)
		vector[i] = (float) fmax(-FLT_MAX, fmin(whole[i] * unit_of(clusters), FLT_MAX));
}

void
flash_set_centroid(const FlashClusters *clusters, uint32_t number, const float *vector)
{
	float *centroid = centroid_of(clusters, number);

	memset(centroid, 0, clusters->pack.width * sizeof(float));
	for (uint32_t i = 0; i < clusters->shape.dimensions; i++)
		centroid[i] = (float) (vector[i] / unit_of(clusters));
	flash_rotate(centroid, clusters->pack.width, clusters->shape.seed);
	pack_centroid(clusters, number);
}
