/*
 * groups.c
 *	  Union-find over the pairs, in steps that keep a large group from taking quadratic time.
 *
 * 1. Among rows that have the same value and roles, one represents all its copies.
 * 2. Each source is joined with the input.  If it has more matches than one round gives and is in
 *    a large group, the rest is put off.  Such a row is called crowded, and its group a crowd.  A
 *    source that is known to be in a crowd is put off without a join.
 * 3. Crowded rows are joined again, group by group, with only the rows outside their group.
 *
 * The last two steps are first taken for samples of the sources, so that a crowd is known before
 * many of its rows have been compared with each other.
 *
 * Where an LSH self-join can find the pairs, it replaces those two steps.  A pair whose rows
 * are already in one group is never reranked.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/util/host.h"
#include "pg/join/band_pairs.h"
#include "pg/join/copies.h"
#include "pg/join/groups.h"
#include "pg/join/pairs.h"

/* A smaller group than this is not worth a join of its own. */
#define CROWD_SIZE 1024

/* Each sample is this many times as large as the one before.  The last has a row for each crowd. */
#define SAMPLE_GROWTH 32

typedef struct Link
{
	uint32 next;   /* the rows of a group form a ring */
	uint32 size;   /* at a root */
	bool paired;   /* at a root: whether the group has a pair, and not only copies */
	bool is_crowd; /* at a root: whether any row of the group has been crowded */
	bool crowded;  /* the row has matches that were put off */
} Link;

typedef struct Grouping
{
	FlashBlockJoin block_join;
	uint32 *parents;
	Link *links;
	bool is_final; /* whether this is the third step */
	uint32 crowded;
} Grouping;

/* One of every so many sources. */
typedef struct Sample
{
	Grouping *grouping;
	uint64 stride;
	uint64 seen;
} Sample;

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
	root->is_crowd |= child->is_crowd;
	root->next = child->next;
	child->next = next;
	grouping->parents[child - links] = root - links;
}

static void
unite_pair(void *grouping, uint32 a, uint32 b, double distance)
{
	unite(grouping, a, b, true);
}

/* Even copies that are not a pair themselves belong to any group that one of them is in. */
static void
unite_copy(void *argument, uint32 first, uint32 copy, double distance)
{
	Grouping *grouping = argument;
	const FlashJoinInput *input = grouping->block_join.input;

	unite(grouping, first, copy,
		  input->rowset->members[copy].roles == FLASH_BOTH_ROLES &&
			  distance <= input->request.radius);
}

static void
put_off(Grouping *grouping, uint32 source)
{
	Link *links = grouping->links;

	grouping->crowded += !links[source].crowded;
	links[source].crowded = true;
	links[find(grouping->parents, source)].is_crowd = true;
}

/* Exact or estimated, as the request says. */
static double
match_distance(const FlashJoinInput *input, const FlashBlockReply *reply, size_t match)
{
	if (reply->is_final)
		return reply->matches[match].distance;
	return flash_row_distance(input->values, reply->query->row,
							  reply->inner->rows[reply->matches[match].row], NULL);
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
			match_distance(block_join->input, reply, i) <= reply->query->limit)
			unite(grouping, source, other, true);
	}

	if (reply->frontier == INFINITY || grouping->is_final ||
		links[find(parents, source)].size < CROWD_SIZE)
		return false;
	put_off(grouping, source);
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

	grouping->is_final = false;
	grouping->crowded = 0;
	pfree(crowd.rows);
	pfree(crowd.locations);
}

static void
join_sources(Grouping *grouping, FlashSourceTest test, void *argument)
{
	flash_block_join_run(&grouping->block_join, flash_source_stream(test, argument));
	if (grouping->crowded > 0)
		finish_crowds(grouping);
}

static bool
is_in_crowd(const Grouping *grouping, uint32 row)
{
	return grouping->links[find(grouping->parents, row)].is_crowd;
}

static bool
is_sampled(void *argument, uint32 source)
{
	Sample *sample = argument;

	return ++sample->seen % sample->stride == 0 && !is_in_crowd(sample->grouping, source);
}

static void
join_samples(Grouping *grouping)
{
	FlashJoinInput *input = grouping->block_join.input;
	uint64 stride = CROWD_SIZE;

	while (stride * SAMPLE_GROWTH <= input->sources)
		stride *= SAMPLE_GROWTH;
	for (; stride >= CROWD_SIZE && stride <= input->sources; stride /= SAMPLE_GROWTH)
	{
		flash_progress_slot_enter(input->progress, FLASH_PHASE_CROWDS, FLASH_UNKNOWN_TOTAL);
		join_sources(grouping, is_sampled, &(Sample){grouping, stride});
	}
}

/* Puts off a source that is in a crowd, and returns whether it is to be joined now instead. */
static bool
join_or_put_off(void *argument, uint32 source)
{
	Grouping *grouping = argument;

	if (!is_in_crowd(grouping, source))
		return true;
	put_off(grouping, source);
	flash_progress_slot_advance(grouping->block_join.input->progress, 1);
	return false;
}

static void
join_all_sources(Grouping *grouping)
{
	FlashJoinInput *input = grouping->block_join.input;

	grouping->block_join.looks_ahead = input->is_symmetric;
	flash_progress_slot_enter(input->progress, FLASH_PHASE_SEARCH, input->sources);
	join_sources(grouping, join_or_put_off, grouping);
}

uint32 *
flash_find_groups(FlashJoinInput *input)
{
	uint32 count = input->rowset->count;
	Link *links = flash_alloc(count * sizeof(Link));
	uint32 *parents = flash_alloc(count * sizeof(uint32));
	uint32 *groups = flash_alloc(count * sizeof(uint32));
	Grouping grouping = {
		{.input = input, .wanted = FLASH_USUAL_PAIRS, .consume = consume}, parents, links};

	for (uint32 row = 0; row < count; row++)
	{
		parents[row] = row;
		links[row] = (Link){.next = row, .size = 1};
	}

	flash_merge_copies(input, 1, unite_copy, &grouping);
	flash_progress_slot_enter(input->progress, FLASH_PHASE_SEARCH, input->sources);
	if (!flash_find_band_pairs(input, parents, unite_pair, &grouping))
	{
		join_samples(&grouping);
		join_all_sources(&grouping);
	}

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
