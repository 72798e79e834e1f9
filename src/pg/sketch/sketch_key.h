/*
 * sketch_key.h
 *	  SQL values as a sketch's keys, and keys as text.
 */
#ifndef FLASH_SKETCH_SKETCH_KEY_H
#define FLASH_SKETCH_SKETCH_KEY_H

#include "core/sketch/summary.h"

/* How the values of one argument become keys. */
typedef struct FlashKeySource
{
	Oid type; /* never a domain; ANYENUMOID for any enum */
	FlashKeyType key_type;
} FlashKeySource;

typedef struct FlashSketchKey
{
	const uint8 *bytes; /* in the value, in the current memory context, or in 'space' */
	size_t size;
	uint8 space[24];
} FlashSketchKey;

/* Raises an error for a type or a collation that a sketch cannot count by. */
extern FlashKeySource flash_key_source(Oid type, Oid collation);

/* Converts text to any key type, and a number to any kind of number.  All else is an error. */
extern void flash_sketch_key(FlashKeySource source, Datum value, FlashKeyType wanted,
							 FlashSketchKey *key);

extern char *flash_sketch_key_text(FlashKeyType type, const FlashHeavyKey *key);

/* The SQL type that can represent all keys of a key type. */
extern Oid flash_key_sql_type(FlashKeyType type);

#endif /* FLASH_SKETCH_SKETCH_KEY_H */
