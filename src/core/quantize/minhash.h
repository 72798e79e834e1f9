/*
 * minhash.h
 *	  The code of a set: densified one-permutation minhash, at 4 bits a bin.
 *
 * Each element is hashed once, to a bin and a rank, and a bin keeps its least rank.  An empty bin i
 * borrows from the first of the bins i ^ flash_minhash_step(0), i ^ flash_minhash_step(1), ... that
 * is not empty.  The steps are a permutation, so there always is one.  Two sets then agree in a bin
 * as often as their Jaccard similarity says, whatever their sizes.
 *
 * Byte j of the code has bin 2j in its low half.  The empty set's code is zero.  Stored records
 * depend on all of this, so it can never change.
 */
#ifndef FLASH_QUANTIZE_MINHASH_H
#define FLASH_QUANTIZE_MINHASH_H

#include "core/quantize/hash.h"
#include "core/util/numeric.h"
#include "core/util/random.h"

#define FLASH_BIN_BITS 10
#define FLASH_SYMBOL_BITS 4

/* Greater than any rank, which has 31 bits. */
#define FLASH_EMPTY_BIN UINT32_MAX

static_assert(FLASH_SET_BINS == 1 << FLASH_BIN_BITS, "bins are picked by bits");

static inline uint32_t
flash_minhash_bin(uint64_t hashed)
{
	return (uint32_t) (hashed >> (64 - FLASH_BIN_BITS));
}

static inline uint32_t
flash_minhash_rank(uint64_t hashed)
{
	return (uint32_t) hashed >> 1;
}

static inline uint32_t
flash_minhash_step(uint32_t round)
{
	uint32_t x = (round * 693 + 467) % FLASH_SET_BINS;

	x = (x ^ x >> 5) * 885 % FLASH_SET_BINS;
	x = (x ^ x >> 4) * 411 % FLASH_SET_BINS;
	return x ^ x >> 6;
}

/*
 * A bin's 4-bit symbol.  The bin's number is mixed in, so that two ranks whose symbols collide in
 * one bin do not collide in every bin that borrows them.
 */
static inline uint32_t
flash_minhash_symbol(uint32_t rank, uint32_t bin)
{
	return flash_mix32(rank + bin * 0x9e3779b9U) >> (32 - FLASH_SYMBOL_BITS);
}

/* Borrowed bins repeat one another, which multiplies the variance of an estimate by this. */
static inline double
flash_minhash_variance(double size)
{
	return 1 + fmax(0, 1 - size / FLASH_SET_BINS) / 2;
}

/* A query's operand is its code, and then this mask of the symbols that are to be compared. */
static inline const uint8_t *
flash_minhash_mask(const uint8_t *operand)
{
	return operand + FLASH_SET_BINS * FLASH_SYMBOL_BITS / 8;
}

#endif /* FLASH_QUANTIZE_MINHASH_H */
