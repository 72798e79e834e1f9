/*
 * builder.h
 *	  The steps by which a search structure builds its part of a segment.
 *
 * A segment may be larger than memory, so a builder does not read the rows as it likes.  They are
 * shown to it in windows of consecutive rows, from the first to the last; see build/derive.h.  What
 * it builds must not depend on the size of the windows, nor on the resources.
 */
#ifndef FLASH_STRUCTURE_BUILDER_H
#define FLASH_STRUCTURE_BUILDER_H

#include "core/structure/request.h"

typedef struct FlashWindow
{
	uint32_t first;
	uint32_t count;
} FlashWindow;

typedef struct FlashBuilder
{
	/* If not NULL, this sees all rows before the start, and may count them in the segment. */
	void (*survey)(const FlashSegment *segment, FlashWindow window);

	/*
	 * Returns the state that the other steps get.  The header has the rows' range of norms and
	 * their greatest error.  If the rows have signatures, their mean and their sample are ready.
	 */
	void *(*start)(FlashSegment *segment, const FlashResources *resources);

	/*
	 * Gives the group of each of a window's rows, by which they are then sorted.  NULL if the rows
	 * keep their order.  If the number of groups is 0, they are the segment's cells.
	 */
	void (*assign)(void *state, FlashWindow window, uint32_t *groups);
	uint32_t groups;

	/* Gets rows that are in their final places and have their signatures. */
	void (*add)(void *state, FlashWindow window);

	/* Does what remains without reading a row, and frees the state. */
	void (*finish)(void *state);
} FlashBuilder;

/*
 * The least size of a window, for each row of the segment.  With this, the number of windows does
 * not grow with the rows, so neither does the number of passes that distribute them.
 */
#define FLASH_WINDOW_BYTES_PER_ROW 4

/* The bytes of rows that a build may use out of order. */
static inline size_t
flash_window_size(const FlashSegment *segment, const FlashResources *resources)
{
	return FLASH_MAX(resources->memory,
					 (size_t) segment->header->rows * FLASH_WINDOW_BYTES_PER_ROW);
}

/* The same in rows, of which there is at least one. */
static inline uint32_t
flash_window_rows(const FlashSegment *segment, const FlashResources *resources)
{
	size_t rows = flash_window_size(segment, resources) / segment->layout.row_size;

	return FLASH_MIN(rows, segment->header->rows) + 1;
}

/* The number of tasks of so many rows that a window divides into. */
static inline size_t
flash_count_parts(FlashWindow window, size_t rows)
{
	return flash_divide_up(window.count, rows);
}

static inline FlashWindow
flash_nth_part(FlashWindow window, size_t rows, size_t n)
{
	return (FlashWindow){window.first + n * rows, FLASH_MIN(rows, window.count - n * rows)};
}

static inline uint32_t
flash_window_end(FlashWindow window)
{
	return window.first + window.count;
}

/* The segment, but with the window's first row as its row 0. */
static inline FlashSegment
flash_window_view(const FlashSegment *segment, FlashWindow window)
{
	FlashSegment view = *segment;

	view.rows = (char *) flash_segment_row(segment, window.first);
	return view;
}

#endif /* FLASH_STRUCTURE_BUILDER_H */
