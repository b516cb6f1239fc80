#include "common/loop.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/engine.h"
#include "common/program.h"

const char *engine_name(enum engine_kind kind) {
    return kind == ENGINE_URING ? "uring" : "epoll";
}

enum engine_kind engine_named(const char *name) {
    if (strcmp(name, engine_name(ENGINE_URING)) == 0)
        return ENGINE_URING;
    if (strcmp(name, engine_name(ENGINE_EPOLL)) == 0)
        return ENGINE_EPOLL;
    errx(EXIT_USAGE, "--engine must be uring or epoll, not '%s'", name);
}

struct loop *loop_failed(struct loop_failure *failure, const char *what, int error) {
    snprintf(failure->reason, sizeof failure->reason, "%s (%s)", what, strerror(error));
    return NULL;
}

bool loops_create(struct loop **loops, int count, const struct loop_options *options,
                  struct loop_failure *failure) {
    const struct engine *engine = options->engine == ENGINE_URING ? &uring_engine : &epoll_engine;
    for (int made = 0; made < count; made++) {
        loops[made] = engine->create(options, failure);
        if (!loops[made]) {
            while (made > 0)
                loop_destroy(loops[--made]);
            return false;
        }
        loops[made]->engine = engine;
    }
    return true;
}

void loops_create_with_fallback(struct loop **loops, int count, struct loop_options *options) {
    struct loop_failure failure;
    while (!loops_create(loops, count, options, &failure)) {
        if (options->engine == ENGINE_EPOLL)
            errx(EXIT_FAILURE, "%s", failure.reason);
        warnx("%s; falling back to epoll", failure.reason);
        options->engine = ENGINE_EPOLL;
    }
}

void loop_enter(struct loop *loop, const struct loop_handlers *handlers, void *owner) {
    loop->handlers = handlers;
    loop->owner = owner;
    loop->engine->enter(loop);
}

void loop_turn(struct loop *loop, int64_t timeout_ns) {
    if (loop->chores_due) {
        int64_t until_chores = loop->chores_due - monotonic_ns();
        if (until_chores <= 0) {
            streams_do_chores(loop);
            return;
        }
        if (timeout_ns == WAIT_FOREVER || until_chores < timeout_ns)
            timeout_ns = until_chores;
    }
    loop->engine->turn(loop, timeout_ns);
}

void loop_destroy(struct loop *loop) {
    free(loop->streams);
    loop->engine->destroy(loop);
}
