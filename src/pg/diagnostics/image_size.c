/*
 * image_size.c
 *	  flash_image_size(): the disk space of images, which PostgreSQL's size functions do not count.
 *
 * Like those, it needs no right to the relation, and returns NULL for one that has been dropped.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/segments/reclaim.h"
#include "pg/storage/options.h"

PG_FUNCTION_INFO_V1(flash_image_size);
PG_FUNCTION_INFO_V1(flash_cluster_image_size);

static uint64 size_of_each(List *relations);

/* The images of a relation that is a flash index, or that has some. */
static uint64
relation_size(Relation relation)
{
	FlashImageId id;

	if (relation->rd_rel->relkind != RELKIND_INDEX)
		return size_of_each(RelationGetIndexList(relation));
	if (!flash_is_index(relation))
		return 0;

	/* Only the directory matters, so a damaged metapage does not. */
	id = flash_image_id(relation, &(FlashMeta){0});
	return flash_image_disk_size(&id);
}

static uint64
size_of_each(List *relations)
{
	uint64 size = 0;
	ListCell *cell;

	foreach (cell, relations)
	{
		Relation relation = try_relation_open(lfirst_oid(cell), AccessShareLock);

		if (relation == NULL)
			continue;
		size += relation_size(relation);
		relation_close(relation, AccessShareLock);
	}
	return size;
}

Datum
flash_image_size(PG_FUNCTION_ARGS)
{
	Oid oid = PG_GETARG_OID(0);
	char kind = get_rel_relkind(oid);

	if (kind == '\0')
		PG_RETURN_NULL();
	PG_RETURN_INT64((int64) size_of_each(RELKIND_HAS_PARTITIONS(kind)
											 ? find_all_inheritors(oid, NoLock, NULL)
											 : list_make1_oid(oid)));
}

Datum
flash_cluster_image_size(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64((int64) flash_total_disk_size());
}
