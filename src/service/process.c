/*
 * process.c
 *	  The service as a Linux process.
 */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "service/notice.h"
#include "service/process.h"

/* Before 16, the server does not open its files with O_CLOEXEC. */
static void
close_inherited_files(void)
{
	DIR *directory = opendir("/proc/self/fd");
	const struct dirent *entry;

	if (directory == NULL)
		notice_fatal("list its open files");
	while ((entry = readdir(directory)) != NULL)
	{
		int fd = (int) strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && fd != dirfd(directory))
			close(fd);
	}
	closedir(directory);
}

/* Each connection takes a socket and a lane, and more if it spills. */
static void
raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* Our death costs some queries; that of a backend restarts the cluster. */
static void
volunteer_for_oom_killer(void)
{
	FILE *file = fopen("/proc/self/oom_score_adj", "we");

	if (file == NULL)
		return;
	fputs("1000", file);
	fclose(file);
}

void
process_prepare(void)
{
	close_inherited_files();
	fcntl(SUPERVISOR_SOCKET, F_SETFD, FD_CLOEXEC);
	raise_file_limit();
	volunteer_for_oom_killer();
	umask(S_IRWXG | S_IRWXO);

	/*
	 * If the supervisor dies while we are stopped, the kernel sends SIGHUP and
	 * SIGCONT.  We must then exit with status 0, like any service left alone.
	 */
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

bool
process_was_replaced(void)
{
	struct stat running;
	struct stat installed;

	return stat("/proc/self/exe", &running) == 0 &&
		   stat(program_invocation_name, &installed) == 0 &&
		   (running.st_ino != installed.st_ino || running.st_dev != installed.st_dev);
}

void
process_start_thread(void *(*run)(void *) )
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, run, NULL);
	if (errno != 0)
		notice_fatal("start a thread");
	pthread_detach(thread);
}
