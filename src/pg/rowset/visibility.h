/*
 * visibility.h
 *	  Checks whether a snapshot sees the row that an index record points to, and reads the row's
 *	  indexed value.
 *
 * Index scans, whole-table functions and diagnostics all check visibility here.  But a whole-table
 * function may take its rows from a SELECT instead, and then the executor has checked them.  It
 * does so under a filter or a policy, with separate source rows, and where flash_can_load_lazily()
 * says no.  flash_call_join_input() in functions/join_call.c makes that choice.
 * (storage/dimensions.c asks something else, without a snapshot: whether a row is dead to all.)
 *
 * A record has the TID of the first tuple of a HOT chain.  The visible version may be a later
 * tuple, and the functions that follow the chain replace the caller's TID with that of the version.
 */
#ifndef FLASH_ROWSET_VISIBILITY_H
#define FLASH_ROWSET_VISIBILITY_H

#include "access/tableam.h"
#include "nodes/execnodes.h"

#include "pg/rowset/toast_reader.h"

/* Fetches rows of one table, of any table access method, one at a time. */
typedef struct FlashFetcher
{
	Relation table;
	Relation index;
	Snapshot snapshot;
	IndexFetchTableData *fetch;
	TupleTableSlot *slot;	 /* the row that was fetched last */
	ExprContext *scratch;	 /* its per-tuple memory is reset whenever a value is read */
	ExprState *expression;	 /* of an expression index, once a value has been read */
	FlashToastReader *toast; /* NULL until first used */
} FlashFetcher;

/* The caller keeps both relations open until it ends the fetcher. */
extern FlashFetcher *flash_fetcher_begin(Relation table, Relation index, Snapshot snapshot);
extern void flash_fetcher_end(FlashFetcher *fetcher);

/* Gives up the pin on the last row's page, and the memory of the last value. */
extern void flash_fetcher_release(FlashFetcher *fetcher);

/* Follows a HOT chain, and returns the visible version, or NULL if the snapshot sees none. */
extern TupleTableSlot *flash_fetch_if_visible(FlashFetcher *fetcher, ItemPointer tid);

/*
 * The same, for a caller that fetches many rows from scattered pages.  'next' is the page that it
 * will probably want next, or InvalidBlockNumber.
 */
extern TupleTableSlot *flash_fetch_one_of_many(FlashFetcher *fetcher, ItemPointer tid,
											   BlockNumber next);

/* The same for a table of the heap access method, and a slot of the caller's that suits it. */
extern bool flash_fetch_hinted(Relation heap, ItemPointer tid, Snapshot snapshot,
							   TupleTableSlot *slot);

/* Returns a version that has been found visible before. */
extern TupleTableSlot *flash_fetch_again(FlashFetcher *fetcher, ItemPointer tid);

/*
 * The same two, for a heap page that the caller has pinned and share-locked (see page_fetch.h). The
 * tuple points into the page.  Its t_data is NULL if the snapshot sees no version.
 */
extern HeapTupleData flash_page_tuple_if_visible(Relation heap, Buffer buffer, ItemPointer tid,
												 Snapshot snapshot);
extern HeapTupleData flash_page_tuple_again(Relation heap, Buffer buffer, ItemPointer tid);

/*
 * Returns the column or expression that the index searches, for a row of the fetcher's table.  The
 * value may be toasted, and is valid until the row is released or the fetcher reads another value.
 */
extern NullableDatum flash_indexed_value(FlashFetcher *fetcher, TupleTableSlot *row);

/* The same for a row whose record has a value.  A NULL then means that the index is corrupt. */
extern Datum flash_indexed_value_not_null(FlashFetcher *fetcher, TupleTableSlot *row);

/* As PG_DETOAST_DATUM(), for such a value.  The result is valid for as long as that is. */
extern Datum flash_detoast_indexed(FlashFetcher *fetcher, Datum value);

/* The table must have a TOAST table. */
extern FlashToastReader *flash_fetcher_toast(FlashFetcher *fetcher);

/* Whether the index searches a column, and not an expression. */
static inline bool
flash_indexes_column(const FlashFetcher *fetcher)
{
	return fetcher->index->rd_index->indkey.values[0] != InvalidAttrNumber;
}

#endif /* FLASH_ROWSET_VISIBILITY_H */
