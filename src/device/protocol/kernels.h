/*
 * kernels.h
 *	  The list of kernels, and what the device needs to know about each kind of value.
 */
#ifndef FLASH_PROTOCOL_KERNELS_H
#define FLASH_PROTOCOL_KERNELS_H

#include <stdbool.h>

#include "core/quantize/hash.h"

typedef enum FlashKernel
{
	FLASH_KERNEL_HASH_DENSE,
	FLASH_KERNEL_HASH_SPARSE,
	FLASH_KERNEL_HASH_SET,
	FLASH_KERNEL_ASSIGN,
	FLASH_KERNEL_ASSIGN_RESIDENT,
	FLASH_KERNEL_FILL_COUNT,
	FLASH_KERNEL_FILL_PLACE,
	FLASH_KERNEL_FILL_LINE_UP,
	FLASH_KERNEL_FILL_TAKE,
	FLASH_KERNEL_PROBE,
	FLASH_KERNEL_GATHER,
	FLASH_KERNEL_SELECT_COUNT,
	FLASH_KERNEL_SELECT_LOSSY,
	FLASH_KERNEL_SELECT_CUT,
	FLASH_KERNEL_REFINE,
	FLASH_KERNEL_CHECK,
	FLASH_KERNEL_ACCUMULATE,
	FLASH_KERNEL_SCAN_SAMPLE,
	FLASH_KERNEL_SCAN_SIGNATURES,
	FLASH_KERNEL_SCAN_SHORT_CODES,
	FLASH_KERNEL_SCAN_CODES,
	FLASH_KERNEL_SCAN_BITS,
	FLASH_KERNEL_SCAN_GRID,
	FLASH_KERNEL_SCAN_TOKENS,
	FLASH_KERNEL_SCAN_THRESHOLD,
	FLASH_KERNEL_READ_THROUGH,
	FLASH_KERNEL_TOPK,
	FLASH_KERNEL_JOIN_CODES,
	FLASH_KERNEL_JOIN_CENTRES,
	FLASH_KERNEL_JOIN_FIRST_ROUTES,
	FLASH_KERNEL_JOIN_NEXT_ROUTES,
	FLASH_KERNEL_JOIN_VISITORS,
	FLASH_KERNEL_JOIN_STOPS,
	FLASH_KERNEL_JOIN_DENSE,
	FLASH_KERNEL_JOIN_SPARSE,
	FLASH_KERNEL_JOIN_SET,
	FLASH_KERNEL_JOIN_FILE,
	FLASH_KERNEL_JOIN_CHECK_SPARSE,
	FLASH_KERNEL_JOIN_CHECK_SET,
	FLASH_KERNEL_JOIN_SETTLE,
	FLASH_KERNEL_JOIN_SORT,
	FLASH_KERNEL_WALK,
	FLASH_KERNEL_WALK_HISTOGRAM,
	FLASH_KERNEL_WALK_THRESHOLD,
	FLASH_KERNEL_WALK_COLLECT,
	FLASH_KERNEL_SKETCH,
	FLASH_KERNELS
} FlashKernel;

/* The names of the kernels in their source, which flash_stat_kernels also shows. */
extern const char *const flash_kernel_names[FLASH_KERNELS];

/*
 * The device's counterpart of a FlashFamily.  Hashing a value takes three steps: the client packs
 * it, the hash kernel computes its code and some sums, and the client finishes the hash from those
 * sums.  The steps that need double precision thus stay on the CPU.
 *
 * A kind without 'pack' is neither hashed nor joined by a device, which only scans it.
 */
typedef struct FlashDeviceKind
{
	FlashKernel hash_kernel;
	FlashKernel join_kernel;
	FlashKernel join_check_kernel; /* only a list has one */

	/* A list is packed as a 64-bit word for each item.  Other values are padded float vectors. */
	bool is_list;
	size_t sums_size;

	/* Writes the kernel's input, and sets the hash's norm. */
	void (*pack)(const FlashShape *shape, const FlashValue *value, FlashHash *hash, void *input);

	/* Sets the hash's scale and error.  NULL if the kind has no sums. */
	void (*finish)(const FlashShape *shape, const void *sums, FlashHash *hash);
} FlashDeviceKind;

extern const FlashDeviceKind *flash_device_kind(FlashKind kind);

#endif /* FLASH_PROTOCOL_KERNELS_H */
