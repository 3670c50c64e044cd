/*
 * schedule.h
 *	  When to fold which of a database's families.
 */
#ifndef FOLD_SCHEDULE_H
#define FOLD_SCHEDULE_H

#include "worker/task.h"

#define MAX_TICK (USECS_PER_SEC / 4)

typedef struct Agenda
{
	List *jobs;
	TimestampTz made_at; /* when the survey began */
	TimestampTz fresh_until;
	TimestampTz look_at; /* when to survey again, even if no job is due */
	int64 tick;			 /* how soon to look again, should a commit have come */
	bool expecting;		 /* may work appear without our being told? */
} Agenda;

extern void schedule_survey(Agenda *agenda, const News *news);
extern Job *schedule_choose(const Agenda *agenda, TimestampTz horizon, int64 least_rank);
extern bool schedule_has_others(const Agenda *agenda, const Job *job);
extern Urgency schedule_next(const Agenda *agenda, TimestampTz after);

#endif
