/*
 * roster.h
 *	  The rows that take part in a whole-table search, numbered from 0.
 *
 * The caller gets them from the executor, which has applied the snapshot, privileges and row-level
 * security.  A row that is not on the roster does not exist for the search.
 */
#ifndef FLASH_ROSTER_H
#define FLASH_ROSTER_H

#include "storage/itemptr.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "core/join.h"

/* A row's roles are a set of these. */
#define FLASH_FINDABLE 1
#define FLASH_SOURCE 2
#define FLASH_BOTH_ROLES (FLASH_FINDABLE | FLASH_SOURCE)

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
	uint32 count; /* of its members */

	/* Between sealing and flash_roster_forget_tids(): the row at each line pointer. */
	BlockNumber blocks;
	size_t *starts; /* for each block and one more, its first place in 'rows' */
	uint32 *rows;
} FlashLeaf;

typedef struct FlashRoster
{
	MemoryContext context;
	Relation index; /* may be partitioned */
	Snapshot snapshot;
	uint32 count;
	size_t capacity;
	FlashMember *members;
	uint32 leaf_count;
	FlashLeaf *leaves;
} FlashRoster;

/* The index must be locked, and the snapshot be active until the roster is closed. */
extern FlashRoster *flash_roster_open(Oid index, Snapshot snapshot);
extern void flash_roster_close(FlashRoster *roster);

/* Gives the row the next number.  Its table must be locked. */
extern void flash_roster_add(FlashRoster *roster, Oid table, ItemPointer tid, uint16 roles);

/* Ends the adding.  A row that was added twice has all its roles under its first number. */
extern void flash_roster_seal(FlashRoster *roster);

extern void flash_roster_forget_tids(FlashRoster *roster);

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

#endif /* FLASH_ROSTER_H */
