/*
 * lazy_rows.h
 *	  Fills a lazy rowset from the index, for a search in which only the snapshot can hide a row.
 *
 * Every record counts as allowed until its row has been fetched and found invisible.  So a search
 * fetches only the rows that it finds, and need not read the whole table or index.  The check
 * itself is in rowset/visibility.c.
 */
#ifndef FLASH_JOIN_LAZY_ROWS_H
#define FLASH_JOIN_LAZY_ROWS_H

#include "core/util/radix_sort.h"
#include "pg/join/join_input.h"
#include "pg/segments/image.h"

/*
 * Whether the rows can be taken from the index, given that there is no filter and no policy.  The
 * key is an expression on the index's table.  Locks that table's partitions.
 */
extern bool flash_can_load_lazily(Oid index, Expr *key);

/* Whether the index of every partition has inverted lists at present.  Locks the partitions. */
extern bool flash_has_only_lists(Oid index);

/* Makes an empty rowset lazy, and opens all its leaves.  Its rows will have these roles. */
extern void flash_rowset_make_lazy(FlashRowset *rowset, Expr *key, uint16 roles);

/* Returns an image's segment with all positions allowed, and none resolved. */
extern FlashInnerSegment flash_lazy_segment(const FlashJoinInput *input, uint32 leaf,
											const FlashMapping *mapping);

/*
 * Resolves the positions in the items' 'number', which may repeat: finds their TIDs,
 * and adds them to the rowset as unchecked rows.  Positions that were resolved before are
 * dropped from the items.  Returns how many items are left.
 *
 * flash_check_positions() must follow, with those items.  It checks the rows that a rerank has not
 * checked meanwhile, and disallows the positions whose rows are not visible.
 */
extern size_t flash_resolve_positions(FlashJoinInput *input, FlashInnerSegment *inner,
									  FlashSortItem *items, size_t count);
extern void flash_check_positions(FlashJoinInput *input, FlashInnerSegment *inner,
								  const FlashSortItem *items, size_t count);

/* Adds the visible rows among a leaf's records in a span, both to the rowset and to 'temp_rows'. */
extern void flash_load_span(FlashJoinInput *input, uint32 leaf, FlashSpan span,
							FlashTempRows *temp_rows);

#endif /* FLASH_JOIN_LAZY_ROWS_H */
