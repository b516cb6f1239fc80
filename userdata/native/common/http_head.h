/* The parts of an HTTP/1 head that requests and replies have in common. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"

enum http_result {
    HTTP_DONE,
    HTTP_INCOMPLETE,
    HTTP_MALFORMED,
};

/* What the header fields say about a message's framing and its connection. */
struct http_fields {
    uint64_t content_length;
    unsigned host_count;
    bool has_content_length;
    bool has_transfer_encoding;
    bool chunked; /* chunked is the last coding */
    bool close;
    bool keep_alive;
    bool expects_continue;
};

/* Each of these leaves the cursor after what it read, if the result is HTTP_DONE. */
enum http_result http_read_version(struct cursor *, int *minor_version);
/* Reads the end of the start line, every field and the empty line. */
enum http_result http_read_fields(struct cursor *, struct http_fields *);

static inline enum http_result http_read_byte(struct cursor *input, char expected) {
    if (input->at == input->end)
        return HTTP_INCOMPLETE;
    return *input->at++ == expected ? HTTP_DONE : HTTP_MALFORMED;
}

static inline bool http_persists(const struct http_fields *fields, int minor_version) {
    return !fields->close && (minor_version > 0 || fields->keep_alive);
}
