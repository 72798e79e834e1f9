/*
 * wire_sketch.h
 *	  The message that has a batch added to a sketch, and the client's call.
 *
 * The service keeps no matrix.  It replies with what the batch adds to one of zeros.
 */
#ifndef FLASH_PROTOCOL_WIRE_SKETCH_H
#define FLASH_PROTOCOL_WIRE_SKETCH_H

#include "core/sketch/count_min.h"
#include "device/client/remote.h"

/* The most that one message has, so that others need not wait long.  One row may be more. */
#define FLASH_MAX_SKETCH_ADDS (1U << 20)
#define FLASH_MAX_SKETCH_SUMS (1U << 20)

/* The FlashAdds follow.  The reply has a FlashSum for each counter of these rows. */
typedef struct FlashSketchMessage
{
	uint32_t width;
	uint32_t first_row;
	uint32_t rows;
	uint32_t adds;
} FlashSketchMessage;

static_assert(sizeof(FlashSketchMessage) == 16, "FlashSketchMessage is sent");

/* The halves of an int64, in two's complement. */
typedef struct FlashSum
{
	uint32_t low;
	uint32_t high;
} FlashSum;

static inline uint32_t
flash_sketch_rows_at_once(uint32_t width)
{
	return FLASH_MAX(FLASH_MAX_SKETCH_SUMS / width, 1);
}

/* The twin of flash_matrix_add(), for one message's adds.  May have done some rows if it fails. */
extern FlashStatus flash_remote_sketch(FlashLink *link, const FlashMatrix *matrix,
									   const FlashAdd *adds, size_t count);

#endif /* FLASH_PROTOCOL_WIRE_SKETCH_H */
