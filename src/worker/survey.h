/*
 * survey.h
 *	  How much work a family has waiting, and since when.
 */
#ifndef FOLD_SURVEY_H
#define FOLD_SURVEY_H

#include "datatype/timestamp.h"

#include "catalog/family.h"

typedef struct Survey
{
	int64 max_lag;			   /* the least among its views */
	int32 priority;			   /* the greatest */
	TimestampTz pending_since; /* DT_NOEND if nothing is to be folded */
	TimestampTz build_at;	   /* DT_NOEND if nothing is to be built or retired */
	TimestampTz close_at;	   /* DT_NOEND if nothing is to be closed */
} Survey;

extern bool survey_family(const Family *family, Survey *survey);
extern bool survey_prepared_transactions(void);

#endif
