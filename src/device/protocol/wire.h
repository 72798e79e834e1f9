/*
 * wire.h
 *	  The protocol between backends and the program flash_service.
 *
 * A client sends one message over a Unix socket, and reads the reply before it sends the next.  A
 * connection has no state, so a client that gives up on a reply just closes it.
 *
 * The program's parent process also reads lines from its standard output.  A line that starts with
 * one of the FLASH_LINE words has fields that are separated by tabs.  While the program serves, it
 * prints an empty line every second.  If it fails, its last line says why.
 */
#ifndef FLASH_PROTOCOL_WIRE_H
#define FLASH_PROTOCOL_WIRE_H

#include "core/join/tile_query.h"
#include "core/quantize/dense.h"
#include "core/structure/token_scan.h"
#include "device/protocol/kernels.h"
#include "device/protocol/search_args.h"

/* The service accepts connections.  Fields: the device's number, type and name. */
#define FLASH_LINE_READY "ready\t"
#define FLASH_READY_FIELDS 3

/* An upload has begun, of a segment or chunk that is meant to stay.  Fields: owner, file. */
#define FLASH_LINE_LOADED "loaded\t"
#define FLASH_LOADED_FIELDS 2

/* An eviction has left nothing of a directory's files on the device.  Field: the last of them. */
#define FLASH_LINE_EVICTED "evicted\t"

/* From "flash_service list".  Fields: number, type, name, platform, bytes, why it is rejected. */
#define FLASH_LINE_DEVICE "device\t"

#define FLASH_TYPE_GPU "gpu"

/* The exit status if there is no device of the type asked for. */
#define FLASH_EXIT_NO_DEVICE 3

/*
 * Raise this when a message, the format of segments or a kernel's results change, because a running
 * server may outlive the files that it was installed from.
 */
#define FLASH_WIRE_VERSION 0x464c571c

/*
 * Waking a process takes as long as a search on a GPU, so both ends poll for this many microseconds
 * before they sleep.
 */
#define FLASH_SPIN 1000

#define FLASH_NAME_SIZE 192
#define FLASH_CAUSE_SIZE 240

/*
 * The most values and numbers in one message that asks for hashes, so that other clients need not
 * wait long.  A single value may have more numbers.
 */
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
	FLASH_MESSAGE_ASSIGN_RESIDENT,
	FLASH_MESSAGE_TYPES
} FlashMessageType;

typedef struct FlashMessage
{
	uint32_t version;
	uint32_t type; /* a FlashMessageType, which says what struct follows */
	uint64_t size; /* of all that follows */
} FlashMessage;

static_assert(sizeof(FlashMessage) == 16, "FlashMessage is sent");

/* The seconds after its last use during which a segment is not evicted for another. */
typedef struct FlashProtection
{
	uint32_t same_owner;
	uint32_t other_owner;
} FlashProtection;

/*
 * Asks for a segment or a chunk to be uploaded.  If its file is gone, its contents may follow: a
 * segment as it is stored, or a chunk as flash_sent_chunk() describes it.
 */
typedef struct FlashLoadMessage
{
	char name[FLASH_NAME_SIZE];
	int64_t budget;		 /* the bytes that all segments may take, or -1 for the service to choose */
	uint32_t urgent;	 /* whether it may evict unprotected segments that are in use */
	uint32_t may_stream; /* whether its chunks are of use even if they do not fit together */
	uint64_t size;
	uint32_t first_row;	  /* if it is a chunk, whose file is that of the whole segment */
	uint32_t rows;		  /* 0 if it is not */
	uint64_t chunks_size; /* of all the segment's chunks together */
	FlashProtection protection;
	uint32_t owner;
	uint32_t is_signatures_only; /* whether its chunks are */
} FlashLoadMessage;

static_assert(sizeof(FlashLoadMessage) == 248, "FlashLoadMessage is sent");

/*
 * A chunk of 'size' bytes is sent padded to whole blocks, and followed by their checksums.  This
 * gives a view of that which is only good for the functions of core/segment/checksum.h.
 */
static inline FlashSegment
flash_sent_chunk(char *memory, size_t size)
{
	size_t padded = flash_round_up(size, FLASH_CHECKSUM_BLOCK);

	return (FlashSegment){
		.layout = {.checksums = padded,
				   .size = padded + padded / FLASH_CHECKSUM_BLOCK * sizeof(uint32_t)},
		.header = (FlashSegmentHeader *) memory,
		.checksums = memory != NULL ? (uint32_t *) (memory + padded) : NULL};
}

/* The service verifies an upload in pieces of at most this many bytes. */
#define FLASH_PIECE_SIZE ((size_t) 512 << 10)

/*
 * A FlashRequest.  Each FlashSearchPart follows.  The reply is an array of FlashCandidate:
 * the 'wanted' rows of the least ranks from 'first_rank' on.  A rank is a key and a row, as in
 * make_rank() of kernels/quantize/query.cl.
 *
 * A scan has the stored bitmap's word for each block of each range, in that order.  So the cost
 * does not grow with the segment, and the bitmap may change between requests.  A search of inverted
 * lists has one range of all rows.  A probe of LSH tables has no words: it wants its whole
 * shortlist, and the client tests those rows.
 *
 * The keys in a reply are only lower bounds on the CPU's if a chunk lacks the codes or the
 * features, or if the features have weights.  The client then refines the rows.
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
	uint32_t allowed_words; /* 0 if there is no stored bitmap */
	uint32_t has_short_query;
	uint32_t list_terms;
	uint32_t is_checked;	/* whether the rows' features are to be compared with the query's */
	uint32_t keys;			/* the number of the query's */
	float rounding;			/* of the FlashQuery */
	uint32_t is_limit_near; /* whether 'wanted' rows are known to be within the limit */
	uint32_t is_exact; /* whether the terms are for the bounds of core/quantize/exact_bounds.h */
	uint32_t token_groups; /* those of its FlashTokenTable, or 0 if it has none */
	uint32_t has_grid_query;
	uint64_t first_rank;
} FlashSearchMessage;

static_assert(sizeof(FlashSearchMessage) == 336, "FlashSearchMessage is sent");

/*
 * Asks for a batch of values to be hashed.  The values follow, as their FlashDeviceKind packs them.
 * Lists are preceded by count + 1 offsets of 64 bits, in words: where each starts, and where the
 * last ends.
 *
 * For each value, the reply has its kind's sums, if there are any, and then its code.
 */
typedef struct FlashHashMessage
{
	FlashShape shape;
	uint64_t count;
} FlashHashMessage;

static_assert(sizeof(FlashHashMessage) == 24, "FlashHashMessage is sent");

/*
 * Asks for one LSH table to be filled.  The 'offers' of the FlashFill follow.  The reply has the
 * reservoirs, and then the entries that they use.
 */
typedef struct FlashFillMessage
{
	FlashTables tables;
	uint32_t rows;
	uint32_t padding;
	uint64_t order;
} FlashFillMessage;

static_assert(sizeof(FlashFillMessage) == 40, "FlashFillMessage is sent");

/* The most bytes of rows in one FlashAssignMessage. */
#define FLASH_MAX_ASSIGN_BYTES (4U << 20)

/*
 * Asks for the nearest centroid of each row.  The tiles of a FlashPack follow, and then the rows,
 * with an int8 for each coordinate.  The reply has each row's cell.
 */
typedef struct FlashAssignMessage
{
	uint32_t width;
	uint32_t directions;
	uint64_t rows;
} FlashAssignMessage;

static_assert(sizeof(FlashAssignMessage) == 16, "FlashAssignMessage is sent");

/* The most products of a row's and a direction's level in one FlashAssignResidentMessage. */
#define FLASH_MAX_ASSIGN_PRODUCTS ((uint64_t) 1 << 35)

/*
 * The same with FlashAssignTerms, for rows of a segment that is on the device and has 8-bit codes.
 * The tiles, the biases and the rows' numbers follow.  The reply has the cells, and then the
 * margins.
 */
typedef struct FlashAssignResidentMessage
{
	char name[FLASH_NAME_SIZE];
	FlashAssignMessage sizes;
	float inverse_unit;
	uint32_t padding;
} FlashAssignResidentMessage;

static_assert(sizeof(FlashAssignResidentMessage) == 216, "FlashAssignResidentMessage is sent");

/* A FlashTiling.  FlashJoinSizes says what follows.  The reply is its counts and its finds. */
typedef struct FlashJoinMessage
{
	char name[FLASH_NAME_SIZE];
	FlashJoinParams params;
	uint32_t count;
	uint32_t others; /* the queries that are not rows of the segment */
	uint32_t is_filtered;

	/* These are 0 unless the tiling has FlashTilingChecks, and the segment has features. */
	uint32_t is_checked;
	uint32_t trial_rows;
	float rounding;
	uint32_t features_size; /* a multiple of 8 */
	uint32_t padding;
} FlashJoinMessage;

static_assert(sizeof(FlashJoinMessage) == 296, "FlashJoinMessage is sent");

/* In bytes, and in the order in which they are sent. */
typedef struct FlashJoinSizes
{
	size_t others; /* their codes */

	/*
	 * For each of the others, a position as in a FlashRow, or UINT32_MAX if it is not to be
	 * checked. Their features follow.  Positions count from the start of this part.
	 */
	size_t features;
	size_t queries;
	size_t passed;
	size_t allowed;
} FlashJoinSizes;

static inline FlashJoinSizes
flash_join_sizes(const FlashJoinMessage *message, const FlashSegmentHeader *header)
{
	return (FlashJoinSizes){
		message->others * (flash_hash_size(&header->shape) - sizeof(FlashHash)),
		message->features_size, message->count * sizeof(FlashTileQuery),
		header->cells * sizeof(uint32_t),
		message->is_filtered ? flash_divide_up(header->rows, 32) * sizeof(uint32_t) : 0};
}

#define FLASH_MAX_READ_PASSES 16

/* Has the device read a whole segment, to measure its bandwidth.  The reply is the words' XOR. */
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
	FLASH_DAMAGED, /* its file or its contents are not what the checksums say */

	/* The service never sends these.  The client sets them, and must then close the connection. */
	FLASH_DISCONNECTED,
	FLASH_TIMED_OUT,
	FLASH_GARBLED
} FlashStatus;

/* A client of another version must understand its refusal, so the size and FLASH_INVALID stay. */
typedef struct FlashReply
{
	uint32_t status;  /* a FlashStatus */
	uint32_t cut;	  /* of a FlashAnswer */
	uint64_t size;	  /* of what follows */
	uint32_t is_busy; /* whether there are too many clients for each to poll on a processor */
	uint32_t room;	  /* with FLASH_TOO_LARGE, the kilobytes that a chunk may have */
	union
	{
		int64_t submission_time; /* of a FlashAnswer: the microseconds from launch to result */
		uint64_t damaged_at; /* with FLASH_DAMAGED, where in the segment the failed piece starts */
	};
	char cause[FLASH_CAUSE_SIZE];
} FlashReply;

static_assert(sizeof(FlashReply) == 272, "FlashReply is sent");

/* The bytes that the reply to a FlashHashMessage has for each value. */
static inline size_t
flash_hashed_size(const FlashShape *shape)
{
	return flash_device_kind(shape->kind)->sums_size + flash_hash_size(shape) - sizeof(FlashHash);
}

/*
 * The bytes of what a search's first stage looks up: the keys to probe, the FlashPostingRanges, the
 * FlashShortQuery, the FlashGridQuery, the entries of the FlashTokenTable, or the fast scan's
 * table.
 */
static inline size_t
flash_lookup_size(const FlashSearchMessage *message, const FlashSegmentHeader *header)
{
	if (message->probes > 0)
		return (size_t) header->tables.count * message->probes * sizeof(uint32_t);
	if (flash_has_lists(header))
		return message->list_terms * sizeof(FlashPostingRange);
	if (message->has_grid_query)
		return flash_grid_query_size(&header->shape);
	if (message->token_groups > 0)
		return flash_token_table_size(header, message->token_groups);
	if (!flash_family(&header->shape)->has_signatures)
		return message->has_short_query ? sizeof(FlashShortQuery) : 0;
	return (size_t) flash_dense_width(&header->shape) / 8 * 2 * FLASH_FASTSCAN_ENTRIES;
}

/* What follows a FlashSearchMessage, in this order. */
typedef enum FlashSearchPart
{
	FLASH_PART_OPERAND,
	FLASH_PART_LOOKUP,
	FLASH_PART_RANGE_FILTER,
	FLASH_PART_RANGES,
	FLASH_PART_ALLOWED,
	FLASH_PART_KEYS,   /* of the query's features, ascending as signed numbers */
	FLASH_PART_SHARES, /* for a vector, each weight over the norm */
	FLASH_SEARCH_PARTS
} FlashSearchPart;

static inline size_t
flash_part_size(const FlashSearchMessage *message, const FlashSegmentHeader *header,
				FlashSearchPart part)
{
	bool has_weights = flash_value_kind(&header->shape) == FLASH_SPARSE;
	size_t sizes[FLASH_SEARCH_PARTS] = {
		[FLASH_PART_OPERAND] = message->operand_size,
		[FLASH_PART_LOOKUP] = flash_lookup_size(message, header),
		[FLASH_PART_RANGE_FILTER] = message->range_filter_size,
		[FLASH_PART_RANGES] = message->ranges * sizeof(FlashScanRange),
		[FLASH_PART_ALLOWED] = message->allowed_words * sizeof(uint32_t),
		[FLASH_PART_KEYS] = message->keys * sizeof(uint64_t),
		[FLASH_PART_SHARES] = has_weights ? message->keys * sizeof(float) : 0,
	};

	return sizes[part];
}

/* Where a part starts.  With FLASH_SEARCH_PARTS, this is the size of the whole message. */
static inline size_t
flash_part_offset(const FlashSearchMessage *message, const FlashSegmentHeader *header,
				  FlashSearchPart part)
{
	size_t offset = sizeof(FlashSearchMessage);

	for (FlashSearchPart earlier = 0; earlier < part; earlier++)
		offset += flash_part_size(message, header, earlier);
	return offset;
}

static inline const void *
flash_search_part(const FlashSearchMessage *message, const FlashSegmentHeader *header,
				  FlashSearchPart part)
{
	return (const char *) message + flash_part_offset(message, header, part);
}

/* The number of blocks that a range overlaps. */
static inline uint32_t
flash_range_blocks(const FlashScanRange *range)
{
	return (uint32_t) flash_divide_up(range->end_row, FLASH_BLOCK_ROWS) -
		   range->first_row / FLASH_BLOCK_ROWS;
}

/* The same for all ranges of a scan. */
static inline uint32_t
flash_scan_blocks(const FlashScanRange *ranges, uint32_t count)
{
	return count > 0 ? ranges[count - 1].first_block + flash_range_blocks(&ranges[count - 1]) : 0;
}

#endif /* FLASH_PROTOCOL_WIRE_H */
