/*
 * session.c
 *	  One run of decoding, and the sending of its messages.
 *
 * The server decodes each transaction within one of its own, which it then aborts.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "stream/session.h"

/* Nothing is sent yet, since the transaction may have nothing for this subscriber. */
void
session_begin(Session *session, const ReorderBufferTXN *txn)
{
	session->transaction++;
	session->origin = (Origin){txn->end_lsn, txn->xid, txn->xact_time.commit_time};
	session->ordinal = ORDINAL_OF_BEGIN + 1;
	session->begun = false;
	session->settings_level = 0;
	session->changed = session->broken = NIL;
}

void
session_commit(Session *session)
{
	if (session->settings_level != 0)
	{
		PopActiveSnapshot();
		AtEOXact_GUC(false, session->settings_level);
	}

	/* Synchronous replication waits to hear even of a transaction that was left out. */
	OutputPluginUpdateProgress(session->decoding, !session->begun);
	if (!session->begun)
		return;
	OutputPluginPrepareWrite(session->decoding, true);
	message_commit(session->decoding->out, &session->origin);
	OutputPluginWrite(session->decoding, true);
}

/* For the rest of the transaction.  Built-in functions written in SQL need the snapshot. */
void
session_pin_settings(Session *session)
{
	if (session->settings_level != 0)
		return;
	session->settings_level = value_pin_settings();
	PushCopiedSnapshot(GetCatalogSnapshot(RelationRelationId));
}

/* Add to a list that lasts as long as the transaction. */
void
session_note(List **targets, Target *target)
{
	MemoryContext caller;

	if (list_member_ptr(*targets, target))
		return;
	caller = MemoryContextSwitchTo(CurTransactionContext);
	*targets = lappend(*targets, target);
	MemoryContextSwitchTo(caller);
}

static bool
is_lasting(int code)
{
	int category = ERRCODE_TO_CATEGORY(code);

	return category != ERRCODE_INSUFFICIENT_RESOURCES &&
		   category != ERRCODE_OPERATOR_INTERVENTION && category != ERRCODE_SYSTEM_ERROR &&
		   category != ERRCODE_TRANSACTION_ROLLBACK && code != ERRCODE_LOCK_NOT_AVAILABLE &&
		   code != ERRCODE_DATA_CORRUPTED && code != ERRCODE_INDEX_CORRUPTED;
}

/*
 * An error that the row or the options cause would come again at every try, and the slot could
 * never move: it becomes the detail of a gap.  Any other is raised again.
 */
char *
session_absorb_error(ErrorData *error)
{
	if (!is_lasting(error->sqlerrcode))
		ReThrowError(error);
	return error->detail != NULL ? psprintf("%s: %s", error->message, error->detail)
								 : error->message;
}

static StringInfo
start_message(Session *session)
{
	if (!session->begun)
	{
		session->begun = true;
		OutputPluginPrepareWrite(session->decoding, true);
		message_begin(session->decoding->out, &session->origin);
		OutputPluginWrite(session->decoding, true);
	}
	OutputPluginPrepareWrite(session->decoding, true);
	return session->decoding->out;
}

void
session_send(Session *session, const char *message, int length)
{
	appendBinaryStringInfo(start_message(session), message, length);
	OutputPluginWrite(session->decoding, true);
}

/* These take the present ordinal, and the caller moves on from it. */
void
session_send_truncate(Session *session, const Target *target)
{
	message_truncate(start_message(session), &session->origin, session->ordinal, target);
	OutputPluginWrite(session->decoding, true);
}

void
session_send_event(Session *session, const Target *target, const char *op)
{
	message_event(start_message(session), &session->origin, session->ordinal, target, op);
	OutputPluginWrite(session->decoding, true);
}

void
session_send_gap(Session *session, Target *target, GapReason reason, const char *detail)
{
	if (list_member_ptr(session->broken, target))
		return;
	session_note(&session->broken, target);
	message_gap(start_message(session), &session->origin, session->ordinal, target, reason, detail);
	OutputPluginWrite(session->decoding, true);
}
