/*
 * common.cl
 *	  What every kernel shares: macros, and copies of the core's structs.
 *
 * The files under kernels/ are concatenated into one program, in the order that the Makefile gives.
 * Most have a twin for the CPU at the same path under src/core, which does the same float
 * operations in the same order.  Constants that are not defined here come from the core's headers,
 * and are passed to the compiler by device/runtime/context.c.
 *
 * The service validates a request and a segment's header, but only the checksums of the rest.  So a
 * search kernel clamps every offset, count or row that it reads from a segment before it uses it.
 */
#pragma OPENCL FP_CONTRACT OFF

#define uint32_t uint
#define uint64_t ulong
#define static_assert(condition, message) typedef char Assertion[(condition) ? 1 : -1]

/* These treat NaN and -0 as the core does, which fmin() and fmax() do not. */
#define FLASH_MIN(a, b) ((a) < (b) ? (a) : (b))
#define FLASH_MAX(a, b) ((a) > (b) ? (a) : (b))

/* For the headers of the core that are compiled here too. */
#define FLASH_INLINE static inline __attribute__((always_inline))
#define FLASH_GLOBAL __global
#define fabsf fabs
#define sqrtf sqrt
#define flash_float_bits as_uint
#define flash_key(terms, metric, dissimilarity, norm) compute_key(terms, dissimilarity, norm)

#define KERNEL(size) __kernel __attribute__((reqd_work_group_size(size, 1, 1))) void

/* The part of a buffer that starts at a byte offset. */
#define AT(type, buffer, offset) ((__global type *) ((buffer) + (offset)))

/* Loops that share 'count' things among the work-items of one work-group, or of dimension 0. */
#define FOR_GROUP(i, count) for (uint i = get_local_id(0); i < (count); i += get_local_size(0))
#define FOR_LAUNCH(i, count) for (uint i = get_global_id(0); i < (count); i += get_global_size(0))

/* The parameters of every hash kernel.  FlashHashMessage describes the input and the output. */
#define HASH_PARAMETERS                                                                            \
	__global char *input, __global char *output, __global char *scratch, uint width, ulong seed

/*
 * The parameters of every search kernel.  Dimension 1 is the job, except in the passes of a scan.
 */
#define JOB_PARAMETERS                                                                             \
	__global const char *restrict segment, __global char *restrict input,                          \
		__global char *restrict scratch, __global char *restrict output, uint first_job
#define THIS_JOB (AT(const FlashJob, input, 0) + first_job + get_group_id(1))
#define THIS_PROGRESS AT(FlashJobProgress, input, THIS_JOB->progress_at)

typedef struct FlashTerms
{
	uint metric;
	float unit;
	float inverse_norm;
	float scale;
	float error;
	float bias;
	float spread;
} FlashTerms;

typedef struct FlashFastscanTerms
{
	float step;
	float base;
	float growth;
	float shrink;
	float reach;
	float slack;
	float drift;
	float tilt;
	float width;
} FlashFastscanTerms;

typedef struct FlashTables
{
	uint count;
	uint hashes;
	uint bucket_bits;
	uint reservoirs;
	uint reservoir_size;
	uint insert_probes;
} FlashTables;

typedef struct FlashReservoir
{
	uint start;
	uint offered;
} FlashReservoir;

typedef struct FlashCell
{
	uint first_row;
	float min_norm;
	float max_norm;
	float length;
} FlashCell;

/* The ranges follow. */
typedef struct FlashRangeFilter
{
	uint count;
	uint matches;
	uint columns[FLASH_MAX_COLUMNS];
	uint ends[FLASH_MAX_COLUMNS];
} FlashRangeFilter;

/* Kernels read no further fields. */
typedef struct FlashRow
{
	ulong slot;
	uint features;
} FlashRow;

/* The code follows. */
typedef struct FlashHash
{
	float norm;
	float scale;
	float error;
} FlashHash;

typedef struct FlashCandidate
{
	ulong row;
	float key;
	float bound;
} FlashCandidate;
