/*
 * bounds.h
 *	  What a source's partitions and indexes say about ranges of a column.
 */
#ifndef FOLD_BOUNDS_H
#define FOLD_BOUNDS_H

#include "storage/lockdefs.h"

#include "catalog/trust.h"
#include "query/input.h"
#include "query/timeline.h"

extern Oid partition_parent(Oid table);
extern List *partitions_logs_fed_by(Oid table);
extern List *table_leaves(Oid table, LOCKMODE lockmode);
extern bool table_has_no_pages(Oid table);
extern List *source_leaves_of(const Source *table, const Timeline *timeline, SpanSet buckets);
extern List *partition_bounds(Oid source, Oid partition);
extern bool source_is_indexed(Oid source, AttrNumber column);
extern int64 source_partition_start(Oid source, AttrNumber column, int64 value);

#endif
