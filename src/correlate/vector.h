/*
 * vector.h
 *	  Vector arithmetic that is portable, and gives the same bits whichever instructions run it.
 *
 * The source fixes the lanes and so the order of additions.  A VECTORIZED function, which must be
 * static, is also compiled for AVX2, and the loader chooses.  Neither form fuses a multiply and an
 * add.
 */
#ifndef FOLD_VECTOR_H
#define FOLD_VECTOR_H

#if defined(__x86_64__) && defined(__GLIBC__) && __has_attribute(target_clones)
#define VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORIZED
#endif

#define DOUBLE_LANES 4
#define FLOAT_LANES 8

/* These may lie wherever their elements may.  A comparison gives -1 in the lanes where it holds. */
typedef double Doubles __attribute__((vector_size(32), aligned(8)));
typedef int64 Int64s __attribute__((vector_size(32), aligned(8)));
typedef float Floats __attribute__((vector_size(32), aligned(4)));
typedef int32 Int32s __attribute__((vector_size(32), aligned(4)));

/* Macros, because how a function is passed a vector depends on the instruction set. */
#define doubles_at(pointer) (*(const Doubles *) (pointer))
#define doubles_where(mask, v) ((Doubles) ((mask) & (Int64s) (v)))
#define sum_of_lanes(v) (((v)[0] + (v)[1]) + ((v)[2] + (v)[3]))

/* Zeroes that begin a cache line.  They can be freed only with their context. */
static inline void *
allocate_aligned(Size size)
{
	return (void *) CACHELINEALIGN(palloc0(size + PG_CACHE_LINE_SIZE));
}

#endif
