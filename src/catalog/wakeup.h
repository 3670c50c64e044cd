/*
 * wakeup.h
 *	  Telling a database's worker that there is work, and starting it.
 */
#ifndef FOLD_WAKEUP_H
#define FOLD_WAKEUP_H

#include "datatype/timestamp.h"

/* What the worker has been told since it last asked. */
typedef struct WakeupNews
{
	bool work;
	int hurry_log; /* somebody is waiting for this log to be folded */
} WakeupNews;

extern void wakeup_init(void);

/* For sessions. */
extern void wakeup_at_commit(bool at_once);
extern void wakeup_if_absent(void);
extern void wakeup_on_first_use(void);
extern void wakeup_hurry(int log);

/* For the worker. */
extern bool wakeup_worker_arrive(Oid database);
extern WakeupNews wakeup_worker_news(void);
extern bool wakeup_worker_leave(TimestampTz return_at, bool regardless);

/* For the timer. */
extern bool wakeup_timer_arrive(void);
extern bool wakeup_timer_visit(Oid oid);
extern TimestampTz wakeup_timer_ring(void);

#endif
