/*
 * route.h
 *	  Which targets a decoded relation's rows belong to.
 */
#ifndef FOLD_ROUTE_H
#define FOLD_ROUTE_H

#include "stream/session.h"

typedef struct Route
{
	Target *target;
	bool is_partition; /* the relation holds only some of the target's rows */
	Shape *shape;	   /* NULL if it could not be made */
	char *error;	   /* and why */
	char *description; /* NULL unless they are asked for */
} Route;

extern HTAB *routes_create(void);
extern List *routes_find(Session *session, Relation relation);
extern bool routes_missed(Session *session, Oid relid, const Target *target);

#endif
