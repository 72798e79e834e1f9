/*
 * device.h
 *	  The way into this folder, which chooses between the device and the CPU, as flash.device
 * directs.
 *
 * Under "cpu" there is no device.  Under "gpu" and "opencl" the device takes all the work that it
 * has kernels for.  The backend waits for the service to start and for uploads, and any failure is
 * an error.
 *
 * Under "auto" a GPU takes only work that it is expected to do faster: searches by their measured
 * times, and joins, k-means assignments and random walks by their size.  Hashing, filling LSH
 * tables and adding to sketches stay on the CPU.  The backend waits for the service to start, or
 * for an upload, only in flash_prewarm() and before a very long join or set of walks.  If anything
 * fails, the CPU does the work, and flash_stat_kernels counts a fallback.
 */
#ifndef FLASH_GPU_DEVICE_H
#define FLASH_GPU_DEVICE_H

#include "core/pagerank/walk.h"
#include "core/sketch/count_min.h"
#include "core/structure/request.h"

/* Returns the functions through which the core offers work, or NULL if all work is for the CPU. */
extern const FlashDevice *flash_device(void);

/* The device, threads and memory that the settings allow the core to work with. */
extern FlashResources flash_resources(void);

/* Uploads a segment and waits, if its searches would go to the device.  May evict any other. */
extern void flash_device_prewarm(const FlashSegment *segment);

/* The bytes of a directory's segments on the device, or -1 if the service does not answer. */
extern int64 flash_device_bytes(const char *directory);

/*
 * Says in a word how much of an image of this size is on the device.  Returns NULL if the service
 * does not answer, and then does not ask again for a while.
 */
extern const char *flash_device_state(const char *directory, int64 image_bytes);

/* Under "auto", starts the service without waiting for it, because it may be wanted soon. */
extern void flash_device_expect(void);

/* Does what flash_walk() does, on the device or on the CPU. */
extern void flash_run_walks(FlashWalks *walks);

/* Does what flash_matrix_add() does, likewise.  After an error the matrix must not be used. */
extern void flash_run_adds(const FlashMatrix *matrix, const FlashAdd *adds, size_t count);

#endif /* FLASH_GPU_DEVICE_H */
