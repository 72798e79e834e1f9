/*
 * service.c
 *	  Starts a device service for a test, and cleans up after it.
 */
#include "support/service.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/util/host.h"
#include "support/unit.h"

#define TIMEOUT_MS 120000

FILE *service_output;

static char directory[] = "/tmp/flash-service.XXXXXX";
static pid_t service;
static bool is_gpu;

static void
give_up(const char *what)
{
	perror(what);
	exit(EXIT_FAILURE);
}

static void
clean_up(void)
{
	DIR *files = opendir(directory);

	if (service > 0)
	{
		kill(service, SIGKILL);
		waitpid(service, NULL, 0);
	}
	if (files == NULL)
		return;
	for (struct dirent *file; (file = readdir(files)) != NULL;)
		unlinkat(dirfd(files), file->d_name, 0);
	closedir(files);
	rmdir(directory);
}

void
service_enter_directory(void)
{
	if (mkdtemp(directory) == NULL || chdir(directory) != 0)
		give_up("could not make a directory");
	atexit(clean_up);
}

static void
await_readiness(bool needs_gpu)
{
	char line[1024];
	siginfo_t end = {0};

	while (fgets(line, sizeof(line), service_output) != NULL)
	{
		fputs(line, stdout);
		if (strncmp(line, FLASH_LINE_READY, strlen(FLASH_LINE_READY)) == 0)
		{
			is_gpu = strstr(line, "\t" FLASH_TYPE_GPU "\t") != NULL;
			fflush(stdout);
			return;
		}
	}

	waitid(P_PID, service, &end, WEXITED | WNOWAIT);
	if (!needs_gpu && end.si_code == CLD_EXITED && end.si_status == FLASH_EXIT_NO_DEVICE)
		unit_skip("there is no OpenCL device");
	exit(EXIT_FAILURE);
}

void
service_start(const char *command)
{
	const char *wanted = getenv("FLASH_TEST_DEVICE");
	bool needs_gpu = wanted != NULL && strcmp(wanted, FLASH_TYPE_GPU) == 0;
	char program[PATH_MAX];
	int ends[2];

	if (realpath("flash_service", program) == NULL)
	{
		CHECK_THAT(!needs_gpu, "a GPU needs flash_service");
		unit_skip("flash_service was not built");
	}
	service_enter_directory();
	if (pipe(ends) != 0 || (service = fork()) < 0)
		give_up("could not start the service");

	if (service == 0)
	{
		dup2(ends[1], STDOUT_FILENO);
		execl(program, program, command, needs_gpu ? FLASH_TYPE_GPU : "any", SERVICE_SOCKET, NULL);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	service_output = fdopen(ends[0], "r");
	await_readiness(needs_gpu);
}

void
service_pause(void)
{
	int status = 0;

	if (kill(service, SIGSTOP) != 0 || waitpid(service, &status, WUNTRACED) < 0 ||
		!WIFSTOPPED(status))
		give_up("could not pause the service");
}

void
service_resume(void)
{
	if (kill(service, SIGCONT) != 0)
		give_up("could not resume the service");
}

static bool
wait_for_socket(int socket, bool for_writing)
{
	struct pollfd wanted = {socket, for_writing ? POLLOUT : POLLIN};

	/* libFuzzer has an alarm. */
	return TEMP_FAILURE_RETRY(poll(&wanted, 1, TIMEOUT_MS)) > 0;
}

FlashLink
service_connect(void)
{
	FlashLink link = {flash_remote_connect(SERVICE_SOCKET), is_gpu ? FLASH_SPIN : 0,
					  wait_for_socket};

	if (link.socket < 0)
		give_up("could not connect to the service");
	return link;
}

/* The service knows a client by the process that connected. */
FlashLink
service_connect_as_another(void)
{
	struct sockaddr_un address = {AF_UNIX, SERVICE_SOCKET};
	FlashLink link = {socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0), 0, wait_for_socket};
	pid_t another = fork();
	int status = -1;

	if (another == 0)
		_exit(connect(link.socket, (struct sockaddr *) &address, sizeof(address)));
	if (another < 0 || waitpid(another, &status, 0) < 0 || status != 0)
		give_up("could not connect to the service");
	return link;
}

FlashStatus
service_load(FlashLink *link, const FlashSegment *segment, int64_t budget)
{
	FlashLoadMessage terms = {.budget = budget, .urgent = true};
	FlashStatus status;

	while ((status = flash_remote_load(link, segment, terms, false)) == FLASH_LOADING ||
		   status == FLASH_NO_ROOM)
		usleep(1000);
	return status;
}

static void *
begin_join(const FlashTiling *tiling)
{
	FlashLink *link = flash_alloc(sizeof(FlashLink));

	*link = service_connect();
	CHECK_EQUAL(flash_remote_begin_join(link, tiling), FLASH_DONE);
	return link;
}

static bool
finish_join(void *ticket, FlashTiling *tiling)
{
	FlashLink *link = ticket;
	FlashStatus status = flash_remote_finish_join(link, tiling);

	CHECK_THAT(status == FLASH_DONE, "%s", link->reply.cause);
	close(link->socket);
	flash_free(link);
	return status == FLASH_DONE;
}

static bool
assign(const FlashAssignment *assignment, int threads)
{
	FlashLink link = service_connect();
	FlashStatus status = flash_remote_assign(&link, assignment, threads);

	close(link.socket);
	return CHECK_THAT(status == FLASH_DONE, "%s", link.reply.cause);
}

const FlashDevice service_device = {
	.begin_join = begin_join, .finish_join = finish_join, .assign = assign};
