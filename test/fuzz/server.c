/*
 * server.c
 *	  A stand-in for the server: state/seam.h and types/description.h.
 */
#include "c.h"

#include "fuzz.h"

/* Each allocation is malloc()'s own, so that the sanitizer sees overruns and use after free. */
typedef struct Chunk
{
	struct Chunk *previous;
	struct Chunk *next;
} Chunk;

static Chunk chunks = {&chunks, &chunks};

jmp_buf on_error;

void *
seam_alloc_temporary(size_t size)
{
	Chunk *chunk = malloc(sizeof(Chunk) + size);

	if (chunk == NULL)
		abort();
	*chunk = (Chunk){&chunks, chunks.next};
	chunks.next->previous = chunk;
	chunks.next = chunk;
	return chunk + 1;
}

void *
seam_alloc(Arena arena, size_t size)
{
	return seam_alloc_temporary(size);
}

void
seam_free(void *pointer)
{
	Chunk *chunk = (Chunk *) pointer - 1;

	chunk->previous->next = chunk->next;
	chunk->next->previous = chunk->previous;
	free(chunk);
}

void
free_all_memory(void)
{
	while (chunks.next != &chunks)
		seam_free(chunks.next + 1);
}

/* c.h sends snprintf() to the server's own. */
#undef vsnprintf

int
pg_snprintf(char *str, size_t count, const char *fmt, ...)
{
	va_list args;
	int length;

	va_start(args, fmt);
	length = vsnprintf(str, count, fmt, args);
	va_end(args);
	return length;
}

/* clang-format off */
void seam_check_interrupts(void) {}

#define FAIL(failure) { longjmp(on_error, failure); }

void seam_invalid_encoding(size_t offset, const char *problem) FAIL(FAILURE_ENCODING)
void seam_impossible_state(void) FAIL(FAILURE_IMPOSSIBLE)
void seam_parameters_differ(const char *parameter, double a, double b) FAIL(FAILURE_CANNOT_MERGE)
void seam_types_differ(const char *values, const char *a, const char *b) FAIL(FAILURE_CANNOT_MERGE)
void seam_too_many_values(int limit) FAIL(FAILURE_CANNOT_MERGE)
void seam_too_many_points(int limit) FAIL(FAILURE_CANNOT_MERGE)
void seam_too_many_rows(void) FAIL(FAILURE_CANNOT_MERGE)

/* Only the computing of a description is of interest. */
void describe_null(Description *description, const char *key) {}
void describe_integer(Description *description, const char *key, int64 value) {}
void describe_string(Description *description, const char *key, const char *value) {}
void describe_number(Description *description, const char *key, const char *digits) {}
void describe_float(Description *description, const char *key, double value) {}
void describe_timestamp(Description *description, const char *key, int64 value) {}
void describe_local_timestamp(Description *description, const char *key, int64 value) {}
void describe_date(Description *description, const char *key, int32 value) {}
void describe_begin_array(Description *description, const char *key) {}
void describe_end_array(Description *description) {}
void describe_begin_object(Description *description, const char *key) {}
void describe_end_object(Description *description) {}
/* clang-format on */
