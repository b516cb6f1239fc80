#include "twrk/reply.h"

#include "common/http_scan.h"

/* Reads the code and the reason phrase, which may be missing. */
static enum http_result read_status(struct cursor *input, int *status) {
    *status = 0;
    for (int digit = 0; digit < 3; digit++, input->at++) {
        if (input->at == input->end)
            return HTTP_INCOMPLETE;
        if (*input->at < '0' || *input->at > '9')
            return HTTP_MALFORMED;
        *status = 10 * *status + (*input->at - '0');
    }
    if (input->at < input->end && *input->at == ' ')
        input->at = http_skip_text(input->at, input->end);
    return *status >= 100 ? HTTP_DONE : HTTP_MALFORMED;
}

/* RFC 9112, section 6.3. */
static struct http_body body_of(int status, const struct http_fields *fields) {
    if (status < 200 || status == 204 || status == 304)
        return (struct http_body){BODY_COMPLETE, 0};
    if (fields->has_transfer_encoding ? fields->chunked : fields->has_content_length)
        return http_declared_body(fields);
    return (struct http_body){BODY_UNTIL_CLOSE, 0};
}

static enum http_result read_head(struct cursor *input, struct reply *reply) {
    bool at_limit = input->end - input->at >= MAX_REPLY_HEAD;
    struct cursor head = {input->at, at_limit ? input->at + MAX_REPLY_HEAD : input->end};
    struct http_fields fields;
    int minor_version;
    enum http_result result;
    if ((result = http_read_version(&head, &minor_version)) ||
        (result = http_read_byte(&head, ' ')) || (result = read_status(&head, &reply->status)) ||
        (result = http_read_fields(&head, &fields)))
        return at_limit ? HTTP_MALFORMED : result;
    input->at = head.at;
    reply->body = body_of(reply->status, &fields);
    reply->persists = http_persists(&fields, minor_version) && !reply_ends_at_close(reply);
    return HTTP_DONE;
}

enum http_result read_reply(struct cursor *input, struct reply *reply) {
    if (reply->body.state == BODY_COMPLETE) {
        do {
            enum http_result result = read_head(input, reply);
            if (result != HTTP_DONE)
                return result;
        } while (reply->status < 200);
    }
    return http_skip_body(input, &reply->body);
}
