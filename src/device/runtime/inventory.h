/*
 * inventory.h
 *	  The OpenCL devices of all platforms, and which of them to use.
 */
#ifndef FLASH_RUNTIME_INVENTORY_H
#define FLASH_RUNTIME_INVENTORY_H

#include <stdbool.h>

#include "device/runtime/opencl.h"

#define FLASH_MAX_DEVICES 64
#define FLASH_DEVICE_TEXT_SIZE 256

typedef struct FlashDeviceInfo
{
	cl_platform_id platform_id;
	cl_device_id id;
	int number; /* its place in the inventory, from 1 */
	const char *type;
	char name[FLASH_DEVICE_TEXT_SIZE];
	char platform[FLASH_DEVICE_TEXT_SIZE];
	cl_ulong memory;
	cl_ulong largest_buffer;
	cl_uint compute_units;
	cl_uint nvidia_capability; /* 90 for 9.0, or 0 for other vendors */
	cl_bool is_integrated;
	bool is_gpu;
	const char *rejection; /* NULL if it is usable */
} FlashDeviceInfo;

typedef struct FlashInventory
{
	int count;
	FlashDeviceInfo devices[FLASH_MAX_DEVICES];
} FlashInventory;

extern void flash_take_inventory(FlashInventory *inventory);

/*
 * Chooses the best usable device, and prefers a GPU.  If there is none, prints why and returns
 * NULL.  Unless it is empty, 'name' is the number of a device, or a substring of the names to
 * choose among.
 */
extern const FlashDeviceInfo *flash_choose_device(const FlashInventory *inventory, bool gpu_only,
												  const char *name);

#endif /* FLASH_RUNTIME_INVENTORY_H */
