/*
 * tid_set.c
 *	  Keeps TIDs as one bitmap for each group of 64 pages.
 *
 * A group has a word for each offset, with a bit for each page.  So it can grow to the greatest
 * offset that it meets without moving any bit.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "pg/scan/tid_set.h"

#define GROUP_BLOCKS 64

/*
 * Most sets are small and are seldom asked.  So this many TIDs wait in an array, until that has
 * been searched this many times.
 */
#define MOST_WAITING 1280
#define MOST_SEARCHES 32

typedef struct Group
{
	uint64 word_count;
	uint64 words[FLEXIBLE_ARRAY_MEMBER];
} Group;

struct FlashTidSet
{
	MemoryContext context;
	size_t group_count;
	Group **groups;
	int searches;
	int waiting_count;
	ItemPointerData waiting[MOST_WAITING];
};

FlashTidSet *
flash_tid_set_create(MemoryContext context)
{
	FlashTidSet *set = MemoryContextAlloc(context, sizeof(FlashTidSet));

	memset(set, 0, offsetof(FlashTidSet, waiting));
	set->context = context;
	return set;
}

/* Replaces an allocation, which may be NULL, by a larger one whose new bytes are zero. */
static void *
enlarge(const FlashTidSet *set, void *old, size_t old_size, size_t size)
{
	void *larger =
		MemoryContextAllocExtended(set->context, size, MCXT_ALLOC_ZERO | MCXT_ALLOC_HUGE);

	if (old != NULL)
	{
		memcpy(larger, old, old_size);
		pfree(old);
	}
	return larger;
}

static pg_noinline void
make_room(FlashTidSet *set, size_t number, OffsetNumber offset)
{
	Group *group;
	size_t size;

	if (number >= set->group_count)
	{
		size_t count = pg_nextpower2_size_t(number + 1);

		set->groups =
			enlarge(set, set->groups, set->group_count * sizeof(Group *), count * sizeof(Group *));
		set->group_count = count;
	}

	/* A small allocation is rounded up to a power of two anyway. */
	group = set->groups[number];
	size = pg_nextpower2_size_t((offset + 2) * sizeof(uint64));
	group = enlarge(set, group, group ? (group->word_count + 1) * sizeof(uint64) : 0, size);
	group->word_count = size / sizeof(uint64) - 1;
	set->groups[number] = group;
}

/* Returns the group that has a word for this page and offset, or NULL. */
static inline Group *
find_group(const FlashTidSet *set, BlockNumber block, OffsetNumber offset)
{
	size_t number = block / GROUP_BLOCKS;
	Group *group = number < set->group_count ? set->groups[number] : NULL;

	return group != NULL && offset < group->word_count ? group : NULL;
}

static inline void
set_bit(FlashTidSet *set, BlockNumber block, OffsetNumber offset)
{
	if (find_group(set, block, offset) == NULL)
		make_room(set, block / GROUP_BLOCKS, offset);
	set->groups[block / GROUP_BLOCKS]->words[offset] |= UINT64CONST(1) << block % GROUP_BLOCKS;
}

static void
set_bits(FlashTidSet *set, const ItemPointerData *tids, int count)
{
	for (int i = 0; i < count; i++)
		set_bit(set, ItemPointerGetBlockNumber(&tids[i]), ItemPointerGetOffsetNumber(&tids[i]));
}

void
flash_tid_set_add(FlashTidSet *set, const ItemPointerData *tids, int count)
{
	if (count > MOST_WAITING - set->waiting_count)
		set_bits(set, tids, count);
	else
	{
		memcpy(set->waiting + set->waiting_count, tids, count * sizeof(ItemPointerData));
		set->waiting_count += count;
	}
}

bool
flash_tid_set_has(FlashTidSet *set, const ItemPointerData *tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(tid);
	OffsetNumber offset = ItemPointerGetOffsetNumber(tid);
	const Group *group;

	if (set->waiting_count > 0 && ++set->searches > MOST_SEARCHES)
	{
		set_bits(set, set->waiting, set->waiting_count);
		set->waiting_count = 0;
	}
	for (int i = 0; i < set->waiting_count; i++)
		if (memcmp(&set->waiting[i], tid, sizeof(ItemPointerData)) == 0)
			return true;

	group = find_group(set, block, offset);
	return group != NULL && (group->words[offset] >> block % GROUP_BLOCKS & 1) != 0;
}

bool
flash_tid_set_is_empty(const FlashTidSet *set)
{
	return set->group_count == 0 && set->waiting_count == 0;
}
