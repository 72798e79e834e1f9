/*
 * summary_format.c
 *	  A sketch's stored form and text form never change, and their readers refuse any damage.
 */
#include <string.h>

#include "core/sketch/summary_format.h"
#include "core/util/host.h"
#include "support/unit.h"

/* Databases hold values like these, so every later release must read them. */
static const uint8_t frozen_bytes[] = {
	0x01, 0x00, 0x02, 0x03, 0x0b, 0x00, 0x00, 0x00, 0x10, 0x32, 0x54, 0x76, 0x98, 0xba, 0xdc, 0xfe,
	0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x2d, 0x74, 0x0f, 0x78, 0x9b, 0xaf, 0x24, 0x96,
	0x00, 0x02, 0xd8, 0x84, 0x80, 0x80, 0x80, 0x40, 0x00, 0x04, 0x04, 0x02, 0x00, 0x02, 0x04, 0x00,
	0x04, 0x80, 0x80, 0x80, 0x80, 0x80, 0x40, 0xd8, 0x04, 0x00, 0x02, 0x02, 0x00, 0x01, 0xd8, 0x04,
	0x80, 0x80, 0x80, 0x80, 0x80, 0x40, 0x04, 0x00, 0x04, 0x02, 0x00, 0x03, 0x04, 0x28, 0x74, 0x68,
	0x61, 0x74, 0x20, 0x69, 0x73, 0x20, 0x74, 0x68, 0x65, 0x20, 0x71, 0x75, 0x65, 0x73, 0x74, 0x69,
	0x6f, 0x6e, 0x04, 0x62, 0x65, 0x10, 0x71, 0x75, 0x65, 0x73, 0x74, 0x69, 0x6f, 0x6e, 0x00};

static const char frozen_text[] =
	"version=1 type=text width=11 depth=3 seed=-81985529216486896 "
	"counts={{0*2,1099511628076,0*4,2,1,0*2},{2,0*4,1099511627776,300,0*2,1,0},{300,1099511627776,"
	"2,0*4,1,0*3}} "
	"keys={x7468617420697320746865207175657374696f6e,x6265,x7175657374696f6e,x}";

static const struct
{
	const char *key;
	int64_t weight;
} frozen_adds[] = {{"", 1}, {"be", 300}, {"question", 2}, {"that is the question", 1LL << 40}};

#define FROZEN_SEED 0xfedcba9876543210U
#define KEY_TYPE_AT 2

typedef struct Forms
{
	uint8_t *bytes;
	size_t size;
	char *text;
} Forms;

/* Frees the sketch. */
static Forms
forms_of(FlashSummary *summary)
{
	size_t length = flash_summary_print(summary, NULL);
	Forms forms = {.size = flash_summary_encode(summary, NULL), .text = flash_alloc(length + 1)};

	forms.bytes = flash_alloc(forms.size);
	CHECK_EQUAL(flash_summary_encode(summary, forms.bytes), forms.size);
	CHECK_EQUAL(flash_summary_print(summary, forms.text), length);
	forms.text[length] = '\0';
	flash_summary_free(summary);
	return forms;
}

static void
free_forms(Forms forms)
{
	flash_free(forms.bytes);
	flash_free(forms.text);
}

static void
check_forms(FlashSummary *summary, const uint8_t *bytes, size_t size, const char *text)
{
	Forms forms = forms_of(summary);

	CHECK(forms.size == size && memcmp(forms.bytes, bytes, size) == 0);
	CHECK_THAT(strcmp(forms.text, text) == 0, "%.300s", forms.text);
	free_forms(forms);
}

/* Either form gives both. */
static void
check_readers(const uint8_t *bytes, size_t size, const char *text)
{
	FlashSummary summary;
	FlashFlaw flaw = {0};

	if (CHECK_THAT(flash_summary_decode(bytes, size, &summary, &flaw), "%s", flaw.detail))
		check_forms(&summary, bytes, size, text);
	if (CHECK_THAT(flash_summary_parse(text, &summary, &flaw), "%s", flaw.detail))
		check_forms(&summary, bytes, size, text);
}

static void
test_frozen(void)
{
	FlashSummary summary = flash_summary_create(11, 3, FROZEN_SEED);

	summary.key_type = FLASH_KEY_TEXT;
	for (size_t i = 0; i < LENGTH(frozen_adds); i++)
		CHECK(flash_summary_add(&summary, (const uint8_t *) frozen_adds[i].key,
								strlen(frozen_adds[i].key), frozen_adds[i].weight));
	flash_summary_flush(&summary);
	check_forms(&summary, frozen_bytes, sizeof(frozen_bytes), frozen_text);
	check_readers(frozen_bytes, sizeof(frozen_bytes), frozen_text);
}

/* Some have cut keys, a full list, or counters below zero. */
static void
test_round_trips(void)
{
	for (int round = 0; round < 60; round++)
	{
		FlashSummary summary =
			flash_summary_create(1 + unit_random() % 300, 1 + unit_random() % 6, unit_random());
		size_t longest = round % 5 == 0 ? 2 * FLASH_HEAVY_KEY_SIZE : 12;
		uint8_t key[2 * FLASH_HEAVY_KEY_SIZE] = {0};
		Forms forms;

		summary.key_type = FLASH_KEY_BYTEA;
		for (int i = 0; i < round * round; i++)
		{
			int64_t weight = (int64_t) (unit_random() >> (14 + unit_random() % 50));

			flash_store_word(key, sizeof(uint64_t), unit_random());
			CHECK(flash_summary_add(&summary, key, unit_random() % longest,
									round % 3 == 0 && i % 2 == 0 ? -weight : weight));
		}
		flash_summary_flush(&summary);
		forms = forms_of(&summary);
		check_readers(forms.bytes, forms.size, forms.text);
		free_forms(forms);
	}
}

static bool
is_refused(const uint8_t *bytes, size_t size, FlashFlawKind *kind)
{
	FlashSummary summary;
	FlashFlaw flaw = {0};
	bool refused = !flash_summary_decode(bytes, size, &summary, &flaw);

	*kind = flaw.kind;
	return refused && flaw.detail[0] != '\0';
}

static void
test_damaged_bytes(void)
{
	uint8_t bytes[sizeof(frozen_bytes) + 1] = {0};
	FlashFlawKind kind;

	memcpy(bytes, frozen_bytes, sizeof(frozen_bytes));
	CHECK(is_refused(bytes, sizeof(bytes), &kind));
	for (size_t i = 0; i < sizeof(frozen_bytes); i++)
	{
		CHECK_THAT(is_refused(bytes, i, &kind), "%zu bytes", i);
		for (int bit = 0; bit < 8; bit++)
		{
			bytes[i] ^= 1 << bit;
			CHECK_THAT(is_refused(bytes, sizeof(frozen_bytes), &kind), "byte %zu, bit %d", i, bit);
			CHECK_EQUAL(kind == FLASH_FLAW_VERSION,
						i < KEY_TYPE_AT || bytes[KEY_TYPE_AT] >= FLASH_KEY_TYPES);
			bytes[i] ^= 1 << bit;
		}
	}
}

/* The text has no checksum, so a change to a key or the seed gives another sketch. */
static void
test_damaged_text(void)
{
	size_t counts = strstr(frozen_text, "counts") - frozen_text;
	size_t keys = strstr(frozen_text, " keys") - frozen_text;
	char text[sizeof(frozen_text)];
	FlashSummary summary;
	FlashFlaw flaw;

	for (size_t i = 0; frozen_text[i] != '\0'; i++)
	{
		memcpy(text, frozen_text, sizeof(text));
		text[i] = '\0';
		CHECK_THAT(!flash_summary_parse(text, &summary, &flaw), "%s", text);

		for (const char *c = "09-*,{}x#"; *c != '\0'; c++)
		{
			text[i] = *c;
			if (!flash_summary_parse(text, &summary, &flaw))
				continue;
			CHECK_THAT(i < counts || i > keys || *c == frozen_text[i], "%s", text);
			flash_summary_free(&summary);
		}
	}
}

int
main(void)
{
	test_frozen();
	test_round_trips();
	test_damaged_bytes();
	test_damaged_text();
	return unit_finish();
}
