/*
 * target.c
 *	  Resolves an index, a metric and a key to fragments of SQL, and runs searches made of them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "pg/call/open.h"
#include "pg/call/target.h"
#include "pg/planner/named.h"
#include "pg/types/dense_input.h"
#include "pg/types/sparse.h"

static FlashMetric
choose_metric(Relation index, const char *name)
{
	StringInfoData offered;

	if (name == NULL)
		return flash_default_metric(index);

	initStringInfo(&offered);
	for (const FlashMetric *metric = flash_preferred_metrics; *metric != 0; metric++)
	{
		if (!OidIsValid(flash_metric_operator(index, *metric)))
			continue;
		if (flash_metric_named(name) == *metric)
			return *metric;
		appendStringInfo(&offered, "%s\"%s\"", offered.len > 0 ? ", " : "",
						 flash_metric_name(*metric));
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("index \"%s\" has no metric \"%s\"", RelationGetRelationName(index), name),
			errhint("Its metrics are: %s.", offered.data));
}

static char *
operator_sql(Oid opno)
{
	HeapTuple tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(opno));
	Form_pg_operator form;
	char *sql;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator %u", opno);
	form = (Form_pg_operator) GETSTRUCT(tuple);
	sql = psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(form->oprnamespace)),
				   NameStr(form->oprname));
	ReleaseSysCache(tuple);
	return sql;
}

/* The extension that brings a type's operator class brings its flash_within() too. */
static char *
within_sql(Relation index)
{
	Oid schema = get_func_namespace(index_getprocid(index, 1, FLASH_TYPE_PROC));

	return quote_qualified_identifier(get_namespace_name(schema), "flash_within");
}

static AttrNumber
primary_key_column(Oid table)
{
	Oid constraint;
	Bitmapset *columns = get_primary_key_attnos(table, true, &constraint);

	if (bms_membership(columns) != BMS_SINGLETON)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				columns == NULL ? errmsg("table \"%s\" has no primary key", get_rel_name(table))
								: errmsg("primary key of table \"%s\" has more than one column",
										 get_rel_name(table)),
				errhint("Name the column that identifies a row, with key => 'column'."));
	return bms_singleton_member(columns) + FirstLowInvalidHeapAttributeNumber;
}

/* The name may be the column's own, or written as in SQL: quoted, or in any case. */
static AttrNumber
named_column(Oid table, const char *name)
{
	AttrNumber column = get_attnum(table, name);
	List *identifiers;

	if (column == InvalidAttrNumber && SplitIdentifierString(pstrdup(name), ',', &identifiers) &&
		list_length(identifiers) == 1)
		column = get_attnum(table, linitial(identifiers));
	if (column == InvalidAttrNumber)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of table \"%s\" does not exist", name, get_rel_name(table)));
	return column;
}

bool
flash_keeps_keys_apart(Oid type, Oid wanted)
{
	Oid base = getBaseType(type);
	bool widens = wanted == INT8OID && (base == INT2OID || base == INT4OID);

	return wanted == type || wanted == base || wanted == TEXTOID || widens;
}

/* With an explicit typmod of -1, this prints bpchar.  "character" would mean character(1). */
static char *
cast_sql(const char *operand, Oid type)
{
	return psprintf(
		"%s::%s", operand,
		format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
}

static char *
key_sql(Oid table, const char *name, Oid wanted)
{
	AttrNumber column = name != NULL ? named_column(table, name) : primary_key_column(table);
	char *column_name = get_attname(table, column, false);
	Oid type = get_atttype(table, column);

	if (!flash_keeps_keys_apart(type, wanted))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("key column \"%s\" has type %s, not %s", column_name, format_type_be(type),
					   format_type_be(wanted)),
				errhint("Pass key_type => NULL::%s as the first optional argument, "
						"or name another column with key => 'column'.",
						format_type_be(getBaseType(type))));
	return cast_sql(quote_identifier(column_name), wanted);
}

/* Sets value_sql and predicate_sql, with constants in a form that reads back as the same value. */
static void
deparse_index(Relation index, FlashTarget *target)
{
	int guc_level = NewGUCNestLevel();
	Datum value;
	Datum predicate;
	bool whole_table;

	set_config_option("extra_float_digits", "1", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
					  0, false);
	set_config_option("datestyle", "ISO", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
					  false);

	value = DirectFunctionCall3(pg_get_indexdef_ext, ObjectIdGetDatum(RelationGetRelid(index)),
								Int32GetDatum(1), BoolGetDatum(false));
	target->value_sql = psprintf("(%s)", TextDatumGetCString(value));

	predicate =
		SysCacheGetAttr(INDEXRELID, index->rd_indextuple, Anum_pg_index_indpred, &whole_table);
	if (whole_table)
		target->predicate_sql = "true";
	else
		target->predicate_sql = TextDatumGetCString(DirectFunctionCall2(
			pg_get_expr, predicate, ObjectIdGetDatum(index->rd_index->indrelid)));

	AtEOXact_GUC(true, guc_level);
}

/* The type of the indexed column or expression, which may be a domain. */
static Oid
column_type(Relation index)
{
	AttrNumber column = index->rd_index->indkey.values[0];

	if (column != InvalidAttrNumber)
		return get_atttype(index->rd_index->indrelid, column);
	return exprType(linitial(RelationGetIndexExpressions(index)));
}

/* An operator class on anyarray leaves the type to the column. */
static Oid
value_type(Relation index)
{
	Oid type = index->rd_opcintype[0];

	return IsPolymorphicType(type) ? getBaseType(column_type(index)) : type;
}

FlashTarget
flash_target_resolve(const FlashTargetName *name)
{
	Relation index = flash_open_index(name->index);
	Oid table = index->rd_index->indrelid;
	bool partitioned = index->rd_rel->relkind == RELKIND_PARTITIONED_INDEX;
	FlashTarget target = {.index = RelationGetRelid(index),
						  .value_type = value_type(index),
						  .typmod = TupleDescAttr(index->rd_att, 0)->atttypmod,
						  .column = flash_column_type(index)};

	/* An index covers a table's partitions, but not the tables that inherit from it. */
	target.table_sql = psprintf("%s%s", partitioned ? "" : "ONLY ", flash_qualified_name(table));
	target.metric = choose_metric(index, name->metric);
	target.operator_sql = operator_sql(flash_metric_operator(index, target.metric));
	target.within_sql = within_sql(index);
	if (OidIsValid(name->key_type))
		target.key_sql = key_sql(table, name->key, name->key_type);
	if (name->group != NULL)
		target.group_sql =
			quote_identifier(get_attname(table, named_column(table, name->group), false));
	deparse_index(index, &target);

	/* Without the cast, anyone's operator on the domain in our schema would be chosen over ours. */
	if (column_type(index) != target.value_type)
		target.value_sql = cast_sql(target.value_sql, target.value_type);

	index_close(index, NoLock);
	return target;
}

static bool
has_cast(Oid source, Oid result)
{
	return can_coerce_type(1, &source, &result, COERCION_EXPLICIT);
}

static Datum
cast_value(Datum value, Oid source, Oid type, int32 typmod)
{
	int16 length;
	bool by_value;
	Node *cast;
	Const *result;

	if (source == type && typmod < 0)
		return value;

	get_typlenbyval(source, &length, &by_value);
	cast = (Node *) makeConst(source, -1, get_typcollation(source), length, value, false, by_value);
	cast = coerce_to_target_type(NULL, cast, source, type, typmod, COERCION_EXPLICIT,
								 COERCE_EXPLICIT_CAST, -1);
	result = (Const *) evaluate_expr((Expr *) cast, type, typmod, InvalidOid);
	if (result->constisnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("query is NULL once cast to %s", format_type_be(type)));
	return result->constvalue;
}

/* Whether a query may be converted by way of real[]. */
static bool
takes_numbers(const FlashTarget *target)
{
	return flash_is_dense_kind(target->column->kind) || target->value_type == FLOAT4ARRAYOID;
}

static bool
is_dense_list(const FlashTarget *target, Oid type)
{
	return takes_numbers(target) && flash_is_list_type(type);
}

bool
flash_target_casts(const FlashTarget *target, Oid type)
{
	return !is_dense_list(target, type) && has_cast(type, target->value_type);
}

bool
flash_target_accepts(const FlashTarget *target, Oid type)
{
	if (flash_target_casts(target, type))
		return true;
	return takes_numbers(target) && has_cast(FLOAT4ARRAYOID, target->value_type) &&
		   (flash_is_list_type(type) || has_cast(type, FLOAT4ARRAYOID));
}

Datum
flash_target_coerce(const FlashTarget *target, Datum value, Oid type)
{
	if (type != target->value_type && !flash_target_casts(target, type))
	{
		if (!flash_target_accepts(target, type))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("index \"%s\" cannot be searched with a value of type %s",
						   get_rel_name(target->index), format_type_be(type)),
					errhint("Pass a value of type %s.", format_type_be(target->value_type)));
		value = flash_is_list_type(type) ? flash_dense_from_list(value, type)
										 : cast_value(value, type, FLOAT4ARRAYOID, -1);
		type = FLOAT4ARRAYOID;
	}

	value = cast_value(value, type, target->value_type, -1);
	if (target->column == &flash_sparse_column_type &&
		flash_sparse_read(value).dimensions == FLASH_MAX_SPARSE_DIMENSIONS)
		return cast_value(value, target->value_type, target->value_type, target->typmod);
	return value;
}

void
flash_target_select(const FlashTarget *target, const char *sql, ParamListInfo parameters,
					DestReceiver *receiver)
{
	SPIExecuteOptions options = {.params = parameters, .read_only = true, .dest = receiver};
	FlashNamedIndex was_named = flash_named_index;
	bool was_read_only = XactReadOnly;

	/* SPI's read_only does not bind the volatile functions that a filter may call. */
	SPI_connect();
	XactReadOnly = true;
	flash_named_index = (FlashNamedIndex){target->index, parameters};
	PG_TRY();
	{
		int status = SPI_execute_extended(sql, &options);

		if (status < 0)
			elog(ERROR, "could not run \"%s\": %s", sql, SPI_result_code_string(status));
	}
	PG_FINALLY();
	{
		XactReadOnly = was_read_only;
		flash_named_index = was_named;
	}
	PG_END_TRY();
	SPI_finish();
}
