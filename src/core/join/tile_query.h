/*
 * tile_query.h
 *	  One query of a join: how scores become its keys, which rows it keeps, which cells it visits.
 *
 * A score is an integer: the product of two dense codes, or else the number of symbols in which two
 * codes agree.  Tiles compute scores in any order and in any way.  All that decides the result is
 * here, and this file is compiled both as C and as OpenCL C, so every device finds the same rows.
 */
#ifndef FLASH_JOIN_TILE_QUERY_H
#define FLASH_JOIN_TILE_QUERY_H

#ifndef __OPENCL_VERSION__
#include "core/quantize/bound.h"
#include "core/quantize/dense.h"
#include "core/quantize/projection.h"
#include "core/segment/segment.h"

#define FLASH_GLOBAL

/* The coordinates or symbols of a code. */
static inline uint32_t
flash_code_width(const FlashShape *shape)
{
	if (shape->kind == FLASH_DENSE)
		return flash_dense_width(shape);
	return shape->kind == FLASH_SET ? FLASH_SET_BINS : FLASH_PROJECTIONS;
}
#endif

/* A join visits the first cells, then those within a share of the reach, then the rest. */
#define FLASH_ROUNDS 3
#define FLASH_SECOND_ROUND_SHARE 0.4F

/* The first cells end when they have had this many allowed rows for each that is wanted. */
#define FLASH_FIRST_ROWS_PER_WANTED 8
#define FLASH_MAX_FIRST_CELLS 8

/* Hurdles are lowered by this share, which covers their rounding and that of keys. */
#define FLASH_THRESHOLD_ROUNDING 1e-5F

/* What all seekers of a join share. */
typedef struct FlashJoinParams
{
	uint32_t kind;
	uint32_t width;
	uint32_t wanted;
	uint32_t kept;
	float min_norm;
	float max_norm;
	float max_error;
	float between_chord;

	float ranks[FLASH_RANK_BANDS];
	FlashPruning reaches[FLASH_RANK_BANDS]; /* for neighbours up to each of those ranks */
	uint32_t may_be_far; /* whether rows of other directions may come before the neighbours */
} FlashJoinParams;

static_assert(sizeof(FlashJoinParams) == 72, "FlashJoinParams is sent");

typedef struct FlashTileQuery
{
	FlashTerms terms;
	float limit; /* the greatest key that it keeps, which falls once it has all that it wants */
	uint32_t self;
	uint32_t first_row; /* it finds no earlier one */
	uint32_t source; /* the row whose hash it has; past the last row, others count on from there */
	float ratio_factor; /* see calibrate.h */
} FlashTileQuery;

static_assert(sizeof(FlashTileQuery) == 48, "FlashTileQuery is sent");

typedef struct FlashJoinCandidate
{
	uint32_t row;
	float key;
	float estimate; /* the key that the row most likely has */
} FlashJoinCandidate;

static_assert(sizeof(FlashJoinCandidate) == 12, "FlashJoinCandidate is sent");

/*
 * A seeker's hurdle times a row's, as vectors, is a score that the row must reach to be kept.  If
 * that is NaN, it may be kept too.
 */
typedef struct FlashThreshold
{
	float by_norm;		   /* a row's grows with its weight */
	float by_inverse_norm; /* a row's grows with the inverse */
	float fixed;
} FlashThreshold;

/* A round deals with the cells whose scores are from the floor up to, but without, the ceiling. */
typedef struct FlashProbeRound
{
	float top;
	float ceiling;
	float floor;
	float rank; /* about that of the last neighbour, among all rows */
	FlashPruning reach;
} FlashProbeRound;

/* Wilson's bound on the share of symbols that differ, and the gap at which so many do. */
FLASH_INLINE float
flash_agreement_bound(const FlashJoinParams *params, const FlashTerms *terms, int score)
{
	float share = 1 - (float) score / (float) params->width;
	float doubt = terms->spread * terms->spread;
	float least =
		(share + doubt / 2 - terms->spread * sqrtf(share * (1 - share) + doubt / 4)) / (1 + doubt);
	float angle = FLASH_MAX(least, 0.0F) * 1.5707963F;
	float square = angle * angle;
	float sine;

	if (params->kind == FLASH_SET)
		return FLASH_MIN(FLASH_MAX(least * terms->bias - FLASH_SIMILARITY_ROUNDING, 0.0F), 1.0F);

	/* Signs differ in the share that twice this angle has of pi.  Devices disagree on sinf(). */
	sine = angle * (1 - square / 6 * (1 - square / 20 * (1 - square / 42 * (1 - square / 72))));
	return FLASH_MAX(2 * sine * sine * terms->bias - FLASH_SIMILARITY_ROUNDING, 0.0F);
}

FLASH_INLINE float
flash_score_key(const FlashJoinParams *params, const FlashTerms *terms, int score,
				FLASH_GLOBAL const FlashHash *hash)
{
	float gap = params->kind == FLASH_DENSE
					? flash_product_bound(terms, score, hash->scale, hash->error)
					: flash_agreement_bound(params, terms, score);

	return flash_key(terms, terms->metric, gap, hash->norm);
}

/* The terms under which keys are estimates without bias. */
FLASH_INLINE FlashTerms
flash_estimate_terms(const FlashJoinParams *params, FlashTerms terms)
{
	terms.spread = 0;
	terms.bias = params->kind == FLASH_DENSE ? 0.25F : params->kind == FLASH_SET ? 16.0F / 15 : 1;
	return terms;
}

/* As flash_key_dissimilarity(), for vectors. */
FLASH_INLINE float
flash_widest_gap(const FlashJoinParams *params, const FlashTerms *terms, float key)
{
	float gap = 2;

	if (terms->metric == FLASH_COSINE)
		gap = key;
	else if (terms->metric == FLASH_L2 && terms->unit > 0)
	{
		float ratio = sqrtf(FLASH_MAX(1 - key, 0.0F));

		ratio = FLASH_MAX(ratio, params->min_norm * terms->inverse_norm);
		ratio = FLASH_MIN(ratio, params->max_norm * terms->inverse_norm);
		if (ratio > 0 && ratio < FLASH_MAX_RATIO)
			gap = (key - (ratio - 1) * (ratio - 1)) / (2 * ratio);
	}
	else if (terms->metric == FLASH_INNER_PRODUCT && key < 0 && params->max_norm > 0)
		gap = 1 + key / params->max_norm;
	return FLASH_MIN(FLASH_MAX(gap, 0.0F), 2.0F);
}

/* Whether the products in a hurdle stay well within a float. */
FLASH_INLINE bool
flash_is_ordinary(float weight)
{
	return weight > 1e-18F && weight < 1e9F;
}

FLASH_INLINE FlashThreshold
flash_row_threshold(const FlashJoinParams *params, FLASH_GLOBAL const FlashHash *hash)
{
	FlashThreshold threshold = {0, 0, 1};

	if (params->kind == FLASH_DENSE)
	{
		threshold.fixed = flash_is_ordinary(hash->norm) ? 1 / hash->scale : NAN;
		threshold.by_norm = threshold.fixed * hash->norm;
		threshold.by_inverse_norm = threshold.fixed / hash->norm;
	}
	return threshold;
}

/* For codes of symbols.  It is past the width if no score is enough. */
FLASH_INLINE uint32_t
flash_least_score(const FlashJoinParams *params, const FlashTerms *terms, float limit)
{
	float eased = limit + fabsf(limit) * FLASH_THRESHOLD_ROUNDING;
	uint32_t low = 0;
	uint32_t high = params->width + 1;

	while (low < high)
	{
		uint32_t middle = (low + high) / 2;
		float gap = flash_agreement_bound(params, terms, (int) middle) - FLASH_THRESHOLD_ROUNDING;

		if (flash_least_key(terms, gap, params->min_norm, params->max_norm) <= eased)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* Solves flash_key() for the similarity, less the most that a bound can add to that. */
FLASH_INLINE FlashThreshold
flash_tile_query_threshold(const FlashJoinParams *params, const FlashTerms *terms, float limit)
{
	FlashThreshold threshold = {0, 0, limit == -INFINITY ? INFINITY : -INFINITY};
	float key = limit + fabsf(limit) * FLASH_THRESHOLD_ROUNDING;
	float error = terms->error + params->max_error;
	float shrink = terms->bias * error * error + FLASH_THRESHOLD_ROUNDING;
	float stray = terms->spread * error;
	float chord = sqrtf(2 * (flash_widest_gap(params, terms, key) + shrink)) + 2 * stray;

	if (params->kind != FLASH_DENSE)
		threshold.fixed = (float) flash_least_score(params, terms, limit);
	else if (fabsf(key) < 1e12F && terms->unit > 0 && flash_is_ordinary(1 / terms->inverse_norm))
	{
		float fixed = terms->metric == FLASH_COSINE ? 1 - key : 0;

		if (terms->metric == FLASH_L2)
		{
			threshold.by_norm =
				(1 - FLASH_THRESHOLD_ROUNDING) / 2 * terms->inverse_norm / terms->scale;
			threshold.by_inverse_norm =
				(1 - FLASH_THRESHOLD_ROUNDING - key) / 2 / terms->inverse_norm / terms->scale;
		}
		else if (terms->metric == FLASH_INNER_PRODUCT)
			threshold.by_inverse_norm = -key / terms->scale;
		threshold.fixed = (fixed - shrink - stray * chord) / terms->scale;
	}
	return threshold;
}

FLASH_INLINE bool
flash_is_later(FlashJoinCandidate a, FlashJoinCandidate b)
{
	return a.key != b.key ? a.key > b.key : a.row > b.row;
}

/* Puts a find in place of the top of a heap, which is its latest. */
FLASH_INLINE void
flash_replace_top(FLASH_GLOBAL FlashJoinCandidate *heap, uint32_t count,
				  FlashJoinCandidate candidate)
{
	uint32_t place = 0;

	for (uint32_t child = 1; child < count; child = 2 * place + 1)
	{
		child += child + 1 < count && flash_is_later(heap[child + 1], heap[child]);
		if (!flash_is_later(heap[child], candidate))
			break;
		heap[place] = heap[child];
		place = child;
	}
	heap[place] = candidate;
}

/* Offers a heap of so many finds another, and returns how many it then has. */
FLASH_INLINE uint32_t
flash_keep(FLASH_GLOBAL FlashJoinCandidate *heap, uint32_t count, uint32_t wanted,
		   FlashJoinCandidate candidate)
{
	uint32_t place = count;

	if (count == wanted)
	{
		if (flash_is_later(heap[0], candidate))
			flash_replace_top(heap, count, candidate);
		return count;
	}
	for (; place > 0 && flash_is_later(candidate, heap[(place - 1) / 2]); place = (place - 1) / 2)
		heap[place] = heap[(place - 1) / 2];
	heap[place] = candidate;
	return count + 1;
}

FLASH_INLINE void
flash_sort_heap(FLASH_GLOBAL FlashJoinCandidate *heap, uint32_t count)
{
	for (; count > 1; count--)
	{
		FlashJoinCandidate latest = heap[0];

		flash_replace_top(heap, count - 1, heap[count - 1]);
		heap[count - 1] = latest;
	}
}

/* The greater a neighbour's rank, the farther it strays. */
FLASH_INLINE FlashProbeRound
flash_reaching(const FlashJoinParams *params, FlashProbeRound plan, float rank)
{
	plan.rank = FLASH_MAX(plan.rank, rank);
	plan.reach.inverse_ratio = plan.reach.inverse_between = 0;
	for (uint32_t band = FLASH_RANK_BANDS; band-- > 0;)
	{
		if (plan.rank <= params->ranks[band])
			plan.reach = params->reaches[band];
	}
	return plan;
}

/* The route of the first round, whose cells have so many rows and so many that are allowed. */
FLASH_INLINE FlashProbeRound
flash_first_probe_round(const FlashJoinParams *params, float top, float floor, uint32_t rows,
						uint32_t passed)
{
	FlashProbeRound plan = {top, INFINITY, floor, 0, {0, 0}};
	bool is_known = passed > 0 && (passed == rows || passed >= params->kept);

	return flash_reaching(
		params, plan, is_known ? (float) params->kept * (float) rows / (float) passed : INFINITY);
}

/* The greatest score, but for those of the first round's cells that are used up. */
FLASH_INLINE float
flash_telling_top(const FlashTileQuery *query, float floor, FLASH_GLOBAL const float *scores,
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

/*
 * As in tour.c, the rank is at least the rows of the cells that come before a row at the limit.
 * The cells' scores are a stride apart.
 */
FLASH_INLINE FlashProbeRound
flash_next_probe_round(const FlashJoinParams *params, const FlashTileQuery *query,
					   FlashProbeRound plan, uint32_t round, FLASH_GLOBAL const float *scores,
					   size_t stride, FLASH_GLOBAL const FlashCell *cells, size_t count)
{
	float gap = flash_widest_gap(params, &query->terms, query->limit);
	float scale = query->terms.scale;
	uint32_t before = 0;

	for (size_t cell = 0; cell < (params->may_be_far && round == 1 ? count : 0); cell++)
		before += (cells[cell + 1].first_row - cells[cell].first_row) *
				  (scores[cell * stride] * scale * cells[cell].length >= 1 - gap);
	plan = flash_reaching(params, plan, (float) before);
	if (round == 1)
		plan.top = flash_telling_top(query, plan.floor, scores, stride, cells, count);
	plan.reach = flash_relax_pruning(plan.reach, query->ratio_factor, plan.top * scale, gap);

	plan.ceiling = plan.floor;
	plan.floor = -INFINITY;
	if (gap < 2 && plan.reach.inverse_between * scale > 0)
	{
		/* The greatest lag that flash_visits() can accept. */
		float chord = sqrtf(2 * gap);
		float between = chord < params->between_chord ? 2 * gap / params->between_chord : chord;
		float lag =
			FLASH_MAX(chord / plan.reach.inverse_ratio, between / plan.reach.inverse_between);

		lag *= round < FLASH_ROUNDS - 1 ? FLASH_SECOND_ROUND_SHARE : 1;
		plan.floor = FLASH_MIN(plan.top - lag / scale, plan.ceiling);
	}
	return plan;
}

FLASH_INLINE bool
flash_is_in_round(const FlashProbeRound *plan, float score)
{
	return (score >= plan->floor) & (score < plan->ceiling);
}

/* Whether a cell may hold a row within the limit. */
FLASH_INLINE bool
flash_visits(const FlashJoinParams *params, const FlashTileQuery *query,
			 const FlashProbeRound *plan, float score, FlashCell cell)
{
	float lag = (plan->top - score) * query->terms.scale;
	float gap = flash_margin_bound(plan->reach, params->between_chord, lag);

	return flash_least_key(&query->terms, gap, cell.min_norm, cell.max_norm) <= query->limit;
}

#endif /* FLASH_JOIN_TILE_QUERY_H */
