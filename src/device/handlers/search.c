/*
 * search.c
 *	  Lays out searches as jobs in the shared buffers, and launches their kernels.
 *
 * A scan runs the kernels of kernels/structure/scan.cl: an optional sampling pass that finds a
 * threshold, and then a full pass.  A probe of LSH tables runs those of kernels/lsh: probe, gather
 * and select, and then refine.  Both end with the top-k kernel.
 */
#include "device/handlers/search.h"

#include <stdlib.h>
#include <string.h>

#include "core/lsh/select.h"
#include "device/protocol/clock.h"
#include "device/server/validate.h"

/* The most scratch space for one submission, so that each is over in a short time. */
#define MAX_SCRATCH ((size_t) 256 << 20)

/*
 * A scan of at most this many blocks is not sampled, because listing all its rows is cheap.  The
 * second number is for a search that comes with a near limit, which lists few rows anyway.
 */
#define UNSAMPLED_BLOCKS 128
#define NEAR_UNSAMPLED_BLOCKS 16384

/* One block in this many is sampled, but at least as many as can be read in a launch's latency. */
#define MAX_SAMPLE_STEP 64
#define MIN_SAMPLE_BLOCKS 4096

/* More sampled rows give a tighter threshold, but take longer to select from. */
#define MIN_SAMPLES 512
#define SAMPLES_PER_WANTED 8

/* A small launch is spread over this many work-groups, because idle sub-groups help to refine. */
#define LEAST_GROUPS_PER_COMPUTE_UNIT 4
#define CONTIGUOUS_GROUPS_PER_COMPUTE_UNIT 64

static size_t
power_of_two_from(size_t n)
{
	return n <= 1 ? 1 : (size_t) 2 << flash_log2((uint32_t) (n - 1));
}

static const FlashSearchMessage *
message_of(const FlashPendingSearch *search)
{
	return (const FlashSearchMessage *) search->connection->body.data;
}

static FlashSearchParts
parts_of(const FlashPendingSearch *search)
{
	return flash_search_parts(message_of(search), &search->resident->header);
}

static FlashJob
describe_job(const FlashSearchMessage *request, const FlashResident *resident)
{
	const FlashSegmentHeader *header = &resident->header;
	const FlashLayout *layout = &resident->layout;

	return (FlashJob){
		.rows_at = layout->rows,
		.blocks_at = layout->blocks,
		.reservoirs_at = layout->reservoirs,
		.entries_at = layout->entries,
		.columns_at = layout->columns,
		.column_size = resident->is_chunk ? flash_chunk_column_size(layout)
										  : layout->column_rows * FLASH_COLUMN_ROW_SIZE,
		.first_rank = request->first_rank,
		.seed = header->shape.seed,
		.kind = header->shape.kind,
		.width = flash_dense_width(&header->shape),
		.rows = header->rows,
		.row_size = (uint32_t) layout->row_size,
		.block_size = header->cells > 0 ? (uint32_t) layout->block_size : 0,
		.table_entries = (uint32_t) layout->table_entries,
		.tables = header->tables,
		.terms = request->terms,
		.fastscan = request->fastscan,
		.conditions = request->range_filter_size > 0
						  ? flash_search_parts(request, header).range_filter->count
						  : 0,
		.ranges = request->ranges,
		.is_exact = request->is_exact,
		.wanted = request->wanted,
		.limit = request->limit + 0.0F, /* -0 would rank below 0 */
		.probes = request->probes,
		.shortlist = FLASH_MIN(request->shortlist, header->rows),
		.is_signatures_only = resident->is_signatures_only,
	};
}

/*
 * Cells come with the most promising first, so their first blocks are the sample.  Without cells,
 * the sample is spread over the whole scan.
 */
static FlashScanPass
plan_sample(const FlashPendingSearch *search, uint32_t blocks)
{
	const FlashJob *job = &search->job;
	uint32_t least = job->block_size > 0 ? FLASH_MAX(MIN_SAMPLE_BLOCKS, job->wanted)
										 : FLASH_MAX(UNSAMPLED_BLOCKS, job->wanted / 4);
	uint32_t step = FLASH_MAX(1, FLASH_MIN(blocks / least, MAX_SAMPLE_STEP));

	return (FlashScanPass){blocks / step, flash_has_cells(&search->resident->header) ? 1 : step};
}

static void
plan_scan(FlashPendingSearch *search)
{
	FlashJob *job = &search->job;
	uint32_t blocks = flash_scan_blocks(parts_of(search).ranges, job->ranges);
	uint32_t unsampled =
		message_of(search)->is_limit_near ? NEAR_UNSAMPLED_BLOCKS : UNSAMPLED_BLOCKS;

	if (blocks > FLASH_MAX(unsampled, job->wanted / 2))
		job->passes[FLASH_PASS_SAMPLE] = plan_sample(search, blocks);
	job->passes[FLASH_PASS_FULL] = (FlashScanPass){blocks, 1};
	search->listed = (size_t) blocks * FLASH_BLOCK_ROWS;
}

static void
plan_probes(FlashPendingSearch *search, FlashBufferSizes *sizes)
{
	FlashJob *job = &search->job;
	size_t extents = (size_t) job->tables.count * job->probes;
	size_t gathered = extents * job->tables.reservoir_size;

	search->listed = FLASH_MIN(gathered, job->rows);
	if (message_of(search)->selection == FLASH_SELECT_LOSSY)
		job->stripes = flash_lossy_stripes(job->shortlist);
	job->tallies = job->stripes > 0 ? job->stripes * FLASH_STRIPE_TALLIES
									: power_of_two_from(2 * search->listed);
	job->extents_at = flash_place(&sizes->scratch, extents * sizeof(FlashPlacedExtent));
	job->gathered_at = flash_place(&sizes->scratch, gathered * sizeof(uint32_t));
	job->tallies_at = flash_place(&sizes->scratch, job->tallies * sizeof(FlashTally));
}

static void
plan(FlashPendingSearch *search, FlashBufferSizes *sizes)
{
	FlashJob *job = &search->job;

	*job = describe_job(message_of(search), search->resident);
	if (job->probes > 0)
		plan_probes(search, sizes);
	else
		plan_scan(search);

	job->progress_at = flash_place(&sizes->input, sizeof(FlashJobProgress));
	job->operand_at = flash_place(&sizes->input, message_of(search)->operand_size);
	job->lookup_at =
		flash_place(&sizes->input, flash_lookup_size(&search->resident->header, job->probes));
	job->range_filter_at = flash_place(&sizes->input, message_of(search)->range_filter_size);
	job->ranges_at = flash_place(&sizes->input, job->ranges * sizeof(FlashScanRange));
	job->allowed_at =
		flash_place(&sizes->input, message_of(search)->allowed_words * sizeof(uint32_t));
	job->ranks_at = flash_place(&sizes->scratch, search->listed * sizeof(uint64_t));
	job->bounds_at = flash_place(&sizes->scratch, search->listed * sizeof(float));
	job->outcome_at =
		flash_place(&sizes->output, sizeof(FlashOutcome) + job->wanted * sizeof(FlashCandidate));
}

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
	FlashPendingSearch search = {connection};
	FlashBufferSizes sizes = submission->sizes;
	size_t most = FLASH_MIN(MAX_SCRATCH, residents->context->device->largest_buffer);
	const char *fault;

	search.resident = flash_residents_use(residents, connection);
	if (search.resident == NULL)
		return true;

	fault = flash_validate_search(&connection->message, connection->body.data,
								  &search.resident->header);
	if (fault != NULL)
		flash_refuse_invalid(connection, fault);
	else if (search.resident->header.rows == 0 ||
			 (message_of(&search)->probes == 0 && message_of(&search)->ranges == 0))
		flash_reply(connection, 0, 1);
	else
	{
		plan(&search, &sizes);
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
	return (a->job.probes > 0) + (a->job.stripes > 0) - (b->job.probes > 0) - (b->job.stripes > 0);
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
count_blocks(const FlashPendingSearch *searches, size_t count, uint32_t pass)
{
	size_t blocks = 0;

	for (size_t i = 0; i < count; i++)
		blocks += searches[i].job.passes[pass].blocks;
	return blocks;
}

/* Gives each job its work-groups in the launch of one pass. */
static void
assign_work_groups(FlashPendingSearch *searches, size_t count, uint32_t number,
				   const FlashDeviceInfo *device)
{
	size_t even = flash_divide_up(count_blocks(searches, count, number),
								  (size_t) device->compute_units * LEAST_GROUPS_PER_COMPUTE_UNIT);
	size_t group_blocks = FLASH_MAX(1, FLASH_MIN(even, FLASH_SUB_GROUPS));
	uint32_t taken = 0;

	for (size_t i = 0; i < count; i++)
	{
		FlashScanPass *pass = &searches[i].job.passes[number];
		bool is_interleaved;

		pass->first_group = taken;
		pass->groups = flash_divide_up(pass->blocks, group_blocks);
		taken += pass->groups;

		/* Adjacent rows are often alike, so in a small scan the work-groups interleave blocks. */
		is_interleaved = pass->groups < CONTIGUOUS_GROUPS_PER_COMPUTE_UNIT * device->compute_units;
		pass->sub_group_pitch = is_interleaved ? pass->groups : 1;
		pass->group_pitch = is_interleaved ? 1 : FLASH_SUB_GROUPS;
	}
}

static void
plan_launches(FlashPendingSearch *searches, size_t count, const FlashDeviceInfo *device)
{
	assign_work_groups(searches, count, FLASH_PASS_SAMPLE, device);
	assign_work_groups(searches, count, FLASH_PASS_FULL, device);
	for (size_t i = 0; i < count; i++)
	{
		FlashJob *job = &searches[i].job;
		size_t samples = FLASH_MAX(MIN_SAMPLES, (size_t) job->wanted * SAMPLES_PER_WANTED);
		size_t groups = FLASH_MAX(job->passes[FLASH_PASS_SAMPLE].groups, 1);

		job->samples =
			FLASH_MIN(power_of_two_from(flash_divide_up(samples, groups)), FLASH_WORK_GROUP_SIZE);
	}
}

static size_t
jobs_size(const FlashSubmission *submission)
{
	return flash_round_up(submission->count * sizeof(FlashJob), FLASH_DEVICE_ALIGNMENT);
}

/* Writes the jobs, and after them what each points to. */
static void
write_input(const FlashSubmission *submission, char *input)
{
	size_t start = jobs_size(submission);

	for (size_t i = 0; i < submission->count; i++)
	{
		const FlashPendingSearch *search = &submission->searches[i];
		const FlashSearchMessage *request = message_of(search);
		FlashSearchParts parts = parts_of(search);
		FlashJob *job = (FlashJob *) input + i;

		*job = search->job;
		job->progress_at += start;
		job->operand_at += start;
		job->lookup_at += start;
		job->range_filter_at += start;
		job->ranges_at += start;
		job->allowed_at = request->allowed_words > 0 ? job->allowed_at + start : 0;
		*(FlashJobProgress *) (input + job->progress_at) =
			(FlashJobProgress){.threshold = UINT64_MAX};
		memcpy(input + job->operand_at, parts.operand, request->operand_size);
		memcpy(input + job->lookup_at, parts.lookup,
			   flash_lookup_size(&search->resident->header, job->probes));
		memcpy(input + job->range_filter_at, parts.range_filter, request->range_filter_size);
		memcpy(input + job->ranges_at, parts.ranges, job->ranges * sizeof(FlashScanRange));
		memcpy(input + job->allowed_at, parts.allowed_words,
			   request->allowed_words * sizeof(uint32_t));
	}
}

static void
launch_scans(FlashContext *context, const FlashPendingSearch *searches, cl_uint count,
			 const FlashArgument *shared)
{
	static const FlashKernel with_signatures[] = {[FLASH_PASS_SAMPLE] = FLASH_KERNEL_SCAN_SAMPLE,
												  [FLASH_PASS_FULL] = FLASH_KERNEL_SCAN_SIGNATURES};
	const FlashJob *last = &searches[count - 1].job;
	size_t block_size =
		last->block_size > 0 ? last->block_size : (size_t) FLASH_BLOCK_ROWS * last->row_size;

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

		if (groups == 0)
			continue;
		flash_launch_over(context,
						  last->block_size > 0 ? with_signatures[pass] : FLASH_KERNEL_SCAN_CODES,
						  count_blocks(searches, count, pass) * block_size, groups, 1, arguments);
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
	flash_launch(context,
				 searches->job.stripes > 0 ? FLASH_KERNEL_SELECT_LOSSY : FLASH_KERNEL_SELECT_COUNT,
				 flash_groups_for(context, listed), count, arguments);
	flash_launch(context, FLASH_KERNEL_SELECT_CUT, 1, count, arguments);
	flash_launch(context, FLASH_KERNEL_REFINE, flash_divide_up(selected, FLASH_SUB_GROUPS), count,
				 arguments);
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
		launch_scans(context, searches, count, arguments);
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
		plan_launches(submission->searches + first, count, context->device);
	}
	write_input(submission, context->pinned.host);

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
