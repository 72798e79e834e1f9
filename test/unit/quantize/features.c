/*
 * features.c
 *	  Features keep a value whole, in bytes that never change.
 */
#include <stdlib.h>

#include "core/quantize/family.h"
#include "core/util/host.h"
#include "support/unit.h"

#define MAX_COUNT 700

static const FlashShape sets = {FLASH_SET, FLASH_SET_BINS, 1};
static const FlashShape vectors = {FLASH_SPARSE, FLASH_MAX_SHAPE_DIMENSIONS, 1};

/* The result has no spare bytes, so that a sanitizer sees any read beyond it. */
static FlashFeatures *
encode(const FlashShape *shape, const FlashValue *value)
{
	FlashFeatures *roomy = malloc(flash_features_room(value->count));
	size_t size = flash_encode_features(shape->kind, value, roomy);
	FlashFeatures *features = memcpy(malloc(size), roomy, size);

	CHECK(size <= flash_features_room(value->count));
	CHECK(flash_features_are_valid(shape, features));
	free(roomy);
	return features;
}

static void
check_round_trip(const FlashShape *shape, const FlashValue *value)
{
	FlashFeatures *features = encode(shape, value);
	uint64_t room[MAX_COUNT];
	FlashValue decoded = flash_decode_features(shape, features, room);
	FlashHash *direct = flash_make_hash(shape, value);
	FlashHash *indirect = flash_alloc(flash_hash_size(shape));

	CHECK_EQUAL(decoded.count, value->count);
	if (shape->kind == FLASH_SET)
		CHECK(memcmp(decoded.elements, value->elements, value->count * sizeof(uint64_t)) == 0);
	else
	{
		CHECK(memcmp(decoded.indices, value->indices, value->count * sizeof(uint32_t)) == 0);
		CHECK_EQUAL(unit_checksum(decoded.numbers, value->count * sizeof(float)),
					unit_checksum(value->numbers, value->count * sizeof(float)));
	}

	flash_hash_from_features(shape, features, indirect);
	CHECK_EQUAL(unit_checksum(indirect, flash_hash_size(shape)),
				unit_checksum(direct, flash_hash_size(shape)));
	CHECK(features->norm == direct->norm);
	flash_free(indirect);
	flash_free(direct);
	free(features);
}

static uint64_t
random_bits(uint32_t bits)
{
	return bits == 0 ? 0 : unit_random() >> (64 - bits);
}

static uint32_t
random_count(void)
{
	static const uint32_t edges[] = {
		0, 1, 2, FLASH_KEY_CHUNK, FLASH_KEY_CHUNK + 1, 2 * FLASH_KEY_CHUNK};

	return unit_random() % 2 ? edges[unit_random() % LENGTH(edges)] : unit_random() % MAX_COUNT;
}

static void
test_sets_of_every_gap(void)
{
	uint64_t elements[MAX_COUNT];

	for (uint32_t trial = 0; trial < 65 * 8; trial++)
	{
		FlashValue value = {random_count(), .elements = elements};
		uint64_t element = random_bits(unit_random() % 65) * (unit_random() % 2 ? 1 : UINT64_MAX);

		for (uint32_t i = 0; i < value.count; i++, element += 1 + random_bits(trial % 65))
			elements[i] = element;
		check_round_trip(&sets, &value);
	}
	check_round_trip(&sets, &(FlashValue){3, .elements = (uint64_t[]){INT64_MIN, 0, INT64_MAX}});
}

static void
test_vectors_of_every_palette(void)
{
	uint32_t indices[MAX_COUNT];
	float numbers[MAX_COUNT];
	float palette[2 * FLASH_MAX_PALETTE];

	for (uint32_t trial = 0; trial < 300; trial++)
	{
		FlashValue value = {random_count(), numbers, indices};
		double scale = pow(10, 80 * unit_uniform() - 43);
		uint32_t index = trial % 2 ? 0 : UINT32_MAX / 2;

		for (size_t i = 0; i < LENGTH(palette); i++)
			palette[i] = (float) (scale * unit_normal());
		for (uint32_t i = 0; i < value.count; i++, index += 1 + random_bits(trial % 22))
		{
			indices[i] = index;
			numbers[i] = palette[unit_random() % (1 + trial % LENGTH(palette))];
		}
		check_round_trip(&vectors, &value);
	}
}

static void
check_bytes(const FlashShape *shape, FlashValue value, const FlashFeatures *head, const void *bytes,
			size_t size)
{
	FlashFeatures *features = encode(shape, &value);

	CHECK_EQUAL(unit_checksum(features, sizeof(*head)), unit_checksum(head, sizeof(*head)));
	if (CHECK_EQUAL(flash_features_size(features), sizeof(*head) + size))
		CHECK(memcmp(features->bytes, bytes, size) == 0);
	free(features);
}

static void
test_known_answers(void)
{
	const float norm = 1 / FLASH_NORM_UNIT;
	const struct
	{
		float weights[2];
		uint8_t keys[3];
	} plain = {{3, -4}, {0x58, 0x02, 0x06}};
	const struct
	{
		float palette[2];
		uint8_t choices[3];
	} with_palette = {{4, 3}, {0x10, 0x11, 0x00}};

	check_bytes(&sets, (FlashValue){0}, &(FlashFeatures){0}, "", 0);
	check_bytes(&sets, (FlashValue){4, .elements = (uint64_t[]){-2, -1, 5, 8}},
				&(FlashFeatures){4, 4, FLASH_NO_WEIGHTS, 1, 3}, "\x03\xA8\x00", 3);
	check_bytes(&vectors, (FlashValue){2, (float[]){3, -4}, (uint32_t[]){300, 307}},
				&(FlashFeatures){5 * norm, 2, FLASH_NO_PALETTE, 2, 3}, &plain, 11);
	check_bytes(&vectors, (FlashValue){5, (float[]){4, 3, 3, 3, 4}, (uint32_t[]){0, 1, 2, 3, 4}},
				&(FlashFeatures){(float) sqrt(59) * norm, 5, 2, 0, 0}, &with_palette, 11);
}

static void
test_invalid_heads(void)
{
	CHECK(!flash_features_are_valid(&(FlashShape){FLASH_SET},
									&(FlashFeatures){1, 1, FLASH_NO_PALETTE}));
	CHECK(!flash_features_are_valid(&(FlashShape){FLASH_SPARSE},
									&(FlashFeatures){1, 1, FLASH_NO_WEIGHTS}));
	CHECK(!flash_features_are_valid(&(FlashShape){FLASH_SPARSE},
									&(FlashFeatures){1, 1, FLASH_MAX_PALETTE + 1}));
	CHECK(!flash_features_are_valid(&(FlashShape){FLASH_SPARSE}, &(FlashFeatures){NAN, 1, 1}));
	CHECK(!flash_features_are_valid(&(FlashShape){FLASH_SET},
									&(FlashFeatures){1, 1, .first_size = 9}));
	CHECK(!flash_features_are_valid(&(FlashShape){FLASH_SET},
									&(FlashFeatures){1, 1, .gap_bits = 57}));
	CHECK(!flash_features_are_valid(&(FlashShape){FLASH_SET},
									&(FlashFeatures){1, FLASH_MAX_SET_SIZE + 1}));
	CHECK(!flash_features_are_valid(&(FlashShape){FLASH_SET}, &(FlashFeatures){1e30F, 1}));
}

int
main(void)
{
	test_sets_of_every_gap();
	test_vectors_of_every_palette();
	test_known_answers();
	test_invalid_heads();
	return unit_finish();
}
