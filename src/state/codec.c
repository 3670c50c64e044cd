/*
 * codec.c
 *	  Writing and reading the pieces that states are encoded from.
 */
#include "c.h"

#include "state/codec.h"

#define HEADER_BYTES 2 /* version and tag */
#define MAX_VARINT_BYTES 10

static const char truncated[] = "The state is cut short.";
static const char padded[] = "A number is not in its shortest form.";
static const char out_of_range[] = "A number is out of range.";

static bool
all_zeroes(const uint8 *data, size_t length)
{
	for (size_t i = 0; i < length; i++)
	{
		if (data[i] != 0)
			return false;
	}
	return true;
}

/* Returns the end of the data, with room for "count" more bytes. */
static inline uint8 *
make_room(Writer *writer, size_t count)
{
	if (unlikely(writer->length + count > writer->capacity))
	{
		uint8 *old = writer->data;

		writer->capacity = Max(2 * writer->capacity, writer->length + count);
		writer->data = memcpy(seam_alloc_temporary(writer->capacity), old, writer->length);
		seam_free(old);
	}
	return writer->data + writer->length;
}

void
codec_begin_writing(Writer *writer, size_t start, StateTag tag)
{
	writer->capacity = 64;
	writer->data = seam_alloc_temporary(writer->capacity);
	writer->start = start;
	writer->length = start + HEADER_BYTES;
	Assert(writer->length <= writer->capacity);
	writer->data[start] = CODEC_VERSION;
	writer->data[start + 1] = (uint8) tag;
}

/*
 * A state of no rows has only zeroes to write.  It becomes the version alone, which is the same for
 * every aggregate, so that it can be produced without knowing the aggregate.
 */
void
codec_end_writing(Writer *writer)
{
	size_t body = writer->start + HEADER_BYTES;

	if (all_zeroes(writer->data + body, writer->length - body))
		writer->length = writer->start + 1;
}

static inline uint8
read_byte(Reader *reader)
{
	codec_require(reader, reader->offset < reader->length, truncated);
	return reader->data[reader->offset++];
}

bool
codec_begin_reading(Reader *reader, const void *data, size_t length, StateTag tag)
{
	*reader = (Reader){data, length, 0};

	codec_require(reader, read_byte(reader) == CODEC_VERSION,
				  "The state has an unknown version; a later release may have written it.");
	if (length == 1)
		return false;
	codec_require(reader, read_byte(reader) == tag, "The state is that of another aggregate.");
	codec_require(reader, !all_zeroes(reader->data + HEADER_BYTES, length - HEADER_BYTES),
				  "The state has a header but no contents.");
	return true;
}

void
codec_end_reading(const Reader *reader)
{
	codec_require(reader, reader->offset == reader->length, "More bytes follow the state.");
}

void
codec_write_unsigned(Writer *writer, uint64 value)
{
	uint8 *next = make_room(writer, MAX_VARINT_BYTES);

	for (; value >= 0x80; value >>= 7)
		*next++ = (uint8) (value | 0x80);
	*next++ = (uint8) value;
	writer->length = next - writer->data;
}

uint64
codec_read_unsigned(Reader *reader)
{
	uint64 value = 0;

	for (int shift = 0;; shift += 7)
	{
		uint8 byte = read_byte(reader);

		codec_require(reader, shift < 63 || byte <= 1, out_of_range);
		codec_require(reader, shift == 0 || byte != 0, padded);
		value |= (uint64) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return value;
	}
}

void
codec_write_signed(Writer *writer, int64 value)
{
	codec_write_unsigned(writer, value < 0 ? ~((uint64) value << 1) : (uint64) value << 1);
}

int64
codec_read_signed(Reader *reader)
{
	uint64 value = codec_read_unsigned(reader);

	return (int64) (value % 2 == 1 ? ~(value >> 1) : value >> 1);
}

void
codec_write_bytes(Writer *writer, const char *bytes, size_t length)
{
	codec_write_unsigned(writer, length);
	memcpy(make_room(writer, length), bytes, length);
	writer->length += length;
}

/* The result points into the encoding. */
const char *
codec_read_bytes(Reader *reader, size_t *length)
{
	*length = codec_read_unsigned(reader);
	codec_require(reader, *length <= reader->length - reader->offset, truncated);
	reader->offset += *length;
	return (const char *) reader->data + reader->offset - *length;
}

/* Write the digits' bytes from "first" on, and perhaps a digit's worth of others after them. */
static void
copy_bytes(uint8 *bytes, const Big *value, int first)
{
	for (int i = first / DIGIT_BYTES, skipped = first % DIGIT_BYTES; i < value->count;
		 i++, skipped = 0)
	{
		uint64 digit = value->digits[i] >> 8 * skipped;

#ifdef WORDS_BIGENDIAN
		digit = __builtin_bswap64(digit);
#endif
		memcpy(bytes, &digit, sizeof(digit));
		bytes += DIGIT_BYTES - skipped;
	}
}

void
codec_write_big(Writer *writer, const Big *value, TermRange range)
{
	int first = 0;
	int length;

	if (value->sign == 0)
	{
		codec_write_signed(writer, 0);
		return;
	}

	Assert(range.low < 0 || value->low == 0);
	if (range.low < 0)
	{
		while (value->digits[first] == 0)
			first++;
		first = first * DIGIT_BYTES + __builtin_ctzll(value->digits[first]) / 8;
	}
	length = value->count * DIGIT_BYTES + 1 - __builtin_clzll(value->digits[value->count - 1]) / 8 -
			 first;

	codec_write_signed(writer, (int64) value->sign * length);
	if (range.low < 0)
		codec_write_signed(writer, value->low * DIGIT_BYTES + first);
	copy_bytes(make_room(writer, length + sizeof(uint64)), value, first);
	writer->length += length;
}

void
codec_write_sum(Writer *writer, const Wide *sum, TermRange range)
{
	Big *value = wide_value(sum);

	codec_write_big(writer, value, range);
	seam_free(value);
}

Big *
codec_read_big(Reader *reader, TermRange range)
{
	/* In bytes.  No sum has more than 2^64 terms. */
	const int lowest = -((7 - range.low) / 8);
	const int highest = (range.high + 64 + 7) / 8;
	int64 length = codec_read_signed(reader);
	int sign = length < 0 ? -1 : 1;
	int64 exponent = 0;
	const uint8 *bytes;
	int position;
	int shift;
	Big *value;

	if (length == 0)
		return big_alloc(0, 0, 0);
	codec_require(reader, length >= lowest - highest && length <= highest - lowest, out_of_range);
	length *= sign;
	if (range.low < 0)
		exponent = codec_read_signed(reader);
	codec_require(reader, exponent >= lowest && exponent <= highest - length, out_of_range);
	codec_require(reader, (size_t) length <= reader->length - reader->offset, truncated);

	bytes = reader->data + reader->offset;
	codec_require(reader, bytes[length - 1] != 0 && (range.low == 0 || bytes[0] != 0), padded);
	reader->offset += length;

	position = digit_position((int) exponent * 8, &shift);
	value = big_alloc(sign, position, (shift + (int) length * 8 - 1) / DIGIT_BITS + 1);
	for (uint64 *digit = value->digits; length > 0; digit++, shift = 0)
	{
		uint64 bits = 0;

		for (; shift < DIGIT_BITS && length > 0; shift += 8, length--)
			bits |= (uint64) *bytes++ << shift;
		*digit = bits;
	}
	return big_trim(value);
}

/* Adds the number that is read to "sum". */
void
codec_read_sum(Reader *reader, Wide *sum, TermRange range, Arena arena)
{
	Big *value = codec_read_big(reader, range);

	wide_add_big(sum, value, 1, arena);
	seam_free(value);
}
