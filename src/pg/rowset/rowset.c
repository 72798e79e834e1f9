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

FlashRowset *
flash_rowset_open(Oid index, Snapshot snapshot, Oid key_type)
{
	FlashRowset *rowset = palloc(sizeof(FlashRowset));

	*rowset = (FlashRowset){.context = CurrentMemoryContext,
							.index = index_open(index, NoLock),
							.snapshot = snapshot,
							.is_heap = true,
							.capacity = FIRST_CAPACITY,
							.members = palloc(FIRST_CAPACITY * sizeof(FlashMember)),
							.keys = palloc(FIRST_CAPACITY * sizeof(NullableDatum)),
							.leaves = palloc(0)};
	get_typlenbyval(key_type, &rowset->key_length, &rowset->key_by_value);
	return rowset;
}

void
flash_rowset_close(FlashRowset *rowset)
{
	for (uint32 i = 0; i < rowset->leaf_count; i++)
	{
		index_close(rowset->leaves[i].index, NoLock);
		table_close(rowset->leaves[i].heap, NoLock);
	}
	index_close(rowset->index, NoLock);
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

/* This is the planner's test.  A new index may lack the row versions that old snapshots see. */
bool
flash_index_is_usable(Relation index)
{
	return index->rd_index->indisvalid &&
		   (!index->rd_index->indcheckxmin ||
			TransactionIdPrecedes(HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
								  TransactionXmin));
}

uint32
flash_rowset_leaf(FlashRowset *rowset, Oid table)
{
	uint32 last = rowset->count > 0 ? rowset->members[rowset->count - 1].leaf : 0;
	MemoryContext caller;
	FlashLeaf leaf = {0};

	/* Rows arrive partition by partition, so the search starts at the previous row's leaf. */
	for (uint32 i = 0; i < rowset->leaf_count;
		 i++, last = last + 1 < rowset->leaf_count ? last + 1 : 0)
		if (RelationGetRelid(rowset->leaves[last].heap) == table)
			return last;

	caller = MemoryContextSwitchTo(rowset->context);
	leaf.heap = table_open(table, NoLock);
	leaf.index = flash_leaf_index(leaf.heap, RelationGetRelid(rowset->index));
	if (leaf.index == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("index \"%s\" does not cover partition \"%s\"",
					   RelationGetRelationName(rowset->index), RelationGetRelationName(leaf.heap)),
				errdetail("The partition is a foreign table, and this function reads an index "
						  "directly."),
				errhint("Leave the partition's rows out, with the arguments filter and sources."));
	rowset->is_heap &= leaf.heap->rd_tableam == GetHeapamTableAmRoutine();
	rowset->leaves = repalloc(rowset->leaves, (rowset->leaf_count + 1) * sizeof(FlashLeaf));
	rowset->leaves[rowset->leaf_count] = leaf;
	MemoryContextSwitchTo(caller);
	return rowset->leaf_count++;
}

void
flash_rowset_reserve(FlashRowset *rowset, size_t more)
{
	if (rowset->count + more <= rowset->capacity)
		return;
	if (rowset->count + more > FLASH_NO_ROW)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("cannot search more than %u rows at once", FLASH_NO_ROW));

	rowset->capacity = Min(2 * (rowset->count + more), FLASH_NO_ROW);
	rowset->members = repalloc_huge(rowset->members, rowset->capacity * sizeof(FlashMember));
	rowset->keys = repalloc_huge(rowset->keys, rowset->capacity * sizeof(NullableDatum));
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
flash_rowset_set_key(FlashRowset *rowset, uint32 row, NullableDatum key)
{
	MemoryContext caller = MemoryContextSwitchTo(rowset->context);

	rowset->keys[row] = flash_copy_datum(key, rowset->key_by_value, rowset->key_length);
	MemoryContextSwitchTo(caller);
}

/* Gives each heap block one entry for every line pointer up to that of its last member. */
static void
allocate_tid_map(FlashRowset *rowset)
{
	FlashLeaf *leaves_end = rowset->leaves + rowset->leaf_count;

	for (FlashMember *member = rowset->members; member < rowset->members + rowset->count; member++)
	{
		FlashLeaf *leaf = &rowset->leaves[member->leaf];

		leaf->blocks = Max(leaf->blocks, ItemPointerGetBlockNumber(&member->tid) + 1);
	}
	for (FlashLeaf *leaf = rowset->leaves; leaf < leaves_end; leaf++)
		leaf->starts = flash_zeroed_array((size_t) leaf->blocks + 1, sizeof(size_t));

	for (uint32 row = 0; row < rowset->count; row++)
	{
		FlashMember *member = &rowset->members[row];
		size_t *places =
			&rowset->leaves[member->leaf].starts[ItemPointerGetBlockNumber(&member->tid) + 1];

		CHECK_FOR_INTERRUPTS();
		*places = Max(*places, ItemPointerGetOffsetNumber(&member->tid));
	}

	for (FlashLeaf *leaf = rowset->leaves; leaf < leaves_end; leaf++)
	{
		for (BlockNumber block = 0; block < leaf->blocks; block++)
			leaf->starts[block + 1] += leaf->starts[block];
		leaf->rows = flash_alloc(leaf->starts[leaf->blocks] * sizeof(uint32));
		memset(leaf->rows, 0xFF, leaf->starts[leaf->blocks] * sizeof(uint32));
	}
}

void
flash_rowset_seal(FlashRowset *rowset)
{
	allocate_tid_map(rowset);
	for (uint32 row = 0; row < rowset->count; row++)
	{
		FlashMember *member = &rowset->members[row];
		FlashLeaf *leaf = &rowset->leaves[member->leaf];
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
			rowset->members[*place].roles |= member->roles;
			member->roles = 0;
		}
	}
}

void
flash_rowset_forget_tids(FlashRowset *rowset)
{
	for (FlashLeaf *leaf = rowset->leaves; leaf < rowset->leaves + rowset->leaf_count; leaf++)
	{
		pfree(leaf->starts);
		pfree(leaf->rows);
		leaf->blocks = 0;
	}
}
