/*
 * crew.h
 *	  Parallel workers that help to fill a set of groups.
 */
#ifndef FOLD_CREW_H
#define FOLD_CREW_H

#include "access/parallel.h"
#include "utils/snapshot.h"

#include "fold/groups.h"

/* One process's part in the work. */
typedef struct Crew Crew;

typedef struct CrewJob
{
	const char *main; /* the name of the workers' function */
	int workers;
	uint32 tasks;
	List *orders; /* of nodes, for the workers */
} CrewJob;

extern bool crew_suits(const ViewPlan *plan);
extern int crew_size(const ViewPlan *plan, int64 pages);

extern Crew *crew_launch(const CrewJob *job, GroupSet *set, Snapshot snapshot);
extern int64 crew_finish(Crew *crew);

extern Crew *crew_join(dsm_segment *segment, shm_toc *toc, GroupSet **set, List **orders);
extern void crew_leave(Crew *crew);

extern bool crew_claim(Crew *crew, uint32 task);
extern int64 crew_exchange(Crew *crew, int rows);

#endif
