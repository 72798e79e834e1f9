/*
 * product.h
 *	  Multiplies a few dense codes with a panel of others, exactly, and tests the products.
 *
 * A code is first spread into 32-bit words, of as many coordinates as one instruction multiplies
 * and adds without overflow.  All of this may run on a thread.
 */
#ifndef FLASH_JOIN_PRODUCT_H
#define FLASH_JOIN_PRODUCT_H

#include "core/join/tile_query.h"

#define FLASH_PANEL_LANES 16
#define FLASH_STRIP_ROWS 8

/* Seekers, side by side. */
typedef struct FlashPanel
{
	float by_norm[FLASH_PANEL_LANES];
	float by_inverse_norm[FLASH_PANEL_LANES];
	float fixed[FLASH_PANEL_LANES];
	int32_t start[FLASH_PANEL_LANES]; /* what each sum starts from */
	uint32_t words[][FLASH_PANEL_LANES];
} FlashPanel;

/* Rows, one after another. */
typedef struct FlashStrip
{
	FlashThreshold thresholds[FLASH_STRIP_ROWS];
	int32_t scores[FLASH_STRIP_ROWS][FLASH_PANEL_LANES];
	uint16_t reached[FLASH_STRIP_ROWS]; /* a bit for each lane whose score clears the hurdles */
	uint32_t *words;
} FlashStrip;

/* The words that a code is spread into. */
extern size_t flash_expanded_words(uint32_t width);

extern void flash_panel_set(FlashPanel *panel, uint32_t lane, const FlashHash *hash,
							uint32_t width);
extern void flash_strip_set(FlashStrip *strip, uint32_t row, const FlashHash *hash, uint32_t width);

/* Sets the strip's scores and what they clear.  Returns false if that is nothing. */
extern bool flash_multiply(const FlashPanel *panel, FlashStrip *strip, size_t words);

#endif /* FLASH_JOIN_PRODUCT_H */
