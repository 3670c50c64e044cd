/*
 * published.h
 *	  Which table a view is published in, and whether that is in step with the store.
 */
#ifndef FOLD_PUBLISHED_H
#define FOLD_PUBLISHED_H

#include "catalog/pg_subscription_rel.h"
#include "utils/relcache.h"

#include "catalog/status.h"
#include "query/plan.h"

typedef struct PublishedState
{
	bool seeded;  /* has the table been made equal to the store since that was last emptied? */
	bool strayed; /* has somebody else written to the table since? */

	/* As in ViewStatus. */
	int64 failures;
	int64 failed_at;
	int64 failed_after;
	char *last_error;
} PublishedState;

extern void published_link(int view, const ViewPlan *plan, Oid table, List *places);
extern void published_unlink(int view);
extern Oid published_table(int view);
extern List *published_columns(int view);
extern int published_view(Oid table);
extern char published_subscription_state(Oid table);
extern List *published_identity(const ViewPlan *plan, const List *columns);
extern Relation published_open_index(int view, const ViewPlan *plan, Relation table);

extern PublishedState published_read(int view, Snapshot snapshot);
extern void published_write(int view, Snapshot snapshot, const PublishedState *state);
extern void published_note_stray(int view);
extern TimestampTz published_repair_time(const PublishedState *state, bool built);

/* A subscription that writes to the table has it to itself, or each row would come twice. */
static inline bool
published_is_subscribed(Oid table)
{
	return published_subscription_state(table) != SUBREL_STATE_UNKNOWN;
}

static inline bool
published_is_in_step(const PublishedState *state)
{
	return state->seeded && !state->strayed && state->last_error == NULL;
}

#endif
