/* twrk's command line. */
#pragma once

#include "common/loop.h"
#include "twrk/arguments.h"
#include "twrk/paths.h"
#include "twrk/statuses.h"
#include "twrk/udp/options.h"
#include "twrk/url.h"

/* What makes a reply right. */
struct checks {
    bool has_status_list, has_expected_body;
    struct status_set accepted; /* those listed, or else all below 400 */
    struct buffer expected_body;
    size_t expected_size; /* as it is in the file */
    bool by_shape; /* the expected body has been reduced to its shape, and so is each reply */
};

struct options {
    struct arguments arguments; /* which the strings below point into */
    struct url url;
    int threads;
    int connections;
    int64_t duration_ns;
    int64_t warm_up_ns;
    int64_t timeout_ns;
    int64_t rate; /* requests a second, or 0 for a closed loop */
    int pipeline;
    const char *method;
    const char **headers;
    int header_count;
    bool has_body;
    struct buffer body;
    struct paths paths;
    const char *script; /* its path, or NULL */
    struct buffer script_text;
    const char **script_arguments;
    int script_argument_count;
    struct checks checks;
    bool retry_closed;
    bool announce;
    bool bursts;
    int64_t start_after_ns;
    bool print_latency;
    bool pin_cpus;
    bool json;
    struct loop_options loop;
    struct udp_options udp;
};

/* Exits after --help or --version, or with one line about a bad option. */
struct options parse_options(int argc, char **argv);
