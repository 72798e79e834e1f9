/*
 * block_runs.h
 *	  Divides the blocks of a scan into runs, and prefetches one run while another is scanned.
 */
#ifndef FLASH_STRUCTURE_BLOCK_RUNS_H
#define FLASH_STRUCTURE_BLOCK_RUNS_H

#include "core/structure/request.h"

/*
 * A run is a few consecutive blocks.  One is prefetched while the one before is scanned, so both
 * must fit the cache.
 */
#define FLASH_MAX_RUN_BLOCKS 16
#define FLASH_MAX_RUN_SIZE ((size_t) 64 << 10)

/* A processor reads ahead only within a page, so a run is prefetched in this many streams. */
#define FLASH_FETCH_STREAMS 4

/* Consecutive blocks. */
typedef struct FlashBlockRange
{
	size_t first;
	size_t count;
} FlashBlockRange;

/* The prefetching of a run, which is spread over several calls of flash_fetch_share(). */
typedef struct FlashFetch
{
	const char *start;
	size_t stream; /* the bytes in each stream */
	size_t share;  /* the bytes of each stream that one call prefetches */

	/* If a stored bitmap skips blocks of the run, each other block has a bit, and no stream. */
	uint32_t blocks;
} FlashFetch;

static inline FlashBlockRange
flash_visit_blocks(const FlashVisit *visit)
{
	size_t first = visit->first_row / FLASH_BLOCK_ROWS;

	return (FlashBlockRange){first, flash_divide_up(visit->end_row, FLASH_BLOCK_ROWS) - first};
}

/* Takes the first run from these blocks, such that all their runs have about the same length. */
static inline FlashBlockRange
flash_first_run(const FlashSegment *segment, FlashBlockRange blocks)
{
	size_t most = FLASH_MIN(flash_divide_up(FLASH_MAX_RUN_SIZE, segment->layout.block_size),
							FLASH_MAX_RUN_BLOCKS);

	if (blocks.count > most)
		blocks.count = flash_divide_up(blocks.count, flash_divide_up(blocks.count, most));
	return blocks;
}

/* Plans to prefetch the first run of these blocks, in this many shares. */
FLASH_INLINE FlashFetch
flash_plan_fetch(const FlashRequest *request, FlashBlockRange blocks, size_t shares)
{
	const FlashSegment *segment = request->segment;
	FlashBlockRange run = flash_first_run(segment, blocks);
	const char *start = (const char *) flash_segment_block(segment, run.first);
	size_t stream = run.count * segment->layout.block_size / FLASH_FETCH_STREAMS;

	if (request->allowed.bitmap != NULL)
	{
		uint32_t needed = 0;

		for (size_t n = 0; n < run.count; n++)
			needed |= (uint32_t) (request->allowed.bitmap[run.first + n] != 0) << n;
		if (needed != (1U << run.count) - 1)
			return (FlashFetch){start, .blocks = needed};
	}
	return (FlashFetch){start, stream,
						flash_divide_up(stream / FLASH_CACHE_LINE, shares) * FLASH_CACHE_LINE};
}

FLASH_INLINE void
flash_fetch_share(FlashFetch fetch, size_t number)
{
	size_t end = FLASH_MIN((number + 1) * fetch.share, fetch.stream);

	for (size_t offset = number * fetch.share; offset < end; offset += FLASH_CACHE_LINE)
		for (size_t stream = 0; stream < FLASH_FETCH_STREAMS; stream++)
			__builtin_prefetch(fetch.start + stream * fetch.stream + offset);
}

/* Prefetches the first of the single blocks, and takes it off the list. */
FLASH_INLINE void
flash_fetch_block(FlashFetch *fetch, size_t block_size)
{
	const char *block = fetch->start + __builtin_ctz(fetch->blocks) * block_size;

	for (size_t offset = 0; offset < block_size; offset += FLASH_CACHE_LINE)
		__builtin_prefetch(block + offset);
	fetch->blocks &= fetch->blocks - 1;
}

#endif /* FLASH_STRUCTURE_BLOCK_RUNS_H */
