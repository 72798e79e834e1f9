/*
 * metric.c
 *	  Finds metrics and their functions, and checks balls.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "pg/common/trim.h"
#include "pg/types/metric.h"
#include "pg/types/set.h"

#define BALL_FIELDS 3

/* How SQL knows each metric. */
static const struct
{
	const char *name;
	int16 strategy; /* of its operator */
} metrics[] = {
	[FLASH_L2] = {"l2", 1},
	[FLASH_COSINE] = {"cosine", 2},
	[FLASH_INNER_PRODUCT] = {"ip", 3},
	[FLASH_JACCARD] = {"jaccard", 4},
	[FLASH_CONTAINMENT] = {"containment", 6},
};

static_assert(lengthof(metrics) == FLASH_LAST_METRIC + 1, "every metric needs an entry");

const char *
flash_metric_name(FlashMetric metric)
{
	return metrics[metric].name;
}

FlashMetric
flash_strategy_metric(int strategy)
{
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_LAST_METRIC; metric++)
		if (metrics[metric].strategy == strategy)
			return metric;
	return 0;
}

FlashMetric
flash_metric_named(const char *name)
{
	size_t length;

	name = flash_trim(name, &length);
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_LAST_METRIC; metric++)
		if (strlen(flash_metric_name(metric)) == length &&
			pg_strncasecmp(name, flash_metric_name(metric), length) == 0)
			return metric;
	return 0;
}

Oid
flash_metric_operator(Relation index, FlashMetric metric)
{
	Oid type = index->rd_opcintype[0];

	return get_opfamily_member(index->rd_opfamily[0], type, type, metrics[metric].strategy);
}

Oid
flash_family_distance(Oid opno, Oid family)
{
	if (!OidIsValid(get_op_opfamily_sortfamily(opno, family)))
		opno = get_commutator(opno);
	return OidIsValid(get_op_opfamily_sortfamily(opno, family)) ? opno : InvalidOid;
}

FlashMetric
flash_default_metric(Relation index)
{
	if (OidIsValid(flash_metric_operator(index, FLASH_COSINE)))
		return FLASH_COSINE;
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_LAST_METRIC; metric++)
		if (OidIsValid(flash_metric_operator(index, metric)))
			return metric;
	elog(ERROR, "index \"%s\" has no distance operator", RelationGetRelationName(index));
}

/* A type may have an operator class for each metric, and no default one. */
Oid
flash_distance_operator(Oid type, FlashMetric metric)
{
	CatCList *classes =
		SearchSysCacheList1(CLAAMNAMENSP, ObjectIdGetDatum(get_index_am_oid("flash", false)));
	Oid opno = InvalidOid;

	for (int i = 0; i < classes->n_members && !OidIsValid(opno); i++)
	{
		Form_pg_opclass class = (Form_pg_opclass) GETSTRUCT(&classes->members[i]->tuple);

		if (class->opcintype == type)
			opno = get_opfamily_member(class->opcfamily, type, type, metrics[metric].strategy);
	}
	ReleaseCatCacheList(classes);
	return opno;
}

Oid
flash_distance_function(Oid type, FlashMetric metric)
{
	Oid opno = flash_distance_operator(type, metric);

	if (!OidIsValid(opno))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("type %s has no metric \"%s\"", format_type_be(type),
					   flash_metric_name(metric)));
	return get_opcode(opno);
}

void
flash_check_radius(double radius, FlashMetric metric)
{
	if (isnan(radius))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_distance must not be NaN"));
	if (radius < 0 && metric != FLASH_INNER_PRODUCT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_distance must be at least 0 for metric \"%s\", not %s",
					   flash_metric_name(metric), float8out_internal(radius)));
}

FlashMetric
flash_read_metric(Datum datum)
{
	char *name = TextDatumGetCString(datum);
	FlashMetric metric =
		strcmp(name, FLASH_DEFAULT_METRIC) == 0 ? FLASH_COSINE : flash_metric_named(name);

	if (metric == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized metric \"%s\"", name),
				errhint("Vectors have \"cosine\", \"l2\" and \"ip\", and sets have \"jaccard\" "
						"and \"containment\"."));
	pfree(name);
	return metric;
}

FlashBall
flash_make_ball(Datum query, double radius, Datum metric)
{
	FlashBall ball = {query, radius, flash_read_metric(metric)};

	flash_check_radius(radius, ball.metric);
	return ball;
}

static bool
describes_ball(TupleDesc description, Oid type)
{
	Oid query_type;

	if (description->natts != BALL_FIELDS)
		return false;
	query_type = TupleDescAttr(description, 0)->atttypid;
	return (query_type == type || flash_sets_are_comparable(query_type, type)) &&
		   TupleDescAttr(description, 1)->atttypid == FLOAT8OID &&
		   TupleDescAttr(description, 2)->atttypid == TEXTOID;
}

bool
flash_read_ball(Oid type, Datum record, FlashBall *ball)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(record);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc description =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	Datum values[BALL_FIELDS];
	bool nulls[BALL_FIELDS];

	if (!describes_ball(description, type))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("right operand of <@> must be a row of %s, double precision and text",
					   format_type_be(type)),
				errhint("Call flash_within() instead."));
	heap_deform_tuple(&tuple, description, values, nulls);
	ReleaseTupleDesc(description);

	if (nulls[0] || nulls[1] || nulls[2])
		return false;
	*ball = flash_make_ball(values[0], DatumGetFloat8(values[1]), values[2]);
	return true;
}
