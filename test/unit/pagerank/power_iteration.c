/*
 * power_iteration.c
 *	  The ranks agree with an iteration over the list of edges, with any number of threads.
 */
#include "core/pagerank/power_iteration.h"

#include <stdlib.h>
#include <string.h>

#include "support/unit.h"
#include "support/web.h"

#define WALKS 100000000
#define ROUNDS 120

static size_t
number_of(const FlashNumbering *nodes, int64_t id)
{
	flash_look_up_numbers(nodes, &id, 1);
	return (size_t) id;
}

/* Returns the ranks.  The edges get their nodes' numbers, and their chances as weights. */
static double *
true_ranks(Web *web, const FlashNumbering *nodes, double reset)
{
	WebEdge *end = web->edges + web->edge_count;
	double *ranks = calloc(nodes->count, sizeof(double));
	double *sums = calloc(nodes->count, sizeof(double));

	for (WebEdge *edge = web->edges; edge < end; edge++)
	{
		*edge = (WebEdge){(int64_t) number_of(nodes, edge->source),
						  (int64_t) number_of(nodes, edge->target),
						  web->has_weights ? edge->weight : 1};
		sums[edge->source] += edge->weight;
	}
	for (WebEdge *edge = web->edges; edge < end; edge++)
		edge->weight = edge->weight > 0 ? edge->weight / sums[edge->source] : 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		double restarted = 1;

		memset(sums, 0, nodes->count * sizeof(double));
		for (const WebEdge *edge = web->edges; edge < end; edge++)
		{
			double rank = (1 - reset) * ranks[edge->source] * edge->weight;

			sums[edge->target] += rank;
			restarted -= rank;
		}
		for (size_t node = 0; node < nodes->count; node++)
			ranks[node] = sums[node] + restarted / nodes->count;
	}
	free(sums);
	return ranks;
}

static void
check_web(Web web, double reset)
{
	FlashNumbering nodes;
	FlashWalks walks = web_walks(&web, WALKS, reset, UINT32_MAX, 1, &nodes);
	double *ranks = true_ranks(&web, &nodes, reset);
	double error = 0;
	uint64_t digest;

	CHECK(flash_power_iteration(&walks, 1) < ROUNDS);
	CHECK_EQUAL(walks.found_count, nodes.count);
	CHECK_NEAR((double) walks.totals[0] * reset / WALKS / nodes.count, 1, 1e-6);
	for (const FlashVisits *found = walks.found; found < walks.found + walks.found_count; found++)
		error += fabs((double) found->count / (double) walks.totals[0] - ranks[found->node]);
	CHECK_THAT(error <= FLASH_RANK_TOLERANCE, "an error of %g for %u nodes", error, nodes.count);

	digest = web_digest(&walks);
	walks.terms.seed++;
	(void) flash_power_iteration(&walks, 3);
	CHECK_EQUAL(web_digest(&walks), digest);
	free(ranks);
}

int
main(void)
{
	for (int has_weights = false; has_weights <= true; has_weights++)
	{
		check_web(web_draw(3, 4, 0, has_weights), 0.15);
		check_web(web_draw(300, 400, 0, has_weights), 0.15);
		check_web(web_draw(300, 400, 0, has_weights), 1);

		/* Some nodes' edges are in several tasks.  Then the nodes are. */
		check_web(web_draw(5, 100000, 0, has_weights), 0.5);
		check_web(web_draw(20000, 100000, 0, has_weights), 0.15);
	}
	return unit_finish();
}
