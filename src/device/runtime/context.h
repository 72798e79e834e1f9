/*
 * context.h
 *	  One device's OpenCL context: its queues, the kernels, and the buffers that all work shares.
 *
 * Errors are sticky: after one, every function here does nothing until flash_context_recover().  So
 * a sequence of calls needs only one check, at its end.
 */
#ifndef FLASH_RUNTIME_CONTEXT_H
#define FLASH_RUNTIME_CONTEXT_H

#include "device/runtime/inventory.h"
#include "device/runtime/meter.h"

typedef struct FlashBuffer
{
	cl_mem memory;
	size_t size;
	char *host; /* where it is mapped, if it is pinned host memory */
} FlashBuffer;

typedef struct FlashContext
{
	const FlashDeviceInfo *device;
	cl_context context;
	cl_command_queue plain_queue;
	cl_command_queue timed_queue;
	cl_command_queue queue; /* the one that has had work since the last wait, or NULL */
	cl_kernel kernels[FLASH_KERNELS];
	size_t group_sizes[FLASH_KERNELS]; /* the work-items in a work-group of each kernel */
	cl_event flushed;

	/* The shared buffers.  They keep nothing from one request or submission to the next. */
	FlashBuffer input;
	FlashBuffer scratch;
	FlashBuffer output;
	FlashBuffer pinned;

	cl_int error;
	char cause[FLASH_CAUSE_SIZE];

	FlashMeter meter;
} FlashContext;

typedef struct FlashArgument
{
	size_t size;
	const void *value;
} FlashArgument;

#define FLASH_ARGUMENT(variable) ((FlashArgument){sizeof(variable), &(variable)})

/* This suits every vector type, and keeps counters out of the cache lines that are only read. */
#define FLASH_DEVICE_ALIGNMENT 128

/* Places 'size' bytes at the end of a buffer that is being laid out, and returns their offset. */
static inline size_t
flash_place(size_t *end, size_t size)
{
	size_t start = *end;

	*end = flash_round_up(start + size, FLASH_DEVICE_ALIGNMENT);
	return start;
}

/* Builds the kernels.  The context lasts as long as the process. */
extern void flash_context_open(FlashContext *context, const FlashDeviceInfo *device, bool profile);

/* Clears a lack of memory or resources.  Any other error stays, and the context is unusable. */
extern void flash_context_recover(FlashContext *context);

/* Releases shared buffers that some large request has left behind. */
extern void flash_context_trim(FlashContext *context);

extern void flash_buffer_create(FlashContext *context, FlashBuffer *buffer, size_t size);

/* Grows a buffer to at least this size.  Its contents are lost if it was smaller. */
extern void flash_buffer_reserve(FlashContext *context, FlashBuffer *buffer, size_t size);
extern void flash_buffer_release(FlashContext *context, FlashBuffer *buffer);

/* These queue work.  Host memory must stay as it is until flash_context_wait() returns. */
extern void flash_buffer_write(FlashContext *context, const FlashBuffer *buffer, size_t offset,
							   const void *data, size_t size);
extern void flash_buffer_read(FlashContext *context, const FlashBuffer *buffer, void *data,
							  size_t size);
extern void flash_buffer_read_at(FlashContext *context, const FlashBuffer *buffer, size_t offset,
								 void *data, size_t size);
extern void flash_buffer_clear(FlashContext *context, const FlashBuffer *buffer, size_t size);

/* Launches 'groups' work-groups for each of 'jobs'.  The arguments end with one of size 0. */
extern void flash_launch(FlashContext *context, FlashKernel kernel, size_t groups, size_t jobs,
						 const FlashArgument *arguments);

/* As flash_launch(), for a kernel that is known to read 'bytes' bytes, which the meter counts. */
extern void flash_launch_over(FlashContext *context, FlashKernel kernel, size_t bytes,
							  size_t groups, size_t jobs, const FlashArgument *arguments);

/* The first starts the queued work.  The second returns whether that work is still running. */
extern void flash_context_flush(FlashContext *context);
extern bool flash_context_is_busy(FlashContext *context);

/* Starts the queued work, for a caller that will wait for it instead of polling. */
extern void flash_context_start(FlashContext *context);

/* Waits for all queued work, even after an error.  Returns whether there has been no error. */
extern bool flash_context_wait(FlashContext *context);

/* The number of work-groups for a kernel whose work-items share 'count' things in a loop. */
extern size_t flash_groups_for(const FlashContext *context, size_t count);

#endif /* FLASH_RUNTIME_CONTEXT_H */
