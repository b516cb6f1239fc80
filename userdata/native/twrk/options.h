/* twrk's command line. */
#pragma once

#include "common/loop.h"

struct options {
    const char *url;
    int threads;
    int connections;
    int64_t duration_ns;
    int64_t warm_up_ns;
    int64_t timeout_ns;
    const char **headers;
    int header_count;
    bool print_latency;
    bool pin_cpus;
    bool json;
    struct loop_options loop;
};

/* Exits after --help or --version, or with one line about a bad option. */
struct options parse_options(int argc, char **argv);
