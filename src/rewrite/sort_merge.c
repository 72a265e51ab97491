/*
 * A tree of losers. A player is one 128-bit number: 14 bytes of a run's next key, a bit that says
 * that the key goes on, and the run. So most games are one comparison, with no branch, and equal
 * keys come out in the order of their runs.
 */
#include "rewrite/sort_merge.h"

#include "rewrite/sort_key.h"

typedef unsigned __int128 player;

#define PLAYER_KEY_BYTES 14
#define GOES_ON ((uint64_t)1 << 15)
#define KEY_BITS (~(uint64_t)UINT16_MAX)
#define EXHAUSTED (~(player)0)
#define PREFETCH_BYTES 128

void sn_merger_init(sn_merger *self, const sn_run_store *store, sn_run *const *runs,
                    size_t run_count, size_t stream)
{
    *self = (sn_merger){.stream = stream, .losers = sn_calloc(run_count, sizeof(player))};
    sn_run_reader_init(&self->keys, store, runs, run_count);
}

void sn_merger_clear(sn_merger *self)
{
    sn_run_reader_clear(&self->keys);
    free(self->losers);
}

static inline sn_slice key_at(const sn_run_cursor *cursor)
{
    return sn_slice_of(cursor->at + SN_CELL_HEAD_BYTES, sn_load_u32(cursor->at));
}

static inline size_t run_of(player entry)
{
    return sn_merge_step_run((sn_merge_step)entry);
}

static inline player player_of(const sn_merger *self, size_t run)
{
    const sn_run_cursor *cursor = &self->keys.cursors[run];
    if (cursor->at == cursor->end)
        return EXHAUSTED;
    sn_slice key = key_at(cursor);
    size_t depth = self->shared_bytes;
    uint64_t low = (sn_key_word(key, depth + sizeof(uint64_t)) & KEY_BITS) | run;
    return (player)sn_key_word(key, depth) << 64 | low |
           (key.size > depth + PLAYER_KEY_BYTES ? GOES_ON : 0);
}

static bool wins_by_whole_key(const sn_merger *self, player a, player b)
{
    if (a == EXHAUSTED || b == EXHAUSTED)
        return a < b;
    int order = sn_slice_compare(key_at(&self->keys.cursors[run_of(a)]),
                                 key_at(&self->keys.cursors[run_of(b)]));
    return order ? order < 0 : a < b;
}

static inline bool wins(const sn_merger *self, player a, player b)
{
    player differing = a ^ b;
    uint64_t undecided =
        (uint64_t)(differing >> 64) | ((uint64_t)differing & KEY_BITS) | (~(uint64_t)a & GOES_ON);
    return __builtin_expect(undecided == 0, 0) ? wins_by_whole_key(self, a, b) : a < b;
}

/* Plays the games below a node and returns the winner. The runs are the nodes from `run_count` on.
 */
static player play(const sn_merger *self, size_t node)
{
    if (node >= self->keys.run_count)
        return player_of(self, node - self->keys.run_count);
    player left = play(self, 2 * node), right = play(self, 2 * node + 1);
    bool left_wins = wins(self, left, right);
    self->losers[node] = left_wins ? right : left;
    return left_wins ? left : right;
}

sn_status sn_merger_seek(sn_merger *self, const int64_t *rows, sn_error *err)
{
    sn_run_reader *keys = &self->keys;
    sn_run_reader_seek(keys, self->stream, rows, 0, NULL);
    const sn_run_cursor *first = NULL;
    self->shared_bytes = SIZE_MAX;
    for (size_t run = 0; run < keys->run_count; run++) {
        if (rows[run] == keys->runs[run]->row_count)
            continue;
        sn_run_cursor *cursor = &keys->cursors[run];
        SN_TRY(sn_run_reader_load(keys, cursor, err));
        first = first ? first : cursor;
        size_t common = sn_key_common_bytes(key_at(first), key_at(cursor));
        self->shared_bytes =
            SN_MIN(self->shared_bytes, SN_MIN(common, keys->runs[run]->shared_bytes));
    }
    self->losers[0] = play(self, 1);
    self->last_word = 0;
    return SN_OK;
}

static inline player replay(const sn_merger *self, size_t run, player entry)
{
    player *losers = self->losers;
    for (size_t node = (run + self->keys.run_count) / 2; node > 0; node /= 2) {
        player other = losers[node];
        player exchanged = (other ^ entry) & (player) - (__int128)wins(self, other, entry);
        losers[node] = other ^ exchanged;
        entry ^= exchanged;
    }
    return entry;
}

sn_status sn_merger_next(sn_merger *self, sn_merge_step *steps, size_t count, sn_error *err)
{
    player winner = self->losers[0];
    uint64_t last_word = self->last_word;
    for (size_t i = 0; i < count; i++) {
        size_t run = run_of(winner);
        uint64_t word = (uint64_t)(winner >> 64);
        SN_ASSERT(winner != EXHAUSTED && word >= last_word);
        size_t common_bits = (size_t)__builtin_clzll((word ^ last_word) | 1);
        steps[i] = (sn_merge_step)(common_bits << SN_STEP_RUN_BITS | run);
        last_word = word;

        sn_run_cursor *cursor = &self->keys.cursors[run];
        cursor->at += SN_CELL_HEAD_BYTES + sn_load_u32(cursor->at);
        __builtin_prefetch(cursor->at + PREFETCH_BYTES);
        if (cursor->at == cursor->end && cursor->next_row < cursor->stream->row_count) {
            SN_TRY(sn_env_poll(self->keys.store->env, err));
            SN_TRY(sn_run_reader_load(&self->keys, cursor, err));
        }
        player next = player_of(self, run);
        if (next != winner || (next & GOES_ON))
            winner = replay(self, run, next);
    }
    self->losers[0] = winner;
    self->last_word = last_word;
    return SN_OK;
}

void sn_steps_advance(const sn_merge_step *steps, size_t count, int64_t *rows)
{
    for (size_t i = 0; i < count; i++)
        rows[sn_merge_step_run(steps[i])]++;
}
