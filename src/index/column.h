/*
 * column.h
 *	  How the access method reads the indexed column, whatever its type.
 */
#ifndef FLASH_COLUMN_H
#define FLASH_COLUMN_H

#include "utils/relcache.h"

#include "core/hash.h"

/* An operator class's only support function returns a pointer to a FlashColumnType. */
#define FLASH_TYPE_PROC 1

typedef struct FlashColumnType
{
	FlashKind kind;

	/* Checks a datum and gives its value, which may point into it or into palloc'd memory. */
	FlashValue (*read)(Datum datum);
} FlashColumnType;

extern const FlashColumnType *flash_column_type(Relation index);

/* Raises an error unless the value has the dimensions that the index has, if it has any yet. */
extern void flash_check_shape(Relation index, const FlashShape *shape, const FlashValue *value);

#endif /* FLASH_COLUMN_H */
