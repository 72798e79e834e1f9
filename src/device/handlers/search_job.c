/*
 * search_job.c
 *	  Chooses a search's kernels and passes, and lays it out in the shared buffers.
 */
#include "device/handlers/search_job.h"

#include <string.h>

#include "core/lsh/select.h"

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

static const void *
part_of(const FlashPendingSearch *search, FlashSearchPart part)
{
	return flash_search_part(message_of(search), &search->resident->header, part);
}

static size_t
part_size(const FlashPendingSearch *search, FlashSearchPart part)
{
	return flash_part_size(message_of(search), &search->resident->header, part);
}

/* The field that says where a part of the message is in the input. */
static uint64_t *
part_field(FlashJob *job, FlashSearchPart part)
{
	uint64_t *fields[FLASH_SEARCH_PARTS] = {
		[FLASH_PART_OPERAND] = &job->operand_at,
		[FLASH_PART_LOOKUP] = &job->lookup_at,
		[FLASH_PART_RANGE_FILTER] = &job->range_filter_at,
		[FLASH_PART_RANGES] = &job->ranges_at,
		[FLASH_PART_ALLOWED] = &job->allowed_at,
		[FLASH_PART_KEYS] = &job->keys_at,
		[FLASH_PART_SHARES] = &job->shares_at,
	};

	return fields[part];
}

static FlashJob
describe_job(const FlashPendingSearch *search)
{
	const FlashSearchMessage *request = message_of(search);
	const FlashRangeFilter *range_filter = part_of(search, FLASH_PART_RANGE_FILTER);
	const FlashResident *resident = search->resident;
	const FlashSegmentHeader *header = &resident->header;
	const FlashLayout *layout = &resident->layout;

	return (FlashJob){
		.rows_at = layout->rows,
		.blocks_at = layout->blocks,
		.token_rows_at = layout->token_rows,
		.tokens_at = layout->tokens,
		.reservoirs_at = layout->reservoirs,
		.entries_at = layout->entries,
		.postings_at = layout->postings,
		.norm_ranges_at = layout->norm_ranges,
		.columns_at = layout->columns,
		.column_size = resident->is_chunk ? flash_chunk_column_size(layout)
										  : layout->column_rows * FLASH_COLUMN_ROW_SIZE,
		.features_at = layout->features,
		.features_size = header->features.size,
		.first_rank = request->first_rank,
		.seed = header->shape.seed,
		.kind = header->shape.kind,
		.width = flash_dense_width(&header->shape),
		.rows = header->rows,
		.row_size = (uint32_t) layout->row_size,
		.block_size = (uint32_t) layout->block_size,
		.table_entries = (uint32_t) layout->table_entries,
		.tables = header->tables,
		.terms = request->terms,
		.fastscan = request->fastscan,
		.conditions = request->range_filter_size > 0 ? range_filter->count : 0,
		.ranges = request->ranges,
		.is_exact = request->is_exact,
		.wanted = request->wanted,
		.limit = request->limit + 0.0F, /* -0 would rank below 0 */
		.probes = request->probes,
		.shortlist = FLASH_MIN(request->shortlist, header->rows),
		.is_signatures_only = resident->is_signatures_only,
		.list_terms = request->list_terms,
		.is_checked = request->is_checked,
		.has_weights = flash_value_kind(&header->shape) == FLASH_SPARSE,
		.keys = request->keys,
		.rounding = request->rounding,
		.operand_size = request->operand_size,
		.tokens = (uint32_t) header->features.count,
		.token_centroids = header->token_centroids,
		.token_groups = request->token_groups,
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
	uint32_t least = search->kernel == FLASH_KERNEL_SCAN_CODES
						 ? FLASH_MAX(UNSAMPLED_BLOCKS, job->wanted / 4)
						 : FLASH_MAX(MIN_SAMPLE_BLOCKS, job->wanted);
	uint32_t step = FLASH_MAX(1, FLASH_MIN(blocks / least, MAX_SAMPLE_STEP));
	bool has_cells = flash_has_cells(&search->resident->header) && job->ranges > 1;

	return (FlashScanPass){blocks / step, has_cells ? 1 : step};
}

/* Sets the kernel of a scan, and returns the bytes that it reads of each block. */
static size_t
choose_scan_kernel(FlashPendingSearch *search)
{
	const FlashSegmentHeader *header = &search->resident->header;

	if (flash_family(&header->shape)->has_signatures || flash_has_bit_blocks(&header->shape))
	{
		search->kernel = flash_has_bit_blocks(&header->shape) ? FLASH_KERNEL_SCAN_BITS
															  : FLASH_KERNEL_SCAN_SIGNATURES;
		return search->job.block_size;
	}
	if (message_of(search)->has_grid_query)
	{
		search->kernel = FLASH_KERNEL_SCAN_GRID;
		return search->job.block_size;
	}
	if (search->job.token_groups > 0)
	{
		search->kernel = FLASH_KERNEL_SCAN_TOKENS;
		return FLASH_BLOCK_ROWS * sizeof(uint16_t) * header->features.count / header->rows;
	}
	if (message_of(search)->has_short_query)
	{
		search->kernel = FLASH_KERNEL_SCAN_SHORT_CODES;
		return flash_short_read_size(part_of(search, FLASH_PART_LOOKUP));
	}
	search->kernel = FLASH_KERNEL_SCAN_CODES;
	return FLASH_BLOCK_ROWS * (flash_has_only_features(header)
								   ? header->features.size / header->rows
								   : search->job.row_size);
}

static void
plan_scan(FlashPendingSearch *search)
{
	FlashJob *job = &search->job;
	size_t block_size = choose_scan_kernel(search);
	uint32_t blocks = flash_scan_blocks(part_of(search, FLASH_PART_RANGES), job->ranges);
	uint32_t unsampled =
		message_of(search)->is_limit_near ? NEAR_UNSAMPLED_BLOCKS : UNSAMPLED_BLOCKS;

	if (blocks > FLASH_MAX(unsampled, job->wanted / 2))
		job->passes[FLASH_PASS_SAMPLE] = plan_sample(search, blocks);
	job->passes[FLASH_PASS_FULL] = (FlashScanPass){blocks, 1};
	for (int pass = FLASH_PASS_SAMPLE; pass <= FLASH_PASS_FULL; pass++)
		search->read_sizes[pass] = job->passes[pass].blocks * block_size;
	search->listed = (size_t) blocks * FLASH_BLOCK_ROWS;
}

/* The rows are sorted by their norms, so a sample must come from every window. */
static void
plan_lists(FlashPendingSearch *search)
{
	const FlashPostingRange *terms = part_of(search, FLASH_PART_LOOKUP);
	FlashJob *job = &search->job;
	size_t postings = 0;

	for (uint32_t i = 0; i < job->list_terms; i++)
		postings += terms[i].end - terms[i].start;
	for (int pass = FLASH_PASS_SAMPLE; pass <= FLASH_PASS_FULL; pass++)
	{
		job->passes[pass].groups = flash_divide_up(job->rows, FLASH_DEVICE_WINDOW);
		search->read_sizes[pass] = postings * sizeof(uint32_t);
	}
	search->kernel = FLASH_KERNEL_ACCUMULATE;
	search->listed = job->rows;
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
	search->kernel = job->stripes > 0 ? FLASH_KERNEL_SELECT_LOSSY : FLASH_KERNEL_SELECT_COUNT;
	job->tallies = job->stripes > 0 ? job->stripes * FLASH_STRIPE_TALLIES
									: power_of_two_from(2 * search->listed);
	job->extents_at = flash_place(&sizes->scratch, extents * sizeof(FlashPlacedExtent));
	job->gathered_at = flash_place(&sizes->scratch, gathered * sizeof(uint32_t));
	job->tallies_at = flash_place(&sizes->scratch, job->tallies * sizeof(FlashTally));
}

void
flash_plan_job(FlashPendingSearch *search, FlashBufferSizes *sizes)
{
	FlashJob *job = &search->job;

	*job = describe_job(search);
	if (job->probes > 0)
		plan_probes(search, sizes);
	else if (flash_has_lists(&search->resident->header))
		plan_lists(search);
	else
		plan_scan(search);

	job->progress_at = flash_place(&sizes->input, sizeof(FlashJobProgress));
	for (FlashSearchPart part = 0; part < FLASH_SEARCH_PARTS; part++)
		*part_field(job, part) = flash_place(&sizes->input, part_size(search, part));
	if (job->is_checked)
		job->unchecked_at = flash_place(&sizes->scratch, search->listed * sizeof(uint64_t));
	job->ranks_at = flash_place(&sizes->scratch, search->listed * sizeof(uint64_t));
	job->bounds_at = flash_place(&sizes->scratch, search->listed * sizeof(float));
	job->outcome_at =
		flash_place(&sizes->output, sizeof(FlashOutcome) + job->wanted * sizeof(FlashCandidate));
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
		if (searches[i].kernel != FLASH_KERNEL_ACCUMULATE)
			pass->groups = flash_divide_up(pass->blocks, group_blocks);
		taken += pass->groups;

		/* Adjacent rows are often alike, so in a small scan the work-groups interleave blocks. */
		is_interleaved = pass->groups < CONTIGUOUS_GROUPS_PER_COMPUTE_UNIT * device->compute_units;
		pass->sub_group_pitch = is_interleaved ? pass->groups : 1;
		pass->group_pitch = is_interleaved ? 1 : FLASH_SUB_GROUPS;
	}
}

void
flash_plan_launches(FlashPendingSearch *searches, size_t count, const FlashDeviceInfo *device)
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

void
flash_write_job(const FlashPendingSearch *search, char *input, size_t n, size_t jobs_size)
{
	FlashJob *job = (FlashJob *) input + n;

	*job = search->job;
	job->progress_at += jobs_size;
	*(FlashJobProgress *) (input + job->progress_at) = (FlashJobProgress){.threshold = UINT64_MAX};
	for (FlashSearchPart part = 0; part < FLASH_SEARCH_PARTS; part++)
	{
		*part_field(job, part) += jobs_size;
		memcpy(input + *part_field(job, part), part_of(search, part), part_size(search, part));
	}
	if (message_of(search)->allowed_words == 0)
		job->allowed_at = 0;
}
