/*
 * web.c
 *	  Draws graphs for the tests of walks.
 */
#include "support/web.h"

#include <stdlib.h>

#include "core/util/host.h"
#include "support/unit.h"

#define STARTS_PER_GROUP 3

/* The lower a node's number, the more often it is drawn. */
static int64_t
draw_id(uint32_t nodes, double skew)
{
	uint64_t node = (uint64_t) (pow(unit_uniform(), skew) * nodes);

	return node == 1 ? INT64_MIN : node == 2 ? INT64_MAX : (int64_t) flash_mix64(node);
}

Web
web_draw(uint32_t nodes, size_t edges, uint32_t groups, bool has_weights)
{
	size_t starts = (size_t) groups * STARTS_PER_GROUP;
	Web web = {has_weights, edges, flash_alloc(edges * sizeof(WebEdge)), starts,
			   flash_alloc(starts * sizeof(WebEdge))};

	for (size_t i = 0; i < edges; i++)
	{
		web.edges[i].source = draw_id(nodes - nodes / 5, 2);
		web.edges[i].target = draw_id(nodes, 3);
		web.edges[i].weight = !has_weights ? 1 : unit_uniform() < 0.2 ? 0 : exp(2 * unit_normal());
	}
	for (size_t i = 0; i < starts; i++)
	{
		web.starts[i].source = (int64_t) (i % groups) * 1000 - 1000;
		web.starts[i].target =
			web.edges[flash_reduce((uint32_t) unit_random(), (uint32_t) edges)].target;
		web.starts[i].weight = has_weights ? 0.1 + unit_uniform() : 1;
	}
	return web;
}

static FlashEdges
list(const WebEdge *edges, size_t count, bool has_weights)
{
	FlashEdges result = {has_weights};

	for (size_t i = 0; i < count; i++)
		flash_edges_add(&result, edges[i].source, edges[i].target, edges[i].weight);
	return result;
}

FlashWalks
web_walks(const Web *web, uint64_t walks, double reset, uint32_t top, int threads,
		  FlashNumbering *nodes)
{
	FlashEdges edges = list(web->edges, web->edge_count, web->has_weights);
	FlashWalks result = {.terms = {7, flash_survival(reset), walks}, .groups = 1};
	FlashAliasTable alias_table;

	*nodes = flash_number(&edges, true, threads);
	alias_table = flash_make_alias_table(&edges, nodes, nodes, threads);
	result.terms.edges = alias_table.shape;
	result.edges = alias_table.words;

	if (web->start_count > 0)
	{
		FlashEdges starts = list(web->starts, web->start_count, web->has_weights);
		FlashNumbering groups = flash_number(&starts, false, threads);

		alias_table = flash_make_alias_table(&starts, &groups, nodes, threads);
		result.terms.starts = alias_table.shape;
		result.starts = alias_table.words;
		result.group_ids = (const uint64_t *) groups.ids;
		result.groups = groups.count;
	}
	else
		result.terms.walks *= nodes->count;

	result.top = FLASH_MIN(top, nodes->count);
	result.totals = flash_alloc(result.groups * sizeof(uint64_t));
	result.found = flash_alloc((size_t) result.groups * result.top * sizeof(FlashVisits));
	return result;
}

static int
compare_visits(const void *a, const void *b)
{
	return flash_compare_visits(a, b);
}

uint64_t
web_digest(FlashWalks *walks)
{
	qsort(walks->found, walks->found_count, sizeof(FlashVisits), compare_visits);
	return unit_checksum(walks->found, walks->found_count * sizeof(FlashVisits)) +
		   unit_checksum(walks->totals, walks->groups * sizeof(uint64_t));
}
