/*
 * walk.c
 *	  Graphs are built faithfully, and walks agree with power iteration whatever takes them.
 */
#include <stdlib.h>
#include <string.h>

#include "core/util/host.h"
#include "support/unit.h"
#include "support/web.h"

#define ALL UINT32_MAX

static size_t
number_of(const FlashNumbering *nodes, int64_t id)
{
	flash_look_up_numbers(nodes, &id, 1);
	return (size_t) id;
}

/* Enough ids to enlarge the table twice. */
static void
check_numbering(void)
{
	Web web = web_draw(400000, 200000, 0, false);
	FlashNumbering nodes;
	size_t wrong = 0;

	web_walks(&web, 1, 1, 1, 3, &nodes);
	CHECK(nodes.count > 140000);
	CHECK(nodes.ids[0] == INT64_MIN && nodes.ids[nodes.count - 1] == INT64_MAX);
	for (size_t i = 1; i < nodes.count; i++)
		wrong += nodes.ids[i - 1] >= nodes.ids[i];
	for (size_t i = 0; i < web.edge_count; i++)
	{
		wrong += nodes.ids[number_of(&nodes, web.edges[i].source)] != web.edges[i].source;
		wrong += nodes.ids[number_of(&nodes, web.edges[i].target)] != web.edges[i].target;
	}
	CHECK_EQUAL(wrong, 0);
	CHECK_EQUAL(number_of(&nodes, 12345), FLASH_NO_NUMBER);
}

/* The chance of each step, by the alias tables and by the weights. */
static void
check_chances(size_t edge_count, double scale)
{
	Web web = web_draw(40, edge_count, 0, true);
	double chances[40][40] = {0};
	double sums[40] = {0};
	FlashNumbering nodes;
	FlashWalks walks;

	for (size_t i = 0; i < edge_count; i++)
		web.edges[i].weight *= scale;
	walks = web_walks(&web, 1, 1, 1, 2, &nodes);

	for (size_t i = 0; i < edge_count; i++)
		sums[number_of(&nodes, web.edges[i].source)] += web.edges[i].weight / scale;
	for (const WebEdge *edge = web.edges; edge < web.edges + edge_count; edge++)
		if (edge->weight > 0)
			chances[number_of(&nodes, edge->source)][number_of(&nodes, edge->target)] +=
				edge->weight / scale / sums[number_of(&nodes, edge->source)];

	for (size_t node = 0; node < nodes.count; node++)
	{
		uint32_t count = walks.edges[node + 1] - walks.edges[node];

		for (size_t i = walks.edges[node]; i < walks.edges[node + 1]; i++)
		{
			const uint32_t *slot = walks.edges + nodes.count + 1 + i * FLASH_WEIGHTED_WIDTH;

			chances[node][slot[FLASH_SLOT_NODE]] -= slot[FLASH_SLOT_SHARE] * 0x1p-32 / count;
			chances[node][slot[FLASH_SLOT_ALIAS]] -= (1 - slot[FLASH_SLOT_SHARE] * 0x1p-32) / count;
		}
		for (size_t target = 0; target < nodes.count; target++)
			CHECK_NEAR(chances[node][target], 0, 1e-7);
	}
}

static double *
power_iteration(const Web *web, const FlashNumbering *nodes, int64_t group, double reset)
{
	size_t count = nodes->count;
	double *ranks = calloc(4 * count, sizeof(double));
	double *next = ranks + count;
	double *starts = next + count;
	double *out = starts + count;
	double all = 0;

	for (size_t i = 0; i < web->edge_count; i++)
		out[number_of(nodes, web->edges[i].source)] += web->edges[i].weight;
	for (size_t i = 0; i < web->start_count; i++)
		if (web->starts[i].source == group)
			starts[number_of(nodes, web->starts[i].target)] += web->starts[i].weight;
	for (size_t i = 0; i < count; i++)
		all += starts[i] += web->start_count == 0;

	for (int round = 0; round < 200; round++)
	{
		double followed = 0;

		memset(next, 0, count * sizeof(double));
		for (const WebEdge *edge = web->edges; edge < web->edges + web->edge_count; edge++)
		{
			size_t source = number_of(nodes, edge->source);
			double flow =
				edge->weight > 0 ? (1 - reset) * ranks[source] * edge->weight / out[source] : 0;

			next[number_of(nodes, edge->target)] += flow;
			followed += flow;
		}
		for (size_t i = 0; i < count; i++)
			ranks[i] = next[i] + (1 - followed) * starts[i] / all;
	}
	return ranks;
}

static void
check_ranks(uint32_t groups, bool has_weights, double reset)
{
	Web web = web_draw(200, 700, groups, has_weights);
	FlashNumbering nodes;
	FlashWalks walks = web_walks(&web, groups ? 400000 : 2000, reset, ALL, 2, &nodes);

	flash_walk(&walks, 2);
	for (uint32_t group = 0; group < walks.groups; group++)
	{
		double *ranks =
			power_iteration(&web, &nodes, groups ? (int64_t) walks.group_ids[group] : 0, reset);
		uint64_t visits = 0;
		double error = 0;

		for (const FlashVisits *found = walks.found; found < walks.found + walks.found_count;
			 found++)
			if (found->group == group)
			{
				CHECK(ranks[found->node] > 0);
				ranks[found->node] -= (double) found->count / (double) walks.totals[group];
				visits += found->count;
			}
		for (size_t i = 0; i < nodes.count; i++)
			error += fabs(ranks[i]);
		CHECK_NEAR(error, 0, 0.012);
		CHECK_EQUAL(visits, walks.totals[group]);
		CHECK_NEAR((double) visits / flash_expected_visits(&walks.terms), 1, 0.001);
		free(ranks);
	}
}

static void
shuffle(WebEdge *edges, size_t count)
{
	for (size_t i = count; i > 1; i--)
	{
		size_t j = unit_random() % i;
		WebEdge edge = edges[j];

		edges[j] = edges[i - 1];
		edges[i - 1] = edge;
	}
}

/* Several chunks of edges, many of them parallel. */
static void
check_sameness(uint32_t groups, bool has_weights)
{
	Web web = web_draw(3000, 140000, groups, has_weights);
	uint64_t expected = 0;

	for (int threads = 1; threads <= 7; threads += 3)
	{
		FlashNumbering nodes;
		FlashWalks walks = web_walks(&web, groups ? 50000 : 40, 0.15, ALL, threads, &nodes);

		flash_walk(&walks, threads);
		expected = threads == 1 ? web_digest(&walks) : expected;
		CHECK(web_digest(&walks) == expected);
		shuffle(web.edges, web.edge_count);
		shuffle(web.starts, web.start_count);

		walks.terms.seed++;
		flash_walk(&walks, threads);
		CHECK(web_digest(&walks) != expected);
	}
}

/* A group's top, walked for alone, heads its list among all groups.  Few walks make many ties. */
static void
check_top(uint64_t walk_count, uint32_t top)
{
	Web web = web_draw(2000, 9000, 5, false);
	FlashNumbering nodes;
	FlashWalks all = web_walks(&web, walk_count, 0.15, ALL, 1, &nodes);
	FlashWalks one = web_walks(&web, walk_count, 0.15, top, 1, &nodes);
	size_t first = 0;

	flash_walk(&all, 2);
	web_digest(&all);
	for (one.groups = 1; one.first_group < all.groups; one.first_group++)
	{
		size_t count = 0;

		while (first + count < all.found_count && all.found[first + count].group == one.first_group)
			count++;
		flash_walk(&one, 2);
		web_digest(&one);
		CHECK_EQUAL(one.found_count, FLASH_MIN(count, top));
		CHECK(memcmp(one.found, all.found + first, one.found_count * sizeof(FlashVisits)) == 0);
		first += count;
	}
}

static void
check_long_walk(void)
{
	Web web = web_draw(10, 30, 1, false);
	FlashNumbering nodes;
	FlashWalks walks = web_walks(&web, 4, 1e-6, ALL, 1, &nodes);
	uint64_t checks = unit_interrupt_checks;

	flash_walk(&walks, 1);
	CHECK(walks.totals[0] > 500000);
	CHECK(unit_interrupt_checks - checks > walks.totals[0] / 150000);
}

int
main(void)
{
	check_numbering();
	check_chances(60, 1);
	check_chances(3000, 1e303);
	check_chances(FLASH_CHUNK_EDGES * 2, 1e-300);
	check_ranks(0, false, 0.15);
	check_ranks(0, true, 0.15);
	check_ranks(0, true, 0.6);
	check_ranks(0, false, 1);
	check_ranks(3, false, 0.15);
	check_ranks(3, true, 0.15);
	check_sameness(0, false);
	check_sameness(0, true);
	check_sameness(3, true);
	check_top(1, 20);
	check_top(30, 20);
	check_top(20000, 1);
	check_top(20000, 300);
	check_long_walk();
	return unit_finish();
}
