/*
 * wire_walk.h
 *	  The message that asks for walks, and the client's call.
 */
#ifndef FLASH_PROTOCOL_WIRE_WALK_H
#define FLASH_PROTOCOL_WIRE_WALK_H

#include "core/pagerank/walk.h"
#include "device/protocol/wire.h"

/*
 * A FlashWalks.  All the groups' ids follow, then the words of the edges, and then those of the
 * starts, if they have rows.  The reply is the totals, and then the FlashVisits found.
 */
typedef struct FlashWalkMessage
{
	FlashWalkTerms terms;
	uint32_t first_group;
	uint32_t groups;
	uint32_t top;
	uint32_t padding;
} FlashWalkMessage;

static_assert(sizeof(FlashWalkMessage) == 64, "FlashWalkMessage is sent");

/* In bytes, and in the order in which they are sent. */
typedef struct FlashWalkSizes
{
	size_t group_ids;
	size_t edges;
	size_t starts;
} FlashWalkSizes;

static inline FlashWalkSizes
flash_walk_sizes(const FlashWalkTerms *terms)
{
	return (FlashWalkSizes){
		terms->starts.rows * sizeof(uint64_t), flash_alias_words(&terms->edges) * sizeof(uint32_t),
		terms->starts.rows > 0 ? flash_alias_words(&terms->starts) * sizeof(uint32_t) : 0};
}

#endif /* FLASH_PROTOCOL_WIRE_WALK_H */
