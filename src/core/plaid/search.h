/*
 * search.h
 *	  Searches multi-vector rows by their tokens, and then by their codes.
 */
#ifndef FLASH_PLAID_SEARCH_H
#define FLASH_PLAID_SEARCH_H

#include "core/structure/token_scan.h"
#include "core/structure/top_search.h"

extern const FlashTopMethod flash_plaid_method;

/* The entries come from flash_alloc().  The segment's centroids must have been verified. */
extern FlashTokenTable flash_token_table(const FlashSegment *segment, const FlashQuery *query,
										 int threads);

#endif /* FLASH_PLAID_SEARCH_H */
