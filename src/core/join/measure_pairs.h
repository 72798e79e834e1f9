/*
 * measure_pairs.h
 *	  The exact distances of many pairs of values, from their features.
 */
#ifndef FLASH_JOIN_MEASURE_PAIRS_H
#define FLASH_JOIN_MEASURE_PAIRS_H

#include "core/structure/request.h"

typedef struct FlashFeaturePair
{
	const FlashFeatures *query;
	const FlashFeatures *row;
} FlashFeaturePair;

typedef struct FlashFeaturePairs
{
	FlashShape shape; /* with or without inverted lists */
	FlashMetric metric;
	size_t count;
	const FlashFeaturePair *pairs; /* it is fastest if those with one query are consecutive */
	double *distances;			   /* receives the flash_exact_distance() of each */
} FlashFeaturePairs;

extern void flash_measure_pairs(const FlashFeaturePairs *batch, const FlashResources *resources);

#endif /* FLASH_JOIN_MEASURE_PAIRS_H */
