#include "tserve/worker.h"

#include <err.h>
#include <stdlib.h>

#include "common/program.h"
#include "tserve/response.h"

#define OUTPUT_SIZE 32768

struct worker {
    struct loop *loop;
    struct stream listener;
    struct http_date date;
    char output[OUTPUT_SIZE]; /* pipelined responses gather here, to leave in one send */
};

struct connection {
    struct stream stream;
    struct buffer partial_head;
    struct request request;
};

static struct stream *on_accepted(struct loop *loop) {
    (void)loop;
    struct connection *connection = allocate_zeroed(1, sizeof *connection);
    return &connection->stream;
}

static void on_received(struct loop *loop, struct stream *stream, const char *data, size_t length) {
    struct worker *worker = loop->owner;
    struct connection *connection = (struct connection *)stream;
    struct cursor input = buffer_resume(&connection->partial_head, data, length);
    char *out = worker->output;
    bool persists = true;
    refresh_date(&worker->date);

    while (persists && input.at < input.end) {
        enum request_result result = read_request(&input, &connection->request);
        if (result == REQUEST_INCOMPLETE)
            break;
        if (out > worker->output + OUTPUT_SIZE - MAX_RESPONSE) {
            stream_send(loop, stream, worker->output, out - worker->output);
            out = worker->output;
        }
        if (result == REQUEST_COMPLETE) {
            out = write_response(out, &connection->request, &worker->date);
            persists = connection->request.persists;
        } else if (result == REQUEST_AWAITS_CONTINUE) {
            out = write_continue(out);
        } else {
            out = write_refusal(out, result, &worker->date);
            persists = false;
        }
    }

    stream_send(loop, stream, worker->output, out - worker->output);
    if (persists)
        buffer_suspend(&connection->partial_head, input);
    else
        stream_finish(loop, stream);
}

static void on_closed(struct loop *loop, struct stream *stream, enum close_cause cause) {
    (void)loop;
    (void)cause;
    struct connection *connection = (struct connection *)stream;
    buffer_clear(&connection->partial_head);
    free(connection);
}

static const struct loop_handlers handlers = {
    .accepted = on_accepted,
    .received = on_received,
    .closed = on_closed,
};

struct worker *worker_start(struct loop *loop, int listening_fd) {
    struct worker *worker = allocate_zeroed(1, sizeof *worker);
    worker->loop = loop;
    loop_enter(loop, &handlers, worker);
    if (!stream_listen(loop, &worker->listener, listening_fd))
        err(EXIT_FAILURE, "cannot watch a listener");
    return worker;
}

void worker_serve(struct worker *worker) {
    for (;;)
        loop_turn(worker->loop, WAIT_FOREVER);
}
