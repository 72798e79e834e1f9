/*
 * metric.c
 *	  Finds metrics and their functions, and checks balls.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_proc.h"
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

/* An index that has one metric of a group can bound the others too. */
typedef enum Group
{
	BY_ANGLE,
	BY_OVERLAP,
	BY_COORDINATES,
	BY_VECTORS
} Group;

/* How SQL knows each metric. */
static const struct
{
	const char *name;
	int16 strategy; /* of its operator */
	Group group;
	const char *pgvector_symbol; /* of its function for the type bit */
} metrics[] = {
	[FLASH_L2] = {"l2", 1, BY_ANGLE},
	[FLASH_COSINE] = {"cosine", 2, BY_ANGLE},
	[FLASH_INNER_PRODUCT] = {"ip", 3, BY_ANGLE},
	[FLASH_JACCARD] = {"jaccard", 4, BY_OVERLAP, "jaccard_distance"},
	[FLASH_CONTAINMENT] = {"containment", 6, BY_OVERLAP},
	[FLASH_HAMMING] = {"hamming", 7, BY_OVERLAP, "hamming_distance"},
	[FLASH_L1] = {"l1", 8, BY_COORDINATES},
	[FLASH_MAXSIM] = {"maxsim", 9, BY_VECTORS},
};

const FlashMetric flash_preferred_metrics[FLASH_LAST_METRIC + 1] = {
	FLASH_COSINE,  FLASH_L2,	  FLASH_INNER_PRODUCT, FLASH_L1,
	FLASH_HAMMING, FLASH_JACCARD, FLASH_CONTAINMENT,   FLASH_MAXSIM};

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

/* The right operand of MaxSim is a domain over the type; see sql/flash_pgvector--1.0--1.1.sql. */
static Oid
family_operator(Oid family, Oid type, FlashMetric metric)
{
	Oid opno = get_opfamily_member(family, type, type, metrics[metric].strategy);
	CatCList *members;

	if (OidIsValid(opno) || metric != FLASH_MAXSIM)
		return opno;

	members = SearchSysCacheList2(AMOPSTRATEGY, ObjectIdGetDatum(family), ObjectIdGetDatum(type));
	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amop member = (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (member->amopstrategy == metrics[metric].strategy)
			opno = member->amopopr;
	}
	ReleaseCatCacheList(members);
	return opno;
}

Oid
flash_metric_operator(Relation index, FlashMetric metric)
{
	return family_operator(index->rd_opfamily[0], index->rd_opcintype[0], metric);
}

bool
flash_family_serves(Oid family, FlashMetric metric)
{
	CatCList *members = SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(family));
	bool serves = false;

	for (int i = 0; i < members->n_members && !serves; i++)
	{
		Form_pg_amop member = (Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);
		FlashMetric own = flash_strategy_metric(member->amopstrategy);

		serves = own != 0 && metrics[own].group == metrics[metric].group;
	}
	ReleaseCatCacheList(members);
	return serves;
}

static bool
has_text(HeapTuple function, AttrNumber column, const char *wanted)
{
	bool isnull;
	Datum datum = SysCacheGetAttr(PROCOID, function, column, &isnull);
	const char *own = isnull ? "" : TextDatumGetCString(datum);
	const char *last_slash = last_dir_separator(own);

	return strcmp(last_slash != NULL ? last_slash + 1 : own, wanted) == 0;
}

/*
 * pgvector's operators for the type bit give the same results as flash's for bit varying.  They are
 * no members of the families, because pgvector may be installed later, or without flash_pgvector.
 * So they are known by their C functions, which only a superuser can declare.
 */
static Oid
equivalent_of_pgvector(Oid opno, Oid family)
{
	Oid equivalent = InvalidOid;
	HeapTuple function;
	Oid left;
	Oid right;

	op_input_types(opno, &left, &right);
	if (left != BITOID || right != BITOID)
		return InvalidOid;

	function = SearchSysCache1(PROCOID, ObjectIdGetDatum(get_opcode(opno)));
	if (!HeapTupleIsValid(function))
		return InvalidOid;
	for (FlashMetric metric = FLASH_L2; metric <= FLASH_LAST_METRIC; metric++)
		if (metrics[metric].pgvector_symbol != NULL &&
			has_text(function, Anum_pg_proc_probin, "vector") &&
			has_text(function, Anum_pg_proc_prosrc, metrics[metric].pgvector_symbol))
			equivalent = family_operator(family, VARBITOID, metric);
	ReleaseSysCache(function);
	return equivalent;
}

Oid
flash_family_distance(Oid opno, Oid family)
{
	Oid commutator;

	if (OidIsValid(get_op_opfamily_sortfamily(opno, family)))
		return opno;
	commutator = get_commutator(opno);
	if (OidIsValid(get_op_opfamily_sortfamily(commutator, family)))
		return commutator;
	return equivalent_of_pgvector(opno, family);
}

FlashMetric
flash_default_metric(Relation index)
{
	for (const FlashMetric *metric = flash_preferred_metrics; *metric != 0; metric++)
		if (OidIsValid(flash_metric_operator(index, *metric)))
			return *metric;
	elog(ERROR, "index \"%s\" has no distance operator", RelationGetRelationName(index));
}

FlashMetric
flash_type_default_metric(Oid type)
{
	return type == VARBITOID ? FLASH_HAMMING : FLASH_COSINE;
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
			opno = family_operator(class->opcfamily, type, metric);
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
	if (radius < 0 && !flash_is_signed_metric(metric))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_distance must be at least 0 for metric \"%s\", not %s",
					   flash_metric_name(metric), float8out_internal(radius)));
}

FlashMetric
flash_read_metric(Datum datum, Oid type)
{
	char *name = TextDatumGetCString(datum);
	FlashMetric metric = strcmp(name, FLASH_DEFAULT_METRIC) == 0 ? flash_type_default_metric(type)
																 : flash_metric_named(name);

	if (metric == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized metric \"%s\"", name),
				errhint("Vectors have \"cosine\", \"l2\", \"ip\" and \"l1\", sets have \"jaccard\" "
						"and \"containment\", bit vectors have \"hamming\" and \"jaccard\", and "
						"multi-vector rows have \"maxsim\"."));
	pfree(name);
	return metric;
}

FlashBall
flash_make_ball(Oid type, Datum query, double radius, Datum metric)
{
	FlashBall ball = {query, radius, flash_read_metric(metric, type)};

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
	return (query_type == type || (query_type == BITOID && type == VARBITOID) ||
			flash_sets_are_comparable(query_type, type)) &&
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
	*ball = flash_make_ball(type, values[0], DatumGetFloat8(values[1]), values[2]);
	return true;
}
