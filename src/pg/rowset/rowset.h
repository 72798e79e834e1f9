/*
 * rowset.h
 *	  The rows that take part in a whole-table search, numbered from 0.
 *
 * Either the caller gets them from the executor, which has applied the snapshot, privileges and
 * row-level security, and then a row that is not on the roster does not exist for the search.  Or
 * they are added from the index as they are needed: see presume.h.
 */
#ifndef FLASH_ROWSET_ROWSET_H
#define FLASH_ROWSET_ROWSET_H

#include "nodes/execnodes.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "core/join/join.h"

/* A row's roles are a set of these. */
#define FLASH_FINDABLE 1
#define FLASH_SOURCE 2
#define FLASH_BOTH_ROLES (FLASH_FINDABLE | FLASH_SOURCE)

/* Beside its roles, until the row has been fetched.  It has no key yet, and the indexed TID. */
#define FLASH_UNCHECKED 4

typedef struct FlashMember
{
	ItemPointerData tid; /* of the visible version, which need not be the one that is indexed */
	uint16 roles;		 /* none if the row is of no further use */
	uint32 leaf;
} FlashMember;

/* The table, or one of its partitions. */
typedef struct FlashLeaf
{
	Relation heap;
	Relation index;
	uint32 count;	/* of its members, once sealed */
	ExprState *key; /* if rows are presumed */

	/* Between sealing and flash_rowset_forget_tids(): the row at each line pointer. */
	BlockNumber blocks;
	size_t *starts; /* for each block and one more, its first place in 'rows' */
	uint32 *rows;
} FlashLeaf;

typedef struct FlashRowset
{
	MemoryContext context;
	Relation index; /* may be partitioned */
	Snapshot snapshot;
	uint16 lazy_roles; /* of every row; none if the executor gives the rows */
	bool is_heap;	   /* whether all leaves have that access method */
	int16 key_length;
	bool key_by_value;

	uint32 count;
	size_t capacity;
	FlashMember *members;
	NullableDatum *keys;
	uint32 leaf_count;
	FlashLeaf *leaves;
} FlashRowset;

/* The index must be locked, and the snapshot be active until the roster is closed. */
extern FlashRowset *flash_rowset_open(Oid index, Snapshot snapshot, Oid key_type);
extern void flash_rowset_close(FlashRowset *rowset);

/* Opens the index that a table has for that of its root, if there is one. */
extern Relation flash_leaf_index(Relation heap, Oid root_index);

/* Whether an index describes the versions that this transaction sees. */
extern bool flash_index_is_usable(Relation index);

/* The number of a table's leaf, which is opened if need be.  The table must be locked. */
extern uint32 flash_rowset_leaf(FlashRowset *rowset, Oid table);

/* Makes room for so many more rows.  The members and keys may move. */
extern void flash_rowset_reserve(FlashRowset *rowset, size_t more);

/* Gives the row the next number, and returns that. */
static inline uint32
flash_rowset_add(FlashRowset *rowset, uint32 leaf, ItemPointerData tid, uint16 roles)
{
	if (rowset->count == rowset->capacity)
		flash_rowset_reserve(rowset, 1);
	rowset->members[rowset->count] = (FlashMember){tid, roles, leaf};
	return rowset->count++;
}

/* Sets a row's key, to a copy. */
extern void flash_rowset_set_key(FlashRowset *rowset, uint32 row, NullableDatum key);

/* A detoasted copy, in the current memory context, of a datum of a type of this length. */
extern NullableDatum flash_copy_datum(NullableDatum datum, bool by_value, int16 length);

/* Ends the adding.  A row that was added twice has all its roles under its first number. */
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

/* Arrays with an element for each row may outgrow palloc(). */
static inline void *
flash_zeroed_array(size_t count, size_t size)
{
	return palloc_extended(count * size, MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
}

#endif /* FLASH_ROWSET_ROWSET_H */
