/*
 * ivf_probe_batch.cl
 *	  Prepares a join's queries, chooses their cells in each round, and lists each phase's runs.
 *
 * join_args.h explains the terms.  The rule for choosing cells is in core/join/probe_round.h.
 */

/* Every kernel of a join takes these. */
#define JOIN_PARAMETERS __global const char *restrict segment, __global char *work, FlashJoinJob job

#define JOIN_PROGRESS AT(FlashJoinProgress, work, 0)
#define QUERIES AT(FlashTileQuery, work, job.queries_at)
#define PLANS AT(FlashProbeRound, work, job.plans_at)
#define CELL_QUERIES AT(uint, work, job.cell_queries_at)
#define CELLS AT(const FlashCell, segment, job.cells_at)

#define ROW_CODE(row)                                                                              \
	AT(const uint4, segment, job.rows_at + (ulong) (row) *job.row_size + FLASH_ROW_CODE_OFFSET)
#define ROW_HASH(row) ((__global const FlashHash *) ROW_CODE(row) - 1)
#define IS_PACKED (job.code_size < job.units * sizeof(uint4))

/*
 * Points to a centroid's scale.  A FlashTile has 16 scales, 16 biases, and then 16 words for every
 * four coordinates.
 */
#define CENTROID(cell)                                                                             \
	(AT(const uint, segment, job.pack_at) + (cell) % FLASH_TILE_LANES +                            \
	 (ulong) ((cell) / FLASH_TILE_LANES) * (2 + 4 * job.units) * FLASH_TILE_LANES)

/*
 * Copies the codes of all queries and centroids into the form that tiles multiply.
 *
 * The work-items of the launch share the 16-byte units of all those codes, in one dimension.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_codes(JOIN_PARAMETERS)
{
	__global uint4 *codes = AT(uint4, work, job.codes_at);
	const uint lanes = FLASH_TILE_LANES;

	FOR_LAUNCH (i, job.count * job.units)
	{
		uint source = QUERIES[i / job.units].source;
		__global const uint4 *code =
			source < job.rows ? ROW_CODE(source)
							  : AT(const uint4, work,
								   job.others_at + (ulong) (source - job.rows) * job.code_size);

		codes[i] = load_unit(job.params.kind, code, i % job.units, job.units, IS_PACKED);
	}
	FOR_LAUNCH (i, job.cells > 1 ? job.cells * job.units : 0)
	{
		__global const uint *quads = CENTROID(i / job.units) + (2 + i % job.units * 4) * lanes;

		codes[job.count * job.units + i] =
			(uint4) (quads[0], quads[lanes], quads[2 * lanes], quads[3 * lanes]);
	}
}

/*
 * Scores the centroids against the queries, as flash_pack_scores() does:
 *
 *	  scores[cell][query] = (centroid's code . query's code) * centroid's scale
 *
 * A work-group computes one tile, laid out as in product.cl.  Dimension 0 counts tiles of queries,
 * and dimension 1 counts tiles of centroids.
 */
KERNEL(FLASH_JOIN_GROUP_SIZE)
join_centres(JOIN_PARAMETERS)
{
	__local Stage stages[2];
	__global const uint4 *codes = AT(const uint4, work, job.codes_at);
	uint first_query = get_group_id(0) * SIDE;
	uint first_cell = get_group_id(1) * SIDE;
	int scores[EIGHTS][EIGHTS][2] = {{{0}}};
	Operands in = {.units = job.units,
				   .rows = codes + (job.count + first_cell) * job.units,
				   .row_units = job.units,
				   .row_count = job.cells - first_cell,
				   .is_packed = false,
				   .codes = codes,
				   .query_count = job.count - first_query};

#pragma unroll
	for (uint n = 0; n < FETCHES; n++)
		in.queries[n] = min(first_query + FETCHED(n), job.count - 1);
	fetch_stage(&in, 0);
	multiply_tile(FLASH_DENSE, &in, stages, scores);

#pragma unroll
	for (uint r = 0; r < EIGHTS; r++)
	{
		uint cell = min(first_cell + OWN_ROW(r), job.cells - 1);
		__global float *out = AT(float, work, job.scores_at) + cell * job.count + first_query;
		float scale = as_float(*CENTROID(cell));

#pragma unroll
		for (uint i = 0; i < 2 * EIGHTS; i++)
			if (OWN_ROW(r) < in.row_count && OWN_QUERY(i) < in.query_count)
				out[OWN_QUERY(i)] = (float) scores[i / 2][r][i % 2] * scale;
	}
}

/* The greatest score among some cells, and the rows and allowed rows of the cells that have it. */
typedef struct Peak
{
	float score;
	uint rows;
	uint passed;
} Peak;

FLASH_INLINE Peak
higher_peak(Peak a, Peak b)
{
	if (a.score == b.score)
		return (Peak){a.score, a.rows + b.rows, a.passed + b.passed};
	return b.score > a.score ? b : a;
}

/* The peak of every FLASH_PROBE_ITEMS-th cell from 'first' on, among scores below a ceiling. */
FLASH_INLINE Peak
find_peak(JOIN_PARAMETERS, uint number, uint first, float ceiling)
{
	Peak peak = {-INFINITY, 0, 0};

#pragma unroll 8
	for (uint cell = first; cell < job.cells; cell += FLASH_PROBE_ITEMS)
	{
		Peak own = {AT(const float, work, job.scores_at)[cell * job.count + number],
					CELLS[cell + 1].first_row - CELLS[cell].first_row,
					AT(const uint, work, job.passed_at)[cell]};

		own.score = own.score < ceiling ? own.score : NAN;
		peak = higher_peak(peak, own);
	}
	return peak;
}

/*
 * Plans the first round: takes each query's cells in descending order of score until they have
 * enough allowed rows.
 *
 * A work-group plans FLASH_PROBE_QUERIES queries.  Work-item i searches part i /
 * FLASH_PROBE_QUERIES of the cells for query i % FLASH_PROBE_QUERIES, so that adjacent work-items
 * read adjacent scores.  The parts' peaks are combined in local memory.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_first_routes(JOIN_PARAMETERS)
{
	__local Peak peaks[FLASH_PROBE_ITEMS][FLASH_PROBE_QUERIES];
	uint place = get_local_id(0) % FLASH_PROBE_QUERIES;
	uint part = get_local_id(0) / FLASH_PROBE_QUERIES;
	uint number = get_group_id(0) * FLASH_PROBE_QUERIES + place;
	FlashJoinParams params = job.params;
	float top = -INFINITY;
	Peak sum = {INFINITY, 0, 0};

	for (int i = 0; i < FLASH_MAX_FIRST_CELLS; i++)
	{
		bool needs_more = number < job.count && flash_first_round_is_short(&params, i, sum.passed);

		if (needs_more)
			peaks[part][place] = find_peak(segment, work, job, number, part, sum.score);
		barrier(CLK_LOCAL_MEM_FENCE);
		if (needs_more)
		{
			Peak peak = peaks[0][place];

			for (uint other = 1; other < FLASH_PROBE_ITEMS; other++)
				peak = higher_peak(peak, peaks[other][place]);
			top = FLASH_MAX(top, peak.score);
			sum = (Peak){peak.score, sum.rows + peak.rows, sum.passed + peak.passed};
		}
		barrier(CLK_LOCAL_MEM_FENCE);
	}
	if (part == 0 && number < job.count)
		PLANS[number] = flash_first_probe_round(&params, top, sum.score, sum.rows, sum.passed);
}

/* Plans a later round with flash_next_probe_round().  Each work-item takes one query. */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_next_routes(JOIN_PARAMETERS)
{
	FlashJoinParams params = job.params;

	FOR_LAUNCH (i, job.count)
	{
		FlashTileQuery query = QUERIES[i];
		__global const float *scores = AT(const float, work, job.scores_at) + i;

		PLANS[i] = flash_next_probe_round(&params, &query, PLANS[i], job.round, scores, job.count,
										  CELLS, job.cells);
	}
}

/* Returns a bit for each of the 16 cells from 'first' on that a query probes in this round. */
FLASH_INLINE uint
find_probed_cells(JOIN_PARAMETERS, uint number, uint first)
{
	__global const float *scores = AT(const float, work, job.scores_at) + number;
	FlashJoinParams params = job.params;
	FlashProbeRound plan = PLANS[number];
	uint probed = 0;

#pragma unroll
	for (uint n = 0; n < FLASH_TILE_LANES; n++)
		probed |= (uint) flash_is_in_round(&plan, scores[(first + n) * job.count]) << n;

	if (probed != 0)
	{
		FlashTileQuery query = QUERIES[number];

		for (uint n = 0, cell = first; probed >> n != 0; n++, cell++)
			if (query.first_row >= CELLS[cell + 1].first_row ||
				!flash_probes_cell(&params, &query, &plan, scores[cell * job.count], CELLS[cell]))
				probed &= ~(1U << n);
	}
	return probed;
}

/*
 * Lists the queries that probe each cell in this round.
 *
 * In dimension 0, each work-item takes one query.  Dimension 1 counts groups of 16 cells.  A
 * work-group counts its queries for each cell in local memory, and then reserves their places in
 * the cell's list with one atomic addition.  A segment with one cell needs no list.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_visitors(JOIN_PARAMETERS)
{
	__local uint places[FLASH_TILE_LANES];
	uint number = get_global_id(0);
	uint first = get_group_id(1) * FLASH_TILE_LANES;
	uint probed = number < job.count ? find_probed_cells(segment, work, job, number, first) : 0;

	FOR_GROUP (n, FLASH_TILE_LANES)
		places[n] = 0;
	barrier(CLK_LOCAL_MEM_FENCE);
	for (uint n = 0; probed >> n != 0; n++)
		if (probed >> n & 1)
			atomic_inc(&places[n]);
	barrier(CLK_LOCAL_MEM_FENCE);
	FOR_GROUP (n, FLASH_TILE_LANES)
		if (places[n] > 0)
			places[n] = atomic_add(AT(uint, work, job.cell_counts_at) + first + n, places[n]);
	barrier(CLK_LOCAL_MEM_FENCE);
	for (uint n = 0; probed >> n != 0; n++)
		if (probed >> n & 1)
			CELL_QUERIES[(first + n) * job.count + atomic_inc(&places[n])] = number;
}

/*
 * Cuts a phase into runs of at most SIDE queries and run_rows rows.
 *
 * Each work-group takes one cell, and its work-items share the cell's runs.  Runs with the same
 * rows are adjacent in the list, so that they are scored at about the same time and share the
 * cache.
 */
KERNEL(FLASH_WORK_GROUP_SIZE)
join_stops(JOIN_PARAMETERS)
{
	__local uint first_run;
	uint cell = get_group_id(0);
	uint start = 0;
	uint end = job.rows;
	uint query_count = job.count;
	uint across;
	uint runs;

	if (job.cells > 1)
	{
		start = CELLS[cell].first_row;
		end = AT(const uint, work, job.passed_at)[cell] > 0 ? CELLS[cell + 1].first_row : start;
		query_count = AT(const uint, work, job.cell_counts_at)[cell];
	}
	end = min(end, start + job.phase_end);
	start = min(end, start + job.phase_start);
	across = (query_count + SIDE - 1) / SIDE;
	runs = across * ((end - start + job.run_rows - 1) / job.run_rows);

	if (get_local_id(0) == 0)
		first_run = atomic_add(&JOIN_PROGRESS->runs, runs);
	barrier(CLK_LOCAL_MEM_FENCE);

	FOR_GROUP (i, runs)
	{
		__global FlashTileRun *run = AT(FlashTileRun, work, job.runs_at) + first_run + i;
		uint row = start + i / across * job.run_rows;
		uint entry = i % across * SIDE;

		*run = (FlashTileRun){row, min(row + job.run_rows, end), cell * job.count + entry,
							  min(query_count - entry, SIDE)};
	}
}
