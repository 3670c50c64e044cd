/*
 * pipeline.h
 *	  Batches of changed rows in, changes of groups out.
 */
#ifndef FOLD_PIPELINE_H
#define FOLD_PIPELINE_H

#include "fold/groups.h"

/* Some columns of the input's row, for the caller to fill. */
typedef struct InputBatch
{
	TupleDesc desc;
	int ncolumns;
	Form_pg_attribute *attributes;
	Column **columns;
	MemoryContext memory; /* for their values, once there is a pipeline */
} InputBatch;

typedef struct Pipeline Pipeline;

extern InputBatch *input_batch_create(const ViewPlan *plan);
extern List *input_batch_fields(const ViewPlan *plan);

extern Pipeline *pipeline_create(GroupSet *set, InputBatch *batch);
extern void pipeline_run(Pipeline *pipeline, int rows, int sign);
extern void pipeline_end(Pipeline *pipeline);

#endif
