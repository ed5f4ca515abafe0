#include "cli/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "binary/owner.h"
#include "cli/message.h"
#include "cli/sudo.h"

/* xdg-open may last as long as the browser does, so only a failure within this time is noticed. */
#define FAILURE_WAIT_SECONDS 1
#define EXIT_NOT_RUN 127

/* sudo keeps DISPLAY, but drops what leads to the rest of the user's session. */
static int become_user(uid_t uid, gid_t gid)
{
	struct owner user;
	char runtime[32];

	if (owner__init(&user, uid, gid))
		return -1;
	owner__look_up(&user);
	if (setgroups(user.groups.count, user.groups.items) || setgid(gid) || setuid(uid))
		return -1;
	snprintf(runtime, sizeof(runtime), "/run/user/%u", uid);
	if (!access(runtime, W_OK) && setenv("XDG_RUNTIME_DIR", runtime, true))
		return -1;
	if (user.name && (setenv("USER", user.name, true) || setenv("LOGNAME", user.name, true)))
		return -1;
	return user.home ? setenv("HOME", user.home, true) : unsetenv("HOME");
}

/* The browser outlives this program, so it must not hold its terminal or its pipes. */
static _Noreturn void run_opener(const char *opener, const char *path, const sigset_t *mask)
{
	const int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
	uid_t uid;
	gid_t gid;

	if (!sudo__caller(&uid, &gid) || !become_user(uid, gid)) {
		setsid();
		for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
			dup2(nowhere, fd);
		sigprocmask(SIG_SETMASK, mask, NULL);
		signal(SIGPIPE, SIG_DFL);
		execlp(opener, opener, path, NULL);
	}
	_exit(EXIT_NOT_RUN);
}

/* Returns the opener's wait status, 0 if it is still running, or a negative errno. */
static int start_opener(const char *opener, const char *path)
{
	sigset_t children, mask;
	int status = 0;
	pid_t pid;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, &mask);
	pid = fork();
	if (!pid)
		run_opener(opener, path, &mask);
	if (pid < 0) {
		status = -errno;
	} else {
		sigtimedwait(&children, NULL, &(struct timespec){.tv_sec = FAILURE_WAIT_SECONDS});
		waitpid(pid, &status, WNOHANG);
	}
	sigprocmask(SIG_SETMASK, &mask, NULL);
	return status;
}

int browser__open(const char *path)
{
	const char *chosen = getenv("BROWSER");
	/* xdg-open itself understands a list of browsers, or one with arguments. */
	const char *opener = chosen && *chosen && !strpbrk(chosen, ": %") ? chosen : "xdg-open";
	char *absolute = realpath(path, NULL);
	int status = absolute ? start_opener(opener, absolute) : -errno;

	free(absolute);
	if (status < 0)
		message__print("wrote %s, but cannot open it: %s", path, strerror(-status));
	else if (status)
		message__print("wrote %s, but %s %s; open the file yourself, or set BROWSER", path,
			       opener,
			       WEXITSTATUS(status) == EXIT_NOT_RUN ? "cannot be run"
								   : "failed to open it");
	else
		message__print("opened %s", path);
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
