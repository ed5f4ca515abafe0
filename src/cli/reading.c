#include "cli/reading.h"

#include <stdlib.h>
#include <unistd.h>

#include "cli/message.h"
#include "cli/sudo.h"

struct input_user reading__user(void)
{
	struct input_user user = {&message__notifier, .show_status = message__status};

	user.by_sudo = sudo__caller(&user.uid, &user.gid);
	return user;
}

int reading__run(struct input *input, reading_fn *read, void *context)
{
	struct printer out = {.fd = STDOUT_FILENO};
	int status;

	input->user = reading__user();
	status = input__open(input) ? EXIT_FAILURE : read(input, &out, context);
	if (printer__finish(&out) && !status)
		status = message__output_failure(out.error);
	return input__close(input) ? EXIT_FAILURE : status;
}
