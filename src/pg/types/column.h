/*
 * column.h
 *	  An index's columns: the first is searched, whatever its type, and the others filter.
 */
#ifndef FLASH_TYPES_COLUMN_H
#define FLASH_TYPES_COLUMN_H

#include "utils/relcache.h"

#include "core/values/exact.h"

/* In an operator class for the searched column, this returns a pointer to a FlashColumnType. */
#define FLASH_TYPE_PROC 1

/* In one for a filter column that knows only equality, this is an extended hash function. */
#define FLASH_HASH_PROC 2

/* How the index reads the values of one SQL type.  Its kind selects a FlashFamily in the core. */
typedef struct FlashColumnType
{
	FlashKind kind;

	/* Checks a datum and gives its value, which may point into it or into palloc'd memory. */
	FlashValue (*read)(Datum datum);

	/*
	 * Gives a datum that has passed read() in the form that flash_exact_distance() takes.  That
	 * distance is the operators', bit for bit, unless they have 'float_terms'.  Returns false for
	 * all of a type's values if there is no such form.
	 */
	bool (*view)(Datum datum, FlashExact *exact);

	/* If the operators sum in single precision, the most terms that a sum can have; else 0. */
	uint32 float_terms;

	/* A dense vector's datum ends with its elements, which are floats or halves of this size. */
	uint32 element_size;

	/* Whether read() gives a sparse vector's flash_sparse_roots(), which need inverted lists. */
	bool has_roots;
} FlashColumnType;

extern const FlashColumnType flash_sparse_column_type;

extern const FlashColumnType *flash_column_type(Relation index);

/* The FLASH_TYPE_PROC of a type's default class, or InvalidOid; and its result, or NULL. */
extern Oid flash_default_type_proc(Oid type);
extern const FlashColumnType *flash_default_column_type(Oid type);

/* A bound on the rounding error of the column's operators, for FlashQuery. */
extern double flash_column_rounding(Relation index, const FlashShape *shape, double recall);

/* Raises an error unless the value has the dimensions that the index has, if it has any yet. */
extern void flash_check_shape(Relation index, const FlashShape *shape, const FlashValue *value);

#endif /* FLASH_TYPES_COLUMN_H */
