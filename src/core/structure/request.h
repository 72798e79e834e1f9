/*
 * request.h
 *	  The work that a device can do instead of the CPU.
 *
 * Requests keep no state from one to the next, so the CPU can take over from a device at any time.
 */
#ifndef FLASH_STRUCTURE_REQUEST_H
#define FLASH_STRUCTURE_REQUEST_H

#include "core/segment/allowed.h"
#include "core/util/topk.h"

/*
 * Costs are measured as the bytes of signatures that the CPU scans in the same time.  These are the
 * fixed costs of a request, and of refining one row.
 */
#define FLASH_REQUEST_COST 100000
#define FLASH_REFINE_COST 300

/* The cost of adding one posting of an inverted list to a score. */
#define FLASH_POSTING_COST 8

/* The cost of sending one byte of a bitmap to a device. */
#define FLASH_SENT_BYTE_COST 10

#define FLASH_VISIT_ROWS 4096

/* How LSH tables count the gathered rows; see lsh/select.h. */
typedef enum FlashSelection
{
	FLASH_SELECT_COUNT,
	FLASH_SELECT_LOSSY
} FlashSelection;

/* One item of a scan's list: up to FLASH_VISIT_ROWS consecutive rows of one cell. */
typedef struct FlashVisit
{
	uint32_t first_row;
	uint32_t end_row;
	uint32_t cell;
	float key;	  /* no row of the visit is given a smaller key */
	float radius; /* an estimate of flash_cell_radius(), or 0 to have that computed */
} FlashVisit;

typedef struct FlashListQuery FlashListQuery;
typedef struct FlashTokenTable FlashTokenTable;

/*
 * Asks a segment for its top k rows.  The stages depend on the number of probes:
 *
 *	  probes > 0  probe, gather, select and refine, in the LSH tables (lsh/lsh.h)
 *	  probes = 0  scan and refine (scan.h); or, with inverted lists, accumulate and refine
 */
typedef struct FlashRequest
{
	const FlashSegment *segment;
	const FlashQuery *query;
	FlashAllowedRows allowed;

	uint32_t probes;	  /* in each table */
	const uint32_t *keys; /* of those probes, table by table */
	uint32_t shortlist;	  /* the number of rows to select */
	FlashSelection selection;

	uint32_t visit_count;
	const FlashVisit *visits;			/* of a scan, the most promising first */
	const FlashFastscan *fastscan;		/* if the segment has signatures */
	const FlashShortQuery *short_query; /* if its short codes are to be read before its codes */
	const FlashGridQuery *grid_query;	/* if its grid codes are */
	const FlashTokenTable *token_table; /* if its rows are only to be ranked by their tokens */

	const FlashListQuery *lists; /* if it has inverted lists; see inverted/terms.h */
} FlashRequest;

typedef struct FlashAnswer
{
	FlashTopK best;	 /* gives k and the limit, and may have some rows already */
	uint32_t cut;	 /* every row that was gathered this many times was selected */
	size_t postings; /* the number that were read in inverted lists */
	bool on_device;
} FlashAnswer;

typedef struct FlashAssignment FlashAssignment;
typedef struct FlashFill FlashFill;
typedef struct FlashTiling FlashTiling;

/*
 * The host's way to a device.  A function that returns false has left the result untouched, and the
 * CPU then does the work.
 */
typedef struct FlashDevice
{
	bool (*hash)(const FlashBatch *batch);
	bool (*fill)(const FlashFill *fill);
	bool (*answer)(const FlashRequest *request, FlashAnswer *answer);

	/* If not NULL, this is called when the CPU has answered the request that 'answer' declined. */
	void (*note_cpu)(void);

	/* Whether a scan of this segment would now go to the device. */
	bool (*would_scan)(const FlashSegment *segment);

	/* The first returns a ticket for the second, or NULL.  A ticket need not be used. */
	void *(*begin_join)(const FlashTiling *tiling);
	bool (*finish_join)(void *ticket, FlashTiling *tiling);

	/* May have set some cells when it returns false. */
	bool (*assign)(const FlashAssignment *assignment, int threads);
} FlashDevice;

/* What a search or a build may use. */
typedef struct FlashResources
{
	const FlashDevice *device; /* or NULL */
	int threads;
	size_t memory; /* bytes that a build should stay within */
} FlashResources;

typedef void (*FlashCpuAnswer)(const FlashRequest *request, int threads, FlashAnswer *answer);

/* Has the device answer a request.  If there is none, or it declines, 'on_cpu' does. */
extern void flash_dispatch(const FlashRequest *request, const FlashResources *resources,
						   FlashCpuAnswer on_cpu, FlashAnswer *answer);

/* The number of rows in a request's visits. */
extern size_t flash_request_rows(const FlashRequest *request);

/* The number of allowed rows in a range of any length. */
extern uint32_t flash_count_visited_rows(const FlashRequest *request, const FlashVisit *visit);

/* The bytes that a scan of so many rows' codes reads.  Each tile of a query's vectors reads them
 * all. */
static inline size_t
flash_query_scan_size(const FlashSegment *segment, const FlashQuery *query, size_t rows)
{
	size_t tiles = query->shape.kind == FLASH_MULTIVECTOR
					   ? flash_divide_up(flash_hash_features(query->hash)->count, FLASH_TILE_LANES)
					   : 1;

	return tiles * flash_scan_size(segment, rows);
}

/* The segment is NULL for rows that are in none. */
static inline double
flash_refine_cost(const FlashSegment *segment, const FlashQuery *query, size_t rows)
{
	if (query->shape.kind == FLASH_MULTIVECTOR && segment != NULL)
		return (double) flash_query_scan_size(segment, query, rows);
	return (double) (rows * (FLASH_REFINE_COST + flash_hash_size(&query->shape)));
}

static inline bool
flash_scans_on_device(const FlashSegment *segment, const FlashResources *resources)
{
	return resources->device && resources->device->would_scan(segment);
}

/* The threads that there is memory for, if each takes 'size' bytes.  There is at least one. */
static inline uint32_t
flash_afford_threads(const FlashResources *resources, size_t size)
{
	return (uint32_t) FLASH_MAX(1,
								FLASH_MIN((size_t) resources->threads, resources->memory / size));
}

/* The distance from the query's direction to the centroid of a visit's cell. */
static inline float
flash_visit_radius(const FlashRequest *request, const FlashVisit *visit)
{
	return visit->radius > 0 ? visit->radius
							 : flash_cell_radius(request->segment, request->query, visit->cell);
}

static inline void
flash_prefetch_visit_radius(const FlashRequest *request, const FlashVisit *visit)
{
	if (visit->radius == 0)
		flash_prefetch_centroid(request->segment, visit->cell);
}

/* A bit for each row of a block that is in the visit and is allowed. */
static inline uint32_t
flash_visited_rows(const FlashRequest *request, const FlashVisit *visit, size_t block)
{
	size_t first = block * FLASH_BLOCK_ROWS;
	uint32_t rows = flash_allowed_block(&request->allowed, request->segment, block);

	if (first < visit->first_row)
		rows &= UINT32_MAX << (visit->first_row - first);
	if (visit->end_row < first + FLASH_BLOCK_ROWS)
		rows &= ~(UINT32_MAX << (visit->end_row - first));
	return rows;
}

#endif /* FLASH_STRUCTURE_REQUEST_H */
