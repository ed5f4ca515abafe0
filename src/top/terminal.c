#include "top/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#include "base/io.h"
#include "base/macros.h"

#define OUTPUT_KEPT (64UL << 10)
#define ESCAPE_DELAY_MS 25

/* What a signal handler needs, since it can call nothing in ncurses. */
static struct {
	volatile sig_atomic_t needed;
	int fd;
	struct termios modes;
	char codes[256];
} restoring;

void terminal__restore_at_once(void)
{
	if (!restoring.needed)
		return;
	restoring.needed = false;
	tcsetattr(restoring.fd, TCSANOW, &restoring.modes);
	(void)!write(restoring.fd, restoring.codes, strlen(restoring.codes));
}

static void restore_and_die(int number)
{
	terminal__restore_at_once();
	raise(number);
}

/* tputs() leaves out a code's delays, and has no context to pass. */
static int add_to_codes(int byte)
{
	size_t length = strlen(restoring.codes);

	if (length + 1 < sizeof(restoring.codes))
		restoring.codes[length] = (char)byte;
	return byte;
}

static void prepare_restoring(void)
{
	const char *const codes[] = {exit_attribute_mode, cursor_normal, keypad_local,
				     exit_ca_mode};

	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (codes[i])
			tputs(codes[i], 1, add_to_codes);
	restoring.needed = true;
}

/* The command may be reading standard input, from a file or a pipe. */
static int open_keys(void)
{
	return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
				    : open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

bool terminal__is_usable(const struct notifier *notifier)
{
	int keys = isatty(STDOUT_FILENO) ? open_keys() : -1, why;
	bool usable;

	if (keys < 0)
		return false;
	close(keys);
	if (setupterm(NULL, STDOUT_FILENO, &why) != OK) {
		notifier__warn(notifier,
			       "TERM names no terminal that is known here, so tables are printed");
		return false;
	}
	usable = cursor_address;
	del_curterm(cur_term);
	return usable;
}

static int redirect(struct terminal *terminal, int fd, int to)
{
	if (!isatty(fd))
		return 0;
	terminal->saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	return terminal->saved[fd] < 0 || dup2(to, fd) < 0 ? -errno : 0;
}

int terminal__open(struct terminal *terminal, struct error *err)
{
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC), ends[2] = {-1, -1}, ret = 0;

	*terminal = (struct terminal){.saved = {-1, -1, -1}, .signal_fd = -1};
	setlocale(LC_CTYPE, "");
	terminal->keys = fdopen(open_keys(), "r");
	terminal->screen = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3), "w");
	if (nothing < 0 || !terminal->keys || !terminal->screen || pipe2(ends, O_CLOEXEC) ||
	    fcntl(ends[0], F_SETFL, O_NONBLOCK) || tcgetattr(STDOUT_FILENO, &restoring.modes))
		ret = -errno;
	terminal->output_fd = ends[0];
	for (int fd = STDIN_FILENO; !ret && fd <= STDERR_FILENO; fd++)
		ret = redirect(terminal, fd, fd == STDIN_FILENO ? nothing : ends[1]);
	io__close(&nothing);
	io__close(&ends[1]);
	return ret ? error__system(err, ret, "cannot take over the terminal") : 0;
}

static bool ends_process(int number)
{
	return number != SIGCHLD && number != SIGCONT && number != SIGURG && number != SIGWINCH &&
	       number != SIGTSTP && number != SIGTTIN && number != SIGTTOU;
}

int terminal__watch_signals(struct terminal *terminal, struct error *err)
{
	const struct sigaction fatal = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND};
	struct sigaction now;
	sigset_t watched;

	for (int number = 1; number < NSIG; number++)
		if (ends_process(number) && !sigaction(number, NULL, &now) &&
		    now.sa_handler == SIG_DFL)
			sigaction(number, &fatal, NULL);
	sigemptyset(&watched);
	sigaddset(&watched, SIGWINCH);
	sigaddset(&watched, SIGTSTP);
	pthread_sigmask(SIG_BLOCK, &watched, NULL);
	terminal->signal_fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
	return terminal->signal_fd < 0 ? error__system(err, -errno, "cannot watch the terminal")
				       : 0;
}

static void fit_to_window(const struct terminal *terminal)
{
	struct winsize size;

	if (!ioctl(fileno(terminal->screen), TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resizeterm(size.ws_row, size.ws_col);
}

int terminal__start_screen(struct terminal *terminal, struct error *err)
{
	static const int unblocked[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTTOU, SIGTTIN};
	sigset_t set;

	/* A fault is to reach its handler, and a job in the background is to wait for its turn. */
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(unblocked); i++)
		sigaddset(&set, unblocked[i]);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	terminal->curses = newterm(NULL, terminal->screen, terminal->keys);
	if (!terminal->curses)
		return error__set(err, -EIO, "cannot draw on this terminal; try --stdio");
	restoring.fd = fileno(terminal->screen);
	prepare_restoring();
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return 0;
}

void terminal__end_screen(struct terminal *terminal)
{
	if (!terminal->curses)
		return;
	endwin();
	restoring.needed = false;
	delscreen(terminal->curses);
	terminal->curses = NULL;
}

static void suspend(const struct terminal *terminal)
{
	sigset_t stop;

	if (terminal->curses)
		endwin();
	restoring.needed = false;
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	restoring.needed = terminal->curses != NULL;
}

void terminal__take_signal(struct terminal *terminal)
{
	struct signalfd_siginfo info;

	if (read(terminal->signal_fd, &info, sizeof(info)) > 0 && info.ssi_signo == SIGTSTP)
		suspend(terminal);
	if (terminal->curses)
		fit_to_window(terminal);
}

bool terminal__take_output(struct terminal *terminal)
{
	struct buffer *output = &terminal->output;
	char bytes[OUTPUT_KEPT];
	ssize_t count = read(terminal->output_fd, bytes, sizeof(bytes));

	if (!count)
		io__close(&terminal->output_fd);
	if (count <= 0)
		return false;
	buffer__append(output, bytes, (size_t)count);
	if (output->size > 2 * OUTPUT_KEPT) {
		const char *from = output->data + output->size - OUTPUT_KEPT;
		const char *line_end = memchr(from, '\n', OUTPUT_KEPT - 1);

		from = line_end ? line_end + 1 : from;
		output->size -= (size_t)(from - output->data);
		memmove(output->data, from, output->size);
		terminal->output_cut = true;
	}
	return true;
}

void terminal__last_line(const struct terminal *terminal, struct buffer *line)
{
	const char *text = terminal->output.data;
	size_t end = terminal->output.size, start;

	while (end && strchr("\r\n ", text[end - 1]))
		end--;
	for (start = end; start && !strchr("\r\n", text[start - 1]);)
		start--;
	if (start < end)
		buffer__append(line, text + start, end - start);
}

void terminal__close(struct terminal *terminal, const struct notifier *notifier)
{
	const struct buffer *output = &terminal->output;
	int fd = terminal->screen ? fileno(terminal->screen) : STDOUT_FILENO;

	for (int i = STDIN_FILENO; i <= STDERR_FILENO; i++) {
		if (terminal->saved[i] >= 0)
			dup2(terminal->saved[i], i);
		io__close(&terminal->saved[i]);
	}
	/* One read empties the pipe, and a command that runs on could fill it for ever. */
	terminal__take_output(terminal);
	if (terminal->output_cut)
		notifier__warn(notifier, "only the end of the command's output was kept:");
	io__write_all(fd, output->data, output->size, NULL);
	if (output->size && output->data[output->size - 1] != '\n')
		io__write_all(fd, "\n", 1, NULL);
	buffer__release(&terminal->output);
	io__close(&terminal->output_fd);
	io__close(&terminal->signal_fd);
	if (terminal->keys)
		fclose(terminal->keys);
	if (terminal->screen)
		fclose(terminal->screen);
}
