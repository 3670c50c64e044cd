/*
 * target.h
 *	  The views and tables that a subscriber names.
 */
#ifndef FOLD_TARGET_H
#define FOLD_TARGET_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "query/timeline.h"
#include "stream/options.h"

/* All is as it was when the stream started. */
typedef struct Target
{
	const StreamOptions *options;
	bool is_view;
	Oid relid; /* invalid if it did not exist */
	Oid rows;  /* see target_rows */
	char *schema;
	char *name;
	char *label;		/* qualified and quoted */
	List *column_names; /* by attribute number, with NULL for a dropped one */

	/* Parts of messages, as JSON. */
	char *field; /* ,"view":"public.hourly" */
	int field_length;
	char *source;	   /* the start of Debezium's */
	char *description; /* the last one sent */
} Target;

extern List *targets_resolve(const StreamOptions *options);
extern Oid target_named(const Target *target, Snapshot snapshot);
extern Oid target_subject(const Target *target, Snapshot snapshot);
extern Oid target_rows(const Target *target, Oid subject);
extern char *target_column_name(const Target *target, Oid subject, Form_pg_attribute attribute);
extern const Timeline *target_bucket(const Target *target);

#endif
