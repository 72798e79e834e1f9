/*
 * cloud.h
 *	  Dense vectors at chosen angles, kept beside their segment so that true distances are known.
 */
#ifndef FLASH_TEST_CLOUD_H
#define FLASH_TEST_CLOUD_H

#include "core/build/derive.h"

typedef struct Cloud
{
	FlashShape shape;
	uint32_t rows;
	float *vectors;
	FlashSegment segment;			 /* set by cloud_index() */
	FlashBuckets buckets;			 /* LSH tables unless set */
	const FlashResources *resources; /* for cloud_index(); cloud_resources unless set */
} Cloud;

/* One thread, and no device. */
extern const FlashResources cloud_resources;

/* A direction, each as likely as any other. */
extern void cloud_direction(float *x, uint32_t dimensions);

/* A vector as long as x, at this angle from it.  Needs two dimensions or more. */
extern void cloud_neighbour(const float *x, uint32_t dimensions, double angle, float *result);

/* Unit vectors in groups of consecutive rows, each at an angle from its group's centre. */
extern Cloud cloud_create(uint32_t rows, uint32_t dimensions, uint32_t group, double angle);
extern void cloud_free(Cloud *cloud);

/* Makes the segment, in place of any that there was.  A row's slot is its number. */
extern void cloud_index(Cloud *cloud, FlashTableOptions options);

extern FlashQuery cloud_query(const Cloud *cloud, const float *x, FlashMetric metric,
							  double recall);
extern double cloud_distance(const Cloud *cloud, uint32_t row, const float *x, FlashMetric metric);

static inline float *
cloud_row(const Cloud *cloud, size_t row)
{
	return cloud->vectors + row * cloud->shape.dimensions;
}

#endif /* FLASH_TEST_CLOUD_H */
