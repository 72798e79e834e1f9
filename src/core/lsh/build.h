/*
 * build.h
 *	  Builds the LSH tables of a segment from its rows.
 */
#ifndef FLASH_LSH_BUILD_H
#define FLASH_LSH_BUILD_H

#include "core/structure/builder.h"

extern const FlashBuilder flash_lsh_builder;

/* Fills the tables from the offers in their entries. */
extern void flash_build_tables(FlashSegment *segment, const FlashResources *resources);

#endif /* FLASH_LSH_BUILD_H */
