/*
 * chunk.c
 *	  Translates a segment's bytes, requests and joins into those of its chunks.
 */
#include "core/search/chunk.h"

#include <stdio.h>
#include <string.h>

#include "core/join/tiling.h"
#include "core/segment/checksum.h"
#include "core/util/host.h"

/* The part of a chunk that is being read. */
typedef struct Window
{
	size_t offset;
	size_t size;
	char *bytes;
	const FlashSegment *whole;
	const char *damage; /* the start of a range of the segment that failed verification, or NULL */
} Window;

static FlashSegmentHeader
chunk_header(const FlashSegmentHeader *whole, uint32_t rows)
{
	FlashSegmentHeader header = *whole;

	header.rows = rows;
	header.tables = (FlashTables){0};
	header.lists = 0;
	header.features = (FlashFeatureTotals){0};
	header.directories = (FlashDirectories){0};
	return header;
}

FlashLayout
flash_chunk_layout(const FlashSegmentHeader *header, bool is_signatures_only)
{
	FlashSegmentHeader own = chunk_header(header, header->rows);
	FlashLayout layout = flash_segment_layout(&own);
	size_t saved = is_signatures_only ? layout.mean - layout.rows : 0;
	size_t *after_rows[] = {&layout.mean,		&layout.cells,	 &layout.centroids,	 &layout.radii,
							&layout.pack,		&layout.blocks,	 &layout.token_rows, &layout.tokens,
							&layout.reservoirs, &layout.entries, &layout.columns};

	for (size_t i = 0; i < sizeof(after_rows) / sizeof(after_rows[0]); i++)
		*after_rows[i] -= saved;
	layout.device_size = layout.columns + own.columns * flash_chunk_column_size(&layout);
	layout.size = layout.device_size;
	return layout;
}

FlashChunking
flash_plan_chunks(const FlashSegmentHeader *header, size_t size, bool is_signatures_only)
{
	size_t most = flash_round_up(header->rows, FLASH_BLOCK_ROWS);
	uint32_t rows = 0;

	for (uint32_t step = 1U << 31; step >= FLASH_BLOCK_ROWS; step /= 2)
	{
		FlashSegmentHeader larger = chunk_header(header, FLASH_MIN(rows + step, header->rows));

		if (rows + step <= most && flash_chunk_layout(&larger, is_signatures_only).size <= size)
			rows += step;
	}
	return (FlashChunking){rows, is_signatures_only};
}

void
flash_chunk_open(FlashChunk *chunk, const FlashSegment *whole, uint32_t first_row,
				 FlashChunking chunking)
{
	chunk->whole = whole;
	chunk->first_row = first_row;
	chunk->is_signatures_only = chunking.is_signatures_only;
	chunk->header =
		chunk_header(whole->header, FLASH_MIN(chunking.rows, whole->header->rows - first_row));
	snprintf(chunk->name, sizeof(chunk->name), "%s%c%u+%u%s", whole->name, FLASH_CHUNK_MARK,
			 first_row, chunk->header.rows, chunk->is_signatures_only ? "s" : "");

	chunk->view = *whole;
	chunk->view.name = chunk->name;
	chunk->view.header = &chunk->header;
	chunk->view.layout = flash_chunk_layout(&chunk->header, chunk->is_signatures_only);
}

const FlashChunk *
flash_segment_chunk(const FlashSegment *segment)
{
	return strchr(segment->name, FLASH_CHUNK_MARK) ? (const FlashChunk *) segment : NULL;
}

/* Converts a row number of the segment to one of the chunk, clamped to the chunk's range. */
static uint32_t
clamp_row(const FlashChunk *chunk, uint32_t row)
{
	return row < chunk->first_row ? 0 : FLASH_MIN(row - chunk->first_row, chunk->header.rows);
}

/* Copies the part of 'data' that the window covers.  The data is at 'offset' in the chunk. */
static void
show(Window *window, size_t offset, const void *data, size_t size, bool is_stored)
{
	size_t start = FLASH_MAX(offset, window->offset);
	size_t end = FLASH_MIN(offset + size, window->offset + window->size);
	const char *source;

	if (start >= end || window->damage != NULL)
		return;
	source = (const char *) data + (start - offset);
	if (is_stored && !flash_verify(window->whole, source, end - start))
		window->damage = source;
	else
		memcpy(window->bytes + (start - window->offset), source, end - start);
}

/* Replaces the cells, which have been shown as the segment has them. */
static void
show_cells(Window *window, const FlashChunk *chunk)
{
	const FlashLayout *layout = &chunk->view.layout;

	if (window->offset >= layout->centroids || window->offset + window->size <= layout->cells)
		return;
	for (size_t i = 0; i <= chunk->header.cells; i++)
	{
		FlashCell cell = chunk->whole->cells[i];

		cell.first_row = clamp_row(chunk, cell.first_row);
		show(window, layout->cells + i * sizeof(cell), &cell, sizeof(cell), false);
	}
}

bool
flash_chunk_read(const FlashChunk *chunk, size_t offset, size_t size, char *bytes,
				 size_t *damaged_at)
{
	const FlashSegment *whole = chunk->whole;
	const FlashLayout *layout = &chunk->view.layout;
	Window window = {offset, size, memset(bytes, 0, size), whole};

	show(&window, 0, &chunk->header, sizeof(chunk->header), false);
	if (!chunk->is_signatures_only)
		show(&window, layout->rows, flash_segment_row(whole, chunk->first_row),
			 chunk->header.rows * layout->row_size, true);
	show(&window, layout->mean, whole->mean, layout->blocks - layout->mean, true);
	show_cells(&window, chunk);
	show(&window, layout->blocks, flash_segment_block(whole, chunk->first_row / FLASH_BLOCK_ROWS),
		 layout->column_rows / FLASH_BLOCK_ROWS * layout->block_size, true);

	/* A range filter needs only the rows' places, which remain those in the whole segment. */
	for (size_t i = 0; i < chunk->header.columns; i++)
		show(&window, layout->columns + i * flash_chunk_column_size(layout),
			 flash_segment_column(whole, i).places + chunk->first_row,
			 flash_chunk_column_size(layout), true);

	if (window.damage != NULL)
		*damaged_at = window.damage - (const char *) whole->header;
	return window.damage == NULL;
}

static uint32_t
clip_visits(const FlashRequest *request, const FlashChunk *chunk, float limit, FlashVisit *visits)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < request->visit_count; i++)
	{
		FlashVisit *visit = &visits[count];

		*visit = request->visits[i];
		visit->first_row = clamp_row(chunk, visit->first_row);
		visit->end_row = clamp_row(chunk, visit->end_row);
		count += visit->first_row < visit->end_row && visit->key <= limit;
	}
	return count;
}

bool
flash_answer_in_chunks(const FlashRequest *request, FlashAnswer *answer, FlashChunking chunking,
					   bool (*ask)(const FlashRequest *request, FlashAnswer *answer))
{
	FlashVisit *visits = flash_alloc(request->visit_count * sizeof(FlashVisit));
	FlashAnswer found = {flash_topk_copy(&answer->best)};
	FlashRequest part = *request;
	FlashChunk chunk;
	bool is_done = true;

	part.segment = &chunk.view;
	part.visits = visits;
	for (size_t first = 0; first < request->segment->header->rows && is_done;
		 first += chunking.rows)
	{
		flash_chunk_open(&chunk, request->segment, (uint32_t) first, chunking);
		part.visit_count = clip_visits(request, &chunk, found.best.limit, visits);
		is_done = part.visit_count == 0 || ask(&part, &found);
	}

	if (is_done)
		flash_topk_assign(&answer->best, &found.best);
	flash_free(found.best.candidates);
	flash_free(visits);
	return is_done;
}

/* Returns the number of the chunk's rows that are allowed. */
static uint32_t
clip_cells(const FlashChunk *chunk, FlashTiling *part)
{
	const FlashCell *cells = chunk->whole->cells;

	for (size_t i = 0; i < chunk->header.cells; i++)
		part->passed[i] = flash_count_allowed(part->allowed, clamp_row(chunk, cells[i].first_row),
											  clamp_row(chunk, cells[i + 1].first_row));
	return flash_count_allowed(part->allowed, 0, chunk->header.rows);
}

/* Renumbers the queries' rows.  A query whose top k is full takes its worst key as the limit. */
static void
clip_queries(const FlashTiling *tiling, const FlashChunk *chunk, FlashTileQuery *queries)
{
	uint32_t rows = chunk->header.rows;

	for (size_t i = 0, others = 0; i < tiling->count; i++)
	{
		FlashTileQuery query = tiling->queries[i];
		uint32_t self = query.self - chunk->first_row;
		uint32_t source = query.source - chunk->first_row;

		query.self = self < rows ? self : FLASH_NO_ROW;
		query.source = source < rows ? source : rows + (uint32_t) others++;
		query.first_row = clamp_row(chunk, query.first_row);
		if (tiling->counts[i] == tiling->params.wanted)
			query.limit = tiling->candidates[i * tiling->params.wanted].key;
		queries[i] = query;
	}
}

static void
merge_candidates(FlashTiling *tiling, const FlashTiling *part, uint32_t first_row)
{
	uint32_t wanted = tiling->params.wanted;
	FlashJoinCandidate *candidate = part->candidates;

	for (size_t i = 0; i < tiling->count; i++)
	{
		for (uint32_t n = 0; n < part->counts[i]; n++, candidate++)
		{
			candidate->row += first_row;
			tiling->counts[i] = flash_join_heap_offer(tiling->candidates + i * wanted,
													  tiling->counts[i], wanted, *candidate);
		}
	}
}

bool
flash_join_in_chunks(FlashTiling *tiling, uint32_t rows, bool (*join)(FlashTiling *tiling))
{
	const FlashSegmentHeader *header = tiling->segment->header;
	size_t count = tiling->count;
	uint32_t wanted = tiling->params.wanted;
	FlashTiling part = *tiling;
	FlashChunk chunk;
	bool is_done = true;

	/* A chunk acts like a filter: all its rows may be far from a query. */
	part.segment = &chunk.view;
	part.params.may_be_far = true;
	part.passed = flash_alloc(header->cells * sizeof(uint32_t));
	part.queries = flash_alloc(count * sizeof(FlashTileQuery));
	part.counts = flash_alloc(count * sizeof(uint32_t));
	part.candidates = flash_alloc(count * FLASH_MIN(wanted, rows) * sizeof(FlashJoinCandidate));
	memset(tiling->counts, 0, count * sizeof(uint32_t));

	for (uint32_t first = 0; first < header->rows && is_done; first += rows)
	{
		flash_chunk_open(&chunk, tiling->segment, first, (FlashChunking){rows});
		part.allowed = tiling->allowed ? tiling->allowed + first / 32 : NULL;
		part.params.wanted = FLASH_MIN(wanted, chunk.header.rows);
		part.params.kept = FLASH_MIN(tiling->params.kept, part.params.wanted);
		if (clip_cells(&chunk, &part) == 0)
			continue;
		clip_queries(tiling, &chunk, part.queries);
		is_done = join(&part);
		if (is_done)
			merge_candidates(tiling, &part, first);
	}

	for (size_t i = 0; i < count; i++)
		flash_join_heap_sort(tiling->candidates + i * wanted, tiling->counts[i]);
	flash_concatenate_heaps(tiling->candidates, tiling->counts, tiling->count, wanted,
							tiling->candidates);

	flash_free(part.candidates);
	flash_free(part.counts);
	flash_free(part.queries);
	flash_free(part.passed);
	return is_done;
}
