/*
 * dense_input.h
 *	  Dense vectors from text.
 */
#ifndef FLASH_TYPES_DENSE_INPUT_H
#define FLASH_TYPES_DENSE_INPUT_H

/* Makes a real[] from a list of numbers in brackets, or raises an error. */
extern Datum flash_dense_parse(const char *text);

/* Whether a value of this type may be a list of numbers.  Those are the types of text and JSON. */
extern bool flash_is_list_type(Oid type);

/* Makes a real[] from a value of such a type.  Text may also be in the syntax of an array. */
extern Datum flash_dense_from_list(Datum value, Oid type);

#endif /* FLASH_TYPES_DENSE_INPUT_H */
