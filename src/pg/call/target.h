/*
 * target.h
 *	  Resolves a function's arguments "index", "metric" and "key" to fragments of SQL.
 *
 * A function that builds its query from these fragments leaves privileges, row-level security and
 * visibility to the executor.  Nothing here checks them.
 */
#ifndef FLASH_CALL_TARGET_H
#define FLASH_CALL_TARGET_H

#include "executor/spi.h"

#include "pg/types/column.h"
#include "pg/types/metric.h"

/* The arguments, as the user gave them. */
typedef struct FlashTargetName
{
	Oid index;
	const char *metric; /* NULL for cosine, or else the first that the index has */
	const char *key;	/* NULL for the primary key */
	Oid key_type;		/* the type to return the key as; InvalidOid for no key */
	const char *group;	/* the column that the argument "within" names, or NULL */
} FlashTargetName;

/*
 * The fragments are quoted.  They are valid in a query on this table alone, under the current
 * search_path.
 */
typedef struct FlashTarget
{
	Oid index;
	Oid value_type; /* what the operator compares values with */
	int32 typmod;	/* of the indexed column or expression */
	const FlashColumnType *column;
	FlashMetric metric;

	const char *table_sql;	   /* for FROM; it takes no alias */
	const char *predicate_sql; /* the rows that the index holds; "true" if all */
	const char *value_sql;	   /* the indexed column or expression */
	const char *operator_sql;  /* the metric's distance operator */
	const char *within_sql;	   /* the name of the type's flash_within() */
	const char *key_sql;	   /* the key, cast to key_type */
	const char *group_sql;	   /* NULL if no column of groups was named */
} FlashTarget;

/* Keeps the table and the index locked until the transaction ends.  Strings are palloc'd. */
extern FlashTarget flash_target_resolve(const FlashTargetName *name);

/* Whether distinct keys stay distinct under this cast.  From numeric to bigint they would not. */
extern bool flash_keeps_keys_apart(Oid type, Oid wanted);

/* Whether a query of this type is converted by a cast to value_type, and whether it is at all. */
extern bool flash_target_casts(const FlashTarget *target, Oid type);
extern bool flash_target_accepts(const FlashTarget *target, Oid type);

/*
 * Converts a query value, which is not NULL, to value_type as an explicit cast would.  A dense
 * vector may also be a list in text or JSON, or have any type that can be cast to real[].  A sparse
 * vector without dimensions takes those of the column's type modifier.
 */
extern Datum flash_target_coerce(const FlashTarget *target, Datum value, Oid type);

/*
 * Runs a read-only SELECT with parameters.  The table may have several flash indexes with different
 * options, but the planner will use either the target or none of them.
 */
extern void flash_target_select(const FlashTarget *target, const char *sql,
								ParamListInfo parameters, DestReceiver *receiver);

/* As flash_target_coerce(), for an argument of a polymorphic function. */
static inline Datum
flash_target_argument(const FlashTarget *target, FunctionCallInfo fcinfo, int number)
{
	return flash_target_coerce(target, PG_GETARG_DATUM(number),
							   get_fn_expr_argtype(fcinfo->flinfo, number));
}

static inline ParamExternData
flash_parameter(Datum value, Oid type)
{
	return (ParamExternData){.value = value, .pflags = PARAM_FLAG_CONST, .ptype = type};
}

#endif /* FLASH_CALL_TARGET_H */
