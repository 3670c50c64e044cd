/*
 * split_queue.h
 *	  A queue of integers that can say which have a given rank and the next.
 */
#ifndef FOLD_SPLIT_QUEUE_H
#define FOLD_SPLIT_QUEUE_H

typedef struct SplitQueue SplitQueue;

extern SplitQueue *split_queue_create(MemoryContext context);
extern void split_queue_push(SplitQueue *queue, int64 key);
extern void split_queue_drop_oldest(SplitQueue *queue);
extern int64 split_queue_select(SplitQueue *queue, int64 rank, int64 *next);

#endif
