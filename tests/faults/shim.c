/* Preloaded, it stands between a process and the calls by which it changes files under one folder. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { OFF, DIE, FAIL_SYNC, SKIP_SYNC };

/* Shared with forked children. machine.py has the same layout. */
struct control {
    int mode, at, count, derived_too;
    char root[PATH_MAX], hit[PATH_MAX];
} *control;
int is_victim;

__attribute__((constructor)) static void share(void) {
    control = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

/* The mode, if it applies to this call. */
static int strikes(const char *call, int descriptor, const char *path) {
    char link[32], target[PATH_MAX] = "";
    int is_sync = strstr(call, "sync") != NULL;
    if (!is_victim || control->mode == OFF || (control->mode != DIE && !is_sync)) return OFF;
    if (!path) {
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, target, sizeof target - 1) < 0) return OFF;
        path = target;
    }
    if (strncmp(path, control->root, strlen(control->root))) return OFF;
    if (!control->derived_too && (strstr(path, "/cache") || strstr(path, "sessions.json"))) return OFF;
    if (control->mode == SKIP_SYNC) return SKIP_SYNC;
    if (__sync_add_and_fetch(&control->count, 1) != control->at) return OFF;
    snprintf(control->hit, sizeof control->hit, "%s %.999s", call, path + strlen(control->root));
    return control->mode;
}

#define REAL(name) static __typeof__(&name) real; if (!real) real = dlsym(RTLD_NEXT, #name)
#define OR_DIE(name, descriptor, path, parameters, arguments) \
    int name parameters { \
        REAL(name); \
        if (strikes(#name, descriptor, path)) kill(getpid(), SIGKILL), pause(); \
        return real arguments; \
    }
/* Half of it is written. */
#define TORN(name, parameters, ...) \
    ssize_t name parameters { \
        REAL(name); \
        if (!strikes(#name, descriptor, NULL)) return real(descriptor, data, size, ##__VA_ARGS__); \
        real(descriptor, data, size / 2, ##__VA_ARGS__); \
        kill(getpid(), SIGKILL); \
        return pause(); \
    }
#define SYNC(name) \
    int name(int descriptor) { \
        REAL(name); \
        switch (strikes(#name, descriptor, NULL)) { \
        case DIE: kill(getpid(), SIGKILL); return pause(); \
        case FAIL_SYNC: errno = EIO; return -1; \
        case SKIP_SYNC: return 0; \
        } \
        return real(descriptor); \
    }

TORN(write, (int descriptor, const void *data, size_t size))
TORN(pwrite, (int descriptor, const void *data, size_t size, off_t at), at)
TORN(pwrite64, (int descriptor, const void *data, size_t size, off64_t at), at)
SYNC(fsync)
SYNC(fdatasync)
OR_DIE(rename, -1, to, (const char *from, const char *to), (from, to))
OR_DIE(unlink, -1, path, (const char *path), (path))
OR_DIE(ftruncate64, descriptor, NULL, (int descriptor, off64_t size), (descriptor, size))
