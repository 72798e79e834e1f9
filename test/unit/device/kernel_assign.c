/*
 * kernel_assign.c
 *	  The device gives each row the CPU's cell, and so trains the CPU's segment.
 */
#include <string.h>
#include <unistd.h>

#include "core/ivf/assign.h"
#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "support/cloud.h"
#include "support/sample.h"
#include "support/service.h"
#include "support/unit.h"

static const FlashResources on_device = {&service_device, 2};

static void
compare(FlashAssignment assignment)
{
	size_t size = (assignment.count + 1) * sizeof(uint32_t);
	uint32_t *expected = memset(flash_alloc(2 * size), 0xFF, 2 * size);
	uint32_t *cells = memset(flash_alloc(2 * size), 0xFF, 2 * size);

	assignment.cells = expected;
	assignment.margins = (float *) (expected + assignment.count + 1);
	flash_assign(&assignment, &cloud_resources);
	assignment.cells = cells;
	assignment.margins = (float *) (cells + assignment.count + 1);
	CHECK(service_device.assign(&assignment, 2));
	CHECK_THAT(memcmp(cells, expected, 2 * size) == 0, "%u rows of width %u, %u directions",
			   assignment.count, assignment.pack.width, assignment.pack.count);
	flash_free(cells);
	flash_free(expected);
}

/* The biases are as large as the scores, and all but the first 'centroids' directions have none. */
static void
compare_with_terms(FlashAssignment assignment, uint32_t centroids, float inverse_unit)
{
	FlashAssignTerms terms = {inverse_unit, flash_alloc(assignment.pack.count * sizeof(float))};

	for (uint32_t n = 0; n < assignment.pack.count; n++)
		terms.biases[n] = n < centroids ? 0 - (float) (unit_random() % 3) / 4 : -INFINITY;
	assignment.terms = &terms;
	compare(assignment);
	flash_free(terms.biases);
}

static void
test_resident(Cloud *cloud, FlashAssignment assignment)
{
	FlashLink link = service_connect();
	char name[32];

	snprintf(name, sizeof(name), "rows_%u", assignment.pack.count);
	cloud->segment.name = name;
	sample_write_file(&cloud->segment);
	CHECK_EQUAL(service_load(&link, &cloud->segment, -1), FLASH_DONE);
	compare_with_terms(assignment, assignment.pack.count, 0);
	compare_with_terms(assignment, assignment.pack.count - 3, FLASH_NORM_UNIT);
	compare_with_terms(assignment, 1, FLT_MAX);
	close(link.socket);
}

/*
 * The directions are those of a few rows, times the sign, so most have copies to tie with.  The
 * first row is zero, and ties with all.
 */
static void
test_assignment(uint32_t rows, uint32_t dimensions, uint32_t directions, float sign)
{
	static const float origin[FLASH_MAX_WIDTH];
	Cloud cloud = cloud_create(rows, dimensions, sign > 0 ? 7 : rows, 0.5);
	uint32_t width = flash_dense_width(&cloud.shape);
	FlashPack pack = {directions, width, flash_alloc(flash_pack_size(directions, width))};
	uint32_t some[37];

	memset(cloud.vectors, 0, dimensions * sizeof(float));
	cloud_index(&cloud, (FlashTableOptions){.count = 1});
	for (uint32_t n = 0; n < directions; n++)
	{
		uint32_t row = 1 + unit_random() % FLASH_MIN(rows - 1, directions);
		float direction[FLASH_MAX_WIDTH];

		flash_dense_residual(flash_segment_hash(&cloud.segment, row), width, origin, direction);
		for (uint32_t i = 0; i < width; i++)
			direction[i] *= sign;
		flash_pack_set(&pack, n, direction);
	}
	for (size_t n = 0; n < LENGTH(some); n++)
		some[n] = unit_random() % rows;

	compare((FlashAssignment){&cloud.segment, pack, rows});
	compare((FlashAssignment){&cloud.segment, pack, LENGTH(some), some});
	compare((FlashAssignment){&cloud.segment, pack, 1, some});
	if (!flash_dense_is_packed(width))
		test_resident(&cloud, (FlashAssignment){&cloud.segment, pack, LENGTH(some), some});
	flash_free(pack.tiles);
	cloud_free(&cloud);
}

/* There are enough rows for the assignment to go through coarse cells. */
static void
test_training(void)
{
	Cloud cloud = cloud_create(30000, 8, 1, 0);
	FlashSegment *segment = &cloud.segment;
	uint64_t expected;

	cloud.buckets = FLASH_BUCKETS_LEARNED;
	cloud_index(&cloud, (FlashTableOptions){0});
	expected = unit_checksum(segment->header, segment->layout.size);
	cloud.resources = &on_device;
	cloud_index(&cloud, (FlashTableOptions){0});
	CHECK(unit_checksum(segment->header, segment->layout.size) == expected);
	cloud_free(&cloud);
}

static void
check_refused(FlashAssignMessage message, size_t size, const char *cause)
{
	static char zeros[4096];
	FlashLink link = service_connect();
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)}, {zeros, size}};
	struct iovec result[2] = {{zeros, sizeof(zeros)}};

	CHECK_EQUAL(flash_remote_call(&link, FLASH_MESSAGE_ASSIGN, body, result), FLASH_INVALID);
	CHECK_THAT(strstr(link.reply.cause, cause) != NULL, "%s", link.reply.cause);
}

int
main(void)
{
	size_t size = flash_pack_size(16, 64) + 64;

	service_start("serve");

	test_assignment(1001, 3, 16, 1);
	test_assignment(1001, 128, 272, 1);
	test_assignment(203, 300, 1040, 1);
	test_assignment(203, 64, 48, -1);			  /* all scores are negative */
	test_assignment(300, FLASH_MAX_WIDTH, 32, 1); /* 4-bit codes, in two messages */
	test_training();

	check_refused((FlashAssignMessage){64, 16, 2}, size, "size");
	check_refused((FlashAssignMessage){60, 16, 1}, size, "width");
	check_refused((FlashAssignMessage){64, 17, 1}, size, "directions");
	check_refused((FlashAssignMessage){64, 16, 1ULL << 58}, size, "rows");
	return unit_finish();
}
