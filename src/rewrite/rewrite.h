/*
 * rewrite.h
 *	  Answering plain queries from views.
 */
#ifndef FOLD_REWRITE_H
#define FOLD_REWRITE_H

extern void rewrite_init(void);

#endif
