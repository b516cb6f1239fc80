/* Where the load goes, and what it says. */
#pragma once

#include "twrk/options.h"

struct target {
    struct sockaddr_storage address;
    socklen_t address_length;
    struct buffer request;
    bool asks_to_close; /* the request has Connection: close */
};

/* Exits with one line if the URL or a header is bad, or if no address takes a connection. */
struct target prepare_target(const struct options *);
