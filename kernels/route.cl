/*
 * route.cl
 *	  Prepares a join's seekers, and lists the stops that each crew makes in a round.
 */

/* Every kernel of a join takes these. */
#define JOIN_PARAMETERS __global const char *restrict segment, __global char *work, FlashJoinJob job

/* The first seeker of this work-group's crew, and how many it has. */
#define CREW_START ((uint) get_group_id(0) * job.crew_size)
#define CREW_COUNT min(job.crew_size, job.count - CREW_START)

#define THIS_CREW (AT(FlashCrew, work, job.crews_at) + get_group_id(0))
#define CREW_STOPS (AT(FlashStop, work, job.stops_at) + get_group_id(0) * job.cells)

#define ROW_CODE(row)                                                                              \
	AT(const uint4, segment, job.rows_at + (ulong) (row) *job.row_size + FLASH_ROW_CODE_OFFSET)
#define ROW_HASH(row) ((__global const FlashHash *) ROW_CODE(row) - 1)
#define IS_PACKED (job.code_size < job.units * sizeof(uint4))

KERNEL(FLASH_ITEMS)
join_codes(JOIN_PARAMETERS)
{
	FOR_LAUNCH (i, job.count * job.units)
	{
		uint source = AT(const FlashSeeker, work, job.seekers_at)[i / job.units].source;
		__global const uint4 *code =
			source < job.rows ? ROW_CODE(source)
							  : AT(const uint4, work,
								   job.others_at + (ulong) (source - job.rows) * job.code_size);

		AT(uint4, work, job.codes_at)
		[i] = load_unit(job.scope.kind, code, i % job.units, job.units, IS_PACKED);
	}
}

/* As flash_pack_scores().  A FlashTile has 16 scales, 16 biases, and then 16 words for each quad.
 */
KERNEL(FLASH_ITEMS)
join_centres(JOIN_PARAMETERS)
{
	const uint lanes = FLASH_TILE_LANES;

	FOR_LAUNCH (i, (job.count + FLASH_SCORED_SEEKERS - 1) / FLASH_SCORED_SEEKERS * job.cells)
	{
		uint cell = i % job.cells;
		uint first = i / job.cells * FLASH_SCORED_SEEKERS;
		__global const uint *tile = AT(const uint, segment, job.pack_at) +
									(ulong) (cell / lanes) * (2 + 4 * job.units) * lanes +
									cell % lanes;
		int sums[FLASH_SCORED_SEEKERS] = {0};

		for (uint unit = 0; unit < job.units; unit++)
		{
			__global const uint *quads = tile + (2 + 4 * unit) * lanes;
			uint4 centre = {quads[0], quads[lanes], quads[2 * lanes], quads[3 * lanes]};

#pragma unroll
			for (uint n = 0; n < FLASH_SCORED_SEEKERS; n++)
				sums[n] =
					add_unit(FLASH_DENSE, sums[n], centre,
							 AT(const uint4, work,
								job.codes_at)[min(first + n, job.count - 1) * job.units + unit]);
		}
#pragma unroll
		for (uint n = 0; n < FLASH_SCORED_SEEKERS; n++)
		{
			if (first + n < job.count)
				AT(float, work, job.scores_at)
			[(first + n) * job.cells + cell] = (float) sums[n] * as_float(tile[0]);
		}
	}
}

static FlashRoute
first_route(const FlashScope *scope, uint count, __global const float *scores,
			__global const FlashCell *cells, __global const uint *allowed)
{
	float top = -INFINITY;
	float least = INFINITY;
	uint rows = 0;
	uint passed = 0;

	for (int i = 0;
		 i < FLASH_MAX_FIRST_CELLS && passed < scope->wanted * FLASH_FIRST_ROWS_PER_WANTED; i++)
	{
		float next = -INFINITY;

		for (uint cell = 0; cell < count; cell++)
			next = scores[cell] < least ? FLASH_MAX(next, scores[cell]) : next;
		least = next;
		top = FLASH_MAX(top, least);
		for (uint cell = 0; cell < count; cell++)
		{
			if (scores[cell] == least)
			{
				rows += cells[cell + 1].first_row - cells[cell].first_row;
				passed += allowed[cell];
			}
		}
	}
	return flash_first_route(scope, top, least, rows, passed);
}

KERNEL(FLASH_ITEMS)
join_routes(JOIN_PARAMETERS)
{
	FlashScope scope = job.scope;

	FOR_LAUNCH (i, job.count)
	{
		FlashSeeker seeker = AT(const FlashSeeker, work, job.seekers_at)[i];
		__global FlashRoute *route = AT(FlashRoute, work, job.routes_at) + i;
		__global const float *scores = AT(const float, work, job.scores_at) + i * job.cells;
		__global const FlashCell *cells = AT(const FlashCell, segment, job.cells_at);

		if (job.round > 0)
			*route = flash_next_route(&scope, &seeker, *route, job.round, scores, cells, job.cells);
		else
			*route =
				first_route(&scope, job.cells, scores, cells, AT(const uint, work, job.passed_at));
	}
}

/* An item takes a cell, and asks each of the crew whether it visits that. */
KERNEL(FLASH_ITEMS)
join_stops(JOIN_PARAMETERS)
{
	__global const FlashCell *cells = AT(const FlashCell, segment, job.cells_at);
	FlashScope scope = job.scope;
	__local uint stops;

	if (get_local_id(0) == 0)
		stops = 0;
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (cell, job.cells)
	{
		FlashStop stop = {UINT_MAX, job.cells > 1 ? cells[cell + 1].first_row : job.rows};

		for (uint place = 0; place < CREW_COUNT; place++)
		{
			uint i = CREW_START + place;
			FlashSeeker seeker = AT(const FlashSeeker, work, job.seekers_at)[i];
			bool visits = seeker.first_row < stop.end_row;

			if (job.cells > 1)
			{
				FlashRoute route = AT(const FlashRoute, work, job.routes_at)[i];
				float score = AT(const float, work, job.scores_at)[i * job.cells + cell];

				visits = visits && flash_is_in_round(&route, score) &&
						 flash_visits(&scope, &seeker, &route, score, cells[cell]);
			}
			if (visits)
			{
				stop.visitors[place / 32] |= 1U << place % 32;
				stop.first_row = min(stop.first_row, seeker.first_row);
			}
		}

		if (job.cells > 1)
			stop.first_row = AT(const uint, work, job.passed_at)[cell] > 0
								 ? max(stop.first_row, cells[cell].first_row)
								 : UINT_MAX;
		if (stop.first_row < stop.end_row)
			CREW_STOPS[atomic_inc(&stops)] = stop;
	}
	barrier(CLK_LOCAL_MEM_FENCE);

	if (get_local_id(0) == 0)
		*THIS_CREW = (FlashCrew){stops, 0, 0};
}
