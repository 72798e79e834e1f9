/*
 * accumulate.cl
 *	  Scores the rows of a segment by its inverted lists, and lists the best for the check stage.
 *
 * The CPU leaves most postings unread, by a limit that falls from window to window.  A device reads
 * all of them at once, in the passes of structure/scan.cl.  core/inverted/terms.h defines a score.
 *
 * There is one dimension, in which the work-groups of several jobs follow one another.  A
 * work-group keeps the scores of one window of FLASH_DEVICE_WINDOW rows in local memory.
 */

#define LEVEL_MASK (FLASH_LEVELS - 1)

/* Covers the rounding in a key. */
#define KEY_ROUNDING 4e-6F

/* Terms are read in rounds of so many.  Two work-items find the ends of each one's postings. */
#define ROUND_TERMS (FLASH_WORK_GROUP_SIZE / 2)

static_assert(FLASH_LIST_WINDOW % FLASH_DEVICE_WINDOW == 0, "a window has one range of norms");

/* The postings that a round's terms have in the window. */
typedef struct Round
{
	uint ends[ROUND_TERMS][2];
	uint weights[ROUND_TERMS];
	ulong before[ROUND_TERMS]; /* the number that the earlier terms have */
} Round;

/* The position of a term's first posting of this row or a later one. */
static uint
seek_row(__global const uint *postings, FlashPostingRange term, uint row)
{
	while (term.start < term.end)
	{
		uint middle = term.start + (term.end - term.start) / 2;

		if (postings[middle] >> FLASH_LEVEL_BITS < row)
			term.start = middle + 1;
		else
			term.end = middle;
	}
	return term.start;
}

/* Returns the number of the postings.  The whole work-group must call this. */
FLASH_INLINE ulong
begin_round(__local Round *round, __global const uint *postings,
			__global const FlashPostingRange *terms, uint count, uint first_row,
			__local PrefixSums *sums)
{
	uint item = get_local_id(0);
	uint length = 0;
	ulong before;
	ulong total;

	if (item / 2 < count)
		round->ends[item / 2][item % 2] =
			seek_row(postings, terms[item / 2], first_row + item % 2 * FLASH_DEVICE_WINDOW);
	barrier(CLK_LOCAL_MEM_FENCE);

	if (item < count)
		length = sub_sat(round->ends[item][1], round->ends[item][0]);
	before = prefix_sum(length, &total, sums);
	if (item < count)
	{
		round->before[item] = before;
		round->weights[item] = terms[item].weight;
	}
	barrier(CLK_LOCAL_MEM_FENCE);
	return total;
}

/* The lengths of lists differ widely, so the work-items share the postings and not the terms. */
FLASH_INLINE void
add_postings(__local uint *scores, __local const Round *round, __global const uint *postings,
			 uint count, ulong total, bool has_weights)
{
	for (ulong first = get_local_id(0); first < total; first += LOADS * FLASH_WORK_GROUP_SIZE)
	{
		uint some[LOADS];
		uint weights[LOADS];

#pragma unroll
		for (uint i = 0; i < LOADS; i++)
		{
			ulong number = min(first + i * FLASH_WORK_GROUP_SIZE, total - 1);
			uint term = 0;

			for (uint left = count; left > 1; left -= left / 2)
				term += round->before[term + left / 2] <= number ? left / 2 : 0;
			some[i] = postings[round->ends[term][0] + (uint) (number - round->before[term])];
			weights[i] = round->weights[term];
		}

#pragma unroll
		for (uint i = 0; i < LOADS; i++)
		{
			uint level = some[i] & LEVEL_MASK;

			if (first + i * FLASH_WORK_GROUP_SIZE < total)
				atomic_add(&scores[(some[i] >> FLASH_LEVEL_BITS) % FLASH_DEVICE_WINDOW],
						   has_weights ? weights[i] * (level + 1) : level == weights[i]);
		}
	}
}

/* As flash_score_key() with all terms.  A vector's score is raised for FLASH_COSINE_ROUNDING. */
static float
scored_key(__global const FlashJob *job, uint score, float norm)
{
	FlashTerms terms = job->terms;
	long cosine = (long) score << (COSINE_BITS - FLASH_LEVEL_BITS - FLASH_TERM_WEIGHT_BITS);
	uint size = convert_uint_sat(norm);

	return compute_key(&terms,
					   job->has_weights
						   ? vector_dissimilarity(cosine + score)
						   : set_dissimilarity(job->keys, size, min(score, min(job->keys, size))),
					   norm);
}

static ulong
scored_rank(__global const FlashJob *job, __global const char *segment, uint row, uint score)
{
	return make_rank(scored_key(job, score, row_hash(job_row(job, segment, row))->norm), row);
}

static bool
is_allowed(__global const FlashJob *job, __global const char *segment, __global const char *input,
		   uint row)
{
	return row < job->rows &&
		   (job->allowed_at == 0 ||
			(AT(const uint, input, job->allowed_at)[row / 32] >> row % 32 & 1) != 0) &&
		   range_filter_row(job, segment, input, row);
}

/*
 * The rank of the best-scoring one of this work-item's rows, or ULONG_MAX.  The norms in a window
 * are nearly equal, so the scores alone choose a good sample.
 */
static ulong
sample_rank(__global const FlashJob *job, __global const char *segment, __global const char *input,
			__local const uint *scores, uint first_row)
{
	uint chosen = UINT_MAX;

	FOR_GROUP (i, FLASH_DEVICE_WINDOW)
	{
		if ((chosen == UINT_MAX || scores[i] > scores[chosen]) &&
			is_allowed(job, segment, input, first_row + i))
			chosen = i;
	}
	return chosen == UINT_MAX ? ULONG_MAX
							  : scored_rank(job, segment, first_row + chosen, scores[chosen]);
}

/* As flash_unmatched_key(): no row of a window that has no posting has a lesser key. */
static float
unmatched_key(__global const FlashJob *job, __global const char *segment, uint first_row)
{
	float2 norms = AT(const float2, segment, job->norm_ranges_at)[first_row / FLASH_LIST_WINDOW];
	float smallest = scored_key(job, 0, norms.x);

	if (job->terms.metric == FLASH_L2 && norms.x < norms.y)
		return smallest * (1 - KEY_ROUNDING);
	return FLASH_MIN(smallest, scored_key(job, 0, norms.y));
}

/* Lists this work-item's rows that rank within the threshold. */
static void
list_scored_rows(__global const FlashJob *job, __global const char *segment, __global char *input,
				 __global char *scratch, __local const uint *scores, uint first_row)
{
	ulong threshold = job_threshold(job, input);
	bool wants_unmatched =
		make_rank(unmatched_key(job, segment, first_row), first_row) <= threshold;

	FOR_GROUP (i, FLASH_DEVICE_WINDOW)
	{
		if ((scores[i] > 0 || wants_unmatched) && is_allowed(job, segment, input, first_row + i))
		{
			ulong rank = scored_rank(job, segment, first_row + i, scores[i]);

			if (rank <= threshold)
				list_unchecked(job, input, scratch, rank);
		}
	}
}

/* Either pass.  The sample has a work-group's job->samples most promising rows. */
KERNEL(FLASH_WORK_GROUP_SIZE)
accumulate(JOB_PARAMETERS, uint jobs, uint pass)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, pass);
	__global const uint *postings = AT(const uint, segment, job->postings_at);
	__global const FlashPostingRange *terms = AT(const FlashPostingRange, input, job->lookup_at);
	__local uint scores[FLASH_DEVICE_WINDOW];
	__local uint least_bids[FLASH_WORK_GROUP_SIZE];
	__local PrefixSums sums;
	__local Round round;
	uint first_row = (get_group_id(0) - job->passes[pass].first_group) * FLASH_DEVICE_WINDOW;
	ulong sampled = ULONG_MAX;

	FOR_GROUP (i, FLASH_DEVICE_WINDOW)
		scores[i] = 0;
	for (uint first = 0; first < job->list_terms; first += ROUND_TERMS)
	{
		uint count = min(job->list_terms - first, (uint) ROUND_TERMS);
		ulong total = begin_round(&round, postings, terms + first, count, first_row, &sums);

		add_postings(scores, &round, postings, count, total, job->has_weights);
		barrier(CLK_LOCAL_MEM_FENCE);
	}

	if (pass == FLASH_PASS_SAMPLE)
		sampled = sample_rank(job, segment, input, scores, first_row);
	else
		list_scored_rows(job, segment, input, scratch, scores, first_row);
	if (is_sampled(sampled, job->samples, least_bids) && sampled <= limit_rank(job))
		list_unchecked(job, input, scratch, sampled);
}
