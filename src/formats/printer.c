#include "base/gzip.h"
#include "base/io.h"
#include "formats/report.h"

#define WRITE_SIZE (256U << 10)

int printer__compress(struct printer *printer)
{
	printer->gzip = gzip__new();
	return printer->gzip ? 0 : -ENOMEM;
}

static int write_compressed(struct printer *printer, bool last)
{
	struct buffer packed = {0};
	int ret;

	gzip__compress(printer->gzip, &printer->text, &packed, last);
	ret = io__write_out(printer->fd, &packed);
	buffer__release(&packed);
	return ret;
}

static void write_out(struct printer *printer, bool last)
{
	if (!printer->error)
		printer->error = printer->gzip ? write_compressed(printer, last)
					       : io__write_out(printer->fd, &printer->text);
	printer->text.size = 0;
}

int printer__drain(struct printer *printer)
{
	if ((printer->text.size >= WRITE_SIZE && !printer->holds) || printer->text.failed)
		write_out(printer, false);
	return printer->error;
}

int printer__finish(struct printer *printer)
{
	write_out(printer, true);
	gzip__free(printer->gzip);
	printer->gzip = NULL;
	buffer__release(&printer->text);
	return printer->error;
}
