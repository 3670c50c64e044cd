/*
 * events.c
 *	  Signals, the clock, and waiting for several things at once.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "client/buffer.h"
#include "client/events.h"

#define SAME_SIGNAL_TIME 500
#define STOPPING_TIME 3000

static Bell signal_bell = {-1, -1};
static _Atomic Milliseconds signalled_at = NEVER;
static atomic_bool signal_pending;

Bell
bell_create(void)
{
	int ends[2];

	if (pipe(ends) != 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) != 0 ||
		fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0)
		fatal("could not create a pipe: %s", strerror(errno));
	return (Bell){ends[0], ends[1]};
}

/* What was stored before ringing is seen by the thread that answers. */
void
bell_ring(const Bell *bell)
{
	int saved = errno;

	atomic_thread_fence(memory_order_release);
	/* A full pipe is ringing already. */
	while (write(bell->rung, "", 1) < 0 && errno == EINTR)
		;
	errno = saved;
}

/* Silence the bell, and say whether it was ringing. */
bool
bell_answer(const Bell *bell)
{
	char rings[256];
	bool ringing = read(bell->heard, rings, sizeof(rings)) > 0;

	atomic_thread_fence(memory_order_acquire);
	return ringing;
}

void
bell_await(const Bell *bell)
{
	while (!bell_answer(bell))
		poll(&READABLE(bell->heard), 1, -1);
}

Milliseconds
clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (Milliseconds) now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A second signal ends us on the spot, unless it is the first again by way of a process group. */
static void
handle_signal(int number)
{
	if (number != SIGWINCH)
	{
		if (signalled_at == NEVER)
		{
			signalled_at = clock_now();
			signal_pending = true;
		}
		else if (clock_now() - signalled_at > SAME_SIGNAL_TIME)
		{
			signal(number, SIG_DFL);
			raise(number);
		}
	}
	bell_ring(&signal_bell);
}

void
events_catch_signals(void)
{
	static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGWINCH};
	struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART};
	struct sigaction hangup;

	signal_bell = bell_create();
	sigaction(SIGHUP, NULL, &hangup);
	for (size_t i = 0; i < lengthof(numbers); i++)
		if (numbers[i] != SIGHUP || hangup.sa_handler != SIG_IGN) /* as under nohup */
			sigaction(numbers[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
}

/* So that cleaning up after a signal is not itself interrupted by it. */
void
events_forget_signals(void)
{
	signal_pending = false;
}

bool
stop_requested(void)
{
	return signal_pending;
}

/* The time for finishing a transaction, and for delivering it, has run out. */
bool
stop_is_overdue(void)
{
	return signal_pending && clock_now() - signalled_at > STOPPING_TIME;
}

/* Wait for input on any descriptor that is not -1, a signal, or the time. */
void
events_wait(int first, int second, int third, Milliseconds until)
{
	struct pollfd awaited[] = {READABLE(signal_bell.heard), READABLE(first), READABLE(second),
							   READABLE(third)};
	Milliseconds left = until - clock_now();

	if (poll(awaited, lengthof(awaited),
			 left < 0		  ? 0
			 : left > INT_MAX ? INT_MAX
							  : (int) left) < 0 &&
		errno != EINTR)
		fatal("could not wait for events: %s", strerror(errno));
	if (awaited[0].revents != 0)
		bell_answer(&signal_bell);
}

/* With nothing more to write, only this tells that "| head" has had enough. */
bool
stdout_is_deserted(void)
{
	struct pollfd output = {STDOUT_FILENO, 0};

	return poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0;
}

/* Clean up, but otherwise end as if by SIGPIPE: "| head" is no error to report. */
void
exit_on_broken_pipe(void)
{
	exit(128 + SIGPIPE);
}
