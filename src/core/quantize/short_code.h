/*
 * short_code.h
 *	  A quarter of the code of a set or a sparse vector, which a scan reads before the code.
 *
 * A set's short code has one bit of each bin, as in b-bit minwise hashing by Li and König.  A
 * sparse vector's has its first 1,024 signs.  Either is compared with the query's by counting the
 * bits that differ, and short_bounds.h turns that count into a bound.  Only segments keep short
 * codes, so their form may change.  All of this may run on a thread.
 */
#ifndef FLASH_QUANTIZE_SHORT_CODE_H
#define FLASH_QUANTIZE_SHORT_CODE_H

#include "core/quantize/short_bounds.h"

/* The short codes of 32 rows.  Word w of row i is words[w][i]. */
typedef struct FlashShortBlock
{
	float norm[FLASH_BLOCK_ROWS];
	uint32_t words[FLASH_SHORT_WORDS][FLASH_BLOCK_ROWS];
} FlashShortBlock;

static_assert(sizeof(FlashShortBlock) == 4224, "FlashShortBlock is in segment files");

/* What short codes are compared with.  This is sent to the service. */
typedef struct FlashShortQuery
{
	FlashShortTerms terms;
	uint32_t words[FLASH_SHORT_WORDS];
	uint32_t mask[FLASH_SHORT_WORDS]; /* the bits that count */
} FlashShortQuery;

static_assert(sizeof(FlashShortQuery) == 272, "FlashShortQuery is sent");

/* Gives the FLASH_SHORT_WORDS words of the short code that goes with a code. */
extern void flash_shorten(const FlashShape *shape, const uint8_t *code, uint32_t *words);

/*
 * Prepares to look for rows with at most this dissimilarity.  The smaller that is, the fewer words
 * are enough.  Returns false if short codes give this query no bounds.
 */
extern bool flash_short_query_prepare(FlashShortQuery *own, const FlashQuery *query,
									  double dissimilarity);

/* Counts, for each row of a block, the bits that differ from the query's. */
extern void flash_short_compare(const FlashShortQuery *query, const FlashShortBlock *block,
								int32_t *differing);

/* The bytes at the start of a block that are read for this query. */
static inline size_t
flash_short_read_size(const FlashShortQuery *query)
{
	return offsetof(FlashShortBlock, words) +
		   (size_t) query->terms.words * FLASH_BLOCK_ROWS * sizeof(uint32_t);
}

#endif /* FLASH_QUANTIZE_SHORT_CODE_H */
