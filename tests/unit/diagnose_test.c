/* Hosts that the test machine cannot be. tests/live and tests/vm meet the others for real. */
#include "support/unit.h"

#include <errno.h>
#include <string.h>

#include "capture/diagnose.h"

#define CAPABILITY(name) (1ULL << (name))
#define LEAST (CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON))

static const struct host healthy = {
	.capabilities = UINT64_MAX,
	.memlock = HOST_UNLIMITED,
	.paranoid = 2,
	.btf = true,
	.ring_buffer = true,
	.kernel_addresses = true,
};

static void assert_blames(const struct host *host, int code, const char *words)
{
	struct error err = {0};

	assert_int_equal(diagnose__explain(host, code, "cannot start", &err), code);
	assert_null(strchr(err.text, '\n'));
	if (!strstr(err.text, words))
		fail_msg("'%s' is not in: %s", words, err.text);
}

static void a_healthy_host_has_no_obstacle(void **state)
{
	struct finding finding;

	for (enum obstacle obstacle = 0; obstacle < OBSTACLE_COUNT; obstacle++)
		assert_false(diagnose__find(&healthy, obstacle, &finding));
	assert_blames(&healthy, -EPERM, "cannot start: Operation not permitted");
}

static void the_missing_capability_is_named(void **state)
{
	struct host host = healthy;

	host.capabilities = CAPABILITY(CAP_BPF);
	assert_blames(&host, -EPERM, "lacks CAP_PERFMON");
	host.capabilities = CAPABILITY(CAP_PERFMON);
	assert_blames(&host, -EPERM, "lacks CAP_BPF");
	host.capabilities = CAPABILITY(CAP_SYS_ADMIN);
	assert_blames(&host, -EPERM, "cannot start: ");
}

static void missing_capabilities_are_not_mistaken_for_a_filter_or_a_limit(void **state)
{
	struct host host = healthy;
	struct finding finding;

	host.capabilities = 0;
	host.bpf_refusal = -EPERM;
	host.memlock = 65536;
	assert_blames(&host, -EPERM, "has neither");
	assert_false(diagnose__find(&host, OBSTACLE_BPF_REFUSED, &finding));
	assert_false(diagnose__find(&host, OBSTACLE_MEMLOCK, &finding));
}

static void a_filter_is_blamed_when_privilege_is_enough(void **state)
{
	struct host host = healthy;

	host.memlock = 65536;
	host.bpf_refusal = -EPERM;
	assert_blames(&host, -EPERM, "the bpf system call is refused");
	host.bpf_refusal = -ENOSYS;
	assert_blames(&host, -ENOSYS, "no bpf system call");
	host.bpf_refusal = 0;
	host.perf_refusal = -EPERM;
	assert_blames(&host, -EPERM, "the perf_event_open system call is refused");
}

static void paranoia_is_blamed_only_where_the_kernel_enforces_it(void **state)
{
	struct host host = healthy;

	host.capabilities = LEAST;
	host.paranoid = 4;
	assert_blames(&host, -EACCES, "cannot start: ");
	host.perf_refusal = -EACCES;
	assert_blames(&host, -EACCES, "perf_event_paranoid is 4");
}

static void an_old_kernel_is_named(void **state)
{
	struct host host = healthy;

	host.ring_buffer = false;
	assert_blames(&host, -EINVAL, "Linux 5.10");
}

static void no_obstacle_is_blamed_for_an_error_that_it_cannot_cause(void **state)
{
	const struct host hopeless = {.user_namespace = true, .lockdown = true, .hidepid = true};

	assert_blames(&hopeless, -EMFILE, "cannot start: Too many open files");
	assert_blames(&hopeless, -ENOMEM, "cannot start: Cannot allocate memory");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_healthy_host_has_no_obstacle),
		cmocka_unit_test(the_missing_capability_is_named),
		cmocka_unit_test(missing_capabilities_are_not_mistaken_for_a_filter_or_a_limit),
		cmocka_unit_test(a_filter_is_blamed_when_privilege_is_enough),
		cmocka_unit_test(paranoia_is_blamed_only_where_the_kernel_enforces_it),
		cmocka_unit_test(an_old_kernel_is_named),
		cmocka_unit_test(no_obstacle_is_blamed_for_an_error_that_it_cannot_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
