/*
 * device.h
 *	  The device that flash.device asks for, as the core sees it.
 *
 * Under "auto" it takes only the requests that it finds a GPU to do faster, never waits for the
 * service to start or for an upload, and leaves the work to the CPU if anything fails.  Under "gpu"
 * and "opencl" it takes all work, waits, and raises an error if anything fails.
 */
#ifndef FLASH_GPU_DEVICE_H
#define FLASH_GPU_DEVICE_H

#include "core/structure/request.h"

/* NULL if all work is for the CPU. */
extern const FlashDevice *flash_device(void);

/* The device, threads and memory that the settings allow the core to work with. */
extern FlashResources flash_resources(void);

/* Waits until the segment is on the device, if its searches would go there.  Evicts any other. */
extern void flash_device_prewarm(const FlashSegment *segment);

/* The bytes of a directory's segments on the device, or -1 if the service does not answer. */
extern int64 flash_device_bytes(const char *directory);

/* Has the service start, if it may be wanted soon, and does not wait for that. */
extern void flash_device_expect(void);

#endif /* FLASH_GPU_DEVICE_H */
