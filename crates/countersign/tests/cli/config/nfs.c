/* Gives every file the rules of NFS, in a program that preloads this. LOG names a file that gets a
 * line for each lock, and for each folder that NFS would not have let the program remove. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void path_of(int fd, char path[PATH_MAX]) {
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
}

static void note(const char *what, int fd) {
    char path[PATH_MAX];
    path_of(fd, path);
    int log = open(LOG, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    dprintf(log, "%s %s\n", what, path);
    close(log);
}

int flock(int fd, int operation) {
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode)) {
        /* It holds on one host only, and any two processes may be on two hosts. */
        note("folder", fd);
        return 0;
    }
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    if (((operation & LOCK_EX) && mode == O_RDONLY) || ((operation & LOCK_SH) && mode == O_WRONLY)) {
        note("refused", fd);
        errno = EBADF;
        return -1;
    }
    note(mode == O_RDONLY ? "read-only" : "file", fd);
    return syscall(SYS_flock, fd, operation);
}

/* A removed file stays in its folder, under another name, for as long as it is open. */
int unlinkat(int parent, const char *name, int flags) {
    int folder = flags & AT_REMOVEDIR ? openat(parent, name, O_PATH | O_CLOEXEC) : -1;
    if (folder >= 0) {
        char prefix[PATH_MAX], path[PATH_MAX];
        path_of(folder, prefix);
        close(folder);
        size_t length = strlen(prefix);
        for (int fd = 0; fd < 256; fd++) {
            path_of(fd, path);
            if (strncmp(path, prefix, length) == 0 && path[length] == '/' && strstr(path, " (deleted)")) {
                note("open", fd);
                errno = ENOTEMPTY;
                return -1;
            }
        }
    }
    return syscall(SYS_unlinkat, parent, name, flags);
}
