/* Reads HTTP/1 requests from a stream of bytes. No input or output happens here. */
#pragma once

#include "common/http_body.h"

#define MAX_REQUEST_HEAD 8192

enum method {
    METHOD_GET,
    METHOD_HEAD,
    METHOD_OTHER,
};

struct request {
    enum method method;
    const struct route *route; /* NULL if the path is unknown */
    bool http_1_0;
    bool persists;
    struct http_body body;
};

enum request_result {
    REQUEST_COMPLETE,
    REQUEST_INCOMPLETE,
    REQUEST_AWAITS_CONTINUE, /* incomplete, and the client wants a 100 before it sends the body */
    REQUEST_MALFORMED,
    REQUEST_HEAD_TOO_LARGE,
};

/*
 * Reads on to the end of one request. `request` starts zeroed and carries the state between calls.
 * An incomplete head is left in the cursor, to be offered again with more bytes after it.
 */
enum request_result read_request(struct cursor *, struct request *);
