/*
 * type.c
 *	  The list of types, and the header that their encodings share.
 */
#include "c.h"

#include "types/type.h"

const StateType *const state_types[] = {
#define STATE_TYPE(name) &name##_type,
#define TYPE_AGGREGATE(name)
#include "types/registry.h"
	NULL,
};

void *
type_new_state(const StateType *type, Arena arena)
{
	return memset(seam_alloc(arena, type->size), 0, type->size);
}

void
type_write(const StateType *type, const void *state, Writer *writer, size_t start)
{
	codec_begin_writing(writer, start, (StateTag) type->tag);
	type->write(writer, state);
	codec_end_writing(writer);
}

void
type_read(const StateType *type, void *state, const void *data, size_t length, Arena arena)
{
	Reader reader;

	if (!codec_begin_reading(&reader, data, length, (StateTag) type->tag))
		return;
	type->read(&reader, state, arena);
	codec_end_reading(&reader);
}
