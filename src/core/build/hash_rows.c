/*
 * hash_rows.c
 *	  Decodes the features of rows and hashes them, on threads.
 */
#include "core/build/hash_rows.h"

#include "core/util/host.h"
#include "core/util/parallel.h"

#define MAX_ROWS_PER_TASK 256
#define FEATURES_PER_TASK ((size_t) 1 << 18)

typedef struct Hashing
{
	const FlashSegment *segment;
	FlashWindow window;
	size_t task_rows;
	size_t room_words;
	uint64_t *rooms; /* for one value on each thread */
} Hashing;

static void
hash_some(void *argument, size_t task, int thread)
{
	const Hashing *hashing = argument;
	const FlashSegment *segment = hashing->segment;
	const FlashShape *shape = &segment->header->shape;
	FlashWindow part = flash_nth_part(hashing->window, hashing->task_rows, task);

	for (uint32_t row = part.first; row < flash_window_end(part); row++)
	{
		FlashValue value = flash_decode_features(shape, flash_segment_features(segment, row),
												 hashing->rooms + thread * hashing->room_words);

		flash_hash(shape, &value, flash_segment_hash(segment, row));
	}
}

void
flash_hash_rows(const FlashSegment *segment, FlashWindow window, const FlashResources *resources)
{
	const FlashSegmentHeader *header = segment->header;
	size_t mean = header->features.count / header->rows + 1;
	Hashing hashing = {segment, window, FLASH_MIN(FEATURES_PER_TASK / mean + 1, MAX_ROWS_PER_TASK),
					   header->features.most + 1};
	uint32_t threads = flash_afford_threads(resources, hashing.room_words * sizeof(uint64_t));

	hashing.rooms = flash_alloc(threads * hashing.room_words * sizeof(uint64_t));
	flash_parallel_for(hash_some, &hashing, flash_count_parts(window, hashing.task_rows),
					   (int) threads);
	flash_free(hashing.rooms);
}
