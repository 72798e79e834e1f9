/*
 * cluster.c
 *	  flash_cluster() and flash_centroids(): the k-means clusters of a table's dense vectors.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "core/util/host.h"
#include "pg/functions/join_call.h"
#include "pg/join/clusters.h"

#define ARG_CLUSTERS 1

PG_FUNCTION_INFO_V1(flash_cluster);
PG_FUNCTION_INFO_V1(flash_centroids);

static uint32
cluster_count(FunctionCallInfo fcinfo)
{
	int count = PG_GETARG_INT32(ARG_CLUSTERS);

	if (PG_ARGISNULL(ARG_CLUSTERS))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("clusters must not be NULL"));
	if (count < 1 || count > FLASH_MAX_CLUSTERS)
		ereport(
			ERROR,
			errcode(count < 1 ? ERRCODE_INVALID_PARAMETER_VALUE : ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("clusters must be between 1 and %d, not %d", FLASH_MAX_CLUSTERS, count));
	return count;
}

static void
check_target(const FlashTarget *target)
{
	if (!flash_is_dense_kind(target->column->kind) && target->metric != FLASH_L1)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("index \"%s\" is not on dense vectors", get_rel_name(target->index)),
				errdetail("Only dense vectors can be clustered by k-means."),
				errhint("Call flash_duplicates to group other values by their distance."));
	if (target->metric != FLASH_COSINE && target->metric != FLASH_L2)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("vectors cannot be clustered by metric \"%s\"",
					   flash_metric_name(target->metric)),
				errhint("Use the metric \"cosine\" or \"l2\", with an index that has it."));
}

static FlashCentroids
find_centroids(FlashCall *call)
{
	uint32 count = cluster_count(call->fcinfo);
	FlashStatement *rows;

	check_target(&call->target);
	rows = flash_call_select(call, call->filter_sql);
	return flash_find_centroids(flash_call_join_input(call, rows, rows), count);
}

static void
list_rows(FlashCall *call)
{
	FlashCentroids centroids = find_centroids(call);
	const FlashRowset *rowset = call->input->rowset;
	uint32 *cells = flash_alloc(rowset->count * sizeof(uint32));
	double *distances = flash_alloc(rowset->count * sizeof(double));

	flash_assign_clusters(call->input, &centroids, cells, distances);
	for (uint32 row = 0; row < rowset->count; row++)
		if (cells[row] != FLASH_NO_CELL)
			flash_call_return(call, rowset->keys[row],
							  (NullableDatum){Int32GetDatum((int32) cells[row] + 1)},
							  distances[row], 0);
}

Datum
flash_cluster(PG_FUNCTION_ARGS)
{
	static const FlashSignature signature = {
		.name = "flash_cluster", .metric = -3, .key = -2, .filter = -1, .key_is_first = true};

	return flash_call(fcinfo, &signature, list_rows);
}

static void
list_centroids(FlashCall *call)
{
	FlashCentroids centroids = find_centroids(call);
	int dimensions = (int) centroids.clusters.shape.dimensions;
	Datum *elements = palloc(dimensions * sizeof(Datum));

	for (uint32 cell = 0; cell < centroids.clusters.count; cell++)
	{
		ArrayType *array;

		for (int i = 0; i < dimensions; i++)
			elements[i] = Float4GetDatum(centroids.vectors[(size_t) cell * dimensions + i]);
		array = construct_array(elements, dimensions, FLOAT4OID, sizeof(float), true, TYPALIGN_INT);
		flash_call_return(call, (NullableDatum){Int32GetDatum((int32) cell + 1)},
						  (NullableDatum){PointerGetDatum(array)}, 0, 0);
		pfree(array);
	}
}

Datum
flash_centroids(PG_FUNCTION_ARGS)
{
	static const FlashSignature signature = {.name = "flash_centroids", .metric = -2, .filter = -1};

	return flash_call(fcinfo, &signature, list_centroids);
}
