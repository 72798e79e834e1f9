/*
 * rowset.c
 *	  Collects rows, opens the partitions that they are in, and finds them by TID.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/util/host.h"
#include "pg/rowset/rowset.h"

#define FIRST_CAPACITY 1024

FlashRoster *
flash_roster_open(Oid index, Snapshot snapshot, Oid key_type)
{
	FlashRoster *roster = palloc(sizeof(FlashRoster));

	*roster = (FlashRoster){.context = CurrentMemoryContext,
							.index = index_open(index, NoLock),
							.snapshot = snapshot,
							.is_heap = true,
							.capacity = FIRST_CAPACITY,
							.members = palloc(FIRST_CAPACITY * sizeof(FlashMember)),
							.keys = palloc(FIRST_CAPACITY * sizeof(NullableDatum)),
							.leaves = palloc(0)};
	get_typlenbyval(key_type, &roster->key_length, &roster->key_by_value);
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

Relation
flash_leaf_index(Relation heap, Oid root_index)
{
	ListCell *cell;

	foreach (cell, RelationGetIndexList(heap))
		if (lfirst_oid(cell) == root_index ||
			list_member_oid(get_partition_ancestors(lfirst_oid(cell)), root_index))
			return index_open(lfirst_oid(cell), AccessShareLock);
	return NULL;
}

/* As the planner decides it: a new index may describe other versions than old snapshots see. */
bool
flash_index_is_usable(Relation index)
{
	return index->rd_index->indisvalid &&
		   (!index->rd_index->indcheckxmin ||
			TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								  TransactionXmin));
}

uint32
flash_roster_leaf(FlashRoster *roster, Oid table)
{
	uint32 last = roster->count > 0 ? roster->members[roster->count - 1].leaf : 0;
	MemoryContext caller;
	FlashLeaf leaf = {0};

	/* Rows come one partition after another. */
	for (uint32 i = 0; i < roster->leaf_count;
		 i++, last = last + 1 < roster->leaf_count ? last + 1 : 0)
		if (RelationGetRelid(roster->leaves[last].heap) == table)
			return last;

	caller = MemoryContextSwitchTo(roster->context);
	leaf.heap = table_open(table, NoLock);
	leaf.index = flash_leaf_index(leaf.heap, RelationGetRelid(roster->index));
	if (leaf.index == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("index \"%s\" does not cover partition \"%s\"",
					   RelationGetRelationName(roster->index), RelationGetRelationName(leaf.heap)),
				errdetail("The partition is a foreign table, and this function reads an index "
						  "directly."),
				errhint("Leave the partition's rows out, with the arguments filter and sources."));
	roster->is_heap &= leaf.heap->rd_tableam == GetHeapamTableAmRoutine();
	roster->leaves = repalloc(roster->leaves, (roster->leaf_count + 1) * sizeof(FlashLeaf));
	roster->leaves[roster->leaf_count] = leaf;
	MemoryContextSwitchTo(caller);
	return roster->leaf_count++;
}

void
flash_roster_reserve(FlashRoster *roster, size_t more)
{
	if (roster->count + more <= roster->capacity)
		return;
	if (roster->count + more > FLASH_NO_ROW)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot search more than %u rows at once", FLASH_NO_ROW));

	roster->capacity = Min(2 * (roster->count + more), FLASH_NO_ROW);
	roster->members = repalloc_huge(roster->members, roster->capacity * sizeof(FlashMember));
	roster->keys = repalloc_huge(roster->keys, roster->capacity * sizeof(NullableDatum));
}

NullableDatum
flash_copy_datum(NullableDatum datum, bool by_value, int16 length)
{
	if (!datum.isnull && !by_value)
		datum.value = length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(datum.value))
								   : datumCopy(datum.value, false, length);
	return datum;
}

void
flash_roster_name(FlashRoster *roster, uint32 row, NullableDatum key)
{
	MemoryContext caller = MemoryContextSwitchTo(roster->context);

	roster->keys[row] = flash_copy_datum(key, roster->key_by_value, roster->key_length);
	MemoryContextSwitchTo(caller);
}

/* Gives each block as many places as its last member's offset. */
static void
make_places(FlashRoster *roster)
{
	FlashLeaf *leaves_end = roster->leaves + roster->leaf_count;

	for (FlashMember *member = roster->members; member < roster->members + roster->count; member++)
	{
		FlashLeaf *leaf = &roster->leaves[member->leaf];

		leaf->blocks = Max(leaf->blocks, ItemPointerGetBlockNumber(&member->tid) + 1);
	}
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
