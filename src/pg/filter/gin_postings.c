/*
 * gin_postings.c
 *	  Reads posting lists with the functions that GIN exports.
 *
 * GIN's own scan tests each TID, and puts it in a TIDBitmap that must be sorted to be read.  That
 * takes ten times as long as decoding the posting lists, and beyond work_mem the bitmap keeps only
 * pages.  A search needs neither the order nor an exact set, so the lists of a few entries will do.
 *
 * The locking follows GIN's README.  The pending list is read before the trees, because a cleanup
 * moves postings from that to these.  A page of the pending list is released only when the next one
 * is locked.  A leaf of a posting tree stays pinned between its reading and the step to the right.
 */
#include "postgres.h"

#include <math.h>

#include "access/gin_private.h"
#include "access/xact.h"
#include "lib/stringinfo.h"
#include "utils/memutils.h"

#include "pg/common/compat.h"
#include "pg/filter/gin_postings.h"

/* The postings of one entry: those of its tuple, or of one leaf of its tree. */
typedef struct Postings
{
	ItemPointer tids; /* may be NULL if there are none */
	int count;
	Buffer leaf;   /* pinned, if more leaves follow it */
	double leaves; /* an estimate */
} Postings;

static GinState *
state_of(IndexScanDesc scan)
{
	return &((GinScanOpaque) scan->opaque)->ginstate;
}

/* Copies the TIDs of a locked leaf, and unlocks it. */
static void
read_leaf(Postings *postings, Buffer leaf)
{
	Page page = BufferGetPage(leaf);
	ItemPointerData before_all;

	ItemPointerSetMin(&before_all);
	postings->count = 0;
	postings->tids =
		GinPageIsDeleted(page) ? NULL : GinDataLeafPageGetItems(page, &postings->count, before_all);
	postings->leaf = GinPageRightMost(page) ? InvalidBuffer : leaf;
	LockBuffer(leaf, GIN_UNLOCK);
	if (postings->leaf == InvalidBuffer)
		ReleaseBuffer(leaf);
}

static Postings
first_of_tree(IndexScanDesc scan, BlockNumber root)
{
	GinBtreeData tree;
	GinBtreeStack *path = flash_gin_first_leaf(&tree, scan, root);
	Postings postings = {.leaves = path->predictNumber};
	Buffer leaf = path->buffer;

	IncrBufferRefCount(leaf);
	freeGinBtreeStack(path);
	read_leaf(&postings, leaf);
	return postings;
}

static Postings
first_postings(IndexScanDesc scan, GinScanEntry entry)
{
	Postings postings = {.leaves = 1};
	BlockNumber root = InvalidBlockNumber;
	GinBtreeData tree;
	GinBtreeStack *path;

	ginPrepareEntryScan(&tree, entry->attnum, entry->queryKey, entry->queryCategory,
						state_of(scan));
	path = flash_gin_find_entry(&tree, scan);
	if (tree.findItem(&tree, path))
	{
		Page page = BufferGetPage(path->buffer);
		IndexTuple tuple = (IndexTuple) PageGetItem(page, PageGetItemId(page, path->off));

		if (GinIsPostingTree(tuple))
			root = GinGetPostingTree(tuple);
		else
			postings.tids = ginReadTuple(state_of(scan), entry->attnum, tuple, &postings.count);
	}

	/* The root of a posting tree is never moved or deleted. */
	LockBuffer(path->buffer, GIN_UNLOCK);
	freeGinBtreeStack(path);
	return BlockNumberIsValid(root) ? first_of_tree(scan, root) : postings;
}

static double
estimate_postings(IndexScanDesc scan, GinScanEntry entry)
{
	Postings postings = first_postings(scan, entry);

	if (BufferIsValid(postings.leaf))
		ReleaseBuffer(postings.leaf);
	if (postings.tids != NULL)
		pfree(postings.tids);
	return postings.leaves * postings.count;
}

/* Whether a row matches the key, if all that is known is whether it has one of its entries. */
static GinTernaryValue
match_given(GinScanKey key, uint32 entry, GinTernaryValue has_entry)
{
	GinTernaryValue match;

	for (uint32 i = 0; i < key->nentries; i++)
		key->entryRes[i] = i == entry ? has_entry : GIN_MAYBE;
	key->recheckCurItem = false;
	match = key->triConsistentFn(key);
	return match == GIN_TRUE && key->recheckCurItem ? GIN_MAYBE : match;
}

/* Replaces the cover by all of a key's entries, or by one that the key needs, if that is less. */
static void
consider_key(IndexScanDesc scan, GinScanKey key, FlashGinCover *best)
{
	FlashGinCover all = {.is_exact = true};

	if (key->searchMode != GIN_SEARCH_MODE_DEFAULT || key->nentries > FLASH_MAX_GIN_ENTRIES)
		return;
	for (uint32 i = 0; i < key->nentries; i++)
		if (key->scanEntry[i]->isPartialMatch)
			return;

	for (uint32 i = 0; i < key->nentries; i++)
	{
		FlashGinCover one = {1,
							 {key->scanEntry[i]},
							 estimate_postings(scan, key->scanEntry[i]),
							 match_given(key, i, GIN_TRUE) == GIN_TRUE};

		if (one.tids < best->tids && match_given(key, i, GIN_FALSE) == GIN_FALSE)
			*best = one;
		all.entries[all.count++] = key->scanEntry[i];
		all.tids += one.tids;
		all.is_exact &= one.is_exact;
	}
	if (all.tids < best->tids)
		*best = all;
}

/* GIN's own scan is left to take the predicate locks of a serializable transaction. */
bool
flash_find_gin_cover(IndexScanDesc scan, FlashGinCover *cover)
{
	GinScanOpaque gin = scan->opaque;
	MemoryContext caller;

	if (IsolationIsSerializable())
		return false;

	ginFreeScanKeys(gin);
	ginNewScanKey(scan);
	*cover = (FlashGinCover){.is_exact = true, .is_minimal = true};
	if (gin->isVoidRes)
		return true;

	cover->tids = INFINITY;
	caller = MemoryContextSwitchTo(gin->tempCtx);
	for (uint32 i = 0; i < gin->nkeys; i++)
		consider_key(scan, &gin->keys[i], cover);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(gin->tempCtx);

	cover->is_exact &= gin->nkeys == 1;
	cover->is_minimal = cover->is_exact || gin->totalentries == 1;
	return cover->count > 0;
}

static bool
is_in_cover(GinState *state, const FlashGinCover *cover, IndexTuple tuple)
{
	GinNullCategory category;
	OffsetNumber column = gintuple_get_attrnum(state, tuple);
	Datum key = gintuple_get_key(state, tuple, &category);

	for (int i = 0; i < cover->count; i++)
		if (ginCompareAttEntries(state, column, key, category, cover->entries[i]->attnum,
								 cover->entries[i]->queryKey,
								 cover->entries[i]->queryCategory) == 0)
			return true;
	return false;
}

/* Each tuple of the pending list is one posting. */
static void
collect_pending(IndexScanDesc scan, const FlashGinCover *cover, StringInfo tids)
{
	Buffer buffer = ReadBuffer(scan->indexRelation, GIN_METAPAGE_BLKNO);
	BlockNumber next;

	LockBuffer(buffer, GIN_SHARE);
	for (next = GinPageGetMeta(BufferGetPage(buffer))->head; BlockNumberIsValid(next);)
	{
		Buffer previous = buffer;
		Page page;

		buffer = ReadBuffer(scan->indexRelation, next);
		LockBuffer(buffer, GIN_SHARE);
		UnlockReleaseBuffer(previous);

		page = BufferGetPage(buffer);
		for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset > 0; offset--)
		{
			IndexTuple tuple = (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));

			if (is_in_cover(state_of(scan), cover, tuple))
				appendBinaryStringInfo(tids, (const char *) &tuple->t_tid, sizeof(ItemPointerData));
		}
		next = GinPageGetOpaque(page)->rightlink;
	}
	UnlockReleaseBuffer(buffer);
}

/* If a leaf was split after it was read, some of its postings come again. */
static void
read_entry(IndexScanDesc scan, GinScanEntry entry, FlashPostingReceiver receiver, void *argument)
{
	Postings postings = first_postings(scan, entry);

	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (postings.tids != NULL)
		{
			pgstat_count_index_tuples(scan->indexRelation, postings.count);
			receiver(argument, postings.tids, postings.count);
			pfree(postings.tids);
		}
		if (!BufferIsValid(postings.leaf))
			return;
		LockBuffer(postings.leaf, GIN_SHARE);
		read_leaf(&postings, ginStepRight(postings.leaf, scan->indexRelation, GIN_SHARE));
	}
}

void
flash_read_gin_cover(IndexScanDesc scan, const FlashGinCover *cover, FlashPostingReceiver receiver,
					 void *argument)
{
	StringInfoData pending;

	initStringInfo(&pending);
	collect_pending(scan, cover, &pending);
	receiver(argument, (ItemPointer) pending.data, pending.len / (int) sizeof(ItemPointerData));
	pfree(pending.data);

	for (int i = 0; i < cover->count; i++)
		read_entry(scan, cover->entries[i], receiver, argument);
}
