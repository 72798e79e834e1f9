/*
 * remote_assign.c
 *	  Has the service assign rows to their nearest centroids, in as many messages as that takes.
 */
#include "device/client/remote.h"

#include <string.h>

#include "core/ivf/assign.h"
#include "core/util/host.h"
#include "core/util/parallel.h"

#define ROWS_PER_TASK 256
#define MAX_LISTED_ROWS (1 << 18)

typedef struct Slice
{
	const FlashAssignment *assignment;
	size_t first;
	size_t count;
	int8_t *levels;
} Slice;

static void
gather_rows(void *argument, size_t task, int thread)
{
	const Slice *slice = argument;
	const FlashAssignment *assignment = slice->assignment;
	uint32_t width = assignment->pack.width;
	size_t end = FLASH_MIN(slice->count, (task + 1) * ROWS_PER_TASK);
	int8_t buffer[FLASH_MAX_WIDTH];

	for (size_t n = task * ROWS_PER_TASK; n < end; n++)
	{
		const FlashHash *hash = flash_segment_hash(
			assignment->segment, flash_assigned_row(assignment, slice->first + n));

		memcpy(slice->levels + n * width, flash_dense_levels(hash, width, buffer), width);
	}
}

static FlashStatus
assign_sent_rows(FlashLink *link, const FlashAssignment *assignment, int threads)
{
	const FlashPack *pack = &assignment->pack;
	size_t most = FLASH_MIN(assignment->count, FLASH_MAX_ASSIGN_BYTES / pack->width);
	Slice slice = {assignment, .levels = flash_alloc(most * pack->width)};
	FlashStatus status = FLASH_DONE;

	for (; slice.first < assignment->count && status == FLASH_DONE; slice.first += most)
	{
		FlashAssignMessage message = {pack->width, pack->count,
									  FLASH_MIN(most, assignment->count - slice.first)};
		struct iovec body[FLASH_BODY_PARTS] = {
			{&message, sizeof(message)},
			{pack->tiles, flash_pack_size(pack->count, pack->width)},
			{slice.levels, message.rows * pack->width}};
		uint32_t *cells = assignment->cells + slice.first;

		slice.count = message.rows;
		flash_parallel_for(gather_rows, &slice, flash_divide_up(slice.count, ROWS_PER_TASK),
						   threads);
		status = flash_remote_fetch(link, FLASH_MESSAGE_ASSIGN, body, cells,
									slice.count * sizeof(uint32_t));
		if (status == FLASH_DONE && !flash_are_below(cells, slice.count, pack->count))
			status = flash_remote_garbled(link);
	}
	flash_free(slice.levels);
	return status;
}

/* Whether some rows' cells have centroids, and their margins are numbers that can be sorted. */
static bool
are_centroids(const FlashAssignment *assignment, size_t first, size_t count)
{
	for (size_t n = first; n < first + count; n++)
		if (assignment->cells[n] >= assignment->pack.count ||
			assignment->terms->biases[assignment->cells[n]] == -INFINITY ||
			!(assignment->margins[n] >= 0))
			return false;
	return true;
}

static FlashStatus
assign_resident_rows(FlashLink *link, const FlashAssignment *assignment)
{
	const FlashPack *pack = &assignment->pack;
	size_t most = FLASH_MIN(FLASH_MAX_ASSIGN_PRODUCTS / pack->count / pack->width, MAX_LISTED_ROWS);
	FlashStatus status = FLASH_DONE;

	for (size_t first = 0; first < assignment->count && status == FLASH_DONE; first += most)
	{
		size_t count = FLASH_MIN(most, assignment->count - first);
		FlashAssignResidentMessage message = {.sizes = {pack->width, pack->count, count},
											  .inverse_unit = assignment->terms->inverse_unit};
		struct iovec body[FLASH_BODY_PARTS] = {
			{&message, sizeof(message)},
			{pack->tiles, flash_pack_size(pack->count, pack->width)},
			{assignment->terms->biases, pack->count * sizeof(float)},
			{(void *) (assignment->rows + first), count * sizeof(uint32_t)}};
		struct iovec result[2] = {{assignment->cells + first, count * sizeof(uint32_t)},
								  {assignment->margins + first, count * sizeof(float)}};

		flash_check_interrupts();
		flash_remote_name(message.name, assignment->segment);
		status = flash_remote_call(link, FLASH_MESSAGE_ASSIGN_RESIDENT, body, result);
		if (status == FLASH_DONE && (link->reply.size != result[0].iov_len + result[1].iov_len ||
									 !are_centroids(assignment, first, count)))
			status = flash_remote_garbled(link);
	}
	return status;
}

FlashStatus
flash_remote_assign(FlashLink *link, const FlashAssignment *assignment, int threads)
{
	return assignment->terms != NULL ? assign_resident_rows(link, assignment)
									 : assign_sent_rows(link, assignment, threads);
}
