/*
 * remote_join.c
 *	  Sends a join to the service, and later receives its candidates.
 */
#include <string.h>

#include "core/join/tiling.h"
#include "core/util/host.h"
#include "device/client/remote.h"
#include "device/protocol/join_args.h"

/* The features of queries that would make a message longer than this are not sent. */
#define MAX_FEATURES_SIZE ((size_t) 128 << 20)

/* Writes the part of a message that has the features, unless 'part' is NULL.  Returns its size. */
static size_t
pack_features(const FlashTiling *tiling, uint32_t others, char *part)
{
	uint32_t rows = tiling->segment->header->rows;
	size_t size = flash_round_up(others * sizeof(uint32_t), FLASH_FEATURES_ALIGNMENT);

	for (size_t i = 0; i < tiling->count; i++)
	{
		const FlashFeatures *features = tiling->checks.features[i];
		uint32_t source = tiling->queries[i].source;
		bool is_sent;

		if (source < rows)
			continue;
		is_sent = features->count <= FLASH_MAX_CHECKED_FEATURES && size < MAX_FEATURES_SIZE;
		if (part != NULL)
			((uint32_t *) part)[source - rows] =
				is_sent ? (uint32_t) (size / FLASH_FEATURES_ALIGNMENT) : UINT32_MAX;
		if (part != NULL && is_sent)
			memcpy(part + size, features, flash_features_size(features));
		if (is_sent)
			size += flash_round_up(flash_features_size(features), FLASH_FEATURES_ALIGNMENT);
	}
	return flash_round_up(size, sizeof(uint64_t));
}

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
	if (tiling->checks.features != NULL && flash_has_features(header))
	{
		message.is_checked = true;
		message.trial_rows = tiling->checks.trial_rows;
		message.rounding = tiling->checks.rounding;
		message.features_size = (uint32_t) pack_features(tiling, message.others, NULL);
	}
	sizes = flash_join_sizes(&message, header);
	others = flash_alloc(sizes.others + sizes.features);
	if (message.is_checked)
		(void) pack_features(tiling, message.others,
							 memset(others + sizes.others, 0, sizes.features));
	for (size_t i = 0; i < tiling->count; i++)
		if (tiling->queries[i].source >= header->rows)
			memcpy(others + (tiling->queries[i].source - header->rows) * code_size,
				   tiling->hashes[i]->code, code_size);

	flash_remote_name(message.name, tiling->segment);
	status = flash_remote_send(
		link, FLASH_MESSAGE_JOIN,
		(struct iovec[FLASH_BODY_PARTS]){{&message, sizeof(message)},
										 {others, sizes.others + sizes.features},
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
