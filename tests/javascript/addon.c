/* A native add-on that calls back into JavaScript, with other data in the frame pointer. */
#include <stddef.h>

/* Node-API is a stable ABI, so this needs no header. */
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self,
		     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **arguments,
		       void **result);
int napi_create_function(void *env, const char *name, size_t length, void *(*call)(void *, void *),
			 void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
void *napi_register_module_v1(void *env, void *exports);

static void *addon_through(void *env, void *info)
{
	void *function, *self, *result = NULL;
	size_t count = 1;

	napi_get_cb_info(env, info, &count, &function, &self, NULL);
#ifdef __x86_64__
	asm volatile("mov $1, %%ebp" ::: "rbp");
#endif
	napi_call_function(env, self, function, 0, NULL, &result);
	return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
	void *function;

	napi_create_function(env, "through", sizeof("through") - 1, addon_through, NULL, &function);
	napi_set_named_property(env, exports, "through", function);
	return exports;
}
