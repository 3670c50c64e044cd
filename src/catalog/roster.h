/*
 * roster.h
 *	  The table in shared memory where sessions, workers and the timer meet.
 */
#ifndef FOLD_ROSTER_H
#define FOLD_ROSTER_H

#include "datatype/timestamp.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

#define ROSTER_DATABASES 128
#define ROSTER_SEATS 64

/* Below and above any priority that a view can have. */
#define RANK_LEAST PG_INT64_MIN
#define RANK_UNKNOWN PG_INT64_MAX

/* Work of a higher rank goes first, and then that which was due earlier. */
typedef struct Urgency
{
	int64 rank;
	TimestampTz due;
} Urgency;

/* A pass over a family, or one of its chores. */
typedef struct Task
{
	int log;  /* the family's first */
	int view; /* 0 for a pass; see worker/survey.h */
	Urgency urgency;
} Task;

/* What a database's watcher has been told since it last asked. */
typedef struct News
{
	bool work;
	TimestampTz since; /* of the first commit among it, or zero */
	int hurry_log;	   /* somebody is waiting for this log to be folded */
} News;

typedef struct Process
{
	Latch *latch;			/* NULL unless it is running */
	TimestampTz started_at; /* nonzero while it is starting */
} Process;

typedef enum Activity
{
	SEAT_IDLE,
	SEAT_QUEUED, /* its task has to wait for others to end */
	SEAT_BUSY,
} Activity;

typedef struct Seat
{
	Process process;
	struct Database *database;
	Activity activity;
	Task task;
	int64 rows_read; /* by a build, so far */
} Seat;

typedef struct Database
{
	Oid oid;
	Seat *watcher; /* the worker that takes its news */
	News news;
	Urgency wanted; /* when it will need a watcher; "due" is zero for never */
	bool settled;	/* the last worker left with nothing to do until then */

	/* As of the last survey, if there has been one. */
	TimestampTz surveyed_at;
	int64 top_rank;
	int64 patience; /* how long a commit can wait for a worker */
} Database;

typedef struct Roster
{
	LWLock lock;
	Process timer;
	TimestampTz refused_at; /* when the server last had no slot for a worker */
	Seat seats[ROSTER_SEATS];
	Database databases[ROSTER_DATABASES];
} Roster;

extern Roster *roster;
extern Seat *my_seat; /* in a worker */
extern int fold_max_workers;
extern bool timer_is_permanent;

extern void roster_init(void);
extern TimestampTz roster_lock(LWLockMode mode);
extern void roster_unlock(void);
extern bool roster_start_timer(void);
extern int64 roster_rows_read(int view);
extern bool urgency_precedes(Urgency a, Urgency b, TimestampTz now);

/* These need the lock. */
extern bool process_is_present(const Process *process, TimestampTz now);
extern Database *roster_find(Oid oid);
extern Database *roster_enter(Oid oid, TimestampTz now);
extern int roster_count(const Database *database, TimestampTz now);
extern Seat *roster_free_seat(TimestampTz now);
extern Database *roster_neediest(TimestampTz now);
extern void roster_want(Database *database, Urgency urgency);
extern bool roster_summon(Database *database, TimestampTz now);
extern void roster_fill(TimestampTz now);

#endif
