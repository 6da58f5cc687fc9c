/* Stands in for a node's Python, and replays what a real probe sent. It is in C because hundreds
 * of interpreters would take longer to start than the desktop takes to connect to them.
 *
 * It is run through a link named by the host's number. RECORDING names a file with one frame a
 * line: the facts, the vitals, and the samples. The last CIRCLE of them go round for ever. */

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BEAT_S 0.25 /* As in the probe. */
#define FACTS_EVERY 45
#define MAX_FRAMES 64
#define MARKER "\x1eGPUDECK "

enum { FACTS, VITALS, SAMPLES };

static int host;

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* Each mark is one control character, which JSON never holds unescaped. */
static void send_frame(const char *frame) {
    fputs(MARKER, stdout);
    for (; *frame; frame++) {
        if (*frame == 1) printf("%f", seconds(CLOCK_REALTIME));
        else if (*frame == 2) printf("%f", seconds(CLOCK_MONOTONIC));
        else if (*frame == 3) printf("10.9.%d.%d", host / 250, host % 250 + 1);
        else putchar(*frame);
    }
    fflush(stdout);
}

static char *read_line(FILE *file) {
    char *line = NULL;
    size_t size;
    return getline(&line, &size, file) < 0 ? NULL : line;
}

static void skip_shipped_code(void) {
    for (int part = 0; part < 2; part++) {
        size_t size = atol(read_line(stdin));
        char *code = malloc(size);
        if (fread(code, 1, size, stdin) < size) exit(0);
        free(code);
    }
}

static void answer_requests_until(double time) {
    struct pollfd input = {0, POLLIN, 0};
    int id;
    while (poll(&input, 1, fmax(0, ceil(1000 * (time - seconds(CLOCK_REALTIME))))) > 0) {
        char *request = read_line(stdin);
        if (!request) exit(0);
        if (sscanf(request, "{\"id\": %d", &id) == 1)
            printf(MARKER "{\"reply\":{\"id\":%d,\"result\":{\"parts\":[]}}}\n", id);
        fflush(stdout);
        free(request);
    }
}

int main(int argc, char **argv) {
    if (argc > 3 && !strcmp(argv[3], "-c")) return 0; /* Asked whether this Python suits. */
    host = atoi(strrchr(argv[0], '/') + 1);
    char *frames[MAX_FRAMES];
    int count = 0;
    FILE *recording = fopen(RECORDING, "r");
    while (count < MAX_FRAMES && (frames[count] = read_line(recording))) count++;

    setvbuf(stdin, NULL, _IONBF, 0); /* poll() would not see what a buffer holds. */
    setvbuf(stdout, malloc(1 << 16), _IOFBF, 1 << 16);
    puts("gpudeck-ready");
    fflush(stdout);
    skip_shipped_code();
    send_frame(frames[VITALS]);
    double beat = round(seconds(CLOCK_REALTIME) / BEAT_S) * BEAT_S;
    for (int sent = 0;; sent++) {
        if (sent % FACTS_EVERY == 0) send_frame(frames[FACTS]);
        int opening = SAMPLES + sent, circle = count - CIRCLE;
        send_frame(frames[opening < circle ? opening : circle + (sent + host) % CIRCLE]);
        answer_requests_until(beat + sent + 1);
    }
}
