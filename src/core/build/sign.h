/*
 * sign.h
 *	  Fills the blocks of a segment that has signatures or short codes.
 */
#ifndef FLASH_BUILD_SIGN_H
#define FLASH_BUILD_SIGN_H

#include "core/structure/builder.h"

/* The rows must be in their final places.  May run on a thread. */
extern void flash_sign_rows(const FlashSegment *segment, FlashWindow window);

#endif /* FLASH_BUILD_SIGN_H */
