/*
 * point.h
 *	  A shorter way to plan the read of one group.
 */
#ifndef FOLD_POINT_H
#define FOLD_POINT_H

extern void point_init(void);

#endif
