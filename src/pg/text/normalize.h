/*
 * normalize.h
 *	  Brings text to a normal form of Unicode, before it is cut into shingles.
 *
 * Indexes store what is derived from the result.  So characters that are newer than Unicode 15.0
 * are left as they are, whatever version the library has.
 */
#ifndef FLASH_TEXT_NORMALIZE_H
#define FLASH_TEXT_NORMALIZE_H

/* UTF-8 that need not end with a zero byte. */
typedef struct FlashUtf8
{
	const char *bytes;
	size_t length;
} FlashUtf8;

/* These return their argument if it is all ASCII, and may leave any ASCII letter in upper case. */

/* NFKC_Casefold.  Without 'fold_case', NFKC without the default ignorable code points. */
extern FlashUtf8 flash_normalize(FlashUtf8 string, bool fold_case);

/* The form of extension version 1.0: no U+FEFF, and with 'fold_case', simple case folding. */
extern FlashUtf8 flash_normalize_simply(FlashUtf8 string, bool fold_case);

#endif /* FLASH_TEXT_NORMALIZE_H */
