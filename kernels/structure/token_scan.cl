/*
 * token_scan.cl
 *	  Ranks multi-vector rows by their tokens, in the passes and with the work-groups of scan.cl.
 */

typedef struct FlashTokenRow
{
	uint end;
	float norm;
} FlashTokenRow;

FLASH_INLINE int
sum_bytes(uchar16 bytes)
{
	int8 eight = convert_int8(bytes.lo) + convert_int8(bytes.hi);
	int4 four = eight.lo + eight.hi;

	return four.x + four.y + four.z + four.w;
}

static float
key_tokens(__global const FlashJob *job, __global const char *segment, __global const char *input,
		   uint row)
{
	__global const FlashTokenRow *own =
		AT(const FlashTokenRow, segment, job->token_rows_at) + row + 1;
	__global const ushort *tokens = AT(const ushort, segment, job->tokens_at);
	__global const uchar16 *entries = AT(const uchar16, input, job->lookup_at);
	uint end = min(own->end, job->tokens);
	int sum = 0;

	for (uint group = 0; group < job->token_groups; group++, entries += 2 * job->token_centroids)
	{
		uchar16 low = 0;
		uchar16 high = 0;

#pragma unroll 4
		for (uint i = own[-1].end; i < end; i++)
		{
			uint token = min((uint) tokens[i], job->token_centroids - 1);

			low = max(low, entries[2 * token]);
			high = max(high, entries[2 * token + 1]);
		}
		sum += sum_bytes(low) + sum_bytes(high) - FLASH_TOKEN_ZERO * FLASH_TOKEN_LANES;
	}
	return (float) -sum * FLASH_TOKEN_KEY_UNIT * own->norm + 0.0F;
}

/* Either pass. */
KERNEL(FLASH_WORK_GROUP_SIZE)
scan_tokens(JOB_PARAMETERS, uint jobs, uint pass)
{
	__global const FlashJob *job = find_job(input, first_job, jobs, pass);
	__local uint least_bids[FLASH_WORK_GROUP_SIZE];
	float keys[ITEM_ROWS] = {0};
	ScanItem item = find_item(job, input, job->passes[pass]);

	for (uint i = 0; i < ITEM_ROWS; i++)
		if (item.has_block && item.first_row + i < item.range.end_row)
			keys[i] = key_tokens(job, segment, input, item.first_row + i);
	list_rows(job, segment, input, scratch, &item, keys, pass, least_bids);
}
