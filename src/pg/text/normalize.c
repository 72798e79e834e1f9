/*
 * normalize.c
 *	  Normalizes text with ICU.
 *
 * ICU cannot be interrupted, and takes quadratic time to sort a run of combining marks.  So it is
 * given short pieces, each of which ends before a character that combines with no earlier one.
 */
#include "postgres.h"

#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/uset.h>
#include <unicode/ustring.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "pg/text/normalize.h"

/* A piece's length in UTF-16 units.  Only a run of marks that no language has reaches the most. */
#define MIN_PIECE 32
#define MAX_PIECE 512

/* The most units that one unit becomes in normalization, and the most bytes that it has. */
#define MAX_EXPANSION 18
#define MAX_UNIT_BYTES 3

#define BYTE_ORDER_MARK 0xfeff

/* These last as long as the process. */
static USet *repertoire;
static const UNormalizer2 *nfd;
static const UNormalizer2 *nfkc;
static const UNormalizer2 *nfkc_casefold;

static void
check_status(UErrorCode status)
{
	if (U_FAILURE(status))
		elog(ERROR, "could not normalize text: %s", u_errorName(status));
}

/* ICU's functions do nothing once the status is a failure. */
static void
open_normalizers(void)
{
	UErrorCode status = U_ZERO_ERROR;

	if (nfkc_casefold != NULL)
		return;
	repertoire = uset_openPattern(u"[:Age=15.0:]", -1, &status);
	check_status(status);
	uset_freeze(repertoire);
	nfd = unorm2_openFiltered(unorm2_getNFDInstance(&status), repertoire, &status);
	nfkc = unorm2_openFiltered(unorm2_getNFKCInstance(&status), repertoire, &status);
	nfkc_casefold =
		unorm2_openFiltered(unorm2_getNFKCCasefoldInstance(&status), repertoire, &status);
	check_status(status);
}

/* Returns the position of the first byte from 'at' on that is not ASCII, or else the length. */
static size_t
skip_ascii(FlashUtf8 string, size_t at)
{
	for (uint64 words[4]; at + sizeof(words) <= string.length; at += sizeof(words))
	{
		memcpy(words, string.bytes + at, sizeof(words));
		if ((words[0] | words[1] | words[2] | words[3]) & UINT64CONST(0x8080808080808080))
			break;
	}
	while (at < string.length && !IS_HIGHBIT_SET(string.bytes[at]))
		at++;
	return at;
}

static UChar32
next_character(FlashUtf8 string, size_t *at)
{
	UChar32 c;

	U8_NEXT_OR_FFFD(string.bytes, *at, string.length, c);
	return c;
}

static bool
is_ignorable(UChar32 c)
{
	return u_hasBinaryProperty(c, UCHAR_DEFAULT_IGNORABLE_CODE_POINT) &&
		   uset_contains(repertoire, c);
}

/*
 * The Greek iota subscript, and the letters that have it.  It is a mark that folds to a letter, so
 * it must be sorted among the other marks first (the Unicode Standard, section 3.13).
 */
static bool
may_have_iota_subscript(UChar32 c)
{
	return c == 0x345 || (c >= 0x1f80 && c <= 0x1ffc);
}

/* Normalizes the piece that starts at 'at'.  Returns the position after it. */
static size_t
append_piece(StringInfo result, FlashUtf8 string, size_t at, bool fold_case)
{
	UChar piece[MAX_PIECE + 1];
	UChar decomposed[lengthof(piece) * MAX_EXPANSION];
	UChar normal[lengthof(decomposed)];
	const UChar *source = piece;
	UErrorCode status = U_ZERO_ERROR;
	bool decompose = false;
	int32 length = 0;

	for (size_t next = at; at < string.length && length < MAX_PIECE; at = next)
	{
		UChar32 c = next_character(string, &next);

		if (length >= MIN_PIECE && unorm2_hasBoundaryBefore(nfkc, c) &&
			unorm2_hasBoundaryBefore(nfkc_casefold, c))
			break;
		if (fold_case || !is_ignorable(c))
			U16_APPEND_UNSAFE(piece, length, c);
		decompose |= may_have_iota_subscript(c);
	}

	if (decompose)
	{
		length = unorm2_normalize(nfd, piece, length, decomposed, lengthof(decomposed), &status);
		source = decomposed;
	}
	length = unorm2_normalize(fold_case ? nfkc_casefold : nfkc, source, length, normal,
							  lengthof(normal), &status);
	check_status(status);

	enlargeStringInfo(result, length * MAX_UNIT_BYTES);
	u_strToUTF8(result->data + result->len, result->maxlen - result->len, &length, normal, length,
				&status);
	check_status(status);
	result->len += length;
	return at;
}

FlashUtf8
flash_normalize(FlashUtf8 string, bool fold_case)
{
	StringInfoData result;

	if (skip_ascii(string, 0) == string.length)
		return string;

	open_normalizers();
	initStringInfo(&result);
	for (size_t at = 0; at < string.length;)
	{
		/* ASCII is copied, but for its last character, which may combine with what follows. */
		size_t start = Max(skip_ascii(string, at), at + 1) - 1;

		CHECK_FOR_INTERRUPTS();
		appendBinaryStringInfo(&result, string.bytes + at, (int) (start - at));
		at = append_piece(&result, string, start, fold_case);
	}
	return (FlashUtf8){result.data, result.len};
}

/* Unicode 15.1 added simple foldings for three older characters. */
static UChar32
fold_simply(UChar32 c)
{
	if (!uset_contains(repertoire, c) || c == 0x1fd3 || c == 0x1fe3 || c == 0xfb05)
		return c;
	return u_foldCase(c, U_FOLD_CASE_DEFAULT);
}

FlashUtf8
flash_normalize_simply(FlashUtf8 string, bool fold_case)
{
	StringInfoData result;

	if (skip_ascii(string, 0) == string.length)
		return string;

	open_normalizers();
	initStringInfo(&result);
	for (size_t at = 0; at < string.length;)
	{
		UChar32 c = next_character(string, &at);

		CHECK_FOR_INTERRUPTS();
		enlargeStringInfo(&result, U8_MAX_LENGTH);
		if (c != BYTE_ORDER_MARK)
			U8_APPEND_UNSAFE(result.data, result.len, fold_case ? fold_simply(c) : c);
	}
	return (FlashUtf8){result.data, result.len};
}
