/*
 * walk.c
 *	  Serves a request for random walks, in slices of a few milliseconds.
 *
 * The graph is checked and uploaded first.  Then the groups of start nodes are taken in rounds, as
 * many at a time as there is memory for their counters.
 */
#include "device/handlers/handler.h"

#include <string.h>

#include "device/protocol/clock.h"
#include "device/server/validate.h"
#include "device/protocol/walk_args.h"
#include "device/protocol/wire_walk.h"

/* The most memory for the counters of a round, unless a single group needs more. */
#define COUNTER_MEMORY ((size_t) 1 << 30)
#define COUNTER_SHARE_OF_BUFFER 8

#define SLICE_BYTES ((size_t) 8 << 20)

/* The visits that a walker makes in a launch are doubled or halved until it takes this long. */
#define SLICE (4 * FLASH_MILLISECOND)
#define FIRST_BUDGET 128
#define MAX_BUDGET (1U << 20)

/* The most groups in one round. */
#define MAX_ROUND_GROUPS 1024

/* The last four phases are repeated for each round. */
typedef enum Phase
{
	PHASE_CHECK,
	PHASE_UPLOAD,
	PHASE_WALK,
	PHASE_SELECT,
	PHASE_COLLECT,
	PHASE_DOWNLOAD
} Phase;

typedef struct WalkTask
{
	FlashTask task;
	FlashWalkJob job;
	Phase phase;
	size_t moved; /* the bytes that the phase has dealt with */

	uint32_t round_groups; /* in a full round */
	uint32_t work_groups;  /* of walkers, for each group */
	uint32_t groups_done;

	char *reply;
	size_t reply_size;

	/* As last read from the device. */
	struct
	{
		FlashWalkProgress progress;
		FlashWalkGroup groups[MAX_ROUND_GROUPS];
	} state;
} WalkTask;

static bool
is_shape(const FlashAliasShape *shape)
{
	return shape->rows <= 2U * FLASH_MAX_EDGES && shape->slots <= FLASH_MAX_EDGES &&
		   (shape->width == 1 || shape->width == FLASH_WEIGHTED_WIDTH);
}

/* The contents of the alias tables are checked later, in slices. */
static const char *
check_walk(const void *body, size_t size)
{
	const FlashWalkMessage *message = body;
	const FlashWalkTerms *terms = &message->terms;
	uint32_t nodes = terms->edges.rows;
	FlashWalkSizes sizes = flash_walk_sizes(terms);

	if (nodes == 0 || !is_shape(&terms->edges) ||
		(terms->starts.rows > 0 && !is_shape(&terms->starts)))
		return "its graph has an impossible shape";
	if (size != sizeof(*message) + sizes.group_ids + sizes.edges + sizes.starts)
		return FLASH_WRONG_SIZE;
	if (terms->walks == 0 || (terms->starts.rows == 0 && terms->walks % nodes != 0))
		return "its number of walks is impossible";
	if (message->groups == 0 ||
		(uint64_t) message->first_group + message->groups > FLASH_MAX(terms->starts.rows, 1))
		return "it asks for groups that it does not have";
	if (message->top == 0 || message->top > nodes ||
		(uint64_t) message->groups * message->top > UINT32_MAX)
		return "it wants an impossible number of nodes";
	return NULL;
}

/* Returns the size of the working space. */
static size_t
plan(WalkTask *walk, const FlashContext *context, const FlashWalkMessage *message)
{
	FlashWalkJob *job = &walk->job;
	FlashWalkSizes sizes = flash_walk_sizes(&message->terms);
	size_t nodes = message->terms.edges.rows;
	size_t memory =
		FLASH_MIN(COUNTER_MEMORY, context->device->largest_buffer / COUNTER_SHARE_OF_BUFFER);
	size_t at_once = flash_groups_for(context, UINT32_MAX);
	size_t groups = FLASH_MAX(memory / (nodes * sizeof(uint64_t)), 1);
	size_t total = 0;

	groups = FLASH_MIN(FLASH_MIN(groups, message->groups), FLASH_MIN(at_once, MAX_ROUND_GROUPS));
	walk->round_groups = (uint32_t) groups;
	walk->work_groups = (uint32_t) FLASH_MIN(
		at_once / groups, (message->terms.walks - 1) / FLASH_WORK_GROUP_SIZE + 1);

	*job = (FlashWalkJob){.terms = message->terms, .top = message->top};
	flash_place(&total, sizeof(walk->state));
	job->histograms_at = flash_place(&total, groups * FLASH_BYTE_VALUES * sizeof(uint32_t));
	job->lows_at = flash_place(&total, groups * nodes * sizeof(uint32_t));
	job->highs_at = flash_place(&total, groups * nodes * sizeof(uint32_t));
	job->walkers_at = flash_place(&total, groups * walk->work_groups * FLASH_WORK_GROUP_SIZE *
											  sizeof(FlashWalker));
	job->found_at = flash_place(&total, groups * job->top * sizeof(FlashVisits));
	job->group_ids_at = flash_place(&total, sizes.group_ids + sizes.edges + sizes.starts);
	job->edges_at = job->group_ids_at + sizes.group_ids;
	job->starts_at = job->edges_at + sizes.edges;
	return total;
}

static void
enter(WalkTask *walk, Phase phase)
{
	walk->phase = phase;
	walk->moved = 0;
}

static uint32_t
groups_in_round(const WalkTask *walk, const FlashWalkMessage *message)
{
	return FLASH_MIN(walk->round_groups, message->groups - walk->groups_done);
}

static size_t
state_size(uint32_t groups)
{
	return sizeof(FlashWalkProgress) + groups * sizeof(FlashWalkGroup);
}

static void
launch(const WalkTask *walk, FlashContext *context, FlashKernel kernel, size_t work_groups,
	   uint32_t groups)
{
	FlashArgument arguments[] = {
		FLASH_ARGUMENT(walk->task.work.memory), FLASH_ARGUMENT(walk->job), {0}};

	flash_launch(context, kernel, work_groups, groups, arguments);
}

/* For a kernel that goes through all the nodes of each group. */
static size_t
work_groups_for_nodes(const WalkTask *walk, const FlashContext *context, uint32_t groups)
{
	size_t nodes = (size_t) groups * walk->job.terms.edges.rows;

	return FLASH_MAX(flash_groups_for(context, nodes) / groups, 1);
}

static void
start(WalkTask *walk, FlashContext *context, FlashConnection *connection)
{
	const FlashWalkMessage *message = (const FlashWalkMessage *) connection->body.data;

	flash_buffer_reserve(context, &walk->task.work, plan(walk, context, message));
	flash_buffer_clear(context, &walk->task.work, walk->job.walkers_at);
	if (!flash_context_wait(context))
		return;

	walk->groups_done = 0;
	walk->reply_size = message->groups * sizeof(uint64_t);
	walk->reply =
		flash_reply_data(connection, walk->reply_size + (size_t) message->groups * message->top *
															sizeof(FlashVisits));
	enter(walk, PHASE_CHECK);
}

/* Checks the next slice of the alias tables of both the edges and the starts. */
static bool
check_slice(WalkTask *walk, const FlashWalkMessage *message)
{
	const FlashWalkTerms *terms = &message->terms;
	FlashWalkSizes sizes = flash_walk_sizes(terms);
	char *words = (char *) (message + 1) + sizes.group_ids;
	FlashAliasTable edges = {terms->edges, (uint32_t *) words};
	FlashAliasTable starts = {terms->starts, (uint32_t *) (words + sizes.edges)};
	size_t first = walk->moved / sizeof(uint32_t);
	size_t end = first + SLICE_BYTES / sizeof(uint32_t);

	for (size_t row = first; row < FLASH_MIN(end, starts.shape.rows); row++)
		if (flash_row_is_empty(&starts, row))
			return false;

	walk->moved += SLICE_BYTES;
	if (walk->moved >= FLASH_MAX(sizes.edges, sizes.starts))
		enter(walk, PHASE_UPLOAD);
	return flash_alias_table_is_valid(&edges, edges.shape.rows, first,
									  FLASH_MIN(end, sizes.edges / sizeof(uint32_t))) &&
		   (starts.shape.rows == 0 ||
			flash_alias_table_is_valid(&starts, edges.shape.rows, first,
									   FLASH_MIN(end, sizes.starts / sizeof(uint32_t))));
}

static void
begin_round(WalkTask *walk, const FlashWalkMessage *message)
{
	walk->job.first_group = message->first_group + walk->groups_done;
	walk->job.budget = FIRST_BUDGET;
	walk->job.is_resumed = false;
	enter(walk, PHASE_WALK);
}

static void
upload_slice(WalkTask *walk, FlashContext *context, const FlashConnection *connection)
{
	const FlashWalkMessage *message = (const FlashWalkMessage *) connection->body.data;
	size_t left = connection->message.size - sizeof(*message) - walk->moved;

	flash_buffer_write(context, &walk->task.work, walk->job.group_ids_at + walk->moved,
					   (const char *) (message + 1) + walk->moved, FLASH_MIN(left, SLICE_BYTES));
	flash_context_wait(context);
	walk->moved += SLICE_BYTES;
	if (left <= SLICE_BYTES)
		begin_round(walk, message);
}

static uint32_t
highest_byte(uint64_t value)
{
	return (63 - (uint32_t) __builtin_clzll(value | 1)) / 8;
}

/* No node has more visits than its group's total, so the radix select can skip higher bytes. */
static void
end_walks(WalkTask *walk, uint32_t groups)
{
	FlashWalkJob *job = &walk->job;
	uint64_t *totals = (uint64_t *) walk->reply + walk->groups_done;
	uint64_t most = 0;

	for (uint32_t i = 0; i < groups; i++)
	{
		const FlashWalkGroup *group = &walk->state.groups[i];

		totals[i] = (uint64_t) group->total_high << 32 | group->total_low;
		most = FLASH_MAX(most, totals[i]);
	}
	job->has_highs = most > UINT32_MAX;
	job->byte = FLASH_TIE_BYTES + highest_byte(most);
	enter(walk, job->top < job->terms.edges.rows ? PHASE_SELECT : PHASE_COLLECT);
}

static void
walk_slice(WalkTask *walk, FlashContext *context, uint32_t groups)
{
	FlashWalkJob *job = &walk->job;
	int64_t time = -flash_clock();

	flash_buffer_clear(context, &walk->task.work, state_size(job->is_resumed ? 0 : groups));
	launch(walk, context, FLASH_KERNEL_WALK, walk->work_groups, groups);
	flash_buffer_read(context, &walk->task.work, &walk->state, state_size(groups));
	flash_context_wait(context);

	time += flash_clock();
	if (time > 2 * SLICE)
		job->budget = FLASH_MAX(job->budget / 2, FIRST_BUDGET / 4);
	else if (time < SLICE / 2)
		job->budget = FLASH_MIN(job->budget * 2, MAX_BUDGET);
	job->is_resumed = true;
	if (!walk->state.progress.unfinished)
		end_walks(walk, groups);
}

static void
select_slice(WalkTask *walk, FlashContext *context, uint32_t groups)
{
	FlashWalkJob *job = &walk->job;

	launch(walk, context, FLASH_KERNEL_WALK_HISTOGRAM, work_groups_for_nodes(walk, context, groups),
		   groups);
	launch(walk, context, FLASH_KERNEL_WALK_THRESHOLD, 1, groups);
	flash_context_wait(context);

	if (job->byte == 0)
		enter(walk, PHASE_COLLECT);
	else if (job->byte == FLASH_TIE_BYTES)
		job->byte = highest_byte(job->terms.edges.rows - 1);
	else
		job->byte--;
}

static void
collect(WalkTask *walk, FlashContext *context, uint32_t groups)
{
	launch(walk, context, FLASH_KERNEL_WALK_COLLECT, work_groups_for_nodes(walk, context, groups),
		   groups);
	flash_buffer_read(context, &walk->task.work, &walk->state, state_size(0));
	flash_context_wait(context);
	enter(walk, PHASE_DOWNLOAD);
}

static void
download_slice(WalkTask *walk, FlashContext *context, FlashConnection *connection)
{
	const FlashWalkMessage *message = (const FlashWalkMessage *) connection->body.data;
	size_t left = walk->state.progress.found * sizeof(FlashVisits) - walk->moved;
	size_t size = FLASH_MIN(left, SLICE_BYTES);

	flash_buffer_read_at(context, &walk->task.work, walk->job.found_at + walk->moved,
						 walk->reply + walk->reply_size, size);
	walk->moved += size;
	walk->reply_size += size;
	if (!flash_context_wait(context) || size < left)
		return;

	walk->groups_done += groups_in_round(walk, message);
	if (walk->groups_done < message->groups)
		begin_round(walk, message);
	else
		flash_reply(connection, walk->reply_size, 0);
}

static void
advance_walk(FlashTask *task, FlashResidents *residents, FlashConnection *connection)
{
	const FlashWalkMessage *message = (const FlashWalkMessage *) connection->body.data;
	WalkTask *walk = (WalkTask *) task;
	FlashContext *context = residents->context;

	if (task->connection == NULL)
	{
		start(walk, context, connection);
		return;
	}

	switch (walk->phase)
	{
		case PHASE_CHECK:
			if (!check_slice(walk, message))
				flash_refuse_invalid(connection, "its walks would leave its graph");
			break;
		case PHASE_UPLOAD:
			upload_slice(walk, context, connection);
			break;
		case PHASE_WALK:
			walk_slice(walk, context, groups_in_round(walk, message));
			break;
		case PHASE_SELECT:
			select_slice(walk, context, groups_in_round(walk, message));
			break;
		case PHASE_COLLECT:
			collect(walk, context, groups_in_round(walk, message));
			break;
		case PHASE_DOWNLOAD:
			download_slice(walk, context, connection);
			break;
	}
}

const FlashHandler flash_walk_handler = {sizeof(FlashWalkMessage), check_walk,
										 .advance = advance_walk, .task_size = sizeof(WalkTask)};
