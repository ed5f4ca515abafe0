#include "support/own_recording.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "formats/html/html.h"
#include "report/collect.h"
#include "elf/build_id.h"

#define SELF "/proc/self/exe"
#define PROCESSES 4
#define REGISTERS 33
#define STACK_WORDS 16

void own_mangled(void) __asm__("_ZN3own7mangledEv");
void own_mangled(void)
{
}

static int find_code(struct dl_phdr_info *program, size_t size, void *code)
{
	for (int i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
		uint64_t start = program->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			*(struct mapping *)code =
				(struct mapping){start, start + segment->p_filesz,
						 segment->p_offset, .prot = PROT_EXEC};
	}
	return 1;
}

static void put(struct sink *sink, struct event event)
{
	if (sink->ops->write(sink, &event, NULL))
		abort();
}

static uint64_t somewhere(const struct mapping *code, unsigned int *seed)
{
	return code->start + (uint64_t)rand_r(seed) % (code->end - code->start);
}

/* Every register and every word of the stack points into the code, so unwinding always goes on. */
static void put_sample(struct sink *sink, const struct mapping *code, unsigned int number)
{
	uint64_t ip = number % 2 ? (uintptr_t)own_mangled : (uintptr_t)own_recording__make;
	uint64_t registers[REGISTERS], stack[STACK_WORDS];
	uint32_t pid = 1 + number % PROCESSES;
	unsigned int seed = number;

	ip = number % 3 == 2 ? somewhere(code, &seed) : ip;
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		registers[i] = ip;
	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		stack[i] = somewhere(code, &seed);
	put(sink, (struct event){EVENT_SAMPLE, 0, pid, pid, 1 + number,
				 .sample = {.ip = ip,
					    .period = 1,
					    .raw = &(struct raw_sample){
						    .regs_abi = PERF_SAMPLE_REGS_ABI_64,
						    .regs_mask = (1ULL << REGISTERS) - 1,
						    .regs = registers,
						    .stack_size = sizeof(stack),
						    .stack = stack}}});
}

int own_recording__make(enum perfdata_form form, unsigned int samples)
{
	const struct recording_info info = {.events = {{.name = "cpu-clock"}},
					    .event_count = 1,
					    .call_graph = CALL_GRAPH_DWARF,
					    .stack_size = STACK_WORDS * sizeof(uint64_t),
					    .regs_mask = (1ULL << REGISTERS) - 1};
	int fd = memfd_create("recording", MFD_CLOEXEC), self = open(SELF, O_RDONLY | O_CLOEXEC);
	struct sink *sink = perfdata_writer__new(fd, "recording", form, &info, NULL);
	struct image_info image = {.name = SELF};
	struct mapping code = {0};

	dl_iterate_phdr(find_code, &code);
	if (!sink || build_id__read(self, &image.build_id) || !(code.image = image__new(&image)))
		abort();
	for (uint32_t pid = 1; pid <= PROCESSES; pid++) {
		put(sink, (struct event){EVENT_COMM, 0, pid, pid,
					 .comm = {.name = pid % 2 ? "odd" : "even"}});
		put(sink, (struct event){EVENT_MAP, 0, pid, pid, .map = code});
	}
	for (unsigned int i = 0; i < samples; i++)
		put_sample(sink, &code, i);
	if (sink->ops->finish(sink, NULL))
		abort();
	sink__free(sink);
	image__put(code.image);
	close(self);
	return fd;
}

static int observe(void *symbolizer, const struct event *event)
{
	return symbolizer__observe(symbolizer, event);
}

int own_recording__report(int recording, report_format_fn *format, unsigned int threads, int out)
{
	const struct collect_request request = {.roots = format == report__html ? HTML_ROOTS : 0,
						.logs = format == report__html,
						.threads = threads,
						.filter.to = UINT64_MAX};
	struct symbolizer *symbolizer =
		symbolizer__new(&(struct lookup_config){.cache_dir = "/dev/null"});
	struct reader_options options = {threads, observe, .context = symbolizer, .streams = true};
	struct printer printer = {.fd = out};
	struct reader *reader = NULL;
	struct profile profile = {0};
	struct error err = {0};
	int ret;

	if (symbolizer && !lseek(recording, 0, SEEK_SET))
		reader = reader__open_fd(recording, "recording", &options, &err);
	ret = reader ? collect__recording(&profile, reader, symbolizer, NULL, &request,
					  &(struct bounds){0}, &err)
		     : (err.code ?: -ENOMEM);
	ret = ret ?: profile__prepare(&profile, WEIGHT_AUTO);
	if (!ret)
		ret = format(&profile, &(struct report_style){.view.keys = {KEY_SYMBOL}}, &printer);
	ret = printer__finish(&printer) ?: ret;
	profile__release(&profile);
	symbolizer__free(symbolizer);
	reader__free(reader);
	return ret;
}
