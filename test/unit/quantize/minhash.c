/*
 * minhash.c
 *	  Two sets agree in a bin as often as their Jaccard similarity says, whatever their elements.
 */
#include "core/quantize/minhash.h"

#include "core/quantize/family.h"
#include "core/util/host.h"
#include "support/unit.h"

#define RECALL 0.95
#define MAX_ELEMENTS 1500000

static uint64_t elements[MAX_ELEMENTS];

static double
estimate(const FlashHash *a, const FlashHash *b)
{
	int equal = 0;

	for (int i = 0; i < FLASH_SET_BINS / 2; i++)
		equal += ((a->code[i] ^ b->code[i]) % 16 == 0) + ((a->code[i] ^ b->code[i]) / 16 == 0);
	return (16.0 * equal / FLASH_SET_BINS - 1) / 15;
}

/* Two sets of 'size' that have 'shared' in common.  Their elements are 'stride' apart, unless 0. */
static void
check_pairs(uint32_t size, uint32_t shared, uint64_t stride, int trials)
{
	double truth = (double) shared / (2 * size - shared);
	double share = truth + (1 - truth) / 16;
	double deviation = sqrt(share * (1 - share) / FLASH_SET_BINS) * 16 / 15;
	FlashValue a = {.count = size, .elements = elements};
	FlashValue b = {.count = size, .elements = elements + size - shared};
	FlashShape shape = {FLASH_SET, FLASH_SET_BINS};
	FlashHash *hash = flash_alloc(flash_hash_size(&shape));
	double sum = 0;
	double squares = 0;
	int too_far = 0;

	for (uint32_t i = 0; i < 2 * size - shared; i++)
		elements[i] = stride > 0 ? i * stride : unit_random();
	for (shape.seed = 0; shape.seed < (uint64_t) trials; shape.seed++)
	{
		FlashQuery query;
		double error;
		float dissimilarity;

		flash_query_prepare(&query, &shape, &a, FLASH_JACCARD, RECALL);
		flash_hash(&shape, &b, hash);
		flash_set_family.bound_codes(&query, (const FlashHash *[]){hash}, 1, &dissimilarity);
		too_far += dissimilarity > 1 - truth;
		error = estimate(query.hash, hash) - truth;
		sum += error;
		squares += error * error;
	}

	CHECK_NEAR(sum / trials, 0, 5 * deviation / sqrt(trials));
	CHECK_THAT(sqrt(squares / trials) <= deviation * (1.25 + 3 / sqrt(trials)),
			   "%u of %u shared: deviation %g, not %g", shared, size, sqrt(squares / trials),
			   deviation);
	CHECK_THAT(too_far <= (1 - RECALL) * trials + 2 * sqrt((1 - RECALL) * trials),
			   "%u of %u shared: %d of %d bounds failed", shared, size, too_far, trials);
}

static void
check_steps(void)
{
	bool is_taken[FLASH_SET_BINS] = {0};

	for (uint32_t round = 0; round < FLASH_SET_BINS; round++)
	{
		CHECK(!is_taken[flash_minhash_step(round)]);
		is_taken[flash_minhash_step(round)] = true;
	}
}

/* Stored records depend on these. */
static void
check_known(uint32_t size, uint64_t expected)
{
	FlashShape shape = {FLASH_SET, FLASH_SET_BINS, 7};
	FlashHash *hash = flash_alloc(flash_hash_size(&shape));
	uint64_t sum = 0;

	for (uint32_t i = 0; i < size; i++)
		elements[i] = i;
	flash_hash(&shape, &(FlashValue){.count = size, .elements = elements}, hash);
	for (int i = 0; i < FLASH_SET_BINS / 2; i++)
		sum = flash_mix64(sum + hash->code[i]);
	CHECK_EQUAL(sum >> 32, expected);
	CHECK(hash->norm == (float) size);
	CHECK(hash->scale == 0 && hash->error == 0);
}

int
main(void)
{
	static const uint64_t strides[] = {0, 1, (uint64_t) 1 << 32};

	check_steps();
	check_known(1, 2670340003);
	check_known(500, 3972814252);
	for (size_t i = 0; i < sizeof(strides) / sizeof(strides[0]); i++)
	{
		check_pairs(1, 0, strides[i], 400);
		check_pairs(1, 1, strides[i], 10);
		check_pairs(5, 2, strides[i], 1000);
		check_pairs(40, 20, strides[i], 1000);
		check_pairs(400, 360, strides[i], 1000);
		check_pairs(3000, 1000, strides[i], 1000);
		check_pairs(1000000, 500000, strides[i], 10);
	}
	return unit_finish();
}
