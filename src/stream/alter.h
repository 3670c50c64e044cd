/*
 * alter.h
 *	  Telling a subscriber what a transaction's DDL did to its relations.
 */
#ifndef FOLD_ALTER_H
#define FOLD_ALTER_H

#include "stream/session.h"

extern void alter_report(Session *session, const ReorderBufferTXN *txn);

#endif
