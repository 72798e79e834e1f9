/*
 * filter_key.c
 *	  Turns values into filter keys, and comparisons into ranges of filter keys.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "pg/types/column.h"
#include "pg/types/filter_key.h"
#include "pg/types/number_rank.h"

/* No clock has been put forward or back by more than a day. */
#define CLOCK_CHANGE_DAYS 2

/* Beyond the widest offset that a time zone may have, which is a week, and a clock change. */
#define ZONE_MARGIN (10 * USECS_PER_DAY)

/*
 * Where an operand falls among a column's values, which may be uncertain if their types differ.
 * Values below 'least' are certainly less than the operand, and values above 'most' are greater.
 */
typedef struct Bounds
{
	int64 least;
	int64 most;
	bool is_equal; /* the bounds coincide, and are known to equal the operand */
} Bounds;

static bool
is_temporal(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

bool
flash_is_own_filter_key(Oid type)
{
	return type == BOOLOID || type == INT2OID || type == INT4OID || type == INT8OID ||
		   type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID || type == ANYENUMOID ||
		   is_temporal(type);
}

static int64
number_of(Oid type, Datum value)
{
	switch (type)
	{
		case BOOLOID:
			return DatumGetBool(value);
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
		case DATEOID:
			return DatumGetInt32(value);
		case INT8OID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return DatumGetInt64(value);
		case FLOAT4OID:
			return flash_float_rank(DatumGetFloat4(value));
		case FLOAT8OID:
			return flash_float_rank(DatumGetFloat8(value));
		case NUMERICOID:
			return flash_numeric_rank(value);
		case ANYENUMOID:
			return DatumGetObjectId(value);
		default:
			elog(ERROR, "type %u has no filter keys without a hash function", type);
	}
}

static uint64
number_filter_key(int64 number)
{
	return (uint64) number ^ (uint64) PG_INT64_MIN;
}

static bool
is_hashed(Relation index, AttrNumber column)
{
	return OidIsValid(index_getprocid(index, column, FLASH_HASH_PROC));
}

/* The column's collation decides which texts are equal, so it decides their hashes too. */
static uint64
hash_filter_key(Relation index, AttrNumber column, Datum value)
{
	return DatumGetUInt64(FunctionCall2Coll(index_getprocinfo(index, column, FLASH_HASH_PROC),
											index->rd_indcollation[column - 1], value,
											UInt64GetDatum(0)));
}

uint32
flash_count_filter_columns(Relation index)
{
	int count = IndexRelationGetNumberOfKeyAttributes(index) - 1;

	if (count > FLASH_MAX_COLUMNS)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("index has %d filter columns, more than the limit of %d", count,
					   FLASH_MAX_COLUMNS));

	for (int column = 2; column <= count + 1; column++)
		if (!is_hashed(index, column) && !flash_is_own_filter_key(index->rd_opcintype[column - 1]))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("type %s cannot be a filter column of a flash index",
						   format_type_be(TupleDescAttr(index->rd_att, column - 1)->atttypid)),
					errdetail("Only the first column is searched. The others may be numbers, "
							  "booleans, dates, timestamps, enums, UUIDs or text."));
	return count;
}

uint32
flash_make_filter_keys(Relation index, const Datum *values, const bool *isnull, uint64 *keys)
{
	uint32 nulls = 0;

	for (int i = 1; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		uint64 filter_key = 0;

		if (isnull[i])
			nulls |= 1U << (i - 1);
		else if (is_hashed(index, i + 1))
			filter_key = hash_filter_key(index, i + 1, values[i]);
		else
			filter_key = number_filter_key(number_of(index->rd_opcintype[i], values[i]));
		keys[i - 1] = filter_key;
	}
	return nulls;
}

static int64
zone_offset(Timestamp local)
{
	return local - timestamp2timestamptz_opt_overflow(local, NULL);
}

/* The local times that may stand for a moment: one, except near a change of the clocks. */
static Bounds
local_times(TimestampTz moment)
{
	Bounds bounds = {DT_NOEND, DT_NOBEGIN};
	Timestamp guess;

	if (TIMESTAMP_NOT_FINITE(moment))
		return (Bounds){moment, moment};
	if (moment < MIN_TIMESTAMP + 2 * ZONE_MARGIN || moment > END_TIMESTAMP - 2 * ZONE_MARGIN)
		return (Bounds){DT_NOBEGIN, DT_NOEND};

	guess = moment + zone_offset(moment);
	for (int day = -CLOCK_CHANGE_DAYS; day <= CLOCK_CHANGE_DAYS; day++)
	{
		Timestamp local = moment + zone_offset(guess + day * USECS_PER_DAY);

		bounds = (Bounds){Min(bounds.least, local), Max(bounds.most, local)};
	}
	return bounds;
}

/* The last date whose midnight is not later than a time, or the first that is not earlier. */
static DateADT
date_of(Timestamp time, bool round_up)
{
	int64 rest = time % USECS_PER_DAY;

	if (TIMESTAMP_NOT_FINITE(time))
		return TIMESTAMP_IS_NOBEGIN(time) ? DATEVAL_NOBEGIN : DATEVAL_NOEND;
	return (DateADT) (time / USECS_PER_DAY + (round_up ? rest > 0 : -(rest < 0)));
}

/* An operand that overflows the column's type becomes an infinity, which no other value is near. */
static Bounds
temporal_bounds(Oid column_type, Oid type, Datum operand)
{
	int64 time = number_of(type, operand);
	int overflow;
	Bounds bounds;

	if (column_type == TIMESTAMPTZOID)
		time = type == DATEOID ? date2timestamptz_opt_overflow((DateADT) time, &overflow)
							   : timestamp2timestamptz_opt_overflow(time, &overflow);
	else if (type == DATEOID)
		time = date2timestamp_opt_overflow((DateADT) time, &overflow);

	bounds = type == TIMESTAMPTZOID ? local_times(time) : (Bounds){time, time};
	bounds.is_equal = bounds.least == bounds.most && !TIMESTAMP_NOT_FINITE(time);
	if (column_type == DATEOID)
		return (Bounds){date_of(bounds.least, true), date_of(bounds.most, false),
						bounds.is_equal && bounds.least % USECS_PER_DAY == 0};
	return bounds;
}

static Oid
operand_type(Relation index, ScanKey key)
{
	return OidIsValid(key->sk_subtype) ? key->sk_subtype : index->rd_opcintype[key->sk_attno - 1];
}

/*
 * A numeric is rounded to a float8 before it is compared with a float.  It cannot round to the
 * operand if it lies beyond one of the operand's neighbours.
 */
static Bounds
numeric_bounds(Oid type, Datum operand)
{
	int64 rank;

	if (type != NUMERICOID)
	{
		double number = type == FLOAT4OID ? DatumGetFloat4(operand) : DatumGetFloat8(operand);

		return (Bounds){flash_numeric_rank_near(nextafter(number, -INFINITY)),
						flash_numeric_rank_near(nextafter(number, INFINITY))};
	}
	rank = flash_numeric_rank(operand);
	return (Bounds){rank, rank, flash_numeric_rank_is_exact(rank)};
}

static Bounds
operand_bounds(Relation index, ScanKey key, Datum operand)
{
	Oid column_type = index->rd_opcintype[key->sk_attno - 1];
	Oid type = operand_type(index, key);

	if (column_type == NUMERICOID)
		return numeric_bounds(type, operand);
	if (is_temporal(column_type) && type != column_type)
		return temporal_bounds(column_type, type, operand);
	return (Bounds){number_of(type, operand), number_of(type, operand), true};
}

static bool
has_exact_operands(Relation index, ScanKey key)
{
	ArrayIterator elements;
	Datum element;
	bool isnull;

	if (!(key->sk_flags & SK_SEARCHARRAY))
		return operand_bounds(index, key, key->sk_argument).is_equal;

	elements = array_create_iterator(DatumGetArrayTypeP(key->sk_argument), 0, NULL);
	while (array_iterate(elements, &element, &isnull))
		if (!isnull && !operand_bounds(index, key, element).is_equal)
			return false;
	return true;
}

bool
flash_filter_keys_decide(Relation index, ScanKey key)
{
	Oid column_type = index->rd_opcintype[key->sk_attno - 1];

	if (is_hashed(index, key->sk_attno))
		return false;
	if (column_type == NUMERICOID)
		return has_exact_operands(index, key);
	return !is_temporal(column_type) || operand_type(index, key) == column_type;
}

bool
flash_filter_key_range(Relation index, ScanKey key, Datum operand, FlashFilterKeyRange *range)
{
	Bounds bounds;

	if (is_hashed(index, key->sk_attno))
	{
		range->least = range->most = hash_filter_key(index, key->sk_attno, operand);
		return true;
	}

	bounds = operand_bounds(index, key, operand);
	*range = (FlashFilterKeyRange){number_filter_key(bounds.least), number_filter_key(bounds.most)};

	switch (key->sk_strategy)
	{
		case BTLessStrategyNumber:
			*range = (FlashFilterKeyRange){0, range->most - bounds.is_equal};
			return !bounds.is_equal || bounds.most > PG_INT64_MIN;
		case BTLessEqualStrategyNumber:
			range->least = 0;
			return true;
		case BTEqualStrategyNumber:
			return range->least <= range->most;
		case BTGreaterEqualStrategyNumber:
			range->most = PG_UINT64_MAX;
			return true;
		case BTGreaterStrategyNumber:
			*range = (FlashFilterKeyRange){range->least + bounds.is_equal, PG_UINT64_MAX};
			return !bounds.is_equal || bounds.least < PG_INT64_MAX;
		default:
			elog(ERROR, "unrecognized strategy number: %d", key->sk_strategy);
	}
}
