/*
 * program.h
 *	  Runs the program flash_service as a child process, and reads what it prints.
 *
 * Whoever starts it must end it, on errors too.  An orphan would become the child of a postmaster
 * that is process 1, which would take its death for a crash.
 */
#ifndef FLASH_GPU_PROGRAM_H
#define FLASH_GPU_PROGRAM_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "device/protocol/wire.h"

/* The lines that wire.h describes. */
typedef enum FlashLineType
{
	FLASH_EMPTY_LINE,
	FLASH_READY_LINE,
	FLASH_LOADED_LINE,
	FLASH_EVICTED_LINE,
	FLASH_DEVICE_LINE,
	FLASH_NO_LINE /* the output has ended */
} FlashLineType;

typedef struct FlashProgram
{
	volatile pid_t pid; /* 0 unless there is a child to reap */
	int output;
	StringInfoData unread;
	StringInfoData messages; /* the last lines that were not part of the protocol */
	bool is_silent;			 /* it printed nothing for flash.device_timeout */
	uint32 name_hash;		 /* of flash.device_name at its start; reading ends if that changes */

	/* Once it has ended, or could not start. */
	bool found_nothing; /* there is no program, no OpenCL, or no device of the type asked for */
	char cause[FLASH_CAUSE_SIZE];
} FlashProgram;

/*
 * The arguments end with NULL, and flash.device_name is added to them.  If it cannot start, it
 * behaves as if it had ended.
 */
extern void flash_program_start(FlashProgram *program, const char *const *arguments);

/* Waits for the next line of the protocol, and gives the fields that follow its word. */
extern FlashLineType flash_program_read(FlashProgram *program, List **fields);

/* Kills and reaps it if need be, and sets 'cause'.  Returns whether it had ended with success. */
extern bool flash_program_end(FlashProgram *program);

/* Only kills and reaps it.  Returns its wait status.  May be called by a signal handler. */
extern int flash_program_kill(FlashProgram *program);

#endif /* FLASH_GPU_PROGRAM_H */
