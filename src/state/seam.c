/*
 * seam.c
 *	  The server's memory and errors, for the arithmetic.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "miscadmin.h"

#include "state/seam.h"

void *
seam_alloc(Arena arena, size_t size)
{
	return MemoryContextAlloc(arena, size);
}

void *
seam_alloc_temporary(size_t size)
{
	return palloc(size);
}

void
seam_free(void *pointer)
{
	pfree(pointer);
}

void
seam_check_interrupts(void)
{
	CHECK_FOR_INTERRUPTS();
}

void
seam_invalid_encoding(size_t offset, const char *problem)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
					errmsg("invalid aggregate state at byte %zu", offset), errdetail("%s", problem),
					errhint("Compute the state again from its rows.")));
}

void
seam_impossible_state(void)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_EXCEPTION), errmsg("aggregate state describes no set of rows"),
			 errdetail("It is damaged, or rows were removed from it that were never added."),
			 errhint("Compute the state again from its rows.")));
}

void
seam_parameters_differ(const char *parameter, double a, double b)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot merge states with %s %s and %s", parameter,
						   double_to_shortest_decimal(a), double_to_shortest_decimal(b)),
					errhint("Build both states with the same parameters.")));
}

void
seam_types_differ(const char *values, const char *a, const char *b)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cannot merge states with %s of type %s and %s", values, a, b),
					errhint("Build both states with %s of the same type.", values)));
}

void
seam_too_many_values(int limit)
{
	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("aggregate state has more than %d distinct values", limit),
					errhint("Round the values, or use fold.quantile_sketch.")));
}

void
seam_too_many_points(int limit)
{
	ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
					errmsg("aggregate cannot put more than %d rows of a group in order", limit),
					errhint("Group by a time bucket, and merge the buckets with fold.merge.")));
}

void
seam_too_many_rows(void)
{
	ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
					errmsg("aggregate state has too many rows"),
					errdetail("A count is out of range for type bigint."),
					errhint("Check that no state is merged more than once.")));
}
