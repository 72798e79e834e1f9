/*
 * roster.c
 *	  Collects rows, opens the partitions that they are in, and finds them by TID.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "core/host.h"
#include "index/roster.h"

#define FIRST_CAPACITY 1024

FlashRoster *
flash_roster_open(Oid index, Snapshot snapshot)
{
	FlashRoster *roster = palloc(sizeof(FlashRoster));

	*roster = (FlashRoster){.context = CurrentMemoryContext,
							.index = index_open(index, NoLock),
							.snapshot = snapshot,
							.capacity = FIRST_CAPACITY,
							.members = palloc(FIRST_CAPACITY * sizeof(FlashMember)),
							.leaves = palloc(0)};
	return roster;
}

void
flash_roster_close(FlashRoster *roster)
{
	for (uint32 i = 0; i < roster->leaf_count; i++)
	{
		index_close(roster->leaves[i].index, NoLock);
		table_close(roster->leaves[i].heap, NoLock);
	}
	index_close(roster->index, NoLock);
}

static Relation
open_leaf_index(Relation heap, Relation root)
{
	Oid wanted = RelationGetRelid(root);
	ListCell *cell;

	foreach (cell, RelationGetIndexList(heap))
		if (lfirst_oid(cell) == wanted ||
			list_member_oid(get_partition_ancestors(lfirst_oid(cell)), wanted))
			return index_open(lfirst_oid(cell), AccessShareLock);

	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("index \"%s\" does not cover partition \"%s\"", RelationGetRelationName(root),
				   RelationGetRelationName(heap)),
			errhint("Leave the partition's rows out, with the arguments filter and sources."));
}

static uint32
find_leaf(FlashRoster *roster, Oid table)
{
	MemoryContext caller;
	FlashLeaf leaf = {0};

	/* Rows come one partition after another, so the newest is the likeliest. */
	for (uint32 i = roster->leaf_count; i-- > 0;)
		if (RelationGetRelid(roster->leaves[i].heap) == table)
			return i;

	caller = MemoryContextSwitchTo(roster->context);
	leaf.heap = table_open(table, NoLock);
	leaf.index = open_leaf_index(leaf.heap, roster->index);
	roster->leaves = repalloc(roster->leaves, (roster->leaf_count + 1) * sizeof(FlashLeaf));
	roster->leaves[roster->leaf_count] = leaf;
	MemoryContextSwitchTo(caller);
	return roster->leaf_count++;
}

void
flash_roster_add(FlashRoster *roster, Oid table, ItemPointer tid, uint16 roles)
{
	uint32 number = roster->count > 0 ? roster->members[roster->count - 1].leaf : 0;
	FlashLeaf *leaf;

	if (roster->count == 0 || RelationGetRelid(roster->leaves[number].heap) != table)
		number = find_leaf(roster, table);
	leaf = &roster->leaves[number];
	leaf->blocks = Max(leaf->blocks, ItemPointerGetBlockNumber(tid) + 1);

	if (roster->count == FLASH_NO_ROW)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot search more than %u rows at once", FLASH_NO_ROW));
	if (roster->count == roster->capacity)
	{
		roster->capacity *= 2;
		roster->members = repalloc_huge(roster->members, roster->capacity * sizeof(FlashMember));
	}
	roster->members[roster->count++] = (FlashMember){*tid, roles, number};
}

/* Gives each block as many places as its last member's offset. */
static void
make_places(FlashRoster *roster)
{
	FlashLeaf *leaves_end = roster->leaves + roster->leaf_count;

	for (FlashLeaf *leaf = roster->leaves; leaf < leaves_end; leaf++)
		leaf->starts = flash_zeroed_array((size_t) leaf->blocks + 1, sizeof(size_t));

	for (uint32 row = 0; row < roster->count; row++)
	{
		FlashMember *member = &roster->members[row];
		size_t *places =
			&roster->leaves[member->leaf].starts[ItemPointerGetBlockNumber(&member->tid) + 1];

		CHECK_FOR_INTERRUPTS();
		*places = Max(*places, ItemPointerGetOffsetNumber(&member->tid));
	}

	for (FlashLeaf *leaf = roster->leaves; leaf < leaves_end; leaf++)
	{
		for (BlockNumber block = 0; block < leaf->blocks; block++)
			leaf->starts[block + 1] += leaf->starts[block];
		leaf->rows = flash_alloc(leaf->starts[leaf->blocks] * sizeof(uint32));
		memset(leaf->rows, 0xFF, leaf->starts[leaf->blocks] * sizeof(uint32));
	}
}

void
flash_roster_seal(FlashRoster *roster)
{
	make_places(roster);
	for (uint32 row = 0; row < roster->count; row++)
	{
		FlashMember *member = &roster->members[row];
		FlashLeaf *leaf = &roster->leaves[member->leaf];
		uint32 *place = &leaf->rows[leaf->starts[ItemPointerGetBlockNumber(&member->tid)] +
									ItemPointerGetOffsetNumber(&member->tid) - FirstOffsetNumber];

		CHECK_FOR_INTERRUPTS();
		if (*place == FLASH_NO_ROW)
		{
			*place = row;
			leaf->count++;
		}
		else
		{
			roster->members[*place].roles |= member->roles;
			member->roles = 0;
		}
	}
}

void
flash_roster_forget_tids(FlashRoster *roster)
{
	for (FlashLeaf *leaf = roster->leaves; leaf < roster->leaves + roster->leaf_count; leaf++)
	{
		pfree(leaf->starts);
		pfree(leaf->rows);
		leaf->blocks = 0;
	}
}
