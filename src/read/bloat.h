/*
 * bloat.h
 *	  Planning and running the scans of a store whose old versions cannot be vacuumed.
 */
#ifndef FOLD_BLOAT_H
#define FOLD_BLOAT_H

extern void bloat_init(void);

#endif
