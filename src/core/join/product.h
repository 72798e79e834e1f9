/*
 * product.h
 *	  Multiplies a strip of rows with a panel of queries, and tests the products.
 *
 * The products of dense codes are exact integers.  A code is first expanded into 32-bit words, each
 * with as many coordinates as one instruction can multiply and add without overflow.  All of these
 * functions may run on a thread.
 */
#ifndef FLASH_JOIN_PRODUCT_H
#define FLASH_JOIN_PRODUCT_H

#include "core/join/tile_query.h"

#define FLASH_PANEL_LANES 16
#define FLASH_STRIP_ROWS 8

/* The thresholds and codes of 16 queries, interleaved so that each query is one SIMD lane. */
typedef struct FlashPanel
{
	float by_norm[FLASH_PANEL_LANES];
	float by_inverse_norm[FLASH_PANEL_LANES];
	float fixed[FLASH_PANEL_LANES];
	int32_t start[FLASH_PANEL_LANES]; /* what each sum starts from */
	uint32_t words[][FLASH_PANEL_LANES];
} FlashPanel;

/* The thresholds and codes of up to 8 rows, and their scores against the last panel. */
typedef struct FlashStrip
{
	FlashThreshold thresholds[FLASH_STRIP_ROWS];
	int32_t scores[FLASH_STRIP_ROWS][FLASH_PANEL_LANES];
	uint16_t reached[FLASH_STRIP_ROWS]; /* a bit for each lane that reaches its threshold */
	uint32_t *words;
} FlashStrip;

/* The number of words that a code is expanded into. */
extern size_t flash_expanded_words(uint32_t width);

extern void flash_panel_set(FlashPanel *panel, uint32_t lane, const FlashHash *hash,
							uint32_t width);
extern void flash_strip_set(FlashStrip *strip, uint32_t row, const FlashHash *hash, uint32_t width);

/* Sets the strip's 'scores' and 'reached'.  Returns whether any score reaches its threshold. */
extern bool flash_multiply(const FlashPanel *panel, FlashStrip *strip, size_t words);

#endif /* FLASH_JOIN_PRODUCT_H */
