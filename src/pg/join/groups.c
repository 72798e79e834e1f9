/*
 * groups.c
 *	  Union-find over the pairs, in three steps that keep a large group from taking quadratic time.
 *
 * 1. Among rows that have the same value and roles, one represents all its copies.
 * 2. Each source is joined with the input.  If it has more matches than one round gives and is in
 *    a large group, the rest is put off.  Such a row is called crowded.
 * 3. Crowded rows are joined again, group by group, with only the rows outside their group.
 *
 * Where an LSH self-join can find the pairs, it replaces the last two steps.  A pair whose rows
 * are already in one group is never reranked.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/join/measure_pairs.h"
#include "core/util/host.h"
#include "pg/join/band_pairs.h"
#include "pg/join/groups.h"
#include "pg/join/pairs.h"
#include "pg/join/temp_segment.h"

/* Different values may share a hash.  Each pass merges the copies of one of them. */
#define COPY_PASSES 4

/* A smaller group than this is not worth a join of its own. */
#define CROWD_SIZE 1024

typedef struct Link
{
	uint32 next;  /* the rows of a group form a ring */
	uint32 size;  /* at a root */
	bool paired;  /* at a root: whether the group has a pair, and not only copies */
	bool crowded; /* the row has matches that were put off */
} Link;

typedef struct Grouping
{
	FlashBlockJoin block_join;
	uint32 *parents;
	Link *links;
	bool is_final; /* whether this is the third step */
	uint32 crowded;
} Grouping;

/* The crowded rows of one group. */
typedef struct Crowd
{
	FlashQueryStream stream;
	FlashLocation *locations; /* of all rows; the segment is FLASH_NO_ROW if there is none */
	uint32 *rows;
	uint32 count;
	uint32 supplied;
} Crowd;

static uint32
find(uint32 *parents, uint32 row)
{
	while (parents[row] != row)
	{
		parents[row] = parents[parents[row]];
		row = parents[row];
	}
	return row;
}

static void
unite(Grouping *grouping, uint32 a, uint32 b, bool paired)
{
	Link *links = grouping->links;
	uint32 a_root = find(grouping->parents, a);
	uint32 b_root = find(grouping->parents, b);
	bool a_is_larger = links[a_root].size >= links[b_root].size;
	Link *root = &links[a_is_larger ? a_root : b_root];
	Link *child = &links[a_is_larger ? b_root : a_root];
	uint32 next = root->next;

	root->size += child->size;
	root->paired |= paired || child->paired;
	root->next = child->next;
	child->next = next;
	grouping->parents[child - links] = root - links;
}

static void
unite_pair(void *grouping, uint32 a, uint32 b, double distance)
{
	unite(grouping, a, b, true);
}

/* Whether two rows of a segment are at the same distance from all others.  If so, sets theirs. */
static bool
are_equivalent(FlashJoinInput *input, const FlashInnerSegment *inner, uint32 first, uint32 copy,
			   double *distance)
{
	const FlashSegment *segment = flash_get_segment(input, inner);
	const FlashFeatures *a = input->has_features ? flash_segment_features(segment, first) : NULL;
	const FlashFeatures *b = input->has_features ? flash_segment_features(segment, copy) : NULL;
	bool equivalent;

	if (input->has_features && flash_features_are_final(input, (uint64) a->count + b->count))
	{
		if (!flash_features_are_equal(a, b))
			return false;
		flash_measure_pairs(&(FlashFeaturePairs){segment->header->shape, input->request.metric, 1,
												 &(FlashFeaturePair){a, b}, distance},
							&input->resources);
		return true;
	}
	*distance =
		flash_row_distance(input->values, inner->rows[first], inner->rows[copy], &equivalent);
	return equivalent;
}

/* Merges a row into the first that has its hash.  Returns false if their values differ. */
static bool
merge_copy(Grouping *grouping, FlashInnerSegment *inner, uint32 first, uint32 copy)
{
	FlashJoinInput *input = grouping->block_join.input;
	FlashMember *member = &input->rowset->members[inner->rows[copy]];
	double distance;

	if (!are_equivalent(input, inner, first, copy, &distance))
		return false;

	/* Even copies that are not a pair themselves belong to any group that one of them is in. */
	unite(grouping, inner->rows[first], inner->rows[copy],
		  member->roles == FLASH_BOTH_ROLES && distance <= input->request.radius);
	input->sources -= (member->roles & FLASH_SOURCE) != 0;
	member->roles = inner->roles[copy] = 0;
	flash_allow_position(inner, copy, false);
	return true;
}

static void
merge_copies(Grouping *grouping, FlashInnerSegment *inner, uint16 roles)
{
	FlashJoinInput *input = grouping->block_join.input;
	uint32 *open = flash_zeroed_array(flash_bitmap_size(inner->count), 1);
	uint32 left = 0;

	for (uint32 position = 0; position < inner->count; position++)
	{
		bool has_roles = inner->roles[position] == roles;

		CHECK_FOR_INTERRUPTS();
		flash_set_allowed(open, position, has_roles);
		left += has_roles;
	}

	for (int pass = 0; pass < COPY_PASSES && left > 1; pass++)
	{
		uint32 *firsts = flash_find_equal_hashes(flash_get_segment(input, inner), open,
												 input->resources.threads);

		for (uint32 position = 0; position < inner->count; position++)
		{
			uint32 first = firsts[position];

			if (first != FLASH_NO_ROW &&
				(first == position || merge_copy(grouping, inner, first, position)))
			{
				flash_set_allowed(open, position, false);
				left--;
			}
		}
		pfree(firsts);
	}
	pfree(open);
}

static bool
consume(FlashBlockJoin *block_join, const FlashBlockReply *reply)
{
	Grouping *grouping = (Grouping *) block_join;
	Link *links = grouping->links;
	uint32 *parents = grouping->parents;
	uint32 source = reply->query->row;

	for (size_t i = 0; i < reply->count; i++)
	{
		uint32 other = reply->inner->rows[reply->matches[i].row];

		CHECK_FOR_INTERRUPTS();
		if (reply->matches[i].bound >= reply->query->seen &&
			find(parents, source) != find(parents, other) &&
			flash_match_distance(block_join->input, reply, i) <= reply->query->limit)
			unite(grouping, source, other, true);
	}

	if (reply->frontier == INFINITY || grouping->is_final ||
		links[find(parents, source)].size < CROWD_SIZE)
		return false;
	grouping->crowded += !links[source].crowded;
	links[source].crowded = true;
	return true;
}

static FlashLocation *
find_locations(const FlashJoinInput *input)
{
	size_t size = input->rowset->count * sizeof(FlashLocation);
	FlashLocation *locations = memset(flash_alloc(size), 0xFF, size);

	for (uint32 number = 0; number < input->segment_count; number++)
	{
		const FlashInnerSegment *inner = &input->segments[number];

		for (uint32 position = 0; position < inner->count; position++)
		{
			CHECK_FOR_INTERRUPTS();
			if (inner->rows[position] != FLASH_NO_ROW)
				locations[inner->rows[position]] = (FlashLocation){number, position};
		}
	}
	return locations;
}

static uint32
next_of_crowd(FlashQueryStream *stream, FlashJoinInput *input, FlashBatchQuery *queries,
			  uint32 most)
{
	Crowd *crowd = (Crowd *) stream;
	uint32 count = 0;
	size_t bytes = 0;

	while (count < most && crowd->supplied < crowd->count && bytes <= flash_block_memory(input))
		bytes += flash_row_query(input, crowd->locations[crowd->rows[crowd->supplied++]],
								 &queries[count++]);
	return count;
}

/* Sets whether the rows of a group may be found. */
static void
allow_group(const Grouping *grouping, const Crowd *crowd, uint32 start, bool allowed)
{
	FlashJoinInput *input = grouping->block_join.input;
	uint32 row = start;

	do
	{
		FlashLocation location = crowd->locations[row];

		CHECK_FOR_INTERRUPTS();
		if (input->rowset->members[row].roles & FLASH_FINDABLE)
			flash_allow_position(&input->segments[location.segment], location.position, allowed);
		row = grouping->links[row].next;
	} while (row != start);
}

static int
compare_locations(const void *a, const void *b, void *argument)
{
	const FlashLocation *left = (const FlashLocation *) argument + *(const uint32 *) a;
	const FlashLocation *right = (const FlashLocation *) argument + *(const uint32 *) b;

	if (left->segment != right->segment)
		return left->segment < right->segment ? -1 : 1;
	return (left->position > right->position) - (left->position < right->position);
}

/* Takes up to 'most' of a group's crowded rows. */
static void
take_crowded(Grouping *grouping, Crowd *crowd, uint32 start, size_t most)
{
	uint32 row = start;

	crowd->count = crowd->supplied = 0;
	do
	{
		Link *link = &grouping->links[row];

		if (link->crowded)
			crowd->rows[crowd->count++] = row;
		link->crowded = false;
		row = link->next;
	} while (row != start && crowd->count < most);
	qsort_interruptible(crowd->rows, crowd->count, sizeof(uint32), compare_locations,
						crowd->locations);
}

/*
 * Joins a group's crowded rows in growing numbers.  The first few bring in most of the group,
 * which leaves little for the others to find.
 */
static void
finish_crowd(Grouping *grouping, Crowd *crowd, uint32 row)
{
	for (size_t most = 1;; most = Min(most * 8, grouping->crowded))
	{
		take_crowded(grouping, crowd, row, most);
		if (crowd->count == 0)
			break;
		allow_group(grouping, crowd, row, false);
		flash_block_join_run(&grouping->block_join, &crowd->stream);
	}
	allow_group(grouping, crowd, row, true);
}

static void
finish_crowds(Grouping *grouping)
{
	FlashJoinInput *input = grouping->block_join.input;
	Crowd crowd = {.stream.next = next_of_crowd,
				   .locations = find_locations(input),
				   .rows = flash_alloc(grouping->crowded * sizeof(uint32))};

	grouping->is_final = true;
	grouping->block_join.looks_ahead = false;

	flash_progress_slot_enter(input->progress, FLASH_PHASE_CROWDS, grouping->crowded);
	for (uint32 row = 0; row < input->rowset->count; row++)
		if (grouping->links[row].crowded)
			finish_crowd(grouping, &crowd, row);
}

uint32 *
flash_find_groups(FlashJoinInput *input)
{
	uint32 count = input->rowset->count;
	Link *links = flash_alloc(count * sizeof(Link));
	uint32 *parents = flash_alloc(count * sizeof(uint32));
	uint32 *groups = flash_alloc(count * sizeof(uint32));
	Grouping grouping = {{.input = input,
						  .wanted = FLASH_USUAL_PAIRS,
						  .looks_ahead = input->is_symmetric,
						  .consume = consume},
						 parents,
						 links};

	for (uint32 row = 0; row < count; row++)
	{
		parents[row] = row;
		links[row] = (Link){.next = row, .size = 1};
	}

	flash_progress_slot_enter(input->progress, FLASH_PHASE_COPIES, FLASH_UNKNOWN_TOTAL);
	for (FlashInnerSegment *inner = input->segments; inner < input->segments + input->segment_count;
		 inner++)
	{
		for (uint16 roles = 1; roles <= FLASH_BOTH_ROLES; roles++)
			merge_copies(&grouping, inner, roles);
		flash_progress_slot_advance(input->progress, inner->findable);
	}

	flash_progress_slot_enter(input->progress, FLASH_PHASE_SEARCH, input->sources);
	if (!flash_find_band_pairs(input, parents, unite_pair, &grouping))
		flash_block_join_run(&grouping.block_join, flash_source_stream());
	if (grouping.crowded > 0)
		finish_crowds(&grouping);

	for (uint32 row = 0; row < count; row++)
	{
		uint32 root = find(parents, row);

		CHECK_FOR_INTERRUPTS();
		groups[row] = links[root].paired ? root : FLASH_NO_ROW;
	}
	pfree(links);
	pfree(parents);
	return groups;
}
