/*
 * joiner.c
 *	  Lays out a join's working space, and launches its kernels round by round.
 */
#include "device/joiner.h"

#include <string.h>

#include "core/tiling.h"
#include "device/clock.h"
#include "device/validate.h"

/* Larger crews read fewer rows in all, but there must be enough of them to fill the device. */
#define CREWS_PER_COMPUTE_UNIT 2
#define MIN_CREW_SIZE 16

/* A launch's budget is doubled or halved until it takes about this long. */
#define SLICE (4 * FLASH_MILLISECOND)
#define FIRST_BUDGET 64
#define MAX_BUDGET (1U << 20)

static const FlashKernel tile_kernels[] = {
	[FLASH_DENSE] = FLASH_KERNEL_JOIN_DENSE,
	[FLASH_SPARSE] = FLASH_KERNEL_JOIN_SPARSE,
	[FLASH_SET] = FLASH_KERNEL_JOIN_SET,
};

static uint64_t
claim(size_t *total, size_t size)
{
	size_t start = *total;

	*total = flash_round_up(start + size, FLASH_CACHE_LINE);
	return start;
}

static size_t
crews_of(const FlashJoinJob *job)
{
	return flash_divide_up(job->count, job->crew_size);
}

static size_t
heaps_size(const FlashJoinJob *job)
{
	return (size_t) job->count * job->scope.wanted * sizeof(FlashFind);
}

/* The crews fill the device a whole number of times, so that no launch ends with a few alone. */
static uint32_t
crew_size(size_t count, const FlashDeviceInfo *device)
{
	size_t at_once = (size_t) device->compute_units * CREWS_PER_COMPUTE_UNIT;
	size_t crews = flash_round_up(flash_divide_up(count, FLASH_ITEMS), at_once);

	return (uint32_t) flash_round_up(flash_divide_up(count, crews), MIN_CREW_SIZE);
}

/* Returns the size of the working space. */
static size_t
plan_job(FlashJoinJob *job, const FlashJoinMessage *message, const FlashResident *resident,
		 const FlashDeviceInfo *device)
{
	const FlashSegmentHeader *header = &resident->header;
	FlashJoinSizes sizes = flash_join_sizes(message, header);
	size_t count = message->count;
	size_t code_size = flash_hash_size(&header->shape) - sizeof(FlashHash);
	size_t total = 0;

	*job = (FlashJoinJob){
		.rows_at = resident->layout.rows,
		.cells_at = resident->layout.cells,
		.pack_at = resident->layout.pack,
		.scope = message->scope,
		.rows = header->rows,
		.row_size = (uint32_t) resident->layout.row_size,
		.code_size = (uint32_t) code_size,
		.units = (uint32_t) (header->shape.kind == FLASH_DENSE ? message->scope.width : code_size) /
				 sizeof(cl_uint4),
		.cells = FLASH_MAX(header->cells, 1),
		.count = message->count,
		.crew_size = crew_size(count, device),
		.budget = FIRST_BUDGET,
	};

	claim(&total, sizeof(uint32_t));
	job->counts_at = claim(&total, count * sizeof(uint32_t));
	job->heaps_at = claim(&total, heaps_size(job));
	job->others_at = claim(&total, sizes.others + sizes.seekers + sizes.passed + sizes.allowed);
	job->seekers_at = job->others_at + sizes.others;
	job->passed_at = job->seekers_at + sizes.seekers;
	job->allowed_at = sizes.allowed > 0 ? job->passed_at + sizes.passed : 0;
	job->codes_at = claim(&total, count * job->units * sizeof(cl_uint4));
	job->scores_at = claim(&total, count * job->cells * sizeof(float));
	job->routes_at = claim(&total, count * sizeof(FlashRoute));
	job->crews_at = claim(&total, crews_of(job) * sizeof(FlashCrew));
	job->stops_at = claim(&total, crews_of(job) * job->cells * sizeof(FlashStop));
	job->pending_at = claim(&total, count * FLASH_MAX_PENDING * sizeof(FlashPending));
	return total;
}

static void
launch(const FlashJoiner *joiner, FlashContext *context, const FlashResident *resident,
	   FlashKernel kernel, size_t groups)
{
	FlashArgument arguments[] = {FLASH_ARGUMENT(resident->buffer.memory),
								 FLASH_ARGUMENT(joiner->task.work.memory),
								 FLASH_ARGUMENT(joiner->job),
								 {0}};

	flash_launch(context, kernel, groups, 1, arguments);
}

static void
start(FlashJoiner *joiner, FlashContext *context, const FlashResident *resident,
	  FlashConnection *connection)
{
	const FlashJoinMessage *message = (const FlashJoinMessage *) connection->body.data;
	const FlashJoinJob *job = &joiner->job;

	joiner->has_stops = false;
	flash_buffer_reserve(context, &joiner->task.work,
						 plan_job(&joiner->job, message, resident, context->device));
	flash_buffer_clear(context, &joiner->task.work, job->heaps_at);
	flash_buffer_write(context, &joiner->task.work, job->others_at, message + 1,
					   connection->message.size - sizeof(*message));

	launch(joiner, context, resident, FLASH_KERNEL_JOIN_CODES,
		   flash_groups_for(context, (size_t) job->count * job->units));
	if (job->cells > 1)
		launch(joiner, context, resident, FLASH_KERNEL_JOIN_CENTRES,
			   flash_groups_for(context, (size_t) job->count * job->cells / FLASH_SCORED_SEEKERS));
	flash_context_wait(context);
}

static void
run_slice(FlashJoiner *joiner, FlashContext *context, const FlashResident *resident)
{
	FlashJoinJob *job = &joiner->job;
	int64_t time = -flash_clock();
	uint32_t unfinished = 0;

	if (!joiner->has_stops)
	{
		if (job->cells > 1)
			launch(joiner, context, resident, FLASH_KERNEL_JOIN_ROUTES,
				   flash_groups_for(context, job->count));
		launch(joiner, context, resident, FLASH_KERNEL_JOIN_STOPS, crews_of(job));
	}
	flash_buffer_clear(context, &joiner->task.work, sizeof(unfinished));
	launch(joiner, context, resident, tile_kernels[job->scope.kind], crews_of(job));
	flash_buffer_read(context, &joiner->task.work, &unfinished, sizeof(unfinished));
	flash_context_wait(context);

	time += flash_clock();
	if (time > 2 * SLICE && joiner->has_stops)
		job->budget = FLASH_MAX(job->budget / 2, 1);
	else if (time < SLICE / 2 && unfinished > 0)
		job->budget = FLASH_MIN(job->budget * 2, MAX_BUDGET);
	joiner->has_stops = unfinished > 0;
	job->round += unfinished == 0;
}

static void
reply(const FlashJoiner *joiner, FlashContext *context, const FlashResident *resident)
{
	const FlashJoinJob *job = &joiner->job;
	size_t size = job->heaps_at + heaps_size(job);
	size_t counts_size = job->count * sizeof(uint32_t);
	const uint32_t *counts;
	size_t finds = 0;
	char *data;

	launch(joiner, context, resident, FLASH_KERNEL_JOIN_SORT,
		   flash_groups_for(context, job->count));
	flash_buffer_reserve(context, &context->pinned, size);
	flash_buffer_read(context, &joiner->task.work, context->pinned.host, size);
	if (!flash_context_wait(context))
		return;

	counts = (const uint32_t *) (context->pinned.host + job->counts_at);
	for (size_t i = 0; i < job->count; i++)
		finds += counts[i];
	data = flash_reply_data(joiner->task.connection, counts_size + finds * sizeof(FlashFind));
	if (data == NULL)
		return;
	memcpy(data, counts, counts_size);
	flash_close_up((const FlashFind *) (context->pinned.host + job->heaps_at), counts, job->count,
				   job->scope.wanted, (FlashFind *) (data + counts_size));
	flash_reply(joiner->task.connection, counts_size + finds * sizeof(FlashFind), 0);
}

void
flash_joiner_advance(FlashTask *task, FlashResidents *residents, FlashConnection *connection)
{
	FlashJoiner *joiner = (FlashJoiner *) task;
	const FlashJoinMessage *message = (const FlashJoinMessage *) connection->body.data;
	const FlashResident *resident = flash_residents_use(residents, message->name);
	FlashContext *context = residents->context;

	if (resident == NULL)
		flash_refuse(connection, FLASH_NOT_LOADED, "the segment is not on the device");
	else if (task->connection == NULL)
	{
		const char *fault = flash_validate_join(&connection->message, message, &resident->header);

		if (fault != NULL)
			flash_refuse(connection, FLASH_INVALID, "a request is invalid: %s", fault);
		else
			start(joiner, context, resident, connection);
	}
	else if (joiner->job.round < (joiner->job.cells > 1 ? FLASH_ROUNDS : 1))
		run_slice(joiner, context, resident);
	else
		reply(joiner, context, resident);
}
