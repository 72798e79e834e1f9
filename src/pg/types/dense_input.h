/*
 * dense_input.h
 *	  Dense vectors from text.
 */
#ifndef FLASH_TYPES_DENSE_INPUT_H
#define FLASH_TYPES_DENSE_INPUT_H

/* Makes a real[] from a list of numbers in brackets, or raises an error. */
extern Datum flash_dense_parse(const char *text);

/*
 * Makes a real[] from a value that no cast can read: JSON, or a text in brackets.  Returns false
 * for a value of another kind.
 */
extern bool flash_dense_from_list(Datum value, Oid type, Datum *vector);

#endif /* FLASH_TYPES_DENSE_INPUT_H */
