#include "rewrite/sort_store.h"

#include "base/units.h"
#include "codec/crc.h"

#include <sys/mman.h>

#define MIN_SLAB_BYTES (64 * (size_t)SN_KIB)
#define MAX_SLAB_BYTES (32 * (size_t)SN_MIB)
#define HUGE_PAGE_BYTES (2 * (size_t)SN_MIB)

/* A merge reads more streams at once than the processor follows by itself. */
#define PREFETCH_BYTES 192
#define PREFETCH_CELLS 12

/* A spilled block is its cells in LZ4, or as they are if that saves little, and a CRC. */
#define SPILL_CODEC SN_CODEC_LZ4_RAW
#define CRC_BYTES sizeof(uint32_t)

/* What barely compresses is also the slowest to try. After such a block, a few go as they are. */
#define WORTHWHILE_PERCENT 80
#define UNTRIED_BLOCKS 15

typedef struct block {
    union {
        const uint8_t *data;
        int64_t offset;
    };
    int64_t end_row;
    uint32_t size_bytes;
    uint32_t spilled_bytes; /* Without the CRC. 0 for a block in memory. */
} block;

void sn_run_store_init(sn_run_store *self, const sn_env *env, size_t stream_count,
                       size_t block_bytes, size_t keep_bytes)
{
    *self = (sn_run_store){.env = env,
                           .stream_count = stream_count,
                           .block_bytes = block_bytes,
                           .keep_bytes = keep_bytes,
                           .lock = PTHREAD_MUTEX_INITIALIZER};
}

void sn_run_store_clear(sn_run_store *self)
{
    for (size_t i = 0; i < self->runs.count; i++)
        sn_run_free(self, self->runs.items[i]);
    for (size_t i = 0; i < self->slabs.count; i++)
        free(self->slabs.items[i]);
    SN_VEC_CLEAR(&self->runs);
    SN_VEC_CLEAR(&self->slabs);
    sn_budget_release(self->env->budget, self->kept_bytes);
    sn_spill_close(self->spill);
    pthread_mutex_destroy(&self->lock);
}

sn_run *sn_run_new(const sn_run_store *store, int64_t rank, int64_t row_count)
{
    size_t size_bytes = sizeof(sn_run) + store->stream_count * sizeof(sn_run_stream);
    sn_run *run = sn_calloc(1, size_bytes);
    sn_budget_overdraw(store->env->budget, size_bytes);
    run->rank = rank;
    run->row_count = row_count;
    for (size_t i = 0; i < store->stream_count; i++)
        run->streams[i].blocks.budget = store->env->budget;
    return run;
}

void sn_run_free(const sn_run_store *store, sn_run *run)
{
    if (!run)
        return;
    for (size_t i = 0; i < store->stream_count; i++)
        sn_buffer_clear(&run->streams[i].blocks);
    sn_budget_release(store->env->budget,
                      sizeof(sn_run) + store->stream_count * sizeof(sn_run_stream));
    free(run);
}

void sn_run_store_add(sn_run_store *self, sn_run *run)
{
    pthread_mutex_lock(&self->lock);
    SN_VEC_PUSH(&self->runs, run);
    size_t at = self->runs.count - 1;
    for (; at > 0 && self->runs.items[at - 1]->rank > run->rank; at--)
        self->runs.items[at] = self->runs.items[at - 1];
    self->runs.items[at] = run;
    pthread_mutex_unlock(&self->lock);
}

static const block *find_block(const sn_run_stream *stream, int64_t row)
{
    const block *blocks = (const block *)stream->blocks.data;
    size_t low = 0;
    for (size_t high = stream->blocks.size / sizeof(block) - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (blocks[middle].end_row > row)
            high = middle;
        else
            low = middle + 1;
    }
    return &blocks[low];
}

static int64_t first_row_of(const sn_run_stream *stream, const block *at)
{
    return at == (const block *)stream->blocks.data ? 0 : at[-1].end_row;
}

double sn_run_stream_bytes(const sn_run_stream *stream, int64_t first_row, int64_t end_row)
{
    double size_bytes = 0;
    for (const block *at = find_block(stream, first_row); first_row < end_row; at++) {
        int64_t row_count = SN_MIN(at->end_row, end_row) - first_row;
        size_bytes += (double)at->size_bytes * (double)row_count /
                      (double)(at->end_row - first_row_of(stream, at));
        first_row += row_count;
    }
    return size_bytes;
}

/* Faulting a slab in by small pages takes about as long as filling it. */
static uint8_t *allocate_slab(size_t size_bytes)
{
    if (size_bytes < HUGE_PAGE_BYTES)
        return malloc(size_bytes);
    void *slab;
    if (posix_memalign(&slab, HUGE_PAGE_BYTES, size_bytes) != 0)
        return NULL;
    madvise(slab, size_bytes - size_bytes % HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return slab;
}

static void add_slab(sn_run_store *self, size_t needed_bytes)
{
    size_t size_bytes = SN_MIN(SN_MAX(self->kept_bytes / 2, MIN_SLAB_BYTES), MAX_SLAB_BYTES);
    size_bytes = SN_MIN(SN_MAX(size_bytes, needed_bytes), self->keep_bytes - self->kept_bytes);
    sn_error unused;
    if (size_bytes < needed_bytes ||
        sn_budget_charge(self->env->budget, size_bytes, &unused) != SN_OK)
        return;
    uint8_t *slab = allocate_slab(size_bytes);
    if (!slab) {
        sn_budget_release(self->env->budget, size_bytes);
        return;
    }
    SN_VEC_PUSH(&self->slabs, slab);
    self->kept_bytes += size_bytes;
    self->room = slab;
    self->room_bytes = size_bytes;
}

/* Finds room in memory or, leaving `*out` NULL, makes sure that there is a spill file. */
static sn_status find_room(sn_run_store *self, size_t size_bytes, uint8_t **out, sn_error *err)
{
    sn_status status = SN_OK;
    *out = NULL;
    size_bytes += SN_BUFFER_PADDING;
    pthread_mutex_lock(&self->lock);
    if (size_bytes > self->room_bytes)
        add_slab(self, size_bytes);
    if (size_bytes <= self->room_bytes) {
        *out = self->room;
        self->room += size_bytes;
        self->room_bytes -= size_bytes;
    } else if (!self->spill) {
        status = sn_spill_open(self->env, &self->spill, err);
    }
    pthread_mutex_unlock(&self->lock);
    return status;
}

void sn_run_writer_init(sn_run_writer *self, sn_run_store *store, sn_compressor *compressor)
{
    sn_buffer empty = {.budget = store->env->budget};
    *self = (sn_run_writer){store, compressor, .block = empty, .compressed = empty};
}

void sn_run_writer_clear(sn_run_writer *self)
{
    sn_buffer_clear(&self->block);
    sn_buffer_clear(&self->compressed);
}

void sn_run_writer_begin(sn_run_writer *self, sn_run *run, size_t stream, bool is_coded)
{
    self->run = run;
    self->stream = &run->streams[stream];
    self->stream->is_coded = is_coded;
    self->block.size = self->untried_blocks = 0;
}

static sn_status spill_block(sn_run_writer *self, block *out, sn_error *err)
{
    sn_buffer *bytes = &self->block;
    if (self->untried_blocks > 0) {
        self->untried_blocks--;
    } else {
        self->compressed.size = 0;
        SN_TRY(sn_compress(self->compressor, SPILL_CODEC, SN_LEVEL_DEFAULT, sn_buffer_slice(bytes),
                           &self->compressed, err));
        if (self->compressed.size * 100 < bytes->size * WORTHWHILE_PERCENT)
            bytes = &self->compressed;
        else
            self->untried_blocks = UNTRIED_BLOCKS;
    }
    uint32_t crc = sn_crc32(0, sn_buffer_slice(bytes));
    out->spilled_bytes = (uint32_t)bytes->size;
    self->run->reading_bytes = SN_MAX(self->run->reading_bytes, self->block.size);
    SN_TRY(sn_buffer_append(bytes, &crc, CRC_BYTES, err));
    return sn_spill_append(self->store->spill, sn_buffer_slice(bytes), &out->offset, err);
}

sn_status sn_run_writer_flush(sn_run_writer *self, sn_error *err)
{
    if (self->block.size == 0)
        return SN_OK;
    if (self->block.size > INT32_MAX / 2)
        return sn_fail(err, SN_UNSUPPORTED, "a row has over 1 GiB in one column, too much to sort");
    block added = {.end_row = self->stream->row_count, .size_bytes = (uint32_t)self->block.size};
    uint8_t *room;
    SN_TRY(find_room(self->store, self->block.size, &room, err));
    if (room)
        added.data = memcpy(room, self->block.data, self->block.size);
    else
        SN_TRY(spill_block(self, &added, err));
    self->stream->size_bytes += added.size_bytes;
    self->block.size = 0;
    return sn_buffer_append(&self->stream->blocks, &added, sizeof added, err);
}

/* Makes sure that the block can take the cell. `*out` is how many more bytes it should take. */
static sn_status make_room(sn_run_writer *self, size_t cell_bytes, size_t *out, sn_error *err)
{
    size_t block_bytes = self->store->block_bytes;
    if (self->block.size + cell_bytes > block_bytes)
        SN_TRY(sn_run_writer_flush(self, err));
    *out = SN_MAX(block_bytes, cell_bytes) - self->block.size;
    return sn_buffer_reserve(&self->block, *out, err);
}

/* Cells of up to `step_bytes` are copied in one move. Returns how many fit. */
SN_FOR_EACH_SIZE size_t copy_fixed(sn_buffer *to, size_t room_bytes, const uint8_t *const *cells,
                                   size_t count, size_t width, size_t step_bytes)
{
    uint8_t *at = to->data + to->size;
    count = SN_MIN(count, room_bytes / width);
    for (size_t i = 0; i < count; i++, at += width)
        memcpy(at, cells[i], step_bytes);
    to->size += count * width;
    return count;
}

static size_t copy_cells(sn_buffer *to, size_t room_bytes, const uint8_t *const *cells,
                         size_t count, size_t width)
{
    if (width == SN_CODE_BYTES)
        return copy_fixed(to, room_bytes, cells, count, SN_CODE_BYTES, SN_CODE_BYTES);
    if (width > 0 && width <= 16)
        return copy_fixed(to, room_bytes, cells, count, width, 16);
    uint8_t *at = to->data + to->size, *end = at + room_bytes;
    size_t i = 0;
    for (; i < count; i++) {
        const uint8_t *ahead = cells[SN_MIN(i + PREFETCH_CELLS, count - 1)];
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + SN_BUFFER_PADDING);
        size_t size_bytes = sn_cell_size(cells[i], width);
        if (size_bytes > (size_t)(end - at))
            break;
        sn_cell_copy(at, cells[i], size_bytes);
        at += size_bytes;
    }
    to->size = (size_t)(at - to->data);
    return i;
}

sn_status sn_run_writer_add(sn_run_writer *self, const uint8_t *const *cells, size_t count,
                            size_t width, sn_error *err)
{
    for (size_t done = 0, room_bytes; done < count;) {
        SN_TRY(make_room(self, sn_cell_size(cells[done], width), &room_bytes, err));
        size_t copied = copy_cells(&self->block, room_bytes, cells + done, count - done, width);
        self->stream->row_count += (int64_t)copied;
        done += copied;
    }
    return SN_OK;
}

sn_status sn_run_writer_add_keys(sn_run_writer *self, const sn_slice *keys, size_t count,
                                 sn_error *err)
{
    for (size_t done = 0, room_bytes; done < count;) {
        SN_TRY(make_room(self, SN_CELL_HEAD_BYTES + keys[done].size, &room_bytes, err));
        uint8_t *at = self->block.data + self->block.size, *end = at + room_bytes;
        size_t first = done;
        for (; done < count && SN_CELL_HEAD_BYTES + keys[done].size <= (size_t)(end - at); done++) {
            sn_slice key = keys[done];
            sn_store_u32(at, (uint32_t)key.size);
            sn_cell_copy(at + SN_CELL_HEAD_BYTES, key.data, key.size);
            at += SN_CELL_HEAD_BYTES + key.size;
        }
        self->block.size = (size_t)(at - self->block.data);
        self->stream->row_count += (int64_t)(done - first);
    }
    return SN_OK;
}

void sn_run_reader_init(sn_run_reader *self, const sn_run_store *store, sn_run *const *runs,
                        size_t run_count)
{
    SN_ASSERT(run_count <= SN_MAX_MERGED_RUNS);
    *self = (sn_run_reader){
        .store = store,
        .runs = runs,
        .run_count = run_count,
        .cursors = sn_calloc(run_count, sizeof(sn_run_cursor)),
        .compressor = sn_compressor_new(),
        .compressed.budget = store->env->budget,
    };
    for (size_t i = 0; i < run_count; i++)
        self->cursors[i].block.budget = store->env->budget;
}

void sn_run_reader_clear(sn_run_reader *self)
{
    for (size_t i = 0; i < self->run_count; i++)
        sn_buffer_clear(&self->cursors[i].block);
    free(self->cursors);
    sn_compressor_free(self->compressor);
    sn_buffer_clear(&self->compressed);
}

void sn_run_reader_seek(sn_run_reader *self, size_t stream, const int64_t *rows, size_t width,
                        const sn_cells *plain)
{
    self->width = width;
    self->plain = plain;
    for (size_t i = 0; i < self->run_count; i++) {
        sn_run_cursor *cursor = &self->cursors[i];
        cursor->at = cursor->end = NULL;
        cursor->stream = &self->runs[i]->streams[stream];
        cursor->next_row = rows[i];
    }
}

static sn_spill_block place_of(const block *spilled)
{
    return (sn_spill_block){spilled->offset, spilled->spilled_bytes + CRC_BYTES};
}

static sn_status read_block(sn_run_reader *self, const block *wanted, sn_buffer *out, sn_error *err)
{
    bool is_compressed = wanted->spilled_bytes < wanted->size_bytes;
    sn_buffer *stored = is_compressed ? &self->compressed : out;
    SN_TRY(sn_spill_load(self->store->spill, place_of(wanted), stored, err));
    sn_slice bytes = sn_slice_of(stored->data, wanted->spilled_bytes);
    if (sn_crc32(0, bytes) != sn_load_u32(bytes.data + bytes.size))
        return sn_fail(err, SN_IO,
                       "spilled rows came back changed; choose another folder with --spill-dir");
    if (!is_compressed)
        return SN_OK;
    out->size = 0;
    return sn_decompress(self->compressor, SPILL_CODEC, bytes, wanted->size_bytes, out, err);
}

sn_status sn_run_reader_load(sn_run_reader *self, sn_run_cursor *cursor, sn_error *err)
{
    const sn_run_stream *stream = cursor->stream;
    SN_ASSERT(cursor->next_row < stream->row_count);
    const block *found = find_block(stream, cursor->next_row);
    if (found->spilled_bytes)
        SN_TRY(read_block(self, found, &cursor->block, err));
    if (found->end_row < stream->row_count && found[1].spilled_bytes)
        sn_spill_prefetch(self->store->spill, place_of(&found[1]));
    cursor->at = found->spilled_bytes ? cursor->block.data : found->data;
    cursor->end = cursor->at + found->size_bytes;

    size_t width = stream->is_coded ? SN_CODE_BYTES : self->width;
    size_t skipped = (size_t)(cursor->next_row - first_row_of(stream, found));
    cursor->at += skipped * width;
    for (; width == 0 && skipped > 0; skipped--)
        cursor->at += sn_cell_size(cursor->at, 0);
    cursor->next_row = found->end_row;
    return SN_OK;
}

/* Stops at a cursor that must be loaded. */
SN_FOR_EACH_SIZE size_t follow(sn_run_cursor *cursors, const sn_merge_step *steps, size_t count,
                               size_t width, const sn_cells *plain, const uint8_t **cells)
{
    for (size_t i = 0; i < count; i++) {
        sn_run_cursor *cursor = &cursors[sn_merge_step_run(steps[i])];
        const uint8_t *at = cursor->at;
        if (at == cursor->end)
            return i;
        __builtin_prefetch(at + PREFETCH_BYTES);
        if (width == 0)
            __builtin_prefetch(at + PREFETCH_BYTES + 64);
        if (plain && cursor->stream->is_coded) {
            cursor->at = at + SN_CODE_BYTES;
            cells[i] = sn_cells_at(plain, width, sn_cell_code(at));
        } else {
            cursor->at = at + sn_cell_size(at, width);
            cells[i] = at;
        }
    }
    return count;
}

sn_status sn_run_reader_take(sn_run_reader *self, const sn_merge_step *steps, size_t count,
                             const uint8_t **cells, size_t *taken, sn_error *err)
{
    sn_run_cursor *first = &self->cursors[sn_merge_step_run(steps[0])];
    if (first->at == first->end)
        SN_TRY(sn_run_reader_load(self, first, err));
    if (self->plain)
        *taken = follow(self->cursors, steps, count, self->width, self->plain, cells);
    else if (self->width)
        *taken = follow(self->cursors, steps, count, self->width, NULL, cells);
    else
        *taken = follow(self->cursors, steps, count, 0, NULL, cells);
    return SN_OK;
}
