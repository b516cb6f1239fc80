#include "twrk/client.h"

#include <stdlib.h>

#include "twrk/connection.h"
#include "twrk/handshake.h"

/* More at once could overflow the server's listen queue, and each dropped SYN costs a second. */
#define FIRST_CONNECTS_AT_ONCE 64

struct client *client_create(struct loop *loop, const struct client_plan *plan,
                             struct results *results) {
    struct client *client =
        allocate_zeroed(1, sizeof *client + plan->connections * sizeof *client->connections);
    client->loop = loop;
    client->plan = *plan;
    client->results = results;
    client->measured = (struct window){INT64_MAX, INT64_MAX, INT64_MAX};
    client->script_delays = plan->script && script_defines(plan->script, "delay");
    client->script_reads = plan->script && script_defines(plan->script, "response");
    client->checks_ranges = plan->source->paths && plan->source->paths->has_ranges;
    results->has_delays = client->script_delays;
    start_checks(client);
    client->in_phase[CLOSED] = plan->connections;
    *plan->last_connected = monotonic_ns();
    TAILQ_INIT(&client->idle);
    loop_enter(loop, plan->tls ? &tls_handlers : &plain_handlers, client);
    return client;
}

bool client_connect_some(struct client *client, int64_t now) {
    while (client->first_connects < client->plan.connections &&
           client->in_phase[CONNECTING] < FIRST_CONNECTS_AT_ONCE)
        start_connect(client, &client->connections[client->first_connects++]);
    /* A server that is slow with handshakes may be busy with those of other threads. */
    if (client->in_phase[CONNECTING] > 0 && !is_overdue(client, *client->plan.last_connected, now))
        return true;
    loop_turn(client->loop, 0); /* sends the last handshake's last message */
    return false;
}

static void begin(struct client *client, struct window measured) {
    client->measured = measured;
    for (int i = 0; i < client->plan.connections; i++)
        if (client->connections[i].phase == IDLE)
            carry_on(client, &client->connections[i], monotonic_ns());
    client_sweep(client, monotonic_ns());
}

void client_start(struct client *client, struct window measured, const struct schedule *schedule) {
    client->started = true;
    client->is_open_loop = schedule != NULL;
    /* Or else a stall at the end would be left out, and a burst is mostly end. */
    client->times_by_due = client->is_open_loop || client->plan.has_bursts;
    if (schedule)
        client->schedule = *schedule;
    begin(client, measured);
}

void client_resume(struct client *client, int64_t start, struct window measured) {
    loop_turn(client->loop, 0); /* learns which connections the server closed in the pause */
    int64_t pause_ns = start - client->measured.end;
    client->schedule.start += pause_ns;
    client->sampler.period_start += pause_ns;
    begin(client, measured);
}

void client_set_window(struct client *client, struct window measured) {
    client->measured = measured;
    client_sweep(client, monotonic_ns());
}

bool client_has_answered(const struct client *client, int64_t time, int *checked) {
    if (client->is_open_loop && schedule_next_due(&client->schedule) < time)
        return false;
    for (; *checked < client->plan.connections; ++*checked) {
        const struct connection *connection = &client->connections[*checked];
        if (connection->phase == WAITING && connection->due < time)
            return false;
    }
    return true;
}

static int64_t follow_schedule(struct client *client, int64_t now) {
    int64_t end = client->measured.end, expired = now - client->plan.timeout_ns;
    client->results->errors.timeout +=
        schedule_give_up_before(&client->schedule, expired < end ? expired : end);
    /* With no connection free, the next reply ends the wait. */
    while (!TAILQ_EMPTY(&client->idle) && has_requests_left(client, now)) {
        int64_t due = schedule_next_due(&client->schedule);
        if (due > now)
            return due;
        send_scheduled(client, TAILQ_FIRST(&client->idle));
    }
    return INT64_MAX;
}

int64_t client_send_due(struct client *client, int64_t now) {
    if (client->is_open_loop)
        return follow_schedule(client, now);
    if (client->plan.has_bursts && now >= client->measured.end)
        return INT64_MAX; /* a delay that ends now is kept for the next burst */
    while (alarms_soonest(&client->delays) <= now) {
        struct connection *connection = alarms_take(&client->delays);
        connection->has_alarm = false;
        connection->has_rested = connection->phase != DELAYED;
        if (connection->phase == DELAYED && now < client->measured.end)
            send_now(client, connection, now);
    }
    return alarms_soonest(&client->delays);
}

void client_sweep(struct client *client, int64_t now) {
    sampler_adjust(&client->sampler, now);
    /* Checks of very large bodies are so rare that a short run could end without any. */
    if (client->results->bodies.checked == 0 && is_measured(client, now))
        sampler_insist_on_next(&client->sampler);
    for (int i = 0; i < client->plan.connections; i++) {
        struct connection *connection = &client->connections[i];
        if (connection->phase == CONNECTING && is_overdue(client, connection->since, now)) {
            if (connection->tls)
                note_failed_handshake("it took longer than --timeout");
            fail_to_connect(client, connection);
        } else if (connection->phase == WAITING &&
                   is_late(client, connection, connection->since, now)) {
            client->results->errors.timeout += connection->sent.count - connection->answered;
            disconnect(client, connection);
        }
        if (connection->phase == CLOSED)
            start_connect(client, connection);
    }
}

bool client_is_waiting(const struct client *client) {
    return client->in_phase[CONNECTING] + client->in_phase[WAITING] > 0 ||
           (client->is_open_loop && has_requests_left(client, 0));
}

void client_destroy(struct client *client) {
    for (int i = 0; i < client->plan.connections; i++) {
        disconnect(client, &client->connections[i]);
        buffer_clear(&client->connections[i].scripted);
    }
    alarms_clear(&client->delays);
    buffer_clear(&client->tls_output);
    loop_destroy(client->loop);
    free(client);
}
