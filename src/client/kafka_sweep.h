/*
 * kafka_sweep.h
 *	  Deleting all of a relation's rows from a topic.
 */
#ifndef FOLD_CLIENT_KAFKA_SWEEP_H
#define FOLD_CLIENT_KAFKA_SWEEP_H

#include "client/kafka_producer.h"

typedef struct Sweep Sweep;

extern Sweep *sweep_start(Producer *producer, const char *topic, int partitions, const Bell *bell);
extern bool sweep_continue(Sweep *self, Record tombstone);
extern void sweep_end(Sweep *self);

#endif
