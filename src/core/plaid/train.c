/*
 * train.c
 *	  Copies vectors to the rows of a dense segment in memory, on which ivf/ does the k-means.
 */
#include "core/plaid/train.h"

#include "core/ivf/coarse_assign.h"
#include "core/ivf/kmeans.h"
#include "core/util/host.h"
#include "core/util/random.h"

#define ROWS_PER_CHECK 4096

typedef struct Training
{
	FlashSegment *segment;
	FlashAssigner *assigner;

	/* It has only rows and a pack.  The rows are the sample at first, and then any vectors. */
	FlashSegment vectors;
	FlashSegmentHeader header;
	uint32_t capacity;

	uint32_t *nearest;	 /* the centroid of each of those vectors */
	uint32_t *last_rows; /* for each centroid, 1 + the last row that has had it as a token */
} Training;

static FlashVectorCodes
row_codes(const FlashSegment *segment, uint32_t row)
{
	return flash_vector_codes(flash_segment_features(segment, row));
}

/* Draws a stratified sample.  The rows have the counts, so few features need be read. */
static void
copy_sample(const Training *training)
{
	const FlashSegment *segment = training->segment;
	uint64_t all = segment->header->features.count;
	uint32_t count = training->header.rows;
	uint64_t row_start = 0;
	uint32_t row = 0;

	for (uint32_t n = 0; n < count; n++)
	{
		uint64_t drawn = n * all / count + flash_reduce(flash_mix32(n), (uint32_t) (all / count));
		FlashVectorCodes codes;
		uint32_t own;

		if (n % ROWS_PER_CHECK == 0)
			flash_check_interrupts();
		while (drawn - row_start >=
			   (own = flash_hash_features(flash_row_hash(flash_segment_row(segment, row)))->count))
		{
			row_start += own;
			row++;
		}
		codes = row_codes(segment, row);
		flash_vector_hash(&codes, drawn - row_start, flash_segment_hash(&training->vectors, n));
	}
}

static void
store_centroids(const FlashSegment *segment, const FlashPack *pack)
{
	uint8_t *levels = (uint8_t *) flash_token_centroids(segment).levels;

	for (uint32_t n = 0; n < pack->count; n++)
	{
		segment->centroids[n] = flash_pack_get_scale(pack, n);
		flash_pack_get(pack, n, levels + (size_t) n * pack->width);
	}
}

static void *
start_tokens(FlashSegment *segment, const FlashResources *resources)
{
	const FlashSegmentHeader *header = segment->header;
	FlashPack pack = {header->token_centroids, flash_dense_width(&header->shape)};
	Training *training = flash_alloc(sizeof(Training));
	FlashSegment *vectors = &training->vectors;
	FlashSample sample;

	*training = (Training){segment, .header = {.rows = pack.count * FLASH_VECTORS_PER_CENTROID,
											   .shape = {FLASH_DENSE, header->shape.dimensions},
											   .cells = pack.count}};
	training->capacity = FLASH_MAX(training->header.rows, header->features.most);
	training->nearest = flash_alloc(training->capacity * sizeof(uint32_t));
	training->last_rows =
		memset(flash_alloc(pack.count * sizeof(uint32_t)), 0, pack.count * sizeof(uint32_t));

	pack.tiles = flash_alloc(flash_pack_size(pack.count, pack.width));
	*vectors = (FlashSegment){segment->name, .header = &training->header, .pack = pack};
	vectors->layout.row_size = flash_segment_layout(&training->header).row_size;
	vectors->rows = flash_alloc(training->capacity * vectors->layout.row_size);

	copy_sample(training);
	sample = flash_sample(vectors);
	flash_learn_centroids(&sample, resources, pack, NULL);
	training->assigner = flash_assigner_create(vectors, resources);
	store_centroids(segment, &pack);
	return training;
}

/* Copies the vectors of as many rows as fit, and assigns them.  Returns the row after those. */
static uint32_t
assign_rows(const Training *training, uint32_t row, uint32_t end)
{
	uint32_t count = 0;

	for (; row < end; row++)
	{
		FlashVectorCodes codes = row_codes(training->segment, row);

		if (count + codes.count > training->capacity)
			break;
		for (uint32_t n = 0; n < codes.count; n++)
			flash_vector_hash(&codes, n, flash_segment_hash(&training->vectors, count++));
	}
	flash_assign_window(training->assigner, (FlashWindow){0, count}, training->nearest);
	return row;
}

static void
list_tokens(const Training *training, uint32_t row, uint32_t end)
{
	const FlashSegment *segment = training->segment;

	for (const uint32_t *nearest = training->nearest; row < end; row++)
	{
		const FlashFeatures *features = flash_segment_features(segment, row);
		FlashTokenRow *own = &segment->token_rows[row];

		*own = (FlashTokenRow){own[-1].end, features->norm};
		for (uint32_t n = 0; n < features->count; n++, nearest++)
		{
			if (training->last_rows[*nearest] != row + 1)
				segment->tokens[own->end++] = (uint16_t) *nearest;
			training->last_rows[*nearest] = row + 1;
		}
	}
}

static void
add_rows(void *state, FlashWindow window)
{
	for (uint32_t row = window.first, end; row < flash_window_end(window); row = end)
	{
		flash_check_interrupts();
		end = assign_rows(state, row, flash_window_end(window));
		list_tokens(state, row, end);
	}
}

static void
finish_tokens(void *state)
{
	Training *training = state;

	flash_assigner_free(training->assigner);
	flash_free(training->vectors.rows);
	flash_free(training->vectors.pack.tiles);
	flash_free(training->last_rows);
	flash_free(training->nearest);
	flash_free(training);
}

const FlashBuilder flash_plaid_builder = {
	.start = start_tokens, .add = add_rows, .finish = finish_tokens};
