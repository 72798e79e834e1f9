/*
 * set.c
 *	  Arrays of integers, texts and UUIDs as sets, and the distances between them.
 *
 * Every function here goes by the element type in an array's header.  So sets of integers of any
 * two widths can be compared, and so can text[] and varchar[].
 *
 * Texts and UUIDs are "words", which are equal if their bytes are.  An index stores only a word's
 * hash.  The operator uses the hash to find a match, and then compares the bytes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/uuid.h"

#include "core/util/sort.h"
#include "core/util/static_set.h"
#include "pg/common/compat.h"
#include "pg/types/array.h"
#include "pg/types/column.h"
#include "pg/types/distance_cache.h"
#include "pg/types/set.h"

#define POSITION_MASK (FLASH_MAX_KEYS - 1)

typedef struct Integers
{
	const int64_t *keys; /* ascending */
	uint32 count;
} Integers;

typedef struct Bytes
{
	const char *start;
	size_t length;
} Bytes;

typedef struct Word
{
	int64_t key; /* its hash, less the bits of POSITION_MASK */
	Bytes bytes;
} Word;

typedef struct Words
{
	Word *words; /* distinct, in the order of compare_words() */
	uint32 count;
	FlashStaticSet static_set; /* of their keys, once prepared */
} Words;

/* The sizes of a prepared set, of another set, and of their intersection. */
typedef struct Overlap
{
	uint32 prepared;
	uint32 other;
	uint32 in_both;
} Overlap;

PG_FUNCTION_INFO_V1(flash_set_support);
PG_FUNCTION_INFO_V1(flash_jaccard_integers);
PG_FUNCTION_INFO_V1(flash_jaccard_texts);
PG_FUNCTION_INFO_V1(flash_any_set_support);
PG_FUNCTION_INFO_V1(flash_jaccard_any_integers);
PG_FUNCTION_INFO_V1(flash_jaccard_words);
PG_FUNCTION_INFO_V1(flash_containment_integers);
PG_FUNCTION_INFO_V1(flash_containment_integers_commutator);
PG_FUNCTION_INFO_V1(flash_containment_words);
PG_FUNCTION_INFO_V1(flash_containment_words_commutator);

bool
flash_is_integer_set(Oid type)
{
	return type == INT2ARRAYOID || type == INT4ARRAYOID || type == INT8ARRAYOID;
}

static bool
is_text_set(Oid type)
{
	return type == TEXTARRAYOID || type == VARCHARARRAYOID;
}

bool
flash_sets_are_comparable(Oid a, Oid b)
{
	return (flash_is_integer_set(a) && flash_is_integer_set(b)) ||
		   (is_text_set(a) && is_text_set(b));
}

static bool
has_words(ArrayType *array)
{
	Oid type = ARR_ELEMTYPE(array);

	return type == TEXTOID || type == VARCHAROID || type == UUIDOID;
}

static double
jaccard(Overlap overlap)
{
	return flash_jaccard_distance(overlap.prepared, overlap.other, overlap.in_both);
}

static double
containment(Overlap overlap, bool query_is_prepared)
{
	return flash_containment_distance(query_is_prepared ? overlap.prepared : overlap.other,
									  overlap.in_both);
}

static Integers
read_integers(ArrayType *array)
{
	uint32 count = flash_array_length(array, "set");
	const void *data = ARR_DATA_PTR(array);
	int64_t *keys;

	if (ARR_ELEMTYPE(array) == INT8OID && flash_keys_ascend(data, count))
		return (Integers){data, count};

	keys = palloc(count * sizeof(int64_t));
	if (ARR_ELEMTYPE(array) == INT8OID)
		memcpy(keys, data, count * sizeof(int64_t));
	else if (ARR_ELEMTYPE(array) == INT2OID)
	{
		for (uint32 i = 0; i < count; i++)
			keys[i] = ((const int16 *) data)[i];
	}
	else if (flash_keys_widen(keys, data, count))
		return (Integers){keys, count};
	return (Integers){keys, flash_sort_distinct(keys, count)};
}

static const void *
prepare_integers(Datum datum, bool repeats)
{
	Integers set = read_integers(DatumGetArrayTypeP(datum));
	FlashStaticSet *static_set = palloc(sizeof(FlashStaticSet));

	*static_set = flash_static_set_build(set.keys, set.count, repeats);
	return static_set;
}

static Overlap
integer_overlap(const FlashStaticSet *static_set, Datum other)
{
	Integers set = read_integers(DatumGetArrayTypeP(other));

	return (Overlap){static_set->count, set.count,
					 flash_static_set_count(static_set, set.keys, set.count)};
}

static double
integer_jaccard(const void *prepared, Datum other, bool query_is_prepared)
{
	return jaccard(integer_overlap(prepared, other));
}

static double
integer_containment(const void *prepared, Datum other, bool query_is_prepared)
{
	return containment(integer_overlap(prepared, other), query_is_prepared);
}

Datum
flash_jaccard_integers(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(flash_cached_distance(fcinfo, prepare_integers, integer_jaccard));
}

Datum
flash_containment_integers(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(flash_cached_distance(fcinfo, prepare_integers, integer_containment));
}

Datum
flash_containment_integers_commutator(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(flash_cached_commutator(fcinfo, prepare_integers, integer_containment));
}

/* Reads the element at *next, and advances that to the one after. */
static inline Bytes
next_word(Oid type, const char **next)
{
	const char *element = *next;

	if (type == UUIDOID)
	{
		*next += UUID_LEN;
		return (Bytes){element, UUID_LEN};
	}
	*next += INTALIGN(VARSIZE_ANY(element));
	return (Bytes){VARDATA_ANY(element), VARSIZE_ANY_EXHDR(element)};
}

/* The hash of each word of a set; also the word itself, unless 'elements' is NULL. */
static int64_t *
hash_words(ArrayType *array, uint32 count, Bytes *elements)
{
	int64_t *hashes = palloc(count * sizeof(int64_t));
	const char *next = ARR_DATA_PTR(array);

	for (uint32 i = 0; i < count; i++)
	{
		Bytes word = next_word(ARR_ELEMTYPE(array), &next);

		CHECK_FOR_INTERRUPTS();
		hashes[i] =
			(int64_t) hash_bytes_extended((const unsigned char *) word.start, (int) word.length, 0);
		if (elements != NULL)
			elements[i] = word;
	}
	return hashes;
}

static int
compare_words(const void *left, const void *right)
{
	const Word *a = left;
	const Word *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;

	CHECK_FOR_INTERRUPTS();
	if (a->bytes.length != b->bytes.length)
		return a->bytes.length < b->bytes.length ? -1 : 1;
	return memcmp(a->bytes.start, b->bytes.start, a->bytes.length);
}

static Words
read_words(ArrayType *array)
{
	uint32 count = flash_array_length(array, "set");
	Bytes *elements = palloc(count * sizeof(Bytes));
	int64_t *keys = hash_words(array, count, elements);
	Word *words = palloc(count * sizeof(Word));
	uint32 distinct = 0;

	/* Sort each word's position along with its hash, by storing it in the low bits. */
	for (uint32 i = 0; i < count; i++)
		keys[i] = (keys[i] & ~(int64_t) POSITION_MASK) | i;
	flash_sort(keys, count);
	for (uint32 i = 0; i < count; i++)
		words[i] = (Word){keys[i] & ~(int64_t) POSITION_MASK, elements[keys[i] & POSITION_MASK]};

	/* Words with one key are nearly always copies, which qsort() sees in one pass. */
	for (uint32 start = 0, end = 0; start < count; start = end)
	{
		while (end < count && words[end].key == words[start].key)
			end++;
		if (end - start > 1)
			qsort(words + start, end - start, sizeof(Word), compare_words);
		words[distinct++] = words[start];
		for (uint32 i = start + 1; i < end; i++)
			if (compare_words(&words[distinct - 1], &words[i]) != 0)
				words[distinct++] = words[i];
	}

	pfree(elements);
	pfree(keys);
	return (Words){.words = words, .count = distinct};
}

static const void *
prepare_words(Datum datum, bool repeats)
{
	Words *set = palloc(sizeof(Words));
	int64_t *keys;

	*set = read_words(DatumGetArrayTypeP(datum));
	keys = palloc(set->count * sizeof(int64_t));
	for (uint32 i = 0; i < set->count; i++)
		keys[i] = set->words[i].key;
	set->static_set = flash_static_set_build(keys, set->count, repeats);
	pfree(keys);
	return set;
}

static bool
has_word(const Words *set, const Word *word)
{
	uint32 place = flash_static_set_place(&set->static_set, word->key);

	return set->static_set.keys[place] == word->key &&
		   (compare_words(word, &set->words[set->static_set.positions[place]]) == 0 ||
			bsearch(word, set->words, set->count, sizeof(Word), compare_words) != NULL);
}

static Overlap
word_overlap(const Words *a, Datum other)
{
	Words b = read_words(DatumGetArrayTypeP(other));
	uint32 in_both = 0;

	for (uint32 i = 0; a->count > 0 && i < b.count; i++)
		in_both += has_word(a, &b.words[i]);
	return (Overlap){a->count, b.count, in_both};
}

static double
word_jaccard(const void *prepared, Datum other, bool query_is_prepared)
{
	return jaccard(word_overlap(prepared, other));
}

static double
word_containment(const void *prepared, Datum other, bool query_is_prepared)
{
	return containment(word_overlap(prepared, other), query_is_prepared);
}

Datum
flash_jaccard_texts(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(flash_cached_distance(fcinfo, prepare_words, word_jaccard));
}

Datum
flash_containment_words(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(flash_cached_distance(fcinfo, prepare_words, word_containment));
}

Datum
flash_containment_words_commutator(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(flash_cached_commutator(fcinfo, prepare_words, word_containment));
}

static FlashValue
read_set(Datum datum)
{
	ArrayType *array = DatumGetArrayTypeP(datum);
	Integers set;

	if (has_words(array))
	{
		uint32 count = flash_array_length(array, "set");
		int64_t *hashes = hash_words(array, count, NULL);

		set = (Integers){hashes, flash_sort_distinct(hashes, count)};
	}
	else
		set = read_integers(array);

	return (FlashValue){
		.count = set.count, .elements = (const uint64_t *) set.keys, .dimensions = FLASH_SET_BINS};
}

/* A set of words has no view, because words with the same hash may still differ. */
static bool
view_set(Datum datum, FlashExact *exact)
{
	ArrayType *array = DatumGetArrayTypeP(datum);
	Integers set;

	if (has_words(array))
		return false;

	set = read_integers(array);
	*exact = (FlashExact){set.count, sizeof(int64), set.keys};
	if (ARR_ELEMTYPE(array) != INT8OID)
	{
		int32 *keys = palloc(set.count * sizeof(int32));

		for (uint32 i = 0; i < set.count; i++)
			keys[i] = (int32) set.keys[i];
		*exact = (FlashExact){set.count, sizeof(int32), keys};
	}
	return true;
}

Datum
flash_set_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_SET, read_set, view_set};

	PG_RETURN_POINTER(&type);
}

/*
 * The library of 1.0 would misread smallint[], varchar[] and uuid[].  Their functions therefore
 * have symbols that it lacks, so that a session which still has it gets an error.
 */
Datum
flash_any_set_support(PG_FUNCTION_ARGS)
{
	return flash_set_support(fcinfo);
}

Datum
flash_jaccard_any_integers(PG_FUNCTION_ARGS)
{
	return flash_jaccard_integers(fcinfo);
}

Datum
flash_jaccard_words(PG_FUNCTION_ARGS)
{
	return flash_jaccard_texts(fcinfo);
}
