/*
 * parse.h
 *	  Reads sparse vectors from text.
 *
 * Each function begins a collection, and either finishes it or returns false with the fault in it.
 * LC_NUMERIC must be "C", as it always is in the server.
 */
#ifndef FLASH_VALUES_PARSE_H
#define FLASH_VALUES_PARSE_H

#include "core/values/entries.h"

/* {index:value,...}/dimensions, with white space allowed between any two parts. */
extern bool flash_parse_sparse(const char *text, FlashEntries *entries);

/* [label[,label...]] [qid:number] index:value ... [# comment] */
extern bool flash_parse_libsvm(const char *line, int64_t dimensions, FlashEntries *entries);

/* Whether a line of a LIBSVM file has only white space and a comment, and so is not a vector. */
extern bool flash_libsvm_is_blank(const char *line);

#endif /* FLASH_VALUES_PARSE_H */
