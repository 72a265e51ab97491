#include "state/state.h"

#include "base/alloc.h"
#include "base/folders.h"
#include "base/text.h"
#include "state/lock.h"
#include "state/migrations.h"

#include <pwd.h>
#include <unistd.h>

static sn_status default_folder(char **out, sn_error *err)
{
    const char *state_home = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state_home && *state_home == '/') {
        *out = sn_strf("%s/sinter", state_home);
        return SN_OK;
    }
    if (!home || !*home) {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : NULL;
    }
    if (!home)
        return sn_fail(err, SN_IO, "neither XDG_STATE_HOME nor HOME is set");
    *out = sn_strf("%s/.local/state/sinter", home);
    return SN_OK;
}

static sn_status open_folder(const sn_env *env, const char *where, sn_state *state, sn_error *err)
{
    state->folder = sn_strdup(where);
    if (!where)
        SN_TRY(default_folder(&state->folder, err));
    SN_TRY(sn_make_folders(state->folder, 0700, err));
    char *path = sn_strf("%s/state.db", state->folder);
    state->lock_path = sn_strf("%s/state.lock", state->folder);
    sn_status status =
        sn_db_open_file(env, path, &(sn_db_options){.create = true, .lazy = true}, &state->db, err);
    free(path);
    return status;
}

sn_status sn_state_open(const sn_env *env, const char *where, sn_state **out, sn_error *err)
{
    sn_status status;
    sn_state *state = SN_NEW(sn_state);
    const char *usual = getenv("SINTER_STATE");
    if (!where && usual && *usual)
        where = usual;
    bool is_uri = where && strstr(where, "://");
    state->held = sn_held_locks_new(env, is_uri ? where : NULL);
    *out = NULL;

    if (is_uri)
        SN_IGNORE(default_folder(&state->folder, err)); /* Only a key for secrets needs it. */
    if (!is_uri)
        SN_CHECK(open_folder(env, where, state, err));
    else if (sn_starts_with(where, "postgres"))
        SN_CHECK(sn_db_open(env, where, &(sn_db_options){.reconnect = true}, &state->db, err));
    else
        SN_CHECK(sn_fail(err, SN_INVALID, "give a folder or a postgresql:// URI"));
    SN_CHECK(sn_state_migrate(state->db, err));
    *out = state;
    return SN_OK;

done:
    sn_state_close(state);
    return sn_context(err, status,
                      "cannot open the state store; choose a writable place with --state");
}

void sn_state_close(sn_state *state)
{
    if (!state)
        return;
    sn_db_close(state->db);
    sn_held_locks_free(state->held);
    free(state->folder);
    free(state->lock_path);
    free(state);
}
