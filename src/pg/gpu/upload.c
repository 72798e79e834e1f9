/*
 * upload.c
 *	  Asks the service to load segments, whole or in chunks.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "core/segment/checksum.h"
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
	LOAD_UNASKED, /* does not wait, and evicts no other segment */
	LOAD_TRY,	  /* does not wait */
	LOAD_AWAIT,	  /* waits, and evicts what the current user may */
	LOAD_PREWARM  /* waits, and evicts whatever it must */
} LoadMode;

/* What this backend last heard about a segment.  An outdated entry costs one round trip. */
typedef struct UploadState
{
	uint64 name; /* hashed, with the number of the run and the purpose */
	bool is_loaded;
	FlashChunking chunking;
	int64 ask_at;
} UploadState;

static UploadState upload_states[UPLOAD_STATES];

static UploadState *
find_upload_state(const FlashSegment *segment, FlashPurpose purpose)
{
	uint64 name =
		hash_bytes_extended((const unsigned char *) segment->name, (int) strlen(segment->name),
							(uint64) flash_link_run() * FLASH_PURPOSES + purpose);
	UploadState *state = &upload_states[name % UPLOAD_STATES];

	if (state->name != name)
		*state = (UploadState){name};
	return state;
}

/* Only an owner may have one of its images displace another that is in use. */
static FlashProtection
protection_from(const FlashSegment *segment, LoadMode mode)
{
	if (mode == LOAD_UNASKED)
		return (FlashProtection){PG_UINT32_MAX, PG_UINT32_MAX};
	if (mode == LOAD_PREWARM || superuser())
		return (FlashProtection){0};
	return (FlashProtection){
		.same_owner = has_privs_of_role(GetUserId(), segment->owner) ? 0 : SAME_OWNER_PROTECTION,
		.other_owner = OTHER_OWNER_PROTECTION,
	};
}

static FlashLoadMessage
make_terms(const FlashSegment *segment, FlashPurpose purpose, LoadMode mode)
{
	return (FlashLoadMessage){
		.budget = flash_device_memory < 0 ? -1 : (int64) flash_device_memory * 1024,
		.urgent = mode == LOAD_AWAIT || mode == LOAD_PREWARM,
		.may_stream = mode != LOAD_UNASKED && !flash_link_is_optional(),
		.protection = protection_from(segment, mode),
		.is_signatures_only = purpose == FLASH_FOR_SEARCHES && flash_has_signatures(segment),
	};
}

static FlashStatus
ask_for_load(FlashLink *link, const FlashSegment *segment, FlashLoadMessage terms)
{
	for (;; flash_service_nap())
	{
		FlashStatus status = flash_remote_load(link, segment, terms, false);

		/* A file that is gone is still mapped here, so its contents can be sent instead. */
		if (terms.urgent && status == FLASH_NO_FILE)
			status = flash_remote_load(link, segment, terms, true);
		if (!terms.urgent || (status != FLASH_LOADING && status != FLASH_NO_ROOM))
			return status;
	}
}

/* Whether chunks are left to be uploaded as they are used, because they may not fit together. */
static bool
is_streamed(const FlashSegment *segment, FlashLoadMessage terms, FlashChunking chunking)
{
	return terms.may_stream && chunking.rows > 0 && chunking.rows < segment->header->rows;
}

static FlashStatus
load(FlashLink *link, const FlashSegment *segment, FlashLoadMessage terms, FlashChunking *chunking)
{
	FlashStatus status = ask_for_load(link, segment, terms);

	*chunking = (FlashChunking){0};
	if (status != FLASH_TOO_LARGE)
		return status;
	*chunking = flash_plan_chunks(segment->header, (size_t) link->reply.room * 1024,
								  terms.is_signatures_only);
	if (chunking->rows == 0)
		return FLASH_NO_MEMORY;
	if (is_streamed(segment, terms, *chunking))
		return FLASH_DONE;

	status = FLASH_DONE;
	for (size_t first = 0; first < segment->header->rows && status == FLASH_DONE;
		 first += chunking->rows)
	{
		FlashChunk chunk;

		flash_chunk_open(&chunk, segment, (uint32) first, *chunking);
		status = ask_for_load(link, &chunk.view, terms);
	}
	return status;
}

/*
 * Looks for the damage that the service has reported, and marks the segment if it is there.  This
 * uses a new verifier, because the file may have been damaged since this backend verified it.
 */
static bool
confirm_damage(const FlashSegment *segment, uint64 offset)
{
	FlashSegment fresh = *segment;
	FlashVerifier verifier = {0};
	struct stat status;

	if (segment->verifier == NULL || flash_is_damaged(segment))
		return flash_is_damaged(segment);

	/* A file that has been cut short must not be read. */
	if (stat(segment->name, &status) == 0 && (uint64) status.st_size != segment->layout.size)
		verifier.is_damaged = true;
	else if (offset < segment->layout.checksums)
	{
		verifier.verified = palloc0(flash_verifier_size(segment));
		fresh.verifier = &verifier;
		(void) flash_verify(&fresh, (const char *) segment->header + offset,
							Min(FLASH_PIECE_SIZE, segment->layout.checksums - offset));
		pfree(verifier.verified);
	}
	if (verifier.is_damaged)
		flash_mark_damaged(segment->verifier);
	return verifier.is_damaged;
}

/* A damaged file is no failure of the device, so it is not an error under any setting. */
static bool
load_succeeded(FlashLink *link, const FlashSegment *segment, FlashStatus status)
{
	const FlashChunk *chunk = flash_segment_chunk(segment);

	if (status == FLASH_DAMAGED &&
		confirm_damage(chunk != NULL ? chunk->whole : segment, link->reply.damaged_at))
		return false;
	return flash_link_succeeded(link, status);
}

static bool
await_load(FlashLink *link, const FlashSegment *segment, FlashPurpose purpose, LoadMode mode,
		   FlashChunking *chunking)
{
	UploadState *state = find_upload_state(segment, purpose);
	FlashLoadMessage terms = make_terms(segment, purpose, mode);

	if (!load_succeeded(link, segment, load(link, segment, terms, chunking)))
		return false;
	state->is_loaded = !is_streamed(segment, terms, *chunking);
	state->chunking = *chunking;
	state->ask_at = state->is_loaded ? flash_clock() + REFUSED_INTERVAL : 0;
	return true;
}

bool
flash_upload_await(FlashLink *link, const FlashSegment *segment, FlashPurpose purpose,
				   FlashChunking *chunking)
{
	return await_load(link, segment, purpose, LOAD_AWAIT, chunking);
}

bool
flash_upload_prewarm(FlashLink *link, const FlashSegment *segment)
{
	FlashChunking chunking;

	return await_load(link, segment, FLASH_FOR_SEARCHES, LOAD_PREWARM, &chunking);
}

bool
flash_upload_try(FlashLink *link, const FlashSegment *segment, FlashPurpose purpose,
				 FlashChunking *chunking)
{
	UploadState *state = find_upload_state(segment, purpose);

	if (!state->is_loaded && flash_clock() >= state->ask_at)
	{
		FlashStatus status =
			load(link, segment, make_terms(segment, purpose, LOAD_TRY), &state->chunking);

		state->ask_at =
			flash_clock() + (status == FLASH_LOADING ? LOADING_INTERVAL : REFUSED_INTERVAL);
		state->is_loaded = status != FLASH_LOADING && status != FLASH_NO_FILE &&
						   load_succeeded(link, segment, status);
	}
	*chunking = state->chunking;
	return state->is_loaded;
}

FlashStatus
flash_upload_unasked(FlashLink *link, const FlashSegment *segment)
{
	FlashChunking chunking;

	return load(link, segment, make_terms(segment, FLASH_FOR_SEARCHES, LOAD_UNASKED), &chunking);
}

bool
flash_upload_is_due(const FlashSegment *segment, FlashPurpose purpose)
{
	const UploadState *state = find_upload_state(segment, purpose);

	return !state->is_loaded && flash_clock() >= state->ask_at;
}

/* The knowledge expires, because there may now be room for the whole segment. */
bool
flash_upload_has_chunks(const FlashSegment *segment, FlashChunking *chunking)
{
	const UploadState *state = find_upload_state(segment, FLASH_FOR_SEARCHES);

	*chunking = state->chunking;
	return state->is_loaded && chunking->rows > 0 && flash_clock() < state->ask_at;
}

void
flash_upload_forget(const FlashSegment *segment, FlashStatus status)
{
	const FlashChunk *chunk = flash_segment_chunk(segment);

	for (FlashPurpose purpose = 0; purpose < FLASH_PURPOSES; purpose++)
	{
		UploadState *state = find_upload_state(chunk != NULL ? chunk->whole : segment, purpose);

		state->is_loaded = false;
		state->ask_at = status == FLASH_NOT_LOADED ? 0 : flash_clock() + REFUSED_INTERVAL;
	}
}
