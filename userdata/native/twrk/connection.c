/* A connection's life, and the requests that it sends. */
#include "twrk/connection.h"

void send_tls_output(struct client *client, struct connection *connection) {
    struct buffer *output = &client->tls_output;
    if (connection->stream.state == STREAM_OPEN)
        stream_send(client->loop, &connection->stream, output->data, output->length);
    output->length = 0;
}

NEVER_INLINE void disconnect(struct client *client, struct connection *connection) {
    if (connection->tls) {
        tls_say_goodbye(connection->tls);
        tls_close(connection->tls);
        connection->tls = NULL;
        send_tls_output(client, connection);
    }
    stream_close(client->loop, &connection->stream);
    buffer_clear(&connection->partial_head);
    forget_kept_reply(connection);
    connection->reply = (struct reply){0};
    connection->has_sent = connection->may_retry = false;
    enter(client, connection, CLOSED, 0);
}

/* The next sweep tries again; doing so now would spin. */
void fail_to_connect(struct client *client, struct connection *connection) {
    client->results->errors.connect++;
    connection->owes = false;
    disconnect(client, connection);
}

void start_connect(struct client *client, struct connection *connection) {
    const struct address *address = client->plan.address;
    int64_t now = monotonic_ns();
    if (!connection->owes && !has_requests_left(client, now))
        return;
    if (stream_connect(client->loop, &connection->stream, (struct sockaddr *)&address->socket,
                       address->length))
        enter(client, connection, CONNECTING, now);
    else
        fail_to_connect(client, connection);
}

void finish_connect(struct client *client, struct connection *connection) {
    int64_t now = monotonic_ns();
    if (!client->started)
        *client->plan.last_connected = now;
    carry_on(client, connection, now);
}

/* One that ended before its first request waits for the sweep, or else this could spin. */
NEVER_INLINE void reconnect(struct client *client, struct connection *connection) {
    bool was_used = connection->has_sent;
    disconnect(client, connection);
    if (was_used)
        start_connect(client, connection);
}

static NEVER_INLINE void send_encrypted(struct client *client, struct connection *connection,
                                        struct cursor text) {
    tls_write(connection->tls, text);
    send_tls_output(client, connection);
}

ALWAYS_INLINE void send_text(struct client *client, struct connection *connection,
                             struct cursor text, int64_t now) {
    enter(client, connection, WAITING, now);
    connection->has_sent = true;
    connection->progress = (struct progress){0};
    await_reply(client, connection);
    if (UNLIKELY(connection->tls))
        send_encrypted(client, connection, text);
    else
        stream_send(client->loop, &connection->stream, text.at, text.end - text.at);
}

/* A script would make other requests if it were asked again. */
static NEVER_INLINE void save_if_it_may_be_owed(const struct client *client,
                                                struct connection *connection,
                                                const struct batch *batch) {
    connection->scripted.length = 0;
    if (client->plan.retries_closed || (client->is_open_loop && batch->shape.count > 1))
        buffer_append(&connection->scripted, batch->text.at, batch->text.end - batch->text.at);
}

static void send_batch(struct client *client, struct connection *connection,
                       const struct batch *batch, int64_t now) {
    if (UNLIKELY(client->plan.source->script))
        save_if_it_may_be_owed(client, connection, batch);
    connection->sent = batch->shape;
    connection->answered = 0;
    connection->waited_us = 0;
    send_text(client, connection, batch->text, now);
}

void send_now(struct client *client, struct connection *connection, int64_t now) {
    const struct batch *batch = source_next(client->plan.source);
    /* The time that a script takes is not the server's. */
    connection->due = UNLIKELY(client->plan.script) ? monotonic_ns() : now;
    send_batch(client, connection, batch, connection->due);
}

void send_scheduled(struct client *client, struct connection *connection) {
    const struct batch *batch = source_next(client->plan.source);
    int64_t now = monotonic_ns();
    connection->due = schedule_next_due(&client->schedule);
    client->schedule.next += batch->shape.count;
    if (is_measured(client, connection->due)) {
        int64_t possible =
            connection->due > connection->since ? connection->due : connection->since;
        histogram_record(&client->results->send_lag_us, in_microseconds(now - possible));
    }
    send_batch(client, connection, batch, now);
}

static NEVER_INLINE void send_owed(struct client *client, struct connection *connection,
                                   int64_t now) {
    struct source *source = client->plan.source;
    struct cursor text = source->script ? buffer_content(&connection->scripted)
                                        : source_repeat(source, &connection->sent);
    struct batch answered;
    batch_from(&answered, text, connection->answered, NULL);
    connection->owes = false;
    send_text(client, connection, (struct cursor){answered.text.end, text.end}, now);
}

static NEVER_INLINE void delay(struct client *client, struct connection *connection, int64_t now) {
    /* A connection that the server closed in its pause sleeps only for the rest of it. */
    if (connection->has_rested) {
        connection->has_rested = false;
        send_now(client, connection, now);
        return;
    }
    enter(client, connection, DELAYED, now);
    if (!connection->has_alarm)
        alarms_add(&client->delays, now + script_delay_ns(client->plan.script), connection);
    connection->has_alarm = true;
}

void carry_on(struct client *client, struct connection *connection, int64_t now) {
    if (UNLIKELY(connection->owes))
        send_owed(client, connection, now);
    else if (client->is_open_loop || !client->started || now >= client->measured.end)
        enter(client, connection, IDLE, now);
    else if (UNLIKELY(client->script_delays))
        delay(client, connection, now);
    else
        send_now(client, connection, now);
}

/* A server may end a connection in the middle of a batch, and that is no error. */
void reconnect_as_told(struct client *client, struct connection *connection) {
    connection->owes = client->is_open_loop && connection->answered < connection->sent.count;
    reconnect(client, connection);
}

void retry(struct client *client, struct connection *connection) {
    if (is_measured(client, monotonic_ns()))
        client->results->retries += connection->sent.count - connection->answered;
    connection->owes = true;
    reconnect(client, connection);
}
