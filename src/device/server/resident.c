/*
 * resident.c
 *	  Admits segments to the device, and evicts the least recently used ones.
 *
 * A request to load a segment says how long others are protected from being evicted for it.  The
 * backend derives that from the rights of its user.
 */
#include "device/server/resident.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/protocol/clock.h"

/* The rest is for the shared buffers, and for other programs. */
#define DEFAULT_BUDGET_SHARE 0.75

/* A segment is kept this long for the client that is about to search it, whatever happens. */
#define GRACE FLASH_SECOND

/* Only an urgent load evicts a segment used this recently, or segments would evict each other. */
#define IN_USE (10 * FLASH_SECOND)

/* A damaged segment is refused for this long, and is then tried again. */
#define DAMAGE_MEMORY (60 * FLASH_SECOND)

void
flash_residents_init(FlashResidents *residents, FlashContext *context)
{
	*residents = (FlashResidents){.context = context};
	TAILQ_INIT(&residents->list);
	TAILQ_INIT(&residents->damaged);
}

/* Finds a segment by name, and marks it as the most recently used. */
static FlashResident *
find(FlashResidents *residents, const char *name)
{
	FlashResident *resident;

	TAILQ_FOREACH (resident, &residents->list, link)
	{
		if (strcmp(resident->name, name) == 0)
		{
			TAILQ_REMOVE(&residents->list, resident, link);
			TAILQ_INSERT_HEAD(&residents->list, resident, link);
			resident->used_at = flash_clock();
			break;
		}
	}
	return resident;
}

const FlashResident *
flash_residents_use(FlashResidents *residents, FlashConnection *connection)
{
	FlashResident *resident = find(residents, connection->body.data);

	if (resident == NULL || resident->upload != NULL)
	{
		flash_refuse(connection, FLASH_NOT_LOADED, "the segment is not on the device");
		return NULL;
	}
	resident->was_searched = true;
	return resident;
}

static void
end_upload(FlashResidents *residents, FlashResident *resident)
{
	if (resident->upload == NULL)
		return;
	flash_upload_end(resident->upload);
	resident->upload = NULL;
	residents->uploading--;
}

static void
release(FlashResidents *residents, FlashResident *resident)
{
	end_upload(residents, resident);
	residents->size -= resident->layout.device_size;
	TAILQ_REMOVE(&residents->list, resident, link);
	flash_buffer_release(residents->context, &resident->buffer);
}

static void
drop(FlashResidents *residents, FlashResident *resident)
{
	release(residents, resident);
	free(resident);
}

/* Drops a segment to make room, and tells the parent process if that was the last of its image. */
static void
evict(FlashResidents *residents, FlashResident *resident)
{
	const char *slash = strrchr(resident->path, '/');
	bool is_last = slash != NULL && !resident->is_streamed;
	const FlashResident *other;

	TAILQ_FOREACH (other, &residents->list, link)
		is_last =
			is_last && (other == resident || other->is_streamed ||
						strncmp(other->path, resident->path, slash + 1 - resident->path) != 0);
	if (is_last)
		printf(FLASH_LINE_EVICTED "%s\n", resident->path);
	drop(residents, resident);
}

/* Takes the segment off the device and returns false if it is damaged, or if the device fails. */
static bool
upload_slice(FlashResidents *residents, FlashResident *resident)
{
	FlashUpload *upload = resident->upload;
	bool is_uploaded = flash_upload_advance(upload, residents->context, &resident->buffer);

	resident->used_at = flash_clock();
	if (upload->verifier.is_damaged)
	{
		resident->damaged_at = upload->damaged_at;
		release(residents, resident);
		TAILQ_INSERT_HEAD(&residents->damaged, resident, link);
	}
	else if (!is_uploaded)
		drop(residents, resident);
	else if (upload->done == resident->layout.device_size)
		end_upload(residents, resident);
	return is_uploaded;
}

/* The segment with the least left to upload goes first, so that a small one need not wait. */
void
flash_residents_upload(FlashResidents *residents)
{
	FlashResident *next = NULL;
	FlashResident *resident;
	size_t least = SIZE_MAX;

	if (residents->uploading == 0)
		return;
	TAILQ_FOREACH (resident, &residents->list, link)
	{
		if (resident->upload != NULL &&
			resident->layout.device_size - resident->upload->done < least)
		{
			next = resident;
			least = resident->layout.device_size - resident->upload->done;
		}
	}
	if (next != NULL)
		upload_slice(residents, next);
}

static bool
is_of_same_file(const FlashResident *resident, const FlashLoadMessage *request)
{
	size_t length = strchrnul(request->name, FLASH_CHUNK_MARK) - request->name;

	return strncmp(resident->path, request->name, length) == 0 && resident->path[length] == '\0';
}

/* A whole segment makes its chunks useless. */
static bool
is_superseded(const FlashResident *resident, const FlashLoadMessage *request)
{
	return request->rows == 0 && is_of_same_file(resident, request);
}

/* A segment is never protected from its own chunks, which replace each other. */
static bool
is_protected(const FlashResident *resident, const FlashLoadMessage *request, int64_t now)
{
	int64_t seconds = resident->owner == request->owner ? request->protection.same_owner
														: request->protection.other_owner;

	if (resident->is_streamed || is_of_same_file(resident, request))
		return false;
	return now - resident->used_at < seconds * FLASH_SECOND;
}

static bool
may_evict(const FlashResident *resident, const FlashLoadMessage *request, int64_t now)
{
	int64_t idle = now - resident->used_at;

	if (is_superseded(resident, request))
		return true;
	if (resident->upload != NULL || is_protected(resident, request, now))
		return false;
	return request->urgent ? resident->was_searched || idle > GRACE : idle > IN_USE;
}

static void
drop_superseded(FlashResidents *residents, const FlashLoadMessage *request)
{
	FlashResident *next;

	for (FlashResident *resident = TAILQ_FIRST(&residents->list); resident != NULL; resident = next)
	{
		next = TAILQ_NEXT(resident, link);
		if (is_superseded(resident, request))
			drop(residents, resident);
	}
}

/* Brings the total down to 'most' bytes, or else evicts nothing and returns false. */
static bool
make_room(FlashResidents *residents, size_t most, const FlashLoadMessage *request)
{
	int64_t now = flash_clock();
	size_t staying = 0;
	FlashResident *resident;

	TAILQ_FOREACH (resident, &residents->list, link)
		staying += may_evict(resident, request, now) ? 0 : resident->layout.device_size;
	if (staying > most)
		return false;

	drop_superseded(residents, request);
	resident = TAILQ_LAST(&residents->list, FlashResidentList);
	while (residents->size > most)
	{
		FlashResident *newer = TAILQ_PREV(resident, FlashResidentList, link);

		if (may_evict(resident, request, now))
			evict(residents, resident);
		resident = newer;
	}
	return true;
}

static size_t
budget_of(const FlashResidents *residents, const FlashLoadMessage *request)
{
	if (request->budget >= 0)
		return (size_t) request->budget;
	return (size_t) ((double) residents->context->device->memory * DEFAULT_BUDGET_SHARE);
}

/*
 * The most memory that a request can get.  An urgent client retries for as long as there is no
 * room, so protected segments are subtracted, and it learns at once if it can never succeed.
 */
static size_t
share_of(const FlashResidents *residents, const FlashLoadMessage *request)
{
	size_t share = budget_of(residents, request);
	int64_t now = flash_clock();
	const FlashResident *resident;

	TAILQ_FOREACH (resident, &residents->list, link)
		if (request->urgent && is_protected(resident, request, now))
			share -= FLASH_MIN(share, resident->layout.device_size);
	return share;
}

/* Whether it would fit if all that it may evict were gone.  If not, refuses. */
static bool
may_fit(const FlashResidents *residents, const FlashLoadMessage *request,
		FlashConnection *connection)
{
	size_t largest = residents->context->device->largest_buffer;
	size_t budget = budget_of(residents, request);
	size_t share = share_of(residents, request);
	size_t size = request->size;
	FlashStatus status =
		request->rows == 0 && (request->chunks_size <= share || request->may_stream)
			? FLASH_TOO_LARGE
			: FLASH_NO_MEMORY;

	connection->room = (uint32_t) FLASH_MIN(FLASH_MIN(largest, share) / 1024, UINT32_MAX);
	if (size > budget)
		flash_refuse(connection, status,
					 "a segment of %zu kB is larger than the %zu kB of flash.device_memory",
					 flash_divide_up(size, 1024), budget / 1024);
	else if (size > share)
		flash_refuse(connection, status,
					 "a segment of %zu kB is larger than the %zu kB of flash.device_memory that "
					 "other roles' images leave",
					 flash_divide_up(size, 1024), share / 1024);
	else if (size > largest)
		flash_refuse(connection, status,
					 "a segment of %zu kB is larger than the device's largest buffer, of %zu kB",
					 flash_divide_up(size, 1024), largest / 1024);
	return size <= share && size <= largest;
}

/* Evicts segments until the requested one fits, or else refuses. */
static bool
find_room(FlashResidents *residents, const FlashLoadMessage *request, FlashConnection *connection)
{
	size_t budget = budget_of(residents, request);

	if (make_room(residents, budget - request->size, request))
		return true;
	flash_refuse(connection, FLASH_NO_ROOM,
				 "segments that are in use fill the %zu kB of flash.device_memory", budget / 1024);
	return false;
}

/* Returns NULL if it has refused.  Sets the fields that describe what is uploaded. */
static FlashResident *
make_resident(const FlashLoadMessage *request, FlashConnection *connection)
{
	FlashResident *resident = calloc(1, sizeof(FlashResident));

	if (resident == NULL)
	{
		flash_refuse(connection, FLASH_NO_MEMORY, "the service is out of memory");
		return NULL;
	}
	memcpy(resident->name, request->name, FLASH_NAME_SIZE);
	memcpy(resident->path, request->name,
		   strchrnul(request->name, FLASH_CHUNK_MARK) - request->name);
	resident->upload = flash_upload_begin(request, resident->path, connection);
	if (resident->upload == NULL)
	{
		free(resident);
		return NULL;
	}
	resident->header = resident->upload->header;
	resident->layout = resident->upload->layout;
	resident->is_chunk = request->rows > 0;
	resident->is_signatures_only = resident->is_chunk && request->is_signatures_only;
	return resident;
}

/* Returns NULL if it has refused, or if the first slice has failed. */
static FlashResident *
admit(FlashResidents *residents, const FlashLoadMessage *request, FlashConnection *connection)
{
	FlashResident *resident =
		may_fit(residents, request, connection) ? make_resident(request, connection) : NULL;

	if (resident == NULL)
		return NULL;
	if (!find_room(residents, request, connection))
	{
		flash_upload_end(resident->upload);
		free(resident);
		return NULL;
	}

	TAILQ_INSERT_HEAD(&residents->list, resident, link);
	residents->size += resident->layout.device_size;
	residents->uploading++;

	/* A driver allocates on first use, so only the first slice shows whether there is memory. */
	flash_buffer_create(residents->context, &resident->buffer, resident->layout.device_size);
	return upload_slice(residents, resident) ? resident : NULL;
}

/* Refuses a request if an upload has just found its segment or chunk damaged. */
static bool
refuse_if_damaged(const FlashResidents *residents, const char *name, FlashConnection *connection)
{
	const FlashResident *resident;

	TAILQ_FOREACH (resident, &residents->damaged, link)
	{
		if (strcmp(resident->name, name) == 0)
		{
			flash_refuse_damaged(connection, resident->path, resident->damaged_at);
			return true;
		}
	}
	return false;
}

void
flash_residents_load(FlashResidents *residents, FlashConnection *connection)
{
	FlashLoadMessage request = *(FlashLoadMessage *) connection->body.data;
	FlashResident *resident = find(residents, request.name);
	bool is_new = resident == NULL;

	if (refuse_if_damaged(residents, request.name, connection))
		return;
	if (is_new)
		resident = admit(residents, &request, connection);
	if (resident == NULL)
	{
		(void) refuse_if_damaged(residents, request.name, connection);
		return;
	}

	resident->is_streamed = request.rows > 0 && request.chunks_size > share_of(residents, &request);
	if ((is_new || resident->owner != request.owner) && !resident->is_streamed &&
		strchr(resident->path, '/') != NULL)
		printf(FLASH_LINE_LOADED "%u\t%s\n", request.owner, resident->path);
	resident->owner = request.owner;

	if (resident->upload != NULL)
		flash_refuse(connection, FLASH_LOADING, "the segment is being uploaded");
	else
		flash_reply(connection, 0, 0);
}

/* An upload from a file that is gone ends at once, because its mapping keeps the disk space. */
static bool
is_obsolete(const FlashResident *resident, int64_t now)
{
	bool is_mapped = resident->upload != NULL && resident->upload->message == NULL;

	return (is_mapped || now - resident->used_at > GRACE) && access(resident->path, F_OK) != 0;
}

void
flash_residents_sweep(FlashResidents *residents)
{
	int64_t now = flash_clock();
	FlashResident *resident;
	FlashResident *next;

	for (resident = TAILQ_FIRST(&residents->list); resident != NULL; resident = next)
	{
		next = TAILQ_NEXT(resident, link);
		if (is_obsolete(resident, now))
			drop(residents, resident);
	}
	for (resident = TAILQ_FIRST(&residents->damaged); resident != NULL; resident = next)
	{
		next = TAILQ_NEXT(resident, link);
		if (now - resident->used_at > DAMAGE_MEMORY)
		{
			TAILQ_REMOVE(&residents->damaged, resident, link);
			free(resident);
		}
	}
}
