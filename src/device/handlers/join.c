/*
 * join.c
 *	  Lays out a join's working space, and launches its kernels lap by lap.
 */
#include "device/handlers/join.h"

#include <stddef.h>
#include <string.h>

#include "core/join/tiling.h"
#include "device/protocol/clock.h"
#include "device/server/validate.h"

/* A compute unit has the registers for the scores of so many rows of tiles. */
#define ROWS_PER_COMPUTE_UNIT 256

/* Stops are longer than this only to keep their list short. */
#define STOP_ROWS 1024
#define MAX_STOPS_DOWN 1024

/* An inbox has room for a heap and more, but not for so much that a launch takes long over it. */
#define SPARE_ROOM 246
#define MAX_INBOX_ROOM 1280

/* The logs together have half the room of the inboxes, and some more because they fill unevenly. */
#define SPARE_NOTES 12288
#define FILING_GROUPS 8

/*
 * Until a seeker has a limit, it notes every row.  So the first round starts with a short lap, and
 * each of its laps gives the next a limit that few rows are within.
 */
#define FIRST_LAP_ROWS_PER_WANTED 4
#define LAP_GROWTH 8

/* A launch's budget is set so that it takes about this long. */
#define SLICE (4 * FLASH_MILLISECOND)
#define FIRST_PACE 256
#define MAX_SPEEDUP 4

static const FlashKernel tile_kernels[] = {
	[FLASH_DENSE] = FLASH_KERNEL_JOIN_DENSE,
	[FLASH_SPARSE] = FLASH_KERNEL_JOIN_SPARSE,
	[FLASH_SET] = FLASH_KERNEL_JOIN_SET,
};

/* What each step of a join works with. */
typedef struct Turn
{
	FlashJoinTask *joiner;
	FlashJoinJob *job;
	FlashBuffer *work;
	FlashContext *context;
	const FlashResident *resident;
	uint32_t side;
	uint32_t crews;
} Turn;

static uint64_t
claim(size_t *total, size_t size)
{
	size_t start = *total;

	*total = flash_round_up(start + size, FLASH_CACHE_LINE);
	return start;
}

static size_t
heaps_size(const FlashJoinJob *job)
{
	return (size_t) job->count * job->params.wanted * sizeof(FlashJoinCandidate);
}

static FlashJoinJob
make_job(const Turn *turn, const FlashJoinMessage *message)
{
	const FlashSegmentHeader *header = &turn->resident->header;
	const FlashLayout *layout = &turn->resident->layout;
	size_t code_size = flash_hash_size(&header->shape) - sizeof(FlashHash);
	size_t inbox_room = FLASH_MIN(message->params.wanted + SPARE_ROOM, MAX_INBOX_ROOM);
	size_t log_room = FLASH_MIN(message->count * inbox_room / 2 / turn->crews, INT32_MAX);

	return (FlashJoinJob){
		.rows_at = layout->rows,
		.cells_at = layout->cells,
		.pack_at = layout->pack,
		.params = message->params,
		.rows = header->rows,
		.row_size = (uint32_t) layout->row_size,
		.code_size = (uint32_t) code_size,
		.units =
			(uint32_t) (header->shape.kind == FLASH_DENSE ? message->params.width : code_size) /
			sizeof(cl_uint4),
		.cells = FLASH_MAX(header->cells, 1),
		.count = message->count,
		.stop_rows = (uint32_t) flash_round_up(header->rows / MAX_STOPS_DOWN + 1, STOP_ROWS),
		.log_room = (uint32_t) log_room + SPARE_NOTES + turn->side * turn->side,
		.inbox_room = (uint32_t) inbox_room,
	};
}

/* Returns the size of the working space.  All that comes before the heaps starts as zeros. */
static size_t
lay_out(const Turn *turn, FlashJoinSizes sizes)
{
	FlashJoinJob *job = turn->job;
	size_t count = job->count;
	size_t stops = flash_divide_up(count, turn->side) * (job->cells + job->rows / job->stop_rows);
	size_t total = sizeof(FlashJoinProgress);

	job->crowds_at = claim(&total, job->cells * sizeof(uint32_t));
	job->crews_at = claim(&total, turn->crews * sizeof(FlashJoinGroup));
	job->filed_at = claim(&total, count * sizeof(uint32_t));
	job->counts_at = claim(&total, count * sizeof(uint32_t));
	job->heaps_at = claim(&total, heaps_size(job));
	job->others_at = claim(&total, sizes.others + sizes.queries + sizes.passed + sizes.allowed);
	job->queries_at = job->others_at + sizes.others;
	job->passed_at = job->queries_at + sizes.queries;
	job->allowed_at = sizes.allowed > 0 ? job->passed_at + sizes.passed : 0;
	job->codes_at = claim(&total, (count + job->cells) * job->units * sizeof(cl_uint4));
	job->thresholds_at = claim(&total, count * sizeof(cl_float4));
	job->routes_at = claim(&total, count * sizeof(FlashProbeRound));
	job->scores_at = claim(&total, count * job->cells * sizeof(float));
	job->visitors_at = claim(&total, count * job->cells * sizeof(uint32_t));
	job->stops_at = claim(&total, stops * sizeof(FlashTileRun));
	job->logs_at = claim(&total, (size_t) turn->crews * job->log_room * sizeof(FlashJoinHit));
	job->inboxes_at = claim(&total, count * job->inbox_room * sizeof(FlashJoinCandidate));
	return total;
}

static void
launch(const Turn *turn, FlashKernel kernel, size_t groups, size_t times)
{
	FlashArgument arguments[] = {FLASH_ARGUMENT(turn->resident->buffer.memory),
								 FLASH_ARGUMENT(turn->work->memory),
								 FLASH_ARGUMENT(*turn->job),
								 {0}};

	flash_launch(turn->context, kernel, groups, times, arguments);
}

/* With an item for each seeker. */
static void
launch_for_queries(const Turn *turn, FlashKernel kernel, size_t times)
{
	launch(turn, kernel, flash_divide_up(turn->job->count, FLASH_WORK_GROUP_SIZE), times);
}

static void
launch_slice(const Turn *turn)
{
	FlashJoinJob *job = turn->job;
	double pace = turn->joiner->paces[job->params.kind];

	job->budget = (uint32_t) ((pace > 0 ? pace : FIRST_PACE) / job->units) + 1;
	turn->joiner->launched_at = flash_clock();
	launch(turn, tile_kernels[job->params.kind], turn->crews, 1);
	launch(turn, FLASH_KERNEL_JOIN_FILE, FILING_GROUPS, turn->crews);
	launch_for_queries(turn, FLASH_KERNEL_JOIN_SETTLE, 1);
	flash_context_flush(turn->context);
}

static void
launch_routing(const Turn *turn)
{
	const FlashJoinJob *job = turn->job;

	if (job->round == 0)
		launch(turn, FLASH_KERNEL_JOIN_FIRST_ROUTES,
			   flash_divide_up(job->count, FLASH_PROBE_QUERIES), 1);
	else
		launch_for_queries(turn, FLASH_KERNEL_JOIN_NEXT_ROUTES, 1);
	launch_for_queries(turn, FLASH_KERNEL_JOIN_VISITORS, job->cells / FLASH_TILE_LANES);
}

/* Starts the round's next lap.  Its last takes all that is left of cells of any size. */
static void
launch_lap(const Turn *turn)
{
	FlashJoinJob *job = turn->job;
	size_t first_lap =
		flash_round_up((size_t) job->params.wanted * FIRST_LAP_ROWS_PER_WANTED, turn->side);
	size_t end = job->lap_end > 0 ? (size_t) job->lap_end * LAP_GROWTH : first_lap;

	job->lap_start = job->lap_end;
	job->lap_end = job->round == 0 && end < job->rows / job->cells ? (uint32_t) end : job->rows;

	flash_buffer_clear(turn->context, turn->work,
					   job->lap_start == 0 ? job->crews_at : sizeof(FlashJoinProgress));
	if (job->lap_start == 0 && job->cells > 1)
		launch_routing(turn);
	launch(turn, FLASH_KERNEL_JOIN_STOPS, job->cells, 1);
	launch_slice(turn);
}

static void
start(const Turn *turn, const FlashConnection *connection)
{
	const FlashJoinMessage *message = (const FlashJoinMessage *) connection->body.data;
	size_t size = connection->message.size - sizeof(*message);
	FlashContext *context = turn->context;
	FlashJoinJob *job = turn->job;

	*job = make_job(turn, message);
	flash_buffer_reserve(context, turn->work,
						 lay_out(turn, flash_join_sizes(message, &turn->resident->header)));
	flash_buffer_clear(context, turn->work, job->heaps_at);
	flash_buffer_reserve(context, &context->pinned, size);
	if (context->error != CL_SUCCESS)
		return;
	flash_buffer_write(context, turn->work, job->others_at,
					   memcpy(context->pinned.host, message + 1, size), size);
	flash_context_wait(context);

	launch(turn, FLASH_KERNEL_JOIN_CODES,
		   flash_groups_for(context, ((size_t) job->count + job->cells) * job->units), 1);
	if (job->cells > 1)
		launch(turn, FLASH_KERNEL_JOIN_CENTRES, flash_divide_up(job->count, turn->side),
			   flash_divide_up(job->cells, turn->side));
	launch_for_queries(turn, FLASH_KERNEL_JOIN_SETTLE, 1);
	launch_lap(turn);
}

static void
reply(const Turn *turn, FlashConnection *connection)
{
	const FlashJoinJob *job = turn->job;
	FlashContext *context = turn->context;
	size_t size = job->heaps_at + heaps_size(job);
	size_t counts_size = job->count * sizeof(uint32_t);
	const uint32_t *counts;
	size_t candidates = 0;
	char *data;

	launch_for_queries(turn, FLASH_KERNEL_JOIN_SORT, 1);
	flash_buffer_reserve(context, &context->pinned, size);
	flash_buffer_read(context, turn->work, context->pinned.host, size);
	if (!flash_context_wait(context))
		return;

	counts = (const uint32_t *) (context->pinned.host + job->counts_at);
	for (size_t i = 0; i < job->count; i++)
		candidates += counts[i];
	data = flash_reply_data(connection, counts_size + candidates * sizeof(FlashJoinCandidate));
	if (data == NULL)
		return;
	memcpy(data, counts, counts_size);
	flash_concatenate_heaps((const FlashJoinCandidate *) (context->pinned.host + job->heaps_at),
							counts, job->count, job->params.wanted,
							(FlashJoinCandidate *) (data + counts_size));
	flash_reply(connection, counts_size + candidates * sizeof(FlashJoinCandidate), 0);
}

/* Learns from a slice in which a crew spent its whole budget. */
static void
set_pace(const Turn *turn)
{
	const FlashJoinJob *job = turn->job;
	double speedup = (double) SLICE / (double) (flash_clock() - turn->joiner->launched_at);

	turn->joiner->paces[job->params.kind] = fmin(speedup, MAX_SPEEDUP) * job->budget * job->units;
}

/* Follows a slice with another of its lap, with the next lap, or with the reply. */
static void
go_on(const Turn *turn, FlashConnection *connection)
{
	FlashJoinJob *job = turn->job;
	FlashJoinProgress progress;

	flash_buffer_read(turn->context, turn->work, &progress, sizeof(progress));
	if (!flash_context_wait(turn->context))
		return;
	if (progress.is_spent)
		set_pace(turn);

	if (progress.is_spent || progress.is_full || progress.has_leftovers)
	{
		flash_buffer_clear(turn->context, turn->work, offsetof(FlashJoinProgress, stops));
		launch_slice(turn);
	}
	else if (job->lap_end < job->rows)
		launch_lap(turn);
	else if (job->cells > 1 && ++job->round < FLASH_ROUNDS)
	{
		job->lap_end = 0;
		launch_lap(turn);
	}
	else
		reply(turn, connection);
}

void
flash_join_advance(FlashTask *task, FlashResidents *residents, FlashConnection *connection)
{
	FlashJoinTask *joiner = (FlashJoinTask *) task;
	const FlashJoinMessage *message = (const FlashJoinMessage *) connection->body.data;
	const FlashDeviceInfo *device = residents->context->device;
	uint32_t side = FLASH_TILE_SIDE(device->nvidia_capability);
	Turn turn = {.joiner = joiner,
				 .job = &joiner->job,
				 .work = &task->work,
				 .context = residents->context,
				 .resident = flash_residents_use(residents, message->name),
				 .side = side,
				 .crews = device->compute_units * (ROWS_PER_COMPUTE_UNIT / side)};

	if (turn.resident == NULL)
		flash_refuse(connection, FLASH_NOT_LOADED, "the segment is not on the device");
	else if (task->connection == NULL)
	{
		const char *fault =
			flash_validate_join(&connection->message, message, &turn.resident->header);

		if (fault != NULL)
			flash_refuse(connection, FLASH_INVALID, "a request is invalid: %s", fault);
		else
			start(&turn, connection);
	}
	else if (!device->is_gpu || !flash_context_is_busy(turn.context))
		go_on(&turn, connection);
}
