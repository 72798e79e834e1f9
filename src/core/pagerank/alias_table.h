/*
 * alias_table.h
 *	  Builds the alias tables from which a walk draws a node's next edge in constant time.
 */
#ifndef FLASH_PAGERANK_ALIAS_TABLE_H
#define FLASH_PAGERANK_ALIAS_TABLE_H

#include "core/pagerank/numbering.h"
#include "core/pagerank/walk_step.h"

/* There is a row for each source.  The words are as FlashAliasShape describes. */
typedef struct FlashAliasTable
{
	FlashAliasShape shape;
	uint32_t *words;
} FlashAliasTable;

/*
 * Both ends of every edge must be numbered.  Edges of zero weight are left out.  The result does
 * not depend on the order of the list.  The list is freed.
 */
extern FlashAliasTable flash_make_alias_table(FlashEdges *edges, const FlashNumbering *sources,
											  const FlashNumbering *targets, int threads);

/* Checks that the words from 'first' to 'end' point only to slots and nodes that exist. */
extern bool flash_alias_table_is_valid(const FlashAliasTable *alias_table, uint32_t nodes,
									   size_t first, size_t end);

static inline size_t
flash_alias_words(const FlashAliasShape *shape)
{
	return (size_t) shape->rows + 1 + (size_t) shape->slots * shape->width;
}

static inline bool
flash_row_is_empty(const FlashAliasTable *alias_table, size_t row)
{
	return alias_table->words[row] == alias_table->words[row + 1];
}

#endif /* FLASH_PAGERANK_ALIAS_TABLE_H */
