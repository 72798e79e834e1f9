/*
 * cloud.c
 *	  Makes the unit tests' vectors, and indexes them as the server would.
 */
#include "support/cloud.h"

#include <string.h>

#include "core/quantize/dense.h"
#include "core/util/host.h"
#include "core/values/distance.h"
#include "support/unit.h"

const FlashResources cloud_resources = {.threads = 1, .memory = (size_t) 64 << 20};

static void
normalise(float *x, uint32_t dimensions)
{
	double norm = sqrt(flash_dense_dot(x, x, (int) dimensions));

	for (uint32_t i = 0; i < dimensions; i++)
		x[i] = (float) (x[i] / norm);
}

void
cloud_direction(float *x, uint32_t dimensions)
{
	for (uint32_t i = 0; i < dimensions; i++)
		x[i] = (float) unit_normal();
	normalise(x, dimensions);
}

void
cloud_neighbour(const float *x, uint32_t dimensions, double angle, float *result)
{
	double square = flash_dense_dot(x, x, (int) dimensions);
	double forward = cos(angle);
	double sideways = sin(angle) * sqrt(square);
	double along;

	cloud_direction(result, dimensions);
	along = flash_dense_dot(x, result, (int) dimensions) / square;
	for (uint32_t i = 0; i < dimensions; i++)
		result[i] = (float) (result[i] - along * x[i]);
	normalise(result, dimensions);
	for (uint32_t i = 0; i < dimensions; i++)
		result[i] = (float) (forward * x[i] + sideways * result[i]);
}

Cloud
cloud_create(uint32_t rows, uint32_t dimensions, uint32_t group, double angle)
{
	Cloud cloud = {.shape = {FLASH_DENSE, dimensions, unit_random()}, .rows = rows};
	float centre[FLASH_MAX_WIDTH];

	cloud.vectors = flash_alloc(sizeof(float) * rows * dimensions);
	for (uint32_t row = 0; row < rows; row++)
	{
		if (row % group == 0)
			cloud_direction(centre, dimensions);
		if (angle > 0)
			cloud_neighbour(centre, dimensions, angle, cloud_row(&cloud, row));
		else
			memcpy(cloud_row(&cloud, row), centre, dimensions * sizeof(float));
	}
	return cloud;
}

void
cloud_free(Cloud *cloud)
{
	flash_free(cloud->vectors);
	if (cloud->segment.header)
		flash_free(cloud->segment.header);
}

void
cloud_index(Cloud *cloud, FlashTableOptions options)
{
	FlashSegmentOptions segment_options = {cloud->shape, options,
										   FLASH_MAX(cloud->buckets, FLASH_BUCKETS_LSH)};
	FlashSegmentHeader header = flash_segment_header(&segment_options, cloud->rows);
	size_t size = flash_segment_layout(&header).size;
	void *memory = memset(flash_alloc(size), 0, size);

	if (cloud->segment.header)
		flash_free(cloud->segment.header);
	memcpy(memory, &header, sizeof(header));
	CHECK(flash_segment_open(&cloud->segment, memory, size));

	for (uint32_t row = 0; row < cloud->rows; row++)
	{
		FlashValue value = {.count = cloud->shape.dimensions, .numbers = cloud_row(cloud, row)};

		flash_segment_row(&cloud->segment, row)->slot = row;
		flash_hash(&cloud->shape, &value, flash_segment_hash(&cloud->segment, row));
	}
	flash_segment_derive(&cloud->segment, cloud->resources ? cloud->resources : &cloud_resources);
}

FlashQuery
cloud_query(const Cloud *cloud, const float *x, FlashMetric metric, double recall)
{
	FlashValue value = {.count = cloud->shape.dimensions, .numbers = x};
	FlashQuery query;

	flash_query_prepare(&query, &cloud->shape, &value, metric, recall);
	return query;
}

double
cloud_distance(const Cloud *cloud, uint32_t row, const float *x, FlashMetric metric)
{
	int dimensions = (int) cloud->shape.dimensions;

	if (metric == FLASH_L2)
		return flash_dense_l2(cloud_row(cloud, row), x, dimensions);
	if (metric == FLASH_COSINE)
		return flash_dense_cosine(cloud_row(cloud, row), x, dimensions);
	return -flash_dense_dot(cloud_row(cloud, row), x, dimensions);
}
