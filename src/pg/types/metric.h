/*
 * metric.h
 *	  Metrics by name, and balls: the values within some distance of a query.
 *
 * An index condition is an operator with one operand.  So flash_within(column, query, max_distance,
 * metric) reaches an index as column <@> ROW(query, max_distance, metric).
 */
#ifndef FLASH_TYPES_METRIC_H
#define FLASH_TYPES_METRIC_H

#include "fmgr.h"
#include "utils/relcache.h"

#include "core/quantize/query.h"

/* The strategy number of <@>.  Like those of the metrics' operators, it is stored in catalogs. */
#define FLASH_WITHIN_STRATEGY 5

/* The metric whose operator has this strategy number, or 0 if there is none. */
extern FlashMetric flash_strategy_metric(int strategy);

/*
 * The default of flash_within()'s argument "metric", for a type whose operator classes differ in
 * their metrics.  It means flash_type_default_metric(), but the planner refuses it if the value is
 * indexed only for other metrics.
 */
#define FLASH_DEFAULT_METRIC "default"

typedef struct FlashBall
{
	Datum query; /* may be toasted */
	double radius;
	FlashMetric metric;
} FlashBall;

/* All metrics, in the order in which they are taken as a default or listed, and then 0. */
extern const FlashMetric flash_preferred_metrics[];

extern const char *flash_metric_name(FlashMetric metric);

/* Ignores case and outer white space.  Returns 0 if no metric has the name. */
extern FlashMetric flash_metric_named(const char *name);

/* The same for a text, which may be FLASH_DEFAULT_METRIC.  Raises an error for an unknown name. */
extern FlashMetric flash_read_metric(Datum datum, Oid type);

/* The index's operator for the metric, or InvalidOid. */
extern Oid flash_metric_operator(Relation index, FlashMetric metric);

/* Whether the indexes of a family can search within a radius in the metric. */
extern bool flash_family_serves(Oid family, FlashMetric metric);

/*
 * The distance operator of a family that is this operator, its commutator or its equivalent, or
 * InvalidOid.
 * For a metric that is not symmetric, a family has only the operator with the row on its left.
 */
extern Oid flash_family_distance(Oid opno, Oid family);

/* The first of the preferred metrics that an index has, or that a type has. */
extern FlashMetric flash_default_metric(Relation index);
extern FlashMetric flash_type_default_metric(Oid type);

/* A type's operator for the metric, or InvalidOid. */
extern Oid flash_distance_operator(Oid type, FlashMetric metric);

/* The function behind a type's distance operator.  Raises an error if it lacks the metric. */
extern Oid flash_distance_function(Oid type, FlashMetric metric);

/* Raises an error for a radius that has no meaning in the metric. */
extern void flash_check_radius(double radius, FlashMetric metric);

/* Checks the radius, and the metric, which is a text. */
extern FlashBall flash_make_ball(Oid type, Datum query, double radius, Datum metric);

/* The same for the operand of <@> on a type.  Returns false if a field is NULL. */
extern bool flash_read_ball(Oid type, Datum record, FlashBall *ball);

/* The function behind flash_within() for every type, by which the planner recognizes a call. */
extern PGDLLEXPORT Datum flash_within(PG_FUNCTION_ARGS);

#endif /* FLASH_TYPES_METRIC_H */
