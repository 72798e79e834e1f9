/*
 * options.c
 *	  Defines the index options, and checks them against the index that they are given to.
 */
#include "postgres.h"

#include <limits.h>

#include "access/amapi.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "commands/defrem.h"
#include "common/pg_prng.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "core/lsh/tables.h"
#include "core/quantize/family.h"
#include "pg/common/settings.h"
#include "pg/storage/options.h"
#include "pg/types/column.h"
#include "pg/types/filter_key.h"

#define PARSED(name, type)                                                                         \
	{                                                                                              \
#name, type, offsetof(FlashOptions, name)                                                  \
	}

static const relopt_parse_elt parsed[] = {
	PARSED(buckets, RELOPT_TYPE_ENUM),
	PARSED(tables, RELOPT_TYPE_INT),
	PARSED(hashes_per_table, RELOPT_TYPE_INT),
	PARSED(bucket_bits, RELOPT_TYPE_INT),
	PARSED(reservoir_size, RELOPT_TYPE_INT),
	PARSED(insert_probes, RELOPT_TYPE_INT),
	PARSED(dimensions, RELOPT_TYPE_INT),
	PARSED(seed, RELOPT_TYPE_INT),
	PARSED(reservoir_fraction, RELOPT_TYPE_REAL),
	PARSED(recall, RELOPT_TYPE_REAL),
	PARSED(m, RELOPT_TYPE_INT),
	PARSED(ef_construction, RELOPT_TYPE_INT),
	PARSED(lists, RELOPT_TYPE_INT),
};

static relopt_enum_elt_def bucket_kinds[] = {
	{"auto", FLASH_BUCKETS_AUTO},
	{"lsh", FLASH_BUCKETS_LSH},
	{"learned", FLASH_BUCKETS_LEARNED},
	{"inverted", FLASH_BUCKETS_INVERTED},
	{NULL, 0},
};

static const FlashOptions no_options;

static relopt_kind kind;

static void
define_count(const char *name, const char *description, int most)
{
	add_int_reloption(kind, name, description, 0, 1, most, AccessExclusiveLock);
}

static void
define_ignored(const char *name)
{
	add_int_reloption(kind, name, "Ignored, for compatibility with pgvector", 0, 1, INT_MAX,
					  ShareUpdateExclusiveLock);
}

void
flash_define_options(void)
{
	kind = add_reloption_kind();
	add_enum_reloption(
		kind, "buckets", "How candidates are picked", bucket_kinds, FLASH_BUCKETS_AUTO,
		"Valid values are \"auto\", \"lsh\", \"learned\", and \"inverted\".", AccessExclusiveLock);
	define_count("tables", "Number of hash tables", FLASH_MAX_TABLES);
	define_count("hashes_per_table", "Hashes in a table's key", FLASH_KEY_BITS);
	define_count("bucket_bits", "Base-2 logarithm of a table's buckets", FLASH_MAX_BUCKET_BITS);
	define_count("reservoir_size", "Most rows that a bucket keeps", FLASH_MAX_RESERVOIR_SIZE);
	define_count("insert_probes", "Buckets of a table that a row is filed under",
				 FLASH_MAX_INSERT_PROBES);
	define_count("dimensions", "Dimensions that every vector must have", INT_MAX);
	add_int_reloption(kind, "seed", "Seed of the hash functions", 0, 0, INT_MAX,
					  AccessExclusiveLock);
	add_real_reloption(kind, "reservoir_fraction", "Reservoirs for each bucket", 0, 0.001, 1,
					   AccessExclusiveLock);
	add_real_reloption(kind, "recall", "Recall wherever flash.recall is not set", 0,
					   FLASH_MIN_RECALL, 1, ShareUpdateExclusiveLock);
	define_ignored("m");
	define_ignored("ef_construction");
	define_ignored("lists");
}

bytea *
flash_parse_options(Datum reloptions, bool validate)
{
	return build_reloptions(reloptions, validate, kind, sizeof(FlashOptions), parsed,
							lengthof(parsed));
}

const FlashOptions *
flash_options(Relation index)
{
	return index->rd_options ? (const FlashOptions *) index->rd_options : &no_options;
}

static void
check_most(const char *name, int value, int most, const char *what)
{
	if (value > most)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("value %d out of bounds for option \"%s\"", value, name),
				errdetail("Valid values for %s are between \"1\" and \"%d\".", what, most));
}

static FlashTableOptions
table_options(const FlashOptions *options)
{
	return (FlashTableOptions){options->tables,		   options->hashes_per_table,
							   options->bucket_bits,   options->reservoir_size,
							   options->insert_probes, (float) options->reservoir_fraction};
}

void
flash_check_options(const FlashOptions *options, const FlashColumnType *type)
{
	const FlashFamily *family = flash_family(&(FlashShape){type->kind});
	FlashTableOptions tables = table_options(options);

	if (options->buckets == FLASH_BUCKETS_LEARNED &&
		!flash_kind_has_buckets(type->kind, options->buckets))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("learned buckets are not for %s", family->name));
	if (options->buckets == FLASH_BUCKETS_INVERTED &&
		!flash_kind_has_buckets(type->kind, options->buckets))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("inverted lists are only for sparse vectors and sets"));
	if ((options->buckets == FLASH_BUCKETS_LSH || flash_has_table_options(&tables)) &&
		(type->has_roots || !flash_kind_has_buckets(type->kind, FLASH_BUCKETS_LSH)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("LSH tables and their options are not for %s",
					   type->has_roots ? flash_scalar_family.name : family->name));
	check_most("hashes_per_table", options->hashes_per_table,
			   FLASH_KEY_BITS / (int) family->hash_bits, family->name);
	if (options->dimensions != 0 && family->has_fixed_dimensions)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"dimensions\" does not apply to %s", family->name));
	check_most("dimensions", options->dimensions, (int) family->max_dimensions, family->name);
}

void
flash_report_ignored_options(const FlashOptions *before, const FlashOptions *after)
{
	const struct
	{
		const char *name;
		int before;
		int after;
	} ignored[] = {
		{"m", before->m, after->m},
		{"ef_construction", before->ef_construction, after->ef_construction},
		{"lists", before->lists, after->lists},
	};
	StringInfoData names;
	int count = 0;

	initStringInfo(&names);
	for (size_t i = 0; i < lengthof(ignored); i++)
		if (ignored[i].after != 0 && ignored[i].after != ignored[i].before)
			appendStringInfo(&names, "%s\"%s\"", count++ > 0 ? ", " : "", ignored[i].name);

	if (count > 0)
		ereport(NOTICE,
				errmsg_plural("option %s has no effect on a flash index",
							  "options %s have no effect on a flash index", count, names.data),
				errhint("A flash index sizes itself. To trade speed for recall, set flash.recall "
						"or the option \"recall\"."));
	pfree(names.data);
}

/* Under buckets = auto, setting any option of the tables asks for tables. */
static bool
starts_with_lists(const FlashMeta *meta)
{
	if (meta->buckets != FLASH_BUCKETS_AUTO)
		return meta->buckets == FLASH_BUCKETS_INVERTED;
	return flash_is_listable_kind(meta->shape.kind) && !flash_has_table_options(&meta->tables);
}

FlashMeta
flash_initial_meta(Relation index)
{
	const FlashColumnType *type = flash_column_type(index);
	const FlashOptions *options = flash_options(index);
	FlashMeta meta = {
		.magic = FLASH_MAGIC,
		.version = FLASH_HASH_FORMAT,
		.build_id = pg_prng_uint64(&pg_global_prng_state),
		.shape = {type->kind, options->dimensions, options->seed},
		.tables = table_options(options),
		.buckets = type->has_roots ? FLASH_BUCKETS_INVERTED : options->buckets,
		.blocks = FLASH_META_BLOCK + 1,
		.columns = flash_count_filter_columns(index),
	};

	flash_check_options(options, type);
	if (starts_with_lists(&meta) || flash_hashes_are_features(&meta.shape))
	{
		meta.version = FLASH_FEATURES_FORMAT;
		meta.shape = flash_features_shape(meta.shape);
		meta.keeps_features = true;
	}
	return meta;
}

double
flash_index_recall(Relation index)
{
	return flash_recall_in_force(flash_options(index)->recall);
}

bool
flash_is_index(Relation relation)
{
	return relation->rd_indam != NULL && relation->rd_indam->amoptions == flash_parse_options;
}

bool
flash_oid_is_index(Oid relation)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Oid method;

	if (!HeapTupleIsValid(tuple))
		return false;
	method = ((Form_pg_class) GETSTRUCT(tuple))->relam;
	ReleaseSysCache(tuple);
	return OidIsValid(method) && method == get_index_am_oid("flash", true);
}
