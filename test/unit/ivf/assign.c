/*
 * assign.c
 *	  A row gets the first of the cells with the greatest score, however the work is shared out.
 */
#include "core/ivf/assign.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/unit.h"

#define ROWS 3001
#define DIMENSIONS 600 /* enough for several tasks */
#define UNTOUCHED UINT32_MAX

static uint32_t
best_cell(const FlashSegment *segment, uint32_t row)
{
	uint8_t levels[2 * DIMENSIONS];
	float scores[ROWS];
	uint32_t cell = 0;
	float top;

	flash_pack_row(flash_segment_hash(segment, row), segment->pack.width, levels);
	top = flash_score_cells(segment, levels, scores);
	while (scores[cell] != top)
		cell++;
	return cell;
}

static void
test_assignment(const FlashSegment *segment, const uint32_t *rows, uint32_t count, int threads)
{
	uint32_t cells[ROWS + 1];
	uint32_t right = 0;

	cells[count] = UNTOUCHED;
	flash_assign(&(FlashAssignment){segment, segment->pack, count, rows, cells},
				 &(FlashResources){NULL, threads});
	for (uint32_t n = 0; n < count; n++)
		right += cells[n] == best_cell(segment, rows ? rows[n] : n);
	CHECK_EQUAL(right, count);
	CHECK_EQUAL(cells[count], UNTOUCHED);
}

static void
test_list(void)
{
	uint32_t rows[] = {70, 10, 50, 20, 60};
	uint32_t cells[] = {2, 0, 2, 2, 0};
	uint32_t starts[5];
	uint32_t list[LENGTH(rows)];

	flash_list_by_cell(&(FlashAssignment){NULL, {4}, LENGTH(rows), rows, cells}, starts, list);
	CHECK(memcmp(starts, (uint32_t[]){0, 2, 2, 5, 5}, sizeof(starts)) == 0);
	CHECK(memcmp(list, (uint32_t[]){10, 60, 70, 50, 20}, sizeof(list)) == 0);
}

int
main(void)
{
	Cloud cloud = cloud_create(ROWS, DIMENSIONS, 20, 0.5);
	const FlashSegment *segment = &cloud.segment;
	FlashSimd best = flash_simd;
	uint32_t rows[37];

	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});

	/* Cells that tie, within a tile, within a lane, and otherwise. */
	for (uint32_t cell = 3; cell < segment->header->cells; cell += 4)
		flash_pack_set(&segment->pack, cell, flash_cell_centroid(segment, 30));
	for (size_t n = 0; n < LENGTH(rows); n++)
		rows[n] = segment->cells[30].first_row + unit_random() % 100;

	test_assignment(segment, NULL, ROWS, 3);
	for (flash_simd = FLASH_SIMD_PLAIN; flash_simd <= best; flash_simd++)
		for (uint32_t count = 0; count <= LENGTH(rows); count++)
			test_assignment(segment, rows, count, 1);
	flash_simd = best;
	cloud_free(&cloud);
	test_list();
	return unit_finish();
}
