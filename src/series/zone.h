/*
 * zone.h
 *	  Buckets whose edges are on the wall clock of a time zone.
 */
#ifndef FOLD_ZONE_H
#define FOLD_ZONE_H

#include "datatype/timestamp.h"
#include "pgtime.h"

#include "series/ruler.h"

/* Instants passed to these are finite. */
extern Timestamp zone_wall_time(const pg_tz *zone, TimestampTz instant);
extern TimestampTz zone_next_change(const pg_tz *zone, TimestampTz instant);
extern BucketSpan zone_span(const pg_tz *zone, const Ruler *ruler, TimestampTz instant);

#endif
