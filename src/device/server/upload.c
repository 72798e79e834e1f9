/*
 * upload.c
 *	  Opens the contents of a segment, and moves them to the device through pinned memory.
 *
 * Threads verify pieces and copy them to the pinned buffer.  A slice has several transfers, and the
 * device takes each while the threads prepare the next.  Searches wait for a whole slice, so its
 * size is adjusted until it takes about SLICE_TIME, even if the file has to be read from a disk.
 */
#include "device/server/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/util/parallel.h"
#include "device/protocol/clock.h"
#include "device/server/validate.h"

#define SLICE_TIME (2 * FLASH_MILLISECOND)
#define MIN_SLICE_SIZE ((size_t) 2 << 20)
#define MAX_SLICE_SIZE ((size_t) 64 << 20)

/* More threads would only wait for memory.  A transfer has a piece for each of them. */
#define MAX_THREADS 8
#define TRANSFER_SIZE (MAX_THREADS * FLASH_PIECE_SIZE)

typedef struct Transfer
{
	FlashUpload *upload;
	size_t offset;
	size_t size;
	char *pinned;
} Transfer;

/* Returns false, with errno set, if it cannot. */
static bool
map_file(FlashUpload *upload, const char *path)
{
	int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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

	upload->contents = memory;
	upload->contents_size = status.st_size;
	return true;
}

/* Opens the contents as the source.  Returns false if they do not have its size. */
static bool
open_source(FlashUpload *upload, const FlashLoadMessage *request)
{
	if (request->rows == 0 || upload->message == NULL)
		return flash_segment_open(&upload->source, upload->contents, upload->contents_size);

	if (request->size < sizeof(FlashSegmentHeader) ||
		flash_sent_chunk(NULL, request->size).layout.size != upload->contents_size)
		return false;
	upload->source = flash_sent_chunk(upload->contents, request->size);
	return true;
}

/* A segment that is not in an image has no checksums.  Returns false if there is no memory. */
static bool
attach_verifier(FlashUpload *upload)
{
	FlashSegment *source = &upload->source;

	if (source->layout.checksums == source->layout.size)
		return true;
	upload->verifier.verified = calloc(1, flash_verifier_size(source));
	source->verifier = &upload->verifier;
	return upload->verifier.verified != NULL;
}

/* Finds the part of the source that is asked for.  Returns what is wrong, or NULL. */
static const char *
choose_part(FlashUpload *upload, const FlashLoadMessage *request)
{
	const FlashSegment *source = &upload->source;
	const char *fault = flash_check_header(source->header);

	if (fault != NULL)
		return fault;
	upload->header = *source->header;
	upload->layout = source->layout;

	if (request->rows > 0 && upload->message == NULL)
	{
		if (request->first_row >= source->header->rows ||
			request->first_row % FLASH_BLOCK_ROWS != 0)
			return "the segment has no such chunk";
		flash_chunk_open(&upload->chunk, source, request->first_row,
						 (FlashChunking){request->rows, request->is_signatures_only});
		upload->header = upload->chunk.header;
	}
	if (request->rows > 0)
	{
		if (flash_has_tables(&upload->header) || flash_has_only_features(&upload->header) ||
			flash_has_features(&upload->header))
			return "a chunk has no tables, lists or features";
		upload->layout = flash_chunk_layout(&upload->header, request->is_signatures_only);
	}
	return upload->layout.device_size == request->size
			   ? NULL
			   : "the segment is not of the size that was given";
}

/* Returns false if it has refused the message. */
static bool
open_contents(FlashUpload *upload, const FlashLoadMessage *request, const char *path,
			  FlashConnection *connection)
{
	const char *fault;

	connection->damaged_at = 0;
	upload->source.name = path;
	if (upload->message == NULL && !map_file(upload, path))
		flash_refuse(connection, FLASH_NO_FILE, "could not map file \"%s\": %m", path);
	else if (!open_source(upload, request))
		flash_refuse(connection, FLASH_DAMAGED, "file \"%s\" is not a whole segment", path);
	else if (!attach_verifier(upload))
		flash_refuse(connection, FLASH_NO_MEMORY, "the service is out of memory");
	else if (!flash_verify(&upload->source, upload->contents, sizeof(FlashSegmentHeader)))
		flash_refuse_damaged(connection, path, 0);
	else if ((fault = choose_part(upload, request)) != NULL)
		flash_refuse_invalid(connection, fault);
	else
		return true;
	return false;
}

FlashUpload *
flash_upload_begin(const FlashLoadMessage *request, const char *path, FlashConnection *connection)
{
	FlashUpload *upload = calloc(1, sizeof(FlashUpload));

	if (upload == NULL)
	{
		flash_refuse(connection, FLASH_NO_MEMORY, "the service is out of memory");
		return NULL;
	}
	upload->slice_size = MIN_SLICE_SIZE;
	if (connection->message.size > sizeof(FlashLoadMessage))
	{
		upload->message = connection->body.data;
		upload->contents = connection->body.data + sizeof(FlashLoadMessage);
		upload->contents_size = connection->message.size - sizeof(FlashLoadMessage);
		connection->body = (FlashBytes){0};
	}
	if (open_contents(upload, request, path, connection))
		return upload;
	flash_upload_end(upload);
	return NULL;
}

static bool
copy_verified(const FlashUpload *upload, size_t offset, size_t size, char *bytes)
{
	char *source = upload->contents + offset;

	if (!flash_verify(&upload->source, source, size))
		return false;
	memcpy(bytes, source, size);

	/* Unmapping all pages of a large file at the end would hold up the searches. */
	if (upload->message == NULL)
		madvise(source, size, MADV_DONTNEED);
	return true;
}

/* Returns false, and sets 'damaged_at', if verification fails. */
static bool
stage_piece(const Transfer *transfer, size_t piece, size_t *damaged_at)
{
	const FlashUpload *upload = transfer->upload;
	size_t start = piece * FLASH_PIECE_SIZE;
	size_t size = FLASH_MIN(transfer->size - start, FLASH_PIECE_SIZE);
	size_t offset = transfer->offset + start;

	if (upload->chunk.whole != NULL)
		return flash_chunk_read(&upload->chunk, offset, size, transfer->pinned + start, damaged_at);
	*damaged_at = offset;
	return copy_verified(upload, offset, size, transfer->pinned + start);
}

static void
stage_task(void *transfer, size_t task, int thread)
{
	(void) stage_piece(transfer, task, &(size_t){0});
}

/* Fills a transfer's part of the pinned buffer.  Returns false if the source is damaged. */
static bool
stage(Transfer *transfer)
{
	FlashUpload *upload = transfer->upload;
	size_t pieces = flash_divide_up(transfer->size, FLASH_PIECE_SIZE);

	flash_parallel_for(stage_task, transfer, pieces,
					   FLASH_MIN(flash_processor_count(), MAX_THREADS));
	if (!upload->verifier.is_damaged)
		return true;

	/* Once one piece has failed, all do.  So the damage is located by taking them in order. */
	upload->verifier.is_damaged = false;
	for (size_t piece = 0; piece < pieces; piece++)
		if (!stage_piece(transfer, piece, &upload->damaged_at))
			return false;
	return true;
}

static void
adjust_slice_size(FlashUpload *upload, int64_t time, size_t largest_buffer)
{
	if (time < SLICE_TIME / 2 &&
		2 * upload->slice_size <= FLASH_MIN(MAX_SLICE_SIZE, largest_buffer))
		upload->slice_size *= 2;
	else if (time > 2 * SLICE_TIME && upload->slice_size > MIN_SLICE_SIZE)
		upload->slice_size /= 2;
}

bool
flash_upload_advance(FlashUpload *upload, FlashContext *context, const FlashBuffer *buffer)
{
	size_t size = FLASH_MIN(upload->layout.device_size - upload->done, upload->slice_size);
	int64_t start;

	flash_buffer_reserve(context, &context->pinned, size);
	start = flash_clock();
	for (size_t staged = 0; staged < size && context->error == CL_SUCCESS; staged += TRANSFER_SIZE)
	{
		Transfer transfer = {upload, upload->done + staged, FLASH_MIN(size - staged, TRANSFER_SIZE),
							 context->pinned.host + staged};

		if (!stage(&transfer))
			break;
		flash_buffer_write(context, buffer, transfer.offset, transfer.pinned, transfer.size);
		flash_context_start(context);
	}
	if (!flash_context_wait(context) || upload->verifier.is_damaged)
		return false;

	upload->done += size;
	adjust_slice_size(upload, flash_clock() - start, context->device->largest_buffer);
	return true;
}

void
flash_upload_end(FlashUpload *upload)
{
	if (upload->message != NULL)
		free(upload->message);
	else if (upload->contents != NULL)
		munmap(upload->contents, upload->contents_size);
	free(upload->verifier.verified);
	free(upload);
}
