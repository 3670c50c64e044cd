/*
 * chunks.h
 *	  Sets of groups that outgrow memory.  groups.h declares the rest.
 */
#ifndef FOLD_CHUNKS_H
#define FOLD_CHUNKS_H

typedef struct Chunks Chunks;

extern Chunks *chunks_create(int kilobytes, bool rereadable);
extern void chunks_end(Chunks *chunks);

#endif
