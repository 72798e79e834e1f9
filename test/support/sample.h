/*
 * sample.h
 *	  Segments of generated values, queries against them, and the comparison of two answers.
 */
#ifndef FLASH_TEST_SAMPLE_H
#define FLASH_TEST_SAMPLE_H

#include "core/inverted/terms.h"
#include "core/ivf/ivf_probe.h"
#include "core/join/join.h"
#include "core/lsh/tables.h"
#include "core/plaid/search.h"
#include "core/segment/tid_map.h"

#define SAMPLE_FILTER_KEYS 200
#define SAMPLE_ROWS_PER_PAGE 20

typedef struct SampleSpec
{
	uint32_t dimensions;
	uint32_t rows;
	uint32_t clusters;
	bool is_awkward; /* with zero vectors, runs of copies, and norms of very different sizes */
	FlashTableOptions tables;
	FlashKind kind; /* dense unless set; 'dimensions' is the most elements of a set or the like */
	FlashBuckets buckets; /* LSH tables unless set */
	uint32_t columns;	  /* their filter keys are below SAMPLE_FILTER_KEYS, or NULL */
	bool has_tid_map;
	bool has_features; /* as the kinds of inverted lists always have */
	uint32_t vectors;  /* the most that a multi-vector row has */
} SampleSpec;

typedef struct Sample
{
	SampleSpec spec;
	float *centres;
	char name[32];
	FlashSegment segment; /* also written to a file of that name */
} Sample;

/* A query with all that a request needs.  It must not be copied. */
typedef struct SampleQuery
{
	FlashQuery query;
	FlashIvfProbe ivf_probe;
	FlashListQuery lists;
	FlashTokenTable token_table;
	uint32_t keys[FLASH_MAX_TABLES * FLASH_MAX_PROBES];
	FlashRequest request;
} SampleQuery;

/* Reads four arguments of a benchmark: dense|sparse|set ROWS DIMENSIONS CLUSTERS. */
extern SampleSpec sample_parse_spec(char **arguments);

extern Sample *sample_make(SampleSpec spec);

/* The same with features, of values that 'draw' gives.  None has more than spec.dimensions. */
extern Sample *sample_make_of(SampleSpec spec, FlashValue (*draw)(const Sample *sample));

/* The same without features, for a caller that hashes rows of its own between the two. */
extern Sample *sample_begin(SampleSpec spec);
extern Sample *sample_finish(Sample *sample);

/* The heap TID of the nth row that was drawn. */
extern FlashTid sample_tid(uint32_t n);

/* Draws a vector as the rows were drawn.  It stays valid until the next call. */
extern FlashValue sample_draw(const Sample *sample);

/* Whether a sample's values have this metric, and one that they have. */
extern bool sample_has_metric(const Sample *sample, FlashMetric metric);
extern FlashMetric sample_metric(const Sample *sample);

/*
 * Makes a request to scan all codes, or to search the inverted lists.  sample_probe() turns it into
 * a probe of the LSH tables, and sample_shorten() into a scan of short codes, if those help.
 * sample_estimate() turns it into a scan of tokens.
 */
extern void sample_query(SampleQuery *query, const Sample *sample, FlashValue value,
						 FlashMetric metric, double recall);
extern void sample_probe(SampleQuery *query, uint32_t probes, uint32_t shortlist);
extern void sample_shorten(SampleQuery *query, float limit);
extern void sample_estimate(SampleQuery *query);

/* A query that is a row, or for FLASH_NO_ROW a new value.  It has features if the sample has. */
extern FlashJoinQuery sample_join_query(const Sample *sample, uint32_t row,
										FlashValue (*draw)(const Sample *sample));

/* A filter on some of the columns, with few ranges or many.  It stays valid until the next call. */
extern const FlashFilter *sample_filter(const Sample *sample);

/* A stored bitmap with empty, sparse and full stretches.  It comes from flash_alloc(). */
extern uint32_t *sample_bitmap(const Sample *sample);

extern FlashAnswer sample_empty_answer(size_t wanted, float limit);

/* Whether an answer that began with this limit is the CPU's, bit for bit. */
extern bool sample_is_right(const FlashRequest *request, FlashAnswer *answer, float limit);

extern bool sample_are_same(const FlashMatches *a, const FlashMatches *b, uint32_t queries);

/* Writes a segment to the file that has its name. */
extern void sample_write_file(const FlashSegment *segment);

#endif /* FLASH_TEST_SAMPLE_H */
