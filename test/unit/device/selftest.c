/*
 * selftest.c
 *	  The self-test passes a correct device.  It fails one that makes a small error, and one that
 *	  leaves its work to the CPU.
 */
#include "device/client/selftest.h"

#include "core/ivf/assign.h"
#include "core/join/tiling.h"
#include "core/lsh/fill.h"
#include "core/structure/registry.h"
#include "support/unit.h"

static const FlashResources cpu = {NULL, 1, SIZE_MAX};
static bool errs;
static bool declines;

static bool
hash(const FlashBatch *batch)
{
	if (declines)
		return false;
	flash_hash_batch(batch, 1);
	batch->hashes[batch->count * flash_hash_size(&batch->shape) - 1] ^= (char) errs;
	return true;
}

static bool
fill(const FlashFill *work)
{
	if (declines)
		return false;
	flash_fill(work);
	work->entries[0] ^= errs;
	return true;
}

static bool
assign(const FlashAssignment *assignment, int threads)
{
	if (declines)
		return false;
	flash_assign(assignment, &cpu);
	assignment->cells[0] ^= errs;
	return true;
}

static bool
answer(const FlashRequest *request, FlashAnswer *result)
{
	if (declines)
		return false;
	flash_answer(request, &cpu, result);
	result->best.candidates[0].row ^= errs;
	return true;
}

static void *
begin_join(const FlashTiling *tiling)
{
	static char ticket;

	return declines ? NULL : &ticket;
}

static bool
finish_join(void *ticket, FlashTiling *tiling)
{
	uint32_t wanted = tiling->params.wanted;

	if (tiling->params.kind == FLASH_DENSE)
		flash_tile_cells(tiling, 1);
	else
		flash_tile_symbols(tiling, 1);
	for (size_t i = 0; i < tiling->count; i++)
	{
		tiling->counts[i] = tiling->locks[i].count;
		flash_join_heap_sort(tiling->candidates + i * wanted, tiling->counts[i]);
	}
	flash_concatenate_heaps(tiling->candidates, tiling->counts, tiling->count, wanted,
							tiling->candidates);
	tiling->candidates[0].row ^= errs;
	return true;
}

static void
walk(FlashWalks *walks)
{
	flash_walk(walks, 1);
	walks->found[0].count += errs;
}

static void
add(const FlashMatrix *matrix, const FlashAdd *adds, size_t count)
{
	flash_matrix_add(matrix, adds, count - errs);
}

static bool
passes(bool (*run)(const FlashSelftest *), FlashKind kind, bool with_error, bool declining)
{
	static const FlashDevice device = {.hash = hash,
									   .fill = fill,
									   .assign = assign,
									   .answer = answer,
									   .begin_join = begin_join,
									   .finish_join = finish_join};
	FlashSelftest test = {kind, "test", {&device, 1, SIZE_MAX}, walk, add};

	errs = with_error;
	declines = declining;
	return run(&test);
}

static void
check_test(bool (*run)(const FlashSelftest *), FlashKind kind)
{
	CHECK(passes(run, kind, false, false));
	CHECK(!passes(run, kind, true, false));

	/* Walks and sketches cannot be declined: they run on the device, or raise an error. */
	if (run != flash_test_walk && run != flash_test_sketch)
		CHECK(!passes(run, kind, false, true));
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
	for (FlashKind kind = FLASH_SPARSE; kind <= FLASH_SET; kind++)
	{
		check_test(flash_test_check, kind);
		check_test(flash_test_lists, kind);
		check_test(flash_test_checked_join, kind);
	}
	check_test(flash_test_assign, FLASH_DENSE);
	check_test(flash_test_clusters, FLASH_DENSE);
	check_test(flash_test_fill, FLASH_DENSE);
	check_test(flash_test_tables, FLASH_DENSE);
	check_test(flash_test_walk, FLASH_DENSE);
	check_test(flash_test_sketch, FLASH_DENSE);
	return unit_finish();
}
