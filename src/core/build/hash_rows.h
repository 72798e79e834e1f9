/*
 * hash_rows.h
 *	  Gives rows the codes of their features.
 */
#ifndef FLASH_BUILD_HASH_ROWS_H
#define FLASH_BUILD_HASH_ROWS_H

#include "core/structure/builder.h"

/* For an LSH segment that has features.  Of its rows' hashes, the host sets only the norms. */
extern void flash_hash_rows(const FlashSegment *segment, FlashWindow window,
							const FlashResources *resources);

#endif /* FLASH_BUILD_HASH_ROWS_H */
