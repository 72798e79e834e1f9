/*
 * search.c
 *	  Gathers searches into a submission, launches their kernels, and replies.
 *
 * A scan runs the kernels of kernels/structure/scan.cl: an optional sampling pass that finds a
 * threshold, and then a full pass.  A search of inverted lists has the same two passes.  A probe of
 * LSH tables runs the kernels of kernels/lsh: probe, gather and select, and then refine.  The check
 * kernel follows each pass or probe if the rows have features, and the top-k kernel comes last.
 */
#include "device/handlers/search.h"

#include <stdlib.h>
#include <string.h>

#include "device/protocol/clock.h"
#include "device/server/validate.h"

/* The most scratch space for one submission, so that each is over in a short time. */
#define MAX_SCRATCH ((size_t) 256 << 20)

void
flash_submission_init(FlashSubmission *submission)
{
	submission->sizes = (FlashBufferSizes){0};
	submission->count = 0;
}

bool
flash_submission_add(FlashSubmission *submission, FlashResidents *residents,
					 FlashConnection *connection)
{
	const FlashSearchMessage *request = (const FlashSearchMessage *) connection->body.data;
	FlashPendingSearch search = {connection};
	FlashBufferSizes sizes = submission->sizes;
	size_t most = FLASH_MIN(MAX_SCRATCH, residents->context->device->largest_buffer);
	const char *fault;

	search.resident = flash_residents_use(residents, connection);
	if (search.resident == NULL)
		return true;

	fault = flash_validate_search(&connection->message, request, &search.resident->header);
	if (fault != NULL)
		flash_refuse_invalid(connection, fault);
	else if (search.resident->header.rows == 0 || (request->probes == 0 && request->ranges == 0))
		flash_reply(connection, 0, 1);
	else
	{
		flash_plan_job(&search, &sizes);
		if (submission->count == FLASH_MAX_JOBS || (submission->count > 0 && sizes.scratch > most))
			return false;
		submission->sizes = sizes;
		submission->searches[submission->count++] = search;
	}
	return true;
}

/* Jobs that compare equal share their launches. */
static int
compare_searches(const void *left, const void *right)
{
	const FlashPendingSearch *a = left;
	const FlashPendingSearch *b = right;

	if (a->resident != b->resident)
		return (uintptr_t) a->resident < (uintptr_t) b->resident ? -1 : 1;
	if (a->kernel != b->kernel)
		return a->kernel < b->kernel ? -1 : 1;
	return (a->job.is_checked != 0) - (b->job.is_checked != 0);
}

/* The number of jobs from 'first' on that share launches. */
static cl_uint
count_shared(const FlashSubmission *submission, cl_uint first)
{
	const FlashPendingSearch *searches = submission->searches + first;
	cl_uint count = 1;

	while (first + count < submission->count && compare_searches(searches, searches + count) == 0)
		count++;
	return count;
}

static size_t
jobs_size(const FlashSubmission *submission)
{
	return flash_round_up(submission->count * sizeof(FlashJob), FLASH_DEVICE_ALIGNMENT);
}

static void
launch_check(FlashContext *context, const FlashPendingSearch *searches, size_t count,
			 const FlashArgument *arguments)
{
	size_t listed = 0;
	size_t groups;

	if (count == 0 || !searches->job.is_checked)
		return;
	for (size_t i = 0; i < count; i++)
		listed = FLASH_MAX(listed, searches[i].listed);

	/* The jobs share the work-groups that fill the device. */
	groups = flash_groups_for(context, listed * FLASH_WORK_GROUP_SIZE * count);
	flash_launch(context, FLASH_KERNEL_CHECK, flash_divide_up(groups, count), count, arguments);
}

static void
launch_passes(FlashContext *context, const FlashPendingSearch *searches, cl_uint count,
			  const FlashArgument *shared)
{
	const FlashJob *last = &searches[count - 1].job;

	for (cl_uint pass = FLASH_PASS_SAMPLE; pass <= FLASH_PASS_FULL; pass++)
	{
		FlashArgument arguments[] = {shared[0],
									 shared[1],
									 shared[2],
									 shared[3],
									 shared[4],
									 FLASH_ARGUMENT(count),
									 FLASH_ARGUMENT(pass),
									 {0}};
		size_t groups = last->passes[pass].first_group + last->passes[pass].groups;
		FlashKernel kernel = searches->kernel;
		size_t size = 0;

		if (groups == 0)
			continue;
		if (kernel == FLASH_KERNEL_SCAN_SIGNATURES && pass == FLASH_PASS_SAMPLE)
			kernel = FLASH_KERNEL_SCAN_SAMPLE;
		for (size_t i = 0; i < count; i++)
			size += searches[i].read_sizes[pass];

		flash_launch_over(context, kernel, size, groups, 1, arguments);
		launch_check(context, searches, count, shared);
		if (pass == FLASH_PASS_SAMPLE)
			flash_launch(context, FLASH_KERNEL_SCAN_THRESHOLD, 1, count, shared);
	}
}

static void
launch_probes(FlashContext *context, const FlashPendingSearch *searches, size_t count,
			  const FlashArgument *arguments)
{
	size_t probes = 0;
	size_t extents = 0;
	size_t listed = 0;
	size_t selected = 0;

	for (const FlashPendingSearch *search = searches; search < searches + count; search++)
	{
		probes += (size_t) search->job.tables.count * search->job.probes;
		extents = FLASH_MAX(extents, (size_t) search->job.tables.count * search->job.probes);
		listed = FLASH_MAX(listed, search->listed);
		selected = FLASH_MAX(selected, FLASH_MIN(search->job.shortlist, search->listed));
	}

	flash_launch_over(context, FLASH_KERNEL_PROBE, probes * sizeof(FlashReservoir),
					  flash_groups_for(context, extents), count, arguments);
	flash_launch(context, FLASH_KERNEL_GATHER, flash_groups_for(context, listed), count, arguments);
	flash_launch(context, searches->kernel, flash_groups_for(context, listed), count, arguments);
	flash_launch(context, FLASH_KERNEL_SELECT_CUT, 1, count, arguments);
	flash_launch(context, FLASH_KERNEL_REFINE, flash_divide_up(selected, FLASH_SUB_GROUPS), count,
				 arguments);
	launch_check(context, searches, count, arguments);
}

static void
launch_shared(const FlashSubmission *submission, FlashContext *context, cl_uint first,
			  cl_uint count)
{
	const FlashPendingSearch *searches = submission->searches + first;
	FlashArgument arguments[] = {FLASH_ARGUMENT(searches->resident->buffer.memory),
								 FLASH_ARGUMENT(context->input.memory),
								 FLASH_ARGUMENT(context->scratch.memory),
								 FLASH_ARGUMENT(context->output.memory),
								 FLASH_ARGUMENT(first),
								 {0}};

	if (searches->job.probes > 0)
		launch_probes(context, searches, count, arguments);
	else
		launch_passes(context, searches, count, arguments);
	flash_launch(context, FLASH_KERNEL_TOPK, 1, count, arguments);
}

/* The output follows the input in the pinned buffer. */
static size_t
input_size(const FlashSubmission *submission)
{
	return jobs_size(submission) + submission->sizes.input;
}

void
flash_submission_start(FlashSubmission *submission, FlashContext *context)
{
	const FlashBufferSizes *sizes = &submission->sizes;
	size_t size = input_size(submission);

	flash_buffer_reserve(context, &context->input, size);
	flash_buffer_reserve(context, &context->scratch, sizes->scratch);
	flash_buffer_reserve(context, &context->output, sizes->output);
	flash_buffer_reserve(context, &context->pinned, size + sizes->output);
	if (context->error != CL_SUCCESS)
		return;

	submission->time = flash_clock();
	qsort(submission->searches, submission->count, sizeof(FlashPendingSearch), compare_searches);
	for (cl_uint first = 0, count; first < submission->count; first += count)
	{
		count = count_shared(submission, first);
		flash_plan_launches(submission->searches + first, count, context->device);
	}
	for (size_t i = 0; i < submission->count; i++)
		flash_write_job(&submission->searches[i], context->pinned.host, i, jobs_size(submission));

	flash_buffer_write(context, &context->input, 0, context->pinned.host, size);
	for (cl_uint first = 0, count; first < submission->count; first += count)
	{
		count = count_shared(submission, first);
		launch_shared(submission, context, first, count);
	}
	flash_buffer_read(context, &context->output, context->pinned.host + size, sizes->output);
	flash_context_start(context);
}

static size_t
reply_size(const FlashPendingSearch *search)
{
	return FLASH_MIN(search->outcome.count, search->job.wanted) * sizeof(FlashCandidate);
}

void
flash_submission_collect(FlashSubmission *submission, FlashContext *context)
{
	if (!flash_context_wait(context))
		return;
	submission->time = flash_clock() - submission->time;
	for (FlashPendingSearch *search = submission->searches;
		 search < submission->searches + submission->count; search++)
	{
		const FlashOutcome *outcome =
			(const FlashOutcome *) (context->pinned.host + input_size(submission) +
									search->job.outcome_at);
		void *data;

		search->outcome = *outcome;
		data = search->connection ? flash_reply_data(search->connection, reply_size(search)) : NULL;
		if (data != NULL)
			memcpy(data, outcome + 1, reply_size(search));
		else
			search->connection = NULL;
	}
}

void
flash_submission_reply(FlashSubmission *submission)
{
	for (FlashPendingSearch *search = submission->searches;
		 search < submission->searches + submission->count; search++)
	{
		if (search->connection == NULL)
			continue;
		search->connection->submission_time = submission->time;
		flash_reply(search->connection, reply_size(search), search->outcome.cut);
	}
	flash_submission_init(submission);
}
