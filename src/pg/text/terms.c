/*
 * terms.c
 *	  Hashes and counts the lexemes of a tsvector.
 *
 * A tsvector has at most 1 MB of lexemes and positions, so no loop here is long.
 */
#include "postgres.h"

#include <float.h>

#include "mb/pg_wchar.h"

#include "core/util/random.h"
#include "pg/common/compat.h"
#include "pg/text/terms.h"
#include "pg/types/sparse.h"

#define LEXEME_SEED UINT64CONST(0xa4093822299f31d0) /* from the fraction of pi */

#define ST_SORT sort_terms
#define ST_ELEMENT_TYPE FlashTerm
#define ST_COMPARE(a, b) ((a)->term - (b)->term)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static bool
is_ascii(const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (IS_HIGHBIT_SET(bytes[i]))
			return false;
	return true;
}

static int32
hash_utf8(const char *bytes, size_t length)
{
	uint64 hash = LEXEME_SEED;

	for (size_t i = 0; i < length; i++)
		hash = flash_mix64(hash ^ (unsigned char) bytes[i]);
	return (int32) (1 + hash % FLASH_TERM_DIMENSIONS);
}

/* SQL_ASCII does not say what its bytes mean, so they are hashed as they are. */
static int32
term_of(const char *lexeme, int length)
{
	int encoding = GetDatabaseEncoding();
	const char *converted;

	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII || is_ascii(lexeme, length))
		return hash_utf8(lexeme, length);
	converted = pg_server_to_any(lexeme, length, PG_UTF8);
	return hash_utf8(converted, strlen(converted));
}

static double
frequency_of(TSVector document, const WordEntry *entry, const float *label_weights)
{
	int positions = POSDATALEN(document, entry);
	double frequency = 0;

	if (label_weights == NULL)
		return Max(positions, 1);
	if (positions == 0)
		return label_weights[0];
	for (int i = 0; i < positions; i++)
		frequency += label_weights[WEP_GETWEIGHT(POSDATAPTR(document, entry)[i])];
	return frequency;
}

int32
flash_terms_length(TSVector document)
{
	int32 length = 0;

	for (int i = 0; i < document->size; i++)
		length += (int32) frequency_of(document, &ARRPTR(document)[i], NULL);
	return length;
}

FlashTermBag
flash_terms_read(TSVector document, const float *label_weights)
{
	FlashTerm *items = palloc(document->size * sizeof(FlashTerm));
	int count = 0;

	for (int i = 0; i < document->size; i++)
	{
		const WordEntry *entry = &ARRPTR(document)[i];

		items[i].term = term_of(STRPTR(document) + entry->pos, entry->len);
		items[i].weight = frequency_of(document, entry, label_weights);
	}
	sort_terms(items, document->size);

	for (int i = 0; i < document->size; i++)
		if (count > 0 && items[count - 1].term == items[i].term)
			items[count - 1].weight += items[i].weight;
		else if (items[i].weight > 0)
			items[count++] = items[i];
	return (FlashTermBag){items, count};
}

Datum
flash_terms_vector(FlashTermBag terms)
{
	FlashEntries entries = flash_entries_begin(terms.count, 1);
	bool valid = flash_entries_set_dimensions(&entries, FLASH_TERM_DIMENSIONS);

	/* A weight that is too small for a float must not make its term vanish. */
	for (int i = 0; valid && i < terms.count; i++)
		valid =
			flash_entries_add(&entries, terms.items[i].term, Max(terms.items[i].weight, FLT_MIN));
	if (!valid || !flash_entries_finish(&entries))
		flash_sparse_report(&entries, NULL);
	return flash_sparse_create(&entries);
}
