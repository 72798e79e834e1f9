/*
 * summary_text.c
 *	  Prints and parses a sketch's text form, which is ASCII and depends on no setting.
 *
 *		version=1 type=text width=4 depth=2 seed=0 counts={{0*2,2,0},{0*3,2}} keys={x6869}
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/sketch/summary_format.h"
#include "core/util/host.h"
#include "core/util/numeric.h"

#define MAX_SHOWN_NAME 40

static const char hex_digits[] = "0123456789abcdef";
static const char name_characters[] = "abcdefghijklmnopqrstuvwxyz0123456789_";
static const char white_space[] = " \t\n\r\f\v";

const char *const flash_key_type_names[FLASH_KEY_TYPES] = {
	[FLASH_KEY_UNKNOWN] = "unknown",	 [FLASH_KEY_NUMBER] = "numeric",
	[FLASH_KEY_TEXT] = "text",			 [FLASH_KEY_BYTEA] = "bytea",
	[FLASH_KEY_BOOLEAN] = "boolean",	 [FLASH_KEY_FLOAT4] = "float4",
	[FLASH_KEY_FLOAT8] = "float8",		 [FLASH_KEY_UUID] = "uuid",
	[FLASH_KEY_DATE] = "date",			 [FLASH_KEY_TIME] = "time",
	[FLASH_KEY_TIMESTAMP] = "timestamp", [FLASH_KEY_TIMESTAMPTZ] = "timestamptz",
	[FLASH_KEY_INET] = "inet",			 [FLASH_KEY_BPCHAR] = "bpchar",
};

typedef struct Printer
{
	char *out; /* or NULL */
	size_t size;
} Printer;

typedef struct Parser
{
	const char *start;
	const char *at;
	FlashFlaw *flaw;
} Parser;

static inline void
put_char(Printer *printer, char c)
{
	if (printer->out != NULL)
		printer->out[printer->size] = c;
	printer->size++;
}

static void
put_text(Printer *printer, const char *text)
{
	while (*text != '\0')
		put_char(printer, *text++);
}

static void
put_number(Printer *printer, const char *prefix, int64_t number)
{
	uint64_t rest = number < 0 ? -(uint64_t) number : (uint64_t) number;
	char digits[sizeof("-9223372036854775808")] = {0};
	char *first = digits + sizeof(digits) - 1;

	do
		*--first = (char) ('0' + rest % 10);
	while ((rest /= 10) > 0);
	if (number < 0)
		*--first = '-';
	put_text(printer, prefix);
	put_text(printer, first);
}

static void
put_row(Printer *printer, const int64_t *counters, uint32_t width)
{
	for (uint32_t i = 0, run; i < width; i += run)
	{
		for (run = 1; counters[i] == 0 && i + run < width && counters[i + run] == 0;)
			run++;
		put_number(printer, i == 0 ? "{" : ",", counters[i]);
		if (run > 1)
			put_number(printer, "*", run);
	}
	put_char(printer, '}');
}

static void
put_key(Printer *printer, const FlashHeavyKey *key)
{
	put_char(printer, 'x');
	for (uint32_t i = 0; i < key->size; i++)
	{
		put_char(printer, hex_digits[key->bytes[i] / 16]);
		put_char(printer, hex_digits[key->bytes[i] % 16]);
	}
	if (key->is_cut)
		put_number(printer, "#", (int64_t) key->hash);
}

size_t
flash_summary_print(const FlashSummary *summary, char *out)
{
	const FlashMatrix *matrix = &summary->matrix;
	uint32_t keys = flash_summary_listed(summary);
	Printer printer = {out};

	put_number(&printer, "version=", FLASH_SKETCH_VERSION);
	put_text(&printer, " type=");
	put_text(&printer, flash_key_type_names[summary->key_type]);
	put_number(&printer, " width=", matrix->width);
	put_number(&printer, " depth=", matrix->depth);
	put_number(&printer, " seed=", (int64_t) summary->seed);
	if (summary->taken > 0)
		put_number(&printer, " taken=", summary->taken);

	for (uint32_t row = 0; row < matrix->depth; row++)
	{
		put_text(&printer, row == 0 ? " counts={" : ",");
		put_row(&printer, matrix->counters + (size_t) row * matrix->width, matrix->width);
		flash_check_interrupts();
	}

	put_text(&printer, "} keys={");
	for (uint32_t i = 0; i < keys; i++)
	{
		put_text(&printer, i == 0 ? "" : ",");
		put_key(&printer, &summary->heavy.keys[i]);
	}
	put_char(&printer, '}');
	return printer.size;
}

static bool
complain(const Parser *parser, const char *quote, const char *expected)
{
	if (*parser->at == '\0')
		return flash_flaw(parser->flaw, FLASH_FLAW_DAMAGE, "Expected %s%s%s, but it ends.", quote,
						  expected, quote);
	return flash_flaw(parser->flaw, FLASH_FLAW_DAMAGE, "Expected %s%s%s at character %zu.", quote,
					  expected, quote, (size_t) (parser->at - parser->start) + 1);
}

static bool
accept(Parser *parser, const char *token)
{
	size_t size = strlen(token);

	parser->at += strspn(parser->at, white_space);
	if (strncmp(parser->at, token, size) != 0)
		return false;
	parser->at += size;
	return true;
}

static bool
expect(Parser *parser, const char *token)
{
	return accept(parser, token) || complain(parser, "\"", token);
}

static bool
get_number(Parser *parser, int64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoll(parser->at, &end, 10);
	if (end == parser->at || errno != 0)
		return complain(parser, "", "a 64-bit integer");
	parser->at = end;
	return true;
}

static bool
expect_field(Parser *parser, const char *name)
{
	return expect(parser, name) && expect(parser, "=");
}

static bool
get_field(Parser *parser, const char *name, int64_t *number)
{
	return expect_field(parser, name) && get_number(parser, number);
}

/* A name that is not known may be that of a later release's type, and start like a known one. */
static bool
get_key_type(Parser *parser, FlashKeyType *type)
{
	size_t size;

	parser->at += strspn(parser->at, white_space);
	size = strspn(parser->at, name_characters);
	for (*type = 0; *type < FLASH_KEY_TYPES; ++*type)
		if (strlen(flash_key_type_names[*type]) == size &&
			accept(parser, flash_key_type_names[*type]))
			return true;
	if (size == 0)
		return complain(parser, "", "a key type");
	return flash_flaw(parser->flaw, FLASH_FLAW_VERSION,
					  "Its key type is \"%.*s\", which this library does not know.",
					  (int) FLASH_MIN(size, MAX_SHOWN_NAME), parser->at);
}

static bool
get_header(Parser *parser, FlashSummary *summary)
{
	int64_t version, width, depth, seed;
	FlashKeyType type;

	if (!get_field(parser, "version", &version) ||
		!flash_summary_check_version(version, parser->flaw) || !expect_field(parser, "type") ||
		!get_key_type(parser, &type) || !get_field(parser, "width", &width) ||
		!get_field(parser, "depth", &depth) || !get_field(parser, "seed", &seed) ||
		!flash_summary_begin(summary, width, depth, seed, parser->flaw))
		return false;
	summary->key_type = type;
	return !accept(parser, "taken") || (expect(parser, "=") && get_number(parser, &summary->taken));
}

static bool
get_row(Parser *parser, const FlashMatrix *matrix, uint32_t row)
{
	int64_t *counters = matrix->counters + (size_t) row * matrix->width;
	int64_t left = matrix->width;

	if (!expect(parser, "{"))
		return false;
	do
	{
		int64_t counter;
		int64_t run = 1;

		if (!get_number(parser, &counter) ||
			(counter == 0 && accept(parser, "*") && !get_number(parser, &run)))
			return false;
		if (run < 1 || run > left)
			return flash_flaw(parser->flaw, FLASH_FLAW_DAMAGE, "Row %u does not fit the width.",
							  row + 1);
		counters[matrix->width - left] = counter;
		left -= run;
	} while (accept(parser, ","));

	return expect(parser, "}") &&
		   (left == 0 ||
			flash_flaw(parser->flaw, FLASH_FLAW_DAMAGE, "Row %u has too few counters.", row + 1));
}

static bool
get_counts(Parser *parser, const FlashMatrix *matrix)
{
	if (!expect_field(parser, "counts"))
		return false;
	for (uint32_t row = 0; row < matrix->depth; row++)
	{
		if (!expect(parser, row == 0 ? "{" : ",") || !get_row(parser, matrix, row))
			return false;
		flash_check_interrupts();
	}
	return expect(parser, "}");
}

static bool
get_key(Parser *parser, FlashSummary *summary)
{
	uint8_t bytes[FLASH_HEAVY_KEY_SIZE];
	FlashHeavyKey key = {.bytes = bytes};
	int64_t hash = 0;
	size_t digits;

	if (!expect(parser, "x"))
		return false;
	digits = strspn(parser->at, "0123456789abcdefABCDEF");
	if (digits % 2 != 0 || digits / 2 > sizeof(bytes))
		return complain(parser, "", "a key's bytes in hexadecimal");
	for (; key.size < digits / 2; parser->at += 2)
		bytes[key.size++] = strtol((char[]){parser->at[0], parser->at[1], '\0'}, NULL, 16);

	key.is_cut = accept(parser, "#");
	if (key.is_cut && !get_number(parser, &hash))
		return false;
	key.hash = hash;
	return flash_summary_restore_key(summary, key, parser->flaw);
}

static bool
get_keys(Parser *parser, FlashSummary *summary)
{
	if (!expect_field(parser, "keys") || !expect(parser, "{"))
		return false;
	if (accept(parser, "}"))
		return true;
	do
	{
		if (!get_key(parser, summary))
			return false;
	} while (accept(parser, ","));
	return expect(parser, "}");
}

static bool
expect_end(Parser *parser)
{
	parser->at += strspn(parser->at, white_space);
	return *parser->at == '\0' || complain(parser, "", "the end");
}

bool
flash_summary_parse(const char *text, FlashSummary *summary, FlashFlaw *flaw)
{
	Parser parser = {text, text, flaw};

	*summary = (FlashSummary){0};
	if (get_header(&parser, summary) && get_counts(&parser, &summary->matrix) &&
		get_keys(&parser, summary) && expect_end(&parser) && flash_summary_verify(summary, flaw))
		return true;
	flash_summary_free(summary);
	return false;
}
