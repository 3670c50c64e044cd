/*
 * fuzz.h
 *	  What the fuzzer's files share.
 */
#ifndef FOLD_FUZZ_H
#define FOLD_FUZZ_H

#include <setjmp.h>

#include "types/type.h"

/* Where the server would raise an error, its stand-in jumps here with one of these. */
extern jmp_buf on_error;

typedef enum Failure
{
	FAILURE_NONE,
	FAILURE_ENCODING,
	FAILURE_IMPOSSIBLE,
	FAILURE_CANNOT_MERGE,
} Failure;

extern void free_all_memory(void);

/* The states of PostgreSQL's own aggregates that need no server, and then NULL. */
extern const StateType *const builtin_types[];

#endif
