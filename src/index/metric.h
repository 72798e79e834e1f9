/*
 * metric.h
 *	  Metrics by name, and balls: the values within some distance of a query.
 *
 * An index condition is an operator with one operand.  So flash_within(column, query, max_distance,
 * metric) reaches an index as column <@> ROW(query, max_distance, metric).
 */
#ifndef FLASH_METRIC_H
#define FLASH_METRIC_H

#include "core/query.h"

/* The strategy of <@>.  Those before it are the metrics' operators. */
#define FLASH_WITHIN_STRATEGY (FLASH_JACCARD + 1)

typedef struct FlashBall
{
	Datum query; /* may be toasted */
	double radius;
	FlashMetric metric;
} FlashBall;

extern const char *flash_metric_name(FlashMetric metric);

/* Ignores case and outer white space.  Returns 0 if no metric has the name. */
extern FlashMetric flash_metric_named(const char *name);

/* The function behind a type's distance operator.  Raises an error if it lacks the metric. */
extern Oid flash_distance_function(Oid type, FlashMetric metric);

/* Raises an error for a radius that has no meaning in the metric. */
extern void flash_check_radius(double radius, FlashMetric metric);

/* Checks the radius, and the metric, which is a text. */
extern FlashBall flash_make_ball(Datum query, double radius, Datum metric);

/* The same for the operand of <@> on a type.  Returns false if a field is NULL. */
extern bool flash_read_ball(Oid type, Datum record, FlashBall *ball);

#endif /* FLASH_METRIC_H */
