#include "tserve/response.h"

#include <string.h>

#include "tserve/routes.h"

#define PUT(out, literal) ((char *)mempcpy(out, literal, sizeof literal - 1))

void refresh_date(struct http_date *date) {
    time_t now = time(NULL);
    if (now == date->second)
        return;
    struct tm parts;
    strftime(date->text, sizeof date->text, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &parts));
    date->second = now;
}

static char *put_number(char *out, size_t number) {
    char *end = out + 1;
    for (size_t rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > out; number /= 10)
        *--digit = '0' + number % 10;
    return end;
}

/* The fields that every response has, and the empty line. */
static char *end_head(char *out, const struct request *request, const struct http_date *date,
                      size_t content_length) {
    out = PUT(out, "\r\nServer: tserve\r\nDate: ");
    out = mempcpy(out, date->text, sizeof date->text - 1);
    out = PUT(out, "\r\nContent-Length: ");
    out = put_number(out, content_length);
    if (!request->persists)
        out = PUT(out, "\r\nConnection: close");
    else if (request->http_1_0)
        out = PUT(out, "\r\nConnection: keep-alive");
    return PUT(out, "\r\n\r\n");
}

char *write_response(char *out, const struct request *request, const struct http_date *date) {
    const struct route *route = request->route;
    if (!route)
        return end_head(PUT(out, "HTTP/1.1 404 Not Found"), request, date, 0);
    if (request->method == METHOD_OTHER) {
        out = PUT(out, "HTTP/1.1 405 Method Not Allowed\r\nAllow: GET, HEAD");
        return end_head(out, request, date, 0);
    }
    char body[MAX_ROUTE_BODY];
    size_t body_length = route->write_body(body) - body;
    out = PUT(out, "HTTP/1.1 200 OK\r\nContent-Type: ");
    memcpy(out, route->content_type.bytes, sizeof route->content_type.bytes);
    out = end_head(out + route->content_type.length, request, date, body_length);
    if (request->method == METHOD_HEAD)
        return out;
    memcpy(out, body, sizeof body); /* a few vector moves; a true length can cost a slow loop */
    return out + body_length;
}

char *write_refusal(char *out, enum request_result reason, const struct http_date *date) {
    if (reason == REQUEST_HEAD_TOO_LARGE)
        out = PUT(out, "HTTP/1.1 431 Request Header Fields Too Large");
    else
        out = PUT(out, "HTTP/1.1 400 Bad Request");
    return end_head(out, &(struct request){.persists = false}, date, 0);
}

char *write_continue(char *out) {
    return PUT(out, "HTTP/1.1 100 Continue\r\n\r\n");
}
