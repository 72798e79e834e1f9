/*
 * lsh.h
 *	  The search structure of LSH tables.
 *
 * A request has four stages: it probes a few buckets of each table, gathers their rows, selects the
 * rows that were gathered most often, and refines those by their codes.  A search probes more
 * buckets while the chance of a miss (lsh_recall.h) is too high, until a scan would be cheaper.
 * Near sets can also be found for certain, by the partition (partition.h).
 */
#ifndef FLASH_LSH_LSH_H
#define FLASH_LSH_LSH_H

#include "core/lsh/lsh_recall.h"
#include "core/structure/structure.h"

extern const FlashStructure flash_lsh_structure;

/* The probes of a search whose last step had the stage FLASH_STAGE_TABLES. */
extern const FlashProbing *flash_lsh_probing(const FlashSegmentSearch *search);

#endif /* FLASH_LSH_LSH_H */
