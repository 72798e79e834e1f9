/*
 * voronoi.h
 *	  Voronoi cells: learned cells for the kinds of value whose distance is not a matter of angles.
 *
 * Each row is in the cell of its nearest centre, and a centre is a hash like any row's.  So this
 * structure needs only a family's bounds and its 'find_centre', where ivf/ needs dense directions.
 */
#ifndef FLASH_VORONOI_VORONOI_H
#define FLASH_VORONOI_VORONOI_H

#include "core/structure/structure.h"

extern const FlashStructure flash_voronoi_structure;

#endif /* FLASH_VORONOI_VORONOI_H */
