/*
 * parse.c
 *	  The text forms of a vector: a list of numbers, flash_sparse's own, and a line of LIBSVM.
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

/* Reads a quote if there is one, and returns what must close it. */
static const char *
open_quote(Parser *parser)
{
	if (accept(parser, "\""))
		return "\"";
	return accept(parser, "'") ? "'" : "";
}

static bool
close_quote(Parser *parser, const char *quote)
{
	return *quote == '\0' || accept(parser, quote) || expected(parser, "a closing quote");
}

static bool
read_value(Parser *parser, int64_t index)
{
	const char *quote = open_quote(parser);
	float value;
	char *end;

	skip_spaces(parser);
	errno = 0;
	value = strtof(parser->next, &end);
	if (end == parser->next || is_one_of(*parser->next, LINE_ENDS))
		return expected(parser, "a value");

	/* ERANGE alone also marks the subnormal numbers, which are good values. */
	if (errno == ERANGE && (value == 0 || isinf(value)))
		return flash_entries_fail(parser->entries, FLASH_FAULT_VALUE_RANGE, index);
	parser->next = end;
	return close_quote(parser, quote) && flash_entries_add(parser->entries, index, value);
}

static bool
read_entry(Parser *parser)
{
	const char *quote = open_quote(parser);
	int64_t index;

	if (!read_integer(parser, "an index", FLASH_FAULT_INDEX_RANGE, &index) ||
		!close_quote(parser, quote))
		return false;
	if (!accept(parser, ":"))
		return expected(parser, "\":\"");
	return read_value(parser, index);
}

/* Files that were saved on Windows may begin with a byte order mark. */
static Parser
begin_text(const char *text, const char *spaces, FlashEntries *entries)
{
	Parser parser = {text, spaces, entries};

	accept(&parser, BYTE_ORDER_MARK);
	parser.next += strspn(parser.next, BLANKS LINE_ENDS);
	return parser;
}

static bool
end_text(Parser *parser)
{
	skip_spaces(parser);
	return *parser->next == '\0' || expected(parser, "nothing more");
}

/* Returns the bracket that closes the one that it reads, or NULL. */
static const char *
open_bracket(Parser *parser)
{
	if (accept(parser, "["))
		return "]";
	if (accept(parser, "{"))
		return "}";
	return accept(parser, "(") ? ")" : NULL;
}

/* Commas and white space cannot both be separators, or "[1,5 2,5]" would be four numbers. */
bool
flash_parse_dense(const char *text, FlashEntries *entries)
{
	Parser parser = begin_text(text, BLANKS LINE_ENDS, entries);
	const char *closing = open_bracket(&parser);
	bool has_commas = strchr(text, ',') != NULL;
	const char *end = parser.next;

	*entries = flash_entries_begin(strlen(text) / 2, 1);
	if (closing == NULL)
		return expected(&parser, "\"[\"");
	for (; !accept(&parser, closing); end = parser.next)
	{
		if (entries->count > 0 && !(has_commas ? accept(&parser, ",") : parser.next > end))
			return expected(&parser, "\",\" or a closing bracket");
		if (!read_value(&parser, entries->count + 1))
			return false;
	}
	return end_text(&parser) && flash_entries_set_dimensions(entries, entries->count) &&
		   flash_entries_finish(entries);
}

bool
flash_parse_sparse(const char *text, FlashIndexing indexing, FlashEntries *entries)
{
	Parser parser = begin_text(text, BLANKS LINE_ENDS, entries);

	*entries = flash_entries_begin(count_colons(text), indexing.first_index);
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

	if (accept(&parser, "/") &&
		!read_integer(&parser, "the dimensions", FLASH_FAULT_DIMENSIONS, &indexing.dimensions))
		return false;
	return end_text(&parser) && flash_entries_set_dimensions(entries, indexing.dimensions) &&
		   flash_entries_finish(entries);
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

static FlashField
field_from(const char *start, const Parser *parser)
{
	return (FlashField){start, (size_t) (parser->next - start)};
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
read_label(Parser *parser, FlashField *label)
{
	const char *start = parser->next;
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
	*label = field_from(start, parser);
	return end_field(parser);
}

static bool
read_query_id(Parser *parser, FlashField *query_id)
{
	const char *start;

	if (!accept(parser, "qid:"))
		return true;

	skip_spaces(parser);
	start = parser->next;
	parser->next += *start == '-';
	if (!is_one_of(*parser->next, DIGITS))
		return expected(parser, "a query id");
	parser->next += strspn(parser->next, DIGITS);
	*query_id = field_from(start, parser);
	return end_field(parser);
}

bool
flash_libsvm_is_blank(const char *line)
{
	Parser parser = begin_text(line, BLANKS, NULL);

	return is_last_line(&parser);
}

bool
flash_parse_libsvm(const char *line, FlashIndexing indexing, FlashLibsvmHead *head,
				   FlashEntries *entries)
{
	Parser parser = begin_text(line, BLANKS, entries);

	*head = (FlashLibsvmHead){0};
	*entries = flash_entries_begin(count_colons(line), indexing.first_index);
	if (!flash_entries_set_dimensions(entries, indexing.dimensions))
		return false;
	if (!at_line_end(&parser) &&
		!(read_label(&parser, &head->label) && read_query_id(&parser, &head->query_id)))
		return false;
	while (!at_line_end(&parser))
		if (!read_entry(&parser) || !end_field(&parser))
			return false;
	if (!is_last_line(&parser))
		return expected(&parser, "no second line");
	return flash_entries_finish(entries);
}
