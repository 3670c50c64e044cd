/*
 * events.h
 *	  Signals, the clock, and waiting for several things at once.
 */
#ifndef FOLD_CLIENT_EVENTS_H
#define FOLD_CLIENT_EVENTS_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

/* On a clock that never jumps. */
typedef int64_t Milliseconds;

#define NEVER INT64_MAX

/* A pipe by which a signal handler or a thread ends a wait. */
typedef struct Bell
{
	int heard;
	int rung;
} Bell;

extern Bell bell_create(void);
extern void bell_ring(const Bell *bell);
extern bool bell_answer(const Bell *bell);
extern void bell_await(const Bell *bell);

extern Milliseconds clock_now(void);

extern void events_catch_signals(void);
extern void events_forget_signals(void);
extern bool stop_requested(void);
extern bool stop_is_overdue(void);
extern void events_wait(int first, int second, int third, Milliseconds until);
extern bool stdout_is_deserted(void);
extern _Noreturn void exit_on_broken_pipe(void);

#define READABLE(fd) ((struct pollfd){(fd), POLLIN})

#endif
