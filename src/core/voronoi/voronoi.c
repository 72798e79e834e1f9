/*
 * voronoi.c
 *	  The functions of the structure of Voronoi cells.
 */
#include "core/voronoi/voronoi.h"

#include "core/structure/scan.h"
#include "core/voronoi/centres.h"
#include "core/voronoi/probe.h"
#include "core/voronoi/train.h"

/* The cells number this times sqrt(rows), if that leaves them so many rows on average. */
#define CELLS_PER_ROOT 4
#define MIN_CELL_ROWS 48.0

/* A segment with fewer bytes to scan than this is scanned as fast as its cells could be chosen. */
#define MIN_AUTO_BYTES ((size_t) 1 << 20)
#define MIN_ROWS 1024

/* A search of the cells under a filter reads about this share of a full scan. */
#define FILTERED_SHARE 0.1

static void
voronoi_plan(const FlashSegmentOptions *options, FlashSegmentHeader *header)
{
	size_t bytes = header->rows * flash_hash_size(&options->shape);
	size_t cells = (size_t) fmin(
		fmin(CELLS_PER_ROOT * sqrt(header->rows), header->rows / MIN_CELL_ROWS), FLASH_MAX_CENTRES);

	if (flash_family(&options->shape)->find_centre != NULL && header->rows >= MIN_ROWS &&
		(options->buckets != FLASH_BUCKETS_AUTO || bytes >= MIN_AUTO_BYTES))
		header->cells = (uint32_t) flash_round_up(cells, FLASH_BLOCK_ROWS);
}

static bool
voronoi_favours_direct(FlashSegmentSearch *search)
{
	double share = flash_is_exact(search->query) ? 1 : FILTERED_SHARE;

	return flash_refine_cost(search->segment, search->query, search->most_allowed) <=
		   FLASH_REQUEST_COST + share * (double) flash_segment_scan_size(search->segment);
}

static void
voronoi_locate(const FlashSegment *segment, const FlashHash *hash, FlashValueBucket *location)
{
	*location = (FlashValueBucket){.bucket = flash_cell_of_hash(segment, hash)};
}

const FlashStructure flash_voronoi_structure = {
	.is_learned = true,
	.plan = voronoi_plan,
	.is_in = flash_has_centres,
	.builder = &flash_voronoi_builder,
	.next = flash_next_top,
	.top_method = &flash_voronoi_method,
	.answer = flash_answer_scan,
	.cost = flash_scan_cost,
	.favours_direct = voronoi_favours_direct,
	.count_buckets = flash_count_cells,
	.read_reservoir = flash_read_cell,
	.locate = voronoi_locate,
};
