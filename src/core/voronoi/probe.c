/*
 * probe.c
 *	  Scans the nearest cells, and then the others whose margins allow a row within the limit.
 *
 * These are the steps of ivf/pruning.h.  The rows of a cell are taken to have a key of at least
 * (margin * weight / ratio)^2, with the terms of calibrate.h.
 */
#include "core/voronoi/probe.h"

#include "core/ivf/pruning.h"
#include "core/segment/checksum.h"
#include "core/structure/grid_scan.h"
#include "core/voronoi/calibrate.h"
#include "core/voronoi/centres.h"

/* The first cells are those that have this many allowed rows for each row that is wanted. */
#define FIRST_ROWS_PER_WANTED 16

/* Visits are sorted by margin into this many steps. */
#define ORDER_STEPS 32

/* A first list of cells has a margin that suits this place.  The next has up to so many times that.
 */
#define GUESSED_PLACE 256
#define MARGIN_GROWTH 1.5F

/* Replaces the distance of a cell that has been visited. */
#define VISITED INFINITY

typedef struct Probe
{
	FlashTopSearch *search;
	uint32_t cells;
	FlashCentreDistances measured;
	float least; /* the distance of the nearest centre */
	uint32_t visited;
	uint32_t *sorted;
	FlashVisit *visits;
} Probe;

static size_t
room_size(const FlashSegment *segment)
{
	return segment->header->cells * (sizeof(float) + 2 * sizeof(uint32_t)) +
		   flash_scan_method.room_size(segment);
}

static FlashVisit
whole_cell(const Probe *probe, uint32_t cell, float key)
{
	const FlashCell *cells = probe->search->request.segment->cells;

	return (FlashVisit){cells[cell].first_row, cells[cell + 1].first_row, cell, key};
}

/* Lists the nearest cell that has not been visited, and returns it. */
static uint32_t
add_nearest(Probe *probe)
{
	uint32_t cell = flash_nearest_centre(&probe->measured);

	probe->measured.distances[cell] = VISITED;
	probe->visited++;
	flash_visit_range(probe->search, probe->visits, whole_cell(probe, cell, -INFINITY));
	return cell;
}

/* They are few, so the caller's thread scans them itself. */
static void
scan_nearest(const Probe *probe, FlashTopK *best)
{
	FlashTopSearch *search = probe->search;
	const FlashResources *resources = search->resources;

	search->resources = resources != NULL ? &(FlashResources){NULL, 1} : NULL;
	flash_scan_listed(search, best);
	search->resources = resources;
	search->request.visit_count = 0;
}

/* Scans the first cells, and estimates the rank of the last wanted row among all rows. */
static float
scan_first_cells(Probe *probe, FlashTopK *best)
{
	const FlashRequest *request = &probe->search->request;
	uint32_t rows = 0;
	uint32_t passed = 0;

	for (int i = 0; flash_needs_first_cell(i, passed, best->wanted * FIRST_ROWS_PER_WANTED); i++)
	{
		FlashVisit cell = whole_cell(probe, add_nearest(probe), 0);

		rows += cell.end_row - cell.first_row;
		passed += flash_count_visited_rows(request, &cell);
	}
	scan_nearest(probe, best);
	return flash_estimate_rank((float) best->wanted, rows, passed,
							   flash_is_restricted(&request->allowed));
}

/* The bound of a centre may have failed, so that it proves nearer than the nearest. */
static float
margin_of(const Probe *probe, uint32_t cell)
{
	return FLASH_MAX(probe->measured.distances[cell] - probe->least, 0.0F);
}

static int
step_of(const Probe *probe, uint32_t cell, float span)
{
	return (int) (margin_of(probe, cell) / span * (ORDER_STEPS - 1));
}

/* Lists the cells whose margin times their weight may be at most 'most', and returns their number.
 */
static uint32_t
list_cells(const Probe *probe, float most)
{
	float margin = most / flash_cell_weight(GUESSED_PLACE);

	for (;;)
	{
		uint32_t count =
			flash_list_centres(&probe->measured, FLASH_MIN(probe->least + margin, FLT_MAX));
		float needed = most / flash_cell_weight((float) (probe->visited + count + 1));

		if (needed <= margin)
			return count;
		margin = margin > FLT_MIN ? FLASH_MIN(margin * MARGIN_GROWTH, needed) : needed;
	}
}

/* Visits the cells within the limit that have not been visited, in a counting sort by margin. */
static void
add_cells_within(const Probe *probe, float ratio, float limit)
{
	uint32_t count = list_cells(
		probe, ratio < INFINITY && limit < INFINITY ? ratio * sqrtf(fmaxf(limit, 0)) : INFINITY);
	const uint32_t *listed = probe->measured.listed;
	uint32_t starts[ORDER_STEPS + 1] = {0};
	float span = FLT_MIN;

	for (uint32_t i = 0; i < count; i++)
		span = FLASH_MAX(span, margin_of(probe, listed[i]));
	for (uint32_t i = 0; i < count; i++)
		starts[step_of(probe, listed[i], span) + 1]++;
	for (int step = 1; step < ORDER_STEPS; step++)
		starts[step] += starts[step - 1];
	for (uint32_t i = 0; i < count; i++)
		probe->sorted[starts[step_of(probe, listed[i], span)]++] = listed[i];

	for (uint32_t i = 0; i < count; i++)
	{
		float root = margin_of(probe, probe->sorted[i]) / FLASH_MAX(ratio, FLT_MIN) *
					 flash_cell_weight((float) (probe->visited + i + 1));

		if (root * root <= limit)
			flash_visit_range(probe->search, probe->visits,
							  whole_cell(probe, probe->sorted[i], root * root));
	}
}

static void
probe_cells(FlashTopSearch *search, FlashTopK *best)
{
	const FlashSegment *segment = search->request.segment;
	const FlashQuery *query = search->request.query;
	Probe probe = {search, segment->header->cells};
	float *distances = search->room;
	uint32_t *listed = (uint32_t *) (distances + probe.cells);

	probe.sorted = listed + probe.cells;
	search->request.visits = probe.visits = (FlashVisit *) (probe.sorted + probe.cells);
	search->request.visit_count = 0;
	if (!flash_verify(segment, segment->centroids,
					  segment->layout.radii - segment->layout.centroids))
		return;

	flash_use_grid(&search->request, (char *) probe.visits + flash_visits_size(segment));
	flash_measure_centres(&probe.measured, &search->request, distances, listed);
	probe.least = distances[flash_nearest_centre(&probe.measured)];
	for (uint32_t i = 0; i < FLASH_MIN(search->probes, probe.cells); i++)
		(void) add_nearest(&probe);
	if (search->probes == 0)
	{
		float rank = scan_first_cells(&probe, best);

		add_cells_within(
			&probe, flash_voronoi_ratio(segment->header, query, probe.least, rank, best->limit),
			best->limit);
	}
	flash_scan_listed(search, best);
}

const FlashTopMethod flash_voronoi_method = {true, room_size, probe_cells};
