/*
 * ivf.h
 *	  The search structure of learned cells, known in the literature as IVF (inverted file).
 *
 * The rows of a dense segment are sorted into k-means cells (train.h), and the segment measures how
 * far from a query's nearest cell its neighbours lie (calibrate.h).  A search scans only the cells
 * that may hold a neighbour at the query's recall (ivf_probe.h).
 */
#ifndef FLASH_IVF_IVF_H
#define FLASH_IVF_IVF_H

#include "core/structure/structure.h"

extern const FlashStructure flash_ivf_structure;

/* The plain scan of all rows, which is the special case of a single cell. */
extern const FlashStructure flash_flat_structure;

#endif /* FLASH_IVF_IVF_H */
