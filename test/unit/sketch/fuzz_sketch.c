/*
 * fuzz_sketch.c
 *	  The readers of sketches, on any bytes: what they accept can be written, read again and used.
 */
#include <string.h>

#include "core/sketch/summary_format.h"
#include "core/util/host.h"
#include "support/fuzz.h"

/* Larger ones take too long to go through again and again. */
#define MOST_USED_COUNTERS 4096

static uint8_t *
encode(const FlashSummary *summary, size_t *size)
{
	uint8_t *bytes = flash_alloc(flash_summary_encode(summary, NULL));

	*size = flash_summary_encode(summary, bytes);
	return bytes;
}

static char *
print(const FlashSummary *summary)
{
	char *text = flash_alloc(flash_summary_print(summary, NULL) + 1);

	text[flash_summary_print(summary, text)] = '\0';
	return text;
}

static void
seed_both_forms(FlashKeyType type, size_t key_size, int64_t last_weight)
{
	FlashSummary summary = flash_summary_create(9, 2, unit_random() % 3);
	uint8_t key[FLASH_HEAVY_KEY_SIZE + 1] = {0};
	uint8_t *bytes;
	size_t size;

	summary.key_type = type;
	for (uint8_t i = 0; i < 3 && type != FLASH_KEY_UNKNOWN; i++)
	{
		key[key_size - 1] = i;
		flash_summary_add(&summary, key, key_size, i < 2 ? 1 + 300 * i : last_weight);
	}
	flash_summary_flush(&summary);
	bytes = encode(&summary, &size);
	fuzz_seed(bytes, size);
	fuzz_seed(print(&summary), flash_summary_print(&summary, NULL));
}

size_t
fuzz_set_up(void)
{
	seed_both_forms(FLASH_KEY_UNKNOWN, 0, 0);
	seed_both_forms(FLASH_KEY_NUMBER, 9, INT64_MAX - 400);
	seed_both_forms(FLASH_KEY_TEXT, 2, -5);
	seed_both_forms(FLASH_KEY_BYTEA, FLASH_HEAVY_KEY_SIZE + 1, 1);
	seed_both_forms(FLASH_KEY_INET, 5, 1);
	return 15000;
}

static void
check_same(FlashSummary *copy, bool is_read, const FlashFlaw *flaw, const char *text)
{
	char *again;

	if (!CHECK_THAT(is_read, "%s: %s", text, flaw->detail))
		return;
	again = print(copy);
	CHECK_THAT(strcmp(again, text) == 0, "%s came back as %s", text, again);
	flash_free(again);
}

static void
use(FlashSummary *summary)
{
	char *text = print(summary);
	size_t size;
	uint8_t *bytes = encode(summary, &size);
	FlashSummary copy;
	FlashFlaw flaw;
	bool is_read;

	is_read = flash_summary_parse(text, &copy, &flaw);
	check_same(&copy, is_read, &flaw, text);
	if (is_read)
		flash_summary_free(&copy);

	is_read = flash_summary_decode(bytes, size, &copy, &flaw);
	check_same(&copy, is_read, &flaw, text);
	if (is_read)
	{
		/* Each may refuse, but no counter may overflow. */
		flash_summary_merge(summary, &copy);
		flash_summary_add(summary, bytes, 1, INT32_MAX);
		flash_summary_flush(summary);
		flash_summary_settle(summary);
		flash_summary_free(&copy);
	}
	flash_free(bytes);
	flash_free(text);
}

bool
fuzz_try(const uint8_t *input, size_t size)
{
	char *text = fuzz_text(input, size);
	FlashSummary summary;
	FlashFlaw flaw = {0};
	bool is_read = flash_summary_parse(text, &summary, &flaw) ||
				   flash_summary_decode(input, size, &summary, &flaw);

	if (is_read && flash_matrix_count(&summary.matrix) <= MOST_USED_COUNTERS)
		use(&summary);
	if (is_read)
		flash_summary_free(&summary);
	else
		CHECK(flaw.detail[0] != '\0');
	flash_free(text);
	return is_read;
}
