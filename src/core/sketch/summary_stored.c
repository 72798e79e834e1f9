/*
 * summary_stored.c
 *	  Writes and reads a sketch's stored form, which is also its binary form.
 *
 * Counters are varints and zeros come in runs, so a sketch of a few rows takes a few bytes.
 */
#include <string.h>

#include "core/sketch/summary_format.h"

/* Where the header's fields start.  Each ends at the next. */
#define VERSION_AT 0
#define KEY_TYPE_AT 2
#define DEPTH_AT 3
#define WIDTH_AT 4
#define SEED_AT 8
#define TAKEN_AT 16
#define CHECKSUM_AT 24

#define WORD sizeof(uint64_t)

/* A varint has seven bits a byte, the lowest first.  This bit is set in all bytes but the last. */
#define MORE 0x80

typedef struct Reader
{
	const uint8_t *at;
	const uint8_t *end;
	FlashFlaw *flaw;
} Reader;

static uint64_t
checksum(const uint8_t *bytes, size_t size)
{
	return flash_hash_bytes(bytes + FLASH_SKETCH_HEADER_SIZE, size - FLASH_SKETCH_HEADER_SIZE,
							flash_hash_bytes(bytes, CHECKSUM_AT, 0));
}

/* The functions that write take the size so far, and return the new one. */
static inline size_t
put_varint(uint8_t *out, size_t size, uint64_t number)
{
	do
	{
		if (out != NULL)
			out[size] = number >= MORE ? number % MORE + MORE : number;
		size++;
	} while ((number /= MORE) > 0);
	return size;
}

/* A counter's sign goes to its lowest bit.  A zero is followed by the length of its run. */
static size_t
put_counters(uint8_t *out, size_t size, const FlashMatrix *matrix)
{
	const int64_t *end = matrix->counters + flash_matrix_count(matrix);

	for (const int64_t *at = matrix->counters; at < end;)
	{
		const int64_t *first = at++;

		size = put_varint(out, size, (uint64_t) *first << 1 ^ (*first < 0 ? UINT64_MAX : 0));
		if (*first != 0)
			continue;
		while (at < end && *at == 0)
			at++;
		size = put_varint(out, size, at - first);
	}
	return size;
}

static size_t
put_key(uint8_t *out, size_t size, const FlashHeavyKey *key)
{
	size = put_varint(out, size, 2 * key->size + key->is_cut);
	if (out != NULL)
	{
		memcpy(out + size, key->bytes, key->size);
		if (key->is_cut)
			flash_store_word(out + size + key->size, WORD, key->hash);
	}
	return size + key->size + (key->is_cut ? WORD : 0);
}

size_t
flash_summary_encode(const FlashSummary *summary, uint8_t *out)
{
	uint32_t keys = flash_summary_listed(summary);
	size_t size = put_counters(out, FLASH_SKETCH_HEADER_SIZE, &summary->matrix);

	size = put_varint(out, size, keys);
	for (uint32_t i = 0; i < keys; i++)
		size = put_key(out, size, &summary->heavy.keys[i]);

	if (out != NULL)
	{
		flash_store_word(out + VERSION_AT, sizeof(uint16_t), FLASH_SKETCH_VERSION);
		out[KEY_TYPE_AT] = summary->key_type;
		out[DEPTH_AT] = summary->matrix.depth;
		flash_store_word(out + WIDTH_AT, sizeof(uint32_t), summary->matrix.width);
		flash_store_word(out + SEED_AT, WORD, summary->seed);
		flash_store_word(out + TAKEN_AT, WORD, summary->taken);
		flash_store_word(out + CHECKSUM_AT, WORD, checksum(out, size));
	}
	return size;
}

static bool
has_left(const Reader *reader, uint64_t size)
{
	return size <= (size_t) (reader->end - reader->at) ||
		   flash_flaw(reader->flaw, FLASH_FLAW_DAMAGE, "It ends too soon.");
}

static inline bool
get_varint(Reader *reader, uint64_t *number)
{
	*number = 0;
	for (int shift = 0; has_left(reader, 1); shift += 7)
	{
		uint8_t byte = *reader->at++;

		if (shift == 63 && byte > 1)
			return flash_flaw(reader->flaw, FLASH_FLAW_DAMAGE, "A number has more than 64 bits.");
		*number |= (uint64_t) (byte % MORE) << shift;
		if (byte < MORE)
			return true;
	}
	return false;
}

static bool
get_counters(Reader *reader, const FlashMatrix *matrix)
{
	size_t count = flash_matrix_count(matrix);

	for (size_t i = 0; i < count;)
	{
		uint64_t number;
		uint64_t run = 1;

		if (!get_varint(reader, &number) || (number == 0 && !get_varint(reader, &run)))
			return false;
		if (run == 0 || run > count - i)
			return flash_flaw(reader->flaw, FLASH_FLAW_DAMAGE,
							  "A run of zeros does not fit the matrix.");
		matrix->counters[i] = (int64_t) (number >> 1 ^ -(number & 1));
		i += run;
	}
	return true;
}

static bool
get_key(Reader *reader, FlashSummary *summary)
{
	uint64_t number;
	FlashHeavyKey key;

	if (!get_varint(reader, &number) || !has_left(reader, number / 2 + number % 2 * WORD))
		return false;
	key = (FlashHeavyKey){.bytes = reader->at, .size = number / 2, .is_cut = number % 2};
	reader->at += key.size;
	if (key.is_cut)
	{
		key.hash = flash_load_word(reader->at, WORD);
		reader->at += WORD;
	}
	return flash_summary_restore_key(summary, key, reader->flaw);
}

/* Another version may have another header. */
static bool
get_header(Reader *reader, FlashSummary *summary)
{
	const uint8_t *header = reader->at;

	if (!has_left(reader, KEY_TYPE_AT) ||
		!flash_summary_check_version((int64_t) flash_load_word(header, KEY_TYPE_AT),
									 reader->flaw) ||
		!has_left(reader, FLASH_SKETCH_HEADER_SIZE))
		return false;
	if (header[KEY_TYPE_AT] >= FLASH_KEY_TYPES)
		return flash_flaw(reader->flaw, FLASH_FLAW_VERSION,
						  "Its key type has the number %d, which this library does not know.",
						  header[KEY_TYPE_AT]);
	if (!flash_summary_begin(
			summary, (int64_t) flash_load_word(header + WIDTH_AT, sizeof(uint32_t)),
			header[DEPTH_AT], flash_load_word(header + SEED_AT, WORD), reader->flaw))
		return false;
	summary->key_type = header[KEY_TYPE_AT];
	summary->taken = (int64_t) flash_load_word(header + TAKEN_AT, WORD);
	reader->at += FLASH_SKETCH_HEADER_SIZE;
	return true;
}

/* The checksum comes last, since any other flaw says more. */
static bool
get_summary(Reader *reader, FlashSummary *summary)
{
	const uint8_t *bytes = reader->at;
	uint64_t keys;

	if (!get_header(reader, summary) || !get_counters(reader, &summary->matrix) ||
		!get_varint(reader, &keys))
		return false;
	for (; keys > 0; keys--)
		if (!get_key(reader, summary))
			return false;
	if (reader->at < reader->end)
		return flash_flaw(reader->flaw, FLASH_FLAW_DAMAGE, "It goes on after its last key.");
	return flash_summary_verify(summary, reader->flaw) &&
		   (flash_load_word(bytes + CHECKSUM_AT, WORD) == checksum(bytes, reader->end - bytes) ||
			flash_flaw(reader->flaw, FLASH_FLAW_DAMAGE, "Its checksum is wrong."));
}

bool
flash_summary_decode(const uint8_t *bytes, size_t size, FlashSummary *summary, FlashFlaw *flaw)
{
	Reader reader = {bytes, bytes + size, flaw};

	*summary = (FlashSummary){0};
	if (get_summary(&reader, summary))
		return true;
	flash_summary_free(summary);
	return false;
}
