/*
 * split_queue.c
 *	  A queue of integers that can say which have a given rank and the next.
 *
 * The keys are split between two heaps that meet at the rank last asked for.  A quantile's rank
 * moves by at most one as a row enters or leaves a window frame, so each row costs logarithmic
 * time, amortized.
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "lib/pairingheap.h"
#include "miscadmin.h"

#include "types/split_queue.h"

typedef struct Half
{
	pairingheap heap;
	int64 count;
} Half;

typedef struct Member
{
	pairingheap_node in_heap;
	dlist_node in_queue;
	Half *half;
	int64 key;
} Member;

struct SplitQueue
{
	MemoryContext context;
	dlist_head members; /* oldest first */
	Half lower;			/* has its greatest key on top, */
	Half upper;			/* and this its least, which is no smaller */
};

static int
greatest_on_top(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	int64 a_key = pairingheap_const_container(Member, in_heap, a)->key;
	int64 b_key = pairingheap_const_container(Member, in_heap, b)->key;

	return (a_key > b_key) - (a_key < b_key);
}

static int
least_on_top(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	return -greatest_on_top(a, b, arg);
}

static Member *
top_of(Half *half)
{
	return pairingheap_container(Member, in_heap, pairingheap_first(&half->heap));
}

static void
join(Member *member, Half *half)
{
	member->half = half;
	pairingheap_add(&half->heap, &member->in_heap);
	half->count++;
}

static void
leave(Member *member)
{
	pairingheap_remove(&member->half->heap, &member->in_heap);
	member->half->count--;
}

SplitQueue *
split_queue_create(MemoryContext context)
{
	SplitQueue *queue = MemoryContextAllocZero(context, sizeof(SplitQueue));

	queue->context = context;
	dlist_init(&queue->members);
	queue->lower.heap.ph_compare = greatest_on_top;
	queue->upper.heap.ph_compare = least_on_top;
	return queue;
}

void
split_queue_push(SplitQueue *queue, int64 key)
{
	Member *member = MemoryContextAlloc(queue->context, sizeof(Member));
	bool is_low = queue->lower.count > 0 && key < top_of(&queue->lower)->key;

	member->key = key;
	dlist_push_tail(&queue->members, &member->in_queue);
	join(member, is_low ? &queue->lower : &queue->upper);
}

void
split_queue_drop_oldest(SplitQueue *queue)
{
	Member *member = dlist_container(Member, in_queue, dlist_pop_head_node(&queue->members));

	leave(member);
	pfree(member);
}

/* The key of a rank, counted from 0.  "next" is NULL, or gets the key of the following one. */
int64
split_queue_select(SplitQueue *queue, int64 rank, int64 *next)
{
	while (queue->lower.count != rank + 1)
	{
		bool too_many = queue->lower.count > rank + 1;
		Member *member = top_of(too_many ? &queue->lower : &queue->upper);

		leave(member);
		join(member, too_many ? &queue->upper : &queue->lower);
		CHECK_FOR_INTERRUPTS();
	}

	if (next != NULL)
		*next = top_of(&queue->upper)->key;
	return top_of(&queue->lower)->key;
}
