/*
 * writer.c
 *	  Packs keys and rows into pages, and sends each when it is full.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "client/writer.h"

/* The smallest entry is one word, and has an offset. */
#define MIN_BYTES_PER_ROW (8 + sizeof(uint32))

void
writer_init(PageWriter *writer, SortClient *client)
{
	uint32 page_bytes = client_page_bytes(client);

	StaticAssertStmt(offsetof(Key, bytes) == ENTRY_HEAD_BYTES,
					 "a key must be laid out like an entry");

	/* Half a page for the row, a quarter for the texts, and the key is small. */
	*writer = (PageWriter){
		.client = client,
		.offsets = palloc(page_bytes / MIN_BYTES_PER_ROW * sizeof(uint32)),
		.max_row_bytes = page_bytes / 2,
		.starts_run = true,
	};
}

void
writer_flush(PageWriter *writer)
{
	SortPage *page = writer->page;

	if (page == NULL)
		return;
	page->kind = PAGE_ENTRIES;
	page->rows = writer->rows;
	page->tail = (uint32) (writer->next - (char *) page);
	page->bytes = page->tail + writer->rows * sizeof(uint32);
	memcpy(writer->next, writer->offsets, writer->rows * sizeof(uint32));
	client_submit(writer->client, writer->starts_run);

	writer->rows_sent += writer->rows;
	writer->starts_run = false;
	writer->page = NULL;
	writer->room = 0;
	writer->rows = 0;
}

void
writer_next_page(PageWriter *writer)
{
	writer_flush(writer);
	writer->page = client_page(writer->client);
	writer->next = (char *) (writer->page + 1);
	writer->room = client_page_bytes(writer->client) - sizeof(SortPage);
}

/*
 * A text that is cut short still gives the service a consistent order, but not
 * surely the right one, so the backend has to check the result.
 */
static uint32
length_to_send(PageWriter *writer, const KeyText *text)
{
	uint32 limit = writer->max_row_bytes / 2 / KEY_MAX_TEXTS;

	if (text->length <= limit)
		return text->length;
	writer->needs_check = true;
	return pg_mbcliplen(text->data, (int) text->length, (int) limit);
}

char *
writer_add_with_texts(PageWriter *writer, const Key *key, uint32 row_bytes)
{
	EntryTexts texts = {.bytes = sizeof(EntryTexts), .count = key->ntexts};
	uint32 lengths[KEY_MAX_TEXTS];
	char *row;
	char *next;

	for (uint32 i = 0; i < texts.count; i++)
	{
		lengths[i] = length_to_send(writer, &key->texts[i]);
		texts.bytes += entry_text_bytes(lengths[i]);
	}
	row = writer_begin_entry(writer, key, row_bytes, texts.bytes);
	next = row + PAGE_ALIGN(row_bytes);
	memcpy(next, &texts, sizeof(texts));
	next += sizeof(texts);

	for (uint32 i = 0; i < texts.count; i++)
	{
		const KeyText *text = &key->texts[i];
		EntryText header = {lengths[i], text->key_start, text->locale,
							text->descending};
		uint32 bytes = entry_text_bytes(lengths[i]);

		memset(next + bytes - 8, 0, 8);
		memcpy(next, &header, sizeof(header));
		memcpy(next + sizeof(header), text->data, lengths[i]);
		next += bytes;
	}
	return row;
}
