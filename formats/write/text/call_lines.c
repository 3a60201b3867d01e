#include "formats/write/text/call_lines.h"

enum {
	KEPT_LOG = 13,
	MOST_TEXT = 2 << 20,
	KEY_WORDS = 5
};

enum piece_subject {
	PIECE_OF_SPAN,
	PIECE_OF_LENGTH,
	PIECE_OF_PLACE
};

struct piece_key {
	uint64_t words[KEY_WORDS];
};

struct kept_piece {
	struct piece_key key;
	uint32_t start, size; /* in `text` */
};

static enum piece_subject subject_of(enum field field)
{
	if (!field_is_of_code(field))
		return PIECE_OF_SPAN;
	return field == FIELD_INSTRUCTIONS || field == FIELD_DURATION || field == FIELD_ID ||
			       field == FIELD_PARENT
		       ? PIECE_OF_LENGTH
		       : PIECE_OF_PLACE;
}

static bool depends_on_address(enum field field)
{
	return field_is_of_code(field) && field < FIELD_DEPTH && field != FIELD_KIND &&
	       field != FIELD_SYM && field != FIELD_FUNCTION;
}

bool call_writer_init(struct call_writer *writer, const struct line_format *format,
		      struct auxflow_code *store, struct line_writer *lines)
{
	struct piece *piece = NULL;

	*writer = (struct call_writer){ .format = format, .store = store, .lines = lines };
	/* The line's ending goes with the last piece, so that must be one that is kept here. */
	for (uint8_t i = 0; i <= format->column_count; i++) {
		bool is_ending = i == format->column_count;
		enum piece_subject subject =
			is_ending ? PIECE_OF_PLACE : subject_of(format->columns[i].field);

		if (!piece || piece->subject != subject) {
			piece = &writer->pieces[writer->piece_count++];
			*piece = (struct piece){ i, i, (uint8_t)subject };
		}
		piece->end += !is_ending;
		writer->shows_code |= !is_ending && depends_on_address(format->columns[i].field);
	}
	return (writer->kept = calloc(1 << KEPT_LOG, sizeof *writer->kept));
}

void call_writer_deinit(struct call_writer *writer)
{
	free(writer->kept);
	vec_free(&writer->text);
}

static NOINLINE bool make_piece(struct call_writer *writer, const struct piece *piece,
				const struct context *context, const struct call_line *line,
				struct kept_piece *kept)
{
	const struct line_format *format = writer->format;
	struct row row = { .context = context,
			   .ip = line->ip,
			   .has_ip = true,
			   .kind = line->leaves ? AUXFLOW_KIND_RETURN : AUXFLOW_KIND_CALL,
			   .call = { line->function, line->depth, line->instructions,
				     line->duration, line->has_duration, line->is_leaf,
				     line->call_site, line->id, line->parent },
			   .detail = line->detail };

	if (writer->text.count > MOST_TEXT) {
		memset(writer->kept, 0, sizeof *writer->kept << KEPT_LOG);
		writer->text.count = 0;
	}
	if (!vec_reserve(&writer->text, (size_t)LONGEST_LINE + COPY_OVERRUN))
		return false;

	char *start = writer->text.items + writer->text.count, *end = start;

	for (unsigned i = piece->first; i < piece->end; i++)
		end = put_cell(end, format, &format->columns[i], &row, writer->store);
	if (piece == &writer->pieces[writer->piece_count - 1])
		end = stpcpy(end, format->ending);
	kept->start = (uint32_t)writer->text.count;
	kept->size = (uint32_t)(end - start);
	writer->text.count += kept->size;
	return true;
}

/* The first word of a key is never 0. */
ALWAYS_INLINE const struct kept_piece *
find_piece(struct call_writer *writer, const struct piece *piece, const struct context *context,
	   const struct call_line *line, struct piece_key key)
{
	uint64_t *words = key.words, difference = 0;
	uint64_t hash =
		hash_mix(hash_mix(words[0] + words[3]) ^ (words[1] + (words[2] << 20) + words[4]));
	struct kept_piece *kept = &writer->kept[hash >> (64 - KEPT_LOG)];

#pragma GCC unroll 8
	for (size_t i = 0; i < KEY_WORDS; i++)
		difference |= kept->key.words[i] ^ words[i];
	if (likely(!difference))
		return kept;
	if (!make_piece(writer, piece, context, line, kept))
		return NULL;
	kept->key = key;
	return kept;
}

ALWAYS_INLINE bool add_text(byte_buffer *out, const char *text, size_t size, const size_t vectors)
{
	if (unlikely(out->capacity - out->count < size + COPY_OVERRUN)) {
		byte_buffer grown = *out;

		if (!vec_reserve(&grown, size + COPY_OVERRUN))
			return false;
		*out = grown;
	}
	copy_over(out->items + out->count, text, size, 0, vectors * VECTOR_SIZE);
	out->count += size;
	return true;
}

ALWAYS_INLINE bool write_line(struct call_writer *writer, const struct call_line *line,
			      byte_buffer *out)
{
	const struct context *context = writer->context;

	if (unlikely(line->time != writer->time || !writer->prefixes)) {
		writer->time = line->time;
		writer->prefixes =
			line_prefixes(writer->lines, &(struct span_view){ .time = line->time,
									  .context = context });
	}

	const struct prefixes *prefixes = writer->prefixes;
	const uint16_t *start = prefixes->starts + (writer->pieces->subject != PIECE_OF_SPAN);
	uint64_t shape = 1U | (unsigned)line->leaves << 8;

	for (const struct piece *piece = writer->pieces;
	     piece < writer->pieces + writer->piece_count; piece++, shape++) {
		const struct kept_piece *kept;

		if (piece->subject == PIECE_OF_SPAN) {
			if (!add_text(out, prefixes->text + start[0], (size_t)start[1] - start[0],
				      1))
				return false;
			start++;
		} else if (piece->subject == PIECE_OF_LENGTH) {
			kept = find_piece(
				writer, piece, context, line,
				(struct piece_key){ { shape | (unsigned)line->has_duration << 9,
						      line->instructions, line->duration,
						      line->id } });
			if (!kept ||
			    !add_text(out, writer->text.items + kept->start, kept->size, 1))
				return false;
		} else {
			uint64_t code = writer->shows_code
						? hash_mix(context->view.shared_key) + line->ip
						: 0;

			kept = find_piece(
				writer, piece, context, line,
				(struct piece_key){ { shape | (unsigned)line->is_leaf << 9 |
							      (uint64_t)line->depth << 32,
						      (uintptr_t)line->function,
						      (uintptr_t)line->detail,
						      (uintptr_t)line->call_site, code } });
			if (!kept ||
			    !add_text(out, writer->text.items + kept->start, kept->size, 4))
				return false;
		}
	}
	return true;
}

FOR_NEWER_CPUS bool write_call_lines(struct call_writer *writer, const struct call_lines *lines,
				     byte_buffer *out)
{
	byte_buffer text = *out; /* a copy, which the stores cannot change */
	size_t done = 0;

	while (done < lines->count && write_line(writer, &lines->lines[done], &text))
		done++;
	*out = text;
	return done == lines->count;
}
