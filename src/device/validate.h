/*
 * validate.h
 *	  Checks what clients send, so that no kernel leaves its buffers.
 *
 * Each function returns what is wrong, or NULL.
 */
#ifndef FLASH_VALIDATE_H
#define FLASH_VALIDATE_H

#include "device/wire.h"

/* All that can be checked without the segment. */
extern const char *flash_validate_message(const FlashMessage *message, const void *body);

/* The rest, for a FlashAnswerMessage. */
extern const char *flash_validate_answer(const FlashMessage *message, const void *body,
										 const FlashSegmentHeader *header);

/* The rest, for a FlashJoinMessage. */
extern const char *flash_validate_join(const FlashMessage *message, const FlashJoinMessage *join,
									   const FlashSegmentHeader *header);

/* The header and the size.  What they describe is trusted, as it is in a backend. */
extern const char *flash_validate_segment(void *memory, size_t size);

#endif /* FLASH_VALIDATE_H */
