/*
 * inventory.c
 *	  Asks the ICD loader for devices, and checks that they can run the kernels.
 */
#include "device/runtime/inventory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/protocol/search_args.h"
#include "device/protocol/wire.h"

#define MAX_PLATFORMS 16
#define MIN_LOCAL_MEMORY 32768

/* From the extension cl_nv_device_attribute_query. */
#define NVIDIA_MAJOR 0x4000
#define NVIDIA_MINOR 0x4001

/* If the device lacks the property, the value stays as it was. */
#define GET_INFO(device, property, value)                                                          \
	clGetDeviceInfo((device)->id, (property), sizeof(value), &(value), NULL)

/* Text from a driver becomes a field of a line, and then a value in any server encoding. */
static void
make_printable(char *text)
{
	for (; *text != '\0'; text++)
		if (*text < ' ' || *text > '~')
			*text = ' ';
}

static const char *
find_rejection(const FlashDeviceInfo *device)
{
	char language[FLASH_DEVICE_TEXT_SIZE] = "";
	cl_bool is_available = false;
	cl_bool has_compiler = false;
	cl_bool is_little_endian = false;
	cl_ulong local_memory = 0;
	size_t group_size = 0;
	cl_device_fp_config floats = 0;

	GET_INFO(device, CL_DEVICE_OPENCL_C_VERSION, language);
	GET_INFO(device, CL_DEVICE_AVAILABLE, is_available);
	GET_INFO(device, CL_DEVICE_COMPILER_AVAILABLE, has_compiler);
	GET_INFO(device, CL_DEVICE_ENDIAN_LITTLE, is_little_endian);
	GET_INFO(device, CL_DEVICE_LOCAL_MEM_SIZE, local_memory);
	GET_INFO(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, group_size);
	GET_INFO(device, CL_DEVICE_SINGLE_FP_CONFIG, floats);

	if (!is_available)
		return "its driver reports it as unavailable";
	if (!has_compiler)
		return "its driver has no compiler";
	if (strcmp(language, "OpenCL C 1.2") < 0)
		return "it does not support OpenCL C 1.2";
	if (!is_little_endian || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		return "it or the host is not little-endian";
	if (local_memory < MIN_LOCAL_MEMORY)
		return "it has too little local memory";
	if (group_size < FLASH_WORK_GROUP_SIZE)
		return "its work-groups are too small";

	/* Without these, its hashes and its bounds would not be the CPU's. */
	if (!(floats & CL_FP_DENORM))
		return "it flushes denormal numbers to zero";
	if (!(floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT))
		return "it cannot round divisions and square roots correctly";
	return NULL;
}

static void
describe(FlashDeviceInfo *device)
{
	cl_device_type type = 0;
	cl_uint major = 0;
	cl_uint minor = 0;

	clGetPlatformInfo(device->platform_id, CL_PLATFORM_NAME, sizeof(device->platform),
					  device->platform, NULL);
	GET_INFO(device, CL_DEVICE_NAME, device->name);
	GET_INFO(device, CL_DEVICE_TYPE, type);
	GET_INFO(device, CL_DEVICE_GLOBAL_MEM_SIZE, device->memory);
	GET_INFO(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, device->largest_buffer);
	GET_INFO(device, CL_DEVICE_MAX_COMPUTE_UNITS, device->compute_units);
	GET_INFO(device, CL_DEVICE_HOST_UNIFIED_MEMORY, device->is_integrated);

	/* Only NVIDIA's own compiler is known to take inline PTX. */
	if (strcmp(device->platform, "NVIDIA CUDA") == 0)
	{
		GET_INFO(device, NVIDIA_MAJOR, major);
		GET_INFO(device, NVIDIA_MINOR, minor);
	}
	device->nvidia_capability = 10 * major + minor;
	make_printable(device->platform);
	make_printable(device->name);

	/* A simulator may claim every type. */
	device->is_gpu = (type & CL_DEVICE_TYPE_GPU) && !(type & CL_DEVICE_TYPE_CPU);
	device->type = device->is_gpu			   ? FLASH_TYPE_GPU
				   : type & CL_DEVICE_TYPE_CPU ? "cpu"
											   : "accelerator";
	device->rejection = find_rejection(device);
}

void
flash_take_inventory(FlashInventory *inventory)
{
	cl_platform_id platforms[MAX_PLATFORMS];
	cl_uint platform_count;

	inventory->count = 0;
	if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
		return;

	for (cl_uint i = 0; i < FLASH_MIN(platform_count, MAX_PLATFORMS); i++)
	{
		cl_device_id ids[FLASH_MAX_DEVICES];
		cl_uint count;

		if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, FLASH_MAX_DEVICES, ids, &count) !=
			CL_SUCCESS)
			continue;
		for (cl_uint j = 0; j < count && inventory->count < FLASH_MAX_DEVICES; j++)
		{
			FlashDeviceInfo *device = &inventory->devices[inventory->count++];

			*device = (FlashDeviceInfo){platforms[i], ids[j], inventory->count};
			describe(device);
		}
	}
}

static bool
is_better(const FlashDeviceInfo *a, const FlashDeviceInfo *b)
{
	if ((a->rejection == NULL) != (b->rejection == NULL))
		return a->rejection == NULL;
	if (a->is_gpu != b->is_gpu)
		return a->is_gpu;
	if (a->is_integrated != b->is_integrated)
		return b->is_integrated;
	return a->compute_units > b->compute_units;
}

static bool
is_named(const FlashInventory *inventory, const FlashDeviceInfo *device, const char *name)
{
	char *end;
	long number = strtol(name, &end, 10);

	if (*end == '\0' && number >= 1 && number <= inventory->count)
		return device->number == number;
	return strcasestr(device->name, name) != NULL;
}

const FlashDeviceInfo *
flash_choose_device(const FlashInventory *inventory, bool gpu_only, const char *name)
{
	const FlashDeviceInfo *best = NULL;

	for (int i = 0; i < inventory->count; i++)
	{
		const FlashDeviceInfo *device = &inventory->devices[i];

		if ((device->is_gpu || !gpu_only) && is_named(inventory, device, name) &&
			(best == NULL || is_better(device, best)))
			best = device;
	}

	if (inventory->count == 0)
		puts("no OpenCL driver offers a device");
	else if (best == NULL && name[0] != '\0')
		printf("no %s matches flash.device_name \"%s\"\n", gpu_only ? "GPU" : "OpenCL device",
			   name);
	else if (best == NULL)
		puts("no OpenCL device is a GPU");
	else if (best->rejection != NULL)
		printf("device \"%s\" is rejected because %s\n", best->name, best->rejection);
	else
		return best;
	return NULL;
}
