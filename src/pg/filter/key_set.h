/*
 * key_set.h
 *	  A Bloom filter of the keys that a joined table has.
 *
 * It may let a row through that has no partner, which the join then drops.
 */
#ifndef FLASH_FILTER_KEY_SET_H
#define FLASH_FILTER_KEY_SET_H

#include "nodes/execnodes.h"

typedef struct FlashKeySet
{
	uint64 *words; /* NULL until the keys have been read */
	uint32 word_count;
	Oid collation;
	FmgrInfo hash_column;
	FmgrInfo hash_key;
} FlashKeySet;

/* The words for so many keys: a power of two, within a part of work_mem. */
extern uint32 flash_key_set_words(double keys);

/* 'join' has the elements of FlashJoinKeyField. */
extern void flash_key_set_init(FlashKeySet *set, List *join);

/* Fills a set that has no keys from the first column of the plan's rows. */
extern void flash_key_set_read(FlashKeySet *set, PlanState *keys);

extern void flash_key_set_forget(FlashKeySet *set);

extern bool flash_key_set_may_have(FlashKeySet *set, Datum column);

#endif /* FLASH_FILTER_KEY_SET_H */
