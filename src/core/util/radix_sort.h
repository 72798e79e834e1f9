/*
 * radix_sort.h
 *	  Sorts items by a 32-bit key, such as a page or a row number, in linear time.
 */
#ifndef FLASH_UTIL_RADIX_SORT_H
#define FLASH_UTIL_RADIX_SORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct FlashSortItem
{
	uint32_t key;
	uint32_t detail; /* these two are the caller's, and do not affect the order */
	uint32_t number;
} FlashSortItem;

/* The sort is stable. */
extern void flash_radix_sort(FlashSortItem *items, size_t count);

#endif /* FLASH_UTIL_RADIX_SORT_H */
