/*
 * alias_table.h
 *	  Turns a list of edges into the choices that walks draw from.
 */
#ifndef FLASH_PAGERANK_ALIAS_TABLE_H
#define FLASH_PAGERANK_ALIAS_TABLE_H

#include "core/pagerank/numbering.h"
#include "core/pagerank/walk_step.h"

/* There is a row for each source.  The words are as FlashChoiceShape describes. */
typedef struct FlashChoices
{
	FlashChoiceShape shape;
	uint32_t *words;
} FlashChoices;

/*
 * Every end of an edge must have a number.  Edges of no weight are left out.  The result does not
 * depend on the order of the list, which is used up and freed.
 */
extern FlashChoices flash_make_choices(FlashEdges *edges, const FlashNumbering *sources,
									   const FlashNumbering *targets, int threads);

/* Whether the words from 'first' to 'end' keep a walk within the slots and the nodes. */
extern bool flash_choices_are_sound(const FlashChoices *choices, uint32_t nodes, size_t first,
									size_t end);

static inline size_t
flash_choice_words(const FlashChoiceShape *shape)
{
	return (size_t) shape->rows + 1 + (size_t) shape->slots * shape->width;
}

static inline bool
flash_row_is_empty(const FlashChoices *choices, size_t row)
{
	return choices->words[row] == choices->words[row + 1];
}

#endif /* FLASH_PAGERANK_ALIAS_TABLE_H */
