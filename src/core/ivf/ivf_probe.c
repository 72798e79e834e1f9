/*
 * ivf_probe.c
 *	  Turns the cells' centroid margins into keys by the rule of pruning.h, and lists a scan's
 *	  visits.
 *
 * The nearest cells are scanned first, on the CPU.  That gives a limit, which rules out most other
 * cells before they are listed.  It also shows how many of the rows near the query are allowed.
 *
 * A visit is a run of one cell's rows that a scan reads (structure/request.h).  A band is a range
 * of neighbours' ranks that has margin ratios of its own (calibrate.h).
 */
#include "core/ivf/ivf_probe.h"

#include <string.h>

#include "core/ivf/calibrate.h"
#include "core/quantize/dense.h"
#include "core/quantize/exact_bounds.h"
#include "core/segment/checksum.h"
#include "core/structure/grid_scan.h"
#include "core/structure/scan.h"
#include "core/util/host.h"
#include "core/util/least.h"

/* The first cells are those that have this many allowed rows for each row that is wanted. */
#define FIRST_ROWS_PER_WANTED 16

/*
 * The first size of the list of visits.  Room for all of them would make the C library map and
 * unmap memory in every search.
 */
#define FIRST_ROOM 256

#define LAST_BAND_RANK (FLASH_FIRST_BAND_RANK * FLASH_BAND_RATIO * FLASH_BAND_RATIO)

/* Visits are sorted by margin into this many steps.  Their order affects only the time taken. */
#define ORDER_STEPS 64

/* A margin is a difference of two cosines, and so well below this. */
#define MAX_MARGIN 4.0F
#define MARGIN_BISECTIONS 12

/*
 * A packed centroid has twice the error of the query's code.  Three standard errors of a cosine
 * between the two are this many times the code's error along any one direction.
 */
#define MARGIN_ERRORS 7

/* The share of a squared radius that estimate_radius() may give up to cover that error. */
#define MAX_RADIUS_ERROR 0.02F

/* Replaces the margin of a cell that has been visited. */
#define VISITED 100.0F

void
flash_ivf_probe_init(FlashIvfProbe *ivf_probe, const FlashSegment *segment, const FlashQuery *query,
					 const FlashAllowedRows *allowed)
{
	const FlashSegmentHeader *header = segment->header;

	*ivf_probe =
		(FlashIvfProbe){.visits = flash_alloc(FIRST_ROOM * sizeof(FlashVisit)), .room = FIRST_ROOM};
	ivf_probe->request = (FlashRequest){.segment = segment,
										.query = query,
										.allowed = allowed ? *allowed : (FlashAllowedRows){0},
										.visits = ivf_probe->visits};
	if (flash_has_signatures(segment))
	{
		flash_fastscan_prepare(&ivf_probe->fastscan, query, segment->mean, header->max_error);
		ivf_probe->request.fastscan = &ivf_probe->fastscan;
	}
	if (flash_has_grid(header))
		flash_use_grid(&ivf_probe->request, flash_alloc(flash_grid_room(header)));
	if (flash_has_centroids(header))
	{
		uint8_t levels[FLASH_MAX_WIDTH];
		float scale = query->hash->scale;
		float top;

		ivf_probe->margins = flash_alloc(header->cells * sizeof(float));
		flash_pack_row(query->hash, segment->pack.width, levels);
		top = flash_score_cells(segment, levels, ivf_probe->margins);
		ivf_probe->top = top * scale;
		ivf_probe->margin_error =
			MARGIN_ERRORS * query->hash->error / sqrtf((float) segment->pack.width);
		ivf_probe->ratio_factor = flash_margin_ratio_factor(segment, query->hash);
		ivf_probe->rule = flash_pruning_rule(header, query->terms.metric, query->miss);
		for (float *margin = ivf_probe->margins, *end = margin + header->cells; margin < end;
			 margin++)
			*margin = (top - *margin) * scale;
	}
}

static void
add_visit(FlashIvfProbe *ivf_probe, FlashVisit visit)
{
	if (ivf_probe->request.visit_count == ivf_probe->room)
	{
		size_t size = ivf_probe->room * sizeof(FlashVisit);
		FlashVisit *visits = memcpy(flash_alloc(2 * size), ivf_probe->visits, size);

		flash_free(ivf_probe->visits);
		ivf_probe->request.visits = ivf_probe->visits = visits;
		ivf_probe->room *= 2;
	}
	ivf_probe->visits[ivf_probe->request.visit_count++] = visit;
}

static void
add_rows(FlashIvfProbe *ivf_probe, FlashVisit whole)
{
	for (uint32_t first = whole.first_row; first < whole.end_row; first += FLASH_VISIT_ROWS)
		add_visit(ivf_probe, (FlashVisit){first, FLASH_MIN(whole.end_row, first + FLASH_VISIT_ROWS),
										  whole.cell, whole.key, whole.radius});
}

static bool
verify_centroid(const FlashSegment *segment, uint32_t cell)
{
	return flash_verify(segment, flash_cell_centroid(segment, cell),
						segment->pack.width * sizeof(float));
}

static void
add_cell(FlashIvfProbe *ivf_probe, uint32_t cell, float key, float radius)
{
	const FlashCell *cells = ivf_probe->request.segment->cells;

	/* Without a radius, the scan reads the centroid. */
	if (radius == 0 && !verify_centroid(ivf_probe->request.segment, cell))
		return;
	add_rows(ivf_probe,
			 (FlashVisit){cells[cell].first_row, cells[cell + 1].first_row, cell, key, radius});
}

void
flash_ivf_probe_all(FlashIvfProbe *ivf_probe)
{
	const FlashSegmentHeader *header = ivf_probe->request.segment->header;

	ivf_probe->request.visit_count = 0;
	if (!flash_has_signatures(ivf_probe->request.segment))
		add_rows(ivf_probe, (FlashVisit){0, header->rows, 0, -INFINITY});
	else
		for (uint32_t cell = 0; cell < header->cells; cell++)
			add_cell(ivf_probe, cell, -INFINITY, 0);
}

static void
count_visits(FlashIvfProbe *ivf_probe, float limit)
{
	for (uint32_t i = 0; i < ivf_probe->request.visit_count; i++)
	{
		const FlashVisit *visit = &ivf_probe->visits[i];

		if (visit->key <= limit)
		{
			ivf_probe->cells +=
				ivf_probe->margins != NULL && (i == 0 || visit->cell != visit[-1].cell);
			ivf_probe->rows += visit->end_row - visit->first_row;
		}
	}
}

static void
answer(FlashIvfProbe *ivf_probe, const FlashResources *resources, FlashTopK *best)
{
	FlashAnswer result = {*best};

	if (ivf_probe->request.visit_count > 0)
		flash_answer_scan(&ivf_probe->request, resources, &result);
	*best = result.best;
	ivf_probe->on_device = result.on_device;
	count_visits(ivf_probe, best->limit);
}

/* Lists the nearest cell that has not been visited, and marks it in 'margins'. */
static void
add_nearest(FlashIvfProbe *ivf_probe, float *margins)
{
	uint32_t cell = flash_least_place(margins, ivf_probe->request.segment->header->cells);

	margins[cell] = VISITED;
	add_cell(ivf_probe, cell, -INFINITY, 0);
}

static float *
copy_margins(const FlashIvfProbe *ivf_probe)
{
	size_t size = ivf_probe->request.segment->header->cells * sizeof(float);

	return memcpy(flash_alloc(size), ivf_probe->margins, size);
}

void
flash_ivf_probe_nearest(FlashIvfProbe *ivf_probe, uint32_t count, const FlashResources *resources,
						FlashTopK *best)
{
	float *margins = copy_margins(ivf_probe);

	ivf_probe->request.visit_count = 0;
	for (uint32_t i = 0; i < FLASH_MIN(count, ivf_probe->request.segment->header->cells); i++)
		add_nearest(ivf_probe, margins);
	answer(ivf_probe, resources, best);
	flash_free(margins);
}

/* Scans the first cells, and estimates the rank of the last wanted row among all rows. */
static float
scan_first_cells(FlashIvfProbe *ivf_probe, float *margins, FlashTopK *best)
{
	FlashRequest *request = &ivf_probe->request;
	uint32_t rows = 0;
	uint32_t passed = 0;

	request->visit_count = 0;
	for (int i = 0; flash_needs_first_cell(i, passed, best->wanted * FIRST_ROWS_PER_WANTED); i++)
	{
		uint32_t listed = request->visit_count;

		for (add_nearest(ivf_probe, margins); listed < request->visit_count; listed++)
		{
			const FlashVisit *visit = &request->visits[listed];

			rows += visit->end_row - visit->first_row;
			passed += flash_count_visited_rows(request, visit);
		}
	}
	flash_scan(request, 1, best);
	count_visits(ivf_probe, INFINITY);

	return flash_estimate_rank((float) best->wanted, rows, passed,
							   flash_is_restricted(&request->allowed));
}

/* Whether the query's norm is in the range of the first cells' rows, as in the calibration. */
static bool
has_usual_norm(const FlashRequest *request)
{
	float norm = request->query->hash->norm;
	bool has_lesser = false;
	bool has_greater = false;

	for (uint32_t i = 0; i < request->visit_count; i++)
	{
		has_lesser |= request->segment->cells[request->visits[i].cell].min_norm <= norm;
		has_greater |= request->segment->cells[request->visits[i].cell].max_norm >= norm;
	}
	return has_lesser && has_greater;
}

/* Counts the rows of the cells that precede a row at this dissimilarity. */
static uint32_t
count_rows_before(const FlashIvfProbe *ivf_probe, float dissimilarity)
{
	float cosine = 1 - dissimilarity;
	const FlashSegment *segment = ivf_probe->request.segment;
	uint32_t *near = flash_alloc(segment->header->cells * sizeof(uint32_t));
	uint32_t rows = 0;

	/* No centroid is longer than 1. */
	uint32_t count = flash_list_within(ivf_probe->margins, segment->header->cells,
									   cosine > 0 ? ivf_probe->top - cosine : MAX_MARGIN, near);

	for (uint32_t i = 0; i < count; i++)
	{
		const FlashCell *cell = &segment->cells[near[i]];

		if (flash_cell_precedes(*cell, ivf_probe->top - ivf_probe->margins[near[i]], dissimilarity))
			rows += cell[1].first_row - cell->first_row;
	}
	flash_free(near);
	return rows;
}

static float
max_dissimilarity(const FlashRequest *request, float limit)
{
	const FlashSegmentHeader *header = request->segment->header;

	return (float) flash_key_dissimilarity(request->query, limit, header->min_norm,
										   header->max_norm);
}

void
flash_ivf_probe_shorten(FlashIvfProbe *ivf_probe, float limit)
{
	FlashRequest *request = &ivf_probe->request;

	if (flash_has_short_codes(request->segment) &&
		flash_short_query_prepare(&ivf_probe->short_query, request->query,
								  max_dissimilarity(request, limit)))
		request->short_query = &ivf_probe->short_query;
}

/*
 * The neighbours may be far away in direction, under a filter or a metric that depends on norms.
 * This estimates their rank by counting the rows of the cells whose direction is nearer than that
 * of a row at the limit.
 */
static double
rank_by_direction(const FlashIvfProbe *ivf_probe, float limit)
{
	const FlashSegmentHeader *header = ivf_probe->request.segment->header;
	float dissimilarity = max_dissimilarity(&ivf_probe->request, limit);
	uint32_t rows;

	if (!flash_is_restricted(&ivf_probe->request.allowed) &&
		(ivf_probe->request.query->terms.metric == FLASH_COSINE || !flash_norms_differ(header)))
		return 0;
	rows = count_rows_before(ivf_probe, dissimilarity);

	/*
	 * A filter may skip the query's whole cluster.  The ratios of a low band were measured on close
	 * neighbours, which say nothing about other clusters, so a higher band is chosen.
	 */
	if (flash_is_restricted(&ivf_probe->request.allowed))
		return fmax(
			rows, fmin(rows * (FLASH_FIRST_BAND_RANK / (double) FLASH_BAND_RATIO), LAST_BAND_RANK));

	/* The ratios were measured for this metric, so the last band suits a query like the rows. */
	if (ivf_probe->request.query->terms.metric == FLASH_L2 && dissimilarity < 1 &&
		has_usual_norm(&ivf_probe->request))
		return fmin(rows, LAST_BAND_RANK);
	return rows;
}

/* Margins rule out no cell for certain, so an exact search goes by the distance to the centroid. */
static float
exact_cell_key(const FlashRequest *request, uint32_t cell, float radius)
{
	const FlashSegment *segment = request->segment;
	float dissimilarity =
		flash_exact_cell_bound(&request->fastscan->terms, radius, segment->radii[cell]);

	return flash_least_key(&request->query->terms, dissimilarity, segment->cells[cell].min_norm,
						   segment->cells[cell].max_norm);
}

/*
 * A slight underestimate of the query's distance from a centroid.  It comes from the cell's margin,
 * which spares reading the centroid.  It is 0 if the centroid is too near for a close estimate.
 */
static float
estimate_radius(const FlashIvfProbe *ivf_probe, uint32_t cell)
{
	float length = ivf_probe->request.segment->cells[cell].length;
	float square = 1 + length * (length - 2 * (ivf_probe->top - ivf_probe->margins[cell]));
	float uncertainty = 2 * length * ivf_probe->margin_error;

	return uncertainty < MAX_RADIUS_ERROR * square ? sqrtf(square - uncertainty) : 0;
}

/* A margin beyond which no cell is within the limit, whatever the norms of its rows. */
static float
greatest_margin(const FlashIvfProbe *ivf_probe, FlashPruning pruning, float limit)
{
	const FlashRequest *request = &ivf_probe->request;
	const FlashSegmentHeader *header = request->segment->header;
	FlashCell any = {.min_norm = header->min_norm, .max_norm = header->max_norm};
	float margin = MAX_MARGIN;
	float step = MAX_MARGIN / 2;

	for (int i = 0; i < MARGIN_BISECTIONS; i++, step /= 2)
		if (flash_cell_key(&ivf_probe->rule, pruning, &request->query->terms, any, margin - step) >
			limit)
			margin -= step;
	return margin;
}

/*
 * The margin of the reference cell: the nearest of the first cells that is not
 * flash_cell_is_within(), or else the nearest cell that has not been visited.
 */
static float
reference_margin(const FlashIvfProbe *ivf_probe, const float *margins, float limit)
{
	const FlashRequest *request = &ivf_probe->request;

	for (uint32_t i = 0; i < request->visit_count; i++)
	{
		uint32_t cell = request->visits[i].cell;

		if (!flash_cell_is_within(&request->query->terms, request->segment->cells[cell],
								  ivf_probe->top - ivf_probe->margins[cell], limit))
			return ivf_probe->margins[cell];
	}
	return margins[flash_least_place(margins, request->segment->header->cells)];
}

/* A range filter would have to be computed, so this goes by the stored bitmap alone. */
static bool
may_have_allowed_row(const FlashRequest *request, uint32_t number)
{
	const FlashCell *cell = &request->segment->cells[number];

	return request->allowed.bitmap == NULL ||
		   flash_first_allowed(request->allowed.bitmap, cell->first_row, cell[1].first_row) <
			   cell[1].first_row;
}

/* Lists the cells within the limit that have not been visited, in a counting sort by margin. */
static void
add_cells_within(FlashIvfProbe *ivf_probe, const float *margins, FlashPruning usual, float limit)
{
	const FlashSegment *segment = ivf_probe->request.segment;
	uint32_t cells = segment->header->cells;
	uint32_t *chosen = flash_alloc(cells * sizeof(uint32_t));
	float origin = reference_margin(ivf_probe, margins, limit);
	FlashPruning pruning =
		flash_relax_pruning(usual, ivf_probe->ratio_factor, ivf_probe->top - origin,
							max_dissimilarity(&ivf_probe->request, limit));
	float greatest = origin + greatest_margin(ivf_probe, pruning, limit);
	uint32_t count = flash_list_within(margins, cells, greatest, chosen);
	uint32_t *sorted = flash_alloc(count * sizeof(uint32_t));
	uint32_t starts[ORDER_STEPS + 1] = {0};
	float factor = 1e-20F;

	for (uint32_t i = 0; i < count; i++)
		factor = FLASH_MAX(factor, margins[chosen[i]]);
	factor = (ORDER_STEPS - 1) / factor;

	for (uint32_t i = 0; i < count; i++)
		starts[(int) (margins[chosen[i]] * factor) + 1]++;
	for (int step = 1; step < ORDER_STEPS; step++)
		starts[step] += starts[step - 1];
	for (uint32_t i = 0; i < count; i++)
		sorted[starts[(int) (margins[chosen[i]] * factor)]++] = chosen[i];

	ivf_probe->request.visit_count = 0;
	for (uint32_t i = 0; i < count; i++)
	{
		uint32_t cell = sorted[i];
		float radius;
		float key;

		if (!may_have_allowed_row(&ivf_probe->request, cell))
			continue;
		if (flash_is_exact(ivf_probe->request.query))
		{
			if (!verify_centroid(segment, cell))
				break;
			radius = flash_cell_radius(segment, ivf_probe->request.query, cell);
			key = exact_cell_key(&ivf_probe->request, cell, radius);
		}
		else
		{
			radius = estimate_radius(ivf_probe, cell);
			key = flash_cell_key(&ivf_probe->rule, pruning, &ivf_probe->request.query->terms,
								 segment->cells[cell], margins[cell] - origin);
		}
		if (key <= limit)
			add_cell(ivf_probe, cell, key, radius);
	}
	flash_free(sorted);
	flash_free(chosen);
}

void
flash_ivf_probe(FlashIvfProbe *ivf_probe, const FlashResources *resources, FlashTopK *best)
{
	ivf_probe->cells = ivf_probe->rows = 0;
	if (ivf_probe->margins == NULL)
		flash_ivf_probe_all(ivf_probe);
	else
	{
		float *margins = copy_margins(ivf_probe);
		float rank = scan_first_cells(ivf_probe, margins, best);
		FlashPruning pruning = flash_rank_pruning(
			&ivf_probe->rule, (float) fmax(rank, rank_by_direction(ivf_probe, best->limit)));

		add_cells_within(ivf_probe, margins, pruning, best->limit);
		flash_free(margins);
	}
	answer(ivf_probe, resources, best);
}
