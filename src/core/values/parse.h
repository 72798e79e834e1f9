/*
 * parse.h
 *	  Reads vectors from text.
 *
 * Each function begins a collection, and either finishes it or returns false with the fault in it.
 * An index or a value may be quoted, as in JSON.
 * LC_NUMERIC must be "C", as it always is in the server.
 */
#ifndef FLASH_VALUES_PARSE_H
#define FLASH_VALUES_PARSE_H

#include "core/values/entries.h"

/* How the indices of a sparse vector are to be read. */
typedef struct FlashIndexing
{
	int64_t dimensions;
	int first_index; /* 0 or 1 */
} FlashIndexing;

/* A part of a text.  Its length is 0 if the text has no such part. */
typedef struct FlashField
{
	const char *start;
	size_t length;
} FlashField;

/* What comes before the entries on a line of a LIBSVM file. */
typedef struct FlashLibsvmHead
{
	FlashField label;
	FlashField query_id;
} FlashLibsvmHead;

/*
 * [value,...], where the brackets may also be braces or parentheses, and white space may take the
 * place of all the commas.  The entries' indices are from 1.
 */
extern bool flash_parse_dense(const char *text, FlashEntries *entries);

/*
 * {index:value,...}[/dimensions], with white space allowed between any two parts.  Dimensions in
 * the text take the place of those in 'indexing'.
 */
extern bool flash_parse_sparse(const char *text, FlashIndexing indexing, FlashEntries *entries);

/* [label[,label...]] [qid:number] index:value ... [# comment] */
extern bool flash_parse_libsvm(const char *line, FlashIndexing indexing, FlashLibsvmHead *head,
							   FlashEntries *entries);

/* Whether a line of a LIBSVM file has only white space and a comment, and so is not a vector. */
extern bool flash_libsvm_is_blank(const char *line);

#endif /* FLASH_VALUES_PARSE_H */
