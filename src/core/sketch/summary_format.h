/*
 * summary_format.h
 *	  A sketch's stored form and its text form.  docs/sketches.md describes both.
 *
 * Only the partial result of an aggregate is written with a 'taken' above zero, and only then may
 * counters be negative.  The readers trust nothing.
 */
#ifndef FLASH_SKETCH_SUMMARY_FORMAT_H
#define FLASH_SKETCH_SUMMARY_FORMAT_H

#include "core/sketch/summary.h"

#define FLASH_SKETCH_VERSION 1

/* The size of the stored form's header, which ends in a checksum of all other bytes. */
#define FLASH_SKETCH_HEADER_SIZE 32

typedef enum FlashFlawKind
{
	FLASH_FLAW_DAMAGE,
	FLASH_FLAW_VERSION, /* or a key type: what a later release may have written */
	FLASH_FLAW_SIZE
} FlashFlawKind;

typedef struct FlashFlaw
{
	FlashFlawKind kind;
	char detail[120]; /* a sentence, in ASCII */
} FlashFlaw;

extern const char *const flash_key_type_names[FLASH_KEY_TYPES];

/* Both write a flushed sketch, and return its size.  With NULL for 'out' they only measure. */
extern size_t flash_summary_encode(const FlashSummary *summary, uint8_t *out);
extern size_t flash_summary_print(const FlashSummary *summary, char *out); /* adds no NUL */

/* Both give a flushed sketch, or return false and hold no memory. */
extern bool flash_summary_decode(const uint8_t *bytes, size_t size, FlashSummary *summary,
								 FlashFlaw *flaw);
extern bool flash_summary_parse(const char *text, FlashSummary *summary, FlashFlaw *flaw);

/*
 * The steps of building a sketch from outside data.  It starts as zeros, and is to be freed even if
 * a step fails.  Counters and 'taken' are filled in between the first step and the last.
 */
extern bool flash_summary_begin(FlashSummary *summary, int64_t width, int64_t depth, uint64_t seed,
								FlashFlaw *flaw);
extern bool flash_summary_restore_key(FlashSummary *summary, FlashHeavyKey key, FlashFlaw *flaw);
extern bool flash_summary_verify(FlashSummary *summary, FlashFlaw *flaw);

/* These return false if there is a flaw, as the last always does. */
extern bool flash_summary_check_version(int64_t version, FlashFlaw *flaw);
extern bool flash_flaw(FlashFlaw *flaw, FlashFlawKind kind, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* The number of keys to write, which leaves out those whose estimate has fallen to zero. */
extern uint32_t flash_summary_listed(const FlashSummary *summary);

#endif /* FLASH_SKETCH_SUMMARY_FORMAT_H */
