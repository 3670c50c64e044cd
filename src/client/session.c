/*
 * session.c
 *	  What the commands share: staying connected, and cleaning up.
 */
#include "client/session.h"
#include "client/diagnose.h"
#include "client/query_view.h"

static Session the_session;

static void
disconnect(Session *session)
{
	connection_close(&session->replication);
	connection_close(&session->control);
}

static void
sweep(void *control)
{
	connection_open(control);
	query_views_sweep(control);
}

static void
clean_up(void)
{
	Session *session = &the_session;

	disconnect(session);
	events_forget_signals();
	if (session->sweep && attempt(sweep, &session->control) == OUTCOME_DISCONNECTED)
	{
		log_warning("could not drop the view made for --query: %s", attempt_trouble());
		log_hint("The next run with --query will drop it.");
	}
	disconnect(session);
}

/* There is only one. */
Session *
session_create(const Options *options)
{
	the_session = (Session){options, {options}, {options, .replication = true}, NEVER};
	atexit(clean_up);
	return &the_session;
}

void
session_established(Session *session)
{
	session->established = true;
	backoff_reset(&session->backoff);
}

/* Attempt the work until it ends by other means than a lost connection. */
Outcome
session_run(Session *session, void (*work)(void *arg), void *arg)
{
	for (;;)
	{
		Outcome outcome = attempt(work, arg);
		Milliseconds until = 0;

		if (outcome == OUTCOME_DISCONNECTED && session->established && !session->options->no_loop &&
			clock_now() < session->deadline)
			until = backoff_next(&session->backoff);
		else if (outcome != OUTCOME_AGAIN)
			return outcome;

		disconnect(session);
		while (clock_now() < until && !stop_requested())
			events_wait(-1, -1, -1, until);
		if (stop_requested())
			return OUTCOME_INTERRUPTED;
	}
}

/* A signal is the usual way to stop. */
void
session_exit_unless_done(Outcome outcome)
{
	if (outcome == OUTCOME_DISCONNECTED)
	{
		log_error("%s", attempt_trouble());
		diagnose_host_rules(attempt_trouble());
		exit(EXIT_NO_CONNECTION);
	}
	if (outcome == OUTCOME_FAILED)
		exit(EXIT_FAILURE);
}
