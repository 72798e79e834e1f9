/*
 * web.h
 *	  Random graphs with hubs, dead ends, loops and parallel edges, and walks on them.
 */
#ifndef FLASH_TEST_WEB_H
#define FLASH_TEST_WEB_H

#include "core/pagerank/walk.h"

typedef struct WebEdge
{
	int64_t source;
	int64_t target;
	double weight; /* sometimes 0 */
} WebEdge;

typedef struct Web
{
	bool has_weights;
	size_t edge_count;
	WebEdge *edges;
	size_t start_count;
	WebEdge *starts; /* from a group to a node */
} Web;

/* The ids are spread over all of bigint, and include both its ends. */
extern Web web_draw(uint32_t nodes, size_t edges, uint32_t groups, bool has_weights);

/* Builds the alias tables, and makes room for the results.  'walks' is for each node or group. */
extern FlashWalks web_walks(const Web *web, uint64_t walks, double reset, uint32_t top, int threads,
							FlashNumbering *nodes);

/* Sorts what was found, and returns its checksum with that of the totals. */
extern uint64_t web_digest(FlashWalks *walks);

#endif /* FLASH_TEST_WEB_H */
