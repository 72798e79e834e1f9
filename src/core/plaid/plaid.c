/*
 * plaid.c
 *	  The functions of the structure of multi-vector rows.
 */
#include "core/plaid/plaid.h"

#include "core/plaid/search.h"
#include "core/plaid/train.h"
#include "core/quantize/dense.h"
#include "core/structure/scan.h"

/* The centroids number this times the square root of the vectors, within these limits. */
#define CENTROIDS_PER_ROOT 8
#define MAX_CENTROIDS 16384
#define MAX_CENTROID_BYTES ((size_t) 2 << 20)

/* The codes of fewer vectors are scanned in a few milliseconds. */
#define MIN_AUTO_VECTORS 32768
#define MIN_ROWS 512

/* A search refines about this share of the rows, or spends as much time. */
#define REFINED_SHARE 0.02

static void
plaid_plan(const FlashSegmentOptions *options, FlashSegmentHeader *header)
{
	uint64_t vectors = header->features.count;
	uint64_t centroids =
		(uint64_t) fmin(CENTROIDS_PER_ROOT * sqrt((double) vectors), MAX_CENTROIDS);

	if (options->shape.kind != FLASH_MULTIVECTOR || header->rows < MIN_ROWS ||
		(options->buckets == FLASH_BUCKETS_AUTO && vectors < MIN_AUTO_VECTORS))
		return;
	centroids = FLASH_MIN(centroids, vectors / FLASH_VECTORS_PER_CENTROID);
	centroids = FLASH_MIN(centroids, MAX_CENTROID_BYTES / flash_dense_width(&options->shape));
	header->token_centroids = (uint32_t) (centroids - centroids % FLASH_TILE_LANES);
}

static bool
plaid_favours_direct(FlashSegmentSearch *search)
{
	return search->most_allowed <= FLASH_FIRST_SHORTLIST ||
		   search->most_allowed <= REFINED_SHARE * search->segment->header->rows;
}

const FlashStructure flash_plaid_structure = {
	.plan = plaid_plan,
	.is_in = flash_has_tokens,
	.builder = &flash_plaid_builder,
	.next = flash_next_top,
	.top_method = &flash_plaid_method,
	.answer = flash_answer_scan,
	.cost = flash_scan_cost,
	.favours_direct = plaid_favours_direct,
	.count_buckets = flash_count_one_bucket,
	.read_reservoir = flash_read_one_bucket,
	.locate = flash_locate_one_bucket,
};
