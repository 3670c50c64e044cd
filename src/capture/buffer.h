/*
 * buffer.h
 *	  Captured rows on their way to a log.
 */
#ifndef FOLD_BUFFER_H
#define FOLD_BUFFER_H

#include "utils/snapshot.h"

#include "capture/batch.h"

/* One statement's rows of one sign.  Fill in the first four members, and zero the rest. */
typedef struct RowStream
{
	int log;
	int sign;
	int nfields;
	BatchField *fields;

	/* Its buffer, which can be written out and freed between any two rows. */
	struct RowBuffer *buffer;
	uint64 serial;
	uint64 epoch;
} RowStream;

extern void buffer_init(void);
extern void buffer_add_row(RowStream *stream, const NullableDatum *row);
extern void buffer_flush(void);
extern bool buffer_hides_rows(int log, Snapshot snapshot);

#endif
