/*
 * upload.c
 *	  Asks the service to load segments, whole or in chunks.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "core/search/chunk.h"
#include "device/protocol/clock.h"
#include "pg/common/settings.h"
#include "pg/gpu/service.h"
#include "pg/gpu/upload.h"

/* How soon to ask again about a segment that is being uploaded, and about one that was refused. */
#define LOADING_INTERVAL (5 * FLASH_MILLISECOND)
#define REFUSED_INTERVAL FLASH_SECOND

/*
 * The seconds for which an image is protected from eviction after a search.  The protection against
 * other owners ends too, or one role could keep the device to itself by filling it once.
 */
#define SAME_OWNER_PROTECTION 10
#define OTHER_OWNER_PROTECTION 600

#define UPLOAD_STATES 256

typedef enum LoadMode
{
	LOAD_TRY,	 /* does not wait */
	LOAD_AWAIT,	 /* waits, and evicts what the current user may */
	LOAD_PREWARM /* waits, and evicts whatever it must */
} LoadMode;

/* What this backend last heard about a segment.  An outdated entry costs one round trip. */
typedef struct UploadState
{
	uint64 name; /* hashed, with the number of the run */
	bool is_loaded;
	uint32 chunk_rows;
	int64 ask_at;
} UploadState;

static UploadState upload_states[UPLOAD_STATES];

static UploadState *
find_upload_state(const FlashSegment *segment)
{
	uint64 name = hash_bytes_extended((const unsigned char *) segment->name,
									  (int) strlen(segment->name), flash_link_run());
	UploadState *state = &upload_states[name % UPLOAD_STATES];

	if (state->name != name)
		*state = (UploadState){name};
	return state;
}

/* Only an owner may have one of its images displace another that is in use. */
static FlashProtection
protection_from(const FlashSegment *segment, LoadMode mode)
{
	if (mode == LOAD_PREWARM || superuser())
		return (FlashProtection){0};
	return (FlashProtection){
		.same_owner = has_privs_of_role(GetUserId(), segment->owner) ? 0 : SAME_OWNER_PROTECTION,
		.other_owner = OTHER_OWNER_PROTECTION,
	};
}

static FlashStatus
ask_for_load(FlashLink *link, const FlashSegment *segment, LoadMode mode)
{
	bool waits = mode != LOAD_TRY;
	FlashLoadMessage terms = {
		.budget = flash_device_memory < 0 ? -1 : (int64) flash_device_memory * 1024,
		.urgent = waits,
		.may_stream = !flash_link_is_optional(),
		.protection = protection_from(segment, mode),
	};

	for (;; flash_service_nap())
	{
		FlashStatus status = flash_remote_load(link, segment, terms, false);

		/* A file that is gone is still mapped here, so its contents can be sent instead. */
		if (waits && status == FLASH_NO_FILE)
			status = flash_remote_load(link, segment, terms, true);
		if (!waits || (status != FLASH_LOADING && status != FLASH_NO_ROOM))
			return status;
	}
}

static FlashStatus
load(FlashLink *link, const FlashSegment *segment, LoadMode mode, uint32 *chunk_rows)
{
	FlashStatus status = ask_for_load(link, segment, mode);

	*chunk_rows = 0;
	if (status != FLASH_TOO_LARGE)
		return status;
	*chunk_rows = flash_chunk_rows(segment->header, (size_t) link->reply.room * 1024);
	if (*chunk_rows == 0)
		return FLASH_NO_MEMORY;

	status = FLASH_DONE;
	for (uint32 first = 0;
		 first < segment->header->rows && status == FLASH_DONE && flash_link_is_optional();
		 first += *chunk_rows)
	{
		FlashChunk chunk;

		flash_chunk_open(&chunk, segment, first, *chunk_rows);
		status = ask_for_load(link, &chunk.view, mode);
	}
	return status;
}

static bool
await_load(FlashLink *link, const FlashSegment *segment, LoadMode mode, uint32 *chunk_rows)
{
	UploadState *state = find_upload_state(segment);

	if (!flash_link_succeeded(link, load(link, segment, mode, chunk_rows)))
		return false;
	state->is_loaded = *chunk_rows == 0 || flash_link_is_optional();
	state->chunk_rows = *chunk_rows;
	return true;
}

bool
flash_upload_await(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows)
{
	return await_load(link, segment, LOAD_AWAIT, chunk_rows);
}

bool
flash_upload_prewarm(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows)
{
	return await_load(link, segment, LOAD_PREWARM, chunk_rows);
}

bool
flash_upload_try(FlashLink *link, const FlashSegment *segment, uint32 *chunk_rows)
{
	UploadState *state = find_upload_state(segment);

	if (!state->is_loaded && flash_clock() >= state->ask_at)
	{
		FlashStatus status = load(link, segment, LOAD_TRY, &state->chunk_rows);

		state->ask_at =
			flash_clock() + (status == FLASH_LOADING ? LOADING_INTERVAL : REFUSED_INTERVAL);
		state->is_loaded = status != FLASH_LOADING && status != FLASH_NO_FILE &&
						   flash_link_succeeded(link, status);
	}
	*chunk_rows = state->chunk_rows;
	return state->is_loaded;
}

bool
flash_upload_is_due(const FlashSegment *segment)
{
	const UploadState *state = find_upload_state(segment);

	return !state->is_loaded && flash_clock() >= state->ask_at;
}

void
flash_upload_forget(const FlashSegment *segment, FlashStatus status)
{
	const FlashChunk *chunk = flash_segment_chunk(segment);
	UploadState *state = find_upload_state(chunk != NULL ? chunk->whole : segment);

	state->is_loaded = false;
	state->ask_at = status == FLASH_NOT_LOADED ? 0 : flash_clock() + REFUSED_INTERVAL;
}
