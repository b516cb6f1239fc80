/* What a connection's replies, and its end, count as. */
#include "twrk/connection.h"

/* The timeout starts again each time that this much has come. */
#define PROGRESS_BYTES (64 * 1024)
/* With less of a body to come, the system calls of a bulk read cost more than they save. */
#define LEAST_BULK (16 * 1024)

static NEVER_INLINE bool misses_range(const struct client *client,
                                      const struct connection *connection) {
    /* Any other status that the user has listed, such as a redirect, need not hold the range. */
    if (client->plan.checks->has_status_list && !is_success(connection->reply.status))
        return false;
    const struct batch_shape *sent = &connection->sent;
    const struct path *path =
        paths_draw(client->plan.source->paths, sent->first_draw + connection->answered);
    return path->has_range && !reply_holds_range(&connection->reply, path->range,
                                                 batch_is_head(sent, connection->answered));
}

/*
 * Replies can come in waves, and a burst is too short for those to even out. So a request that lies
 * across an edge of the measured time counts towards the rate by its share inside.
 */
static NEVER_INLINE void count_at_edge(struct client *client, const struct connection *connection,
                                       int64_t now, bool is_counted) {
    struct window measured = client->measured;
    int64_t from = connection->since > measured.from ? connection->since : measured.from;
    int64_t until = now < measured.until ? now : measured.until;
    double share = until > from ? (double)(until - from) / (now - connection->since) : 0;
    client->results->edge_requests += share - is_counted;
    client->results->uncounted_replies += !is_counted;
}

/* The verdict must not depend on when the sweep comes, so lateness is checked here too. */
ALWAYS_INLINE void count_reply(struct client *client, struct connection *connection, int64_t now) {
    struct results *results = client->results;
    bool is_counted =
        is_measured(client, now) && !is_late(client, connection, connection->since, now);
    if (is_counted) {
        results->requests++;
        results->statuses[connection->reply.status]++;
        if (UNLIKELY(!client->plan.checks->accepted.has[connection->reply.status])) {
            results->errors.status++;
        } else if (UNLIKELY(client->checks_ranges) && misses_range(client, connection)) {
            results->errors.status++;
            results->missed_ranges++;
        }
    }
    if (UNLIKELY(!is_counted || connection->since < client->measured.from))
        count_at_edge(client, connection, now, is_counted);
    connection->answered++;
    connection->may_retry = true;
    uint64_t latency_us = in_microseconds(now - connection->due);
    if (is_late(client, connection, connection->due, now)) {
        results->errors.timeout++;
    } else if (is_measured(client, client->times_by_due ? connection->due : now)) {
        histogram_record(&results->latency_us, latency_us);
        results->connection_wait_us += latency_us - connection->waited_us;
    }
    connection->waited_us = latency_us;
    if (UNLIKELY(connection->reply.is_kept))
        finish_kept_reply(client, connection, is_counted);
}

/* Counts a whole reply, and returns whether the connection waits for another. */
ALWAYS_INLINE bool finish_reply(struct client *client, struct connection *connection, int64_t now) {
    bool is_last = connection->answered + 1 == connection->sent.count;
    count_reply(client, connection, now);
    if (UNLIKELY(!connection->reply.persists || (is_last && connection->sent.asks_to_close))) {
        reconnect_as_told(client, connection);
        return false;
    }
    if (is_last)
        carry_on(client, connection, now);
    else
        await_reply(client, connection);
    return !is_last;
}

/* For `length` bytes that left a reply unfinished. */
static NEVER_INLINE void note_progress(struct client *client, struct connection *connection,
                                       size_t length, int64_t now) {
    struct progress *progress = &connection->progress;
    if (http_content_ahead(&connection->reply.body) >= LEAST_BULK)
        stream_read_in_bulk(client->loop, &connection->stream);
    progress->bytes += length;
    if (progress->bytes < PROGRESS_BYTES || is_late(client, connection, connection->since, now))
        return;
    progress->bytes %= PROGRESS_BYTES;
    if (connection->reply.body.passed >= PROGRESS_BYTES) /* in small chunks */
        stream_read_in_bulk(client->loop, &connection->stream);
    if (now < client->measured.until || client->plan.has_bursts)
        progress->renewed = now;
    else if (!client->is_open_loop)
        disconnect(client, connection); /* it is no timeout, and its end would count for nothing */
}

static int64_t count_bytes(struct client *client, size_t length) {
    int64_t now = monotonic_ns();
    if (is_measured(client, now))
        client->results->bytes += length;
    return now;
}

static void on_connected(struct loop *loop, struct stream *stream) {
    finish_connect(loop->owner, (struct connection *)stream);
}

static void on_received(struct loop *loop, struct stream *stream, const char *data, size_t length) {
    struct client *client = loop->owner;
    struct connection *connection = (struct connection *)stream;
    int64_t now = count_bytes(client, length);

    struct cursor input = buffer_resume(&connection->partial_head, data, length);
    bool was_waiting = connection->phase == WAITING;
    while (LIKELY(was_waiting)) {
        bool answers_head = batch_is_head(&connection->sent, connection->answered);
        const struct status_set *wanted = &client->kept_statuses[connection->is_sampled];
        enum http_result result =
            read_reply(&input, &connection->reply, answers_head, wanted, &connection->text);
        if (result == HTTP_INCOMPLETE) {
            buffer_suspend(&connection->partial_head, input);
            if (connection->text.body.length > 0)
                take_kept_content(client, connection);
            note_progress(client, connection, length, now);
            return;
        }
        if (UNLIKELY(result == HTTP_MALFORMED))
            break;
        if (connection->answered + 1 == connection->sent.count) {
            http_skip_empty_lines(&input);
            /* Bytes after the last reply answer no request, so its framing cannot be trusted. */
            if (UNLIKELY(input.at < input.end && connection->reply.persists))
                break;
            buffer_suspend(&connection->partial_head, (struct cursor){input.end, input.end});
        }
        if (!finish_reply(client, connection, now))
            return;
    }
    http_skip_empty_lines(&input);
    if (was_waiting || input.at < input.end) {
        client->results->errors.read++;
        reconnect(client, connection);
    }
}

static uint64_t unwanted_bytes(struct loop *loop, struct stream *stream) {
    (void)loop;
    const struct reply *reply = &((struct connection *)stream)->reply;
    const struct http_body *body = &reply->body;
    uint64_t content = http_content_ahead(body);
    bool is_small_chunk = body->state == CHUNK_DATA && content < LEAST_BULK;
    return reply->is_kept || is_small_chunk ? 0 : content;
}

static void on_dropped(struct loop *loop, struct stream *stream, size_t length) {
    struct client *client = loop->owner;
    struct connection *connection = (struct connection *)stream;
    int64_t now = count_bytes(client, length);
    http_pass_content(&connection->reply.body, length);
    if (connection->reply.body.state != BODY_COMPLETE || finish_reply(client, connection, now))
        note_progress(client, connection, length, now);
}

/* A server may close a kept-alive connection just as a request sets out, and cannot know of it. */
static bool should_retry(const struct client *client, const struct connection *connection) {
    return client->plan.retries_closed && connection->may_retry &&
           connection->partial_head.length == 0 && !reply_is_under_way(&connection->reply);
}

static void on_closed(struct loop *loop, struct stream *stream, enum close_cause cause) {
    struct client *client = loop->owner;
    struct connection *connection = (struct connection *)stream;
    struct errors *errors = &client->results->errors;
    if (cause == CLOSED_BY_CONNECT_ERROR) {
        fail_to_connect(client, connection);
    } else if (connection->phase != WAITING) {
        reconnect(client, connection); /* no request is lost */
    } else if (cause == CLOSED_IN_ORDER && reply_ends_at_close(&connection->reply)) {
        finish_reply(client, connection, monotonic_ns());
    } else if (should_retry(client, connection)) {
        retry(client, connection);
    } else {
        ++*(cause == CLOSED_BY_WRITE_ERROR ? &errors->write : &errors->read);
        reconnect(client, connection);
    }
}

const struct loop_handlers plain_handlers = {
    .connected = on_connected,
    .received = on_received,
    .unwanted = unwanted_bytes,
    .dropped = on_dropped,
    .closed = on_closed,
};
