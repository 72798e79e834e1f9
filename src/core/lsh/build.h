/*
 * build.h
 *	  Builds the LSH tables of a segment from its rows.
 */
#ifndef FLASH_LSH_BUILD_H
#define FLASH_LSH_BUILD_H

#include "core/structure/builder.h"

extern const FlashBuilder flash_lsh_builder;

#endif /* FLASH_LSH_BUILD_H */
