/*
 * column.c
 *	  Finds the type of the searched column, and checks values against the index's dimensions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "commands/defrem.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/quantize/dense.h"
#include "pg/types/column.h"
#include "pg/types/sparse.h"

const FlashColumnType *
flash_column_type(Relation index)
{
	FmgrInfo *support;

	if (!OidIsValid(index_getprocid(index, 1, FLASH_TYPE_PROC)))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("first column of a flash index must be a vector or a set, not %s",
					   format_type_be(TupleDescAttr(index->rd_att, 0)->atttypid)),
				errhint("List the column to search first, and filter columns after it."));

	support = index_getprocinfo(index, 1, FLASH_TYPE_PROC);
	return (const FlashColumnType *) DatumGetPointer(FunctionCall1(support, (Datum) 0));
}

Oid
flash_default_type_proc(Oid type)
{
	Oid class = GetDefaultOpClass(type, get_index_am_oid("flash", false));

	return OidIsValid(class)
			   ? get_opfamily_proc(get_opclass_family(class), type, type, FLASH_TYPE_PROC)
			   : InvalidOid;
}

const FlashColumnType *
flash_default_column_type(Oid type)
{
	Oid support = flash_default_type_proc(type);

	return OidIsValid(support)
			   ? (const FlashColumnType *) DatumGetPointer(OidFunctionCall1(support, (Datum) 0))
			   : NULL;
}

double
flash_column_rounding(Relation index, const FlashShape *shape, double recall)
{
	uint32 terms = Min(flash_column_type(index)->float_terms, shape->dimensions);

	/* Longer sums are rare, and allowing for their worst rounding would slow every search. */
	if (recall < 1)
		terms = Min(terms, FLASH_MAX_WIDTH);
	return terms > 0 ? flash_float_rounding(terms) : 0;
}

static const char *
dimensions_text(uint32 dimensions)
{
	return psprintf(dimensions < FLASH_MAX_SHAPE_DIMENSIONS ? "%u" : "at least %u", dimensions);
}

void
flash_check_shape(Relation index, const FlashShape *shape, const FlashValue *value)
{
	if (shape->dimensions != 0 && value->dimensions != shape->dimensions)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				shape->kind == FLASH_BITS
					? errmsg("bit vector has the length %u, but index \"%s\" has %u",
							 value->dimensions, RelationGetRelationName(index), shape->dimensions)
					: errmsg_plural("vector has %s dimension, but index \"%s\" has %s",
									"vector has %s dimensions, but index \"%s\" has %s",
									value->dimensions, dimensions_text(value->dimensions),
									RelationGetRelationName(index),
									dimensions_text(shape->dimensions)),
				errdetail("The option \"dimensions\", or else the rows, fix an index's dimensions. "
						  "Deleted rows count until VACUUM removes them."),
				flash_sparse_errhint_dimensions(Max(value->dimensions, shape->dimensions)));
}
