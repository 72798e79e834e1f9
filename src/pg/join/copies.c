/*
 * copies.c
 *	  Finds copies by their equal hashes, and confirms them by their values.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/join/measure_pairs.h"
#include "core/util/host.h"
#include "pg/join/copies.h"
#include "pg/join/temp_segment.h"

/* Different values may share a hash.  Each pass merges the copies of one of them. */
#define COPY_PASSES 4

typedef struct Merger
{
	FlashJoinInput *input;
	uint32 kept;
	FlashCopySink sink;
	void *argument;
} Merger;

/* Whether two rows of a segment are at the same distance from all others.  If so, sets theirs. */
static bool
are_equivalent(FlashJoinInput *input, const FlashInnerSegment *inner, uint32 first, uint32 copy,
			   double *distance)
{
	const FlashSegment *segment = flash_get_segment(input, inner);
	const FlashFeatures *a = input->has_features ? flash_segment_features(segment, first) : NULL;
	const FlashFeatures *b = input->has_features ? flash_segment_features(segment, copy) : NULL;
	const FlashShape *shape = &segment->header->shape;
	bool equivalent;

	if (flash_is_lossless(shape))
	{
		*distance = flash_family(shape)->measure(shape, input->request.metric,
												 flash_segment_hash(segment, first),
												 flash_segment_hash(segment, copy));
		return true;
	}
	if (input->has_features && flash_features_are_final(input, (uint64) a->count + b->count))
	{
		if (!flash_features_are_equal(a, b))
			return false;
		flash_measure_pairs(&(FlashFeaturePairs){*shape, input->request.metric, 1,
												 &(FlashFeaturePair){a, b}, distance},
							&input->resources);
		return true;
	}
	*distance =
		flash_row_distance(input->values, inner->rows[first], inner->rows[copy], &equivalent);
	return equivalent;
}

static void
take_out(FlashJoinInput *input, FlashInnerSegment *inner, uint32 position)
{
	FlashMember *member = &input->rowset->members[inner->rows[position]];

	input->sources -= (member->roles & FLASH_SOURCE) != 0;
	member->roles = inner->roles[position] = 0;
	flash_allow_position(inner, position, false);
}

/*
 * Compares each open position with the first that has its hash, and closes it unless their values
 * differ.  No value is read for a hash that has too few rows.  Returns how many it has closed.
 */
static uint32
merge_with_firsts(const Merger *merger, FlashInnerSegment *inner, uint32 *open)
{
	FlashJoinInput *input = merger->input;
	uint32 *firsts =
		flash_find_equal_hashes(flash_get_segment(input, inner), open, input->resources.threads);
	uint32 *sizes = flash_zeroed_array(inner->count, sizeof(uint32));
	uint32 *copies = flash_zeroed_array(inner->count, sizeof(uint32));
	uint32 closed = 0;

	for (uint32 position = 0; position < inner->count; position++)
		if (firsts[position] != FLASH_NO_ROW)
			sizes[firsts[position]]++;

	for (uint32 position = 0; position < inner->count; position++)
	{
		uint32 first = firsts[position];
		double distance;

		CHECK_FOR_INTERRUPTS();
		if (first == FLASH_NO_ROW)
			continue;
		if (first != position && sizes[first] > merger->kept)
		{
			if (!are_equivalent(input, inner, first, position, &distance))
				continue;
			if (++copies[first] >= merger->kept)
			{
				merger->sink(merger->argument, inner->rows[first], inner->rows[position], distance);
				take_out(input, inner, position);
			}
		}
		flash_set_allowed(open, position, false);
		closed++;
	}
	pfree(copies);
	pfree(sizes);
	pfree(firsts);
	return closed;
}

static void
merge_rows_with_roles(const Merger *merger, FlashInnerSegment *inner, uint16 roles)
{
	uint32 *open = flash_zeroed_array(flash_bitmap_size(inner->count), 1);
	uint32 left = 0;

	for (uint32 position = 0; position < inner->count; position++)
	{
		bool has_roles = inner->roles[position] == roles;

		CHECK_FOR_INTERRUPTS();
		flash_set_allowed(open, position, has_roles);
		left += has_roles;
	}
	for (int pass = 0; pass < COPY_PASSES && left > merger->kept; pass++)
		left -= merge_with_firsts(merger, inner, open);
	pfree(open);
}

void
flash_merge_copies(FlashJoinInput *input, uint32 kept, FlashCopySink sink, void *argument)
{
	Merger merger = {input, kept, sink, argument};

	flash_progress_slot_enter(input->progress, FLASH_PHASE_COPIES, FLASH_UNKNOWN_TOTAL);
	for (uint32 number = 0; number < input->segment_count; number++)
	{
		FlashInnerSegment *inner = &input->segments[number];

		for (uint16 roles = 1; roles <= FLASH_BOTH_ROLES; roles++)
			merge_rows_with_roles(&merger, inner, roles);
		flash_progress_slot_advance(input->progress, inner->findable);
	}
}
