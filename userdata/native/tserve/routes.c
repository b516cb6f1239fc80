#include "tserve/routes.h"

#include <string.h>

#include "common/json.h"
#include "common/program.h"

#define SHORT_TEXT(literal)                                                                        \
    { .bytes = literal, .length = sizeof literal - 1 }

static const char greeting[] = "Hello, World!";

/* TechEmpower's rules: the object is built and serialized anew for every request. */
static char *write_json(char *out) {
    struct json_member object[] = {{"message", greeting}};
    return json_write_object(out, object, COUNT_OF(object));
}

static char *write_plaintext(char *out) {
    return mempcpy(out, greeting, sizeof greeting - 1);
}

static const struct route routes[] = {
    {SHORT_TEXT("/json"), SHORT_TEXT("application/json"), write_json},
    {SHORT_TEXT("/plaintext"), SHORT_TEXT("text/plain"), write_plaintext},
};

const struct route *find_route(struct cursor path) {
    size_t length = path.end - path.at;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (route->path.length == length && memcmp(route->path.bytes, path.at, length) == 0)
            return route;
    return NULL;
}
