/*
 * topk.c
 *	  The best of a stream are those that sorting puts first, whatever the stream's order.
 */
#include <math.h>
#include <stdlib.h>

#include "core/util/host.h"
#include "core/util/topk.h"
#include "support/unit.h"

#define MAX_STREAM 500

/* Keys tie often, and some are infinite. */
static void
test_stream(size_t length, size_t wanted, float limit)
{
	FlashCandidate stream[MAX_STREAM];
	FlashTopK best;
	size_t expected = 0;

	flash_topk_init(&best, wanted, limit);
	for (size_t i = 0; i < length; i++)
	{
		float key = unit_uniform() < 0.1 ? INFINITY : (float) round(3 * unit_normal());

		stream[i] = (FlashCandidate){.row = unit_random(), .key = key, .bound = (float) i};
		flash_topk_offer(&best, stream[i]);
		expected += key <= limit && expected < wanted;
	}
	qsort(stream, length, sizeof(FlashCandidate), unit_compare_candidates);
	qsort(best.candidates, best.count, sizeof(FlashCandidate), unit_compare_candidates);

	if (CHECK_EQUAL(best.count, expected))
		for (size_t i = 0; i < expected; i++)
			CHECK(best.candidates[i].row == stream[i].row &&
				  best.candidates[i].bound == stream[i].bound);
	CHECK(flash_topk_is_full(&best) == (expected == wanted));
	CHECK(best.limit == (expected == wanted ? stream[wanted - 1].key : limit));
	flash_free(best.candidates);
}

int
main(void)
{
	static const float limits[] = {-INFINITY, -2, 0, INFINITY};

	for (size_t length = 0; length <= MAX_STREAM; length += 1 + length / 4)
		for (size_t wanted = 1; wanted <= MAX_STREAM + 1; wanted += 1 + wanted / 2)
			for (size_t i = 0; i < LENGTH(limits); i++)
				test_stream(length, wanted, limits[i]);
	return unit_finish();
}
