/*
 * lazy_rows.h
 *	  Fills a roster from the index, where the snapshot is all that can hide a row.
 *
 * A record's row is presumed to be visible until it has been fetched.  So a search need only fetch
 * the rows that it finds, and never reads the table or the index as a whole.
 */
#ifndef FLASH_JOIN_LAZY_ROWS_H
#define FLASH_JOIN_LAZY_ROWS_H

#include "core/util/radix_sort.h"
#include "pg/join/join_input.h"
#include "pg/segments/image.h"

/*
 * Whether the index can stand in for the executor, given that there is no condition and no policy.
 * The key is an expression on the index's table.  Locks that table's partitions.
 */
extern bool flash_can_load_lazily(Oid index, Expr *key);

/* If so, this opens all leaves of an empty roster, whose rows are to have these roles. */
extern void flash_rowset_make_lazy(FlashRowset *rowset, Expr *key, uint16 roles);

/* A piece of which all rows are allowed, and none is known. */
extern FlashInnerSegment flash_lazy_segment(const FlashJoinInput *input, uint32 leaf,
											const FlashMapping *mapping);

/*
 * Makes known the positions that are the tags' numbers, and may repeat.  Each gets a presumed row,
 * or none.  flash_check_positions() must follow, with the same tags and the count returned here. It
 * strikes out the rows that are not visible.
 */
extern size_t flash_resolve_positions(FlashJoinInput *input, FlashInnerSegment *inner,
									  FlashSortItem *items, size_t count);
extern void flash_check_positions(FlashJoinInput *input, FlashInnerSegment *inner,
								  const FlashSortItem *items, size_t count);

/* Adds the visible rows among a leaf's records of a span, to the roster and to the list. */
extern void flash_load_span(FlashJoinInput *input, uint32 leaf, FlashSpan span,
							FlashTempRows *temp_rows);

#endif /* FLASH_JOIN_LAZY_ROWS_H */
