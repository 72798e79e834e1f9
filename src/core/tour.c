/*
 * tour.c
 *	  Turns cells' lags into keys, and lists the visits of a scan.
 *
 * The nearest cells are scanned first, on the CPU.  That gives a limit, which rules out most other
 * cells before they are listed, and it shows how many rows near the query pass the filter.
 */
#include "core/tour.h"

#include <string.h>

#include "core/calibrate.h"
#include "core/dense.h"
#include "core/host.h"
#include "core/scan.h"

/* The first cells end when they have had this many rows that pass, for each that is wanted. */
#define FIRST_ROWS_PER_WANTED 16
#define MAX_FIRST_CELLS 8

#define LAST_BAND_RANK (FLASH_FIRST_BAND_RANK * FLASH_BAND_RATIO * FLASH_BAND_RATIO)

/* Visits are put in order no more finely than this.  Their order changes only the time. */
#define ORDER_STEPS 64

/* A lag is a difference of two cosines, and so well below this. */
#define MAX_LAG 4.0F
#define LAG_BISECTIONS 12

/* Marks the lag of a cell that has been visited. */
#define VISITED 100.0F

void
flash_tour_init(FlashTour *tour, const FlashSegment *segment, const FlashQuery *query,
				const FlashSieve *sieve)
{
	const FlashSegmentHeader *header = segment->header;
	size_t most = header->cells + header->rows / FLASH_VISIT_ROWS + 1;

	*tour = (FlashTour){.visits = flash_alloc(most * sizeof(FlashVisit))};
	tour->request =
		(FlashRequest){.segment = segment, .query = query, .sieve = sieve, .visits = tour->visits};
	if (header->cells > 0)
	{
		flash_lookup_prepare(&tour->lookup, query, segment);
		tour->request.lookup = &tour->lookup;
	}
	if (header->cells > 1)
	{
		uint8_t levels[FLASH_MAX_WIDTH];
		float scale = query->hash->scale;
		float top;

		tour->lags = flash_alloc(header->cells * sizeof(float));
		flash_pack_row(query->hash, segment->pack.width, levels);
		top = flash_score_cells(segment, levels, tour->lags);
		tour->top = top * scale;
		for (float *lag = tour->lags, *end = lag + header->cells; lag < end; lag++)
			*lag = (top - *lag) * scale;
	}
}

static void
add_rows(FlashTour *tour, FlashVisit whole)
{
	for (uint32_t first = whole.first_row; first < whole.end_row; first += FLASH_VISIT_ROWS)
		tour->visits[tour->request.visit_count++] = (FlashVisit){
			first, FLASH_MIN(whole.end_row, first + FLASH_VISIT_ROWS), whole.cell, whole.key};
}

static void
add_cell(FlashTour *tour, uint32_t cell, float key)
{
	const FlashCell *cells = tour->request.segment->cells;

	add_rows(tour, (FlashVisit){cells[cell].first_row, cells[cell + 1].first_row, cell, key});
}

void
flash_tour_all(FlashTour *tour)
{
	const FlashSegmentHeader *header = tour->request.segment->header;

	tour->request.visit_count = 0;
	if (header->cells == 0)
		add_rows(tour, (FlashVisit){0, header->rows, 0, -INFINITY});
	for (uint32_t cell = 0; cell < header->cells; cell++)
		add_cell(tour, cell, -INFINITY);
}

static void
count_visits(FlashTour *tour, float limit)
{
	for (uint32_t i = 0; i < tour->request.visit_count; i++)
	{
		const FlashVisit *visit = &tour->visits[i];

		if (visit->key <= limit)
		{
			tour->cells += tour->lags != NULL && (i == 0 || visit->cell != visit[-1].cell);
			tour->rows += visit->end_row - visit->first_row;
		}
	}
}

static void
answer(FlashTour *tour, const FlashResources *resources, FlashBest *best)
{
	FlashAnswer result = {*best};

	if (tour->request.visit_count > 0)
		flash_answer(&tour->request, resources, &result);
	*best = result.best;
	tour->on_device = result.on_device;
	count_visits(tour, best->limit);
}

FLASH_INLINE uint32_t
least_place(const float *lags, uint32_t count)
{
	int32_t least = INT32_MAX;
	uint32_t place = 0;

	/* Lags are not negative, so their bits are in order.  The last few make room for a lane. */
	for (uint32_t first = 0; first < count; first += FLASH_TILE_LANES)
	{
		int32_t bits[FLASH_TILE_LANES];
		int32_t here = INT32_MAX;

		memcpy(bits, lags + first, sizeof(bits));
#pragma omp simd reduction(min : here)
		for (int32_t lane = 0; lane < FLASH_TILE_LANES; lane++)
			here = FLASH_MIN(here, (bits[lane] & -FLASH_TILE_LANES) | lane);
		place = here < least ? first : place;
		least = FLASH_MIN(least, here);
	}
	return place + least % FLASH_TILE_LANES;
}

FLASH_SIMD_VARIANTS(uint32_t, least_place, (const float *lags, uint32_t count),
					return least_place(lags, count))

/* Lists the nearest cell that has not been visited, and marks it in 'lags'. */
static void
add_nearest(FlashTour *tour, float *lags)
{
	uint32_t cell = FLASH_SIMD_PICK(least_place)(lags, tour->request.segment->header->cells);

	lags[cell] = VISITED;
	add_cell(tour, cell, -INFINITY);
}

static float *
copy_lags(const FlashTour *tour)
{
	size_t size = tour->request.segment->header->cells * sizeof(float);

	return memcpy(flash_alloc(size), tour->lags, size);
}

void
flash_tour_cells(FlashTour *tour, uint32_t count, const FlashResources *resources, FlashBest *best)
{
	float *lags = copy_lags(tour);

	tour->request.visit_count = 0;
	for (uint32_t i = 0; i < FLASH_MIN(count, tour->request.segment->header->cells); i++)
		add_nearest(tour, lags);
	answer(tour, resources, best);
	flash_free(lags);
}

/* Scans the first cells, and returns about what rank the last wanted row has among all rows. */
static double
scan_first_cells(FlashTour *tour, float *lags, FlashBest *best)
{
	FlashRequest *request = &tour->request;
	size_t rows = 0;
	size_t passed = 0;

	request->visit_count = 0;
	for (int i = 0; i < MAX_FIRST_CELLS && passed < best->wanted * FIRST_ROWS_PER_WANTED; i++)
	{
		uint32_t listed = request->visit_count;

		for (add_nearest(tour, lags); listed < request->visit_count; listed++)
		{
			const FlashVisit *visit = &request->visits[listed];

			rows += visit->end_row - visit->first_row;
			for (size_t block = visit->first_row / FLASH_BLOCK_ROWS;
				 block * FLASH_BLOCK_ROWS < visit->end_row; block++)
				passed += __builtin_popcount(flash_visited_rows(request, visit, block));
		}
	}
	flash_scan(request, 1, best);
	count_visits(tour, INFINITY);

	if (request->sieve == NULL)
		return (double) best->wanted;
	return passed >= best->wanted ? (double) best->wanted * (double) rows / (double) passed
								  : INFINITY;
}

/* Whether the query weighs as the rows of the first cells do, like the queries of calibrate.c. */
static bool
has_usual_weight(const FlashRequest *request)
{
	float weight = request->query->hash->weight;
	bool has_lighter = false;
	bool has_heavier = false;

	for (uint32_t i = 0; i < request->visit_count; i++)
	{
		has_lighter |= request->segment->cells[request->visits[i].cell].lightest <= weight;
		has_heavier |= request->segment->cells[request->visits[i].cell].heaviest >= weight;
	}
	return has_lighter && has_heavier;
}

/*
 * A filter may pass only rows that are far away, and so may a metric that heeds their norms.  This
 * counts the rows of the cells whose directions come before that of a row at the limit.
 */
static double
rank_by_direction(const FlashTour *tour, float limit)
{
	const FlashSegment *segment = tour->request.segment;
	const FlashSegmentHeader *header = segment->header;
	float cosine =
		1 - (float) flash_key_gap(tour->request.query, limit, header->lightest, header->heaviest);
	uint32_t rows = 0;

	if (tour->request.sieve == NULL &&
		(tour->request.query->terms.metric == FLASH_COSINE || !flash_weights_differ(header)))
		return 0;
	for (const FlashCell *cell = segment->cells; cell < segment->cells + header->cells; cell++)
		if ((tour->top - tour->lags[cell - segment->cells]) * cell->length >= cosine)
			rows += cell[1].first_row - cell->first_row;

	/* A band that was measured among fewer rows than a filter skips may never have left a cluster.
	 */
	if (tour->request.sieve != NULL)
		return fmax(
			rows, fmin(rows * (FLASH_FIRST_BAND_RANK / (double) FLASH_BAND_RATIO), LAST_BAND_RANK));

	/* Strays are measured by each metric, so for a query like the rows the last band will do. */
	if (tour->request.query->terms.metric == FLASH_L2 && cosine > 0 &&
		has_usual_weight(&tour->request))
		return fmin(rows, LAST_BAND_RANK);
	return rows;
}

static FlashReach
choose_reach(const FlashRequest *request, double rank)
{
	const FlashStrays *strays =
		flash_strays(request->segment->header, request->query->terms.metric);

	for (uint32_t band = 0; band < FLASH_RANK_BANDS; band++)
		if (rank <= flash_band_rank(band))
			return flash_reach(strays, band, request->query->miss);
	return (FlashReach){0};
}

static float
cell_key(const FlashRequest *request, FlashReach reach, const FlashCell *cell, float lag)
{
	const FlashTerms *terms = &request->query->terms;
	float between_chord = flash_strays(request->segment->header, terms->metric)->between_chord;

	return flash_least_key(terms, flash_lag_bound(reach, between_chord, lag), cell->lightest,
						   cell->heaviest);
}

/* A lag beyond which no cell is within the limit, whatever its rows weigh. */
static float
greatest_lag(const FlashRequest *request, FlashReach reach, float limit)
{
	const FlashSegmentHeader *header = request->segment->header;
	FlashCell any = {.lightest = header->lightest, .heaviest = header->heaviest};
	float lag = MAX_LAG;
	float step = MAX_LAG / 2;

	for (int i = 0; i < LAG_BISECTIONS; i++, step /= 2)
		if (cell_key(request, reach, &any, lag - step) > limit)
			lag -= step;
	return lag;
}

/* Lists the cells within the limit that have not been visited, by a counting sort of their lags. */
static void
add_cells_within(FlashTour *tour, const float *lags, FlashReach reach, float limit)
{
	const FlashSegment *segment = tour->request.segment;
	uint32_t cells = segment->header->cells;
	uint32_t *chosen = flash_alloc((size_t) 2 * cells * sizeof(uint32_t));
	uint32_t *sorted = chosen + cells;
	uint32_t starts[ORDER_STEPS + 1] = {0};
	uint32_t count = 0;
	float greatest = greatest_lag(&tour->request, reach, limit);
	float factor = 1e-20F;

	for (uint32_t cell = 0; cell < cells; cell++)
	{
		chosen[count] = cell;
		count += lags[cell] <= greatest;
	}
	for (uint32_t i = 0; i < count; i++)
		factor = FLASH_MAX(factor, lags[chosen[i]]);
	factor = (ORDER_STEPS - 1) / factor;

	for (uint32_t i = 0; i < count; i++)
		starts[(int) (lags[chosen[i]] * factor) + 1]++;
	for (int step = 1; step < ORDER_STEPS; step++)
		starts[step] += starts[step - 1];
	for (uint32_t i = 0; i < count; i++)
		sorted[starts[(int) (lags[chosen[i]] * factor)]++] = chosen[i];

	tour->request.visit_count = 0;
	for (uint32_t i = 0; i < count; i++)
	{
		float key = cell_key(&tour->request, reach, &segment->cells[sorted[i]], lags[sorted[i]]);

		if (key <= limit)
			add_cell(tour, sorted[i], key);
	}
	flash_free(chosen);
}

void
flash_tour(FlashTour *tour, const FlashResources *resources, FlashBest *best)
{
	tour->cells = tour->rows = 0;
	if (tour->lags == NULL)
		flash_tour_all(tour);
	else
	{
		float *lags = copy_lags(tour);
		double rank = scan_first_cells(tour, lags, best);
		FlashReach reach =
			choose_reach(&tour->request, fmax(rank, rank_by_direction(tour, best->limit)));

		add_cells_within(tour, lags, reach, best->limit);
		flash_free(lags);
	}
	answer(tour, resources, best);
}
