/*
 * selftest.c
 *	  A device's self-test passes a faithful copy of the CPU, and fails one that errs slightly.
 */
#include "device/client/selftest.h"

#include <string.h>

#include "core/ivf/assign.h"
#include "core/join/tiling.h"
#include "support/unit.h"

static const FlashResources cpu = {NULL, 1, SIZE_MAX};
static bool errs;

static bool
hash(const FlashBatch *batch)
{
	flash_hash_batch(batch, 1);
	batch->hashes[batch->count * flash_hash_size(&batch->shape) - 1] ^= (char) errs;
	return true;
}

static bool
fill(const FlashFill *work)
{
	flash_fill(work);
	work->entries[0] ^= errs;
	return true;
}

static bool
assign(const FlashAssignment *assignment, int threads)
{
	flash_assign(assignment, &cpu);
	assignment->cells[0] ^= errs;
	return true;
}

static bool
answer(const FlashRequest *request, FlashAnswer *result)
{
	flash_answer(request, &cpu, result);
	result->best.candidates[0].row ^= errs;
	return true;
}

static void *
begin_join(const FlashTiling *tiling)
{
	return errs ? &errs : NULL;
}

static bool
find_nothing(void *ticket, FlashTiling *tiling)
{
	memset(tiling->counts, 0, tiling->count * sizeof(uint32_t));
	return true;
}

static void
walk(FlashWalks *walks)
{
	flash_walk(walks, 1);
	walks->found[0].count += errs;
}

static void
check_test(bool (*run)(const FlashSelftest *), FlashKind kind)
{
	static const FlashDevice device = {.hash = hash,
									   .fill = fill,
									   .assign = assign,
									   .answer = answer,
									   .begin_join = begin_join,
									   .finish_join = find_nothing};
	FlashSelftest test = {kind, "test", {&device, 1, SIZE_MAX}, walk};

	errs = false;
	CHECK(run(&test));
	errs = true;
	CHECK(!run(&test));
}

int
main(void)
{
	for (FlashKind kind = FLASH_DENSE; kind <= FLASH_SET; kind++)
	{
		check_test(flash_test_hash, kind);
		check_test(flash_test_scan, kind);
		check_test(flash_test_join, kind);
	}
	check_test(flash_test_assign, FLASH_DENSE);
	check_test(flash_test_fill, FLASH_DENSE);
	check_test(flash_test_tables, FLASH_DENSE);
	check_test(flash_test_walk, FLASH_DENSE);
	return unit_finish();
}
