/*
 * plaid.h
 *	  The search structure of multi-vector rows, which uses the centroid interaction of PLAID
 *	  (Santhanam, Khattab, Potts and Zaharia, CIKM 2022).
 *
 * The vectors of all rows are clustered.  A token is the number of a vector's nearest centroid, and
 * a segment lists the distinct tokens of each row.  A query is multiplied with the centroids once.
 * MaxSim over a row's tokens then takes one lookup for each, and ranks the rows roughly.  They are
 * refined by their codes in that order; depth.h says for how long.
 */
#ifndef FLASH_PLAID_PLAID_H
#define FLASH_PLAID_PLAID_H

#include "core/structure/structure.h"

extern const FlashStructure flash_plaid_structure;

#endif /* FLASH_PLAID_PLAID_H */
