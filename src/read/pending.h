/*
 * pending.h
 *	  What a view's store lacks, in one query's snapshot.
 */
#ifndef FOLD_PENDING_H
#define FOLD_PENDING_H

#include "lib/ilist.h"
#include "nodes/execnodes.h"

#include "fold/groups.h"
#include "query/cache.h"

typedef struct Pending
{
	const View *view;
	EState *estate;
	bool plain;	  /* for a query of the source, to which fold.read does not apply */
	int64 handle; /* by which fold.clean finds it */

	/* Valid after pending_compute. */
	SpanSet trusted;
	GroupSet *groups;		 /* NULL if there are none to compute */
	Span superseded;		 /* all stored groups of these buckets are among them */
	List *source_conditions; /* for any query of the source */

	List *tables; /* held open */
	bool computed;
	int scans;
	dlist_node node;
	MemoryContextCallback unlink;
} Pending;

extern void pending_init(void);
extern Pending *pending_attach(int view, EState *estate, bool plain);
extern Pending *pending_find(int64 handle);
extern void pending_compute(Pending *pending);
extern void pending_detach(Pending *pending);

#endif
