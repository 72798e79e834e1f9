/*
 * inverted.h
 *	  The search structure of short sparse vectors and small sets: a list of rows for each feature.
 *
 * Long sparse vectors have LSH tables, which find rows that are like a long query.  But a query of
 *a few keywords is like no row, and their codes rule out almost none.  So a segment of such vectors
 * also has secondary lists, if it has the rows' features, and each query takes what suits it.
 */
#ifndef FLASH_INVERTED_INVERTED_H
#define FLASH_INVERTED_INVERTED_H

#include "core/structure/structure.h"

extern const FlashStructure flash_inverted_structure;

/* Whether a segment's secondary lists answer this query for features sooner than a scan would. */
extern bool flash_favours_lists(const FlashSegment *segment, const FlashQuery *query);

#endif /* FLASH_INVERTED_INVERTED_H */
