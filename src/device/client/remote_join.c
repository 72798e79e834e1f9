/*
 * remote_join.c
 *	  Sends a join to the service, and later receives its candidates.
 */
#include <string.h>

#include "core/join/tiling.h"
#include "core/util/host.h"
#include "device/client/remote.h"

FlashStatus
flash_remote_begin_join(FlashLink *link, const FlashTiling *tiling)
{
	const FlashSegmentHeader *header = tiling->segment->header;
	size_t code_size = flash_hash_size(&header->shape) - sizeof(FlashHash);
	FlashJoinMessage message = {
		.params = tiling->params, .count = tiling->count, .is_filtered = tiling->allowed != NULL};
	FlashJoinSizes sizes;
	FlashStatus status;
	char *others;

	for (size_t i = 0; i < tiling->count; i++)
		message.others += tiling->queries[i].source >= header->rows;
	sizes = flash_join_sizes(&message, header);
	others = flash_alloc(sizes.others);
	for (size_t i = 0; i < tiling->count; i++)
		if (tiling->queries[i].source >= header->rows)
			memcpy(others + (tiling->queries[i].source - header->rows) * code_size,
				   tiling->hashes[i]->code, code_size);

	flash_remote_name(message.name, tiling->segment);
	status = flash_remote_send(
		link, FLASH_MESSAGE_JOIN,
		(struct iovec[FLASH_BODY_PARTS]){{&message, sizeof(message)},
										 {others, sizes.others},
										 {tiling->queries, sizes.queries},
										 {tiling->passed, sizes.passed},
										 {(void *) tiling->allowed, sizes.allowed}});
	flash_free(others);
	return status;
}

/* Whether a reply's counts match its size, and its candidates are rows that may be found. */
static bool
is_joined(const FlashTiling *tiling, size_t size)
{
	size_t counts_size = tiling->count * sizeof(uint32_t);
	size_t candidates = 0;

	if (size < counts_size ||
		!flash_are_below(tiling->counts, tiling->count, tiling->params.wanted + 1))
		return false;
	for (size_t i = 0; i < tiling->count; i++)
		candidates += tiling->counts[i];
	if (size != counts_size + candidates * sizeof(FlashJoinCandidate))
		return false;

	for (const FlashJoinCandidate *candidate = tiling->candidates;
		 candidate < tiling->candidates + candidates; candidate++)
		if (candidate->row >= tiling->segment->header->rows || isnan(candidate->key) ||
			!flash_is_allowed(tiling->allowed, candidate->row))
			return false;
	return true;
}

FlashStatus
flash_remote_finish_join(FlashLink *link, FlashTiling *tiling)
{
	struct iovec result[2] = {{tiling->counts, tiling->count * sizeof(uint32_t)},
							  {tiling->candidates, (size_t) tiling->count * tiling->params.wanted *
													   sizeof(FlashJoinCandidate)}};
	FlashStatus status = flash_remote_receive(link, result);

	if (status == FLASH_DONE && !is_joined(tiling, link->reply.size))
		status = flash_remote_garbled(link);
	if (status != FLASH_DONE)
		memset(tiling->counts, 0, result[0].iov_len);
	return status;
}
