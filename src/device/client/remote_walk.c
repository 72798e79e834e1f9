/*
 * remote_walk.c
 *	  Sends a graph to the service, and receives the visits of its walks.
 */
#include "device/client/remote.h"

static bool
is_in_graph(const FlashWalks *walks)
{
	for (const FlashVisits *found = walks->found; found < walks->found + walks->found_count;
		 found++)
		if (found->node >= walks->terms.edges.rows ||
			found->group - walks->first_group >= walks->groups)
			return false;
	return true;
}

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

	if (status != FLASH_DONE)
		return status;
	if (link->reply.size < result[0].iov_len)
		return flash_remote_garbled(link);
	walks->found_count = (link->reply.size - result[0].iov_len) / sizeof(FlashVisits);
	return is_in_graph(walks) ? FLASH_DONE : flash_remote_garbled(link);
}
