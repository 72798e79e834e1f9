/*
 * stored_vector.c
 *	  Reads the forms in which PostgreSQL stores a varlena, without allocating or raising errors.
 *
 * pglz_decompress() is from src/common, and uses nothing but its arguments.  Values that LZ4 has
 * compressed are left to the backend, since only the server is linked with that library.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/toast_compression.h"
#include "common/pg_lzcompress.h"

#include "core/values/half.h"
#include "pg/common/compat.h"
#include "pg/rowset/stored_vector.h"

bool
flash_is_plainly_stored(Datum datum)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);
	ToastCompressionId method = toast_get_compression_id(value);

	return (!VARATT_IS_EXTERNAL(value) || VARATT_IS_EXTERNAL_ONDISK(value)) &&
		   (method == TOAST_INVALID_COMPRESSION_ID || method == TOAST_PGLZ_COMPRESSION_ID);
}

FlashStoredVector
flash_inline_vector(Datum datum, FlashToastChunk *chunk)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);

	*chunk = (FlashToastChunk){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), InvalidBuffer};
	return (FlashStoredVector){chunk, InvalidOid, 1, VARATT_IS_COMPRESSED(value)};
}

FlashStoredVector
flash_toasted_vector(const FlashToastedValue *value, const FlashToastChunk *chunks)
{
	return (FlashStoredVector){chunks, value->pointer.va_valueid, value->count,
							   VARATT_EXTERNAL_IS_COMPRESSED(value->pointer)};
}

/* Compressed data begins with its size when decompressed.  Returns no data if it is damaged. */
static FlashToastChunk
decompress(FlashToastChunk stored, FlashVectorRoom *room)
{
	FlashToastChunk whole = {room->decompressed};
	uint32 size;

	if (stored.size < sizeof(size))
		return whole;
	memcpy(&size, stored.data, sizeof(size));
	size &= VARLENA_EXTSIZE_MASK;
	if (size <= sizeof(room->decompressed) &&
		pglz_decompress(stored.data + sizeof(size), (int32) (stored.size - sizeof(size)),
						room->decompressed, (int32) size, true) >= 0)
		whole.size = size;
	return whole;
}

const float *
flash_stored_numbers(const FlashStoredVector *vector, uint32 dimensions, size_t element_size,
					 FlashVectorRoom *room)
{
	FlashToastChunk whole = vector->chunks[0];
	size_t size = dimensions * element_size;
	const char *elements;

	if (OidIsValid(vector->identifier))
		whole = (FlashToastChunk){
			room->assembled,
			flash_copy_chunks(vector->chunks, vector->count, vector->identifier, room->assembled)};
	if (vector->is_compressed)
		whole = decompress(whole, room);
	if (whole.size < size)
		return NULL;

	elements = whole.data + whole.size - size;
	if (element_size != sizeof(float))
		flash_widen_halves(elements, dimensions, room->numbers);
	else if ((uintptr_t) elements % sizeof(float) != 0)
		memcpy(room->numbers, elements, size);
	else
		return (const float *) elements;
	return room->numbers;
}
