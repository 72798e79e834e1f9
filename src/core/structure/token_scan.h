/*
 * token_scan.h
 *	  The scan stage for multi-vector rows that have tokens: it ranks them by an estimate.
 *
 * The estimate is MaxSim with each of a row's vectors replaced by its centroid.  It is no bound,
 * and its keys can be compared only with each other.  plaid/plaid.h says how they are used.
 */
#ifndef FLASH_STRUCTURE_TOKEN_SCAN_H
#define FLASH_STRUCTURE_TOKEN_SCAN_H

#include "core/structure/request.h"

/* The query's vectors go in groups of so many.  A table has only a sample of a longer query. */
#define FLASH_TOKEN_LANES 32
#define FLASH_MAX_TOKEN_GROUPS 4

/* An entry is this for a product of 0, and FLASH_TOKEN_ZERO - 1 more for a product of 1. */
#define FLASH_TOKEN_ZERO 128

/* Keeps a key finite. */
#define FLASH_TOKEN_KEY_UNIT 0x1p-15F

/* The products of a query's vectors with a segment's centroids. */
struct FlashTokenTable
{
	uint32_t groups;
	uint8_t (*entries)[FLASH_TOKEN_LANES]; /* for each group, and in that for each centroid */
};

static inline size_t
flash_token_table_size(const FlashSegmentHeader *header, uint32_t groups)
{
	return (size_t) groups * header->token_centroids * FLASH_TOKEN_LANES;
}

/* May run on a thread. */
extern void flash_scan_tokens(const FlashRequest *request, const FlashVisit *visit,
							  FlashTopK *best);

/* The time that so many rows take, in the unit of request.h. */
extern size_t flash_token_scan_size(const FlashRequest *request, size_t rows);

#endif /* FLASH_STRUCTURE_TOKEN_SCAN_H */
