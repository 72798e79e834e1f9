/*
 * alias_table.h
 *	  Turns a list of edges into the choices that walks draw from.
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
 * Every end of an edge must have a number.  Edges of no weight are left out.  The result does not
 * depend on the order of the list, which is used up and freed.
 */
extern FlashAliasTable flash_make_alias_table(FlashEdges *edges, const FlashNumbering *sources,
											  const FlashNumbering *targets, int threads);

/* Whether the words from 'first' to 'end' keep a walk within the slots and the nodes. */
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
