/*
 * inverted.h
 *	  The search structure of short sparse vectors and small sets: a list of rows for each feature.
 */
#ifndef FLASH_INVERTED_INVERTED_H
#define FLASH_INVERTED_INVERTED_H

#include "core/structure/structure.h"

extern const FlashStructure flash_inverted_structure;

#endif /* FLASH_INVERTED_INVERTED_H */
