/*
 * dense_input.h
 *	  Dense vectors from text.
 */
#ifndef FLASH_TYPES_DENSE_INPUT_H
#define FLASH_TYPES_DENSE_INPUT_H

/* Makes a real[] from a list of numbers in brackets, or raises an error. */
extern Datum flash_dense_parse(const char *text);

#endif /* FLASH_TYPES_DENSE_INPUT_H */
