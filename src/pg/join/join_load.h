/*
 * join_load.h
 *	  Builds the input of a join from a rowset.
 */
#ifndef FLASH_JOIN_JOIN_LOAD_H
#define FLASH_JOIN_JOIN_LOAD_H

#include "pg/join/join_input.h"

/*
 * Seals the rowset, and brings the indexes' images up to date.  The request's recall is ignored:
 * the input gets that of the indexes.  The result lasts as long as the current memory context.
 */
extern FlashJoinInput *flash_join_input_open(FlashRowset *rowset, FlashSearchRequest request,
											 FlashProgressSlot *progress);

/* Closes the rowset too.  Call this before any result is returned: it fails if a file has. */
extern void flash_join_input_close(FlashJoinInput *input);

#endif /* FLASH_JOIN_JOIN_LOAD_H */
