/*
 * context.c
 *	  Builds the kernels, and makes every OpenCL call that gives a device work.
 */
#include "device/runtime/context.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/inverted/terms.h"
#include "core/ivf/assign.h"
#include "core/lsh/fill.h"
#include "core/lsh/select.h"
#include "core/quantize/minhash.h"
#include "core/quantize/projection.h"
#include "device/protocol/search_args.h"

/* Shared buffers grow by doubling up to this size, and are kept while idle. */
#define KEPT_SIZE ((size_t) 256 << 20)
#define MIN_SHARED_SIZE ((size_t) 1 << 20)

#define GROUPS_PER_COMPUTE_UNIT 8

#define STRING(text) #text
#define MACRO(name) "#define " #name " " STRING(name) "\n"

static const char source[] = {
#include "kernels/program.inc"
	'\0'};

#define CONSTANT(name)                                                                             \
	{                                                                                              \
#name, name                                                                                \
	}

/* The constants of the core's headers that are defined for the kernels too. */
static const struct
{
	const char *name;
	uint32_t value;
} constants[] = {
	CONSTANT(FLASH_BIN_BITS),		  CONSTANT(FLASH_BLOCK_ROWS),
	CONSTANT(FLASH_COSINE),			  CONSTANT(FLASH_DENSE),
	CONSTANT(FLASH_EMPTY_BIN),		  CONSTANT(FLASH_GROUP),
	CONSTANT(FLASH_JACCARD),		  CONSTANT(FLASH_L2),
	CONSTANT(FLASH_FASTSCAN_ENTRIES), CONSTANT(FLASH_FASTSCAN_TOP),
	CONSTANT(FLASH_MAX_CODE_SIZE),	  CONSTANT(FLASH_MAX_COLUMNS),
	CONSTANT(FLASH_MAX_COUNT),		  CONSTANT(FLASH_NO_RESERVOIR),
	CONSTANT(FLASH_PROJECTIONS),	  CONSTANT(FLASH_RESIDUAL_STEPS),
	CONSTANT(FLASH_ROW_CODE_OFFSET),  CONSTANT(FLASH_SET),
	CONSTANT(FLASH_SET_BINS),		  CONSTANT(FLASH_SPARSE),
	CONSTANT(FLASH_STREAM_BUCKET),	  CONSTANT(FLASH_STREAM_ELEMENT),
	CONSTANT(FLASH_STREAM_ROTATION),  CONSTANT(FLASH_STRIPE_TALLIES),
	CONSTANT(FLASH_INNER_PRODUCT),	  CONSTANT(FLASH_RANK_BANDS),
	CONSTANT(FLASH_TILE_LANES),		  CONSTANT(FLASH_MAX_ROW_NORM),
	CONSTANT(FLASH_PART_BITS),		  CONSTANT(FLASH_FEATURES_ALIGNMENT),
	CONSTANT(FLASH_NO_PALETTE),		  CONSTANT(FLASH_NO_WEIGHTS),
	CONSTANT(FLASH_MAX_SET_SIZE),	  CONSTANT(FLASH_LEVEL_BITS),
	CONSTANT(FLASH_LEVELS),			  CONSTANT(FLASH_TERM_WEIGHT_BITS),
	CONSTANT(FLASH_LIST_WINDOW),	  CONSTANT(FLASH_CONTAINMENT),
	CONSTANT(FLASH_HAMMING),		  CONSTANT(FLASH_L1),
	CONSTANT(FLASH_DENSE_L1),		  CONSTANT(FLASH_MULTIVECTOR),
	CONSTANT(FLASH_TOKEN_LANES),	  CONSTANT(FLASH_TOKEN_ZERO),
};

static const char float_constants[] =
	MACRO(FLASH_SIMILARITY_ROUNDING) MACRO(FLASH_FASTSCAN_VARIANCE) MACRO(FLASH_MAX_RATIO)
		MACRO(FLASH_LEAST_SHARED) MACRO(FLASH_SIGN_VARIANCE) MACRO(FLASH_NORM_UNIT)
			MACRO(FLASH_DISSIMILARITY_STEP) MACRO(FLASH_TOKEN_KEY_UNIT);

static bool
means_no_memory(cl_int error)
{
	return error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY ||
		   error == CL_INVALID_BUFFER_SIZE;
}

/* A driver may be out of resources for one launch, but NVIDIA's says the same of a lost device. */
static bool
may_pass(cl_int error)
{
	return means_no_memory(error) || error == CL_OUT_OF_RESOURCES;
}

/* Records the first error, or a later one that is fatal.  Returns whether there has been none. */
static bool
check(FlashContext *context, cl_int error, const char *action)
{
	if (error != CL_SUCCESS &&
		(context->error == CL_SUCCESS || (may_pass(context->error) && !may_pass(error))))
	{
		context->error = error;
		snprintf(context->cause, sizeof(context->cause),
				 "device \"%.100s\" could not %s: %sOpenCL error %d", context->device->name, action,
				 means_no_memory(error) ? "out of memory, " : "", error);
	}
	return context->error == CL_SUCCESS;
}

static void
print_build_log(const FlashContext *context, cl_program program)
{
	size_t size = 0;
	char *log;

	clGetProgramBuildInfo(program, context->device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
	log = calloc(size + 1, 1);
	if (log != NULL && clGetProgramBuildInfo(program, context->device->id, CL_PROGRAM_BUILD_LOG,
											 size, log, NULL) == CL_SUCCESS)
		puts(log);
	free(log);
}

/* A kernel that needs many registers may not fit a work-group of the size that the device has. */
static void
create_kernel(FlashContext *context, cl_program program, FlashKernel number)
{
	cl_device_id device = context->device->id;
	size_t required[3] = {0};
	size_t most = 0;
	char action[128];
	cl_int error;
	cl_kernel kernel = clCreateKernel(program, flash_kernel_names[number], &error);

	if (error == CL_SUCCESS)
		error = clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
										 sizeof(required), required, NULL);
	if (error == CL_SUCCESS)
		error = clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof(most),
										 &most, NULL);
	context->kernels[number] = kernel;
	context->group_sizes[number] = required[0];
	if (!check(context, error, "create a kernel") || most >= required[0])
		return;

	snprintf(action, sizeof(action), "give the kernel %s work-groups of %zu, but only of %zu",
			 flash_kernel_names[number], required[0], most);
	check(context, CL_INVALID_WORK_GROUP_SIZE, action);
}

static void
build_kernels(FlashContext *context)
{
	const FlashDeviceInfo *device = context->device;
	const char *sources[] = {float_constants, source};
	char options[2048];
	int length =
		sprintf(options, "-cl-std=CL1.2 -cl-fp32-correctly-rounded-divide-sqrt -DFLASH_NVIDIA=%u",
				device->nvidia_capability);
	cl_int error;
	cl_program program = clCreateProgramWithSource(context->context, 2, sources, NULL, &error);

	if (!check(context, error, "take the kernels' source"))
		return;
	for (size_t i = 0; i < sizeof(constants) / sizeof(constants[0]); i++)
		length += sprintf(options + length, " -D%s=%uU", constants[i].name, constants[i].value);

	error = clBuildProgram(program, 1, &device->id, options, NULL, NULL);
	if (!check(context, error, "build the kernels"))
		print_build_log(context, program);

	for (int i = 0; i < FLASH_KERNELS && context->error == CL_SUCCESS; i++)
		create_kernel(context, program, i);
	clReleaseProgram(program);
}

void
flash_context_open(FlashContext *context, const FlashDeviceInfo *device, bool profile)
{
	cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
										  (cl_context_properties) device->platform_id, 0};
	cl_int error;

	*context = (FlashContext){.device = device};
	flash_meter_init(&context->meter, profile);

	context->context = clCreateContext(properties, 1, &device->id, NULL, NULL, &error);
	if (!check(context, error, "create a context"))
		return;
	context->plain_queue = clCreateCommandQueue(context->context, device->id, 0, &error);
	if (error == CL_SUCCESS)
		context->timed_queue =
			clCreateCommandQueue(context->context, device->id, CL_QUEUE_PROFILING_ENABLE, &error);
	if (check(context, error, "create a queue"))
		build_kernels(context);
}

static void
release_shared_buffers(FlashContext *context, size_t kept_size)
{
	FlashBuffer *shared[] = {&context->input, &context->scratch, &context->output,
							 &context->pinned};

	for (size_t i = 0; i < sizeof(shared) / sizeof(shared[0]); i++)
		if (shared[i]->size > kept_size)
			flash_buffer_release(context, shared[i]);
}

/* Whether the device still does the least of work. */
static bool
responds(const FlashContext *context)
{
	const cl_uint zero = 0;
	cl_int error;
	cl_mem memory = clCreateBuffer(context->context, 0, sizeof(zero), NULL, &error);

	if (error != CL_SUCCESS)
		return false;
	error = clEnqueueFillBuffer(context->plain_queue, memory, &zero, sizeof(zero), 0, sizeof(zero),
								0, NULL, NULL);
	if (error == CL_SUCCESS)
		error = clFinish(context->plain_queue);
	clReleaseMemObject(memory);
	return error == CL_SUCCESS;
}

/* Drivers allocate on first use, so any of the shared buffers may be the one without memory. */
void
flash_context_recover(FlashContext *context)
{
	if (!may_pass(context->error))
		return;
	release_shared_buffers(context, 0);
	if (means_no_memory(context->error) || responds(context))
		context->error = CL_SUCCESS;
}

void
flash_context_trim(FlashContext *context)
{
	release_shared_buffers(context, KEPT_SIZE);
}

/* The queue changes only when all work is done, so commands keep their order. */
static cl_command_queue
queue(FlashContext *context)
{
	if (context->queue == NULL)
		context->queue =
			flash_meter_samples(&context->meter) ? context->timed_queue : context->plain_queue;
	return context->queue;
}

static cl_event *
count_call(FlashContext *context, int usage, size_t bytes)
{
	(void) queue(context);
	return flash_meter_count(&context->meter, usage, bytes);
}

void
flash_buffer_create(FlashContext *context, FlashBuffer *buffer, size_t size)
{
	bool is_pinned = buffer == &context->pinned;
	cl_int error = size > context->device->largest_buffer ? CL_INVALID_BUFFER_SIZE : CL_SUCCESS;

	if (!check(context, error, "allocate a buffer that large"))
		return;
	buffer->memory =
		clCreateBuffer(context->context, is_pinned ? CL_MEM_ALLOC_HOST_PTR : 0, size, NULL, &error);
	if (!check(context, error, "allocate a buffer"))
		return;
	buffer->size = size;

	if (is_pinned)
	{
		buffer->host =
			clEnqueueMapBuffer(queue(context), buffer->memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
							   0, size, 0, NULL, NULL, &error);
		check(context, error, "pin host memory");
	}
}

void
flash_buffer_reserve(FlashContext *context, FlashBuffer *buffer, size_t size)
{
	size_t rounded = MIN_SHARED_SIZE;

	if (size <= buffer->size)
		return;
	while (rounded < size && rounded < KEPT_SIZE)
		rounded *= 2;
	flash_buffer_release(context, buffer);
	flash_buffer_create(context, buffer,
						FLASH_MAX(size, FLASH_MIN(rounded, context->device->largest_buffer)));
}

void
flash_buffer_release(FlashContext *context, FlashBuffer *buffer)
{
	if (buffer->host != NULL)
		clEnqueueUnmapMemObject(queue(context), buffer->memory, buffer->host, 0, NULL, NULL);
	if (buffer->memory != NULL)
		clReleaseMemObject(buffer->memory);
	*buffer = (FlashBuffer){0};
}

void
flash_buffer_write(FlashContext *context, const FlashBuffer *buffer, size_t offset,
				   const void *data, size_t size)
{
	if (context->error == CL_SUCCESS)
		check(context,
			  clEnqueueWriteBuffer(queue(context), buffer->memory, CL_FALSE, offset, size, data, 0,
								   NULL, count_call(context, FLASH_USAGE_UPLOAD, size)),
			  "take data");
}

void
flash_buffer_read(FlashContext *context, const FlashBuffer *buffer, void *data, size_t size)
{
	flash_buffer_read_at(context, buffer, 0, data, size);
}

void
flash_buffer_read_at(FlashContext *context, const FlashBuffer *buffer, size_t offset, void *data,
					 size_t size)
{
	if (context->error == CL_SUCCESS)
		check(context,
			  clEnqueueReadBuffer(queue(context), buffer->memory, CL_FALSE, offset, size, data, 0,
								  NULL, count_call(context, FLASH_USAGE_DOWNLOAD, size)),
			  "return a result");
}

void
flash_buffer_clear(FlashContext *context, const FlashBuffer *buffer, size_t size)
{
	const cl_uint zero = 0;

	if (context->error == CL_SUCCESS)
		check(context,
			  clEnqueueFillBuffer(queue(context), buffer->memory, &zero, sizeof(zero), 0, size, 0,
								  NULL, NULL),
			  "clear a buffer");
}

void
flash_launch(FlashContext *context, FlashKernel kernel, size_t groups, size_t jobs,
			 const FlashArgument *arguments)
{
	flash_launch_over(context, kernel, 0, groups, jobs, arguments);
}

void
flash_launch_over(FlashContext *context, FlashKernel kernel, size_t bytes, size_t groups,
				  size_t jobs, const FlashArgument *arguments)
{
	size_t group_size = context->group_sizes[kernel];
	size_t all[] = {groups * group_size, jobs};
	size_t group[] = {group_size, 1};

	for (cl_uint i = 0; arguments[i].size > 0 && context->error == CL_SUCCESS; i++)
		check(context,
			  clSetKernelArg(context->kernels[kernel], i, arguments[i].size, arguments[i].value),
			  "take a kernel's argument");
	if (context->error == CL_SUCCESS)
		check(context,
			  clEnqueueNDRangeKernel(queue(context), context->kernels[kernel], 2, NULL, all, group,
									 0, NULL, count_call(context, (int) kernel, bytes)),
			  "launch a kernel");
}

void
flash_context_flush(FlashContext *context)
{
	if (context->flushed != NULL)
		clReleaseEvent(context->flushed);
	context->flushed = NULL;
	if (context->error == CL_SUCCESS &&
		check(context, clEnqueueMarkerWithWaitList(queue(context), 0, NULL, &context->flushed),
			  "mark its work"))
		check(context, clFlush(queue(context)), "start its work");
}

/* Work that has failed has a negative status, and the next wait reports it. */
bool
flash_context_is_busy(FlashContext *context)
{
	cl_int status = CL_COMPLETE;

	if (context->flushed != NULL)
		clGetEventInfo(context->flushed, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status), &status,
					   NULL);
	return status > CL_COMPLETE;
}

void
flash_context_start(FlashContext *context)
{
	check(context, clFlush(queue(context)), "start its work");
}

bool
flash_context_wait(FlashContext *context)
{
	if (context->queue != NULL)
		check(context, clFinish(context->queue), "finish its work");
	context->queue = NULL;
	flash_meter_collect(&context->meter);
	return context->error == CL_SUCCESS;
}

size_t
flash_groups_for(const FlashContext *context, size_t count)
{
	size_t enough = (size_t) context->device->compute_units * GROUPS_PER_COMPUTE_UNIT;

	return FLASH_MAX(1, FLASH_MIN(flash_divide_up(count, FLASH_WORK_GROUP_SIZE), enough));
}
