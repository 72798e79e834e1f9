/*
 * select.h
 *	  The select stage: picks the rows that were gathered most often (count-based k-selection).
 */
#ifndef FLASH_SELECT_H
#define FLASH_SELECT_H

#include <stddef.h>
#include <stdint.h>

/* Greater counts rank as this one. */
#define FLASH_MAX_COUNT 255

/*
 * Overwrites the gathered rows with the 'wanted' most frequent of them, each once and in no
 * particular order, and returns how many that is.  Of rows with equal counts, those with the least
 * flash_mix32() are taken, which favours no part of the segment.
 *
 * Sets *cut to 1 more than the greatest count of a row that was left out; 1 if none was.
 */
extern size_t flash_select(uint32_t *rows, size_t count, size_t wanted, uint32_t *cut);

#endif /* FLASH_SELECT_H */
