#include "cli/console.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/print.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_COLUMNS 24
#define REDRAW_INTERVAL_MS 100

struct sn_console {
    sn_observer observer;
    pthread_mutex_t lock;
    sn_log_level lowest_level;
    bool terminal;
    bool bar_visible;
    const char *label;
    int64_t done_bytes;
    int64_t planned_bytes;
    int64_t started_ms;
    int64_t next_draw_ms;
};

static void erase_bar(sn_console *console)
{
    if (console->bar_visible)
        fputs("\r\033[K", stderr);
    console->bar_visible = false;
}

static void draw_bar(sn_console *console, int64_t now_ms)
{
    double share = SN_MIN((double)console->done_bytes / (double)console->planned_bytes, 1.0);
    double seconds = (double)SN_MAX(now_ms - console->started_ms, 1) / 1000;
    sn_text line = {0};
    sn_text_putc(&line, '[');
    for (int i = 0; i < BAR_COLUMNS; i++)
        sn_text_putc(&line, i < share * BAR_COLUMNS ? '#' : '-');
    sn_text_printf(&line, "] %3.0f%% of %s, %s/s  ", share * 100,
                   sn_format_size(console->planned_bytes).text,
                   sn_format_size((int64_t)((double)console->done_bytes / seconds)).text);
    /* One byte must be one column, or the line could wrap and never be erased. */
    for (const char *at = console->label; *at; at++)
        sn_text_putc(&line, *at >= ' ' && *at <= '~' ? *at : '?');

    struct winsize size;
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    fprintf(stderr, "\r%.*s\033[K", columns - 1, sn_text_str(&line));
    console->bar_visible = true;
    sn_text_clear(&line);
}

static void on_progress(sn_observer *self, int64_t done_bytes, int64_t planned_bytes)
{
    sn_console *console = (sn_console *)self;
    if (!console->terminal)
        return;
    pthread_mutex_lock(&console->lock);
    console->done_bytes += done_bytes;
    console->planned_bytes += planned_bytes;
    int64_t now_ms = sn_monotonic_ms();
    if (console->label && console->planned_bytes > 0 && now_ms >= console->next_draw_ms) {
        draw_bar(console, now_ms);
        console->next_draw_ms = now_ms + REDRAW_INTERVAL_MS;
    }
    pthread_mutex_unlock(&console->lock);
}

static void on_log(sn_observer *self, sn_log_level level, const char *message)
{
    sn_console *console = (sn_console *)self;
    if (level < console->lowest_level)
        return;
    pthread_mutex_lock(&console->lock);
    erase_bar(console);
    sn_print_line(stderr, "sinter: %s%s", level == SN_LOG_WARNING ? "warning: " : "", message);
    pthread_mutex_unlock(&console->lock);
}

sn_console *sn_console_new(sn_log_level lowest_level)
{
    sn_console *console = SN_NEW(sn_console);
    console->observer = (sn_observer){on_log, on_progress};
    console->lowest_level = lowest_level;
    console->terminal = isatty(STDERR_FILENO) && !sn_str_equal(getenv("TERM"), "dumb");
    pthread_mutex_init(&console->lock, NULL);
    return console;
}

void sn_console_free(sn_console *console)
{
    if (!console)
        return;
    pthread_mutex_destroy(&console->lock);
    free(console);
}

sn_observer *sn_console_observer(sn_console *console)
{
    return &console->observer;
}

void sn_console_begin(sn_console *console, const char *label)
{
    pthread_mutex_lock(&console->lock);
    erase_bar(console);
    console->label = label;
    console->done_bytes = console->planned_bytes = 0;
    console->started_ms = console->next_draw_ms = sn_monotonic_ms();
    pthread_mutex_unlock(&console->lock);
}

void sn_console_end(sn_console *console)
{
    sn_console_begin(console, NULL);
}
