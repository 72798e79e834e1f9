/*
 * wire.h
 *	  How the program flash_service is talked to.
 *
 * A client sends one message over a Unix socket, and reads the reply before it sends the next.  No
 * state belongs to a connection, so a client that gives up on a reply just closes it.
 *
 * The program's parent reads lines from its output.  Those that start with a word below have
 * fields, parted by tabs.  An empty line comes every second while it serves.  If it fails, its
 * last line says why.
 */
#ifndef FLASH_PROTOCOL_WIRE_H
#define FLASH_PROTOCOL_WIRE_H

#include "core/join/tile_query.h"
#include "core/quantize/dense.h"
#include "core/structure/request.h"
#include "device/protocol/kernels.h"
#include "device/protocol/search_args.h"

/* "flash_service serve" can be connected to.  Fields: the device's number, type and name. */
#define FLASH_LINE_READY "ready\t"
#define FLASH_READY_FIELDS 3

/* From "flash_service list".  Fields: number, type, name, platform, bytes, why it is rejected. */
#define FLASH_LINE_DEVICE "device\t"

#define FLASH_TYPE_GPU "gpu"

/* The exit status if there is no device of the type asked for. */
#define FLASH_EXIT_NO_DEVICE 3

/*
 * Changes with the messages, the segments' format or a kernel's results, for a server may outlive
 * the files it was installed from.
 */
#define FLASH_WIRE_VERSION 0x464c5716

/* Waking takes as long as a search on a GPU, so both ends first poll for so many microseconds. */
#define FLASH_SPIN 1000

#define FLASH_NAME_SIZE 192
#define FLASH_CAUSE_SIZE 240

/* The most that one message has hashed, so that others need not wait long.  One set may be more. */
#define FLASH_MAX_HASH_VALUES 1024
#define FLASH_MAX_HASH_NUMBERS (1U << 20)

typedef enum FlashMessageType
{
	FLASH_MESSAGE_LOAD = 1,
	FLASH_MESSAGE_SEARCH,
	FLASH_MESSAGE_HASH,
	FLASH_MESSAGE_FILL,
	FLASH_MESSAGE_JOIN,
	FLASH_MESSAGE_WALK, /* see wire_walk.h */
	FLASH_MESSAGE_ASSIGN,
	FLASH_MESSAGE_READ,
	FLASH_MESSAGE_STATUS, /* for these two, see wire_status.h */
	FLASH_MESSAGE_TRIAL,
	FLASH_MESSAGE_SKETCH, /* see wire_sketch.h */
	FLASH_MESSAGE_TYPES
} FlashMessageType;

typedef struct FlashMessage
{
	uint32_t version;
	uint32_t type; /* a FlashMessageType, which says what struct follows */
	uint64_t size; /* of all that follows */
} FlashMessage;

static_assert(sizeof(FlashMessage) == 16, "FlashMessage is sent");

/* For so many seconds after its last use, a segment is not evicted to make room for another. */
typedef struct FlashProtection
{
	uint32_t same_owner;
	uint32_t other_owner;
} FlashProtection;

/* Asks that a segment be on the device.  If its file is gone, its contents may follow. */
typedef struct FlashLoadMessage
{
	char name[FLASH_NAME_SIZE];
	int64_t budget;		 /* the bytes that all segments may take, or -1 for the service to choose */
	uint32_t urgent;	 /* whether it may push out segments that are in use, if not protected */
	uint32_t may_stream; /* whether its chunks are of use even if they do not fit together */
	uint64_t size;
	uint32_t first_row; /* if it is a chunk, whose file is that of the whole segment */
	uint32_t rows;		/* 0 if it is not */
	uint64_t whole_size;
	FlashProtection protection;
	uint32_t owner;
	uint32_t padding;
} FlashLoadMessage;

static_assert(sizeof(FlashLoadMessage) == 248, "FlashLoadMessage is sent");

/*
 * A FlashRequest.  The query's operand follows; then the lookup, which is the lookup's entries for
 * a scan, or else the keys of the probes; then the range filter, and the visits as FlashScanRanges.
 * The reply is an array of FlashCandidate.
 */
typedef struct FlashSearchMessage
{
	char name[FLASH_NAME_SIZE];
	FlashTerms terms;
	FlashFastscanTerms fastscan;
	uint32_t wanted;
	float limit;
	uint32_t probes;
	uint32_t shortlist;
	uint32_t selection;
	uint32_t operand_size;
	uint32_t range_filter_size;
	uint32_t ranges;
	uint32_t is_limit_near; /* whether as many rows as are wanted are known to be within it */
	uint32_t is_exact; /* whether the terms are for the bounds of core/quantize/exact_bounds.h */
} FlashSearchMessage;

static_assert(sizeof(FlashSearchMessage) == 296, "FlashSearchMessage is sent");

/*
 * For dense vectors, padded unit vectors follow.  Otherwise it is 64-bit words: where each value's
 * items start and where the last end, and then the items.  Those are a set's elements, or a sparse
 * vector's indices, each above its flash_feature_level().
 *
 * For each value, the reply has its family's sums, if there are any, and its code.
 */
typedef struct FlashHashMessage
{
	FlashShape shape;
	uint64_t count;
} FlashHashMessage;

static_assert(sizeof(FlashHashMessage) == 24, "FlashHashMessage is sent");

/* The offers follow.  The reply is the reservoirs, and then the entries that they use. */
typedef struct FlashFillMessage
{
	FlashTables tables;
	uint32_t rows;
	uint32_t padding;
	uint64_t order;
} FlashFillMessage;

static_assert(sizeof(FlashFillMessage) == 40, "FlashFillMessage is sent");

/* The most bytes of rows that one message has assigned. */
#define FLASH_MAX_ASSIGN_BYTES (4U << 20)

/* A FlashPack's tiles follow, and then the rows, at one int8 a coordinate.  The reply is their
 * cells. */
typedef struct FlashAssignMessage
{
	uint32_t width;
	uint32_t directions;
	uint64_t rows;
} FlashAssignMessage;

static_assert(sizeof(FlashAssignMessage) == 16, "FlashAssignMessage is sent");

/* A FlashTiling.  FlashJoinSizes says what follows.  The reply is its counts and its finds. */
typedef struct FlashJoinMessage
{
	char name[FLASH_NAME_SIZE];
	FlashJoinParams params;
	uint32_t count;
	uint32_t others; /* the queries that are not rows of the segment */
	uint32_t is_filtered;
	uint32_t padding;
} FlashJoinMessage;

static_assert(sizeof(FlashJoinMessage) == 280, "FlashJoinMessage is sent");

/* In bytes, and in the order in which they are sent. */
typedef struct FlashJoinSizes
{
	size_t others; /* their codes */
	size_t queries;
	size_t passed;
	size_t allowed;
} FlashJoinSizes;

static inline FlashJoinSizes
flash_join_sizes(const FlashJoinMessage *message, const FlashSegmentHeader *header)
{
	return (FlashJoinSizes){
		message->others * (flash_hash_size(&header->shape) - sizeof(FlashHash)),
		message->count * sizeof(FlashTileQuery), header->cells * sizeof(uint32_t),
		message->is_filtered ? flash_divide_up(header->rows, 32) * sizeof(uint32_t) : 0};
}

#define FLASH_MAX_READ_PASSES 16

/* Has a segment read through, to measure the device's memory.  The reply is the words' XOR. */
typedef struct FlashReadMessage
{
	char name[FLASH_NAME_SIZE];
	uint32_t passes;
} FlashReadMessage;

static_assert(sizeof(FlashReadMessage) == 196, "FlashReadMessage is sent");

typedef enum FlashStatus
{
	FLASH_DONE,
	FLASH_NOT_LOADED, /* the segment is not on the device */
	FLASH_LOADING,	  /* it is on its way: ask again */
	FLASH_NO_ROOM,	  /* there is no room for it now: ask again */
	FLASH_NO_FILE,	  /* send its contents */
	FLASH_TOO_LARGE,  /* ask for its chunks */
	FLASH_NO_MEMORY,
	FLASH_INVALID,

	/* These are the client's own findings.  The connection is of no more use. */
	FLASH_DISCONNECTED,
	FLASH_TIMED_OUT,
	FLASH_GARBLED
} FlashStatus;

typedef struct FlashReply
{
	uint32_t status;  /* a FlashStatus */
	uint32_t cut;	  /* of a FlashAnswer */
	uint64_t size;	  /* of what follows */
	uint32_t is_busy; /* there are too many clients for each to have a processor to poll on */
	uint32_t room;	  /* with FLASH_TOO_LARGE, the kilobytes that a chunk may have */
	int64_t submission_time; /* of a FlashAnswer: the microseconds from launch to result */
	char cause[FLASH_CAUSE_SIZE];
} FlashReply;

static_assert(sizeof(FlashReply) == 272, "FlashReply is sent");

/* The bytes that the reply to a FlashHashMessage has for each value. */
static inline size_t
flash_hashed_size(const FlashShape *shape)
{
	return flash_device_kind(shape->kind)->sums_size + flash_hash_size(shape) - sizeof(FlashHash);
}

static inline size_t
flash_lookup_size(const FlashSegmentHeader *header, uint32_t probes)
{
	if (probes > 0)
		return (size_t) header->tables.count * probes * sizeof(uint32_t);
	if (!flash_family(&header->shape)->has_signatures)
		return 0;
	return (size_t) flash_dense_width(&header->shape) / 8 * 2 * FLASH_FASTSCAN_ENTRIES;
}

/* What follows a FlashSearchMessage. */
typedef struct FlashSearchParts
{
	const char *operand;
	const char *lookup;
	const FlashRangeFilter *range_filter;
	const FlashScanRange *ranges;
} FlashSearchParts;

static inline FlashSearchParts
flash_search_parts(const FlashSearchMessage *message, const FlashSegmentHeader *header)
{
	const char *operand = (const char *) (message + 1);
	const char *lookup = operand + message->operand_size;
	const char *range_filter = lookup + flash_lookup_size(header, message->probes);

	return (FlashSearchParts){operand, lookup, (const FlashRangeFilter *) range_filter,
							  (const FlashScanRange *) (range_filter + message->range_filter_size)};
}

/* The blocks that a range touches. */
static inline uint32_t
flash_range_blocks(const FlashScanRange *range)
{
	return (uint32_t) flash_divide_up(range->end_row, FLASH_BLOCK_ROWS) -
		   range->first_row / FLASH_BLOCK_ROWS;
}

#endif /* FLASH_PROTOCOL_WIRE_H */
