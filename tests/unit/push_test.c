/* How push names services, and cuts an interval into uploads that the stores take. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "push/cgroup_service.h"
#include "push/services.h"
#include "push/upload.h"
#include "support/unit.h"

#define ID "3f2a9c1b7d4e00112233445566778899aabbccddeeff00112233445566778899"
#define CONTAINER "container-3f2a9c1b7d4e"
#define POD "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1c7f_42.slice"
#define USER "/user.slice/user-1000.slice/user@1000.service"
#define DATE 1700000000000000000LL
#define DURATION (10 * NS_PER_SEC)

static void a_cgroup_names_its_container_or_unit(void **state)
{
	static const char *const cases[][2] = {
		{"/system.slice/nginx.service", "nginx.service"},
		{"/system.slice/systemd-udevd.service/udev", "systemd-udevd.service"},
		{"/system.slice/system-postgresql.slice/postgresql@15-main.service",
		 "postgresql@15-main.service"},
		{"/system.slice/system-sshd.slice/sshd@3-10.0.0.1:22-10.0.0.2:5.service",
		 "sshd@.service"},
		{"/system.slice/backup.scope", "backup.scope"},
		{"/system.slice/run-reports.service", "run-reports.service"},
		{"/machine.slice/systemd-nspawn@a.service/payload/system.slice/b.service",
		 "systemd-nspawn@a.service"},
		{USER "/app.slice/syncthing.service", "syncthing.service"},
		{"/system.slice/docker-" ID ".scope", CONTAINER},
		{"/system.slice/docker-" ID ".scope/system.slice/inner.service", CONTAINER},
		{"/docker/" ID, CONTAINER},
		{"/../docker-" ID ".scope", CONTAINER},
		{"/kubepods/besteffort/pod0a1b2c3d-1111-2222-3333-444455556666/" ID, CONTAINER},
		{POD "/cri-containerd-" ID ".scope", CONTAINER},
		{POD "/crio-" ID ".scope/container", CONTAINER},
		{"/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
		 CONTAINER},
		{USER "/user.slice/libpod-" ID ".scope/container", CONTAINER},
		{"/system.slice/web.service/libpod-payload-" ID, "web"},
		{USER "/app.slice/web.service/libpod-payload-" ID "/init.scope", "web"},
		{"/system.slice/web.service/runtime", "web.service"},
		{"/system.slice/run-u12.service/libpod-payload-" ID, CONTAINER},
		{"/lxc.payload.box/system.slice/web.service/libpod-payload-" ID, "lxc-box"},
		{"/lxc.payload.web/system.slice/cron.service", "lxc-web"},
		{"/machine.slice/libpod-conmon-" ID ".scope", NULL},
		{"/user.slice/user-1000.slice/session-3.scope", NULL},
		{USER "/app.slice/app-gnome-firefox-4242.scope", NULL},
		{USER "/app.slice/vte-spawn-1c7f.scope", NULL},
		{"/system.slice/run-r0a1b2c3d4e5f.service", NULL},
		{"/system.slice/run-u12.service", NULL},
		{"/init.scope", NULL},
		{"/batch/job", NULL},
		{"/", NULL},
	};
	char name[SERVICE_NAME_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(cgroup_service__of_path(cases[i][0], name) ? name : cases[i][0],
				    cases[i][1] ?: cases[i][0]);
}

static const char *service_at(struct services *services, uint64_t seconds, const char *program,
			      bool kernel_thread)
{
	struct event event = {EVENT_SAMPLE, .time = seconds * NS_PER_SEC,
			      .sample = {.cgroup = 2,
					 .cgroup_path = "/batch",
					 .process_comm = program,
					 .kernel_thread = kernel_thread}};

	assert_int_equal(services__rename(services, &event), 0);
	return event.sample.cgroup_path;
}

static void a_service_that_has_gone_makes_room_for_another(void **state)
{
	struct services services = {.limit = 2};

	assert_string_equal(service_at(&services, 1, "stays", false), "stays");
	assert_string_equal(service_at(&services, 1, "goes", false), "goes");
	assert_string_equal(service_at(&services, 500, "late", false), "other");
	assert_string_equal(service_at(&services, 500, "stays", false), "stays");
	assert_string_equal(service_at(&services, 500, "kworker/3:1", true), "kernel");
	assert_string_equal(services.program, "kworker");
	assert_string_equal(service_at(&services, 700, "late", false), "late");
	assert_string_equal(service_at(&services, 700, "later", false), "other");
	services__release(&services);
}

static uint32_t frame(struct profile *profile, const char *name, enum profile_key key)
{
	return (uint32_t)profile__frame(
		profile, &(struct frame){name, .file = "", .kind = key ? FRAME_ROOT : FRAME_USER,
					 .key = key});
}

/* Each of the stacks has functions of its own, whose names are numbers of @width digits. */
static struct profile interval_of(uint32_t stacks, uint32_t depth, int width)
{
	struct profile profile = {.date = DATE, .duration = DURATION};
	uint32_t frames[2048] = {frame(&profile, "app", KEY_CGROUP),
				 frame(&profile, "program", KEY_THREAD)};
	char name[4096];

	profile__event(&profile, "cpu-clock", KIND_CLOCK);
	for (uint32_t i = 0; i < stacks; i++) {
		for (uint32_t level = 0; level < depth; level++) {
			snprintf(name, sizeof(name), "%0*u", width, i * depth + level);
			frames[2 + level] = frame(&profile, name, KEY_NONE);
		}
		assert_int_equal(profile__add(&profile, 0, frames, 2 + depth,
					      (struct counts){3, .period = 3000}),
				 0);
	}
	return profile;
}

struct parts {
	uint64_t count, samples, covered;
};

static size_t inflated_size(const struct upload *upload)
{
	static unsigned char plain[8 << 20];
	z_stream gzip = {upload->pprof, (uInt)upload->size, .next_out = plain, sizeof(plain)};

	assert_int_equal(inflateInit2(&gzip, 15 + 16), Z_OK);
	assert_int_equal(inflate(&gzip, Z_FINISH), Z_STREAM_END);
	inflateEnd(&gzip);
	return gzip.total_out;
}

static void check_part(void *context, struct upload *upload)
{
	struct parts *parts = context;

	assert_in_range(upload->stacks.stacks.count, 1, 16000);
	assert_in_range(inflated_size(upload), 1, 2 << 20);
	assert_int_equal(upload->date, DATE + parts->covered);
	assert_true(upload->duration > NS_PER_MS);
	parts->count++;
	parts->samples += upload->samples;
	parts->covered += upload->duration;
	upload__free(upload);
}

static void too_many_stacks_or_bytes_are_split_and_share_the_time(void **state)
{
	static const struct {
		uint32_t stacks;
		int width;
		uint64_t parts;
	} cases[] = {{16000, 1, 1}, {16001, 1, 2}, {1001, 3000, 4}};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct profile interval = interval_of(cases[i].stacks, 1, cases[i].width);
		struct parts parts = {0};

		assert_int_equal(uploads__of_interval(&interval, check_part, &parts), 0);
		assert_int_equal(parts.count, cases[i].parts);
		assert_int_equal(parts.samples, 3 * cases[i].stacks);
		assert_int_equal(parts.covered, DURATION);
		profile__release(&interval);
	}
}

static void keep(void *kept, struct upload *upload)
{
	*(struct upload **)kept = upload;
}

static void a_stack_that_is_too_deep_keeps_its_innermost_frames(void **state)
{
	struct profile interval = interval_of(1, 1500, 1);
	const struct stack *stack;
	struct upload *upload;

	assert_int_equal(uploads__of_interval(&interval, keep, &upload), 0);
	stack = upload->stacks.stacks.items[0];
	assert_int_equal(stack->depth, 1000);
	assert_string_equal(profile__frame_at(&upload->stacks, stack, 0)->name, "program");
	assert_string_equal(profile__frame_at(&upload->stacks, stack, 1)->name, "[truncated]");
	assert_string_equal(profile__frame_at(&upload->stacks, stack, 2)->name, "502");
	assert_string_equal(profile__frame_at(&upload->stacks, stack, 999)->name, "1499");
	upload__free(upload);
	profile__release(&interval);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cgroup_names_its_container_or_unit),
		cmocka_unit_test(a_service_that_has_gone_makes_room_for_another),
		cmocka_unit_test(too_many_stacks_or_bytes_are_split_and_share_the_time),
		cmocka_unit_test(a_stack_that_is_too_deep_keeps_its_innermost_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
