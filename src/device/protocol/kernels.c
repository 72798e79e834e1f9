/*
 * kernels.c
 *	  The names of the kernels, and the table of the kinds of value.
 */
#include "device/protocol/kernels.h"

#include <string.h>

#include "core/quantize/dense.h"
#include "core/quantize/projection.h"

const char *const flash_kernel_names[FLASH_KERNELS] = {
	[FLASH_KERNEL_HASH_DENSE] = "hash_dense",
	[FLASH_KERNEL_HASH_SPARSE] = "hash_sparse",
	[FLASH_KERNEL_HASH_SET] = "hash_set",
	[FLASH_KERNEL_ASSIGN] = "assign",
	[FLASH_KERNEL_ASSIGN_RESIDENT] = "assign_resident",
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
	[FLASH_KERNEL_CHECK] = "check",
	[FLASH_KERNEL_ACCUMULATE] = "accumulate",
	[FLASH_KERNEL_SCAN_SAMPLE] = "scan_sample",
	[FLASH_KERNEL_SCAN_SIGNATURES] = "scan_signatures",
	[FLASH_KERNEL_SCAN_SHORT_CODES] = "scan_short_codes",
	[FLASH_KERNEL_SCAN_CODES] = "scan_codes",
	[FLASH_KERNEL_SCAN_BITS] = "scan_bits",
	[FLASH_KERNEL_SCAN_GRID] = "scan_grid",
	[FLASH_KERNEL_SCAN_TOKENS] = "scan_tokens",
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
	[FLASH_KERNEL_JOIN_CHECK_SPARSE] = "join_check_sparse",
	[FLASH_KERNEL_JOIN_CHECK_SET] = "join_check_set",
	[FLASH_KERNEL_JOIN_SETTLE] = "join_settle",
	[FLASH_KERNEL_JOIN_SORT] = "join_sort",
	[FLASH_KERNEL_WALK] = "walk",
	[FLASH_KERNEL_WALK_HISTOGRAM] = "walk_histogram",
	[FLASH_KERNEL_WALK_THRESHOLD] = "walk_bar",
	[FLASH_KERNEL_WALK_COLLECT] = "walk_collect",
	[FLASH_KERNEL_SKETCH] = "sketch_add",
};

static void
pack_dense(const FlashShape *shape, const FlashValue *value, FlashHash *hash, void *input)
{
	hash->norm = flash_dense_normalise(value, flash_dense_width(shape), input);
}

static void
finish_dense(const FlashShape *shape, const void *sums, FlashHash *hash)
{
	flash_dense_finish(hash, flash_dense_width(shape), *(const FlashCodeSums *) sums);
}

/* Each word has a feature's index in its upper half, and its flash_feature_level() in the lower. */
static void
pack_sparse(const FlashShape *shape, const FlashValue *value, FlashHash *hash, void *input)
{
	double factor = flash_projection_begin(value, hash);
	uint64_t *words = input;

	for (uint32_t i = 0; i < value->count; i++)
		words[i] = (uint64_t) value->indices[i] << 32 |
				   (uint32_t) flash_feature_level(value->numbers[i], factor);
}

static void
finish_sparse(const FlashShape *shape, const void *sums, FlashHash *hash)
{
	flash_projection_finish(hash, *(const FlashProjectionSums *) sums);
}

static void
pack_set(const FlashShape *shape, const FlashValue *value, FlashHash *hash, void *input)
{
	hash->norm = (float) value->count;
	if (value->count > 0)
		memcpy(input, value->elements, value->count * sizeof(uint64_t));
}

static const FlashDeviceKind kinds[FLASH_KINDS] = {
	[FLASH_DENSE] = {.hash_kernel = FLASH_KERNEL_HASH_DENSE,
					 .join_kernel = FLASH_KERNEL_JOIN_DENSE,
					 .sums_size = sizeof(FlashCodeSums),
					 .pack = pack_dense,
					 .finish = finish_dense},
	[FLASH_SPARSE] = {.hash_kernel = FLASH_KERNEL_HASH_SPARSE,
					  .join_kernel = FLASH_KERNEL_JOIN_SPARSE,
					  .join_check_kernel = FLASH_KERNEL_JOIN_CHECK_SPARSE,
					  .is_list = true,
					  .sums_size = sizeof(FlashProjectionSums),
					  .pack = pack_sparse,
					  .finish = finish_sparse},
	[FLASH_SET] = {.hash_kernel = FLASH_KERNEL_HASH_SET,
				   .join_kernel = FLASH_KERNEL_JOIN_SET,
				   .join_check_kernel = FLASH_KERNEL_JOIN_CHECK_SET,
				   .is_list = true,
				   .pack = pack_set},
};

const FlashDeviceKind *
flash_device_kind(FlashKind kind)
{
	return &kinds[kind];
}
