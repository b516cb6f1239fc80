#include "twrk/client.h"

#include <stdlib.h>

#include "common/program.h"
#include "twrk/reply.h"

enum awaited {
    AWAITS_NOTHING, /* closed */
    AWAITS_CONNECT,
    AWAITS_REPLY,
};

struct connection {
    struct stream stream;
    enum awaited awaited;
    int64_t since;
    struct buffer partial_head;
    struct reply reply;
};

struct client {
    struct loop *loop;
    struct plan plan;
    struct results *results;
    int open_count;
    int connection_count;
    struct connection connections[];
};

static bool is_measured(const struct client *client, int64_t time) {
    return time >= client->plan.measure_from && time < client->plan.measure_until;
}

static bool is_overdue(const struct client *client, const struct connection *connection,
                       int64_t now) {
    return now - connection->since > client->plan.timeout_ns;
}

static void start_connect(struct client *client, struct connection *connection) {
    const struct target *target = client->plan.target;
    connection->since = monotonic_ns();
    if (connection->since >= client->plan.measure_until)
        return;
    if (stream_connect(client->loop, &connection->stream, (struct sockaddr *)&target->address,
                       target->address_length)) {
        connection->awaited = AWAITS_CONNECT;
        client->open_count++;
    } else {
        client->results->errors.connect++;
    }
}

static void disconnect(struct client *client, struct connection *connection) {
    stream_close(client->loop, &connection->stream);
    buffer_clear(&connection->partial_head);
    connection->reply = (struct reply){0};
    connection->awaited = AWAITS_NOTHING;
    client->open_count--;
}

static void reconnect(struct client *client, struct connection *connection) {
    disconnect(client, connection);
    start_connect(client, connection);
}

static void start_request(struct client *client, struct connection *connection, int64_t now) {
    if (now >= client->plan.measure_until) {
        disconnect(client, connection);
        return;
    }
    const struct buffer *request = &client->plan.target->request;
    connection->awaited = AWAITS_REPLY;
    connection->since = now;
    stream_send(client->loop, &connection->stream, request->data, request->length);
}

static void count_reply(struct client *client, const struct connection *connection, int64_t now) {
    struct results *results = client->results;
    if (is_overdue(client, connection, now)) {
        results->errors.timeout++; /* the verdict must not depend on when the sweep comes */
    } else if (is_measured(client, now)) {
        results->requests++;
        results->errors.status += connection->reply.status >= 400;
        int64_t latency_ns = now - connection->since;
        histogram_record(&results->latency_us, (latency_ns + NS_PER_US / 2) / NS_PER_US);
    }
}

static void on_connected(struct loop *loop, struct stream *stream) {
    start_request(loop->owner, (struct connection *)stream, monotonic_ns());
}

static void on_received(struct loop *loop, struct stream *stream, const char *data, size_t length) {
    struct client *client = loop->owner;
    struct connection *connection = (struct connection *)stream;
    int64_t now = monotonic_ns();
    if (is_measured(client, now))
        client->results->bytes += length;

    struct cursor input = buffer_resume(&connection->partial_head, data, length);
    enum http_result result = read_reply(&input, &connection->reply);
    /* Bytes after the reply answer no request, so its framing cannot be trusted. */
    if (result == HTTP_MALFORMED || (result == HTTP_DONE && input.at < input.end)) {
        client->results->errors.read++;
        reconnect(client, connection);
        return;
    }
    buffer_suspend(&connection->partial_head, input);
    if (result == HTTP_INCOMPLETE)
        return;

    count_reply(client, connection, now);
    if (connection->reply.persists && !client->plan.target->asks_to_close)
        start_request(client, connection, now);
    else
        reconnect(client, connection);
}

static void on_closed(struct loop *loop, struct stream *stream, enum close_cause cause) {
    struct client *client = loop->owner;
    struct connection *connection = (struct connection *)stream;
    struct errors *errors = &client->results->errors;
    if (cause == CLOSED_BY_CONNECT_ERROR) {
        errors->connect++;
        disconnect(client, connection); /* the next sweep tries again; doing so now would spin */
        return;
    }
    if (cause == CLOSED_IN_ORDER && reply_ends_at_close(&connection->reply))
        count_reply(client, connection, monotonic_ns());
    else if (cause == CLOSED_BY_WRITE_ERROR)
        errors->write++;
    else
        errors->read++;
    reconnect(client, connection);
}

static const struct loop_handlers handlers = {
    .connected = on_connected,
    .received = on_received,
    .closed = on_closed,
};

struct client *client_start(struct loop *loop, const struct plan *plan, int connections,
                            struct results *results) {
    struct client *client =
        allocate_zeroed(1, sizeof *client + connections * sizeof *client->connections);
    client->loop = loop;
    client->plan = *plan;
    client->results = results;
    client->connection_count = connections;
    loop_enter(loop, &handlers, client);
    client_sweep(client, monotonic_ns());
    return client;
}

void client_sweep(struct client *client, int64_t now) {
    for (int i = 0; i < client->connection_count; i++) {
        struct connection *connection = &client->connections[i];
        if (connection->awaited == AWAITS_NOTHING) {
            start_connect(client, connection);
        } else if (is_overdue(client, connection, now)) {
            if (connection->awaited == AWAITS_CONNECT)
                client->results->errors.connect++;
            else
                client->results->errors.timeout++;
            reconnect(client, connection);
        }
    }
}

bool client_is_waiting(const struct client *client) {
    return client->open_count > 0;
}

void client_destroy(struct client *client) {
    loop_destroy(client->loop);
    free(client);
}
