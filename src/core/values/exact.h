/*
 * exact.h
 *	  The operators' own distances, between values of any kind that need no preparing.
 *
 * The results have the same bits as those of the other headers here.  All of this may run on a
 * thread.
 */
#ifndef FLASH_VALUES_EXACT_H
#define FLASH_VALUES_EXACT_H

#include "core/quantize/query.h"

/*
 * A dense vector has only numbers, a set has only keys, and a sparse vector has both.  The keys of
 * a bit vector are its bytes.  The numbers of a multi-vector row are those of its vectors, end to
 * end.
 */
typedef struct FlashExact
{
	uint32_t count;
	uint32_t key_size; /* that of uint8_t, int32_t or int64_t; 0 if there are no keys */
	const void *keys;  /* ascending; signed in a set, and unsigned in a sparse vector */
	const float *numbers;
	double squares;		 /* of a sparse vector, as in FlashSparse */
	uint32_t dimensions; /* of each vector of a multi-vector row */
} FlashExact;

/*
 * The values are of one type, and vectors have the same dimensions.  For a metric that is not
 * symmetric, 'a' is the row and 'b' is the query.
 */
extern double flash_exact_distance(FlashMetric metric, const FlashExact *a, const FlashExact *b);

static inline double
flash_jaccard_distance(uint32_t a_count, uint32_t b_count, uint32_t in_both)
{
	uint32_t in_either = a_count + b_count - in_both;

	return in_either == 0 ? 0 : (double) (in_either - in_both) / in_either;
}

/* Every row contains all of an empty query. */
static inline double
flash_containment_distance(uint32_t query_count, uint32_t in_both)
{
	return query_count == 0 ? 0 : (double) (query_count - in_both) / query_count;
}

#endif /* FLASH_VALUES_EXACT_H */
