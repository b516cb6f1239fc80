// A server whose cost per request is one constant: api PORT
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    ROUNDS = 5000
};
static const char REPLY[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

__attribute__((noinline)) static void sign_reply(void) {
    for (unsigned round = 0; round < ROUNDS; round++) {
        __asm__ volatile("");
    }
}

static void watch(int poller, int descriptor) {
    struct epoll_event event = {.events = EPOLLIN, .data.fd = descriptor};
    epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event);
}

int main(int count, char **words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[count - 1]))};
    int listener = socket(AF_INET, SOCK_STREAM, 0), poller = epoll_create1(0), on = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1024)) {
        return 1;
    }
    watch(poller, listener);
    for (struct epoll_event event;;) {
        char request[4096];
        if (epoll_wait(poller, &event, 1, -1) < 1) {
            continue;
        }
        if (event.data.fd == listener) {
            watch(poller, accept(listener, NULL, NULL));
        } else if (read(event.data.fd, request, sizeof request) > 0) {
            sign_reply();
            send(event.data.fd, REPLY, sizeof REPLY - 1, MSG_NOSIGNAL);
        } else {
            close(event.data.fd);
        }
    }
}
