/*
 * array.c
 *	  Checks and makes plain arrays, without a Datum for each element.
 */
#include "postgres.h"

#include "core/util/sort.h"
#include "pg/types/array.h"

bool
flash_first_null(ArrayType *array, int *subscript)
{
	const bits8 *present = ARR_NULLBITMAP(array);
	int i = 0;

	while (i < ARR_DIMS(array)[0] && (present[i / BITS_PER_BYTE] & (1 << (i % BITS_PER_BYTE))))
		i++;
	*subscript = ARR_LBOUND(array)[0] + i;
	return i < ARR_DIMS(array)[0];
}

uint32
flash_array_length(ArrayType *array, const char *name)
{
	int count;
	int subscript;

	if (ARR_NDIM(array) == 0)
		return 0;
	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("%s must be a one-dimensional array, not %d-dimensional", name,
					   ARR_NDIM(array)));

	count = ARR_DIMS(array)[0];
	if (count > FLASH_MAX_KEYS)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("%s has %d elements, more than the limit of %d", name, count, FLASH_MAX_KEYS));

	if (ARR_HASNULL(array) && flash_first_null(array, &subscript))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s element %d is NULL", name, subscript));
	return count;
}

ArrayType *
flash_array_create(Oid type, size_t size, uint32 count)
{
	size_t bytes = ARR_OVERHEAD_NONULLS(1) + count * size;
	ArrayType *array;

	if (count == 0)
		return construct_empty_array(type);

	array = palloc0(bytes);
	SET_VARSIZE(array, bytes);
	array->ndim = 1;
	array->elemtype = type;
	ARR_DIMS(array)[0] = (int) count;
	ARR_LBOUND(array)[0] = 1;
	return array;
}
