/*
 * inverted.h
 *	  The search structure of short sparse vectors and small sets: a list of rows for each feature.
 *
 * Long sparse vectors have LSH tables, which find rows that are like a long query.  But a query of
 * a few keywords is like no row, and their codes rule out almost none.  So a segment of such
 * vectors also has secondary lists, if it has the rows' features.  A search takes those in place of
 * a scan if they cost less, and in place of the tables if they cost next to nothing.
 */
#ifndef FLASH_INVERTED_INVERTED_H
#define FLASH_INVERTED_INVERTED_H

#include "core/structure/structure.h"

extern const FlashStructure flash_inverted_structure;

/* Whether secondary lists answer this query for features at less than a cost, as in request.h. */
extern bool flash_favours_lists(const FlashSegment *segment, const FlashQuery *query, size_t cost);

#endif /* FLASH_INVERTED_INVERTED_H */
