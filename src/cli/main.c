/* Picks the subcommand. Without one, the arguments are those of a recording. */
#include <string.h>

#include "base/macros.h"
#include "cli/commands.h"
#include "cli/message.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{"record", command__record}, {"maps", command__maps},	  {"lookup", command__lookup},
	{"tree", command__tree},     {"report", command__report}, {"convert", command__convert},
	{"check", command__check},
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc - 1, argv + 1);
	return command__record(argc, argv);
}
