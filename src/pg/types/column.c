/*
 * column.c
 *	  Checks the columns' types, and holds values to the index's shape.
 */
#include "postgres.h"

#include "access/genam.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "core/quantize/dense.h"
#include "pg/types/column.h"
#include "pg/types/filter_key.h"

static char *
type_name(Relation index, int column)
{
	return format_type_be(TupleDescAttr(RelationGetDescr(index), column - 1)->atttypid);
}

static bool
has_support(Relation index, int column, int number)
{
	return OidIsValid(index_getprocid(index, column, number));
}

const FlashColumnType *
flash_column_type(Relation index)
{
	FmgrInfo *support;

	if (!has_support(index, 1, FLASH_TYPE_PROC))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("first column of a flash index must be a vector or a set, not %s",
					   type_name(index, 1)),
				errhint("List the column to search first, and filter columns after it."));

	support = index_getprocinfo(index, 1, FLASH_TYPE_PROC);
	return (const FlashColumnType *) DatumGetPointer(FunctionCall1(support, (Datum) 0));
}

double
flash_column_rounding(Relation index, const FlashShape *shape, double recall)
{
	uint32 terms = Min(flash_column_type(index)->float_terms, shape->dimensions);

	/* Longer sums are rare, and room for their worst rounding would slow every search. */
	if (recall < 1)
		terms = Min(terms, FLASH_MAX_WIDTH);
	return terms > 0 ? flash_float_rounding(terms) : 0;
}

uint32
flash_count_filter_columns(Relation index)
{
	int count = IndexRelationGetNumberOfKeyAttributes(index) - 1;

	if (count > FLASH_MAX_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("index has %d filter columns, more than the limit of %d", count,
					   FLASH_MAX_COLUMNS));

	for (int column = 2; column <= count + 1; column++)
		if (!has_support(index, column, FLASH_HASH_PROC) &&
			!flash_is_own_filter_key(index->rd_opcintype[column - 1]))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("type %s cannot be a filter column of a flash index",
						   type_name(index, column)),
					errdetail("Only the first column is searched. The others may be integers, "
							  "booleans, dates, timestamps, enums, UUIDs or text."));
	return count;
}

void
flash_check_shape(Relation index, const FlashShape *shape, const FlashValue *value)
{
	if (shape->dimensions != 0 && value->dimensions != shape->dimensions)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg_plural("vector has %u dimension, but index \"%s\" has %u",
							  "vector has %u dimensions, but index \"%s\" has %u",
							  value->dimensions, value->dimensions, RelationGetRelationName(index),
							  shape->dimensions),
				errdetail("The option \"dimensions\", or else the rows, fix an index's dimensions. "
						  "Deleted rows count until VACUUM removes them."));
}
