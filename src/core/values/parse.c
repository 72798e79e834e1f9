/*
 * parse.c
 *	  The two text forms of a sparse vector: flash_sparse's own, and a line of a LIBSVM file.
 */
#include "core/values/parse.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\v\f"
#define LINE_ENDS "\r\n"
#define DIGITS "0123456789"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct Parser
{
	const char *next;
	const char *spaces; /* what may stand between two parts */
	FlashEntries *entries;
} Parser;

static size_t
count_colons(const char *text)
{
	size_t count = 0;

	for (; *text != '\0'; text++)
		count += *text == ':';
	return count;
}

static bool
is_one_of(char c, const char *set)
{
	return c != '\0' && strchr(set, c) != NULL;
}

static void
skip_spaces(Parser *parser)
{
	while ((unsigned char) *parser->next <= ' ' && is_one_of(*parser->next, parser->spaces))
		parser->next++;
}

static bool
accept(Parser *parser, const char *word)
{
	skip_spaces(parser);
	if (strncmp(parser->next, word, strlen(word)) != 0)
		return false;
	parser->next += strlen(word);
	return true;
}

static bool
expected(Parser *parser, const char *what)
{
	FlashEntries *entries = parser->entries;

	entries->fault = FLASH_FAULT_SYNTAX;
	entries->position = parser->next;
	snprintf(entries->subject, sizeof(entries->subject), "%s", what);
	return false;
}

/* Reads an index or the dimensions.  'fault' is that of a number too long for any integer. */
static bool
read_integer(Parser *parser, const char *what, FlashFault fault, int64_t *number)
{
	FlashEntries *entries = parser->entries;
	const int room = (int) (sizeof(entries->subject) - sizeof("..."));
	char *end;

	skip_spaces(parser);
	errno = 0;
	*number = strtoll(parser->next, &end, 10);
	if (end == parser->next || is_one_of(*parser->next, LINE_ENDS))
		return expected(parser, what);
	if (errno == ERANGE)
	{
		int length = end - parser->next > room ? room : (int) (end - parser->next);

		entries->fault = fault;
		snprintf(entries->subject, sizeof(entries->subject), "%.*s%s", length, parser->next,
				 parser->next + length < end ? "..." : "");
		return false;
	}
	parser->next = end;
	return true;
}

static bool
read_entry(Parser *parser)
{
	int64_t index;
	float value;
	char *end;

	if (!read_integer(parser, "an index", FLASH_FAULT_INDEX_RANGE, &index))
		return false;
	if (!accept(parser, ":"))
		return expected(parser, "\":\"");

	skip_spaces(parser);
	errno = 0;
	value = strtof(parser->next, &end);
	if (end == parser->next || is_one_of(*parser->next, LINE_ENDS))
		return expected(parser, "a value");

	/* ERANGE alone also marks the subnormal numbers, which are good values. */
	if (errno == ERANGE && (value == 0 || isinf(value)))
		return flash_entries_fail(parser->entries, FLASH_FAULT_VALUE_RANGE, index);
	parser->next = end;
	return flash_entries_add(parser->entries, index, value);
}

bool
flash_parse_sparse(const char *text, FlashEntries *entries)
{
	Parser parser = {text, BLANKS LINE_ENDS, entries};
	int64_t dimensions;

	*entries = flash_entries_begin(count_colons(text));
	if (!accept(&parser, "{"))
		return expected(&parser, "\"{\"");
	if (!accept(&parser, "}"))
	{
		do
		{
			if (!read_entry(&parser))
				return false;
		} while (accept(&parser, ","));
		if (!accept(&parser, "}"))
			return expected(&parser, "\",\" or \"}\"");
	}

	if (!accept(&parser, "/"))
		return expected(&parser, "\"/\" and the dimensions");
	if (!read_integer(&parser, "the dimensions", FLASH_FAULT_DIMENSIONS, &dimensions))
		return false;
	skip_spaces(&parser);
	if (*parser.next != '\0')
		return expected(&parser, "nothing more");
	return flash_entries_set_dimensions(entries, dimensions) && flash_entries_finish(entries);
}

static Parser
begin_line(const char *line, FlashEntries *entries)
{
	Parser parser = {line, BLANKS, entries};

	accept(&parser, BYTE_ORDER_MARK);
	parser.next += strspn(parser.next, BLANKS LINE_ENDS);
	return parser;
}

static bool
at_line_end(Parser *parser)
{
	skip_spaces(parser);
	return *parser->next == '\0' || is_one_of(*parser->next, "#" LINE_ENDS);
}

/* Whether only a comment and white space are left.  If not, the parser is at the next line. */
static bool
is_last_line(Parser *parser)
{
	if (*parser->next == '#')
		parser->next += strcspn(parser->next, LINE_ENDS);
	parser->next += strspn(parser->next, BLANKS LINE_ENDS);
	return *parser->next == '\0';
}

static bool
end_field(Parser *parser)
{
	return is_one_of(*parser->next, BLANKS) || at_line_end(parser) || expected(parser, "a space");
}

/*
 * A label is a number, or whole numbers with commas between them.  To take any word for a label
 * would turn headings and lines of CSV into zero vectors.
 */
static bool
skip_label(Parser *parser)
{
	Parser ahead = *parser;
	char *end;

	ahead.next += strcspn(ahead.next, ":#" BLANKS LINE_ENDS);
	if (accept(&ahead, ":"))
		return true;

	(void) strtod(parser->next, &end);
	if (end == parser->next)
		return expected(parser, "a label or an index");
	parser->next = end;
	while (parser->next[0] == ',' && is_one_of(parser->next[1], DIGITS))
		parser->next += 1 + strspn(parser->next + 1, DIGITS);
	return end_field(parser);
}

static bool
skip_query_id(Parser *parser)
{
	if (accept(parser, "qid:"))
	{
		skip_spaces(parser);
		if (!is_one_of(*parser->next, DIGITS))
			return expected(parser, "a query id");
		parser->next += strspn(parser->next, DIGITS);
		return end_field(parser);
	}
	return true;
}

bool
flash_libsvm_is_blank(const char *line)
{
	Parser parser = begin_line(line, NULL);

	return is_last_line(&parser);
}

bool
flash_parse_libsvm(const char *line, int64_t dimensions, FlashEntries *entries)
{
	Parser parser = begin_line(line, entries);

	*entries = flash_entries_begin(count_colons(line));
	if (!flash_entries_set_dimensions(entries, dimensions))
		return false;
	if (!at_line_end(&parser) && !(skip_label(&parser) && skip_query_id(&parser)))
		return false;
	while (!at_line_end(&parser))
		if (!read_entry(&parser) || !end_field(&parser))
			return false;
	if (!is_last_line(&parser))
		return expected(&parser, "no second line");
	return flash_entries_finish(entries);
}
