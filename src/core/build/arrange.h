/*
 * arrange.h
 *	  Moves the rows of a window to their places within it, which takes random access to all.
 */
#ifndef FLASH_BUILD_ARRANGE_H
#define FLASH_BUILD_ARRANGE_H

#include "core/structure/builder.h"

/* Moves each row i of the window to the row places[i], which must be in the window too. */
extern void flash_arrange_rows(const FlashSegment *segment, FlashWindow window,
							   const uint32_t *places, int threads);

#endif /* FLASH_BUILD_ARRANGE_H */
