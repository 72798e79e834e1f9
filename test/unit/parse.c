/*
 * parse.c
 *	  The parsers of sparse vectors, on damaged text: each gives a sound vector or a sound fault.
 */
#include <math.h>
#include <string.h>

#include "core/host.h"
#include "core/parse.h"
#include "support/unit.h"

#define ROUNDS 100000
#define LONGEST 128

static const char alphabet[] = "0123456789{}:,/+-.eExnaif# \t\r\n\xef\xbb\xbf";

static void
damage(char *text)
{
	size_t length = strlen(text);
	size_t at = unit_random() % (length + 1);
	size_t added = unit_random() % 8 == 0 ? 24 : unit_random() % 2;
	size_t removed = unit_random() % 8 == 0 ? length - at : at < length && unit_random() % 2;

	memmove(text + at + added, text + at + removed, length - at - removed + 1);
	memset(text + at, alphabet[unit_random() % (sizeof(alphabet) - 1)], added);
}

static void
check_outcome(const char *text, bool valid, const FlashEntries *entries)
{
	uint32_t indices[LONGEST];
	float values[LONGEST];

	if (!valid)
	{
		CHECK_THAT(entries->fault != 0 && entries->fault != FLASH_FAULT_ENTRIES &&
					   entries->subject[0] != '\0',
				   "\"%s\" has fault %d", text, entries->fault);
		if (entries->fault == FLASH_FAULT_SYNTAX)
			CHECK(entries->position >= text && entries->position <= text + strlen(text));
		return;
	}

	flash_entries_write(entries, indices, values);
	for (uint32_t i = 0; i < entries->nonzeros; i++)
		CHECK_THAT(indices[i] < entries->dimensions && (i == 0 || indices[i] > indices[i - 1]) &&
					   isfinite(values[i]) && values[i] != 0,
				   "entry %u of \"%s\"", i, text);
}

static void
check_damaged(const char *original, bool libsvm)
{
	int accepted = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		char text[LONGEST];
		FlashEntries entries;
		bool valid;

		memcpy(text, original, strlen(original) + 1);
		for (int i = 0; i <= round % 3; i++)
			damage(text);
		valid =
			libsvm ? flash_parse_libsvm(text, 90, &entries) : flash_parse_sparse(text, &entries);
		check_outcome(text, valid, &entries);
		accepted += valid;
		flash_free(entries.words);
	}
	CHECK_THAT(accepted > ROUNDS / 20 && accepted < ROUNDS / 2, "accepted %d", accepted);
}

int
main(void)
{
	check_damaged("{71:2e3, 1:0.5,7:0,17:-4}/90", false);
	check_damaged("1,2 qid:3 71:2e3 1:0.5\t7:0 17:-4 # a\r\n", true);
	return unit_finish();
}
