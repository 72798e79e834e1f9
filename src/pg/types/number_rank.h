/*
 * number_rank.h
 *	  Maps floats and numerics to 64-bit integers, called ranks, that sort as the numbers do.
 *
 * The order is PostgreSQL's: zero has no sign, and all NaNs are equal and greater than infinity.
 * Indexes store ranks, so they can never change.
 */
#ifndef FLASH_TYPES_NUMBER_RANK_H
#define FLASH_TYPES_NUMBER_RANK_H

extern int64 flash_float_rank(double number);

/*
 * A numeric has a rank of its own, which is even, if it has at most 16 significant digits and its
 * magnitude is at least 1e-200 and below 1e200.  So have zero, the infinities and NaN.  All the
 * numerics between two such neighbours share the odd rank between theirs.
 */
extern int64 flash_numeric_rank(Datum numeric);

/* The rank of a numeric that rounds to this float. */
extern int64 flash_numeric_rank_near(double number);

static inline bool
flash_numeric_rank_is_exact(int64 rank)
{
	return rank % 2 == 0;
}

#endif /* FLASH_TYPES_NUMBER_RANK_H */
