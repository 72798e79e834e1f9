/*
 * maxsim.c
 *	  Multiplies every vector of a query with every vector of a row.
 */
#include "core/values/maxsim.h"

#include "core/values/distance.h"

double
flash_greatest_product(const FlashExact *row, const float *vector)
{
	double greatest = -INFINITY;

	for (size_t start = 0; start < row->count; start += row->dimensions)
	{
		double product = flash_dense_dot(row->numbers + start, vector, (int) row->dimensions);

		greatest = FLASH_MAX(greatest, product);
	}
	return greatest;
}

double
flash_maxsim_distance(const FlashExact *row, const FlashExact *query)
{
	double distance = 0;

	for (size_t start = 0; start < query->count; start += query->dimensions)
		distance -= flash_greatest_product(row, query->numbers + start);
	return distance;
}
