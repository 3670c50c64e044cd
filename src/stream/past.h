/*
 * past.h
 *	  Reading the catalogs in a given snapshot, or in the usual one if that is NULL.
 */
#ifndef FOLD_PAST_H
#define FOLD_PAST_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

typedef struct PastRelation
{
	Oid relid;
	Oid schema;
	NameData name;
	char kind;
	bool logged;
} PastRelation;

extern Snapshot past_before_transaction(void);
extern PastRelation *past_relation(Oid relid, Snapshot snapshot);
extern PastRelation *past_relation_named(const char *schema, const char *name, Snapshot snapshot);
extern List *past_leaves(Oid relid, Snapshot snapshot);
extern List *past_attributes(Oid relid, Snapshot snapshot);

#endif
