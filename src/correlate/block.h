/*
 * block.h
 *	  The unit of a search's work: a few series, and the others that they are to be compared with.
 *
 * The few stay in the processor's cache, and each visitor is fetched once for them all.  Every step
 * of the search goes through a block's visits, and strikes out pairs.
 */
#ifndef FOLD_BLOCK_H
#define FOLD_BLOCK_H

#define BLOCK_HOSTS 64

typedef struct Visit
{
	uint64 hosts; /* a bit for each */
	int visitor;
} Visit;

typedef struct Block
{
	int hosts[BLOCK_HOSTS];
	int nvisits;
	Visit *visits; /* with room for every series */
} Block;

/* Takes a host out of a set that is not empty, and returns its place in the block. */
static inline int
take_host(uint64 *hosts)
{
	int place = __builtin_ctzll(*hosts);

	*hosts &= *hosts - 1;
	return place;
}

/* The visitor that many visits ahead, or the last. */
static inline int
block_visitor_ahead(const Block *block, int visit, int ahead)
{
	return block->visits[Min(visit + ahead, block->nvisits - 1)].visitor;
}

static inline void
block_drop_empty_visits(Block *block)
{
	int kept = 0;

	for (int i = 0; i < block->nvisits; i++)
	{
		block->visits[kept] = block->visits[i];
		kept += block->visits[i].hosts != 0;
	}
	block->nvisits = kept;
}

#endif
