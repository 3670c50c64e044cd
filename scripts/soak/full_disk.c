/*
 * full_disk.c
 *	  Preloaded into a server, makes a tablespace full for as long as it holds a file named "full".
 *
 * A small file system of its own would need root.  Here as there, what exists can be overwritten,
 * but no file can grow.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *) dlsym(RTLD_NEXT, #function))

static bool
has_no_room(int fd, off_t end)
{
	int saved_errno = errno;
	char link[32];
	char path[PATH_MAX] = {0};
	char *version;
	struct stat status;
	bool full = false;

	/* The files are in TABLESPACE/PG_VERSION_CATALOG/DATABASE/. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fstat(fd, &status) == 0 && end > status.st_size &&
		readlink(link, path, sizeof(path) - 1) > 0 && (version = strstr(path, "/PG_1")) != NULL)
	{
		memcpy(version, "/full", sizeof("/full"));
		full = access(path, F_OK) == 0;
	}
	errno = full ? ENOSPC : saved_errno;
	return full;
}

ssize_t
pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
	return has_no_room(fd, offset + (off_t) size) ? -1 : REAL(pwrite)(fd, buffer, size, offset);
}

ssize_t
pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	off_t end = offset;

	for (int i = 0; i < count; i++)
		end += (off_t) parts[i].iov_len;
	return has_no_room(fd, end) ? -1 : REAL(pwritev)(fd, parts, count, offset);
}

int
posix_fallocate(int fd, off_t offset, off_t size)
{
	return has_no_room(fd, offset + size) ? ENOSPC : REAL(posix_fallocate)(fd, offset, size);
}
