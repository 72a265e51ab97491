#include "net/tcp.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define RECEIVE_BYTES 16384

/* Returns 0, or an errno. */
static int await(int fd, short events, int64_t deadline_ms)
{
    for (;;) {
        int64_t left_ms = SN_MAX(deadline_ms - sn_monotonic_ms(), 0);
        int ready = poll(&(struct pollfd){fd, events, 0}, 1, (int)SN_MIN(left_ms, INT_MAX));
        if (ready >= 0)
            return ready ? 0 : ETIMEDOUT;
        if (errno != EINTR)
            return errno;
    }
}

static sn_status fail(sn_error *err, int errnum, const char *doing)
{
    char scratch[128];
    return sn_fail(err, SN_IO, "%s: %s", doing, strerror_r(errnum, scratch, sizeof scratch));
}

static int connect_to(const struct addrinfo *address, int64_t deadline_ms, int *fd)
{
    *fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (*fd < 0)
        return errno;
    int problem = connect(*fd, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    if (problem == EINPROGRESS) {
        problem = await(*fd, POLLOUT, deadline_ms);
        if (!problem)
            getsockopt(*fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){sizeof problem});
    }
    if (problem) {
        close(*fd);
        *fd = -1;
    }
    return problem;
}

sn_status sn_tcp_connect(const char *host, const char *port, int64_t deadline_ms, int *fd,
                         sn_error *err)
{
    *fd = -1;
    struct addrinfo *addresses;
    int code = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (code != 0)
        return sn_fail(err, SN_IO, "looking up the host: %s", gai_strerror(code));
    int problem = EHOSTUNREACH;
    for (const struct addrinfo *each = addresses; each && problem; each = each->ai_next)
        problem = connect_to(each, deadline_ms, fd);
    freeaddrinfo(addresses);
    return problem ? fail(err, problem, "connecting") : SN_OK;
}

sn_status sn_tcp_send(int fd, sn_slice bytes, int64_t deadline_ms, sn_error *err)
{
    for (size_t sent = 0; sent < bytes.size;) {
        int problem = await(fd, POLLOUT, deadline_ms);
        if (problem)
            return fail(err, problem, "sending");
        ssize_t count = send(fd, bytes.data + sent, bytes.size - sent, MSG_NOSIGNAL);
        if (count > 0)
            sent += (size_t)count;
        else if (errno != EAGAIN && errno != EINTR)
            return fail(err, errno, "sending");
    }
    return SN_OK;
}

sn_status sn_tcp_receive(int fd, sn_buffer *into, int64_t deadline_ms, sn_error *err)
{
    SN_TRY(sn_buffer_reserve(into, RECEIVE_BYTES, err));
    for (;;) {
        int problem = await(fd, POLLIN, deadline_ms);
        if (problem)
            return fail(err, problem, "waiting for an answer");
        ssize_t count = recv(fd, into->data + into->size, into->capacity - into->size, 0);
        if (count > 0) {
            into->size += (size_t)count;
            return SN_OK;
        }
        if (count == 0)
            return sn_fail(err, SN_IO, "the server closed the connection");
        if (errno != EAGAIN && errno != EINTR)
            return fail(err, errno, "waiting for an answer");
    }
}

bool sn_tcp_is_idle(int fd)
{
    return await(fd, POLLIN, 0) == ETIMEDOUT;
}
