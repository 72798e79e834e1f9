/*
 * program.c
 *	  Spawns flash_service with none of the server's descriptors or signal settings.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/latch.h"

#include "device/protocol/clock.h"
#include "pg/common/compat.h"
#include "pg/common/settings.h"
#include "pg/gpu/program.h"

#define MAX_ARGUMENTS 8
#define READ_SIZE 1024
#define MAX_MESSAGES_SIZE 8192

/* What the dynamic linker exits with if a library is missing. */
#define EXIT_NOT_LINKED 127

/* Its own process group keeps the signals that are meant for its parent away from it. */
static int
spawn(pid_t *pid, const char *const *command, int output)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t all;
	sigset_t none;
	int error;

	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
											  POSIX_SPAWN_SETPGROUP);

	error = posix_spawn(pid, command[0], &files, &attributes, (char *const *) command, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return error;
}

void
flash_program_start(FlashProgram *program, const char *const *arguments)
{
	const char *command[MAX_ARGUMENTS] = {flash_device_program[0] != '\0'
											  ? flash_device_program
											  : psprintf("%s/flash_service", pkglib_path)};
	int count = 1;
	pid_t pid;
	int ends[2];
	int error;

	*program = (FlashProgram){.output = -1, .name_hash = flash_device_name_hash};
	initStringInfo(&program->unread);
	initStringInfo(&program->messages);
	while (*arguments != NULL)
		command[count++] = *arguments++;
	if (flash_device_name[0] != '\0')
		command[count] = flash_device_name;

	if (pipe(ends) != 0)
	{
		snprintf(program->cause, FLASH_CAUSE_SIZE, "could not create a pipe: %m");
		return;
	}
	error = spawn(&pid, command, ends[1]);
	close(ends[1]);
	if (error != 0)
	{
		close(ends[0]);
		program->found_nothing = error == ENOENT;
		snprintf(program->cause, FLASH_CAUSE_SIZE, "could not run \"%s\": %s", command[0],
				 strerror(error));
		return;
	}
	program->pid = pid;
	program->output = ends[0];
	ReserveExternalFD();
}

/* Returns false at the end of the output, and if none comes in time. */
static bool
read_more(FlashProgram *program)
{
	int64 start = flash_clock();
	char bytes[READ_SIZE];
	ssize_t count;

	for (int events = 0; !(events & WL_SOCKET_READABLE);)
	{
		long left = flash_device_timeout - (long) ((flash_clock() - start) / FLASH_MILLISECOND);

		events = WaitLatchOrSocket(
			MyLatch, WL_LATCH_SET | WL_SOCKET_READABLE | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
			program->output, Max(left, 0), flash_device_wait_event());
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();

		/* A backend reads its configuration only between statements. */
		if (ConfigReloadPending && !OidIsValid(MyDatabaseId))
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		program->is_silent = events & WL_TIMEOUT;
		if (program->is_silent || program->name_hash != flash_device_name_hash)
			return false;
	}

	count = read(program->output, bytes, sizeof(bytes));
	for (ssize_t i = 0; i < count; i++)
	{
		bool is_plain =
			bytes[i] == '\n' || bytes[i] == '\t' || (bytes[i] >= ' ' && bytes[i] <= '~');

		appendStringInfoChar(&program->unread, is_plain ? bytes[i] : '?');
	}
	return count > 0;
}

static void
drop_start(StringInfo text, int length)
{
	text->len -= length;
	memmove(text->data, text->data + length, text->len + 1);
}

static void
add_message(StringInfo messages, const char *line)
{
	appendStringInfo(messages, "%s%s", messages->len > 0 ? "\n" : "", line);
	drop_start(messages, Max(0, messages->len - MAX_MESSAGES_SIZE));
}

static List *
split_fields(char *line)
{
	List *fields = NIL;

	while (line != NULL)
		fields = lappend(fields, strsep(&line, "\t"));
	return fields;
}

/* Returns FLASH_NO_LINE for a line that is not part of the protocol. */
static FlashLineType
parse_line(const char *line, List **fields)
{
	static const char *const words[FLASH_NO_LINE] = {[FLASH_READY_LINE] = FLASH_LINE_READY,
													 [FLASH_LOADED_LINE] = FLASH_LINE_LOADED,
													 [FLASH_EVICTED_LINE] = FLASH_LINE_EVICTED,
													 [FLASH_DEVICE_LINE] = FLASH_LINE_DEVICE};

	*fields = NIL;
	if (line[0] == '\0')
		return FLASH_EMPTY_LINE;
	for (FlashLineType type = FLASH_EMPTY_LINE + 1; type < FLASH_NO_LINE; type++)
	{
		if (strncmp(line, words[type], strlen(words[type])) == 0)
		{
			*fields = split_fields(pstrdup(line + strlen(words[type])));
			return type;
		}
	}
	return FLASH_NO_LINE;
}

FlashLineType
flash_program_read(FlashProgram *program, List **fields)
{
	StringInfo unread = &program->unread;
	FlashLineType type = FLASH_NO_LINE;

	while (type == FLASH_NO_LINE && program->pid != 0)
	{
		char *end = strchr(unread->data, '\n');

		if (end == NULL)
		{
			if (!read_more(program))
				break;
			continue;
		}

		*end = '\0';
		type = parse_line(unread->data, fields);
		if (type == FLASH_NO_LINE)
			add_message(&program->messages, unread->data);
		drop_start(unread, (int) (end + 1 - unread->data));
	}
	return type;
}

/* A process that is exiting has its status by the time that its files are closed. */
int
flash_program_kill(FlashProgram *program)
{
	pid_t pid = program->pid;
	int status = 0;

	if (pid != 0)
	{
		kill(-pid, SIGKILL);
		while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
			;
		program->pid = 0;
	}
	return status;
}

bool
flash_program_end(FlashProgram *program)
{
	const char *last_line;
	int status;

	if (program->pid == 0)
		return false;
	last_line = strrchr(program->messages.data, '\n');
	status = flash_program_kill(program);
	close(program->output);
	ReleaseExternalFD();

	program->found_nothing = WIFEXITED(status) && (WEXITSTATUS(status) == FLASH_EXIT_NO_DEVICE ||
												   WEXITSTATUS(status) == EXIT_NOT_LINKED);
	if (program->is_silent)
		strlcpy(program->cause, "the service was ended for exceeding flash.device_timeout",
				FLASH_CAUSE_SIZE);
	else if (program->name_hash != flash_device_name_hash)
		strlcpy(program->cause, "flash.device_name has changed", FLASH_CAUSE_SIZE);
	else if (WIFSIGNALED(status))
		snprintf(program->cause, FLASH_CAUSE_SIZE, "the service was terminated by signal %d: %s",
				 WTERMSIG(status), pg_strsignal(WTERMSIG(status)));
	else if (program->messages.len > 0)
		strlcpy(program->cause, last_line != NULL ? last_line + 1 : program->messages.data,
				FLASH_CAUSE_SIZE);
	else
		snprintf(program->cause, FLASH_CAUSE_SIZE, "the service exited with exit code %d",
				 WEXITSTATUS(status));
	return status == 0;
}
