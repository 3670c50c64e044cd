/*
 * attempt.c
 *	  Giving up on work from any depth, and trying again.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "client/attempt.h"
#include "client/buffer.h"

#define FIRST_PAUSE 100
#define LONGEST_PAUSE 5000

static jmp_buf *innermost;
static Outcome abandoned_with;
static char trouble[2048];

Outcome
attempt(void (*work)(void *arg), void *arg)
{
	jmp_buf *outer = innermost;
	jmp_buf here;

	if (setjmp(here) == 0)
	{
		innermost = &here;
		work(arg);
		abandoned_with = OUTCOME_DONE;
	}
	innermost = outer;
	return abandoned_with;
}

void
attempt_abandon(Outcome outcome)
{
	abandoned_with = outcome;
	longjmp(*innermost, 1);
}

void
attempt_disconnected(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): it has just been started */
	vsnprintf(trouble, sizeof(trouble), format, arguments);
	va_end(arguments);
	attempt_abandon(OUTCOME_DISCONNECTED);
}

const char *
attempt_trouble(void)
{
	return trouble;
}

void
attempt_check_signals(void)
{
	if (stop_requested())
		attempt_abandon(OUTCOME_INTERRUPTED);
}

void
attempt_sleep(Milliseconds time)
{
	for (Milliseconds until = clock_now() + time; clock_now() < until;)
	{
		attempt_check_signals();
		events_wait(-1, -1, -1, until);
	}
}

/* Report the trouble unless it is the same as before, and return when to try again. */
Milliseconds
backoff_next(Backoff *backoff)
{
	if (backoff->reported == NULL || strcmp(backoff->reported, trouble) != 0)
		log_warning("%s", trouble);
	if (backoff->reported == NULL)
		log_info("reconnecting");
	free(backoff->reported);
	backoff->reported = copy_string(trouble);

	backoff->pause = backoff->pause == 0 ? FIRST_PAUSE : backoff->pause * 3 / 2;
	if (backoff->pause > LONGEST_PAUSE)
		backoff->pause = LONGEST_PAUSE;
	return clock_now() + backoff->pause;
}

void
backoff_reset(Backoff *backoff)
{
	if (backoff->reported != NULL)
		log_info("reconnected");
	free(backoff->reported);
	*backoff = (Backoff){0};
}
