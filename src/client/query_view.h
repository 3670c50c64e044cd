/*
 * query_view.h
 *	  The view behind --query.
 */
#ifndef FOLD_CLIENT_QUERY_VIEW_H
#define FOLD_CLIENT_QUERY_VIEW_H

#include "client/connection.h"

extern const char *query_view_acquire(Connection *control, bool resuming);
extern void query_view_hold(Connection *connection);
extern void query_views_sweep(Connection *control);

#endif
