/* The seam between the loop and the kernel interface that drives it. */
#pragma once

#include "common/loop.h"

struct engine {
    /* Returns a zeroed loop at the start of the engine's own state, or NULL. */
    struct loop *(*create)(const struct loop_options *, struct loop_failure *);
    void (*enter)(struct loop *);
    void (*destroy)(struct loop *);
    void (*turn)(struct loop *, int64_t timeout_ns);

    bool (*attach)(struct loop *, struct stream *);
    void (*detach)(struct loop *, struct stream *);
    /* Called when stream_interest may have changed. */
    void (*watch)(struct loop *, struct stream *);
    /* Whatever the socket refuses, for any reason, goes to the backlog. */
    void (*send)(struct loop *, struct stream *, const char *data, size_t length);
    /* Afterwards, all that was sent is either in a socket or in a backlog. */
    void (*flush)(struct loop *);
};

extern const struct engine uring_engine, epoll_engine;

enum interest {
    WANTS_NOTHING,
    WANTS_CONNECTION,
    WANTS_INPUT,
    WANTS_ROOM,
};

static inline enum interest stream_interest(const struct stream *stream) {
    if (stream->state == STREAM_CONNECTING || stream->backlog.length > 0)
        return WANTS_ROOM;
    if (stream->state == STREAM_OPEN || stream->state == STREAM_LINGERING)
        return WANTS_INPUT;
    return stream->state == STREAM_LISTENING ? WANTS_CONNECTION : WANTS_NOTHING;
}

/* Events carry a key, not a pointer, as they can outlive their stream. The low bits are spare. */
#define KEY_SPARE_BITS 2

static inline uint64_t stream_key(const struct stream *stream) {
    return (uint64_t)stream->serial << 32 | (uint32_t)stream->fd << KEY_SPARE_BITS;
}

static inline struct stream *stream_by_key(const struct loop *loop, uint64_t key) {
    struct stream *stream = loop->streams[(uint32_t)key >> KEY_SPARE_BITS];
    return stream && stream->serial == key >> 32 ? stream : NULL;
}

/* What an engine reports. Each of these may close the stream: look it up again afterwards. */
void stream_on_ready(struct loop *, struct stream *); /* for a connection or for room */
void stream_on_input_end(struct loop *, struct stream *, bool failed);

static inline void stream_on_input(struct loop *loop, struct stream *stream, const char *data,
                                   size_t length) {
    if (stream->state == STREAM_OPEN)
        loop->handlers->received(loop, stream, data, length);
}

/* Resumes paused listeners and closes streams that have lingered for long enough. */
void streams_do_chores(struct loop *);

/* Fills in the reason from `error` and returns NULL. */
struct loop *loop_failed(struct loop_failure *, const char *what, int error);
