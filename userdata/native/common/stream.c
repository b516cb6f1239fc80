/* A stream's life, from accept or connect to close. Only the hot path differs between engines. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "common/engine.h"
#include "common/program.h"

#define ACCEPTS_PER_EVENT 64
#define CHORE_INTERVAL_NS (250 * NS_PER_MS)
#define LINGER_ROUNDS 8

static void grow_table(struct loop *loop, size_t slots) {
    loop->streams = reallocate(loop->streams, slots, sizeof *loop->streams);
    memset(loop->streams + loop->stream_slots, 0,
           (slots - loop->stream_slots) * sizeof *loop->streams);
    loop->stream_slots = slots;
}

static bool adopt(struct loop *loop, struct stream *stream, int fd, enum stream_state state) {
    if ((size_t)fd >= loop->stream_slots)
        grow_table(loop, 2 * (size_t)fd + 1);
    *stream = (struct stream){.fd = fd, .serial = ++loop->last_serial, .state = state};
    loop->streams[fd] = stream;
    if (loop->engine->attach(loop, stream))
        return true;
    stream_close(loop, stream);
    return false;
}

static void close_and_report(struct loop *loop, struct stream *stream, enum close_cause cause) {
    stream_close(loop, stream);
    loop->handlers->closed(loop, stream, cause);
}

static void change_state(struct loop *loop, struct stream *stream, enum stream_state state) {
    stream->state = state;
    loop->engine->watch(loop, stream);
}

static void schedule_chores(struct loop *loop) {
    if (!loop->chores_due)
        loop->chores_due = monotonic_ns() + CHORE_INTERVAL_NS;
}

bool stream_listen(struct loop *loop, struct stream *stream, int listening_fd) {
    return adopt(loop, stream, listening_fd, STREAM_LISTENING);
}

bool stream_connect(struct loop *loop, struct stream *stream, const struct sockaddr *address,
                    socklen_t address_length) {
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, address, address_length) < 0 && errno != EINPROGRESS) {
        close(fd);
        return false;
    }
    return adopt(loop, stream, fd, STREAM_CONNECTING);
}

void stream_send(struct loop *loop, struct stream *stream, const char *data, size_t length) {
    if (stream->backlog.length > 0)
        buffer_append(&stream->backlog, data, length);
    else if (length > 0)
        loop->engine->send(loop, stream, data, length);
}

/* Closing with input unread sends a reset, which can destroy the last reply. So wait a while. */
static void linger(struct loop *loop, struct stream *stream) {
    shutdown(stream->fd, SHUT_WR);
    change_state(loop, stream, STREAM_LINGERING);
    schedule_chores(loop);
}

void stream_finish(struct loop *loop, struct stream *stream) {
    loop->engine->flush(loop);
    if (stream->backlog.length > 0)
        stream->state = STREAM_FINISHING;
    else
        linger(loop, stream);
}

void stream_close(struct loop *loop, struct stream *stream) {
    if (stream->state == STREAM_CLOSED)
        return;
    loop->engine->detach(loop, stream);
    loop->streams[stream->fd] = NULL;
    close(stream->fd);
    buffer_clear(&stream->backlog);
    stream->state = STREAM_CLOSED;
}

static void accept_connections(struct loop *loop, struct stream *listener) {
    for (int i = 0; i < ACCEPTS_PER_EVENT; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            struct stream *stream = loop->handlers->accepted(loop);
            if (!adopt(loop, stream, fd, STREAM_OPEN))
                loop->handlers->closed(loop, stream, CLOSED_BY_CONNECT_ERROR);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            /* The listener stays readable, so trying again at once would spin. */
            change_state(loop, listener, STREAM_LISTENING_PAUSED);
            schedule_chores(loop);
            return;
        }
    }
}

static void complete_connect(struct loop *loop, struct stream *stream) {
    int error = 0;
    if (getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) || error) {
        close_and_report(loop, stream, CLOSED_BY_CONNECT_ERROR);
        return;
    }
    change_state(loop, stream, STREAM_OPEN);
    loop->handlers->connected(loop, stream);
}

static void send_backlog(struct loop *loop, struct stream *stream) {
    ssize_t sent = send(stream->fd, stream->backlog.data, stream->backlog.length, MSG_NOSIGNAL);
    if (sent < 0) {
        if (errno != EAGAIN && errno != EINTR)
            close_and_report(loop, stream, CLOSED_BY_WRITE_ERROR);
        return;
    }
    buffer_drop_front(&stream->backlog, sent);
    if (stream->backlog.length > 0)
        return;
    if (stream->peer_ended)
        close_and_report(loop, stream, CLOSED_IN_ORDER);
    else if (stream->state == STREAM_FINISHING)
        linger(loop, stream);
    else
        loop->engine->watch(loop, stream);
}

void stream_on_ready(struct loop *loop, struct stream *stream) {
    if (stream->state == STREAM_LISTENING)
        accept_connections(loop, stream);
    else if (stream->state == STREAM_CONNECTING)
        complete_connect(loop, stream);
    else if (stream->backlog.length > 0)
        send_backlog(loop, stream);
}

void stream_on_input_end(struct loop *loop, struct stream *stream, bool failed) {
    loop->engine->flush(loop);
    if (failed || stream->backlog.length == 0) {
        close_and_report(loop, stream, failed ? CLOSED_BY_READ_ERROR : CLOSED_IN_ORDER);
        return;
    }
    /* The peer closed only its own direction, and may still be reading. */
    stream->peer_ended = true;
    stream->state = STREAM_FINISHING;
}

void streams_do_chores(struct loop *loop) {
    loop->chores_due = 0;
    for (size_t fd = 0; fd < loop->stream_slots; fd++) {
        struct stream *stream = loop->streams[fd];
        if (!stream)
            continue;
        if (stream->state == STREAM_LISTENING_PAUSED) {
            change_state(loop, stream, STREAM_LISTENING);
        } else if (stream->state == STREAM_LINGERING) {
            if (++stream->lingered_rounds > LINGER_ROUNDS)
                close_and_report(loop, stream, CLOSED_IN_ORDER);
            else
                schedule_chores(loop);
        }
    }
}
