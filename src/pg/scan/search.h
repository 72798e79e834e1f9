/*
 * search.h
 *	  One execution of an index scan, from its keys to its rows.
 */
#ifndef FLASH_SCAN_SEARCH_H
#define FLASH_SCAN_SEARCH_H

#include "pg/rowset/visibility.h"
#include "pg/scan/first_answer.h"
#include "pg/scan/goal.h"
#include "pg/scan/rerank.h"
#include "pg/scan/row_list.h"

/* What the searches of a scan share. */
typedef struct FlashScanShared
{
	FlashFetcher *fetcher;
	FlashReranker *reranker;
	FlashScanUsage usage;
	bool keeps_features; /* as the latest search found in the metapage */

	FlashRowFilter *filter; /* or NULL */
	FlashRowList *list;		/* the filter's latest, or NULL */
	uint64 list_number;		/* changes when the filter is set, but not when it narrows its list */

	/* A search makes a view, in this context, unless there is one.  A list needs its view. */
	FlashView *view;
	MemoryContext view_context;
} FlashScanShared;

typedef struct FlashSearch FlashSearch;

/* The recall of an approximate search. */
extern double flash_search_recall(Relation index, const FlashMeta *meta);

/* The search lasts until the current memory context is reset.  End it before that. */
extern FlashSearch *flash_search_begin(IndexScanDesc scan, FlashScanShared *shared,
									   const FlashScanGoal *goal);
extern void flash_search_end(FlashSearch *search);

/* Puts the next row and its distance in the scan descriptor.  Returns false if there is none. */
extern bool flash_search_next(FlashSearch *search);

/* Adds to a trace why the search went no further. */
extern void flash_search_trace_stop(FlashSearch *search);

#endif /* FLASH_SCAN_SEARCH_H */
