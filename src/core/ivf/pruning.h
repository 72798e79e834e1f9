/*
 * pruning.h
 *	  The rule by which a query skips cells.  Single searches, joins and kernels all follow it.
 *
 * A cell's centroid margin is the amount by which its centroid's cosine with the query falls short
 * of a reference cosine, normally that of the nearest centroid.  A chord is the Euclidean distance
 * between two unit vectors, and a dissimilarity is chord^2 / 2.  calibrate.h measures a margin
 * ratio, margin / chord, that the neighbours of a query exceed only as often as the recall allows.
 * So the rows of a cell are taken to be at least margin / ratio away.
 *
 * A query goes through these steps, in ivf_probe.c or, as one of many, in join/probe_round.h:
 *
 * 1. It scans the nearest cells while flash_needs_first_cell().  That gives it a limit: the key of
 *	  the last row that it wants.
 * 2. It estimates that row's rank among all rows, filtered or not, from flash_estimate_rank() and
 *	  from the rows of the cells for which flash_cell_precedes().
 * 3. It takes the margin ratios for that rank from flash_rank_pruning(), and adjusts them with
 *	  flash_relax_pruning().  The reference is the nearest cell that is not flash_cell_is_within().
 * 4. It scans every other cell whose flash_cell_key() is within the limit.
 *
 * This file is compiled both as C and as OpenCL C.
 */
#ifndef FLASH_IVF_PRUNING_H
#define FLASH_IVF_PRUNING_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/bound.h"
#include "core/segment/segment.h"
#endif

#define FLASH_MAX_FIRST_CELLS 8

/* The inverses of two margin ratios.  If they are 0, no cell is skipped for its margin. */
typedef struct FlashPruning
{
	float inverse_ratio;   /* measured with rows as the queries */
	float inverse_between; /* measured with queries halfway between two rows */
} FlashPruning;

/* The pruning for one segment, metric and recall, as flash_pruning_rule() returns it. */
typedef struct FlashPruningRule
{
	float between_chord; /* the chord from which inverse_between applies in full */
	float ranks[FLASH_RANK_BANDS];
	FlashPruning prunings[FLASH_RANK_BANDS]; /* for the neighbours up to each of those ranks */
} FlashPruningRule;

/* Whether to scan another cell, after 'scanned' cells in which 'passed' rows passed the filter. */
FLASH_INLINE bool
flash_needs_first_cell(int scanned, size_t passed, size_t needed_rows)
{
	return scanned < FLASH_MAX_FIRST_CELLS && passed < needed_rows;
}

/*
 * Estimates the rank among all rows of the last wanted one, if 'passed' of the 'rows' in the first
 * cells passed a filter.  The rank is infinite if too few passed to tell.
 */
FLASH_INLINE float
flash_estimate_rank(float wanted, uint32_t rows, uint32_t passed, bool is_filtered)
{
	if (!is_filtered)
		return wanted;
	return (float) passed >= wanted ? wanted * (float) rows / (float) passed : INFINITY;
}

/*
 * Whether a cell's typical row is at most this dissimilar to the query.  'cosine' is that of the
 * query and the centroid.  Under a filter, or a metric that depends on norms, many such rows may
 * fail to be neighbours, and they count towards the rank all the same.
 */
FLASH_INLINE bool
flash_cell_precedes(FlashCell cell, float cosine, float dissimilarity)
{
	return cosine * cell.length >= 1 - dissimilarity;
}

/* The pruning for the neighbours up to a rank.  Beyond the last band there is none. */
FLASH_INLINE FlashPruning
flash_rank_pruning(const FlashPruningRule *rule, float rank)
{
	FlashPruning pruning = {0, 0};

	for (uint32_t band = FLASH_RANK_BANDS; band-- > 0;)
	{
		if (rank <= rule->ranks[band])
			pruning = rule->prunings[band];
	}
	return pruning;
}

/*
 * Whether a cell's typical row is within the limit.  Such a cell may be a small cluster far from
 * all other rows.  It then says nothing about where the query's other neighbours are, so it must
 * not be the reference for margins.
 */
FLASH_INLINE bool
flash_cell_is_within(const FlashTerms *terms, FlashCell cell, float cosine, float limit)
{
	float norm = 0.5F * cell.min_norm + 0.5F * cell.max_norm;

	return flash_key(terms, terms->metric, 1 - cosine * cell.length, norm) <= limit;
}

/*
 * Makes a query that points away from the rows probe more cells, by multiplying the margin ratios
 * by its flash_margin_ratio_factor().  'top' is the reference cosine, and rows are wanted up to the
 * given dissimilarity.
 *
 * The extra cells are of no use if the wanted rows are much nearer than any centroid here, as when
 * another segment has already given close neighbours.  So the factor shrinks toward 1 by how far
 * their cosine, 1 - dissimilarity, exceeds 'top'.
 */
FLASH_INLINE FlashPruning
flash_relax_pruning(FlashPruning pruning, float factor, float top, float dissimilarity)
{
	float lead = FLASH_MAX(1 - dissimilarity - top, 0.0F);

	factor -= lead * pruning.inverse_ratio / sqrtf(2 * (dissimilarity + FLASH_SIMILARITY_ROUNDING));
	factor = FLASH_MAX(factor, 1.0F);
	pruning.inverse_ratio /= factor;
	pruning.inverse_between /= factor;
	return pruning;
}

/*
 * The least key of a row in a cell with this margin.  With a = margin * inverse_ratio and
 * b = margin * inverse_between, the squared chord is at least min(a^2, b * max(b, between_chord)).
 */
FLASH_INLINE float
flash_cell_key(const FlashPruningRule *rule, FlashPruning pruning, const FlashTerms *terms,
			   FlashCell cell, float margin)
{
	float a = margin * pruning.inverse_ratio;
	float b = margin * pruning.inverse_between;
	float square = b * FLASH_MAX(b, rule->between_chord);
	float dissimilarity = FLASH_MIN(FLASH_MIN(a * a, square) / 2, 2.0F);

	return flash_least_key(terms, dissimilarity, cell.min_norm, cell.max_norm);
}

/* The inverse of that bound: the greatest margin of a cell with rows of this dissimilarity. */
FLASH_INLINE float
flash_max_margin(const FlashPruningRule *rule, FlashPruning pruning, float dissimilarity)
{
	float chord = sqrtf(2 * dissimilarity);
	float b = chord < rule->between_chord ? 2 * dissimilarity / rule->between_chord : chord;

	return FLASH_MAX(chord / pruning.inverse_ratio, b / pruning.inverse_between);
}

#endif /* FLASH_IVF_PRUNING_H */
