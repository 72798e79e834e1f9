/*
 * tile.cl
 *	  Takes each crew through its stops, a step of rows at a time, within the launch's budget.
 *
 * Few scores clear their hurdles.  Those are only noted, and now and then each item turns its own
 * seeker's notes into finds.  So the slow and divergent work is done by all the items together.
 */

typedef struct Berths
{
	float4 hurdles[FLASH_ITEMS];
	float4 row_hurdles[FLASH_ITEMS]; /* the last part is 0 if the row may not be found */
	uint pending[FLASH_ITEMS];
	ushort visitors[FLASH_ITEMS + TILE];
	uint crowded_at; /* the last step in which a seeker ran out of patience */
} Berths;

#define CREW_PENDING(place)                                                                        \
	(AT(FlashPending, work, job.pending_at) + (ulong) (CREW_START + (place)) * FLASH_MAX_PENDING)

/* As flash_offer(), for all of this item's seeker's notes.  Then raises its hurdle. */
FLASH_INLINE void
settle(JOIN_PARAMETERS, __local Berths *berths)
{
	uint place = get_local_id(0);
	uint number = CREW_START + place;
	FlashScope scope = job.scope;
	FlashSeeker seeker = AT(const FlashSeeker, work, job.seekers_at)[number];
	FlashTerms estimating = flash_estimating(&scope, seeker.terms);
	__global FlashFind *heap = AT(FlashFind, work, job.heaps_at) + (ulong) number * scope.wanted;
	uint count = AT(uint, work, job.counts_at)[number];
	FlashHurdle hurdle;

	for (uint i = 0; i < berths->pending[place]; i++)
	{
		FlashPending note = CREW_PENDING(place)[i];
		FlashFind find = {note.row,
						  flash_score_key(&scope, &seeker.terms, note.score, ROW_HASH(note.row))};

		if (find.key > seeker.limit || note.row == seeker.self || note.row < seeker.first_row)
			continue;
		find.estimate = flash_score_key(&scope, &estimating, note.score, ROW_HASH(note.row));
		count = flash_keep(heap, count, scope.wanted, find);
		if (count == scope.wanted)
			seeker.limit = heap->key;
	}

	AT(uint, work, job.counts_at)[number] = count;
	AT(FlashSeeker, work, job.seekers_at)[number].limit = seeker.limit;
	hurdle = flash_seeker_hurdle(&scope, &seeker.terms, seeker.limit);
	berths->hurdles[place] = (float4) (hurdle.heavy, hurdle.light, hurdle.plain, 0);
	berths->pending[place] = 0;
}

/* Lists a stop's visitors, and returns their number.  Each item adds its own seeker. */
FLASH_INLINE uint
list_visitors(__global const FlashStop *stop, __local Berths *berths)
{
	uint place = get_local_id(0);
	uint own = stop->visitors[place / 32];
	uint before = popcount(own & ((1U << place % 32) - 1));
	uint count = 0;

#pragma unroll
	for (uint word = 0; word < FLASH_CREW_WORDS; word++)
	{
		before += word < place / 32 ? popcount(stop->visitors[word]) : 0;
		count += popcount(stop->visitors[word]);
	}
	if (own >> place % 32 & 1)
		berths->visitors[before] = (ushort) place;
	return count;
}

/* Each item sets the hurdle of one of a step's rows. */
FLASH_INLINE void
meet_rows(JOIN_PARAMETERS, uint kind, __local Berths *berths, uint first, uint end)
{
	uint row = min(first + (uint) get_local_id(0), end - 1);
	FlashScope scope = {kind};
	FlashHurdle hurdle = flash_row_hurdle(&scope, ROW_HASH(row));
	bool is_usable =
		first + get_local_id(0) < end &&
		(job.allowed_at == 0 || AT(const uint, work, job.allowed_at)[row / 32] >> row % 32 & 1);

	berths->row_hurdles[get_local_id(0)] =
		(float4) (hurdle.heavy, hurdle.light, hurdle.plain, is_usable ? 1.0F : 0.0F);
}

/* Notes the scores that clear their hurdles.  'row' is this item's first, 'offset' its place. */
FLASH_INLINE void
note_scores(JOIN_PARAMETERS, uint kind, __local Berths *berths, const Operands *in,
			int scores[EIGHTS][OWN_ROWS][2], uint row, uint offset, uint stamp)
{
	float4 hurdles[OWN_ROWS];
	uint usable = 0;

#pragma unroll
	for (uint r = 0; r < OWN_ROWS; r++)
	{
		hurdles[r] = berths->row_hurdles[offset + 8 * r];
		usable |= hurdles[r].w > 0 ? 1U << r : 0;
	}

#pragma unroll
	for (uint i = 0; i < 2 * EIGHTS; i++)
	{
		uint visitor = i / 2 * 8 + get_local_id(0) % 4 * 2 + i % 2;
		uint place = in->visitors[visitor];
		float4 own = berths->hurdles[place];
		uint cleared = 0;
		uint slot;

#pragma unroll
		for (uint r = 0; r < OWN_ROWS; r++)
		{
			float needed =
				kind != FLASH_DENSE
					? own.z
					: mad(own.x, hurdles[r].x, mad(own.y, hurdles[r].y, own.z * hurdles[r].z));

			cleared |= (float) scores[i / 2][r][i % 2] < needed ? 0 : 1U << r;
		}
		cleared &= visitor < in->count ? usable : 0;
		if (cleared == 0)
			continue;

		slot = atomic_add(&berths->pending[place], popcount(cleared));
#pragma unroll
		for (uint r = 0; r < OWN_ROWS; r++)
		{
			if (cleared >> r & 1)
				CREW_PENDING(place)[slot++] = (FlashPending){row + 8 * r, scores[i / 2][r][i % 2]};
		}
		if (slot > FLASH_PATIENCE)
			berths->crowded_at = stamp;
	}
}

/*
 * Scores a step's rows against all the visitors.  Each 32 items take a tile at a time, and those at
 * work together share their rows as far as they can, which keeps these in the first-level cache.
 */
FLASH_INLINE void
take_step(JOIN_PARAMETERS, uint kind, __local Berths *berths, uint first, uint end, uint visitors,
		  uint stamp)
{
	uint across = (visitors + TILE - 1) / TILE;
	uint down = (min(end - first, (uint) FLASH_ITEMS) + TILE_ROWS - 1) / TILE_ROWS;
	Operands in = {.codes = AT(const uint4, work, job.codes_at) + CREW_START * job.units,
				   .units = job.units,
				   .is_packed = IS_PACKED};

	for (uint tile = get_local_id(0) / TILE; tile < across * down; tile += FLASH_ITEMS / TILE)
	{
		uint offset = tile / across * TILE_ROWS + get_local_id(0) % TILE / 4;
		int scores[EIGHTS][OWN_ROWS][2] = {{{0}}};

#pragma unroll
		for (uint r = 0; r < OWN_ROWS; r++)
			in.rows[r] = ROW_CODE(min(first + offset + 8 * r, end - 1));
		in.visitors = berths->visitors + tile % across * TILE;
		in.count = visitors - tile % across * TILE;
		multiply(kind, &in, scores);
		note_scores(segment, work, job, kind, berths, &in, scores, first + offset, offset, stamp);
	}
}

FLASH_INLINE void
travel(JOIN_PARAMETERS, uint kind, __local Berths *berths)
{
	FlashCrew crew = *THIS_CREW;
	bool has_seeker = get_local_id(0) < CREW_COUNT;
	bool is_due = true;

	berths->pending[get_local_id(0)] = 0;
	berths->crowded_at = UINT_MAX;
	FOR_GROUP (i, FLASH_ITEMS + TILE)
		berths->visitors[i] = 0;
	barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

	for (uint spent = 0; spent < job.budget && crew.stop < crew.stops;)
	{
		__global const FlashStop *stop = CREW_STOPS + crew.stop;
		uint visitors = list_visitors(stop, berths);

		meet_rows(segment, work, job, kind, berths, stop->first_row + crew.rows, stop->end_row);
		if (is_due && has_seeker)
			settle(segment, work, job, berths);
		barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
		take_step(segment, work, job, kind, berths, stop->first_row + crew.rows, stop->end_row,
				  visitors, spent);
		barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

		is_due = berths->crowded_at == spent;
		spent += (visitors + TILE - 1) / TILE;
		crew.rows += FLASH_ITEMS;
		crew.stop += stop->first_row + crew.rows >= stop->end_row;
		crew.rows = stop->first_row + crew.rows >= stop->end_row ? 0 : crew.rows;
	}

	if (has_seeker)
		settle(segment, work, job, berths);
	if (get_local_id(0) == 0)
	{
		*THIS_CREW = crew;
		if (crew.stop < crew.stops)
			atomic_inc(AT(uint, work, 0));
	}
}

KERNEL(FLASH_ITEMS)
join_dense(JOIN_PARAMETERS)
{
	__local Berths berths;

	travel(segment, work, job, FLASH_DENSE, &berths);
}

KERNEL(FLASH_ITEMS)
join_sparse(JOIN_PARAMETERS)
{
	__local Berths berths;

	travel(segment, work, job, FLASH_SPARSE, &berths);
}

KERNEL(FLASH_ITEMS)
join_set(JOIN_PARAMETERS)
{
	__local Berths berths;

	travel(segment, work, job, FLASH_SET, &berths);
}

KERNEL(FLASH_ITEMS)
join_sort(JOIN_PARAMETERS)
{
	FOR_LAUNCH (i, job.count)
		flash_sort_heap(AT(FlashFind, work, job.heaps_at) + (ulong) i * job.scope.wanted,
						AT(const uint, work, job.counts_at)[i]);
}
