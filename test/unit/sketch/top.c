/*
 * top.c
 *	  The keys that a sketch confirms as its heaviest are so by the exact counts, and it confirms
 *	  those that clearly are.
 */
#include <math.h>
#include <string.h>

#include "core/sketch/top.h"
#include "core/util/host.h"
#include "core/util/numeric.h"
#include "support/unit.h"

#define KEYS 40000
#define MAX_PARTS 12
#define TRIALS 40

/* A sketch beside the exact counts of its keys, which are numbers below KEYS. */
typedef struct Counted
{
	FlashSummary summary;
	int64_t counts[KEYS];
} Counted;

typedef struct Verdict
{
	uint32_t confirmed;
	bool omits_heavier; /* a key that is left out is heavier than the top says that any can be */
	bool has_absent;	/* a key in the top has no count */
} Verdict;

static Counted counted;

static void
begin(uint32_t width, uint32_t depth)
{
	counted.summary = flash_summary_create(width, depth, unit_random());
	memset(counted.counts, 0, sizeof(counted.counts));
}

static void
add(FlashSummary *summary, uint64_t key, int64_t weight)
{
	uint8_t bytes[sizeof(key)];

	flash_store_word(bytes, sizeof(bytes), key);
	counted.counts[key] += weight;
	if (!flash_summary_add(summary, bytes, sizeof(bytes), weight))
		CHECK_THAT(false, "an add overflows");
}

static FlashSummary
begin_part(void)
{
	const FlashSummary *whole = &counted.summary;

	return flash_summary_create(whole->matrix.width, whole->matrix.depth, whole->seed);
}

static void
merge_part(FlashSummary *part)
{
	flash_summary_flush(part);
	CHECK(flash_summary_merge(&counted.summary, part));
	flash_summary_flush(&counted.summary);
	flash_summary_free(part);
}

static uint64_t
key_at(uint32_t place)
{
	return flash_load_word(counted.summary.heavy.keys[place].bytes, sizeof(uint64_t));
}

static Verdict
finish(void)
{
	Verdict verdict = {0};
	FlashTop top;

	flash_summary_flush(&counted.summary);
	CHECK(flash_summary_settle(&counted.summary));
	top = flash_summary_top(&counted.summary);
	verdict.confirmed = top.count;
	CHECK(top.count == 0 || counted.summary.heavy.keys[top.count - 1].estimate >= top.rest);

	for (uint32_t i = 0; i < top.count; i++)
	{
		verdict.has_absent |= counted.counts[key_at(i)] == 0;
		counted.counts[key_at(i)] = 0;
	}
	for (size_t key = 0; key < KEYS; key++)
		verdict.omits_heavier |= counted.counts[key] > top.rest;
	flash_summary_free(&counted.summary);
	return verdict;
}

static void
check_finish(uint32_t confirmed)
{
	Verdict verdict = finish();

	CHECK_EQUAL(verdict.confirmed, confirmed);
	CHECK(!verdict.omits_heavier && !verdict.has_absent);
}

/* Key 0 is too light for the list of every day, and the heaviest of the month but for key 1. */
static void
test_steady_key(int64_t leader)
{
	begin(16384, 5);
	add(&counted.summary, 1, leader);
	for (uint64_t day = 0; day < 30; day++)
	{
		FlashSummary part = begin_part();

		add(&part, 0, 2);
		for (uint64_t i = 0; i < 1100; i++)
			add(&part, 2 + day * 1100 + i, 3);
		merge_part(&part);
	}
	check_finish(leader > 0);
}

/* The whole list is taken back, which leaves collisions in it and the heaviest key outside. */
static void
test_taken_back(void)
{
	begin(16384, 5);
	for (uint64_t key = 0; key < KEYS; key++)
		add(&counted.summary, key, key < FLASH_HEAVY_KEYS ? 1000 : key == KEYS - 1 ? 50 : 1);
	flash_summary_flush(&counted.summary);
	for (uint64_t key = 0; key < FLASH_HEAVY_KEYS; key++)
		add(&counted.summary, key, -1000);
	check_finish(0);
}

/* A sketch that has room for all its keys gives them all, however their counts tie or differ. */
static void
test_few_keys(uint32_t width, uint32_t keys, int64_t first_weight)
{
	begin(width, 5);
	for (uint64_t key = 0; key < keys; key++)
		add(&counted.summary, key, key == 0 ? first_weight : 1);
	flash_summary_flush(&counted.summary);
	CHECK_EQUAL(flash_summary_top(&counted.summary).rest, 0);
	check_finish(keys);
}

/* Many keys with the greatest estimate that there can be share a counter. */
static void
test_overflow(void)
{
	begin(30, 1);
	for (uint64_t key = 0; key < 900; key++)
		add(&counted.summary, key, key == 0 ? INT64_MAX - 1000 : 1);
	check_finish(0);
}

/* Each part has its own range of keys, with Zipf's law; a few keys are light in every part. */
static void
add_random_part(double skew, uint32_t keys)
{
	FlashSummary part = begin_part();
	uint64_t first = unit_random() % 2 * (unit_random() % KEYS);

	for (uint32_t i = 0; i < keys; i++)
		add(&part, (first + i) % KEYS,
			3 + (int64_t) (pow(keys / (i + 1.0), skew) * unit_uniform()));
	for (uint64_t key = KEYS - 3; key < KEYS; key++)
		add(&part, key, 2);
	merge_part(&part);
}

/* Takes back all or some of a share of the listed keys. */
static void
take_back(double share)
{
	FlashSummary part = begin_part();

	for (uint32_t i = 0; i < counted.summary.heavy.count; i++)
		if (unit_uniform() < share)
			add(&part, key_at(i), -counted.counts[key_at(i)] / (1 + (int64_t) (i % 4 == 0)));
	merge_part(&part);
}

/* A shallow sketch may be wrong as often as its confidence allows. */
static void
test_random_histories(uint32_t width, uint32_t depth)
{
	int wrong = 0;
	int telling = 0;

	for (int trial = 0; trial < TRIALS; trial++)
	{
		int parts = 1 + (int) (unit_random() % MAX_PARTS);
		double skew = 0.5 * (double) (unit_random() % 4);
		uint32_t keys = (uint32_t) pow(KEYS / 4.0, unit_uniform());
		Verdict verdict;

		begin(width, depth);
		for (int part = 0; part < parts; part++)
		{
			add_random_part(skew, keys);
			if (unit_random() % 4 == 0)
				take_back(fmin(2 * unit_uniform(), 1));
		}
		verdict = finish();
		wrong += verdict.omits_heavier || verdict.has_absent;
		telling += verdict.confirmed > 0;
	}
	CHECK_THAT(wrong <= TRIALS * exp(-(double) depth), "%u by %u: %d wrong", width, depth, wrong);
	CHECK_THAT(telling >= (width >= 256 ? TRIALS / 4 : 0), "%u by %u: %d", width, depth, telling);
}

/* Merged sketches of Zipf's law have a long top. */
static void
test_usefulness(uint32_t width, uint32_t least)
{
	Verdict verdict;

	begin(width, 5);
	for (int part = 0; part < MAX_PARTS; part++)
	{
		FlashSummary share = begin_part();

		for (int i = 0; i < KEYS; i++)
			add(&share, (uint64_t) pow(KEYS, unit_uniform()), 1);
		merge_part(&share);
	}
	verdict = finish();
	CHECK_THAT(verdict.confirmed >= least, "width %u: %u keys", width, verdict.confirmed);
	CHECK(!verdict.omits_heavier && !verdict.has_absent);
}

int
main(void)
{
	static const uint32_t widths[] = {1, 8, 64, 272, 2719, 16384};

	test_steady_key(0);
	test_steady_key(200);
	test_taken_back();
	test_few_keys(16384, 0, 0);
	test_few_keys(16384, FLASH_HEAVY_KEYS, 1);
	test_few_keys(16384, 10, INT64_MAX - 9);
	test_few_keys(20, 8, 1);
	test_overflow();
	for (size_t i = 0; i < LENGTH(widths); i++)
		for (uint32_t depth = 1; depth <= 5; depth += 2)
			test_random_histories(widths[i], depth);
	test_usefulness(16384, 300);
	test_usefulness(272, 10);
	return unit_finish();
}
