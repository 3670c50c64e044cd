/*
 * attempt.h
 *	  Giving up on work from any depth, as the server does on an error.
 *
 * Whatever must be released afterwards belongs to a structure that outlives the attempt.
 */
#ifndef FOLD_CLIENT_ATTEMPT_H
#define FOLD_CLIENT_ATTEMPT_H

#include "client/events.h"
#include "client/log.h"

typedef enum Outcome
{
	OUTCOME_DONE,
	OUTCOME_INTERRUPTED,  /* by a signal */
	OUTCOME_FAILED,		  /* for good, and the error has been reported */
	OUTCOME_DISCONNECTED, /* or not connected; attempt_trouble() says why */
	OUTCOME_AGAIN,		  /* is to be tried afresh at once */
} Outcome;

extern Outcome attempt(void (*work)(void *arg), void *arg);
extern _Noreturn void attempt_abandon(Outcome outcome);
extern _Noreturn void attempt_disconnected(const char *format, ...) PRINTF_LIKE(1);
extern const char *attempt_trouble(void);
extern void attempt_check_signals(void);
extern void attempt_sleep(Milliseconds time);

/* Pauses between reconnections.  All zeroes is a fresh one. */
typedef struct Backoff
{
	Milliseconds pause;
	char *reported;
} Backoff;

extern Milliseconds backoff_next(Backoff *backoff);
extern void backoff_reset(Backoff *backoff);

#endif
