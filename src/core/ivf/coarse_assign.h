/*
 * coarse_assign.h
 *	  Assigns all of a segment's rows to its cells, at a cost per row that has an upper limit.
 *
 * If there are many cells, a row is first assigned to one of a few coarse cells, and is then
 * compared only with the cells that are nearest to that one.  A few rows miss their best cell in
 * this way.  That costs no recall, which is calibrated on the cells that the rows really are in.
 */
#ifndef FLASH_IVF_COARSE_ASSIGN_H
#define FLASH_IVF_COARSE_ASSIGN_H

#include "core/ivf/kmeans.h"

/* The result is in the first two scratch arrays. */
extern FlashAssignment flash_assign_all(const FlashTraining *training);

#endif /* FLASH_IVF_COARSE_ASSIGN_H */
