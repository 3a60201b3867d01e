#include "hardware/stream.h"

#include <string.h>

void stream_mark_sync(struct stream *stream)
{
	stream->last_sync = stream_position(stream);
	vec_push(&stream->marks,
		 (struct mark){ stream->last_sync, stream->executed, MARK_SYNC, NULL });
}

void stream_mark_skip(struct stream *stream, struct loss *loss)
{
	vec_push(&stream->marks,
		 (struct mark){ stream_position(stream) - 1, stream->executed, MARK_SKIP, loss });
}

static void settle_as_lost(struct stream *stream, uint64_t end, struct loss *loss)
{
	size_t count = stream->lost.count;
	if (count && stream->lost.items[count - 1].end == stream->settled)
		stream->lost.items[count - 1].end = end;
	else
		vec_push(&stream->lost, (struct instruction_range){ stream->settled, end });
	loss->instructions += end - stream->settled;
	stream->settled = end;
}

void stream_take(struct stream *stream, size_t size, struct loss *loss)
{
	if (loss) {
		loss->bytes += size;
		stream->open_loss = loss;
	}
	bytes_drop_front(&stream->pending, size);
	stream->taken += size;

	struct mark *marks = stream->marks.items;
	size_t passed = 0;
	for (; passed < stream->marks.count && marks[passed].position < stream->taken; passed++) {
		const struct mark *mark = &marks[passed];
		if (mark->kind == MARK_SKIP)
			settle_as_lost(stream, mark->instructions, mark->loss);
		else if (stream->open_loss)
			settle_as_lost(stream, mark->instructions, stream->open_loss);
		else if (mark->kind == MARK_PROOF)
			stream->settled = mark->instructions;
		if (mark->kind == MARK_SYNC && !loss)
			stream->open_loss = NULL;
	}
	stream->marks.count -= passed;
	if (passed)
		memmove(marks, marks + passed, stream->marks.count * sizeof(*marks));
}
