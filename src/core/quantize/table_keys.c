/*
 * table_keys.c
 *	  Packs signs, or the bits of a code, into keys.
 */
#include "core/quantize/table_keys.h"

void
flash_keys_from_signs(const FlashKeyScheme *scheme, FlashTableKeys *keys)
{
	const float *projection = keys->projections;

	for (uint32_t table = 0; table < scheme->tables; table++)
	{
		uint32_t key = 0;

		for (uint32_t hash = 0; hash < scheme->hashes; hash++)
			key |= (uint32_t) (*projection++ > 0) << hash;
		keys->keys[table] = key;
	}
	keys->hash_bits = 1;
}

void
flash_keys_from_code(const FlashKeyScheme *scheme, const uint8_t *code, uint32_t hash_bits,
					 FlashTableKeys *keys)
{
	uint32_t bits = scheme->hashes * hash_bits;
	uint64_t waiting = 0;
	uint32_t count = 0;

	for (uint32_t table = 0; table < scheme->tables; table++)
	{
		for (; count < bits; count += 8)
			waiting |= (uint64_t) *code++ << count;
		keys->keys[table] = (uint32_t) (waiting & (((uint64_t) 1 << bits) - 1));
		waiting >>= bits;
		count -= bits;
	}
	keys->hash_bits = hash_bits;
}
