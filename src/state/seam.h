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

/* For loops whose length depends on the data.  It does not return if the query is cancelled. */
extern void seam_check_interrupts(void);

/* An encoded state is invalid at byte "offset".  The problem is a sentence. */
extern void seam_invalid_encoding(size_t offset, const char *problem) __attribute__((noreturn));

/* A state that is being finished cannot be that of any set of rows. */
extern void seam_impossible_state(void) __attribute__((noreturn));

/* Two states cannot be merged, because the named parameter is a in one and b in the other. */
extern void seam_parameters_differ(const char *parameter, double a, double b)
	__attribute__((noreturn));

/* Nor can they if their values of some kind, named in the plural, are of different types. */
extern void seam_types_differ(const char *values, const char *a, const char *b)
	__attribute__((noreturn));

/* A state would have more distinct values than it can hold. */
extern void seam_too_many_values(int limit) __attribute__((noreturn));

/* An ordered state would have more rows than it can keep apart. */
extern void seam_too_many_points(int limit) __attribute__((noreturn));

/* A count no longer fits 64 bits. */
extern void seam_too_many_rows(void) __attribute__((noreturn));

/* count + sign * other.  Rows cannot make that overflow, but a state merged with itself can. */
static inline int64
count_add(int64 count, int64 other, int sign)
{
	int128 sum = (int128) count + (int128) sign * other;

	if (unlikely(sum != (int64) sum))
		seam_too_many_rows();
	return (int64) sum;
}

#endif
