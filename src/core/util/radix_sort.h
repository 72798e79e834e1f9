/*
 * radix_sort.h
 *	  Puts errands in the order of the pages or rows that they go to, in linear time.
 */
#ifndef FLASH_UTIL_RADIX_SORT_H
#define FLASH_UTIL_RADIX_SORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct FlashSortItem
{
	uint32_t key;
	uint32_t detail; /* these two only ride along */
	uint32_t number;
} FlashSortItem;

/* Tags with equal keys keep their order. */
extern void flash_radix_sort(FlashSortItem *items, size_t count);

#endif /* FLASH_UTIL_RADIX_SORT_H */
