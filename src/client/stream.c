/*
 * stream.c
 *	  The stream command.
 */
#include "client/commands.h"
#include "client/sink.h"

void
stream_command(Options *options)
{
	sink_check_options(options);
	fatal("streaming is not implemented yet");
}
