/*
 * number_rank.c
 *	  Computes the ranks of floats and numerics.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "libpq/pqformat.h"
#include "utils/fmgrprotos.h"

#include "pg/common/compat.h"
#include "pg/types/number_rank.h"

/* A ranked numeric is a significand of so many digits, the first not zero, and an exponent. */
#define LEAST_SIGNIFICAND INT64CONST(1000000000000000)
#define SIGNIFICANDS (9 * LEAST_SIGNIFICAND)
#define MAX_EXPONENT 200

#define TINY_RANK 1
#define HUGE_RANK (SIGNIFICANDS * MAX_EXPONENT * 4 + 1)
#define INFINITY_RANK (HUGE_RANK + 1)
#define NAN_RANK (INFINITY_RANK + 2)

/* The binary format of a numeric, whose digits are in base 10,000. */
#define DECIMALS_PER_DIGIT 4
#define DIGIT_BASE 10000
#define SIGN_NEGATIVE 0x4000
#define SIGN_NAN 0xC000
#define SIGN_INFINITY 0xD000
#define SIGN_MINUS_INFINITY 0xF000

int64
flash_float_rank(double number)
{
	double magnitude = fabs(number);
	int64 bits;

	if (isnan(number))
		return PG_INT64_MAX;
	memcpy(&bits, &magnitude, sizeof(bits));
	return number < 0 ? -bits : bits;
}

/* Reads 'count' digits, of which the first is not zero and stands for DIGIT_BASE ^ 'weight'. */
static int64
magnitude_rank(StringInfo message, int count, int weight)
{
	int exponent = (weight + 1) * DECIMALS_PER_DIGIT - 1;
	int64 significand = 0;
	bool is_rounded = false;

	for (int i = 0; i < count && !is_rounded; i++)
	{
		int digit = (int) pq_getmsgint(message, sizeof(int16));

		for (int place = DIGIT_BASE / 10; place > 0; place /= 10)
		{
			if (significand < LEAST_SIGNIFICAND)
				significand = significand * 10 + digit / place % 10;
			else
				is_rounded |= digit / place % 10 != 0;
			exponent -= significand == 0;
		}
	}

	if (significand == 0)
		return 0;
	if (exponent < -MAX_EXPONENT)
		return TINY_RANK;
	if (exponent >= MAX_EXPONENT)
		return HUGE_RANK;
	while (significand < LEAST_SIGNIFICAND)
		significand *= 10;
	significand -= LEAST_SIGNIFICAND;
	return 2 * ((exponent + MAX_EXPONENT) * SIGNIFICANDS + significand + 1) + is_rounded;
}

/* The layout of a numeric in memory is private, but its binary format is part of the protocol. */
int64
flash_numeric_rank(Datum numeric)
{
	bytea *sent = DatumGetByteaP(DirectFunctionCall1(numeric_send, numeric));
	StringInfoData message = {.data = VARDATA(sent), .len = (int) (VARSIZE(sent) - VARHDRSZ)};
	int count = (int) pq_getmsgint(&message, sizeof(int16));
	int weight = (int16) pq_getmsgint(&message, sizeof(int16));
	unsigned int sign = pq_getmsgint(&message, sizeof(int16));
	int64 rank;

	(void) pq_getmsgint(&message, sizeof(int16)); /* the scale, which is only for display */
	if (sign == SIGN_NAN)
		rank = NAN_RANK;
	else if (sign == SIGN_INFINITY || sign == SIGN_MINUS_INFINITY)
		rank = INFINITY_RANK;
	else
		rank = magnitude_rank(&message, count, weight);
	pfree(sent);
	return sign == SIGN_NEGATIVE || sign == SIGN_MINUS_INFINITY ? -rank : rank;
}

/* The cast to numeric keeps only 15 digits, which may round to another float. */
int64
flash_numeric_rank_near(double number)
{
	char digits[32];

	snprintf(digits, sizeof(digits), "%.*g", DBL_DECIMAL_DIG, number);
	return flash_numeric_rank(DirectFunctionCall3(numeric_in, CStringGetDatum(digits),
												  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}
