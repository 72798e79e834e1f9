/*
 * faulty_driver.c
 *	  Preloaded into the service, makes any OpenCL device a GPU that fails on request.
 *
 * The fault is the word in the file that FLASH_FAULT names, for as long as that is there.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>

/* Shorter reads control the service, which would fail before it had a result to send. */
#define LEAST_GARBLED_SIZE 100

#define SMALL_BUFFER_SIZE (2 << 20)
#define SMALL_GROUP_SIZE 64

#define REAL(function) ((__typeof__(function) *) dlsym(RTLD_NEXT, #function))

static const char *
fault_file(void)
{
	const char *path = getenv("FLASH_FAULT");

	return path != NULL ? path : "";
}

static bool
has_fault(const char *name)
{
	FILE *file = fopen(fault_file(), "r");
	char word[16];
	bool is_named;

	if (file == NULL)
		return false;
	is_named = fgets(word, sizeof(word), file) != NULL && strcmp(word, name) == 0;
	fclose(file);
	return is_named;
}

cl_int
clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *used)
{
	cl_int error = REAL(clGetDeviceInfo)(device, name, size, value, used);

	if (name == CL_DEVICE_TYPE && error == CL_SUCCESS && value != NULL)
		*(cl_device_type *) value = CL_DEVICE_TYPE_GPU;
	if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && error == CL_SUCCESS && value != NULL &&
		has_fault("small"))
		*(cl_ulong *) value = SMALL_BUFFER_SIZE;
	if (name == CL_DEVICE_SINGLE_FP_CONFIG && error == CL_SUCCESS && value != NULL)
		*(cl_device_fp_config *) value &=
			~((has_fault("flushing") ? CL_FP_DENORM : 0) |
			  (has_fault("rounding") ? CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT : 0));
	return error;
}

cl_int
clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
						 size_t size, void *value, size_t *used)
{
	cl_int error = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, size, value, used);

	if (name == CL_KERNEL_WORK_GROUP_SIZE && error == CL_SUCCESS && value != NULL &&
		has_fault("registers"))
		*(size_t *) value = SMALL_GROUP_SIZE;
	return error;
}

cl_int
clFinish(cl_command_queue queue)
{
	cl_int error = REAL(clFinish)(queue);

	return has_fault("lost") ? CL_OUT_OF_RESOURCES : error;
}

cl_program
clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
						  const size_t *lengths, cl_int *error)
{
	const char *rejected = "#error unfit for this compiler";

	if (has_fault("build"))
		return REAL(clCreateProgramWithSource)(context, 1, &rejected, NULL, error);
	return REAL(clCreateProgramWithSource)(context, count, strings, lengths, error);
}

/* This fault happens once, and then removes its file. */
cl_mem
clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error)
{
	if (!has_fault("buffer"))
		return REAL(clCreateBuffer)(context, flags, size, host, error);
	remove(fault_file());
	*error = CL_MEM_OBJECT_ALLOCATION_FAILURE;
	return NULL;
}

/* Drivers allocate on first use, so it is a launch that finds no memory. */
cl_int
clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
					   const size_t *offsets, const size_t *all, const size_t *group, cl_uint waits,
					   const cl_event *awaited, cl_event *event)
{
	if (has_fault("crash"))
	{
		signal(SIGSEGV, SIG_DFL);
		raise(SIGSEGV);
	}
	if (has_fault("memory"))
		return CL_MEM_OBJECT_ALLOCATION_FAILURE;
	if (has_fault("lost") || has_fault("resources"))
		return CL_OUT_OF_RESOURCES;
	return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offsets, all, group, waits,
										awaited, event);
}

cl_int
clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
					size_t size, void *data, cl_uint waits, const cl_event *awaited,
					cl_event *event)
{
	bool garbles = size >= LEAST_GARBLED_SIZE && has_fault("garbage");
	cl_int error = REAL(clEnqueueReadBuffer)(queue, buffer, blocks || garbles, offset, size, data,
											 waits, awaited, event);

	if (garbles)
		memset((char *) data + size / 4, 0x7f, size - size / 4);
	return error;
}
