/*
 * output.h
 *	  Builds the rows of a set-returning function, column by column.
 */
#ifndef FLASH_CALL_OUTPUT_H
#define FLASH_CALL_OUTPUT_H

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "storage/itemptr.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "pg/common/compat.h"

#define FLASH_MAX_OUTPUT_COLUMNS 24

typedef struct FlashOutput
{
	ReturnSetInfo *result;
	int count; /* of the columns that the next row has so far */
	Datum values[FLASH_MAX_OUTPUT_COLUMNS];
	bool nulls[FLASH_MAX_OUTPUT_COLUMNS];
} FlashOutput;

static inline FlashOutput
flash_output_begin(FunctionCallInfo fcinfo)
{
	InitMaterializedSRF(fcinfo, 0);
	return (FlashOutput){(ReturnSetInfo *) fcinfo->resultinfo};
}

/* The column is NULL unless the value is known. */
static inline void
flash_put_if(FlashOutput *output, bool is_known, Datum value)
{
	Assert(output->count < output->result->setDesc->natts);
	output->nulls[output->count] = !is_known;
	output->values[output->count++] = value;
}

static inline void
flash_put(FlashOutput *output, Datum value)
{
	flash_put_if(output, true, value);
}

static inline void
flash_put_text(FlashOutput *output, const char *string)
{
	flash_put_if(output, string != NULL, string ? CStringGetTextDatum(string) : 0);
}

/* The TID must stay where it is until the row ends.  An invalid one is NULL. */
static inline void
flash_put_tid(FlashOutput *output, const ItemPointerData *tid)
{
	flash_put_if(output, ItemPointerIsValid(tid), PointerGetDatum(tid));
}

/* An array that has no element is NULL. */
static inline void
flash_put_array(FlashOutput *output, ArrayBuildState *array)
{
	flash_put_if(output, array != NULL, array ? makeArrayResult(array, CurrentMemoryContext) : 0);
}

static inline ArrayBuildState *
flash_append_integer(ArrayBuildState *array, uint32 value)
{
	return accumArrayResult(array, Int32GetDatum((int32) value), false, INT4OID,
							CurrentMemoryContext);
}

/* The columns that were not given are NULL. */
static inline void
flash_end_row(FlashOutput *output)
{
	while (output->count < output->result->setDesc->natts)
		flash_put_if(output, false, 0);
	tuplestore_putvalues(output->result->setResult, output->result->setDesc, output->values,
						 output->nulls);
	output->count = 0;
}

#endif /* FLASH_CALL_OUTPUT_H */
