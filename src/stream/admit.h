/*
 * admit.h
 *	  May this role stream this relation, with these options?
 */
#ifndef FOLD_ADMIT_H
#define FOLD_ADMIT_H

#include "stream/shape.h"

extern void admit_role(const Shape *shape, Oid subject);
extern Shape *admit_target(Target *target, bool warn);

#endif
