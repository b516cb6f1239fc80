#include "common/http_body.h"

#include "common/http_scan.h"

static int hex_value(char byte) {
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    byte |= 0x20;
    return byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

static enum body_state after_size_digits(char byte) {
    if (byte == ' ' || byte == '\t')
        return CHUNK_SIZE_SPACE;
    if (byte == ';')
        return CHUNK_EXTENSION;
    return byte == '\r' ? CHUNK_SIZE_LF : BODY_MALFORMED;
}

static enum body_state after_size_byte(struct http_body *body, char byte) {
    int digit = hex_value(byte);
    if (digit < 0)
        return body->state == CHUNK_SIZE ? after_size_digits(byte) : BODY_MALFORMED;
    if (body->remaining > UINT64_MAX / 16)
        return BODY_MALFORMED;
    body->remaining = 16 * body->remaining + digit;
    return CHUNK_SIZE;
}

static enum body_state after_text_byte(char byte, enum body_state text, enum body_state line_end) {
    if (byte == '\r')
        return line_end;
    return http_is_text(byte) ? text : BODY_MALFORMED;
}

static enum body_state expect(char byte, char expected, enum body_state next) {
    return byte == expected ? next : BODY_MALFORMED;
}

static enum body_state after_framing_byte(struct http_body *body, char byte) {
    switch (body->state) {
    case CHUNK_SIZE_START:
    case CHUNK_SIZE:
        return after_size_byte(body, byte);
    case CHUNK_SIZE_SPACE:
        return after_size_digits(byte);
    case CHUNK_EXTENSION:
        return after_text_byte(byte, CHUNK_EXTENSION, CHUNK_SIZE_LF);
    case CHUNK_SIZE_LF:
        return expect(byte, '\n', body->remaining ? CHUNK_DATA : TRAILER_START);
    case CHUNK_DATA_CR:
        return expect(byte, '\r', CHUNK_DATA_LF);
    case CHUNK_DATA_LF:
        return expect(byte, '\n', CHUNK_SIZE_START);
    case TRAILER_START:
        return after_text_byte(byte, TRAILER_TEXT, TRAILERS_END_LF);
    case TRAILER_TEXT:
        return after_text_byte(byte, TRAILER_TEXT, TRAILER_LF);
    case TRAILER_LF:
        return expect(byte, '\n', TRAILER_START);
    case TRAILERS_END_LF:
        return expect(byte, '\n', BODY_COMPLETE);
    default:
        return BODY_MALFORMED;
    }
}

enum http_result http_skip_body(struct cursor *input, struct http_body *body) {
    while (body->state != BODY_COMPLETE) {
        if (body->state == BODY_MALFORMED)
            return HTTP_MALFORMED;
        uint64_t available = input->end - input->at;
        if (available == 0)
            return HTTP_INCOMPLETE;
        if (body->state == BODY_UNTIL_CLOSE) {
            input->at = input->end;
        } else if (body->state == BODY_BY_LENGTH || body->state == CHUNK_DATA) {
            uint64_t skipped = available < body->remaining ? available : body->remaining;
            input->at += skipped;
            body->remaining -= skipped;
            if (body->remaining == 0)
                body->state = body->state == CHUNK_DATA ? CHUNK_DATA_CR : BODY_COMPLETE;
        } else {
            body->state = after_framing_byte(body, *input->at++);
        }
    }
    return HTTP_DONE;
}
