/*
 * features.cl
 *	  Reads the features of a segment's row.  core/quantize/features.h describes their form.
 *
 * Any gap can be read by itself, so work-items can share a row and find its keys by a prefix sum.
 */

/* The weights follow. */
typedef struct FlashFeatures
{
	float norm;
	uint count;
	uchar palette;
	uchar first_size;
	uchar gap_bits;
	uchar groups;
} FlashFeatures;

typedef struct FeatureReader
{
	__global const ulong *words; /* of all the segment's features */
	__global const float *weights;
	FlashFeatures head;
	ulong gaps; /* where they start in 'words', in bits */
} FeatureReader;

/* Reads up to 64 bits from any position, and touches no word that has none of them. */
FLASH_INLINE ulong
read_bits(__global const ulong *words, ulong position, uint bits)
{
	uint shift = position % 64;
	ulong value = bits > 0 ? words[position / 64] >> shift : 0;

	if (shift + bits > 64)
		value |= words[position / 64 + 1] << (64 - shift);
	return bits < 64 ? value & ((1UL << bits) - 1) : value;
}

static ulong
weights_size(uint palette, ulong count)
{
	if (palette == FLASH_NO_PALETTE)
		return count * sizeof(float);
	return palette == FLASH_NO_WEIGHTS ? 0 : palette * sizeof(float) + (count + 1) / 2;
}

/*
 * 'features' is the part of a segment that has 'size' bytes of them, and 'position' is from a
 * FlashRow.  Features that do not lie within that part are read as an empty value.
 */
static FeatureReader
open_features(__global const char *features, ulong size, uint position, bool has_weights)
{
	ulong start = (ulong) position * FLASH_FEATURES_ALIGNMENT + sizeof(FlashFeatures);
	FeatureReader reader = {AT(const ulong, features, 0), AT(const float, features, start)};
	FlashFeatures head;

	if (start > size)
		return reader;
	head = AT(const FlashFeatures, features, start)[-1];
	reader.gaps = 8 * (start + weights_size(head.palette, head.count) + head.first_size);

	if (head.count <= FLASH_MAX_SET_SIZE && head.first_size <= 8 && head.gap_bits <= 64 &&
		has_weights == (head.palette != FLASH_NO_WEIGHTS) &&
		reader.gaps + (ulong) sub_sat(head.count, 1U) * head.gap_bits <= 8 * size)
		reader.head = head;
	return reader;
}

/* The nth key minus the one before it, or the first key itself. */
FLASH_INLINE ulong
key_step(const FeatureReader *reader, uint n)
{
	uint bits = n > 0 ? reader->head.gap_bits : 8 * reader->head.first_size;
	ulong value = read_bits(reader->words, reader->gaps + (ulong) n * bits - bits, bits);

	return n > 0 ? value + 1 : value >> 1 ^ -(value & 1);
}

FLASH_INLINE float
feature_weight(const FeatureReader *reader, uint n)
{
	uint palette = reader->head.palette;
	__global const uchar *choices = (__global const uchar *) (reader->weights + palette);

	if (palette == FLASH_NO_PALETTE)
		return reader->weights[n];
	return reader->weights[min((uint) choices[n / 2] >> n % 2 * 4 & 0x0F, palette - 1)];
}
