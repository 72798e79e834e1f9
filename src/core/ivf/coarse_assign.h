/*
 * coarse_assign.h
 *	  Assigns all of a segment's rows to its cells, at a cost for each that stops growing with them.
 *
 * Where cells are many, a row first goes to the nearest of a few coarse centres, its district, and
 * is then compared only with the cells that are nearest to that.  A few rows miss their best cell
 * so.  That costs no recall, which is calibrated on the cells that the rows really are in.
 */
#ifndef FLASH_IVF_COARSE_ASSIGN_H
#define FLASH_IVF_COARSE_ASSIGN_H

#include "core/ivf/kmeans.h"

/* The result is in the first two scratch arrays. */
extern FlashAssignment flash_assign_all(const FlashTraining *training);

#endif /* FLASH_IVF_COARSE_ASSIGN_H */
