/*
 * lsn.h
 *	  Positions in the write-ahead log, and in the stream.
 */
#ifndef FOLD_CLIENT_LSN_H
#define FOLD_CLIENT_LSN_H

#include <inttypes.h>
#include <stdlib.h>

/* Zero is no position. */
typedef uint64_t Lsn;

#define LSN_FORMAT "%X/%X"
#define LSN_ARGS(lsn) (unsigned) ((lsn) >> 32), (unsigned) (lsn)

/* A message's "pos" is its transaction's LSN and a number, and sorts as text. */
#define POS_FORMAT "%016" PRIX64 "-%012X"
#define POS_LENGTH 29

static inline Lsn
lsn_parse(const char *text)
{
	char *slash;
	Lsn high = strtoul(text, &slash, 16);

	return *slash == '/' ? high << 32 | strtoul(slash + 1, NULL, 16) : 0;
}

static inline Lsn
lsn_of_pos(const char *pos)
{
	return strtoull(pos, NULL, 16);
}

#endif
