/*
 * set.h
 *	  Arrays as sets.
 */
#ifndef FLASH_TYPES_SET_H
#define FLASH_TYPES_SET_H

extern bool flash_is_integer_set(Oid type);

/*
 * Whether two array types are both sets of integers or both sets of texts.  If so, a value of one
 * may be passed to the distance function or the index of the other, without a conversion.
 */
extern bool flash_sets_are_comparable(Oid a, Oid b);

#endif /* FLASH_TYPES_SET_H */
