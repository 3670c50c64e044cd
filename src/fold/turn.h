/*
 * turn.h
 *	  One view's part in a pass.
 */
#ifndef FOLD_TURN_H
#define FOLD_TURN_H

#include "catalog/trust.h"
#include "fold/changes.h"
#include "fold/pass.h"
#include "fold/store.h"

typedef struct Turn
{
	Pass *pass;
	int id;
	bool refreshing; /* is it the refreshed view, or below that? */
	List *lowers;	 /* the Turns of the views that it reads, which have been taken */
	bool has_uppers;
	Changes changes; /* the caller sets the snapshot and the logs */

	const View *view; /* NULL if it could not be opened */
	Trust trust;
	SpanSet trusted;
	SpanSet buildable; /* as far as the views below are concerned */
	ViewStatus status;
	Outlets outlets;
	Store *store;	 /* while changes are being folded */
	int64 step_time; /* 0 if a build is to be whole */
	bool folded;
	bool built;
	bool touched; /* is the status to be written? */

	/* For the views above: the changes of its rows, and the buckets that have had no others. */
	ViewChanges *passed_on;
	SpanSet followed;
} Turn;

extern void turn_take(Turn *turn);
extern void turn_record(Turn *turn);

/* The parts of a turn that a build aside needs.  Most return their error, if any. */
extern SpanSet turn_unbuilt(const Turn *turn);
extern ErrorData *turn_open(Turn *turn);
extern ErrorData *turn_build(Turn *turn, int64 step_time);
extern ErrorData *turn_follow(Turn *turn, const Trust *trust);

#endif
