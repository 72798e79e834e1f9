/*
 * resident.c
 *	  Uploads segments to the device, and evicts the least recently used ones.
 *
 * A request to load a segment says how long others are protected from being evicted for it.  The
 * backend derives that from the rights of its user.
 */
#include "device/server/resident.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/protocol/clock.h"
#include "device/server/validate.h"

#define SLICE_SIZE ((size_t) 2 << 20)

/* The rest is for the shared buffers, and for other programs. */
#define DEFAULT_BUDGET_SHARE 0.75

/* A segment is kept this long for the client that is about to search it, whatever happens. */
#define GRACE FLASH_SECOND

/* Only an urgent load evicts a segment used this recently, or segments would evict each other. */
#define IN_USE (10 * FLASH_SECOND)

void
flash_residents_init(FlashResidents *residents, FlashContext *context)
{
	*residents = (FlashResidents){.context = context};
	TAILQ_INIT(&residents->list);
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

	if (resident == NULL || resident->contents != NULL)
	{
		flash_refuse(connection, FLASH_NOT_LOADED, "the segment is not on the device");
		return NULL;
	}
	resident->was_searched = true;
	return resident;
}

static void
release_contents(FlashResident *resident)
{
	if (resident->message != NULL)
		free(resident->message);
	else if (resident->contents != NULL)
		munmap(resident->contents, resident->contents_size);
	resident->message = resident->contents = NULL;
}

static void
drop(FlashResidents *residents, FlashResident *resident)
{
	residents->uploading -= resident->contents != NULL;
	residents->size -= resident->layout.device_size;
	TAILQ_REMOVE(&residents->list, resident, link);
	release_contents(resident);
	flash_buffer_release(residents->context, &resident->buffer);
	free(resident);
}

/* Drops the segment and returns false if the device fails. */
static bool
upload_slice(FlashResidents *residents, FlashResident *resident)
{
	size_t size = FLASH_MIN(resident->layout.device_size - resident->uploaded, SLICE_SIZE);
	FlashContext *context = residents->context;
	char *slice = resident->contents + resident->uploaded;

	if (resident->chunk.whole != NULL)
	{
		static char copy[SLICE_SIZE];

		slice = copy;
		flash_chunk_read(&resident->chunk, resident->uploaded, size, slice);
	}
	flash_buffer_write(context, &resident->buffer, resident->uploaded, slice, size);
	if (!flash_context_wait(context))
	{
		drop(residents, resident);
		return false;
	}

	resident->used_at = flash_clock();
	resident->uploaded += size;
	if (resident->uploaded == resident->layout.device_size)
	{
		release_contents(resident);
		residents->uploading--;
	}
	return true;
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
		if (resident->contents != NULL && resident->layout.device_size - resident->uploaded < least)
		{
			next = resident;
			least = resident->layout.device_size - resident->uploaded;
		}
	}
	if (next != NULL)
		upload_slice(residents, next);
}

/* A segment is never protected from its own chunks, which replace each other. */
static bool
is_protected(const FlashResident *resident, const FlashLoadMessage *request, int64_t now)
{
	size_t length = strchrnul(request->name, FLASH_CHUNK_MARK) - request->name;
	int64_t seconds = resident->owner == request->owner ? request->protection.same_owner
														: request->protection.other_owner;

	if (resident->is_streamed ||
		(strncmp(resident->path, request->name, length) == 0 && resident->path[length] == '\0'))
		return false;
	return now - resident->used_at < seconds * FLASH_SECOND;
}

static bool
may_evict(const FlashResident *resident, const FlashLoadMessage *request, int64_t now)
{
	int64_t idle = now - resident->used_at;

	if (resident->contents != NULL || is_protected(resident, request, now))
		return false;
	return request->urgent ? resident->was_searched || idle > GRACE : idle > IN_USE;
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

	resident = TAILQ_LAST(&residents->list, FlashResidentList);
	while (residents->size > most)
	{
		FlashResident *newer = TAILQ_PREV(resident, FlashResidentList, link);

		if (may_evict(resident, request, now))
			drop(residents, resident);
		resident = newer;
	}
	return true;
}

/* Returns false, with errno set, if it cannot. */
static bool
map_file(FlashResident *resident)
{
	int file = open(resident->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	void *memory = MAP_FAILED;
	struct stat status;
	int error;

	if (file < 0)
		return false;
	if (fstat(file, &status) == 0)
		memory = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, file, 0);
	error = errno;
	close(file);
	errno = error;
	if (memory == MAP_FAILED)
		return false;

	resident->contents = memory;
	resident->contents_size = status.st_size;
	return true;
}

/* Contents that came in the message are only the chunk.  Returns what is wrong, or NULL. */
static const char *
open_contents(FlashResident *resident, const FlashLoadMessage *request)
{
	FlashSegment *segment = &resident->whole;

	flash_segment_open(segment, resident->contents, resident->contents_size);
	segment->name = resident->path;
	if (request->rows > 0 && resident->message == NULL)
	{
		if (request->first_row >= segment->header->rows ||
			request->first_row % FLASH_BLOCK_ROWS != 0)
			return "it has no such chunk";
		flash_chunk_open(&resident->chunk, segment, request->first_row, request->rows);
		segment = &resident->chunk.view;
	}
	resident->header = *segment->header;
	resident->layout = segment->layout;
	return segment->layout.device_size == request->size ? NULL
														: "it is not of the size that was given";
}

/* Takes the contents from the message if it has any, else from the file.  May refuse. */
static bool
find_contents(FlashResident *resident, const FlashLoadMessage *request, FlashConnection *connection)
{
	const char *fault;

	if (connection->message.size > sizeof(FlashLoadMessage))
	{
		resident->message = connection->body.data;
		resident->contents = connection->body.data + sizeof(FlashLoadMessage);
		resident->contents_size = connection->message.size - sizeof(FlashLoadMessage);
		connection->body = (FlashBytes){0};
	}
	else if (!map_file(resident))
	{
		flash_refuse(connection, FLASH_NO_FILE, "could not map file \"%s\": %m", resident->path);
		return false;
	}

	fault = flash_validate_segment(resident->contents, resident->contents_size);
	if (fault == NULL)
		fault = open_contents(resident, request);
	if (fault != NULL)
	{
		flash_refuse(connection, FLASH_INVALID, "file \"%s\" is damaged: %s", resident->path,
					 fault);
		return false;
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
	FlashStatus status = request->rows == 0 && (size <= share || request->may_stream)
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

/* Returns NULL if it has refused, or if the context has an error. */
static FlashResident *
admit(FlashResidents *residents, const FlashLoadMessage *request, FlashConnection *connection)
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
	if (!may_fit(residents, request, connection) || !find_contents(resident, request, connection) ||
		!find_room(residents, request, connection))
	{
		release_contents(resident);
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

void
flash_residents_load(FlashResidents *residents, FlashConnection *connection)
{
	FlashLoadMessage request = *(FlashLoadMessage *) connection->body.data;
	FlashResident *resident = find(residents, request.name);

	if (resident == NULL)
		resident = admit(residents, &request, connection);
	if (resident == NULL)
		return;

	resident->owner = request.owner;
	resident->is_streamed = request.rows > 0 && request.whole_size > share_of(residents, &request);
	if (resident->contents != NULL)
		flash_refuse(connection, FLASH_LOADING, "the segment is being uploaded");
	else
		flash_reply(connection, 0, 0);
}

void
flash_residents_sweep(FlashResidents *residents)
{
	int64_t now = flash_clock();
	FlashResident *next;

	for (FlashResident *resident = TAILQ_FIRST(&residents->list); resident != NULL; resident = next)
	{
		next = TAILQ_NEXT(resident, link);
		if (now - resident->used_at > GRACE && access(resident->path, F_OK) != 0)
			drop(residents, resident);
	}
}
