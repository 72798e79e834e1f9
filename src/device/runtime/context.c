/*
 * context.c
 *	  Builds the kernels, and makes every OpenCL call that gives a device work.
 */
#include "device/runtime/context.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/lsh/select.h"
#include "core/quantize/minhash.h"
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

static const char *const kernel_names[FLASH_USAGES] = {
	[FLASH_USAGE_UPLOAD] = "upload",
	[FLASH_USAGE_DOWNLOAD] = "download",
	[FLASH_KERNEL_HASH_DENSE] = "hash_dense",
	[FLASH_KERNEL_HASH_SPARSE] = "hash_sparse",
	[FLASH_KERNEL_HASH_SET] = "hash_set",
	[FLASH_KERNEL_ASSIGN] = "assign",
	[FLASH_KERNEL_FILL_COUNT] = "fill_count",
	[FLASH_KERNEL_FILL_PLACE] = "fill_place",
	[FLASH_KERNEL_FILL_LINE_UP] = "fill_line_up",
	[FLASH_KERNEL_FILL_TAKE] = "fill_take",
	[FLASH_KERNEL_PROBE] = "probe",
	[FLASH_KERNEL_GATHER] = "gather",
	[FLASH_KERNEL_SELECT_COUNT] = "select_count",
	[FLASH_KERNEL_SELECT_LOSSY] = "select_lossy",
	[FLASH_KERNEL_SELECT_CUT] = "select_cut",
	[FLASH_KERNEL_REFINE] = "refine",
	[FLASH_KERNEL_SCAN_SAMPLE] = "scan_scouts",
	[FLASH_KERNEL_SCAN_SIGNATURES] = "scan_signatures",
	[FLASH_KERNEL_SCAN_CODES] = "scan_codes",
	[FLASH_KERNEL_SCAN_THRESHOLD] = "scan_threshold",
	[FLASH_KERNEL_READ_THROUGH] = "read_through",
	[FLASH_KERNEL_TOPK] = "best",
	[FLASH_KERNEL_JOIN_CODES] = "join_codes",
	[FLASH_KERNEL_JOIN_CENTRES] = "join_centres",
	[FLASH_KERNEL_JOIN_FIRST_ROUTES] = "join_first_routes",
	[FLASH_KERNEL_JOIN_NEXT_ROUTES] = "join_next_routes",
	[FLASH_KERNEL_JOIN_VISITORS] = "join_visitors",
	[FLASH_KERNEL_JOIN_STOPS] = "join_stops",
	[FLASH_KERNEL_JOIN_DENSE] = "join_dense",
	[FLASH_KERNEL_JOIN_SPARSE] = "join_sparse",
	[FLASH_KERNEL_JOIN_SET] = "join_set",
	[FLASH_KERNEL_JOIN_FILE] = "join_file",
	[FLASH_KERNEL_JOIN_SETTLE] = "join_settle",
	[FLASH_KERNEL_JOIN_SORT] = "join_sort",
	[FLASH_KERNEL_WALK] = "walk",
	[FLASH_KERNEL_WALK_HISTOGRAM] = "walk_histogram",
	[FLASH_KERNEL_WALK_BAR] = "walk_bar",
	[FLASH_KERNEL_WALK_COLLECT] = "walk_collect",
	[FLASH_KERNEL_SKETCH] = "sketch_add",
};

#define CONSTANT(name)                                                                             \
	{                                                                                              \
#name, name                                                                                \
	}

/* What the kernels take from the core's headers. */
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
	CONSTANT(FLASH_TILE_LANES),		  CONSTANT(FLASH_PART_BITS),
};

static const char float_constants[] = MACRO(FLASH_SIMILARITY_ROUNDING) MACRO(FLASH_FASTSCAN_VARIANCE)
	MACRO(FLASH_MAX_RATIO) MACRO(FLASH_LEAST_SHARED) MACRO(FLASH_SIGN_VARIANCE);

static bool
means_no_memory(cl_int error)
{
	return error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY ||
		   error == CL_INVALID_BUFFER_SIZE;
}

/* Keeps the first error, unless a worse one follows.  Returns whether there has been none. */
static bool
check(FlashContext *context, cl_int error, const char *action)
{
	if (error != CL_SUCCESS && (context->error == CL_SUCCESS ||
								(means_no_memory(context->error) && !means_no_memory(error))))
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

static void
build_kernels(FlashContext *context)
{
	const FlashDeviceInfo *device = context->device;
	const char *sources[] = {float_constants, source};
	char options[2048];
	int length = sprintf(options, "-cl-std=CL1.2 -DFLASH_NVIDIA=%u %s", device->nvidia_capability,
						 device->rounds_correctly ? "-cl-fp32-correctly-rounded-divide-sqrt" : "");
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
	{
		size_t group[3] = {0};

		context->kernels[i] = clCreateKernel(program, kernel_names[i], &error);
		if (error == CL_SUCCESS)
			error = clGetKernelWorkGroupInfo(context->kernels[i], device->id,
											 CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof(group),
											 group, NULL);
		context->items[i] = group[0];
		check(context, error, "create a kernel");
	}
	clReleaseProgram(program);
}

void
flash_context_open(FlashContext *context, const FlashDeviceInfo *device, bool profile)
{
	cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
										  (cl_context_properties) device->platform_id, 0};
	cl_int error;

	*context = (FlashContext){.device = device, .meter.times_all = profile};
	for (int i = 0; i < FLASH_USAGES; i++)
		snprintf(context->meter.usages[i].name, FLASH_USAGE_NAME_SIZE, "%s", kernel_names[i]);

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

/* Drivers allocate on first use, so any of the shared buffers may be the one without memory. */
void
flash_context_recover(FlashContext *context)
{
	if (!means_no_memory(context->error))
		return;
	context->error = CL_SUCCESS;
	flash_buffer_release(context, &context->input);
	flash_buffer_release(context, &context->scratch);
	flash_buffer_release(context, &context->output);
	flash_buffer_release(context, &context->pinned);
}

void
flash_context_trim(FlashContext *context)
{
	FlashBuffer *shared[] = {&context->input, &context->scratch, &context->output,
							 &context->pinned};

	for (size_t i = 0; i < sizeof(shared) / sizeof(shared[0]); i++)
		if (shared[i]->size > KEPT_SIZE)
			flash_buffer_release(context, shared[i]);
}

void
flash_context_print_times(FlashContext *context)
{
	FlashMeter *meter = &context->meter;

	if (!meter->times_all)
		return;
	for (const FlashUsage *usage = meter->usages; usage < meter->usages + FLASH_KERNELS; usage++)
		if (usage->timed_calls > 0)
			printf("%s: %" PRIu64 " launches, %.1f us each\n", usage->name, usage->calls,
				   (double) usage->time / (double) usage->timed_calls / 1000);
	flash_meter_reset(meter);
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
	size_t items = context->items[kernel];
	size_t all[] = {groups * items, jobs};
	size_t group[] = {items, 1};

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
