/*
 * remote_walk.c
 *	  Sends a graph to the service, and receives the visits of its walks.
 */
#include "device/wire_walk.h"

FlashStatus
flash_remote_walk(FlashLink *link, FlashWalks *walks)
{
	FlashWalkMessage message = {walks->terms, walks->first_group, walks->groups, walks->top};
	FlashWalkSizes sizes = flash_walk_sizes(&walks->terms);
	struct iovec body[FLASH_BODY_PARTS] = {{&message, sizeof(message)},
										   {(void *) walks->group_ids, sizes.group_ids},
										   {(void *) walks->edges, sizes.edges},
										   {(void *) walks->starts, sizes.starts}};
	struct iovec result[2] = {
		{walks->totals, walks->groups * sizeof(uint64_t)},
		{walks->found, (size_t) walks->groups * walks->top * sizeof(FlashVisits)}};
	FlashStatus status = flash_remote_call(link, FLASH_MESSAGE_WALK, body, result);

	if (status == FLASH_DONE)
		walks->found_count = (link->reply.size - result[0].iov_len) / sizeof(FlashVisits);
	return status;
}
