/* Reads HTTP/1 replies from a stream of bytes. No input or output happens here. */
#pragma once

#include "common/http_body.h"

#define MAX_REPLY_HEAD 65536

struct reply {
    int status;
    bool persists;
    struct http_body body;
};

/*
 * Reads on to the end of one final reply, passing over interim ones. `reply` starts zeroed and
 * carries the state between calls. An incomplete head is left in the cursor, to be offered again.
 */
enum http_result read_reply(struct cursor *, struct reply *);

static inline bool reply_ends_at_close(const struct reply *reply) {
    return reply->body.state == BODY_UNTIL_CLOSE;
}
