/*
 * tile.cl
 *	  Scores the runs of a join's phase tile by tile, and merges the hits into the queries' heaps.
 *
 * A score is a hit unless it is below the inner product of its query's and its row's
 * FlashThreshold.  Hits are few, and the kernels that score only log them.  The slow and divergent
 * work on them is left to join_file, which has a work-item for each hit, and join_settle, which has
 * one for each query.  join_args.h explains the terms.
 */

typedef struct LocalMemory
{
	Stage stages[2];
	float4 thresholds[SIDE];
	float4 row_thresholds[SIDE]; /* .w has bit r set if OWN_ROW(r) may be found */
	uint queries[SIDE];
	uint first_row; /* the first that any of the queries may find */
	uint next_run;
	uint hits;
} LocalMemory;

#define REACHED_WORDS (2 * EIGHTS * EIGHTS / 32)

#define GROUP(number) (AT(FlashJoinGroup, work, job.groups_at) + (number))
#define LOG(number) (AT(FlashJoinHit, work, job.logs_at) + (ulong) job.log_room * (number))
#define QUEUE(number)                                                                              \
	(AT(FlashJoinCandidate, work, job.queues_at) + (ulong) job.queue_room * (number))
#define HEAP(number)                                                                               \
	(AT(FlashJoinCandidate, work, job.heaps_at) + (ulong) job.params.wanted * (number))

/* Each work-item loads one of a run's queries.  The last query is repeated to fill the tile. */
FLASH_INLINE void
load_queries(JOIN_PARAMETERS, __local LocalMemory *local_memory, FlashTileRun run)
{
	uint place = get_local_id(0);

	if (place < SIDE)
	{
		uint entry = run.first_entry + min(place, run.query_count - 1);
		uint number = job.cells > 1 ? CELL_QUERIES[entry] : entry;

		local_memory->queries[place] = number;
		local_memory->thresholds[place] = AT(const float4, work, job.thresholds_at)[number];
		atomic_min(&local_memory->first_row, QUERIES[number].first_row);
	}
}

/* Each work-item computes the threshold of one of a tile's rows. */
FLASH_INLINE void
load_row_thresholds(JOIN_PARAMETERS, uint kind, __local LocalMemory *local_memory, FlashTileRun run)
{
	uint place = get_local_id(0);
	uint row = min(run.first_row + place, run.end_row - 1);
	FlashJoinParams params = {kind};
	FlashThreshold threshold = flash_row_threshold(&params, ROW_HASH(row));
	bool is_usable =
		run.first_row + place < run.end_row &&
		(job.allowed_at == 0 || AT(const uint, work, job.allowed_at)[row / 32] >> row % 32 & 1);

	if (place < SIDE)
		local_memory->row_thresholds[place] =
			(float4) (threshold.by_norm, threshold.by_inverse_norm, threshold.fixed,
					  as_float((uint) is_usable << place / 8 % EIGHTS));
}

/*
 * Shifts in a bit that is set if the margin is negative.  NVIDIA's GPUs produce no negative NaN, so
 * there the sign bit will do.
 */
FLASH_INLINE uint
add_miss(uint misses, float margin)
{
#if FLASH_NVIDIA >= 80
	__asm__("shf.l.wrap.b32 %0, %1, %0, 1;" : "+r"(misses) : "r"(as_uint(margin)));
	return misses;
#else
	return misses << 1 | (margin < 0);
#endif
}

/* Sets EIGHTS bits for each of this work-item's queries, one for each row that is a hit. */
FLASH_INLINE void
test_scores(uint kind, __local const LocalMemory *local_memory, uint query_count,
			int scores[EIGHTS][EIGHTS][2], uint reached[REACHED_WORDS])
{
	float4 rows[EIGHTS];
	uint usable = 0;

#pragma unroll
	for (uint r = 0; r < EIGHTS; r++)
	{
		rows[r] = local_memory->row_thresholds[OWN_ROW(r)];
		usable |= as_uint(rows[r].w);
	}

#pragma unroll
	for (uint i = 0; i < 2 * EIGHTS; i++)
	{
		float4 own = local_memory->thresholds[OWN_QUERY(i)];
		uint misses = 0;

#pragma unroll
		for (int r = EIGHTS - 1; r >= 0; r--)
		{
			float margin = (float) scores[i / 2][r][i % 2];

			if (kind == FLASH_DENSE)
				margin = mad(-own.x, rows[r].x, mad(-own.y, rows[r].y, margin));
			misses = add_miss(misses, mad(-own.z, rows[r].z, margin));
		}
		if (OWN_QUERY(i) < query_count)
			reached[i * EIGHTS / 32] |= (usable & ~misses) << i * EIGHTS % 32;
	}
}

/* Selects with masks, because a variable index would move the scores from registers to memory. */
FLASH_INLINE int
pick_score(int scores[EIGHTS][2], uint row, uint side)
{
	int score = 0;

#pragma unroll
	for (uint r = 0; r < EIGHTS; r++)
		score |= scores[r][side] & -(int) (r == row);
	return score;
}

FLASH_INLINE void
log_hits(__global FlashJoinHit *log, uint kind, __local LocalMemory *local_memory, FlashTileRun run,
		 int scores[EIGHTS][EIGHTS][2])
{
	uint reached[REACHED_WORDS] = {0};
	uint count = 0;

	test_scores(kind, local_memory, run.query_count, scores, reached);
#pragma unroll
	for (uint word = 0; word < REACHED_WORDS; word++)
		count += popcount(reached[word]);
	if (count == 0)
		return;

	log += atomic_add(&local_memory->hits, count);
#pragma unroll
	for (uint i = 0; i < 2 * EIGHTS; i++)
	{
		uint bits = reached[i * EIGHTS / 32] >> i * EIGHTS % 32 & ((1U << EIGHTS) - 1);

#pragma unroll 1
		while (bits != 0)
		{
			uint r = 31 - clz(bits);

			*log++ = (FlashJoinHit){local_memory->queries[OWN_QUERY(i)], run.first_row + OWN_ROW(r),
									pick_score(scores[i / 2], r, i % 2)};
			bits ^= 1U << r;
		}
	}
}

/* Scores the first SIDE rows of a run against its queries. */
FLASH_INLINE void
run_tile(JOIN_PARAMETERS, uint kind, __local LocalMemory *local_memory, FlashTileRun run)
{
	int scores[EIGHTS][EIGHTS][2] = {{{0}}};
	Operands in = {.units = job.units,
				   .rows = ROW_CODE(run.first_row),
				   .row_units = job.row_size / sizeof(uint4),
				   .row_count = run.end_row - run.first_row,
				   .is_packed = kind == FLASH_DENSE && IS_PACKED,
				   .codes = AT(const uint4, work, job.codes_at),
				   .query_count = run.query_count};

#pragma unroll
	for (uint n = 0; n < FETCHES; n++)
		in.queries[n] = local_memory->queries[FETCHED(n)];
	fetch_stage(&in, 0);
	load_row_thresholds(segment, work, job, kind, local_memory, run);
	multiply_tile(kind, &in, local_memory->stages, scores);
	log_hits(LOG(get_group_id(0)), kind, local_memory, run, scores);
}

/*
 * Takes the next run if this one is done.  Once any log is full, no new runs are taken, so that the
 * launch ends soon.
 */
FLASH_INLINE FlashTileRun
next_run(JOIN_PARAMETERS, __local LocalMemory *local_memory, FlashTileRun run)
{
	bool is_over = run.first_row >= run.end_row;

	barrier(CLK_LOCAL_MEM_FENCE);
	if (get_local_id(0) == 0)
	{
		local_memory->first_row = UINT_MAX;
		local_memory->next_run = is_over && !*(volatile __global uint *) &JOIN_PROGRESS->is_full
									 ? atomic_inc(&JOIN_PROGRESS->taken)
									 : UINT_MAX;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	if (local_memory->next_run < JOIN_PROGRESS->runs)
		run = AT(const FlashTileRun, work, job.runs_at)[local_memory->next_run];
	return run;
}

/*
 * The body of join_dense, join_sparse and join_set.
 *
 * Each work-group takes runs from the phase's list until the list is empty, its log is full, or it
 * has scored job.budget tiles.  It saves its place for the next launch.  product.cl describes what
 * each work-item does within a tile.
 */
FLASH_INLINE void
process_runs(JOIN_PARAMETERS, uint kind, __local LocalMemory *local_memory)
{
	__global FlashJoinGroup *group = GROUP(get_group_id(0));
	FlashTileRun run = group->run;
	uint hits = group->has_leftovers ? group->hits : 0;
	uint max_hits = job.log_room - SIDE * SIDE;
	uint spent = 0;

	if (get_local_id(0) == 0)
		local_memory->hits = hits;
	barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

	while (spent < job.budget && hits <= max_hits)
	{
		run = next_run(segment, work, job, local_memory, run);
		if (run.first_row >= run.end_row)
			break;
		load_queries(segment, work, job, local_memory, run);
		barrier(CLK_LOCAL_MEM_FENCE);

		run.first_row = max(run.first_row, local_memory->first_row);
		while (run.first_row < run.end_row && spent < job.budget && hits <= max_hits)
		{
			run_tile(segment, work, job, kind, local_memory, run);
			barrier(CLK_LOCAL_MEM_FENCE);
			hits = local_memory->hits;
			run.first_row += SIDE;
			spent++;
		}
	}

	if (get_local_id(0) == 0)
	{
		*group = (FlashJoinGroup){run, hits, false};
		if (spent == job.budget)
			JOIN_PROGRESS->is_spent = true;
		if (hits > max_hits)
			JOIN_PROGRESS->is_full = true;
	}
}

KERNEL(FLASH_JOIN_GROUP_SIZE)
join_dense(JOIN_PARAMETERS)
{
	__local LocalMemory local_memory;

	process_runs(segment, work, job, FLASH_DENSE, &local_memory);
}

KERNEL(FLASH_JOIN_GROUP_SIZE)
join_sparse(JOIN_PARAMETERS)
{
	__local LocalMemory local_memory;

	process_runs(segment, work, job, FLASH_SPARSE, &local_memory);
}

KERNEL(FLASH_JOIN_GROUP_SIZE)
join_set(JOIN_PARAMETERS)
{
	__local LocalMemory local_memory;

	process_runs(segment, work, job, FLASH_SET, &local_memory);
}

/*
 * The first half of flash_tiling_offer(): computes a hit's key, and queues it if it is within the
 * limit.  Returns false if the queue is full, in which case the hit stays in its log.
 */
FLASH_INLINE bool
enqueue_hit(JOIN_PARAMETERS, FlashJoinHit hit)
{
	FlashJoinParams params = job.params;
	FlashTileQuery query = QUERIES[hit.query];
	FlashTerms estimating = flash_estimate_terms(&params, query.terms);
	FlashJoinCandidate candidate = {
		hit.row, flash_tiled_key(&params, &query.terms, hit.score, ROW_HASH(hit.row))};
	uint place;

	if (candidate.key > query.limit || hit.row == query.self || hit.row < query.first_row)
		return true;

	/* Rows that tie with the limit and lose would otherwise fill the queue again and again. */
	if (candidate.key == query.limit &&
		AT(const uint, work, job.counts_at)[hit.query] == params.wanted &&
		flash_join_heap_is_worse(candidate, *HEAP(hit.query)))
		return true;

	candidate.estimate = flash_tiled_key(&params, &estimating, hit.score, ROW_HASH(hit.row));
	place = atomic_inc(AT(uint, work, job.queued_at) + hit.query);
	if (place < job.queue_room)
		QUEUE(hit.query)[place] = candidate;
	return place < job.queue_room;
}

/*
 * Moves the hits from the logs to the queries' queues.
 *
 * Dimension 1 counts the logs, and the work-items of dimension 0 share the hits of one log.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_file(JOIN_PARAMETERS)
{
	__global FlashJoinGroup *group = GROUP(get_group_id(1));
	__global FlashJoinHit *log = LOG(get_group_id(1));
	uint hits = group->hits;

	FOR_LAUNCH (i, hits)
	{
		if (log[i].query == UINT_MAX || enqueue_hit(segment, work, job, log[i]))
			log[i].query = UINT_MAX;
		else
			group->has_leftovers = JOIN_PROGRESS->has_leftovers = true;
	}
}

/*
 * The second half of flash_tiling_offer(): merges each query's queue into its heap, and sets its
 * limit and threshold from the heap's top.  Each work-item takes one query.  In a checked join, it
 * does nothing until all queues have been checked.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_settle(JOIN_PARAMETERS)
{
	FlashJoinParams params = job.params;

	if (job.is_checked && JOIN_PROGRESS->checked < FLASH_ALL_SHARES(job))
		return;

	FOR_LAUNCH (i, job.count)
	{
		FlashTileQuery query = QUERIES[i];
		uint queued = min(AT(uint, work, job.queued_at)[i], job.queue_room);
		uint count = AT(uint, work, job.counts_at)[i];
		FlashThreshold threshold;

		for (uint n = 0; n < queued; n++)
			if (!(QUEUE(i)[n].key > query.limit))
				count = flash_join_heap_offer(HEAP(i), count, params.wanted, QUEUE(i)[n]);
		if (count == params.wanted)
			QUERIES[i].limit = query.limit = HEAP(i)->key;

		threshold = flash_tile_query_threshold(&params, &query.terms, query.limit);
		AT(float4, work, job.thresholds_at)
		[i] = (float4) (threshold.by_norm, threshold.by_inverse_norm, threshold.fixed, 0);
		AT(uint, work, job.counts_at)[i] = count;
		AT(uint, work, job.queued_at)[i] = 0;
	}
}

/* Sorts the heaps at the end of the join.  Each work-item takes one query. */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_sort(JOIN_PARAMETERS)
{
	FOR_LAUNCH (i, job.count)
		flash_join_heap_sort(HEAP(i), AT(const uint, work, job.counts_at)[i]);
}
