/*
 * idle_device.c
 *	  Stands in for the OpenCL functions that a context calls once it is open.
 */
#include "support/idle_device.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/client/remote.h"
#include "device/server/serve.h"

#define MEMORY ((size_t) 64 << 20)
#define LARGEST_BUFFER ((size_t) 4 << 20)

typedef struct Buffer
{
	size_t size;
	char bytes[];
} Buffer;

static char *
range(cl_mem memory, size_t offset, size_t size)
{
	Buffer *buffer = (Buffer *) memory;

	if (offset > buffer->size || size > buffer->size - offset)
		abort();
	return buffer->bytes + offset;
}

cl_mem
clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error)
{
	Buffer *buffer = calloc(sizeof(Buffer) + size, 1);

	buffer->size = size;
	*error = CL_SUCCESS;
	return (cl_mem) buffer;
}

cl_int
clReleaseMemObject(cl_mem memory)
{
	free(memory);
	return CL_SUCCESS;
}

void *
clEnqueueMapBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocks, cl_map_flags flags,
				   size_t offset, size_t size, cl_uint waits, const cl_event *awaited,
				   cl_event *event, cl_int *error)
{
	*error = CL_SUCCESS;
	return range(memory, offset, size);
}

cl_int
clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *host, cl_uint waits,
						const cl_event *awaited, cl_event *event)
{
	return CL_SUCCESS;
}

cl_int
clEnqueueWriteBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocks, size_t offset,
					 size_t size, const void *data, cl_uint waits, const cl_event *awaited,
					 cl_event *event)
{
	memcpy(range(memory, offset, size), data, size);
	return CL_SUCCESS;
}

cl_int
clEnqueueReadBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocks, size_t offset,
					size_t size, void *data, cl_uint waits, const cl_event *awaited,
					cl_event *event)
{
	memcpy(data, range(memory, offset, size), size);
	return CL_SUCCESS;
}

cl_int
clEnqueueFillBuffer(cl_command_queue queue, cl_mem memory, const void *pattern, size_t pattern_size,
					size_t offset, size_t size, cl_uint waits, const cl_event *awaited,
					cl_event *event)
{
	memset(range(memory, offset, size), 0, size);
	return CL_SUCCESS;
}

cl_int
clSetKernelArg(cl_kernel kernel, cl_uint number, size_t size, const void *value)
{
	return CL_SUCCESS;
}

cl_int
clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
					   const size_t *offsets, const size_t *all, const size_t *group, cl_uint waits,
					   const cl_event *awaited, cl_event *event)
{
	return all[0] > 0 && all[1] > 0 ? CL_SUCCESS : CL_INVALID_GLOBAL_WORK_SIZE;
}

cl_int
clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint waits, const cl_event *awaited,
							cl_event *event)
{
	return CL_SUCCESS;
}

cl_int
clFlush(cl_command_queue queue)
{
	return CL_SUCCESS;
}

/* Without queues, a context never calls clFinish(). */
static void *
serve(void *socket)
{
	static const FlashDeviceInfo device = {.type = "cpu",
										   .name = "idle",
										   .memory = MEMORY,
										   .largest_buffer = LARGEST_BUFFER,
										   .compute_units = 1};
	static FlashContext context = {&device};

	for (int kernel = 0; kernel < FLASH_KERNELS; kernel++)
		context.group_sizes[kernel] = 1;
	flash_serve(&context, socket);
	fflush(stdout);
	abort();
}

void
idle_device_serve(const char *socket)
{
	pthread_t thread;
	int probe;

	if (pthread_create(&thread, NULL, serve, (void *) socket) != 0)
		abort();
	while ((probe = flash_remote_connect(socket)) < 0)
		usleep(1000);
	close(probe);
}
