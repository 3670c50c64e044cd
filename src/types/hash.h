/*
 * hash.h
 *	  A 64-bit hash of SQL values that may be stored.
 *
 * The server's own hashes depend on byte order and on the database's encoding, and have changed
 * between majors.  This one depends on a value's meaning alone, and must never change.
 */
#ifndef FOLD_HASH_H
#define FOLD_HASH_H

typedef struct ValueHasher ValueHasher;

/* Raises an error if the type or collation has no such hash.  Lives in CurrentMemoryContext. */
extern ValueHasher *value_hasher_create(Oid type, Oid collation);
extern uint64 value_hash(ValueHasher *hasher, Datum value);

#endif
