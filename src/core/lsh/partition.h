/*
 * partition.h
 *	  Hash tables that find every set near a query, for certain.
 *
 * A hash of the elements cuts a set into parts of about four elements.  Two sets that differ in n
 * elements differ in at most n parts, so of any n + 2 parts they have two in common.  There is a
 * table for each part of each class of sizes, in which a row's key is a hash of that whole part.  A
 * search reads the n + 2 smallest of its buckets in each class that may have a near row.  This
 * follows PartAlloc by Deng, Li, Wen and Feng.
 *
 * The partition starts with the number of rows in each class, and the tables follow, class by
 * class.  A table has the start of each bucket and one for the end, and then an entry for each row.
 * An entry has the row's number in its high bits, and the key's low bits in the others.
 */
#ifndef FLASH_LSH_PARTITION_H
#define FLASH_LSH_PARTITION_H

#include "core/structure/progress.h"
#include "core/structure/request.h"

/* The tables of one class. */
typedef struct FlashClassTables
{
	uint32_t parts;
	uint32_t rows;
	uint32_t buckets; /* in each table */
	uint32_t *words;
} FlashClassTables;

/* Finds the tables of all FLASH_SIZE_CLASSES.  The numbers of rows must have been verified. */
extern void flash_locate_classes(const FlashSegment *segment, FlashClassTables *classes);

/* Gives the key of each of so many parts of a set.  May run on a thread. */
extern void flash_part_keys(const FlashShape *shape, const FlashFeatures *set, uint32_t parts,
							uint32_t *keys);

/*
 * Offers 'best' all allowed rows that belong in it, and describes the work in 'step'.  Returns
 * false instead if its limit is out of reach, or if it would cost more than 'most_cost'.
 */
extern bool flash_search_partition(const FlashRequest *request, double most_cost, FlashTopK *best,
								   FlashStep *step);

static inline uint32_t *
flash_part_starts(const FlashClassTables *tables, size_t part)
{
	return tables->words + part * (tables->buckets + 1 + tables->rows);
}

static inline uint32_t *
flash_part_entries(const FlashClassTables *tables, size_t part)
{
	return flash_part_starts(tables, part) + tables->buckets + 1;
}

/* The bits of an entry that are not its row's. */
static inline uint32_t
flash_fingerprint_bits(const FlashSegmentHeader *header)
{
	return 31 - flash_log2(header->rows);
}

#endif /* FLASH_LSH_PARTITION_H */
