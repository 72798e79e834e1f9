/*
 * probe.c
 *	  Scans the nearest cells, and then the others whose margins allow a row within the limit.
 *
 * These are the steps of ivf/pruning.h.  The rows of a cell are taken to have a key of at least
 * (margin / ratio)^2, with the margin and the ratio of calibrate.h.
 */
#include "core/voronoi/probe.h"

#include "core/ivf/pruning.h"
#include "core/segment/checksum.h"
#include "core/util/least.h"
#include "core/voronoi/calibrate.h"
#include "core/voronoi/centres.h"

/* The first cells are those that have this many allowed rows for each row that is wanted. */
#define FIRST_ROWS_PER_WANTED 16

/* Visits are sorted by margin into this many steps.  Their order affects only the time taken. */
#define ORDER_STEPS 32

/* Replaces the distance of a cell that has been visited. */
#define VISITED INFINITY

typedef struct Probe
{
	FlashTopSearch *search;
	uint32_t cells;
	float *distances; /* to each centre */
	uint32_t *chosen;
	uint32_t *sorted;
	FlashVisit *visits;
} Probe;

static size_t
room_size(const FlashSegment *segment)
{
	return segment->header->cells * (sizeof(float) + 2 * sizeof(uint32_t)) +
		   flash_visits_size(segment);
}

static FlashVisit
whole_cell(const Probe *probe, uint32_t cell, float key)
{
	const FlashCell *cells = probe->search->request.segment->cells;

	return (FlashVisit){cells[cell].first_row, cells[cell + 1].first_row, cell, key};
}

/* Lists the nearest cell that has not been visited, and returns it. */
static uint32_t
add_nearest(const Probe *probe)
{
	uint32_t cell = flash_least_place(probe->distances, probe->cells);

	probe->distances[cell] = VISITED;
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
scan_first_cells(const Probe *probe, FlashTopK *best)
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

/* Lists the cells within the limit that have not been visited, in a counting sort by margin. */
static void
add_cells_within(const Probe *probe, float least, float ratio, float limit)
{
	float greatest = ratio < INFINITY ? FLASH_MIN(least + ratio * sqrtf(limit), FLT_MAX) : FLT_MAX;
	uint32_t count = flash_list_within(probe->distances, probe->cells, greatest, probe->chosen);
	uint32_t starts[ORDER_STEPS + 1] = {0};
	float span = FLT_MIN;

	for (uint32_t i = 0; i < count; i++)
		span = FLASH_MAX(span, probe->distances[probe->chosen[i]] - least);
	for (uint32_t i = 0; i < count; i++)
		starts[(int) ((probe->distances[probe->chosen[i]] - least) / span * (ORDER_STEPS - 1)) +
			   1]++;
	for (int step = 1; step < ORDER_STEPS; step++)
		starts[step] += starts[step - 1];
	for (uint32_t i = 0; i < count; i++)
	{
		float margin = probe->distances[probe->chosen[i]] - least;

		probe->sorted[starts[(int) (margin / span * (ORDER_STEPS - 1))]++] = probe->chosen[i];
	}

	for (const uint32_t *cell = probe->sorted; cell < probe->sorted + count; cell++)
	{
		float root = (probe->distances[*cell] - least) / FLASH_MAX(ratio, FLT_MIN);

		flash_visit_range(probe->search, probe->visits, whole_cell(probe, *cell, root * root));
	}
}

static void
probe_cells(FlashTopSearch *search, FlashTopK *best)
{
	const FlashSegment *segment = search->request.segment;
	const FlashQuery *query = search->request.query;
	FlashSegment centres = flash_centres(segment);
	Probe probe = {search, segment->header->cells, search->room};
	float least;

	probe.chosen = (uint32_t *) (probe.distances + probe.cells);
	probe.sorted = probe.chosen + probe.cells;
	search->request.visits = probe.visits = (FlashVisit *) (probe.sorted + probe.cells);
	search->request.visit_count = 0;
	if (!flash_verify(segment, centres.rows, segment->layout.radii - segment->layout.centroids))
		return;

	flash_measure_centres(&centres, query, probe.distances);
	least = probe.distances[flash_least_place(probe.distances, probe.cells)];
	for (uint32_t i = 0; i < FLASH_MIN(search->probes, probe.cells); i++)
		(void) add_nearest(&probe);
	if (search->probes == 0)
	{
		float rank = scan_first_cells(&probe, best);

		add_cells_within(&probe, least,
						 flash_voronoi_ratio(segment->header, query, rank, best->limit),
						 best->limit);
	}
	flash_scan_listed(search, best);
}

const FlashTopMethod flash_voronoi_method = {true, room_size, probe_cells};
