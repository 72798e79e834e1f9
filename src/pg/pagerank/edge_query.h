/*
 * edge_query.h
 *	  A user's SELECT of two ids and perhaps a weight, read into a list of edges.
 */
#ifndef FLASH_PAGERANK_EDGE_QUERY_H
#define FLASH_PAGERANK_EDGE_QUERY_H

#include "core/pagerank/edges.h"

/* The names that messages use. */
typedef struct FlashEdgeNames
{
	const char *argument;
	const char *columns[3];
} FlashEdgeNames;

typedef struct FlashEdgeQuery FlashEdgeQuery;

/* Checks the statement, its columns and the caller's rights. */
extern FlashEdgeQuery *flash_edge_query_open(const char *sql, const FlashEdgeNames *names);

/* Runs and closes it. */
extern FlashEdges flash_edge_query_read(FlashEdgeQuery *query);

#endif /* FLASH_PAGERANK_EDGE_QUERY_H */
