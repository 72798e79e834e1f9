/*
 * observer.h
 *	  How a host follows the passes of a build, to report progress and to manage its file's pages.
 */
#ifndef FLASH_BUILD_OBSERVER_H
#define FLASH_BUILD_OBSERVER_H

#include "core/structure/builder.h"

/* The passes over the rows.  The two in the middle are only for learned cells. */
typedef enum FlashPass
{
	FLASH_PASS_SURVEY,	   /* finds the range of norms, draws the sample, and trains on it */
	FLASH_PASS_ASSIGN,	   /* finds each row's cell, and so its final place */
	FLASH_PASS_DISTRIBUTE, /* moves each row to the window of that place */
	FLASH_PASS_FINISH	   /* puts the rows in their places, and derives the rest from them */
} FlashPass;

typedef struct FlashObserver
{
	void (*begin)(void *argument, FlashPass pass);

	/*
	 * The pass has finished with these rows.  They come in ascending order, except that
	 * FLASH_PASS_DISTRIBUTE has many such streams.  After FLASH_PASS_FINISH, neither they nor their
	 * blocks change any more.
	 */
	void (*leave)(void *argument, FlashPass pass, FlashWindow rows);
	void *argument;
} FlashObserver;

/* The observer may be NULL. */
static inline void
flash_begin_pass(const FlashObserver *observer, FlashPass pass)
{
	if (observer != NULL)
		observer->begin(observer->argument, pass);
}

static inline void
flash_leave_rows(const FlashObserver *observer, FlashPass pass, FlashWindow rows)
{
	if (observer != NULL)
		observer->leave(observer->argument, pass, rows);
}

#endif /* FLASH_BUILD_OBSERVER_H */
