/*
 * options.c
 *	  Defines the index options, and checks them against the index that they are given to.
 *
 * Zero stands for an option that was not given.
 */
#include "postgres.h"

#include <limits.h>

#include "access/genam.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/objectaccess.h"
#include "commands/defrem.h"
#include "common/pg_prng.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "core/quantize/dense.h"
#include "pg/storage/options.h"
#include "pg/common/settings.h"
#include "pg/storage/dimensions.h"
#include "pg/types/column.h"

typedef struct Options
{
	int32 vl_len_;
	int buckets;
	int tables;
	int hashes_per_table;
	int bucket_bits;
	int reservoir_size;
	int insert_probes;
	int dimensions;
	int seed;
	double reservoir_fraction;
	double recall;
} Options;

#define PARSED(name, type)                                                                         \
	{                                                                                              \
#name, type, offsetof(Options, name)                                                       \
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
};

static relopt_enum_elt_def bucket_kinds[] = {
	{"auto", FLASH_BUCKETS_AUTO},
	{"lsh", FLASH_BUCKETS_LSH},
	{"learned", FLASH_BUCKETS_LEARNED},
	{NULL, 0},
};

/* Options that come along when a statement for one of pgvector's indexes is changed to flash. */
static const struct
{
	const char *name;
	const char *method;
} foreign_options[] = {{"m", "hnsw"}, {"ef_construction", "hnsw"}, {"lists", "ivfflat"}};

static const Options no_options;

static relopt_kind kind;
static object_access_hook_type previous_object_access_hook;

static void check_altered_object(ObjectAccessType access, Oid class, Oid object, int subobject,
								 void *argument);

static void
define_count(const char *name, const char *description, int most)
{
	add_int_reloption(kind, name, description, 0, 1, most, AccessExclusiveLock);
}

void
flash_define_options(void)
{
	kind = add_reloption_kind();
	add_enum_reloption(kind, "buckets", "How candidates are picked", bucket_kinds,
					   FLASH_BUCKETS_AUTO, "Valid values are \"auto\", \"lsh\", and \"learned\".",
					   AccessExclusiveLock);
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

	previous_object_access_hook = object_access_hook;
	object_access_hook = check_altered_object;
}

static void
refuse_foreign_options(Datum reloptions)
{
	ListCell *cell;

	foreach (cell, untransformRelOptions(reloptions))
		for (size_t i = 0; i < lengthof(foreign_options); i++)
			if (strcmp(lfirst_node(DefElem, cell)->defname, foreign_options[i].name) == 0)
				ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"%s\" is for %s indexes, not for flash",
							   foreign_options[i].name, foreign_options[i].method),
						errhint("Leave it out: a flash index sizes itself. To trade speed for "
								"recall, set flash.recall or the option \"recall\"."));
}

bytea *
flash_parse_options(Datum reloptions, bool validate)
{
	if (validate)
		refuse_foreign_options(reloptions);
	return build_reloptions(reloptions, validate, kind, sizeof(Options), parsed, lengthof(parsed));
}

static const Options *
options_of(Relation index)
{
	return index->rd_options ? (const Options *) index->rd_options : &no_options;
}

static void
check_most(const char *name, int value, int most, const char *what)
{
	if (value > most)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("value %d out of bounds for option \"%s\"", value, name),
				errdetail("Valid values for %s are between \"1\" and \"%d\".", what, most));
}

/* The limits that depend on the column, which is not known when the options are parsed. */
static void
check_options(const Options *options, FlashKind column_kind)
{
	if (column_kind == FLASH_DENSE)
		check_most("dimensions", options->dimensions, FLASH_MAX_WIDTH, "dense vectors");
	else if (options->buckets == FLASH_BUCKETS_LEARNED)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("learned buckets are only for dense vectors"));
	if (column_kind != FLASH_SET)
		return;

	check_most("hashes_per_table", options->hashes_per_table,
			   FLASH_KEY_BITS / (int) flash_set_family.hash_bits, "sets");
	if (options->dimensions != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"dimensions\" does not apply to sets"));
}

/* From the commit on, inserts hold their values to the option.  This holds the earlier rows. */
static void
check_new_dimensions(Relation index, uint32 dimensions)
{
	FlashMeta meta;

	/* ALTER INDEX chooses its lock before it loads this library, so it may have a weaker one. */
	LockRelation(index, AccessExclusiveLock);

	if (!index->rd_index->indisvalid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot set the dimensions of invalid index \"%s\"",
					   RelationGetRelationName(index)),
				errhint("Reset the option \"dimensions\" if it is set, and REINDEX first."));

	meta = flash_read_meta(index);
	if (meta.shape.dimensions != dimensions && flash_has_live_values(index, &meta))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot set the dimensions of index \"%s\" to %u, because its rows have %u",
					   RelationGetRelationName(index), dimensions, meta.shape.dimensions),
				errdetail("Deleted rows count until VACUUM removes them."));
}

/* The options in the version of the index's pg_class row that the current command has written. */
static const Options *
read_new_options(Oid index)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bytea *options;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(index));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, SnapshotSelf, 1, &key);
	tuple = systable_getnext(scan);
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "could not find tuple for index %u", index);
	options = extractRelOptions(tuple, RelationGetDescr(catalog), flash_parse_options);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return options ? (const Options *) options : &no_options;
}

/*
 * The relation cache still has the options from before the command.  Only those that it changes
 * are checked, so that whatever an index has can be reset.
 */
static void
check_altered_index(Oid oid)
{
	Relation index = index_open(oid, AccessShareLock);
	Options before = *options_of(index);
	Options changed = *read_new_options(oid);

	if (changed.buckets == before.buckets)
		changed.buckets = FLASH_BUCKETS_AUTO;
	if (changed.hashes_per_table == before.hashes_per_table)
		changed.hashes_per_table = 0;
	if (changed.dimensions == before.dimensions)
		changed.dimensions = 0;

	check_options(&changed, flash_column_type(index)->kind);
	if (changed.dimensions != 0)
		check_new_dimensions(index, changed.dimensions);
	index_close(index, NoLock);
}

static bool
is_flash_index(Oid relation)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Form_pg_class form;
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_class) GETSTRUCT(tuple);
	result = form->relkind == RELKIND_INDEX && form->relam == get_index_am_oid("flash", true);
	ReleaseSysCache(tuple);
	return result;
}

/*
 * Refuses an ALTER INDEX ... SET after which the index could not be built again.  An access method
 * is not told whose options it parses, but this hook is called once they are stored.  It is in
 * place by then even in a session's first command, because opening the index loads the library.
 */
static void
check_altered_object(ObjectAccessType access, Oid class, Oid object, int subobject, void *argument)
{
	if (previous_object_access_hook)
		previous_object_access_hook(access, class, object, subobject, argument);

	if (access == OAT_POST_ALTER && class == RelationRelationId && subobject == 0 &&
		is_flash_index(object))
		check_altered_index(object);
}

FlashMeta
flash_initial_meta(Relation index)
{
	FlashKind column_kind = flash_column_type(index)->kind;
	const Options *options = options_of(index);

	check_options(options, column_kind);
	return (FlashMeta){
		.magic = FLASH_MAGIC,
		.version = FLASH_FORMAT_VERSION,
		.build_id = pg_prng_uint64(&pg_global_prng_state),
		.shape = {column_kind, options->dimensions, options->seed},
		.tables = {options->tables, options->hashes_per_table, options->bucket_bits,
				   options->reservoir_size, options->insert_probes,
				   (float) options->reservoir_fraction},
		.buckets = options->buckets,
		.blocks = FLASH_META_BLOCK + 1,
		.columns = flash_count_filter_columns(index),
	};
}

uint32
flash_option_dimensions(Relation index)
{
	return options_of(index)->dimensions;
}

double
flash_index_recall(Relation index)
{
	return flash_recall_in_force(options_of(index)->recall);
}
