/*
 * assign.h
 *	  The assign stage of k-means: finds the nearest centroid for each row.
 */
#ifndef FLASH_IVF_ASSIGN_H
#define FLASH_IVF_ASSIGN_H

#include "core/structure/request.h"

/* In the terms' unit, a longer row is scored as if it had this norm. */
#define FLASH_MAX_ROW_NORM 1048576

/*
 * With these terms, a row x goes to the centroid c that has the greatest x . c + bias.  That is the
 * nearest by Euclidean distance if each bias is -|c|^2 / 2, and the pack's scales include |c|.
 */
typedef struct FlashAssignTerms
{
	float inverse_unit; /* the rows' stored norms are multiplied by this; 0 makes them all 1 */
	float *biases;		/* one for each direction; none is -0, and at least one is finite */
} FlashAssignTerms;

struct FlashAssignment
{
	const FlashSegment *segment; /* only its rows need be there */
	FlashPack pack;
	uint32_t count;
	const uint32_t *rows; /* NULL for all, in their order */
	uint32_t *cells;	  /* receives each row's nearest centroid, or the first of those that tie */

	/* If there are terms, each row also gets its margin: its best score minus the next best. */
	const FlashAssignTerms *terms;
	float *margins;
};

extern void flash_assign(const FlashAssignment *assignment, const FlashResources *resources);

/* The same for several, which need not each be large enough to keep the threads busy. */
#define FLASH_MAX_ASSIGNMENTS 64
extern void flash_assign_several(const FlashAssignment *assignments, size_t count,
								 const FlashResources *resources);

/*
 * Lists the rows of a finished assignment cell by cell, and otherwise in the order that they had.
 * 'starts' receives where each cell begins in the list, and where the last one ends.
 */
extern void flash_list_by_cell(const FlashAssignment *assignment, uint32_t *starts, uint32_t *list);

/* What a code's levels are multiplied by to give its row.  kernels/ivf/assign.cl has the same. */
static inline float
flash_row_factor(const FlashHash *hash, float inverse_unit)
{
	float norm = inverse_unit > 0 ? hash->norm * inverse_unit : 1;

	return hash->scale * FLASH_MIN(norm, FLASH_MAX_ROW_NORM);
}

static inline uint32_t
flash_assigned_row(const FlashAssignment *assignment, size_t n)
{
	return assignment->rows ? assignment->rows[n] : (uint32_t) n;
}

#endif /* FLASH_IVF_ASSIGN_H */
