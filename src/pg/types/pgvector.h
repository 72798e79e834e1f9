/*
 * pgvector.h
 *	  Reads pgvector's dense types, as the 'read' of a FlashColumnType does.
 */
#ifndef FLASH_TYPES_PGVECTOR_H
#define FLASH_TYPES_PGVECTOR_H

#include "pg/types/column.h"

extern FlashValue flash_read_vector(Datum datum);
extern FlashValue flash_read_halfvec(Datum datum);

#endif /* FLASH_TYPES_PGVECTOR_H */
