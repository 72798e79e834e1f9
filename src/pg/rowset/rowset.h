/*
 * rowset.h
 *	  A rowset: the rows that take part in a whole-table search, numbered from 0.
 *
 * A rowset is filled in one of two ways.  Usually it is lazy: rows are added from the index as the
 * search finds them, and are checked afterwards; see join/lazy_rows.h.  In the cases that
 * visibility.h lists, the caller adds every row of a SELECT instead, so the executor has applied
 * the snapshot and the restrictions.  Rows outside the rowset then do not exist for the search.
 */
#ifndef FLASH_ROWSET_ROWSET_H
#define FLASH_ROWSET_ROWSET_H

#include "nodes/execnodes.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "core/join/join.h"

/*
 * A row's roles are a set of these flags: it may be returned as a neighbour, or is used as a
 * query.
 */
#define FLASH_FINDABLE 1
#define FLASH_SOURCE 2
#define FLASH_BOTH_ROLES (FLASH_FINDABLE | FLASH_SOURCE)

/*
 * A lazily added row also has this flag until its visibility has been checked.  Until then it has
 * no key, and its TID is that of its index record.
 */
#define FLASH_UNCHECKED 4

typedef struct FlashMember
{
	ItemPointerData tid; /* of the visible version, which may not be the indexed one */
	uint16 roles;		 /* 0 if the row takes no further part in the search */
	uint32 leaf;
} FlashMember;

/* The table, or one of its partitions. */
typedef struct FlashLeaf
{
	Relation heap;
	Relation index;
	uint32 count;	/* of its members, once the rowset is sealed */
	ExprState *key; /* computes a row's key, in a lazy rowset */

	/* A map from TIDs to row numbers, from flash_rowset_seal() until flash_rowset_forget_tids(). */
	BlockNumber blocks;
	size_t *starts; /* block b's line pointers start at rows[starts[b]] */
	uint32 *rows;
} FlashLeaf;

typedef struct FlashRowset
{
	MemoryContext context;
	Relation index; /* may be partitioned */
	Snapshot snapshot;
	uint16 lazy_roles; /* the roles of every row, or 0 if the rowset is not lazy */
	bool is_heap;	   /* whether all leaves use the heap access method */
	bool is_distinct;  /* set by a caller that adds no row twice */
	int16 key_length;
	bool key_by_value;

	uint32 count;
	size_t capacity;
	FlashMember *members;
	NullableDatum *keys;
	uint32 leaf_count;
	FlashLeaf *leaves;
} FlashRowset;

/* The index must be locked, and the snapshot must stay active until the rowset is closed. */
extern FlashRowset *flash_rowset_open(Oid index, Snapshot snapshot, Oid key_type);
extern void flash_rowset_close(FlashRowset *rowset);

/*
 * Opens the index of a table or partition that is, or belongs to, 'root_index'.  May return NULL.
 */
extern Relation flash_leaf_index(Relation heap, Oid root_index);

/* Whether an index is valid, and has records for the row versions that this transaction sees. */
extern bool flash_index_is_usable(Relation index);

/* Returns the number of a table's leaf, which it opens if necessary.  The table must be locked. */
extern uint32 flash_rowset_leaf(FlashRowset *rowset, Oid table);

/* Makes room for 'more' further rows.  The arrays of members and keys may move. */
extern void flash_rowset_reserve(FlashRowset *rowset, size_t more);

/* Adds a row, and returns its number. */
static inline uint32
flash_rowset_add(FlashRowset *rowset, uint32 leaf, ItemPointerData tid, uint16 roles)
{
	if (rowset->count == rowset->capacity)
		flash_rowset_reserve(rowset, 1);
	rowset->members[rowset->count] = (FlashMember){tid, roles, leaf};
	return rowset->count++;
}

/* Stores a copy of a row's key: the value by which the function's result names the row. */
extern void flash_rowset_set_key(FlashRowset *rowset, uint32 row, NullableDatum key);

/* Returns a detoasted copy of a datum, in the current memory context. */
extern NullableDatum flash_copy_datum(NullableDatum datum, bool by_value, int16 length);

/*
 * Builds the map from TIDs to rows, after the last row has been added.  A row that was added twice
 * gets all its roles under its first number.
 */
extern void flash_rowset_seal(FlashRowset *rowset);

extern void flash_rowset_forget_tids(FlashRowset *rowset);

/* The row whose visible version has this TID, or FLASH_NO_ROW. */
static inline uint32
flash_leaf_row(const FlashLeaf *leaf, ItemPointer tid)
{
	BlockNumber block = ItemPointerGetBlockNumber(tid);
	size_t place;

	if (block >= leaf->blocks)
		return FLASH_NO_ROW;
	place = leaf->starts[block] + ItemPointerGetOffsetNumber(tid) - FirstOffsetNumber;
	return place < leaf->starts[block + 1] ? leaf->rows[place] : FLASH_NO_ROW;
}

/* Allocates a zeroed array, which may be larger than palloc() allows. */
static inline void *
flash_zeroed_array(size_t count, size_t size)
{
	return palloc_extended(count * size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

#endif /* FLASH_ROWSET_ROWSET_H */
