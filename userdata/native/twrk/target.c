#include "twrk/target.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/time.h>
#include <unistd.h>

#include "common/http_head.h"
#include "common/http_scan.h"
#include "common/program.h"
#include "twrk/url.h"

/* A short --timeout is meant for the load, and should not stop the run from starting. */
#define LEAST_FIRST_CONNECT_NS (2 * NS_PER_SECOND)

static void append_text(struct buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

static void append_range(struct buffer *buffer, struct cursor range) {
    buffer_append(buffer, range.at, range.end - range.at);
}

static void check_header(const char *header) {
    const char *end = header + strlen(header);
    if (http_skip_text(header, end) != end)
        errx(EXIT_USAGE, "-H must not contain a line break or another control character");
    const char *colon = http_skip_token(header, end);
    if (colon == header || *colon != ':')
        errx(EXIT_USAGE, "-H must look like 'Name: value', not '%s'", header);
}

static void compose_request(struct target *target, const struct url *url,
                            const struct options *options) {
    struct buffer *request = &target->request;
    append_text(request, *url->path.at == '/' ? "GET " : "GET /");
    append_range(request, url->path);
    append_text(request, " HTTP/1.1");
    size_t first_line_length = request->length;

    bool has_host = false;
    for (int i = 0; i < options->header_count; i++) {
        check_header(options->headers[i]);
        has_host |= strncasecmp(options->headers[i], "Host:", strlen("Host:")) == 0;
    }
    if (!has_host) {
        append_text(request, "\r\nHost: ");
        append_range(request, url->authority);
    }
    for (int i = 0; i < options->header_count; i++) {
        append_text(request, "\r\n");
        append_text(request, options->headers[i]);
    }
    append_text(request, "\r\n\r\n");

    struct cursor written = {request->data + first_line_length, request->data + request->length};
    struct http_fields fields;
    http_read_fields(&written, &fields);
    target->asks_to_close = fields.close;
}

/* Returns 0 or an errno value. */
static int try_connect(const struct addrinfo *address, int64_t timeout_ns) {
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    struct timeval timeout = {timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND / NS_PER_US};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    int error = connect(fd, address->ai_addr, address->ai_addrlen) < 0 ? errno : 0;
    close(fd);
    return error == EINPROGRESS ? ETIMEDOUT : error;
}

static void choose_address(struct target *target, const struct url *url, int64_t timeout_ns) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int error = getaddrinfo(url->host, url->port, &hints, &addresses);
    if (error)
        errx(EXIT_FAILURE, "cannot resolve %s: %s", url->host, gai_strerror(error));
    for (struct addrinfo *address = addresses; address; address = address->ai_next) {
        error = try_connect(address, timeout_ns);
        if (!error) {
            memcpy(&target->address, address->ai_addr, address->ai_addrlen);
            target->address_length = address->ai_addrlen;
            break;
        }
    }
    freeaddrinfo(addresses);
    if (error)
        errx(EXIT_FAILURE, "cannot connect to %s port %s: %s", url->host, url->port,
             strerror(error));
}

struct target prepare_target(const struct options *options) {
    struct url url = parse_url(options->url);
    struct target target = {0};
    compose_request(&target, &url, options);
    bool is_short = options->timeout_ns < LEAST_FIRST_CONNECT_NS;
    choose_address(&target, &url, is_short ? LEAST_FIRST_CONNECT_NS : options->timeout_ns);
    return target;
}
