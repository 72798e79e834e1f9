/*
 * validate.h
 *	  Checks of messages and segments, which ensure that no kernel leaves its buffers.
 *
 * Each function returns what is wrong, or NULL.  Checks that only one handler needs are in its
 * file.
 */
#ifndef FLASH_SERVER_VALIDATE_H
#define FLASH_SERVER_VALIDATE_H

#include "device/protocol/wire.h"

#define FLASH_WRONG_SIZE "its size does not match its contents"

static inline bool
flash_is_within(uint64_t value, uint64_t least, uint64_t most)
{
	return value >= least && value <= most;
}

extern const char *flash_check_shape(const FlashShape *shape);
extern const char *flash_check_tables(const FlashTables *tables, uint32_t rows);

/* Checks a body that starts with the name of a segment. */
extern const char *flash_check_name(const void *body, size_t size);

/* Checks as much of a FlashSearchMessage as does not depend on its segment. */
extern const char *flash_check_search(const void *body, size_t size);

/* Checks the rest of a FlashSearchMessage, against its segment. */
extern const char *flash_validate_search(const FlashMessage *message, const void *body,
										 const FlashSegmentHeader *header);

/* Checks a FlashJoinMessage against its segment. */
extern const char *flash_validate_join(const FlashMessage *message, const FlashJoinMessage *join,
									   const FlashSegmentHeader *header);

/* Checks a segment's header.  Contents that match their checksums are trusted, as in a backend. */
extern const char *flash_check_header(const FlashSegmentHeader *header);

#endif /* FLASH_SERVER_VALIDATE_H */
