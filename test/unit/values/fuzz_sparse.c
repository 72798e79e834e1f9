/*
 * fuzz_sparse.c
 *	  The parsers of vectors, on any text: each gives a sound vector or a sound fault.
 */
#include <math.h>
#include <string.h>

#include "core/util/host.h"
#include "core/values/parse.h"
#include "core/values/sparse.h"
#include "support/fuzz.h"

#define DIMENSIONS 90

size_t
fuzz_set_up(void)
{
	static const char *const seeds[] = {"{71:2e3, 1:0.5,7:0,17:-4}/90",
										" {} / 2147483647 ",
										"1,2 qid:3 71:2e3 1:0.5\t7:0 17:-4 # a\r\n",
										"\xef\xbb\xbf-1.5 90:1e-45",
										"{\"4294967295\": 1, '2147483649': -2, \"0\": 3}",
										"1 qid:-7 0:0.5 89:1",
										"[0.5, -0,2e3 ,7]",
										" ( 1.  -2.5e-01\n 3. )"};

	for (size_t i = 0; i < LENGTH(seeds); i++)
		fuzz_seed(seeds[i], strlen(seeds[i]));
	return 100000;
}

static void
check_vector(const char *text, const FlashEntries *entries)
{
	uint32_t *indices = flash_alloc(entries->nonzeros * sizeof(uint32_t));
	float *values = flash_alloc(entries->nonzeros * sizeof(float));

	flash_entries_write(entries, indices, values);
	for (uint32_t i = 0; i < entries->nonzeros; i++)
		CHECK_THAT(indices[i] < entries->dimensions && (i == 0 || indices[i] > indices[i - 1]) &&
					   isfinite(values[i]) && values[i] != 0,
				   "entry %u of \"%s\"", i, text);
	flash_free(values);
	flash_free(indices);
}

static bool
check_outcome(const char *text, bool is_valid, const FlashEntries *entries)
{
	if (is_valid)
		check_vector(text, entries);
	else
		CHECK_THAT(entries->fault != 0 && entries->fault != FLASH_FAULT_ENTRIES &&
					   entries->subject[0] != '\0' &&
					   (entries->fault != FLASH_FAULT_SYNTAX ||
						(entries->position >= text && entries->position <= text + strlen(text))),
				   "\"%s\" has fault %d", text, entries->fault);
	flash_free(entries->words);
	return is_valid;
}

static bool
lies_within(FlashField field, const char *text)
{
	return field.length == 0 ||
		   (field.start >= text && field.start + field.length <= text + strlen(text));
}

static bool
try_sparse(const char *text, int first_index)
{
	FlashIndexing indexing = {FLASH_MAX_SPARSE_DIMENSIONS, first_index};
	FlashEntries entries;

	return check_outcome(text, flash_parse_sparse(text, indexing, &entries), &entries);
}

static bool
try_line(const char *text, int first_index)
{
	FlashIndexing indexing = {DIMENSIONS, first_index};
	FlashLibsvmHead head;
	FlashEntries entries;
	bool is_line =
		check_outcome(text, flash_parse_libsvm(text, indexing, &head, &entries), &entries);

	CHECK_THAT(!flash_libsvm_is_blank(text) || !is_line || entries.count == 0, "\"%s\"", text);
	CHECK_THAT(lies_within(head.label, text) && lies_within(head.query_id, text), "\"%s\"", text);
	return is_line;
}

static bool
try_dense(const char *text)
{
	FlashEntries entries;
	bool is_vector = check_outcome(text, flash_parse_dense(text, &entries), &entries);

	CHECK_THAT(!is_vector || entries.count == entries.dimensions, "\"%s\"", text);
	return is_vector;
}

bool
fuzz_try(const uint8_t *input, size_t size)
{
	char *text = fuzz_text(input, size);
	bool is_valid = try_dense(text);

	for (int first_index = 0; first_index <= 1; first_index++)
	{
		is_valid |= try_sparse(text, first_index);
		is_valid |= try_line(text, first_index);
	}
	flash_free(text);
	return is_valid;
}
