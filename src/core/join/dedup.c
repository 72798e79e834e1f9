/*
 * dedup.c
 *	  Finds the rows of a segment that have identical hashes, with an open-addressing hash table.
 */
#include <string.h>

#include "core/join/join.h"
#include "core/util/host.h"
#include "core/util/parallel.h"
#include "core/util/random.h"

#define ROWS_PER_TASK 4096
#define PREFETCHED 16

/*
 * A digest is computed in several lanes, so that the multiplications overlap.  A last group
 * of fewer words is padded with zeros.
 */
#define LANES 4

typedef struct Digests
{
	const FlashSegment *segment;
	const uint32_t *allowed;
	uint32_t *digests;
} Digests;

static uint32_t
digest(const FlashShape *shape, const FlashHash *hash)
{
	size_t code_size = flash_size_of_hash(shape, hash) - sizeof(FlashHash);
	uint64_t lanes[LANES] = {0};
	uint32_t total;

	memcpy(&total, &hash->norm, sizeof(total));
	for (size_t start = 0; start < code_size; start += sizeof(lanes))
	{
		uint64_t words[LANES] = {0};

		if (code_size - start >= sizeof(words))
			memcpy(words, hash->code + start, sizeof(words));
		else
			memcpy(words, hash->code + start, code_size - start);
		for (size_t lane = 0; lane < LANES; lane++)
		{
			uint64_t word = (lanes[lane] ^ words[lane]) * 0x9e3779b97f4a7c15U;

			lanes[lane] = word ^ word >> 32;
		}
	}
	for (size_t lane = 0; lane < LANES; lane++)
		total = flash_mix32(total + (uint32_t) lanes[lane]);
	return total;
}

static void
digest_rows(void *argument, size_t task, int thread)
{
	const Digests *job = argument;
	const FlashSegment *segment = job->segment;
	size_t end = FLASH_MIN((task + 1) * ROWS_PER_TASK, segment->header->rows);

	for (size_t row = task * ROWS_PER_TASK; row < end; row++)
		job->digests[row] = flash_is_allowed(job->allowed, (uint32_t) row)
								? digest(&segment->header->shape, flash_segment_hash(segment, row))
								: 0;
}

static bool
have_equal_hashes(const FlashSegment *segment, uint32_t a, uint32_t b)
{
	const FlashShape *shape = &segment->header->shape;
	size_t size = flash_size_of_hash(shape, flash_segment_hash(segment, a));

	return size == flash_size_of_hash(shape, flash_segment_hash(segment, b)) &&
		   memcmp((const char *) flash_segment_hash(segment, a), flash_segment_hash(segment, b),
				  size) == 0;
}

uint32_t *
flash_find_equal_hashes(const FlashSegment *segment, const uint32_t *allowed, int threads)
{
	uint32_t rows = segment->header->rows;
	uint32_t places = 2 * rows + 1;
	uint32_t *originals = flash_alloc(rows * sizeof(uint32_t));
	uint32_t *digests = flash_alloc(rows * sizeof(uint32_t));
	uint32_t *firsts =
		memset(flash_alloc(places * sizeof(uint32_t)), 0xFF, places * sizeof(uint32_t));

	flash_parallel_for(digest_rows, &(Digests){segment, allowed, digests},
					   flash_divide_up(rows, ROWS_PER_TASK), threads);
	for (uint32_t row = 0; row < rows; row++)
	{
		uint32_t place = flash_reduce(digests[row], places);

		if (row % ROWS_PER_TASK == 0)
			flash_check_interrupts();
		originals[row] = FLASH_NO_ROW;
		if (!flash_is_allowed(allowed, row))
			continue;

		__builtin_prefetch(
			&firsts[flash_reduce(digests[FLASH_MIN(row + PREFETCHED, rows - 1)], places)]);
		while (firsts[place] != FLASH_NO_ROW && (digests[firsts[place]] != digests[row] ||
												 !have_equal_hashes(segment, firsts[place], row)))
			place = (place + 1) % places;
		originals[row] = firsts[place] = FLASH_MIN(firsts[place], row);
	}
	flash_free(firsts);
	flash_free(digests);
	return originals;
}
