/*
 * unicode.c
 *	  Case folding and white space stay those of Unicode 15.0.
 *
 * The totals were taken from CaseFolding.txt and PropList.txt of that version.
 */
#include "core/values/unicode.h"
#include "support/unit.h"

int
main(void)
{
	uint64_t folded = 0;
	uint64_t products = 0;
	uint64_t spaces = 0;
	uint64_t space_sum = 0;

	for (uint32_t c = 0; c <= 0x10ffff; c++)
	{
		uint32_t to = flash_fold_case(c);

		if (to != c)
		{
			folded++;
			products += (uint64_t) c * to;
			CHECK_EQUAL(flash_fold_case(to), to);
		}
		spaces += flash_is_space(c);
		space_sum += flash_is_space(c) ? c : 0;
	}
	CHECK_EQUAL(folded, 1454);
	CHECK_EQUAL(products, 2084836764568);
	CHECK_EQUAL(spaces, 25);
	CHECK_EQUAL(space_sum, 141586);
	return unit_finish();
}
