/*
 * heap_template.h
 *	  A bounded binary heap that keeps the candidates with the least keys.  The worst is on top.
 *
 * Equal keys are ranked by row, so the result does not depend on the order of the offers.  Define
 * these macros before including this file, which undefines them:
 *
 *	  FLASH_HEAP_ITEM		a struct type with the fields 'key' and 'row'
 *	  FLASH_HEAP_SIZE		an unsigned type for counts of items
 *	  FLASH_HEAP_NAME(f)	the name to give to the function f
 *
 * To rank items in another way, also define FLASH_HEAP_IS_WORSE(a, b).
 *
 * This file is compiled both as C and as OpenCL C.
 */

FLASH_INLINE bool
FLASH_HEAP_NAME(is_worse)(FLASH_HEAP_ITEM a, FLASH_HEAP_ITEM b)
{
#ifdef FLASH_HEAP_IS_WORSE
	return FLASH_HEAP_IS_WORSE(a, b);
#else
	return a.key != b.key ? a.key > b.key : a.row > b.row;
#endif
}

FLASH_INLINE void
FLASH_HEAP_NAME(replace_top)(FLASH_GLOBAL FLASH_HEAP_ITEM *heap, FLASH_HEAP_SIZE count,
							 FLASH_HEAP_ITEM item)
{
	FLASH_HEAP_SIZE hole = 0;

	for (FLASH_HEAP_SIZE child = 1; child < count; child = 2 * hole + 1)
	{
		child += child + 1 < count && FLASH_HEAP_NAME(is_worse)(heap[child + 1], heap[child]);
		if (!FLASH_HEAP_NAME(is_worse)(heap[child], item))
			break;
		heap[hole] = heap[child];
		hole = child;
	}
	heap[hole] = item;
}

/* Offers an item to a heap that has 'count' items and room for 'wanted'.  Returns the new count. */
FLASH_INLINE FLASH_HEAP_SIZE
FLASH_HEAP_NAME(offer)(FLASH_GLOBAL FLASH_HEAP_ITEM *heap, FLASH_HEAP_SIZE count,
					   FLASH_HEAP_SIZE wanted, FLASH_HEAP_ITEM item)
{
	FLASH_HEAP_SIZE hole = count;

	if (count == wanted)
	{
		if (FLASH_HEAP_NAME(is_worse)(heap[0], item))
			FLASH_HEAP_NAME(replace_top)(heap, count, item);
		return count;
	}
	for (; hole > 0 && FLASH_HEAP_NAME(is_worse)(item, heap[(hole - 1) / 2]); hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = item;
	return count + 1;
}

/* Turns a heap into a sorted array, with the best item first. */
FLASH_INLINE void
FLASH_HEAP_NAME(sort)(FLASH_GLOBAL FLASH_HEAP_ITEM *heap, FLASH_HEAP_SIZE count)
{
	for (; count > 1; count--)
	{
		FLASH_HEAP_ITEM worst = heap[0];

		FLASH_HEAP_NAME(replace_top)(heap, count - 1, heap[count - 1]);
		heap[count - 1] = worst;
	}
}

#undef FLASH_HEAP_ITEM
#undef FLASH_HEAP_SIZE
#undef FLASH_HEAP_NAME
#undef FLASH_HEAP_IS_WORSE
