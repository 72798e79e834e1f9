/*
 * tally.c
 *	  Decides when an index turns from inverted lists to LSH tables.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/rel.h"

#include "pg/storage/tally.h"

/* No value counts for more than so many times the limit, so that a few huge ones do not decide. */
#define MAX_RATIO 4

/* As many empty values are assumed in any index, so that its very first rows do not decide. */
#define ASSUMED_VALUES 64

static uint32
length_limit(const FlashMeta *meta)
{
	return flash_value_kind(&meta->shape) == FLASH_SET ? FLASH_MAX_LIST_ELEMENTS
													   : FLASH_MAX_LIST_NONZEROS;
}

FlashValueTally
flash_tally_page(const FlashMeta *meta, Page page, uint64 sequence)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	size_t least_size = flash_record_size(meta, true) + sizeof(FlashFeatures);
	FlashValueTally tally = {0};

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		FlashRecord *record = (FlashRecord *) (page + ItemIdGetOffset(item));

		if (!ItemIdIsNormal(item) || ItemIdGetLength(item) < least_size ||
			!flash_record_has_features(record) || flash_record_sequence(record) != sequence)
			continue;
		tally.values++;
		tally.features += Min(flash_hash_features(flash_record_hash(meta, record))->count,
							  MAX_RATIO * length_limit(meta));
	}
	return tally;
}

/*
 * The features of a column take no more space than the table does, and spare most of its reads.
 * A set from an expression may take far more: shingles have 8 bytes for each letter of a text.
 */
bool
flash_would_keep_features(Relation index, const FlashMeta *meta)
{
	return index->rd_index->indkey.values[0] != InvalidAttrNumber ||
		   flash_value_kind(&meta->shape) != FLASH_SET;
}

bool
flash_add_tally(Relation index, FlashMeta *meta, FlashValueTally tally, double unseen)
{
	meta->tally.values += tally.values;
	meta->tally.features += tally.features;
	if (!flash_is_list_shape(&meta->shape) || meta->buckets != FLASH_BUCKETS_AUTO ||
		(double) meta->tally.features <=
			((double) meta->tally.values + ASSUMED_VALUES + unseen) * length_limit(meta))
		return false;

	meta->keeps_features = flash_would_keep_features(index, meta);
	meta->shape.kind = flash_value_kind(&meta->shape);

	/* Abandon the old image. */
	meta->build_id = pg_prng_uint64(&pg_global_prng_state);
	return true;
}
