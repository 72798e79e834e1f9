/*
 * keys.c
 *	  Reads a scan's keys.
 *
 * The query is that of the ORDER BY, or else that of the first radius condition.  A radius around
 * any other query, or in a metric that the index cannot bound, is left to the executor.  Conditions
 * on filter columns become ranges of filter keys.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "pg/scan/keys.h"
#include "pg/types/filter_key.h"

static int
compare_ranges(const void *a, const void *b)
{
	uint64 left = ((const FlashFilterKeyRange *) a)->least;
	uint64 right = ((const FlashFilterKeyRange *) b)->least;

	return (left > right) - (left < right);
}

/* Sorts ranges and joins those that overlap or touch.  Returns how many are left. */
static uint32
unite(FlashFilterKeyRange *ranges, uint32 count)
{
	uint32 kept = 0;

	qsort(ranges, count, sizeof(FlashFilterKeyRange), compare_ranges);
	for (uint32 i = 0; i < count; i++)
	{
		if (kept == 0 || (ranges[i].least > 0 && ranges[i].least - 1 > ranges[kept - 1].most))
			ranges[kept++] = ranges[i];
		else
			ranges[kept - 1].most = Max(ranges[kept - 1].most, ranges[i].most);
	}
	return kept;
}

static FlashCondition
intersect(const FlashCondition *a, const FlashCondition *b)
{
	FlashFilterKeyRange *ranges =
		palloc(((size_t) a->count + b->count) * sizeof(FlashFilterKeyRange));
	FlashCondition both = {a->column, a->takes_null && b->takes_null, 0, ranges};

	for (uint32 i = 0, j = 0; i < a->count && j < b->count;)
	{
		FlashFilterKeyRange common = {Max(a->ranges[i].least, b->ranges[j].least),
									  Min(a->ranges[i].most, b->ranges[j].most)};

		if (common.least <= common.most)
			ranges[both.count++] = common;
		if (a->ranges[i].most < b->ranges[j].most)
			i++;
		else
			j++;
	}
	return both;
}

static void
set_array_ranges(Relation index, ScanKey key, FlashCondition *condition)
{
	ArrayType *array = DatumGetArrayTypeP(key->sk_argument);
	ArrayIterator elements = array_create_iterator(array, 0, NULL);
	FlashFilterKeyRange *ranges =
		palloc(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) * sizeof(FlashFilterKeyRange));
	uint32 count = 0;
	Datum element;
	bool isnull;

	while (array_iterate(elements, &element, &isnull))
		if (!isnull && flash_filter_key_range(index, key, element, &ranges[count]))
			count++;
	condition->count = unite(ranges, count);
	condition->ranges = ranges;
}

static FlashCondition
condition_of(Relation index, ScanKey key)
{
	FlashFilterKeyRange *range = palloc(sizeof(FlashFilterKeyRange));
	FlashCondition condition = {.column = key->sk_attno - 2,
								.takes_null = (key->sk_flags & SK_SEARCHNULL) != 0,
								.ranges = range};

	if (key->sk_flags & SK_ISNULL)
	{
		*range = (FlashFilterKeyRange){0, PG_UINT64_MAX};
		condition.count = (key->sk_flags & SK_SEARCHNOTNULL) != 0;
	}
	else if (key->sk_flags & SK_SEARCHARRAY)
		set_array_ranges(index, key, &condition);
	else
		condition.count = flash_filter_key_range(index, key, key->sk_argument, range);
	return condition;
}

static void
add_filter_key(FlashKeys *keys, Relation index, ScanKey key)
{
	FlashFilter *filter = &keys->filter;
	FlashCondition added = condition_of(index, key);
	FlashCondition *condition = filter->conditions;

	while (condition < filter->conditions + filter->count && condition->column != added.column)
		condition++;
	if (condition < filter->conditions + filter->count)
		*condition = intersect(condition, &added);
	else
		filter->conditions[filter->count++] = added;

	if (condition->count == 0 && !condition->takes_null)
		keys->values = keys->nulls = false;
	if (!(key->sk_flags & SK_ISNULL) && !flash_filter_keys_decide(index, key))
		keys->recheck = true;
}

static void
add_ball(FlashKeys *keys, Relation index, FlashBall ball)
{
	Oid distance = flash_distance_function(index->rd_opcintype[0], ball.metric);

	if (!flash_family_serves(index->rd_opfamily[0], ball.metric))
	{
		keys->recheck = true;
		return;
	}

	ball.query = PointerGetDatum(PG_DETOAST_DATUM(ball.query));
	if (!OidIsValid(keys->distance))
	{
		keys->distance = distance;
		keys->query = ball.query;
		keys->request.metric = ball.metric;
		keys->request.radius = ball.radius;
	}
	else if (distance == keys->distance && datum_image_eq(ball.query, keys->query, false, -1))
	{
		keys->request.radius = fmin(keys->request.radius, ball.radius);
		keys->request.keeps_nan = false;
	}
	else
		keys->recheck = true;
}

static void
add_searched_key(FlashKeys *keys, Relation index, ScanKey key)
{
	Oid type = index->rd_opcintype[0];
	FlashBall ball;

	if (key->sk_flags & SK_SEARCHNULL)
	{
		keys->values = false;
		return;
	}

	keys->nulls = false;
	if (key->sk_flags & SK_ISNULL)
		keys->values &= (key->sk_flags & SK_SEARCHNOTNULL) != 0;
	else if (key->sk_flags & SK_SEARCHARRAY)
		keys->recheck = true;
	else if (flash_read_ball(type, key->sk_argument, &ball))
		add_ball(keys, index, ball);
	else
		keys->values = false;
}

FlashKeys
flash_read_keys(IndexScanDesc scan, const FlashScanGoal *goal)
{
	FlashKeys keys = {.values = true, .nulls = true, .request = {.radius = NAN, .recall = 1}};
	ScanKey order = scan->orderByData;

	if (scan->numberOfOrderBys > 0 && !(order->sk_flags & SK_ISNULL))
	{
		keys.distance = order->sk_func.fn_oid;
		keys.query = PointerGetDatum(PG_DETOAST_DATUM(order->sk_argument));
		keys.request.metric = flash_strategy_metric(order->sk_strategy);
		keys.request.k = goal->order & FLASH_ORDER_ANY ? 0 : FLASH_UNKNOWN_K;
		keys.request.radius = goal->threshold;
		keys.request.keeps_nan = goal->keeps_nan;
		keys.request.nan_first = (goal->order & FLASH_ORDER_NAN_FIRST) != 0;
		keys.has_ordering_query = true;
	}

	/* A NULL value or a NULL query gives a NULL distance, which passes no threshold. */
	if (scan->numberOfOrderBys > 0 && !isnan(goal->threshold))
	{
		keys.values = OidIsValid(keys.distance);
		keys.nulls = false;
	}

	for (ScanKey key = scan->keyData; key < scan->keyData + scan->numberOfKeys; key++)
	{
		if (key->sk_attno == 1)
			add_searched_key(&keys, scan->indexRelation, key);
		else
			add_filter_key(&keys, scan->indexRelation, key);
	}
	return keys;
}
