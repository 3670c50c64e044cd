/*
 * position.c
 *	  Our own record of how far a durable slot has been read.
 *
 * A slot has no identity beyond its name, so the server cannot tell us that it was made again, or
 * read by somebody else.  But a position reaches this file before the server hears of it: a slot
 * that is ahead of the file has skipped something.  One that is behind, as after a crash of the
 * server, is simply read from the file's position.
 *
 * The file is one line of fixed length, overwritten in place.  A disk writes that whole.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/position.h"

#define LINE_FORMAT "pg_fold 1 %08X/%08X %08X\n"
#define LINE_LENGTH 37
#define LSN_AT 10
#define FINGERPRINT_AT 28

/* Returns NULL if there is no home. */
static char *
default_path(const char *system, const char *slot)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (state != NULL && state[0] == '/')
		return format_string("%s/pg_fold/%s-%s", state, system, slot);
	if (home != NULL && home[0] == '/')
		return format_string("%s/.local/state/pg_fold/%s-%s", home, system, slot);
	return NULL;
}

/* Any failure shows when the file is opened. */
static void
make_directories(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;)
	{
		*slash = '\0';
		(void) mkdir(path, 0700);
		*slash = '/';
	}
}

static void
read_line(Position *position)
{
	char line[LINE_LENGTH + 2] = {0};
	ssize_t length = read(position->file, line, LINE_LENGTH + 1);

	if (length < 0)
		fatal("could not read file \"%s\": %s", position->path, strerror(errno));
	if (length == 0)
		return;
	if (length != LINE_LENGTH || strncmp(line, LINE_FORMAT, LSN_AT) != 0 ||
		lsn_parse(line + LSN_AT) == 0)
		fatal("file \"%s\" is not a position file", position->path);
	position->lsn = lsn_parse(line + LSN_AT);
	position->fingerprint = strtoul(line + FINGERPRINT_AT, NULL, 16);
	position->unsynced = true; /* its writer may have been killed */
}

void
position_load(Position *position, const Options *options, const char *system)
{
	if (options->position_file != NULL)
		position->path = copy_string(options->position_file);
	else if ((position->path = default_path(system, options->slot)) != NULL)
		make_directories(position->path);

	position->is_open = position->path != NULL &&
						(position->file = open(position->path, O_RDWR | O_CREAT, 0600)) >= 0;
	if (position->is_open)
		read_line(position);
	else if (options->position_file != NULL)
		fatal("could not open file \"%s\": %s", position->path, strerror(errno));
	else
	{
		if (position->path == NULL)
			log_warning("there is no home directory for the slot's position file");
		else
			log_warning("could not open file \"%s\": %s", position->path, strerror(errno));
		log_detail("If the slot is made again between runs, the gap will go unnoticed.");
		log_hint("Name a file with --position-file.");
	}
}

void
position_set(Position *position, Lsn lsn)
{
	char line[LINE_LENGTH + 1];

	position->lsn = lsn;
	if (!position->is_open)
		return;
	snprintf(line, sizeof(line), LINE_FORMAT, LSN_ARGS(lsn), (unsigned) position->fingerprint);
	errno = ENOSPC; /* for a short write */
	if (pwrite(position->file, line, LINE_LENGTH, 0) != LINE_LENGTH)
		fatal("could not write to file \"%s\": %s", position->path, strerror(errno));
	position->unsynced = true;
}

/* Returns the position, which the server may now be told. */
Lsn
position_sync(Position *position)
{
	if (position->unsynced && fsync(position->file) != 0)
		fatal("could not fsync file \"%s\": %s", position->path, strerror(errno));
	position->unsynced = false;
	return position->lsn;
}

void
position_forget(Position *position)
{
	if (!position->is_open)
		return;
	if (unlink(position->path) != 0)
		fatal("could not remove file \"%s\": %s", position->path, strerror(errno));
	close(position->file);
	position->is_open = position->unsynced = false;
}
