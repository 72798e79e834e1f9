/*
 * wire_sketch.h
 *	  The message that asks for a batch of adds to a count-min sketch to be summed.
 *
 * The service keeps no matrix.  It replies with the sums that the client must add to its counters.
 */
#ifndef FLASH_PROTOCOL_WIRE_SKETCH_H
#define FLASH_PROTOCOL_WIRE_SKETCH_H

#include "core/sketch/count_min.h"
#include "device/protocol/wire.h"

/*
 * The most adds and sums for one message, so that other clients need not wait long.  A single row
 * of the matrix may have more sums.
 */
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

#endif /* FLASH_PROTOCOL_WIRE_SKETCH_H */
