/*
 * tile.cl
 *	  Takes crews through a lap's stops, a tile at a time, and turns their notes into finds.
 *
 * Few scores clear their hurdles, and a crew only notes those.  The slow and divergent work on them
 * is left to kernels that have an item for each note, and then for each seeker.
 */

typedef struct LocalMemory
{
	Stage stages[2];
	float4 thresholds[SIDE];
	float4 row_thresholds[SIDE]; /* the last part has bit r of OWN_ROW(r), if it may be found */
	uint visitors[SIDE];
	uint first_row; /* that any of them can find */
	uint next_stop;
	uint notes;
} LocalMemory;

#define CLEARED_WORDS (2 * EIGHTS * EIGHTS / 32)

#define CREW(number) (AT(FlashJoinGroup, work, job.crews_at) + (number))
#define LOG(number) (AT(FlashJoinHit, work, job.logs_at) + (ulong) job.log_room * (number))
#define INBOX(number)                                                                              \
	(AT(FlashJoinCandidate, work, job.inboxes_at) + (ulong) job.inbox_room * (number))
#define HEAP(number)                                                                               \
	(AT(FlashJoinCandidate, work, job.heaps_at) + (ulong) job.params.wanted * (number))

/* Each item brings in one of a stop's visitors.  The last stands in for those that are missing. */
FLASH_INLINE void
meet_visitors(JOIN_PARAMETERS, __local LocalMemory *local_memory, FlashTileRun stop)
{
	uint place = get_local_id(0);

	if (place < SIDE)
	{
		uint visitor = stop.first_visitor + min(place, stop.visitors - 1);
		uint number = job.cells > 1 ? VISITORS[visitor] : visitor;

		local_memory->visitors[place] = number;
		local_memory->thresholds[place] = AT(const float4, work, job.thresholds_at)[number];
		atomic_min(&local_memory->first_row, QUERIES[number].first_row);
	}
}

/* Each item sets the hurdle of one of a tile's rows. */
FLASH_INLINE void
meet_rows(JOIN_PARAMETERS, uint kind, __local LocalMemory *local_memory, FlashTileRun stop)
{
	uint place = get_local_id(0);
	uint row = min(stop.first_row + place, stop.end_row - 1);
	FlashJoinParams params = {kind};
	FlashThreshold threshold = flash_row_threshold(&params, ROW_HASH(row));
	bool is_usable =
		stop.first_row + place < stop.end_row &&
		(job.allowed_at == 0 || AT(const uint, work, job.allowed_at)[row / 32] >> row % 32 & 1);

	if (place < SIDE)
		local_memory->row_thresholds[place] =
			(float4) (threshold.heavy, threshold.light, threshold.plain,
					  as_float((uint) is_usable << place / 8 % EIGHTS));
}

/* Shifts in a bit that is set if a margin is negative.  On NVIDIA's GPUs no result is -NaN. */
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

/* Sets EIGHTS bits for each of this item's seekers: those of the rows that clear its hurdle. */
FLASH_INLINE void
test_scores(uint kind, __local const LocalMemory *local_memory, uint visitors,
			int scores[EIGHTS][EIGHTS][2], uint cleared[CLEARED_WORDS])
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
		if (OWN_QUERY(i) < visitors)
			cleared[i * EIGHTS / 32] |= (usable & ~misses) << i * EIGHTS % 32;
	}
}

/* Picking a score by its index would move all of them from registers to memory. */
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
note_scores(__global FlashJoinHit *log, uint kind, __local LocalMemory *local_memory,
			FlashTileRun stop, int scores[EIGHTS][EIGHTS][2])
{
	uint cleared[CLEARED_WORDS] = {0};
	uint count = 0;

	test_scores(kind, local_memory, stop.visitors, scores, cleared);
#pragma unroll
	for (uint word = 0; word < CLEARED_WORDS; word++)
		count += popcount(cleared[word]);
	if (count == 0)
		return;

	log += atomic_add(&local_memory->notes, count);
#pragma unroll
	for (uint i = 0; i < 2 * EIGHTS; i++)
	{
		uint bits = cleared[i * EIGHTS / 32] >> i * EIGHTS % 32 & ((1U << EIGHTS) - 1);

#pragma unroll 1
		while (bits != 0)
		{
			uint r = 31 - clz(bits);

			*log++ =
				(FlashJoinHit){local_memory->visitors[OWN_QUERY(i)], stop.first_row + OWN_ROW(r),
							   pick_score(scores[i / 2], r, i % 2)};
			bits ^= 1U << r;
		}
	}
}

/* Scores the first rows of a stop against its visitors. */
FLASH_INLINE void
run_tile(JOIN_PARAMETERS, uint kind, __local LocalMemory *local_memory, FlashTileRun stop)
{
	int scores[EIGHTS][EIGHTS][2] = {{{0}}};
	Operands in = {.units = job.units,
				   .rows = ROW_CODE(stop.first_row),
				   .row_units = job.row_size / sizeof(uint4),
				   .row_count = stop.end_row - stop.first_row,
				   .is_packed = kind == FLASH_DENSE && IS_PACKED,
				   .codes = AT(const uint4, work, job.codes_at),
				   .query_count = stop.visitors};

#pragma unroll
	for (uint n = 0; n < FETCHES; n++)
		in.queries[n] = local_memory->visitors[FETCHED(n)];
	fetch_stage(&in, 0);
	meet_rows(segment, work, job, kind, local_memory, stop);
	multiply_tile(kind, &in, local_memory->stages, scores);
	note_scores(LOG(get_group_id(0)), kind, local_memory, stop, scores);
}

/* Gives a crew its next stop, if it needs one.  Once any log is full, the launch is to end soon. */
FLASH_INLINE FlashTileRun
next_stop(JOIN_PARAMETERS, __local LocalMemory *local_memory, FlashTileRun stop)
{
	bool is_over = stop.first_row >= stop.end_row;

	barrier(CLK_LOCAL_MEM_FENCE);
	if (get_local_id(0) == 0)
	{
		local_memory->first_row = UINT_MAX;
		local_memory->next_stop = is_over && !*(volatile __global uint *) &JOIN_PROGRESS->is_full
									  ? atomic_inc(&JOIN_PROGRESS->taken)
									  : UINT_MAX;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	if (local_memory->next_stop < JOIN_PROGRESS->stops)
		stop = AT(const FlashTileRun, work, job.stops_at)[local_memory->next_stop];
	return stop;
}

FLASH_INLINE void
travel(JOIN_PARAMETERS, uint kind, __local LocalMemory *local_memory)
{
	__global FlashJoinGroup *crew = CREW(get_group_id(0));
	FlashTileRun stop = crew->stop;
	uint notes = crew->has_leftovers ? crew->notes : 0;
	uint most_notes = job.log_room - SIDE * SIDE;
	uint spent = 0;

	if (get_local_id(0) == 0)
		local_memory->notes = notes;
	barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

	while (spent < job.budget && notes <= most_notes)
	{
		stop = next_stop(segment, work, job, local_memory, stop);
		if (stop.first_row >= stop.end_row)
			break;
		meet_visitors(segment, work, job, local_memory, stop);
		barrier(CLK_LOCAL_MEM_FENCE);

		stop.first_row = max(stop.first_row, local_memory->first_row);
		while (stop.first_row < stop.end_row && spent < job.budget && notes <= most_notes)
		{
			run_tile(segment, work, job, kind, local_memory, stop);
			barrier(CLK_LOCAL_MEM_FENCE);
			notes = local_memory->notes;
			stop.first_row += SIDE;
			spent++;
		}
	}

	if (get_local_id(0) == 0)
	{
		*crew = (FlashJoinGroup){stop, notes, false};
		if (spent == job.budget)
			JOIN_PROGRESS->is_spent = true;
		if (notes > most_notes)
			JOIN_PROGRESS->is_full = true;
	}
}

KERNEL(FLASH_JOIN_GROUP_SIZE)
join_dense(JOIN_PARAMETERS)
{
	__local LocalMemory local_memory;

	travel(segment, work, job, FLASH_DENSE, &local_memory);
}

KERNEL(FLASH_JOIN_GROUP_SIZE)
join_sparse(JOIN_PARAMETERS)
{
	__local LocalMemory local_memory;

	travel(segment, work, job, FLASH_SPARSE, &local_memory);
}

KERNEL(FLASH_JOIN_GROUP_SIZE)
join_set(JOIN_PARAMETERS)
{
	__local LocalMemory local_memory;

	travel(segment, work, job, FLASH_SET, &local_memory);
}

/* The first half of flash_tiling_offer().  Returns false if the note has to wait for room in the
 * inbox. */
FLASH_INLINE bool
file_note(JOIN_PARAMETERS, FlashJoinHit note)
{
	FlashJoinParams params = job.params;
	FlashTileQuery query = QUERIES[note.query];
	FlashTerms estimating = flash_estimate_terms(&params, query.terms);
	FlashJoinCandidate candidate = {
		note.row, flash_score_key(&params, &query.terms, note.score, ROW_HASH(note.row))};
	uint place;

	if (candidate.key > query.limit || note.row == query.self || note.row < query.first_row)
		return true;

	/* Rows that tie and lose would otherwise fill the inbox again and again. */
	if (candidate.key == query.limit &&
		AT(const uint, work, job.counts_at)[note.query] == params.wanted &&
		flash_is_later(candidate, *HEAP(note.query)))
		return true;

	candidate.estimate = flash_score_key(&params, &estimating, note.score, ROW_HASH(note.row));
	place = atomic_inc(AT(uint, work, job.filed_at) + note.query);
	if (place < job.inbox_room)
		INBOX(note.query)[place] = candidate;
	return place < job.inbox_room;
}

/* The second dimension counts crews. */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_file(JOIN_PARAMETERS)
{
	__global FlashJoinGroup *crew = CREW(get_group_id(1));
	__global FlashJoinHit *log = LOG(get_group_id(1));
	uint notes = crew->notes;

	FOR_LAUNCH (i, notes)
	{
		if (log[i].query == UINT_MAX || file_note(segment, work, job, log[i]))
			log[i].query = UINT_MAX;
		else
			crew->has_leftovers = JOIN_PROGRESS->has_leftovers = true;
	}
}

/* The second half, for all of a seeker's inbox.  Then sets its hurdle. */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_settle(JOIN_PARAMETERS)
{
	FlashJoinParams params = job.params;

	FOR_LAUNCH (i, job.count)
	{
		FlashTileQuery query = QUERIES[i];
		uint filed = min(AT(uint, work, job.filed_at)[i], job.inbox_room);
		uint count = AT(uint, work, job.counts_at)[i];
		FlashThreshold threshold;

		for (uint n = 0; n < filed; n++)
			count = flash_keep(HEAP(i), count, params.wanted, INBOX(i)[n]);
		if (count == params.wanted)
			QUERIES[i].limit = query.limit = HEAP(i)->key;

		threshold = flash_tile_query_threshold(&params, &query.terms, query.limit);
		AT(float4, work, job.thresholds_at)
		[i] = (float4) (threshold.heavy, threshold.light, threshold.plain, 0);
		AT(uint, work, job.counts_at)[i] = count;
		AT(uint, work, job.filed_at)[i] = 0;
	}
}

KERNEL(FLASH_WORK_GROUP_SIZE)
join_sort(JOIN_PARAMETERS)
{
	FOR_LAUNCH (i, job.count)
		flash_sort_heap(HEAP(i), AT(const uint, work, job.counts_at)[i]);
}
