/*
 * sketcher.c
 *	  The signs of many random projections of series.
 *
 * A search wants a thousand projections of each series, and a sum over the points for each would
 * cost more than all the rest.  So a series is turned at random instead, in rounds: weights of 1
 * and -1, and then a Hadamard transform.  Every coordinate after a round is a projection.
 */
#include "postgres.h"

#include <math.h>

#include "common/pg_prng.h"
#include "port/pg_bitutils.h"

#include "correlate/sketcher.h"

/* After these rounds, even a lone spike has been spread at random over all the coordinates. */
#define MIXING_ROUNDS 2

/* Short series are padded to this, since few coordinates can be turned in only a few ways. */
#define MIN_SIZE 256

struct Sketcher
{
	const Window *window;
	int size; /* a power of two */
	int rounds;
	int nsigns;
	float *weights; /* for each round and coordinate */
	float *form;
	Floats *coordinates;
	Int32s *signs;
};

Sketcher *
sketcher_create(const Window *window, int nsigns, uint64 seed)
{
	Sketcher *sketcher = palloc(sizeof(Sketcher));
	int size = (int) pg_nextpower2_32(Max(window->width, MIN_SIZE));
	int rounds = MIXING_ROUNDS + (nsigns + size - 1) / size;
	float weight = (float) (1 / sqrt(size)); /* so that a round keeps the length */
	pg_prng_state random;

	*sketcher = (Sketcher){
		.window = window,
		.size = size,
		.rounds = rounds,
		.nsigns = nsigns,
		.weights = palloc((Size) rounds * size * sizeof(float)),
		.form = palloc0(size * sizeof(float)),
		.coordinates = allocate_aligned(size * sizeof(Floats)),
		.signs = allocate_aligned(nsigns * sizeof(Int32s)),
	};
	pg_prng_seed(&random, seed);
	for (int i = 0; i < rounds * size; i++)
		sketcher->weights[i] = pg_prng_bool(&random) ? weight : -weight;
	return sketcher;
}

/* The transform of four coordinates that lie "step" apart. */
static pg_attribute_always_inline void
transform_four(Floats *v, Size step)
{
	Floats a = v[0] + v[step];
	Floats b = v[0] - v[step];
	Floats c = v[2 * step] + v[3 * step];
	Floats d = v[2 * step] - v[3 * step];

	v[0] = a + c;
	v[step] = b + d;
	v[2 * step] = a - c;
	v[3 * step] = b - d;
}

VECTORIZED static void
turn(Floats *v, const float *weights, int size)
{
	int step;

	for (int i = 0; i < size; i++)
		v[i] *= weights[i];
	for (step = 1; 4 * step <= size; step *= 4)
	{
		for (int start = 0; start < size; start += 4 * step)
		{
			for (int i = start; i < start + step; i++)
				transform_four(v + i, step);
		}
	}

	/* An odd power of two leaves one stage. */
	for (int i = 0; i < size - step; i++)
	{
		Floats sum = v[i] + v[i + step];

		v[i + step] = v[i] - v[i + step];
		v[i] = sum;
	}
}

VECTORIZED static void
take_signs(const Floats *v, int count, Int32s *signs)
{
	for (int i = 0; i < count; i++)
		signs[i] = (Int32s) v[i] >> 31;
}

const Int32s *
sketcher_signs(Sketcher *sketcher, const int *series, int count)
{
	int size = sketcher->size;

	for (int lane = 0; lane < count; lane++)
	{
		float *column = (float *) sketcher->coordinates + lane;
		const float *form = sketcher->form;

		window_standardize(sketcher->window, series[lane], sketcher->form);
		for (Size i = 0; i < (Size) size; i++)
			column[i * FLOAT_LANES] = form[i];
	}

	for (int round = 0; round < sketcher->rounds; round++)
	{
		int done = (round - MIXING_ROUNDS) * size;

		turn(sketcher->coordinates, sketcher->weights + (Size) round * size, size);
		if (done >= 0)
			take_signs(sketcher->coordinates, Min(size, sketcher->nsigns - done),
					   sketcher->signs + done);
	}
	return sketcher->signs;
}
