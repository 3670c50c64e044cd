/*
 * registry.h
 *	  The aggregates that fold.register_aggregate has described.
 */
#ifndef FOLD_REGISTRY_H
#define FOLD_REGISTRY_H

#include "state/foreign.h"

extern int registry_find(Oid aggregate, Recipe *recipe);
extern void registry_add(const Recipe *recipe);
extern void registry_remove(int id);

#endif
