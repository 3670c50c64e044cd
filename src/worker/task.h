/*
 * task.h
 *	  Carrying out a pass or a chore, and learning from it.
 */
#ifndef FOLD_TASK_H
#define FOLD_TASK_H

#include "catalog/roster.h"
#include "worker/ledger.h"
#include "worker/survey.h"

/* A task, with what the last survey found. */
typedef struct Job
{
	Task task;
	Family family;
	Survey survey;
	bool ready;				/* false if it could not be surveyed, or has been taken since */
	TimestampTz not_before; /* even if a seat is going spare */
} Job;

/* "work" returns false if it met a lock. */
extern bool task_transact(bool (*work)(Job *job, void *arg), Job *job, void *arg, Record *record);
extern bool task_run(Job *job);
extern void task_wind_down(Job *job);

#endif
