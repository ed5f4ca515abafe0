#include "cli/sudo.h"

struct output_file *sudo__prepare_output(const char *path, struct error *err)
{
	uid_t uid;
	gid_t gid;

	sudo__caller(&uid, &gid);
	return output_file__prepare(path, uid, gid, err);
}
