/*
 * survey.h
 *	  How much work a family has waiting, and since when.
 */
#ifndef FOLD_SURVEY_H
#define FOLD_SURVEY_H

#include "datatype/timestamp.h"

#include "catalog/family.h"

/* In place of a view, for applying the retention policies of a family's tables. */
#define TASK_RETIRE (-1)

/* What is done outside the passes: a build of a view, or retiring. */
typedef struct Chore
{
	int view;
	TimestampTz at;
} Chore;

typedef struct Survey
{
	int64 max_lag;			   /* the least among its views */
	int32 priority;			   /* the greatest */
	TimestampTz pending_since; /* DT_NOEND if nothing is to be folded */
	TimestampTz build_at;	   /* DT_NOEND if nothing is to be built within a pass */
	TimestampTz close_at;	   /* DT_NOEND if nothing is to be closed */
	List *chores;
	List *changed_logs; /* even if the family is paused */
} Survey;

extern bool survey_family(const Family *family, Survey *survey);
extern bool survey_prepared_transactions(void);

#endif
