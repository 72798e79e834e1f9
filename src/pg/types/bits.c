/*
 * bits.c
 *	  bit and bit varying as bit vectors: what can be indexed, and the distance operators.
 *
 * The operators take bit varying, to which bit is cast without a conversion.  So they can be in one
 * schema with pgvector's, which take bit.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/varbit.h"

#include "core/values/hamming.h"
#include "pg/common/compat.h"
#include "pg/types/column.h"

PG_FUNCTION_INFO_V1(flash_bit_support);
PG_FUNCTION_INFO_V1(flash_bit_hamming_distance);
PG_FUNCTION_INFO_V1(flash_bit_jaccard_distance);

static FlashValue
read_bits(Datum datum)
{
	VarBit *bits = DatumGetVarBitP(datum);

	if (VARBITLEN(bits) == 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("bit vector is empty"),
				errdetail("A bit vector has 1 to %d bits.", FLASH_MAX_BITS));
	if (VARBITLEN(bits) > FLASH_MAX_BITS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("bit vector has %d bits, more than the limit of %d", VARBITLEN(bits),
					   FLASH_MAX_BITS));
	return (FlashValue){VARBITLEN(bits), .dimensions = VARBITLEN(bits), .bits = VARBITS(bits)};
}

static bool
view_bits(Datum datum, FlashExact *exact)
{
	VarBit *bits = DatumGetVarBitP(datum);

	*exact = (FlashExact){VARBITBYTES(bits), sizeof(uint8), VARBITS(bits)};
	return true;
}

Datum
flash_bit_support(PG_FUNCTION_ARGS)
{
	static const FlashColumnType type = {FLASH_BITS, read_bits, view_bits};

	PG_RETURN_POINTER(&type);
}

static Datum
argument_distance(FunctionCallInfo fcinfo, FlashMetric metric)
{
	VarBit *a = PG_GETARG_VARBIT_P(0);
	VarBit *b = PG_GETARG_VARBIT_P(1);
	double distance;

	if (VARBITLEN(a) != VARBITLEN(b))
		ereport(
			ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("bit vectors have different lengths: %d and %d", VARBITLEN(a), VARBITLEN(b)));
	distance = flash_bits_distance(metric, VARBITS(a), VARBITS(b), VARBITBYTES(a));

	PG_FREE_IF_COPY(a, 0);
	PG_FREE_IF_COPY(b, 1);
	PG_RETURN_FLOAT8(distance);
}

Datum
flash_bit_hamming_distance(PG_FUNCTION_ARGS)
{
	return argument_distance(fcinfo, FLASH_HAMMING);
}

Datum
flash_bit_jaccard_distance(PG_FUNCTION_ARGS)
{
	return argument_distance(fcinfo, FLASH_JACCARD);
}
