/*
 * build.h
 *	  Builds the inverted lists of a segment.
 */
#ifndef FLASH_INVERTED_BUILD_H
#define FLASH_INVERTED_BUILD_H

#include "core/structure/builder.h"

extern const FlashBuilder flash_inverted_builder;

#endif /* FLASH_INVERTED_BUILD_H */
