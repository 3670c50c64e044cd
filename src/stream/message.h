/*
 * message.h
 *	  The text of the stream's messages.
 */
#ifndef FOLD_MESSAGE_H
#define FOLD_MESSAGE_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"

#include "stream/shape.h"

#define ORDINAL_OF_BEGIN 0
#define ORDINAL_OF_COMMIT UINT64CONST(0xFFFFFFFFFFFF)

/* The transaction, or the reading of history, that a message belongs to. */
typedef struct Origin
{
	XLogRecPtr lsn;
	TransactionId xid; /* invalid for history */
	TimestampTz time;
} Origin;

/* In the order of a shape's columns. */
typedef struct StreamRow
{
	Datum *values;
	bool *nulls;
	bool *absent; /* was not logged */
} StreamRow;

typedef enum RowOp
{
	ROW_INSERT,
	ROW_UPDATE,
	ROW_DELETE,
	ROW_EXPIRE,
} RowOp;

typedef struct RowMessage
{
	RowOp op;
	const StreamRow *old; /* either may be NULL */
	const StreamRow *new;
	const bool *same; /* which columns are alike in both, if there are both */
	bool correction;
} RowMessage;

typedef enum GapReason
{
	GAP_ERROR,
	GAP_IDENTITY,
	GAP_PARTITIONS,
	GAP_REWRITE,
	GAP_REPLACED,
} GapReason;

extern StreamRow *stream_row(const Shape *shape);

extern void message_begin(StringInfo out, const Origin *origin);
extern void message_commit(StringInfo out, const Origin *origin);
extern void message_row(StringInfo out, const Origin *origin, uint64 ordinal, const Shape *shape,
						const RowMessage *row);
extern void message_truncate(StringInfo out, const Origin *origin, uint64 ordinal,
							 const Target *target);
extern void message_event(StringInfo out, const Origin *origin, uint64 ordinal,
						  const Target *target, const char *op);
extern void message_gap(StringInfo out, const Origin *origin, uint64 ordinal, const Target *target,
						GapReason reason, const char *detail);
extern char *message_describe(const Shape *shape);

#endif
