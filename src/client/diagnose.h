/*
 * diagnose.h
 *	  Saying exactly what to change when the server is not set up for us.
 *
 * "control" is an ordinary connection.
 */
#ifndef FOLD_CLIENT_DIAGNOSE_H
#define FOLD_CLIENT_DIAGNOSE_H

#include "client/connection.h"

extern void require_extension(Connection *control);
extern void require_logical_wal(Connection *control);
extern void diagnose_host_rules(const char *trouble);
extern void diagnose_replication_refused(Connection *control, const char *trouble);
extern _Noreturn void diagnose_slot_error(Connection *control, const Connection *failed);
extern _Noreturn void diagnose_unreadable(Connection *control, const StringList *relations);
extern _Noreturn void diagnose_view_refused(Connection *control);

#endif
