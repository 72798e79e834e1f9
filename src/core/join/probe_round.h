/*
 * probe_round.h
 *	  Divides the cells that one query of a join probes into rounds, by the rule of ivf/pruning.h.
 *
 * A single search lists its cells in two batches, and while it scans them it skips those that its
 * falling limit has ruled out.  A join scans a cell for all its queries at once, and cannot skip it
 * for one.  So a query lists its cells in three rounds: first the nearest few, then those within a
 * share of the greatest margin, and then the rest.  Each round uses the latest limit.
 *
 * Here a cell's score is the product of its centroid's code with the query's code.  Multiplied by
 * the query's scale, it is their cosine.  This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_JOIN_PROBE_ROUND_H
#define FLASH_JOIN_PROBE_ROUND_H

#ifndef __OPENCL_VERSION__
#include "core/join/tile_query.h"
#endif

#define FLASH_ROUNDS 3
#define FLASH_SECOND_ROUND_SHARE 0.4F

/* The first round takes cells until they have this many allowed rows for each row wanted. */
#define FLASH_FIRST_ROWS_PER_WANTED 8

/* A query's plan for one round, which covers the cells with floor <= score < ceiling. */
typedef struct FlashProbeRound
{
	float top; /* the score from which margins are counted */
	float ceiling;
	float floor;
	float rank; /* the estimated rank of the last neighbour among all rows */
	FlashPruning pruning;
} FlashProbeRound;

/* Whether the first round needs another cell, if 'passed' rows of those so far are allowed. */
FLASH_INLINE bool
flash_first_round_is_short(const FlashJoinParams *params, int cells, uint32_t passed)
{
	return flash_needs_first_cell(cells, passed,
								  (size_t) params->wanted * FLASH_FIRST_ROWS_PER_WANTED);
}

/* The plan for the first round, whose cells have 'rows' rows, of which 'passed' are allowed. */
FLASH_INLINE FlashProbeRound
flash_first_probe_round(const FlashJoinParams *params, float top, float floor, uint32_t rows,
						uint32_t passed)
{
	float rank =
		flash_estimate_rank((float) params->kept, rows, passed, passed == 0 || passed < rows);
	FlashProbeRound plan = {top, INFINITY, floor, rank, flash_rank_pruning(&params->rule, rank)};

	return plan;
}

/* The greatest score, leaving out the first round's cells that lie within the query's limit. */
FLASH_INLINE float
flash_reference_score(const FlashTileQuery *query, float floor, FLASH_GLOBAL const float *scores,
					  size_t stride, FLASH_GLOBAL const FlashCell *cells, size_t count)
{
	float top = -INFINITY;

	for (size_t cell = 0; cell < count; cell++)
	{
		float score = scores[cell * stride];

		if (score > top &&
			(score < floor || !flash_cell_is_within(&query->terms, cells[cell],
													score * query->terms.scale, query->limit)))
			top = score;
	}
	return top;
}

/* Turns the last round's plan into that of round 1 or 2.  Cell c's score is scores[c * stride]. */
FLASH_INLINE FlashProbeRound
flash_next_probe_round(const FlashJoinParams *params, const FlashTileQuery *query,
					   FlashProbeRound plan, uint32_t round, FLASH_GLOBAL const float *scores,
					   size_t stride, FLASH_GLOBAL const FlashCell *cells, size_t count)
{
	float dissimilarity = flash_max_dissimilarity(params, &query->terms, query->limit);
	float scale = query->terms.scale;
	uint32_t before = 0;

	for (size_t cell = 0; cell < (params->may_be_far && round == 1 ? count : 0); cell++)
		before += (cells[cell + 1].first_row - cells[cell].first_row) *
				  flash_cell_precedes(cells[cell], scores[cell * stride] * scale, dissimilarity);
	plan.rank = FLASH_MAX(plan.rank, (float) before);
	if (round == 1)
		plan.top = flash_reference_score(query, plan.floor, scores, stride, cells, count);
	plan.pruning = flash_relax_pruning(flash_rank_pruning(&params->rule, plan.rank),
									   query->ratio_factor, plan.top * scale, dissimilarity);

	plan.ceiling = plan.floor;
	plan.floor = -INFINITY;
	if (dissimilarity < 2 && plan.pruning.inverse_between * scale > 0)
	{
		float margin = flash_max_margin(&params->rule, plan.pruning, dissimilarity);

		margin *= round < FLASH_ROUNDS - 1 ? FLASH_SECOND_ROUND_SHARE : 1;
		plan.floor = FLASH_MIN(plan.top - margin / scale, plan.ceiling);
	}
	return plan;
}

FLASH_INLINE bool
flash_is_in_round(const FlashProbeRound *plan, float score)
{
	return (score >= plan->floor) & (score < plan->ceiling);
}

/* Whether a cell of the round may hold a row within the query's limit. */
FLASH_INLINE bool
flash_probes_cell(const FlashJoinParams *params, const FlashTileQuery *query,
				  const FlashProbeRound *plan, float score, FlashCell cell)
{
	float margin = (plan->top - score) * query->terms.scale;

	return flash_cell_key(&params->rule, plan->pruning, &query->terms, cell, margin) <=
		   query->limit;
}

#endif /* FLASH_JOIN_PROBE_ROUND_H */
