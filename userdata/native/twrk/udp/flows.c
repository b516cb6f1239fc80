#include "twrk/udp/flows.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/engine.h"
#include "twrk/udp/ledger.h"
#include "twrk/udp/loss_timer.h"
#include "twrk/udp/payload.h"
#include "twrk/udp/sockets.h"

/* An open loop that is behind still reads its replies after this many requests. */
#define SCHEDULED_AT_ONCE 64

struct flows {
    const struct options *options;
    struct results *results;
    struct wire *wire;
    struct ledger ledger;
    struct loss_timer timer;
    struct window measured;
    uint64_t first_measured; /* a request's number; all later ones are measured too */
    struct schedule schedule;
    int64_t read_until; /* the replies that came before this time have been read */
    uint64_t run_key;
    int next_flow; /* in an open loop */
    int sockets[];
};

static uint64_t rounded_microseconds(int64_t nanoseconds) {
    return (uint64_t)(nanoseconds + NS_PER_US / 2) / NS_PER_US;
}

static uint64_t key_of(const struct flows *flows, int flow) {
    return flows->run_key + flow * PAYLOAD_STEP;
}

static void send_request(struct flows *flows, int flow, int64_t due, int64_t now) {
    struct wire *wire = flows->wire;
    uint64_t number = ledger_add(&flows->ledger, (struct entry){due, now, flow});
    if (now < flows->measured.from)
        flows->first_measured = number + 1;
    payload_write(wire->engine->room(wire), wire->size, key_of(flows, flow), number);
    wire->engine->send(wire, flow);
}

/* A place in the flow has become free. */
static void carry_on(struct flows *flows, int flow, int64_t now) {
    if (!flows->options->rate && now < flows->measured.until)
        send_request(flows, flow, now, now);
}

static void count_first_reply(struct flows *flows, uint64_t number, int64_t now) {
    struct results *results = flows->results;
    const struct entry *entry = ledger_entry(&flows->ledger, number);
    int64_t timeout_ns = flows->options->timeout_ns;
    bool is_late = number < flows->ledger.oldest || now - entry->sent > timeout_ns;
    loss_timer_learn(&flows->timer, is_late ? timeout_ns : now - entry->sent, now);
    if (number < flows->first_measured)
        return;
    if (UNLIKELY(is_late)) {
        results->datagrams.late++;
        return;
    }
    results->requests++;
    results->bytes += flows->wire->size;
    histogram_record(&results->latency_us, rounded_microseconds(now - entry->due));
}

void flows_on_reply(struct flows *flows, int flow, const char *data, size_t length, int64_t now) {
    struct ledger *ledger = &flows->ledger;
    uint64_t number;
    if (UNLIKELY(length != flows->wire->size ||
                 !payload_read(data, length, key_of(flows, flow), &number) ||
                 number >= ledger->next)) {
        flows->results->datagrams.corrupt++;
        flows->results->errors.read++;
    } else if (UNLIKELY(!ledger_remembers(ledger, number))) {
        return;
    } else if (UNLIKELY(ledger_is_answered(ledger, number))) {
        flows->results->datagrams.duplicate += number >= flows->first_measured;
    } else {
        ledger_mark_answered(ledger, number);
        count_first_reply(flows, number, now);
        if (LIKELY(number >= ledger->awaited))
            carry_on(flows, flow, now);
    }
}

/* A request that could not leave stays in the ledger, as one that was lost on its way. */
void flows_on_error(struct flows *flows, int error, bool was_sending) {
    struct errors *errors = &flows->results->errors;
    if (error == ECONNREFUSED || error == EHOSTUNREACH || error == ENETUNREACH || error == EACCES)
        errors->connect++;
    else if (!is_passing(error))
        ++*(was_sending ? &errors->write : &errors->read);
}

/* Frees the places of requests that seem lost, and returns when the next one will. */
static int64_t stop_awaiting(struct flows *flows, int64_t now) {
    struct ledger *ledger = &flows->ledger;
    for (; ledger->awaited < ledger->next; ledger->awaited++) {
        if (ledger_is_answered(ledger, ledger->awaited))
            continue;
        struct entry entry = *ledger_entry(ledger, ledger->awaited);
        int64_t wait_ns = loss_timer_ns(&flows->timer, entry.sent);
        int64_t timeout_ns = flows->options->timeout_ns;
        int64_t limit = entry.sent + (wait_ns < timeout_ns ? wait_ns : timeout_ns);
        if (limit >= flows->read_until)
            return limit;
        carry_on(flows, entry.flow, now);
    }
    return INT64_MAX;
}

/* Drops the entries that are answered or have timed out, and returns when the next one will. */
static int64_t retire(struct flows *flows) {
    struct ledger *ledger = &flows->ledger;
    for (; ledger->oldest < ledger->awaited; ledger->oldest++) {
        int64_t limit = ledger_entry(ledger, ledger->oldest)->sent + flows->options->timeout_ns;
        if (!ledger_is_answered(ledger, ledger->oldest) && limit >= flows->read_until)
            return limit;
    }
    return INT64_MAX;
}

/* Gives up the requests that were due before `time`, and counts those of the measured time. */
static void skip_until(struct flows *flows, int64_t time) {
    struct window measured = flows->measured;
    schedule_give_up_before(&flows->schedule, time < measured.from ? time : measured.from);
    flows->results->datagrams.unsent +=
        schedule_give_up_before(&flows->schedule, time < measured.until ? time : measured.until);
}

/* Nothing leaves after the end, or a twrk that is behind would report more than it can do. */
static int64_t follow_schedule(struct flows *flows, int64_t now) {
    if (now >= flows->measured.until)
        return INT64_MAX;
    skip_until(flows, now - flows->options->timeout_ns);
    for (int sent = 0;; sent++) {
        int64_t due = schedule_next_due(&flows->schedule);
        if (due > now || sent == SCHEDULED_AT_ONCE)
            return due;
        if (now >= flows->measured.from)
            histogram_record(&flows->results->send_lag_us, rounded_microseconds(now - due));
        send_request(flows, flows->next_flow, due, now);
        flows->next_flow = (flows->next_flow + 1) % flows->wire->count;
        flows->schedule.next++;
    }
}

int64_t flows_send_due(struct flows *flows, int64_t now) {
    int64_t next_due = flows->options->rate ? follow_schedule(flows, now) : INT64_MAX;
    int64_t next_free = stop_awaiting(flows, now), next_timeout = retire(flows);
    int64_t wake = next_due < next_free ? next_due : next_free;
    /* Only the end of the run waits for a timeout. */
    return now >= flows->measured.until && next_timeout < wake ? next_timeout : wake;
}

/* Waits are judged by the time before the turn, so that a pause of twrk's own loses nothing. */
void flows_turn(struct flows *flows, int64_t timeout_ns) {
    flows->read_until = monotonic_ns();
    flows->wire->engine->turn(flows->wire, timeout_ns);
}

void flows_sweep(struct flows *flows) {
    loss_timer_fade(&flows->timer);
}

bool flows_are_waiting(const struct flows *flows) {
    const struct ledger *ledger = &flows->ledger;
    uint64_t replied = flows->results->requests + flows->results->datagrams.late;
    return ledger->oldest < ledger->next && flows->first_measured + replied < ledger->next;
}

void flows_start(struct flows *flows, struct window measured, const struct schedule *schedule) {
    flows->measured = measured;
    flows->timer.last_heard = monotonic_ns();
    if (schedule)
        flows->schedule = *schedule;
    for (int place = 0; place < flows->options->udp.in_flight; place++)
        for (int flow = 0; flow < flows->wire->count; flow++)
            carry_on(flows, flow, monotonic_ns());
}

struct flows *flows_create(struct wire *wire, const struct options *options,
                           const struct address *address, int count, struct results *results) {
    struct flows *flows = allocate_zeroed(1, sizeof *flows + count * sizeof *flows->sockets);
    flows->options = options;
    flows->results = results;
    flows->wire = wire;
    flows->run_key = monotonic_ns() * PAYLOAD_STEP;
    ledger_open(&flows->ledger);
    for (int flow = 0; flow < count; flow++)
        flows->sockets[flow] = udp_open_flow(address, &options->url);
    wire->flows = flows;
    wire->sockets = flows->sockets;
    wire->count = count;
    wire->usual_burst = options->rate ? SCHEDULED_AT_ONCE : options->udp.in_flight;
    return flows;
}

void flows_enter(struct flows *flows) {
    flows->wire->engine->enter(flows->wire);
}

/* A run that was stopped has requests on their way. Those are not lost, so they are left out. */
static uint64_t count_sent(const struct flows *flows) {
    const struct ledger *ledger = &flows->ledger;
    uint64_t sent = ledger->next - flows->first_measured;
    for (uint64_t number = ledger->awaited; number < ledger->next; number++)
        sent -= number >= flows->first_measured && !ledger_is_answered(ledger, number);
    return sent;
}

void flows_destroy(struct flows *flows) {
    flows->results->datagrams.sent = count_sent(flows);
    if (flows->options->rate)
        skip_until(flows, flows->measured.from + flows->results->duration_ns);
    int count = flows->wire->count;
    flows->wire->engine->destroy(flows->wire);
    for (int flow = 0; flow < count; flow++)
        close(flows->sockets[flow]);
    ledger_close(&flows->ledger);
    free(flows);
}
