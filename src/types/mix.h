/*
 * mix.h
 *	  The step that stored hashes are made of.  It needs no server, and must never change.
 */
#ifndef FOLD_MIX_H
#define FOLD_MIX_H

/* One step of SplitMix64, from the hash so far and a word.  It is one-to-one in either. */
static inline uint64
hash_mix(uint64 hash, uint64 word)
{
	hash = (hash ^ word) + UINT64CONST(0x9E3779B97F4A7C15);
	hash = (hash ^ hash >> 30) * UINT64CONST(0xBF58476D1CE4E5B9);
	hash = (hash ^ hash >> 27) * UINT64CONST(0x94D049BB133111EB);
	return hash ^ hash >> 31;
}

#endif
