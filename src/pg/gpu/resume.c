/*
 * resume.c
 *	  Keeps the list of the images that belong on the device, and offers their segments.
 *
 * The stored list has a line for each image, the most recently added first: the OID of its owner,
 * and the name of its directory.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_utils.h"
#include "storage/fd.h"

#include "pg/common/settings.h"
#include "pg/common/shared.h"
#include "pg/gpu/offload.h"
#include "pg/gpu/resume.h"
#include "pg/gpu/service.h"

#define LIST_NAME "device_images"

/* How often a segment that finds no room is offered.  The one that it replaces soon leaves. */
#define MAX_REFUSALS 30

typedef struct Offer
{
	char name[FLASH_NAME_SIZE];
	off_t size;
	int refusals; /* MAX_REFUSALS once there is nothing more to do */
} Offer;

typedef struct Image
{
	char name[FLASH_NAME_SIZE];
	Oid owner;
	List *offers; /* one for each file that the directory had when it was last read */
} Image;

struct FlashResumption
{
	MemoryContext context;
	List *images;
};

static char *
path_of(const char *name)
{
	return psprintf("%s/%s", FLASH_STORE_DIRECTORY, name);
}

static Image *
find_image(List *images, const char *name)
{
	ListCell *cell;

	foreach (cell, images)
		if (strcmp(((Image *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

static bool
is_image(const char *name)
{
	struct stat status;

	return name[0] != '\0' && name[0] != '.' && strchr(name, '/') == NULL &&
		   stat(path_of(name), &status) == 0 && S_ISDIR(status.st_mode);
}

/* Skips every line that does not name an image. */
static List *
read_list(void)
{
	FILE *file = AllocateFile(path_of(LIST_NAME), "r");
	char line[FLASH_NAME_SIZE];
	List *images = NIL;

	if (file == NULL)
		return NIL;
	while (fgets(line, sizeof(line), file) != NULL)
	{
		Image image = {0};

		if (sscanf(line, "%u %s", &image.owner, image.name) == 2 && is_image(image.name) &&
			find_image(images, image.name) == NULL)
			images = lappend(images, memcpy(palloc(sizeof(Image)), &image, sizeof(Image)));
	}
	FreeFile(file);
	return images;
}

/* A failure leaves the previous list. */
static void
write_list(List *images)
{
	const char *draft = path_of(PG_TEMP_FILE_PREFIX "_" LIST_NAME);
	FILE *file = AllocateFile(draft, "w");
	ListCell *cell;

	if (file != NULL)
	{
		foreach (cell, images)
			fprintf(file, "%u %s\n", ((Image *) lfirst(cell))->owner,
					((Image *) lfirst(cell))->name);
		if (FreeFile(file) == 0 && rename(draft, path_of(LIST_NAME)) == 0)
			return;
	}
	ereport(LOG, errcode_for_file_access(),
			errmsg("could not write file \"%s\": %m", path_of(LIST_NAME)));
	unlink(draft);
}

bool
flash_should_resume(bool *gpu_only)
{
	*gpu_only = flash_device_setting != FLASH_DEVICE_OPENCL;
	return flash_device_setting != FLASH_DEVICE_CPU && read_list() != NIL;
}

void
flash_device_resume(void)
{
	bool gpu_only;

	if (flash_should_resume(&gpu_only))
		flash_request_run(gpu_only);
}

FlashResumption *
flash_resumption_begin(void)
{
	FlashResumption *resumption = palloc(sizeof(FlashResumption));

	*resumption = (FlashResumption){CurrentMemoryContext, read_list()};
	return resumption;
}

/* Whether the service runs on a device that the server's configuration has a use for. */
static bool
is_active(void)
{
	FlashRun run = flash_current_run();

	return run.number != 0 && flash_device_setting != FLASH_DEVICE_CPU &&
		   (run.is_gpu || flash_device_setting == FLASH_DEVICE_OPENCL);
}

/* The name of the directory that a file is in, or an empty string if that is not an image's. */
static const char *
image_name(const char *path)
{
	const char *prefix = path_of("");
	const char *name = path + strlen(prefix);

	if (strncmp(path, prefix, strlen(prefix)) != 0 || strchr(name, '/') == NULL)
		return "";
	return pnstrdup(name, strchr(name, '/') - name);
}

static void
forget(FlashResumption *resumption, Image *image)
{
	resumption->images = list_delete_ptr(resumption->images, image);
	list_free_deep(image->offers);
	pfree(image);
	write_list(resumption->images);
}

void
flash_resumption_add(FlashResumption *resumption, const char *path, Oid owner)
{
	const char *name = image_name(path);
	Image *image = find_image(resumption->images, name);

	if (!is_active() || !is_image(name) || (image != NULL && image->owner == owner))
		return;
	if (image == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(resumption->context);

		image = palloc0(sizeof(Image));
		strlcpy(image->name, name, sizeof(image->name));
		resumption->images = lcons(image, resumption->images);
		MemoryContextSwitchTo(caller);
	}
	image->owner = owner;
	write_list(resumption->images);
}

void
flash_resumption_remove(FlashResumption *resumption, const char *path)
{
	Image *image = find_image(resumption->images, image_name(path));

	if (image != NULL && is_active())
		forget(resumption, image);
}

/* Returns the offer of a file, and takes it off the list if it is there. */
static Offer *
take_offer(FlashResumption *resumption, List **offers, const char *directory, const char *name)
{
	struct stat status;
	ListCell *cell;
	Offer *offer;

	foreach (cell, *offers)
	{
		offer = lfirst(cell);
		if (strcmp(offer->name, name) == 0)
		{
			*offers = foreach_delete_current(*offers, cell);
			return offer;
		}
	}

	offer = MemoryContextAllocZero(resumption->context, sizeof(Offer));
	strlcpy(offer->name, name, sizeof(offer->name));
	if (stat(psprintf("%s/%s", directory, name), &status) == 0)
		offer->size = status.st_size;
	return offer;
}

/* The largest comes first, because a device helps it most. */
static int
compare_offers(const ListCell *a, const ListCell *b)
{
	const Offer *left = lfirst(a);
	const Offer *right = lfirst(b);

	return (left->size < right->size) - (left->size > right->size);
}

/* Makes an image's offers match its files.  Returns false if its directory is gone. */
static bool
list_offers(FlashResumption *resumption, Image *image)
{
	const char *path = path_of(image->name);
	DIR *directory = AllocateDir(path);
	List *known = image->offers;
	const struct dirent *entry;

	if (directory == NULL)
		return errno != ENOENT;

	image->offers = NIL;
	while ((entry = ReadDirExtended(directory, path, DEBUG1)) != NULL)
	{
		/* These are files that are being written, or that have been replaced. */
		if (entry->d_name[0] != '.' &&
			strncmp(entry->d_name, PG_TEMP_FILE_PREFIX, strlen(PG_TEMP_FILE_PREFIX)) != 0)
		{
			Offer *offer = take_offer(resumption, &known, path, entry->d_name);
			MemoryContext caller = MemoryContextSwitchTo(resumption->context);

			image->offers = lappend(image->offers, offer);
			MemoryContextSwitchTo(caller);
		}
	}
	FreeDir(directory);
	list_free_deep(known);
	list_sort(image->offers, compare_offers);
	return true;
}

/* Returns false if the file is not a segment.  It is the service that verifies the header. */
static bool
read_header(const char *path, FlashSegmentHeader *header)
{
	int file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	bool is_read;

	if (file < 0)
		return false;
	is_read = read(file, header, sizeof(*header)) == sizeof(*header);
	CloseTransientFile(file);
	return is_read && header->magic == FLASH_SEGMENT_MAGIC &&
		   flash_is_valid_kind(header->shape.kind);
}

static FlashStatus
make_offer(const Image *image, const Offer *offer)
{
	FlashSegmentHeader header;
	FlashSegment segment = {.name = psprintf("%s/%s", path_of(image->name), offer->name),
							.owner = image->owner,
							.header = &header};
	FlashLink *link;
	FlashStatus status;

	if (!read_header(segment.name, &header))
		return FLASH_NO_FILE;
	segment.layout = flash_segment_layout(&header);
	if (!flash_is_worth_uploading(&segment))
		return FLASH_DONE;

	link = flash_link_open_quietly();
	status = link->socket < 0 ? FLASH_DISCONNECTED : flash_upload_unasked(link, &segment);
	flash_link_close(link);
	return status;
}

/* Returns false if the service does not answer. */
static bool
make_offers(const Image *image)
{
	ListCell *cell;

	foreach (cell, image->offers)
	{
		Offer *offer = lfirst(cell);
		FlashStatus status = offer->refusals < MAX_REFUSALS ? make_offer(image, offer) : FLASH_DONE;

		if (status >= FLASH_DISCONNECTED)
			return false;
		if (status == FLASH_NO_ROOM)
			offer->refusals++;
		else if (status != FLASH_LOADING)
			offer->refusals = MAX_REFUSALS;
	}
	return true;
}

void
flash_resumption_advance(FlashResumption *resumption)
{
	ListCell *cell;

	if (!is_active())
		return;
	foreach (cell, list_copy(resumption->images))
	{
		Image *image = lfirst(cell);

		if (!list_offers(resumption, image))
			forget(resumption, image);
		else if (!make_offers(image))
			break;
	}
}
