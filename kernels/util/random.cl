/*
 * random.cl
 *	  Seeded bit mixing, with the same results as core/util/random.h.
 */

static ulong
mix64(ulong x)
{
	x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9UL;
	x = (x ^ (x >> 27)) * 0x94d049bb133111ebUL;
	return x ^ (x >> 31);
}

static uint
mix32(uint x)
{
	x = (x ^ (x >> 16)) * 0x85ebca6bU;
	x = (x ^ (x >> 13)) * 0xc2b2ae35U;
	return x ^ (x >> 16);
}

static ulong
random_word(ulong seed, uint stream, uint n)
{
	return mix64(mix64(seed) + upsample(stream, n) * 0x9e3779b97f4a7c15UL);
}

static ulong
hash_element(ulong element, ulong salt)
{
	return mix64(element * 0x9e3779b97f4a7c15UL + salt);
}
