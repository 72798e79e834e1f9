/*
 * remote_join.c
 *	  Sends a join to the service, and later receives its finds.
 */
#include <string.h>

#include "core/host.h"
#include "core/tiling.h"
#include "device/remote.h"

FlashStatus
flash_remote_begin_join(FlashLink *link, const FlashTiling *tiling)
{
	const FlashSegmentHeader *header = tiling->segment->header;
	size_t code_size = flash_hash_size(&header->shape) - sizeof(FlashHash);
	FlashJoinMessage message = {
		.scope = tiling->scope, .count = tiling->count, .is_filtered = tiling->allowed != NULL};
	FlashJoinSizes sizes;
	FlashStatus status;
	char *others;

	for (size_t i = 0; i < tiling->count; i++)
		message.others += tiling->seekers[i].source >= header->rows;
	sizes = flash_join_sizes(&message, header);
	others = flash_alloc(sizes.others);
	for (size_t i = 0; i < tiling->count; i++)
		if (tiling->seekers[i].source >= header->rows)
			memcpy(others + (tiling->seekers[i].source - header->rows) * code_size,
				   tiling->hashes[i]->code, code_size);

	flash_remote_name(message.name, tiling->segment);
	status = flash_remote_send(
		link, FLASH_MESSAGE_JOIN,
		(struct iovec[FLASH_BODY_PARTS]){{&message, sizeof(message)},
										 {others, sizes.others},
										 {tiling->seekers, sizes.seekers},
										 {tiling->passed, sizes.passed},
										 {(void *) tiling->allowed, sizes.allowed}});
	flash_free(others);
	return status;
}

FlashStatus
flash_remote_finish_join(FlashLink *link, FlashTiling *tiling)
{
	struct iovec result[2] = {
		{tiling->counts, tiling->count * sizeof(uint32_t)},
		{tiling->finds, (size_t) tiling->count * tiling->scope.wanted * sizeof(FlashFind)}};
	FlashStatus status = flash_remote_receive(link, result);

	if (status != FLASH_DONE)
		memset(tiling->counts, 0, result[0].iov_len);
	return status;
}
