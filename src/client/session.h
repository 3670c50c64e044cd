/*
 * session.h
 *	  What the commands share: staying connected, and cleaning up.
 */
#ifndef FOLD_CLIENT_SESSION_H
#define FOLD_CLIENT_SESSION_H

#include "client/connection.h"

typedef struct Session
{
	const Options *options;
	Connection control;
	Connection replication;
	Milliseconds deadline; /* for reconnecting */
	bool established;	   /* has worked once, so trouble may be passing */
	bool sweep;			   /* views made for --query, at exit */
	Backoff backoff;
} Session;

extern Session *session_create(const Options *options);
extern void session_established(Session *session);
extern Outcome session_run(Session *session, void (*work)(void *arg), void *arg);
extern void session_exit_unless_done(Outcome outcome);

#endif
