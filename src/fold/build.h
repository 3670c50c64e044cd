/*
 * build.h
 *	  Filling untrusted buckets of the store from the source.
 */
#ifndef FOLD_BUILD_H
#define FOLD_BUILD_H

#include "catalog/status.h"
#include "fold/store.h"
#include "query/cache.h"
#include "query/obstacle.h"

extern bool build_obstacle(const View *view, Obstacle *obstacle);
extern SpanSet build_view(const View *view, Snapshot snapshot, SpanSet trusted, SpanSet wanted,
						  int64 step_time, Outlets *outlets, ViewStatus *status);

#endif
