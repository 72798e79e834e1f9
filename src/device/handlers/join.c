/*
 * join.c
 *	  Lays out a join's working space, and launches its kernels.
 *
 * A join is served in slices of a few milliseconds, so that searches need not wait for its end.
 * join_args.h describes the rounds, phases, runs and hits.
 *
 * Checking a row takes far longer than scoring it, so a checked join may begin with a trial.  That
 * joins by codes alone, and checks only the best few rows of each query.  Their keys give a limit
 * that is close to the final one.  The join then starts again, and checks every row within that.
 */
#include "device/handlers/handler.h"

#include <stddef.h>
#include <string.h>

#include "core/join/tiling.h"
#include "device/protocol/clock.h"
#include "device/protocol/join_args.h"
#include "device/server/validate.h"

/* A compute unit has enough registers for the scores of tiles with this many rows in all. */
#define ROWS_PER_COMPUTE_UNIT 256

/* A run has more rows than RUN_ROWS only if a cell would otherwise be cut into too many. */
#define RUN_ROWS 1024
#define MAX_RUNS_PER_CELL 1024

/* A queue has room for a heap and some more, but is short enough to be merged quickly. */
#define SPARE_ROOM 246
#define MAX_QUEUE_ROOM 1280

/* All logs together have half the room of the queues, plus this for each, as they fill unevenly. */
#define SPARE_HITS 12288
#define ENQUEUE_GROUPS 8

/*
 * Until a query has a limit, every row is a hit.  So the first round starts with a short phase, and
 * each of its phases gives the next one a limit that few rows are within.
 */
#define FIRST_PHASE_ROWS_PER_WANTED 4
#define PHASE_GROWTH 8

/* A launch's budget is set so that it takes about this long. */
#define SLICE (4 * FLASH_MILLISECOND)
#define FIRST_RATE 256
#define MAX_SPEEDUP 4

typedef enum Stage
{
	TRIAL_SCORING,
	TRIAL_CHECKING,
	FINAL
} Stage;

typedef struct FlashJoinTask
{
	FlashTask task;
	FlashJoinJob job;
	Stage stage;
	int64_t launched_at; /* the slice that is under way */

	/* For each kind of value, the tiles times units that a work-group does in a slice, or 0. */
	double rates[FLASH_KINDS];
} FlashJoinTask;

/* What each step of a join works with. */
typedef struct Step
{
	const FlashJoinMessage *message;
	FlashJoinTask *state;
	FlashJoinJob *job;
	FlashBuffer *work;
	FlashContext *context;
	const FlashResident *resident;
	uint32_t side;
	uint32_t groups;
} Step;

static size_t
heaps_size(const FlashJoinJob *job)
{
	return (size_t) job->count * job->params.wanted * sizeof(FlashJoinCandidate);
}

/* The size of the heaps in the first stage. */
static uint32_t
first_wanted(const FlashJoinMessage *message)
{
	uint32_t trial_rows = message->is_checked ? FLASH_MIN(message->trial_rows, MAX_QUEUE_ROOM) : 0;

	return FLASH_MAX(trial_rows, message->params.wanted);
}

static uint32_t
queue_room(const FlashJoinMessage *message)
{
	return FLASH_MIN(first_wanted(message) + SPARE_ROOM, MAX_QUEUE_ROOM);
}

static bool
has_trial(const FlashJoinMessage *message)
{
	return first_wanted(message) > message->params.wanted;
}

static FlashJoinJob
make_job(const Step *step)
{
	const FlashJoinMessage *message = step->message;
	const FlashSegmentHeader *header = &step->resident->header;
	const FlashLayout *layout = &step->resident->layout;
	size_t code_size = flash_hash_size(&header->shape) - sizeof(FlashHash);
	size_t log_room =
		FLASH_MIN((size_t) message->count * queue_room(message) / 2 / step->groups, INT32_MAX);

	return (FlashJoinJob){
		.rows_at = layout->rows,
		.cells_at = layout->cells,
		.pack_at = layout->pack,
		.features_at = layout->features,
		.features_size = header->features.size,
		.other_features_size = message->features_size,
		.params = message->params,
		.rows = header->rows,
		.row_size = (uint32_t) layout->row_size,
		.code_size = (uint32_t) code_size,
		.units = (uint32_t) (flash_family(&header->shape)->has_symbols ? code_size
																	   : message->params.width) /
				 sizeof(cl_uint4),
		.cells = FLASH_MAX(header->cells, 1),
		.count = message->count,
		.run_rows = (uint32_t) flash_round_up(header->rows / MAX_RUNS_PER_CELL + 1, RUN_ROWS),
		.log_room = (uint32_t) log_room + SPARE_HITS + step->side * step->side,
		.queue_room = queue_room(message),
		.mean_features =
			(uint32_t) FLASH_MIN(header->features.count / header->rows, FLASH_MAX_CHECKED_FEATURES),
		.rounding = message->rounding,
	};
}

/* Returns the size of the working space.  All that comes before the heaps starts as zeros. */
static size_t
lay_out(const Step *step, FlashJoinSizes sizes)
{
	FlashJoinJob *job = step->job;
	size_t count = job->count;
	size_t runs = flash_divide_up(count, step->side) * (job->cells + job->rows / job->run_rows);
	size_t total = sizeof(FlashJoinProgress);

	job->cell_counts_at = flash_place(&total, job->cells * sizeof(uint32_t));
	job->groups_at = flash_place(&total, step->groups * sizeof(FlashJoinGroup));
	job->queued_at = flash_place(&total, count * sizeof(uint32_t));
	job->counts_at = flash_place(&total, count * sizeof(uint32_t));
	job->heaps_at = flash_place(&total, heaps_size(job));
	job->others_at = flash_place(&total, sizes.others + sizes.features + sizes.queries +
											 sizes.passed + sizes.allowed);
	job->other_features_at = job->others_at + sizes.others;
	job->queries_at = job->other_features_at + sizes.features;
	job->passed_at = job->queries_at + sizes.queries;
	job->allowed_at = sizes.allowed > 0 ? job->passed_at + sizes.passed : 0;
	job->codes_at = flash_place(&total, (count + job->cells) * job->units * sizeof(cl_uint4));
	job->thresholds_at = flash_place(&total, count * sizeof(cl_float4));
	job->plans_at = flash_place(&total, count * sizeof(FlashProbeRound));
	job->scores_at = flash_place(&total, count * job->cells * sizeof(float));
	job->cell_queries_at = flash_place(&total, count * job->cells * sizeof(uint32_t));
	job->runs_at = flash_place(&total, runs * sizeof(FlashTileRun));
	job->logs_at =
		flash_place(&total, (size_t) step->groups * job->log_room * sizeof(FlashJoinHit));
	job->queues_at = flash_place(&total, count * job->queue_room * sizeof(FlashJoinCandidate));
	return total;
}

static void
launch(const Step *step, FlashKernel kernel, size_t groups, size_t times)
{
	FlashArgument arguments[] = {FLASH_ARGUMENT(step->resident->buffer.memory),
								 FLASH_ARGUMENT(step->work->memory),
								 FLASH_ARGUMENT(*step->job),
								 {0}};

	flash_launch(step->context, kernel, groups, times, arguments);
}

/* Launches a kernel with a work-item for each query. */
static void
launch_for_queries(const Step *step, FlashKernel kernel, size_t times)
{
	launch(step, kernel, flash_divide_up(step->job->count, FLASH_WORK_GROUP_SIZE), times);
}

/* Checks as many queues as fit in a slice, and merges all into the heaps if none is left. */
static void
launch_merge(const Step *step)
{
	const FlashJoinJob *job = step->job;

	if (job->is_checked)
		launch(step, flash_device_kind(job->params.kind)->join_check_kernel,
			   flash_groups_for(step->context,
								(size_t) FLASH_ALL_SHARES(*job) * FLASH_WORK_GROUP_SIZE),
			   1);
	launch_for_queries(step, FLASH_KERNEL_JOIN_SETTLE, 1);
	flash_context_flush(step->context);
}

/* Scores as many tiles as fit in a slice, and merges their hits into the heaps. */
static void
launch_slice(const Step *step)
{
	FlashJoinJob *job = step->job;
	double rate = step->state->rates[job->params.kind];

	job->budget = (uint32_t) ((rate > 0 ? rate : FIRST_RATE) / job->units) + 1;
	step->state->launched_at = flash_clock();
	launch(step, flash_device_kind(job->params.kind)->join_kernel, step->groups, 1);
	launch(step, FLASH_KERNEL_JOIN_FILE, ENQUEUE_GROUPS, step->groups);
	launch_merge(step);
}

/* Plans each query's round, and lists the queries that probe each cell. */
static void
launch_probe(const Step *step)
{
	const FlashJoinJob *job = step->job;

	if (job->round == 0)
		launch(step, FLASH_KERNEL_JOIN_FIRST_ROUTES,
			   flash_divide_up(job->count, FLASH_PROBE_QUERIES), 1);
	else
		launch_for_queries(step, FLASH_KERNEL_JOIN_NEXT_ROUTES, 1);
	launch_for_queries(step, FLASH_KERNEL_JOIN_VISITORS, job->cells / FLASH_TILE_LANES);
}

/* Starts the round's next phase.  The last phase takes all remaining rows of every cell. */
static void
launch_phase(const Step *step)
{
	FlashJoinJob *job = step->job;
	size_t first_phase =
		flash_round_up((size_t) job->params.wanted * FIRST_PHASE_ROWS_PER_WANTED, step->side);
	size_t end = job->phase_end > 0 ? (size_t) job->phase_end * PHASE_GROWTH : first_phase;
	bool needs_limits =
		job->round == 0 && !(step->state->stage == FINAL && has_trial(step->message));

	job->phase_start = job->phase_end;
	job->phase_end = needs_limits && end < job->rows / job->cells ? (uint32_t) end : job->rows;

	flash_buffer_clear(step->context, step->work,
					   job->phase_start == 0 ? job->groups_at : sizeof(FlashJoinProgress));
	if (job->phase_start == 0 && job->cells > 1)
		launch_probe(step);
	launch(step, FLASH_KERNEL_JOIN_STOPS, job->cells, 1);
	launch_slice(step);
}

/* Copies a range of what follows the FlashJoinMessage to its place in the working space. */
static bool
upload(const Step *step, size_t place, size_t size)
{
	FlashContext *context = step->context;
	const char *source = (const char *) (step->message + 1) + (place - step->job->others_at);

	flash_buffer_reserve(context, &context->pinned, size);
	if (context->error == CL_SUCCESS)
		flash_buffer_write(context, step->work, place, memcpy(context->pinned.host, source, size),
						   size);
	return flash_context_wait(context);
}

static void
start(const Step *step, const FlashConnection *connection)
{
	const FlashJoinMessage *message = step->message;
	FlashContext *context = step->context;
	FlashJoinJob *job = step->job;

	*job = make_job(step);
	job->params.wanted = first_wanted(message);
	step->state->stage = has_trial(message) ? TRIAL_SCORING : FINAL;
	flash_buffer_reserve(context, step->work,
						 lay_out(step, flash_join_sizes(message, &step->resident->header)));
	flash_buffer_clear(context, step->work, job->heaps_at);
	if (!upload(step, job->others_at, connection->message.size - sizeof(*message)))
		return;

	launch(step, FLASH_KERNEL_JOIN_CODES,
		   flash_groups_for(context, ((size_t) job->count + job->cells) * job->units), 1);
	if (job->cells > 1)
		launch(step, FLASH_KERNEL_JOIN_CENTRES, flash_divide_up(job->count, step->side),
			   flash_divide_up(job->cells, step->side));
	launch_for_queries(step, FLASH_KERNEL_JOIN_SETTLE, 1);
	job->is_checked = message->is_checked && !has_trial(message);
	launch_phase(step);
}

/* Lets the heaps serve as queues, and the queues, which are empty, as heaps. */
static void
swap_heaps_and_queues(FlashJoinJob *job, uint32_t room)
{
	FlashJoinJob before = *job;

	job->heaps_at = before.queues_at;
	job->counts_at = before.queued_at;
	job->queues_at = before.heaps_at;
	job->queued_at = before.counts_at;
	job->queue_room = room;
}

/* Checks the rows that the trial has found.  Merging them then sets the queries' limits. */
static void
check_trial(const Step *step)
{
	FlashJoinJob *job = step->job;

	/* The codes alone have lowered the limits too far. */
	if (!upload(step, job->queries_at, job->count * sizeof(FlashTileQuery)))
		return;

	step->state->stage = TRIAL_CHECKING;
	swap_heaps_and_queues(job, job->params.wanted);
	job->params.wanted = step->message->params.wanted;
	job->is_checked = true;
	flash_buffer_clear(step->context, step->work, sizeof(FlashJoinProgress));
	launch_merge(step);
}

/* Starts again with empty heaps, and keeps only the limits. */
static void
end_trial(const Step *step)
{
	FlashJoinJob *job = step->job;

	step->state->stage = FINAL;
	swap_heaps_and_queues(job, queue_room(step->message));
	job->round = job->phase_end = 0;
	flash_buffer_clear(step->context, step->work, job->heaps_at);
	launch_phase(step);
}

static void
reply(const Step *step, FlashConnection *connection)
{
	const FlashJoinJob *job = step->job;
	FlashContext *context = step->context;
	size_t size = job->heaps_at + heaps_size(job);
	size_t counts_size = job->count * sizeof(uint32_t);
	const uint32_t *counts;
	size_t candidates = 0;
	char *data;

	launch_for_queries(step, FLASH_KERNEL_JOIN_SORT, 1);
	flash_buffer_reserve(context, &context->pinned, size);
	flash_buffer_read(context, step->work, context->pinned.host, size);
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

/* Learns the device's speed from a slice in which a work-group used up its budget. */
static void
update_rate(const Step *step)
{
	const FlashJoinJob *job = step->job;
	double speedup = (double) SLICE / (double) (flash_clock() - step->state->launched_at);

	step->state->rates[job->params.kind] = fmin(speedup, MAX_SPEEDUP) * job->budget * job->units;
}

/* Follows a slice with another one, with the next phase, round or stage, or with the reply. */
static void
proceed(const Step *step, FlashConnection *connection)
{
	FlashJoinJob *job = step->job;
	FlashJoinProgress progress;

	flash_buffer_read(step->context, step->work, &progress, sizeof(progress));
	if (!flash_context_wait(step->context))
		return;
	if (job->is_checked && progress.checked > 0 && progress.checked < FLASH_ALL_SHARES(*job))
	{
		launch_merge(step);
		return;
	}
	if (progress.is_spent)
		update_rate(step);

	if (progress.is_spent || progress.is_full || progress.has_leftovers)
	{
		flash_buffer_clear(step->context, step->work, offsetof(FlashJoinProgress, runs));
		launch_slice(step);
	}
	else if (step->state->stage == TRIAL_CHECKING)
		end_trial(step);
	else if (job->phase_end < job->rows)
		launch_phase(step);
	else if (job->cells > 1 && ++job->round < FLASH_ROUNDS)
	{
		job->phase_end = 0;
		launch_phase(step);
	}
	else if (step->state->stage == TRIAL_SCORING)
		check_trial(step);
	else
		reply(step, connection);
}

/* Starts a join or continues it.  Does not wait for a GPU to finish a slice. */
static void
advance_join(FlashTask *task, FlashResidents *residents, FlashConnection *connection)
{
	FlashJoinTask *state = (FlashJoinTask *) task;
	const FlashJoinMessage *message = (const FlashJoinMessage *) connection->body.data;
	const FlashDeviceInfo *device = residents->context->device;
	uint32_t side = FLASH_TILE_SIDE(device->nvidia_capability);
	Step step = {.message = message,
				 .state = state,
				 .job = &state->job,
				 .work = &task->work,
				 .context = residents->context,
				 .resident = flash_residents_use(residents, connection),
				 .side = side,
				 .groups = device->compute_units * (ROWS_PER_COMPUTE_UNIT / side)};

	if (step.resident == NULL)
		return;
	if (task->connection == NULL)
	{
		const char *fault =
			step.resident->is_signatures_only
				? "a join needs the rows' codes"
				: flash_validate_join(&connection->message, message, &step.resident->header);

		if (fault != NULL)
			flash_refuse_invalid(connection, fault);
		else
			start(&step, connection);
	}
	else if (!device->is_gpu || !flash_context_is_busy(step.context))
		proceed(&step, connection);
}

const FlashHandler flash_join_handler = {sizeof(FlashJoinMessage), flash_check_name,
										 .advance = advance_join,
										 .task_size = sizeof(FlashJoinTask)};
