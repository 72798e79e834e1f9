/*
 * size_class.h
 *	  The classes of sets by size, and the number of parts that a set of each class is cut into.
 *
 * lsh/partition.h explains the parts.  They are counted here, because a segment's layout depends on
 * their number.
 */
#ifndef FLASH_SEGMENT_SIZE_CLASS_H
#define FLASH_SEGMENT_SIZE_CLASS_H

#include "core/util/numeric.h"

/* The first class ends at 8 elements, and there are four for each doubling after that. */
#define FLASH_SIZE_CLASSES 29

/* Larger sets have no class and no parts, which limits the space that a row takes. */
#define FLASH_MAX_CLASS_SIZE 1024

/* For a size up to FLASH_MAX_CLASS_SIZE. */
static inline uint32_t
flash_size_class(uint32_t size)
{
	uint32_t shift;

	if (size <= 8)
		return 0;
	shift = flash_log2(size - 1) - 2;
	return 4 * shift + ((size - 1) >> shift) - 7;
}

/* The greatest size in a class. */
static inline uint32_t
flash_class_size(uint32_t size_class)
{
	return (8 + 2 * (size_class % 4)) << size_class / 4;
}

/* A set within a Jaccard distance of 0.2 differs from a row in at most a quarter of its size. */
#define FLASH_PARTITION_REACH 0.2
#define FLASH_MAX_PARTS (FLASH_MAX_CLASS_SIZE / 4 + 2)

static inline uint32_t
flash_class_parts(uint32_t size_class)
{
	return flash_class_size(size_class) / 4 + 2;
}

static inline uint32_t
flash_set_parts(uint32_t size)
{
	return size <= FLASH_MAX_CLASS_SIZE ? flash_class_parts(flash_size_class(size)) : 0;
}

/* The table of a part has a bucket for about this many rows. */
#define FLASH_PART_LOAD 8

/* The words that a partition with so many parts in all its rows has room for. */
static inline size_t
flash_partition_words(size_t parts)
{
	size_t words = FLASH_SIZE_CLASSES + parts + parts / FLASH_PART_LOAD;

	for (uint32_t size_class = 0; size_class < FLASH_SIZE_CLASSES; size_class++)
		words += 2 * (size_t) flash_class_parts(size_class);
	return words;
}

#endif /* FLASH_SEGMENT_SIZE_CLASS_H */
