/*
 * join_method.h
 *	  What every method of joining provides, so that a join can choose among them.
 */
#ifndef FLASH_JOIN_JOIN_METHOD_H
#define FLASH_JOIN_JOIN_METHOD_H

#include "core/join/join.h"

/* A method's own state begins with this. */
struct FlashPendingJoin
{
	FlashMatches (*finish)(FlashPendingJoin *pending);
};

/* These are as flash_join_block_size() and flash_join_begin(). */
extern uint32_t flash_code_join_block_size(const FlashSegment *segment, uint32_t wanted,
										   size_t memory);
extern FlashPendingJoin *flash_code_join_begin(const FlashJoin *join,
											   const FlashResources *resources);

extern uint32_t flash_checked_join_block_size(const FlashSegment *segment, uint32_t wanted,
											  size_t memory);
extern FlashPendingJoin *flash_checked_join_begin(const FlashJoin *join,
												  const FlashResources *resources);

/* These are as flash_join_block_size() and flash_join(), for a family that has 'prepare_hash'. */
extern uint32_t flash_search_join_block_size(uint32_t wanted, size_t memory);
extern FlashMatches flash_join_by_searches(const FlashJoin *join, const FlashResources *resources);

#endif /* FLASH_JOIN_JOIN_METHOD_H */
