/*
 * schedule.h
 *	  When to fold which of a database's sources.
 */
#ifndef FOLD_SCHEDULE_H
#define FOLD_SCHEDULE_H

#include "datatype/timestamp.h"

typedef struct Outlook
{
	TimestampTz next_due; /* DT_NOEND if no work is known of */
	int64 tick;			  /* how soon to look again, should a commit have come */
	bool progress;		  /* has something just been folded or built? */
	bool expecting;		  /* may work appear without our being told? */
	bool has_sources;
} Outlook;

extern Outlook schedule_run(int hurry_log);
extern void schedule_wind_down(void);

#endif
