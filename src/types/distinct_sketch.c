/*
 * distinct_sketch.c
 *	  The arithmetic of the distinct sketch.
 *
 * A hash's first bits choose a register, and its rank is one more than the number of zeroes that
 * follow them.  A register holds the greatest rank that it has seen.  A token keeps enough of its
 * hash to tell both, for any number of registers.
 */
#include "c.h"

#include <math.h>

#include "types/distinct_sketch.h"

/* A token is a hash's first 26 bits, and then in 6 bits the length of the other 38. */
#define TAIL_BITS 38
#define LENGTH_BITS 6
#define LENGTH_MASK ((1 << LENGTH_BITS) - 1)

/* A stored register is its distance from the least.  This one says that more follows. */
#define NIBBLE_ESCAPE 15

static inline uint32
token_of(uint64 hash)
{
	uint64 tail = hash & ((UINT64CONST(1) << TAIL_BITS) - 1);
	int length = tail == 0 ? 0 : 64 - __builtin_clzll(tail);

	return (uint32) (hash >> TAIL_BITS << LENGTH_BITS | length);
}

static inline uint64
least_hash_of(uint32 token)
{
	return (uint64) token >> LENGTH_BITS << TAIL_BITS |
		   UINT64CONST(1) << (token & LENGTH_MASK) >> 1;
}

static inline int
register_count(const Hll *hll)
{
	return 1 << hll->bits;
}

/* About as many as take the space of the registers, once encoded. */
static inline int
max_tokens(const Hll *hll)
{
	return register_count(hll) / 8;
}

static inline int
greatest_rank(const Hll *hll)
{
	return 64 - hll->bits + 1;
}

static inline int
register_of(const Hll *hll, uint64 hash)
{
	return (int) (hash >> (64 - hll->bits));
}

static inline uint8
rank_of(const Hll *hll, uint64 hash)
{
	uint64 rest = hash << hll->bits;

	return rest == 0 ? greatest_rank(hll) : __builtin_clzll(rest) + 1;
}

static inline void
raise_register(Hll *hll, uint64 hash)
{
	uint8 *value = &hll->registers[register_of(hll, hash)];
	uint8 rank = rank_of(hll, hash);

	*value = Max(*value, rank);
}

static void
replace_tokens(Hll *hll, uint32 *tokens, int count, int capacity)
{
	if (hll->tokens != NULL)
		seam_free(hll->tokens);
	hll->tokens = tokens;
	hll->ntokens = count;
	hll->capacity = capacity;
}

static void
raise_registers(Hll *hll, const uint32 *tokens, int count)
{
	for (int i = 0; i < count; i++)
		raise_register(hll, least_hash_of(tokens[i]));
}

static void
make_dense(Hll *hll, Arena arena)
{
	hll->registers = memset(seam_alloc(arena, register_count(hll)), 0, register_count(hll));
	raise_registers(hll, hll->tokens, hll->ntokens);
	replace_tokens(hll, NULL, 0, 0);
}

static void
insert_token(Hll *hll, uint32 token, Arena arena)
{
	int count = hll->ntokens;
	int at = 0;

	/* Hashes come in no order, so the search is written to compile without branches. */
	for (int rest = count; rest > 1; rest -= rest / 2)
		at += hll->tokens[at + rest / 2] <= token ? rest / 2 : 0;
	if (count > 0 && hll->tokens[at] == token)
		return;
	at += count > 0 && hll->tokens[at] < token;

	if (count == hll->capacity)
	{
		int capacity = Max(2 * count, 4);
		uint32 *larger = seam_alloc(arena, capacity * sizeof(uint32));

		if (count > 0)
			memcpy(larger, hll->tokens, count * sizeof(uint32));
		replace_tokens(hll, larger, count, capacity);
	}
	memmove(hll->tokens + at + 1, hll->tokens + at, (count - at) * sizeof(uint32));
	hll->tokens[at] = token;
	hll->ntokens++;
}

/* The caller sets the bits of an empty sketch. */
void
hll_add(Hll *hll, uint64 hash, Arena arena)
{
	if (hll->registers != NULL)
		raise_register(hll, hash);
	else
	{
		insert_token(hll, token_of(hash), arena);
		if (hll->ntokens > max_tokens(hll))
			make_dense(hll, arena);
	}
}

static void
merge_tokens(Hll *hll, const Hll *other, Arena arena)
{
	int capacity = hll->ntokens + other->ntokens;
	uint32 *merged = seam_alloc(arena, capacity * sizeof(uint32));
	int count = 0;
	int i = 0;
	int j = 0;

	while (i < hll->ntokens && j < other->ntokens)
	{
		uint32 ours = hll->tokens[i];
		uint32 theirs = other->tokens[j];

		merged[count++] = Min(ours, theirs);
		i += ours <= theirs;
		j += theirs <= ours;
	}
	while (i < hll->ntokens)
		merged[count++] = hll->tokens[i++];
	while (j < other->ntokens)
		merged[count++] = other->tokens[j++];

	replace_tokens(hll, merged, count, capacity);
	if (count > max_tokens(hll))
		make_dense(hll, arena);
}

/* Blocks of a fixed size are what compilers turn into vector instructions by default. */
static void
merge_registers(uint8 *pg_restrict registers, const uint8 *pg_restrict others, int count)
{
	const int block = 1 << HLL_MIN_BITS;

	for (; count > 0; count -= block, registers += block, others += block)
	{
		for (int i = 0; i < block; i++)
			registers[i] = Max(registers[i], others[i]);
	}
}

static void
hll_merge(void *state, const void *other_state, int sign, Arena arena)
{
	Hll *hll = state;
	const Hll *other = other_state;

	if (other->bits == 0)
		return;
	if (hll->bits != 0 && hll->bits != other->bits)
		seam_parameters_differ("bits", hll->bits, other->bits);
	hll->bits = other->bits;

	if (other->registers != NULL)
	{
		if (hll->registers == NULL)
			make_dense(hll, arena);
		merge_registers(hll->registers, other->registers, register_count(hll));
	}
	else if (hll->registers != NULL)
		raise_registers(hll, other->tokens, other->ntokens);
	else
		merge_tokens(hll, other, arena);
}

/*
 * Removed rows do not matter if every register owes its value to other rows, and enough registers
 * are in use to prove that the sketch stays dense.
 */
static bool
hll_removal_matters(const void *state, const void *removed_rows)
{
	const Hll *hll = state;
	const Hll *removed = removed_rows;
	int used = 0;

	if (removed->bits == 0)
		return false;
	if (hll->registers == NULL || hll->bits != removed->bits)
		return true;

	for (int i = 0; i < removed->ntokens; i++)
	{
		uint64 hash = least_hash_of(removed->tokens[i]);

		if (rank_of(hll, hash) >= hll->registers[register_of(hll, hash)])
			return true;
	}
	for (int i = 0; i < register_count(hll); i++)
	{
		if (removed->registers != NULL && removed->registers[i] >= Max(hll->registers[i], 1))
			return true;
		used += hll->registers[i] != 0;
	}
	return used <= max_tokens(hll);
}

/* x + the sum of x^(2^k) * 2^(k - 1) for k from 1, where 0 <= x < 1. */
static double
sigma(double x)
{
	double sum = x;
	double weight = 1;
	double previous;

	do
	{
		previous = sum;
		x *= x;
		sum += x * weight;
		weight *= 2;
	} while (sum != previous);
	return sum;
}

/*
 * Two values share a token once in 2 * 10^8 pairs, so tokens are simply counted.
 *
 * Registers get Otmar Ertl's improved estimator, in which sigma() stands in for those that are
 * still zero.  It needs no table of biases and no switch between methods.  Its correction for full
 * registers is left out, as it matters only near 2^64 values.  Every product that is then added has
 * a power of two for a factor, so it makes no difference whether the compiler fuses the two.
 */
int64
hll_estimate(const Hll *hll)
{
	const double alpha_limit = 0.7213475204444817; /* 1 / (2 ln 2) */
	const double count = register_count(hll);
	int with_rank[64] = {0};
	double sum = 0;
	double estimate;

	if (hll->registers == NULL)
		return hll->ntokens;

	for (int i = 0; i < register_count(hll); i++)
		with_rank[hll->registers[i]]++;
	for (int rank = greatest_rank(hll); rank > 0; rank--)
		sum = (sum + with_rank[rank]) / 2;
	sum += count * sigma(with_rank[0] / count);

	estimate = rint(alpha_limit / (1 + 1.079 / count) * count * count / sum);
	if (estimate >= -(double) PG_INT64_MIN)
		return PG_INT64_MAX;

	/* Being dense proves that there were this many. */
	return Max((int64) estimate, max_tokens(hll) + 1);
}

static void
write_tokens(Writer *writer, const Hll *hll)
{
	int64 previous = -1;

	for (int i = 0; i < hll->ntokens; previous = hll->tokens[i++])
		codec_write_unsigned(writer, hll->tokens[i] - previous);
}

static void
read_tokens(Reader *reader, Hll *hll, int count, Arena arena)
{
	static const char bad_token[] = "A token is repeated or out of range.";
	int64 token = -1;

	codec_require(reader, (size_t) count <= reader->length - reader->offset,
				  "The state is cut short.");
	replace_tokens(hll, seam_alloc(arena, count * sizeof(uint32)), count, count);
	for (int i = 0; i < count; i++)
	{
		uint64 step = codec_read_unsigned(reader);

		codec_require(reader, step > 0 && step <= (uint64) (PG_UINT32_MAX - token), bad_token);
		token += (int64) step;
		codec_require(reader, (token & LENGTH_MASK) <= TAIL_BITS, bad_token);
		hll->tokens[i] = (uint32) token;
	}
}

static uint8
least_register(const Hll *hll)
{
	const int count = register_count(hll);
	uint8 least = PG_UINT8_MAX;

	for (int i = 0; i < count; i++)
		least = Min(least, hll->registers[i]);
	return least;
}

static void
write_registers(Writer *writer, const Hll *hll)
{
	const int count = register_count(hll);
	const uint8 *registers = hll->registers;
	uint8 base = least_register(hll);
	uint8 *nibbles = seam_alloc_temporary(count / 2);

	for (int i = 0; i < count; i += 2)
		nibbles[i / 2] = Min(registers[i] - base, NIBBLE_ESCAPE) |
						 Min(registers[i + 1] - base, NIBBLE_ESCAPE) << 4;
	codec_write_unsigned(writer, base);
	codec_write_bytes(writer, (const char *) nibbles, count / 2);
	seam_free(nibbles);

	for (int i = 0; i < count; i++)
	{
		if (unlikely(registers[i] - base >= NIBBLE_ESCAPE))
			codec_write_unsigned(writer, registers[i] - base - NIBBLE_ESCAPE);
	}
}

static void
read_registers(Reader *reader, Hll *hll, Arena arena)
{
	static const char bad_register[] = "A register is out of range.";
	const int count = register_count(hll);
	const uint64 greatest = greatest_rank(hll);
	uint64 base = codec_read_unsigned(reader);
	size_t length;
	const uint8 *nibbles = (const uint8 *) codec_read_bytes(reader, &length);
	uint64 any = 0;

	codec_require(reader, length == (size_t) count / 2, "The number of registers is wrong.");
	codec_require(reader, base <= greatest, bad_register);
	make_dense(hll, arena);
	for (int i = 0; i < count; i++)
	{
		uint64 value = nibbles[i / 2] >> i % 2 * 4 & 0x0F;

		if (unlikely(value == NIBBLE_ESCAPE))
		{
			uint64 more = codec_read_unsigned(reader);

			value += Min(more, greatest);
		}
		value += base;
		codec_require(reader, value <= greatest, bad_register);
		hll->registers[i] = (uint8) value;
		any |= value;
	}
	codec_require(reader, any != 0, "Every register is zero.");
	codec_require(reader, least_register(hll) == base, "No register has the least value.");
}

static void
hll_write(Writer *writer, const void *state)
{
	const Hll *hll = state;

	codec_write_unsigned(writer, hll->bits);
	codec_write_unsigned(writer, hll->ntokens);
	if (hll->registers != NULL)
		write_registers(writer, hll);
	else
		write_tokens(writer, hll);
}

static void
hll_read(Reader *reader, void *state, Arena arena)
{
	Hll *hll = state;
	uint64 bits = codec_read_unsigned(reader);
	uint64 ntokens;

	codec_require(reader, bits >= HLL_MIN_BITS && bits <= HLL_MAX_BITS,
				  "The number of bits is out of range.");
	hll->bits = (int) bits;

	ntokens = codec_read_unsigned(reader);
	codec_require(reader, ntokens <= (uint64) max_tokens(hll), "There are too many tokens.");
	if (ntokens > 0)
		read_tokens(reader, hll, (int) ntokens, arena);
	else
		read_registers(reader, hll, arena);
}

static void
hll_describe(Description *description, const void *state)
{
	const Hll *hll = state;

	describe_integer(description, "distinct_count", hll_estimate(hll));
	if (hll->bits == 0)
		return;
	describe_integer(description, "bits", hll->bits);
	describe_string(description, "form", hll->registers != NULL ? "dense" : "sparse");
}

const StateType distinct_sketch_type = {
	.name = "distinct_sketch",
	.tag = 21,
	.size = sizeof(Hll),
	.merge = hll_merge,
	.write = hll_write,
	.read = hll_read,
	.describe = hll_describe,
	.removal_matters = hll_removal_matters,
};
