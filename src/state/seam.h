/*
 * seam.h
 *	  All that the arithmetic needs from the server.
 *
 * The files of the arithmetic include c.h, not postgres.h, and reach memory and errors only through
 * here.  A program that supplies these functions can run them with no server.
 */
#ifndef FOLD_SEAM_H
#define FOLD_SEAM_H

#ifndef HAVE_INT128
#error "pg_fold needs a compiler with 128-bit integers"
#endif

/* Where a state keeps what does not fit inside it.  In the server, a MemoryContext. */
typedef struct MemoryContextData *Arena;

/* These do not fail, and do not clear the memory.  Temporary memory need not be freed. */
extern void *seam_alloc(Arena arena, size_t size);
extern void *seam_alloc_temporary(size_t size);
extern void seam_free(void *pointer);

/* An encoded state is invalid at byte "offset".  The problem is a sentence. */
extern void seam_invalid_encoding(size_t offset, const char *problem) __attribute__((noreturn));

/* A state that is being finished cannot be that of any set of rows. */
extern void seam_impossible_state(void) __attribute__((noreturn));

#endif
