/* What the client's own files share: connection.c sends, input.c and input_tls.c receive, and
 * checks.c looks into the replies. */
#pragma once

#include <sys/queue.h>

#include "common/program.h"
#include "twrk/alarms.h"
#include "twrk/client.h"
#include "twrk/sampler.h"

enum phase {
    CLOSED,
    CONNECTING, /* with its TLS handshake */
    IDLE,       /* until the load starts, or the schedule has a request for it */
    DELAYED,    /* by the script */
    WAITING,    /* for replies */
    PHASE_COUNT,
};

struct connection {
    struct stream stream;
    enum phase phase;
    uint32_t answered;
    int64_t since;      /* when the phase began */
    int64_t due;        /* when its requests should have left */
    uint64_t waited_us; /* the latency of the batch's latest reply, or 0 */
    struct batch_shape sent;
    struct progress {
        int64_t renewed; /* when the timeout last started again, or 0 */
        uint64_t bytes;  /* of unfinished replies since then */
    } progress;
    struct tls *tls; /* or NULL */
    struct reply reply;
    struct buffer partial_head;
    struct reply_text text;   /* of a reply that is kept */
    struct body_check *check; /* of such a reply, or NULL */
    struct buffer scripted;   /* its requests, if they may be owed and cannot be made again */
    bool owes;       /* the server closed on requests of the batch, which are to be sent again */
    bool has_sent;   /* since it connected */
    bool may_retry;  /* it has had a whole reply since it connected, and so is a reused one */
    bool is_sampled; /* the body of its next reply is to be checked */
    bool has_alarm, has_rested;
    TAILQ_ENTRY(connection) idle_link;
};

struct client {
    struct loop *loop;
    struct client_plan plan;
    struct results *results;
    struct window measured;
    bool times_by_due; /* a latency counts if its request, not its reply, is in the measured time */
    bool started, is_open_loop, script_delays, script_reads, checks_ranges, checks_bodies;
    struct schedule schedule;
    struct alarms delays;
    /* First in, first out, so that a low rate still uses every connection. */
    TAILQ_HEAD(, connection) idle;
    int in_phase[PHASE_COUNT];
    int first_connects;
    struct sampler sampler;
    struct cursor expected_body;
    struct status_set kept_statuses[2]; /* indexed by a connection's is_sampled */
    struct buffer tls_output;           /* empty between events */
    char plaintext[TLS_RECORD_SIZE + INPUT_PADDING] __attribute__((aligned(16)));
    struct connection connections[];
};

static inline bool is_measured(const struct client *client, int64_t time) {
    return time >= client->measured.from && time < client->measured.until;
}

static inline bool is_overdue(const struct client *client, int64_t since, int64_t now) {
    return now - since > client->plan.timeout_ns;
}

static inline bool has_requests_left(const struct client *client, int64_t now) {
    int64_t next = client->is_open_loop ? schedule_next_due(&client->schedule) : now;
    return next < client->measured.end;
}

static inline uint64_t in_microseconds(int64_t nanoseconds) {
    return (uint64_t)(nanoseconds + NS_PER_US / 2) / NS_PER_US;
}

static inline void enter(struct client *client, struct connection *connection, enum phase phase,
                         int64_t now) {
    connection->since = now;
    if (LIKELY(phase == connection->phase))
        return;
    if (connection->phase == IDLE)
        TAILQ_REMOVE(&client->idle, connection, idle_link);
    if (phase == IDLE)
        TAILQ_INSERT_TAIL(&client->idle, connection, idle_link);
    client->in_phase[connection->phase]--;
    client->in_phase[phase]++;
    connection->phase = phase;
}

/* Whether the timeout has run out, from `since` or from the last time that it started again. */
static inline bool is_late(const struct client *client, const struct connection *connection,
                           int64_t since, int64_t now) {
    return UNLIKELY(is_overdue(client, since, now)) &&
           (!connection->progress.renewed || is_overdue(client, connection->progress.renewed, now));
}

/* Call it for each reply before any of it has come, so that the reply cannot sway the choice. */
static inline void await_reply(struct client *client, struct connection *connection) {
    if (client->checks_bodies)
        connection->is_sampled = batch_asks_the_same(&connection->sent, connection->answered) &&
                                 sampler_takes_next(&client->sampler);
}

void start_checks(struct client *);
/* For a reply that is kept: while it is unfinished, when it has ended, and to drop it. */
void take_kept_content(struct client *, struct connection *);
void finish_kept_reply(struct client *, struct connection *, bool is_counted);
void forget_kept_reply(struct connection *);

void start_connect(struct client *, struct connection *);
/* For a connection that has just become ready for its first request. */
void finish_connect(struct client *, struct connection *);
void fail_to_connect(struct client *, struct connection *);
void disconnect(struct client *, struct connection *);
void reconnect(struct client *, struct connection *);
void reconnect_as_told(struct client *, struct connection *);
/* Reconnects, and sends the unanswered requests of the batch again. */
void retry(struct client *, struct connection *);

/* For a connection that is open and has nothing in flight. */
void carry_on(struct client *, struct connection *, int64_t now);
void send_now(struct client *, struct connection *, int64_t now);
void send_scheduled(struct client *, struct connection *);
void send_tls_output(struct client *, struct connection *);

/* The second decrypts, and passes the plaintext on to the first. */
extern const struct loop_handlers plain_handlers, tls_handlers;
