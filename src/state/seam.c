/*
 * seam.c
 *	  The server's memory and errors, for the arithmetic.
 */
#include "postgres.h"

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
