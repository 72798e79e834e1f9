/*
 * serve.c
 *	  The service's event loop, which runs on one thread.
 *
 * Each iteration serves one short request, runs one slice of each type of long request, uploads one
 * slice of a segment, and submits the searches that are waiting.  Each of those steps is short, so
 * a search never waits long behind other work.  While the device works on a submission, the replies
 * to the previous one are sent, and the requests for the next are received.
 */
#include "device/server/serve.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/util/parallel.h"
#include "device/handlers/search.h"
#include "device/protocol/clock.h"
#include "device/server/scheduler.h"
#include "device/server/validate.h"

#define MAX_EVENTS 128
#define TICK FLASH_SECOND

/*
 * A busy service polls for this many microseconds before it yields its processor.  If it yielded
 * sooner, all clients would wait while one backend ran.
 */
#define BUSY_SPIN 100

/* The clients that search are counted over periods of this length. */
#define COUNTING_PERIOD (20 * FLASH_MILLISECOND)

static const FlashHandler load_handler = {sizeof(FlashLoadMessage), flash_check_name,
										  flash_residents_load};

/* Searches are served many at a time, by submit_searches(). */
static const FlashHandler search_handler = {sizeof(FlashSearchMessage), flash_check_search};

static const FlashHandler *const handlers[FLASH_MESSAGE_TYPES] = {
	[FLASH_MESSAGE_LOAD] = &load_handler,
	[FLASH_MESSAGE_SEARCH] = &search_handler,
	[FLASH_MESSAGE_HASH] = &flash_hash_handler,
	[FLASH_MESSAGE_FILL] = &flash_fill_handler,
	[FLASH_MESSAGE_JOIN] = &flash_join_handler,
	[FLASH_MESSAGE_WALK] = &flash_walk_handler,
	[FLASH_MESSAGE_ASSIGN] = &flash_assign_handler,
	[FLASH_MESSAGE_READ] = &flash_read_handler,
	[FLASH_MESSAGE_STATUS] = &flash_status_handler,
	[FLASH_MESSAGE_TRIAL] = &flash_trial_handler,
	[FLASH_MESSAGE_SKETCH] = &flash_sketch_handler,
	[FLASH_MESSAGE_ASSIGN_RESIDENT] = &flash_assign_resident_handler,
};

typedef struct Service
{
	FlashContext *context;
	const char *path;
	int listener;
	int poller;
	FlashResidents residents;
	FlashSubmission *running;
	FlashSubmission *finished; /* empty between turns */

	/* The connections whose phase is FLASH_WAITING are in these, or in a submission. */
	FlashQueue searches;
	FlashQueue others;
	FlashScheduler schedulers[FLASH_MESSAGE_TYPES];

	int processors;
	int clients; /* that have searched in the current period */
	int64_t period_ends_at;
	bool is_busy;

	int64_t active_at;
	int64_t tick_at;
} Service;

static bool
report_failure(const Service *service, const char *action)
{
	printf("could not %s socket \"%s\": %m\n", action, service->path);
	return false;
}

static bool
start_listening(Service *service)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct epoll_event event = {EPOLLIN, {.ptr = NULL}};

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", service->path);
	umask(S_IRWXG | S_IRWXO);
	unlink(service->path);

	service->poller = epoll_create1(EPOLL_CLOEXEC);
	service->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (service->poller < 0 || service->listener < 0 ||
		bind(service->listener, (struct sockaddr *) &address, sizeof(address)) != 0 ||
		listen(service->listener, SOMAXCONN) != 0 ||
		epoll_ctl(service->poller, EPOLL_CTL_ADD, service->listener, &event) != 0)
		return report_failure(service, "listen on");
	return true;
}

static bool
accept_client(Service *service)
{
	int socket = accept4(service->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (socket >= 0)
		flash_connection_open(socket, service->poller);
	else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
		return report_failure(service, "accept a connection on");
	return true;
}

static FlashQueue *
queue_of(Service *service, const FlashConnection *connection)
{
	uint32_t type = connection->message.type;

	if (handlers[type]->advance != NULL)
		return &service->schedulers[type].queue;
	return type == FLASH_MESSAGE_SEARCH ? &service->searches : &service->others;
}

/* Takes a message out of its queue or submission. */
static void
withdraw(Service *service, FlashConnection *connection)
{
	FlashScheduler *scheduler = &service->schedulers[connection->message.type];

	for (size_t i = 0; i < service->running->count; i++)
	{
		if (service->running->searches[i].connection == connection)
		{
			service->running->searches[i].connection = NULL;
			return;
		}
	}
	if (scheduler->handler->advance != NULL)
		flash_scheduler_withdraw(scheduler, service->context, connection);
	else
		TAILQ_REMOVE(queue_of(service, connection), connection, link);
}

static const char *
check_message(const FlashMessage *message, const void *body)
{
	const FlashHandler *handler =
		message->type < FLASH_MESSAGE_TYPES ? handlers[message->type] : NULL;

	if (handler == NULL)
		return "its type is unknown";
	return message->size < handler->size ? FLASH_WRONG_SIZE : handler->check(body, message->size);
}

static void
handle_event(Service *service, FlashConnection *connection)
{
	if (connection->phase == FLASH_WAITING)
		withdraw(service, connection);

	/* A segment that fills a buffer is sent with its directories. */
	flash_connection_advance(connection, 2 * service->context->device->largest_buffer);

	if (connection->phase == FLASH_WAITING)
	{
		const char *fault = check_message(&connection->message, connection->body.data);

		if (fault != NULL)
			flash_refuse_invalid(connection, fault);
		else
			TAILQ_INSERT_TAIL(queue_of(service, connection), connection, link);
	}
	else if (connection->phase == FLASH_CLOSED)
		flash_connection_free(connection);
}

static bool
has_other_work(const Service *service)
{
	for (int type = 0; type < FLASH_MESSAGE_TYPES; type++)
		if (!TAILQ_EMPTY(&service->schedulers[type].queue))
			return true;
	return !TAILQ_EMPTY(&service->others) || service->residents.uploading > 0;
}

static bool
poll_clients(Service *service)
{
	struct epoll_event events[MAX_EVENTS];
	bool has_work =
		!TAILQ_EMPTY(&service->searches) || service->running->count > 0 || has_other_work(service);
	int64_t idle = flash_clock() - service->active_at;
	bool spins = service->context->device->is_gpu && idle < FLASH_SPIN;
	int count = epoll_wait(service->poller, events, MAX_EVENTS,
						   has_work || spins ? 0 : (int) (TICK / FLASH_MILLISECOND));

	if (count < 0 && errno != EINTR)
		return report_failure(service, "wait on");
	if (count > 0)
		service->active_at = flash_clock();
	else if (spins && !has_work && (!service->is_busy || idle >= BUSY_SPIN))
		sched_yield();

	for (int i = 0; i < count; i++)
	{
		if (events[i].data.ptr != NULL)
			handle_event(service, events[i].data.ptr);
		else if (!accept_client(service))
			return false;
	}
	return true;
}

/* Returns whether the context is usable.  If not, the service exits, which its clients see. */
static bool
recover(Service *service)
{
	flash_context_recover(service->context);
	if (service->context->error != CL_SUCCESS)
		puts(service->context->cause);
	return service->context->error == CL_SUCCESS;
}

/* Only a lack of memory or resources leaves a message unanswered and the context usable. */
static void
refuse_if_unanswered(const Service *service, FlashConnection *connection)
{
	if (connection->phase == FLASH_WAITING)
		flash_refuse(connection, FLASH_NO_MEMORY, "%s", service->context->cause);
}

/* The service is busy if there are under two processors for each backend and its application. */
static void
count_client(Service *service, FlashConnection *connection)
{
	if (service->active_at >= service->period_ends_at)
	{
		service->is_busy = 2 * service->clients > service->processors;
		service->clients = 0;
		service->period_ends_at = service->active_at + COUNTING_PERIOD;
	}
	service->clients += connection->counted_at != service->period_ends_at;
	connection->counted_at = service->period_ends_at;
	connection->is_busy = service->is_busy;
}

/* If a submission has failed, refuses its searches. */
static bool
refuse_if_failed(Service *service, FlashSubmission *submission)
{
	if (service->context->error == CL_SUCCESS)
		return true;
	flash_context_wait(service->context);
	if (!recover(service))
		return false;
	for (size_t i = 0; i < submission->count; i++)
		if (submission->searches[i].connection != NULL)
			refuse_if_unanswered(service, submission->searches[i].connection);
	flash_submission_init(submission);
	return true;
}

static bool
collect_searches(Service *service)
{
	FlashSubmission *submission = service->running;

	if (submission->count == 0)
		return true;
	flash_submission_collect(submission, service->context);
	service->active_at = flash_clock();
	service->running = service->finished;
	service->finished = submission;
	if (!refuse_if_failed(service, submission))
		return false;

	/* Replies are put off until the next submission has started, but not for other work. */
	if (has_other_work(service))
		flash_submission_reply(submission);
	return true;
}

static bool
submit_searches(Service *service)
{
	FlashConnection *connection;

	while ((connection = TAILQ_FIRST(&service->searches)) != NULL &&
		   flash_submission_add(service->running, &service->residents, connection))
	{
		TAILQ_REMOVE(&service->searches, connection, link);
		count_client(service, connection);
	}
	if (service->running->count > 0)
		flash_submission_start(service->running, service->context);
	flash_submission_reply(service->finished);
	return refuse_if_failed(service, service->running);
}

static bool
serve_another(Service *service)
{
	FlashConnection *connection = TAILQ_FIRST(&service->others);

	if (connection == NULL)
		return true;
	TAILQ_REMOVE(&service->others, connection, link);

	handlers[connection->message.type]->serve(&service->residents, connection);
	if (!recover(service))
		return false;
	refuse_if_unanswered(service, connection);
	return true;
}

static bool
serve_slices(Service *service)
{
	for (FlashScheduler *scheduler = service->schedulers;
		 scheduler < service->schedulers + FLASH_MESSAGE_TYPES; scheduler++)
	{
		if (TAILQ_EMPTY(&scheduler->queue))
			continue;
		flash_scheduler_advance(scheduler, &service->residents);
		service->active_at = flash_clock();
		if (!recover(service))
			return false;
	}
	return true;
}

static bool
upload(Service *service)
{
	flash_residents_upload(&service->residents);
	return recover(service);
}

/* Frees what is no longer used, and shows the parent process that the service is alive. */
static bool
tick(Service *service)
{
	int64_t now = flash_clock();

	if (now < service->tick_at)
		return true;
	service->tick_at = now + TICK / 2;

	flash_residents_sweep(&service->residents);
	if (now > service->active_at + TICK / 2)
	{
		flash_context_trim(service->context);
		flash_meter_print(&service->context->meter);
	}
	for (int type = 0; type < FLASH_MESSAGE_TYPES; type++)
		flash_scheduler_trim(&service->schedulers[type], service->context);
	if (access(service->path, F_OK) != 0)
		return report_failure(service, "find");
	return putchar('\n') != EOF;
}

void
flash_serve(FlashContext *context, const char *path)
{
	const FlashDeviceInfo *device = context->device;
	static FlashSubmission submissions[2];
	static Service service; /* which, like the context, lasts as long as the process */

	service = (Service){.context = context,
						.path = path,
						.running = &submissions[0],
						.finished = &submissions[1],
						.processors = flash_processor_count()};
	flash_residents_init(&service.residents, context);
	TAILQ_INIT(&service.searches);
	TAILQ_INIT(&service.others);
	for (int type = 0; type < FLASH_MESSAGE_TYPES; type++)
		flash_scheduler_init(&service.schedulers[type], handlers[type]);
	if (!start_listening(&service))
		return;

	printf(FLASH_LINE_READY "%d\t%s\t%s\n", device->number, device->type, device->name);
	while (poll_clients(&service) && collect_searches(&service) && serve_another(&service) &&
		   serve_slices(&service) && upload(&service) && tick(&service) &&
		   submit_searches(&service))
		;
}
