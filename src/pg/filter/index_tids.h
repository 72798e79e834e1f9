/*
 * index_tids.h
 *	  Lists the rows that other indexes find for a filter or a join, mostly without the table.
 */
#ifndef FLASH_FILTER_INDEX_TIDS_H
#define FLASH_FILTER_INDEX_TIDS_H

#include "pg/filter/page_test.h"

/* Which of an index's rows are tested in the table before they are listed. */
typedef enum FlashRecheck
{
	FLASH_RECHECK_LOSSY,	 /* those of which only the page is known */
	FLASH_RECHECK_UNCERTAIN, /* and those that the index asks to have rechecked */
	FLASH_RECHECK_ALL
} FlashRecheck;

typedef struct FlashTidReader
{
	FlashRowTest *test;
	FlashTidReceiver receiver;
	void *argument;
	FlashRecheck recheck;
	double most_tids; /* more than this many are unexpected */
	bool must_finish; /* otherwise the functions may then give up, and return false */
	bool is_guess;	  /* only an estimate speaks for reading them: no candidate has failed yet */
} FlashTidReader;

/* Runs a BitmapIndexScan, a BitmapAnd or a BitmapOr. */
extern bool flash_read_bitmap(const FlashTidReader *reader, PlanState *bitmap);

/* Looks up each key that a plan gives.  'join' has the elements of FlashJoinKeyField. */
extern bool flash_read_join_keys(const FlashTidReader *reader, PlanState *keys, List *join);

#endif /* FLASH_FILTER_INDEX_TIDS_H */
