/*
 * wire_walk.h
 *	  The message that asks for random walks.
 */
#ifndef FLASH_PROTOCOL_WIRE_WALK_H
#define FLASH_PROTOCOL_WIRE_WALK_H

#include "core/pagerank/walk.h"
#include "device/protocol/wire.h"

/*
 * A FlashWalks.  It is followed by the ids of all groups, by the alias table of the edges, and by
 * that of the starts, if it has rows.  The reply has the total visits of each group, and then the
 * FlashVisits of the top nodes.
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
