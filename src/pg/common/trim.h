/*
 * trim.h
 *	  Ignores the white space around a name that a user has typed.
 */
#ifndef FLASH_COMMON_TRIM_H
#define FLASH_COMMON_TRIM_H

#include "parser/scansup.h"

/* Returns the first character that is not white space, and the length up to the last one. */
static inline const char *
flash_trim(const char *string, size_t *length)
{
	while (scanner_isspace(*string))
		string++;
	*length = strlen(string);
	while (*length > 0 && scanner_isspace(string[*length - 1]))
		(*length)--;
	return string;
}

#endif /* FLASH_COMMON_TRIM_H */
