/*
 * column.c
 *	  Finds the indexed column's type, and holds values to the index's shape.
 */
#include "postgres.h"

#include "access/genam.h"
#include "fmgr.h"
#include "utils/rel.h"

#include "index/column.h"

const FlashColumnType *
flash_column_type(Relation index)
{
	FmgrInfo *support = index_getprocinfo(index, 1, FLASH_TYPE_PROC);

	return (const FlashColumnType *) DatumGetPointer(FunctionCall1(support, (Datum) 0));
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
				errdetail("The option \"dimensions\", or else the first row, fixes an index's "
						  "dimensions until it is rebuilt."));
}
