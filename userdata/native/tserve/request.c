#include "tserve/request.h"

#include <strings.h>

#include "common/http_scan.h"
#include "tserve/routes.h"

static enum method method_named(struct cursor name) {
    size_t length = name.end - name.at;
    if (length == 3 && memcmp(name.at, "GET", 3) == 0)
        return METHOD_GET;
    return length == 4 && memcmp(name.at, "HEAD", 4) == 0 ? METHOD_HEAD : METHOD_OTHER;
}

/* Drops the query, and the scheme and host of an absolute target. */
static struct cursor path_of(struct cursor target) {
    static const char scheme[] = "http://";
    const size_t scheme_length = sizeof scheme - 1;
    const char *query = memchr(target.at, '?', target.end - target.at);
    struct cursor path = {target.at, query ? query : target.end};
    if (*path.at != '/' && (size_t)(path.end - path.at) > scheme_length &&
        strncasecmp(path.at, scheme, scheme_length) == 0) {
        path.at += scheme_length;
        while (path.at < path.end && *path.at != '/')
            path.at++;
    }
    return path;
}

/* Reads a word that ends at `end`, and the space after it. */
static enum http_result read_word(struct cursor *input, const char *end, struct cursor *word) {
    *word = (struct cursor){input->at, end};
    input->at = end;
    enum http_result result = http_read_byte(input, ' ');
    return result == HTTP_DONE && word->at == word->end ? HTTP_MALFORMED : result;
}

/* RFC 9112, sections 3.2 and 6: anything that two parsers could read differently is refused. */
static bool is_unambiguous(const struct http_fields *fields, int minor_version) {
    if (fields->host_count > 1 || (fields->host_count == 0 && minor_version > 0))
        return false;
    if (fields->has_transfer_encoding)
        return fields->chunked && !fields->has_content_length && minor_version > 0;
    return true;
}

static enum http_result read_head(struct cursor *input, struct request *request,
                                  struct http_fields *fields) {
    struct cursor method, target;
    int minor_version;
    enum http_result result = read_word(input, http_skip_token(input->at, input->end), &method);
    if (result != HTTP_DONE)
        return result;
    request->method = method_named(method);
    if ((result = read_word(input, http_skip_target(input->at, input->end), &target)) ||
        (result = http_read_version(input, &minor_version)) ||
        (result = http_read_fields(input, fields)))
        return result;
    if (!is_unambiguous(fields, minor_version))
        return HTTP_MALFORMED;
    request->route = find_route(path_of(target));
    request->http_1_0 = minor_version == 0;
    request->persists = http_persists(fields, minor_version);
    request->body = http_declared_body(fields);
    return HTTP_DONE;
}

static enum request_result start_request(struct cursor *input, struct request *request) {
    /* Some clients send a spare line end after a body. */
    while (input->at < input->end && (*input->at == '\r' || *input->at == '\n'))
        input->at++;
    bool at_limit = input->end - input->at >= MAX_REQUEST_HEAD;
    struct cursor head = {input->at, at_limit ? input->at + MAX_REQUEST_HEAD : input->end};
    struct http_fields fields;
    enum http_result result = read_head(&head, request, &fields);
    if (result == HTTP_MALFORMED)
        return REQUEST_MALFORMED;
    if (result == HTTP_INCOMPLETE)
        return at_limit ? REQUEST_HEAD_TOO_LARGE : REQUEST_INCOMPLETE;
    input->at = head.at;
    if (request->body.state != BODY_COMPLETE && fields.expects_continue && !request->http_1_0)
        return REQUEST_AWAITS_CONTINUE;
    return REQUEST_COMPLETE;
}

enum request_result read_request(struct cursor *input, struct request *request) {
    if (request->body.state == BODY_COMPLETE) {
        enum request_result result = start_request(input, request);
        if (result != REQUEST_COMPLETE || request->body.state == BODY_COMPLETE)
            return result;
    }
    enum http_result result = http_skip_body(input, &request->body);
    if (result == HTTP_DONE)
        return REQUEST_COMPLETE;
    return result == HTTP_INCOMPLETE ? REQUEST_INCOMPLETE : REQUEST_MALFORMED;
}
